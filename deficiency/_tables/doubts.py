"""Warnings about labels that may not be what they seem."""

from collections.abc import Iterable

import pandas as pd

from deficiency._core.errors import warn
from deficiency._core.labels import listed
from deficiency._tables.columns import FEW_LINES
from deficiency._tables.numbers import is_number

FOR_SCORES = "use from_scores or compare_predictions in Python, or the command 'deficiency rank'"
# More distinct numbers than this are categories only if each is seen this often, on average.
_MANY_LEVELS, _LEAST_PER_LEVEL = 20, 10


def are_measurements(labels: Iterable[str], observations: float) -> bool:
    """Whether labels are numbers that are each seen too seldom to be categories."""
    distinct = set(labels)
    levels = sum(map(is_number, distinct))
    if levels < FEW_LINES or 2 * levels <= len(distinct):
        return False
    return observations < levels * (_LEAST_PER_LEVEL if levels > _MANY_LEVELS else 2)


def warn_of_measurements(what: str, labels: Iterable[str], observations: float) -> None:
    """If each value is its own category, even noise seems to tell all about the other variable."""
    distinct = set(labels)
    if are_measurements(distinct, observations):
        warn(
            f"{what} has {len(distinct)} distinct numbers in {observations:.0f} observations, and "
            "each became a category, which overstates what they tell. If they are measurements, "
            f"put them in bins; for scores, {FOR_SCORES}"
        )


def warn_of_doubtful_labels(name: str, cells: pd.Series, counts: pd.Series) -> None:
    """`counts` has the count of each line."""
    seen = cells.drop_duplicates()
    # They may be one label typed twice, or two labels, such as the genotypes AA and Aa.
    plain = seen.str.normalize("NFKC").str.casefold().str.rstrip(".")
    if alike := listed(seen[plain.duplicated(keep=False)]):
        warn(f"{name!r} has labels that look alike, and are kept apart: {alike}")
    words = seen[~seen.map(is_number)]
    if (seen == "NA").any():
        warn(f"kept 'NA' as a label of {name!r}; if it means missing, leave it blank")
    elif len(words) == 1 and len(seen) > 2:
        warn(f"kept {listed(words)} as a label of {name!r}, whose other labels are numbers")
    if not (counts % 1).any():  # Shares say nothing of the sample's size.
        warn_of_measurements(f"column {name!r}", seen, counts.sum())
