"""A user's own labelled data, from .npz or from a table with one example a line."""

import re
import warnings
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


def _npz(path: Path, part: str) -> tuple[np.ndarray, np.ndarray | None]:
    remedy = "Save it with numpy.savez, from arrays of numbers or of text (astype(str))"
    with reading(path, remedy, "cannot be read"), path.open("rb") as stream:
        file = np.lib.npyio.NpzFile(stream, allow_pickle=False)
        pairs = [(x + ending, y + ending) for ending in ("", f"_{part}") for x, y in _NAMES]
        for x, y in sorted(pairs, key=lambda pair: pair[1] not in file):
            if x in file:
                return file[x], file.get(y)
    raise ValueError(f"{path} holds {', '.join(file.files)}. Name its arrays x and y")


def _name(label: Any) -> str:
    """The text of a class, the same for 1, 1.0 and "1.00e+00"."""
    text = label.decode() if isinstance(label, bytes) else str(label)
    if re.fullmatch(r"-?\d+[.,]\d+(e[+-]\d\d)?", text):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else text
    return text


def _table(
    path: Path, label: str | None, features: list[str] | None, options: dict[str, Any]
) -> tuple[Any, Any]:
    names = list(dfc.read_records(path, text=None, **options).columns)
    if missing := [name for name in features or () if name not in names]:
        raise ValueError(f"{path} has no column {missing[0]!r}, which the model was trained on")
    if label is None:
        lowered = {name.lower(): name for name in names}
        label = next((lowered[name] for name in _LABEL_NAMES if name in lowered), names[-1])
        warnings.warn(f"took the classes from column {label!r}; choose with `label`", stacklevel=2)
    if features is None:
        identifiers = [name for name in names if name.lower() == "id" and name != label]
        features = [name for name in names if name not in (label, *identifiers)]
        if identifiers:
            warnings.warn(f"left out column {identifiers[0]!r}", stacklevel=2)
        if label not in names:
            raise ValueError(f"{path} has no column {label!r}. Its last is {names[-1]!r}")
    frame = dfc.read_records(path, text=[name for name in names if name not in features], **options)
    if label in frame and (empty := frame[label] == "").any():
        raise ValueError(f"{path}: line {empty.idxmax()} has no {label!r}. Label it, or drop it")
    return frame[features], frame.get(label)


def _read(
    path: Path, schema: Schema | None, label: str | None, options: dict[str, Any]
) -> tuple[torch.Tensor, Any, list[str] | None]:
    """(inputs, labels or None, the names of the features)."""
    features = None
    if path.suffix.lower() == ".npy":
        raise ValueError(f"{path} is a single array. Save inputs and labels as x and y in an .npz")
    if path.suffix.lower() == ".npz":
        values, labels = _npz(path, "train" if schema is None else "test")
    else:
        known = (schema.label, schema.features) if schema else (label, None)
        values, labels = _table(path, *known, options)
        features = list(values.columns)
    inputs = as_tensor(values, f"{path}: inputs")
    inputs = inputs if inputs.dtype == torch.uint8 else inputs.float()
    check_finite(inputs, f"{path}: inputs")
    return inputs[:, None] if inputs.ndim == 1 else inputs, labels, features


def read_unseen(
    path: Path, schema: Schema, **options: Any
) -> tuple[torch.Tensor, torch.Tensor | None]:
    """Inputs, and labels if there are any, with columns and classes matched by name."""
    inputs, labels, _ = _read(path, schema, None, options)
    return inputs, None if labels is None else _indices(path, _names(path, inputs, labels), schema)


def read_examples(path: Path, label: str | None = None, **options: Any) -> tuple[Split, Schema]:
    """Training examples with class indices, and the schema for reading more like them."""
    inputs, labels, features = _read(path, None, label, options)
    names = _names(path, inputs, labels)
    schema = Schema(_classes(path, names), features, getattr(labels, "name", None))
    return Split(inputs, _indices(path, names, schema)), schema


def _names(path: Path, inputs: torch.Tensor, labels: Any) -> list[str]:
    if np.shape(labels) not in ((len(inputs),), (len(inputs), 1)) or inputs.numel() == 0:
        found = "no labels" if labels is None else f"labels of shape {np.shape(labels)}"
        raise ValueError(
            f"{path} has inputs of shape {tuple(inputs.shape)} and {found}. "
            "It needs features, and one label for each example"
        )
    return [_name(value) for value in np.asarray(labels).ravel().tolist()]


def _indices(path: Path, names: list[str], schema: Schema) -> torch.Tensor:
    index = {name: i for i, name in enumerate(schema.classes)}
    if unknown := set(names) - set(index):
        raise ValueError(f"{path} has the label {min(unknown)!r}, which the training data lacks")
    return torch.tensor([index[name] for name in names])


def _classes(path: Path, names: list[str]) -> list[str]:
    classes = sorted(set(names), key=lambda name: (len(name) if name.isdecimal() else 0, name))
    if "nan" in classes:
        raise ValueError(f"{path}: label {names.index('nan')} is NaN. Label it, or drop it")
    if len(classes) < 2 or len(classes) > max(20, len(names) // 2):
        raise ValueError(
            f"{path} has {len(classes)} distinct labels in {len(names)} examples, so they are not "
            "classes. For a table, name the column of classes with `label`"
        )
    if "NA" in classes:
        warnings.warn("took 'NA' as a class; drop those lines if it means missing", stacklevel=2)
    return classes
