"""What the solvers take and return."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

Objective = Callable[[Any, Any, Any], Any]
"""L(θ, y, shared): a smooth JAX scalar to maximise over the vector θ.

`y` is one replicate's data and `shared` a pytree of arrays common to all replicates. Compiled
code is cached by the identity of the objective, so pass arrays in `shared`, not in a closure.
"""


class Status(IntEnum):
    """How a fit ended. The values are stored in result files."""

    CONVERGED = 0
    NO_FINITE_MAXIMISER = 1
    STALLED = 2
    NOT_FINITE = 3


class Solution(NamedTuple):
    """One fit. `error` estimates the distance to the maximiser in standard errors."""

    estimate: np.ndarray
    value: float
    error: float
    status: Status

    @property
    def converged(self) -> bool:
        return self.status == Status.CONVERGED


class Refits(NamedTuple):
    """Many fits, one to a row. `error` estimates ‖F^½(estimate − maximiser)‖ / noise."""

    estimate: np.ndarray
    value: np.ndarray
    error: np.ndarray
    status: np.ndarray
    fell_back: np.ndarray

    @property
    def converged(self) -> np.ndarray:
        return self.status == Status.CONVERGED
