"""Warnings about labels that may not be what they seem."""

import re
from collections.abc import Iterable

import pandas as pd

from deficiency._core.errors import warn
from deficiency._core.joints import are_measurements
from deficiency._core.labels import listed
from deficiency._tables.numbers import is_number

FOR_SCORES = "use from_scores or compare_predictions in Python, or the command 'deficiency rank'"
# Spaces, control characters and a terminal's colour codes.
_UNSEEN = re.compile(r"\x1b\[[\d;]*m|[\s\x00-\x1f\u200b-\u200f]")
_DECIMALS = re.compile(r"[.,]\d*[1-9]")


def hold_measurements(labels: Iterable[str], observations: float, is_tabulated: bool) -> bool:
    """Whether labels are mostly numbers, and `are_measurements`.

    Whoever tabulated counts chose their labels as categories, so decimals are no sign there.
    """
    distinct = set(labels)
    numbers = [label for label in distinct if is_number(label)]
    is_whole = is_tabulated or not any(map(_DECIMALS.search, numbers))
    is_numeric = 2 * len(numbers) > len(distinct)
    return is_numeric and are_measurements(len(numbers), observations, is_whole)


def warn_of_measurements(
    what: str, labels: Iterable[str], observations: float, *, is_tabulated: bool
) -> None:
    """If each value is its own category, even noise seems to tell all about the other variable."""
    distinct = set(labels)
    if hold_measurements(distinct, observations, is_tabulated):
        warn(
            f"{what} has {len(distinct)} distinct numbers in {observations:.0f} observations, and "
            "each became a category, which overstates what they tell. If they are measurements, "
            f"put them in bins; for scores, {FOR_SCORES}"
        )


def warn_of_doubtful_labels(
    name: str, cells: pd.Series, counts: pd.Series, *, is_tabulated: bool
) -> None:
    """`counts` has the count of each line."""
    seen = cells.drop_duplicates()
    # They may be one label typed twice, or two labels, such as the genotypes AA and Aa.
    plain = seen.str.normalize("NFKC").str.replace(_UNSEEN, "", regex=True)
    plain = plain.str.casefold().str.rstrip(".")
    if alike := listed(seen[plain.duplicated(keep=False)]):
        warn(f"{name!r} has labels that look alike, and are kept apart: {alike}")
    words = seen[~seen.map(is_number)]
    if (seen == "NA").any():
        warn(f"kept 'NA' as a label of {name!r}; if it means missing, leave it blank")
    elif len(words) == 1 and len(seen) > 2:
        warn(f"kept {listed(words)} as a label of {name!r}, whose other labels are numbers")
    if not (counts % 1).any():  # Shares say nothing of the sample's size.
        warn_of_measurements(f"column {name!r}", seen, counts.sum(), is_tabulated=is_tabulated)
