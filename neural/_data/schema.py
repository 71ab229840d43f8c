"""How a table's columns and classes map to a model's inputs and outputs, by name."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from deficiency import InputError
from neural._data.columns import categories_of, check_real, holds_categories, holds_text
from neural._data.names import matched, plain_text, text_of
from neural._data.resolution import check_resolution

# The strategies of scikit-learn's SimpleImputer that `missing` may name.
IMPUTERS = ("mean", "median", "most_frequent")


def has_names(inputs: Any) -> bool:
    """Whether this is a DataFrame whose columns are named, and not just numbered."""
    return isinstance(inputs, pd.DataFrame) and all(isinstance(n, str) for n in inputs.columns)


def _check_names_differ(frame: pd.DataFrame) -> None:
    if frame.columns.has_duplicates:
        raise InputError(f"two columns are named {frame.columns[frame.columns.duplicated()][0]!r}")


def _not_numeric(frame: pd.DataFrame) -> list[str]:
    return [str(name) for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]


def _numbers(frame: pd.DataFrame) -> np.ndarray:
    """In float64, with NaN for what is missing."""
    frame = frame.copy(deep=False)
    for name in _not_numeric(frame):
        check_real(name, frame[name])
        if holds_text(frame[name]):
            raise InputError(f"column {name!r} holds text, but held numbers in training")
        frame[name] = frame[name].astype(object).to_numpy(np.float64, na_value=np.nan)
    return np.ascontiguousarray(frame.to_numpy(np.float64, na_value=np.nan))


def _texts(frame: pd.DataFrame) -> np.ndarray:
    """Each value's name, with NaN for what is missing."""
    names = frame.astype(object).map(text_of, na_action="ignore")
    return names.to_numpy(object, na_value=np.nan)


def _imputed(frame: pd.DataFrame, values: np.ndarray, strategy: str) -> dict[str, Any]:
    """What stands in for a missing value in each of these columns."""
    from sklearn.impute import SimpleImputer  # scikit-learn takes a second to import.

    if not values.size:
        return {}
    imputer = SimpleImputer(strategy=strategy, keep_empty_features=True).fit(values)
    return dict(zip(map(str, frame), imputer.statistics_.tolist(), strict=True))


@dataclass(frozen=True)
class Schema:
    """What scikit-learn's transformers found, as plain values, so that a run folder can store it.

    Attributes:
        classes: The name of each of the decoder's classes; None for a continuous target.
        features: The columns, or None for arrays.
        label: The column of targets.
        categories: The values of each categorical column. They follow the numbers, one-hot.
        fills: What stands in for a missing value in each column; None if they are refused.
        verbatim: Names are the user's own text. Earlier releases stored its `plain_text`.
    """

    classes: list[str] | None = None
    features: list[str] | None = None
    label: str | None = None
    categories: dict[str, list[str]] = field(default_factory=dict)
    fills: dict[str, Any] | None = None
    verbatim: bool = False

    @classmethod
    def of(cls, frame: pd.DataFrame, impute: str | None = None, **targets: Any) -> "Schema":
        """From training data. `impute` is one of `IMPUTERS`, or None to refuse missing values."""
        _check_names_differ(frame)
        frame = frame.rename(columns=str)
        categories = {
            name: categories_of(name, frame[name])
            for name in _not_numeric(frame)
            if holds_categories(frame[name])
        }
        fills = None
        if impute is not None:
            numeric, wordy = frame.drop(columns=list(categories)), frame[list(categories)]
            fills = _imputed(numeric, _numbers(numeric), impute)
            fills |= _imputed(wordy, _texts(wordy), "most_frequent")
        return cls(
            features=list(frame.columns),
            categories=categories,
            fills=fills,
            verbatim=True,
            **targets,
        )

    @property
    def n_indicators(self) -> int:
        return sum(map(len, self.categories.values()))

    def known_names(self, names: Iterable[str], known: list[str], what: str) -> dict[str, str]:
        """Which of the `known` categories or classes each name is, if it is any."""
        if self.verbatim:
            return matched(names, known, what)
        by_plain_text = {plain_text(name): name for name in known}
        return {n: by_plain_text[plain_text(n)] for n in names if plain_text(n) in by_plain_text}

    def encode(self, frame: pd.DataFrame, *, training: bool = False) -> Tensor:
        """The model's inputs, in float64. Columns that it was not trained on are ignored."""
        features = self.features or []
        if missing := [name for name in features if name not in frame.columns]:
            raise InputError(f"there is no column {missing[0]!r}, which the model was trained on")
        _check_names_differ(frame[features])
        numeric = [name for name in features if name not in self.categories]
        numbers = self._filled(frame[numeric], _numbers(frame[numeric]))
        if training:
            check_resolution(torch.tensor(numbers), numeric)
        indicators = [self._indicators(name, frame[[name]]) for name in self.categories]
        return torch.from_numpy(np.hstack([numbers, *indicators]))

    def _filled(self, frame: pd.DataFrame, values: np.ndarray) -> np.ndarray:
        """The `values` of these columns, with none missing."""
        if not (absent := pd.isna(values)).any():
            return values
        if self.fills is None:
            row, column = np.argwhere(absent)[0]
            raise InputError(
                f"column {frame.columns[column]!r} has a missing value (NaN) in row "
                f"{frame.index[row]}",
                "Fill it in or drop the row, or train an estimator with missing='mean'",
            )
        return np.where(
            absent, np.array([self.fills[n] for n in frame.columns], values.dtype), values
        )

    def _indicators(self, name: str, column: pd.DataFrame) -> np.ndarray:
        from sklearn.preprocessing import OneHotEncoder

        known, texts = self.categories[name], self._filled(column, _texts(column)).ravel()
        as_known = self.known_names(set(texts), known, f"column {name!r}")
        if unseen := set(texts) - set(as_known):
            warnings.warn(
                f"column {name!r} holds {min(unseen)!r}, which the training data lacks. "
                "It counts as none of the known categories",
                stacklevel=2,
            )
        encoder = OneHotEncoder(categories=[known], handle_unknown="ignore", sparse_output=False)
        return encoder.fit_transform(np.array([[as_known.get(t, t)] for t in texts], object))


def comparable(schema: Any, stored: Any) -> Any:
    """A schema, as a dict, in the form of the release that wrote `stored`.

    So a run of that release is still the same run, and can be resumed.
    """
    if not isinstance(schema, dict) or not isinstance(stored, dict) or stored.get("verbatim"):
        return schema
    if all(stored.get(key, value) == value for key, value in schema.items()):
        return stored

    def plain(names: Any) -> Any:
        return names and [plain_text(name) for name in names]

    earlier = schema | {
        "classes": plain(schema.get("classes")),
        "categories": {name: plain(each) for name, each in schema.get("categories", {}).items()},
    }
    later_fields = ("fills", "verbatim")
    return stored | {key: value for key, value in earlier.items() if key not in later_fields}
