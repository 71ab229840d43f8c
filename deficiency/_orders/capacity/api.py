"""`capacity`."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from deficiency._core.bracket import rounded_up, warned
from deficiency._core.checks import as_channel, as_number, check_size
from deficiency._core.information import information
from deficiency._core.labels import attach, axis_labels
from deficiency._core.progress import progress_bar
from deficiency._orders.capacity.certificate import Capacity, radius
from deficiency._orders.capacity.solve import best_prior

_MOST_CELLS = 10_000_000


def capacity(channel: ArrayLike, *, tol: float = 1e-8, progress: bool = True) -> Capacity:
    """max over priors of I(X;Y), in nats, with the `prior` that achieves it.

    Size limit: |X|·|Y| ≤ 1e7.

    Examples:
        >>> import deficiency as dfc
        >>> dfc.capacity(dfc.channels.z_channel(0.5)).prior.round(3).tolist()
        [0.6, 0.4]
    """
    tol = as_number(tol, "tol", positive=True)
    check_size("the capacity", "|X|·|Y|", int(np.prod(getattr(channel, "shape", 0))), _MOST_CELLS)
    rows = as_channel(channel, "channel")
    check_size("the capacity", "|X|·|Y|", rows.size, _MOST_CELLS)
    with progress_bar("Capacity", progress, total=1) as advance:
        prior, central = best_prior(rows, tol, advance)
    # An output whose probability underflows would make its row's divergence infinite.
    achieved, centre = information(rows, prior), np.maximum(central @ rows, 1e-300)
    found = Capacity(
        lower=achieved,
        upper=rounded_up(radius(rows, centre), achieved),
        tol=tol,
        prior=attach(prior, axis_labels(channel, 0)),
        centre=attach(centre, axis_labels(channel, 1)),
        _channel=rows,
    )
    return warned(found)
