"""MNIST, CIFAR-10 and their corrupted test sets, in their official layouts.

Each loader takes a folder that holds the archives or their unpacked files. With no folder it
downloads to a cache, with checksums. Images are uint8, of shape (N, channels, height, width).
"""

import gzip
import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import torch
from torch import Tensor

from neural._data.sources import (
    DatasetError,
    Download,
    Folder,
    download,
    find,
    locate,
    members,
    reading,
)

__all__ = [
    "Corrupted",
    "DatasetError",
    "ReducedDatasetWarning",
    "Split",
    "cifar10",
    "cifar10_c",
    "mnist",
    "mnist_c",
]

_MNIST_SITES = (
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
)
_MNIST_SHA256 = {
    "t10k-images-idx3-ubyte": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1-ubyte": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    "train-images-idx3-ubyte": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1-ubyte": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
}
_MNIST_C = Download(
    "mnist_c.zip",
    "af9ee8c6a815870c7fdde5af84c7bf8db0bcfa1f41056db83871037fba70e493",
    ("https://zenodo.org/record/3239543/files/",),
)
_CIFAR = Download(
    "cifar-10-binary.tar.gz",
    "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
    ("https://www.cs.toronto.edu/~kriz/",),
)
_CIFAR_C = Download(
    "CIFAR-10-C.tar",
    "c72763e101c723b7c507b96205f7e938912a5d587376173b825850cf3cb876a7",
    ("https://zenodo.org/record/2535967/files/",),
)
_CORRUPTIONS, _SEVERITIES = 15, 5
# CIFAR-10-C's extra corruptions are for validation, and are not part of its mean.
_CIFAR_EXTRAS = ("gaussian_blur", "saturate", "spatter", "speckle_noise")
_CIFAR_RECORD = 1 + 3 * 32 * 32


class ReducedDatasetWarning(UserWarning):
    """A data set is smaller than the official one, so its figures are not comparable."""


class Split(NamedTuple):
    """Images and their labels, ready for `fit` and `evaluate`."""

    inputs: Tensor
    labels: Tensor


class Corrupted(NamedTuple):
    """One corruption of a test set. MNIST-C has a single severity, numbered 1."""

    name: str
    severity: int
    data: Split


def _warn_if_reduced(name: str, size: int, official: int, things: str = "images") -> None:
    if size < official:
        message = f"{name} has {size:,} {things}, and the official set has {official:,}"
        warnings.warn(message, ReducedDatasetWarning, stacklevel=3)


def _split(images: np.ndarray, labels: np.ndarray, name: object) -> Split:
    if not (len(images) and labels.shape == (len(images),) and labels.dtype.kind in "iu"):
        raise DatasetError(
            f"{name} has {len(images)} images, but {labels.dtype} labels of shape {labels.shape}",
            "Download the set again",
        )
    if labels.min() < 0 or labels.max() > 9:
        raise DatasetError(f"{name} has labels outside 0 to 9", "Download the set again")
    return Split(
        torch.from_numpy(np.require(images, requirements=["C", "W"])),
        torch.from_numpy(labels.astype(np.int64)),
    )


def _idx(folder: Folder, name: str, shape: tuple[int, ...]) -> tuple[np.ndarray, Path]:
    if folder is None:
        path = download(Download(f"{name}.gz", _MNIST_SHA256[name], _MNIST_SITES))
    elif found := find(Path(folder).expanduser(), name, f"{name}.gz", name.replace("-idx", ".idx")):
        path = found
    else:
        raise DatasetError(
            f"{folder} has no {name}.gz", "Put it there, or name no folder to download it"
        )
    with reading(path):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        magic, count, *sides = np.frombuffer(content, ">u4", 2 + len(shape)).tolist()
        if magic != 0x801 + len(shape) or tuple(sides) != shape:
            raise ValueError("its header is not MNIST's")
        return np.frombuffer(content, np.uint8, offset=8 + 4 * len(shape)).reshape(
            count, *shape
        ), path


def mnist(folder: Folder = None, *, train: bool = True) -> Split:
    """MNIST's training or test set, from the IDX files; torchvision's folder also works.

    Examples:
        >>> import neural
        >>> tuple(neural.datasets.mnist("data").inputs.shape[1:])
        (1, 28, 28)
    """
    prefix = "train" if train else "t10k"
    images, path = _idx(folder, f"{prefix}-images-idx3-ubyte", (28, 28))
    labels, _ = _idx(folder, f"{prefix}-labels-idx1-ubyte", ())
    _warn_if_reduced(
        f"MNIST's {'training' if train else 'test'} set", len(images), 60_000 if train else 10_000
    )
    return _split(images[:, None], labels, path)


def cifar10(folder: Folder = None, *, train: bool = True) -> Split:
    """CIFAR-10's training or test set, from its binary version.

    Examples:
        >>> import neural
        >>> tuple(neural.datasets.cifar10("data").inputs.shape[1:])
        (3, 32, 32)
    """
    source, batches = locate(folder, _CIFAR, "test_batch.bin"), {}
    pattern = "data_batch_?.bin" if train else "test_batch.bin"
    for path, name, file in members(source, lambda path: path.match(pattern)):
        with reading(name):
            batches[path.name] = np.frombuffer(file.read(), np.uint8).reshape(-1, _CIFAR_RECORD)
    if not batches:
        raise DatasetError(f"{source} has no {pattern}", f"Download {_CIFAR.name} again")
    records = np.concatenate([batches[name] for name in sorted(batches)])
    _warn_if_reduced(
        f"CIFAR-10's {'training' if train else 'test'} set",
        len(records),
        50_000 if train else 10_000,
    )
    return _split(records[:, 1:].reshape(-1, 3, 32, 32), records[:, 0], source)


def _array(name: str, file: IO[bytes], image: tuple[int, ...] = ()) -> np.ndarray:
    with reading(name):
        array = np.lib.format.read_array(io.BytesIO(file.read()), allow_pickle=False)
        if array.shape[1:] != image or (image and array.dtype != np.uint8):
            raise ValueError(f"it holds {array.dtype} of shape {array.shape}")
    return array.transpose(0, 3, 1, 2) if image else array


def _check_complete(name: str, source: Path, sizes: list[int], official: int) -> None:
    if not sizes:
        raise DatasetError(f"{source} holds no corruptions", f"Download {name} again")
    _warn_if_reduced(name, len(sizes), _CORRUPTIONS, "corruptions")
    _warn_if_reduced(name, min(sizes), official, "images for each corruption")


def mnist_c(folder: Folder = None) -> Iterator[Corrupted]:
    """MNIST-C's 15 corrupted test sets, read one at a time.

    Examples:
        >>> import neural
        >>> "fog" in [each.name for each in neural.datasets.mnist_c("data")]
        True
    """
    source, sizes = locate(folder, _MNIST_C, "*/test_images.npy"), []
    found = members(source, lambda path: path.name == "test_labels.npy")
    labels = {path.parent.name: _array(name, file) for path, name, file in found}
    for path, name, file in members(source, lambda path: path.name == "test_images.npy"):
        if (corruption := path.parent.name) == "identity":
            continue
        if corruption not in labels:
            raise DatasetError(f"{name} has no test_labels.npy beside it", "Download MNIST-C again")
        data = _split(_array(name, file, (28, 28, 1)), labels[corruption], name)
        sizes.append(len(data.labels))
        yield Corrupted(corruption, 1, data)
    _check_complete("MNIST-C", source, sizes, 10_000)


def cifar10_c(folder: Folder = None) -> Iterator[Corrupted]:
    """CIFAR-10-C's 15 corruptions at five severities, with one corruption in memory at a time.

    Examples:
        >>> import neural
        >>> sorted({each.severity for each in neural.datasets.cifar10_c("data")})
        [1, 2, 3, 4, 5]
    """
    source, sizes = locate(folder, _CIFAR_C, "labels.npy"), []
    found = [_array(*member[1:]) for member in members(source, lambda p: p.name == "labels.npy")]
    if len(found) != 1 or len(found[0]) % _SEVERITIES:
        raise DatasetError(
            f"{source} needs one labels.npy of five equal blocks", "Download it again"
        )
    others = ("labels", *_CIFAR_EXTRAS)
    for path, name, file in members(source, lambda p: p.suffix == ".npy" and p.stem not in others):
        images, labels = _split(_array(name, file, (32, 32, 3)), found[0], name)
        sizes.append(len(labels))
        blocks = zip(images.chunk(_SEVERITIES), labels.chunk(_SEVERITIES), strict=True)
        for severity, block in enumerate(blocks, 1):
            yield Corrupted(path.stem, severity, Split(*block))
    _check_complete("CIFAR-10-C", source, sizes, 50_000)
