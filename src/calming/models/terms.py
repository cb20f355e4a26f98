"""The pieces that log-likelihoods and penalties are summed from.

Each is a JAX pytree that maps v to a number, and bounds its own derivatives on a ball.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import jax
import numpy as np
from jax.tree_util import register_dataclass

from calming.models.links import Link


class Term(Protocol):
    def __call__(self, v: Any) -> Any: ...

    def bound(self, order: int, v: np.ndarray, ball: np.ndarray, unit: np.ndarray) -> float:
        """An upper bound on the derivative of this order at v + ball·u in the direction unit·z.

        It covers all ‖u‖ ≤ 1 and ‖z‖ ≤ 1. For order 2 it bounds the change from v. NaN if unknown.
        """

    def least_curvature(self) -> Any:
        """A matrix below the Hessian everywhere. NaN if unknown."""


def _power_sum(order: int, rows: np.ndarray, weight: np.ndarray) -> float:
    """Bounds Σ weightᵢ|rowᵢ·z|ᵒʳᵈᵉʳ over unit z, since |rowᵢ·z| ≤ ‖rowᵢ‖."""
    if not np.isfinite(weight).all():
        return np.inf
    weight = weight * np.linalg.norm(rows, axis=1) ** (order - 2)
    return float(np.linalg.eigvalsh(rows.T * weight @ rows)[-1])


@register_dataclass
@dataclass(frozen=True)
class Quadratic:
    """½(v − centre)ᵀ matrix (v − centre)."""

    matrix: np.ndarray
    centre: np.ndarray | float = 0.0

    def __call__(self, v: Any) -> Any:
        return (v - self.centre) @ self.matrix @ (v - self.centre) / 2

    def bound(self, order: int, v: np.ndarray, ball: np.ndarray, unit: np.ndarray) -> float:
        return 0.0

    def least_curvature(self) -> Any:
        return self.matrix


@register_dataclass
@dataclass(frozen=True)
class Ridges:
    """Σ weightᵢ φ(rowᵢ·v + offsetᵢ): a sum of ridge functions."""

    link: Link = field(metadata={"static": True})
    rows: np.ndarray
    weight: np.ndarray | float
    offset: np.ndarray | float = 0.0

    def __call__(self, v: Any) -> Any:
        return (self.weight * self.link.value(self.rows @ v + self.offset)).sum()

    def bound(self, order: int, v: np.ndarray, ball: np.ndarray, unit: np.ndarray) -> float:
        reach = np.linalg.norm(self.rows @ ball, axis=1)
        peak = self.link.bound(order, self.rows @ v + self.offset, reach)
        return _power_sum(order, self.rows @ unit, np.abs(self.weight) * peak)

    def least_curvature(self) -> Any:
        least = self.weight * np.where(np.greater_equal(self.weight, 0), *self.link.curvature)
        return self.rows.T * least @ self.rows


@register_dataclass
@dataclass(frozen=True)
class LogPartition:
    """count · log Σ exp(rowᵢ·v), the normaliser of a log-density on finitely many points."""

    rows: np.ndarray
    count: float

    def __call__(self, v: Any) -> Any:
        return self.count * jax.nn.logsumexp(self.rows @ v)

    def mass(self, v: np.ndarray) -> np.ndarray:
        log_mass = self.rows @ v
        return np.exp(log_mass - np.logaddexp.reduce(log_mass))

    def bound(self, order: int, v: np.ndarray, ball: np.ndarray, unit: np.ndarray) -> float:
        if order == 2:
            return self.bound(3, v, ball, unit) * float(
                np.linalg.norm(np.linalg.solve(unit, ball), 2)
            )
        # The derivatives are cumulants, at most range^(order − 2) times the variance. By Jensen's
        # inequality no point's mass grows by more than exp(reach) once the rows are centred.
        mass = self.mass(v)
        rows = self.rows - mass @ self.rows
        with np.errstate(over="ignore"):
            mass = mass * np.exp(np.linalg.norm(rows @ ball, axis=1))
        spread = 2 * np.linalg.norm(rows @ unit, axis=1).max()
        return float(self.count * spread ** (order - 2) * _power_sum(2, rows @ unit, mass))

    def least_curvature(self) -> Any:
        return 0.0


@register_dataclass
@dataclass(frozen=True)
class Smooth:
    """`weight` times any smooth JAX function of v. Nothing is known about its derivatives."""

    function: Callable[[Any], Any] = field(metadata={"static": True})
    weight: float = 1.0

    def __call__(self, v: Any) -> Any:
        return self.weight * self.function(v)

    def bound(self, order: int, v: np.ndarray, ball: np.ndarray, unit: np.ndarray) -> float:
        return np.nan

    def least_curvature(self) -> Any:
        return np.nan
