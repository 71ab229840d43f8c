"""How often `neural.audit` names a bug planted in a plain torch loop, and accuses a correct loop.

Each seed draws its own recipe: β, the code's size, the amount of data, the step size and whether it
falls. All the loops of a task and seed share that recipe.
"""

import warnings
from collections import Counter
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from timing import heading, is_quick, row
from torch import Tensor, nn

import neural
from neural import tasks

TASKS = {
    "hair_eye": tasks.hair_eye(),
    "bsc": tasks.bsc(),
    "random": tasks.random(8, 3),
    "deterministic": tasks.deterministic(8, 4),
    "hidden": tasks.hidden(tasks.random(6, 4, seed=1), 16),
    "gaussian": tasks.gaussian([0.9, 0.6]),
}
# A rate of false accusations as low as 5% needs more models to show it.
SEEDS, SEEDS_OF_CORRECT_LOOPS = range(100, 102), range(100, 104)
BATCH, STEPS = 256, 1500
# The findings that lay no fault on the loop.
HARMLESS = {"sound", "undertrained", "undecided"}


class Loop(NamedTuple):
    """`finding` is what the audit should say, and `claimed` the M that it is told."""

    finding: str
    bug: str = ""
    samples: int = 1
    claimed: int | None = 1


LOOPS = {
    "Correct VIB": Loop("sound"),
    "Correct VDB, M = 8": Loop("sound", samples=8, claimed=8),
    "Correct, but stopped after 20 to 150 steps": Loop("undertrained", "stopped"),
    "KL averaged over dimensions": Loop("averaged rate", "averaged"),
    "Variance used as a standard deviation": Loop("variance as deviation", "variance"),
    "KL summed over the batch": Loop("collapsed", "summed"),
    "VIB, claimed as M = 8": Loop("other objective", claimed=8),
    "M = 8, claimed as the VIB": Loop("other objective", samples=8),
    "Log of the batch's mean likelihood (not on the list)": Loop("undecided", "pooled"),
}


class Recipe(NamedTuple):
    beta: float
    code_size: int
    examples: int
    learning_rate: float
    decays: bool
    early_steps: int


def recipe_for(task_name: str, seed: int) -> Recipe:
    choose = np.random.default_rng([seed, list(TASKS).index(task_name)]).choice
    options = (0.02, 0.05, 0.1), (2, 4, 8), (5000, 20_000, 100_000), (3e-3, 1e-2), (True, False)
    return Recipe(*(choose(each).item() for each in (*options, (20, 50, 150))))


class Network(nn.Module):
    """A classifier, or for a Gaussian task a regressor with one learned variance a target."""

    def __init__(self, task: tasks.Task | tasks.GaussianTask, code_size: int) -> None:
        super().__init__()
        self.regresses = isinstance(task, tasks.GaussianTask)
        outputs = task.n_features if self.regresses else task.channel.shape[1]
        layers = nn.Linear(task.n_features, 32), nn.ReLU(), nn.Linear(32, 2 * code_size)
        self.body, self.head = nn.Sequential(*layers), nn.Linear(code_size, outputs)
        self.log_variance = nn.Parameter(torch.zeros(outputs))

    def encode(self, inputs: Tensor) -> tuple[Tensor, ...]:
        return self.body(inputs).chunk(2, dim=-1)

    def decode(self, codes: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        return (self.head(codes), self.log_variance) if self.regresses else self.head(codes)

    def log_likelihood(self, codes: Tensor, labels: Tensor) -> Tensor:
        if self.regresses:
            errors = (self.head(codes) - labels).square() / self.log_variance.exp()
            return -(errors + self.log_variance).sum(-1) / 2
        logits = self.head(codes).permute(0, 2, 1)
        return -nn.functional.cross_entropy(logits, labels.expand(len(codes), -1), reduction="none")


def loss_of(network: Network, inputs: Tensor, labels: Tensor, loop: Loop, beta: float) -> Tensor:
    mean, log_variance = network.encode(inputs)
    deviation = log_variance.exp() if loop.bug == "variance" else (log_variance / 2).exp()
    codes = mean + deviation * torch.randn(loop.samples, *mean.shape)
    logs = network.log_likelihood(codes, labels)
    fit = logs.logsumexp((0, 1)) if loop.bug == "pooled" else logs.logsumexp(0).mean()
    terms = (mean.square() + log_variance.exp() - 1 - log_variance) / 2
    divisor = {"averaged": terms.numel(), "summed": 1}.get(loop.bug, len(terms))
    return beta * terms.sum() / divisor - fit


def trained(task_name: str, loop: Loop, seed: int, steps: int = STEPS) -> Network:
    task, recipe = TASKS[task_name], recipe_for(task_name, seed)
    torch.manual_seed(seed)
    network = Network(task, recipe.code_size)
    inputs, labels = task.sample(recipe.examples, seed=seed)
    optimiser = torch.optim.Adam(network.parameters(), recipe.learning_rate, fused=True)
    for step in range(min(recipe.early_steps, steps) if loop.bug == "stopped" else steps):
        if recipe.decays:
            optimiser.param_groups[0]["lr"] = recipe.learning_rate * (1 - step / steps)
        rows = torch.randint(len(inputs), (BATCH,))
        optimiser.zero_grad()
        loss_of(network, inputs[rows], labels[rows], loop, recipe.beta).backward()
        optimiser.step()
    return network


def audited(network: Network, task_name: str, loop: Loop, seed: int) -> neural.Validation:
    model, beta = (
        neural.from_torch(network.encode, network.decode),
        recipe_for(task_name, seed).beta,
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "true_rate")  # The diagnosis does not use it.
        return neural.audit(model, TASKS[task_name], beta=beta, n_samples=loop.claimed)


def cases(loop: Loop, seeds: range) -> list[tuple[str, int]]:
    """A Gaussian task's optimum is known only for M = 1, so no other M can be claimed for it."""
    names = [name for name in TASKS if name != "gaussian" or loop.claimed == 1]
    return list(product(names, seeds))


def print_row(name: str, loop: Loop, findings: list[str], passes: int) -> None:
    others = Counter(each for each in findings if each != loop.finding)
    accused = sum(count for each, count in others.items() if each not in HARMLESS)
    rest = ", ".join(f"{each} {count}" for each, count in others.most_common())
    row(
        name, len(findings), passes, f"{loop.finding} {findings.count(loop.finding)}", rest, accused
    )


def main() -> None:
    quick = is_quick(__doc__)
    heading("Loop", "Models", "Passed", "The right finding", "Other findings", "Wrongly accused")
    for name, loop in list(LOOPS.items())[: 3 if quick else None]:
        seeds = SEEDS_OF_CORRECT_LOOPS if name.startswith("Correct") else SEEDS
        reports = [
            audited(trained(task_name, loop, seed, 20 if quick else STEPS), task_name, loop, seed)
            for task_name, seed in ([("bsc", 0)] if quick else cases(loop, seeds))
        ]
        findings = [report.finding for report in reports]
        print_row(name, loop, findings, sum(report.passed for report in reports))


if __name__ == "__main__":
    main()
