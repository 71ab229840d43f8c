"""`information_bottleneck` and `ib_curve`."""

from typing import Any

from numpy.typing import ArrayLike

from deficiency._bottlenecks.constraints import checked_request, solve_point
from deficiency._bottlenecks.curve import Curve
from deficiency._bottlenecks.ib.solve import Ib
from deficiency._bottlenecks.point import BottleneckPoint
from deficiency._bottlenecks.source import Limits, checked_source
from deficiency._bottlenecks.tracing import checked_betas, point_tolerance, trace
from deficiency._core.checks import as_count, as_number

_LIMITS = Limits("the IB", cells=2_000_000, outputs=4096)
_POINT_WORK, _CURVE_WORK = 500_000_000, 10_000_000


def information_bottleneck(
    channel: ArrayLike,
    prior: Any = "uniform",
    *,
    beta: float | None = None,
    rate: float | None = None,
    n_codes: int | None = None,
    tol: float = 1e-6,
    max_cells: int | None = None,
    seed: int = 0,
) -> BottleneckPoint:
    """The global min over encoders of I(X;Y) − I(Z;Y) + β I(X;Z), in nats.

    By default the gap closes when min(|X|, |Y|) ≤ 5 and the other side is at most 64, or when
    either side is binary. A larger problem gets the best encoder found and a valid but wider
    bracket. Size limits: |X|·|Y| ≤ 2e6 and |Y| ≤ 4096.

    Args:
        channel: κ, with `channel[x, y] = P(y given x)`.
        prior: π, or `"uniform"`.
        beta: The price of rate, the reciprocal of Tishby's. Pass this or `rate`.
        rate: Minimise I(X;Y) − I(Z;Y) subject to I(X;Z) ≤ rate. The encoder time-shares to reach
            exactly this rate, unless the curve has saturated before it.
        n_codes: Use at most this many codes. If the optimum needs more, the result is the best
            found and its bracket may stay open.
        tol: The widest acceptable bracket.
        max_cells: The budget of the branch and bound for each β. More costs time, but no memory.
        seed: For the restarts that `n_codes` needs.
    """
    request = checked_request(beta, rate, n_codes)
    tol, seed = as_number(tol, "tol", positive=True), as_count(seed, "seed", least=0)
    work = _POINT_WORK if rate is None else _POINT_WORK // 10
    return solve_point(
        Ib(checked_source(channel, prior, _LIMITS), tol, max_cells, work), *request, seed
    )


def ib_curve(
    channel: ArrayLike,
    prior: Any = "uniform",
    *,
    betas: ArrayLike | None = None,
    band: float = 1e-3,
    tol: float = 1e-6,
    max_cells: int | None = None,
    progress: bool = True,
) -> Curve:
    """The best I(Z;Y) at each rate. Arguments are `information_bottleneck`'s and `db_curve`'s.

    A curve that chooses its own betas also narrows each of its `transitions` to 1% in β.
    """
    wanted, band = checked_betas(betas), as_number(band, "band", positive=True)
    tol, source = as_number(tol, "tol", positive=True), checked_source(channel, prior, _LIMITS)
    if wanted is None:
        tol = point_tolerance(tol, band, source.information)
    return trace(Ib(source, tol, max_cells, _CURVE_WORK), wanted, (0.0, 1.0), band, progress)
