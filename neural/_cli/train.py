"""`vdb train` and `vdb evaluate`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
import pandas as pd

import neural
from deficiency.commands import as_text, print_json, print_table, table_options
from neural._experiments.data import split_off
from neural._own_data import Schema, read_examples, read_unseen
from neural._runtime import chosen_device

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_READING = ("header", "sheet", "delimiter", "decimal", "encoding")


def _report(found: dict[str, neural.Evaluation], bits: bool, as_json: bool) -> None:
    found = {name: each.in_bits() if bits else each for name, each in found.items()}
    if as_json:
        print_json({"format_version": 1} | {name: asdict(each) for name, each in found.items()})
        return
    rows = (
        (
            *(name, e.size, e.n_samples, f"{e.error:.2%} ± {e.error_se:.2%}"),
            *(
                f"{e.sufficiency:.4f} ± {e.sufficiency_se:.4f}",
                f"{e.rate:.4f} ± {e.rate_se:.4f}",
                e.unit,
            ),
        )
        for name, e in found.items()
    )
    print_table(("data", "size", "samples", "error", "sufficiency", "rate", "unit"), rows)


def _widths(text: str) -> tuple[int, ...]:
    parts = [part.strip() for part in text.split(",") if part.strip()]
    if not all(part.isdecimal() for part in parts):
        raise ValueError(f"--widths is {text!r}. Write integers with commas, such as 256,256")
    return tuple(map(int, parts))


@click.command()
@click.argument("data", type=_FILE)
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The run folder."
)
@click.option(
    "--label", help="The column of classes: by default label, class, target, y or the last."
)
@click.option("--held-out", type=_FILE, help="A file to evaluate on after each epoch.")
@click.option(
    "--validation",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.1,
    help="Without --held-out, the share of DATA to hold out.",
)
@click.option("--beta", default=1e-3, help="The price of rate.")
@click.option("--objective", type=click.Choice(["vdb", "vib"]), default="vdb")
@click.option("--samples", "n_samples", default=12, help="M, the samples of the code in training.")
@click.option("--encoder-steps", type=int, help="k, the encoder updates for each decoder update.")
@click.option("--epochs", default=30)
@click.option("--batch-size", default=100)
@click.option("--learning-rate", default=1e-3)
@click.option("--averaging", default=0.999, help="The decay of the weights' average; 0 for none.")
@click.option("--backbone", type=click.Choice(["mlp", "conv"]), default="mlp")
@click.option("--widths", default="256,256", help="Of the hidden layers or convolutional stages.")
@click.option(
    "--code",
    type=click.Choice(["gaussian", "full", "categorical", "deterministic"]),
    default="gaussian",
)
@click.option("--code-size", default=32, help="K.")
@click.option("--seed", default=0)
@click.option("--device", default="auto")
@click.option("--overwrite", is_flag=True, help="Replace the run that is in the folder.")
@click.option("--bits", is_flag=True, help="Print bits.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@table_options(layout=False)
def train(
    data: Path,
    out: Path,
    label: str | None,
    held_out: Path | None,
    validation: float,
    backbone: str,
    widths: str,
    code: str,
    code_size: int,
    bits: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Train a classifier on DATA, an .npz or a table. The same command resumes a stopped run."""
    reading = {key: options.pop(key) for key in _READING}
    examples, schema = read_examples(data, label=label, **reading)
    unseen: Any = None
    if held_out:
        unseen = read_unseen(held_out, schema, **reading)
        if unseen[1] is None:
            raise ValueError(f"{held_out} has no labels")
    elif size := round(validation * len(examples.labels)):
        examples, unseen = split_off(examples, size)
    shape = tuple(examples.inputs.shape[1:])
    if backbone == "conv" and len(shape) == 2:
        shape = (1, *shape)
    if backbone == "conv" and len(shape) == 3 and shape[2] <= 4 < shape[0]:
        raise ValueError(f"images have shape {shape}. Save them as (channels, height, width)")
    recipe = neural.Architecture(
        shape, len(schema.classes), backbone, _widths(widths), code, code_size
    )
    model = recipe.build(examples.inputs, seed=options["seed"])
    metadata = {"architecture": recipe, "schema": schema._asdict()}
    history = neural.fit(model, examples, held_out=unseen, run=out, metadata=metadata, **options)
    splits = (("train", history.train), ("held_out", history.held_out))
    _report({name: entries[-1] for name, entries in splits if entries}, bits, as_json)
    click.echo(f"Saved {out}", err=as_json)


@click.command()
@click.argument("run", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("data", type=_FILE)
@click.option("--samples", "n_samples", default=12, help="Samples of the code for each input.")
@click.option(
    "--predictions",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write each example's class and probabilities to this CSV.",
)
@click.option("--seed", default=0)
@click.option("--device", default="auto")
@click.option("--bits", is_flag=True, help="Print bits.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@table_options(layout=False)
def evaluate(
    run: Path,
    data: Path,
    n_samples: int,
    predictions: Path | None,
    seed: int,
    device: str,
    bits: bool,
    as_json: bool,
    **reading: Any,
) -> None:
    """Measure the model in the folder RUN on DATA, or predict the classes of unlabelled DATA."""
    if predictions and predictions.resolve() == data.resolve():
        raise ValueError(f"--predictions would overwrite {data}. Choose another name")
    saved = neural.load_run(run)
    if not saved.finished:
        click.echo(f"note: {run} is unfinished; this is epoch {len(saved.history)}", err=True)
    metadata, model = saved.config["metadata"], saved.model.to(chosen_device(device))
    numbered = [str(i) for i in range(metadata["architecture"]["n_classes"] or 0)]
    schema = Schema(**metadata["schema"]) if "schema" in metadata else Schema(numbered, None, None)
    inputs, labels = read_unseen(data, schema, **reading)
    if labels is None and not predictions:
        raise ValueError(f"{data} has no labels to measure against. Ask for --predictions")
    if labels is not None:
        measured = neural.evaluate(model, (inputs, labels), n_samples=n_samples, seed=seed)
        _report({"test": measured}, bits, as_json)
    if predictions:
        found = neural.predict(model, inputs, n_samples=n_samples, seed=seed)
        table = pd.DataFrame(
            found.probabilities.numpy(), columns=[f"p({c})" for c in schema.classes]
        )
        table.insert(0, "predicted", [as_text(schema.classes[i]) for i in found.labels.tolist()])
        predictions.parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(predictions, index=False)
        click.echo(f"Saved {predictions}", err=as_json)
