"""The sampling band of a curve."""

from functools import partial
from typing import Any

import numpy as np

import deficiency as dfc
from deficiency._bottlenecks.envelope import rising_hull
from deficiency._bottlenecks.registry import bottleneck_of
from deficiency._bottlenecks.source import checked_source
from deficiency._cli.sampling import Sample, interval, most_information, unit_scale
from deficiency._core.types import Array

# Each resample is solved at this many betas, to a tolerance far below the sampling error.
_BETAS, _TOL = 7, 1e-3
_TINY = 1e-9


def spread_by_rate(curve: dfc.Curve, count: int) -> list[dfc.BottleneckPoint]:
    goals = np.linspace(0, curve.rate.max(), count)
    return [curve[i] for i in np.unique(np.abs(curve.rate - goals[:, None]).argmin(axis=1))]


def _sketch(
    rough_family: Any,
    n_samples: int | None,
    uniform: bool,
    betas: Array,
    rates: Array,
    counts: Array,
) -> Array:
    """A curve's chords at `rates`, then its tangents' heights at rate 0. It needs no proof."""
    channel, prior = dfc.from_joint(counts)
    source = checked_source(channel, "uniform" if uniform else prior)
    family = rough_family(source, n_samples, _TOL * max(source.information, 1e-6))
    codes = [family.draft(beta) or family.solve(beta)[0] for beta in betas]
    reached = np.array([0, *(code.rate for code in codes)])
    gained = np.array([0, *(source.information - code.deficiency for code in codes)])
    corners = rising_hull(reached, gained)
    chords = np.interp(rates, reached[corners], gained[corners])
    return np.concatenate([chords, gained[1:] - betas * reached[1:]])


def sampling_band(curve: dfc.Curve, sample: Sample, uniform: bool, level: float) -> dict[str, Any]:
    """An interval for the population's best sufficiency at each point's rate.

    Chords vary too little where a curve bends sharply, and tangents where it is nearly straight,
    so the band is the wider of the two.
    """
    scale, rates, count = unit_scale(curve.unit == "bits"), curve.rate, len(curve)
    betas = np.array([point.beta for point in spread_by_rate(curve, _BETAS)])
    if len(betas) < _BETAS / 2:  # A resample's points slide along its curve, and need neighbours.
        betas = np.outer(betas, [0.7, 1, 1.4])
    betas = np.union1d(betas, [0])
    statistic = partial(
        _sketch, bottleneck_of(curve).rough_family, curve.n_samples, uniform, betas, rates / scale
    )
    most = most_information(sample.counts.shape)
    rough, *ends = interval(statistic, [sample], level, uniform, most, scale)
    # M samples of a code carry at most M times its rate, and a code of rate 0 carries nothing.
    by_rate = curve.n_samples * rates if curve.n_samples else np.where(rates > 0, np.inf, 0)
    ceiling = np.minimum(most * scale, by_rate)
    heights = curve.sufficiency - curve.beta * rates
    band = {"level": level, "rate": rates}
    for name, end, wider in zip(("low", "high"), ends, (np.minimum, np.maximum), strict=True):
        by_chords = end[:count] + curve.sufficiency - rough[:count]
        factors = (end[count:] + _TINY) / (rough[count:] + _TINY)
        moved = heights * np.interp(curve.beta, betas, factors)
        by_tangents = (moved + curve.beta * rates[:, None]).min(axis=1)
        band[name] = np.clip(wider(by_chords, by_tangents), 0, ceiling)
    return band
