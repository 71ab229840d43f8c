"""Pictures of curves and comparisons. Each function returns a matplotlib `Figure`."""

from deficiency._plots.comparisons import comparison, simplex, witness
from deficiency._plots.curves import information_plane
from deficiency._plots.decisions import decisions
from deficiency._plots.parts import decomposition
from deficiency._plots.ranking import ranking
from deficiency._plots.tradeoffs import tradeoff

__all__ = [
    "comparison",
    "decisions",
    "decomposition",
    "information_plane",
    "ranking",
    "simplex",
    "tradeoff",
    "witness",
]
