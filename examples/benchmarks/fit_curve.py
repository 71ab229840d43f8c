"""`neural.fit_curve` beside a call of `fit` for each β, on scikit-learn's digits.

The two take turns, so that a machine whose speed drifts treats them alike. `fit` measures its model
after every epoch, for the history; `fit_curve` measures each model at the end.
"""

import argparse
from statistics import median

import numpy as np
import torch
from sklearn.datasets import load_digits
from timing import heading, now, row

import neural

NETWORKS = {
    "64–128, K = 16": neural.Architecture((64,), 10, widths=(128,), code_size=16),
    "64–256–256, K = 32": neural.Architecture((64,), 10, widths=(256, 256), code_size=32),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check that it runs")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--acceleration", default="auto", choices=["auto", "graph"])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    count, epochs, rounds = (2, 1, 1) if arguments.quick else (32, 10, arguments.rounds)
    data, betas = load_digits(return_X_y=True), np.geomspace(1e-3, 1, count)
    options = {"epochs": epochs, "device": arguments.device, "progress": False}
    options |= {"acceleration": arguments.acceleration, "learning_rate": 3e-3}
    print(f"{count} betas, {epochs} epochs, {torch.get_num_threads()} CPU threads")
    heading("Network", "Calls of fit (s)", "fit_curve (s)", "Speed-up", "Largest change in rate")
    for name, recipe in NETWORKS.items():
        neural.fit_curve(recipe.build(data[0]), data, betas=betas[:2], **options | {"epochs": 1})
        in_turn, stacked = [], []
        for _ in range(rounds):
            start, *models = (recipe.build(data[0]) for _ in range(1 + count))
            began = now()
            for model, beta in zip(models, betas, strict=True):
                neural.fit(model, data, beta=beta, **options)
            between = now()
            curve = neural.fit_curve(start, data, betas=betas, **options)
            stacked.append(now() - between)
            in_turn.append(between - began)
        rates = np.array([neural.evaluate(model, data, n_samples=1).rate for model in models])
        change = np.abs(curve.to_frame()["rate"] / rates - 1).max()
        times = median(in_turn), median(stacked)
        row(name, *(f"{t:.2f}" for t in times), f"{times[0] / times[1]:.1f}×", f"{change:.2%}")


if __name__ == "__main__":
    main()
