"""Estimators and models that commit d1209fa pickled."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from tests.networks.pickled import FOLDER, outputs
from tests.support import ROOT

NAMES = sorted(path.stem for path in FOLDER.glob("*.pickle"))


@pytest.mark.filterwarnings("ignore:column 'colour' holds 'violet'")
@pytest.mark.parametrize("name", NAMES)
def test_a_released_pickle_predicts_as_it_did_and_can_be_stored_again(name):
    stored = pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
    assert repr(stored)
    for each in (stored, pickle.loads(pickle.dumps(stored))):
        found = outputs(name, each)
        for key, expected in np.load(FOLDER / f"{name}.npz").items():
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(np.asarray(found[key]), expected, rtol=1e-5, atol=1e-6)
            else:
                assert found[key].tolist() == expected.tolist()


def test_released_pickles_load_before_the_package_is_imported():
    assert len(NAMES) == 12
    script = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb'))"
    path = FOLDER / "table_classifier.pickle"
    subprocess.run([sys.executable, "-c", script, path], check=True, cwd=ROOT)
