"""Capacity, the weaker orders, exact verdicts and decompositions, beside any peer."""

from fractions import Fraction

import dit
import numpy as np
from dit.pid import PID_BROJA
from timing import channel, cvxpy_broja, duration, heading, in_fresh_process, is_quick, row, timed

import deficiency as dfc


def by_deficiency(table: np.ndarray) -> float:
    """Capacity is the worst row's deficiency for a channel that says nothing."""
    return dfc.kl_deficiency(np.ones((len(table), 1)), table, "worst", side="output").value


def by_dit(joint: np.ndarray) -> float:
    source = dit.Distribution(list(np.ndindex(joint.shape)), joint.ravel())
    return np.log(2) * PID_BROJA(source, [(0,), (1,)], (2,)).get_pi(((0,),))


def beside_peers(quick: bool) -> None:
    heading("Problem", "Ours", "Peer", "Its time", "Speed-up", "Its value less ours")
    table = channel(*[3 if quick else 330] * 2)
    cases = [
        (
            f"capacity, {len(table)}×{len(table)}",
            dfc.capacity,
            "`kl_deficiency`",
            by_deficiency,
            table,
        )
    ]
    for size, name, peer in ((10, "cvxpy", cvxpy_broja), (4, "dit", by_dit)):
        size = 2 if quick else size
        joint = channel(1, size**3).reshape(size, size, size)
        cases.append((f"BROJA, {size}×{size}×{size}", unique_part, name, peer, joint))
    for problem, solve, name, peer, argument in cases:
        (ours, found), (theirs, value) = timed(solve, argument), timed(peer, argument)
        speed = duration(theirs), f"{theirs / ours:.0f}×"
        row(problem, duration(ours), name, *speed, f"{value - found.value:.0e}")


def unique_part(joint: np.ndarray) -> dfc.Part:
    return dfc.partial_information(joint).unique[0]


def rational(size: int, seed: int) -> np.ndarray:
    counts = np.random.default_rng(seed).integers(1, 30, (size, size)).astype(object)
    return counts * Fraction(1) / counts.sum(axis=1, keepdims=True)


def alone(quick: bool) -> None:
    heading("Problem", "Time")
    four, six, ten, thirty = (2, 2, 2, 3) if quick else (4, 6, 10, 30)
    orders = (dfc.less_noisy_order, four), (dfc.more_capable_order, four), (dfc.shannon_order, six)
    for order, size in orders:
        seconds, _ = timed(order, channel(size, size), channel(size, size, seed=1))
        row(f"`{order.__name__}`, {size}×{size}", duration(seconds))
    pair = rational(ten, 0), rational(ten, 0) @ rational(ten, 1)
    row(
        f"exact order, {ten}×{ten}",
        duration(timed(dfc.blackwell_order, *pair, side="output", exact=True)[0]),
    )
    cost = in_fresh_process(
        "", f"dfc.partial_information(rows(1, {thirty**3}).reshape({[thirty] * 3}))"
    )
    row(f"BROJA, {thirty}×{thirty}×{thirty}, in {cost.peak:.2f} GB", duration(cost.seconds))


if __name__ == "__main__":
    quick = is_quick(__doc__)
    beside_peers(quick)
    alone(quick)
