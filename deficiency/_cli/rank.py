"""`deficiency rank`."""

from itertools import permutations
from pathlib import Path
from typing import Any

import click

from deficiency._cli.files import INPUT, OUTPUT, protect_inputs
from deficiency._core.errors import InputError
from deficiency._core.labels import listed
from deficiency._predictions.ranking import Ranking, ranked
from deficiency.commands import echo, print_json, print_table, save_figure, table_options
from deficiency.commands._reading import account, count_option, layout_option, totals_option

_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)


def _with_event_last(states: Any, event: str) -> Any:
    """A score is higher for the later state, so the event is put last."""
    import pandas as pd

    labels = sorted(states.unique().tolist(), key=lambda label: str(label) == event)
    if str(labels[-1]) != event:
        raise InputError(f"no case has the state {event!r}", f"The states are {listed(labels)}")
    return states.astype(pd.CategoricalDtype(labels))


def _in_order(ranking: Ranking) -> list[tuple[str, str]]:
    return list(permutations([side.name for side in ranking.models], 2))


def _describe(ranking: Ranking, given: str, target: str) -> dict[str, Any]:
    found = ranking.pairs[given, target]
    return {
        "given": given,
        "target": target,
        "deficiency": found.deficiency,
        "low": found.low,
        "high": found.high,
        "p_value": ranking.p_value(given, target),
        "verdict": ranking.verdict(given, target),
        "decision": found.decision,
    }


def _print(ranking: Ranking, comparisons: list[dict[str, Any]]) -> None:
    echo("Took " + "; ".join(f"{side.name} as {side.reading}" for side in ranking.models) + ".")
    echo(
        f"These are estimates, not proofs. The {len(comparisons)} intervals hold all at once with "
        f"{100 * ranking.level:g}% confidence, and the p-values allow for their number too."
    )
    print_table(
        ["stand-in", "for", "deficiency", "interval", "p", "verdict"],
        [
            [
                each["given"],
                each["target"],
                f"{each['deficiency']:.3f}",
                f"[{each['low']:.3f}, {each['high']:.3f}]",
                f"{each['p_value']:.2g}",
                each["verdict"],
            ]
            for each in comparisons
        ],
    )
    echo("")
    for each in comparisons:
        if each["verdict"] == "can":
            echo(
                f"{each['given']} can stand in for {each['target']}, losing at most "
                f"{each['high']:#.2g} in any decision with payoffs from 0 to 1."
            )
    if failures := [each for each in comparisons if each["verdict"] == "cannot"]:
        worst = max(failures, key=lambda each: each["deficiency"])
        echo(f"The greatest shortfall is {worst['given']}'s, for {worst['target']}.")
        echo(f"  {worst['decision']}")
    if any(each["verdict"] == "undecided" for each in comparisons):
        echo(
            "Undecided means that these cases show no loss, and do not rule out one above the "
            f"margin of {ranking.margin:.2g}."
        )


@click.command()
@click.argument("file", type=INPUT)
@click.option("--state", required=True, help="The column of true states.")
@click.option("--use", "models", multiple=True, help="Compare only these columns; repeatable.")
@click.option("--ignore", "ignored", multiple=True, help="Leave out this column; repeatable.")
@click.option(
    "--event", help="Of two states, the one that high scores point to; the later by default."
)
@click.option(
    "--margin",
    type=_SHARE,
    help="The loss that a stand-in may have; by default 0.05, or less for a rare event.",
)
@click.option(
    "--confidence",
    "level",
    type=_SHARE,
    default=0.95,
    show_default=True,
    help="Of all the intervals at once.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="For splitting the cases.")
@click.option("--plot", "picture", type=OUTPUT, help="Save the picture here.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@layout_option(["long", "samples"])
@count_option
@totals_option
@table_options(layout=False, missing=("drop",))
def rank(
    file: Path,
    state: str,
    models: tuple[str, ...],
    ignored: tuple[str, ...],
    event: str | None,
    margin: float | None,
    level: float,
    seed: int,
    picture: Path | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Say which models can stand in for which, from their labels or scores in FILE's columns."""
    from deficiency._tables.cases import read_cases

    protect_inputs([file], [picture])
    cases, read = read_cases(file, state, models, ignored, **reading)
    if not as_json:
        echo(account(file, cases.shape, f"the state is {state!r}", read))
    states = cases.pop(state)
    if event is not None:
        states = _with_event_last(states, event)
    ranking = ranked(states, cases, level, margin, seed)
    comparisons = [_describe(ranking, *pair) for pair in _in_order(ranking)]
    if as_json:
        print_json(
            {
                "format_version": 1,
                "proved": False,
                "read": read,
                "level": level,
                "margin": ranking.margin,
                "models": [{"name": side.name, "reading": side.reading} for side in ranking.models],
                "comparisons": comparisons,
            }
        )
    else:
        _print(ranking, comparisons)
    if picture:
        from deficiency._plots.ranking import ranking_grid

        save_figure(ranking_grid(ranking), picture)
        echo(f"Saved {picture}", err=as_json)
