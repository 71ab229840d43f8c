"""How well a file fits a list of samples, which has a line for each observation and no counts.

    Hair,Eye
    Black,Brown
    Black,Brown

With words, the evidence is that labels recur. A file of numbers alone may be a matrix of counts.
If it has any sign of being a data frame, both readings are plausible, and so the user is asked.
"""

import numpy as np

from deficiency._tables.columns import FEW_LINES, Column, combinations
from deficiency._tables.numbers import is_text
from deficiency._tables.reading import Fit
from deficiency._tables.variables import are_called_x_and_y

# Line totals are about equal if their standard deviation is at most this share of their mean.
_EQUAL_TOTALS = 0.05
# Pairs recur if there are at most this many distinct ones for each line.
_DISTINCT_SHARE = 0.7
# pandas numbers the rows of a matrix too, but a matrix seldom has this many.
_MANY_LINES = 50
# A column that never exceeds the first number holds coded answers, if the file has at least the
# second number of lines for each column.
_LARGEST_CODE, _LINES_PER_COLUMN = 3, 3


def _are_votes(values: np.ndarray, n_variables: int) -> bool:
    """Whether each line may count the votes on one item. `values` has a row for each column.

    Such lines recur, as records do. But each item gets about as many votes, and each column is
    0 for some item.
    """
    totals = values.sum(axis=0)
    are_equal = totals.std() <= _EQUAL_TOTALS * totals.mean()
    each_has_a_zero = values.min(axis=1).max() < 1
    # Two coded variables can have equal totals too, so two columns must be one vote a line.
    return bool(are_equal and each_has_a_zero and (n_variables > 2 or totals[0] == 1))


def _may_be_a_data_frame(variables: list[Column], row_numbers: Column | None) -> bool:
    """Whether columns that could be a matrix of counts could as well be variables."""
    numeric, n_lines = [column for column in variables if not column.text], len(variables[0].cells)
    values = np.array([column.values for column in numeric])
    if n_lines < FEW_LINES or _are_votes(values, len(variables)):
        return False
    if len(variables) <= 3 and combinations(numeric[:2]) <= _DISTINCT_SHARE * n_lines:
        return all(column.whole for column in numeric)
    is_square = n_lines == len(numeric)
    if is_square or not is_text(numeric[0].name):
        return False
    least, greatest = values.min(axis=1), values.max(axis=1)
    if greatest.min() <= _LARGEST_CODE and n_lines >= _LINES_PER_COLUMN * len(numeric):
        return True
    if row_numbers is None:
        return False
    numbered_by_r = row_numbers.values[0] == 1
    ranges_lie_apart = least.max() > greatest.min()  # So the columns measure different things.
    return bool(numbered_by_r or n_lines >= _MANY_LINES or ranges_lie_apart)


def samples_fit(columns: list[Column], variables: list[Column], pair: list[Column]) -> Fit:
    """`pair` is X and Y, which are two of the `variables`, which are some of the `columns`."""
    first, only_two = variables[0], len(variables) == 2
    recurring = [c for c in variables if c.repeats or (c.text and not c.unique)]
    too_short_to_recur = len(first.cells) < FEW_LINES and (only_two or are_called_x_and_y(pair))
    has_categories = len(recurring) > 1 or too_short_to_recur
    # Words in the first column may be a matrix's row labels, even if one is repeated by mistake.
    first_is_variable = first.text and (first.repeats or (only_two and not first.unique))
    if first_is_variable or any(column.text for column in variables[1:]):
        return Fit.PLAUSIBLE if has_categories else Fit.IMPLAUSIBLE
    if only_two and are_called_x_and_y(pair) and has_categories and not pair[0].unique:
        return Fit.EVIDENT
    row_numbers = next((c for c in columns if c not in variables and c.counts_up), None)
    return Fit.PLAUSIBLE if _may_be_a_data_frame(variables, row_numbers) else Fit.IMPLAUSIBLE
