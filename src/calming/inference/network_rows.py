"""The `free` calmed network with S = I, one observation at a time.

With u⁽ᵏ⁾ = 𝕏⁽ᵏ⁾ − σ(W⁽ᵏ⁾𝕏⁽ᵏ⁻¹⁾) and z eliminated, an observation adds to −2ℒ of (4.27)

    min over u of  {y − m(θ, u)}²/2 + λ*‖u‖²,

where m is the output of the network with u added to its features. The signed root of this minimum
is an ordinary residual, so a network of any depth is fitted by least squares in θ alone.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from calming.models.network import Network
from calming.solvers.gauss_newton import SumOfSquares

_INNER_STEPS = 3
_SHORT = 1500


class Sample(NamedTuple):
    """Scaled inputs and response, and for each row the reciprocal of its relative noise level."""

    inputs: np.ndarray
    response: np.ndarray
    weight: np.ndarray

    def part(self, rng: np.random.Generator) -> "Sample":
        """A random eighth of the rows, and at least 1,500: enough for a rough fit."""
        n = len(self.response)
        if n <= _SHORT:
            return self
        rows = rng.choice(n, max(_SHORT, n // 8), replace=False)
        return Sample(*(column[rows] for column in self))

    def without(self, columns: Any) -> "Sample":
        """The sample with these inputs set to 0, which removes them and changes no shape."""
        inputs = self.inputs.copy()
        inputs[:, columns] = 0
        return self._replace(inputs=inputs)


class Model(NamedTuple):
    """An architecture and the structural weight λ*, which is None for λ* = ∞."""

    network: Network
    structure: float | None

    def fit_term(self, sample: Sample) -> SumOfSquares:
        """ℒ without its ridges, maximised over 𝕏 and z."""
        return SumOfSquares(_residual, sample, self)

    def outputs(self, inputs: np.ndarray) -> SumOfSquares:
        """The network's outputs in the role of residuals, for their values and Jacobians."""
        return SumOfSquares(_prediction, inputs, self.network)

    def discount(self, theta: np.ndarray, sample: Sample) -> np.ndarray:
        """What divides each squared error: 2 + ‖∂m/∂u‖²/λ*, or 2 + ‖β‖²/λ* for one layer."""
        if self.structure is None:
            return np.full(len(sample.response), 2.0)
        return SumOfSquares(_discount, sample, self).residuals(theta)


def _prediction(theta: jax.Array, x: Any, network: Network) -> jax.Array:
    return network.predict(theta, x[None])[0]


def _output(slack: jax.Array, theta: jax.Array, x: Any, network: Network) -> jax.Array:
    """m(θ, u), with the u of all layers in one vector."""
    matrices, beta = network.split(theta)
    features = x[:, None]
    for weights, u in zip(matrices, jnp.split(slack, np.cumsum(network.widths)[:-1]), strict=True):
        features = network.layer(weights, features) + u[:, None]
    return network.linear(beta, features)[0]


def _relax(theta: jax.Array, row: Sample, model: Model) -> tuple[Any, Any, Any]:
    """The best u, ⟨∂m/∂u, u⟩ and the discount, by Gauss-Newton steps. One is exact for K = 1."""

    def step(_: Any, state: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
        slack = state[0]
        output, slope = jax.value_and_grad(_output)(slack, theta, row.inputs, model.network)
        discount = 2 + slope @ slope / model.structure
        slack = slope * (row.response - output + slope @ slack) / (discount * model.structure)
        return slack, slope @ slack, discount

    widths = model.network.widths
    start = (jnp.zeros(sum(widths)), jnp.zeros(()), jnp.zeros(()))
    return jax.lax.fori_loop(0, 1 if len(widths) == 1 else _INNER_STEPS, step, start)


def _discount(theta: jax.Array, row: Sample, model: Model) -> jax.Array:
    return _relax(theta, row, model)[2]


def _residual(theta: jax.Array, row: Sample, model: Model) -> jax.Array:
    if model.structure is None:
        error, discount = row.response - _prediction(theta, row.inputs, model.network), 2.0
    else:
        # By the envelope theorem, the derivative in θ is the one with u held at its optimum.
        slack, absorbed, discount = _relax(jax.lax.stop_gradient(theta), row, model)
        error = row.response - _output(slack, theta, row.inputs, model.network) + absorbed
    return row.weight * error / jnp.sqrt(discount)
