"""What one gradient costs, read off its trace before anything is compiled."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
from jax.extend.core import ClosedJaxpr, Var, jaxprs_in_params

from calming.solvers.solution import Objective


class Footprint(NamedTuple):
    """For one replicate: its largest array in elements, and an upper bound on its memory.

    `matrix` is the size of the largest shared array in a matrix product, and `loops` says whether
    there is a recurrence. Both run much faster on many replicates at once. `inputs` is the
    size of θ and y.
    """

    largest: int
    bytes: int
    matrix: int
    loops: bool
    inputs: int


@functools.partial(jax.jit, static_argnums=0)
def value_and_slope(objective: Objective, theta: Any, y: Any, shared: Any) -> Any:
    return jax.value_and_grad(objective)(theta, y, shared)


class Program(NamedTuple):
    """The trace of L and ∇L. Its first `own` inputs are θ and y, and the rest are shared."""

    jaxpr: ClosedJaxpr
    own: int


def gradient_program(objective: Objective, theta: Any, y: Any, shared: Any) -> Program:
    """The arguments may be shapes. JAX keeps the trace for later calls."""
    jaxpr = value_and_slope.trace(objective, theta, y, shared).jaxpr
    return Program(jaxpr, len(jax.tree.leaves((theta, y))))


def _costs(jaxpr: Any, own: set[Var]) -> Iterator[Footprint]:
    for equation in jaxpr.eqns:
        varies = [isinstance(atom, Var) and atom in own for atom in equation.invars]
        if not any(varies):
            continue
        own.update(equation.outvars)
        name = equation.primitive.name
        for inner in jaxprs_in_params(equation.params):
            # The inputs of a body are the last operands of its call.
            pairs = zip(inner.invars[::-1], varies[::-1], strict=False)
            yield from _costs(inner, {var for var, varying in pairs if varying})
        sizes = [var.aval.size for var in equation.outvars]
        fixed = [
            atom.aval.size for atom, mine in zip(equation.invars, varies, strict=True) if not mine
        ]
        matrix = max(fixed, default=0) if name == "dot_general" else 0
        yield Footprint(max(sizes, default=0), 8 * sum(sizes), matrix, name in ("scan", "while"), 0)


def footprint(program: Program) -> Footprint:
    inputs = program.jaxpr.jaxpr.invars[: program.own]
    costs = [Footprint(var.aval.size, 8 * var.aval.size, 0, False, var.aval.size) for var in inputs]
    largest, sizes, matrices, loops, own = zip(
        *costs, *_costs(program.jaxpr.jaxpr, set(inputs)), strict=True
    )
    return Footprint(max(largest), sum(sizes), max(matrices), any(loops), sum(own))
