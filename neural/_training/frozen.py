"""The deficiency of a fixed decoder, estimated by training an encoder against it."""

from typing import Any

from neural._core.checks import check_number
from neural._measures.evaluation import Estimate, evaluate
from neural._models.bottleneck import Bottleneck
from neural._training.fit import fit


def estimate_deficiency(
    model: Bottleneck,
    data: Any,
    held_out: Any,
    *,
    epochs: int,
    n_samples: int | None = None,
    conditional_entropy: float = 0.0,
    seed: int = 0,
    **options: Any,
) -> Estimate:
    """min over encoders of D(κ ‖ e d) for the model's decoder d, which is left unchanged.

    The encoder is trained on `data` at β = 0. The estimate is its log loss on `held_out` less
    `conditional_entropy`, H(Y|X), which samples alone do not reveal: the default of 0 is right for
    noiseless labels. An imperfect encoder, a finite `n_samples` and too low an entropy all raise
    the estimate, so it bounds the deficiency from above, up to its standard error. Other options
    go to `fit`.

    Examples:
        >>> import torch
        >>> import neural
        >>> from deficiency.channels import bsc
        >>> encoder = neural.CategoricalEncoder(torch.nn.Identity(), 2, 2)
        >>> model = neural.Bottleneck(encoder, neural.TableDecoder(bsc(0.1)))
        >>> data = neural.tasks.bsc(0).sample(1000)
        >>> found = neural.estimate_deficiency(model, data, data, epochs=20, learning_rate=0.5)
        >>> round(found.value, 1)  # It is −log 0.9.
        0.1
    """
    check_number(conditional_entropy, "conditional_entropy")
    trainable = [weight for weight in model.decoder.parameters() if weight.requires_grad]
    model.decoder.requires_grad_(False)
    try:
        fit(model, data, beta=0.0, epochs=epochs, n_samples=n_samples, seed=seed, **options)
    finally:
        for weight in trainable:
            weight.requires_grad_(True)
    found = evaluate(model, held_out, n_samples=n_samples, seed=seed)
    return Estimate(found.log_loss - conditional_entropy, found.log_loss_se)
