"""A scenario: one experiment, swept over settings, with seeded tiles of replicates."""

import hashlib
import json
from importlib import import_module
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from calming.experiments.base import Experiment


class Scenario(BaseModel):
    """One entry of the config, after its preset has been applied."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    description: str = ""
    experiment: str = Field(pattern=r"^\w+(\.\w+)+$")
    """The module under `calming.experiments` and the class, such as "glm.Glm"."""
    claims: list[str]
    settings: dict[str, Any] = {}
    sweep: list[dict[str, Any]] = Field([{}], min_length=1)
    """One cell for each entry, which overrides `settings`."""
    replicates: NonNegativeInt = 0
    """For each cell, rounded up to whole tiles. With 0, only the evaluate stage runs."""
    tile: PositiveInt = 500
    """The replicates that are drawn from one random stream and fitted in one call."""
    seed: NonNegativeInt = 0

    @property
    def tiles(self) -> range:
        return range(-(-self.replicates // self.tile))

    @property
    def experiment_class(self) -> type[Experiment]:
        module, _, name = self.experiment.rpartition(".")
        return getattr(import_module(f"calming.experiments.{module}"), name)

    def cells(self) -> dict[str, Experiment]:
        """The experiments by label, such as "n=100,p=3"."""
        design = {"seed": _entropy(self.seed, self.name) % 2**31}
        return {
            _label(entry): self.experiment_class(**(design | self.settings | entry))
            for entry in self.sweep
        }

    def stream(self, cell: str, tile: int) -> np.random.Generator:
        """The random numbers of one tile, whatever chunk or machine draws them."""
        return np.random.default_rng(_entropy(self.seed, self.name, cell, tile))


def _label(entry: dict[str, Any]) -> str:
    if "name" in entry:
        return f"{entry['name']},n={entry['n']}" if "n" in entry else str(entry["name"])
    return ",".join(f"{key}={value}" for key, value in entry.items())


def _entropy(*key: int | str) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(key).encode()).digest())
