"""The VDB on MNIST's images, with labels drawn through a known channel, beside its proved curves.

Usage: real_images.py [FOLDER [PICTURE]]. With no folder, MNIST is downloaded.
"""

import sys

import torch
from sklearn.datasets import load_digits
from timing import heading, row

import deficiency as dfc
import neural

TABLE = neural.tasks.random(10, 3)
BETAS, SAMPLES = (0.02, 0.1, 0.3), (1, 4, None)
# The DB's best decoder is deterministic, so its logits have far to go.
TRAINING = {"epochs": 3, "batch_size": 500, "learning_rate": 5e-4, "decoder_learning_rate": 0.03}


def main() -> None:
    quick = "--quick" in sys.argv
    folder, picture = (*sys.argv[1:], None, None)[:2]
    if quick:
        train = test = tuple(map(torch.tensor, load_digits(return_X_y=True)))
    else:
        train, test = (neural.datasets.mnist(folder, train=each) for each in (True, False))
    seen, unseen = (neural.tasks.shown_as(TABLE, *split) for split in (train, test))
    pairs = seen.sample(1000 if quick else 600_000)
    shape, reports = tuple(pairs[0].shape[1:]), []
    start = neural.Architecture(shape, 3, widths=(128,), code="categorical", code_size=12)
    heading("M", "β", "Proved optimum", "Excess on unseen images", "A code that ignores the image")
    for samples in SAMPLES:
        options = {"n_samples": samples, **TRAINING}
        betas = BETAS[-1:] if quick else BETAS
        curve = neural.fit_curve(
            start.build(pairs[0][:1], scale=(0, 255)), pairs, betas=betas, **options
        )
        for beta, model in zip(betas, curve.models, strict=True):
            reports.append(found := neural.audit(model, unseen, beta=beta))
            figures = found.exact.value, found.excess, TABLE.information - found.exact.value
            row(samples or "∞", beta, *(f"{each:.4f}" for each in figures))
    if picture:
        curves = (dfc.db_curve(TABLE.channel, n_samples=m) for m in SAMPLES)
        neural.plot.validations(reports, *curves).savefig(picture, dpi=110)


if __name__ == "__main__":
    main()
