"""The wait for a first answer, with an empty cache, and what compiling each solver costs."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import duration, heading, in_fresh_process, is_quick, row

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


def environment(cache: str, compiling: str) -> dict[str, str]:
    return os.environ | {"NUMBA_CACHE_DIR": cache, "DEFICIENCY_COMPILE": compiling}


def seconds_to_run(arguments: list, cache: str, compiling: str) -> float:
    command, start = [sys.executable, *arguments], time.perf_counter()
    subprocess.run(command, env=environment(cache, compiling), check=True, capture_output=True)
    return time.perf_counter() - start


def whole_runs(quick: bool) -> None:
    heading("Run, with Python's start", "First", "If all were compiled first", "From the cache")
    for name, arguments in list(RUNS.items())[: 2 if quick else None]:
        with tempfile.TemporaryDirectory() as cache:
            settings = ["auto"] * 3 if quick else ["auto", "always", "auto"]
            row(name, *(duration(seconds_to_run(arguments, cache, each)) for each in settings))


def seconds_to_compile(call: str, prelude: str = "") -> float:
    with tempfile.TemporaryDirectory() as cache:
        return in_fresh_process("", call, environment(cache, "always"), prelude).seconds


def compiling() -> None:
    heading("Solver", "Compiling", "Without `linking.py`")
    for name, call in SOLVERS.items():
        row(name, *(duration(seconds_to_compile(call, each)) for each in ("", NO_LINKING)))


if __name__ == "__main__":
    quick = is_quick(__doc__)
    whole_runs(quick)
    if not quick:
        compiling()
