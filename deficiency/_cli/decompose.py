"""`deficiency decompose`."""

from pathlib import Path
from typing import Any

import click
import numpy as np

import deficiency as dfc
from deficiency._cli.files import INPUT, OUTPUT
from deficiency._cli.sampling import confidence_option, workers
from deficiency._core.errors import InputError
from deficiency._sampling.estimates import unit_scale
from deficiency.commands import echo, print_json, print_table, save_figure, table_options
from deficiency.commands._files import check_outputs
from deficiency.commands._reading import account, count_option, layout_option, totals_option


def _print(
    found: dfc.Decomposition, read: dict[str, Any], ranges: Any, level: float | None
) -> None:
    names = [f"unique to {read['first']}", f"unique to {read['second']}", "shared", "synergy"]
    heads = ["part", found.unit, "gap"]
    rows = [[n, f"{p.value:.8f}", f"{p.gap:.0e}"] for n, p in zip(names, found.parts, strict=True)]
    if level:
        heads.append(f"{100 * level:g}% sampling interval")
        rows = [[*row, f"[{a:.4f}, {b:.4f}]"] for row, (a, b) in zip(rows, ranges, strict=True)]
    echo(f"Together they tell {found.information:.8f} {found.unit} about {read['target']}.")
    print_table(heads, rows)
    if read["observations"] and not level:
        echo("These are the table's own parts. For their sampling error, give --confidence.")


@click.command()
@click.argument("table", type=INPUT)
@click.option("--first", help="The column of one source; by default the first.")
@click.option("--second", help="The column of the other.")
@click.option("--target", help="The column that they tell about; by default the last.")
@click.option("--measure", type=click.Choice(["broja", "output", "input"]), default="broja")
@confidence_option
@click.option("--plot", "picture", type=OUTPUT, help="Save the picture here.")
@click.option("--bits", is_flag=True, help="Print bits.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@layout_option(["long", "samples", "spread"])
@click.option("--records", is_flag=True, help="The same as --layout samples.")
@count_option
@totals_option
@table_options(layout=False, missing=("zero", "drop"))
def decompose(
    table: Path,
    first: str | None,
    second: str | None,
    target: str | None,
    measure: str,
    level: float | None,
    picture: Path | None,
    bits: bool,
    as_json: bool,
    records: bool,
    **reading: Any,
) -> None:
    """Split what two columns of TABLE tell about a third: unique, shared and synergistic parts."""
    from deficiency._tables.api import read_triples

    check_outputs([table], [picture])
    if records:
        reading["layout"] = "samples"
    joint, read = read_triples(table, [first, second, target], **reading)
    if level and not read["observations"]:
        raise InputError(
            f"{table.name} holds probabilities, and --confidence needs the sample size"
        )
    if not as_json:
        first, second, target = (repr(read[role]) for role in ("first", "second", "target"))
        roles = f"the sources are {first} and {second}, the target is {target}"
        echo(account(table, joint.shape, roles, read))
    found = dfc.partial_information(joint, measure=measure)
    found = found.in_bits() if bits else found
    ranges = None
    if level:
        ends = dfc.decomposition_interval(joint, measure=measure, level=level, workers=workers())
        ranges = unit_scale(bits) * np.transpose([ends.low, ends.high])
    if as_json:
        parts = {
            p.name: {"value": p.value, "lower": p.lower, "upper": p.upper} for p in found.parts
        }
        for name, (low, high) in zip(parts, () if ranges is None else ranges, strict=False):
            parts[name] |= {"sampling_low": low, "sampling_high": high}
        report = {"format_version": 1, "unit": found.unit, "read": read, "measure": measure}
        print_json(report | {"information": found.information, "level": level, "parts": parts})
    else:
        _print(found, read, ranges, level)
    if picture:
        names, title = (read["first"], read["second"]), f"About {read['target']}"
        save_figure(
            dfc.plot.decomposition(found, names=names, intervals=ranges, title=title), picture
        )
        echo(f"Saved {picture}", err=as_json)
