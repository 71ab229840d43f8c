"""What the commands say of a table as a sample."""

import math
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import click
import numba

import deficiency as dfc
from deficiency._core.errors import Give, InputError
from deficiency._sampling.estimates import unit_scale
from deficiency.commands import echo, read_input

_SIGNIFICANCE = 0.05

confidence_option = click.option(
    "--confidence",
    "level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="Add sampling intervals at this level, such as 0.95.",
)


class Sample(NamedTuple):
    """A table as it was read. `counts` is None if it holds shares."""

    name: str
    channel: Any
    prior: Any
    counts: Any
    read: dict[str, Any]


def _check_not_percentages(name: str, counts: Any) -> None:
    """Whole percentages look like counts, and rounding moves their sum by up to 0.5 a cell."""
    for axis, what in ((1, "row"), (0, "column")):
        if ((counts.sum(axis=axis) - 100).abs() <= counts.shape[axis] / 2).all():
            shares = Give(kind="channel") if axis else Give(kind="channel", transpose=True)
            raise InputError(
                f"each {what} of {name} sums to about 100, and may hold percentages or counts",
                *("For percentages, give ", shares, "; for counts, ", Give(kind="counts")),
            )


def read_sample(
    path: Path, name: str, level: float | None, as_json: bool, options: dict[str, Any]
) -> Sample:
    channel, prior, read = read_input(path, as_json, **options)
    size = read["observations"]
    if size is None and level:
        raise InputError(
            f"{name} holds probabilities, and --confidence needs the sample size",
            *("Give the whole numbers that were observed or, if these are, ", Give(kind="counts")),
        )
    counts = None if size is None else channel.mul(size * prior, axis=0).round()
    if counts is not None and read["layout"] != "samples" and not options["kind"]:
        _check_not_percentages(name, counts.T if options["transpose"] else counts)
    return Sample(name, channel, prior, counts, read)


def workers() -> int:
    return int(numba.config.NUMBA_NUM_THREADS)


def sampling_report(sample: Sample, uniform: bool, level: float | None, bits: bool) -> Any:
    """I(X;Y) as an estimate, or None for a table of shares. Warns if it may well be 0."""
    if sample.counts is None:
        return None
    found = dfc.information_estimate(sample.counts, uniform=uniform, level=level, workers=workers())
    if found.independence_p_value > _SIGNIFICANCE:
        warnings.warn(
            f"{sample.name} cannot be told from a table in which X and Y are independent "
            f"(p = {found.independence_p_value:.2g}), so all its information may be sampling noise",
            stacklevel=1,
        )
    report, scale = found._asdict(), unit_scale(bits)
    if ends := report.pop("interval"):
        report |= {"level": level, "low": ends.low * scale, "high": ends.high * scale}
    error = found.standard_error and found.standard_error * scale
    return report | {"information": found.information * scale, "standard_error": error}


def with_error(value: float, error: float) -> str:
    """To two digits of the error."""
    digits = max(0, 1 - math.floor(math.log10(error))) if error > 1e-9 else 8
    return f"{value:.{digits}f} with a standard error of {error:.{digits}f}"


def range_text(report: dict[str, Any]) -> str:
    return f"{100 * report['level']:g}% interval [{report['low']:.4g}, {report['high']:.4g}]"


def print_sampling(name: str, report: Any) -> None:
    if report and report["standard_error"] is None:
        size = report["observations"]
        echo(
            f"As a sample of {size:,}, {name} is too sparse to estimate I(X;Y), and overstates it."
        )
    elif report:
        echo(
            f"As a sample of {report['observations']:,}, {name} estimates I(X;Y) at "
            + with_error(report["information"], report["standard_error"])
            + (f"; {range_text(report)}." if "level" in report else ".")
        )
