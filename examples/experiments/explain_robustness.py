"""Where does the wide VIB lose its robustness? It examines the runs of mnist_c_wide.toml.

Errors are in percent, on the first 1,000 test images.
"""

import argparse
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

import neural

SIZE, PROBED = 1000, 10_000


def error(scores: Tensor, labels: Tensor) -> float:
    return 100 * (scores.argmax(1) != labels).float().mean().item()


def examine(model: neural.Bottleneck, train: tuple, test: tuple, corrupted: Tensor) -> dict:
    scale, _, layers = model.encoder.backbone
    (images, labels), every_label = test, test[1].repeat(len(corrupted) // SIZE)

    def by_mean(inputs: Tensor) -> Tensor:
        return model.decode(model.encode(inputs).mean[None]).logits[0]

    def by_probe(depth: int) -> Tensor:
        """Ridge regression on a hidden layer, fitted to clean images."""
        features, goal = layers[:depth](scale(train[0])), torch.eye(10)[train[1]]
        centre = features.mean(0)
        gram = (features - centre).T @ (features - centre)
        ridge = 0.01 * gram.diagonal().mean() * torch.eye(len(gram))
        weights = torch.linalg.solve(gram + ridge, (features - centre).T @ goal)
        return (layers[:depth](scale(corrupted)) - centre) @ weights + goal.mean(0)

    faint = images / 2
    lengths = [model.encode(each).mean.norm(dim=1).mean().item() for each in (faint, images)]
    return {
        "corrupted": error(neural.predict(model, corrupted).probabilities, every_label),
        "the same, by the mean code": error(by_mean(corrupted), every_label),
        "by a probe of layer 1": error(by_probe(3), every_label),
        "by a probe of layer 2": error(by_probe(5), every_label),
        "clean": error(by_mean(images), labels),
        "ink at 30%": error(by_mean(0.3 * images), labels),
        "background at 50%": error(by_mean(faint + 127.5), labels),
        "code's length at half ink, %": 100 * lengths[0] / lengths[1],
    }


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=Path, help="the sweep's folder")
    parser.add_argument("--data", help="the folder of MNIST and MNIST-C")
    arguments = parser.parse_args()
    train, test = (neural.datasets.mnist(arguments.data, train=each) for each in (True, False))
    train = train.inputs[:PROBED].float(), train.labels[:PROBED]
    test = test.inputs[:SIZE].float(), test.labels[:SIZE]
    sets = neural.datasets.mnist_c(arguments.data)
    corrupted = torch.cat([each.data.inputs[:SIZE].float() for each in sets])
    found = {}
    for run in pd.read_csv(arguments.sweep / "results.csv").itertuples():
        model = neural.load_run(arguments.sweep / "runs" / run.folder).model.eval()
        found[run.model, run.seed] = examine(model, train, test, corrupted)
    print(pd.DataFrame(found).round(1).to_string())


if __name__ == "__main__":
    main()
