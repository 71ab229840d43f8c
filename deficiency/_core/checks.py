"""Turn arguments into private float64 arrays, or say what is wrong with them."""

import math
import numbers
from typing import Any

import numpy as np

from deficiency._core.labels import axis_labels, frozen, name_at, reorder
from deficiency._core.types import Array, Labels

# Wide enough for a float32 softmax, too narrow for a table rounded to four digits.
SUM_NOISE = 1e-5


def as_weights(table: Any, name: str, ndim: int) -> Array:
    """A copy of `table`, checked to be finite, non-negative and not empty."""
    try:
        raw = np.asarray(table.detach().cpu() if hasattr(table, "detach") else table)
        if raw.dtype.kind in "cmM" or np.ma.is_masked(table):
            raise TypeError("it has complex, date or masked entries")
        values = np.array(raw, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of real numbers: {error}") from None
    if values.ndim != ndim or values.size == 0:
        kind = "vector" if ndim == 1 else "matrix with one row per input"
        raise ValueError(f"{name} must be a non-empty {kind}, but its shape is {values.shape}")
    if not (values.min() >= 0 and values.max() < math.inf):
        noise = 4 * np.finfo(raw.dtype).eps if raw.dtype.kind == "f" else 0
        bad = np.argwhere(~np.isfinite(values) | (values < -noise))
        if len(bad):
            value = values[tuple(bad[0])]
            place = ", ".join(repr(name_at(axis_labels(table, a), i)) for a, i in enumerate(bad[0]))
            fault = "NaN" if math.isnan(value) else "infinite" if value > 0 else "negative"
            raise ValueError(
                f"{name}[{place}] is {fault} ({value:g}). Entries must be finite and at least 0"
            )
        np.maximum(values, 0, out=values)
    return values


def as_channel(table: Any, name: str) -> Array:
    values = as_weights(table, name, 2)
    sums = values.sum(axis=1)
    errors = np.abs(sums - 1)
    if errors.max() > SUM_NOISE:
        row = int(np.argmax(errors > SUM_NOISE))
        if np.abs(values.sum(axis=0) - 1).max() <= SUM_NOISE:
            remedy = f"Its columns sum to 1: pass {name}.T"
        else:
            remedy = "For counts or a joint distribution, use from_joint"
        label = name_at(axis_labels(table, 0), row)
        raise ValueError(f"{name} row {label!r} sums to {sums[row]:.7g}, not 1. {remedy}")
    values /= sums[:, None]
    return frozen(values)


def as_distribution(vector: Any, name: str) -> Array:
    values = as_weights(vector, name, 1)
    total = values.sum()
    if abs(total - 1) > SUM_NOISE:
        raise ValueError(f"{name} sums to {total:.7g}, not 1. Divide it by its sum")
    return frozen(values / total)


def as_prior(prior: Any, size: int, labels: Labels, owner: str) -> Array:
    if isinstance(prior, str):
        if prior != "uniform":
            raise ValueError(
                f"prior is {prior!r}. Pass an array, 'uniform' or, for a deficiency, 'worst'"
            )
        return frozen(np.full(size, 1 / size))
    values = as_distribution(reorder(prior, 0, labels, "prior", owner), "prior")
    if len(values) != size:
        raise ValueError(
            f"prior has {len(values)} entries but {owner} has {size} rows. Give one weight per row"
        )
    return values


def as_number(value: Any, name: str, *, positive: bool = False, most: float = math.inf) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (real and math.isfinite(value) and 0 <= value <= most) or (positive and value == 0):
        allowed = "above 0" if positive else "at least 0"
        if most < math.inf:
            allowed += f" and at most {most:g}"
        raise ValueError(f"{name} is {value!r}. It must be a finite number, {allowed}")
    return float(value)


def as_count(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} is {value!r}. It must be an integer, at least {least}")
    return int(value)


def check_choice(value: Any, name: str, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}. It must be {' or '.join(map(repr, choices))}")


def check_size(task: str, measure: str, size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(
            f"too large for {task}: {measure} is {size:,}, and the limit is {limit:,}. "
            "Merge or drop some rows or columns"
        )
