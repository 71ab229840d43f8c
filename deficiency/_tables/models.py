"""Which columns of a table of predictions are which model's.

A model is a column of labels or scores, a column for each class, or a label with its confidence.
Any column that is none of these is asked about.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from deficiency._core.errors import Give, InputError

# Columns that describe the cases, and would otherwise pass for models.
_DESIGN_NAME = re.compile(
    r"(.*[_ .])?(weights?|wt|w|n|counts?|freq|frequency|time|date|day|year|fold|split|group|"
    r"subject|patient|site|id)",
    re.I,
)
_ROLE_WORD = re.compile(r"label|class|pred\w*|guess|conf\w*|certainty|score|prob\w*|[_ .]", re.I)
_SIGNS = " _.-:()[]="
# How far the sum of rounded probabilities may be from 1.
_ROUNDING = 0.05


def models_in(
    table: pd.DataFrame, states: pd.Series, use: Sequence[str]
) -> Iterator[tuple[str, Any]]:
    classes, used = states.unique().tolist(), {name.casefold() for name in use}
    for name, columns in _class_columns(table, classes).items():
        yield name, table[list(columns)].set_axis(list(columns.values()), axis=1)
        table = table.drop(columns=list(columns))
    labels = [name for name in table.columns if table[name].isin(classes).mean() > 1 / 2]
    for label in labels:
        if (confidence := _confidence_of(label, table, labels, len(classes))) is not None:
            others = (1 - table[confidence].to_numpy()[:, None]) / (len(classes) - 1)
            is_guess = table[label].to_numpy()[:, None] == np.array(classes, dtype=object)
            rows = np.where(is_guess, table[confidence].to_numpy()[:, None], others)
            yield _ROLE_WORD.sub("", label) or label, pd.DataFrame(rows, columns=classes)
            table = table.drop(columns=[label, confidence])
    is_measured = states.dtype.kind == "f" or len(classes) > len(states) / 10
    for name in table.columns:
        is_score = table[name].dtype.kind == "f" or (is_measured and table[name].dtype.kind == "i")
        is_label = name in labels or table[name].isin(["True", "False", "TRUE", "FALSE"]).all()
        is_clear = (is_label or is_score) and not _DESIGN_NAME.fullmatch(name)
        if not is_clear and name.casefold() not in used:
            raise InputError(
                f"column {name!r} may be a model, or may describe the cases",
                *("If cases that share its value depend on each other, give ", Give(group=name)),
                *(". If it is a time, a weight or a count of cases, name it with ", Give(time=...)),
                *(", ", Give(weight=...), " or ", Give(count=...), ". Otherwise give "),
                *(Give(ignore=name), ", or name each model with ", Give(use=...)),
            )
        yield name, table[name]


def _class_columns(table: pd.DataFrame, classes: list[Any]) -> dict[str, dict[str, Any]]:
    """For each model that has a column for each class, such as `old_cat`, each column's class."""
    texts = {str(each).casefold(): each for each in classes}
    found: dict[tuple[str, str], dict[str, Any]] = {}
    for name in table.select_dtypes("number").columns:
        plain = name.casefold()
        edges = [
            0,
            *(m.start() for m in re.finditer(r"\b|_|(?<=_)|(?<=\D)(?=\d)", plain)),
            len(plain),
        ]
        for start, end in {(a, b) for a in edges for b in edges if plain[a:b] in texts}:
            found.setdefault((name[:start], name[end:]), {})[name] = texts[plain[start:end]]
    models = {}
    for (before, after), columns in found.items():
        if len(columns) < len(classes):
            continue
        if before or after:  # A class may have a column, and no case.
            pattern = re.compile(f"{re.escape(before)}([^_]+){re.escape(after)}")
            floats = table.select_dtypes("float").columns
            more = {n: m[1] for n in floats if (m := pattern.fullmatch(n))}
            if np.allclose(table[list(more | columns)].sum(axis=1), 1, atol=_ROUNDING):
                columns = {
                    n: columns.get(n, more.get(n)) for n in table.columns if n in more | columns
                }
        # model_0 and model_1 may be two models, so a column for 0 and for 1 must sum to 1.
        are_shares = np.allclose(table[list(columns)].sum(axis=1), 1, atol=_ROUNDING)
        if (
            are_shares
            or len(classes) > 2
            or "logit" in before + after
            or isinstance(classes[0], str)
        ):
            models[(before + after).strip(_SIGNS) or "probabilities"] = columns
    return models


def _confidence_of(label: str, table: pd.DataFrame, labels: list[str], n_classes: int) -> Any:
    """The column with the chance of this one's guess. Their names agree but for `_ROLE_WORD`."""
    for name in table.select_dtypes("float").columns.difference(labels):
        is_pair = _ROLE_WORD.sub("", name).casefold() == _ROLE_WORD.sub("", label).casefold()
        if is_pair and table[name].between(1 / n_classes - _ROUNDING, 1).all():
            return name
    return None
