"""Trained models and estimators, drawn beside the truth."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import deficiency as dfc
from neural._validation.report import Validation
from neural.tasks import GaussianTask

__all__ = ["estimator_bias", "gaussian_validations", "validations"]


def validations(
    results: Sequence[Validation], *curves: dfc.Curve, title: str | None = None
) -> Figure:
    """Each network at its own rate and sufficiency, with one marker for each number of samples.

    Where a network's rate only bounds I(X;Z), a line leads left to the true rate.

    Examples:
        >>> import deficiency as dfc
        >>> import neural
        >>> from deficiency.channels import bsc
        >>> report = neural.validate(bsc(0.1), beta=0.1, steps=100)
        >>> neural.plot.validations([report], dfc.db_curve(bsc(0.1))).savefig("network.png")
    """
    figure = dfc.plot.information_plane(*curves, title=title)
    if curves[0].unit == "bits":
        results = [found.in_bits() for found in results]
    _mark(figure.axes[0], results)
    return figure


def gaussian_validations(
    results: Sequence[Validation], task: GaussianTask, *, title: str | None = None
) -> Figure:
    """Networks of a Gaussian task over its closed-form IB curve, in the networks' unit.

    Examples:
        >>> import neural
        >>> task = neural.tasks.gaussian()
        >>> report = neural.validate(task, beta=0.1, steps=100)
        >>> neural.plot.gaussian_validations([report], task).savefig("network.png")
    """
    least, unit = min(found.exact.beta for found in results), results[0].exact.unit
    betas = np.geomspace(min(least, 1) / 2, 1, 200)
    points = [dfc.gaussian_bottleneck(task.covariance, task.n_features, beta=b) for b in betas]
    points = [point.in_bits() if unit == "bits" else point for point in points]
    figure, ax = plt.subplots(layout="constrained")
    ax.plot([p.rate for p in points], [p.sufficiency for p in points], "C1", label="IB")
    ax.set(xlabel=f"rate [{unit}]", ylabel=f"sufficiency [{unit}]")
    ax.set_title(title or "", parse_math=False)
    _mark(ax, results)
    return figure


def estimator_bias(table: pd.DataFrame, *, title: str | None = None) -> Figure:
    """`benchmark_estimator`'s table: bias ± spread by sample size, with a line for each task.

    Examples:
        >>> import neural
        >>> table = neural.benchmark_estimator(lambda x, y: 0.0, sizes=[10, 100])
        >>> neural.plot.estimator_bias(table).savefig("bias.png")
    """
    figure, ax = plt.subplots(layout="constrained")
    ax.axhline(0, color="k", linewidth=0.8)
    lines, names = [], []
    for name, rows in table.groupby("task", sort=False):
        lines.append(ax.errorbar(rows["size"], rows["bias"], rows["spread"], fmt="o-", capsize=3))
        failed = rows["failed"].sum()
        names.append(f"{name} ({failed} failed)" if failed else str(name))
    ax.set(xscale="log", xlabel="samples", ylabel="estimate − I(X;Y) [nats], ± sd over seeds")
    ax.set_title(title or "", parse_math=False)
    for text in ax.legend(lines, names).get_texts():
        text.set_parse_math(False)
    return figure


def _mark(ax: Axes, results: Sequence[Validation]) -> None:
    for i, count in enumerate(dict.fromkeys(found.n_samples for found in results)):
        rate, true_rate, sufficiency = zip(
            *((v.rate, v.true_rate, v.sufficiency) for v in results if v.n_samples == count),
            strict=True,
        )
        colour = f"C{(i + 2) % 10}"
        ax.plot(
            rate, sufficiency, "osD^v"[i % 5], color=colour, label=f"network, M = {count or '∞'}"
        )
        ax.hlines(sufficiency, true_rate, rate, color=colour, linewidth=0.8)
    ax.set_xlim(0, max(ax.get_xlim()[1], *(1.05 * found.rate for found in results)))
    ax.set_ylim(bottom=min(0, *(1.1 * found.sufficiency for found in results)))
    ax.legend(loc="lower right")
