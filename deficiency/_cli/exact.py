"""`deficiency compare --exact`."""

import warnings
from pathlib import Path
from typing import Any

import deficiency as dfc
from deficiency._cli.files import as_csv
from deficiency._cli.sampling import Sample
from deficiency.commands import echo, print_table

_MOST_PRINTED = 150
# How far the sum of a joint distribution may be from 1, as it was written.
_ROUNDING = 0.02


def exact_table(path: Path, sample: Sample, reading: dict[str, Any]) -> Any:
    """The cells behind `sample.channel`, as Fractions. Counts and a joint's rows are normalised."""
    options = {name: value for name, value in reading.items() if name not in ("kind", "transpose")}
    with warnings.catch_warnings(action="ignore"):  # The first reading has given them all.
        table = dfc.read_table(path, exact=True, **options)
    table = (table.T if reading["transpose"] else table).loc[sample.channel.index]
    sums = table.sum(axis=1)
    joint = len(table) > 1 and any(abs(sums.sum() / total - 1) <= _ROUNDING for total in (1, 100))
    if reading["kind"] == "counts" or joint or (sums == 100).all():
        return table.div(sums, axis=0)
    return table


def _witnesses(order: dfc.ExactComparison) -> dict[str, Any]:
    if (task := order.decision_problem) is None:
        return {"randomizer": order.randomizer.map(str)}
    return {"prior": task.prior.to_frame("prior").map(str), "utility": task.utility.map(str)}


def describe_exact(order: dfc.ExactComparison, given: str, target: str) -> dict[str, Any]:
    task = order.decision_problem
    earned = task and {"target": str(task.target_utility), "given": str(task.given_utility)}
    names = {"side": order.side, "given": given, "target": target}
    return names | {"holds": order.holds, "utilities": earned, **_witnesses(order)}


def print_exact(report: dict[str, Any]) -> None:
    given, target, earned = report["given"], report["target"], report["utilities"]
    verb = "can" if report["holds"] else "cannot"
    echo(f"\n{report['side'].capitalize()} side: {given} {verb} stand in for {target} exactly.")
    if earned:
        table = report["prior"].join(report["utility"], lsuffix=" ")
        echo(
            f"  With this prior and these utilities, {target} earns {earned['target']} and "
            f"{given} at most {earned['given']}."
        )
    else:
        table = report["randomizer"]
        echo("  This randomizer does it.")
    if table.size <= _MOST_PRINTED:
        print_table(["", *map(str, table.columns)], table.itertuples())
    else:
        echo("  It is too large to print: use --witnesses.")


def exact_files(report: dict[str, Any], stem: str) -> dict[str, bytes]:
    names = [name for name in ("randomizer", "prior", "utility") if name in report]
    return {f"{stem}-exact-{name}.csv": as_csv(report[name]) for name in names}
