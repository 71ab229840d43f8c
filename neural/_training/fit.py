"""The training loop."""

import math
import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

from torch import Tensor
from tqdm import tqdm

from neural._batches import Batches
from neural._checks import check_choice, check_count
from neural._evaluation import measure
from neural._models.bottleneck import Bottleneck
from neural._models.probe import fitted_batches
from neural._runtime import chosen_device
from neural._training.history import History
from neural._training.runs import RunError, RunFolder, checksum
from neural._training.settings import Settings
from neural._training.trainer import Trainer

_MONITORED = 5000


class NonFiniteLossError(FloatingPointError, ValueError):
    """Training diverged. The model and the run folder keep their last good weights."""


def fit(
    model: Bottleneck,
    data: Any,
    *,
    beta: float,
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
    augment: Callable[[Tensor], Tensor] | None = None,
    precision: str = "auto",
    acceleration: str = "graph",
    run: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    checkpoint_every: int = 1,
    metadata: dict[str, Any] | None = None,
    progress: bool = True,
) -> History:
    """Train `model` in place with Adam, and leave it on `device`.

    Args:
        model: The encoder and decoder.
        data: A pair (inputs, labels) of tensors or arrays, a Dataset or a DataLoader. Inputs
            alone train an autoencoder.
        beta: The price of rate.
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
        acceleration: `"graph"` replays each step as a CUDA graph, and on a CPU runs large float32
            layers in oneDNN. `"compile"` applies `torch.compile` before the capture, which is slow
            to start. Use `"none"` if the model's Python code must run at every step, or takes
            second derivatives.
        run: A folder for the configuration, metrics and checkpoint. The same call resumes it.
        overwrite: Start again in a folder that holds a finished or different run.
        checkpoint_every: Epochs between checkpoints.
        metadata: JSON values to keep in the folder's configuration.
        progress: Show a bar on a terminal.
    """
    settings = Settings(
        beta=beta,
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
    )
    check_choice(acceleration, "acceleration", ("graph", "compile", "none"))
    check_count(checkpoint_every, "checkpoint_every")
    model.to(chosen_device(device))
    batches = fitted_batches(model, data)
    unseen = None if held_out is None else fitted_batches(model, held_out)
    trainer = Trainer(model, batches, settings, augment, acceleration)
    folder = None if run is None else RunFolder(run)
    with folder.claimed(_config(trainer, unseen, metadata), overwrite) if folder else nullcontext():
        history = _resumed(trainer, folder) if folder else History()
        done, quiet = len(history), None if progress else True
        bar = tqdm(range(done, epochs), total=epochs, initial=done, unit=" epochs", disable=quiet)
        for epoch in bar:
            history = _with_epoch(history, trainer, unseen)
            bar.set_postfix(loss=history.loss[-1], refresh=False)
            last = epoch + 1 == epochs
            if last:
                trainer.adopt_average()
            if folder and (last or (epoch + 1) % checkpoint_every == 0):
                folder.save(trainer.state(weights_only=last), history)
    return history


def _config(trainer: Trainer, unseen: Batches | None, metadata: Any) -> dict[str, Any]:
    """What must match for a run to resume. A stream cannot be fingerprinted without reading it."""

    def fingerprint(batches: Batches) -> str:
        parts = enumerate(batches.resident or ())
        return checksum({str(i): part for i, part in parts if part is not None})

    return {
        "settings": asdict(trainer.settings),
        "weights": {name: list(value.shape) for name, value in trainer.model.state_dict().items()},
        "data_checksum": fingerprint(trainer.batches),
        "held_out_checksum": unseen and fingerprint(unseen),
        "metadata": metadata or {},
    }


def _resumed(trainer: Trainer, folder: RunFolder) -> History:
    saved = folder.load()
    if saved is None:
        return History()
    state, history = saved
    if len(history) == trainer.settings.epochs:
        raise RunError(
            f"{folder.path} holds a finished run. Load it, choose another folder, "
            "or pass `overwrite`"
        )
    trainer.restore(state)
    return history


def _with_epoch(history: History, trainer: Trainer, unseen: Batches | None) -> History:
    model, settings = trainer.model, trainer.settings
    before = {name: value.clone() for name, value in model.state_dict().items()}
    loss = trainer.run_epoch(len(history))
    if not math.isfinite(loss):
        model.load_state_dict(before)
        raise NonFiniteLossError(
            f"the loss is not finite in epoch {len(history) + 1}; the weights from before that "
            "epoch are kept. Lower the learning rate, or scale the inputs"
        )
    with trainer.averaged(), trainer.layers(), trainer.autocast():
        how = settings.eval_samples, settings.seed
        train = measure(model, trainer.batches, *how, most=_MONITORED)
        held_out = () if unseen is None else (measure(model, unseen, *how),)
    return History((*history.loss, loss), (*history.train, train), history.held_out + held_out)
