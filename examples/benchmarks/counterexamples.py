"""The strategies beside plain Dirichlet draws, and `find_counterexample` on known constants."""

from contextlib import suppress
from functools import reduce

import numpy as np
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from scipy.special import entr, expit
from timing import duration, heading, is_quick, now, row

import deficiency as dfc

MOST_EXAMPLES = 5000
PRIORS = expit(np.linspace(-20, 20, 801)[:, None] * [1, -1])


def entropies(cells: np.ndarray):
    """For the 16 cells of four bits, the function that gives H("ab") and the like."""
    joint = cells.reshape(2, 2, 2, 2)
    return lambda kept: entr(joint.sum(tuple(i for i in range(4) if "abcd"[i] not in kept))).sum()


def shared(h, first: str, second: str, known: str = "") -> float:
    return h(first + known) + h(second + known) - h(first + second + known) - h(known)


def ingleton(cells: np.ndarray) -> float | None:
    h = entropies(cells)
    bound = shared(h, "a", "b", "c") + shared(h, "a", "b", "d") + shared(h, "c", "d")
    return (shared(h, "a", "b") - bound) / h("abcd") if h("abcd") > 0 else None


def zhang_yeung(cells: np.ndarray) -> float | None:
    """A true inequality, as a share of the entropy, which magnifies rounding."""
    h = entropies(cells)
    bound = shared(h, "a", "b") + shared(h, "a", "cd")
    bound += 3 * shared(h, "c", "d", "a") + shared(h, "c", "d", "b")
    return (2 * shared(h, "c", "d") - bound) / h("abcd") if h("abcd") > 0 else None


def majani(channel: np.ndarray) -> float | None:
    capacity = dfc.capacity(channel).lower
    return 0.95 - dfc.mutual_information(channel) / capacity if capacity > 1e-4 else None


def simulates(a: np.ndarray, b: np.ndarray, uses: int = 1) -> bool:
    """Whether `a` guesses one of two states as well as `b`, at each prior that is a kink."""
    a, b = ([reduce(np.kron, [row] * uses) for row in each] for each in (a, b))
    first, second = np.hstack([a, b])
    priors = (second / np.maximum(first + second, 1e-300))[:, None]
    ours, theirs = (np.maximum(priors * p, (1 - priors) * q).sum(axis=1) for p, q in (a, b))
    return bool((ours >= theirs - 1e-8).all())


def less_noisy(a: np.ndarray, b: np.ndarray) -> bool:
    """With two inputs, the Fisher information about the prior is as large at every prior."""
    ours, theirs = (
        (np.diff(each, axis=0) ** 2 / np.maximum(PRIORS @ each, 1e-300)).sum(1) for each in (a, b)
    )
    return bool((theirs <= (1 + 1e-6) * ours + 1e-8).all())


def more_capable(a: np.ndarray, b: np.ndarray) -> bool:
    ours, theirs = (entr(PRIORS @ each).sum(1) - PRIORS @ entr(each).sum(1) for each in (a, b))
    return bool((theirs <= ours + 1e-8).all())


# Each false claim, with its shapes and a test for a counterexample. Only the examples are counted,
# so the tests are quick ones for two states, and not the package's proofs.
CLAIMS = {
    "More capable implies less noisy": (
        [(2, 3), (2, 2)],
        lambda a, b: more_capable(a, b) and not less_noisy(a, b),
    ),
    "Less noisy implies degraded": (
        [(2, 3), (2, 2)],
        lambda a, b: less_noisy(a, b) and not simulates(a, b),
    ),
    "If two uses simulate, one does": (
        [(2, 3), (2, 2)],
        lambda a, b: simulates(a, b, 2) and not simulates(a, b),
    ),
    "If two uses simulate, three do": (
        [(2, 3), (2, 2)],
        lambda a, b: simulates(a, b, 2) and not simulates(a, b, 3),
    ),
    "A uniform input reaches 95% of capacity": ([(2, 2)], lambda a: (majani(a) or 0) > 0),
}


def examples_by_dirichlet(shapes, fails, start: int, most: int) -> tuple[int, bool]:
    random = np.random.default_rng(start)
    for tried in range(1, most + 1):
        alpha = random.choice([0.1, 0.3, 1])
        if fails(*(random.dirichlet([alpha] * width, height) for height, width in shapes)):
            return tried, True
    return most, False


def examples_by_strategies(shapes, fails, start: int, most: int) -> tuple[int, bool]:
    verdicts = []

    @seed(start)
    @settings(
        max_examples=most,
        phases=[Phase.generate],
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.tuples(*(dfc.strategies.channels(*shape) for shape in shapes)))
    def claim(case):
        if not any(verdicts[-1:]):
            verdicts.append(bool(fails(*case)))
        assert not verdicts[-1]

    with suppress(AssertionError):
        claim()
    return len(verdicts), verdicts[-1]


def strategies(quick: bool) -> None:
    heading("False claim", "Dirichlet draws", "Strategies", "Ratio")
    seeds, most = (1, 10) if quick else (60, MOST_EXAMPLES)
    for name, claim in CLAIMS.items():
        means = []
        for search in (examples_by_dirichlet, examples_by_strategies):
            tried, found = np.sum([search(*claim, start, most) for start in range(seeds)], axis=0)
            means.append(tried / max(found, 1))
        row(name, *(f"{mean:,.0f}" for mean in means), f"{means[1] / means[0]:.1f}")


def constants(quick: bool) -> None:
    heading("Claim", "Known worst", "Seeds that found a violation", "Largest error", "Longest time")
    seeds, calls = (1, 200) if quick else (5, 20_000)
    searches = {
        "Ingleton": (ingleton, (16,), 0.089373),
        "Majani": (majani, (2, 2), 0.95 - np.e * np.log(2) / 2),
        "Zhang and Yeung, which is true": (zhang_yeung, (16,), 0.0),
    }
    for name, (violation, shape, known) in searches.items():
        results, times = [], []
        for start in range(seeds):
            began = now()
            results.append(dfc.find_counterexample(violation, shape, calls=calls, seed=start))
            times.append(now() - began)
        error = max(abs(each.found * each.violation - known) for each in results)
        found = f"{sum(each.found for each in results)} of {seeds}"
        row(name, f"{known:.6f}", found, f"{error:.0e}", duration(max(times)))


if __name__ == "__main__":
    quick = is_quick(__doc__)
    strategies(quick)
    constants(quick)
