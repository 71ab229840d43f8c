"""Everything that determines the course of a run, apart from its model and data."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from neural._core.checks import check_choice, check_count, check_number
from neural._models.bottleneck import OBJECTIVES, Objective


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A new setting needs a default that trains as before: older runs are read as having it."""

    # One value; a tuple with one for each epoch; or a tensor with one for each member of a stack.
    beta: Any
    epochs: int
    objective: str = "vdb"
    n_samples: int | None = 1
    encoder_steps: int | None = None
    seed: int = 0
    batch_size: int = 100
    learning_rate: float = 1e-3
    schedule: str = "cosine"
    averaging: float = 0.0
    eval_samples: int | None = 12
    precision: str = "auto"
    patience: int | None = None
    decoder_learning_rate: float | None = None
    momentum: float = 0.9

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.generic):  # Torch and JSON take only Python's own numbers.
                object.__setattr__(self, name, value.item())

    def check(self) -> None:
        for name in ("epochs", "batch_size"):
            check_count(getattr(self, name), name)
        for epoch in range(self.epochs if self.beta_varies else 1):
            check_number(self.beta_at(epoch), f"beta({epoch})" if self.beta_varies else "beta")
        check_number(self.learning_rate, "learning_rate")
        if self.decoder_learning_rate is not None:
            check_number(self.decoder_learning_rate, "decoder_learning_rate")
        check_number(self.averaging, "averaging", below=1)
        check_number(self.momentum, "momentum", below=1)
        check_count(self.seed, "seed", least=0)
        for name in ("n_samples", "encoder_steps", "eval_samples", "patience"):
            if getattr(self, name) is not None:
                check_count(getattr(self, name), name)
        check_choice(self.objective, "objective", OBJECTIVES)
        check_choice(self.schedule, "schedule", ("cosine", "constant"))
        check_choice(self.precision, "precision", ("auto", "float32", "bfloat16"))

    @property
    def beta_varies(self) -> bool:
        return isinstance(self.beta, tuple) and len(self.beta) == self.epochs

    def beta_at(self, epoch: int) -> float:
        return self.beta[epoch] if self.beta_varies else self.beta

    @property
    def own_samples(self) -> int | None:
        """The M of the optimum. More samples in the VIB or the VAE only steady the gradient."""
        return 1 if self.objective in ("vib", "vae") else self.n_samples

    def trained_for(self, has_labels: bool) -> Objective:
        last_beta = self.beta_at(self.epochs - 1)
        return Objective(self.objective, self.own_samples, last_beta, has_labels)

    def scheduled(self, learning_rate: float, epoch: int) -> float:
        if self.schedule == "constant":
            return learning_rate
        return learning_rate * (1 + math.cos(math.pi * epoch / self.epochs)) / 2
