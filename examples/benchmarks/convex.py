"""The KL deficiency and the DB, beside vectorised cvxpy models solved by Clarabel."""

from functools import partial

import numpy as np
from timing import (
    channel,
    cvxpy_db,
    cvxpy_kl,
    duration,
    heading,
    in_fresh_process,
    in_turns,
    is_quick,
    row,
    timed,
)

import deficiency as dfc


def beside_cvxpy(quick: bool) -> None:
    heading("Problem", "Ours", "cvxpy", "Speed-up", "Our gap", "Difference")
    cases = {
        "input": [(3, 3, 3), (30, 30, 30), (100, 100, 100), (1000, 64, 10)],
        "output": [(3, 3, 3), (30, 30, 30), (100, 30, 30)],
    }
    for side, sizes in cases.items():
        for x, z, y in sizes[: 1 if quick else None]:
            given, target = channel(*((z, y) if side == "input" else (x, z)), seed=1), channel(x, y)
            calls = (partial(f, given, target, side=side) for f in (dfc.kl_deficiency, cvxpy_kl))
            (ours, found), (theirs, value) = in_turns(*calls, seconds=0 if quick else 5)
            times = duration(ours), duration(theirs), f"{theirs / ours:.1f}×"
            row(
                f"{side} KL, {x}×{z}×{y}",
                *times,
                f"{found.gap:.0e}",
                f"{abs(value - found.value):.0e}",
            )
    ours, point = timed(dfc.deficiency_bottleneck, channel(3, 3), beta=0.1)
    theirs, values = timed(cvxpy_db, channel(3, 3), [0.1])
    times = duration(ours), duration(theirs), f"{theirs / ours:.1f}×"
    row("DB point, 3×3", *times, f"{point.gap:.0e}", f"{abs(values[0] - point.value):.0e}")
    table, betas = channel(8 if quick else 256, 10), np.geomspace(0.01, 10, 3 if quick else 50)
    ours, curve = timed(dfc.db_curve, table, betas=betas)
    theirs, values = timed(cvxpy_db, table, betas)
    difference = np.nanmax(np.abs(values - [point.value for point in curve]))
    times = duration(ours), duration(theirs), f"{theirs / ours:.1f}×"
    name = f"DB curve, {len(betas)} points, {len(table)}×10"
    row(name, *times, f"{max(p.gap for p in curve):.0e}", f"{difference:.0e}")
    print(f"\nClarabel failed at {np.isnan(values).sum()} of the curve's points.")


def scaling(quick: bool) -> None:
    heading("Problem", "Time", "Gap", "Peak memory")
    calls = {
        "input KL, {:,}×32×10": "dfc.kl_deficiency(rows(32, 10), table, side='input')",
        "DB point, {:,}×10": "dfc.deficiency_bottleneck(table, beta=0.1)",
    }
    for name, call in calls.items():
        for size in (100,) if quick else (10_000, 100_000, 1_000_000):
            seconds, gap, _, peak = in_fresh_process(
                f"table = rows(5, 10); {call}; table = rows({size}, 10)", call
            )
            row(name.format(size), duration(seconds), f"{gap:.0e}", f"{peak:.2f} GB")
    call, width = calls["DB point, {:,}×10"], 40 if quick else 4000
    cost = in_fresh_process(f"table = rows(5, 10); {call}; table = rows(10, {width})", call)
    row(f"DB point, 10×{width:,}", duration(cost.seconds), f"{cost.gap:.0e}", f"{cost.peak:.2f} GB")


if __name__ == "__main__":
    quick = is_quick(__doc__)
    beside_cvxpy(quick)
    scaling(quick)
