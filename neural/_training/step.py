"""One update of the weights. Only a categorical code at 1 < M < ∞ makes a GPU's host wait."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from deficiency import InputError
from neural._core.runtime import mixed_precision, placement
from neural._data.batches import Batches
from neural._data.examples import Examples
from neural._models.bottleneck import Bottleneck
from neural._models.heads import GaussianDecoder
from neural._models.probe import weights_by_role
from neural._training.settings import Settings

# The moments of a weight that gets no gradient decay to subnormal floats and stay there, which
# slows Intel processors badly. Beside Adam's epsilon, moments this small are as good as zero.
_LEAST_MOMENT = 1e-30
# Adam moves a parameter by about the learning rate a step. That suits a layer, whose many weights
# move together, but a decoder's log σ has 2 or 3 to go on its own, and would need thousands of
# steps. So its steps are up to this many times as long, as far as this learning rate.
_MOST_SCALE_GAIN, _SCALE_RATE = 100.0, 0.1


def loss_of(model: Any, settings: Settings, beta: float | Tensor, batch: Examples) -> Tensor:
    options = {"beta": beta, "objective": settings.objective, "n_samples": settings.n_samples}
    if batch.weights is not None:
        options["weights"] = batch.weights
    return model.loss(batch.inputs, batch.labels, **options)


def decoder_names(model: Bottleneck, batches: Batches, settings: Settings) -> set[str]:
    """The weights that only decode, if the settings train those apart from the others."""
    if not settings.encoder_steps and settings.decoder_learning_rate is None:
        return set()
    encoding, decoding = weights_by_role(model, batches)
    return {name for name, weight in model.named_parameters() if weight in decoding - encoding}


def _groups(
    model: nn.Module, settings: Settings, decoder: set[str]
) -> list[tuple[list[Tensor], float]]:
    """The trainable weights with their learning rates: first the encoder's, then `decoder`."""
    trainable = [(name, each) for name, each in model.named_parameters() if each.requires_grad]
    if not trainable:
        raise InputError("the model has no trainable parameters")
    rate, decoder_rate = settings.learning_rate, settings.decoder_learning_rate
    groups: list[tuple[list[Tensor], float]] = [
        ([each for name, each in trainable if name not in decoder], rate),
        (
            [each for name, each in trainable if name in decoder],
            rate if decoder_rate is None else decoder_rate,
        ),
    ]
    return [group for group in groups if group[0]]


def _scale_gains(
    model: nn.Module, groups: list[tuple[list[Tensor], float]]
) -> list[tuple[Tensor, float]]:
    """Each Gaussian decoder's log σ, and the factor by which its steps are lengthened."""
    scales = {part.log_scale for part in model.modules() if isinstance(part, GaussianDecoder)}
    return [
        (weight.detach(), min(_SCALE_RATE / rate, _MOST_SCALE_GAIN))
        for weights, rate in groups
        for weight in weights
        if weight in scales and 0 < rate < _SCALE_RATE
    ]


def _make_dense(weight: Tensor) -> None:
    """Fused Adam walks a weight's memory in order, so a slice of a larger tensor gets its own."""
    if torch.empty_like(weight, device="meta").stride() != weight.stride():
        weight.data = weight.data.clone()


class Step:
    """For a `Stack`, `settings.beta` is a tensor, and each loss has an entry for each member."""

    def __init__(
        self, model: nn.Module, settings: Settings, decoder: set[str], acceleration: str
    ) -> None:
        self.model, self.settings = model, settings
        device, dtype = placement(model)
        self.autocast = mixed_precision(model, settings.precision)
        # What changes between epochs is held in tensors, which a replayed step reads afresh.
        self.beta = torch.zeros((), device=device, dtype=torch.promote_types(dtype, torch.float32))
        self.loss_sum = torch.zeros(getattr(settings.beta, "shape", ()), device=device)
        self.groups = _groups(model, settings, decoder)
        for weight in self.trained_weights():
            _make_dense(weight)
        self.scale_gains = _scale_gains(model, self.groups)
        self.optimisers = [
            torch.optim.Adam(
                weights,
                torch.tensor(rate, device=device, dtype=torch.float32),  # Fused Adam reads float32.
                betas=(settings.momentum, 0.999),
                fused=True,
                capturable=device.type == "cuda",
            )
            for weights, rate in self.groups
        ]
        beta = self.beta if settings.beta_varies else settings.beta
        self.loss: Callable[[Examples], Tensor] = partial(loss_of, model, settings, beta)
        self.replays = device.type == "cuda" and acceleration in ("graph", "compile")
        if acceleration == "compile":
            mode = "reduce-overhead" if self.replays else None
            self.loss = torch.compile(self.loss, dynamic=False, mode=mode)
        elif self.replays:
            self.loss = torch.compile(self.loss, dynamic=False, backend="cudagraphs")

    def begin(self, epoch: int) -> None:
        for optimiser, (_, rate) in zip(self.optimisers, self.groups, strict=True):
            optimiser.param_groups[0]["lr"].fill_(self.settings.scheduled(rate, epoch))
        if self.settings.beta_varies:
            self.beta.fill_(self.settings.beta_at(epoch))
        self.loss_sum.zero_()

    def __call__(self, batch: Examples, with_decoder: bool) -> None:
        if self.replays:  # The last step's outputs may now be overwritten.
            self.model.zero_grad()
            torch.compiler.cudagraph_mark_step_begin()
        with self.autocast():
            loss = self.loss(batch)
        self.model.zero_grad()  # Freed just now, so that the new gradients reuse the same memory.
        with torch.autocast(loss.device.type, enabled=False):  # The caller may have it on.
            loss.backward(torch.ones_like(loss))
        starts = [log_scale.clone() for log_scale, _ in self.scale_gains]
        for optimiser in self.optimisers[: 2 if with_decoder else 1]:
            optimiser.step()
        for start, (log_scale, gain) in zip(starts, self.scale_gains, strict=True):
            log_scale.add_(log_scale - start, alpha=gain - 1)
        self.loss_sum += loss.detach()

    def trained_weights(self) -> list[Tensor]:
        return [weight for weights, _ in self.groups for weight in weights]

    def flush_moments(self) -> None:
        for optimiser in self.optimisers:
            for state in optimiser.state.values():
                for name in state.keys() - {"step"}:
                    torch.hardshrink(state[name], _LEAST_MOMENT, out=state[name])

    def optimiser_state(self) -> dict[str, Tensor]:
        return {
            f"{group}/{i}/{name}": value
            for group, optimiser in enumerate(self.optimisers)
            for i, entries in optimiser.state_dict()["state"].items()
            for name, value in entries.items()
        }

    def restore_optimisers(self, state: dict[str, Tensor]) -> None:
        for key, value in state.items():
            group, i, name = key.split("/")
            weight = self.groups[int(group)][0][int(i)]
            # Fused Adam walks a weight and its moments in step, so they need the same strides.
            like = value.to(weight.device) if name == "step" else weight
            self.optimisers[int(group)].state[weight][name] = torch.empty_like(like).copy_(value)
