"""Deterministic statements, tried on searched instances or on one that is written out."""

from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

from calming.experiments.base import Experiment


class Instance(BaseModel):
    """Arguments for the statements of `claims`, as numbers and nested lists."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    claims: tuple[str, ...]
    p: PositiveInt = 1
    q: PositiveInt = 1
    values: dict[str, Any]

    @property
    def batch(self) -> dict[str, np.ndarray]:
        """The values, as a batch of one."""
        return {name: np.array([value], dtype=float) for name, value in self.values.items()}


class Search(Experiment):
    """Seeded random instances, then local maximisation of each left side over its right side.

    A cell that names an `example` checks that instance alone.
    """

    p: int = Field(1, ge=1, le=8)
    q: int = Field(1, ge=1, le=8)
    """The dimensions of an instance. Each statement says what it takes them for."""
    draws: int = Field(2000, ge=100, le=200_000)
    rounds: NonNegativeInt = 60
    """The generations of the local maximisation."""
    example: str | None = None
    examples: dict[str, Instance] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _known_example(self) -> Self:
        if self.example is not None and self.example not in self.examples:
            raise ValueError(f"example: {self.example!r} is not among {sorted(self.examples)}")
        return self

    def working_bytes(self) -> int:
        return 8 * self.draws * (1024 + 32 * (self.p + self.q) ** 2)
