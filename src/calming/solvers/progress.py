"""When a lane's step stands, and when its steps have come close enough to the maximum."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from calming.solvers.secant import Secant, dot

_CUBIC = 0.05
"""How far a step's gain may be from that of a quadratic, as a share of ∇L·s. A longer step could
land on a plateau, whose vanishing gradient would pass for a maximum."""
_LEAST_CURVATURE = 1e-4
"""The share of F below which the curvature along a step suggests an estimate running off."""
_ROUGH_GAIN = 30
"""The least by which the rough phase trusts the exact one to shrink its last step."""
_FLOAT32 = 2.0**29
"""Its rounding error, as a multiple of float64's."""


class Phase(NamedTuple):
    """A phase ends at the error `aim`, or when steps below `floor` stop shrinking for `idle` more,
    or when the next would be lost in the `grain` of θ.

    All three are in standard errors. The error of L is taken for `rounding`·|L|, and `slack`·noise²
    more, as its terms may cancel. Until steps have been seen to shrink twice, they are taken to do
    so by no less a factor than `doubt`.
    """

    aim: Any
    floor: Any
    idle: Any
    grain: Any
    rounding: Any
    slack: Any
    doubt: Any


def phases(tolerance: float, resolution: float) -> np.ndarray:
    """The rough and the exact one. `resolution` is θ's rounding in standard errors."""
    aim, rounding = max(tolerance - resolution, resolution), 64 * float(np.finfo(float).eps)
    rough = Phase(aim, 1e-2, 1, _FLOAT32 * resolution, _FLOAT32 * rounding, 1e-2, 0.02)
    exact = Phase(aim, 1e-7, 4, 0, rounding, min(1e-6 + 32 * resolution, 1e-2), 1)
    return np.array([rough, exact])


def suits_float32(tolerance: float, resolution: float) -> bool:
    """Whether one or two exact steps can finish what float32 leaves."""
    return tolerance >= 1e-6 and _FLOAT32 * resolution <= 1e-2


class Progress(NamedTuple):
    """One number for each lane.

    Its attempt has taken `age` gradients, and `since` of them before this phase. The next step goes
    `length` of the way along a direction of this `size`, in standard errors. `rate` is the worst
    shrinkage of the steps so far, and they last halved to a `record` at `record_age` of the phase.
    """

    age: Any
    since: Any
    value: Any
    decrement: Any
    length: Any
    size: Any
    rate: Any
    record: Any
    record_age: Any


def belies(value: Any, promise: Any, distance: Any, slack: Any) -> Any:
    """Whether L is not what a forecast over this distance has promised."""
    return abs(value - promise) > _CUBIC * distance**2 + slack


def is_curved(decrement: Any, square: Any) -> Any:
    return decrement >= _LEAST_CURVATURE * square


def judge(
    was: Progress, direction: Any, old_slope: Any, value: Any, slope: Any, slack: Any
) -> tuple[Any, Secant, Any]:
    """Whether a step stands, what it tells of the curvature, and the length of the next."""
    # The slopes at its two ends give a step's gain free of the rounding in L.
    departure, arrival = was.length * was.decrement, was.length * dot(slope, direction)
    gain, curvature = (departure + arrival) / 2, departure - arrival
    regular = abs(value - was.value - gain) <= _CUBIC * departure + slack
    first = was.age == was.since
    accepted = first | regular & (gain > _CUBIC * departure)
    telling = accepted & ~first & (curvature > 1e-3 * departure)
    change, weight = jnp.where(telling, old_slope - slope, 0), jnp.where(telling, 1 / curvature, 0)
    shorter = was.length * jnp.fmin(jnp.fmax(departure / curvature, 0.1), 0.5)
    return accepted, Secant(was.length, change, weight), jnp.where(accepted, 1, shorter)


def assess(
    was: Progress, size: Any, steps: Any, rule: Phase, rough: Any
) -> tuple[Progress, Any, Any]:
    """Take in the `size` of the next step. Also give the error after it, and if the phase ends."""
    # There remains its size times rate / (1 − mean rate). The rate is the worst seen, and
    # 1 / (1 − mean rate) grows with the number of steps needed.
    rate = jnp.maximum(was.rate, jnp.fmin(size / was.size, 4))
    doubt = rule.doubt * (steps < 2)
    reserve = 2 * jnp.maximum(rate * (1 + steps / 8), doubt)
    # The rough phase ends once the first exact step is likely to be the last.
    coming = jnp.clip(rate, doubt, 1)
    error = size * jnp.where(rough, jnp.minimum(reserve * coming, 1 / _ROUGH_GAIN), reserve)

    spent = was.age - was.since
    halved = (spent == 0) | (size < was.record / 2)
    record, record_age = (
        jnp.where(halved, size, was.record),
        jnp.where(halved, spent, was.record_age),
    )
    at_floor = (spent >= rule.idle + 1.25 * record_age) & (size < rule.floor)
    arrived = (error <= rule.aim) | at_floor | (size * coming < rule.grain)
    return was._replace(size=size, rate=rate, record=record, record_age=record_age), error, arrived
