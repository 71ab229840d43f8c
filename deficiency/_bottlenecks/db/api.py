"""`deficiency_bottleneck` and `db_curve`."""

from typing import Any

from numpy.typing import ArrayLike

from deficiency._bottlenecks.constraints import checked_request, solve_point
from deficiency._bottlenecks.curve import Curve
from deficiency._bottlenecks.db.certificate import DbProblem
from deficiency._bottlenecks.db.solve import Db
from deficiency._bottlenecks.point import BottleneckPoint
from deficiency._bottlenecks.source import Limits, checked_decoder, checked_source
from deficiency._bottlenecks.tracing import checked_betas, trace, widest_gap
from deficiency._core.checks import as_count, as_number, check_choice, check_size
from deficiency._core.labels import axis_labels
from deficiency._core.types import Solver

_LIMITS = Limits("the DB", cells=50_000_000, outputs=4096)
_MOST_DECODER_VOLUME = 30_000_000


def deficiency_bottleneck(
    channel: ArrayLike,
    prior: Any = "uniform",
    *,
    beta: float | None = None,
    rate: float | None = None,
    decoder: ArrayLike | None = None,
    n_codes: int | None = None,
    tol: float = 1e-8,
    solver: Solver = "auto",
    seed: int = 0,
) -> BottleneckPoint:
    """min over encoders e and decoders d of D(π×κ ‖ π×e d) + β I(X;Z), in nats.

    Size limits: |X|·|Y| ≤ 5e7 and |Y| ≤ 4096; with a decoder, |X|·|Z|·|Y| ≤ 3e7 and |Z| ≤ 4096.

    Args:
        channel: κ, with `channel[x, y] = P(y given x)`.
        prior: π, or `"uniform"`.
        beta: The price of rate. Pass this or `rate`.
        rate: Minimise the deficiency subject to I(X;Z) ≤ rate. The encoder has exactly this rate,
            unless the curve has saturated before it.
        decoder: Hold d fixed. At β = 0 this is the input KL deficiency.
        n_codes: Use at most this many codes. Below |Y| the problem is not convex, so the result
            is the best found and its bracket may stay open.
        tol: The widest acceptable bracket.
        solver: `"cvxpy"` solves the same program with Clarabel, as an independent reference.
        seed: For the restarts that `n_codes` needs.
    """
    request = checked_request(beta, rate, n_codes)
    tol, seed = as_number(tol, "tol", positive=True), as_count(seed, "seed", least=0)
    check_choice(solver, "solver", ("auto", "cvxpy"))
    source, fixed = checked_source(channel, prior, _LIMITS), None
    if decoder is not None:
        fixed = checked_decoder(decoder, source)
        if n_codes not in (None, len(fixed)):
            raise ValueError(
                f"n_codes is {n_codes}, but decoder has {len(fixed)} rows. Pass only one"
            )
        volume = source.channel.size * len(fixed)
        check_size("a fixed decoder", "|X|·|Z|·|Y|", volume, _MOST_DECODER_VOLUME)
        check_size("a fixed decoder", "|Z|", len(fixed), _LIMITS.outputs)
    family = Db(DbProblem(source, fixed), tol, solver, axis_labels(decoder, 0))
    return solve_point(family, *request, seed)


def db_curve(
    channel: ArrayLike,
    prior: Any = "uniform",
    *,
    betas: ArrayLike | None = None,
    band: float = 1e-3,
    tol: float = 1e-8,
    solver: Solver = "auto",
    progress: bool = True,
) -> Curve:
    """The best DB sufficiency at each rate. Other arguments are `deficiency_bottleneck`'s.

    Args:
        betas: One point for each, in order. By default the curve chooses its own.
        band: Choose betas until the curve's two bounds are within `band` · I(X;Y) at every rate.
        progress: Show a bar on a terminal when the work takes more than a second.
    """
    wanted, band = checked_betas(betas), as_number(band, "band", positive=True)
    tol = as_number(tol, "tol", positive=True)
    check_choice(solver, "solver", ("auto", "cvxpy"))
    source = checked_source(channel, prior, _LIMITS)
    if wanted is None:
        tol = min(tol, widest_gap(band, source.information))
    return trace(Db(DbProblem(source), tol, solver), wanted, (0.0, 1.0), band, progress)
