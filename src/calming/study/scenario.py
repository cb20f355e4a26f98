"""A scenario: one experiment, swept over settings, with seeded tiles of replicates."""

import hashlib
import json
from importlib import import_module
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, field_validator

from calming.experiments.base import Experiment


class Scenario(BaseModel):
    """One entry of the config, after its preset has been applied."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(pattern=r"^\w[\w.-]*$")
    description: str = ""
    experiment: str = Field(pattern=r"^\w+(\.\w+)+$")
    """The module under `calming.experiments` and the class, such as "glm.Glm"."""
    claims: list[str]
    settings: dict[str, Any] = {}
    sweep: list[dict[str, Any]] = Field([{}], min_length=1)
    """One cell for each entry, which overrides `settings`."""
    replicates: NonNegativeInt = Field(0, le=10**15)
    """For each cell, rounded up to whole tiles. With 0, only the evaluate stage runs."""
    tile: PositiveInt = 500
    """The replicates that are drawn from one random stream and fitted in one call."""
    seed: NonNegativeInt = 0

    @field_validator("claims")
    @classmethod
    def _each_once(cls, claims: list[str]) -> list[str]:
        return list(dict.fromkeys(claims))

    @field_validator("sweep")
    @classmethod
    def _distinct(cls, sweep: list[dict[str, Any]]) -> list[dict[str, Any]]:
        labels = [label(entry) for entry in sweep]
        if twice := [text for text in labels if labels.count(text) > 1]:
            raise ValueError(f"two entries have the label {twice[0]!r}")
        return sweep

    @property
    def draws(self) -> str:
        """All that determines the replicates of a tile, as JSON."""
        return json.dumps(self.model_dump(exclude={"description", "claims", "replicates"}))

    @property
    def tiles(self) -> range:
        return range(-(-self.replicates // self.tile))

    @property
    def experiment_class(self) -> type[Experiment]:
        module, _, name = self.experiment.rpartition(".")
        return getattr(import_module(f"calming.experiments.{module}"), name)

    def cell(self, entry: dict[str, Any]) -> Experiment:
        """The experiment of one entry of the sweep."""
        design = {"seed": _entropy(self.seed, self.name) % 2**31}
        return self.experiment_class.model_validate(design | self.settings | entry)

    def cells(self) -> dict[str, Experiment]:
        """The experiments by label."""
        return {label(entry): self.cell(entry) for entry in self.sweep}

    def stream(self, cell: str, tile: int) -> np.random.Generator:
        """The random numbers of one tile, whatever chunk or machine draws them."""
        return np.random.default_rng(_entropy(self.seed, self.name, cell, tile))


def label(entry: dict[str, Any]) -> str:
    """The name of a cell, such as "n=100,p=3"."""
    if "name" in entry:
        return f"{entry['name']},n={entry['n']}" if "n" in entry else str(entry["name"])
    return ",".join(f"{key}={value}" for key, value in entry.items())


def _entropy(*key: int | str) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps(key).encode()).digest())
