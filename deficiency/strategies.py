"""Hypothesis strategies for distributions and channels.

A size is an integer or a strategy of integers. Three examples in four have rows from a Dirichlet
distribution, generic or sparse. The fourth is degenerate: zeros, repeated rows, deterministic rows
and entries down to 1e-300. All shrink to small matrices of simple fractions.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from deficiency._core.checks import as_count, check_choice
from deficiency._core.fractions import DENOMINATORS, as_fractions, rounded_counts
from deficiency._core.information import normalised
from deficiency._core.types import Array, Side

try:
    from hypothesis import strategies as st
except ModuleNotFoundError:
    raise ModuleNotFoundError(
        'strategies need Hypothesis: pip install ".[test]" in a clone'
    ) from None

__all__ = [
    "channel_pairs",
    "channels",
    "degraded_chains",
    "degraded_pairs",
    "distributions",
    "joints",
    "rational_channels",
    "sources",
]

Size = int | st.SearchStrategy[int]
_SMALL = st.integers(1, 5)
_SMALLEST = 1e-300

# None is a degenerate example.
_CONCENTRATIONS = (None, 1.0, 0.3, 0.1)
_MOST_PLAIN_DENOMINATOR = 50


class _Style(NamedTuple):
    """How all the channels of one example are drawn."""

    denominator: int | None
    concentration: float | None
    random: np.random.Generator


def _style(code: bytes) -> _Style:
    """Hypothesis lowers the first byte first, and so rounds the same rows ever more coarsely.

    It is a single draw since Hypothesis fills the later ones with zeros in its early examples, and
    copies them onto each other in the rest. Either would waste most of the examples.
    """
    denominator = DENOMINATORS[code[0]] if code[0] < len(DENOMINATORS) else None
    concentration = _CONCENTRATIONS[code[1] % len(_CONCENTRATIONS)]
    return _Style(denominator, concentration, np.random.default_rng(list(code[1:])))


_STYLES = st.shared(st.binary(min_size=8, max_size=8).map(_style), key="deficiency.strategies")


def _size(draw: st.DrawFn, size: Size, name: str) -> int:
    return as_count(draw(size) if isinstance(size, st.SearchStrategy) else size, name)


def _tidy(weights: Array) -> Array:
    """Normalise, without the subnormal entries that a product of tiny ones leaves."""
    return np.where((values := normalised(weights)) < _SMALLEST / 100, 0, values)


def _degenerate_row(
    random: np.random.Generator, earlier: list[Array], width: int, tiny: bool
) -> Array:
    kind = random.choice(
        ["repeated", "deterministic", "whole", "tiny"], p=[1 / 8, 1 / 4, 3 / 8, 1 / 4]
    )
    if kind == "repeated" and earlier:
        return earlier[random.integers(len(earlier))]
    if kind == "deterministic":
        return np.eye(1, width, int(random.integers(width)))[0]
    weights = random.integers(10, size=width) * (random.random(width) < 3 / 4).astype(float)
    if kind == "tiny" and tiny:
        # Near the solvers' tolerances as often as near underflow.
        powers = random.integers(1, random.choice([20, 301]), size=width)
        weights = np.where(random.random(width) < 1 / 2, 10.0**-powers, weights)
    return _tidy(weights if weights.any() else np.ones(width))


def _rows(style: _Style, height: int, width: int, tiny: bool) -> Array:
    # A stream for each row, so that a smaller example keeps what is left of a larger one.
    drawn: list[Array] = []
    for stream in style.random.spawn(1)[0].spawn(height):
        if style.concentration:
            drawn.append(_tidy(stream.gamma(style.concentration, size=width)))
        else:
            drawn.append(_degenerate_row(stream, drawn, width, tiny))
    rows, denominator = np.array(drawn), style.denominator
    if style.concentration and not tiny:
        denominator = min(denominator or _MOST_PLAIN_DENOMINATOR, _MOST_PLAIN_DENOMINATOR)
    return rows if denominator is None else rounded_counts(rows, denominator) / denominator


@st.composite
def distributions(draw: st.DrawFn, size: Size = _SMALL, *, tiny: bool = True) -> Array:
    """Probability vectors. Without `tiny`, only ratios of small integers.

    Examples:
        >>> from hypothesis import find
        >>> from deficiency import strategies
        >>> find(strategies.distributions(2), lambda p: p[0] == 0).tolist()
        [0.0, 1.0]
    """
    draw(_STYLES)
    return draw(channels(1, _size(draw, size, "size"), tiny=tiny))[0]


@st.composite
def channels(
    draw: st.DrawFn, rows: Size = _SMALL, columns: Size = _SMALL, *, tiny: bool = True
) -> Array:
    """Matrices whose rows are `distributions`.

    Examples:
        >>> from hypothesis import find
        >>> from deficiency import strategies
        >>> example = find(strategies.channels(2, 3), lambda _: True)
        >>> example.shape
        (2, 3)
    """
    style = draw(_STYLES)
    height, width = _size(draw, rows, "rows"), _size(draw, columns, "columns")
    return _rows(style, height, width, tiny)


@st.composite
def rational_channels(
    draw: st.DrawFn, rows: Size = _SMALL, columns: Size = _SMALL, *, max_denominator: int = 12
) -> np.ndarray:
    """Matrices of Fractions, for `blackwell_order(..., exact=True)`. Denominators shrink to 1.

    Examples:
        >>> from hypothesis import find
        >>> from deficiency import strategies
        >>> example = find(strategies.rational_channels(2, 3), lambda _: True)
        >>> type(example[0, 0]).__name__
        'Fraction'
    """
    most = as_count(max_denominator, "max_denominator")
    denominator = min(draw(_STYLES).denominator or most, most)
    return as_fractions(rounded_counts(draw(channels(rows, columns)), denominator))


@st.composite
def sources(
    draw: st.DrawFn, rows: Size = _SMALL, columns: Size = _SMALL, *, tiny: bool = True
) -> tuple[Array, Array]:
    """`(channel, prior)` pairs, as the bottlenecks take them.

    Examples:
        >>> from hypothesis import find
        >>> from deficiency import strategies
        >>> example = find(strategies.sources(2, 3), lambda _: True)
        >>> [part.shape for part in example]
        [(2, 3), (2,)]
    """
    channel = draw(channels(rows, columns, tiny=tiny))
    return channel, draw(distributions(len(channel), tiny=tiny))


@st.composite
def joints(
    draw: st.DrawFn, rows: Size = _SMALL, columns: Size = _SMALL, *more: Size, tiny: bool = True
) -> Array:
    """Non-negative arrays that sum to 1, with an axis for each of two variables or more.

    Examples:
        >>> from hypothesis import find
        >>> from deficiency import strategies
        >>> find(strategies.joints(2, 2, 3), lambda _: True).shape
        (2, 2, 3)
    """
    draw(_STYLES)
    shape = [_size(draw, size, "a variable's size") for size in (rows, columns, *more)]
    return draw(distributions(math.prod(shape), tiny=tiny)).reshape(shape)


@st.composite
def channel_pairs(
    draw: st.DrawFn, rows: Size = _SMALL, columns: Size = _SMALL, *, side: Side, tiny: bool = True
) -> tuple[Array, Array]:
    """Unrelated `(given, target)` pairs whose shapes can be compared on `side`.

    Examples:
        >>> from hypothesis import find
        >>> from deficiency import strategies
        >>> example = find(strategies.channel_pairs(3, side="output"), lambda _: True)
        >>> [len(channel) for channel in example]
        [3, 3]
    """
    check_choice(side, "side", ("input", "output"))
    given = draw(channels(rows, columns, tiny=tiny))
    shape = (rows, given.shape[1]) if side == "input" else (len(given), columns)
    return given, draw(channels(*shape, tiny=tiny))


@st.composite
def degraded_chains(
    draw: st.DrawFn,
    rows: Size = _SMALL,
    columns: Size = _SMALL,
    *,
    side: Side,
    length: Size = 3,
    tiny: bool = True,
) -> tuple[Array, ...]:
    """Tuples of channels in which each simulates the next on `side`, by construction.

    Examples:
        >>> from hypothesis import find
        >>> from deficiency import strategies
        >>> example = find(strategies.degraded_chains(side="input", length=4), lambda _: True)
        >>> len(example)
        4
    """
    check_choice(side, "side", ("input", "output"))
    chain = [draw(channels(rows, columns, tiny=tiny))]
    for _ in range(_size(draw, length, "length") - 1):
        last = chain[-1]
        if side == "input":
            chain.append(_tidy(draw(channels(rows, len(last), tiny=tiny)) @ last))
        else:
            chain.append(_tidy(last @ draw(channels(last.shape[1], columns, tiny=tiny))))
    return tuple(chain)


def degraded_pairs(
    rows: Size = _SMALL, columns: Size = _SMALL, *, side: Side, tiny: bool = True
) -> st.SearchStrategy[tuple[Array, ...]]:
    """`(given, target)` pairs in which `given` simulates `target` on `side`, by construction.

    Examples:
        >>> from hypothesis import find
        >>> import deficiency as dfc
        >>> from deficiency import strategies
        >>> example = find(strategies.degraded_pairs(2, 2, side="output"), lambda _: True)
        >>> dfc.blackwell_order(*example, side="output").holds
        True
    """
    return degraded_chains(rows, columns, side=side, length=2, tiny=tiny)
