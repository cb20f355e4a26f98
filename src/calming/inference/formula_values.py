"""The value of a formula in JAX, with the right derivatives where the data meet a singularity.

At a zero dose, (x/b)**c is 0 whatever b and c are, but the chain rule multiplies ∞ by 0. So each
value carries a mask of the rows in which the data alone fix it, and no derivative passes through
those rows. A singularity that a parameter causes, as in sqrt(b) at b = 0, keeps its infinite
derivative: a zero there would pass for a maximum.
"""

import functools
import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from calming.inference.formula_syntax import COMPARISONS, CONSTANTS, Call, Node, names_in
from calming.precision import float64

_SPECIAL = {"erf", "erfc", "expit", "gamma", "gammaln", "logit", "ndtr", "ndtri"}
_SMOOTH = {"add", "subtract", "multiply", "negative", "exp", "expm1", "sin", "cos", "tanh", "expit"}
_OVERFLOWING = {"exp", "exp2", "expm1", "cosh", "sinh"}
_LARGEST_WHOLE_POWER = 64


class _Value(NamedTuple):
    array: Any
    fixed: Any  # True, False, or a mask of the rows in which no parameter moves the value


def evaluate(node: Node, params: Mapping[str, Any], data: Mapping[str, Any]) -> jax.Array:
    """The expression at the parameters, for every row of the data."""
    scope = {}
    for name in names_in(node):
        if name in params:
            scope[name] = _Value(jnp.asarray(params[name], float), False)
        else:
            column = data[name] if name in data or name not in CONSTANTS else CONSTANTS[name]
            scope[name] = _Value(jnp.asarray(column, float), True)
    return _walk(node, scope, guarded=_singular(node, params)).array


@float64
def transform(node: Node, data: Mapping[str, np.ndarray]) -> np.ndarray:
    """An expression in the data alone."""
    return np.asarray(evaluate(node, {}, data))


def _singular(node: Node, params: Mapping[str, Any]) -> bool:
    """Whether the data can meet a singularity. If not, the masks are not worth their time."""
    if not isinstance(node, Call):
        return False
    harmless = (
        node.function in _SMOOTH
        or (node.function == "power" and (_whole(node.arguments[1]) or 0) > 0)
        or (node.function == "divide" and all(n in params for n in names_in(node.arguments[1])))
    )
    return not harmless or any(_singular(part, params) for part in node.arguments)


def _whole(node: Node) -> int | None:
    small = isinstance(node, float) and node.is_integer() and abs(node) <= _LARGEST_WHOLE_POWER
    return int(node) if small and isinstance(node, float) else None


def _walk(node: Node, scope: Mapping[str, _Value], guarded: bool) -> _Value:
    if isinstance(node, str):
        return scope[node]
    if not isinstance(node, Call):
        return _Value(node, True)
    if node.function == "where":
        return _choose(node, scope)
    parts = [_walk(part, scope, guarded) for part in node.arguments]
    arrays = [part.array for part in parts]
    if node.function == "sign" or node.function in COMPARISONS.values():
        return _Value(_apply(node, arrays).astype(float), True)
    if all(part.fixed is True for part in parts):
        return _Value(_apply(node, arrays), True)
    if not guarded or all(part.fixed is False for part in parts):
        return _Value(_apply(node, arrays), False)
    fixed = _fixed(node, parts)
    # Holding the arguments serves reverse mode, and holding the result serves forward mode.
    held = [part.array if part.fixed is True else _hold(part.array, fixed) for part in parts]
    return _Value(_hold(_apply(node, held), fixed), fixed)


def _apply(node: Call, arrays: list[Any]) -> Any:
    if node.function == "power" and (exponent := _whole(node.arguments[1])) is not None:
        return jnp.asarray(arrays[0]) ** exponent
    if node.function == "softplus":
        return jax.nn.softplus(*arrays)
    if node.function in _SPECIAL:
        from jax.scipy import special

        return getattr(special, node.function)(*arrays)
    return getattr(jnp, node.function)(*arrays)


def _fixed(node: Call, parts: list[_Value]) -> Any:
    """The rows in which the result does not move with the parameters."""
    fixed = functools.reduce(operator.and_, [part.fixed for part in parts])
    if node.function in _OVERFLOWING:
        return fixed | jnp.isinf(_apply(node, [jax.lax.stop_gradient(parts[0].array)]))
    if node.function in ("maximum", "minimum"):
        first, second = parts
        wins = jnp.greater_equal if node.function == "maximum" else jnp.less_equal
        return (first.fixed & wins(first.array, second.array)) | (
            second.fixed & wins(second.array, first.array)
        )
    if node.function in ("add", "subtract", "multiply", "divide", "power"):
        for part in parts:
            if part.fixed is not False:
                absorbing = jnp.isinf(part.array)
                if node.function not in ("add", "subtract"):
                    absorbing |= part.array == 0
                fixed |= part.fixed & absorbing
    return fixed


def _hold(array: Any, rows: Any) -> Any:
    return jnp.where(rows, jax.lax.stop_gradient(array), array)


def _choose(node: Call, scope: Mapping[str, _Value]) -> _Value:
    """where(condition, a, b), with no derivative from the rows that a branch does not serve."""
    condition = _walk(node.arguments[0], scope, True).array != 0
    branches = []
    for branch, idle in zip(
        node.arguments[1:], (jnp.logical_not(condition), condition), strict=True
    ):
        inner = {
            name: scope[name]
            if scope[name].fixed is True
            else _Value(_hold(scope[name].array, idle), False)
            for name in names_in(branch)
        }
        branches.append(_walk(branch, inner, True))
    first, second = branches
    return _Value(
        jnp.where(condition, first.array, second.array),
        jnp.where(condition, first.fixed, second.fixed),
    )
