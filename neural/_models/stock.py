"""The stock model for given data: the one path of the estimators, `vdb train` and `vdb sweep`."""

from typing import Any

from torch import Tensor

from deficiency import InputError
from neural._data.schema import Schema
from neural._models.architecture import Architecture
from neural._models.bottleneck import Bottleneck

# It scales any value to 0. Infinity would too, but the running average of the weights makes it NaN.
_HUGE_SPREAD = 1e38


def stock_model(
    schema: Schema, inputs: Tensor, targets: Tensor, *, seed: int, weights: Any = None, **shape: Any
) -> tuple[Architecture, Bottleneck]:
    """A classifier if the schema has classes, and else a regressor. `shape` is the recipe's."""
    size = tuple(inputs.shape[1:])
    if shape.get("backbone") == "conv" and len(size) == 2:
        size = (1, *size)
    if shape.get("backbone") == "conv" and len(size) == 3 and size[2] <= 4 < size[0]:
        raise InputError(f"images have shape {size}", "Save them as (channels, height, width)")
    if schema.classes is None:
        recipe = Architecture(size, None, n_targets=targets.shape[1], **shape)
    else:
        recipe = Architecture(size, len(schema.classes), **shape)
    model = recipe.build(inputs, seed=seed, targets=targets, weights=weights)
    model.schema = schema
    spread = model.get_buffer("encoder.backbone.0.spread")
    if schema.n_indicators:
        # Scaled to unit variance, a rare category would outweigh every other feature.
        spread[-schema.n_indicators :] = 1
    if len(size) == 1:
        # A constant feature's weights stay at their random start, so its value must not reach them.
        spread[(inputs.float() == inputs[0].float()).all(0)] = _HUGE_SPREAD
    return recipe, model


def with_constants(model: Bottleneck, inputs: Tensor) -> Tensor:
    """Inputs with each constant feature at its value in training, for a stock model.

    Such a feature does not reach the code, but `predict` seeds a row's samples by all its values.
    """
    centre, spread = (model.get_buffer(f"encoder.backbone.0.{n}") for n in ("centre", "spread"))
    return inputs.where(spread < _HUGE_SPREAD / 2, centre)
