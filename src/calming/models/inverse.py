"""A nonlinear inverse problem: the potential of a Schrödinger equation, from its solution."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from calming.models.curves import Curve


def _solution(basis: Any, theta: Any) -> Any:
    diagonal = 2 + jnp.exp(basis @ theta) / (len(basis) + 1) ** 2

    def advance(state: tuple[Any, Any], entry: Any) -> tuple[tuple[Any, Any], Any]:
        previous, current = state
        return (current, entry * current - previous), current

    # One solution grows from each end, which is the stable direction of the recurrence.
    both_ways = jnp.stack([diagonal, diagonal[::-1]], axis=1)
    (_, last), inner = jax.lax.scan(advance, (jnp.zeros(2), jnp.ones(2)), both_ways)
    return inner[:, 0] / last[0] + inner[::-1, 1] / last[1]


def schroedinger(points: int, p: int) -> Curve:
    """u at `points` interior nodes, where u″ = Vu on (0, 1) and u(0) = u(1) = 1.

    log V(x) = Σ θⱼ cos(jπx) over j < p, and u″ is the central difference.
    """
    nodes = np.arange(1, points + 1) / (points + 1)
    return Curve(Partial(_solution, np.cos(np.pi * np.outer(nodes, np.arange(p)))))
