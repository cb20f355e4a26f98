"""What each lane has learnt of its own curvature: BFGS, starting from the shared F⁻¹.

Vectors are p × lanes. With W the current inverse, `learn` takes in a step s that lowered the
gradient by d, and gives the next direction W∇L with its squared length in the metric of F.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

MOST_DENSE = 32
"""The largest p for which a lane holds W as a matrix, unless it is given one to start from."""
PAIRS = 12
"""The steps that a lane remembers otherwise."""


def dot(left: Any, right: Any) -> Any:
    return (left * right).sum(axis=0)


def _contract(matrices: Any, vectors: Any, axis: int) -> Any:
    """Each lane's product of a matrix and a vector.

    The compiler vectorises the sum only if it is written out, and then computes it anew for each
    use, unless it has passed through a library's product.
    """
    parts = (jax.lax.index_in_dim(matrices, k, axis, keepdims=False) for k in range(len(vectors)))
    return jnp.eye(len(vectors)) @ sum(map(jnp.multiply, parts, vectors))


_get = functools.partial(jax.lax.dynamic_index_in_dim, keepdims=False)
_put = functools.partial(jax.lax.dynamic_update_index_in_dim, axis=0)


class Factor(NamedTuple):
    """A matrix F, its inverse, and R with RᵀR = F⁻¹."""

    information: np.ndarray
    inverse: np.ndarray
    root: np.ndarray

    def solve(self, vector: Any) -> Any:
        return self.inverse @ vector


def factor_of(information: Any, p: int) -> Factor:
    information = np.asarray(information, dtype=float)
    if information.shape != (p, p):
        raise ValueError(f"the information must be {p} × {p}, not of shape {information.shape}")
    if not (np.isfinite(information).all() and (information.diagonal() > 0).all()):
        raise ValueError("the information at the centre must be finite, with a positive diagonal")
    scale = np.outer(*[np.sqrt(information.diagonal())] * 2)
    spectrum, axes = np.linalg.eigh(information / scale)
    if spectrum[0] < -1e-8:
        raise ValueError("the information has a negative eigenvalue: the centre is no maximum")
    # Along a flat direction gradient steps give up, and Newton's method then judges the replicate.
    spectrum = np.maximum(spectrum, 1e-15 * p)
    root = (axes / np.sqrt(spectrum)).T / np.sqrt(information.diagonal())
    return Factor(axes * spectrum @ axes.T * scale, root.T @ root, root)


class Secant(NamedTuple):
    """s = length·(the last direction), d, and 1/(s·d), which is 0 if the pair is to be ignored."""

    length: Any
    change: Any
    weight: Any


class Dense(NamedTuple):
    """BFGS with W = RᵀR, whose update is R + `tilt`·`step`ᵀ. `pull` is R∇L.

    That update is still to be made: it shares its pass over R with the `restart`.
    """

    root: Any
    tilt: Any
    step: Any
    pull: Any
    direction: Any

    def restart(self, fresh: Any, root: Any) -> "Dense":
        return self._replace(
            root=jnp.where(fresh, root, self.root + self.tilt[:, None] * self.step)
        )

    def learn(self, factor: Factor, pair: Secant, slope: Any, age: Any) -> tuple["Dense", Any]:
        root, weight, old = self.root, pair.weight, self.pull
        step = jnp.where(weight > 0, pair.length * self.direction, 0)
        pull = _contract(root, slope, 1)
        tilt = jnp.where(
            weight > 0, (weight / dot(old, old)) ** 0.5 * old - weight * (old - pull), 0
        )
        pull += tilt * dot(step, slope)
        direction = _contract(root, pull, 0) + step * dot(tilt, pull)
        square = dot(direction, factor.information @ direction)
        return Dense(root, tilt, step, pull, direction), square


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

    def restart(self, fresh: Any, root: Any) -> "Limited":
        """A lane recalls no more pairs than its age."""
        return self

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


def blank(p: int, lanes: int, dense: bool) -> Dense | Limited:
    """The memory of lanes that have not started."""
    zeros = jnp.zeros
    if dense:
        return Dense(zeros((p, p, lanes)), *zeros((4, p, lanes)))
    return Limited(
        zeros((PAIRS, 2, p, lanes)),
        zeros((PAIRS, p, lanes)),
        zeros((PAIRS, lanes)),
        np.int64(0),
        zeros((2, p, lanes)),
    )
