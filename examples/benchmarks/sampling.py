"""By simulation: how often intervals hold the truth, and how often the order's test rejects."""

import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from timing import channel, heading, is_quick, row

import deficiency as dfc
from deficiency.channels import bec, bsc

HAIR = dfc.read_table(Path(__file__).parent.parent / "data" / "hair_eye.csv").to_numpy() / 592
INDEPENDENT = np.outer(HAIR.sum(axis=1), HAIR.sum(axis=0))
WIDE = channel(10, 10) / 10
POPULATIONS = [
    ("Hair and eye", HAIR, 592),
    ("Hair and eye", HAIR, 100),
    ("Independent, 4×4", INDEPENDENT, 592),
    ("Independent, 2×2", np.full((2, 2), 0.25), 200),
    ("Random 10×10", WIDE, 2000),
    ("Random 10×10", WIDE, 500),
    ("Random 10×10", WIDE, 100),
    ("Random 30×30", channel(30, 30) / 30, 2000),
]
A, B = channel(3, 3, seed=1), 0.7 * np.eye(3) + 0.3 * channel(3, 3, seed=2)
PAIRS = [
    ("True: BEC(0.2), BSC(0.1), on the boundary", bec(0.2), bsc(0.1), "output", 200),
    ("True: BSC(0.1) and itself", bsc(0.1), bsc(0.1), "output", 200),
    ("True: a 3×3 channel and itself", B, B, "output", 200),
    ("True: a 3×3 garbling", A, A @ B, "output", 200),
    ("True: a 3×3 channel and itself, input side", B, B, "input", 200),
    ("True: a 3×3 channel and itself", B, B, "output", 8),
    ("False: BEC(0.5), BSC(0.1)", bec(0.5), bsc(0.1), "output", 200),
]
AND = np.array([[[1, 0], [1, 0]], [[1, 0], [0, 1]]])
# Joints of two sources and a target.
TRIPLES = [
    ("Random 3×3×3", channel(1, 27).reshape(3, 3, 3)),
    ("The second source garbles the first, 3×3×3", np.einsum("sy,yz->yzs", A, B) / 3),
    ("AND, wrong one time in ten", AND @ bsc(0.1) / 4),
    ("Independent, 2×2×2", np.full((2, 2, 2), 1 / 8)),
]
TRIPLE_OBSERVATIONS = 500
# As `deficiency decompose` solves a resample. A part that is 0 is known only this closely.
PART_TOL = 1e-5


def information(counts: np.ndarray) -> float:
    return dfc.mutual_information(*dfc.from_joint(counts))


def covers(joint: np.ndarray, size: int, seed: int) -> tuple[bool, bool]:
    counts = np.random.default_rng(seed).multinomial(size, joint.ravel()).reshape(joint.shape)
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = dfc.confidence_interval(information, counts, seed=seed, progress=False)
    return found.low <= information(joint) <= found.high, bool(caught)


def parts(shape: tuple[int, ...], counts: np.ndarray) -> list[float]:
    found = dfc.partial_information(counts.reshape(shape), tol=PART_TOL)
    return [part.value for part in found.parts]


def covers_parts(joint: np.ndarray, seed: int) -> np.ndarray:
    drawn = np.random.default_rng(seed).multinomial(TRIPLE_OBSERVATIONS, joint.ravel())
    counts = drawn.reshape(-1, joint.shape[2])
    statistic = partial(parts, joint.shape)
    found = dfc.confidence_interval(statistic, counts, seed=seed, progress=False)
    truth = np.array(statistic(joint))
    return (found.low - PART_TOL <= truth) & (truth <= np.maximum(found.high, 0) + PART_TOL)


def rejects(given, target, side: str, size: int, seed: int) -> tuple[bool, bool]:
    random = np.random.default_rng(seed)
    counts = random.multinomial(size, given), random.multinomial(size, target)
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = dfc.blackwell_test(*counts, side=side, seed=seed, progress=False)
    return found.p_value <= 0.05, bool(caught)


def shares(trial, trials: int) -> list[str]:
    with ProcessPoolExecutor() as pool:
        outcomes = list(pool.map(trial, range(trials))) if trials > 1 else [trial(0)]
    return [f"{share:.1%}" for share in np.mean(outcomes, axis=0)]


def main(quick: bool) -> None:
    trials = 1 if quick else 200
    heading("Population", "Observations", "95% interval holds I(X;Y)", "Warned of sparsity")
    for name, joint, size in POPULATIONS[: 1 if quick else None]:
        row(name, size, *shares(partial(covers, joint, size), trials))
    heading("Order", "Counts a row", "Rejected at 5%", "Warned of sparsity")
    for name, *pair in PAIRS[: 1 if quick else None]:
        row(name, pair[-1], *shares(partial(rejects, *pair), trials))
    heading("Population", "Unique to the first", "To the second", "Shared", "Synergy")
    for name, joint in TRIPLES[: 1 if quick else None]:
        row(name, *shares(partial(covers_parts, joint), trials))


if __name__ == "__main__":
    main(is_quick(__doc__))
