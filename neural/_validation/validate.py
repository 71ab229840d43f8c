"""`validate`: train a small network on samples of a known channel, and judge it."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from neural import tasks
from neural._data.examples import as_array
from neural._validation.report import Validation
from neural._validation.trials import Options, validate_each


def validate(
    channel: Any,
    prior: Any = "uniform",
    *,
    beta: float,
    objective: str = "vdb",
    encoder: str | None = None,
    n_samples: int | None = None,
    seed: int = 0,
    code_size: int | None = None,
    decoder: Any = None,
    steps: int = 3000,
    restarts: int | None = None,
    tolerance: float | None = None,
    progress: bool = False,
    components: int | None = None,
    device: str = "cpu",
    acceleration: str = "auto",
) -> Validation:
    """Train with `fit` on sampled (x, y) pairs, then compare with the exact optimum.

    The network never sees the channel, and restarts are ranked by their training loss.

    Args:
        channel: P(y given x) with at most 512 rows, or a task from `neural.tasks`.
        prior: P(x), or `"uniform"`. A task has its own.
        beta: The price of rate.
        objective: `"vdb"` or `"vib"`.
        encoder: `"categorical"`, the default, which can reach a finite task's optimum, or
            `"gaussian"`, which is judged against the best known code of its kind. A Gaussian
            task takes a Gaussian code and M = 1.
        n_samples: M. None is the exact sum for a categorical code, and 64 for a Gaussian VDB.
        seed: For the samples and the initial weights.
        code_size: The number of codes, or a Gaussian code's dimension (2 by default).
        decoder: A matrix P(y given z) to hold fixed. At β = 0 this checks a neural estimate of
            the input KL deficiency.
        steps: Adam steps for each restart.
        restarts: By default 2 for the IB or a Gaussian code, which have local optima; else 1.
        tolerance: By default `audit`'s, or 1% of a Gaussian task's optimum.
        progress: Show a bar on a terminal.
        components: Give a Gaussian code a `MixtureMarginal` of this many, in place of N(0, I).
        device: Where to train, as for `fit`. The report's model stays there.
        acceleration: As for `fit`.

    Examples:
        >>> import neural
        >>> neural.validate(neural.tasks.bsc(), beta=0.1, steps=500).passed
        True
    """
    is_task = isinstance(channel, tasks.Task | tasks.GaussianTask)
    task = channel if is_task else tasks.from_channel(channel, prior)
    if hasattr(decoder, "columns") and hasattr(channel, "columns"):
        decoder = decoder.reindex(columns=channel.columns, fill_value=0)
    decoder = as_array(decoder) if isinstance(decoder, Tensor) else decoder
    options = Options(
        objective=objective,
        encoder=encoder,
        n_samples=n_samples,
        seed=seed,
        code_size=code_size,
        decoder=decoder,
        steps=steps,
        restarts=restarts,
        tolerance=tolerance,
        progress=progress,
        components=components,
        device=device,
        acceleration=acceleration,
    )
    return validate_each(task, [beta], options)[0]
