"""Curves: a point for each given β, or betas chosen until the band is narrow."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from deficiency._bottlenecks.curve import Curve, envelope, transitions
from deficiency._bottlenecks.family import Family
from deficiency._bottlenecks.point import BottleneckPoint
from deficiency._core.bracket import warn_open
from deficiency._core.checks import as_number
from deficiency._core.progress import progress_bar
from deficiency._numerics.runtime import in_threads

_MOST_POINTS = 2000
# Transitions are located to this relative width, within a budget of extra points.
_TRANSITION_WIDTH = 0.01
_TRANSITION_POINTS = 200
# Below this, I(X;Y) is rounding noise and there is no curve to trace.
_NOISE = 1e-13


def checked_betas(betas: Any) -> list[float] | None:
    if betas is None:
        return None
    if np.ndim(betas) != 1 or len(betas) == 0:
        raise ValueError(f"betas must be a non-empty sequence of numbers, not {betas!r}")
    return [as_number(beta, f"betas[{i}]") for i, beta in enumerate(np.asarray(betas).tolist())]


def widest_gap(band: float, information: float) -> float:
    """Each point's gap is part of the band, so a weak channel needs tighter points."""
    return max(0.1 * band * information, 1e-12)


def _wide_chord_slopes(
    points: list[BottleneckPoint], information: float, width: float
) -> set[float]:
    """Chords are judged as if each point were optimal: more points cannot close a point's gap."""
    band = envelope(points, information, "upper")
    knots = band.knots()
    chords = np.searchsorted(band.rates, knots[band.widths(knots) > width])
    slopes = np.diff(band.sufficiencies) / np.diff(band.rates)
    return set(slopes[chords[chords <= len(slopes)] - 1].tolist())


def _transition_betas(points: list[BottleneckPoint]) -> list[float]:
    if not all(point.converged for point in points):
        return []
    wide = (t for t in transitions(points) if t.beta_low < (1 - _TRANSITION_WIDTH) * t.beta_high)
    return [t.beta for t in wide if t.beta_high > 1e-4]


def trace(
    family: Family, betas: list[float] | None, ends: Sequence[float], band: float, progress: bool
) -> Curve:
    """`ends` are the first betas of a curve that chooses its own."""
    information, points = family.problem.source.information, []
    width = max(band * information, _NOISE)
    label, total = f"{family.problem.method.upper()} curve", None if betas is None else len(betas)
    with progress_bar(label, progress, total, "points") as advance:
        family.report = lambda _: advance(0)  # Keeps the clock running through a long point.

        def solve(batch: Sequence[float]) -> None:
            for beta, found in zip(batch, in_threads(family.solve, batch), strict=True):
                points.append(family.point(*found, beta=beta))
                advance(1)

        solve(ends if betas is None else betas)
        if betas is None:
            while len(points) < _MOST_POINTS:
                slopes = _wide_chord_slopes(points, information, 0.85 * width)
                new = [s for s in slopes if not any(math.isclose(s, p.beta) for p in points)]
                if not new:
                    break
                solve(sorted(new))
            spare = _TRANSITION_POINTS
            while new := _transition_betas(points)[:spare]:
                solve(new)
                spare -= len(new)
            points.sort(key=lambda point: -point.beta)
    curve = Curve(tuple(points), information)
    if not curve.converged or (betas is None and curve.band > width):
        gaps = [point.gap for point in points if not point.converged]
        warn_open(
            f"the {label} is valid, but {len(gaps)} of its {len(points)} points are open "
            f"(gap up to {max(gaps, default=0):.2g}) and its band is {curve.band:.2g} nats."
            + family.advice()
        )
    return curve
