"""How far a given encoder lies below a curve (Zaslavsky et al. 2018).

Its excess objective, at the β where that is least, is the curve's height above it at its own rate.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deficiency._bottlenecks.chords import Chord, refinements
from deficiency._bottlenecks.envelope import Envelope, rising_hull
from deficiency._bottlenecks.point import BottleneckPoint
from deficiency._bottlenecks.problem import Code
from deficiency._bottlenecks.source import Source
from deficiency._core.checks import as_channel
from deficiency._core.labels import reorder
from deficiency._core.types import Array

_MOST_CHORDS = 15
_TOL = 1e-6


@dataclass(frozen=True)
class Score:
    """An encoder's place beside a curve.

    Attributes:
        rate: Its I(X;Z).
        sufficiency: With the best decoder: for the IB, I(Z;Y).
        beta: The price of rate at which it is nearest to optimal. Tishby's is the reciprocal.
        inefficiency: How much more sufficiency the best known code has at its rate.
        inefficiency_bounds: The proved range of that figure against the true curve.
        converged: Whether that range is narrow. If not, `inefficiency` and `beta` are best known.
        checked: Whether NumPy has checked every search behind the range, as for a point.
    """

    rate: float
    sufficiency: float
    beta: float
    inefficiency: float
    inefficiency_bounds: tuple[float, float]
    converged: bool
    checked: bool
    unit: str = "nats"

    def in_bits(self) -> "Score":
        """A copy in bits."""
        if self.unit == "bits":
            return self
        nats = self.rate, self.sufficiency, self.inefficiency, *self.inefficiency_bounds
        rate, sufficiency, inefficiency, low, high = (each / math.log(2) for each in nats)
        scaled: Any = {"rate": rate, "sufficiency": sufficiency, "inefficiency": inefficiency}
        return replace(self, **scaled, inefficiency_bounds=(low, high), unit="bits")


def _checked_encoder(encoder: Any, source: Source) -> Array:
    values = as_channel(reorder(encoder, 0, source.rows, "encoder", "the channel"), "encoder")
    if len(values) != len(source.channel):
        raise ValueError(
            f"encoder has {len(values)} rows but the channel has {len(source.channel)}. "
            "It needs a row for each input, and a column for each code"
        )
    return values


def _chord(codes: list[Code], rate: float) -> Chord:
    """The corners of the hull of `codes` on either side of `rate`."""
    corners = rising_hull(*np.array([(code.rate, -code.deficiency) for code in codes]).T)
    hull = [codes[i] for i in corners]
    above = next((i for i, code in enumerate(hull) if i and code.rate >= rate), None)
    if above is None:
        return Chord(hull[-1], hull[-1])
    return Chord(hull[above - 1], hull[above])


def score(points: Sequence[BottleneckPoint], encoder: Any) -> Score:
    """Solve at the slope of the chord above the encoder, until no code rises above that chord."""
    family = points[0]._family
    problem, information = family.problem, family.problem.source.information
    own, decoder_gap = family.best_use(_checked_encoder(encoder, problem.source))
    codes = [problem.code(np.asarray(p.encoder), np.asarray(p.decoder)) for p in points]
    codes += [own, family.solve(math.inf)[0], family.solve(0.0)[0]]
    lines = [(point.beta, point.certificate.bound(problem)) for point in points]
    checked = all(point.checked for point in points)
    first = _chord(codes, own.rate)
    for chord, code, line in refinements(family, first, own.rate, 0.1 * _TOL, _MOST_CHORDS):
        codes.append(code)
        beta = chord.beta
        if line is not None:
            lines.append((line.certificate.beta, line.bound))
            checked &= line.certificate.checked
    achieved = np.array([(code.rate, information - code.deficiency) for code in codes])
    band = Envelope.of(information, *achieved.T, *np.array(lines).T)
    rate, sufficiency = np.array(own.rate), information - own.deficiency
    known, most = (
        max(float(end) - sufficiency, 0.0) for end in (band.lower(rate), band.upper(rate))
    )
    least = max(known - decoder_gap, 0.0)
    converged = most - least <= 2 * _TOL
    return Score(own.rate, sufficiency, beta, known, (least, most), converged, checked)
