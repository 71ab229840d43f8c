"""The training and test data of a job, and its augmentation."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from neural import datasets
from neural._core.checks import check_choice
from neural._data.holdout import as_table, split_rows
from neural._data.schema import Schema
from neural._data.user_files import MISSING, read_examples
from neural._experiments import pretrained
from neural._experiments.plan import Job
from neural.datasets import Corrupted, Split


class Source(NamedTuple):
    """A data set. One with no labels is of grey images, which are shown as random bits."""

    load: Callable[..., Split] | None = None
    corrupted: Callable[..., Iterable[Corrupted]] = datasets.mnist_c
    has_labels: bool = True
    flip_chance: float = 0.5


_BENCHMARKS = {
    "mnist": Source(datasets.mnist, flip_chance=0),
    "binary_mnist": Source(datasets.mnist, has_labels=False),
    "cifar10": Source(datasets.cifar10, datasets.cifar10_c),
}


def source(job: Job) -> Source:
    return _BENCHMARKS.get(job.dataset, Source())


def first(data: Split, size: int) -> Split:
    """The first `size` examples, or all for 0."""
    return Split(data.inputs[: size or None], data.labels[: size or None])


def own_file(job: Job, folder: Path | None) -> Path | None:
    return None if source(job).load else (folder or Path()) / job.dataset


@lru_cache(maxsize=1)
def _benchmark(load: Callable[..., Split], folder: Path | None) -> tuple[Split, Split]:
    return load(folder), load(folder, train=False)


def _seen(job: Job, data: Split) -> Split:
    """Images as the job's model takes them."""
    return (
        data._replace(inputs=pretrained.features(job.pretrained, data.inputs))
        if job.pretrained
        else data
    )


def corrupted_sets(job: Job, folder: Path | None) -> Iterator[Corrupted]:
    for each in source(job).corrupted(folder):
        yield each._replace(data=_seen(job, first(each.data, job.test_size)))


def _divided(job: Job, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """A fifth of the user's own file is the test set."""
    train, test = split_rows(table, len(table) // 5)
    if job.validation:
        train, test = (train[rows] for rows in split_rows(table.iloc[train], job.validation))
    return train[: job.train_size or None], test


def splits(job: Job, folder: Path | None) -> tuple[Split, Split, Schema]:
    if (path := own_file(job, folder)) is None:
        images, test = _benchmark(source(job).load, folder)
        n_classes = 1 + int(max(images.labels.max(), test.labels.max()))
        schema = Schema([str(i) for i in range(n_classes)])
        train = _seen(job, images)  # Whole, so that every split of it shares the stored features.
        if job.validation:
            parts = split_rows(as_table(*images), job.validation)
            train, test = [Split(train.inputs[rows], train.labels[rows]) for rows in parts]
        else:
            test = _seen(job, first(test, job.test_size))
    else:
        check_choice(job.missing or "drop", "missing", MISSING)
        check_choice(job.task or "regression", "task", ("classification", "regression"))
        columns: Any = {"use": job.use, "ignore": job.ignore, "categorical": job.categorical}
        label, task, missing = job.label or None, job.task or None, job.missing or None
        divide = partial(_divided, job)
        own, *chosen = read_examples(path, divide, label, task, missing=missing, **columns)
        (train, test), schema = (_seen(job, Split(*own.rows(rows))) for rows in chosen), own.schema
    train, test = first(train, job.train_size), first(test, job.test_size)
    if not source(job).has_labels:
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
    if not source(job).has_labels:
        return torch.bernoulli
    return partial(_jittered, flip_chance=source(job).flip_chance) if job.augment else None
