"""Judge a trained model against the exact optimum of its task."""

import math
import warnings
from typing import Any

import numpy as np

import deficiency as dfc
from neural import tasks
from neural._core.checks import check_choice, check_count, check_number
from neural._core.runtime import in_mode, seeded
from neural._measures.evaluation import Evaluation
from neural._models import codes
from neural._models.bottleneck import Bottleneck
from neural._models.probe import input_batches
from neural._validation import integrals
from neural._validation.reference import best_finite, best_gaussian
from neural._validation.report import Excess, Validation, optimum_name

# The default tolerance is a share of the reference plus what sampled data leaves, up to a cap.
_SHARE, _LEAST_TOLERANCE = 0.1, 2e-5
_CAP, _CAP_WITH_LOCAL_OPTIMA = 1e-3, 3e-3
# The most cells and outputs of a table whose M-sample optimum can be computed.
_SAMPLED_CELLS, _SAMPLED_OUTPUTS = 100_000, 100
# A figure is flagged this many standard errors, plus float32 rounding, below the exact bound.
_SIGMAS, _ROUNDING = 4, 1e-5


def exact_optimum(
    task: tasks.Task, beta: float, objective: str, n_samples: int | None, decoder: Any = None
) -> dfc.BottleneckPoint:
    check_choice(objective, "objective", ("vdb", "vib"))
    if n_samples is not None:
        check_count(n_samples, "n_samples")
    m = 1 if objective == "vib" else n_samples
    too_large = task.channel.size > _SAMPLED_CELLS or task.channel.shape[1] > _SAMPLED_OUTPUTS
    if too_large and (m != 1 or decoder is not None):
        m = None
    return dfc.deficiency_bottleneck(
        task.channel, task.prior, beta=beta, decoder=decoder, n_samples=m
    )


def flag(name: str, value: float, error: float, bound: Any) -> list[str]:
    if not value + _SIGMAS * error + _ROUNDING < bound.lower:
        return []
    return [
        f"{name}, {value:.6g} ± {error:.2g} nats, beats the proven {optimum_name(bound)} bound "
        f"of {bound.lower:.6g}"
    ]


def _estimate_flags(
    task: tasks.Task, exact: dfc.BottleneckPoint, estimate: Evaluation
) -> list[str]:
    if estimate.unit != "nats":
        raise ValueError("estimate is in bits. Pass it as evaluate returned it, in nats")
    beta = exact.beta
    if exact.n_samples is not None and estimate.n_samples != exact.n_samples:
        exact = exact_optimum(task, beta, "vdb", estimate.n_samples)
    value = exact.sufficiency + exact.deficiency - estimate.sufficiency + beta * estimate.rate
    return flag("the estimate", value, estimate.sufficiency_se + beta * estimate.rate_se, exact)


def _cells(cells: Any, n_inputs: int, task: tasks.Task) -> np.ndarray:
    n_rows = len(task.channel)
    if cells is None:
        if n_inputs != n_rows:
            raise ValueError(
                f"there are {n_inputs} inputs but channel has {n_rows} rows. "
                "Give one input for each row, or name each input's row in cells="
            )
        return np.arange(n_rows)
    rows = np.asarray(cells)
    if rows.shape != (n_inputs,) or rows.dtype.kind not in "iu" or set(rows) != set(range(n_rows)):
        raise ValueError(
            f"cells must give each input's row, and use every row from 0 to {n_rows - 1}"
        )
    return rows


def _input_error(values: np.ndarray, rows: np.ndarray, prior: np.ndarray) -> float:
    """The standard error of Σ P(row) · the mean value of the row's inputs, as a sample of them."""
    counts = np.bincount(rows)
    deviations = values - (np.bincount(rows, values) / counts)[rows]
    variances = np.bincount(rows, deviations**2) / np.maximum(counts - 1, 1)
    return math.sqrt(prior**2 @ (variances / counts))


def _default_tolerance(reference: float, local_optima: bool) -> float:
    cap = _CAP_WITH_LOCAL_OPTIMA if local_optima else _CAP
    return min(_SHARE * reference + _LEAST_TOLERANCE, cap)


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
    fixed_decoder: bool = False,
) -> Validation:
    batches, beta = input_batches(model, inputs), exact.beta
    if batches.n_classes != task.channel.shape[1]:
        raise ValueError(
            f"the decoder predicts {batches.n_classes or 'no'} classes, "
            f"but channel has {task.channel.shape[1]} columns"
        )
    if batches.resident is None:
        raise ValueError("inputs must be arrays, and not a Dataset or a DataLoader")
    rows = _cells(cells, batches.resident.size, task)
    channel, prior = task.channel[rows], (task.prior / np.bincount(rows))[rows]
    encoder = decoder = None
    with in_mode(model, training=False), seeded(batches.device, seed):
        code = model.encode(batches.as_model_input(batches.resident.inputs))
        if codes.is_finite(code):
            encoder, decoder = integrals.finite_matrices(model, code)
            found = integrals.by_summation(model, code, channel, prior, n_samples)
        else:
            found = integrals.by_integration(model, code, channel, prior, n_samples, beta)
    rate = float(prior @ found.rates)
    value = found.deficiency + beta * rate
    of_inputs = _input_error(found.losses + beta * found.rates, rows, task.prior)
    # The bound holds on any set of inputs, so their sampling excuses nothing.
    flags = flag("the network's value", value, found.standard_error, exact)
    if estimate is not None:
        flags += _estimate_flags(task, exact, estimate)

    reference, proved, finite = exact.value, exact.converged, 0.0
    if n_samples is not None and exact.n_samples is None:
        finite = found.deficiency - found.limit
    if gaussian := codes.is_gaussian(code):
        reference, proved = best_gaussian(model, code, rows, task, beta, n_samples, seed), False
    elif n_samples is not None and exact.n_samples is None:
        reference, proved = best_finite(task, exact, n_samples, fixed_decoder), False
    if tolerance is None:
        tolerance = _default_tolerance(reference, gaussian or exact.method == "ib")

    slack = beta * (rate - found.true_rate)
    sampled = len(rows) > len(task.channel)
    ceiling = dfc.entropy(prior) if sampled else math.inf
    report = Validation(
        exact=exact,
        value=value,
        standard_error=math.hypot(found.standard_error, of_inputs),
        rate=rate,
        true_rate=found.true_rate,
        sufficiency=exact.sufficiency + exact.deficiency - found.deficiency,
        parts=Excess(slack, finite, value - exact.value - slack - finite),
        reference=reference,
        reference_kind="proved" if proved else "best known",
        tolerance=tolerance,
        flags=tuple(flags),
        n_samples=n_samples,
        model=model,
        encoder=encoder,
        decoder=decoder,
        rate_ceiling=ceiling,
    )
    if report.true_rate_capped:
        warnings.warn(
            f"true_rate is {found.true_rate:.3g}, and cannot exceed {ceiling:.3g} on {len(rows)} "
            f"inputs. I(X;Z) may be anywhere up to the rate, {rate:.3g}: give more inputs",
            stacklevel=3,
        )
    return report


def audit(
    model: Bottleneck,
    inputs: Any,
    channel: Any,
    prior: Any = "uniform",
    *,
    beta: float,
    objective: str = "vdb",
    n_samples: int | None = None,
    cells: Any = None,
    estimate: Evaluation | None = None,
    tolerance: float | None = None,
    seed: int = 0,
) -> Validation:
    """Judge a model that you trained, on a task whose channel you know.

    Args:
        model: Its decoder must predict the channel's columns, in order.
        inputs: What the network sees for each row of `channel`.
        channel: P(y given x).
        prior: P(x), or `"uniform"`.
        beta: The price of rate.
        objective: `"vdb"` or `"vib"`.
        n_samples: M for the VDB; None is M = ∞.
        cells: If a row has several inputs, the row of each. They count as a sample of its
            inputs, and share its weight equally.
        estimate: Your own `evaluate` result, to be flagged if it is better than is possible.
        tolerance: By default a tenth of the reference plus 2e-5 nats, and at most 1e-3, or 3e-3
            for the IB or a Gaussian code.
        seed: For the nodes on which a continuous code is integrated.

    Examples:
        >>> import torch
        >>> import neural
        >>> from deficiency.channels import bsc
        >>> model = neural.Architecture((2,), 2, code="categorical", code_size=2).build()
        >>> neural.audit(model, torch.eye(2), bsc(0.1), beta=0.1).passed  # It is untrained.
        False
    """
    if tolerance is not None:
        check_number(tolerance, "tolerance")
    task = tasks.from_channel(channel, prior)
    exact = exact_optimum(task, beta, objective, n_samples)
    m = 1 if objective == "vib" else n_samples
    return judge(model, inputs, cells, task, exact, m, tolerance, estimate, seed)
