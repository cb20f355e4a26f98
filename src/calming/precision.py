"""Double precision without touching the caller's JAX settings."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import jax

P = ParamSpec("P")
T = TypeVar("T")


def float64(function: Callable[P, T]) -> Callable[P, T]:
    """Run `function` with JAX in float64.

    The setting is local to a thread, and JAX arrays that outlive it drop to float32 in later
    arithmetic. So wrap whatever a worker thread calls too, and return NumPy arrays.
    """

    @functools.wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> T:
        with jax.enable_x64(True):
            return function(*args, **kwargs)

    return wrapped
