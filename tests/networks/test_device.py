"""The simulated device changes the whole process, so its tests get one of their own."""

import subprocess
import sys

import pytest
from torch.utils import backend_registration

from tests.support import ROOT


@pytest.mark.skipif(
    not hasattr(backend_registration, "_setup_privateuseone_for_python_backend"),
    reason="this torch has no devices written in Python",
)
def test_every_public_function_runs_on_a_simulated_device():
    arguments = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/networks/on_device.py"]
    done = subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
