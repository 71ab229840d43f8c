"""A user's own file, an .npz or a table with one example a line, as a model's examples."""

import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

import deficiency as dfc
from neural._data.examples import as_tensor, check_finite
from neural._data.resolution import warn_if_unresolved
from neural._data.schema import Schema, categories_of, sorted_names, text_of
from neural._data.sources import reading

_NAMES = (
    ("inputs", "labels"),
    ("x", "y"),
    ("X", "y"),
    ("X", "Y"),
    ("images", "labels"),
    ("arr_0", "arr_1"),
)
_LABEL_NAMES = ("label", "labels", "class", "target", "y")
# This many distinct labels are classes, whatever they look like. More must each recur.
_FEW_CLASSES, _LEAST_CLASS_SIZE = 20, 5


class OwnData(NamedTuple):
    """`labels` is None if the file has none. `identifiers` are the columns that name lines."""

    inputs: Tensor
    labels: Tensor | None
    schema: Schema
    identifiers: pd.DataFrame
    left_out: list[str]

    def account(self) -> dict[str, Any]:
        schema = self.schema
        return {
            "examples": len(self.inputs),
            "features": schema.features or list(self.inputs.shape[1:]),
            "categorical": list(schema.categories),
            "label": schema.label,
            "classes": schema.classes,
            "left_out": self.left_out,
        }


def _npz(path: Path, part: str) -> tuple[Tensor, np.ndarray | None]:
    remedy = "Save it with numpy.savez, from arrays of numbers or of text (astype(str))"
    with reading(path, remedy, "cannot be read"), path.open("rb") as stream:
        file = np.lib.npyio.NpzFile(stream, allow_pickle=False)
        pairs = [(x + ending, y + ending) for ending in ("", f"_{part}") for x, y in _NAMES]
        found = [pair for pair in sorted(pairs, key=lambda p: p[1] not in file) if pair[0] in file]
        values, labels = (file[found[0][0]], file.get(found[0][1])) if found else (None, None)
    if values is None:
        raise ValueError(f"{path} holds {', '.join(file.files)}. Name its arrays x and y")
    inputs = as_tensor(values, f"{path}: inputs")
    if part == "train":
        warn_if_unresolved(inputs, "an input")
    inputs = inputs if inputs.dtype == torch.uint8 else inputs.float()
    return inputs[:, None] if inputs.ndim == 1 else inputs, labels


def _label_column(path: Path, names: list[str], label: str | None) -> str:
    if label is None:
        lowered = {name.lower(): name for name in names}
        label = next((lowered[name] for name in _LABEL_NAMES if name in lowered), names[-1])
        warnings.warn(f"took the classes from column {label!r}; choose with `label`", stacklevel=2)
    if label not in names:
        raise ValueError(f"{path} has no column {label!r}. Its last is {names[-1]!r}")
    return label


def _frame(path: Path, text: pd.DataFrame, numeric: list[str], options: Any) -> pd.DataFrame:
    others = [name for name in text.columns if name not in numeric]
    return dfc.read_records(path, text=others, keep_row_numbers=True, **options)


def _check_filled(path: Path, text: pd.DataFrame, names: list[str]) -> None:
    for name in names:
        if (blank := text[name] == "").any():
            raise ValueError(
                f"{path}: line {blank.idxmax()} has no {name!r}: it is missing. "
                "Fill it in, or drop the line"
            )


def _are_classes(path: Path, names: list[str], numeric: bool, task: str | None) -> bool:
    counts = Counter(names)
    if "nan" in counts:
        raise ValueError(f"{path}: label {names.index('nan')} is NaN. Label it, or drop it")
    if len(counts) < 2:
        raise ValueError(f"{path} has one label only. For a table, name the column with `label`")
    if task is not None or len(counts) <= _FEW_CLASSES:
        return task != "regression"
    if numeric and not all(name.removeprefix("-").isdecimal() for name in counts):
        return False
    numbered = any(set(counts) == {str(i + start) for i in range(len(counts))} for start in (0, 1))
    if (numbered and len(names) >= _LEAST_CLASS_SIZE * len(counts)) or (
        not numeric and len(names) >= 2 * len(counts)
    ):
        return True
    raise ValueError(
        f"{path} has {len(counts)} distinct labels in {len(names)} examples, so they may not be "
        "classes. Give `task`='regression' or `task`='classification', or another `label`"
    )


def _indices(path: Path, names: list[str], classes: list[str]) -> Tensor:
    index = {text_of(name): i for i, name in enumerate(classes)}
    if unknown := set(names) - set(index):
        raise ValueError(f"{path} has the label {min(unknown)!r}, which the training data lacks")
    return torch.tensor([index[name] for name in names])


def _label_names(path: Path, labels: Any, size: int) -> list[str]:
    if np.shape(labels) not in ((size,), (size, 1)) or not size:
        found = "no labels" if labels is None else f"labels of shape {np.shape(labels)}"
        raise ValueError(f"{path} has {size} inputs and {found}. It needs one label for each")
    return [text_of(value) for value in np.asarray(labels).ravel().tolist()]


def _classes(path: Path, labels: Any, size: int, numeric: bool, task: str | None) -> Any:
    names = _label_names(path, labels, size)
    if not _are_classes(path, names, numeric, task):
        return None
    if "NA" in names:
        warnings.warn("took 'NA' as a class; drop those lines if it means missing", stacklevel=2)
    return sorted_names(names)


def _finished(path: Path, inputs: Tensor, labels: Any, schema: Schema, *rest: Any) -> OwnData:
    if not inputs.numel():
        raise ValueError(f"{path} has no features")
    check_finite(inputs, f"{path}: inputs")
    if labels is not None:
        names = _label_names(path, labels, len(inputs))
        if schema.classes is None:
            labels = as_tensor(labels, f"{path}: labels").double().reshape(-1, 1)
            warn_if_unresolved(labels, "the target")
            labels = labels.float()
        else:
            labels = _indices(path, names, schema.classes)
    return OwnData(inputs, labels, schema, *rest)


def _from_table(
    path: Path, text: pd.DataFrame, schema: Schema, options: Any, training: bool = False
) -> OwnData:
    features, read = schema.features or [], text.attrs["read"]
    if missing := [name for name in features if name not in text.columns]:
        raise ValueError(f"{path} has no column {missing[0]!r}, which the model was trained on")
    used = [name for name in (*features, schema.label) if name is not None and name in text.columns]
    labelled = schema.label in used and (text[schema.label] != "").any()  # Else it is to predict.
    used = used if labelled else features
    _check_filled(path, text, used)
    as_text = [*schema.categories, *([schema.label] if schema.classes else [])]
    frame = _frame(path, text, [name for name in used if name not in as_text], options)
    unused = [name for name in text.columns if name not in used]
    identifiers = text[[n for n in unused if n in read["identifiers"] or text[n].is_unique]]
    left_out = read["left_out"] + [f"column {name!r}" for name in unused]
    inputs = schema.encode(frame, training=training).float()
    labels = frame[schema.label] if labelled else None
    return _finished(path, inputs, labels, schema, identifiers, left_out)


def _is_npz(path: Path) -> bool:
    if path.suffix.lower() == ".npy":
        raise ValueError(f"{path} is a single array. Save inputs and labels as x and y in an .npz")
    return path.suffix.lower() == ".npz"


def _features(
    text: pd.DataFrame, label: str, use: Sequence[str] = (), ignore: Sequence[str] = ()
) -> list[str]:
    """Every column but the label and those that name the lines, unless the user says otherwise."""
    if absent := [name for name in (*use, *ignore) if name not in text.columns]:
        raise ValueError(f"there is no column {absent[0]!r} to use or ignore")
    unused = {*text.attrs["read"]["identifiers"]} - {*use} | {label, *ignore}
    return [name for name in text.columns if name not in unused]


def read_unseen(path: Path, schema: Schema, **options: Any) -> OwnData:
    """Inputs, and labels if there are any, with columns and classes matched by name."""
    if _is_npz(path):
        return _finished(path, *_npz(path, "test"), schema, pd.DataFrame(), [])
    text = dfc.read_records(path, text=None, keep_row_numbers=True, **options)
    if schema.features is None:
        warnings.warn("the run stores no column names, so they are taken in order", stacklevel=2)
        label = _label_column(path, list(text.columns), None)
        schema = Schema(schema.classes, _features(text, label), label)
    return _from_table(path, text, schema, options)


def read_examples(
    path: Path,
    label: str | None = None,
    task: str | None = None,
    *,
    use: Sequence[str] = (),
    ignore: Sequence[str] = (),
    **options: Any,
) -> OwnData:
    """Training examples, with the schema for reading more like them."""
    if _is_npz(path):
        if use or ignore:
            raise ValueError(f"{path} has no named columns for `use` or `ignore`")
        inputs, labels = _npz(path, "train")
        numeric = labels is not None and labels.dtype.kind in "iuf"
        schema = Schema(_classes(path, labels, len(inputs), numeric, task))
        return _finished(path, inputs, labels, schema, pd.DataFrame(), [])
    text = dfc.read_records(path, text=None, keep_row_numbers=True, **options)
    label, wordy = _label_column(path, list(text.columns), label), text.attrs["read"]["text"]
    _check_filled(path, text, [label])
    classes = _classes(path, text[label], len(text), label not in wordy, task)
    features = _features(text, label, use, ignore)
    categories = {name: categories_of(name, text[name]) for name in features if name in wordy}
    schema = Schema(classes, features, label, categories)
    return _from_table(path, text, schema, options, training=True)
