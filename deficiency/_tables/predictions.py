"""Predictions as people save them, as the arguments of `rank_predictions`.

A file, or each model's lines of a long file, is a *part*. Parts are joined by their identifier.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from deficiency._core.checks import check_size
from deficiency._core.errors import Give, InputError
from deficiency._core.labels import listed, plain_spelling
from deficiency._tables.header import check_all_lines_are_records
from deficiency._tables.load import File, naming, read_grid
from deficiency._tables.margins import without_total_lines
from deficiency._tables.models import models_in
from deficiency._tables.numbers import is_number
from deficiency._tables.profile import Column, named
from deficiency._tables.shape import check_column_names, numbers_of, without_blanks

_MOST_CASES = 10_000_000
_MODEL_NAME = re.compile(r"model|method|system|classifier|forecaster|algorithm", re.I)


class Choices(NamedTuple):
    """The columns that the user has given a role. `design` maps groups, time, weights and count."""

    state: str
    use: Sequence[str]
    ignore: Sequence[str]
    model: str | None
    design: dict[str, str]


class Predictions(NamedTuple):
    states: pd.Series
    models: dict[str, Any]
    design: dict[str, Any]
    read: dict[str, Any]


def read_predictions(
    paths: Sequence[File],
    chosen: Choices,
    *,
    layout: str | None = None,
    totals: bool | None = None,
    **options: Any,
) -> Predictions:
    """The options are `read_records`'. With `layout="samples"`, no line is repeated."""
    parts: dict[str, pd.DataFrame] = {}
    left_out: list[str] = []
    for path in map(Path, paths):
        with naming(path):
            frame, dropped = _loaded(path, chosen, **options)
            if layout != "samples" and totals is not False:
                frame, sums = _without_totals(frame, chosen, totals)
                dropped += sums
            stem = (
                str(path) if [Path(each).stem for each in paths].count(path.stem) > 1 else path.stem
            )
            parts |= _by_model(frame, chosen, stem if paths[1:] else "")
        left_out += dropped
    with naming(", ".join(map(str, paths))):
        tables = _joined(list(parts.values()), chosen.state)
        cases = pd.concat(tables, axis=1)
        cases = cases.loc[:, ~cases.columns.duplicated()]
        states, spelling = _spelt_alike(cases[chosen.state])
        respelt = {other: spelling[other] for other in set(cases[chosen.state]) - set(states)}
        design = {role: cases[name] for role, name in chosen.design.items()}
        models = {}
        for part, table in zip(parts, tables, strict=True):
            table = table.drop(columns=[chosen.state, *chosen.design.values()], errors="ignore")
            if "count" not in design and layout != "samples":
                design |= _own_counts(table, states, layout)
            table = table.drop(columns=[each.name for each in design.values()], errors="ignore")
            found = dict(models_in(table.apply(lambda c: c.replace(spelling)), states, chosen.use))
            for name, outputs in found.items():
                models[part if part and len(found) == 1 else f"{part} {name}".strip()] = outputs
        models = _used(models, chosen.use)
        count = design["count"].name if "count" in design else None
        rows = _repeated(design.pop("count")) if "count" in design else np.arange(len(states))
        if "time" in design and design["time"].dtype.kind not in "iuf":
            design["time"] = _as_dates(design["time"])

    def by_case(table: Any) -> Any:
        return table.iloc[rows].reset_index(drop=True)

    read: dict[str, Any] = {"state": chosen.state, "models": list(models), "count": count}
    read |= {
        "layout": "long" if count else "samples",
        "observations": len(rows),
        "left_out": left_out,
        "respelt": respelt,
    }
    models, design = ({name: by_case(each) for name, each in d.items()} for d in (models, design))
    return Predictions(by_case(states), models, design, read)


def _used(models: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
    plain = {name.casefold(): name for name in models}
    if unknown := [name for name in names if name.casefold() not in plain]:
        raise InputError(f"it has no model {listed(unknown)}, only {listed(models)}")
    used = [plain[name.casefold()] for name in names] or models
    if len(used) < 2:
        raise InputError(f"it has {len(used)} model(s): {listed(used)}", "Two are needed")
    return {name: outputs for name, outputs in models.items() if name in used}


def _loaded(
    path: Path,
    chosen: Choices,
    *,
    missing: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    **file_options: Any,
) -> tuple[pd.DataFrame, list[str]]:
    """Numbers as numbers and words as text, with each chosen column under the user's spelling."""
    grid = read_grid(path, **file_options)
    columns = grid.columns(header is not False)
    if header is None and all(map(is_number, grid.line(0))) and chosen.state not in grid.line(0):
        raise InputError(
            "its first line is numbers, and not the columns' names",
            *("Add a header or, to call the columns 1, 2 and so on, give ", Give(header=False)),
        )
    check_column_names(columns)
    if header is not False:
        check_all_lines_are_records(grid, header_is_given=header is not None)
    present = {column.name.casefold() for column in columns}
    names = [chosen.state, *chosen.design.values(), *filter(None, [chosen.model])]
    if len({*names, *chosen.use}) < len(names) + len(chosen.use):
        raise InputError("one column is named for two roles")
    renamed = dict(zip(named(columns, names), names, strict=True))
    ignored = named(columns, [name for name in chosen.ignore if name.casefold() in present])
    columns = [c for c in columns if c not in ignored and (c in renamed or not c.row_numbers)]
    cells: dict[Column, Any] = {}
    for column in columns:
        if column.text and column.cells[0].startswith(("[", "(", "{")):
            raise InputError(
                f"column {column.name!r} holds lists, such as {column.cells[0]!r}",
                "Give each class's probability a column of its own",
            )
        cells[column] = column.cells
    if numeric := [column for column in columns if not column.holds_words]:
        cells |= dict(zip(numeric, numbers_of(grid, numeric, decimal, "keep").T, strict=True))
    lines = grid.lines[header is not False :]
    frame = pd.DataFrame({renamed.get(c, c.name): cells[c] for c in columns}, lines)
    if chosen.use:
        prefixes = tuple(name.casefold() for name in chosen.use)
        needed = {c.name for c in columns if c.kind == "identifier" or c.named_id or c.named_counts}
        needed.update(names)
        unused = [
            n for n in frame.columns if not (n in needed or n.casefold().startswith(prefixes))
        ]
        frame = frame.drop(columns=unused) if len(unused) + len(names) < frame.shape[1] else frame
    frame, dropped = without_blanks(frame, missing)
    whole = [n for n, c in frame.items() if c.dtype.kind == "f" and (c == c.round()).all()]
    return frame.astype(dict.fromkeys(whole, np.int64)), grid.left_out + dropped


def _named_as_counts(table: pd.DataFrame) -> list[str]:
    return [name for name in table.columns if Column(name, table[name].to_numpy()).named_counts]


def _without_totals(
    frame: pd.DataFrame, chosen: Choices, totals: bool | None
) -> tuple[pd.DataFrame, list[str]]:
    """A tally of cases may have lines that are the sums of others."""
    count = chosen.design.get("count") or next(iter(_named_as_counts(frame)), None)
    if count in (None, chosen.state) or frame[count].dtype.kind != "i":
        return frame, []
    labels = frame.drop(columns=count).astype(str)
    searched = list(frame.select_dtypes(exclude="number").columns)
    kept, left_out = without_total_lines(labels, frame[[count]], searched, totals)
    return frame.loc[kept.index], left_out


def _by_model(frame: pd.DataFrame, chosen: Choices, stem: str) -> dict[str, pd.DataFrame]:
    """A long file's lines for each model, or else the whole file."""
    called = (
        n for n in frame.columns if _MODEL_NAME.fullmatch(n) and frame[n].dtype.kind not in "iuf"
    )
    name = chosen.model or next((n for n in called if n != chosen.state), None)
    if name is None or (not chosen.model and frame[name].isin(frame[chosen.state]).any()):
        return {stem: frame}
    parts = frame.drop(columns=name).groupby(frame[name], sort=False)
    return {f"{stem} {model}".strip(): part for model, part in parts}


def _joined(parts: list[pd.DataFrame], state: str) -> list[pd.DataFrame]:
    """In one order of the cases, and without the identifier that gives it."""

    def identifiers(part: pd.DataFrame) -> list[str]:
        profiles = (Column(str(name), part[name].to_numpy()) for name in part if name != state)
        return [c.name for c in profiles if c.kind in ("identifier", "serial")]

    keys = [name for name in identifiers(parts[0]) if all(name in each for each in parts)]
    if keys:
        wanted = pd.Index(parts[0][keys[0]]).sort_values()
        for part in parts:
            own = pd.Index(part[keys[0]])
            if odd := [*own[own.duplicated()], *own.symmetric_difference(wanted)]:
                raise InputError(f"the models do not each have one line for {listed(odd)}")
        parts = [part.iloc[pd.Index(part[keys[0]]).get_indexer(wanted)] for part in parts]
    parts = [part.drop(columns=identifiers(part)).reset_index(drop=True) for part in parts]
    truths = [part[state].astype(str).map(plain_spelling) for part in parts]
    if not all(truth.equals(truths[0]) for truth in truths):
        raise InputError(
            f"the models' cases differ in {state!r}",
            "Give each case an identifier, in a column such as id, and one state throughout",
        )
    return parts


def _spelt_alike(states: pd.Series) -> tuple[pd.Series, dict[str, str]]:
    """Each state in its commonest spelling, and that spelling of some others."""
    if states.dtype.kind in "iuf":
        return states, {}
    seen = pd.Series(states.value_counts().index)
    commonest = seen.groupby(seen.map(plain_spelling)).transform("first")
    spelling = {f(each): each for each in commonest for f in (str.lower, str.upper, str.title)}
    spelling |= dict(zip(seen, commonest, strict=True))
    return states.map(spelling), spelling


def _own_counts(table: pd.DataFrame, states: pd.Series, layout: str | None) -> dict[str, pd.Series]:
    """A column that is named as counts repeats lines of labels. Scores wait to be asked."""
    counts = _named_as_counts(table)
    labels = table.drop(columns=counts)
    is_tally = labels.isin(set(states)).all(axis=None) or layout == "long"
    return {"count": table[counts[0]]} if len(counts) == 1 and is_tally else {}


def _repeated(counts: pd.Series) -> Any:
    if counts.dtype.kind != "i" or counts.min() < 0:
        raise InputError(
            f"column {counts.name!r} does not hold counts of cases",
            *("For sampling weights, give ", Give(weight=counts.name)),
        )
    check_size("a test set", "the number of cases", int(counts.sum()), _MOST_CASES)
    return np.arange(len(counts)).repeat(counts)


def _as_dates(times: pd.Series) -> pd.Series:
    try:
        return pd.to_datetime(times, format="ISO8601", utc=True)
    except ValueError:
        raise InputError(
            f"column {times.name!r} has times such as {times.iloc[0]!r}, of unclear order",
            "Write them as numbers, or as 2024-12-31",
        ) from None
