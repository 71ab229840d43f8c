"""`deterministic_bottleneck` and `deterministic_curve`."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from deficiency._bottlenecks.curve import Curve
from deficiency._bottlenecks.deterministic.certificate import PartitionProblem
from deficiency._bottlenecks.deterministic.solve import Deterministic
from deficiency._bottlenecks.point import BottleneckPoint
from deficiency._bottlenecks.source import Limits, checked_source
from deficiency._bottlenecks.tracing import checked_betas, trace
from deficiency._core.bracket import warn_open
from deficiency._core.checks import as_count, as_number, check_size
from deficiency._core.progress import progress_bar

_LIMITS = Limits("the deterministic IB", cells=2_000_000, outputs=4096)
_MOST_ROWS = 10_000
_TOL = 1e-9
# The shares of the IB's default budget for the bound of a point, and of each point of a curve.
_SHARE, _CURVE_SHARE = 0.1, 0.005


def _problem(channel: Any, prior: Any, n_codes: int | None) -> PartitionProblem:
    source = checked_source(channel, prior, _LIMITS)
    check_size(_LIMITS.task, "|X|", len(source.channel), _MOST_ROWS)
    return PartitionProblem(source, None, None if n_codes is None else as_count(n_codes, "n_codes"))


def deterministic_bottleneck(
    channel: ArrayLike,
    prior: Any = "uniform",
    *,
    beta: float = 0,
    n_codes: int | None = None,
    progress: bool = True,
) -> BottleneckPoint:
    """min over partitions Z of X of I(X;Y) − I(Z;Y) + β H(Z), in nats.

    The result's `clusters` lists the blocks. With β = 0 and `n_codes` it is the best quantiser.
    It is exact for up to 16 distinct rows, or 4,096 if Y is binary. A larger table gets the best
    partition found, with the IB's lower bound. Size limits: the IB's, and |X| ≤ 10,000.

    Examples:
        >>> import deficiency as dfc
        >>> dfc.deterministic_bottleneck([[0.9, 0.1], [0.1, 0.9], [0.8, 0.2]], n_codes=2).clusters
        [[0, 2], [1]]
    """
    beta, problem = as_number(beta, "beta"), _problem(channel, prior, n_codes)
    family = Deterministic(problem, _TOL, _SHARE)
    with progress_bar("Partitioning", progress, total=1) as family.report:
        point = family.point(*family.solve(beta), beta=beta, n_codes=problem.most_codes)
    if not point.converged:
        warn_open(f"the bracket is valid, but its gap is {point.gap:.2g} nats.{family.advice()}")
    return point


def deterministic_curve(
    channel: ArrayLike,
    prior: Any = "uniform",
    *,
    betas: ArrayLike | None = None,
    band: float = 1e-3,
    progress: bool = True,
) -> Curve:
    """The partitions that are best at some β. Arguments are `ib_curve`'s.

    Only the points themselves are partitions: the chords between them share time between two.

    Examples:
        >>> import deficiency as dfc
        >>> from deficiency.channels import bsc
        >>> [point.n_codes for point in dfc.deterministic_curve(bsc(0.1), betas=[0.1, 0.9])]
        [2, 1]
    """
    wanted, band = checked_betas(betas), as_number(band, "band", positive=True)
    family = Deterministic(_problem(channel, prior, None), _TOL, _CURVE_SHARE)
    return trace(family, wanted, (0.0, 1.0), band, progress)
