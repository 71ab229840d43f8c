"""`fit`: the loop over a trainer's epochs, with callbacks and a run folder."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import Any

from tqdm import tqdm

from neural._core.checks import check_choice, check_count
from neural._core.runtime import chosen_device
from neural._data.examples import Inputs
from neural._data.schema import Schema, has_names
from neural._models.bottleneck import Bottleneck
from neural._models.probe import fitted_batches
from neural._training.average import copy_into, float_tensors, holding
from neural._training.history import History
from neural._training.identity import array_checksum, stream_checksums
from neural._training.runs import RunError, RunFolder
from neural._training.settings import Settings
from neural._training.trainer import Trainer

Callback = Callable[[History, Bottleneck], bool | None]


def fit(
    model: Bottleneck,
    data: Any,
    *,
    beta: float | Callable[[int], float],
    epochs: int,
    objective: str = "vdb",
    n_samples: int | None = 1,
    encoder_steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    held_out: Any = None,
    batch_size: int = 100,
    learning_rate: float = 1e-3,
    schedule: str = "cosine",
    averaging: float = 0.0,
    eval_samples: int | None = 12,
    augment: Callable[[Inputs], Inputs] | None = None,
    precision: str = "auto",
    acceleration: str = "auto",
    run: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    checkpoint_every: int = 1,
    metadata: dict[str, Any] | None = None,
    progress: bool = True,
    callbacks: Sequence[Callback] = (),
    patience: int | None = None,
    decoder_learning_rate: float | None = None,
) -> History:
    """Train `model` in place with Adam, and leave it on `device`.

    Args:
        model: The encoder and decoder.
        data: (inputs, labels) or (inputs, labels, weights), a Dataset or a DataLoader. Inputs
            are an array, a DataFrame, or a dict or tuple of arrays; alone, they train an
            autoencoder. Labels are class indices, rows of probabilities, or real targets.
        beta: The price of rate, or a function of the epoch, counting from 0, that gives it.
        epochs: Passes over the data.
        objective: `"vdb"`, `"vib"` (or `"vae"`), or `"iwae"`.
        n_samples: M. None sums a categorical code exactly.
        encoder_steps: k, for the nested strategy: every batch updates the encoder, and every k-th
            also the decoder.
        seed: For shuffling and sampling. The initial weights are the model's own.
        device: `"auto"` takes CUDA if there is one.
        held_out: Data to evaluate after each epoch.
        batch_size: Ignored for a DataLoader.
        learning_rate: Adam's step size at the start.
        schedule: `"cosine"` lowers it each epoch; `"constant"` does not.
        averaging: The decay per step, such as 0.999, of a running average of the weights. The
            history then measures the average, and the model ends with it.
        eval_samples: The number of samples for the history's figures.
        augment: Applied to each training batch of inputs, on the device.
        precision: `"auto"` multiplies in bfloat16 where that is faster. Rates and losses stay in
            float32.
        acceleration: On a GPU, `"auto"` replays each step as a CUDA graph if the model has only
            stock layers, `"graph"` does so for any model, and `"none"` never does. `"compile"` is
            `"graph"` after `torch.compile`, which is slow to start.
        run: A folder for the configuration, metrics and checkpoint. The same call resumes it,
            and one with more `epochs` extends it.
        overwrite: Start again in a folder that holds a finished or different run.
        checkpoint_every: Epochs between checkpoints.
        metadata: JSON values to keep in the folder's configuration.
        progress: Show a bar on a terminal.
        callbacks: Each is called as `callback(history, model)` after every epoch, and ends the run
            by returning True.
        patience: End the run after this many epochs with no lower `log_loss + beta * rate` on
            `held_out`, and keep the best epoch's weights.
        decoder_learning_rate: The decoder's step size, if it is not `learning_rate`.

    Examples:
        >>> import neural
        >>> model = neural.Architecture((2,), 2, widths=(8,), code_size=2).build()
        >>> data = neural.tasks.bsc(0).sample(200)
        >>> history = neural.fit(model, data, beta=0.01, epochs=10, learning_rate=0.05)
        >>> len(history), history.train[-1].error
        (10, 0.0)
    """
    check_count(epochs, "epochs")
    settings = Settings(
        beta=tuple(map(beta, range(epochs))) if callable(beta) else beta,
        epochs=epochs,
        objective=objective,
        n_samples=n_samples,
        encoder_steps=encoder_steps,
        seed=seed,
        batch_size=batch_size,
        learning_rate=learning_rate,
        schedule=schedule,
        averaging=averaging,
        eval_samples=eval_samples,
        precision=precision,
        patience=patience,
        decoder_learning_rate=decoder_learning_rate,
    )
    settings.check()
    check_choice(acceleration, "acceleration", ("auto", "graph", "compile", "none"))
    check_count(checkpoint_every, "checkpoint_every")
    if patience is not None and held_out is None:
        raise ValueError("patience needs held_out data to watch")
    model.to(chosen_device(device))
    inputs = data[0] if isinstance(data, tuple | list) and data else data
    if model.schema is None and has_names(inputs):
        model.schema = Schema.of(inputs)
    batches = fitted_batches(model, data)
    unseen = None if held_out is None else fitted_batches(model, held_out)
    trainer = Trainer(model, batches, unseen, settings, augment, acceleration)
    folder = None if run is None else RunFolder(run)
    with ExitStack() as held:
        if folder:
            held.enter_context(folder.claimed(_config(trainer, metadata), overwrite))
            _resume(trainer, folder)
        done, quiet = len(trainer.history), None if progress else True
        bar = held.enter_context(tqdm(total=epochs, initial=done, unit=" epochs", disable=quiet))
        for _ in trainer.epochs():
            bar.set_postfix(loss=trainer.history.loss[-1], refresh=False)
            bar.update()
            if callbacks:
                _call(callbacks, trainer)
            if folder and (trainer.finished or len(trainer.history) % checkpoint_every == 0):
                folder.save(trainer.state(), trainer.history)
            if trainer.finished:
                break
    if trainer.result:
        copy_into(float_tensors(model), trainer.result)
    return trainer.history


def _call(callbacks: Sequence[Callback], trainer: Trainer) -> None:
    """Each sees the weights that the history measured."""
    with holding(trainer.model, trainer.average.values):
        answers = [callback(trainer.history, trainer.model) for callback in callbacks]
    # NumPy's and torch's booleans count. What a logger happens to return does not.
    if any(getattr(answer, "tolist", lambda a=answer: a)() is True for answer in answers):
        trainer.history = replace(trainer.history, stopped=True)


def _config(trainer: Trainer, metadata: Any) -> dict[str, Any]:
    """What must match for a run to resume."""
    return {
        "settings": asdict(trainer.settings),
        "weights": {name: list(value.shape) for name, value in trainer.model.state_dict().items()},
        "data_checksum": array_checksum(trainer.batches.resident),
        "held_out_checksum": trainer.held_out and array_checksum(trainer.held_out.resident),
        "data_stream": stream_checksums(trainer.batches),
        "held_out_stream": stream_checksums(trainer.held_out),
        "schema": trainer.model.schema,
        "metadata": metadata or {},
    }


def _resume(trainer: Trainer, folder: RunFolder) -> None:
    if (saved := folder.load()) is None:
        return
    state, history = saved
    if len(history) == trainer.settings.epochs or (history.stopped and not folder.extended):
        raise RunError(
            f"{folder.path} holds a finished run. Load it, ask for more `epochs`, choose another "
            "folder, or pass `overwrite`"
        )
    trainer.restore(state, history)
