"""Tables of counts as estimates of information, of deficiencies, and of a decomposition."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from deficiency._core.checks import as_weights
from deficiency._core.information import mutual_information
from deficiency._core.joints import from_joint
from deficiency._core.labels import axis_labels, reorder
from deficiency._core.types import Array, Side
from deficiency._orders.decomposition.api import partial_information
from deficiency._orders.kl.api import kl_deficiency
from deficiency._orders.le_cam.api import le_cam_deficiency
from deficiency._sampling.counts import as_counts, check_rows_observed
from deficiency._sampling.errors import independence_p_value, information_error
from deficiency._sampling.interval import ConfidenceInterval, confidence_interval
from deficiency._sampling.sparsity import is_sparse

# Far below the sampling error.
_DEFICIENCY_TOL, _PARTS_TOL = 1e-6, 1e-5


class InformationEstimate(NamedTuple):
    """I(X;Y) from a sample, in nats. It is not proved, and a sparse table has no standard error."""

    observations: int
    information: float
    standard_error: float | None
    independence_p_value: float
    interval: ConfidenceInterval | None


def unit_scale(bits: bool) -> float:
    return 1 / math.log(2) if bits else 1.0


def most_information(shape: tuple[int, ...]) -> float:
    """In nats: no variable tells more than the entropy of the one with the fewest values."""
    return math.log(min(shape))


def _information(uniform: bool, counts: Array) -> float:
    channel, prior = from_joint(counts)
    return mutual_information(channel, "uniform" if uniform else prior)


def information_estimate(
    counts: Any, *, uniform: bool = False, level: float | None = None, **options: Any
) -> InformationEstimate:
    """I(X;Y) with its standard error, a test of independence and, given a `level`, an interval.

    `uniform` takes a uniform prior, and fixes the row totals. Options are `confidence_interval`'s.

    Examples:
        >>> import deficiency as dfc
        >>> found = dfc.information_estimate([[90, 10], [20, 80]])
        >>> round(found.information, 2), round(found.standard_error, 2)
        (0.28, 0.04)
    """
    table, statistic, interval = as_counts(counts, "counts"), partial(_information, uniform), None
    check_rows_observed(table, counts, "counts")
    if level:
        options |= {"level": level, "bounds": (0, most_information(table.shape))}
        interval = confidence_interval(statistic, table, by_row=uniform, **options)
    error = None if is_sparse(table) else information_error(table, uniform)
    figures = statistic(table), error, independence_p_value(table)
    return InformationEstimate(int(table.sum()), *figures, interval)


def _deficiencies(side: Side, prior: str, given_counts: Array, target_counts: Array) -> list[float]:
    (given, _), (target, totals) = from_joint(given_counts), from_joint(target_counts)
    weights = totals if prior == "table" else prior
    return [
        le_cam_deficiency(given, target, side=side, tol=_DEFICIENCY_TOL).value,
        kl_deficiency(given, target, weights, side=side, tol=_DEFICIENCY_TOL).value,
    ]


def deficiency_interval(
    given_counts: Any, target_counts: Any, prior: str = "table", *, side: Side, **options: Any
) -> ConfidenceInterval:
    """Intervals for the worst-row Le Cam deficiency and then the KL one, from independent samples.

    KL's `prior` is the target's `"table"` totals, `"uniform"` or `"worst"`. Row totals are held
    fixed. Options are `confidence_interval`'s.

    Examples:
        >>> import deficiency as dfc
        >>> erasures, flips = [[100, 0, 100], [0, 100, 100]], [[180, 20], [20, 180]]
        >>> found = dfc.deficiency_interval(erasures, flips, side="output", n_resamples=50)
        >>> bool(0 < found.low[0] < 0.15 < found.high[0])
        True
    """
    shared, names = int(side == "input"), ("given_counts", "target_counts")
    given = reorder(given_counts, shared, axis_labels(target_counts, shared), *names)
    tables = as_counts(given, names[0]), as_counts(target_counts, names[1])
    # On the output side a randomizer can always ignore `given`.
    shape = tables[1].shape
    most = [1, np.inf] if side == "input" else [1 - 1 / min(shape), most_information(shape)]
    statistic = partial(_deficiencies, side, prior)
    return confidence_interval(statistic, *tables, by_row=True, bounds=(0, most), **options)


def _parts(shape: tuple[int, ...], measure: str, counts: Array) -> list[float]:
    found = partial_information(counts.reshape(shape), measure=measure, tol=_PARTS_TOL)
    return [part.value for part in found.parts]


def decomposition_interval(
    counts: Any, *, measure: str = "broja", **options: Any
) -> ConfidenceInterval:
    """Intervals for the four `parts` of `partial_information`. Options are `confidence_interval`'s.

    Examples:
        >>> import deficiency as dfc
        >>> xor = [[[45, 5], [5, 45]], [[5, 45], [45, 5]]]
        >>> bool(dfc.decomposition_interval(xor, n_resamples=20).low[3] > 0.2)  # Its synergy.
        True
    """
    joint = as_weights(counts, "counts", 3)
    statistic, table = partial(_parts, joint.shape, measure), joint.reshape(-1, joint.shape[2])
    # A unique part is limited by its own source and the target; the other two, by all three.
    limiting = joint.shape[::2], joint.shape[1:], joint.shape, joint.shape
    most = [most_information(shape) for shape in limiting]
    return confidence_interval(statistic, table, bounds=(0, most), **options)
