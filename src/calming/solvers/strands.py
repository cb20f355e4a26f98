"""Rewrite thin matrix products as arithmetic on *strands*: vectors along the observations.

A product with a few rows, such as a small network's layer, is a library call that breaks the loop
over the observations in two. Written out strand by strand, it and what follows from it can join
the one loop of `fusion`.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr

from calming.programs import bound, interpret
from calming.solvers.fusion import CALLS, ELEMENTWISE, Twice

MOST_PARAMETERS = 64
"""The largest p for which the rewrite pays: the loop holds a sum for each."""
_MOST_OPERATIONS = 800
"""The most that the rewrite may add. The time to compile them grows faster than their number."""
_FEW = 16
"""The most strands of one array."""
_MOST_TWICE = 2**20
"""The most entries of a matrix that is stored twice. A larger one's product hides its transpose."""
_LONG = 64
"""The length from which an axis is taken to run over observations."""


class _Strands(NamedTuple):
    """An array's strands, in an object array of its shape but for a 1 on the long `axis`."""

    cells: np.ndarray
    axis: int


def _is_thin(shape: Sequence[int]) -> bool:
    return max(shape, default=0) >= _LONG and 0 < math.prod(shape) <= _FEW * max(shape)


def _is_thin_product(equation: Any) -> bool:
    """Whether it has a matrix and no batch, and of its three arrays two are thin and one small."""
    avals = [atom.aval for atom in (*equation.invars, *equation.outvars)]
    return (
        not equation.params["dimension_numbers"][1][0]
        and all(aval.dtype == np.float64 for aval in avals)
        and max(aval.ndim for aval in avals) == 2
        and sum(_is_thin(aval.shape) for aval in avals) == 2
        and any(all(0 < size <= _FEW for size in aval.shape) for aval in avals)
    )


def _cells(value: Any) -> np.ndarray:
    """The strands of a thin array, or the entries of a small one."""
    if isinstance(value, _Strands):
        return value.cells
    shape = np.shape(value)
    cells = np.empty([1 if size >= _LONG else size for size in shape], dtype=object)
    for index in np.ndindex(cells.shape):
        place = (slice(None) if size >= _LONG else k for k, size in zip(index, shape, strict=True))
        cells[index] = jnp.asarray(value)[tuple(place)]
    return cells


def _whole(value: Any) -> Any:
    if not isinstance(value, _Strands):
        return value
    stack = jnp.stack(list(value.cells.flat)).reshape(*value.cells.squeeze(value.axis).shape, -1)
    return jnp.moveaxis(stack, -1, value.axis)


def _result_cells(equation: Any, operands: list[Any]) -> np.ndarray | None:
    """The result's strands, before any sum along them, or None if it needs whole arrays."""
    name, params = equation.primitive.name, equation.params
    if name == "dot_general" and _is_thin_product(equation):
        left, right = map(_cells, operands)
        return np.tensordot(left, right, params["dimension_numbers"][0])
    if not any(isinstance(operand, _Strands) for operand in operands):
        return None
    if name == "transpose":
        return operands[0].cells.transpose(params["permutation"])
    if name == "reduce_sum":
        return operands[0].cells.sum(params["axes"], keepdims=True).squeeze(params["axes"])
    if name in ELEMENTWISE and _is_thin(equation.outvars[0].aval.shape):
        each = np.frompyfunc(lambda *cells: bound(equation, cells)[0], len(operands), 1)
        return each(*map(_cells, operands))
    return None


def _apply(equation: Any, operands: list[Any]) -> list[Any]:
    if equation.primitive.name in CALLS:
        return interpret(equation.params[CALLS[equation.primitive.name]], operands, _apply)
    cells = _result_cells(equation, operands)
    if cells is None:
        return bound(equation, list(map(_whole, operands)))
    shape = equation.outvars[0].aval.shape
    if _is_thin(shape):
        return [_Strands(cells, int(np.argmax(shape))) if len(shape) > 1 else cells[0]]
    return [jnp.stack([cell.sum(dtype=cell.dtype) for cell in cells.flat]).reshape(shape)]


def _added_operations(program: ClosedJaxpr) -> int:
    """About how many more the rewritten program has."""
    count = 0
    for equation in program.jaxpr.eqns:
        name = equation.primitive.name
        if name in CALLS:
            count += _added_operations(equation.params[CALLS[name]])
        elif name == "dot_general" and _is_thin_product(equation):
            count += 2 * min(atom.aval.size for atom in (*equation.invars, *equation.outvars))
        elif name in ELEMENTWISE and _is_thin(shape := equation.outvars[0].aval.shape):
            count += math.prod(shape) // max(shape) - 1
    return count


def stranded(program: ClosedJaxpr) -> ClosedJaxpr:
    """The same program, with its thin products written out if they are few enough."""
    if _added_operations(program) > _MOST_OPERATIONS:
        return program
    trace = jax.make_jaxpr(lambda *inputs: list(map(_whole, interpret(program, inputs, _apply))))
    return trace(*program.in_avals)


def stored(array: Any) -> Callable[[], Any]:
    """Store a matrix's columns contiguously, as strands and products want. Call it in the loop."""
    thin = array.ndim == 2 and _is_thin(array.shape) and array.shape[0] > array.shape[1]
    if not (thin or (array.ndim == 2 and array.size <= _MOST_TWICE)):
        return lambda: array
    copy = jax.lax.optimization_barrier(array.T)
    return lambda: Twice(copy.T if thin else array, copy)
