"""Read a sweep's saved tables, and summarise them over seeds."""

from pathlib import Path

import pandas as pd

from deficiency import InputError
from neural._experiments.plan import SETTINGS

# Settings that have a place of their own in a summary, or that do not change the model.
_NOT_IN_NAMES = (
    *("model", "objective", "beta", "seed", "n_samples", "encoder_steps", "train_size"),
    *("test_size", "validation", "likelihood_samples", "corruptions", "information"),
    *("posteriors", "checkpoint_every", "eval_samples"),
)
_FIRST_IN_NAMES = ("dataset", "epochs", "batch_size", "learning_rate", "averaging")
_AXES = dict.fromkeys((*_FIRST_IN_NAMES, *(name for name in SETTINGS if name not in _NOT_IN_NAMES)))
_MEASURES = [
    "test_error",
    "test_rate",
    "test_sufficiency",
    "test_log_loss",
    "information_lower",
    "information_upper",
    "generalisation_gap",
    "test_nll",
    "test_reconstruction_loss",
    "corrupted_error",
    "mce",
    "relative_mce",
    "averaged_clean_error",
    "averaged_corrupted_error",
]


def _name(row: pd.Series) -> str:
    if row["model"]:
        return str(row["model"]).removeprefix("'")
    nested = f", k={row['encoder_steps']}" if row["encoder_steps"] else ""
    return f"{row['objective'].upper()}, M={row['n_samples']}{nested}"


def _read(path: Path) -> pd.DataFrame:
    if not path.exists():
        raise InputError(f"{path} is missing", "Name a folder that a sweep with this figure wrote")
    return pd.read_csv(path, dtype={"model": str}, keep_default_na=False, na_values=[""])


def finished_runs(folder: Path) -> pd.DataFrame:
    """One row a run, with a `name` that tells its model from the others, and derived measures."""
    runs = _read(folder / "results.csv").query("status == 'done'").fillna({"model": ""})
    if runs.empty:
        raise InputError(f"{folder} holds no finished run")
    runs["name"] = runs.apply(_name, axis=1)
    for axis in [*_AXES, "n_samples", "encoder_steps"]:
        if axis in runs and (runs.groupby("name")[axis].nunique(dropna=False) > 1).any():
            runs["name"] += f", {axis}=" + runs[axis].map(str)
    if "train_sufficiency" in runs:
        runs["generalisation_gap"] = runs["train_sufficiency"] - runs["test_sufficiency"]
    if "corrupted_size" in runs:
        runs = runs.join(_robustness(runs, corruption_errors(folder)), on="run")
    return runs


def detail(folder: Path, name: str, runs: pd.DataFrame) -> pd.DataFrame:
    return _read(folder / f"{name}.csv").merge(runs[["run", "name", "beta", "seed"]], on="run")


def corruption_errors(folder: Path) -> pd.DataFrame:
    """Runs by corruptions, averaged over severities."""
    return _read(folder / "corruptions.csv").pivot_table("error", "run", "corruption")


def _robustness(runs: pd.DataFrame, errors: pd.DataFrame) -> pd.DataFrame:
    """Hendrycks and Dietterich's measures, against the deterministic or else the first model."""
    by_run = runs.set_index("run").loc[errors.index]
    rises = errors.sub(by_run["test_error"], axis=0)
    baseline = by_run["code"] == "deterministic"
    if not baseline.any():
        first = by_run.iloc[0]
        baseline = (by_run["name"] == first["name"]) & (by_run["beta"] == first["beta"])
    if "pixels" in by_run and by_run.loc[baseline, "pixels"].nunique() > 1:
        baseline &= by_run["pixels"] == "symmetric"  # The other scaling is then a control.
    return pd.DataFrame(
        {
            "corrupted_error": errors.mean(axis=1),
            "mce": (errors / errors[baseline].mean()).mean(axis=1, skipna=False),
            "relative_mce": (rises / rises[baseline].mean()).mean(axis=1, skipna=False),
        }
    )


def over_seeds(runs: pd.DataFrame) -> pd.DataFrame:
    """The mean and the standard deviation of each measure."""
    groups = runs.groupby(["name", "beta"], sort=False)
    summary = groups.size().to_frame("seeds")
    for measure in (name for name in _MEASURES if name in runs):
        summary[measure], summary[f"{measure}_sd"] = groups[measure].mean(), groups[measure].std()
    return summary.reset_index()
