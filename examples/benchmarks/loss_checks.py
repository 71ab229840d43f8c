"""How often `neural.check_loss` passes a right loss and fails a wrong one, and how long it takes.

Each seed draws its own network, batch, β, M, kind of target, and state of training.
"""

import math
from statistics import median
from typing import NamedTuple

import numpy as np
import torch
from sklearn.datasets import load_digits
from timing import duration, heading, is_quick, now, row
from torch import distributions as td
from torch import nn

import neural
from deficiency import InputError

RIGHT = (
    "plain",
    "summed, in bits, over β",
    "samples drawn by example",
    "samples drawn in a loop",
    "noise from NumPy",
    "opposite pairs of noise",
    "sampled KL",
    "epsilons in the logarithms",
)
WRONG = (
    "KL averaged over dimensions",
    "KL summed over the batch",
    "KL without its half",
    "KL the wrong way round",
    "KL without the means",
    "KL of log σ for log σ²",
    "free bits",
    "a floor under the whole rate",
    "β too high by 5%",
    "variance as deviation",
    "uniform noise",
    "no noise",
    "deviation detached",
    "sample for rsample",
    "label smoothing, or a Huber loss",
    "softmax twice, or the variance dropped",
    "log of the batch's mean likelihood",
    "targets broadcast over the batch",
    "the other objective",
    "one noise for all samples",
    "twice the samples",
    "weight decay",
)
NEED_SAMPLES = ("the other objective", "one noise for all samples", "twice the samples")


class Recipe(NamedTuple):
    beta: float
    code_size: int
    batch: int
    samples: int
    objective: str
    regresses: bool
    layers: str
    steps: int


def recipe_for(kind: str, seed: int) -> Recipe:
    choose = np.random.default_rng([seed, *kind.encode()]).choice
    samples = (2, 4, 12) if kind in NEED_SAMPLES else (1, 1, 4, 12)
    objectives = ("vdb",) if kind in NEED_SAMPLES[1:] else ("vdb", "vdb", "vib")
    layers = ("plain", "dropout", "batch norm")
    options = (1e-5, 1e-3, 0.1, 1.0), (2, 8, 32), (16, 64, 128), samples, objectives
    return Recipe(*(choose(each).item() for each in (*options, (False, True), layers, (0, 100))))


class Network(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()

        def layers(inputs: int, outputs: int) -> nn.Module:
            extra = {"dropout": nn.Dropout(0.3), "batch norm": nn.BatchNorm1d(32)}
            middle = extra.get(recipe.layers, nn.Identity())
            return nn.Sequential(nn.Linear(inputs, 32), middle, nn.ReLU(), nn.Linear(32, outputs))

        self.recipe, self.body = recipe, layers(64, 2 * recipe.code_size)
        self.head = layers(recipe.code_size, 4 if recipe.regresses else 10)

    def encode(self, inputs):
        return self.body(inputs).chunk(2, dim=1)

    def decode(self, codes):
        return self.head(codes).chunk(2, dim=1) if self.recipe.regresses else self.head(codes)


def noise_for(kind: str, shape: tuple[int, int, int], generator: np.random.Generator):
    samples, batch, size = shape
    match kind:
        case "samples drawn by example":
            return torch.randn(batch, samples, size).transpose(0, 1)
        case "samples drawn in a loop":
            return torch.stack([torch.randn(batch, size) for _ in range(samples)])
        case "noise from NumPy":
            return torch.tensor(generator.standard_normal(shape)).float()
        case "opposite pairs of noise":  # Across examples, so each one's samples stay independent.
            half = torch.randn(samples, batch // 2, size)
            return torch.cat([half, -half], dim=1)
        case "uniform noise":
            return torch.rand(shape)
        case "no noise":
            return torch.zeros(shape)
        case "one noise for all samples":
            return torch.randn(batch, size).expand(shape)
    return torch.randn(samples * (2 if kind == "twice the samples" else 1), batch, size)


def log_likelihood(kind: str, network: Network, codes, targets):
    outputs = network.decode(codes.flatten(0, 1))
    targets = torch.cat([targets] * len(codes))
    if kind == "targets broadcast over the batch":
        targets = targets[torch.randperm(len(targets))]
    if network.recipe.regresses:
        mean, log_variance = outputs
        squares = (mean - targets).square()
        if kind.startswith("label smoothing"):
            squares = 2 * nn.functional.huber_loss(mean, targets, reduction="none")
        dropped = kind.startswith("softmax twice")
        logs = -(squares if dropped else squares / log_variance.exp() + log_variance).sum(1) / 2
    elif kind == "epsilons in the logarithms":
        logs = (outputs.softmax(1) + 1e-10).log().gather(1, targets[:, None])
    else:
        logits = outputs.softmax(1) if kind.startswith("softmax twice") else outputs
        smoothing = 0.1 * kind.startswith("label smoothing")
        logs = -nn.CrossEntropyLoss(reduction="none", label_smoothing=smoothing)(logits, targets)
    return logs.view(len(codes), -1)


def rate_of(kind: str, mean, log_variance, codes):
    variance = log_variance.exp()
    terms = (mean**2 + variance - 1 - log_variance) / 2
    match kind:
        case "sampled KL":
            own = td.Normal(mean, variance.sqrt()).log_prob(codes)
            terms = (own - td.Normal(0, 1).log_prob(codes)).mean(0)
        case "epsilons in the logarithms":
            terms = (mean**2 + variance - 1 - (variance + 1e-8).log()) / 2
        case "KL the wrong way round":
            terms = ((mean**2 + 1) / variance - 1 + log_variance) / 2
        case "KL without the means":
            terms = terms - mean**2 / 2
        case "KL of log σ for log σ²":
            terms = terms + log_variance / 4
        case "free bits":
            terms = terms.clamp(min=0.25)
    factor = {
        "KL averaged over dimensions": 1 / mean.shape[1],
        "KL summed over the batch": len(mean),
        "KL without its half": 2,
        "β too high by 5%": 1.05,
    }
    rate = factor.get(kind, 1) * terms.sum(1).mean()
    return rate.clamp(min=0.5) if kind.startswith("a floor") else rate


def loss_for(kind: str, network: Network):
    recipe, generator = network.recipe, np.random.default_rng(0)

    def loss(inputs, targets):
        mean, log_variance = network.encode(inputs)
        deviation = (log_variance if kind == "variance as deviation" else log_variance / 2).exp()
        deviation = deviation.detach() if kind == "deviation detached" else deviation
        codes = mean + deviation * noise_for(kind, (recipe.samples, *mean.shape), generator)
        codes = codes.detach() if kind == "sample for rsample" else codes
        logs = log_likelihood(kind, network, codes, targets)
        is_vdb = (recipe.objective == "vdb") != (kind == "the other objective")
        fits = logs.logsumexp(0) if is_vdb else logs.mean(0)
        fit = fits.logsumexp(0) if kind.startswith("log of the batch") else fits.mean()
        total = recipe.beta * rate_of(kind, mean, log_variance, codes) - fit
        if kind == "weight decay":
            total = total + 1e-2 * sum(weight.square().sum() for weight in network.parameters())
        return total * len(mean) / math.log(2) / recipe.beta if kind.startswith("summed") else total

    return loss


def checked(kind: str, seed: int) -> tuple[bool | None, float]:
    """Whether the loss passed, or None if it was too noisy to judge; and the seconds that took."""
    recipe, digits = recipe_for(kind, seed), load_digits()
    torch.manual_seed(seed)
    rows, network = torch.randperm(len(digits.data))[: recipe.batch], Network(recipe)
    inputs, labels = torch.tensor(digits.data / 16).float()[rows], torch.tensor(digits.target)[rows]
    targets = torch.stack([labels / 3, labels % 2], 1) + torch.randn(len(rows), 2) / 2
    data = inputs, targets if recipe.regresses else labels
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(recipe.steps):
        optimiser.zero_grad()
        loss_for("plain", network)(*data).backward()
        optimiser.step()
    claim = {"beta": recipe.beta, "objective": recipe.objective, "n_samples": recipe.samples}
    model, start = neural.from_torch(network.encode, network.decode), now()
    try:
        passed = neural.check_loss(loss_for(kind, network), model, data, **claim).passed
    except InputError:
        passed = None
    return passed, now() - start


def main() -> None:
    quick = is_quick(__doc__)
    heading("Loss", "Trials", "Right verdicts", "Refused", "Median time", "Longest")
    for kinds, seeds in ((RIGHT, range(100, 140)), (WRONG, range(100, 115))):
        for kind in kinds[: 2 if quick else None]:
            found, times = zip(
                *(checked(kind, s) for s in seeds[: 1 if quick else None]), strict=True
            )
            counts = found.count(kind in RIGHT), found.count(None)
            row(kind, len(found), *counts, duration(median(times)), duration(max(times)))


if __name__ == "__main__":
    main()
