"""`deficiency compare`."""

from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

import deficiency as dfc
from deficiency._cli.exact import describe_exact, exact_table, print_exact, write_exact
from deficiency._cli.files import FOLDER, INPUT, OUTPUT, protect_inputs, write_matrix
from deficiency._cli.ladder import compares_anything, ladder, print_ladder
from deficiency._cli.sampling import (
    Sample,
    confidence_option,
    interval,
    print_sampling,
    range_text,
    read_sample,
    sampling_report,
    unit_scale,
    with_error,
    workers,
)
from deficiency._core.errors import InputError
from deficiency._core.labels import listed, reorder
from deficiency._core.types import Array, Side
from deficiency._orders.pair import checked_pair
from deficiency._sampling.errors import le_cam_error
from deficiency.commands import print_json, save_figure, table_options

_COSTLIEST = 3
_RESAMPLE_TOL = 1e-6
_HOW = {"input": "by randomising its input", "output": "by processing its output"}


class _Direction(NamedTuple):
    given: str
    target: str
    reverse: bool
    order: dfc.Comparison
    kl: dfc.Deficiency
    sampling: dict[str, Any] | None

    @property
    def costliest(self) -> list[dict[str, Any]]:
        """The rows that add most to the KL deficiency or, in the worst case, that decide it."""
        by_row, prior = self.kl.by_row, self.kl.prior
        shares = (by_row[prior > 0] * prior[prior > 0]).nlargest(_COSTLIEST)
        rows = shares.index[shares > 10 * self.kl.tol]
        return [{"row": row, "kl": by_row[row], "prior": prior[row]} for row in rows]


def _bracket(found: dfc.Deficiency) -> dict[str, Any]:
    return {name: getattr(found, name) for name in ("value", "lower", "upper", "gap", "converged")}


def _describe(found: _Direction) -> dict[str, Any]:
    task = found.order.decision_problem
    return {
        "side": found.kl.side,
        "given": found.given,
        "target": found.target,
        "holds": found.order.holds,
        "le_cam": _bracket(found.order.deficiency),
        "kl": _bracket(found.kl),
        "unreachable": found.kl.unreachable,
        "costliest_rows": found.costliest,
        "utilities": task and {"target": task.target_utility, "given": task.given_utility},
        "sampling": found.sampling,
    }


def _deficiencies(side: Side, prior: str, given_counts: Array, target_counts: Array) -> list[float]:
    (given, _), (target, totals) = dfc.from_joint(given_counts), dfc.from_joint(target_counts)
    le_cam = dfc.le_cam_deficiency(given, target, side=side, tol=_RESAMPLE_TOL)
    weights = totals if prior == "table" else prior
    return [
        le_cam.value,
        dfc.kl_deficiency(given, target, weights, side=side, tol=_RESAMPLE_TOL).value,
    ]


def _sampling(
    given: Sample,
    target: Sample,
    order: dfc.Comparison,
    prior: str,
    level: float | None,
    bits: bool,
) -> dict[str, Any] | None:
    """Row totals are held fixed: a deficiency compares the rows, however often each was tried."""
    if given.counts is None or target.counts is None:
        return None
    side = order.deficiency.side
    shared = int(side == "input")
    aligned = reorder(given.counts, shared, target.counts.axes[shared], given.name, target.name)
    counts = aligned.to_numpy(), target.counts.to_numpy()
    # At 0 a deficiency has no slope, and so no standard error of this kind.
    error = None if order.holds else le_cam_error(order.deficiency, *counts)
    report: dict[str, Any] = {"le_cam_standard_error": error}
    if level:
        samples, scale = [given._replace(counts=aligned), target], np.array([1, unit_scale(bits)])
        _, low, high = interval(partial(_deficiencies, side, prior), samples, level, True, scale)
        for i, name in enumerate(("le_cam", "kl")):
            report[name] = {"level": level, "low": low[i], "high": high[i]}
        report["p_value"] = dfc.blackwell_test(*counts, side=side, workers=workers()).p_value
    return report


def _print_sampling(found: _Direction) -> None:
    report = found.sampling or {}
    if error := report.get("le_cam_standard_error"):
        advice = "" if "p_value" in report else " Noise alone can break an order: try --confidence."
        estimate = with_error(found.order.deficiency.value, error)
        click.echo(f"  As samples, they estimate Le Cam's at {estimate}.{advice}")
    if "p_value" in report:
        click.echo(f"  Le Cam {range_text(report['le_cam'])}; KL {range_text(report['kl'])}.")
        rejected = report["p_value"] <= 1 - report["kl"]["level"] + 1e-12
        click.echo(
            f"  That the order holds in the population is {'' if rejected else 'not '}rejected "
            f"(p = {report['p_value']:.3g})."
        )


def _print(found: _Direction) -> None:
    kl, le_cam, task = found.kl, found.order.deficiency, found.order.decision_problem
    verb = {True: "can", False: "cannot", None: "may or may not"}[found.order.holds]
    click.echo(
        f"\n{kl.side.capitalize()} side: "
        f"{found.given} {verb} stand in for {found.target} {_HOW[kl.side]}."
    )
    click.echo(f"  Le Cam deficiency {le_cam.value:.8f} (worst row; gap {le_cam.gap:.0e})")
    click.echo(f"  KL deficiency     {kl.value:.8f} {kl.unit} (gap {kl.gap:.0e})")
    _print_sampling(found)
    if task is None:
        return
    click.echo(
        f"  On one decision problem, {found.target} earns {task.target_utility:.4f} "
        f"and {found.given} at most {task.given_utility:.4f}."
    )
    if kl.unreachable:
        click.echo(f"  {found.given} never emits {listed(kl.unreachable)}.")
    elif kl.log_loss:
        click.echo(
            f"  Log loss rises from {kl.log_loss.target:.4f} to {kl.log_loss.simulated:.4f}."
        )
    if rows := found.costliest:
        click.echo("  Costliest rows (KL): " + ", ".join(f"{r['row']} {r['kl']:.4g}" for r in rows))


def _write_witnesses(found: _Direction, folder: Path) -> None:
    stem = _stem(found.kl.side, found.reverse)
    tables = {
        "le-cam-randomizer": found.order.deficiency.randomizer,
        "kl-randomizer": found.kl.randomizer,
    }
    if task := found.order.decision_problem:
        tables |= {"utility": task.utility, "prior": task.prior.to_frame("prior")}
    for name, table in tables.items():
        write_matrix(table, folder / f"{stem}-{name}.csv")


def _fitting(tables: list[Sample], side: Side | None) -> tuple[list[tuple[Side, bool]], list[str]]:
    """Each (side, whether reversed) whose shapes and labels fit, and why any side does not."""
    fitting: list[tuple[Side, bool]] = []
    skipped: dict[Side, str] = {}
    sides: tuple[Side, ...] = (side,) if side else ("output", "input")
    for each, reverse in product(sides, (False, True)):
        a, b = tables[::-1] if reverse else tables
        try:
            checked_pair(a.channel, b.channel, "worst", each, (a.name, b.name))
            fitting.append((each, reverse))
        except InputError as error:
            skipped.setdefault(each, f"{each} side: {error.cause}")
    return fitting, list(skipped.values())


def _direction(
    tables: list[Sample], side: Side, reverse: bool, prior: str, level: float | None, bits: bool
) -> _Direction:
    a, b = tables[::-1] if reverse else tables
    order = dfc.blackwell_order(a.channel, b.channel, side=side)
    kl = dfc.kl_deficiency(a.channel, b.channel, b.prior if prior == "table" else prior, side=side)
    sampling = _sampling(a, b, order, prior, level, bits)
    return _Direction(a.name, b.name, reverse, order, kl.in_bits() if bits else kl, sampling)


def _stem(side: Side, reverse: bool) -> str:
    return f"{side}-{'reverse' if reverse else 'forward'}"


@click.command()
@click.argument("given", type=INPUT)
@click.argument("target", type=INPUT)
@click.option("--side", type=click.Choice(["input", "output"]), help="By default, each that fits.")
@click.option(
    "--prior",
    type=click.Choice(["table", "uniform", "worst"]),
    default="table",
    help="For KL: by default the target's row totals.",
)
@click.option("--orders", is_flag=True, help="Add the less-noisy, more-capable and Shannon orders.")
@click.option("--exact", is_flag=True, help="Give Blackwell's verdicts alone, in exact fractions.")
@confidence_option
@click.option("--witnesses", type=FOLDER, help="Write randomizers and decision problems here.")
@click.option("--plot", "picture", type=OUTPUT, help="Save the picture here.")
@click.option("--bits", is_flag=True, help="Print bits.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@table_options()
def compare(
    given: Path,
    target: Path,
    side: Side | None,
    prior: str,
    orders: bool,
    exact: bool,
    level: float | None,
    witnesses: Path | None,
    picture: Path | None,
    bits: bool,
    as_json: bool,
    **reading: Any,
) -> None:
    """Say whether GIVEN can stand in for TARGET, and the reverse, and what is lost if not."""
    protect_inputs([given, target], [picture])
    same_name = given.name == target.name
    tables = [
        read_sample(p, str(p) if same_name else p.name, level, as_json, reading)
        for p in (given, target)
    ]
    if exact and (level or picture):
        raise InputError("--exact takes the tables as they stand", "Drop --confidence and --plot")
    fitting, skipped = _fitting(tables, side)
    ladders = [ladder(a, b, bits) for a, b in (tables, tables[::-1])] if orders else []
    if not fitting and (picture or not any(map(compares_anything, ladders))):
        raise InputError("the tables cannot be compared", f"On the {'. On the '.join(skipped)}")
    directions, verdicts = [], []
    if exact:
        cells = [exact_table(*each, reading) for each in zip((given, target), tables, strict=True)]
        for each, reverse in fitting:
            a, b = (1, 0) if reverse else (0, 1)
            order = dfc.blackwell_order(cells[a], cells[b], side=each, exact=True)
            verdicts.append(describe_exact(order, tables[a].name, tables[b].name))
            if witnesses:
                write_exact(verdicts[-1], witnesses / _stem(each, reverse))
    else:
        directions = [_direction(tables, *each, prior, level, bits) for each in fitting]
    estimates = [None if exact else sampling_report(table, False, level, bits) for table in tables]
    if as_json:
        print_json(
            {
                "format_version": 1,
                "unit": "bits" if bits else "nats",
                "read": [table.read for table in tables],
                "sampling": estimates,
                "comparisons": verdicts or [_describe(found) for found in directions],
                "orders": ladders,
                "skipped": skipped,
            }
        )
    else:
        for table, estimate in zip(tables, estimates, strict=True):
            print_sampling(table.name, estimate)
        for found in directions:
            _print(found)
        for verdict in verdicts:
            print_exact(verdict)
        for reason in skipped:
            click.echo(f"\nNot compared on the {reason}.")
        for report in ladders:
            print_ladder(report)
    if witnesses:
        for found in directions:
            _write_witnesses(found, witnesses)
    if picture:
        titles = [f"{d.given} for {d.target}, {d.kl.side} side" for d in directions]
        save_figure(dfc.plot.comparison(*(d.kl for d in directions), titles=titles), picture)
    for path in filter(None, (witnesses, picture)):
        click.echo(f"Saved {path}", err=as_json)
