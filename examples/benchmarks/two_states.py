"""Le Cam's deficiency for two states, beside a bare sort and the general solver."""

import numpy as np
from dp_accounting.pld.privacy_loss_distribution import from_gaussian_mechanism
from timing import channel, duration, heading, in_fresh_process, is_quick, row, timed

import deficiency as dfc


def bare_sort(given: np.ndarray, target: np.ndarray) -> float:
    """The worst-row value alone: no checks, no witness and no proof."""

    def tests(table: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        positions = table[1] / table.sum(axis=0)
        order = np.argsort(positions)
        zero, one = np.pad(table[:, order].cumsum(axis=1), ((0, 0), (1, 0)))
        return positions[order], 1 - zero, one

    (kinks, alarms, misses), (positions, other_alarms, other_misses) = tests(given), tests(target)
    best = np.searchsorted(positions, kinks)
    more_alarms, more_misses = alarms[1:] - other_alarms[best], misses[1:] - other_misses[best]
    return max((kinks * more_alarms + (1 - kinks) * more_misses).max(), 0)


def general_solver(given: np.ndarray, target: np.ndarray) -> float:
    """A repeated row changes nothing but the method."""
    return dfc.le_cam_deficiency(given[[0, 1, 1]], target[[0, 1, 1]], side="output").value


def beside_peers(quick: bool) -> None:
    heading("Problem", "Ours", "Peer", "Its time", "Its time over ours", "Gap", "Difference")
    peers = (300, "general solver", general_solver), (1_000_000, "bare sort", bare_sort)
    for width, name, peer in peers:
        width = 20 if quick else width
        given, target = channel(2, width) / 2 + 0.5 / width, channel(2, width, seed=1)
        ours, found = timed(dfc.le_cam_deficiency, given, target, side="output")
        theirs, value = timed(peer, given, target)
        accuracy = f"{found.gap:.0e}", f"{abs(value - found.value):.0e}"
        row(
            f"2×{width:,}",
            duration(ours),
            name,
            duration(theirs),
            f"{theirs / ours:.3g}",
            *accuracy,
        )


def alone(quick: bool) -> None:
    heading("Problem", "Time", "`verify()`", "Gap", "Peak memory")
    for width in (3000,) if quick else (1_000_000, 20_000_000):
        setup = f"target = rows(2, {width}); given = target[:, ::-1] / 2 + 0.5 / {width}"
        cost = in_fresh_process(setup, "dfc.le_cam_deficiency(given, target, side='output')")
        times = duration(cost.seconds), duration(cost.checking)
        row(f"2×{width:,}", *times, f"{cost.gap:.0e}", f"{cost.peak:.2f} GB")


def dp_sgd(noise: float, batch_share: float, steps: int) -> np.ndarray:
    """As in the gallery's example, which checks it."""
    run = from_gaussian_mechanism(noise, sampling_prob=batch_share).self_compose(steps)
    losses = run._pmf_remove
    log_ratios = (losses._lower_loss + np.arange(losses.size)) * losses._discretization
    return np.maximum(losses._probs, 0) * [np.exp(-log_ratios), np.ones(losses.size)]


def proved_distance(a: np.ndarray, b: np.ndarray) -> None:
    assert dfc.le_cam_distance(a, b, side="output").verify()


def uses(quick: bool) -> None:
    heading("Problem", "Time")
    runs = [(5, 0.01, 2), (6, 0.02, 2)] if quick else [(0.8, 0.01, 1000), (2.0, 0.02, 4800)]
    a, b = (dp_sgd(*run) for run in runs)
    problem = f"DP-SGD, 2×{a.shape[1]:,} and 2×{b.shape[1]:,}: both directions, verified"
    row(problem, duration(timed(proved_distance, a, b)[0]))
    row("`power`, 300 uses of 2×3", duration(timed(dfc.channels.power, channel(2, 3), 300)[0]))


if __name__ == "__main__":
    quick = is_quick(__doc__)
    beside_peers(quick)
    alone(quick)
    uses(quick)
