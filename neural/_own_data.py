"""A user's own labelled data, from .npz or from a table with one example a line."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

import deficiency as dfc
from neural._batches import as_tensor, check_finite
from neural._sources import reading
from neural.datasets import Split

_NAMES = (
    ("inputs", "labels"),
    ("x", "y"),
    ("X", "y"),
    ("X", "Y"),
    ("images", "labels"),
    ("arr_0", "arr_1"),
)
_LABEL_NAMES = ("label", "labels", "class", "target", "y")


class Schema(NamedTuple):
    """How a file's columns and labels map to the model's. `features` is None for .npz."""

    classes: list[str]
    features: list[str] | None
    label: str | None


def _npz(path: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    remedy = "Save it with numpy.savez, from arrays of numbers or strings"
    with reading(path, remedy), path.open("rb") as stream:
        file = np.lib.npyio.NpzFile(stream, allow_pickle=False)
        for ending in ("", f"_{part}"):
            for x, y in _NAMES:
                if x + ending in file and y + ending in file:
                    return file[x + ending], file[y + ending]
        found = ", ".join(file.files)
    raise ValueError(f"{path} holds {found}. Name its arrays x and y, or inputs and labels")


def _name(label: Any) -> str:
    """The text of a class, the same for 1, 1.0 and "1.0"."""
    text = label.decode() if isinstance(label, bytes) else str(label)
    whole, _, decimals = text.replace(",", ".").partition(".")
    return whole if decimals and not decimals.strip("0") and whole.lstrip("-").isdecimal() else text


def _table(path: Path, label: str | None, options: dict[str, Any]) -> tuple[Any, Any]:
    if label is None:
        names = dfc.read_records(path, text=None, **options).columns
        label = next((name for name in names if name.lower() in _LABEL_NAMES), names[-1])
    frame = dfc.read_records(path, text=[label], **options)
    if (empty := frame[label] == "").any():
        raise ValueError(f"{path}: line {empty.idxmax()} has no {label!r}. Label it, or drop it")
    return frame.drop(columns=label), frame[label]


def read_examples(
    path: Path, schema: Schema | None = None, label: str | None = None, **options: Any
) -> tuple[Split, Schema]:
    """Examples with class indices. A `schema` from training matches columns and classes by name."""
    features = None
    if path.suffix.lower() == ".npz":
        values, labels = _npz(path, "train" if schema is None else "test")
    else:
        frame, labels = _table(path, label or (schema.label if schema else None), options)
        features = (schema and schema.features) or list(frame.columns)
        if missing := [name for name in features if name not in frame]:
            raise ValueError(f"{path} has no column {missing[0]!r}, which the model was trained on")
        values, label = frame[features].to_numpy(), labels.name
    inputs = as_tensor(values, f"{path}: inputs")
    inputs = inputs if inputs.dtype == torch.uint8 else inputs.float()
    inputs = inputs[:, None] if inputs.ndim == 1 else inputs
    check_finite(inputs, f"{path}: inputs")
    if np.shape(labels) not in ((len(inputs),), (len(inputs), 1)) or inputs.numel() == 0:
        raise ValueError(
            f"{path} has inputs of shape {tuple(inputs.shape)} and labels of shape "
            f"{np.shape(labels)}. It needs features and one label for each example"
        )
    names = [_name(value) for value in np.asarray(labels).ravel().tolist()]
    if schema is None:
        schema = Schema(_classes(path, names), features, label)
    index = {name: i for i, name in enumerate(schema.classes)}
    if unknown := set(names) - set(index):
        raise ValueError(f"{path} has the label {min(unknown)!r}, which the training data lacks")
    return Split(inputs, torch.tensor([index[name] for name in names])), schema


def _classes(path: Path, names: list[str]) -> list[str]:
    classes = sorted(set(names), key=lambda name: (len(name) if name.isdecimal() else 0, name))
    if "nan" in classes:
        raise ValueError(f"{path}: label {names.index('nan')} is NaN. Label it, or drop it")
    if len(classes) < 2 or len(classes) > max(20, len(names) // 2):
        raise ValueError(
            f"{path} has {len(classes)} distinct labels in {len(names)} examples, so they are not "
            "classes. For a table, name the column of classes with `label`"
        )
    return classes
