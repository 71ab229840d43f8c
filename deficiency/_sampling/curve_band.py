"""The sampling band of a curve."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from deficiency._bottlenecks.curve import Curve
from deficiency._bottlenecks.db.certificate import DbProblem
from deficiency._bottlenecks.db.solve import Db
from deficiency._bottlenecks.envelope import rising_hull
from deficiency._bottlenecks.family import Family
from deficiency._bottlenecks.ib.solve import Ib
from deficiency._bottlenecks.point import BottleneckPoint
from deficiency._bottlenecks.sampled.api import rough_family
from deficiency._bottlenecks.source import Source, checked_source
from deficiency._core.bracket import agree
from deficiency._core.errors import InputError
from deficiency._core.joints import from_joint
from deficiency._core.types import Array
from deficiency._sampling.estimates import most_information, unit_scale
from deficiency._sampling.interval import confidence_interval

# Each resample is solved at this many betas, to a tolerance far below the sampling error.
_BETAS, _TOL = 7, 1e-3
_TINY = 1e-9


class CurveInterval(NamedTuple):
    """At each `rate` separately, an interval for the population's best sufficiency. Not a proof."""

    level: float
    rate: Array
    low: Array
    high: Array


def _solver(source: Source, n_samples: int | None, tol: float) -> Family:
    if n_samples is None:
        return Db(DbProblem(source), tol)
    return Ib(source, tol) if n_samples == 1 else rough_family(source, n_samples, tol)


def spread_by_rate(curve: Curve, count: int) -> list[BottleneckPoint]:
    goals = np.linspace(0, curve.rate.max(), count)
    return [curve[i] for i in np.unique(np.abs(curve.rate - goals[:, None]).argmin(axis=1))]


def _sketch(
    n_samples: int | None, uniform: bool, betas: Array, rates: Array, counts: Array
) -> Array:
    """A curve's chords at `rates`, then its tangents' heights at rate 0. It needs no proof."""
    channel, prior = from_joint(counts)
    source = checked_source(channel, "uniform" if uniform else prior)
    family = _solver(source, n_samples, _TOL * max(source.information, 1e-6))
    codes = [family.draft(beta) or family.solve(beta)[0] for beta in betas]
    reached = np.array([0, *(code.rate for code in codes)])
    gained = np.array([0, *(source.information - code.deficiency for code in codes)])
    corners = rising_hull(reached, gained)
    chords = np.interp(rates, reached[corners], gained[corners])
    return np.concatenate([chords, gained[1:] - betas * reached[1:]])


def curve_interval(
    curve: Curve, counts: Any, *, uniform: bool = False, level: float = 0.95, **options: Any
) -> CurveInterval:
    """The sampling band of a DB or IB curve that was computed from `counts`, in the curve's unit.

    Chords vary too little where a curve bends sharply, and tangents where it is nearly straight,
    so the band is the wider of the two. `uniform` says that its prior was uniform, and not the
    row totals. Other options are `confidence_interval`'s.

    Examples:
        >>> import deficiency as dfc
        >>> counts = [[90, 10], [20, 80]]
        >>> curve = dfc.db_curve(*dfc.from_joint(counts), betas=[0.5])
        >>> band = dfc.curve_interval(curve, counts, n_resamples=50)
        >>> bool(band.low[0] < curve.sufficiency[0] < band.high[0])
        True
    """
    channel, prior = from_joint(counts)
    source, own = curve[0]._problem.source, checked_source(channel, "uniform" if uniform else prior)
    if curve.method == "dib" or not all(map(agree, source[:2], own[:2])):
        raise InputError("curve is not a DB or IB curve of these counts, under this prior")
    scale, rates, count = unit_scale(curve.unit == "bits"), curve.rate, len(curve)
    betas = np.array([point.beta for point in spread_by_rate(curve, _BETAS)])
    if len(betas) < _BETAS / 2:  # A resample's points slide along its curve, and need neighbours.
        betas = np.outer(betas, [0.7, 1, 1.4])
    betas = np.union1d(betas, [0])
    statistic = partial(_sketch, curve.n_samples, uniform, betas, rates / scale)
    most = most_information(own.channel.shape)
    options |= {"level": level, "by_row": uniform, "bounds": (0, most)}
    found = confidence_interval(statistic, np.asarray(counts), **options)
    rough, *ends = (scale * each for each in (found.estimate, found.low, found.high))
    # M samples of a code carry at most M times its rate, and a code of rate 0 carries nothing.
    by_rate = curve.n_samples * rates if curve.n_samples else np.where(rates > 0, np.inf, 0)
    ceiling = np.minimum(most * scale, by_rate)
    heights = curve.sufficiency - curve.beta * rates
    band = []
    for end, wider in zip(ends, (np.minimum, np.maximum), strict=True):
        by_chords = end[:count] + curve.sufficiency - rough[:count]
        factors = (end[count:] + _TINY) / (rough[count:] + _TINY)
        moved = heights * np.interp(curve.beta, betas, factors)
        by_tangents = (moved + curve.beta * rates[:, None]).min(axis=1)
        band.append(np.clip(wider(by_chords, by_tangents), 0, ceiling))
    return CurveInterval(level, rates, *band)
