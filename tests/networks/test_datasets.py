import functools
import gzip
import hashlib
import http.server
import shutil
import threading

import numpy as np
import pytest

from neural import datasets
from tests.image_files import images

pytestmark = pytest.mark.filterwarnings("ignore::neural.datasets.ReducedDatasetWarning")
LOADERS = {
    "train-images-idx3-ubyte.gz": datasets.mnist,
    "cifar-10-binary.tar.gz": datasets.cifar10,
    "mnist_c.zip": lambda folder: list(datasets.mnist_c(folder)),
    "CIFAR-10-C.tar": lambda folder: list(datasets.cifar10_c(folder)),
}


def unpack(folder):
    (raw := folder / "MNIST" / "raw").mkdir(parents=True)
    for path in [path for path in folder.iterdir() if path.is_file()]:
        if "ubyte" in path.name:
            (raw / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
        else:
            shutil.unpack_archive(
                path, folder, **({} if path.suffix == ".zip" else {"filter": "data"})
            )
        path.unlink()


@pytest.mark.parametrize("unpacked", [False, True])
def test_archives_and_unpacked_folders_give_the_stored_images(image_folder, unpacked):
    if unpacked:
        unpack(image_folder)
    with pytest.warns(datasets.ReducedDatasetWarning, match="300 images.*60,000"):
        np.testing.assert_array_equal(
            datasets.mnist(image_folder).inputs[:, 0], images(300, (28, 28))[0]
        )
    pixels, labels = images(100, (32, 32, 3))
    cifar = datasets.cifar10(image_folder, train=False)
    np.testing.assert_array_equal(cifar.inputs.permute(0, 2, 3, 1), pixels)
    np.testing.assert_array_equal(cifar.labels, labels)
    assert sorted(each.name for each in datasets.mnist_c(image_folder)) == ["fog", "rotate"]
    corrupted = list(datasets.cifar10_c(image_folder))
    assert [each[:2] for each in corrupted] == [
        (n, s) for n in ("fog", "snow") for s in range(1, 6)
    ]
    np.testing.assert_array_equal(corrupted[1].data.inputs, cifar.inputs[20:40])


@pytest.mark.parametrize("name", LOADERS)
def test_a_truncated_or_missing_file_is_named_with_the_remedy(image_folder, name):
    path = image_folder / name
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(datasets.DatasetError, match=f"{name} is truncated.*download it again"):
        LOADERS[name](image_folder)
    path.unlink()
    with pytest.raises(datasets.DatasetError, match=f"{name}.*Put it there"):
        LOADERS[name](image_folder)


@pytest.fixture
def mirror(image_folder, tmp_path, monkeypatch):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=image_folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("VDB_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("VDB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield image_folder / "cifar-10-binary.tar.gz"
        server.shutdown()


def test_a_download_is_checked_and_then_cached(mirror, monkeypatch):
    with pytest.raises(datasets.DatasetError, match=r"cifar-10-binary\.tar\.gz.*checksum is wrong"):
        datasets.cifar10()
    digest = hashlib.sha256(mirror.read_bytes()).hexdigest()
    monkeypatch.setattr(datasets, "_CIFAR", datasets._CIFAR._replace(sha256=digest))
    assert len(datasets.cifar10().labels) == 100
    mirror.unlink()
    assert len(datasets.cifar10().labels) == 100


def test_a_failed_download_names_the_file_and_the_status(mirror, monkeypatch):
    agents, handler = [], http.server.SimpleHTTPRequestHandler
    monkeypatch.setattr(handler, "log_request", lambda self, *_: agents.append(self.headers))
    mirror.unlink()
    with pytest.raises(
        datasets.DatasetError, match=r"could not download cifar-10.*status 404.*name its folder"
    ):
        datasets.cifar10()
    assert agents[0]["User-Agent"].startswith("deficiency/")
