"""Elementary functions in plain arithmetic, which a CPU evaluates many at a time.

XLA calls the C library for most of these, one number at a time, and that stalls the whole loop
around them. Its exp is a vector loop, but half as fast. Each is accurate to a few roundings of its
argument or its result, whichever is more.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

_ARTANH = [2 / (2 * k + 1) for k in range(10)]
_SINE = [(-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(11)]


def _series(coefficients: Sequence[float], x: Any) -> Any:
    if len(coefficients) > 6:
        # Two short chains of operations run side by side, where one long chain would wait.
        return _series(coefficients[::2], x * x) + x * _series(coefficients[1::2], x * x)
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _odd_series(coefficients: Sequence[float], x: Any) -> Any:
    return x * _series(coefficients, x * x)


def _doubling(degree: int) -> list[float]:
    """The coefficients of a polynomial close to 2ᶠ for |f| ≤ ½, and exact at 0."""
    nodes = np.polynomial.chebyshev.chebpts1(4 * degree) / 2
    slopes = np.expm1(nodes * math.log(2)) / nodes
    return [1.0, *np.polynomial.polynomial.polyfit(nodes, slopes, degree - 1).tolist()]


_DOUBLING = {4: _doubling(5), 8: _doubling(11)}
"""By the bytes of a number."""


def exp(x: Any) -> Any:
    """2ᵏ·2ᶠ, where k is whole. The ends of its range are the bits of 0 and of ∞."""
    real, limits = x.dtype, np.finfo(x.dtype)
    whole, bias = np.dtype(f"i{real.itemsize}"), limits.maxexp - 1
    t = x * (1 / math.log(2))
    t = jnp.where(t < -bias, -bias, t)
    t = jnp.where(t > bias + 1, bias + 1, t)
    k = lax.round(t, lax.RoundingMethod.TO_NEAREST_EVEN)
    bits = lax.bitcast_convert_type(k + (2.0**limits.nmant + bias), whole) << limits.nmant
    return lax.bitcast_convert_type(bits, real) * _series(_DOUBLING[real.itemsize], t - k)


def _logarithm(x: Any, excess: Any = None) -> Any:
    """log x = k log 2 + 2 artanh(f / (2 + f)), where x = 2ᵏ(1 + f). `excess` is x − 1 unrounded."""
    real, mantissa = x.dtype, np.finfo(x.dtype).nmant
    whole = np.dtype(f"i{real.itemsize}")
    bits = lax.bitcast_convert_type(x, whole)
    k = (bits - real.type(math.sqrt(0.5)).view(whole)) >> mantissa
    f = lax.bitcast_convert_type(bits - (k << mantissa), real) - 1
    if excess is not None:
        f = lax.select(k == 0, excess, f)
    # Each term of the series is worth five bits. XLA would store a quotient that is used twice.
    artanh = _odd_series(_ARTANH[: mantissa // 5], f * (1 / (2 + f)))
    value = k.astype(jnp.int32).astype(real) * math.log(2) + artanh
    edge = jnp.where(x == 0, -jnp.inf, jnp.where(x > 0, jnp.inf, jnp.nan))
    return jnp.where((x > 0) & (x < jnp.inf), value, edge)


def log(x: Any) -> Any:
    return _logarithm(x)


def log1p(x: Any) -> Any:
    return _logarithm(1 + x, x)


def logistic(x: Any) -> Any:
    """From exp(−|x|), which a softplus of x has computed too."""
    small = exp(-abs(x))
    return jnp.where(x < 0, small, 1) * (1 / (1 + small))


def _parity(whole: Any) -> Any:
    """(−1) to the power of a whole number."""
    return 1 - 2 * (whole - 2 * jnp.floor(whole / 2))


def power(base: Any, exponent: Any) -> Any:
    sign = jnp.where(exponent == jnp.floor(exponent), _parity(exponent), jnp.nan)
    value = exp(exponent * log(abs(base))) * jnp.where(base < 0, sign, 1)
    return jnp.where((exponent == 0) | (base == 1), 1, value)


def _half_turns(x: Any) -> tuple[Any, Any]:
    """(−1)ᵏ and r, where x = π(k + r) and |r| ≤ ½."""
    turns = x * (1 / math.pi)
    whole = jnp.floor(turns + 0.5)
    return _parity(whole), turns - whole


def sin(x: Any) -> Any:
    sign, rest = _half_turns(x)
    return sign * _odd_series(_SINE, rest)


def cos(x: Any) -> Any:
    sign, rest = _half_turns(x)
    return sign * _odd_series(_SINE, 0.5 - abs(rest))
