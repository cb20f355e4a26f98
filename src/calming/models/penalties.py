"""Smooth penalties pen(v) for p parameters (Section 2.5). `terms.Smooth` wraps any other."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jax.tree_util import register_dataclass

from calming.models.links import SOFTPLUS
from calming.models.terms import Quadratic, Ridges


def ridge(p: int, weight: float | np.ndarray) -> Quadratic:
    """½ Σ weightⱼ vⱼ²."""
    return Quadratic(np.eye(p) * weight)


def roughness(p: int, weight: float, order: int = 2) -> Quadratic:
    """½ weight ‖Δᵒʳᵈᵉʳ v‖², on the differences between neighbouring coordinates."""
    differences = np.diff(np.eye(p), order, axis=0)
    return Quadratic(weight * differences.T @ differences)


def projection(p: int, weight: float, keep: int) -> Quadratic:
    """A ridge on all but the first `keep` coordinates.

    The projection estimator of Appendix E is its limit, reached to a relative ‖F‖ / weight.
    """
    return ridge(p, weight * (np.arange(p) >= keep))


@register_dataclass
@dataclass(frozen=True)
class _LogCosh(Ridges):
    """Ridges less their tangent at 0, since log cosh t = softplus(2t) − t − log 2."""

    def __call__(self, v: Any) -> Any:
        return super().__call__(v) - (self.weight * (self.rows @ v / 2 + np.log(2))).sum()


def log_cosh(p: int, weight: float | np.ndarray, width: float) -> Ridges:
    """Σ weightⱼ width log cosh(vⱼ / width), a smooth LASSO: it tends to Σ weightⱼ|vⱼ|."""
    return _LogCosh(SOFTPLUS, 2 * np.eye(p) / width, weight * width)
