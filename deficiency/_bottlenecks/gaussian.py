"""The IB of jointly Gaussian variables, in closed form (Chechik et al. 2005)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from deficiency._core.bracket import Bracket
from deficiency._core.checks import as_count, as_number
from deficiency._core.labels import frozen
from deficiency._core.types import Array

# A direction with less than this share of the largest variance is taken to be constant, and a
# squared correlation this near to 1 to be perfect.
_SINGULAR = 1e-10
# What an ill-conditioned covariance may cost in rounding.
_TOL = 1e-8


def _whitening(covariance: Array) -> Array:
    """Rows that map a variable to uncorrelated coordinates of variance 1."""
    scales = np.sqrt(covariance.diagonal())
    scales[scales == 0] = 1
    variances, axes = np.linalg.eigh(covariance / np.outer(scales, scales))
    kept = variances > _SINGULAR
    return (axes[:, kept] / np.sqrt(variances[kept])).T / scales


def _canonical(covariance: Array, n: int) -> tuple[Array, Array]:
    """The squared canonical correlations, and X's direction for each."""
    of_x, of_y = _whitening(covariance[:n, :n]), _whitening(covariance[n:, n:])
    left, correlations, _ = np.linalg.svd(of_x @ covariance[:n, n:] @ of_y.T, full_matrices=False)
    return correlations**2, left.T @ of_x


def _achieved(covariance: Array, projection: Array) -> tuple[float, float]:
    """I(X;Z) and I(Z;Y) for Z = projection X + N(0, I)."""
    n = projection.shape[1]
    total = np.eye(len(projection)) + projection @ covariance[:n, :n] @ projection.T
    explained = projection @ covariance[:n, n:] @ _whitening(covariance[n:, n:]).T
    rate = np.linalg.slogdet(total)[1] / 2
    return float(rate), float(rate - np.linalg.slogdet(total - explained @ explained.T)[1] / 2)


def _closed_form(squares: Array, beta: float) -> tuple[Array, float, float]:
    """The rate of each direction that is kept, I(Z;Y), and I(X;Y)."""
    kept = squares[squares > beta]
    rates = np.log((1 / beta - 1) * kept / (1 - kept)) / 2
    return rates, np.log((1 - beta) / (1 - kept)).sum() / 2, -np.log1p(-squares).sum() / 2


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class GaussianPoint(Bracket):
    """The least I(X;Y) − I(Z;Y) + β I(X;Z) over all encoders, for Gaussian X and Y.

    Attributes:
        beta: The price of rate.
        rate: I(X;Z).
        sufficiency: I(Z;Y).
        information: I(X;Y).
        projection: The best code is `projection @ x` plus N(0, I) noise. It has a row for each
            canonical correlation whose square exceeds β.
    """

    beta: float
    rate: float
    sufficiency: float
    information: float
    projection: Array
    _covariance: Array

    method: ClassVar[str] = "ib"
    _IN_UNITS: ClassVar[tuple[str, ...]] = (
        *Bracket._IN_UNITS,
        "rate",
        "sufficiency",
        "information",
    )

    @property
    def deficiency(self) -> float:
        """I(X;Y) − I(Z;Y)."""
        return self.information - self.sufficiency

    def _claims_hold(self) -> bool:
        squares, _ = _canonical(self._covariance, self.projection.shape[1])
        rates, best, information = _closed_form(squares, self.beta)
        rate, sufficiency = _achieved(self._covariance, self.projection)
        stated = self.rate, self.sufficiency, self.information, self.upper
        found = rate, sufficiency, information, information - sufficiency + self.beta * rate
        least = information - best + self.beta * rates.sum()
        # A long projection magnifies the covariance's rounding.
        spreads = np.sqrt(self._covariance.diagonal()[: self.projection.shape[1]])
        rounding = _TOL + 1e-14 * np.sum((np.abs(self.projection) @ spreads) ** 2)
        return np.allclose(stated, found, rtol=0, atol=rounding) and self.lower <= least + 1e-11

    def __repr__(self) -> str:
        return (
            f"GaussianPoint(beta={self.beta:.4g}, rate={self.rate:.6g}, "
            f"sufficiency={self.sufficiency:.6g}, {self._summary()})"
        )


def _checked_covariance(covariance: ArrayLike) -> Array:
    try:
        values = np.array(covariance, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"covariance must be a matrix of real numbers: {error}") from None
    if values.ndim != 2 or values.shape != values.shape[::-1] or not np.isfinite(values).all():
        raise ValueError(f"covariance must be a finite square matrix. Its shape is {values.shape}")
    scales = np.sqrt(np.abs(values.diagonal())) + 1e-150
    correlations = values / np.outer(scales, scales)
    if np.abs(correlations - correlations.T).max(initial=0) > 1e-6:
        raise ValueError("covariance is not symmetric")
    if np.linalg.eigvalsh(correlations).min(initial=0) < -1e-8:
        raise ValueError("covariance is not positive semi-definite, so no variables have it")
    return frozen((values + values.T) / 2)


def gaussian_bottleneck(covariance: ArrayLike, n_inputs: int, *, beta: float) -> GaussianPoint:
    """The IB of jointly Gaussian X and Y, in nats. It holds for M = 1 only.

    Args:
        covariance: Of the vector (X, Y).
        n_inputs: X is the first `n_inputs` coordinates.
        beta: The price of rate, above 0. At 0 the best rate is infinite.

    Examples:
        >>> import deficiency as dfc
        >>> round(dfc.gaussian_bottleneck([[1, 0.8], [0.8, 1]], 1, beta=0.1).rate, 4)
        1.3863
    """
    values, beta = _checked_covariance(covariance), as_number(beta, "beta", positive=True)
    if as_count(n_inputs, "n_inputs") >= len(values):
        raise ValueError(f"n_inputs is {n_inputs}, which leaves none of {len(values)} for Y")
    squares, directions = _canonical(values, n_inputs)
    if squares.max(initial=0) > 1 - _SINGULAR:
        raise ValueError("X determines part of Y, so I(X;Y) is infinite. Add some noise to Y")
    rates, sufficiency, information = _closed_form(squares, beta)
    value = float(information - sufficiency + beta * rates.sum())
    return GaussianPoint(
        lower=value,
        upper=value,
        tol=_TOL,
        beta=beta,
        rate=float(rates.sum()),
        sufficiency=float(sufficiency),
        information=float(information),
        projection=frozen(np.sqrt(np.expm1(2 * rates))[:, None] * directions[: len(rates)]),
        _covariance=values,
    )
