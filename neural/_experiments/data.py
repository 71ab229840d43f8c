"""The training and test data of a job, and its augmentation."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

import torch
from torch import Tensor

from neural import datasets
from neural._experiments.plan import BENCHMARKS, Job
from neural._own_data import read_examples
from neural.datasets import Split


def split_off(data: Split, size: int, seed: int = 0) -> tuple[Split, Split]:
    """(the rest, a random part of `size` examples)."""
    if not 0 < size < len(data.labels):
        raise ValueError(f"cannot hold out {size} of {len(data.labels)} examples")
    order = torch.randperm(len(data.labels), generator=torch.Generator().manual_seed(seed))
    rest, part = (Split(data.inputs[i], data.labels[i]) for i in (order[size:], order[:size]))
    return rest, part


def first(data: Split, size: int) -> Split:
    """The first `size` examples, or all for 0."""
    return Split(data.inputs[: size or None], data.labels[: size or None])


@lru_cache(maxsize=1)
def _whole(dataset: str, folder: Path | None) -> tuple[Split, Split]:
    if dataset not in BENCHMARKS:
        data = read_examples(Path(dataset) if folder is None else folder / dataset)[0]
        return split_off(data, len(data.labels) // 5)
    load = datasets.cifar10 if dataset == "cifar10" else datasets.mnist
    return load(folder), load(folder, train=False)


def splits(job: Job, folder: Path | None) -> tuple[Split, Split]:
    train, test = _whole(job.dataset, folder)
    if job.validation:
        train, test = split_off(train, job.validation)
    train, test = first(train, job.train_size), first(test, job.test_size)
    if job.dataset == "binary_mnist":
        # Training images are binarised afresh for each batch, and test images once.
        bits = torch.bernoulli(test.inputs / 255, generator=torch.Generator().manual_seed(0))
        return train._replace(inputs=train.inputs / 255), test._replace(inputs=bits)
    return train, test


def _jittered(images: Tensor, flip_chance: float) -> Tensor:
    count, channels, height, width = images.shape
    shift = height // 8
    padded = torch.nn.functional.pad(images, (shift,) * 4, mode="reflect")
    top, left = torch.randint(2 * shift + 1, (2, count, 1), device=images.device)
    rows = top + torch.arange(height, device=images.device)
    columns = left + torch.arange(width, device=images.device)
    columns = torch.where(
        torch.rand(count, 1, device=images.device) < flip_chance, columns.flip(1), columns
    )
    padded = padded.gather(2, rows[:, None, :, None].expand(-1, channels, -1, padded.shape[3]))
    return padded.gather(3, columns[:, None, None, :].expand(-1, channels, height, -1))


def augmentation(job: Job) -> Callable[[Tensor], Tensor] | None:
    if job.dataset == "binary_mnist":
        return torch.bernoulli
    flip_chance = 0.0 if job.dataset == "mnist" else 0.5
    return partial(_jittered, flip_chance=flip_chance) if job.augment else None
