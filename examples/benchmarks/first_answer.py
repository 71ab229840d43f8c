"""The wait for a first answer, with an empty cache, and what compiling each solver costs."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import CLOCK, duration, heading, is_quick, now, row

DATA = Path(__file__).parent.parent / "data"
README = """
import deficiency as dfc
erasures, flips = dfc.channels.bec(0.5), dfc.channels.bsc(0.1)
dfc.blackwell_order(erasures, flips, side="output")
assert dfc.information_bottleneck(flips, beta=0.5).verify()
"""
COMMAND = ["-m", "deficiency"]
RUNS = {
    "The README's Python example": ["-c", README],
    "`compare` on the two sensors": [*COMMAND, "compare", *sorted(DATA.glob("sensor_?.csv"))],
    "`curve` on hair and eye": [*COMMAND, "curve", DATA / "hair_eye.csv"],
}
SOLVERS = {
    "DB": "dfc.deficiency_bottleneck(rows(5, 3), beta=0.1)",
    "Input KL": "dfc.kl_deficiency(rows(4, 3), rows(5, 3), side='input')",
    "Le Cam, output KL": "dfc.le_cam_deficiency(rows(4, 3), rows(4, 2), side='output')",
    "IB": "dfc.information_bottleneck(rows(5, 3), beta=0.1)",
}
# `_numerics/linking.py` stands aside for a Numba that it does not know.
NO_LINKING = "import numba; numba.version_info = numba.version_info._replace(short=(99, 0))"
LOOP = """
import time, numpy as np, deficiency as dfc
times = []
for pair in np.random.default_rng(0).dirichlet(np.ones(3), (10_000, 2, 3)):
    start = time.process_time()
    dfc.le_cam_deficiency(*pair, side="output")
    times.append(time.process_time() - start)
print(np.median(times[:500]), np.median(times[-500:]), sum(times))
"""
RANDOM = """
import numpy as np, deficiency as dfc
rows = lambda n, m: np.random.default_rng(n).dirichlet(np.ones(m), n)
"""


def run(arguments: list, cache: str, compiling: str) -> bytes:
    settings = os.environ | {"NUMBA_CACHE_DIR": cache, "DEFICIENCY_COMPILE": compiling}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=settings, check=True, capture_output=True).stdout


def seconds_to_run(arguments: list, cache: str, compiling: str) -> float:
    def clock() -> float:
        times = os.times()
        return times.children_user + times.children_system if CLOCK == "process_time" else now()

    start = clock()
    run(arguments, cache, compiling)
    return clock() - start


def whole_runs(quick: bool) -> None:
    heading("Run, with Python's start", "First", "If all were compiled first", "From the cache")
    for name, arguments in list(RUNS.items())[: 2 if quick else None]:
        with tempfile.TemporaryDirectory() as cache:
            settings = ["auto"] * 3 if quick else ["auto", "always", "auto"]
            row(name, *(duration(seconds_to_run(arguments, cache, each)) for each in settings))


def long_loop() -> None:
    heading("10,000 Le Cam deficiencies, 3×3", "An early call", "A late call", "All")
    with tempfile.TemporaryDirectory() as cache:
        for name in ("Empty cache", "From the cache"):
            row(name, *(duration(float(each)) for each in run(["-c", LOOP], cache, "auto").split()))


def seconds_to_compile(call: str, prelude: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        return seconds_to_run(["-c", prelude + RANDOM + call], cache, "always")


def compiling() -> None:
    heading("Solver", "A run that compiles it", "Without `linking.py`")
    for name, call in SOLVERS.items():
        row(name, *(duration(seconds_to_compile(call, each)) for each in ("", NO_LINKING)))


if __name__ == "__main__":
    quick = is_quick(__doc__)
    whole_runs(quick)
    if not quick:
        long_loop()
        compiling()
