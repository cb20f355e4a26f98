"""Many fits that share one factor of the information."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from calming.precision import float64
from calming.solvers.single import maximise
from calming.solvers.solution import Objective, Refits


@functools.partial(jax.jit, static_argnums=0)
def _iterate(objective: Objective, centre: Any, factor: Any, ys: Any, shared: Any, aim: Any) -> Any:
    solve = getattr(factor, "solve", None) or factor.__matmul__

    def one(y: Any) -> Any:
        def step(state: Any) -> Any:
            theta, count, _, size, _ = state
            value, slope = jax.value_and_grad(objective)(theta, y, shared)
            move = solve(slope)
            return theta + move, count + 1, size, jnp.sqrt(abs(move @ slope)), value

        def going(state: Any) -> Any:
            _, count, last, size, _ = state
            return (count < 2) | (count < 60) & (size > aim) & (size < 0.9 * last)

        theta, _, _, size, value = jax.lax.while_loop(going, step, (centre, 0, 0.0, 0.0, 0.0))
        return theta, value, size

    return jax.lax.map(one, ys)


class Refitter:
    """Maximises L(θ, y, shared) for many y, starting from the Fisher expansion at `centre`."""

    @float64
    def __init__(
        self,
        objective: Objective,
        centre: Any,
        information: Any,
        shared: Any,
        *,
        noise: float = 1.0,
        tolerance: float = 1e-6,
        bounds: tuple[Any, Any] | None = None,
    ) -> None:
        self._objective, self._centre = objective, np.asarray(centre, dtype=float)
        self._factor = information if hasattr(information, "solve") else np.linalg.inv(information)
        self._shared, self._noise = jax.device_put(shared), noise
        self._tolerance, self._bounds = tolerance, bounds

    @float64
    def __call__(self, ys: Any) -> Refits:
        aim = self._tolerance * self._noise
        found = _iterate(self._objective, self._centre, self._factor, ys, self._shared, aim)
        estimate, value, size = (np.array(part) for part in found)
        error = size / self._noise
        lower, upper = self._bounds or (-np.inf, np.inf)
        inside = ((estimate >= lower) & (estimate <= upper)).all(axis=1)
        fell_back = ~(inside & (error <= max(self._tolerance, 1e-9)))
        status = np.zeros(len(error), np.int8)
        for row in np.flatnonzero(fell_back):
            y = jax.tree.map(lambda leaf, row=row: leaf[row], ys)
            estimate[row], value[row], error[row], status[row] = maximise(
                self._objective,
                self._centre,
                y,
                self._shared,
                noise=self._noise,
                bounds=self._bounds,
            )
        return Refits(estimate, value, error, status, fell_back)
