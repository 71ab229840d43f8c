"""Repeated gradients of the user's loss and of the claimed one's terms, on the same noise."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch import distributions as td

from deficiency import InputError
from neural._core.runtime import placement, seeded
from neural._data.examples import Examples
from neural._models import codes
from neural._models.bottleneck import Bottleneck

# A gradient is folded to this many numbers, with random signs. That keeps every linear relation
# between gradients, and their lengths to a few per cent.
_WIDTH = 1024

Draw = Callable[[td.Distribution, int], Tensor]


def _by_example(code: td.Distribution, count: int) -> Tensor:
    if not codes.is_gaussian(code):
        return code.rsample((count,))
    noise = code.mean.new_empty(code.batch_shape[0], count, code.event_shape.numel()).normal_()
    return codes.at_noise(code, noise.transpose(0, 1))


# Orders in which M samples may be drawn. Each is right, and the user's own makes the noise cancel.
DRAWS: tuple[Draw, ...] = (
    lambda code, count: code.rsample((count,)),
    lambda code, count: torch.stack([code.rsample() for _ in range(count)]),
    _by_example,
    lambda code, count: codes.draw(code, count, training=True),
)


class Gradients(NamedTuple):
    """Each is (repeats, 2, width). On the second axis are the encoder's part and the decoder's."""

    user: np.ndarray
    distortion: np.ndarray
    rate: np.ndarray


@dataclass
class Sampler:
    """`encoding` holds every trainable weight that does not only decode."""

    loss: Callable[[], Any]
    model: Bottleneck
    batch: Examples
    objective: str
    n_samples: int | None
    encoding: list[Tensor]
    decoding: list[Tensor]
    seed: int
    draw: Draw = DRAWS[0]
    signs: list[Tensor] = field(init=False)

    def __post_init__(self) -> None:
        sizes = (sum(map(torch.numel, part)) for part in (self.encoding, self.decoding))
        self.signs = [self.encoding[0].new_empty(size).normal_().sign() for size in sizes]

    def _folded_gradient(self, value: Tensor) -> np.ndarray:
        if not value.requires_grad:
            return np.zeros((2, _WIDTH))
        weights = self.encoding + self.decoding
        found = torch.autograd.grad(
            value.mean(), weights, retain_graph=True, materialize_grads=True
        )
        flat = torch.cat([each.to_dense().flatten() for each in found])
        parts = map(torch.mul, flat.split([len(signs) for signs in self.signs]), self.signs)
        padded = (torch.nn.functional.pad(part, (0, -len(part) % _WIDTH)) for part in parts)
        return torch.stack([part.view(-1, _WIDTH).sum(0) for part in padded]).double().cpu().numpy()

    def _once(self, repeat: int, with_rate: bool) -> list[np.ndarray]:
        device = placement(self.model)[0]
        with seeded(device, self.seed, repeat):
            value = self.loss()
        if not isinstance(value, Tensor):
            raise InputError(
                f"loss returned a {type(value).__name__}",
                "It must return the tensor on which you would call backward()",
            )
        with seeded(device, self.seed, repeat):
            code = self.model.encode(self.batch.inputs)
            is_sampled = self.n_samples and not codes.is_finite(code)
            samples = self.draw(code, self.n_samples or 0) if is_sampled else None
            labels: Any = self.batch.labels
            distortion = self.model._distortion(
                code, labels, self.objective, self.n_samples, samples
            )
            rate = self.model.rate(code) if with_rate else torch.zeros(())
        return [self._folded_gradient(each) for each in (value, distortion, rate)]

    def gradients(self, repeats: range, *, with_rate: bool = False) -> Gradients:
        return Gradients(*np.stack([self._once(repeat, with_rate) for repeat in repeats], axis=1))
