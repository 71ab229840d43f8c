"""The World Color Survey's 110 languages against one IB curve, beside embo 1.1.0's curve.

SURVEY is an .npz with `cielab` and `prior` for the 330 chips, and `language1`, `language2` and so
on, which count each name for each chip.
"""

import argparse
import math
import time
import warnings
from pathlib import Path

import numpy as np
from timing import channel as random_channel
from timing import duration, heading, row, timed

import deficiency as dfc

# Zaslavsky et al. (2018) blur each chip by a Gaussian of this variance, in CIELAB's units.
PERCEPTUAL_VARIANCE = 64

Study = tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]


def read_survey(path: Path) -> Study:
    """The channel, the prior and the languages. A chip with no name gets every name equally."""
    survey = np.load(path)
    distances = np.square(survey["cielab"][:, None] - survey["cielab"]).sum(axis=2)
    meanings = np.exp(-distances / (2 * PERCEPTUAL_VARIANCE))
    languages = {}
    for number in range(1, sum(name.startswith("language") for name in survey) + 1):
        counts = survey[f"language{number}"].astype(float)
        counts[~counts.any(axis=1)] = 1
        languages[f"language {number}"] = counts / counts.sum(axis=1, keepdims=True)
    return meanings / meanings.sum(axis=1, keepdims=True), survey["prior"].ravel(), languages


def tiny_study() -> Study:
    return random_channel(4, 3), np.full(4, 0.25), {str(n): random_channel(4, n) for n in (2, 3)}


def study(curve: dfc.Curve, seconds: float, languages: dict[str, np.ndarray]) -> None:
    start = time.perf_counter()
    scores = curve.in_bits().score_all(languages)
    heading("The curve", f"{len(scores)} languages")
    row(duration(seconds), duration(time.perf_counter() - start))

    low, high = np.transpose(list(scores.inefficiency_bounds))
    heading("Measure", "Mean", "Deviation", "The second language")
    for name, values in {
        "epsilon, bits": scores.epsilon.to_numpy(),
        "Tishby's fitted beta": 1 / scores.fitted_beta.to_numpy(),
        "gNID": scores.gnid.to_numpy(),
        "inefficiency is at least, bits": low,
        "inefficiency is at most, bits": high,
    }.items():
        row(name, *(f"{figure:.4f}" for figure in (values.mean(), values.std(), values[1])))


def embo_point(joint: np.ndarray, beta: float) -> tuple[float, float]:
    """embo's rate and sufficiency, in nats."""
    import embo

    # embo's beta is Tishby's, and multiplies a divergence in bits inside a natural exponential.
    theirs = math.log(2) / beta
    solver = embo.InformationBottleneck(pxy=joint, minbeta=theirs, maxbeta=theirs, numbeta=1)
    rate, sufficiency = (math.log(2) * np.max(each) for each in solver.get_bottleneck()[:2])
    return rate, sufficiency


def beside_embo(curve: dfc.Curve, seconds: float, joint: np.ndarray) -> None:
    """embo solves at our curve's betas, but for its two ends, which need no solver."""
    points = [point for point in curve if 0 < point.beta < 1]
    start = time.perf_counter()
    theirs = [embo_point(joint, point.beta) for point in points]
    their_seconds = time.perf_counter() - start
    margins = [
        curve.information - sufficiency + point.beta * rate - point.value
        for point, (rate, sufficiency) in zip(points, theirs, strict=True)
    ]
    heading("Betas", "Our curve", "embo's", "embo's objective less ours, nats")
    times = duration(seconds), duration(their_seconds)
    row(len(points), *times, f"{np.min(margins):.0e} to {np.max(margins):.0e}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("survey", nargs="?", type=Path)
    source.add_argument("--quick", action="store_true", help="a tiny table, to check that it runs")
    survey = parser.parse_args().survey
    channel, prior, languages = read_survey(survey) if survey else tiny_study()
    with warnings.catch_warnings(action="ignore", category=dfc.ConvergenceWarning):
        dfc.ib_curve(channel, prior, betas=[0.97])  # Loads the machine code.
        seconds, curve = timed(dfc.ib_curve, channel, prior)
        study(curve, seconds, languages)
        beside_embo(curve, seconds, prior[:, None] * channel)
