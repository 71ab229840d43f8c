"""What `deficiency curve --score` says of the user's own codes."""

from pathlib import Path
from typing import Any

import numpy as np

import deficiency as dfc
from deficiency.commands import echo, print_table

# The options that say how a file is written. The others are about TABLE's own columns.
_SHARED_OPTIONS = ("delimiter", "decimal", "encoding", "missing")
# More names than this would hide each other in the plot.
_MOST_LABELLED = 12
# Zaslavsky et al.'s measures, which are meant for the IB and are printed only there.
_PUBLISHED = ("epsilon", "fitted_beta", "gnid")

# Encoders, by their file and their system. A file of one code has the system "".
Encoders = dict[tuple[str, str], Any]
Report = list[dict[str, Any]]


def read_encoders(
    paths: tuple[Path, ...], inputs: Any, unnamed: str | None, quiet: bool, reading: dict[str, Any]
) -> Encoders:
    from deficiency._tables.codes import read_codes

    options = {name: reading[name] for name in _SHARED_OPTIONS}
    encoders: Encoders = {}
    for path in paths:
        codes = read_codes(path, inputs, unnamed=unnamed, **options)
        if not quiet:
            echo(codes.account)
        encoders |= {(str(path), system): code for system, code in codes.encoders.items()}
    return encoders


def scored(curve: dfc.Curve, encoders: Encoders) -> Report:
    """Against the IB and the DB, which have a best decoder for any encoder."""
    if not encoders or curve.name not in ("DB", "IB"):
        return []
    scores = curve.score_all(encoders).drop(columns="optimal_encoder").to_dict("records")
    return [
        {"file": file, "system": system or None, **score}
        for (file, system), score in zip(encoders, scores, strict=True)
    ]


def _names(scores: Report) -> list[str]:
    """Systems are called by their files too, if there are several."""
    if len({score["file"] for score in scores}) == 1:
        return [score["system"] or Path(score["file"]).stem for score in scores]
    return [f"{Path(score['file']).stem} {score['system'] or ''}".strip() for score in scores]


def _print_one(against: str, score: dict[str, Any], published: bool) -> None:
    low, high = score["inefficiency_bounds"]
    echo(
        f"{score['file']} has rate {score['rate']:.6g} and sufficiency {score['sufficiency']:.6g}. "
        f"Against {against} it fits beta {score['beta']:.3g}, with inefficiency "
        f"{score['inefficiency']:.4g}; the proved range is {low:.4g} to {high:.4g}."
    )
    if published:
        echo(
            f"Its epsilon is {score['epsilon']:.4g}, at a fitted beta of "
            f"{score['fitted_beta']:.3g}, and its gNID is {score['gnid']:.3g}."
        )


def _print_many(against: str, scores: Report, published: bool) -> None:
    echo(f"\n{len(scores)} codes against {against}:")
    fields = ["rate", "sufficiency", "inefficiency", *(_PUBLISHED if published else ())]
    figures = np.array([[*map(s.get, fields), *s["inefficiency_bounds"]] for s in scores])
    print_table(
        ["code", *fields, "proved inefficiency"],
        [
            [name, *(f"{value:.4f}" for value in values), f"[{low:.4f}, {high:.4f}]"]
            for name, (*values, low, high) in zip(_names(scores), figures, strict=True)
        ],
    )
    mean = dict(zip([*fields, "low", "high"], figures.mean(axis=0), strict=True))
    echo(
        f"Their mean inefficiency is {mean['inefficiency']:.4g} {scores[0]['unit']}, and its "
        f"proved range is {mean['low']:.4g} to {mean['high']:.4g}."
    )
    if published:
        echo(
            f"Their mean epsilon is {mean['epsilon']:.4g} and their mean gNID is "
            f"{mean['gnid']:.3g}; these two have no proved range."
        )


def print_scores(curve: dfc.Curve, scores: Report) -> None:
    name, published = curve.name, curve.n_samples == 1
    converged = all(score["converged"] for score in scores)
    against = f"the {name} curve" if converged else f"the best known {name} curve"
    if any(score["system"] for score in scores):
        _print_many(against, scores, published)
    else:
        for score in scores:
            _print_one(against, score, published)


def marks(scores_by_curve: dict[str, Report]) -> list[tuple[str, tuple[float, float]]]:
    """A label and a place for each score. Of many, only the last curve's are drawn, unlabelled."""
    reports = {name: scores for name, scores in scores_by_curve.items() if scores}
    if sum(map(len, reports.values())) > _MOST_LABELLED:
        _, scores = reports.popitem()
        return [("", (score["rate"], score["sufficiency"])) for score in scores]
    return [
        (f"{code} ({name})" if len(reports) > 1 else code, (score["rate"], score["sufficiency"]))
        for name, scores in reports.items()
        for code, score in zip(_names(scores), scores, strict=True)
    ]
