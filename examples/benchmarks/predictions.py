"""By simulation: how well `compare_predictions` does on two models that share a test set."""

import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy.stats import binomtest, norm
from timing import channel, duration, heading, is_quick, row, timed

import deficiency as dfc

# Takes the states, and gives the two models' outputs.
Draw = Callable[[np.ndarray, np.random.Generator], tuple[np.ndarray, np.ndarray]]
# A prior, how to draw, and the true deficiency of each direction.
Population = tuple[np.ndarray, Draw, tuple[float, float]]


def emitted(table: np.ndarray, inputs: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return (table.cumsum(axis=1)[inputs, :-1] < random.random((len(inputs), 1))).sum(axis=1)


def exact(given: np.ndarray, target: np.ndarray, prior: np.ndarray) -> tuple[float, float]:
    forward = dfc.le_cam_deficiency(given, target, prior, side="output")
    return forward.lower, dfc.le_cam_deficiency(target, given, prior, side="output").lower


def labels(given: np.ndarray, target: np.ndarray, prior: np.ndarray) -> Population:
    def draw(states, random):
        return emitted(given, states, random), emitted(target, states, random)

    return prior, draw, exact(given, target, prior)


def garbled(given: np.ndarray, garbling: np.ndarray, prior: np.ndarray) -> Population:
    def draw(states, random):
        first = emitted(given, states, random)
        return first, emitted(garbling, first, random)

    return prior, draw, exact(given, given @ garbling, prior)


def probabilities(given: np.ndarray, target: np.ndarray, prior: np.ndarray) -> Population:
    """Each model reports the posterior of a hidden output, with a little noise in its logits."""

    def draw(states, random):
        logits = (
            np.log(table.T * prior)[emitted(table, states, random)] for table in (given, target)
        )
        return tuple(each + random.normal(0, 0.02, each.shape) for each in logits)

    return prior, draw, exact(given, target, prior)


def scores(shifts: tuple[float, float], prior: np.ndarray) -> Population:
    def draw(states, random):
        return tuple(shift * states + random.normal(size=len(states)) for shift in shifts)

    edges = np.linspace(-8, 12, 20_001)
    return (
        prior,
        draw,
        exact(*(dfc.channels.binned([norm(), norm(s)], edges) for s in shifts), prior),
    )


def equal_logits(prior: np.ndarray) -> Population:
    """Continuous logits of equal worth, one of them overconfident, so that their cells differ."""

    def draw(states, random):
        signal = 1.5 * np.eye(len(prior))[states]
        return tuple(scale * (signal + random.normal(size=signal.shape)) for scale in (1.5, 6))

    return prior, draw, (0.0, 0.0)


def populations(k: int) -> dict[str, Population]:
    even, skewed = np.full(k, 1 / k), np.append(np.full(k - 1, 0.92 / (k - 1)), 0.08)
    first, second, blur = channel(k, max(k, 4)), channel(k, max(k, 4), 1), channel(k, k, 2)
    good, errs = 0.7 * np.eye(k) + 0.3 * blur, partial(dfc.channels.symmetric, k)
    found = {
        "random channels": labels(first, second, even),
        "equal random channels": labels(first, first, even),
        "equal classifiers": labels(good, good, skewed),
        "a slightly better classifier": labels(errs(0.2), errs(0.18), even),
        "accurate classifiers": labels(errs(0.006), errs(0.002), skewed),
        "a garbling": garbled(good, 0.8 * np.eye(k) + 0.2 * blur, even),
        "20 useless labels": labels(np.full((k, 20), 0.05), 0.15 * np.eye(k) + 0.85 / k, even),
    }
    if k > 2:
        found["probabilities"] = probabilities(first, second, even)
        found["equal logits"] = equal_logits(even)
    else:
        found["scores"] = scores((1, 2), even)
        found["equal scores"] = scores((1.5, 1.5), even)
        found["scores of a rare event"] = scores((1, 1.3), skewed)
        found["a useless score"] = scores((0, 0.3), even)
    return found


def trials(k: int, n: int, count: int, name: str) -> np.ndarray:
    """For each direction: how often it holds, how often a true order is rejected, and its width."""
    prior, draw, truths = populations(k)[name]
    outcomes = []
    for seed in range(count):
        random = np.random.default_rng([k, n, seed])
        states = random.choice(k, n, p=prior)
        with warnings.catch_warnings(action="ignore"):
            found = dfc.compare_predictions(states, *draw(states, random), seed=seed)
        for way, truth in zip((found, found.reverse), truths, strict=True):
            rejected = truth < 1e-7 and way.p_value <= 0.05
            outcomes.append((way.low <= truth <= way.high, rejected, way.high - way.low))
    return np.reshape(outcomes, (count, 2, 3)).mean(axis=0)


def coverage(count: int, states: tuple[int, ...], sizes: tuple[int, ...]) -> None:
    heading("States", "Cases", "Holds, at worst", "True order rejected, at worst", "Widest")
    for k in states:
        names = list(populations(k))
        for n in sizes:
            with ProcessPoolExecutor() as pool:
                found = np.array(list(pool.map(partial(trials, k, n, count), names)))
            holds, rejected, width = found[..., 0].min(1), *found[..., 1:].max(1).T
            row(
                k,
                f"{n:,}",
                f"{holds.min():.1%} ({names[holds.argmin()]})",
                f"{rejected.max():.1%}",
                f"{width.max():.3f} ({names[width.argmax()]})",
            )


def corrected(k: int, n: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A classifier that errs on 20% of cases, and one that corrects 7.5% of its errors."""
    random = np.random.default_rng([k, seed])
    states = random.integers(k, size=n)
    given = emitted(dfc.channels.symmetric(k, 0.2), states, random)
    return states, given, np.where(random.random(n) < 0.075, states, given)


def power(count: int) -> None:
    heading("States", "A correction of 7.5% is found", "By McNemar's test")
    for k in (2, 3, 10):
        found = []
        for seed in range(count):
            states, given, target = corrected(k, 1000, seed)
            ours = dfc.compare_predictions(states, given, target, seed=seed).p_value
            changed = int((given != target).sum())
            found.append((ours, binomtest(changed, changed).pvalue))
        row(k, *(f"{share:.1%}" for share in (np.array(found) <= 0.05).mean(axis=0)))


def speed(n: int) -> None:
    heading("Cases", "Ten classes, as", "Time")
    random = np.random.default_rng(0)
    states = random.integers(10, size=n)
    logits = equal_logits(np.full(10, 0.1))[1](states, random)
    for name, outputs in (("labels", np.argmax(logits, axis=2)), ("logits", logits)):
        row(f"{n:,}", name, duration(timed(dfc.compare_predictions, states, *outputs)[0]))


if __name__ == "__main__":
    quick = is_quick(__doc__)
    coverage(*((1, (2,), (500,)) if quick else (200, (2, 3, 10), (500, 2000, 10_000))))
    power(1 if quick else 200)
    speed(500 if quick else 100_000)
