"""The bottlenecks that commands and pictures know. Each registers itself in its own `api`."""

from collections.abc import Callable
from dataclasses import dataclass

from deficiency._bottlenecks.curve import Curve
from deficiency._bottlenecks.family import Family
from deficiency._bottlenecks.problem import Problem
from deficiency._bottlenecks.source import Source


@dataclass(frozen=True)
class Bottleneck:
    """What a command needs to know of one bottleneck.

    Attributes:
        problem: The class of the problems that its points solve.
        curve: Called as `curve(channel, prior, betas=...)`. With one, `--only` offers the
            bottleneck under its problem's `method`.
        options: Which of the command's other options `curve` takes.
        by_default: Whether its curve is computed unless `--only` names another.
        scores_codes: Whether its family has a `best_use` for any encoder.
        is_partition: Whether its points are hard clusterings, with no code on the chords between.
        rough_family: Given a resampled table, M and a tolerance, a solver whose proofs may be
            rough. Without one, the curve gets no sampling band.
    """

    problem: type[Problem]
    curve: Callable[..., Curve] | None = None
    options: tuple[str, ...] = ()
    by_default: bool = False
    scores_codes: bool = False
    is_partition: bool = False
    rough_family: Callable[[Source, int | None, float], Family] | None = None


_registered: dict[type[Problem], Bottleneck] = {}


def register(bottleneck: Bottleneck) -> None:
    _registered[bottleneck.problem] = bottleneck


def by_method() -> dict[str, Bottleneck]:
    """The bottlenecks that have a `curve`, with the default ones first."""
    found = [each for each in _registered.values() if each.curve is not None]
    found.sort(key=lambda each: (not each.by_default, each.problem.method))
    return {each.problem.method: each for each in found}


def bottleneck_of(curve: Curve) -> Bottleneck:
    return _registered[type(curve[0]._problem)]
