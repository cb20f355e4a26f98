"""Run a user's JAX function in float64 throughout, with derivatives that survive 0 and ∞.

JAX differentiates (0/b)**c, exp(c·log 0) and 1/(1 + exp(800)) to NaN, although none of them
changes with its parameters. A guarded operation is constant wherever it is singular.
"""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import jaxprs_in_params

from calming.programs import bound, interpret

_HUGE = 1e290
_ROOTS = frozenset({"cbrt", "pow", "sqrt"})
_GUARDED = _ROOTS | {
    *("cosh", "div", "exp", "exp2", "expm1", "integer_pow", "log", "log1p"),
    *("mul", "rsqrt", "sinh", "square"),
}
_PRECISIONS = ("dtype", "new_dtype", "preferred_element_type")


def _is_float(dtype: Any) -> bool:
    return dtype is not None and jnp.issubdtype(dtype, jnp.floating)


def _widen(value: Any) -> Any:
    dtype = jax.typeof(value).dtype
    return lax.convert_element_type(value, np.float64) if _is_float(dtype) else value


def _guard(name: str, operation: Callable[..., Any], inputs: list[Any]) -> Any:
    plain = operation(*map(lax.stop_gradient, inputs))
    singular = ~(jnp.abs(plain) < _HUGE)
    for value in inputs:
        singular |= ~(jnp.abs(value) < _HUGE)
    # One root for all rows, as in sqrt(b) at b = 0, is no zero dose: its slope is infinite.
    if name in _ROOTS and jnp.ndim(inputs[0]):
        singular |= (inputs[0] == 0) & (inputs[1] != 1 if name == "pow" else True)

    def held(value: Any) -> Any:
        return jnp.where(singular, lax.stop_gradient(value), value)

    # Holding the result drops the NaN of forward mode, and holding the inputs that of reverse mode.
    return held(operation(*map(held, inputs)))


def _apply(equation: Any, inputs: list[Any], guarded: bool) -> list[Any]:
    primitive, options = equation.primitive, dict(equation.params)
    if primitive.name == "jit":
        return _evaluate(options["jaxpr"], inputs, guarded)
    if any(jaxprs_in_params(options)):
        # Loops and custom derivatives keep the types that they were traced with.
        types = (variable.aval.dtype for variable in equation.invars)
        inputs = [jnp.asarray(value, dtype) for value, dtype in zip(inputs, types, strict=True)]
    else:
        options |= {key: np.dtype(float) for key in _PRECISIONS if _is_float(options.get(key))}

    if guarded and primitive.name in _GUARDED and _is_float(equation.outvars[0].aval.dtype):
        return [_guard(primitive.name, lambda *at: bound(equation, at, **options)[0], inputs)]
    return bound(equation, inputs, **options)


def _constant(value: Any) -> Any:
    # JAX remembers one precision for a NumPy constant while any trace holds it. Keeping copies
    # leaves the user's own float32 calls working.
    return np.array(value) if isinstance(value, np.ndarray) and value.ndim else value


def _evaluate(closed: Any, inputs: list[Any], guarded: bool) -> list[Any]:
    def apply(equation: Any, operands: list[Any]) -> list[Any]:
        return _apply(equation, list(map(_widen, operands)), guarded)

    return list(map(_widen, interpret(closed, inputs, apply, _constant)))


def _traced(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    return jax.make_jaxpr(lambda *given: jnp.asarray(function(*given)))(*arguments)


def retraced(function: Callable[..., Any], *arguments: Any, guarded: bool) -> Any:
    """`function(*arguments)`, a single array, with every operation redone in float64."""
    return _evaluate(_traced(function, arguments), jax.tree.leaves(arguments), guarded)[0]


def _without_last(closed: Any, name: str) -> Any:
    """The program that gives the operand of its last operation, or None unless that is `name`."""
    jaxpr = closed.jaxpr
    if not jaxpr.eqns or list(jaxpr.eqns[-1].outvars) != list(jaxpr.outvars):
        return None
    *steps, last = jaxpr.eqns
    if last.primitive.name == name:
        return closed.replace(jaxpr=jaxpr.replace(eqns=steps, outvars=last.invars))
    if last.primitive.name == "jit" and (inner := _without_last(last.params["jaxpr"], name)):
        last = last.replace(params=last.params | {"jaxpr": inner})
        return closed.replace(jaxpr=jaxpr.replace(eqns=[*steps, last]))
    return None


def operand_of(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """The z of a `function` whose last act is to apply the primitive `name` to z, or else None."""
    closed = _without_last(_traced(function, arguments), name)
    return closed and _evaluate(closed, jax.tree.leaves(arguments), guarded=False)[0]


def _constants(closed: Any) -> Iterator[Any]:
    yield from closed.consts
    for equation in closed.jaxpr.eqns:
        if equation.primitive.name == "jit":
            yield from _constants(equation.params["jaxpr"])


def forget_single_precision(closed: Any) -> None:
    """Clear JAX's caches if this trace may hold its stale float32 copy of a float64 constant.

    That happens once the user has run the function under `jit` in float32.
    """
    if any(isinstance(c, np.ndarray) and c.dtype == np.float32 for c in _constants(closed)):
        jax.clear_caches()
