"""One direction of `deficiency compare`, on one side: its figures, and how they are told."""

import warnings
from typing import Any, NamedTuple

import numpy as np

import deficiency as dfc
from deficiency._cli.files import as_csv
from deficiency._cli.sampling import Sample, range_text, with_error, workers
from deficiency._core.errors import InputError
from deficiency._core.labels import listed, reorder
from deficiency._core.types import Side
from deficiency._orders.pair import check_limits
from deficiency._orders.result import is_sparse
from deficiency._sampling.errors import le_cam_error
from deficiency._sampling.estimates import unit_scale
from deficiency._sampling.sparsity import is_sparse as is_too_sparse
from deficiency.commands import as_text, echo

_COSTLIEST = 3
_HOW = {"input": "by randomising its input", "output": "by processing its output"}


class Direction(NamedTuple):
    given: str
    target: str
    reverse: bool
    order: dfc.Comparison
    # None if the pair is too large for it, and then `left_out` says so.
    kl: dfc.Deficiency | None
    left_out: list[str]
    sampling: dict[str, Any] | None

    @property
    def side(self) -> Side:
        return self.order.deficiency.side

    @property
    def costliest(self) -> list[dict[str, Any]]:
        """The rows that add most to the KL deficiency or, in the worst case, that decide it."""
        if self.kl is None:
            return []
        by_row, prior = self.kl.by_row, self.kl.prior
        shares = (by_row[prior > 0] * prior[prior > 0]).nlargest(_COSTLIEST)
        rows = shares.index[shares > 10 * self.kl.tol]
        return [{"row": row, "kl": by_row[row], "prior": prior[row]} for row in rows]


def _bracket(found: dfc.Deficiency) -> dict[str, Any]:
    return {name: getattr(found, name) for name in ("value", "lower", "upper", "gap", "converged")}


def describe(found: Direction) -> dict[str, Any]:
    task = found.order.decision_problem
    return {
        "side": found.side,
        "given": found.given,
        "target": found.target,
        "holds": found.order.holds,
        "tol": found.order.tol,
        "fails_in_tail": found.order.tail and found.order.tail._asdict(),
        "le_cam": _bracket(found.order.deficiency),
        "kl": found.kl and _bracket(found.kl),
        "left_out": found.left_out,
        "unreachable": found.kl.unreachable if found.kl else (),
        "costliest_rows": found.costliest,
        "utilities": task and {"target": task.target_utility, "given": task.given_utility},
        "sampling": found.sampling,
    }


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
    has_error = not (order.holds or any(map(is_too_sparse, counts)))
    error = le_cam_error(order.deficiency, *counts) if has_error else None
    report: dict[str, Any] = {"le_cam_standard_error": error}
    if level:
        found = dfc.deficiency_interval(*counts, prior, side=side, level=level, workers=workers())
        low, high = (np.array([1, unit_scale(bits)]) * end for end in (found.low, found.high))
        for i, name in enumerate(("le_cam", "kl")):
            report[name] = {"level": level, "low": low[i], "high": high[i]}
        report["p_value"] = dfc.blackwell_test(*counts, side=side, workers=workers()).p_value
    return report


def _print_sampling(found: Direction) -> None:
    report = found.sampling or {}
    if error := report.get("le_cam_standard_error"):
        can_try = found.kl and "p_value" not in report
        advice = " Noise alone can break an order: try --confidence." if can_try else ""
        estimate = with_error(found.order.deficiency.value, error)
        echo(f"  As samples, they estimate Le Cam's at {estimate}.{advice}")
    if "p_value" in report:
        echo(f"  Le Cam {range_text(report['le_cam'])}; KL {range_text(report['kl'])}.")
        rejected = report["p_value"] <= 1 - report["kl"]["level"] + 1e-12
        echo(
            f"  That the order holds in the population is {'' if rejected else 'not '}rejected "
            f"(p = {report['p_value']:.3g})."
        )


def print_direction(found: Direction) -> None:
    kl, le_cam, task = found.kl, found.order.deficiency, found.order.decision_problem
    verb = {True: "can", False: "cannot", None: "may or may not"}[found.order.holds]
    echo(
        f"\n{found.side.capitalize()} side: {found.given} {verb} stand in for {found.target} "
        f"{_HOW[found.side]}, to within {found.order.tol:g}."
    )
    if tail := found.order.tail:
        echo(f"  It cannot do so exactly: {tail.told(found.given, found.target)}.")
    echo(f"  Le Cam deficiency {le_cam.value:.8f} (worst row; gap {le_cam.gap:.0e})")
    if kl:
        echo(f"  KL deficiency     {kl.value:.8f} {kl.unit} (gap {kl.gap:.0e})")
    for omission in found.left_out:
        echo(f"  Left out {omission}.")
    _print_sampling(found)
    if task is None:
        return
    echo(
        f"  On one decision problem, {found.target} earns {task.target_utility:.4f} "
        f"and {found.given} at most {task.given_utility:.4f}."
    )
    if kl is None:
        return
    if kl.unreachable:
        echo(f"  {found.given} never emits {listed(kl.unreachable)}.")
    elif kl.log_loss:
        echo(f"  Log loss rises from {kl.log_loss.target:.4f} to {kl.log_loss.simulated:.4f}.")
    if rows := found.costliest:
        echo("  Costliest rows (KL): " + ", ".join(f"{r['row']} {r['kl']:.4g}" for r in rows))


def _as_table(found: dfc.Deficiency) -> Any:
    """A sparse randomizer gets a line for each entry, and not a cell for each pair of outputs."""
    import pandas as pd

    if not is_sparse(found.randomizer):
        return found.randomizer
    entries, (rows, columns) = found.randomizer.tocoo(), found._pair.randomizer_labels
    cells = {"to": columns.map(as_text)[entries.col], "probability": entries.data}
    return pd.DataFrame(cells, index=rows[entries.row])


def witness_files(found: Direction) -> dict[str, bytes]:
    stem = file_stem(found.side, found.reverse)
    tables = {"le-cam-randomizer": _as_table(found.order.deficiency)}
    if found.kl:
        tables["kl-randomizer"] = found.kl.randomizer
    if task := found.order.decision_problem:
        tables |= {"utility": task.utility, "prior": task.prior.to_frame("prior")}
    return {f"{stem}-{name}.csv": as_csv(table) for name, table in tables.items()}


def compared(
    tables: list[Sample], side: Side, reverse: bool, prior: str, level: float | None, bits: bool
) -> Direction:
    a, b = tables[::-1] if reverse else tables
    with warnings.catch_warnings(action="ignore", category=dfc.TailWarning):  # The report tells.
        order = dfc.blackwell_order(a.channel, b.channel, side=side)
    kl, left_out = None, []
    try:
        check_limits(a.channel.shape, b.channel.shape, side, "it")
    except InputError as error:
        also = " and the sampling intervals" if level else ""
        left_out.append(f"the KL deficiency{also}. The pair is {error.cause}")
    else:
        weights = b.prior if prior == "table" else prior
        kl = dfc.kl_deficiency(a.channel, b.channel, weights, side=side)
        kl = kl.in_bits() if bits else kl
    sampling = _sampling(a, b, order, prior, level if kl else None, bits)
    return Direction(a.name, b.name, reverse, order, kl, left_out, sampling)


def file_stem(side: Side, reverse: bool) -> str:
    return f"{side}-{'reverse' if reverse else 'forward'}"
