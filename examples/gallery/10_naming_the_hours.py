"""Are names for the time of day efficient?

A made-up naming task: a speaker means an hour, give or take an hour and a half, and talks mostly
of the daytime. Each system gives the hours a few names. Turning a system around the clock keeps
its shape but moves its borders, which is how such studies make hypothetical languages.
"""

import numpy as np
from scipy.special import softmax

import deficiency as dfc

hours = np.arange(24)
apart = np.abs((hours[:, None] - hours + 12) % 24 - 12)
meanings = softmax(-(apart**2) / (2 * 1.5**2), axis=1)
need = softmax(1.5 * np.cos(2 * np.pi * (hours - 14) / 24))


def named(*first_hours):
    """A hard code whose names begin at these hours."""
    return np.eye(len(first_hours))[np.searchsorted(first_hours, hours, side="right") - 1]


systems = {
    "a.m. and p.m.": named(0, 12),
    "day and night": named(7, 19),
    "four parts": named(6, 12, 17, 22),
    "eight watches": named(*range(0, 24, 3)),
    "odd and even": np.eye(2)[hours % 2],
}
turned = {turn: np.roll(systems["four parts"], turn, axis=0) for turn in range(1, 24)}

# No search could close a table of this size, so the scores are against the best known curve.
curve = dfc.ib_curve(meanings, need, max_cells=0).in_bits()
scores, variants = curve.score_all(systems), curve.score_all(turned)
print(scores[["rate", "epsilon", "fitted_beta", "gnid"]].round(3))
beaten = (variants.epsilon > scores.epsilon["four parts"]).sum()
print(f"The four parts are more efficient than {beaten} of their {len(variants)} turns.")

places = scores[["rate", "sufficiency"]]
figure = dfc.plot.information_plane(curve, points=places, labels=list(systems))
figure.axes[0].plot(variants.rate, variants.sufficiency, ".", color="grey", markersize=3)
