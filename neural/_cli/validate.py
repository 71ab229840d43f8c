"""`vdb validate`."""

import sys
from pathlib import Path
from typing import Any

import click

import deficiency as dfc
import neural
from deficiency import InputError
from deficiency.commands import (
    echo,
    print_json,
    print_table,
    read_input,
    save_figure,
    table_options,
)
from neural._validation.report import optimum_name
from neural._validation.trials import Options, validate_each

_TASKS = ("bsc", "bec", "z_channel", "deterministic", "random", "hair_eye", "gaussian")
_FIGURES = (
    "value",
    "standard_error",
    "excess",
    "rate",
    "true_rate",
    "sufficiency",
    "reference",
    "reference_kind",
    "tolerance",
    "true_rate_capped",
    "above_reference",
    "informative",
    "effective_beta",
    "finding",
    "diagnosis",
)


def _count(text: str) -> int | None:
    if text != "inf" and not (text.isdecimal() and int(text)):
        raise InputError(f"--samples is {text!r}", "It must be a positive integer, or inf")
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


def _row(found: neural.Validation) -> tuple[Any, ...]:
    exact = found.exact
    optimum = f"{exact.value:.7f}" if exact.converged else f"{exact.lower:.7f} to {exact.upper:.7f}"
    return (
        exact.beta,
        found.n_samples or "inf",
        f"{found.above_reference:.1e}",
        f"{found.tolerance:.1e}",
        "passed" if found.passed else "IMPOSSIBLE" if found.flags else "above",
        f"{found.reference:.7f} ({found.reference_kind})",
        f"{optimum_name(exact)} {optimum}",
        f"{found.value:.7f}",
        f"{found.standard_error:.0e}",
        f"{found.excess:.1e}",
        f"{found.parts.rate_bound:.1e}",
    )


def _print(results: list[neural.Validation]) -> None:
    verdict = ("beta", "M", "above reference", "tolerance", "verdict", "reference")
    detail = ("proved optimum", "network", "±", "excess", "of it, rate slack")
    print_table((*verdict, *detail), map(_row, results))
    for found in results:
        sentences = [f"Flagged: {flag}." for flag in found.flags]
        sentences += found.diagnosis if found.finding != "sound" or not found.informative else ()
        for sentence in sentences:
            echo(f"beta {found.exact.beta:g}, M {found.n_samples or 'inf'}: {sentence}")
    passed = sum(found.passed for found in results)
    echo(f"{passed} of {len(results)} within tolerance. Values are in {results[0].exact.unit}.")


def _picture(results: list[neural.Validation], task: Any, bits: bool, title: str | None) -> Any:
    if isinstance(task, neural.tasks.GaussianTask):
        return neural.plot.gaussian_validations(results, task, title=title)
    counts = sorted({found.n_samples or 1 for found in results} - {1})
    curves = [dfc.db_curve(task.channel, task.prior, n_samples=m) for m in (None, *counts, 1)]
    curves = [curve.in_bits() if bits else curve for curve in curves]
    return neural.plot.validations(results, *curves, title=title)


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
@click.option(
    "--encoder", type=click.Choice(["categorical", "gaussian"]), help="By default categorical."
)
@click.option("--components", type=int, help="Of a mixture marginal, for a Gaussian code.")
@click.option("--code-size", type=int, help="The number of codes, or a Gaussian's dimension.")
@click.option("--steps", default=3000, help="Adam steps for each model.")
@click.option("--seed", default=0)
@click.option("--device", default="cpu", help="Where to train: cpu, cuda, cuda:N or auto.")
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

    Exits with 1 if a figure is impossible, or if a code that can reach the optimum misses it.
    """
    training = {
        key: options.pop(key)
        for key in ("objective", "encoder", "components", "code_size", "steps", "seed", "device")
    }
    if table is not None and name is None:
        channel, prior, read = read_input(table, as_json, **options)
        task = neural.tasks.from_channel(channel, prior)
    elif name is not None and table is None:
        task, read = getattr(neural.tasks, name)(), None
    else:
        raise InputError("give either a TABLE or a --task")
    if hidden is not None:
        task = neural.tasks.hidden(task, hidden)
    plans = [Options(n_samples=_count(text), progress=True, **training) for text in counts]
    results = [found for plan in plans for found in validate_each(task, betas, plan)]
    results = [found.in_bits() if bits else found for found in results]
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
    if picture:
        save_figure(_picture(results, task, bits, table.name if table else name), picture)
        echo(f"Saved {picture}", err=as_json)
    can_reach_it = training["encoder"] != "gaussian" or name == "gaussian"
    if any(found.flags or (can_reach_it and not found.passed) for found in results):
        sys.exit(1)
