"""The state of training: weights, their running average, and the optimisers."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor

from neural._batches import Batches
from neural._models.bottleneck import Bottleneck
from neural._runtime import in_mode, seeded, uses_bfloat16
from neural._training.graphs import CapturedStep, Step
from neural._training.onednn import OneDnnLayers, gains_from_onednn
from neural._training.settings import Settings

# The average is over hundreds of steps, so sampling every tenth loses nothing and saves a pass
# over the weights.
_AVERAGE_EVERY = 10
# The moments of a weight that gets no gradient decay to subnormal floats and stay there, which
# slows Intel processors badly. Beside Adam's epsilon, moments this small are as good as zero.
_LEAST_MOMENT, _FLUSH_EVERY = 1e-30, 100


class Trainer:
    def __init__(
        self,
        model: Bottleneck,
        batches: Batches,
        settings: Settings,
        augment: Callable[[Tensor], Tensor] | None,
        acceleration: str,
    ) -> None:
        self.model, self.batches, self.settings, self.augment = model, batches, settings, augment
        self.bfloat16 = uses_bfloat16(model, settings.precision)
        onednn = acceleration == "graph" and not self.bfloat16 and gains_from_onednn(model)
        self.layers = OneDnnLayers if onednn else nullcontext
        self.steps, self.loss_sum = 0, torch.zeros((), device=batches.device)
        self.weights = [t for t in model.state_dict().values() if t.is_floating_point()]
        self.average = [t.clone() for t in self.weights] if settings.averaging else []
        on_gpu = batches.device.type == "cuda"
        self.learning_rate = torch.tensor(float(settings.learning_rate), device=batches.device)
        self.optimisers = [
            torch.optim.Adam(group, self.learning_rate, fused=True, capturable=on_gpu)
            for group in self._groups()
        ]
        self.loss: Callable[..., Tensor] = self._loss
        if acceleration == "compile":
            self.loss = torch.compile(self._loss, dynamic=False)
        self.step: Step = self._step
        if on_gpu and acceleration != "none":
            self.step = CapturedStep(self._step, batches.device)

    def _groups(self) -> list[list[Tensor]]:
        """All trainable weights or, for the nested strategy, the encoder's and the decoder's."""
        trainable: list[Tensor] = [p for p in self.model.parameters() if p.requires_grad]
        if not trainable:
            raise ValueError("the model has no trainable parameters")
        slow = set(self.model.decoder.parameters()) - set(self.model.encoder.parameters())
        groups = [[p for p in trainable if p not in slow], [p for p in trainable if p in slow]]
        return groups if self.settings.encoder_steps and all(groups) else [trainable]

    def autocast(self) -> AbstractContextManager[Any]:
        kind = self.batches.device.type
        return torch.autocast(kind, torch.bfloat16, enabled=self.bfloat16, cache_enabled=False)

    def _loss(self, inputs: Tensor, labels: Tensor | None) -> Tensor:
        settings, inputs = self.settings, self.batches.as_model_input(inputs)
        if self.augment is not None:
            inputs = self.augment(inputs)
        with self.autocast():
            return self.model.loss(
                inputs,
                self.batches.as_targets(inputs, labels),
                beta=settings.beta,
                objective=settings.objective,
                n_samples=settings.n_samples,
            )

    def _step(self, inputs: Tensor, labels: Tensor | None, with_decoder: bool) -> None:
        with self.layers():
            loss = self.loss(inputs, labels)
        self.model.zero_grad()  # Freed just now, so that the new gradients reuse the same memory.
        with torch.autocast(loss.device.type, enabled=False):  # The caller may have it on.
            loss.backward()
        for optimiser in self.optimisers[: 2 if with_decoder else 1]:
            optimiser.step()
        self.loss_sum += loss.detach()

    def run_epoch(self, epoch: int) -> float:
        """Train for one epoch and return its mean loss, or NaN. Only the return waits for a GPU."""
        settings, first, pending = self.settings, self.steps, 0
        self.learning_rate.fill_(settings.learning_rate_at(epoch))
        self.loss_sum.zero_()
        with (
            in_mode(self.model, training=True),
            seeded(self.batches.device, settings.seed, 1, epoch),
        ):
            for inputs, labels in self.batches.each(settings.batch_size, shuffle=True):
                self.steps, pending = self.steps + 1, pending + 1
                self.step(inputs, labels, self.steps % (settings.encoder_steps or 1) == 0)
                if pending == _AVERAGE_EVERY:
                    self._update_average(pending)
                    pending = 0
                if self.steps % _FLUSH_EVERY == 0 and self.batches.device.type == "cpu":
                    self._flush_moments()
        self._update_average(pending)
        self.model.zero_grad()
        trained = [p for optimiser in self.optimisers for p in optimiser.param_groups[0]["params"]]
        finite = torch.stack([p.isfinite().all() for p in trained]).all()
        return torch.where(finite, self.loss_sum, torch.nan).item() / (self.steps - first)

    def _flush_moments(self) -> None:
        for optimiser in self.optimisers:
            for state in optimiser.state.values():
                for name in state.keys() - {"step"}:
                    torch.hardshrink(state[name], _LEAST_MOMENT, out=state[name])

    def _update_average(self, steps: int) -> None:
        if self.average and steps:
            # The decay starts low, so that a short run's average forgets the initial weights.
            decay = min(self.settings.averaging, (1 + self.steps) / (10 + self.steps))
            torch._foreach_lerp_(self.average, self.weights, 1 - decay**steps)

    def adopt_average(self) -> None:
        if self.average:
            torch._foreach_copy_(self.weights, self.average)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        live = [t.clone() for t in self.weights] if self.average else []
        self.adopt_average()
        try:
            yield
        finally:
            if live:
                torch._foreach_copy_(self.weights, live)

    def state(self, *, weights_only: bool = False) -> dict[str, Tensor]:
        state = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        if weights_only:
            return state
        state["steps"] = torch.tensor(self.steps)
        state |= {f"average/{i}": value for i, value in enumerate(self.average)}
        for group, optimiser in enumerate(self.optimisers):
            for i, entries in optimiser.state_dict()["state"].items():
                state |= {f"adam/{group}/{i}/{name}": value for name, value in entries.items()}
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        self.model.load_state_dict(section(state, "model"))
        self.steps = int(state["steps"])
        for i, value in enumerate(self.average):
            value.copy_(state[f"average/{i}"])
        for group, optimiser in enumerate(self.optimisers):
            for i, weight in enumerate(optimiser.param_groups[0]["params"]):
                saved = section(state, f"adam/{group}/{i}")
                optimiser.state[weight] = {
                    name: value.to(weight.device, copy=True) for name, value in saved.items()
                }


def section(state: dict[str, Tensor], name: str) -> dict[str, Tensor]:
    prefix = f"{name}/"
    return {
        key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)
    }
