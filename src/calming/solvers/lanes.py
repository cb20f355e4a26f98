"""The shared-factor iteration: one compiled loop that refits a block of replicates.

The loop advances a fixed number of *lanes* side by side. A lane starts a replicate at the centre,
so that its first step is the Fisher expansion F⁻¹∇L, and goes on by quasi-Newton steps that cost
one gradient each. When it is done, or gives up, it takes its next replicate at once.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from calming.solvers.secant import PAIRS, Secant, blank, dot

_CUBIC = 0.05
"""How far a step's gain may be from that of a quadratic, as a share of ∇L·s. A longer step could
land on a plateau, whose vanishing gradient would pass for a maximum."""
_VALUE_SLACK = 1e-6, 64 * np.finfo(float).eps
"""Differences in L that count as rounding: in units of noise², and as a share of |L|."""
_LEAST_CURVATURE = 1e-4
"""The share of F below which the curvature along a step suggests an estimate running off."""
_HIGHEST_FLOOR = 1e-7
"""The largest step, in standard errors, whose failure to shrink is put down to rounding."""


class Task(NamedTuple):
    """What all replicates have in common, besides the objective. `aim` is in standard errors."""

    centre: np.ndarray
    factor: Any
    noise: float
    aim: float


class _Progress(NamedTuple):
    """One number for each lane."""

    row: Any
    age: Any
    value: Any
    decrement: Any
    length: Any
    size: Any
    rate: Any
    record: Any
    record_age: Any


def _patience(p: int) -> int:
    """The gradients after which a replicate is better off with Hessians, at p gradients each."""
    return min(30 + 4 * p, 1000)


def state_bytes(p: int) -> int:
    """An upper estimate of a lane's memory, besides its gradient."""
    return 8 * (6 * PAIRS * p + 64)


def refit_block(
    gradient: Callable[[Any, Any], tuple[Any, Any]], task: Task, ys: Any, count: Any, lanes: int
) -> Any:
    """Fit the first `count` rows of `ys`. `gradient(θ, y)` gives L and ∇L for one replicate.

    Each row of the result is the estimate, the value and the error. The error of a replicate that
    was given up is infinite, and its estimate is the last point reached.
    """
    p, capacity = len(task.centre), len(jax.tree.leaves(ys)[0])

    def advance(state: tuple[Any, ...]) -> tuple[Any, ...]:
        was, theta, old_slope, memory, results = state
        was = _Progress(*was)
        fresh = was.age == 0
        row = was.row.astype(jnp.int32)
        y = jax.tree.map(lambda leaf: leaf.at[row].get(mode="clip"), ys)
        trial = jnp.where(fresh, task.centre[:, None], theta + was.length * memory.direction)
        value, slope = jax.vmap(gradient)(trial.T, y)
        slope = slope.T

        # The slopes at its two ends give a step's gain free of the rounding in L.
        departure = was.length * was.decrement
        arrival = was.length * dot(slope, memory.direction)
        gain, curvature = (departure + arrival) / 2, departure - arrival
        slack = _VALUE_SLACK[0] * task.noise**2 + _VALUE_SLACK[1] * abs(was.value)
        regular = abs(value - was.value - gain) <= _CUBIC * departure + slack
        accepted = fresh | regular & (gain > _CUBIC * departure)
        telling = accepted & ~fresh & (curvature > 1e-3 * departure)
        pair = Secant(
            was.length,
            jnp.where(telling, old_slope - slope, 0),
            jnp.where(telling, 1 / curvature, 0),
        )
        theta, slope = jnp.where(accepted, trial, theta), jnp.where(accepted, slope, old_slope)
        value = jnp.where(accepted, value, was.value)
        shorter = was.length * jnp.fmin(jnp.fmax(departure / curvature, 0.1), 0.5)
        memory, square = memory.learn(task.factor, pair, slope, was.age)
        decrement = dot(slope, memory.direction)

        # After the next step there remains its size times rate / (1 − mean rate). The rate is
        # the worst seen, and 1 / (1 − mean rate) grows with the number of steps needed.
        size = jnp.sqrt(abs(square)) / task.noise
        rate = jnp.where(fresh, 0, jnp.maximum(was.rate, jnp.minimum(size / was.size, 4)))
        error = size * jnp.where(was.age < 2, jnp.maximum(rate, 1), rate) * (2 + was.age / 4)
        halved = fresh | (size < was.record / 2)
        record_age = jnp.where(halved, was.age, was.record_age)
        at_floor = (was.age >= 4 + 1.25 * record_age) & (size < _HIGHEST_FLOOR)
        sound = jnp.isfinite(value) & (decrement >= _LEAST_CURVATURE * square)
        converged = sound & ((error <= task.aim) | at_floor)
        done = converged | ~sound | (was.age >= _patience(p)) | (was.row >= count)

        answer = jnp.vstack(
            [
                jnp.where(converged, theta + memory.direction, theta),
                jnp.where(converged, value + decrement / 2, value),
                jnp.where(converged, error, jnp.inf),
            ]
        )
        results = results.at[row].set(answer.T, mode="drop", unique_indices=True)
        now = _Progress(
            row=was.row + lanes * done,
            age=jnp.where(done, 0, was.age + 1),
            value=value,
            decrement=decrement,
            length=jnp.where(accepted, 1, shorter),
            size=size,
            rate=rate,
            record=jnp.where(halved, size, was.record),
            record_age=record_age,
        )
        return jnp.stack(now), theta, slope, memory, results

    progress = np.zeros((len(_Progress._fields), lanes))
    progress[0] = np.arange(lanes)
    vectors = jnp.zeros((p, lanes))
    memory = blank(task.factor, p, lanes)
    start = progress, vectors, vectors, memory, jnp.zeros((capacity, p + 2))
    return jax.lax.while_loop(lambda state: state[0][0].min() < count, advance, start)[-1]
