"""Networks as a user writes them, in plain torch."""

import torch
from torch import nn


class PlainVIB(nn.Module):
    def __init__(self, features, classes, code_size=2, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        layers = nn.Linear(features, 16), nn.ReLU(), nn.Linear(16, 2 * code_size)
        self.body, self.head = nn.Sequential(*layers), nn.Linear(code_size, classes)

    def encode(self, inputs):
        return self.body(inputs).chunk(2, dim=1)

    def decode(self, codes):
        return self.head(codes.view(codes.shape[0], -1))  # It takes one batch axis only.
