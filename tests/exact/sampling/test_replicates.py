"""Resampling on several processes."""

import subprocess
import sys

import pytest

SCRIPT = """
import deficiency
def interval(workers):
    counts, first = [[30, 10], [15, 45]], lambda table: table[0, 0]
    return deficiency.confidence_interval(first, counts, n_resamples=20, workers=workers)
print(interval(2).low == interval(1).low)
"""


@pytest.mark.parametrize("is_file", [True, False])
def test_a_lambda_works_in_a_notebook_and_in_a_script_with_no_main_guard(is_file, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    arguments = [tmp_path / "script.py"] if is_file else ["-c", SCRIPT]
    assert subprocess.check_output([sys.executable, *arguments], text=True) == "True\n"
