"""Concave functions whose smoothness constants are known exactly, in batches.

Each is f(v* + u) = −½uᵀFu + Σ φⱼ(xⱼ) with x = Du. Since Σ|zⱼ|ᵏ ≤ ‖z‖ᵏ for k ≥ 2, with equality on
the axes, each supremum of Appendix A.1 is the largest of those of the φⱼ.
"""

from dataclasses import dataclass
from math import factorial
from typing import Any

import numpy as np

from calming.theory.departure import Departure
from calming.theory.expansions import Expansion, apply
from calming.theory.information import relative_eigenvalues


@dataclass(frozen=True)
class Quartic:
    """φ(x) = cubic·x³/6 + quartic·x⁴/24 up to some reach, and of constant φ″ beyond it."""

    cubic: np.ndarray
    quartic: np.ndarray

    def derivative(self, order: int, x: np.ndarray) -> np.ndarray:
        return (
            x ** (3 - order) * (self.cubic + self.quartic * x / (4 - order)) / factorial(3 - order)
        )

    def _peak(self, radius: np.ndarray, share: float) -> np.ndarray:
        return (np.abs(self.cubic) + share * radius[:, None] * np.abs(self.quartic)).max(axis=1)

    def tau3(self, radius: np.ndarray) -> np.ndarray:
        """The constant of (T₃*), which for these functions is also that along rays."""
        return self._peak(radius, 1)

    def taylor3(self, radius: np.ndarray) -> np.ndarray:
        """The constant of (T₃)."""
        return self._peak(radius, 1 / 3)

    @property
    def tau4(self) -> np.ndarray:
        return np.abs(self.quartic).max(axis=1)

    def omegas(self, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each coordinate, sup 2|φ|/x² and sup |φ′/x| over |x| ≤ reach."""
        cubic, quartic = np.abs(self.cubic) * reach, np.abs(self.quartic) * reach**2
        return cubic / 3 + quartic / 12, cubic / 2 + quartic / 6

    def largest_bend(self, reach: np.ndarray) -> np.ndarray:
        """sup φ″."""
        turn = np.clip(-self.cubic / np.where(self.quartic, self.quartic, 1), -reach, reach)
        return np.max([self.derivative(2, x) for x in (-reach, turn, reach)], axis=0)


@dataclass(frozen=True)
class Broken:
    """An even, piecewise quadratic φ: φ″ is 0 up to the first of the increasing `knots`, and then
    takes each of `bends` in turn. Both have the shape (batch, coordinate, piece).
    """

    knots: np.ndarray
    bends: np.ndarray

    @property
    def _jumps(self) -> np.ndarray:
        return np.diff(self.bends, prepend=0)

    def derivative(self, order: int, x: np.ndarray) -> np.ndarray:
        """φ or φ′."""
        beyond = np.maximum(np.abs(x)[..., None] - self.knots, 0)
        return np.sign(x) ** order * (self._jumps * beyond ** (2 - order)).sum(-1) / (2 - order)

    def omegas(self, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As for `Quartic`. On each piece φ/x² is quadratic in 1/x, and φ′/x is linear in it."""
        first, second = ((self._jumps * self.knots**k).cumsum(-1) for k in (1, 2))
        turns = np.abs(second / np.where(first, first, 1))
        places = np.concatenate([self.knots, turns, np.inf * self.knots[..., :1]], axis=-1)
        x = np.clip(np.moveaxis(places, -1, 0), np.minimum(self.knots[..., 0], reach), reach)
        value, slope = (np.abs(self.derivative(order, x)) for order in (0, 1))
        return (2 * value / x**2).max(axis=0), (slope / x).max(axis=0)

    def largest_bend(self, reach: np.ndarray) -> np.ndarray:
        return np.maximum(self.bends.max(axis=-1), 0)


@dataclass(frozen=True)
class Separable:
    information: np.ndarray
    metric: np.ndarray
    shape: Any
    """A `Quartic` or a `Broken`."""

    def perturbed(self, shift: np.ndarray) -> Expansion:
        """The perturbation A = −∇f(v* + shift), whose maximiser is known without a solver."""
        x, quadratic = apply(self.metric, shift), apply(self.information, shift)
        score = quadratic - apply(self.metric, self.shape.derivative(1, x))
        excess = ((2 * score - quadratic) * shift + 2 * self.shape.derivative(0, x)).sum(axis=1)
        return Expansion(self.information, self.metric, score, shift, excess)

    def departure(self, shift: np.ndarray) -> Departure:
        """For a `Quartic`."""
        metric, x = self.metric, apply(self.metric, shift)
        return Departure(
            shift,
            self.shape.derivative(0, x).sum(axis=1),
            apply(metric, self.shape.derivative(1, x)),
            metric * self.shape.derivative(2, x)[:, None] @ metric,
            apply(metric, self.shape.cubic * x**2 / 2),
        )

    def flattening(self, reach: np.ndarray) -> np.ndarray:
        """The least c with −∇²f ≥ (1 − c)F everywhere: f is strongly concave if c < 1."""
        bend = self.shape.largest_bend(reach[:, None] * np.ones(self.metric.shape[-1]))
        hessian = self.metric * bend[:, None] @ self.metric
        return relative_eigenvalues(hessian, self.information)[:, -1]
