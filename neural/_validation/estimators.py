"""Score an estimator of mutual information on tasks whose I(X;Y) is known."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from deficiency import InputError
from neural import tasks as known
from neural._core.checks import check_count

Estimator = Callable[[np.ndarray, np.ndarray], float]


def _named(tasks: Any) -> Mapping[str, Any]:
    if tasks is None:
        return {
            "independent": known.bsc(0.5),
            "bsc": known.bsc(),
            "hair_eye": known.hair_eye(),
            "random 32×8": known.random(32, 8),
            "hidden hair_eye": known.hidden(known.hair_eye(), 16),
            "gaussian": known.gaussian([0.9, 0.6, 0.3]),
        }
    if isinstance(tasks, Mapping):
        return tasks
    listed = tasks if isinstance(tasks, Iterable) else [tasks]
    return {f"{i}: {task!r}": task for i, task in enumerate(listed)}


def _attempt(estimator: Estimator, task: Any, size: int, seed: int) -> float | str:
    """The estimate, or why there is none."""
    inputs, labels = task.sample(size, seed=seed)
    try:
        value = float(estimator(inputs.numpy(), labels.numpy()))
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return value if math.isfinite(value) else f"it returned {value}"


def _summary(outcomes: list[float | str], truth: float) -> dict[str, Any]:
    values = pd.Series([each for each in outcomes if not isinstance(each, str)], dtype=float)
    failures = [each for each in outcomes if isinstance(each, str)]
    return {
        "truth": truth,
        "mean": values.mean(),
        "bias": values.mean() - truth,
        "spread": values.std(),
        "rmse": ((values - truth) ** 2).mean() ** 0.5,
        "runs": len(values),
        "failed": len(failures),
        "message": failures[0] if failures else "",
    }


def benchmark_estimator(
    estimator: Estimator,
    tasks: Any = None,
    *,
    sizes: Iterable[int] = (100, 1000, 10_000),
    seeds: int | Iterable[int] = 5,
    progress: bool = True,
) -> pd.DataFrame:
    """The bias and spread of `estimator(x, y)`, in nats, with a row for each task and size.

    `spread` is the standard deviation over seeds. A call that raises, or gives NaN or infinity,
    counts under `failed`, with the first `message`. `plot.estimator_bias` draws the table.

    Args:
        estimator: Takes NumPy arrays. `x` has a row for each sample, one-hot for a plain finite
            task. `y` holds class indices or, for a Gaussian task, rows of numbers.
        tasks: From `neural.tasks`, as a list or a dict by name. By default a mixed set of six.
        sizes: The numbers of samples.
        seeds: How many samples of each size to draw, or their seeds.
        progress: Show a bar on a terminal.

    Examples:
        >>> import neural
        >>> table = neural.benchmark_estimator(lambda x, y: 0.0, [neural.tasks.bsc()], sizes=[10])
        >>> table["bias"].round(4).tolist()
        [-0.3681]
    """
    if not callable(estimator):
        raise InputError(f"estimator is {estimator!r}", "It must be a function of x and y")
    if not isinstance(seeds, Iterable):
        check_count(seeds, "seeds")
        seeds = range(seeds)
    seeds, cases, rows = list(seeds), list(product(_named(tasks).items(), sizes)), []
    if not (seeds and cases):
        raise InputError("tasks, sizes and seeds must each have an entry")
    for (name, task), size in tqdm(cases, leave=False, disable=None if progress else True):
        outcomes = [_attempt(estimator, task, size, seed) for seed in seeds]
        rows.append({"task": name, "size": size, **_summary(outcomes, task.information)})
    return pd.DataFrame(rows)
