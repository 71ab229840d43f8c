"""From gradients to a verdict: which term of a loss is off, and by how much."""

import math
import textwrap
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neural._loss_check.gradients import Gradients
from neural._loss_check.multiples import Multiple, multiple, standard_error

# A smaller share of a gradient is no fault: it may come from an epsilon inside a logarithm.
TOLERANCE = 0.01
_SIGMAS = 4
# Shares of the distortion's gradient: what rounding leaves, and what a muted decoder passes on.
_ROUNDING, _MUTED = 1e-4, 1e-8
_ENCODER, _DECODER = 0, 1


@dataclass(frozen=True, repr=False)
class LossCheck:
    """The verdict of `check_loss`. It is true if the loss passed, so it can be asserted.

    It is a statistical test on one batch, and not a proof.

    Attributes:
        passed: Whether the expected gradient is a positive multiple of the claimed one.
        effective_beta: The weight of the rate over that of the distortion, by least squares. NaN
            if the loss does not lower the distortion, and of little use if that term is off.
        diagnosis: A sentence for each term that is off, or one that says that none is.
        resolution: The share of a gradient, or of β, that a fault needs in order to be seen.
    """

    passed: bool
    effective_beta: float
    diagnosis: tuple[str, ...]
    resolution: float

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join(textwrap.fill(sentence, 100) for sentence in self.diagnosis)


class Deviation(NamedTuple):
    """A share by which something is off, and the most that sampling noise explains."""

    size: float
    noise: float

    @property
    def resolution(self) -> float:
        return math.hypot(TOLERANCE, self.noise)

    @property
    def is_fault(self) -> bool:
        return self.size > self.resolution

    @property
    def is_settled(self) -> bool:
        """Whether more repeats could not change that. Few repeats may understate the noise."""
        return abs(self.size - TOLERANCE) > 2 * self.noise


class Terms(NamedTuple):
    """What the user's gradient holds of each claimed term."""

    scale: float
    encoder_share: float
    effective_beta: float
    deviations: dict[str, Deviation]


def _length(repeats: np.ndarray) -> float:
    return float(np.linalg.norm(repeats.mean(0)))


def _ratio(top: Multiple, bottom: Multiple, claimed: float, floor: float) -> Deviation:
    """Of top.factor / bottom.factor from `claimed`, as a share of that, or of `floor`."""
    influence = top.influence - claimed * bottom.influence
    unit = abs(bottom.factor) * max(claimed, floor)
    difference = top.factor - claimed * bottom.factor
    return Deviation(abs(difference) / unit, _SIGMAS * standard_error(influence) / unit)


def terms_of(live: Gradients, muted: Gradients, beta: float) -> Terms:
    """`muted` is with a decoder that ignores the code, so that the encoder feels the rate alone.

    The encoder is the same in both. So their difference is free of the rate, right or wrong.
    """
    decoder = multiple(live.user[:, _DECODER], live.distortion[:, _DECODER], 0)
    scale, deviations = decoder.factor, {"decoder": Deviation(decoder.misfit, decoder.noise)}
    if scale == 0:
        return Terms(scale, math.nan, math.nan, deviations)
    user, leak, rate = (each[:, _ENCODER] for each in muted)
    distortion = live.distortion[:, _ENCODER] - leak
    size = abs(scale) * _length(distortion)
    encoder = multiple(live.user[:, _ENCODER] - user, distortion, size + _ROUNDING * _length(user))
    deviations["encoder"] = Deviation(encoder.misfit, encoder.noise)
    deviations["share"] = _ratio(encoder, decoder, 1, 0)
    # A decoder with a skip connection still leaks some distortion, of which the scale is uncertain.
    rest = user - scale * leak - np.outer(decoder.influence, leak.mean(0))
    leaked = abs(scale) * _length(leak)
    least = max(abs(scale) * beta * _length(rate), _MUTED * size, leaked * _ROUNDING / TOLERANCE)
    price = multiple(rest, rate, least)
    is_off = any(each.is_fault for each in deviations.values())
    if is_off and leaked > TOLERANCE * least:
        return Terms(scale, encoder.factor / scale, math.nan, deviations)
    deviations["rate"] = Deviation(price.misfit, price.noise)
    deviations["beta"] = _ratio(price, decoder, beta, least / abs(scale) / _length(rate))
    is_absent = abs(price.factor) * _length(rate) < _MUTED * size * TOLERANCE
    return Terms(
        scale, encoder.factor / scale, 0.0 if is_absent else price.factor / scale, deviations
    )


def slips(beta: float, code_size: int, batch: int, samples: int, parts: int) -> dict[str, float]:
    """The β that a loss has after each of some common slips. A real target has `parts` numbers."""
    return {
        "the rate is left out or detached": 0.0,
        "the rate has the wrong sign": -beta,
        "the KL lacks its ½": 2 * beta,
        "the rate is halved, or a squared error lacks its ½": beta / 2,
        "the rate alone is in bits": beta / math.log(2),
        "β multiplies the distortion": 1 / beta if beta else math.nan,
        f"the KL is averaged over the code's {code_size} dimensions": beta / code_size,
        f"the rate alone is summed over the batch of {batch}": beta * batch,
        f"the distortion alone is summed over the batch of {batch}": beta / batch,
        f"the distortion is summed over the {samples} samples": beta / samples,
        f"the distortion is averaged over a target's {parts} numbers": beta * parts,
    }


def _other_beta(terms: Terms, beta: float, known: dict[str, float]) -> str:
    found = terms.effective_beta
    margin = TOLERANCE * abs(found) + terms.deviations["beta"].noise * beta
    causes = [cause for cause, value in known.items() if abs(found - value) <= margin]
    about = " about" if terms.deviations["beta"].noise > TOLERANCE else ""
    sentence = f"The loss has{about} β = {found:.3g}, and not {beta:g}."
    return f"{sentence} It has that β if {', or if '.join(causes)}." if causes else sentence


def verdict(terms: Terms, beta: float, claim: str, known: dict[str, float]) -> LossCheck:
    """`claim` names the objective, and `known` is from `slips`."""
    resolution = max(each.resolution for each in terms.deviations.values())
    off = {name: each.size for name, each in terms.deviations.items() if each.is_fault}
    if terms.scale <= 0:
        what = "raises the distortion" if terms.scale else "gives the decoder no gradient"
        return LossCheck(False, math.nan, (f"The loss {what}.",), resolution)
    sentences = []
    if misfits := [
        f"{off[part]:.0%} for the {part}" for part in ("decoder", "encoder") if part in off
    ]:
        sentences.append(
            f"The distortion is not that of {claim}: its gradient is off the nearest multiple of "
            f"that by {' and '.join(misfits)}."
        )
    elif "share" in off:
        sentences.append(
            f"The distortion is not that of {claim}: the encoder gets {terms.encoder_share:.0%} of "
            "the gradient that it should, beside the decoder's."
        )
    if "rate" in off:
        sentences.append(
            f"The rate is not the KL from the code to the marginal: its gradient is "
            f"{off['rate']:.0%} off the nearest multiple of that, which has "
            f"β = {terms.effective_beta:.3g}."
        )
    elif "beta" in off and not misfits:  # A wrong distortion has no scale to measure β against.
        sentences.append(_other_beta(terms, beta, known))
    if not off:
        sentences.append(
            f"The loss is {claim} at β = {beta:g}: at the weights tested, its gradient has no "
            f"fault of {resolution:.0%} or more."
        )
    return LossCheck(not off, terms.effective_beta, tuple(sentences), resolution)
