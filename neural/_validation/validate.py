"""Train a small network on samples of a known channel, and judge it."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from deficiency import InputError
from neural import tasks
from neural._core.checks import check_choice, check_count, check_number
from neural._core.runtime import chosen_device, seeded
from neural._measures.evaluation import evaluate
from neural._models.backbones import MLP
from neural._models.bottleneck import Bottleneck
from neural._models.heads import (
    CategoricalEncoder,
    GaussianDecoder,
    GaussianEncoder,
    SoftmaxDecoder,
    TableDecoder,
)
from neural._models.marginals import MixtureMarginal
from neural._training.fit import fit
from neural._validation.finite import inputs_of, judge
from neural._validation.optimum import exact_optimum
from neural._validation.regression import gaussian_optimum, judge_regression
from neural._validation.report import Validation

_EPOCHS = 10
_MOST_FEATURES = 512
_GAUSSIAN_SAMPLES = 64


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
        # The IB has local optima in which two inputs share a code, so each starts with its own.
        nn.init.normal_(coder.head.weight, std=4)
    return Bottleneck(coder, predictor)


def _linear_model(width: int, size: int) -> Bottleneck:
    encoder = GaussianEncoder(nn.Identity(), width, size, scale_shift=0)
    return Bottleneck(encoder, GaussianDecoder(size, width))


def _best_of(
    restarts: int,
    build: Callable[[], Bottleneck],
    task: Any,
    *,
    steps: int,
    components: int | None,
    code_size: int,
    **options: Any,
) -> tuple[Bottleneck, float]:
    """The restart with the least training loss, and the steps that were taken each second."""
    check_count(restarts, "restarts")
    epochs, seed = min(_EPOCHS, steps), options["seed"]
    data = task.sample(options["batch_size"] * (steps // epochs), seed=seed)
    options |= {"averaging": 0.995, "eval_samples": 1, "precision": "float32"}
    trained, began = [], time.perf_counter()
    for restart in range(restarts):
        with seeded(torch.device("cpu"), seed, restart):
            model = build()
            if components is not None:
                model.marginal = MixtureMarginal(code_size, components)
        trained.append((fit(model, data, epochs=epochs, **options).loss[-1], model))
    speed = restarts * epochs * (steps // epochs) / (time.perf_counter() - began)
    return min(trained, key=lambda pair: pair[0])[1], speed


def validate(
    channel: Any,
    prior: Any = "uniform",
    *,
    beta: float,
    objective: str = "vdb",
    encoder: str | None = None,
    n_samples: int | None = None,
    seed: int = 0,
    code_size: int | None = None,
    decoder: Any = None,
    steps: int = 3000,
    restarts: int | None = None,
    tolerance: float | None = None,
    progress: bool = False,
    components: int | None = None,
    device: str = "cpu",
    acceleration: str = "auto",
) -> Validation:
    """Train with `fit` on sampled (x, y) pairs, then compare with the exact optimum.

    The network never sees the channel, and restarts are ranked by their training loss.

    Args:
        channel: P(y given x) with at most 512 rows, or a task from `neural.tasks`.
        prior: P(x), or `"uniform"`. A task has its own.
        beta: The price of rate.
        objective: `"vdb"` or `"vib"`.
        encoder: `"categorical"`, the default, which can reach a finite task's optimum, or
            `"gaussian"`, which is judged against the best known code of its kind. A Gaussian
            task takes a Gaussian code and M = 1.
        n_samples: M. None is the exact sum for a categorical code, and 64 for a Gaussian VDB.
        seed: For the samples and the initial weights.
        code_size: The number of codes, or a Gaussian code's dimension (2 by default).
        decoder: A matrix P(y given z) to hold fixed. At β = 0 this checks a neural estimate of
            the input KL deficiency.
        steps: Adam steps for each restart.
        restarts: By default 2 for the IB or a Gaussian code, which have local optima; else 1.
        tolerance: By default `audit`'s, or 1% of a Gaussian task's optimum.
        progress: Show a bar on a terminal.
        components: Give a Gaussian code a `MixtureMarginal` of this many, in place of N(0, I).
        device: Where to train, as for `fit`. The report's model stays there.
        acceleration: As for `fit`.

    Examples:
        >>> import neural
        >>> neural.validate(neural.tasks.bsc(), beta=0.1, steps=500).passed
        True
    """
    check_choice(encoder or "gaussian", "encoder", ("categorical", "gaussian"))
    check_count(steps, "steps")
    check_count(seed, "seed", least=0)
    check_number(tolerance or 0, "tolerance")
    options: dict[str, Any] = {"beta": beta, "objective": objective, "seed": seed, "steps": steps}
    options |= {"progress": progress, "components": components}
    options |= {"device": chosen_device(device), "acceleration": acceleration}
    if isinstance(channel, tasks.GaussianTask):
        if decoder is not None or components is not None or encoder == "categorical":
            raise InputError(
                "a Gaussian task's closed form is met by a plain Gaussian code",
                "Leave out the encoder, decoder and components",
            )
        width, optimum = channel.n_features, gaussian_optimum(channel, beta, objective, n_samples)
        size = width if code_size is None else code_size
        options |= {"code_size": size, "batch_size": 1024, "learning_rate": 0.1}
        build = partial(_linear_model, width, size)
        model, speed = _best_of(restarts or 1, build, channel, **options)
        report = judge_regression(model, channel, optimum, tolerance, None, seed)
        return replace(report, steps_per_second=speed)

    if components is not None and encoder != "gaussian":
        raise InputError("`components` needs a Gaussian code: `encoder`='gaussian'")
    task = channel if isinstance(channel, tasks.Task) else tasks.from_channel(channel, prior)
    if task.n_features > _MOST_FEATURES:
        raise InputError(
            f"the task has {task.n_features} inputs, and the limit is {_MOST_FEATURES}"
        )
    gaussian, (n_rows, n_classes) = encoder == "gaussian", task.channel.shape
    if gaussian and decoder is not None:
        raise InputError("a fixed decoder table needs encoder='categorical'")
    if hasattr(decoder, "columns") and hasattr(channel, "columns"):
        decoder = decoder.reindex(columns=channel.columns, fill_value=0)
    m = 1 if objective == "vib" else n_samples
    if m is None and gaussian:
        m = _GAUSSIAN_SAMPLES
    exact = exact_optimum(task, beta, objective, m, decoder)
    if exact.value == np.inf:
        raise InputError(
            "decoder never emits an output that the channel needs: the loss is infinite"
        )
    if decoder is not None:
        code_size = len(decoder)
    elif code_size is None:
        code_size = 2 if gaussian else 2 * n_classes + (min(2 * n_rows, 64) if m == 1 else 0)
    if restarts is None:
        restarts = 2 if gaussian or exact.method == "ib" else 1

    apart = m == 1 and not gaussian and task.rotation is None
    if task.rotation is not None:
        options["learning_rate"] = 0.01
    elif gaussian:
        options["learning_rate"] = 0.3  # Smaller steps leave its means in a local optimum.
    else:
        options["learning_rate"] = 0.05 if apart else 0.1
    options["batch_size"] = 1024 if m in (None, 1) else 256
    build = partial(_model, task, encoder or "categorical", code_size, decoder, apart)
    model, speed = _best_of(restarts, build, task, code_size=code_size, n_samples=m, **options)
    inputs, cells = inputs_of(task, seed)
    estimate = evaluate(model, task.sample(20_000, seed=seed + 2), n_samples=m, seed=seed)
    report = judge(model, inputs, cells, task, exact, m, tolerance, estimate, seed, decoder)
    return replace(report, steps_per_second=speed)
