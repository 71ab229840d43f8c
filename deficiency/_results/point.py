"""One point of a bottleneck."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from deficiency._certificates.bottleneck import DbCertificate, Source, achieved
from deficiency._certificates.information_bottleneck import IbCertificate
from deficiency._labels import has_labels
from deficiency._results.bracket import ROUNDING, Bracket, agree, is_stochastic
from deficiency._types import Array, Labelled, Method


def carried_over(bound: float, proved_at: float, beta: float, most_rate: float) -> float:
    """A bound at β from one at a larger β, for encoders whose rate is at most `most_rate`."""
    if proved_at < beta:
        return 0.0
    if proved_at == beta or most_rate == 0 or bound == math.inf:
        return max(bound, 0.0)
    return max(bound - (proved_at - beta) * most_rate, 0.0)


def rate_cap(rate: float | None, n_codes: int | None) -> float:
    return min(math.inf if rate is None else rate, math.log(n_codes) if n_codes else math.inf)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class BottleneckPoint(Bracket):
    """An encoder and decoder, with a proof of how close to optimal they are.

    The bracket is on `deficiency + beta * rate` or, if a rate was asked for, on `deficiency`.

    Attributes:
        method: `"db"` or `"ib"`.
        beta: The multiplier of the rate. If a rate was asked for, the slope of the proving line.
        rate: I(X;Z).
        sufficiency: I(X;Y) − deficiency. For the IB it is I(Z;Y).
        deficiency: The extra log loss of predicting Y through the code.
        encoder: P(z given x).
        decoder: P(y given z).
        certificate: The dual point that proves `lower`.
        max_rate: The rate that was asked for, or None.
    """

    method: Method
    beta: float
    rate: float
    sufficiency: float
    deficiency: float
    encoder: Labelled
    decoder: Labelled
    certificate: DbCertificate | IbCertificate
    max_rate: float | None
    _source: Source
    _fixed_decoder: Array | None
    _most_codes: int | None

    _IN_UNITS: ClassVar[tuple[str, ...]] = (
        *Bracket._IN_UNITS,
        *("rate", "sufficiency", "deficiency", "max_rate"),
    )

    @property
    def n_codes(self) -> int:
        """The number of columns of the encoder."""
        return int(self.encoder.shape[1])

    def _claims_hold(self) -> bool:
        source, fixed, certificate = self._source, self._fixed_decoder, self.certificate
        encoder, decoder = np.asarray(self.encoder), np.asarray(self.decoder)
        if not (
            is_stochastic(encoder, (len(source.channel), len(decoder)))
            and is_stochastic(decoder, (len(decoder), source.channel.shape[1]))
            and has_labels(self.encoder, 0, source.rows)
            and has_labels(self.decoder, 1, source.columns)
            and (fixed is None or np.array_equal(decoder, fixed))
            and len(decoder) <= (self._most_codes or math.inf)
        ):
            return False
        rate, deficiency = achieved(source, encoder, decoder, self.method)
        beta = self.beta if self.max_rate is None else 0.0
        cap = rate_cap(self.max_rate, self._most_codes)
        if isinstance(certificate, DbCertificate):
            bound = certificate.bound(source, fixed)
        else:
            bound = certificate.bound(source) if self.method == "ib" else 0.0
        stated = np.array([self.rate, self.deficiency, self.sufficiency, self.upper])
        found = [rate, deficiency, source.information - deficiency, deficiency + beta * rate]
        return (
            agree(stated, np.array(found))
            # Near rate 0 the DB's sufficiency grows as its square root, so no absolute slack.
            and rate <= cap * (1 + ROUNDING) + (ROUNDING if self.method == "ib" else 0)
            and (self.max_rate is None or self.beta == certificate.beta)
            and self.lower <= carried_over(bound, certificate.beta, beta, cap) + ROUNDING
            and certificate.holds(source)
        )

    def __repr__(self) -> str:
        return (
            f"BottleneckPoint({self.method}, beta={self.beta:.4g}, rate={self.rate:.6g}, "
            f"sufficiency={self.sufficiency:.6g}, {self._summary()})"
        )
