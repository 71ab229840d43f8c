"""Every public function has an example, and it gives what it shows."""

import doctest
import inspect
import shutil

import matplotlib.pyplot as plt
import pytest

import deficiency
import neural
from deficiency import commands, plot, strategies
from tests.image_files import write_all
from tests.support import ROOT

MODULES = deficiency, deficiency.batch, deficiency.channels, commands, plot, strategies
MODULES += neural, neural.tasks, neural.datasets, neural.plot
PUBLIC = {f"{m.__name__}.{name}": getattr(m, name) for m in MODULES for name in m.__all__}
SHOWN = [name for name, each in PUBLIC.items() if inspect.isfunction(each) or ".VDB" in name]


@pytest.mark.filterwarnings("ignore::neural.datasets.ReducedDatasetWarning")
@pytest.mark.parametrize("name", SHOWN)
def test_its_example_runs(name, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples" / "data", tmp_path / "examples" / "data")
    if "datasets" in name:
        (tmp_path / "data").mkdir()
        write_all(tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["example"])
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, None)
    found = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE).run(
        example
    )
    plt.close("all")
    assert found.attempted > 0 == found.failed
