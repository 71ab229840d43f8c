"""Everything that determines the course of a run, apart from its model and data."""

import math
from dataclasses import dataclass

from neural._checks import check_choice, check_count, check_number
from neural._models.bottleneck import OBJECTIVES


@dataclass(frozen=True)
class Settings:
    beta: float
    epochs: int
    objective: str
    n_samples: int | None
    encoder_steps: int | None
    seed: int
    batch_size: int
    learning_rate: float
    schedule: str
    averaging: float
    eval_samples: int | None
    precision: str

    def __post_init__(self) -> None:
        check_number(self.beta, "beta")
        check_number(self.learning_rate, "learning_rate")
        check_number(self.averaging, "averaging", below=1)
        check_count(self.epochs, "epochs")
        check_count(self.batch_size, "batch_size")
        check_count(self.seed, "seed", least=0)
        for name in ("n_samples", "encoder_steps", "eval_samples"):
            if getattr(self, name) is not None:
                check_count(getattr(self, name), name)
        check_choice(self.objective, "objective", OBJECTIVES)
        check_choice(self.schedule, "schedule", ("cosine", "constant"))
        check_choice(self.precision, "precision", ("auto", "float32", "bfloat16"))

    def learning_rate_at(self, epoch: int) -> float:
        if self.schedule == "constant":
            return self.learning_rate
        return self.learning_rate * (1 + math.cos(math.pi * epoch / self.epochs)) / 2
