"""Trained models and estimators, drawn beside the truth."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

import deficiency as dfc
from deficiency import InputError
from neural._training.trained_curve import TrainedCurve
from neural._validation.report import Validation
from neural.tasks import GaussianTask, Task

__all__ = ["estimator_bias", "gaussian_validations", "trained_curve", "validations"]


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
    figure = _gaussian_plane(task, least, unit, title)
    _mark(figure.axes[0], results)
    return figure


def trained_curve(
    curve: TrainedCurve | Sequence[TrainedCurve],
    task: Task | GaussianTask | None = None,
    *,
    title: str | None = None,
) -> Figure:
    """`fit_curve`'s models in the plane of rate and sufficiency, coloured by β.

    Several curves each get a marker of their own.

    Each is scored with its own M, and one that diverged is left out. If the data came from `task`,
    they are drawn over its exact curves. A regression with no task shows its log loss.

    Examples:
        >>> import neural
        >>> task = neural.tasks.bsc()
        >>> model = neural.Architecture((2,), 2, widths=(8,), code_size=2).build()
        >>> curve = neural.fit_curve(model, task.sample(500), betas=[0.01, 0.3], epochs=5)
        >>> neural.plot.trained_curve(curve, task).savefig("curve.png")
    """
    curves = [curve] if isinstance(curve, TrainedCurve) else list(curve)
    if not curves or not all(isinstance(each, TrainedCurve) for each in curves):
        raise InputError("these are not trained curves", "Pass results of fit_curve")
    points = [
        (number, beta, found.rate, found.sufficiency, found.log_loss)
        for number, each in enumerate(curves)
        for beta, found, diverged in zip(
            each.betas, each.own_evaluations, each.diverged, strict=True
        )
        if not diverged
    ]
    owners, betas, rates, heights, losses = np.array(points).T
    regresses = np.isnan(heights).all()
    if task is not None and regresses != isinstance(task, GaussianTask):
        raise InputError(
            f"the models predict {'real targets' if regresses else 'classes'}, unlike the task",
            "Give the task that their data came from, or none",
        )
    least = betas[betas > 0].min(initial=1)
    if isinstance(task, GaussianTask):
        figure, heights = _gaussian_plane(task, least, "nats", title), task.target_entropy - losses
    elif task is not None:
        counts = dict.fromkeys((None, *(each.n_samples for each in curves), 1))
        exact = [dfc.db_curve(task.channel, task.prior, n_samples=count) for count in counts]
        figure = dfc.plot.information_plane(*exact, title=title)
    else:
        figure = _plane("log loss" if regresses else "sufficiency", "nats", title)
        heights = losses if regresses else heights
    # The scale is logarithmic, so β = 0 takes the colour of the least positive one.
    ax, shades, scale = figure.axes[0], betas.clip(min=least), LogNorm()
    scale.autoscale(shades)
    for number, (each, marker) in enumerate(zip(curves, cycle("osD^v"))):
        own, label = owners == number, f"networks, M = {each.n_samples or '∞'}"
        label += "" if each.held_out else ", on training data"
        style: dict[str, Any] = {"norm": scale, "marker": marker, "label": label, "zorder": 3}
        dots = ax.scatter(rates[own], heights[own], c=shades[own], **style)
    figure.colorbar(dots, label="β")
    ax.set_xlim(0, max(ax.get_xlim()[1], 1.05 * rates.max()))
    ax.set_ylim(min(ax.get_ylim()[0], heights.min()), max(ax.get_ylim()[1], heights.max()))
    ax.legend(loc="upper right" if regresses and task is None else "lower right")
    return figure


def _plane(height: str, unit: str, title: str | None) -> Figure:
    figure, ax = plt.subplots(layout="constrained")
    ax.set(xlabel=f"rate [{unit}]", ylabel=f"{height} [{unit}]")
    ax.set_title(title or "", parse_math=False)
    return figure


def _gaussian_plane(task: GaussianTask, least_beta: float, unit: str, title: str | None) -> Figure:
    betas = np.geomspace(min(least_beta, 1) / 2, 1, 200)
    points = [dfc.gaussian_bottleneck(task.covariance, task.n_features, beta=b) for b in betas]
    points = [point.in_bits() if unit == "bits" else point for point in points]
    figure = _plane("sufficiency", unit, title)
    figure.axes[0].plot([p.rate for p in points], [p.sufficiency for p in points], "C1", label="IB")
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
    # Matplotlib 3.9 drops an entry whose name starts with an underscore, so names are set later.
    for text, name in zip(ax.legend(lines, [""] * len(lines)).get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)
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
