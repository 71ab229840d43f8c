"""Judge a model of a finite task against its exact optimum, or the best known code of its kind."""

import math
from typing import Any, cast

import numpy as np
import torch

import deficiency as dfc
from deficiency import InputError
from neural import tasks
from neural._core.runtime import in_mode, seeded
from neural._data.examples import as_table_rows
from neural._measures.evaluation import Estimate, Evaluation
from neural._measures.information import NEAR_CEILING
from neural._models import codes
from neural._models.bottleneck import Bottleneck
from neural._models.probe import input_batches
from neural._validation import integrals
from neural._validation.diagnosis import Baseline, diagnosed
from neural._validation.optimum import estimate_flags, exact_optimum, flag
from neural._validation.reference import best_finite, best_gaussian
from neural._validation.report import Excess, Validation

# The default tolerance is a share of the reference plus what sampled data leaves, up to a cap.
_SHARE, _LEAST_TOLERANCE = 0.1, 2e-5
_CAP, _CAP_WITH_LOCAL_OPTIMA = 1e-3, 3e-3
# How many inputs stand for a row of a hidden task, and for all of its rows.
_INPUTS_PER_CELL, _MOST_INPUTS = 32, 512


def inputs_of(task: tasks.Task, seed: int) -> tuple[torch.Tensor, np.ndarray]:
    """Inputs that stand for the task, and the row of each."""
    if isinstance(task, tasks.ShownTask):
        return task.shown, task.rows
    n_rows = len(task.channel)
    per_cell = max(2, min(_INPUTS_PER_CELL, _MOST_INPUTS // n_rows))
    cells = np.arange(n_rows).repeat(1 if task.is_one_hot else per_cell)
    return task.inputs(cells, seed=seed + 1), cells


def _cells(cells: Any, n_inputs: int, task: tasks.Task) -> np.ndarray:
    n_rows = len(task.channel)
    if cells is not None:
        return as_table_rows(cells, "cells", n_inputs, n_rows)
    if n_inputs != n_rows:
        raise InputError(
            f"there are {n_inputs} inputs but channel has {n_rows} rows",
            "Give one input for each row, or name each input's row in cells=",
        )
    return np.arange(n_rows)


def _input_error(values: np.ndarray, rows: np.ndarray, prior: np.ndarray) -> float:
    """The standard error of Σ P(row) · the mean value of the row's inputs, as a sample of them."""
    counts = np.bincount(rows)
    deviations = values - (np.bincount(rows, values) / counts)[rows]
    variances = np.bincount(rows, deviations**2) / np.maximum(counts - 1, 1)
    return math.sqrt(prior**2 @ (variances / counts))


def _default_tolerance(reference: float, local_optima: bool) -> float:
    cap = _CAP_WITH_LOCAL_OPTIMA if local_optima else _CAP
    return min(_SHARE * reference + _LEAST_TOLERANCE, cap)


def _collapsed_value(task: tasks.Task, n_samples: int | None, table: Any) -> float:
    """The least value of a code that ignores its input. A fixed decoder may also miss P(y)."""
    if table is None:
        return task.information
    outputs = tasks.from_channel([task.prior @ task.channel])
    return task.information + exact_optimum(outputs, 0.0, "vdb", n_samples, table).value


def judge(
    model: Bottleneck,
    inputs: Any,
    cells: Any,
    task: tasks.Task,
    exact: dfc.BottleneckPoint,
    n_samples: int | None,
    tolerance: float | None,
    estimate: Evaluation | None,
    seed: int,
    table: Any = None,
) -> Validation:
    """`exact` is the optimum at the model's β. `table` is the decoder, if that was held fixed."""
    batches, beta = input_batches(model, inputs), exact.beta
    if batches.n_classes != task.channel.shape[1]:
        raise InputError(
            f"the decoder predicts {batches.n_classes or 'no'} classes, "
            f"but channel has {task.channel.shape[1]} columns"
        )
    if batches.resident is None:
        raise InputError("inputs must be arrays, and not a Dataset or a DataLoader")
    rows = _cells(cells, batches.resident.size, task)
    channel, prior = task.channel[rows], (task.prior / np.bincount(rows))[rows]
    encoder = decoder = None
    with in_mode(model, training=False), seeded(batches.device, seed):
        code = model.encode(batches.as_model_input(batches.resident.inputs))
        if codes.is_finite(code):
            encoder, decoder = integrals.finite_matrices(model, code)
        found = integrals.integrated(model, code, channel, prior, n_samples, beta)
        information = integrals.information(code, prior)
    rate = float(prior @ found.rates)
    value = found.deficiency + beta * rate
    of_inputs = _input_error(found.losses + beta * found.rates, rows, task.prior)
    # The bound holds on any set of inputs, so their sampling excuses nothing.
    flags = flag("the network's value", value, found.standard_error, exact)
    if estimate is not None:
        bound = exact
        if exact.n_samples is not None and estimate.n_samples != exact.n_samples:
            bound = exact_optimum(task, beta, "vdb", estimate.n_samples)
        measured = Estimate(rate, _input_error(found.rates, rows, task.prior))
        flags += estimate_flags(estimate, bound, measured)

    gaussian = codes.is_gaussian(code)
    too_large = n_samples is not None and exact.n_samples is None

    def reference_and_tolerance(optimum: dfc.BottleneckPoint) -> tuple[float, float]:
        best = optimum.value
        if gaussian:
            best = best_gaussian(model, code, rows, task, optimum.beta, n_samples, seed)
        elif too_large:
            best = best_finite(task, optimum, cast(int, n_samples), table is not None)
        default = _default_tolerance(best, gaussian or optimum.method == "ib")
        return best, default if tolerance is None else tolerance

    reference, allowed = reference_and_tolerance(exact)
    proved = exact.converged and not (gaussian or too_large)
    finite = 0.0
    if too_large:
        with in_mode(model, training=False), seeded(batches.device, seed):
            limit = integrals.integrated(model, code, channel, prior, None, beta)
        finite = found.deficiency - limit.deficiency
    ceiling = dfc.entropy(prior) if len(rows) > len(task.channel) else math.inf
    # Near the most that these inputs can show, I(X;Z) may be anywhere up to the rate.
    true_rate = information if information <= ceiling - NEAR_CEILING else math.nan
    slack = beta * (rate - true_rate)
    report = Validation(
        exact=exact,
        value=value,
        standard_error=math.hypot(found.standard_error, of_inputs),
        rate=rate,
        true_rate=true_rate,
        sufficiency=exact.sufficiency + exact.deficiency - found.deficiency,
        parts=Excess(slack, finite, value - exact.value - slack - finite),
        reference=reference,
        reference_kind="proved" if proved else "best known",
        tolerance=allowed,
        flags=tuple(flags),
        n_samples=n_samples,
        model=model,
        encoder=encoder,
        decoder=decoder,
        rate_ceiling=ceiling,
    )
    baseline = Baseline(
        _collapsed_value(task, n_samples, table),
        lambda other: reference_and_tolerance(exact_optimum(task, other, "vdb", n_samples, table)),
    )

    def with_noise(factor: float) -> tuple[float, float]:
        with in_mode(model, training=False), seeded(batches.device, seed):
            losses, rates = integrals.terms(
                model, codes.noisier(code, factor), channel, prior, n_samples
            )
        return float(prior @ losses), float(prior @ rates)

    return diagnosed(report, baseline, with_noise if gaussian or codes.is_finite(code) else None)
