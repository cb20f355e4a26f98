"""A formula or a user's function f(params, data), as a function of one vector θ."""

import functools
import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from calming.inference.formula import suggestion
from calming.inference.notes import listing
from calming.inference.retracing import forget_single_precision, operand_of, retraced

Shapes = tuple[tuple[Any, tuple[int, ...]], ...]
"""Names with the shapes of their arrays."""


def labels(layout: Shapes) -> list[str]:
    """A label for each coordinate of θ, such as "a" or "w[0]"."""
    return [
        f"{name}[{','.join(map(str, index))}]" if shape else name
        for name, shape in layout
        for index in (np.ndindex(shape) if shape else [()])
    ]


def unpack(layout: Shapes, theta: Any) -> dict[str, Any]:
    params, first = {}, 0
    for name, shape in layout:
        last = first + math.prod(shape)
        params[name] = theta[first:last].reshape(shape) if shape else theta[first]
        first = last
    return params


class Mean(NamedTuple):
    """m(θ, data), a scalar if it reads no column. Compiled code is shared by equal `Mean`s.

    An unguarded mean is cheaper, but its derivatives may be NaN at a zero dose or an overflow.
    """

    function: Callable[[Any, Any], Any]
    layout: Shapes
    guarded: bool = True

    def __call__(self, theta: Any, data: Mapping[str, Any]) -> Any:
        return retraced(self.function, unpack(self.layout, theta), data, guarded=self.guarded)

    def predictor(self, primitive: str, theta: Any, data: Mapping[str, Any]) -> Any:
        """z, if the mean is unguarded and written as `primitive`(z), and else None."""
        arguments = unpack(self.layout, theta), data
        return None if self.guarded else operand_of(primitive, self.function, *arguments)


@dataclass(frozen=True)
class OfParameters:
    """A user's penalty f(params) as a function of θ."""

    function: Callable[[Any], Any]
    layout: Shapes

    def __call__(self, theta: Any) -> Any:
        return retraced(self.function, unpack(self.layout, theta), guarded=True)


def plain_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` without an outer `jit`, and fit to be the key of a cache."""
    if isinstance(function, jax.stages.Wrapped):
        return plain_function(function.__wrapped__)  # type: ignore[attr-defined]
    return function if isinstance(function, Hashable) else functools.partial(function)


class _Watched(Mapping[str, Any]):
    """Stand-ins for named arrays, which remember whether they were asked for."""

    def __init__(self, shapes: Shapes) -> None:
        self.shapes, self.used = dict(shapes), dict[str, None]()

    def __getitem__(self, name: str) -> Any:
        shape = self.shapes[name]
        self.used[name] = None
        return jnp.zeros(shape)

    def __iter__(self) -> Iterator[str]:
        return iter(self.shapes)

    def __len__(self) -> int:
        return len(self.shapes)


@functools.lru_cache(maxsize=256)
def inspect(
    function: Callable[[Any, Any], Any], layout: Shapes, columns: Shapes
) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """The columns that a user's function reads, and the shape of its result."""
    params, data = _Watched(layout), _Watched(columns)
    try:
        trace = jax.make_jaxpr(lambda: jnp.asarray(function(dict(params), data)))()
    except KeyError as error:
        known = [str(name) for name in (*params, *data)]
        raise ValueError(
            f"The model asks for {error}, which is neither a parameter with a starting value nor"
            f" a column.{suggestion(str(error.args[0]), known)} There are {listing(known, 20)}."
        ) from None
    except (jax.errors.TracerArrayConversionError, jax.errors.ConcretizationTypeError) as error:
        raise ValueError(
            "JAX cannot differentiate the model. Write it with jax.numpy rather than numpy or"
            " math, and with jnp.where rather than `if`."
        ) from error
    (result,) = trace.out_avals
    if jnp.issubdtype(result.dtype, jnp.complexfloating):
        raise ValueError("The model returns complex numbers; fit real and imaginary parts as rows.")
    forget_single_precision(trace)
    return tuple(data.used), result.shape
