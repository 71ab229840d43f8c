"""`deficiency compare --orders`: each order, with what its witness means."""

import math
import warnings
from typing import Any

import deficiency as dfc
from deficiency._cli.sampling import Sample
from deficiency.commands import echo

_VERDICTS = {True: "holds", False: "fails", None: "undecided"}
_SHOWN = 8


def _shares(prior: Any) -> str:
    shares = [f"{label} {share:.3g}" for label, share in prior.items() if share > 0]
    return f"({', '.join(shares[:_SHOWN])}{', ...' * (len(shares) > _SHOWN)})"


def _step(
    holds: bool | None, found: dfc.Bracket, tol: float, meaning: str, witness: Any = None
) -> dict[str, Any]:
    if holds is None:
        meaning = f"Its measure lies between {found.lower:.7g} and {found.upper:.7g}."
    ends = {"value": found.value, "lower": found.lower, "upper": found.upper}
    return {"holds": holds, "tol": tol, **ends, "meaning": meaning, "witness": witness}


def _blackwell(given: Sample, target: Sample, bits: bool) -> dict[str, Any]:
    with warnings.catch_warnings(action="ignore", category=dfc.TailWarning):  # Told below.
        order = dfc.blackwell_order(given.channel, target.channel, side="output")
    meaning = f"Processing the output of {given.name} gives {target.name}."
    if order.tail:
        meaning = f"It fails in a tail: {order.tail.told(given.name, target.name)}."
    if task := order.decision_problem:
        meaning = (
            f"On one decision problem {target.name} earns {task.target_utility:.4f}, and "
            f"{given.name} at most {task.given_utility:.4f}."
        )
    return _step(order.holds, order.deficiency, order.tol, meaning, task and task.utility)


def _less_noisy(given: Sample, target: Sample, bits: bool) -> dict[str, Any]:
    order = dfc.less_noisy_order(given.channel, target.channel)
    found = order.contraction
    meaning = (
        f"About anything behind the input, {target.name} tells at most {found.upper:.4g} times "
        f"what {given.name} does."
    )
    if order.witness is not None:
        times = "infinitely" if found.lower == math.inf else f"{found.lower:.6g} times"
        meaning = (
            f"{target.name} tells the priors {' and '.join(map(_shares, order.witness))} apart "
            f"{times} better, in chi-square."
        )
    return _step(order.holds, found, order.tol, meaning, order.witness)


def _more_capable(given: Sample, target: Sample, bits: bool) -> dict[str, Any]:
    order = dfc.more_capable_order(given.channel, target.channel)
    found = order.deficiency.in_bits() if bits else order.deficiency
    meaning = f"Under no prior does {target.name} carry more information than {given.name}."
    if order.witness is not None:
        meaning = (
            f"Under the prior {_shares(order.witness)}, {target.name} carries {found.value:.4g} "
            f"{found.unit} more."
        )
    return _step(order.holds, found, order.tol, meaning, order.witness)


def _shannon(given: Sample, target: Sample, bits: bool) -> dict[str, Any]:
    order = dfc.shannon_order(given.channel, target.channel)
    meaning = (
        f"With a shared coin choosing among {len(order.deficiency.weights)} ways to encode and "
        f"decode, {given.name} gives {target.name}."
    )
    if game := order.witness:
        meaning = (
            f"In one game of encoding and decoding {target.name} earns {game.target_utility:.4f}, "
            f"and {given.name} at most {game.given_utility:.4f}."
        )
    return _step(order.holds, order.deficiency, order.tol, meaning, game and game.utility)


_ORDERS = {
    "blackwell": _blackwell,
    "less_noisy": _less_noisy,
    "more_capable": _more_capable,
    "shannon": _shannon,
}


def ladder(given: Sample, target: Sample, bits: bool) -> dict[str, Any]:
    """An order that these shapes, labels or sizes do not admit is skipped, with the reason."""
    report: dict[str, Any] = {"given": given.name, "target": target.name}
    for name, decide in _ORDERS.items():
        try:
            report[name] = decide(given, target, bits)
        except dfc.InputError as error:
            report[name] = {"skipped": error.cause}
    return report


def compares_anything(report: dict[str, Any]) -> bool:
    return any("holds" in report[name] for name in _ORDERS)


def print_ladder(report: dict[str, Any]) -> None:
    echo(f"\nIs {report['given']} at least as good as {report['target']}?")
    for name in _ORDERS:
        step, title = report[name], name.replace("_", " ").capitalize()
        if "skipped" in step:
            echo(f"  {title:<13} not tried  {step['skipped']}.")
        else:
            verdict = f"{_VERDICTS[step['holds']]:<10} (tol {step['tol']:g})"
            echo(f"  {title:<13} {verdict}  {step['meaning']}")
