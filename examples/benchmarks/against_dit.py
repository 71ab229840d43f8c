"""Le Cam's deficiency beside dit 2.3's, and how far the two libraries disagree."""

import math

import numpy as np
from dit.channelorder import deficiency as dit
from timing import channel, duration, heading, in_fresh_process, is_quick, row, timed

import deficiency as dfc


def speed(quick: bool) -> None:
    size, large = (4, 5) if quick else (30, 100)
    given, target = channel(size, size, seed=1), channel(size, size)
    ours, found = timed(dfc.le_cam_deficiency, given, target, side="output")
    theirs, value = timed(dit.le_cam_deficiency, given, target)
    heading("Problem", "Ours", "dit", "Speed-up", "Our gap", "Difference")
    times = duration(ours), duration(theirs), f"{theirs / ours:.1f}×"
    row(
        f"output Le Cam, {size}×{size}",
        *times,
        f"{found.gap:.0e}",
        f"{abs(value - found.value):.0e}",
    )
    heading("Problem", "Time", "Gap", "Peak memory")
    for side in ("input", "output"):
        call = f"dfc.le_cam_deficiency(*np.split(table, 2), side='{side}')"
        seconds, gap, _, peak = in_fresh_process(
            f"table = rows(6, 3); {call}; table = rows({2 * large}, {large})", call
        )
        row(f"{side} Le Cam, {large}×{large}", duration(seconds), f"{gap:.0e}", f"{peak:.2f} GB")


def disagreement(pairs: int) -> None:
    nats, differences = math.log(2), {}
    for seed in range(pairs):
        size = 2 + seed % 3
        a, b = channel(size, size, 2 * seed), channel(size, size, 2 * seed + 1)
        prior = np.full(size, 1 / size)
        answers = {
            "output Le Cam, worst": (
                dit.le_cam_deficiency(a, b),
                dfc.le_cam_deficiency(a, b, side="output"),
            ),
            "output Le Cam, weighted": (
                dit.weighted_le_cam_deficiency(a, b, prior),
                dfc.le_cam_deficiency(a, b, prior, side="output"),
            ),
            "output KL, worst": (
                nats * dit.output_kl_deficiency(a, b),
                dfc.kl_deficiency(a, b, "worst", side="output"),
            ),
            "output KL, weighted": (
                nats * dit.weighted_output_kl_deficiency(a, b, prior),
                dfc.kl_deficiency(a, b, side="output"),
            ),
            "input KL, weighted": (
                nats * dit.weighted_input_kl_deficiency(a, b, prior),
                dfc.kl_deficiency(a, b, side="input"),
            ),
        }
        for name, (theirs, ours) in answers.items():
            differences.setdefault(name, []).append(theirs - ours.value)
    heading(f"dit less ours, on {pairs} pairs of 2×2 to 4×4", "Least", "Greatest")
    for name, values in differences.items():
        row(name, f"{min(values):.1e}", f"{max(values):.1e}")


if __name__ == "__main__":
    quick = is_quick(__doc__)
    speed(quick)
    disagreement(1 if quick else 30)
