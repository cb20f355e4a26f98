"""The value of a formula in JAX. A fit guards its derivatives as it does those of any function."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from calming.inference.formula_syntax import CONSTANTS, Node
from calming.precision import float64

_SPECIAL = {"erf", "erfc", "expit", "gamma", "gammaln", "logit", "ndtr", "ndtri"}
_WHOLE_POWERS = frozenset(range(-64, 65))


def evaluate(node: Node, params: Mapping[str, Any], data: Mapping[str, Any]) -> jax.Array:
    """The expression at the parameters, for every row of the data."""
    if isinstance(node, float):
        return jnp.asarray(node, float)
    if isinstance(node, str):
        source = next((known for known in (params, data, CONSTANTS) if node in known), data)
        return jnp.asarray(source[node], float)
    arguments = [evaluate(part, params, data) for part in node.arguments]
    exponent = node.arguments[-1]
    # A whole power is a product: faster, and with every derivative finite at 0.
    if node.function == "power" and isinstance(exponent, float) and exponent in _WHOLE_POWERS:
        return arguments[0] ** int(exponent)
    return _function(node.function)(*arguments).astype(float)


def _function(name: str) -> Any:
    if name in _SPECIAL:
        from jax.scipy import special

        return getattr(special, name)
    return jax.nn.softplus if name == "softplus" else getattr(jnp, name)


@float64
def transform(node: Node, data: Mapping[str, np.ndarray]) -> np.ndarray:
    """An expression in the data alone."""
    return np.asarray(evaluate(node, {}, data))
