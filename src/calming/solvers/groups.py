"""Gather the lanes that want the same gradient into groups, so that none computes another."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

Gradient = Callable[[Any, Any], tuple[Any, Any]]
"""L and ∇L for each of some lanes, from its θ and its row of the block. Lanes come first."""


def put(tables: Any, rows: Any, parts: Any) -> Any:
    """Write each part into these rows of its table. Rows past the end are dropped."""
    return jax.tree.map(lambda table, part: table.at[rows].set(part, mode="drop"), tables, parts)


def evaluate(
    gradients: Sequence[Gradient], wanted: Sequence[Any], theta: Any, rows: Any, group: int
) -> tuple[Any, Any]:
    """L and ∇L, by each gradient for the lanes that want it, `group` at a time. Lanes come last."""
    p, lanes = theta.shape
    if len(gradients) == 1 and group == lanes:
        value, slope = gradients[0](theta.T, rows)
        return value, slope.T

    def serve(gradient: Gradient, queue: Any, turn: Any, results: Any) -> Any:
        served = jax.lax.dynamic_slice_in_dim(queue, turn * group, group)
        points = (part.at[served].get(mode="clip") for part in (theta.T, rows))
        return put(results, served, gradient(*points))

    results, numbers = (jnp.zeros(lanes), jnp.zeros((lanes, p))), np.arange(lanes, dtype=np.int32)
    for gradient, wants in zip(gradients, wanted, strict=True):
        place = jnp.cumsum(wants, dtype=np.int32)
        queue = put(jnp.full_like(numbers, lanes), jnp.where(wants, place - 1, lanes), numbers)
        turns = -(-place[-1] // group)
        results = jax.lax.fori_loop(0, turns, functools.partial(serve, gradient, queue), results)
    return results[0], results[1].T
