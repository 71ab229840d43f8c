"""Try a model on two examples, so that a mismatch is named before any training."""

from typing import Any

import torch
from torch import Tensor
from torch import distributions as td

from neural._batches import Batches
from neural._models.bottleneck import Bottleneck
from neural._runtime import in_mode, placement, seeded


def _code(model: Bottleneck, batches: Batches, inputs: Tensor) -> td.Distribution:
    try:
        return model.encode(batches.as_model_input(inputs))
    except (RuntimeError, IndexError) as error:
        if not (inputs.is_floating_point() or batches.floats_only):
            batches.floats_only = True  # These integers are features, not an embedding's indices.
            return _code(model, batches, inputs)
        raise ValueError(
            f"the encoder fails on inputs of shape {tuple(inputs.shape[1:])}: {error}"
        ) from error


def _prediction(model: Bottleneck, code: td.Distribution) -> td.Distribution:
    samples = code.sample((3,))
    axes = "Codes come as (samples, batch, ...), so it must act on the last axis"
    try:
        prediction, alone = model.decode(samples), model.decode(samples[:1, :1])
        targets = prediction.sample()
        scores = prediction.log_prob(targets)[0, 0], alone.log_prob(targets[:1, :1])[0, 0]
    except (RuntimeError, IndexError) as error:
        if isinstance(code, td.Categorical):
            axes = "Categorical codes are indices; for one-hot codes use OneHotCategorical"
        raise ValueError(
            f"the decoder fails on codes of shape {tuple(samples.shape)}: {error}. {axes}"
        ) from error
    if not torch.isclose(*scores, rtol=0.02, atol=0.02, equal_nan=True):
        raise ValueError(f"the decoder's output for one code depends on the others. {axes}")
    return prediction


def fitted_batches(model: Bottleneck, data: Any, *, labelled: bool = True) -> Batches:
    """Batches on the model's device, with the inputs' shape and the labels checked against it."""
    device, dtype = placement(model)
    batches = Batches(data, device, dtype)
    with in_mode(model, training=False), seeded(device, 0):
        inputs, labels = next(batches.each(2))
        prediction = _prediction(model, _code(model, batches, inputs[:2]))
    if isinstance(prediction, td.Categorical):
        if labels is None and labelled:
            raise ValueError("the decoder predicts classes, so data must be (inputs, labels)")
        batches.expect_classes(prediction.param_shape[-1])
    elif (shape := (inputs if labels is None else labels).shape[1:]) != prediction.event_shape:
        raise ValueError(
            f"the decoder predicts shape {tuple(prediction.event_shape)}, "
            f"but its targets have shape {tuple(shape)}"
        )
    return batches
