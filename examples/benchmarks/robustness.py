"""Solve a million awkward problems, and count crashes, open gaps and failures of `verify()`.

Channels have entries down to 1e-300, zeros, and repeated, deterministic or nearly equal rows.
Priors are as awkward, and β runs from 1e-8 to 1e4. Most have up to 4 or 8 rows and columns, and
one in 16 has up to 30. The costlier a kind of problem is, the fewer of it there are. The exit
status is 1 if any result is invalid or any solve crashes.
"""

import argparse
import math
import sys
import time
import warnings
from collections import Counter
from fractions import Fraction
from functools import partial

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


class Draw:
    """The pieces of one seed's problems."""

    def __init__(self, seed: int) -> None:
        self.seed, self.random = seed, np.random.default_rng(seed)
        self.most = 30 if seed % 16 == 15 else 8 if seed % 4 == 3 else 4

    def size(self, most: int = 30) -> int:
        return int(self.random.integers(1, 1 + min(most, self.most)))

    def channel(self, rows: int, columns: int) -> np.ndarray:
        return awkward(self.random, rows, columns)

    def source(self, rows: int = 30, columns: int = 30) -> tuple:
        channel = self.channel(self.size(rows), self.size(columns))
        return channel, self.channel(1, len(channel))[0]

    def beta(self) -> float:
        return 10 ** self.random.uniform(-8, 4)

    def pair(self, rows: int = 30, columns: int = 30) -> tuple:
        """Two channels with the same inputs. A third of the targets are garblings."""
        given, width = self.channel(self.size(rows), self.size(columns)), self.size(columns)
        if self.seed % 3 == 0:
            return given, given @ self.channel(given.shape[1], width)
        return given, self.channel(len(given), width)

    def deficiency(self, solve, side: str):
        given, target = self.pair()
        if side == "input":
            given = self.channel(self.size(), target.shape[1])
        prior = "worst" if self.random.random() < 0.5 else self.channel(1, len(target))[0]
        return solve(given, target, prior, side=side)

    def fixed_decoder(self):
        channel, prior = self.source()
        decoder = self.channel(self.size(), channel.shape[1])
        return dfc.deficiency_bottleneck(channel, prior, beta=self.beta(), decoder=decoder)

    def ten_classes(self):
        channel = self.channel(*self.random.integers(5, 11, 2))
        beta, prior = 10 ** self.random.uniform(-3, 0), self.channel(1, len(channel))[0]
        return dfc.information_bottleneck(channel, prior, beta=beta)

    def sampled(self):
        count = int(self.random.choice([2, 4, 16, 64]))
        return dfc.deficiency_bottleneck(*self.source(8, 3), beta=self.beta(), n_samples=count)

    def partition(self):
        beta, n_codes = (
            self.beta() / 1e3 * (self.seed % 3 > 0),
            self.size() if self.seed % 2 else None,
        )
        return dfc.deterministic_bottleneck(*self.source(10), beta=beta, n_codes=n_codes)

    def gaussian(self):
        inputs, size = (x := self.size(8)), x + self.size(8)
        mixing = self.channel(size, size) * self.random.choice([-1, 1], (size, size))
        noise = 10 ** self.random.uniform(-5, 0) * (np.arange(size) >= inputs * (self.seed % 2))
        units = 10 ** self.random.uniform(-8, 8, size)
        covariance = (mixing @ mixing.T + np.diag(noise)) * np.outer(units, units)
        return dfc.gaussian_bottleneck(covariance, inputs, beta=self.beta())

    def decomposition(self, measure: str):
        y, z, s = (self.size(8) for _ in range(3))
        joint = self.channel(1, y * z).T * self.channel(y * z, s)
        return dfc.partial_information(joint.reshape(y, z, s), measure=measure)

    def exact(self):
        counts = [np.ceil(9 * c).astype(int).astype(object) * Fraction(1) for c in self.pair(6, 6)]
        return dfc.blackwell_order(*counts, side="output", exact=True)


KINDS = {
    "input KL": (200_000, partial(Draw.deficiency, solve=dfc.kl_deficiency, side="input")),
    "output KL": (120_000, partial(Draw.deficiency, solve=dfc.kl_deficiency, side="output")),
    "input Le Cam": (120_000, partial(Draw.deficiency, solve=dfc.le_cam_deficiency, side="input")),
    "output Le Cam": (
        120_000,
        partial(Draw.deficiency, solve=dfc.le_cam_deficiency, side="output"),
    ),
    "DB": (270_000, lambda d: dfc.deficiency_bottleneck(*d.source(), beta=d.beta())),
    "DB at a rate": (
        10_000,
        lambda d: dfc.deficiency_bottleneck(*d.source(), rate=d.random.random() ** 4),
    ),
    "DB, fixed decoder": (10_000, Draw.fixed_decoder),
    "IB, up to 4 classes": (
        10_000,
        lambda d: dfc.information_bottleneck(*d.source(30, 4), beta=d.beta()),
    ),
    "IB, 5 to 10 classes": (500, Draw.ten_classes),
    "M samples": (500, Draw.sampled),
    "deterministic IB": (50_000, Draw.partition),
    "Gaussian IB": (50_000, Draw.gaussian),
    "capacity": (25_000, lambda d: dfc.capacity(d.source()[0])),
    "contraction": (250, lambda d: dfc.contraction_coefficient(*d.pair(4, 4)[::-1])),
    "more capable": (750, lambda d: dfc.more_capable_order(*d.pair(4, 4))),
    "Shannon": (2000, lambda d: dfc.shannon_order(d.source(4, 4)[0], d.source(4, 4)[0])),
    "exact order": (2000, Draw.exact),
    "BROJA": (4000, partial(Draw.decomposition, measure="broja")),
    "other decompositions": (5000, lambda d: d.decomposition(("input", "output")[d.seed % 2])),
}


def outcome(solve, seed: int) -> str:
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("error")
            warnings.simplefilter("always", dfc.ConvergenceWarning)
            found = solve(Draw(seed))
            return "invalid" if not found.verify() else "open" if caught else "closed"
    except Exception as error:
        if isinstance(error, ValueError) and "nearly collinear" in str(error):
            return "refused"  # A stated limit of the Gaussian IB.
        return f"crashed: {error!r}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="few problems, to check that it runs")
    parser.add_argument("--share", type=float, default=1.0, help="of the million")
    parser.add_argument("kinds", nargs="*", default=KINDS, help="by default, all")
    arguments, results = parser.parse_args(), ("closed", "open", "refused", "invalid", "crashed")
    heading("Problem", *(result.capitalize() for result in results), "Seconds")
    faults = 0
    for name in arguments.kinds:
        (size, solve), counts, start = KINDS[name], Counter(), time.process_time()
        for seed in range(1 if arguments.quick else math.ceil(arguments.share * size)):
            result = outcome(solve, seed)
            counts[result.partition(":")[0]] += 1
            if result != "closed":
                print(f"{name}, seed {seed}: {result}", file=sys.stderr, flush=True)
        row(name, *(f"{counts[each]:,}" for each in results), round(time.process_time() - start))
        faults += counts["invalid"] + counts["crashed"]
    if faults:
        sys.exit(f"{faults:,} results were invalid or crashed")


if __name__ == "__main__":
    main()
