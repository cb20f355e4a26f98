"""The two sides of the Fisher and Wilks expansions, for a batch of linear perturbations."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from calming.theory.information import kappa_squared, operator_norm, power


def apply(matrix: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """The product with each row of `vectors`, of one matrix or of one for each row."""
    return np.einsum("...ij,...j->...i", matrix, vectors)


def length(matrix: np.ndarray, vectors: np.ndarray) -> Any:
    return np.linalg.norm(apply(matrix, vectors), axis=-1)


def stretch(t: Any) -> Any:
    """ρ(t) = 2 / (1 + √(1 − 2t)), the root of ρ = 1 + tρ²/2. Beyond t = ½ there is none: 2."""
    return 2 / (1 + np.sqrt(np.maximum(1 - 2 * t, 0)))


def wilks_factor(t: Any) -> Any:
    """w(t) = ρ³/3 − (ρ − 1)²/t, in a form that is stable at 0. It stops growing at t = ½."""
    return stretch(t) ** 3 / 3 - np.minimum(t, 1 / 2) * stretch(t) ** 4 / 4


@dataclass(frozen=True, eq=False)
class Expansion:
    """The maximisers v° of g(v) = f(v) + ⟨A, v⟩, for one score A in each row.

    `information` F and the symmetric `metric` D are shared, or given for each row. `shift` is
    u = v° − v* and `excess` is 2g(v°) − 2g(v*). `error` bounds the solver's error in ‖F^½u‖, and
    `rounding` that of float64 in the excess.
    """

    information: np.ndarray
    metric: np.ndarray
    score: np.ndarray
    shift: np.ndarray
    excess: np.ndarray
    error: Any = 0.0
    rounding: Any = 1e-10

    @cached_property
    def root(self) -> np.ndarray:
        """F^½."""
        return power(self.information, 0.5)

    @cached_property
    def inverse(self) -> np.ndarray:
        """F⁻¹."""
        return np.linalg.inv(self.information)

    @cached_property
    def kappa2(self) -> Any:
        return kappa_squared(self.metric @ self.metric, self.information)

    @cached_property
    def leading(self) -> np.ndarray:
        """s = F⁻¹A."""
        return apply(self.inverse, self.score)

    @cached_property
    def size(self) -> np.ndarray:
        """a = ‖Ds‖."""
        return length(self.metric, self.leading)

    @cached_property
    def standardised(self) -> np.ndarray:
        """‖F^(−1/2)A‖."""
        return length(self.root, self.leading)

    @cached_property
    def dual(self) -> np.ndarray:
        """D⁻¹F, in whose norm (2.8) measures the remainder."""
        return np.linalg.solve(self.metric, self.information)

    @property
    def remainder(self) -> np.ndarray:
        """u − s."""
        return self.shift - self.leading

    @property
    def wilks_remainder(self) -> np.ndarray:
        """Λ = 2g(v°) − 2g(v*) − ‖F^(−1/2)A‖²."""
        return self.excess - self.standardised**2

    def error_in(self, matrix: np.ndarray) -> Any:
        """The solver's error in ‖matrix·u‖."""
        return self.error * operator_norm(matrix @ np.linalg.inv(self.root))
