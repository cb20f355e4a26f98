"""Regression functions m(θ) of the study, with bounds on their derivatives."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

Envelope = Callable[[int, np.ndarray, np.ndarray, float], np.ndarray]
"""(order, θ₀, width, radius) ↦ for each point, a bound on |⟨∇ᵒʳᵈᵉʳ mᵢ(θ), z⊗…⊗z⟩|.

It covers order ≥ 3, |θ − θ₀| ≤ radius·width and |z| ≤ width, coordinate by coordinate.
"""


class Curve(NamedTuple):
    mean: Partial
    envelope: Envelope | None = None


def _decay(x: Any, theta: Any) -> Any:
    return theta[0] * jnp.exp(-theta[1] * x)


def decay(points: int) -> Curve:
    """θ₁ exp(−θ₂x) on a regular grid in [0, 3]."""
    x = np.linspace(0, 3, points)

    def envelope(order: int, centre: np.ndarray, width: np.ndarray, radius: float) -> np.ndarray:
        height, rate = abs(centre[0]) + radius * width[0], x * width[1]
        with np.errstate(over="ignore"):
            largest = np.exp(radius * rate - centre[1] * x)
        return largest * rate ** (order - 1) * (height * rate + order * width[0])

    return Curve(Partial(_decay, x), envelope)


def _parabola(bend: Any, theta: Any) -> Any:
    return theta[0] + bend * theta[0] ** 2 / 2


def parabola(points: int, bend: float) -> Curve:
    """θ + bend·θ²/2 at every point. With no bend the model is linear."""
    return Curve(Partial(_parabola, np.full(points, bend)), lambda *_: np.zeros(points))
