"""Local search for a bottleneck with few codes, which is not a convex problem."""

import numpy as np

from deficiency._bottlenecks.family import Family
from deficiency._bottlenecks.problem import Code
from deficiency._bottlenecks.source import Source
from deficiency._core.information import normalised, row_dot
from deficiency._core.types import Array

_RESTARTS = 12
_TRIAL_STEPS, _FINAL_STEPS = 40, 3000
# Entries updated in all, which shortens the search on a large problem.
_MOST_WORK = 2e8

Codec = tuple[Array, Array]


def _start(source: Source, n_codes: int, random: np.random.Generator) -> Codec:
    """Decoder rows near rows of the channel, spread out as in k-means++."""
    channel, mean = source.channel, source.prior @ source.channel
    chosen, distances = [], np.ones(len(channel))
    for _ in range(n_codes):
        row = channel[random.choice(len(channel), p=normalised(source.prior * distances))]
        chosen.append(0.9 * row + 0.1 * mean + 1e-12 * random.random(len(mean)))
        distances = np.minimum(distances, row_dot(channel - row, channel - row) + 1e-12)
    return np.full((len(channel), n_codes), 1 / n_codes), normalised(np.array(chosen))


def solve(family: Family, beta: float, n_codes: int, seed: int) -> Code:
    """The best of several restarts, run on to convergence."""
    problem, source = family.problem, family.problem.source
    beta = min(max(beta, 1e-10), 1e8)
    affordable = int(_MOST_WORK / (len(source.channel) * (n_codes + source.channel.shape[1])))

    def descend(codec: Codec, steps: int) -> tuple[float, Codec]:
        value = np.inf
        for _ in range(max(1, steps // 10)):
            for _ in range(10):
                codec = family.local_step(beta, *codec)
            family.report(0)  # Keeps the bar's clock running.
            value, before = problem.code(*codec).value(beta), value
            if before - value < 1e-12:
                break
        return value, codec

    random = np.random.default_rng(seed)
    steps = min(_TRIAL_STEPS, affordable // _RESTARTS)
    trials = (descend(_start(source, n_codes, random), steps) for _ in range(_RESTARTS))
    _, best = min(trials, key=lambda trial: trial[0])
    return problem.code(*descend(best, min(_FINAL_STEPS, affordable))[1])
