"""Scalar functions φ whose derivatives can be bounded exactly on an interval."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


@dataclass(frozen=True)
class Link:
    """`value` is φ in JAX, and `derivative(order, t)` its derivatives of order 1 to 4 in NumPy.

    Derivatives of order 2 to 4 are monotone between `turns`. `curvature` is the range of φ″.
    """

    value: Callable[[Any], Any]
    derivative: Callable[[int, np.ndarray], np.ndarray]
    curvature: tuple[float, float]
    turns: tuple[float, ...] = ()

    def bound(self, order: int, centre: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """sup |φ⁽ᵒʳᵈᵉʳ⁾| within `reach` of each centre; for order 2, sup |φ″ − φ″(centre)|."""
        candidates = np.array([-np.inf, *self.turns, np.inf])[:, None]
        with np.errstate(over="ignore"):
            values = self.derivative(order, np.clip(candidates, centre - reach, centre + reach))
        return np.abs(values - (self.derivative(2, centre) if order == 2 else 0)).max(axis=0)


def _softplus_derivative(order: int, t: np.ndarray) -> np.ndarray:
    tilt = np.tanh(t / 2)
    variance = (1 - tilt**2) / 4
    return [(1 + tilt) / 2, variance, -variance * tilt, variance * (1 - 6 * variance)][order - 1]


@jax.custom_jvp
def _softplus(t: Any) -> Any:
    return jnp.maximum(t, 0.0) + jnp.log1p(jnp.exp(-abs(t)))


# JAX's own takes a second exponential for the slope.
_softplus.defjvps(lambda change, _, t: change * jax.lax.logistic(t))


_SOFTPLUS_TURNS = tuple(np.log([5 - 24**0.5, 2 - 3**0.5, 1, 2 + 3**0.5, 5 + 24**0.5]).tolist())

SQUARE = Link(lambda t: t**2 / 2, lambda k, t: t if k == 1 else np.full_like(t, k == 2), (1, 1))
SOFTPLUS = Link(_softplus, _softplus_derivative, (0, 1 / 4), _SOFTPLUS_TURNS)
EXPONENTIAL = Link(jnp.exp, lambda _, t: np.exp(t), (0, np.inf))
