"""The training and test data of a job, and its augmentation."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from deficiency import InputError
from neural import datasets
from neural._core.checks import check_choice
from neural._data.schema import Schema
from neural._data.user_files import MISSING, read_examples
from neural._experiments import pretrained
from neural._experiments.plan import BENCHMARKS, Job
from neural.datasets import Corrupted, Split


def split_off(data: Any, size: int, seed: int = 0) -> tuple[Split, Split]:
    """(the rest, a random part of `size` examples)."""
    if not 0 < size < len(data.labels):
        raise InputError(f"cannot hold out {size} of {len(data.labels)} examples")
    order = torch.randperm(len(data.labels), generator=torch.Generator().manual_seed(seed))
    rest, part = (Split(data.inputs[i], data.labels[i]) for i in (order[size:], order[:size]))
    return rest, part


def first(data: Split, size: int) -> Split:
    """The first `size` examples, or all for 0."""
    return Split(data.inputs[: size or None], data.labels[: size or None])


def own_file(job: Job, folder: Path | None) -> Path | None:
    return None if job.dataset in BENCHMARKS else (folder or Path()) / job.dataset


@lru_cache(maxsize=1)
def _benchmark(dataset: str, folder: Path | None) -> tuple[Split, Split]:
    load = datasets.cifar10 if dataset == "cifar10" else datasets.mnist
    return load(folder), load(folder, train=False)


def _seen(job: Job, data: Split) -> Split:
    """Images as the job's model takes them."""
    return (
        data._replace(inputs=pretrained.features(job.pretrained, data.inputs))
        if job.pretrained
        else data
    )


def corrupted_sets(job: Job, folder: Path | None) -> Iterator[Corrupted]:
    load = datasets.cifar10_c if job.dataset == "cifar10" else datasets.mnist_c
    for each in load(folder):
        yield each._replace(data=_seen(job, first(each.data, job.test_size)))


def splits(job: Job, folder: Path | None) -> tuple[Split, Split, Schema]:
    if (path := own_file(job, folder)) is None:
        train, test = _benchmark(job.dataset, folder)
        schema = Schema(
            [str(i) for i in range(1 + int(max(train.labels.max(), test.labels.max())))]
        )
    else:
        check_choice(job.missing or "drop", "missing", MISSING)
        check_choice(job.task or "regression", "task", ("classification", "regression"))
        columns: Any = {"use": job.use, "ignore": job.ignore, "categorical": job.categorical}
        label, task, missing = job.label or None, job.task or None, job.missing or None
        own = read_examples(path, label, task, missing=missing, **columns)
        train, test = split_off(own, len(own.inputs) // 5)
        schema = own.schema
    train = _seen(job, train)  # Whole, so that every split of it shares the stored features.
    if job.validation:
        train, test = split_off(train, job.validation)
    else:
        test = _seen(job, first(test, job.test_size))
    train, test = first(train, job.train_size), first(test, job.test_size)
    if job.dataset == "binary_mnist":
        # Training images are binarised afresh for each batch, and test images once.
        bits = torch.bernoulli(test.inputs / 255, generator=torch.Generator().manual_seed(0))
        return train._replace(inputs=train.inputs / 255), test._replace(inputs=bits), schema
    return train, test, schema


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
