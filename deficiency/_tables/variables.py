"""Which columns of a list are variables, and which two of those are X and Y."""

from deficiency._tables.columns import FEW_LINES, Column
from deficiency._tables.reading import Options


def variables_of(columns: list[Column], named: list[str]) -> list[Column]:
    """All columns but those that number the lines. One that the user has `named` always stays."""
    # In a few lines of x, y and count, a column of 0, 1, 2 is as likely to be labels.
    is_small = len(columns[0].cells) < FEW_LINES and len(columns) <= 3

    def numbers_the_lines(column: Column) -> bool:
        return column.row_numbers or (column.counts_up and not is_small)

    return [column for column in columns if column.name in named or not numbers_the_lines(column)]


def x_and_y(variables: list[Column], given: Options) -> list[Column]:
    """The columns of X and Y, or fewer than two if the file lacks them.

    They are those that the user names, or else those called x and y, or else the first two. A
    constant column or an identifier is passed over, if there are enough others.
    """
    by_name = {column.name: column for column in variables}
    free = [column for column in variables if column.name not in (given.x, given.y)]
    called_x_or_y = [column for name in "xy" for column in free if column.name.lower() == name]
    categories = [column for column in free if column.levels > 1 and not column.unique]
    if len(called_x_or_y) == 2:
        free = called_x_or_y
    elif len(categories) >= (given.x, given.y).count(None):
        free = categories
    defaults = iter(free)
    pair = (next(defaults, None) if n is None else by_name.get(n) for n in (given.x, given.y))
    return [column for column in pair if column is not None]


def are_called_x_and_y(pair: list[Column]) -> bool:
    return [column.name.lower() for column in pair] == ["x", "y"]
