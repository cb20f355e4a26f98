"""Rewrite a traced gradient so that a CPU computes it in one pass over the observations.

Reverse mode ends in one sum over the observations for each parameter. XLA gives each sum its own
loop, and stores everything that two of them share. As a single reduction with many accumulators
they share one loop, in which the model's values never leave the registers.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import ClosedJaxpr, Literal

from calming.solvers import elementary

OPTIONS = {
    # A vector loop adds in another order, so the compiler must be free to reassociate.
    "xla_cpu_enable_fast_math": True,
    "xla_cpu_fast_math_honor_division": False,
    "xla_cpu_fast_math_honor_functions": True,
    "xla_cpu_fast_math_honor_infs": True,
    "xla_cpu_fast_math_honor_nans": True,
    "xla_cpu_prefer_vector_width": 512,
}
"""How to compile what `fused` traces. Other devices ignore these options."""

CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr"}
_ELEMENTARY: dict[str, Callable[..., Any]] = {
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
    *["sqrt", "rsqrt", "exp", "expm1", "tanh", "erf", "atan"],
    *["eq", "ne", "lt", "le", "gt", "ge", "select_n", "convert_element_type"],
}
_ANY_PRECISION = {
    *ELEMENTWISE,
    *["dot_general", "reduce_sum", "reduce_max"],
    *["broadcast_in_dim", "reshape", "squeeze", "transpose", "slice"],
}
"""The operations that a rough evaluation does in float32."""


class _Cell:
    """A value that a program reads or writes, and the number of sums on the longest way to it."""

    def __init__(self, value: Any = None, depth: int = 0) -> None:
        self.value, self.depth = value, depth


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
    jaxpr = program.jaxpr
    cells = dict(zip(jaxpr.invars, inputs, strict=True))
    cells.update(zip(jaxpr.constvars, map(_Cell, program.consts), strict=True))

    def read(atoms: Sequence[Any]) -> list[_Cell]:
        return [_Cell(atom.val) if isinstance(atom, Literal) else cells[atom] for atom in atoms]

    for equation in jaxpr.eqns:
        operands, name = read(equation.invars), equation.primitive.name
        if name in CALLS:
            results = _flatten(equation.params[CALLS[name]], operands, stages)
        else:
            depth = max((cell.depth for cell in operands), default=0)
            results = [_Cell(depth=depth + _is_row_sum(equation)) for _ in equation.outvars]
            stages[depth].append((equation, operands, results))
        cells.update(zip(equation.outvars, results, strict=True))
    return read(jaxpr.outvars)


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
    if primitive.name == "dot_general" and [np.ndim(operand) for operand in operands] == [2, 1]:
        # With the vector first, a batch of products has its observations along the fast axis.
        operands = operands[::-1]
        params["dimension_numbers"] = tuple(pair[::-1] for pair in params["dimension_numbers"])
    if primitive.name == "scan" and params["unroll"] == 1 and len(params["jaxpr"].eqns) <= 16:
        # A turn of a short loop costs more to start than to run.
        params["unroll"] = 2
    result = primitive.bind(*operands, **primitive.get_bind_params(params))
    return result if primitive.multiple_results else [result]


def _alike(sums: list[_Step]) -> Iterator[tuple[tuple[int, ...], list[_Step]]]:
    groups = defaultdict(list)
    for step in sums:
        aval = step[0].invars[0].aval
        groups[tuple(step[0].params["axes"]), aval.shape, aval.dtype].append(step)
    return ((axes, group) for (axes, _, _), group in groups.items())


def _add(left: Sequence[Any], right: Sequence[Any]) -> list[Any]:
    return list(map(lax.add, left, right))


def fused(program: ClosedJaxpr, *inputs: Any, rough: bool = False) -> list[Any]:
    """Evaluate `program` with independent sums of one shape merged, in float32 if `rough`.

    The result is not meant to be differentiated.
    """
    stages: dict[int, list[_Step]] = defaultdict(list)
    outputs = _flatten(program, [_Cell(value) for value in inputs], stages)
    for depth in sorted(stages):
        sums = []
        for step in stages[depth]:
            equation, operands, results = step
            if _is_row_sum(equation):
                sums.append(step)
                continue
            values = _apply(equation, [cell.value for cell in operands], rough)
            for cell, value in zip(results, values, strict=True):
                cell.value = value
        for axes, group in _alike(sums):
            terms = [operands[0].value for _, operands, _ in group]
            terms = list(map(narrowed, terms)) if rough else terms
            zeros = [np.zeros((), term.dtype) for term in terms]
            for (_, _, (cell,)), total in zip(
                group, lax.reduce(terms, zeros, _add, axes), strict=True
            ):
                cell.value = total
    return [cell.value for cell in outputs]
