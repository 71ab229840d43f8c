"""The deterministic IB at each β: exactly where possible, and else within the IB's bound."""

import numpy as np

from deficiency._bottlenecks.deterministic.certificate import (
    Exhaustion,
    PartitionProblem,
    QuantiserExhaustion,
    QuantiserProblem,
    Relaxation,
)
from deficiency._bottlenecks.deterministic.partitions import best_partition, is_solvable
from deficiency._bottlenecks.deterministic.search import good_partition
from deficiency._bottlenecks.family import Family
from deficiency._bottlenecks.ib.solve import Ib
from deficiency._bottlenecks.point import BottleneckPoint, Line
from deficiency._bottlenecks.problem import Code
from deficiency._bottlenecks.source import Source
from deficiency._core.progress import progress_bar

# The IB lies well below the best partition, so a tight bound on it would be wasted.
_BOUND_TOL = 1e-4


class Deterministic(Family):
    worth_threads = False

    def __init__(self, problem: PartitionProblem, tol: float, share: float) -> None:
        """`share` is that of the IB's default budget for each bound."""
        self.problem: PartitionProblem = problem
        self.tol, self.share = tol, share

    def solve(self, beta: float) -> tuple[Code, Line]:
        problem, (joint, origin) = self.problem, self.problem.merged
        labels = np.zeros(len(joint), np.intp)  # I(Z;Y) ≤ H(Z), so from β = 1 one block is best.
        if is_solvable(joint):
            if beta < 1:
                labels = best_partition(joint, beta, problem.most_codes, self.report)
            code = problem.code_of(labels)
            return code, Line(Exhaustion(beta, code.value(beta)), code.value(beta))
        tol = _BOUND_TOL * problem.source.information + 1e-12
        relaxed = Ib(problem.source, tol, share=self.share)
        relaxed.report = self.report
        soft, certificate = relaxed.certified(beta)
        if beta < 1:
            hint = np.zeros(len(joint), np.intp)
            weighty = problem.source.prior > 0
            hint[origin[weighty]] = soft[weighty].argmax(axis=1)
            labels = good_partition(joint, beta, problem.most_codes, hint if beta else None)
        return problem.code_of(labels), Line(Relaxation(certificate), certificate.bound(problem))

    def advice(self) -> str:
        return " At this size the partition is the best found, and the bound is the IB's"


def best_quantiser(
    source: Source, n_codes: int, tol: float, progress: bool
) -> BottleneckPoint | None:
    """The IB's point at β = 0, if the table is small enough to solve."""
    problem = QuantiserProblem(source, None, n_codes)
    if not is_solvable(problem.merged[0]):
        return None
    with progress_bar("Partitioning", progress, total=1) as advance:
        code = problem.code_of(best_partition(problem.merged[0], 0.0, n_codes, advance))
    line = Line(QuantiserExhaustion(0.0, code.deficiency), code.deficiency)
    return Deterministic(problem, tol, 0.0).point(code, line, beta=0.0, n_codes=n_codes)
