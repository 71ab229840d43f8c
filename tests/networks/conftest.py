import pytest
import torch

from tests.image_files import write_all


@pytest.fixture
def image_folder(tmp_path):
    (folder := tmp_path / "data").mkdir()
    write_all(folder)
    return folder


@pytest.fixture(autouse=True)
def first_weights():
    """So that a test's networks do not depend on which tests ran before it."""
    torch.manual_seed(0)
