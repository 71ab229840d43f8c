"""Run every unfinished job of a plan, and gather all results into tidy tables."""

import json
import os
import threading
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from deficiency.commands import as_text
from neural._experiments.data import splits
from neural._experiments.job import run_job
from neural._experiments.plan import Plan
from neural._experiments.workers import on_dask, on_processes
from neural._files import write_atomically
from neural._runtime import chosen_device

# Torch's generator belongs to the process, so a worker with several threads runs one job at a time.
_ONE_AT_A_TIME = threading.Lock()


def _run_alone(*arguments: Any) -> dict[str, Any]:
    with _ONE_AT_A_TIME:
        return run_job(*arguments)


def _write(frame: pd.DataFrame, path: Path) -> None:
    write_atomically(path, frame.map(as_text).to_csv(index=False, float_format="%.6g"))


def _stored(path: Path) -> dict[str, Any] | None:
    """A result that is missing or unreadable is measured again from the run's checkpoint."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def sweep(
    plan: Plan, out: Path, data: Path | None, workers: int, device: str, cluster: str | None
) -> tuple[pd.DataFrame, int]:
    """The table of results, and how many jobs were already finished."""
    folders = {job: (out / "runs" / job.name).resolve() for job in plan.jobs}
    results = {job: _stored(folder / "result.json") for job, folder in folders.items()}
    waiting, errors = [job for job in plan.jobs if results[job] is None], {}
    threads = None if cluster else max(1, (os.cpu_count() or 1) // workers)
    calls = [(job, data and data.resolve(), folders[job], device, threads) for job in waiting]
    if waiting and not cluster:
        # Missing data stops the sweep at once, and a download happens once.
        chosen_device(device)
        splits(waiting[0], data)
    outcomes = (
        on_dask(_run_alone, calls, cluster) if cluster else on_processes(_run_alone, calls, workers)
    )
    notes: set[str] = set()
    for position, outcome in tqdm(outcomes, total=len(calls), unit=" runs", disable=None):
        job = waiting[position]
        if isinstance(outcome, BaseException):
            errors[job] = " ".join(f"{type(outcome).__name__}: {outcome}".split())
            continue
        folders[job].mkdir(parents=True, exist_ok=True)
        write_atomically(folders[job] / "result.json", text := json.dumps(outcome))
        results[job] = json.loads(text)
        notes.update(outcome["notes"])
    for note in sorted(notes):
        warnings.warn(note, stacklevel=2)

    rows, details = [], dict[str, list[dict[str, Any]]]()
    for run, (job, result) in enumerate(results.items()):
        if result is None:
            rows.append({"run": run, "status": "failed", **asdict(job), "message": errors[job]})
            continue
        rows.append({"run": run, "status": "done", **result["row"], "folder": job.name})
        for name, records in result["tables"].items():
            details.setdefault(name, []).extend({"run": run, **record} for record in records)
    out.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame(rows)
    _write(table, out / "results.csv")
    for name, records in details.items():
        _write(pd.DataFrame(records), out / f"{name}.csv")
    write_atomically(
        out / "sweep.json", json.dumps({"format_version": 1, "figures": plan.figures}) + "\n"
    )
    return table, len(plan.jobs) - len(waiting)
