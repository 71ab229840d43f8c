"""Solve many awkward problems, and count crashes, open gaps and results that fail `verify()`.

Channels have 1 to 30 rows and columns (for the IB, at most 10 columns), entries down to 1e-300,
zeros, and repeated, deterministic or nearly equal rows. Priors are as awkward, and β runs from
1e-8 to 1e4.
"""

import argparse
import warnings
from collections import Counter

import numpy as np
from timing import heading, row

import deficiency as dfc


def awkward(random: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    shape, flat = (rows, columns), np.ones(columns)
    kinds = (
        lambda: random.dirichlet(flat, rows),
        lambda: random.dirichlet(0.02 * flat, rows),
        lambda: random.integers(0, 4, shape).astype(float),
        lambda: np.eye(columns)[random.integers(columns, size=rows)],
        lambda: 10 ** -(random.integers(0, 2, shape) * random.uniform(0, 300, shape)),
        lambda: 10 ** -random.uniform(0, 16, shape),
        lambda: random.dirichlet(0.3 * flat, 2)[random.integers(2, size=rows)],
        lambda: random.dirichlet(flat) + 10 ** -random.uniform(0, 10) * random.random(shape),
    )
    table = kinds[random.integers(len(kinds))]()
    table[table < 1e-300] = 0
    table[~table.any(axis=1)] = 1
    return table / table.sum(axis=1, keepdims=True)


def problems(seed: int) -> dict[str, tuple]:
    random = np.random.default_rng(seed)
    x, z, y = random.integers(1, (5, 5, 9, 31)[seed % 4], 3)
    target, prior, decoder = awkward(random, x, y), awkward(random, 1, x)[0], awkward(random, z, y)
    given, beta = awkward(random, x, z), {"beta": 10 ** random.uniform(-8, 4)}
    garbled = given @ decoder if seed % 3 == 0 else target
    weights = "worst" if random.random() < 0.5 else prior
    narrow = awkward(random, x, min(y, 10))
    return {
        "input KL": (dfc.kl_deficiency, (decoder, target, weights), {"side": "input"}),
        "output KL": (dfc.kl_deficiency, (given, garbled, weights), {"side": "output"}),
        "input Le Cam": (dfc.le_cam_deficiency, (decoder, target, weights), {"side": "input"}),
        "output Le Cam": (dfc.le_cam_deficiency, (given, garbled, weights), {"side": "output"}),
        "DB": (dfc.deficiency_bottleneck, (target, prior), beta),
        "DB at a rate": (
            dfc.deficiency_bottleneck,
            (target, prior),
            {"rate": random.random() ** 4},
        ),
        "DB, fixed decoder": (
            dfc.deficiency_bottleneck,
            (target, prior),
            {"decoder": decoder, **beta},
        ),
        "IB": (dfc.information_bottleneck, (narrow, prior), beta),
    }


def outcome(solve, arguments: tuple, options: dict) -> str:
    try:
        found = solve(*arguments, **options)
        return "invalid" if not found.verify() else "closed" if found.converged else "open"
    except Exception:
        return "crashed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="few problems, to check that it runs")
    seeds = range(5 if parser.parse_args().quick else 12_500)
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", dfc.ConvergenceWarning)
    counts: dict[str, Counter[str]] = {}
    for seed in seeds:
        for name, problem in problems(seed).items():
            counts.setdefault(name, Counter())[result := outcome(*problem)] += 1
            if result != "closed":
                print(f"{name}, seed {seed}: {result}", flush=True)
    results = ("closed", "open", "invalid", "crashed")
    heading("Problem", *(result.capitalize() for result in results))
    for name, count in counts.items():
        row(name, *(count[result] for result in results))


if __name__ == "__main__":
    main()
