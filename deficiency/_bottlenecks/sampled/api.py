"""What `deficiency_bottleneck` and `db_curve` need for a finite number of samples."""

from deficiency._bottlenecks.sampled.certificate import SampledProblem
from deficiency._bottlenecks.sampled.solve import Sampled
from deficiency._bottlenecks.source import Limits, Source
from deficiency._core.errors import InputError
from deficiency._core.types import Array, Labels

LIMITS = Limits("a finite number of samples", cells=100_000, outputs=100)
_LEAST_DECODER_ENTRY = 1e-100
_CLOSABLE_OUTPUTS = 4
# Shares of a point's default budget: for each point of a curve that may close, of a curve that
# will stay open, and of a resampled table's curve.
_CURVE_SHARE, _OPEN_CURVE_SHARE, _RESAMPLE_SHARE = 0.5, 0.08, 0.01


def point_family(
    source: Source, n_samples: int, tol: float, decoder: Array | None, code_labels: Labels
) -> Sampled:
    if decoder is not None and decoder.min() < _LEAST_DECODER_ENTRY:
        raise InputError(
            "decoder has a zero, or nearly, so the loss of finitely many samples is infinite",
            "Mix it with a little of the uniform distribution",
        )
    return Sampled(SampledProblem(source, decoder, n_samples), tol, code_labels)


def curve_family(source: Source, n_samples: int, tol: float) -> Sampled:
    share = _CURVE_SHARE if source.channel.shape[1] <= _CLOSABLE_OUTPUTS else _OPEN_CURVE_SHARE
    return Sampled(SampledProblem(source, None, n_samples), tol, share=share)


def rough_family(source: Source, n_samples: int, tol: float) -> Sampled:
    return Sampled(SampledProblem(source, None, n_samples), tol, share=_RESAMPLE_SHARE)
