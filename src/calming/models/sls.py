"""Stochastically linear smooth models: L(v) = f(v) + ⟨A, v⟩ (Section 2.1)."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.tree_util import register_dataclass

from calming.models.terms import Term


@register_dataclass
@dataclass(frozen=True)
class Expected:
    """f(v) = 𝔼L(v) = ⟨linear, v⟩ − Σ terms(v)."""

    linear: np.ndarray
    terms: tuple[Term, ...]

    def __call__(self, v: Any) -> Any:
        return self.linear @ v - sum(term(v) for term in self.terms)

    def penalised(self, penalty: Term) -> "Expected":
        """f_G = f − pen."""
        return Expected(self.linear, (*self.terms, penalty))

    def bound(self, order: int, v: np.ndarray, ball: np.ndarray, unit: np.ndarray) -> float:
        """As `Term.bound`."""
        return sum(term.bound(order, v, ball, unit) for term in self.terms)

    def least_curvature(self) -> np.ndarray:
        """A matrix below −∇²f everywhere."""
        none = np.zeros((self.linear.size, self.linear.size))
        return sum((term.least_curvature() for term in self.terms), none)


def log_likelihood(v: Any, score: Any, expected: Expected) -> Any:
    """L(v) for the replicate with the score A."""
    return expected(v) + score @ v


def given_target(nuisance: Any, score: Any, shared: tuple[Expected, Any]) -> Any:
    """L(θ, η) as a function of η, for v = (θ, η)."""
    expected, target = shared
    return log_likelihood(jnp.concatenate([target, nuisance]), score, expected)
