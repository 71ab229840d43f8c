"""Judge a trained model against the exact optimum of its task."""

from typing import Any

import numpy as np
import torch

import deficiency as dfc
from neural import tasks
from neural._batches import as_tensor
from neural._checks import check_choice, check_count, check_number
from neural._evaluation import Evaluation
from neural._models import codes
from neural._models.bottleneck import Bottleneck
from neural._models.probe import fitted_batches
from neural._runtime import in_mode, seeded
from neural._validation import integrals
from neural._validation.reference import attainable
from neural._validation.report import Excess, Validation

_TOLERANCES = {"db": 1e-3, "ib": 3e-3}
# A figure is flagged this many standard errors, plus float32 rounding, below the exact bound.
_SIGMAS, _ROUNDING = 4, 1e-5


def exact_optimum(
    task: tasks.Task, beta: float, objective: str, n_samples: int | None, decoder: Any = None
) -> dfc.BottleneckPoint:
    check_choice(objective, "objective", ("vdb", "vib"))
    if n_samples is not None:
        check_count(n_samples, "n_samples")
    if decoder is None and (objective == "vib" or n_samples == 1):
        return dfc.information_bottleneck(task.channel, task.prior, beta=beta)
    return dfc.deficiency_bottleneck(task.channel, task.prior, beta=beta, decoder=decoder)


def _flag(name: str, value: float, error: float, bound: dfc.BottleneckPoint) -> list[str]:
    if not value + _SIGMAS * error + _ROUNDING < bound.lower:
        return []
    return [
        f"{name}, {value:.6g} ± {error:.2g} nats, beats the proven {bound.method.upper()} bound "
        f"of {bound.lower:.6g}"
    ]


def _estimate_flags(
    task: tasks.Task, exact: dfc.BottleneckPoint, estimate: Evaluation
) -> list[str]:
    if estimate.unit != "nats":
        raise ValueError("estimate is in bits. Pass it as evaluate returned it, in nats")
    beta = exact.beta
    if exact.method == "ib" and estimate.n_samples != 1:
        exact = dfc.deficiency_bottleneck(task.channel, task.prior, beta=beta)
    value = exact.sufficiency + exact.deficiency - estimate.sufficiency + beta * estimate.rate
    return _flag("the estimate", value, estimate.sufficiency_se + beta * estimate.rate_se, exact)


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
    batches = fitted_batches(model, as_tensor(inputs, "inputs"), labelled=False)
    if batches.n_classes != task.channel.shape[1]:
        raise ValueError(
            f"the decoder predicts {batches.n_classes or 'no'} classes, "
            f"but channel has {task.channel.shape[1]} columns"
        )
    points = batches.as_model_input(next(batches.each(len(inputs)))[0])
    rows = _cells(cells, len(points), task)
    channel, prior = task.channel[rows], (task.prior / np.bincount(rows))[rows]
    encoder = decoder = None
    with in_mode(model, training=False), seeded(batches.device, seed):
        code = model.encode(points)
        if codes.is_finite(code):
            encoder, decoder = integrals.finite_matrices(model, code)
            found = integrals.by_summation(channel, prior, encoder, decoder, n_samples)
        else:
            found = integrals.by_integration(model, code, channel, prior, n_samples)
        pooled = encoder is not None and model.marginal is None
        own = (
            found.true_rate if pooled else prior @ model.rate(code).to("cpu", torch.float64).numpy()
        )
    beta, rate = exact.beta, float(own)
    value = found.deficiency + beta * rate
    slack = beta * (rate - found.true_rate)
    finite = 0.0 if exact.method == "ib" else found.deficiency - found.limit
    flags = _flag("the network's value", value, found.standard_error, exact)
    if estimate is not None:
        flags += _estimate_flags(task, exact, estimate)
    return Validation(
        exact=exact,
        value=value,
        standard_error=found.standard_error,
        rate=rate,
        true_rate=found.true_rate,
        sufficiency=exact.sufficiency + exact.deficiency - found.deficiency,
        parts=Excess(slack, finite, value - exact.value - slack - finite),
        reference=attainable(task, exact, n_samples, fixed_decoder),
        tolerance=_TOLERANCES[exact.method] if tolerance is None else tolerance,
        flags=tuple(flags),
        n_samples=n_samples,
        model=model,
        encoder=encoder,
        decoder=decoder,
    )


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
        cells: If a row has several inputs, the row of each. They share its weight equally.
        estimate: Your own `evaluate` result, to be flagged if it is better than is possible.
        tolerance: By default 1e-3 nats against the DB and 3e-3 against the IB.
        seed: For the nodes on which a continuous code is integrated.
    """
    if tolerance is not None:
        check_number(tolerance, "tolerance")
    task = tasks.from_channel(channel, prior)
    exact = exact_optimum(task, beta, objective, n_samples)
    m = 1 if objective == "vib" else n_samples
    return judge(model, inputs, cells, task, exact, m, tolerance, estimate, seed)
