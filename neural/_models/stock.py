"""The stock model for given data: the one path of the estimators, `vdb train` and `vdb sweep`."""

from typing import Any

from torch import Tensor

from neural._data.schema import Schema
from neural._models.architecture import Architecture
from neural._models.bottleneck import Bottleneck


def stock_model(
    schema: Schema, inputs: Tensor, targets: Tensor, *, seed: int, weights: Any = None, **shape: Any
) -> tuple[Architecture, Bottleneck]:
    """A classifier if the schema has classes, and else a regressor. `shape` is the recipe's."""
    size = tuple(inputs.shape[1:])
    if shape.get("backbone") == "conv" and len(size) == 2:
        size = (1, *size)
    if shape.get("backbone") == "conv" and len(size) == 3 and size[2] <= 4 < size[0]:
        raise ValueError(f"images have shape {size}. Save them as (channels, height, width)")
    if schema.classes is None:
        recipe = Architecture(size, None, n_targets=targets.shape[1], **shape)
    else:
        recipe = Architecture(size, len(schema.classes), **shape)
    model = recipe.build(inputs, seed=seed, targets=targets, weights=weights)
    model.schema = schema
    if schema.n_indicators:
        # Scaled to unit variance, a rare category would outweigh every other feature.
        model.get_buffer("encoder.backbone.0.spread")[-schema.n_indicators :] = 1
    return recipe, model
