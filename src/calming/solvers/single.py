"""One robust fit."""

import functools
from typing import Any

import jax
import numpy as np

from calming.precision import float64
from calming.solvers.solution import Objective, Solution, Status


@functools.partial(jax.jit, static_argnums=0)
def _expand(objective: Objective, theta: Any, y: Any, shared: Any) -> Any:
    def gradient(theta: Any) -> Any:
        value, slope = jax.value_and_grad(objective)(theta, y, shared)
        return slope, (value, slope)

    hessian, (value, slope) = jax.jacfwd(gradient, has_aux=True)(theta)
    return value, slope, -hessian


@float64
def maximise(
    objective: Objective,
    start: Any,
    y: Any,
    shared: Any,
    *,
    noise: float = 1.0,
    bounds: tuple[Any, Any] | None = None,
) -> Solution:
    """Maximise L(θ, y, shared) from `start`."""
    lower, upper = bounds or (-np.inf, np.inf)
    theta = np.clip(np.asarray(start, dtype=float), lower, upper)
    y, shared = jax.device_put((y, shared))

    def expand(theta: np.ndarray) -> list[np.ndarray]:
        return [np.asarray(part) for part in _expand(objective, theta, y, shared)]

    local, error, last = expand(theta), np.inf, np.inf
    if not all(np.isfinite(part).all() for part in local):
        return Solution(theta, float(local[0]), np.inf, Status.NOT_FINITE)
    for _ in range(200):
        value, slope, information = local
        free = ~((theta <= lower) & (slope < 0) | (theta >= upper) & (slope > 0))
        information = np.where(np.outer(free, free), information, np.eye(len(theta)))
        scale = np.sqrt(np.abs(information.diagonal())) + 1e-150
        spectrum, axes = np.linalg.eigh(information / np.outer(scale, scale))
        step = axes @ (axes.T @ (free * slope / scale) / (np.abs(spectrum) + 1e-15)) / scale
        last, error = error, float(np.sqrt(abs(step @ (free * slope)))) / noise
        if error < 1e-13 or last / 2 < error < 1e-7:
            if 0.3 * last < error < 0.8 * last and error < 1e-10:
                return Solution(theta, float(value), np.inf, Status.NO_FINITE_MAXIMISER)
            status = Status.CONVERGED if spectrum[0] > 0 else Status.STALLED
            return Solution(theta, float(value), error, status)
        if error < 1e-4 and 0.55 * last < error < 0.66 * last:
            return Solution(theta, float(value), np.inf, Status.NO_FINITE_MAXIMISER)
        for halvings in range(50):
            trial = np.clip(theta + step / 2**halvings, lower, upper)
            local = expand(trial)
            finite = all(np.isfinite(part).all() for part in local)
            if finite and (local[0] >= value or error < 1e-3):
                break
        else:
            break
        theta = trial
    return Solution(theta, float(value), error, Status.STALLED)
