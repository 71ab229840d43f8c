"""What the two bottlenecks share: a solver for each β, from which points are made."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from deficiency._certificates.bottleneck import DbCertificate, Source, achieved
from deficiency._certificates.information_bottleneck import IbCertificate
from deficiency._checks import as_channel, as_prior
from deficiency._information import information
from deficiency._labels import attach, axis_labels
from deficiency._results.bracket import rounded_down
from deficiency._results.point import BottleneckPoint, carried_over, rate_cap
from deficiency._types import Array, Labels, Method


def checked_source(channel: Any, prior: Any) -> Source:
    values, rows = as_channel(channel, "channel"), axis_labels(channel, 0)
    weights = as_prior(prior, len(values), rows, "channel")
    return Source(values, weights, information(values, weights), rows, axis_labels(channel, 1))


class Code(NamedTuple):
    """An encoder and decoder, with what they achieve."""

    encoder: Array
    decoder: Array
    rate: float
    deficiency: float


class Line(NamedTuple):
    """A certificate, with the bound that it gives on deficiency + β · rate at its own β."""

    certificate: DbCertificate | IbCertificate
    bound: float

    def at(self, beta: float, most_rate: float) -> float:
        return carried_over(self.bound, self.certificate.beta, beta, most_rate)


class Family(ABC):
    """One bottleneck of one source, for every β from 0 to ∞."""

    method: Method
    source: Source
    tol: float
    fixed_decoder: Array | None = None
    code_labels: Labels = None

    @abstractmethod
    def solve(self, beta: float) -> tuple[Code, Line]: ...

    @abstractmethod
    def blend(self, low: Code, high: Code, rate: float) -> Code:
        """A code at `rate` that is at least as good as the chord from `low` to `high`."""

    def code(self, encoder: Array, decoder: Array) -> Code:
        return Code(encoder, decoder, *achieved(self.source, encoder, decoder, self.method))

    def point(
        self,
        code: Code,
        line: Line,
        *,
        beta: float | None = None,
        rate: float | None = None,
        n_codes: int | None = None,
    ) -> BottleneckPoint:
        source, price = self.source, beta or 0.0
        upper = code.deficiency + price * code.rate
        labelled = self.code_labels is not None and len(self.code_labels) == len(code.decoder)
        codes = self.code_labels if labelled else None
        return BottleneckPoint(
            lower=rounded_down(line.at(price, rate_cap(rate, n_codes)), upper),
            upper=upper,
            tol=self.tol,
            method=self.method,
            beta=line.certificate.beta if beta is None else beta,
            rate=code.rate,
            sufficiency=source.information - code.deficiency,
            deficiency=code.deficiency,
            encoder=attach(code.encoder, source.rows, codes),
            decoder=attach(code.decoder, codes, source.columns),
            certificate=line.certificate,
            max_rate=rate,
            _source=source,
            _fixed_decoder=self.fixed_decoder,
            _most_codes=n_codes,
        )
