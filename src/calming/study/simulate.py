"""Draw and fit the replicates of a scenario's cell, tile by tile."""

from collections.abc import Iterable

import numpy as np

from calming.experiments.base import Arrays, Experiment, Run
from calming.precision import float64
from calming.study.scenario import Scenario


def stack(parts: Iterable[Arrays]) -> Arrays:
    """Join tiles or chunks along the replicates."""
    parts = list(parts)
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


@float64
def generate(scenario: Scenario, cell: str, experiment: Experiment, tiles: range) -> Arrays:
    return stack(experiment.generate(scenario.stream(cell, tile), scenario.tile) for tile in tiles)


@float64
def fit(experiment: Experiment, data: Arrays, batch: int) -> Arrays:
    """Fit `batch` replicates to a call. With whole tiles, chunks cannot affect a result."""
    count = len(next(iter(data.values())))
    return stack(
        experiment.fit({key: array[first : first + batch] for key, array in data.items()})
        for first in range(0, count, batch)
    )


@float64
def simulate(scenario: Scenario, cell: str, experiment: Experiment) -> Run[Experiment]:
    """A whole cell in memory: all its replicates, or else its enumerated outcomes."""
    if not scenario.replicates:
        data = experiment.outcomes()
        return Run(experiment, data, experiment.fit(data))
    data = generate(scenario, cell, experiment, scenario.tiles)
    return Run(experiment, data, fit(experiment, data, scenario.tile))
