"""The maximiser of an expected log-likelihood, around which replicates are fitted."""

from typing import Any

import numpy as np

from calming.solvers.single import maximise
from calming.solvers.solution import Objective

TOLERANCE = 1e-9
"""Of the study's refits, in standard errors: far below the remainders that it measures."""


def population_maximiser(
    objective: Objective, start: np.ndarray, y: Any, shared: Any, noise: float = 1.0
) -> np.ndarray:
    solution = maximise(objective, start, y, shared, noise=noise)
    if not solution.converged:
        raise ValueError(
            f"the expected log-likelihood has no maximiser near {start}: {solution.status.name}"
        )
    return solution.estimate
