"""What `deficiency curve` says of the user's own points and encoders."""

import math
import re
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import deficiency as dfc
from deficiency._bottlenecks.registry import bottleneck_of
from deficiency._core.labels import reorder
from deficiency.commands import read_input

# The options that say how a file is written. The others are about TABLE's own columns.
_SHARED_OPTIONS = ("delimiter", "decimal", "encoding", "missing")
_ENCODER_LAYOUT = (
    "An encoder's file needs a header, TABLE's row labels, and then a column of clusters, or a "
    "column for each code with rows that sum to 1"
)


def parsed_point(text: str) -> tuple[float, float]:
    try:
        rate, sufficiency = map(float, text.split(","))
    except ValueError:
        rate = sufficiency = math.nan
    if not (0 <= rate < math.inf and math.isfinite(sufficiency)):
        raise ValueError(f"--point is {text!r}. Write RATE,SUFFICIENCY with a rate of at least 0")
    return rate, sufficiency


def judged(curve: dfc.Curve, rate: float, sufficiency: float) -> dict[str, Any]:
    lower, upper = curve.bounds(rate)
    verdict = "achievable" if sufficiency <= lower + 1e-12 else "undecided"
    distances = sorted(abs(end - sufficiency) for end in (lower, upper))
    return {
        "rate": rate,
        "sufficiency": sufficiency,
        "verdict": "impossible" if sufficiency > upper + 1e-12 else verdict,
        "best_lower": lower,
        "best_upper": upper,
        "distance": max(lower - sufficiency, sufficiency - upper, 0.0),
        "greatest_distance": distances[1],
    }


def print_point(name: str, found: dict[str, Any]) -> None:
    span = f"{found['distance']:.4g} to {found['greatest_distance']:.4g}"
    where = {
        "impossible": f"proved {span} above the curve",
        "achievable": f"{found['distance']:.4g} below the best known curve, and proved {span} "
        "below the true one",
        "undecided": "above the best known curve, but inside the band",
    }[found["verdict"]]
    point = f"({found['rate']:g}, {found['sufficiency']:g})"
    click.echo(f"Point {point} is {found['verdict']} for the {name}: {where}.")


def _code_table(path: Path, as_json: bool, options: dict[str, Any]) -> Any:
    import pandas as pd

    with warnings.catch_warnings(action="ignore"):  # The next reading gives them.
        table = dfc.read_table(path, **options)
    if table.shape[1] > 1:
        return read_input(path, as_json, **options)[0]
    clusters = pd.get_dummies(table.iloc[:, 0], dtype=float)
    if not as_json:
        click.echo(
            f"Read {path.name} as a cluster's number for each row; {clusters.shape[1]} in all."
        )
    return clusters


def read_encoder(path: Path, channel: Any, as_json: bool, reading: dict[str, Any]) -> Any:
    """Only its rows' shares count, so it may hold counts, as of names given to things."""
    options = {name: reading[name] for name in _SHARED_OPTIONS}
    try:
        encoder = _code_table(path, as_json, options)
    except ValueError as error:
        advice = [
            s for s in str(error).split(". ") if set(re.findall(r"`(\w+)`", s)) - set(options)
        ]
        if not advice:
            raise
        cause = str(error).partition(advice[0])[0] or f"{path}: "
        raise ValueError(cause + _ENCODER_LAYOUT) from None
    # Refused now, and not after the curves have been computed.
    encoder = reorder(encoder, 0, channel.index, path.name, "the table")
    if len(encoder) != len(channel):
        raise ValueError(f"{path.name} has {len(encoder)} rows, but the table has {len(channel)}")
    return encoder


def scored(curve: dfc.Curve, encoders: dict[str, Any]) -> list[dict[str, Any]]:
    """Against the IB and the DB, which have a best decoder for any encoder."""
    if not bottleneck_of(curve).scores_codes:
        return []
    return [{"file": name, **asdict(curve.score(encoder))} for name, encoder in encoders.items()]


def print_score(name: str, found: dict[str, Any]) -> None:
    low, high = found["inefficiency_bounds"]
    against = f"the {name} curve" if found["converged"] else f"the best known {name} curve"
    click.echo(
        f"{found['file']} has rate {found['rate']:.6g} and sufficiency {found['sufficiency']:.6g}. "
        f"Against {against} it fits beta {found['beta']:.3g}, with inefficiency "
        f"{found['inefficiency']:.4g}; the proved range is {low:.4g} to {high:.4g}."
    )
