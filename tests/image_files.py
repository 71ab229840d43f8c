"""Small made-up image sets in the official layouts. Each class has a bright row of its own."""

import gzip
import io
import tarfile
import zipfile

import numpy as np


def images(size, shape, seed=0):
    random, labels = np.random.default_rng(seed), np.arange(size, dtype=np.uint8) % 10
    pixels = random.integers(0, 60, (size, *shape), dtype=np.uint8)
    pixels[np.arange(size), 2 * labels + 3] = 255
    return pixels, labels


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def write_tar(path, files):
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))


def write_all(folder):
    for prefix, size in (("train", 300), ("t10k", 50)):
        for kind, array in zip(("images-idx3", "labels-idx1"), images(size, (28, 28)), strict=True):
            header = np.array([0x800 + array.ndim, *array.shape], ">u4").tobytes()
            (folder / f"{prefix}-{kind}-ubyte.gz").write_bytes(
                gzip.compress(header + array.tobytes())
            )
    with zipfile.ZipFile(folder / "mnist_c.zip", "w") as archive:
        for seed, name in enumerate(("identity", "fog", "rotate")):
            pixels, labels = images(50, (28, 28, 1), seed)
            archive.writestr(f"mnist_c/{name}/test_images.npy", npy(pixels))
            archive.writestr(f"mnist_c/{name}/test_labels.npy", npy(labels.astype(np.int32)))
    pixels, labels = images(100, (32, 32, 3))
    records = np.hstack([labels[:, None], pixels.transpose(0, 3, 1, 2).reshape(100, -1)]).tobytes()
    batches = {
        f"cifar-10-batches-bin/{name}.bin": records for name in ("data_batch_1", "test_batch")
    }
    write_tar(folder / "cifar-10-binary.tar.gz", batches)
    arrays = {"fog": pixels, "labels": labels, "saturate": pixels, "snow": pixels}
    write_tar(folder / "CIFAR-10-C.tar", {f"CIFAR-10-C/{n}.npy": npy(a) for n, a in arrays.items()})
