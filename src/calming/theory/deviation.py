"""Deviation bounds for the norm of a score, from the eigenvalues of its covariance B."""

from typing import Any

import numpy as np


def deviation_radius(spectrum: np.ndarray, x: Any) -> Any:
    """z(B, x) of (2.2)."""
    return np.sqrt(spectrum.sum() + 2 * np.sqrt(x * (spectrum**2).sum()) + 2 * x * spectrum.max())


def simple_radius(spectrum: np.ndarray, x: Any) -> Any:
    """√tr B + √(2x‖B‖), which is at least z(B, x) and defines it in condition (Sε)."""
    return np.sqrt(spectrum.sum()) + np.sqrt(2 * x * spectrum.max())


def tail_bound(x: Any) -> Any:
    """3e⁻ˣ, the probability that (2.2) allows beyond z(B, x)."""
    return 3 * np.exp(-x)


def binomial_interval(count: int, trials: int, miss: float = 0.05) -> tuple[float, float]:
    """The Clopper–Pearson interval for a probability, which errs at most `miss` of the time."""
    from scipy.special import betaincinv

    lower = betaincinv(count, trials - count + 1, miss / 2) if count else 0.0
    upper = betaincinv(count + 1, trials - count, 1 - miss / 2) if count < trials else 1.0
    return float(lower), float(upper)
