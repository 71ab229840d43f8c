"""Resampling on processes that are spawned, as on Windows and macOS: it works, or says why not."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import deficiency as dfc
from deficiency._sampling import replicates

COUNTS = [[30, 10], [15, 45]]
SCRIPT = f"""
import multiprocessing, numpy, deficiency
multiprocessing.set_start_method("spawn", force=True)
def own(table):
    return table[0, 0]
def interval(statistic, workers):
    return deficiency.confidence_interval(statistic, {COUNTS}, n_resamples=20, workers=workers)
"""


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def test_a_session_with_no_file_can_send_an_imported_function_but_not_its_own():
    """With -c, as in a notebook, a worker cannot import the main module."""
    calls = "print(interval(numpy.trace, 2).low == interval(numpy.trace, 1).low); interval(own, 2)"
    done = python("-c", SCRIPT + calls)
    assert done.stdout == "True\n"
    assert "InputError: a worker cannot find the statistic" in done.stderr.splitlines()[-1]


def test_a_script_with_no_main_guard_is_told_of_it(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT + "interval(own, 2)")
    assert "work under if __name__ == '__main__'" in python(tmp_path / "script.py").stderr


def test_a_lambda_is_refused_with_advice():
    with pytest.raises(dfc.InputError, match="top level of a module"):
        dfc.confidence_interval(lambda table: table[0, 0], COUNTS, workers=2)


def test_windows_gets_no_more_workers_than_it_allows(monkeypatch):
    sizes = []
    monkeypatch.setattr(replicates, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(
        replicates, "ProcessPoolExecutor", lambda n: sizes.append(n) or ThreadPoolExecutor(1)
    )
    dfc.confidence_interval(np.trace, COUNTS, n_resamples=20, workers=128)
    assert sizes == [61]
