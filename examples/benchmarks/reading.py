"""Reading a clean file, beside pandas."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import duration, heading, in_turns, is_quick, row

import deficiency as dfc


def files(rows: int, columns: int) -> dict[str, tuple]:
    random = np.random.default_rng(0)
    numbers = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    counts = pd.DataFrame(random.poisson(30, (rows, columns))).add_prefix("y")
    words = pd.DataFrame(random.choice(["oak", "elm", "ash"], (rows * columns // 2, 2)))
    return {
        f"Records, {rows:,}×{columns:,}": (numbers, dfc.read_records),
        f"A matrix, {rows:,}×{columns:,}": (
            counts.add_prefix("x", 0).reset_index(),
            dfc.read_table,
        ),
        f"Samples, {len(words):,}×2": (words.set_axis(["x", "y"], axis=1), dfc.read_table),
    }


if __name__ == "__main__":
    quick = is_quick(__doc__)
    heading("File", "Ours", "pandas", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        for shape in [(50, 4)] if quick else [(20_000, 21), (80_000, 21), (200, 2000), (200, 8000)]:
            for name, (frame, read) in files(*shape).items():
                frame.to_csv(path := Path(folder) / "table.csv", index=False)
                calls = partial(read, path), partial(pd.read_csv, path)
                (ours, _), (theirs, _) = in_turns(*calls, seconds=0 if quick else 1)
                row(name, duration(ours), duration(theirs), f"{ours / theirs:.1f}×")
