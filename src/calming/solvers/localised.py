"""The calmed estimate restricted to the local set Υ° of (4.12)."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from calming.models.regression import Calmed
from calming.precision import float64

# Where the hypotheses of Theorem 4.1 hold and λ = 1, Lemmas C.2 and C.3 put the curvature between
# 1/4 and 4 in these coordinates, so each projected step shrinks the error by 15/16 at least.
_STEP, _CONTRACTION, _STEPS = 1 / 4, 15 / 16, 400


def _into_ball(vector: Any, radius: Any) -> Any:
    norm = jnp.sqrt((vector**2).sum(axis=-1, keepdims=True))
    return vector * radius / jnp.maximum(norm, radius)


class LocalSet(NamedTuple):
    """{‖metric·(θ − theta)‖ ≤ radius} × {‖η − eta‖ ≤ radius}."""

    theta: np.ndarray
    eta: np.ndarray
    metric: np.ndarray
    radius: float

    def distances(self, theta: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """The two norms, stacked on the first axis."""
        offsets = (theta - self.theta) @ self.metric, eta - self.eta
        return np.stack([np.linalg.norm(offset, axis=-1) for offset in offsets])

    def nuisance(self, model: Calmed, image: Any, response: Any) -> Any:
        """The best η in the set. ℒ is an isotropic quadratic in η, so it is a projection."""
        return self.eta + _into_ball(model.nuisance(image, response) - self.eta, self.radius)


@jax.jit
def _ascend(model: Calmed, local: LocalSet, responses: Any) -> tuple[Any, Any]:
    unit = jnp.linalg.inv(local.metric)

    def advance(u: Any, response: Any) -> Any:
        theta = local.theta + unit @ u
        eta = local.nuisance(model, model.image(theta), response)
        gradient = jax.grad(model.log_likelihood)(theta, eta, response)
        return _into_ball(u + _STEP * gradient @ unit, local.radius)

    step = jax.vmap(advance)
    start = jnp.zeros((len(responses), len(unit)))
    u = jax.lax.fori_loop(0, _STEPS, lambda _, u: step(u, responses), start)
    error = jnp.linalg.norm(step(u, responses) - u, axis=1) / (1 - _CONTRACTION)
    return local.theta + u @ unit, error


@float64
def localised(
    model: Calmed, local: LocalSet, responses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """θ̃ for each row of Z, with a bound on its error in the set's metric."""
    theta, error = _ascend(model, local, responses)
    return np.asarray(theta), np.asarray(error)
