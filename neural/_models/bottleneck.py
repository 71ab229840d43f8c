"""An encoder, a decoder and a marginal, and the terms of their objective."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch import distributions as td

from neural._checks import check_choice
from neural._losses import expected_log_mean, iwae_loss, vdb_loss, vib_loss, widened
from neural._models import codes

OBJECTIVES = ("vdb", "vib", "vae", "iwae")


class Bottleneck(nn.Module):
    """A stochastic encoder e(z|x) and a decoder d(y|z).

    Args:
        encoder: Maps a batch of inputs to a torch distribution over codes.
        decoder: Maps codes of shape (samples, batch, ...) to a distribution over labels.
        marginal: r(z): a distribution, or a module that returns one when called with no arguments.
            By default it is N(0, I) for a Gaussian code, and the mean of the batch's
            distributions for a categorical one. A distribution must be on the model's device.
    """

    def __init__(self, encoder: nn.Module, decoder: nn.Module, marginal: Any = None) -> None:
        super().__init__()
        self.encoder, self.decoder, self.marginal = encoder, decoder, marginal

    def encode(self, inputs: Tensor) -> td.Distribution:
        """e(z|x), with one batch axis."""
        return codes.one_per_input(self.encoder(inputs), 1, "the encoder")

    def decode(self, samples: Tensor) -> td.Distribution:
        """d(y|z) for codes of shape (samples, batch, ...), with those two batch axes."""
        return codes.one_per_input(self.decoder(samples), 2, "the decoder")

    def rate(self, code: td.Distribution) -> Tensor:
        """D(e(Z|x) ‖ r(Z)) for each input, in closed form."""
        if self.marginal is not None:
            return codes.divergence(code, self._given_marginal(code))
        if codes.is_finite(code):
            return codes.pooled_rate(codes.finite_log_weights(code))
        return codes.standard_rate(code)

    def forward(
        self, inputs: Tensor, labels: Tensor, n_samples: int | None = 1
    ) -> tuple[Tensor, Tensor]:
        """`(log_likelihood, rate)` for `vdb_loss` or `vib_loss`. The encoder runs once.

        A categorical code is summed, not sampled: `log_likelihood` is then one row, the expected
        log of the mean of `n_samples` likelihoods. Pass 1 for the VIB, and None for M = ∞.
        """
        code = self.encode(inputs)
        return self._log_likelihood(code, labels, n_samples), self.rate(code)

    def loss(
        self,
        inputs: Tensor,
        labels: Tensor,
        *,
        beta: float,
        objective: str = "vdb",
        n_samples: int | None = 1,
    ) -> Tensor:
        """The batch's loss. `"vae"` is another name for `"vib"`; for it, pass inputs as labels."""
        check_choice(objective, "objective", OBJECTIVES)
        code = self.encode(inputs)
        if objective == "iwae":
            return iwae_loss(self.log_weights(code, labels, n_samples, beta))
        if objective != "vdb" and codes.is_finite(code):
            n_samples = 1
        combine = vdb_loss if objective == "vdb" else vib_loss
        return combine(self._log_likelihood(code, labels, n_samples), self.rate(code), beta=beta)

    def log_weights(
        self, code: td.Distribution, labels: Tensor, n_samples: int | None, beta: float = 1.0
    ) -> Tensor:
        """log d(y|z) + β log r(z) / e(z|x) at fresh samples of z, of shape (M, batch)."""
        if codes.is_finite(code):
            raise ValueError(
                "importance weights need a continuous code, and this one is categorical"
            )
        samples = self._draw(code, n_samples)
        if self.marginal is None:
            squares = samples.square().reshape(*samples.shape[:2], -1)
            log_marginal = -(squares + math.log(2 * math.pi)).sum(-1) / 2
        else:
            log_marginal = self._given_marginal(code).log_prob(samples)
        return self.decode(samples).log_prob(labels) + beta * (
            log_marginal - code.log_prob(samples)
        )

    def _given_marginal(self, code: td.Distribution) -> td.Distribution:
        fixed = isinstance(self.marginal, td.Distribution)
        marginal = codes.one_per_input(
            self.marginal if fixed else self.marginal(), 0, "the marginal"
        )
        if code.event_shape and not marginal.event_shape and not codes.is_finite(code):
            # One distribution for every coordinate.
            return td.Independent(marginal.expand(code.event_shape), len(code.event_shape))
        return marginal

    def _draw(self, code: td.Distribution, n_samples: int | None) -> Tensor:
        if n_samples is None or n_samples < 1:
            raise ValueError(f"n_samples is {n_samples}. A continuous code needs at least 1")
        return codes.draw(code, n_samples, training=self.training and torch.is_grad_enabled())

    def _log_likelihood(
        self, code: td.Distribution, labels: Tensor, n_samples: int | None
    ) -> Tensor:
        if not codes.is_finite(code):
            return self.decode(self._draw(code, n_samples)).log_prob(labels)
        by_code = widened(self.decode(code.enumerate_support(expand=False)).log_prob(labels))
        return expected_log_mean(codes.finite_log_weights(code).T, by_code, n_samples)[None]
