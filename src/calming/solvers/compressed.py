"""A least-squares problem of p + 1 residuals, however many observations there are.

It is the triangular factor T of [residuals, Jacobian], with loss(θ + δ) ≈ ‖T[:, 0] + T[:, 1:] δ‖².
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

RANK_TOLERANCE = 1e-12
"""A singular value of the Jacobian with unit columns counts as zero below this."""


class Point(NamedTuple):
    """θ, the factor T there and the loss, which is infinite where the model is undefined."""

    theta: np.ndarray
    triangle: np.ndarray
    loss: float

    @property
    def jacobian(self) -> np.ndarray:
        return self.triangle[:, 1:]


@dataclass(frozen=True)
class Problem:
    """`compress` maps θ to T. `size` is the norm of the data, which sets the rounding error."""

    compress: Callable[[np.ndarray], np.ndarray]
    observations: int
    size: float
    lower: np.ndarray
    upper: np.ndarray

    def at(self, theta: np.ndarray) -> Point:
        triangle = self.compress(theta)
        defined = np.vdot(triangle, triangle) < 1e300 or (
            abs(triangle.item(0)) < 1e150 and np.abs(triangle).max() < 1e300
        )
        return Point(theta, triangle, triangle.item(0) ** 2 if defined else np.inf)

    @cached_property
    def bounded(self) -> bool:
        return any(map(math.isfinite, [*self.lower.tolist(), *self.upper.tolist()]))

    def clip(self, theta: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(theta, self.lower), self.upper) if self.bounded else theta

    def movable(self, point: Point) -> np.ndarray:
        """False for a parameter that the gradient presses against its bound."""
        slope = point.triangle[0, 0] * point.triangle[0, 1:]
        return np.where(slope > 0, point.theta > self.lower, point.theta < self.upper)

    def rounding(self, point: Point) -> float:
        """How far rounding the data and θ can move the vector of residuals."""
        return 2e-15 * (self.size + float(np.hypot.reduce(point.jacobian).dot(abs(point.theta))))


def column_lengths(matrix: np.ndarray, empty: float = 1.0) -> np.ndarray:
    """The norm of each column, without underflow, and `empty` for a column of zeros."""
    lengths = np.hypot.reduce(matrix, axis=-2)
    return np.where(lengths > 1e-290, lengths, empty)


class Tangent:
    """The singular value decomposition of a Jacobian with unit columns."""

    def __init__(self, jacobian: np.ndarray) -> None:
        self.lengths = column_lengths(jacobian)
        left, self.singular, self.right = np.linalg.svd(jacobian / self.lengths, False)
        self.rank = rank = int(np.count_nonzero(self.singular > RANK_TOLERANCE))
        self.basis = left[:, :rank]
        # Jacobian · whitener = basis.
        self.whitener = self.right[:rank].T / self.singular[:rank] / self.lengths[:, None]

    def involved(self, rank: int, share: float) -> np.ndarray:
        """Which parameters have more than this share in the directions beyond the first `rank`."""
        return np.hypot.reduce(self.right[rank:]) > share
