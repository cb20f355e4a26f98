"""The interface between a model and the study."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt

Arrays = dict[str, np.ndarray]
"""Named arrays with one row for each replicate."""


class Experiment(BaseModel):
    """One cell of a scenario. The fields are its settings, and their types its schema.

    Construction only validates: anything costly is a `cached_property`. The study calls every
    method with JAX in float64.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = ""
    """In a sweep, labels the cell in place of all its settings but `n`."""
    n: NonNegativeInt = 0
    """The sample size, or 0 where there is none."""
    seed: NonNegativeInt = 0
    """Seeds designs and searches. The study sets it, alike for all cells of a scenario."""

    def generate(self, rng: np.random.Generator, count: int) -> Arrays:
        """Draw `count` replicates, as scores wherever those are smaller than the data.

        This must not use a solver: a change to the solvers does not generate the data again.
        """
        return {}

    def outcomes(self) -> Arrays:
        """The data of a scenario without replicates: every outcome, with its `probability`."""
        return {}

    def fit(self, data: Arrays) -> Arrays:
        """Fit each replicate. Arrays from a solver include its `status`."""
        return {}

    def replicate_bytes(self) -> int:
        """An upper estimate of one replicate's data and fit in memory, from the settings alone."""
        return 1024

    def working_bytes(self) -> int:
        """An upper estimate of the memory needed whatever the number of replicates."""
        return 0


E = TypeVar("E", bound=Experiment, covariant=True)


@dataclass(frozen=True, eq=False)
class Run(Generic[E]):
    """An experiment with all its replicates. Hashed by identity, so claims can cache on it."""

    experiment: E
    data: Arrays
    fits: Arrays
