"""What each lane has learnt of its own curvature: BFGS, starting from the shared F⁻¹.

Vectors are p × lanes. With W the current inverse, `learn` takes in a step s that lowered the
gradient by d, and gives the next direction W∇L with its squared length in the metric of F.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

MOST_DENSE = 16
"""The largest p for which a lane holds W as a matrix."""
PAIRS = 12
"""The steps that a lane remembers otherwise."""


def dot(left: Any, right: Any) -> Any:
    return (left * right).sum(axis=0)


_get = functools.partial(jax.lax.dynamic_index_in_dim, keepdims=False)
_put = functools.partial(jax.lax.dynamic_update_index_in_dim, axis=0)


class Factor(NamedTuple):
    """A matrix F and its inverse."""

    information: np.ndarray
    inverse: np.ndarray

    def solve(self, vector: Any) -> Any:
        return self.inverse @ vector


class Secant(NamedTuple):
    """s = length·(the last direction), d, and 1/(s·d), which is 0 if the pair is to be ignored."""

    length: Any
    change: Any
    weight: Any


class Dense(NamedTuple):
    """BFGS with the whole of W."""

    inverse: Any
    direction: Any

    def learn(self, factor: Factor, pair: Secant, slope: Any, age: Any) -> tuple["Dense", Any]:
        inverse = jnp.where(age == 0, factor.inverse[..., None], self.inverse)
        weight = pair.weight
        step = jnp.where(weight > 0, pair.length * self.direction, 0)
        image = dot(inverse, pair.change[:, None])
        partner = weight * ((1 + weight * dot(image, pair.change)) / 2 * step - image)
        inverse += step * partner[:, None] + partner * step[:, None]
        direction = dot(inverse, slope[:, None])
        square = dot(dot(factor.information[..., None], direction[:, None]), direction)
        return Dense(inverse, direction), square


class Limited(NamedTuple):
    """BFGS with the last few pairs, by the two-loop recursion.

    F may be an operator that only solves. So each step s is stored above its image Fs, which the
    recursion yields at the cost of additions.
    """

    steps: Any
    changes: Any
    weights: Any
    clock: Any
    heading: Any

    @property
    def direction(self) -> Any:
        return self.heading[0]

    def learn(self, factor: Any, pair: Secant, slope: Any, age: Any) -> tuple["Limited", Any]:
        clock = (self.clock + 1) % PAIRS
        steps = _put(self.steps, jnp.where(pair.weight > 0, pair.length * self.heading, 0), clock)
        changes = _put(self.changes, pair.change, clock)
        weights = _put(self.weights, pair.weight, clock)
        depth = jnp.minimum(age.max(), PAIRS).astype(int)

        def recall(back: Any) -> tuple[Any, Any, Any]:
            step, change, weight = (_get(ring, clock - back) for ring in (steps, changes, weights))
            return step, change, jnp.where(back < age, weight, 0)

        def backwards(back: Any, state: tuple[Any, Any]) -> tuple[Any, Any]:
            rest, shares = state
            step, change, weight = recall(back)
            share = weight * dot(step[0], rest)
            return rest - share * change, _put(shares, share, back)

        def forwards(count: Any, heading: Any) -> Any:
            back = depth - 1 - count
            step, change, weight = recall(back)
            return heading + (_get(shares, back) - weight * dot(change, heading[0])) * step

        rest, shares = jax.lax.fori_loop(0, depth, backwards, (slope, jnp.zeros_like(weights)))
        heading = jnp.stack([jax.vmap(factor.solve, 1, 1)(rest), rest])
        heading = jax.lax.fori_loop(0, depth, forwards, heading)
        return Limited(steps, changes, weights, clock, heading), dot(*heading)


def blank(factor: Any, p: int, lanes: int) -> Dense | Limited:
    """The memory of lanes that have not started."""
    zeros = jnp.zeros
    if isinstance(factor, Factor) and p <= MOST_DENSE:
        return Dense(zeros((p, p, lanes)), zeros((p, lanes)))
    return Limited(
        zeros((PAIRS, 2, p, lanes)),
        zeros((PAIRS, p, lanes)),
        zeros((PAIRS, lanes)),
        np.int64(0),
        zeros((2, p, lanes)),
    )
