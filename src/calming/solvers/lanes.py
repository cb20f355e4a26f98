"""The shared-factor iteration: one compiled loop that refits a block of replicates.

The loop advances a fixed number of *lanes* side by side. A lane starts a replicate at its forecast,
or at the centre, from where its first step is the Fisher expansion F⁻¹∇L. It goes on by
quasi-Newton steps that cost one gradient each. When it is done, or gives up, it takes the next
replicate at once.

There may be two *phases*: a rough one with gradients in float32, and an exact one that keeps the
curvature learnt so far. Only the exact phase decides that a replicate has converged. An attempt
that goes astray is followed by a plainer one: without the forecast, and then without float32.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from calming.solvers import groups, progress, secant, starts
from calming.solvers.device import Layout
from calming.solvers.forecast import Forecast
from calming.solvers.progress import Phase, Progress
from calming.solvers.secant import dot


class Task(NamedTuple):
    """What all replicates have in common, besides the objective. `phases` has a row for each."""

    centre: np.ndarray
    nudge: np.ndarray
    factor: Any
    noise: float
    phases: np.ndarray
    forecast: Forecast | None

    @property
    def dense(self) -> bool:
        """Whether lanes hold their inverse curvature as a matrix."""
        small = isinstance(self.factor, secant.Factor) and len(self.centre) <= secant.MOST_DENSE
        return small or self.forecast is not None

    @property
    def state_bytes(self) -> int:
        """An upper estimate of a lane's memory, besides its gradient."""
        p = len(self.centre)
        return 8 * (p * (4 * p + 24 if self.dense else 6 * secant.PAIRS) + 64)

    @property
    def plain_start(self) -> starts.Start:
        return starts.at_centre(self.centre + self.nudge, self.factor)


def _patience(p: int) -> int:
    """The gradients that a phase may take. After the last phase, Hessians are the better way."""
    return min(30 + 12 * p, 1000)


def refit_block(
    gradients: Sequence[groups.Gradient],
    task: Task,
    forecasts: starts.Forecasts | None,
    count: Any,
    layout: Layout,
) -> Any:
    """Fit the first `count` rows of a block, with a gradient for each phase or for the exact one.

    The results are the estimates, the values and the errors. One that was given up has an infinite
    error, and the last point reached.
    """
    p, two_phases = len(task.centre), len(gradients) == 2
    last_attempt = (forecasts is not None) + two_phases

    def advance(state: tuple[Any, ...]) -> tuple[Any, ...]:
        (row, attempt), was, theta, old_slope, memory, ends = state
        fresh, busy, start = was.age == 0, row < count, task.plain_start
        foreseen = (attempt == 0) & (forecasts is not None)
        if forecasts is not None:
            start = forecasts.at(jnp.where(foreseen, row, layout.rows))
        rough = (attempt < last_attempt) & (was.since == 0) & two_phases
        rule = Phase(*jnp.where(rough, *task.phases[..., None]))
        trial = jnp.where(fresh, start.theta, theta + was.length * memory.direction)
        if two_phases:
            # The next step is then taken from the very point at which float32 gave the gradient.
            trial = jnp.where(rough, jax.lax.reduce_precision(trial, 11, 23), trial)
        wanted = [busy & rough, busy & ~rough][-len(gradients) :]
        value, slope = groups.evaluate(gradients, wanted, trial, row, layout.group)

        slack = rule.slack * task.noise**2 + rule.rounding * abs(jnp.where(fresh, value, was.value))
        misled = fresh & progress.belies(value, start.promise, task.noise * start.size, slack)
        accepted, pair, length = progress.judge(
            was, memory.direction, old_slope, value, slope, slack
        )
        theta, slope = jnp.where(accepted, trial, theta), jnp.where(accepted, slope, old_slope)
        value = jnp.where(accepted, value, was.value)
        memory, square = memory.restart(fresh, start.root).learn(task.factor, pair, slope, was.age)
        decrement = dot(slope, memory.direction)
        # The decrement keeps an inverse that is too small from hiding a slope.
        size = jnp.maximum(abs(square), decrement) ** 0.5 / task.noise
        # A replicate that has gone astray once gets no benefit of the doubt.
        rate = jnp.where(fresh, jnp.where(attempt > 0, 1, start.rate), was.rate)
        was = was._replace(size=jnp.where(fresh, start.size, was.size), rate=rate)
        now, error, arrived = progress.assess(was, size, was.age + foreseen, rule, rough)

        sound = jnp.isfinite(value) & progress.is_curved(decrement, square) & ~misled
        converged, tired = sound & arrived & ~rough, was.age - was.since >= _patience(p)
        done = converged | tired & ~rough | ~sound & (attempt == last_attempt) | ~busy
        ended = done | ~sound
        end = (
            jnp.where(converged, theta + memory.direction, theta).T,
            jnp.where(converged, value + decrement / 2, value),
            jnp.where(converged, error, jnp.inf),
        )
        now = now._replace(
            age=jnp.where(ended, 0, was.age + 1),
            since=jnp.where(ended, 0, jnp.where(arrived | tired, was.age + 1, was.since)),
            value=value,
            decrement=decrement,
            length=length,
        )
        following = row.max() + jnp.cumsum(done, dtype=row.dtype)
        place = jnp.where(done, following, row), jnp.where(done, 0, attempt + ended)
        return place, now, theta, slope, memory, groups.put(ends, row, end)

    lanes, rows = np.arange(layout.lanes, dtype=np.int32), layout.rows
    blank = Progress(*np.zeros((len(Progress._fields), len(lanes))))
    vectors, memory = jnp.zeros((p, len(lanes))), secant.blank(p, len(lanes), task.dense)
    ends = jnp.zeros((rows, p)), jnp.zeros(rows), jnp.zeros(rows)
    state = (lanes, 0 * lanes), blank, vectors, vectors, memory, ends
    return jax.lax.while_loop(lambda state: state[0][0].min() < count, advance, state)[-1]
