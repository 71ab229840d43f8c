import os
import sys

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

matplotlib.use("Agg")
# Test processes run side by side, and small problems gain nothing from more threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# So that no result depends on which tests ran before it. test_compilation.py tries the other ways.
os.environ.setdefault("DEFICIENCY_COMPILE", "always")

_common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=25, derandomize=True, **_common)
settings.register_profile("deep", max_examples=1000, derandomize=False, **_common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture
def command(monkeypatch, capsys):
    """Run `deficiency ...` or `vdb ...` in this process; return (status, stdout, stderr)."""

    def run(name, *arguments):
        if name == "vdb":
            from neural.__main__ import main
        else:
            from deficiency._cli import main
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        try:
            main()
            status = 0
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run
