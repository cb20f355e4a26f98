"""One fit with too many parameters for a Hessian: SciPy's L-BFGS-B, then Newton-CG steps."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from calming.solvers.footprint import value_and_slope
from calming.solvers.newton import Rules
from calming.solvers.solution import Objective, Solution, Status

Product = Callable[[np.ndarray], np.ndarray]

_LEAST_CURVATURE = 1e-11
"""Once the rows of the Hessian are scaled to length 1. Less is taken for none."""
_RESTARTS = 4
_NEWTON_STEPS = 40


@functools.partial(jax.jit, static_argnums=0)
def _curvature(objective: Objective, theta: Any, y: Any, shared: Any, vector: Any) -> Any:
    return -jax.jvp(lambda at: jax.grad(objective)(at, y, shared), (theta,), (vector,))[1]


def _equilibrate(product: Product, p: int) -> np.ndarray:
    """A scale for each parameter that gives the rows of the Hessian a length of about 1."""
    rng, scale = np.random.default_rng(0), np.ones(p)
    for _ in range(10):
        rows = sum((product(rng.choice([-1.0, 1.0], p) / scale) / scale) ** 2 for _ in range(6)) / 6
        scale = scale * np.where((rows > 0) & np.isfinite(rows), rows, 1) ** 0.25
    return scale


def _conjugate_gradients(product: Product, target: np.ndarray) -> tuple[np.ndarray, float]:
    """The solution and NaN, or else a unit direction without positive curvature and its curvature.

    SciPy's version does not report such a direction. Solving for a random target without meeting
    one shows that the matrix is positive definite.
    """
    solution, residual, direction = np.zeros_like(target), target, target
    for _ in range(20 * len(target)):
        square = residual @ residual
        if square <= 1e-20 * (target @ target):
            return solution, np.nan
        image, length = product(direction), np.linalg.norm(direction)
        curvature = direction @ image
        if not curvature > _LEAST_CURVATURE * length**2:
            return direction / length, float(np.nan_to_num(curvature / length**2))
        solution = solution + square / curvature * direction
        residual = residual - square / curvature * image
        direction = residual + residual @ residual / square * direction
    return direction / length, 0.0


class _Fit:
    def __init__(self, objective: Objective, y: Any, shared: Any, rules: Rules) -> None:
        self.objective, self.data, self.rules = objective, jax.device_put((y, shared)), rules

    def gradient(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = value_and_slope(self.objective, theta, *self.data)
        return float(value), np.asarray(slope)

    def curvature(self, theta: np.ndarray, vector: np.ndarray) -> np.ndarray:
        return np.asarray(_curvature(self.objective, theta, *self.data, vector))

    def climb(self, start: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """To within about a hundredth of a standard error."""
        from scipy.optimize import Bounds, minimize

        rules = self.rules
        unit = rules.noise / scale

        def loss(offset: np.ndarray) -> tuple[float, np.ndarray]:
            value, slope = self.gradient(np.clip(start + unit * offset, rules.lower, rules.upper))
            if not np.isfinite(value + slope.sum()):
                return wall, np.zeros_like(slope)
            return -value / rules.noise**2, -slope * unit / rules.noise**2

        # The line search backs away from a high value, and gives up on an infinite one.
        wall = -self.gradient(start)[0] / rules.noise**2
        wall += 1 + abs(wall)
        box = Bounds((rules.lower - start) / unit, (rules.upper - start) / unit)
        options = {"gtol": 1e-2 / len(start) ** 0.5, "ftol": 1e-15, "maxcor": 20}
        found = minimize(loss, 0 * start, jac=True, method="L-BFGS-B", bounds=box, options=options)
        theta = np.where(found.x <= box.lb, rules.lower, start + unit * found.x)
        return np.clip(np.where(found.x >= box.ub, rules.upper, theta), rules.lower, rules.upper)

    def polish(self, theta: np.ndarray, scale: np.ndarray) -> tuple[Solution, np.ndarray]:
        """The verdict near `theta`, and the point from which to climb again after a stall."""
        rules, error, strides = self.rules, np.inf, []
        for _ in range(_NEWTON_STEPS):
            value, slope = self.gradient(theta)
            held = (theta <= rules.lower) & (slope <= 0) | (theta >= rules.upper) & (slope >= 0)
            unit = ~held / scale

            def product(vector: np.ndarray, at: Any = theta, unit: Any = unit) -> np.ndarray:
                return unit * self.curvature(at, unit * vector)

            move, bend = _conjugate_gradients(product, unit * slope)
            if np.isnan(bend):
                last, error = error, float(np.sqrt(abs(move @ (unit * slope)))) / rules.noise
                strides.append(np.linalg.norm(move))
                if (
                    len(strides) > 3
                    and error < 1e-4
                    and strides[-1] > 0.9 * strides[-4] > rules.noise * 1e-2
                ):
                    return Solution(theta, value, np.inf, Status.NO_FINITE_MAXIMISER), theta
                if error >= 0.9 * last and error > 1e-5:
                    return Solution(theta, value, error, Status.STALLED), theta
                if 0 < error < 0.9 * last:
                    theta = np.clip(theta + unit * move, rules.lower, rules.upper)
                    continue
                target = ~held * np.random.default_rng(0).standard_normal(len(theta))
                move, bend = _conjugate_gradients(product, target)
                if np.isnan(bend):
                    return Solution(theta, value, error, Status.CONVERGED), theta
            away = np.copysign(rules.noise, move @ (unit * slope)) * unit * move
            return Solution(theta, value, error, Status.STALLED), theta + away
        return Solution(theta, self.gradient(theta)[0], error, Status.STALLED), theta


@np.errstate(all="ignore")
def maximise_hessian_free(objective: Objective, y: Any, shared: Any, rules: Rules) -> Solution:
    """Maximise from `rules.origin`, in memory linear in p."""
    fit, theta = _Fit(objective, y, shared, rules), rules.origin
    for _ in range(_RESTARTS):
        value, slope = fit.gradient(theta)
        if not np.isfinite(value + slope.sum()):
            return Solution(theta, value, np.inf, Status.NOT_FINITE)
        scale = _equilibrate(functools.partial(fit.curvature, theta), len(theta))
        solution, theta = fit.polish(fit.climb(theta, scale), scale)
        if solution.status != Status.STALLED:
            break
        theta = np.clip(theta, rules.lower, rules.upper)
    return solution
