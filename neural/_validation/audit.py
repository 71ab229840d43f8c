"""`audit`: judge a model that the user trained."""

from __future__ import annotations

from typing import Any

from deficiency import InputError
from neural import tasks
from neural._core.checks import check_count, check_number
from neural._measures.evaluation import Evaluation
from neural._models.bottleneck import Bottleneck
from neural._models.probe import check_model
from neural._validation.finite import inputs_of, judge
from neural._validation.optimum import exact_optimum
from neural._validation.regression import gaussian_optimum, judge_regression
from neural._validation.report import Validation


def audit(
    model: Bottleneck,
    inputs: Any,
    channel: Any = None,
    prior: Any = "uniform",
    *,
    beta: float,
    objective: str | None = None,
    n_samples: Any = "trained",
    cells: Any = None,
    estimate: Evaluation | None = None,
    tolerance: float | None = None,
    seed: int = 0,
) -> Validation:
    """Judge a model that you trained on a task whose channel you know, against its exact optimum.

    Args:
        model: Its decoder must predict the channel's columns, in order. For a network in plain
            torch, see `from_torch`.
        inputs: A task from `neural.tasks`, or else what the network sees for each row of `channel`.
        channel: P(y given x), unless a task is given.
        prior: P(x), or `"uniform"`.
        beta: The price of rate.
        objective: `"vdb"` or `"vib"`. By default it is what `fit` trained the model for, and the
            VDB for a model from your own loop.
        n_samples: M for the VDB; None is M = ∞. By default it is `fit`'s, and else ∞. A Gaussian
            task is judged at M = 1.
        cells: If a row has several inputs, the row of each. They count as a sample of its
            inputs, and share its weight equally.
        estimate: Your own `evaluate` result, to be flagged if it is better than is possible, or if
            its rate is not the model's.
        tolerance: By default a tenth of the reference plus 2e-5 nats, and at most 1e-3, or 3e-3
            for the IB or a Gaussian code. For a Gaussian task it is 1% of the optimum.
        seed: For the nodes on which a continuous code is integrated.

    Examples:
        >>> import neural
        >>> model = neural.Architecture((2,), 2, code="categorical", code_size=2).build()
        >>> neural.audit(model, neural.tasks.bsc(), beta=0.1).passed  # It is untrained.
        False
    """
    check_model(model)
    trained = model.trained_for
    if objective is None:
        is_vib = trained is not None and trained.name != "vdb" and n_samples == "trained"
        objective = "vib" if is_vib else "vdb"
    if n_samples == "trained":
        n_samples = trained.n_samples if trained else None
    check_count(seed, "seed", least=0)
    if tolerance is not None:
        check_number(tolerance, "tolerance")
    if isinstance(inputs, tasks.Task | tasks.GaussianTask):
        if channel is not None or cells is not None or not isinstance(prior, str):
            raise InputError(
                "a task has its own channel, prior and cells", "Leave those arguments out"
            )
        if isinstance(inputs, tasks.GaussianTask):
            optimum = gaussian_optimum(inputs, beta, objective, n_samples)
            return judge_regression(model, inputs, optimum, tolerance, estimate, seed)
        task, (inputs, cells) = inputs, inputs_of(inputs, seed)
    elif channel is None:
        raise InputError(
            "channel is missing", "Give inputs and their channel, or a task from neural.tasks"
        )
    else:
        task = tasks.from_channel(channel, prior)
    exact = exact_optimum(task, beta, objective, n_samples)
    m = 1 if objective == "vib" else n_samples
    return judge(model, inputs, cells, task, exact, m, tolerance, estimate, seed)
