"""The DB for a fixed decoder: min over e of D(κ‖e d) + β I(X;Z), by the interior-point method."""

import numpy as np

from deficiency._certificates.bottleneck import DbCertificate, Source, achieved
from deficiency._information import normalised
from deficiency._solvers.db_newton import floored
from deficiency._solvers.interior import Program, iterates
from deficiency._types import Array


def solve(source: Source, decoder: Array, beta: float, tol: float) -> tuple[Array, DbCertificate]:
    peaks = decoder.max(axis=0)
    reached = peaks > 0
    basis, target = decoder[:, reached] / peaks[reached], source.channel[:, reached]
    program = Program(basis, target, kl=True, prior=floored(source.prior, beta), beta=beta)
    upper, lower = np.inf, -np.inf
    for step, point in enumerate(iterates(program)):
        ratios = np.ones(source.channel.shape)
        ratios[:, reached] = point["U"] / np.maximum(peaks[reached], 1e-307)
        weights, dual = normalised(point["R"]), DbCertificate(beta, ratios, point["lambda"][:, 0])
        rate, deficiency = achieved(source, weights, decoder, "db")
        value, proved = deficiency + beta * rate, dual.bound(source, decoder)
        if step == 0 or value < upper:
            upper, encoder = value, weights
        if step == 0 or proved > lower:
            lower, certificate = proved, dual
        if upper <= lower + tol / 4:
            break
    return encoder, certificate
