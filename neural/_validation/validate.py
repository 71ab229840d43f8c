"""Train a small network on samples of a known channel, and judge it."""

from typing import Any

import numpy as np
import torch
from torch import nn

from neural import tasks
from neural._checks import check_choice, check_count, check_number
from neural._evaluation import evaluate
from neural._models.backbones import MLP
from neural._models.bottleneck import Bottleneck
from neural._models.heads import CategoricalEncoder, GaussianEncoder, SoftmaxDecoder, TableDecoder
from neural._runtime import seeded
from neural._training.fit import fit
from neural._validation.audit import exact_optimum, judge
from neural._validation.report import Validation

_EPOCHS = 10
_MOST_FEATURES = 512
_GAUSSIAN_SAMPLES = 64
_INPUTS_PER_CELL = 16


def _model(task: tasks.Task, encoder: str, size: int, decoder: Any, apart: bool) -> Bottleneck:
    hidden = [] if task.rotation is None else [8 + len(task.channel)]
    backbone = MLP(task.n_features, *hidden)
    head = GaussianEncoder if encoder == "gaussian" else CategoricalEncoder
    coder = head(backbone, backbone.out_features, size)
    if decoder is not None:
        return Bottleneck(coder, TableDecoder(decoder))
    predictor = SoftmaxDecoder(size, task.channel.shape[1])
    if encoder == "categorical":
        nn.init.normal_(predictor.head.weight)
    if apart:
        # Inputs that once share a code seldom part: the IB's local optima. So they start apart.
        nn.init.normal_(coder.head.weight, std=4)
    return Bottleneck(coder, predictor)


def validate(
    channel: Any,
    prior: Any = "uniform",
    *,
    beta: float,
    objective: str = "vdb",
    encoder: str = "categorical",
    n_samples: int | None = None,
    seed: int = 0,
    code_size: int | None = None,
    decoder: Any = None,
    steps: int = 3000,
    restarts: int | None = None,
    tolerance: float | None = None,
    progress: bool = False,
) -> Validation:
    """Train with `fit` on sampled (x, y) pairs, then compare with the exact optimum.

    The network never sees the channel, and restarts are ranked by their training loss.

    Args:
        channel: P(y given x) with at most 512 rows, or a `neural.tasks.Task`.
        prior: P(x), or `"uniform"`. A task has its own.
        beta: The price of rate.
        objective: `"vdb"` or `"vib"`.
        encoder: `"categorical"`, which can reach the optimum, or `"gaussian"`, which cannot.
        n_samples: M. None is the exact sum for a categorical code, and 64 for a Gaussian VDB.
        seed: For the samples and the initial weights.
        code_size: The number of codes, or a Gaussian code's dimension (2 by default).
        decoder: A matrix P(y given z) to hold fixed. At β = 0 this checks a neural estimate of
            the input KL deficiency.
        steps: Adam steps for each restart.
        restarts: By default 2 against the IB, which has local optima, and 1 against the DB.
        tolerance: By default 1e-3 nats against the DB and 3e-3 against the IB.
        progress: Show a bar on a terminal.
    """
    check_choice(encoder, "encoder", ("categorical", "gaussian"))
    check_count(steps, "steps")
    check_count(seed, "seed", least=0)
    check_number(tolerance or 0, "tolerance")
    task = channel if isinstance(channel, tasks.Task) else tasks.from_channel(channel, prior)
    if task.n_features > _MOST_FEATURES:
        raise ValueError(
            f"the task has {task.n_features} inputs, and the limit is {_MOST_FEATURES}"
        )
    gaussian, (n_rows, n_classes) = encoder == "gaussian", task.channel.shape
    if gaussian and decoder is not None:
        raise ValueError("a fixed decoder table needs encoder='categorical'")
    if hasattr(decoder, "columns") and hasattr(channel, "columns"):
        decoder = decoder.reindex(columns=channel.columns, fill_value=0)
    exact = exact_optimum(task, beta, objective, n_samples, decoder)
    if exact.value == np.inf:
        raise ValueError(
            "decoder never emits an output that the channel needs: the loss is infinite"
        )
    m = 1 if objective == "vib" else n_samples or (_GAUSSIAN_SAMPLES if gaussian else None)
    if decoder is not None and m is not None and not np.asarray(decoder).all():
        raise ValueError("decoder has a zero, so the loss of finitely many samples is infinite")
    if decoder is not None:
        code_size = len(decoder)
    elif code_size is None:
        code_size = 2 if gaussian else 2 * n_classes + (min(2 * n_rows, 64) if m == 1 else 0)
    restarts = (2 if exact.method == "ib" else 1) if restarts is None else restarts
    check_count(restarts, "restarts")

    apart = m == 1 and not gaussian and task.rotation is None
    learning_rate = 0.01 if task.rotation is not None else 0.05 if apart else 0.1
    epochs = min(_EPOCHS, steps)
    batch = 1024 if not gaussian and m in (None, 1) else 256
    data = task.sample(batch * (steps // epochs), seed=seed)

    def trained(restart: int) -> tuple[float, Bottleneck]:
        with seeded(torch.device("cpu"), seed, restart):
            model = _model(task, encoder, code_size, decoder, apart)
        history = fit(
            model,
            data,
            beta=beta,
            epochs=epochs,
            objective=objective,
            n_samples=m,
            seed=seed,
            device="cpu",
            batch_size=batch,
            learning_rate=learning_rate,
            averaging=0.995,
            eval_samples=1,
            precision="float32",
            progress=progress,
        )
        return history.loss[-1], model

    model = min(map(trained, range(restarts)), key=lambda pair: pair[0])[1]
    cells = np.arange(n_rows).repeat(1 if task.rotation is None else _INPUTS_PER_CELL)
    inputs = task.inputs(cells, seed=seed + 1)
    estimate = evaluate(model, task.sample(20_000, seed=seed + 2), n_samples=m, seed=seed)
    return judge(
        model, inputs, cells, task, exact, m, tolerance, estimate, seed, decoder is not None
    )
