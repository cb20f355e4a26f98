"""Walk through a traced JAX program, with another meaning for its operations."""

from collections.abc import Callable, Sequence
from typing import Any

from jax.extend.core import ClosedJaxpr, Literal

Apply = Callable[[Any, list[Any]], Sequence[Any]]
"""An equation's results, from the equation and its operands."""


def bound(equation: Any, operands: Sequence[Any], **changes: Any) -> list[Any]:
    """The usual meaning, with any `changes` to the equation's parameters."""
    primitive = equation.primitive
    result = primitive.bind(*operands, **primitive.get_bind_params(equation.params | changes))
    return result if primitive.multiple_results else [result]


def interpret(
    program: ClosedJaxpr,
    inputs: Sequence[Any],
    apply: Apply,
    constant: Callable[[Any], Any] = lambda value: value,
) -> list[Any]:
    """The program's outputs. Its constants and literals pass through `constant`."""
    jaxpr = program.jaxpr
    values = dict(zip(jaxpr.invars, inputs, strict=True))
    values.update(zip(jaxpr.constvars, map(constant, program.consts), strict=True))

    def read(atoms: Sequence[Any]) -> list[Any]:
        return [constant(atom.val) if isinstance(atom, Literal) else values[atom] for atom in atoms]

    for equation in jaxpr.eqns:
        values.update(zip(equation.outvars, apply(equation, read(equation.invars)), strict=True))
    return read(jaxpr.outvars)
