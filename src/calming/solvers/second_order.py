"""Run Newton's method on a batch of fits: the derivatives, and the loop around them.

On a CPU only the derivatives are compiled and NumPy does the rest, which saves most of the
compilation and lets each fit leave when it ends. On a GPU the whole loop is one program.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from calming import quick
from calming.solvers import newton
from calming.solvers.device import OPTIONS, padded, power_of_two, row_bytes
from calming.solvers.footprint import footprint, gradient_program
from calming.solvers.kinks import climb_kink
from calming.solvers.newton import RUNNING, Local, Rules
from calming.solvers.solution import Objective, Status

_HESSIAN_BYTES = 2**27
"""The working memory of one Hessian. Its columns are taken in groups that fit."""
_BATCH_BYTES = 2**19
_QUICK_COMPILE = quick.OPTIONS | OPTIONS | {"xla_backend_optimization_level": 3}
"""Hessians are seldom many, but may be large."""

Outcome = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Estimates, values, errors and statuses."""


def _local(objective: Objective, theta: Any, y: Any, shared: Any) -> Local:
    p = len(theta)
    (value, slope), derivative = jax.linearize(
        lambda at: jax.value_and_grad(objective)(at, y, shared), theta
    )
    columns = max(
        1, _HESSIAN_BYTES // footprint(gradient_program(objective, theta, y, shared)).bytes
    )

    def column(j: Any) -> Any:
        return derivative(1.0 * (jnp.arange(p) == j))[1]

    if columns >= p:
        return Local(value, slope, -jax.vmap(column)(jnp.arange(p)))
    groups = jnp.arange(p + -p % columns).reshape(-1, columns)
    return Local(value, slope, -jax.lax.map(jax.vmap(column), groups).reshape(-1, p)[:p])


@functools.partial(jax.jit, static_argnums=0, compiler_options=_QUICK_COMPILE)
def _expand_rows(
    objective: Objective, thetas: Any, rows: Any, count: Any, ys: Any, shared: Any
) -> Any:
    def expand(index: Any, results: Any) -> Any:
        y = jax.tree.map(lambda leaf: leaf[rows[index]], ys)
        value, slope, information = _local(objective, thetas[index], y, shared)
        return results.at[index].set(jnp.concatenate([value[None], slope, information.ravel()]))

    capacity, p = thetas.shape
    return jax.lax.fori_loop(0, count, expand, jnp.zeros((capacity, 1 + p + p * p)))


def host_capacity(p: int, ys: Any) -> int:
    """The fits in a batch. It depends on shapes alone, so that one compilation serves all."""
    return min(power_of_two(_BATCH_BYTES / (row_bytes(ys) + 8 * p * p)), 256)


class Derivatives:
    """L, ∇L and −∇²L for at most `host_capacity` replicates, the rows of `ys`."""

    def __init__(self, objective: Objective, p: int, ys: Any, shared: Any) -> None:
        self._objective, self._capacity = objective, host_capacity(p, ys)
        self._ys, self._shared = jax.device_put((padded(ys, self._capacity), shared))

    def __call__(self, thetas: np.ndarray, rows: np.ndarray) -> Local:
        count, p = thetas.shape
        thetas, rows = padded((thetas, rows), self._capacity)
        packed = _expand_rows(self._objective, thetas, rows, count, self._ys, self._shared)
        packed = np.asarray(packed)[:count]
        return Local(packed[:, 0], packed[:, 1 : 1 + p], packed[:, 1 + p :].reshape(-1, p, p))

    def of_row(self, row: int) -> Callable[[np.ndarray], Local]:
        return lambda theta: Local(*(part[0] for part in self(theta[None], np.array([row]))))


def _climb_kinks(of_row: Callable[[int], Any], results: Any, rules: Rules) -> Outcome:
    """Go on with the searches that a kink has stopped."""
    for row in np.flatnonzero(results[3] == Status.STALLED).tolist():
        if found := climb_kink(of_row(row), results[0][row], rules):
            for whole, part in zip(results, found, strict=True):
                whole[row] = part
    return results


@np.errstate(all="ignore")
def search_on_host(derivatives: Derivatives, starts: np.ndarray, rules: Rules) -> Outcome:
    rows = np.arange(len(starts))
    search = newton.begin(np, starts, derivatives(starts, rows), rules)
    results = tuple(np.array(part) for part in newton.outcome(search))
    while True:
        running = search.status == RUNNING
        if not running.all():
            for whole, part in zip(results, newton.outcome(search), strict=True):
                whole[rows] = part
            if not running.any():
                return _climb_kinks(derivatives.of_row, results, rules)
            rows, search = jax.tree.map(lambda leaf, keep=running: leaf[keep], (rows, search))
        search = newton.advance(np, search, derivatives(search.trial, rows), rules)


@functools.partial(jax.jit, static_argnums=0)
def _search_in_step(objective: Objective, starts: Any, ys: Any, shared: Any, rules: Rules) -> Any:
    def expand(thetas: Any) -> Local:
        return jax.vmap(lambda theta, y: _local(objective, theta, y, shared))(thetas, ys)

    def advance(search: newton.Search) -> newton.Search:
        later = newton.advance(jnp, search, expand(search.trial), rules)
        return newton.hold_finished(jnp, search, later)

    search = newton.begin(jnp, starts, expand(starts), rules)
    search = jax.lax.while_loop(lambda search: (search.status == RUNNING).any(), advance, search)
    return newton.outcome(search)


def search_on_device(objective: Objective, starts: Any, ys: Any, shared: Any, rules: Rules) -> Any:
    """`search_on_host` with all fits in step, until the last has ended or met a kink."""
    results = [np.array(part) for part in _search_in_step(objective, starts, ys, shared, rules)]

    def of_row(row: int) -> Callable[[np.ndarray], Local]:
        y = jax.tree.map(lambda leaf: np.asarray(leaf[row])[None], ys)
        return Derivatives(objective, starts.shape[1], y, shared).of_row(0)

    return _climb_kinks(of_row, results, rules)
