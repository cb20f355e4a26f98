"""A softplus network with K hidden layers (Sections 4.4.1 and 4.6), and its packed weights."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


@jax.custom_jvp
def _softplus(t: jax.Array) -> jax.Array:
    return jnp.maximum(t, 0) + jnp.log1p(jnp.exp(-jnp.abs(t)))


# The rule is smooth at 0, and a gradient that needs no value then takes no logarithm.
_softplus.defjvps(lambda tangent, _, t: tangent * jax.nn.sigmoid(t))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Network:
    """The architecture. Its weights θ = (W⁽¹⁾, …, W⁽ᴷ⁾, β) are one vector, row by row.

    With `bias`, every layer's input is extended by a constant 1, so the last column of each W
    holds the shifts and the last entry of β is an intercept. As in the paper, a matrix of
    features has a column for each observation.
    """

    inputs: int = field(metadata={"static": True})
    widths: tuple[int, ...] = field(metadata={"static": True})
    bias: bool = field(default=False, metadata={"static": True})
    sharpness: Any = 1.0
    """α in σ(t) = log(1 + exp(αt))/α."""

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """The shape of each W."""
        fan_in = (self.inputs, *self.widths[:-1])
        return [(m, d + self.bias) for m, d in zip(self.widths, fan_in, strict=True)]

    @property
    def hidden_size(self) -> int:
        """The number of entries of θ before β."""
        return sum(m * d for m, d in self.shapes)

    @property
    def size(self) -> int:
        return self.hidden_size + self.widths[-1] + self.bias

    def split(self, theta: Any) -> tuple[list[Any], Any]:
        """The matrices W and the vector β."""
        matrices, first = [], 0
        for m, d in self.shapes:
            matrices.append(theta[first : first + m * d].reshape(m, d))
            first += m * d
        return matrices, theta[first : self.size]

    def join(self, matrices: Sequence[Any], beta: Any) -> np.ndarray:
        """The inverse of `split`. Each part is broadcast, so this also packs ridges by layer."""
        shapes = [*self.shapes, (self.size - self.hidden_size,)]
        parts = zip([*matrices, beta], shapes, strict=True)
        return np.concatenate(
            [np.broadcast_to(a, shape).ravel() for a, shape in parts], dtype=float
        )

    def random(self, rng: np.random.Generator) -> np.ndarray:
        """Weights that keep standardised inputs at about unit size from layer to layer."""
        matrices = [rng.normal(size=(m, d)) * np.sqrt(2 / d) for m, d in self.shapes]
        outputs = self.size - self.hidden_size
        return self.join(matrices, rng.normal(size=outputs) / np.sqrt(outputs))

    def activation(self, t: Any) -> jax.Array:
        return _softplus(self.sharpness * t) / self.sharpness

    def linear(self, weights: Any, features: Any) -> jax.Array:
        """W𝕏 for a matrix, or 𝕏ᵀβ for a vector, with the shift if there is one."""
        if self.bias:
            return weights[..., :-1] @ features + weights[..., -1:]
        return weights @ features

    def layer(self, weights: Any, features: Any) -> jax.Array:
        """σ(W𝕏)."""
        return self.activation(self.linear(weights, features))

    def forward(self, theta: Any, inputs: Any) -> list[jax.Array]:
        """The features of every hidden layer (4.41), from d × n inputs."""
        features = [inputs]
        for weights in self.split(theta)[0]:
            features.append(self.layer(weights, features[-1]))
        return features[1:]

    def predict(self, theta: Any, rows: Any) -> jax.Array:
        """The network's output for each row of an n × d table."""
        return self.linear(self.split(theta)[1], self.forward(theta, rows.T)[-1])
