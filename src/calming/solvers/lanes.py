"""The shared-factor iteration: one compiled loop that refits a block of replicates.

The loop advances a fixed number of *lanes* side by side. A lane starts a replicate at the centre,
so that its first step is the Fisher expansion F⁻¹∇L, and goes on by quasi-Newton steps that cost
one gradient each. When it is done, or gives up, it takes its next replicate at once.

The block may be swept twice: first roughly, with gradients in float32, and then in float64 from
where that ended. Only the last sweep decides that a replicate has converged.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from calming.solvers.device import Layout
from calming.solvers.secant import PAIRS, Secant, blank, dot

_CUBIC = 0.05
"""How far a step's gain may be from that of a quadratic, as a share of ∇L·s. A longer step could
land on a plateau, whose vanishing gradient would pass for a maximum."""
_LEAST_CURVATURE = 1e-4
"""The share of F below which the curvature along a step suggests an estimate running off."""

Gradient = Callable[[Any, Any], tuple[Any, Any]]
"""L and ∇L for each lane, from its θ and its row of the block."""


class Sweep(NamedTuple):
    """A sweep stops at the error `aim`, or when steps below `floor` stop shrinking for `idle` more.

    Both are in standard errors. The error of L is taken for `rounding`·|L|, and `slack`·noise²
    more, as its terms may cancel.
    """

    aim: float
    floor: float
    idle: float
    rounding: float
    slack: float


def rough_sweep(aim: float) -> Sweep:
    return Sweep(aim, 1e-2, 1.0, 64 * float(np.finfo(np.float32).eps), 1e-2)


def exact_sweep(aim: float) -> Sweep:
    return Sweep(aim, 1e-7, 4.0, 64 * float(np.finfo(float).eps), 1e-6)


class Task(NamedTuple):
    """What all replicates have in common, besides the objective. `sweeps` has a row for each."""

    centre: np.ndarray
    factor: Any
    noise: float
    sweeps: np.ndarray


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


def refit_block(gradients: Sequence[Gradient], task: Task, count: Any, layout: Layout) -> Any:
    """Fit the first `count` rows of a block, with a gradient for each sweep or for the last.

    Each row of the result is the estimate, the value, the error and the rate for a later sweep.
    A replicate that was given up has an infinite error, and the last point reached.
    """
    p = len(task.centre)
    centre = jnp.append(task.centre, np.zeros(3))
    if len(gradients) == 1:
        return _sweep(gradients[0], task, Sweep(*task.sweeps[-1]), centre, count, layout)

    def sweep(index: Any, results: Any) -> Any:
        starts = jnp.where(results[:, p + 1, None] < np.inf, results, centre)
        gradient = functools.partial(jax.lax.switch, index, gradients)
        return _sweep(gradient, task, Sweep(*task.sweeps[index]), starts, count, layout)

    return jax.lax.fori_loop(0, len(gradients), sweep, jnp.full((layout.rows, p + 3), np.inf))


def _sweep(
    gradient: Gradient, task: Task, rule: Sweep, starts: Any, count: Any, layout: Layout
) -> Any:
    """`starts` are an earlier sweep's results, or one such row for all replicates."""
    p, (lanes, rows) = len(task.centre), layout

    def advance(state: tuple[Any, ...]) -> tuple[Any, ...]:
        was, theta, old_slope, memory, results = state
        fresh = was.age == 0
        row = was.row.astype(jnp.int32)
        start = starts[:, None] if starts.ndim == 1 else starts.at[row].get(mode="clip").T
        trial = jnp.where(fresh, start[:p], theta + was.length * memory.direction)
        value, slope = gradient(trial.T, row)
        slope = slope.T

        # The slopes at its two ends give a step's gain free of the rounding in L.
        departure = was.length * was.decrement
        arrival = was.length * dot(slope, memory.direction)
        gain, curvature = (departure + arrival) / 2, departure - arrival
        slack = rule.slack * task.noise**2 + rule.rounding * abs(was.value)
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
        rate = jnp.where(fresh, start[-1], jnp.maximum(was.rate, jnp.minimum(size / was.size, 4)))
        unproven = (was.age < 2) & (start[-1] == 0)
        reserve = jnp.where(unproven, jnp.maximum(rate, 1), rate) * (1 + was.age / 8)
        error = 2 * reserve * size
        halved = fresh | (size < was.record / 2)
        record_age = jnp.where(halved, was.age, was.record_age)
        at_floor = (was.age >= rule.idle + 1.25 * record_age) & (size < rule.floor)
        sound = jnp.isfinite(value) & (decrement >= _LEAST_CURVATURE * square)
        converged = sound & ((error <= rule.aim) | at_floor)
        done = converged | ~sound | (was.age >= _patience(p)) | (was.row >= count)

        answer = jnp.vstack(
            [
                jnp.where(converged, theta + memory.direction, theta),
                jnp.where(converged, value + decrement / 2, value),
                jnp.where(converged, error, jnp.inf),
                # A later sweep starts from F⁻¹ again, without the curvature learnt here.
                reserve / jnp.maximum(1 - rate, 1e-3),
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
        return now, theta, slope, memory, results

    progress = _Progress(*np.zeros((len(_Progress._fields), lanes)))
    progress = progress._replace(row=np.arange(lanes, dtype=float))
    vectors = jnp.zeros((p, lanes))
    memory = blank(task.factor, p, lanes)
    start = progress, vectors, vectors, memory, jnp.zeros((rows, p + 3))
    return jax.lax.while_loop(lambda state: state[0].row.min() < count, advance, start)[-1]
