"""`deficiency rank`."""

from pathlib import Path
from typing import Any

import click

from deficiency._cli.files import INPUT, OUTPUT
from deficiency._core.errors import InputError
from deficiency._core.labels import listed
from deficiency._predictions.api import rank_predictions
from deficiency.commands import echo, print_json, save_figure, table_options
from deficiency.commands._files import check_outputs
from deficiency.commands._reading import account, count_option, layout_option, totals_option

_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)


def _with_event_last(states: Any, event: str) -> Any:
    """A score is higher for the later state, so the event is put last."""
    import pandas as pd

    labels = sorted(states.unique().tolist(), key=lambda label: str(label) == event)
    if str(labels[-1]) != event:
        raise InputError(f"no case has the state {event!r}", f"The states are {listed(labels)}")
    return states.astype(pd.CategoricalDtype(labels))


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

    check_outputs([file], [picture])
    cases, read = read_cases(file, state, models, ignored, **reading)
    if not as_json:
        echo(account(file, cases.shape, f"the state is {state!r}", read))
    states = cases.pop(state)
    if event is not None:
        states = _with_event_last(states, event)
    ranking = rank_predictions(states, cases, margin=margin, level=level, seed=seed)
    if as_json:
        print_json(
            {
                "format_version": 1,
                "proved": False,
                "read": read,
                "level": level,
                "margin": ranking.margin,
                "models": [side._asdict() for side in ranking.models],
                "comparisons": ranking.to_frame().to_dict("records"),
            }
        )
    else:
        for line in ranking.lines():
            echo(line)
    if picture:
        from deficiency import plot

        save_figure(plot.ranking(ranking), picture)
        echo(f"Saved {picture}", err=as_json)
