"""Several models of one test set, in order."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import permutations
from typing import Any, Literal

from deficiency._predictions.result import PredictionComparison, Side
from deficiency._predictions.words import rounded_up


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """Which models can stand in for which. These are estimates, and not proofs.

    Printing it gives the table and its findings.

    Attributes:
        models: First the one that falls least short of any other.
        pairs: The `PredictionComparison` of each (given, target), by their names.
        level: The confidence with which all the intervals hold at once.
        margin: The loss that is small enough for a stand-in.
    """

    models: list[Side]
    pairs: dict[tuple[str, str], PredictionComparison]
    level: float
    margin: float

    def verdict(self, given: str, target: str) -> Literal["can", "cannot", "undecided"]:
        """It cannot if a loss is shown. It can if none is, and the loss is within the margin."""
        found = self.pairs[given, target]
        if found.low > 0:
            return "cannot"
        return "can" if found.high <= self.margin else "undecided"

    def to_frame(self) -> Any:
        """A row for each stand-in and target."""
        import pandas

        fields = ("deficiency", "low", "high", "p_value", "decision", "scope", "needs_adapter")
        return pandas.DataFrame(
            {"given": given, "target": target, "verdict": self.verdict(given, target)}
            | {field: getattr(self.pairs[given, target], field) for field in fields}
            for given, target in permutations([side.name for side in self.models], 2)
        )

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        """What printing it shows."""
        table = self.to_frame()
        shown = table[["given", "target", "deficiency", "low", "high", "p_value", "verdict"]]
        lines = [f"Took {side}." for side in self.models]
        lines.append(
            f"These are estimates from {next(iter(self.pairs.values()))._sample}, not proofs. The "
            f"{len(table)} intervals hold all at once with {100 * self.level:g}% confidence."
        )
        formats = {"p_value": "{:.2g}".format}
        lines += shown.to_string(index=False, float_format="%.4f", formatters=formats).split("\n")
        for row in table[table["verdict"] == "can"].itertuples():
            lines.append(
                f"{row.given} can stand in for {row.target}, losing at most "
                f"{rounded_up(row.high)} {row.scope}."
                + f" {row.given} needs recalibrating first."
                * row.needs_adapter
            )
        if len(failures := table[table["verdict"] == "cannot"]):
            worst = failures.loc[failures["deficiency"].idxmax()]
            lines.append(f"The greatest shortfall is {worst.given}'s, for {worst.target}.")
            lines.append(f"  {worst.decision}")
        if (table["verdict"] == "undecided").any():
            lines.append(
                "Undecided means that these cases show no loss, and do not rule out one above the "
                f"margin of {self.margin:.2g}."
            )
        return lines

    def __repr__(self) -> str:
        return f"Ranking(an estimate: {', '.join(side.name for side in self.models)})"
