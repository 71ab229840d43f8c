"""The files that commands read and write."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from deficiency._core.errors import InputError
from deficiency.commands import as_text

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


def protect_inputs(inputs: Iterable[Path], outputs: Iterable[Path | None]) -> None:
    sources = {path.resolve() for path in inputs}
    for path in outputs:
        if path is not None and path.resolve() in sources:
            raise InputError(f"{path} is an input, and would be overwritten", "Choose another name")


def write_matrix(table: Any, path: Path) -> None:
    table = table.rename(index=as_text, columns=as_text).rename_axis(index=None, columns=None)
    path.parent.mkdir(parents=True, exist_ok=True)
    # Excel needs the byte-order mark to read labels as UTF-8.
    table.to_csv(path, encoding="utf-8" if table.to_csv().isascii() else "utf-8-sig")
