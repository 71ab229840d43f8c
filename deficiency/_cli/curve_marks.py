"""What `deficiency curve` says of the user's own points."""

import math
from typing import Any

from deficiency._core.errors import InputError
from deficiency.commands import echo


def parsed_point(text: str) -> tuple[float, float]:
    try:
        rate, sufficiency = map(float, text.split(","))
    except ValueError:
        rate = sufficiency = math.nan
    if not (0 <= rate < math.inf and math.isfinite(sufficiency)):
        raise InputError(f"--point is {text!r}", "Write RATE,SUFFICIENCY with a rate of at least 0")
    return rate, sufficiency


def print_point(name: str, found: dict[str, Any]) -> None:
    span = f"{found['distance']:.4g} to {found['greatest_distance']:.4g}"
    where = {
        "impossible": f"proved {span} above the curve",
        "achievable": f"{found['distance']:.4g} below the best known curve, and proved {span} "
        "below the true one",
        "undecided": "above the best known curve, but inside the band",
    }[found["verdict"]]
    point = f"({found['rate']:g}, {found['sufficiency']:g})"
    echo(f"Point {point} is {found['verdict']} for the {name}: {where}.")
