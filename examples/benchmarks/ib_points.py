"""What the IB's proof costs with default arguments: time, gap, the check, and memory.

Set CIFAR10H to the folder of that set's tables to include it.
"""

import os
from pathlib import Path

from timing import duration, heading, in_fresh_process, is_quick, row

WARM_UP = "[dfc.information_bottleneck(rows(3, n), beta=0.1) for n in (3, 30)]"
SHAPES = ((5, 64), (32, 4), (10, 10), (4096, 3), (64, 6), (256, 10), (100, 100))
# As large as the colour chips of Zaslavsky et al. (2018): a Gaussian blur of points in a box.
COLOURS = """
points = np.random.default_rng(0).uniform(0, 100, (330, 3)) * [1, 1, 0.6]
blur = np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / 128)
colours = blur / blur.sum(axis=1, keepdims=True)
"""


def cases(quick: bool) -> dict[str, str]:
    calls = {
        f"{n}×{m}, β = 0.1": f"dfc.information_bottleneck(rows({n}, {m}), beta=0.1)"
        for n, m in ([(4, 3)] if quick else SHAPES)
    }
    if not quick:
        calls["330×330 colours, the curve"] = "dfc.ib_curve(colours)"
    if "CIFAR10H" in os.environ and not quick:
        folder = Path(os.environ["CIFAR10H"])
        confusion = f"*dfc.read_channel({str(folder / 'cifar10h-confusion.csv')!r})"
        counts = f"*dfc.from_joint(np.load({str(folder / 'cifar10h-counts.npy')!r}))"
        calls["CIFAR-10H confusion, the curve"] = f"dfc.ib_curve({confusion})"
        for beta in (0.1, 0.3, 0.5, 0.8):
            calls[f"CIFAR-10H, β = {beta}"] = f"dfc.information_bottleneck({counts}, beta={beta})"
    return calls


def main(quick: bool) -> None:
    heading("Problem", "Time", "Gap or band", "`verify()`", "Peak memory")
    for name, call in cases(quick).items():
        cost = in_fresh_process(WARM_UP + COLOURS, call)
        row(
            name,
            duration(cost.seconds),
            f"{cost.gap:.1e}",
            duration(cost.checking),
            f"{cost.peak:.2f} GB",
        )


if __name__ == "__main__":
    main(is_quick(__doc__))
