"""Does a larger M compress more at the same sufficiency? The least rates, from the proved curves.

Each cell is the range in which the least rate lies, for a code that is scored with its own M.
"""

import sys
from pathlib import Path

import numpy as np

import deficiency as dfc

HAIR = dfc.read_channel(Path(__file__).parent.parent / "data" / "hair_eye.csv")
COUNTS = (1, None) if "--quick" in sys.argv else (1, 2, 4, 16, None)


def least_rate(curve: dfc.Curve, sufficiency: float) -> str:
    rates = np.linspace(0, 1.3, 130_001)
    achieved, possible = (rates[np.argmax(end >= sufficiency)] for end in curve.bounds(rates))
    return f"{possible:.3f} to {achieved:.3f}"


curves = [dfc.db_curve(*HAIR, n_samples=count, band=4e-3) for count in COUNTS]
print("| Share of I(X;Y) |", " | ".join(curve.name for curve in curves), "|")
print("|---" * (1 + len(curves)) + "|")
for share in (0.5, 0.75, 0.9):
    rates = (least_rate(curve, share * curve.information) for curve in curves)
    print(f"| {share:.0%} |", " | ".join(rates), "|")
lossless = dfc.deficiency_bottleneck(*HAIR, beta=0)
kept = curves[0].score(lossless.encoder).sufficiency / curves[0].information
print(f"\nThe DB's code of full sufficiency has an I(Z;Y) of {kept:.0%} of I(X;Y).")
