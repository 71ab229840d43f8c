"""A sweep's configuration file, expanded into one job for each point of its grid."""

import json
import re
import tomllib
import zlib
from dataclasses import asdict, dataclass, fields
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

BENCHMARKS = ("mnist", "binary_mnist", "cifar10")


@dataclass(frozen=True)
class Job:
    """One run. docs/commands.md describes each setting."""

    dataset: str
    model: str = ""
    objective: str = "vdb"
    beta: float = 1e-3
    n_samples: int = 1
    encoder_steps: int = 0
    seed: int = 0
    epochs: int = 30
    batch_size: int = 100
    learning_rate: float = 1e-3
    averaging: float = 0.999
    backbone: str = "mlp"
    widths: tuple[int, ...] = (1024, 1024)
    code: str = "gaussian"
    code_size: int = 256
    dropout: float = 0.0
    augment: bool = False
    train_size: int = 0
    test_size: int = 0
    validation: int = 0
    test_samples: int = 12
    likelihood_samples: int = 5000
    corruptions: bool = False
    posteriors: int = 0
    checkpoint_every: int = 1

    @property
    def name(self) -> str:
        """Readable, and different for any change of settings."""
        digest = zlib.crc32(json.dumps(asdict(self), sort_keys=True).encode())
        label = re.sub(r"\W+", "-", self.model or self.objective).strip("-").lower()
        axes = f"beta{self.beta:g}_m{self.n_samples}_k{self.encoder_steps}_seed{self.seed}"
        return f"{label}_{axes}_{digest:08x}"


class Plan(NamedTuple):
    jobs: list[Job]
    figures: list[str]


def _checked(name: str, value: Any) -> Any:
    defaults: dict[str, Any] = {field.name: field.default for field in fields(Job)} | {
        "dataset": ""
    }
    if name not in defaults:
        raise ValueError(f"{name!r} is not a setting. The settings are {', '.join(defaults)}")
    kind = type(defaults[name])
    if (kind, type(value)) in ((float, int), (tuple, list)):
        return kind(value)
    if type(value) is not kind:
        raise ValueError(
            f"{name} is {value!r}. It must be a {'list' if kind is tuple else kind.__name__}"
        )
    return value


def _expand(settings: dict[str, Any]) -> list[Job]:
    axes = {}
    for name, value in settings.items():
        many = isinstance(value, list) and (
            name != "widths" or any(isinstance(v, list) for v in value)
        )
        axes[name] = [_checked(name, each) for each in (value if many else [value])]
    if "dataset" not in axes:
        raise ValueError(f"set dataset to {', '.join(BENCHMARKS)} or the path of your own file")
    return [Job(**dict(zip(axes, point, strict=True))) for point in product(*axes.values())]


def read_plan(path: Path, preset: str | None, overrides: tuple[str, ...] = ()) -> Plan:
    """Later layers win: [settings], then each [[grid]], then the preset, then the overrides."""
    try:
        config = tomllib.loads(path.read_text("utf-8-sig"))
        if unknown := set(config) - {"figures", "settings", "grid", "presets"}:
            raise ValueError(
                f"{min(unknown)!r} belongs under [settings], [[grid]] or [presets.NAME]"
            )
        presets = config.get("presets", {})
        if preset is not None and preset not in presets:
            raise ValueError(f"it has no preset {preset!r}, only: {', '.join(presets) or 'none'}")
        last = presets.get(preset, {}) | tomllib.loads("\n".join(overrides))
        grids = config.get("grid", [{}])
        layers = [
            config.get("settings", {}) | grid | last
            for grid in (grids if isinstance(grids, list) else [grids])
        ]
        jobs = list(dict.fromkeys(job for layer in layers for job in _expand(layer)))
        if not jobs:
            raise ValueError("its grid is empty")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return Plan(jobs, config.get("figures", ["curve"]))
