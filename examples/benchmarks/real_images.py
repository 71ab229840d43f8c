"""The VDB on MNIST's images, with labels drawn through a known channel, beside its proved curves.

Usage: real_images.py [FOLDER [PICTURE]]. With no folder, MNIST is downloaded.
"""

import sys
from itertools import product

import torch
from sklearn.datasets import load_digits
from timing import heading, row

import deficiency as dfc
import neural

TABLE = neural.tasks.random(10, 3)
BETAS, SAMPLES = (0.03, 0.1), (1, 4, None)
NETWORK = {"widths": (256,), "batch_norm": True, "code": "categorical", "code_size": 32}
# The DB's best decoder is deterministic, so its logits have far to go.
TRAINING = {"epochs": 3, "batch_size": 500, "learning_rate": 2e-3, "decoder_learning_rate": 0.03}


def main() -> None:
    quick = "--quick" in sys.argv
    folder, picture = (*sys.argv[1:], None, None)[:2]
    if quick:
        train = test = tuple(map(torch.tensor, load_digits(return_X_y=True)))
    else:
        train, test = (neural.datasets.mnist(folder, train=each) for each in (True, False))
    seen, unseen = (neural.tasks.shown_as(TABLE, *split) for split in (train, test))
    pairs = seen.sample(1000 if quick else 600_000)
    network, reports = neural.Architecture(pairs[0].shape[1:], 3, **NETWORK), []
    heading("M", "β", "Proved optimum", "Excess on unseen images", "Of a collapsed code")
    for samples, beta in product(SAMPLES, BETAS[-1:] if quick else BETAS):
        model = network.build(pairs[0][:1], scale=(0, 255))
        neural.fit(model, pairs, beta=beta, n_samples=samples, **TRAINING)
        reports.append(found := neural.audit(model, unseen, beta=beta))
        figures = found.exact.value, found.excess, TABLE.information - found.exact.value
        row(samples or "∞", beta, *(f"{each:.4f}" for each in figures))
    if picture:
        curves = (dfc.db_curve(TABLE.channel, n_samples=m) for m in SAMPLES)
        neural.plot.validations(reports, *curves).savefig(picture, dpi=110)


if __name__ == "__main__":
    main()
