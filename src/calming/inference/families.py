"""The laws of a response given its mean μ. Unlike a GLM's, μ is any function of θ."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from calming.models.links import EXPONENTIAL, SOFTPLUS, Link


class Family(NamedTuple):
    """`log_density` and `deviance` are JAX functions, which give NaN for an impossible mean.

    `variance` takes JAX's or NumPy's arrays, and the others NumPy's, so that they compile nothing.
    `log_density(y, μ)` omits terms free of μ. `draw(rng, μ, k, shape)` gives means of k responses.
    `canonical` is the JAX primitive that gives μ from z, and φ, where `log_density` is yz − φ(z).
    """

    name: str
    support: str
    admits: Callable[[np.ndarray], np.ndarray]
    log_density: Callable[[Any, Any], Any]
    deviance: Callable[[Any, Any], Any]
    variance: Callable[[Any], Any]
    link: Callable[[Any], Any]
    inverse_link: Callable[[Any], Any]
    draw: Callable[[np.random.Generator, np.ndarray, Any, tuple[int, int]], np.ndarray]
    canonical: tuple[str, Link] | None = None
    limits: tuple[float, float] = -np.inf, np.inf

    def check_range(self, means: Any) -> None:
        """Refuse responses, or means of responses, that lie outside the `limits`."""
        xp, (low, high) = means.__array_namespace__(), self.limits
        if (low > -np.inf and xp.nanmin(means, initial=low) < low) or (
            high < np.inf and xp.nanmax(means, initial=high) > high
        ):
            row, column = np.argwhere(np.asarray((means < low) | (means > high)))[0]
            raise ValueError(
                f"Y[{row}, {column}] is {means[row, column]:g}, but a {self.name} response is"
                f" {self.support}."
            )

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return family_named, (self.name,)


def _times_log(count: Any, mean: Any) -> Any:
    """count · log(mean), which is 0, with derivative 0, for a count of 0."""
    return jnp.where(mean >= 0, count * jnp.log(jnp.where(count > 0, mean, 1.0)), jnp.nan)


def _bernoulli(y: Any, mean: Any) -> Any:
    return _times_log(y, mean) + _times_log(1 - y, 1 - mean)


def _poisson_deviance(y: Any, mean: Any) -> Any:
    # Written in y − μ, so that large counts do not cancel.
    excess = y - mean
    gain = y * jnp.log1p(jnp.where(y > 0, excess / mean, 0.0))
    return jnp.where(mean >= 0, 2 * (gain - excess), jnp.nan)


GAUSSIAN = Family(
    "gaussian",
    "a finite number",
    np.isfinite,
    lambda y, mean: -((y - mean) ** 2) / 2,
    lambda y, mean: (y - mean) ** 2,
    lambda mean: mean.__array_namespace__().ones_like(mean),
    lambda mean: mean,
    lambda predictor: predictor,
    lambda rng, mean, k, shape: mean + rng.standard_normal(shape) / np.sqrt(k),
)
BERNOULLI = Family(
    "bernoulli",
    "0 or 1",
    lambda y: (y == 0) | (y == 1),
    _bernoulli,
    lambda y, mean: 2 * (_bernoulli(y, y) - _bernoulli(y, mean)),
    lambda mean: mean * (1 - mean),
    lambda mean: np.log(mean) - np.log1p(-mean),
    lambda predictor: 1 / (1 + np.exp(-predictor)),
    lambda rng, mean, k, shape: rng.binomial(np.rint(k).astype(int), mean, shape) / k,
    ("logistic", SOFTPLUS),
    (0, 1),
)
POISSON = Family(
    "poisson",
    "a count",
    lambda y: (y >= 0) & (y == np.floor(y)),
    lambda y, mean: _times_log(y, mean) - mean,
    _poisson_deviance,
    lambda mean: mean,
    np.log,
    np.exp,
    lambda rng, mean, k, shape: rng.poisson(k * mean, shape) / k,
    ("exp", EXPONENTIAL),
    (0, np.inf),
)
_FAMILIES = {family.name: family for family in (GAUSSIAN, BERNOULLI, POISSON)}


def family_named(name: str) -> Family:
    if name not in _FAMILIES:
        raise ValueError(f"family must be 'gaussian', 'bernoulli' or 'poisson', not {name!r}.")
    return _FAMILIES[name]
