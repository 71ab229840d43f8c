"""The state of training, and its epochs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
from torch import Tensor

from neural._core.runtime import in_mode, seeded
from neural._data.batches import Batches
from neural._data.examples import Examples, Inputs
from neural._measures.evaluation import measure
from neural._models.bottleneck import Bottleneck
from neural._training.average import Average, copy_into, float_tensors, holding
from neural._training.graphs import CudaRecorder, forget_autograd_nodes
from neural._training.history import History
from neural._training.replay import ReplayedStep, known_to_be_safe
from neural._training.settings import Settings
from neural._training.step import Step

# The average is over hundreds of steps, so sampling every tenth loses nothing and saves a pass
# over the weights.
_AVERAGE_EVERY = 10
_FLUSH_EVERY = 100
_MONITORED = 5000


class NonFiniteLossError(FloatingPointError, ValueError):
    """Training diverged. The model and the run folder keep their last good weights."""


def _accelerated(step: Step, device: torch.device, how: str) -> Callable[[Examples, bool], None]:
    wanted = known_to_be_safe(step.model) if how == "auto" else how != "none"
    if device.type != "cuda" or not wanted:
        return step
    forget_autograd_nodes(step.trained_weights())
    return ReplayedStep(step, CudaRecorder(device))


class Trainer:
    def __init__(
        self,
        model: Bottleneck,
        batches: Batches,
        held_out: Batches | None,
        settings: Settings,
        augment: Callable[[Inputs], Inputs] | None,
        acceleration: str,
    ) -> None:
        self.model, self.batches, self.held_out = model, batches, held_out
        self.settings, self.augment = settings, augment
        self.step = Step(model, settings, compiled=acceleration == "compile")
        self.run_step = _accelerated(self.step, batches.device, acceleration)
        self.average = Average(model, settings.averaging)
        self.best: list[Tensor] = []
        self.steps, self.history = 0, History()

    def epochs(self) -> Iterator[None]:
        """Train and measure each epoch that is left, and add it to the history."""
        for epoch in range(len(self.history), self.settings.epochs):
            before = {name: value.clone() for name, value in self.model.state_dict().items()}
            loss = self._train(epoch)
            if not math.isfinite(loss):
                self.model.load_state_dict(before)
                raise NonFiniteLossError(
                    f"the loss is not finite in epoch {epoch + 1}; the weights from before that "
                    "epoch are kept. Lower the learning rate, or scale the inputs"
                )
            with holding(self.model, self.average.values):
                self._measure(loss)
                if self.settings.patience:
                    self._keep_if_best(self.settings.patience)
            yield

    def _prepared(self, batch: Examples) -> Examples:
        # The user's `augment` runs here, at every step, and is never recorded.
        inputs = self.batches.as_model_input(batch.inputs)
        if self.augment is not None:
            inputs = self.augment(inputs)
        return Examples(inputs, self.batches.as_targets(inputs, batch.labels), batch.weights)

    def _train(self, epoch: int) -> float:
        """The epoch's mean loss, or NaN."""
        settings, device, first = self.settings, self.batches.device, self.steps
        self.step.begin(epoch)
        with in_mode(self.model, training=True), seeded(device, settings.seed, 1, epoch):
            for batch in self.batches.each(settings.batch_size, shuffle=True):
                self.steps += 1
                self.run_step(
                    self._prepared(batch), self.steps % (settings.encoder_steps or 1) == 0
                )
                if (self.steps - first) % _AVERAGE_EVERY == 0:
                    self.average.update(_AVERAGE_EVERY, self.steps)
                if self.steps % _FLUSH_EVERY == 0 and device.type == "cpu":
                    self.step.flush_moments()
        self.average.update((self.steps - first) % _AVERAGE_EVERY, self.steps)
        self.model.zero_grad()
        finite = torch.stack([w.isfinite().all() for w in self.step.trained_weights()]).all()
        return torch.where(finite, self.step.loss_sum, torch.nan).item() / (self.steps - first)

    def _measure(self, loss: float) -> None:
        past, how = self.history, (self.settings.eval_samples, self.settings.seed)
        with self.step.autocast():
            train = measure(self.model, self.batches, *how, most=_MONITORED)
            unseen = () if self.held_out is None else (measure(self.model, self.held_out, *how),)
        entries = (*past.loss, loss), (*past.train, train), past.held_out + unseen
        self.history = History(*entries, best_epoch=past.best_epoch)

    def _keep_if_best(self, patience: int) -> None:
        # The last epoch's β prices every epoch's rate, so that they can be compared.
        beta = self.settings.beta_at(self.settings.epochs - 1)
        scores = [entry.log_loss + beta * entry.rate for entry in self.history.held_out]
        best = self.history.best_epoch
        if best is None or scores[-1] < scores[best - 1]:
            best, self.best = len(scores), [value.clone() for value in float_tensors(self.model)]
        stopped = len(scores) - best >= patience
        self.history = replace(self.history, best_epoch=best, stopped=stopped)

    @property
    def finished(self) -> bool:
        return self.history.stopped or len(self.history) == self.settings.epochs

    @property
    def result(self) -> list[Tensor]:
        """The float tensors that the model would end with, if not its own."""
        return self.best or self.average.values

    def state(self) -> dict[str, Tensor]:
        """Under "model" are the weights to use, and elsewhere all that is needed to go on."""
        final = self.result if self.finished else []
        lists = {"average": self.average.values, "best": self.best}
        lists["live"] = float_tensors(self.model) if final else []
        with holding(self.model, final):
            state = {f"model/{k}": value.clone() for k, value in self.model.state_dict().items()}
        state |= {f"{name}/{i}": v for name, values in lists.items() for i, v in enumerate(values)}
        state |= {f"adam/{name}": value for name, value in self.step.optimiser_state().items()}
        return state | {"steps": torch.tensor(self.steps)}

    def restore(self, state: dict[str, Tensor], history: History) -> None:
        """A finished run of the first release has only "model", and goes on with a fresh Adam."""
        self.model.load_state_dict(section(state, "model"))
        weights = float_tensors(self.model)

        def stored(name: str) -> list[Tensor]:
            found = section(state, name)
            return [found[str(i)].to(self.batches.device) for i in range(len(found))]

        if self.average.values:
            copy_into(self.average.values, stored("average") or weights)
        copy_into(weights, stored("live") or weights)
        self.step.restore_optimisers(section(state, "adam"))
        self.best, self.history, self.steps = stored("best"), history, int(state.get("steps", 0))


def section(state: dict[str, Tensor], name: str) -> dict[str, Tensor]:
    prefix = f"{name}/"
    return {
        key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)
    }
