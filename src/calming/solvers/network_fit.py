"""Fitting a calmed network: once from any start, and many times around a fit."""

from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from calming.models.network_objective import Problem
from calming.models.network_profile import profile, reduce
from calming.precision import float64
from calming.quick import quick_jit
from calming.solvers.forecast import Typical
from calming.solvers.gauss_newton import Linearisation, gauss_newton
from calming.solvers.network_information import expand
from calming.solvers.refit import Refitter
from calming.solvers.solution import Solution

_DENSE = 32
"""Up to this many weights, and without inner features, the engine's own fallback is faster."""

_profile = quick_jit(profile)


class NetworkFit:
    """The profile for one set of smoothed data Z, as a problem for damped Newton steps."""

    @float64
    def __init__(self, data: Any, problem: Problem) -> None:
        self._problem = problem
        self._arguments = jax.device_put((np.asarray(data, dtype=float), problem))

    @float64
    def value(self, vector: np.ndarray) -> float:
        return float(_profile(vector, *self._arguments))

    @float64
    def linearise(self, vector: np.ndarray) -> Linearisation:
        value, gradient, curvature = jax.tree.map(np.asarray, expand(vector, *self._arguments))
        return Linearisation(float(value), gradient, curvature)

    def maximise(self, vector: np.ndarray, **options: Any) -> Solution:
        """A strict local maximum, from a reduced parameter. The options are `gauss_newton`'s."""
        return gauss_newton(self, vector, **options)

    def from_each(self, starts: Iterable[np.ndarray], **options: Any) -> list[Solution]:
        """A fit from each of several weights θ."""
        return [self.maximise(reduce(theta, self._problem), **options) for theta in starts]


def highest(solutions: list[Solution], slack: float = 0.0) -> Solution:
    """The first converged fit within rounding and `slack` of the best, or else the best."""
    best = max(solutions, key=lambda solution: np.nan_to_num(solution.value, nan=-np.inf))
    floor = best.value - slack - 1e-13 * abs(best.value)
    return next((s for s in solutions if s.converged and s.value >= floor), best)


class _Average:
    """The mean of the profiles for several sets of data, where there are no inner features."""

    def __init__(self, rows: np.ndarray, problem: Problem) -> None:
        self._fits = [NetworkFit(data, problem) for data in rows]

    def value(self, vector: np.ndarray) -> float:
        return float(np.mean([fit.value(vector) for fit in self._fits]))

    def linearise(self, vector: np.ndarray) -> Linearisation:
        each = (fit.linearise(vector) for fit in self._fits)
        parts = zip(
            *((one.value, one.gradient, one.information.corner) for one in each), strict=True
        )
        return Linearisation(*(np.mean(part, axis=0) for part in parts))


def network_refitter(
    centre: np.ndarray,
    data: Any,
    problem: Problem,
    *,
    noise: float,
    tolerance: float = 1e-6,
    max_steps: int = 500,
) -> Refitter:
    """The refit engine for `data` plus noise, around the reduced parameter that fits `data`."""
    curvature = NetworkFit(data, problem).linearise(centre).information
    options: dict[str, Any] = {"noise": noise, "tolerance": tolerance}
    if len(centre) == problem.network.size <= _DENSE:
        # A larger β makes any misfit cheaper. So noise moves all estimates one way, by many
        # standard errors, to around the maximum of the expected profile.
        typical = Typical(np.array([data - noise, data + noise]), noise)
        expected = _Average(typical.mean, problem)
        middle = gauss_newton(expected, centre, noise=noise, tolerance=1e-3, max_steps=max_steps)
        known = None
        if middle.converged:
            information = expected.linearise(middle.estimate).information
            known = typical._replace(maximum=(middle.estimate, information))
        return Refitter(profile, centre, curvature.corner, problem, typical=known, **options)

    def alone(start: np.ndarray, y: Any) -> Solution:
        return NetworkFit(y, problem).maximise(start, max_steps=max_steps, **options)

    return Refitter(profile, centre, curvature.factor(), problem, fallback=alone, **options)
