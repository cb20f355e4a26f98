"""Small explicit functions with a two-point score, on which constants are attained or exceeded."""

from functools import cached_property
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from pydantic import Field, PositiveFloat

from calming.experiments.base import Arrays
from calming.experiments.sls import Sls
from calming.models.links import Link
from calming.models.penalties import log_cosh
from calming.models.sls import Expected
from calming.models.terms import Quadratic, Ridges, Term


def _cubic(t: Any) -> Any:
    inner = jnp.clip(t, -1, 1)
    return (inner**3 - 3 * inner**2 * t + 3 * inner * t**2) / 6


def _cubic_derivative(order: int, t: np.ndarray) -> np.ndarray:
    inner = np.clip(t, -1, 1)
    # The third derivative jumps at ±1, so the fourth has no bound on a ball that reaches there.
    fourth = np.where(np.abs(t) < 1, 0, np.inf)
    return [inner * (t - inner / 2), inner, 1.0 * (np.abs(t) <= 1), fourth][order - 1]


def _wall_derivative(order: int, t: np.ndarray) -> np.ndarray:
    beyond = np.maximum(np.abs(t) - 1, 0)
    return np.sign(t) ** order * [4, 12, 24, 24][order - 1] * beyond ** (4 - order) * (beyond > 0)


# t³/6 on [−1, 1], continued with a constant second derivative.
_CUBIC = Link(_cubic, _cubic_derivative, (-1, 1), (0,))
# (|t| − 1)₊⁴.
_WALL = Link(lambda t: jnp.maximum(jnp.abs(t) - 1, 0) ** 4, _wall_derivative, (0, np.inf), (0,))


class Example(Sls):
    """f_G(v) = −½uᵀFu + strength·φ(u_j) for u = v − peak, so v_G* is `peak` under any penalty.

    `cubic`: φ(t) = t³/6 for |t| ≤ reach, continued with a constant second derivative.
    `wall`: φ(t) = −(|t| − reach)₊⁴.
    `kink`: φ(t) = reach² log cosh(t / reach) − t²/2, whose φ″ falls from 0 to −1 near |t| = reach.

    The score is `score` with probability `chance`, and else the multiple that gives it mean 0.
    """

    matrix: tuple[tuple[float, ...], ...]
    shape: Literal["cubic", "wall", "kink"]
    strength: float
    reach: PositiveFloat
    coordinate: int = 0
    peak: tuple[float, ...] | None = None
    score: tuple[float, ...]
    chance: float = Field(0.5, gt=0, lt=1)

    @property
    def guess(self) -> np.ndarray:
        return np.array(self.peak or np.zeros(len(self.score)))

    def _departure(self) -> tuple[Term, ...]:
        """−strength·φ."""
        axis = np.eye(len(self.score))[self.coordinate]
        row, offset = axis[None] / self.reach, -self.guess[self.coordinate] / self.reach
        if self.shape == "cubic":
            return (Ridges(_CUBIC, row, -self.strength * self.reach**3, offset),)
        if self.shape == "wall":
            return (Ridges(_WALL, row, self.strength * self.reach**4, offset),)
        if self.peak:
            raise ValueError("peak: a kink is always at 0")
        return (
            Quadratic(self.strength * np.diag(axis)),
            log_cosh(len(axis), -self.strength * self.reach * axis, self.reach),
        )

    @cached_property
    def unpenalised(self) -> Expected:
        terms = (Quadratic(np.array(self.matrix), self.guess), *self._departure())
        if self.penalty_term is None:
            return Expected(0 * self.guess, terms)
        if not isinstance(self.penalty_term, Quadratic):
            raise ValueError("penalty: an example takes only a quadratic one")
        return Expected(0 * self.guess, (*terms, Quadratic(-self.penalty_term.matrix)))

    @property
    def score_covariance(self) -> np.ndarray:
        return np.outer(self.score, self.score) * self.chance / (1 - self.chance)

    def outcomes(self) -> Arrays:
        return {
            "score": np.outer([1, -self.chance / (1 - self.chance)], self.score),
            "probability": np.array([self.chance, 1 - self.chance]),
        }
