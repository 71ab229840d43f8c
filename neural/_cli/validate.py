"""`vdb validate`."""

import sys
from itertools import product
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

import deficiency as dfc
import neural
from deficiency.commands import print_json, print_table, read_input, save_figure, table_options

_TASKS = ("bsc", "bec", "z_channel", "deterministic", "random", "hair_eye")
_FIGURES = (
    "value",
    "standard_error",
    "excess",
    "rate",
    "true_rate",
    "sufficiency",
    "reference",
    "tolerance",
)


def _count(text: str) -> int | None:
    if text != "inf" and not (text.isdecimal() and int(text)):
        raise ValueError(f"--samples is {text!r}. It must be a positive integer, or inf")
    return None if text == "inf" else int(text)


def _describe(found: neural.Validation) -> dict[str, Any]:
    exact = found.exact
    return {
        "beta": exact.beta,
        "n_samples": found.n_samples,
        "exact": {
            name: getattr(exact, name)
            for name in ("method", "value", "lower", "rate", "sufficiency")
        },
        **{name: getattr(found, name) for name in (*_FIGURES, "passed", "flags")},
        "parts": found.parts._asdict(),
    }


def _print(results: list[neural.Validation]) -> None:
    rows = (
        (
            *(
                v.exact.beta,
                v.n_samples or "inf",
                f"{v.exact.method.upper()} {v.exact.value:.7f}",
                f"{v.value:.7f}",
            ),
            *(f"{part:.1e}" for part in (v.excess, *v.parts)),
            "passed" if v.passed else "IMPOSSIBLE" if v.flags else "above",
        )
        for v in results
    )
    print_table(
        (
            "beta",
            "M",
            "exact",
            "network",
            "excess",
            "= rate bound",
            "+ finite M",
            "+ rest",
            "verdict",
        ),
        rows,
    )
    for flag in (flag for found in results for flag in found.flags):
        click.echo(f"Flagged: {flag}.")
    passed = sum(found.passed for found in results)
    click.echo(
        f"{passed} of {len(results)} within tolerance of the optimum. "
        f"Values are in {results[0].exact.unit}."
    )


@click.command()
@click.argument(
    "table", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--task", "name", type=click.Choice(_TASKS), help="A named task, in place of TABLE.")
@click.option("--hidden", type=int, help="Hide the inputs in this many continuous dimensions.")
@click.option(
    "--beta", "betas", type=float, multiple=True, default=(0.02, 0.1, 0.5), help="Repeatable."
)
@click.option("--samples", "counts", multiple=True, default=("inf",), help="M, or inf; repeatable.")
@click.option("--objective", type=click.Choice(["vdb", "vib"]), default="vdb")
@click.option("--encoder", type=click.Choice(["categorical", "gaussian"]), default="categorical")
@click.option("--code-size", type=int, help="The number of codes, or a Gaussian's dimension.")
@click.option("--steps", default=3000, help="Adam steps for each model.")
@click.option("--seed", default=0)
@click.option(
    "--plot",
    "picture",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw the models over the exact curves.",
)
@click.option("--bits", is_flag=True, help="Print bits.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@table_options()
def validate(
    table: Path | None,
    name: str | None,
    hidden: int | None,
    betas: tuple[float, ...],
    counts: tuple[str, ...],
    picture: Path | None,
    bits: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Train networks on samples of TABLE, and compare each with the exact optimum.

    Exits with 1 if a figure is impossible, or if a categorical code misses the optimum.
    """
    training = {
        key: options.pop(key) for key in ("objective", "encoder", "code_size", "steps", "seed")
    }
    if table is not None and name is None:
        channel, prior, read = read_input(table, as_json, **options)
        task = neural.tasks.from_channel(channel, prior)
    elif name is not None and table is None:
        task, read = getattr(neural.tasks, name)(), None
    else:
        raise ValueError("give either a TABLE or a --task")
    if hidden is not None:
        task = neural.tasks.hidden(task, hidden)
    grid = tqdm(
        list(product(map(_count, counts), betas)), unit=" models", leave=False, disable=None
    )
    results = [neural.validate(task, beta=beta, n_samples=m, **training) for m, beta in grid]
    results = [found.in_bits() if bits else found for found in results]
    gaussian = training["encoder"] == "gaussian"
    if as_json:
        described, passed = [_describe(found) for found in results], all(v.passed for v in results)
        print_json(
            {
                "format_version": 1,
                "unit": results[0].exact.unit,
                "read": read,
                "passed": passed,
                "models": described,
            }
        )
    else:
        _print(results)
        if gaussian:
            click.echo("A Gaussian code with an N(0, I) marginal is expected to stay above it.")
    if picture:
        curves = [trace(task.channel, task.prior) for trace in (dfc.db_curve, dfc.ib_curve)]
        curves = [curve.in_bits() if bits else curve for curve in curves]
        save_figure(
            neural.plot.validations(results, *curves, title=table.name if table else name), picture
        )
        click.echo(f"Saved {picture}", err=as_json)
    if any(found.flags or not (found.passed or gaussian) for found in results):
        sys.exit(1)
