"""Time and memory on large and lopsided problems, with each process capped at 4 GB."""

import subprocess

from timing import duration, heading, in_fresh_process, is_quick, row

SETUP = """
import resource; resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))
def pair(x, z, y, side):
    return rows(2 * x, z)[:x] if side == "output" else rows(2 * z, y)[:z], rows(x, y)
dfc.le_cam_deficiency(*pair(3, 3, 3, "output"), side="output")
def garbled_counts(n):
    counts = np.random.default_rng(0).multinomial(100, np.ones(n) / n, (2, n))
    return counts[0], counts[0] @ counts[1]
"""
# The function, side and prior, and |X|, |Z| and |Y|.
CASES = [
    ("le_cam", "output", "uniform", 200, 4, 1000),
    ("le_cam", "output", "worst", 200, 4, 1000),
    ("le_cam", "output", "worst", 200, 4, 10_000),
    ("le_cam", "output", "worst", 3, 2000, 3),
    ("kl", "input", "uniform", 300, 300, 300),
    ("le_cam", "input", "worst", 300, 300, 300),
    ("kl", "output", "uniform", 300, 300, 300),
    ("le_cam", "output", "worst", 300, 300, 300),
]
OTHER_CALLS = {
    "DB of 400,000×2 with a 32×2 decoder": (
        "dfc.deficiency_bottleneck(rows(400_000, 2), decoder=rows(32, 2), beta=0.1)"
    ),
    "`n_samples=4`, 1,000×100": "dfc.deficiency_bottleneck(rows(1000, 100), beta=0.1, n_samples=4)",
    "exact order that holds, 22×22": (
        "dfc.blackwell_order(*garbled_counts(22), side='output', exact=True)"
    ),
    "deterministic IB, 4,096×2, 200 codes": (
        "dfc.deterministic_bottleneck(rows(4096, 2), n_codes=200)"
    ),
    "more capable, 500×500": "dfc.more_capable_order(*pair(500, 500, 500, 'output'))",
    "BROJA, 2×2×1,250": "dfc.partial_information(rows(1, 5000).reshape(2, 2, -1))",
}


def main(quick: bool) -> None:
    heading("Problem", "Time", "Gap", "Peak memory")
    calls = {
        f"{side} {loss}, {prior}, {x:,}×{z:,}×{y:,}": (
            f"dfc.{loss}_deficiency(*pair({x}, {z}, {y}, {side!r}), {prior!r}, side={side!r})"
        )
        for loss, side, prior, x, z, y in CASES[: 1 if quick else None]
    }
    if not quick:
        calls |= OTHER_CALLS
    for name, call in calls.items():
        try:
            cost = in_fresh_process(SETUP, call)
            row(name, duration(cost.seconds), f"{cost.gap:.0e}", f"{cost.peak:.2f} GB")
        except subprocess.CalledProcessError as error:
            row(name, error.stderr.decode().splitlines()[-1], "", "")


if __name__ == "__main__":
    main(is_quick(__doc__))
