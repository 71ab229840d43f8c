"""The bound on Le Cam's deficiency. docs/mathematics.md proves it."""

from typing import Final

import numpy as np

from deficiency._core.information import row_dot
from deficiency._core.labels import attach
from deficiency._core.types import Array
from deficiency._orders.loss import DecisionProblem, best_utility
from deficiency._orders.pair import Pair


def _earnings(pair: Pair, prior: Array, utility: Array) -> tuple[float, float]:
    """What `target` earns as it stands, and the most that `given` can earn."""
    own = float(prior @ row_dot(pair.target, utility))
    return own, best_utility(pair.given, prior, utility, pair.side)


class LeCam:
    """The loss is total variation, and the certificate is a table of utilities in [0, 1]."""

    name: Final = "le_cam"
    unit: Final = ""
    smooth: Final = False

    def by_row(self, target: Array, approximation: Array) -> Array:
        return np.abs(target - approximation).sum(axis=-1) / 2

    def admits(self, certificate: Array) -> bool:
        return bool(certificate.min() >= 0 and certificate.max() <= 1)

    def bound(self, pair: Pair, prior: Array, certificate: Array) -> float:
        own, rival = _earnings(pair, prior, certificate)
        return max(own - rival, 0.0)

    def decision_problem(self, pair: Pair, prior: Array, certificate: Array) -> DecisionProblem:
        return DecisionProblem(
            attach(prior, pair.rows),
            attach(certificate, pair.rows, pair.columns),
            *_earnings(pair, prior, certificate),
        )

    def of_target(self, pair: Pair, prior: Array) -> None:
        return None
