"""How well a file fits a long table, which has a line for each combination of labels.

    Hair,Eye,Freq
    Black,Brown,68

There are two kinds of evidence. One is the name of the column of counts. The other is that the
labels form a *key*: no two lines have the same ones. A key's *fill* is the share of the possible
combinations of its labels that have a line. It is 1 for a complete table, and small for records
that merely happen to differ.

Labels that are numbers need more evidence than words do, since the file may then be a matrix.
"""

import math
import re
from functools import cached_property

import numpy as np

from deficiency._tables.columns import DENSE_FILL, Column, fill, is_named_as_counts, name_each_line
from deficiency._tables.numbers import is_number, is_text
from deficiency._tables.reading import Fit

# Below this fill, the lines are records.
_SPARSE_FILL = 0.1
# From this fill on, the numbers in a file without words may be labels.
_NUMERIC_FILL = 0.7
# Names that may mean a record's weight, or something that was measured.
_WEIGHT_NAME = re.compile(r"w(eigh)?ts?", re.I)
_SHARE_NAME = re.compile(r"size|p|prob|probability|proportion", re.I)


class LongTable:
    """A file's `variables`, taken as a column of counts, the `pair` X and Y, and the `others`."""

    def __init__(self, count: Column, pair: list[Column], variables: list[Column]) -> None:
        self.count, self.pair, self.variables = count, pair, variables
        self.others = [column for column in variables if column not in (count, *pair)]
        # pandas puts the counts that it calls "0" last. Elsewhere that name is a label.
        name_is_label = is_number(count.name) and count is not variables[-1]
        self.count_is_named = is_named_as_counts(count, self.others) and not name_is_label

    @cached_property
    def key(self) -> list[Column]:
        """X, Y and as many other categories as it takes to name each line; empty if none do."""
        key = list(self.pair)
        spare = sorted((c for c in self.others if c.repeats), key=lambda c: -c.levels)
        while not name_each_line(key):
            if not spare:
                return []
            key.append(spare.pop())
        return key

    @property
    def fill(self) -> float:
        """The key's fill. Two labels with words among them pass as a full table, however sparse."""
        if len(self.key) == 2 and any(column.text and not column.unique for column in self.key):
            return 1.0
        return fill(self.key) if self.key else 0.0

    def fit(self, labels_were_named: bool) -> Fit:
        """`labels_were_named` is whether the user gave `x` or `y`."""
        # Words in the first column alone may be a matrix's row labels.
        if not labels_were_named and not any(column.text for column in self.variables[1:]):
            return self._fit_of_possible_matrix()
        pair_is_clear = labels_were_named or not self.others
        if self.count_is_named:
            return Fit.EVIDENT if pair_is_clear or self.key else Fit.PLAUSIBLE
        has_identifier = any(column.unique for column in self.pair) and len(self.count.cells) > 2
        if has_identifier or self.fill < _SPARSE_FILL:
            return Fit.PLAUSIBLE if self._may_weigh_records() else Fit.IMPLAUSIBLE
        return Fit.EVIDENT if pair_is_clear and self.fill >= DENSE_FILL else Fit.PLAUSIBLE

    def _may_weigh_records(self) -> bool:
        """A weight may be any number, but a size or a probability is whole, or sums to 1."""
        count = self.count
        if _SHARE_NAME.fullmatch(count.name):
            return count.whole or math.isclose(count.values.sum(), 1)
        return bool(_WEIGHT_NAME.fullmatch(count.name))

    def _fit_of_possible_matrix(self) -> Fit:
        """For a file that has only numbers after its first column."""
        count, variables = self.count, self.variables
        first_label = next(column for column in variables if column is not count)
        if self.pair[0].unique:  # It would be a matrix's row labels.
            return Fit.IMPLAUSIBLE
        is_last, is_dense = count is variables[-1], self.fill >= DENSE_FILL
        name_decides = self.count_is_named and (is_last or (count.named_counts and is_dense))
        if name_decides and not first_label.unique:
            return Fit.EVIDENT
        follows_labels = all(variables.index(c) < variables.index(count) for c in self.pair)
        if not (follows_labels and all(c.whole and c.levels > 1 for c in self.pair)):
            return Fit.IMPLAUSIBLE
        if is_last and (self.count_is_named or not self.others) and self.fill >= _NUMERIC_FILL:
            return Fit.PLAUSIBLE
        is_headed = is_text(count.name)
        return Fit.PLAUSIBLE if is_headed and self._key_is_no_accident() else Fit.IMPLAUSIBLE

    def _key_is_no_accident(self) -> bool:
        """In a small matrix with many zeros, two columns form a fairly full key by chance.

        They seldom form a complete one, or one that starts a tall table and is sorted.
        """
        if self.fill == 1:
            return True
        is_tall = len(self.count.cells) > len(self.variables)
        is_sorted = any((np.diff(column.values) >= 0).all() for column in self.pair)
        is_leading = self.key == self.variables[:2]
        return self.fill >= DENSE_FILL and is_tall and is_sorted and is_leading

    @property
    def drops_counts(self) -> bool:
        """Whether it leaves out, or takes as labels, another column that may be the counts."""
        if any(column.named_counts for column in self.pair) and not self.count.named_counts:
            return True
        if self.count_is_named:
            return False
        unused = [column for column in self.others if column not in self.key]
        rivals = [c for c in unused if c.whole and c.may_be_weights and c.levels > 1]
        return any(not column.restates(self.count) for column in rivals)
