"""A bottleneck on a frozen ResNet-18, for scikit-learn's digits. It downloads 47 MB of weights.

To train for many epochs, compute the features once instead, as a sweep's `pretrained` does.
"""

import timm
import torch
from sklearn.datasets import load_digits
from torch import nn

import neural


def main() -> None:
    resnet = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True, num_classes=0)
    # `fit` leaves a frozen module's weights and batch statistics alone.
    backbone = nn.Sequential(nn.Upsample(48, mode="bilinear"), resnet.requires_grad_(False))
    encoder = neural.GaussianEncoder(backbone, features=resnet.num_features, size=16)
    model = neural.Bottleneck(encoder, neural.SoftmaxDecoder(16, n_classes=10))

    digits = load_digits()
    images = torch.tensor(digits.images / 4 - 2).float()[:, None].expand(-1, 3, -1, -1)
    train, test = ((images[rows], digits.target[rows]) for rows in (slice(600), slice(600, 800)))
    options = {"beta": 1e-2, "n_samples": 8, "batch_size": 20, "learning_rate": 1e-2}
    history = neural.fit(model, train, held_out=test, epochs=3, **options)
    print(history.to_frame()[["epoch", "held_out_error", "held_out_rate"]])
    if history.held_out[-1].error > 0.4:
        raise SystemExit("The bottleneck did not learn.")


if __name__ == "__main__":
    main()
