"""Train and measure one job. Its result is a few small tables, as lists of records."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from neural import datasets
from neural._evaluation import evaluate, log_likelihood
from neural._experiments.data import augmentation, first, splits
from neural._experiments.plan import Job
from neural._models.architecture import Architecture
from neural._models.bottleneck import Bottleneck
from neural._runtime import chosen_device, in_mode, placement, seeded
from neural._training.fit import fit
from neural._training.history import History
from neural._training.runs import RunFolder, load_run
from neural.datasets import Split

Records = list[dict[str, Any]]
_RECONSTRUCTIONS = 10


def _trained(
    job: Job, train: Split, test: Split, run: Path, device: str
) -> tuple[Bottleneck, History]:
    supervised = job.dataset != "binary_mnist"
    n_classes = int(max(train.labels.max(), test.labels.max())) + 1 if supervised else None
    shape = tuple(train.inputs.shape[1:])
    recipe = Architecture(
        shape, n_classes, job.backbone, job.widths, job.code, job.code_size, job.dropout
    )
    model = recipe.build(train.inputs, seed=job.seed).to(chosen_device(device))
    if (saved := RunFolder(run).load()) and len(saved[1]) == job.epochs:
        return model, load_run(run, model).history
    return model, fit(
        model,
        train if supervised else train.inputs,
        held_out=test if supervised else None,
        beta=job.beta,
        epochs=job.epochs,
        objective=job.objective,
        n_samples=job.n_samples,
        encoder_steps=job.encoder_steps or None,
        seed=job.seed,
        device=device,
        batch_size=job.batch_size,
        learning_rate=job.learning_rate,
        averaging=job.averaging,
        eval_samples=job.test_samples,
        augment=augmentation(job),
        run=run,
        checkpoint_every=job.checkpoint_every,
        metadata={"architecture": recipe},
        progress=False,
    )


def _classifier_figures(job: Job, model: Bottleneck, train: Split, test: Split) -> dict[str, Any]:
    figures: dict[str, float] = {}
    for name, data in (("train", train), ("test", test)):
        found = evaluate(model, data, n_samples=job.test_samples, seed=job.seed)
        own = evaluate(
            model, data, n_samples=1 if job.objective == "vib" else job.n_samples, seed=job.seed
        )
        figures |= {
            f"{name}_{key}": getattr(found, key) for key in ("error", "rate", "sufficiency")
        }
        figures[f"{name}_own_sufficiency"] = own.sufficiency
    return figures | {"test_error_se": found.error_se, "test_sufficiency_se": found.sufficiency_se}


def _autoencoder_figures(job: Job, model: Bottleneck, test: Split) -> dict[str, Any]:
    likelihood = log_likelihood(model, test.inputs, n_samples=job.likelihood_samples, seed=job.seed)
    single = evaluate(model, test.inputs, n_samples=1, seed=job.seed)
    return {
        "test_nll": -likelihood.value,
        "test_nll_se": likelihood.standard_error,
        "test_rate": single.rate,
        "test_reconstruction_loss": single.log_loss,
    }


def _corruptions(job: Job, model: Bottleneck, folder: Path | None) -> Records:
    load, records = datasets.cifar10_c if job.dataset == "cifar10" else datasets.mnist_c, []
    for name, severity, data in load(folder):
        found = evaluate(
            model, first(data, job.test_size), n_samples=job.test_samples, seed=job.seed
        )
        records.append(
            {"corruption": name, "severity": severity, "size": found.size, "error": found.error}
        )
    return records


def _posteriors(model: Bottleneck, test: Split) -> Records:
    with in_mode(model, training=False):
        code: Any = model.encode(test.inputs.to(placement(model)[0]).float())
        full = hasattr(code, "covariance_matrix")
        spread = code.covariance_matrix if full else torch.diag_embed(code.variance)
    columns = [test.labels, *code.mean.T[:2], spread[:, 0, 0], spread[:, 0, 1], spread[:, 1, 1]]
    names = ("label", "x", "y", "xx", "xy", "yy")
    return [
        dict(zip(names, row, strict=True))
        for row in zip(*(c.tolist() for c in columns), strict=True)
    ]


def _reconstructions(job: Job, model: Bottleneck, test: Split) -> Records:
    images = test.inputs[:_RECONSTRUCTIONS].to(placement(model)[0])
    with in_mode(model, training=False), seeded(images.device, job.seed):
        decoded = model.decode(model.encode(images).sample((1,))).mean[0]

    def hexadecimal(image: torch.Tensor) -> str:
        return "x" + (255 * image).round().byte().cpu().numpy().tobytes().hex()

    return [
        {"original": hexadecimal(a), "decoded": hexadecimal(b)}
        for a, b in zip(images, decoded, strict=True)
    ]


def run_job(
    job: Job, folder: Path | None, run: Path, device: str, threads: int | None
) -> dict[str, Any]:
    if threads:
        torch.set_num_threads(threads)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", datasets.ReducedDatasetWarning)
        train, test = splits(job, folder)
        model, history = _trained(job, train, test, run, device)
        tables = {"history": history.to_frame().to_dict("records")}
        if job.dataset == "binary_mnist":
            figures = _autoencoder_figures(job, model, test)
            tables["reconstructions"] = _reconstructions(job, model, test)
        else:
            figures = _classifier_figures(job, model, train, test)
        if job.corruptions:
            tables["corruptions"] = _corruptions(job, model, folder)
            figures["corrupted_size"] = min(record["size"] for record in tables["corruptions"])
        if job.posteriors:
            tables["posteriors"] = _posteriors(model, first(test, job.posteriors))
    used = placement(model)[0]
    row = asdict(job) | {"train_size": len(train.labels), "test_size": len(test.labels), **figures}
    row["class_counts"] = train.labels.bincount().tolist()
    row["device"] = torch.cuda.get_device_name(used) if used.type == "cuda" else used.type
    notes = sorted({str(warning.message) for warning in caught})
    return {"format_version": 1, "row": row, "tables": tables, "notes": notes}
