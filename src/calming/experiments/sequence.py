"""The Gaussian sequence model of Appendices E and G: Y = v* + ξ/√n, so that F = V² = nI."""

from typing import NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from calming.experiments.base import Experiment

# The dimension, in units of the balance point (n·radius)^(1/(2s₀ + 1)).
_WIDTH = 16
_BLOCK = 2**18


class Risk(NamedTuple):
    """The prediction risk n𝔼‖ṽ − v*‖², split as in (D.1)."""

    variance: np.ndarray
    bias: np.ndarray

    @property
    def total(self) -> np.ndarray:
        return self.variance + self.bias


class SobolevBall(NamedTuple):
    """Signals with Σ gⱼ²vⱼ² ≤ radius, seen with n observations. `spectrum` is gⱼ² = j^(2s₀).

    An estimator multiplies each Yⱼ by a factor; a batch has one estimator to a row.
    """

    n: float
    radius: float
    spectrum: np.ndarray

    def projection(self, cutoff: np.ndarray) -> np.ndarray:
        """The factors for keeping the first M coordinates."""
        return 1.0 * np.greater.outer(cutoff, np.arange(self.spectrum.size))

    def roughness(self, weight: np.ndarray) -> np.ndarray:
        """The factors for the penalty G² = w·diag(g²)."""
        return self.n / (self.n + np.multiply.outer(weight, self.spectrum))

    def worst_signal(self, factors: np.ndarray) -> np.ndarray:
        """The bias is linear in the vⱼ², so it is largest at a vertex: on one coordinate."""
        worst = ((1 - factors) ** 2 / self.spectrum).argmax(axis=-1)
        on_axis = np.equal.outer(worst, np.arange(self.spectrum.size))
        return on_axis * np.sqrt(self.radius / self.spectrum)

    @property
    def typical_signal(self) -> np.ndarray:
        """A signal on the boundary, with gⱼvⱼ proportional to ±1/j."""
        index = np.arange(1, self.spectrum.size + 1)
        shares = (-1.0) ** index / index
        return shares / np.linalg.norm(shares) * np.sqrt(self.radius / self.spectrum)

    def risk(self, factors: np.ndarray, signal: np.ndarray) -> Risk:
        return Risk(
            (factors**2).sum(axis=-1), self.n * (((1 - factors) * signal) ** 2).sum(axis=-1)
        )

    def losses(
        self, factors: np.ndarray, signal: np.ndarray, rng: np.random.Generator, count: int
    ) -> np.ndarray:
        """n‖ṽ − v*‖² for `count` simulated data sets."""
        losses = np.empty(count)
        for block in np.array_split(losses, -(-count * signal.size // _BLOCK)):
            data = signal + rng.standard_normal((block.size, signal.size)) / np.sqrt(self.n)
            block[:] = self.n * ((factors * data - signal) ** 2).sum(axis=1)
        return losses


class Sequence(Experiment):
    """Sobolev balls of one smoothness s₀. The claims simulate it, as no solver is needed."""

    smoothness: float = Field(ge=1, le=10)
    sizes: tuple[PositiveFloat, ...] = Field((1e4, 1e5, 1e6, 1e7, 1e8, 1e9), min_length=3)
    """The values of n over which a rate is measured, at the radius 1."""
    radii: tuple[PositiveFloat, ...] = Field((0.01, 0.1, 1, 10, 100), min_length=3)
    """The values of w₁ over which a rate is measured, at the middle one of `sizes`."""
    draws: PositiveInt = Field(200, ge=10)
    """Simulated data sets for each risk."""

    @property
    def exponent(self) -> float:
        return 1 / (2 * self.smoothness + 1)

    def _dimension(self, n: float, radius: float) -> int:
        return _WIDTH * int(np.ceil((n * radius) ** self.exponent))

    def ball(self, n: float, radius: float = 1.0) -> SobolevBall:
        index = np.arange(1.0, self._dimension(n, radius) + 1)
        return SobolevBall(n, radius, index ** (2 * self.smoothness))

    def working_bytes(self) -> int:
        return 32 * _BLOCK + 1024 * self._dimension(max(self.sizes), max(*self.radii, 1))
