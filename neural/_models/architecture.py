"""Stock models, described by plain values so that a run folder can rebuild them."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from neural._checks import check_choice, check_count, check_number
from neural._models.backbones import MLP, ConvNet, Standardise
from neural._models.bottleneck import Bottleneck
from neural._models.heads import (
    BernoulliDecoder,
    CategoricalEncoder,
    GaussianEncoder,
    SoftmaxDecoder,
)

_COVARIANCES = {"gaussian": "diagonal", "full": "full", "deterministic": "none"}


@dataclass(frozen=True)
class Architecture:
    """A recipe for a `Bottleneck`.

    Attributes:
        input_shape: The shape of one input; (channels, height, width) for `"conv"`.
        n_classes: The number of labels, or None for an autoencoder of binary inputs.
        backbone: `"mlp"` or `"conv"`.
        widths: The hidden layers, or the convolutional stages.
        code: `"gaussian"`, `"full"` (covariance), `"categorical"` or `"deterministic"`.
        code_size: K, or the number of codes.
        dropout: The share of input features dropped in training.
    """

    input_shape: tuple[int, ...]
    n_classes: int | None
    backbone: str = "mlp"
    widths: tuple[int, ...] = (1024, 1024)
    code: str = "gaussian"
    code_size: int = 256
    dropout: float = 0.0

    def __post_init__(self) -> None:
        check_choice(self.backbone, "backbone", ("mlp", "conv"))
        check_choice(self.code, "code", (*_COVARIANCES, "categorical"))
        check_count(self.code_size, "code_size")
        check_number(self.dropout, "dropout", below=1)
        for width in self.widths:
            check_count(width, "a width")
        if self.backbone == "conv" and len(self.input_shape) != 3:
            raise ValueError(
                f"a conv backbone needs inputs of shape (channels, height, width), "
                f"not {self.input_shape}"
            )

    def build(self, inputs: Tensor | None = None, *, seed: int = 0) -> Bottleneck:
        """A fresh model. Given its training `inputs`, it starts out fitted to their scale."""
        scaling = Standardise(self.input_shape)
        if inputs is not None and self.n_classes is not None:
            scaling.centre[:], scaling.spread[:] = _centre_and_spread(inputs, self.input_shape)
        activation = nn.Tanh if self.n_classes is None else nn.ReLU
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            trunk: MLP | ConvNet
            if self.backbone == "conv":
                trunk = ConvNet(self.input_shape[0], self.widths)
            else:
                trunk = MLP(math.prod(self.input_shape), *self.widths, activation=activation)
            parts = nn.Sequential(scaling, nn.Dropout(self.dropout), trunk), trunk.out_features
            encoder: nn.Module
            if self.code == "categorical":
                encoder = CategoricalEncoder(*parts, self.code_size)
            else:
                encoder = GaussianEncoder(
                    *parts,
                    self.code_size,
                    _COVARIANCES[self.code],
                    0 if self.n_classes is None else 5,
                )
            if self.n_classes is not None:
                return Bottleneck(encoder, SoftmaxDecoder(self.code_size, self.n_classes))
            back = MLP(self.code_size, *reversed(self.widths), activation=activation)
            decoder = BernoulliDecoder(back.out_features, self.input_shape, back)
        if inputs is not None:
            # As in Burda et al.: the untrained model predicts the mean image.
            scaling.centre[:] = inputs.float().mean(0).reshape(self.input_shape)
            decoder.head.bias.data[:] = scaling.centre.flatten().logit(1e-3)
        return Bottleneck(encoder, decoder)


def _centre_and_spread(inputs: Tensor, shape: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """Bytes of an image map to [−1, 1]. A table's columns each get their own scale."""
    if inputs.dtype == torch.uint8 and len(shape) > 1:
        return torch.tensor(127.5), torch.tensor(127.5)
    values = inputs.double().reshape(len(inputs), -1)
    spread, centre = torch.std_mean(values, dim=0 if len(shape) == 1 else None, correction=0)
    return centre.float(), torch.where(spread > 0, spread, 1).float()
