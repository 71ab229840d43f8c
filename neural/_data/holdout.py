"""How the estimators, `vdb train` and sweeps hold data out."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from deficiency import InputError

# A column with more distinct values than the second holds measurements. So does one with more than
# the first, if each is seen fewer than `_LEAST_PER_LEVEL` times on average.
_FEW_LEVELS, _MOST_LEVELS = 20, 100
_LEAST_PER_LEVEL = 10


class Division(NamedTuple):
    """`held` is the share of each row that is held out, and `order` has the rows shuffled."""

    held: np.ndarray
    order: np.ndarray
    observations: float


def as_table(inputs: Any, labels: Any) -> pd.DataFrame:
    table = pd.DataFrame(np.asarray(inputs).reshape(len(inputs), -1))
    return table.assign(label=np.asarray(labels).ravel())


def _are_copies(table: pd.DataFrame, repeats: np.ndarray) -> np.ndarray:
    """For distinct rows, whether each one's `repeats` are copies, and did not agree by chance."""
    total = repeats.sum()
    if total == len(table):
        return np.ones(len(table), bool)
    most_levels, log_chance, has_own_category = 0, 0.0, np.zeros(len(table), bool)
    for _, column in table.items():
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        most_levels = max(most_levels, codes.max() + 1)
        log_chance += np.log(np.square(np.bincount(codes, repeats) / total).sum())
        if column.dtype.kind not in "biuf":
            has_own_category |= np.bincount(codes)[codes] == 1
    has_measurements = most_levels > np.clip(total / _LEAST_PER_LEVEL, _FEW_LEVELS, _MOST_LEVELS)
    # With independent columns, a row would have total · chance equals.
    are_unlikely = len(table) > _FEW_LEVELS and total * np.exp(log_chance) < 1
    # To hold out all of a common category's only row would lose the category.
    is_category = has_own_category & (repeats >= _LEAST_PER_LEVEL)
    return (has_measurements or are_unlikely) & ~is_category


def divided(
    table: pd.DataFrame, share: float, seed: int = 0, repeats: Any = None, strata: Any = None
) -> Division:
    """Hold out `share` of the observations in a table of inputs and labels.

    Copies stay on one side, or a model would be tested on what it has learned by heart. Rows that
    are equal by chance, as rows of a few categories are, are divided in proportion. `repeats` says
    how many observations each row is. Each of the `strata` gives its own share.
    """
    repeats = np.ones(len(table)) if repeats is None else repeats
    unit = pd.factorize(pd.util.hash_pandas_object(table, index=False))[0]
    first, totals = np.unique(unit, return_index=True)[1], np.bincount(unit, repeats)
    observations = np.where(_are_copies(table.iloc[first], totals), 1, totals)
    shuffled = torch.randperm(len(first), generator=torch.Generator().manual_seed(seed))
    ranks = pd.Series(shuffled.argsort().numpy())
    stratum = ranks.groupby(np.zeros(len(first)) if strata is None else strata[first])
    # Positions spread evenly over (0, 1) decide which shares are rounded up.
    position = ((stratum.rank() - 0.5) / stratum.transform("size")).to_numpy()
    held = np.ceil(share * observations - position) * totals / observations
    before = pd.Series(repeats).groupby(unit).cumsum().to_numpy() - repeats
    shares = ((held[unit] - before) / repeats).clip(0, 1)
    if not shares.any() or (shares == 1).all():
        raise InputError(
            f"cannot hold out {share:.0%} of {observations.sum():.0f} distinct samples",
            "Hold out another share",
        )
    return Division(shares, ranks.to_numpy()[unit].argsort(kind="stable"), observations.sum())


def split_rows(table: pd.DataFrame, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of (the rest, about `size` held-out rows)."""
    held, order, _ = divided(table, size / len(table))
    return order[held[order] == 0], order[held[order] > 0]
