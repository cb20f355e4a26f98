"""The problems on which refits are timed. Each is drawn from a fixed seed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from calming.experiments import network_teachers
from calming.models import designs, inverse
from calming.models.glm import CUMULANTS, GeneralisedLinear

ACCURACY = 1e-5
"""What every solver must reach, in standard errors."""


@dataclass(frozen=True)
class Workload:
    """`count` replicates around `centre`, which is every solver's start.

    A subclass gives `log_likelihood(θ, y)`, `expected` responses and `draw`.
    """

    label: str
    count: int

    @cached_property
    def information(self) -> np.ndarray:
        return -np.asarray(jax.jit(jax.hessian(self.log_likelihood))(self.centre, self.expected))

    @property
    def shape(self) -> tuple[int, int]:
        """p and n."""
        return len(self.centre), len(self.expected)

    def responses(self, count: int) -> np.ndarray:
        return self.draw(np.random.default_rng(1), count)


@dataclass(frozen=True)
class Curve(Workload):
    """Gaussian errors around `function(θ, x)`. Unless `coupled`, each row of x gives one value."""

    function: Callable[[Any, Any], Any]
    x: np.ndarray
    centre: np.ndarray
    noise: float
    coupled: bool = False

    @cached_property
    def expected(self) -> np.ndarray:
        return np.asarray(jax.jit(self.function)(self.centre, self.x))

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        responses = rng.normal(0, self.noise, (count, len(self.expected)))
        responses += self.expected
        return responses

    def residuals(self, theta: Any, y: Any) -> Any:
        return self.function(theta, self.x) - y

    def log_likelihood(self, theta: Any, y: Any) -> Any:
        return -(self.residuals(theta, y) ** 2).sum() / 2


@dataclass(frozen=True)
class CalmedNetwork(Curve):
    """The `free` network with λ* = 1 and no smoother, its features eliminated exactly."""

    ridge: float = 0.0
    neurons: int = 4

    def residuals(self, theta: Any, y: Any) -> Any:
        beta = theta[-self.neurons :]
        misfit = super().residuals(theta, y) / jnp.sqrt(2 + beta @ beta)
        return jnp.concatenate([misfit, self.ridge**0.5 * theta])


@dataclass(frozen=True)
class Glm(Workload):
    """Independent covariates, on which L-BFGS is at its best. The centre is the fit to `sample`."""

    family: Any
    n: int
    p: int
    noise = 1.0

    @cached_property
    def x(self) -> np.ndarray:
        return designs.uniform(np.random.default_rng(0), self.n, self.p)

    def at(self, theta: np.ndarray) -> GeneralisedLinear:
        return GeneralisedLinear(self.family, self.x, self.x @ theta)

    @cached_property
    def sample(self) -> np.ndarray:
        rng = np.random.default_rng(2)
        return self.at(rng.standard_normal(self.p) / self.p**0.5).draw(rng, 1)[0]

    @cached_property
    def centre(self) -> np.ndarray:
        from scipy.optimize import minimize

        def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
            predictor = self.x @ theta
            cumulant = (
                np.logaddexp(0, predictor) if self.family == "bernoulli" else np.exp(predictor)
            )
            return cumulant.sum() - self.sample @ predictor, -self.at(theta).score(self.sample)

        return minimize(loss, np.zeros(self.p), jac=True, method="L-BFGS-B", tol=1e-15).x

    @cached_property
    def expected(self) -> np.ndarray:
        return self.at(self.centre).mean

    @cached_property
    def information(self) -> np.ndarray:
        return self.at(self.centre).score_covariance

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return self.at(self.centre).draw(rng, count).astype(float)

    def function(self, theta: Any, x: Any) -> Any:
        return jax.nn.sigmoid(x @ theta) if self.family == "bernoulli" else jnp.exp(x @ theta)

    def log_likelihood(self, theta: Any, y: Any) -> Any:
        predictor = self.x @ theta
        return (y * predictor - CUMULANTS[self.family].value(predictor)).sum()


def _decay(theta: Any, x: Any) -> Any:
    return theta[0] + theta[1] * jnp.exp(-x / theta[2])


def _spot(theta: Any, x: Any) -> Any:
    square = (x[..., 0] - theta[1]) ** 2 + (x[..., 1] - theta[2]) ** 2
    return theta[0] * jnp.exp(-square / (2 * theta[3] ** 2)) + theta[4]


def _two_exponentials(theta: Any, x: Any) -> Any:
    return theta[0] * jnp.exp(-theta[1] * x) + theta[2] * jnp.exp(-theta[3] * x)


def _ringing(theta: Any, x: Any) -> Any:
    return theta[0] + theta[1] * jnp.exp(-theta[2] * x) * jnp.sin(theta[3] * x + theta[4])


def _peak(height: Any, place: Any, width: Any, x: Any) -> Any:
    return height * jnp.exp(-(((x - place) / width) ** 2) / 2)


def _four_peaks(theta: Any, x: Any) -> Any:
    return sum(_peak(theta[k], theta[k + 4], theta[k + 8], x) for k in range(4))


def _spectrum(theta: Any, x: Any) -> Any:
    peaks = jax.vmap(_peak, (0, 0, 0, None))(*theta[2:].reshape(3, -1), x)
    return theta[0] + theta[1] * x + peaks.sum(axis=0)


def _lorentzians(theta: Any, x: Any) -> Any:
    lines = (theta[2 + k] / (1 + ((x - theta[6 + k]) / theta[10 + k]) ** 2) for k in range(4))
    return theta[0] + theta[1] * x + sum(lines)


def _peaks(count: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.r_[rng.uniform(2, 4, count), 1 + np.arange(count), rng.uniform(0.2, 0.35, count)]


def _schroedinger(count: int) -> Curve:
    mean = inverse.schroedinger(100, 4).mean
    centre = np.array([2.0, 0.5, -0.3, 0.2])

    def solution(theta: Any, basis: Any) -> Any:
        return Partial(mean.func, basis)(theta)

    return Curve("Schrödinger", count, solution, mean.args[0], centre, 1e-3, coupled=True)


def _network(count: int, calmed: bool) -> Curve:
    network, weights = network_teachers.teacher("four-neurons")
    rows = network_teachers.inputs(np.random.default_rng([0, 0]), 1000, network.inputs)

    def predict(theta: Any, x: Any) -> Any:
        return network.predict(theta, jnp.atleast_2d(x)).reshape(x.shape[:-1])

    if calmed:
        return CalmedNetwork(
            "calmed network", count, predict, rows, weights, 0.02, True, 0.02**2 / 8
        )
    return Curve("network", count, predict, rows, weights, 0.02)


def _tanh_network(label: str, count: int, inputs: int, width: int, n: int) -> Curve:
    """A user's own network, with shifts and random weights. On two inputs its neurons are alike."""
    rng = np.random.default_rng(3)
    rows, weights = rng.uniform(-1.7, 1.7, (n, inputs)), rng.normal(size=(width, inputs))
    weights *= 1.5 / np.linalg.norm(weights, axis=1, keepdims=True)
    shifts, signs = rng.normal(0, 0.5, width), rng.choice([-1, 1], width)
    centre = np.r_[weights.ravel(), shifts, signs * rng.uniform(0.7, 1.3, width), 0.3]

    def predict(theta: Any, x: Any) -> Any:
        matrix, shifts, beta = jnp.split(theta[:-1], [weights.size, weights.size + width])
        return jnp.tanh(x @ matrix.reshape(weights.shape).T + shifts) @ beta + theta[-1]

    return Curve(label, count, predict, rows, centre, 0.05)


def _on_grid(
    label: str, count: int, function: Any, end: float, n: int, centre: Any, noise: float
) -> Curve:
    return Curve(label, count, function, np.linspace(0, end, n), np.array(centre, float), noise)


_PIXELS = np.indices((5, 5), dtype=float).reshape(2, -1).T

WORKLOADS: dict[str, Callable[[], Any]] = {
    "decay": lambda: _on_grid("decay", 40_000, _decay, 10, 25, [1, 5, 3], 0.1),
    "spot": lambda: Curve(
        "5 × 5 spot", 40_000, _spot, _PIXELS, np.array([10, 2.1, 1.9, 1, 1]), 0.2
    ),
    "exponentials": lambda: _on_grid(
        "two exponentials", 10_000, _two_exponentials, 6, 200, [5, 3, 2, 0.4], 0.05
    ),
    "ringing": lambda: _on_grid("damped sine", 64, _ringing, 10, 100_000, [1, 2, 0.3, 4, 0.5], 1.0),
    "peaks": lambda: _on_grid("four peaks", 2048, _four_peaks, 5, 1000, _peaks(4), 0.1),
    "lorentzians": lambda: _on_grid(
        "four Lorentzians", 2048, _lorentzians, 5, 500, [1, 0.1, *_peaks(4)], 0.1
    ),
    "spectrum": lambda: _on_grid("16 peaks", 256, _spectrum, 17, 2000, [1, 0.1, *_peaks(16)], 0.1),
    "logistic": lambda: Glm("logistic", 10_000, "bernoulli", 200, 5),
    "mid-logistic": lambda: Glm("mid-size logistic", 2048, "bernoulli", 1000, 12),
    "mid-poisson": lambda: Glm("mid-size Poisson", 2048, "poisson", 500, 20),
    "poisson": lambda: Glm("Poisson", 2048, "poisson", 1000, 50),
    "wide-logistic": lambda: Glm("wide logistic", 256, "bernoulli", 10_000, 500),
    "schroedinger": lambda: _schroedinger(10_000),
    "network": lambda: _network(1024, calmed=False),
    "calmed-network": lambda: _network(1024, calmed=True),
    "tanh": lambda: _tanh_network("tanh network", 512, 4, 4, 2000),
    "redundant-tanh": lambda: _tanh_network("redundant network", 512, 2, 3, 500),
    "noisy": lambda: _on_grid(
        "noisy exponentials", 2048, _two_exponentials, 6, 25, [5, 3, 2, 0.4], 0.8
    ),
}
