"""Rewrite a traced gradient so that a CPU computes it in one pass over the observations.

Reverse mode ends in one sum over the observations for each parameter. XLA gives each sum its own
loop, and stores everything that two of them share. As a single reduction with many accumulators
they share one loop, in which the model's values never leave the registers.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import ClosedJaxpr, Literal

from calming.programs import bound, interpret
from calming.solvers import elementary

OPTIONS = {
    # A vector loop adds in another order, so the compiler must be free to reassociate.
    "xla_cpu_enable_fast_math": True,
    "xla_cpu_fast_math_honor_division": False,
    "xla_cpu_fast_math_honor_functions": True,
    "xla_cpu_fast_math_honor_infs": True,
    "xla_cpu_fast_math_honor_nans": True,
    "xla_cpu_prefer_vector_width": 512,
    # XLA's library is fast at matrix products. For a sum it stores every array on the way.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
}
"""How to compile what `fused` traces. Other devices ignore these options."""

CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr"}
_ELEMENTARY: dict[str, Callable[..., Any]] = {
    "exp": elementary.exp,
    "log": elementary.log,
    "log1p": elementary.log1p,
    "logistic": elementary.logistic,
    "pow": elementary.power,
    "sin": elementary.sin,
    "cos": elementary.cos,
}
ELEMENTWISE = {
    *_ELEMENTARY,
    *["add", "add_any", "sub", "mul", "div", "neg", "abs", "max", "min", "square", "integer_pow"],
    *["sqrt", "rsqrt", "expm1", "tanh", "erf", "atan"],
    *["eq", "ne", "lt", "le", "gt", "ge", "select_n", "convert_element_type"],
}
_ANY_PRECISION = {
    *ELEMENTWISE,
    *["dot_general", "reduce_sum", "reduce_max"],
    *["broadcast_in_dim", "reshape", "squeeze", "transpose", "slice"],
}
"""The operations that a rough evaluation does in float32."""


class Twice(NamedTuple):
    """A shared matrix and a copy of its transpose. A product is faster if it sums over rows."""

    matrix: Any
    transposed: Any


class _Cell:
    """A value that a program reads or writes, and the number of sums on the longest way to it.

    The value is also `split` into a number times an array, either of which is None for 1. The
    number can be taken out of a sum, and other sums are likely to share the array's factors.
    """

    def __init__(self, value: Any = None, depth: int = 0) -> None:
        self.depth, self.transposed = depth, None
        if isinstance(value, Twice):
            value, self.transposed = value
        self.hold(value)

    def hold(self, value: Any) -> None:
        self.value = value
        self.split: tuple[Any, Any] = (None, value) if np.ndim(value) else (value, None)


_Step = tuple[Any, list[_Cell], list[_Cell]]


def _is_row_sum(equation: Any) -> bool:
    if equation.primitive.name != "reduce_sum":
        return False
    shape, axes = equation.invars[0].aval.shape, equation.params["axes"]
    return len(shape) - 1 in axes and shape[-1] > 1


def _flatten(
    program: ClosedJaxpr, inputs: Sequence[_Cell], stages: dict[int, list[_Step]]
) -> list[_Cell]:
    """File each operation under the number of sums that precede it, and return the outputs."""

    def file(equation: Any, operands: list[_Cell]) -> list[_Cell]:
        if (name := equation.primitive.name) in CALLS:
            return _flatten(equation.params[CALLS[name]], operands, stages)
        depth = max((cell.depth for cell in operands), default=0)
        results = [_Cell(depth=depth + _is_row_sum(equation)) for _ in equation.outvars]
        stages[depth].append((equation, operands, results))
        return results

    return interpret(program, inputs, file, _Cell)


@np.errstate(over="ignore")
def narrowed(value: Any) -> Any:
    """float32 for float64, and anything else as it is."""
    return (
        lax.convert_element_type(value, np.float32)
        if jnp.result_type(value) == np.float64
        else value
    )


def _apply(equation: Any, operands: list[Any], rough: bool) -> list[Any]:
    primitive, params = equation.primitive, dict(equation.params)
    dtypes = [atom.aval.dtype for atom in equation.invars]
    # XLA does better on its own with a written exponent, such as 2.0 or 0.5.
    ours = primitive.name in _ELEMENTARY and not isinstance(equation.invars[-1], Literal)
    if rough and primitive.name in _ANY_PRECISION:
        operands = list(map(narrowed, operands))
        for key in ("new_dtype", "preferred_element_type"):
            if params.get(key) is not None and params[key] == np.float64:
                params[key] = np.dtype(np.float32)
    elif rough:
        operands = [
            lax.convert_element_type(operand, dtype) if dtype == np.float64 else operand
            for operand, dtype in zip(operands, dtypes, strict=True)
        ]
    if ours and all(dtype == np.float64 for dtype in dtypes):
        return [
            _ELEMENTARY[primitive.name](
                *(jnp.asarray(x, np.float32 if rough else float) for x in operands)
            )
        ]
    if primitive.name == "scan" and params["unroll"] == 1 and len(params["jaxpr"].eqns) <= 16:
        # A turn of a short loop costs more to start than to run.
        params["unroll"] = 2
    return bound(equation, operands, **params)


def _times(left: Any, right: Any) -> Any:
    return right if left is None else left if right is None else left * right


def _factors(equation: Any, operands: list[_Cell]) -> list[tuple[Any, Any]]:
    """The numbers and arrays whose product is the result, or none if it is no product."""
    name, parts = equation.primitive.name, [cell.split for cell in operands]
    if name == "mul" or (name == "broadcast_in_dim" and parts[0][1] is None):
        return parts
    if name == "neg":
        return [*parts, (-1.0, None)]
    if name == "div" and parts[1][1] is None:
        return [parts[0], (1 / parts[1][0], None)]
    power = 2 if name == "square" else equation.params["y"] if name == "integer_pow" else 0
    return parts * power if power in (1, 2) else []


def _vector_first(equation: Any, operands: list[_Cell]) -> tuple[Any, list[Any]]:
    """A matrix's product with a vector, in the form in which a batch of them runs fastest."""
    values = [cell.value for cell in operands]
    if equation.primitive.name != "dot_general" or sorted(map(np.ndim, values)) != [1, 2]:
        return equation, values
    side = np.ndim(values[1]) - 1
    summed, batch = equation.params["dimension_numbers"]
    if len(summed[side]) != 1:
        return equation, values
    axis, matrix = summed[side], operands[side]
    flip = axis[0] == 1 and matrix.transposed is not None
    params = equation.params | {"dimension_numbers": (((0,), (0,) if flip else axis), batch)}
    return equation.replace(params=params), [
        values[1 - side],
        matrix.transposed if flip else matrix.value,
    ]


def _run(step: _Step, rough: bool) -> None:
    equation, operands, results = step
    values = _apply(*_vector_first(equation, operands), rough)
    for cell, value, variable in zip(results, values, equation.outvars, strict=True):
        cell.hold(value)
        wide = np.ndim(value) and variable.aval.dtype == np.float64
        if wide and (parts := _factors(equation, operands)):
            numbers, arrays = zip(*jax.tree.map(narrowed, parts) if rough else parts, strict=True)
            cell.split = functools.reduce(_times, numbers), functools.reduce(_times, arrays)


def _alike(sums: list[_Step]) -> Iterator[list[_Step]]:
    groups = defaultdict(list)
    for step in sums:
        aval = step[0].invars[0].aval
        groups[tuple(step[0].params["axes"]), aval.shape, aval.dtype].append(step)
    return iter(groups.values())


def _add(left: Sequence[Any], right: Sequence[Any]) -> list[Any]:
    return list(map(lax.add, left, right))


def _run_together(sums: list[_Step], rough: bool) -> None:
    aval, axes = sums[0][0].invars[0].aval, sums[0][0].params["axes"]
    dtype = np.float32 if rough and aval.dtype == np.float64 else aval.dtype
    numbers, arrays = zip(*(operands[0].split for _, operands, _ in sums), strict=True)
    terms = [jnp.full(aval.shape, 1 if array is None else array, dtype) for array in arrays]
    totals = lax.reduce(terms, [np.zeros((), dtype)] * len(terms), _add, axes)
    for (_, _, (cell,)), number, total in zip(sums, numbers, totals, strict=True):
        if number is not None and not rough:
            # The terms may have underflowed without such a number. NaN leaves the fit to Newton.
            number = jnp.where(abs(number) < 1e150, number, np.nan)
        cell.hold(_times(number, total).astype(dtype))


def fused(program: ClosedJaxpr, *inputs: Any, rough: bool = False) -> list[Any]:
    """Evaluate `program` with independent sums of one shape merged, in float32 if `rough`.

    The result is not meant to be differentiated.
    """
    stages: dict[int, list[_Step]] = defaultdict(list)
    outputs = _flatten(program, [_Cell(value) for value in inputs], stages)
    for _, steps in sorted(stages.items()):
        for step in steps:
            if not _is_row_sum(step[0]):
                _run(step, rough)
        for sums in _alike([step for step in steps if _is_row_sum(step[0])]):
            _run_together(sums, rough)
    return [cell.value for cell in outputs]
