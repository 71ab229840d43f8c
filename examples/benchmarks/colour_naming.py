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
from timing import duration, heading, row

import deficiency as dfc

# Zaslavsky et al. (2018) blur each chip by a Gaussian of this variance, in CIELAB's units.
PERCEPTUAL_VARIANCE = 64
# Tishby's betas for embo. The languages lie near the first.
PEER_BETAS = (1.035, 1.1, 2.0)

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


def study(channel: np.ndarray, prior: np.ndarray, languages: dict[str, np.ndarray]) -> None:
    dfc.ib_curve(channel, prior, betas=[0.97])  # Loads the machine code.
    start = time.perf_counter()
    curve = dfc.ib_curve(channel, prior).in_bits()
    traced = time.perf_counter()
    scores = curve.score_all(languages)
    heading("The curve", "Its points", f"{len(scores)} languages")
    row(duration(traced - start), len(curve), duration(time.perf_counter() - traced))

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


def beside_embo(channel: np.ndarray, prior: np.ndarray) -> None:
    import embo

    heading("Tishby's beta", "Ours", "embo", "embo's objective less ours, nats")
    for tishbys in PEER_BETAS:
        start = time.perf_counter()
        point = dfc.information_bottleneck(channel, prior, beta=1 / tishbys)
        solved = time.perf_counter()
        # embo's beta multiplies a divergence in bits, inside a natural exponential.
        theirs = tishbys * math.log(2)
        peer = embo.InformationBottleneck(
            pxy=prior[:, None] * channel, minbeta=theirs, maxbeta=theirs, numbeta=1
        )
        rate, sufficiency = (math.log(2) * np.max(each) for each in peer.get_bottleneck()[:2])
        objective = point.sufficiency + point.deficiency - sufficiency + rate / tishbys
        times = duration(solved - start), duration(time.perf_counter() - solved)
        row(tishbys, *times, f"{objective - point.value:.1e}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("survey", nargs="?", type=Path)
    source.add_argument("--quick", action="store_true", help="a tiny table, to check that it runs")
    survey = parser.parse_args().survey
    channel, prior, languages = read_survey(survey) if survey else tiny_study()
    with warnings.catch_warnings(action="ignore", category=dfc.ConvergenceWarning):
        study(channel, prior, languages)
        beside_embo(channel, prior)
