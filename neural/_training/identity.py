"""What makes two runs the same run, so that one may go on from the other's checkpoint."""

import json
import zlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from neural._batches import Batches
from neural._examples import Examples, tensors
from neural._runtime import seeded
from neural._training.settings import DEFAULTS

_STREAMED = 10_000


def checksum(named: dict[str, Tensor], text: str = "") -> str:
    total = zlib.crc32(text.encode())
    for name in sorted(named):
        tensor = named[name].cpu().contiguous()
        total = zlib.crc32(f"{name}{tuple(tensor.shape)}{tensor.dtype}".encode(), total)
        total = zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data, total)
    return f"{total:08x}"


def array_checksum(examples: Examples | None, text: str = "") -> str:
    return checksum({str(i): part for i, part in enumerate(tensors(examples))}, text)


def stream_checksums(batches: Batches | None) -> dict[str, str]:
    """Of a sample of a stream's inputs and labels, less any that differ between two readings."""
    if batches is None or batches.stream is None:
        return {}

    def read() -> dict[str, str]:
        sums = {"inputs": "", "labels": ""}
        with seeded(batches.device, 0):
            for batch in batches.each(100, shuffle=True, most=_STREAMED):
                sums = {k: array_checksum(getattr(batch, k), text) for k, text in sums.items()}
        return sums

    return {f"the checksum of the {k}": v for k, v in sorted(read().items() & read().items())}


def _differences(old: Any, new: Any, name: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        # What only one side records, as an older release may not, cannot be compared.
        for key in (key for key in old if key in new):
            yield from _differences(old[key], new[key], key)
    elif old != new and json.dumps(old) != json.dumps(new):  # NaN equals itself only as text.
        yield f"{name} was {old!r} and is now {new!r}"


def changes(stored: dict[str, Any], config: dict[str, Any]) -> list[str]:
    """How `config` differs from a stored one, other than by going on for more epochs."""
    old, new = DEFAULTS | stored.get("settings", {}), dict(config["settings"])
    if new["epochs"] > old.get("epochs", new["epochs"]):
        new["epochs"] = old["epochs"]
        if isinstance(new["beta"], list):
            new["beta"] = new["beta"][: old["epochs"]]
    found = list(_differences(stored | {"settings": old}, config | {"settings": new}))
    if stored.get("weights", {}).keys() != config["weights"].keys():
        found.append("the model's weights have other names")
    return found
