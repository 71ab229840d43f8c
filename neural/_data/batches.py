"""Arrays, Datasets and DataLoaders, as one stream of checked batches on a device."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, IterableDataset, TensorDataset

from neural._data.examples import Examples, Inputs, as_examples, mapped, tensors


class Batches:
    """Arrays move to the device once, and batches are slices of them. Loaders are streamed."""

    def __init__(self, data: Any, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype
        self.n_classes: int | None = None
        self.floats_only = False
        self.stream: Any = None
        self.resident: Examples | None = None
        self._checked: Callable[[Examples], Examples] | None = None
        if type(data) is TensorDataset:
            data = data.tensors
        if isinstance(data, Dataset | DataLoader):
            self.stream = data
            return
        examples = as_examples(data)
        if examples.weights is not None:
            if not examples.weights.any():
                raise ValueError("the weights are all zero")
            examples = examples._replace(weights=examples.weights / examples.weights.mean())
        self.resident = mapped(self._moved, examples)

    def expect(self, checked: Callable[[Examples], Examples]) -> None:
        """Pass all examples through `checked`: arrays now, and a stream as it is read."""
        self._checked = checked
        if self.resident is not None:
            self.resident = mapped(self._moved, checked(self.resident))

    def _moved(self, values: Tensor) -> Tensor:
        dtype = self.dtype if values.is_floating_point() else values.dtype
        return values.to(self.device, dtype, non_blocking=self.device.type == "cuda")

    def as_model_input(self, inputs: Inputs) -> Inputs:
        """Bytes stay small until a batch is used. Wider integers may be an embedding's indices."""

        def converted(part: Tensor) -> Tensor:
            # Among several inputs, a boolean one is usually a mask.
            small = part.dtype == torch.uint8 or (part.dtype == torch.bool and part is inputs)
            return part.to(self.dtype) if small or self.floats_only else part

        return mapped(converted, inputs)

    def as_targets(self, inputs: Inputs, labels: Tensor | None) -> Tensor:
        """Classes as they are; otherwise the labels, or the inputs themselves, as floats."""
        targets = inputs if labels is None else labels
        return targets if self.n_classes else targets.to(self.dtype)

    def each(
        self, size: int, *, shuffle: bool = False, most: int | None = None
    ) -> Iterator[Examples]:
        """Batches of `size`, or a DataLoader's own; `most` takes a subset of about that many."""
        if self.resident is None:
            batches = self._streamed(size, shuffle, most)
            return _without_a_last_single(batches) if shuffle else batches
        count = self.resident.size
        if shuffle or (most is not None and most < count):
            rows = torch.randperm(count, device=self.device)[:most].split(size)
            return _without_a_last_single(map(self.resident.rows, rows))
        return (self.resident.rows(slice(i, i + size)) for i in range(0, count, size))

    def _streamed(self, size: int, shuffle: bool, most: int | None) -> Iterator[Examples]:
        loader, seen = self.stream, 0
        if not isinstance(loader, DataLoader):
            shuffle = (shuffle or most is not None) and not isinstance(loader, IterableDataset)
            loader = DataLoader(loader, size, shuffle=shuffle)
        elif shuffle and loader.generator is not None:
            # A resumed run must shuffle as the unbroken one would have.
            loader.generator.manual_seed(torch.initial_seed())
        for item in loader:
            if isinstance(item, tuple | list) and len(item) > 2:
                # A third part is as often an index as a weight.
                raise ValueError(f"the data gives {len(item)} parts. It must give (inputs, labels)")
            batch = as_examples(item, collated=True)
            yield mapped(self._moved, self._checked(batch) if self._checked else batch)
            seen += batch.size
            if most is not None and seen >= most:
                return
        if not seen:
            raise ValueError("the data is empty")


def _without_a_last_single(batches: Iterator[Examples]) -> Iterator[Examples]:
    """Batch normalisation cannot train on one example, so it joins the batch before it."""
    waiting = next(batches)
    for batch in batches:
        shapes = [[part.shape[1:] for part in tensors(each)] for each in (waiting, batch)]
        if batch.size == 1 < waiting.size and shapes[0] == shapes[1]:
            waiting = mapped(lambda *parts: torch.cat(parts), waiting, batch)
        else:
            yield waiting
            waiting = batch
    yield waiting
