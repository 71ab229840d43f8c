"""How a table's columns and classes map to a model's inputs and outputs, by name."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from neural._data.resolution import warn_if_unresolved

# Up to this many distinct texts such as "18-24" or "1st" are ordinary categories.
_FEW_CATEGORIES = 20
_NUMBER_IN_TEXT = re.compile(r"\D{0,4}[\d.,\s]+\D{0,4}")


def text_of(label: Any) -> str:
    """The text of a class or category: the same for 1, 1.0 and "1.00e+00", and for TRUE."""
    text = label.decode() if isinstance(label, bytes) else str(label)
    if re.fullmatch(r"-?\d+[.,]\d+(e[+-]\d\d)?", text):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else text
    return text.title() if text.lower() in ("true", "false") else text


def sorted_names(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=lambda name: (len(name) if name.isdecimal() else 0, name))


def categories_of(name: str, column: pd.Series) -> list[str]:
    known = sorted_names(map(text_of, column.unique()))
    numbers = [text for text in known if _NUMBER_IN_TEXT.fullmatch(text)]
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    if len(numbers) > max(_FEW_CATEGORIES, len(known) / 2) and not declared:
        culprit = next((text for text in known if re.search(r"[^-\d.]", text)), known[0])
        warnings.warn(
            f"column {name!r} holds text, such as {culprit!r}, so it became {len(known)} "
            "categories. If it is a quantity, write it as plain numbers",
            stacklevel=2,
        )
    return known


def has_names(inputs: Any) -> bool:
    """Whether this is a DataFrame whose columns are named, and not just numbered."""
    return isinstance(inputs, pd.DataFrame) and all(isinstance(n, str) for n in inputs.columns)


def _is_categorical(name: str, column: pd.Series) -> bool:
    if column.dtype.kind in "mMc":
        raise ValueError(f"column {name!r} holds {column.dtype}. Turn it into real numbers")
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    return column.dtype.kind not in "biuf" and any(isinstance(v, str | bytes) for v in column)


def _check_complete(frame: pd.DataFrame) -> None:
    if frame.columns.has_duplicates:
        raise ValueError(f"two columns are named {frame.columns[frame.columns.duplicated()][0]!r}")
    rows, columns = frame.isna().to_numpy().nonzero()
    if len(rows):
        raise ValueError(
            f"column {frame.columns[columns[0]]!r} has a missing value (NaN) in row "
            f"{frame.index[rows[0]]}. Fill it in, or drop the row"
        )


@dataclass(frozen=True)
class Schema:
    """It holds plain values, so that a run folder can store it.

    Attributes:
        classes: The name of each of the decoder's classes; None for a continuous target.
        features: The columns, or None for arrays.
        label: The column of targets.
        categories: The values of each categorical column. They follow the numbers, one-hot.
    """

    classes: list[str] | None = None
    features: list[str] | None = None
    label: str | None = None
    categories: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, frame: pd.DataFrame, **targets: Any) -> "Schema":
        _check_complete(frame)
        categories = {
            str(name): categories_of(str(name), column)
            for name, column in frame.items()
            if _is_categorical(str(name), column)
        }
        return cls(features=list(frame.columns), categories=categories, **targets)

    @property
    def n_indicators(self) -> int:
        return sum(map(len, self.categories.values()))

    def encode(self, frame: pd.DataFrame, *, training: bool = False) -> Tensor:
        """The model's inputs, in float64. Columns that it was not trained on are ignored."""
        features = self.features or []
        if missing := [name for name in features if name not in frame.columns]:
            raise ValueError(f"there is no column {missing[0]!r}, which the model was trained on")
        _check_complete(frame[features])
        numeric = [name for name in features if name not in self.categories]
        for name in numeric:
            if frame[name].dtype.kind not in "biuf" and any(
                isinstance(v, str) for v in frame[name]
            ):
                raise ValueError(f"column {name!r} holds text, but held numbers in training")
        parts = [frame[numeric].to_numpy(dtype=np.float64)]
        if training:
            warn_if_unresolved(torch.tensor(parts[0]), numeric)
        if self.categories:
            parts.append(self._indicators(frame[list(self.categories)].astype(object).map(text_of)))
        return torch.from_numpy(np.hstack(parts))

    def _indicators(self, text: pd.DataFrame) -> np.ndarray:
        from sklearn.preprocessing import OneHotEncoder  # It takes a second to import.

        for name, known in self.categories.items():
            if unseen := set(text[name]) - set(known):
                warnings.warn(
                    f"column {name!r} holds {min(unseen)!r}, which the training data lacks. "
                    "It counts as none of the known categories",
                    stacklevel=2,
                )
        known_values = list(self.categories.values())
        encoder = OneHotEncoder(
            categories=known_values, handle_unknown="ignore", sparse_output=False
        )
        return encoder.fit_transform(text.to_numpy(dtype=object))
