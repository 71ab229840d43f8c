"""Networks that turn inputs into features. Any `nn.Module` can take their place."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


class MLP(nn.Sequential):
    """Linear layers of the given widths, input first, each followed by `activation`.

    Inputs of any shape are flattened to `widths[0]` features.
    """

    def __init__(self, *widths: int, activation: type[nn.Module] = nn.ReLU) -> None:
        pairs = [(nn.Linear(*sizes), activation()) for sizes in pairwise(widths)]
        super().__init__(nn.Flatten(), *(layer for pair in pairs for layer in pair))
        self.out_features = widths[-1]


class ConvNet(nn.Sequential):
    """For images of shape (channels, height, width): two 3×3 convolutions and a pooling a stage."""

    def __init__(self, in_channels: int, widths: Sequence[int] = (64, 128, 256)) -> None:
        layers: list[nn.Module] = []
        for before, width in pairwise((in_channels, *widths)):
            for channels in (before, width):
                convolution = nn.Conv2d(channels, width, 3, padding=1, bias=False)
                layers += [convolution, nn.BatchNorm2d(width), nn.ReLU()]
            layers.append(nn.MaxPool2d(2, ceil_mode=True))
        super().__init__(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.out_features = widths[-1]

    def forward(self, input: Tensor) -> Tensor:
        # Convolutions in bfloat16 are fastest in this layout.
        return super().forward(input.contiguous(memory_format=torch.channels_last))


class Standardise(nn.Module):
    """Subtracts a stored centre and divides by a stored spread, so that raw inputs can be fed."""

    centre: Tensor
    spread: Tensor

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.shape = tuple(shape)
        self.register_buffer("centre", torch.zeros(self.shape))
        self.register_buffer("spread", torch.ones(self.shape))

    def forward(self, inputs: Tensor) -> Tensor:
        return (inputs.reshape(len(inputs), *self.shape) - self.centre) / self.spread
