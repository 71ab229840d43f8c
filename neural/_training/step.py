"""One update of the weights. On a GPU it never makes the host wait."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from neural._core.runtime import placement, uses_bfloat16
from neural._data.examples import Examples
from neural._models.bottleneck import Bottleneck
from neural._training.settings import Settings

# The moments of a weight that gets no gradient decay to subnormal floats and stay there, which
# slows Intel processors badly. Beside Adam's epsilon, moments this small are as good as zero.
_LEAST_MOMENT = 1e-30


def _loss(model: Bottleneck, settings: Settings, beta: float | Tensor, batch: Examples) -> Tensor:
    options = {"beta": beta, "objective": settings.objective, "n_samples": settings.n_samples}
    if batch.weights is not None:
        options["weights"] = batch.weights
    return model.loss(batch.inputs, batch.labels, **options)  # type: ignore[arg-type]


def _groups(model: Bottleneck, settings: Settings) -> list[tuple[list[Tensor], float]]:
    """Trainable weights with their learning rates: the decoder's apart, if it is treated apart."""
    trainable: list[Tensor] = [p for p in model.parameters() if p.requires_grad]
    if not trainable:
        raise ValueError("the model has no trainable parameters")
    rate, decoder_rate = settings.learning_rate, settings.decoder_learning_rate
    if not settings.encoder_steps and decoder_rate is None:
        return [(trainable, rate)]
    decoding = set(model.decoder.parameters()) - set(model.encoder.parameters())
    groups = [
        ([p for p in trainable if p not in decoding], rate),
        ([p for p in trainable if p in decoding], rate if decoder_rate is None else decoder_rate),
    ]
    return [group for group in groups if group[0]]


class Step:
    def __init__(self, model: Bottleneck, settings: Settings, *, compiled: bool = False) -> None:
        self.model, self.settings = model, settings
        device, dtype = placement(model)
        bfloat16 = uses_bfloat16(model, settings.precision)
        self.autocast = partial(
            torch.autocast, device.type, torch.bfloat16, enabled=bfloat16, cache_enabled=False
        )
        # What changes between epochs is held in tensors, which a replayed step reads afresh.
        self.beta = torch.zeros((), device=device, dtype=torch.promote_types(dtype, torch.float32))
        self.loss_sum = torch.zeros((), device=device)
        self.groups = _groups(model, settings)
        self.optimisers = [
            torch.optim.Adam(
                weights,
                torch.tensor(rate, device=device, dtype=torch.float32),  # Fused Adam reads float32.
                fused=True,
                capturable=device.type == "cuda",
            )
            for weights, rate in self.groups
        ]
        beta = self.beta if settings.beta_varies else settings.beta
        self.loss: Callable[[Examples], Tensor] = partial(_loss, model, settings, beta)
        if compiled:
            self.loss = torch.compile(self.loss, dynamic=False)

    def begin(self, epoch: int) -> None:
        for optimiser, (_, rate) in zip(self.optimisers, self.groups, strict=True):
            optimiser.param_groups[0]["lr"].fill_(self.settings.scheduled(rate, epoch))
        self.beta.fill_(self.settings.beta_at(epoch))
        self.loss_sum.zero_()

    def __call__(self, batch: Examples, with_decoder: bool) -> None:
        with self.autocast():
            loss = self.loss(batch)
        self.model.zero_grad()  # Freed just now, so that the new gradients reuse the same memory.
        with torch.autocast(loss.device.type, enabled=False):  # The caller may have it on.
            loss.backward()
        for optimiser in self.optimisers[: 2 if with_decoder else 1]:
            optimiser.step()
        self.loss_sum += loss.detach()

    def trained_weights(self) -> list[Tensor]:
        return [weight for weights, _ in self.groups for weight in weights]

    def changed_tensors(self) -> dict[str, list[Tensor]]:
        """Everything that a step writes to, by kind."""
        kinds = {"loss": [self.loss_sum], "weights": [w.detach() for w in self.trained_weights()]}
        kinds["buffers"] = list(self.model.buffers())
        for optimiser in self.optimisers:
            for state in optimiser.state.values():
                for name, value in state.items():
                    kinds.setdefault(name, []).append(value)
        return kinds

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
