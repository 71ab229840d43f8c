"""Tensors, arrays, Datasets and DataLoaders, as one stream of checked batches on a device."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, IterableDataset, TensorDataset

# Labels are None for unsupervised data.
Batch = tuple[Tensor, Tensor | None]


def as_tensor(values: Any, name: str) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach()
    try:
        return torch.from_numpy(np.require(np.asarray(values), requirements=["C", "W"]))
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be an array of numbers. Encode text as integers") from None


def check_finite(values: Tensor, name: str) -> None:
    if values.is_floating_point() and not values.isfinite().all():
        row = int((~values.isfinite()).nonzero()[0, 0])
        raise ValueError(f"{name}[{row}] holds NaN or infinity. Drop that row, or fill it in")


def class_labels(labels: Tensor, n_classes: int) -> Tensor:
    if labels.ndim != 1:
        raise ValueError(
            f"labels have shape {tuple(labels.shape)}. Give one class index for each input"
        )
    indices = labels.long()
    bad = (indices < 0) | (indices >= n_classes)
    if labels.is_floating_point():
        bad |= indices != labels
    if bad.any():
        row = int(bad.nonzero()[0, 0])
        raise ValueError(
            f"labels[{row}] is {labels[row].item()}, but the decoder has {n_classes} classes. "
            f"Labels must be whole numbers from 0 to {n_classes - 1}"
        )
    return indices


def _split(item: Any) -> Batch:
    if isinstance(item, dict):
        raise ValueError("data gives a dict. It must give pairs (inputs, labels)")
    if not isinstance(item, tuple | list):
        item = (item,)
    if len(item) not in (1, 2):
        raise ValueError(
            "data must be a pair (inputs, labels), an array of inputs, a Dataset or a DataLoader, "
            f"but it has {len(item)} parts"
        )
    inputs = as_tensor(item[0], "inputs")
    labels = as_tensor(item[1], "labels") if len(item) == 2 else None
    if inputs.ndim == 0 or len(inputs) == 0:
        raise ValueError("inputs is empty")
    if labels is not None and labels.shape[:1] != inputs.shape[:1]:
        raise ValueError(
            f"there are {len(inputs)} inputs, but labels have shape {tuple(labels.shape)}. "
            "Give one label for each input, and in a Dataset give each input as a tensor or array"
        )
    return inputs, labels


class Batches:
    """Arrays move to the device once, and batches are slices of them. Loaders are streamed."""

    def __init__(self, data: Any, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype
        self.n_classes: int | None = None
        self.floats_only = False
        self.stream: Any = None
        self.resident: Batch | None = None
        if type(data) is TensorDataset:
            data = data.tensors
        if isinstance(data, Dataset | DataLoader):
            self.stream = data
        else:
            self.resident = self._placed(_split(data))

    def expect_classes(self, n_classes: int | None) -> None:
        self.n_classes = n_classes
        if n_classes is not None and self.resident is not None and self.resident[1] is not None:
            self.resident = self.resident[0], class_labels(self.resident[1], n_classes)

    def _placed(self, batch: Batch) -> Batch:
        inputs, labels = batch
        check_finite(inputs, "inputs")
        if labels is not None:
            check_finite(labels, "labels")
            if self.n_classes is not None:
                labels = class_labels(labels, self.n_classes)
            labels = self._moved(labels)
        return self._moved(inputs), labels

    def _moved(self, values: Tensor) -> Tensor:
        dtype = self.dtype if values.is_floating_point() else values.dtype
        return values.to(self.device, dtype, non_blocking=self.device.type == "cuda")

    def as_model_input(self, inputs: Tensor) -> Tensor:
        """Bytes stay small until a batch is used. Wider integers may be an embedding's indices."""
        convert = self.floats_only or inputs.dtype in (torch.uint8, torch.bool)
        return inputs.to(self.dtype) if convert else inputs

    def as_targets(self, inputs: Tensor, labels: Tensor | None) -> Tensor:
        """Class indices as they are; otherwise the labels, or the inputs themselves, as floats."""
        targets = inputs if labels is None else labels
        return targets if self.n_classes else targets.to(self.dtype)

    def each(self, size: int, *, shuffle: bool = False, most: int | None = None) -> Iterator[Batch]:
        """Batches of `size`, or a DataLoader's own; `most` takes a subset of about that many."""
        if self.resident is None:
            yield from self._streamed(size, shuffle, most)
            return
        inputs, labels = self.resident
        if shuffle or (most is not None and most < len(inputs)):
            rows: Any = torch.randperm(len(inputs), device=self.device)[:most].split(size)
            if len(rows[-1]) == 1 < size:  # Batch normalisation cannot train on one example.
                rows = [*rows[:-2], torch.cat(rows[-2:])]
        else:
            rows = [slice(start, start + size) for start in range(0, len(inputs), size)]
        for chosen in rows:
            yield inputs[chosen], None if labels is None else labels[chosen]

    def _streamed(self, size: int, shuffle: bool, most: int | None) -> Iterator[Batch]:
        loader, seen = self.stream, 0
        if not isinstance(loader, DataLoader):
            shuffle = (shuffle or most is not None) and not isinstance(loader, IterableDataset)
            loader = DataLoader(loader, size, shuffle=shuffle)
        elif shuffle and loader.generator is not None:
            # A resumed run must shuffle as the unbroken one would have.
            loader.generator.manual_seed(torch.initial_seed())
        for item in loader:
            batch = self._placed(_split(item))
            yield batch
            seen += len(batch[0])
            if most is not None and seen >= most:
                return
        if not seen:
            raise ValueError("the data is empty")
