"""What the exact solvers' benchmarks share: timing, random channels, and cvxpy's models."""

import argparse
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from statistics import median
from typing import Any, NamedTuple

import numpy as np

# Benchmarks time machine code, however small the problem. Only first_answer.py times the rest.
os.environ.setdefault("DEFICIENCY_COMPILE", "always")
# On a busy machine, BENCHMARK_CLOCK=process_time leaves out the time that other programs take.
CLOCK = os.environ.get("BENCHMARK_CLOCK", "perf_counter")
now = getattr(time, CLOCK)
_TURN_SECONDS = 0.05


def is_quick(description: str | None) -> bool:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check that it runs")
    return parser.parse_args().quick


def channel(rows: int, columns: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng([seed, rows, columns]).dirichlet(np.ones(columns), rows)


def timed(call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    """The median of up to 200 calls in about a second. A first call under 5 s is only a warm-up."""
    times: list[float] = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The tables report each gap.
        while len(times) < 2 or (sum(times[1:]) < 1 and len(times) <= 200):
            start = now()
            result = call(*arguments, **options)
            times.append(now() - start)
            if len(times) == 1 and times[0] > 5:
                return times[0], result
    return median(times[1:]), result


def in_turns(*calls: Callable[[], Any], seconds: float = 5) -> list[tuple[float, Any]]:
    """Like `timed` for each call, in short turns, so that a slow spell of the machine hits all."""
    results, times, start = [call() for call in calls], [[] for _ in calls], now()
    while not times[0] or now() - start < seconds:
        for call, own in zip(calls, times, strict=True):
            end_of_turn = now() + _TURN_SECONDS
            while (before := now()) < end_of_turn:
                call()
                own.append(now() - before)
    return [(median(own), result) for own, result in zip(times, results, strict=True)]


class Cost(NamedTuple):
    seconds: float
    # A curve's band, or a bracket's gap.
    gap: float
    # The seconds that `verify()` takes.
    checking: float
    # Resident gigabytes.
    peak: float


_PROGRAM = """
import time, warnings, numpy as np, deficiency as dfc
warnings.simplefilter("ignore")
rows = lambda n, m: np.random.default_rng(n).dirichlet(np.ones(m), n)
{setup}
start = time.{clock}()
found = {call}
solved = time.{clock}()
assert found.verify()
checked = time.{clock}()
peak = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
bracket = getattr(found, "measure", None) if hasattr(found, "holds") else found
gap = 0 if bracket is None else bracket.band if isinstance(found, dfc.Curve) else bracket.gap
print(solved - start, gap, checked - solved, int(peak) * 1024 / 1e9)
"""


def in_fresh_process(setup: str, call: str, env: dict[str, str] | None = None) -> Cost:
    """What one call costs in a new interpreter, on Linux."""
    command = [sys.executable, "-c", _PROGRAM.format(clock=CLOCK, setup=setup, call=call)]
    output = subprocess.run(command, env=env, check=True, capture_output=True)
    return Cost(*map(float, output.stdout.split()))


def heading(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"


def cvxpy_kl(given: np.ndarray, target: np.ndarray, side: str) -> float:
    import cvxpy as cp

    shape = (len(target), len(given)) if side == "input" else (given.shape[1], target.shape[1])
    randomizer = cp.Variable(shape, nonneg=True)
    fitted = randomizer @ given if side == "input" else given @ randomizer
    loss = -cp.sum(cp.multiply(target / len(target), cp.log(fitted)))
    problem = cp.Problem(cp.Minimize(loss), [cp.sum(randomizer, axis=1) == 1])
    return problem.solve(solver=cp.CLARABEL) + (target * np.log(target)).sum() / len(target)


def cvxpy_db(table: np.ndarray, betas: np.ndarray) -> np.ndarray:
    """One model with β as a parameter, so that cvxpy compiles it once."""
    import cvxpy as cp

    size, beta = len(table), cp.Parameter(nonneg=True)
    encoder, marginal = cp.Variable(table.shape), cp.Variable((1, table.shape[1]))
    rate = cp.sum(cp.rel_entr(encoder, np.ones((size, 1)) @ marginal))
    loss = -cp.sum(cp.multiply(table, cp.log(encoder)))
    constraints = [cp.sum(encoder, axis=1) == 1, marginal[0] == cp.sum(encoder, axis=0) / size]
    problem, values = cp.Problem(cp.Minimize(loss + beta * rate), constraints), []
    for value in betas:
        beta.value = value
        try:
            values.append(problem.solve(solver=cp.CLARABEL))
        except cp.SolverError:
            values.append(np.nan)
    return (np.array(values) + (table * np.log(table)).sum()) / size


def cvxpy_broja(joint: np.ndarray) -> float:
    """The least I(S;Y|Z), with the joint as a matrix that has a row for each (y, z)."""
    import cvxpy as cp
    from scipy import sparse

    y, z, s = joint.shape
    coupling = cp.Variable((y * z, s), nonneg=True)
    by_first = sparse.kron(sparse.eye(y), np.ones((1, z)))
    by_second = sparse.kron(np.ones((1, y)), sparse.eye(z))
    marginals = [by_first @ coupling == joint.sum(1), by_second @ coupling == joint.sum(0)]
    totals = cp.Variable((y * z, 1))
    marginals.append(totals[:, 0] == cp.sum(coupling, axis=1))
    loss = cp.sum(cp.rel_entr(coupling, totals @ np.ones((1, s))))
    second = joint.sum(0)
    noise = -(second * np.log(second / second.sum(1, keepdims=True))).sum()
    return noise + cp.Problem(cp.Minimize(loss), marginals).solve(solver=cp.CLARABEL)
