"""Noise laws with mean 0 and variance 1."""

from typing import Literal

import numpy as np

Law = Literal["gaussian", "bounded", "subexponential"]


def draw(
    law: Law, rng: np.random.Generator, shape: tuple[int, ...], repeats: int = 1
) -> np.ndarray:
    """Sums of `repeats` independent errors, over √repeats, each drawn in one step.

    A `bounded` error is a random sign, and a `subexponential` one a centred exponential.
    """
    if law == "bounded":
        return (2 * rng.binomial(repeats, 0.5, shape) - repeats) / np.sqrt(repeats)
    if law == "subexponential":
        return (rng.standard_gamma(repeats, shape) - repeats) / np.sqrt(repeats)
    return rng.standard_normal(shape)


def deviations(sigma: float, spread: float, points: int) -> np.ndarray:
    """Standard deviations that grow by the factor `spread` along a design, around `sigma`."""
    return sigma * spread ** np.linspace(-0.5, 0.5, points)
