import pytest

from tests.image_files import write_all


@pytest.fixture
def image_folder(tmp_path):
    (folder := tmp_path / "data").mkdir()
    write_all(folder)
    return folder
