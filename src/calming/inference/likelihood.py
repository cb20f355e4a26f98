"""The log-likelihood of a user's model, and its local expansion."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial, register_dataclass

from calming.inference.families import GAUSSIAN, Family
from calming.inference.mean import Mean
from calming.models.smoothers import Smoother
from calming.models.terms import Term
from calming.precision import float64

_BLOCK_ROWS = 2048
_FEW_ENTRIES = 50_000
"""Up to this many in a Jacobian, a second program costs more to compile than it saves."""


@register_dataclass
@dataclass(frozen=True)
class Likelihood:
    """L(θ; y) = Σ wᵢ² log p(yᵢ | mᵢ(θ)) − pen(θ), with the weights wᵢ = 1/σᵢ or None for 1.

    With a smoother S it is −½‖S w(y − m(θ))‖² − pen(θ), the calmed profile of Section 4.1.2.
    """

    mean: Mean = field(metadata={"static": True})
    family: Family = field(metadata={"static": True})
    n: int = field(metadata={"static": True})
    data: dict[str, Any]
    weights: Any = None
    smoother: Smoother | None = None
    penalty: Term | None = None

    @property
    def is_least_squares(self) -> bool:
        return self.family is GAUSSIAN and self.penalty is None

    def fitted(self, theta: Any) -> Any:
        return jnp.broadcast_to(self.mean(theta, self.data), (self.n,))

    def log_densities(self, theta: Any, y: Any) -> Any:
        """With the canonical link they need no logarithm of the mean."""
        if self.family.canonical:
            primitive, cumulant = self.family.canonical
            if (predictor := self.mean.predictor(primitive, theta, self.data)) is not None:
                return y * predictor - cumulant.value(predictor)
        return self.family.log_density(y, self.fitted(theta))

    def weigh(self, values: Any) -> Any:
        return values if self.weights is None else self.weights * values

    def smooth(self, values: Any) -> Any:
        return values if self.smoother is None else self.smoother(values)

    def penalty_at(self, theta: Any) -> Any:
        return 0.0 if self.penalty is None else self.penalty(theta)

    @property
    def whitened_mean(self) -> Partial:
        """θ ↦ mᵢ(θ)/σᵢ."""
        return Partial(_whitened_mean, self)

    def unguarded(self) -> "Likelihood":
        return replace(self, mean=self.mean._replace(guarded=False))

    def repeated(self, times: int) -> "Likelihood":
        """The likelihood of the mean responses when every row is observed this many times."""
        return replace(self, weights=self.weigh(np.full(self.n, times**0.5)))

    def information_root(self, triangle: np.ndarray) -> np.ndarray:
        """R with RᵀR = F_G, the expected information plus the Hessian of the penalty."""
        return triangle[..., 1:] if self.is_least_squares else triangle[..., 1:, 1:]


def _whitened_mean(likelihood: Likelihood, theta: Any) -> Any:
    return likelihood.weigh(likelihood.fitted(theta))


def log_likelihood(theta: Any, y: Any, likelihood: Likelihood) -> Any:
    """L(θ; y), as the solvers take it."""
    weigh = likelihood.weigh
    if likelihood.family is GAUSSIAN:
        value = -(likelihood.smooth(weigh(y - likelihood.fitted(theta))) ** 2).sum() / 2
    else:
        value = weigh(weigh(likelihood.log_densities(theta, y))).sum()
    return value if likelihood.penalty is None else value - likelihood.penalty(theta)


@jax.jit
def linearise(theta: Any, likelihood: Likelihood) -> tuple[Any, Any]:
    """The n × p Jacobian of m, and m(θ)."""
    return jax.jacfwd(lambda at: (likelihood.fitted(at),) * 2, has_aux=True)(theta)


def _triangular(columns: Any) -> Any:
    """The square factor R of the matrix whose columns are the rows of `columns`."""
    k, n = columns.shape
    if n > 8 * max(_BLOCK_ROWS, k):
        # A block of rows at a time, below the factor so far, stays in the cache.
        def absorb(index: Any, factor: Any) -> Any:
            block = jax.lax.dynamic_slice_in_dim(columns, index * _BLOCK_ROWS, _BLOCK_ROWS, 1)
            return _triangular(jnp.hstack([factor.T, block]))

        factor = jax.lax.fori_loop(0, n // _BLOCK_ROWS, absorb, jnp.zeros((k, k)))
        columns = jnp.hstack([factor.T, columns[:, n - n % _BLOCK_ROWS :]])
    missing = max(0, k - n)
    return jnp.linalg.qr(jnp.pad(columns, ((0, 0), (0, missing))).T, mode="r")


def _penalty_root(penalty: Term, theta: Any) -> Any:
    """B with BBᵀ the Hessian, its negative eigenvalues turned positive."""
    hessian = jax.hessian(penalty)(theta)
    scale = jnp.sqrt(jnp.abs(jnp.diag(hessian)))
    scale = jnp.where(scale > 0, scale, 1.0)
    values, vectors = jnp.linalg.eigh(hessian / scale / scale[:, None])
    sizes = jnp.abs(values)
    return scale[:, None] * vectors * jnp.sqrt(jnp.where(sizes > 1e-14, sizes, 0.0))


class Expansion(NamedTuple):
    """A likelihood near θ. `triangle` is the factor T of `solvers.compressed`.

    `scatter` is the sum of squares that estimates σ². `data_root` is a root of F, without the
    penalty, and `score_root` one of the variance of the score plus the penalty's Hessian.
    """

    triangle: Any
    deviance: Any
    scatter: Any
    data_root: Any = None
    score_root: Any = None


@jax.jit
def pearson_scale(likelihood: Likelihood, y: Any, mean: Any) -> Any:
    """1 / the standard deviation of each response, and 0 for one that the model is certain of.

    Such rows carry no information, so separation shows as a loss of rank before rounding hides it.
    """
    variance = likelihood.family.variance(mean)
    certain = (variance < 1e-10) & (jnp.abs(y - mean) < 1e-9)
    return likelihood.weigh(jnp.where(certain, 0.0, jax.lax.rsqrt(variance)))


def pinned(family: Family, theta: Any, jacobian: Any, mean: Any) -> Any:
    """By row and parameter, where a mean at the very end of its range would move with θ.

    A mean that has only been rounded to that end, as a logistic's is far out, would not.
    """
    moves = abs(jacobian) * abs(theta).clip(1) > 1e-6
    return (family.variance(mean) == 0)[:, None] & moves


@jax.jit
def expand(theta: Any, y: Any, likelihood: Likelihood) -> Expansion:
    jacobian, mean = linearise(theta, likelihood)
    family, weigh, penalty = likelihood.family, likelihood.weigh, likelihood.penalty
    raw = jnp.vstack([mean - y, jacobian.T]) * pearson_scale(likelihood, y, mean)
    if family is not GAUSSIAN:
        # A pinned row has a score of ±1 for its mean. Its information is infinite, and 1 stands in.
        at_end = pinned(family, theta, jacobian, mean).any(axis=1)
        raw = jnp.where(at_end, weigh(jnp.vstack([1 - 2 * mean, jacobian.T])), raw)
    columns = likelihood.smooth(raw)
    residuals, slopes = columns[0], columns[1:]
    deviance = weigh(weigh(family.deviance(y, mean))).sum()
    extra = jnp.zeros((len(theta), 0)) if penalty is None else _penalty_root(penalty, theta)
    data_root = None if penalty is None else _triangular(slopes)

    if likelihood.is_least_squares:
        triangle = _triangular(columns)
    else:
        # Any loss ℓ = −2L can pose as one residual √ℓ above a root of the information. That adds
        # ggᵀ/ℓ to the curvature, which damps long steps and vanishes at the optimum. A deviance
        # gets 1 added, so that the term also vanishes where the fit is perfect.
        misfit = residuals @ residuals if family is GAUSSIAN else deviance + 1
        root = jnp.sqrt(misfit + 2 * likelihood.penalty_at(theta))
        slope = slopes @ residuals + jax.grad(likelihood.penalty_at)(theta)
        curvature = slopes if data_root is None else jnp.hstack([data_root.T, extra])
        below = jnp.pad(_triangular(curvature), ((0, 0), (1, 0)))
        triangle = jnp.vstack([jnp.append(root, jnp.where(root > 0, slope / root, 0.0)), below])

    if likelihood.smoother is None:
        return Expansion(triangle, deviance, deviance, data_root)
    # A smoothed fit is not the best one, so σ is estimated off the tangent space.
    scatter = _triangular(jnp.roll(raw, -1, axis=0))[-1, -1] ** 2
    score_root = _triangular(jnp.hstack([likelihood.smoother.adjoint(slopes), extra]))
    return Expansion(triangle, deviance, scatter, data_root, score_root)


@jax.jit
def _triangle(theta: Any, y: Any, likelihood: Likelihood) -> Any:
    return expand(theta, y, likelihood).triangle


class Compressor:
    """θ ↦ the `triangle` of `expand`. It pays for guarded derivatives once it has needed them."""

    def __init__(self, y: np.ndarray, likelihood: Likelihood) -> None:
        self.y, self.guarded, self.current = y, likelihood, likelihood.unguarded()
        self._plain = likelihood.penalty is None and likelihood.smoother is None

    def _triangle(self, theta: np.ndarray) -> Any:
        # One program serves the search and the expansion, unless a smoother makes that one dear.
        dear = self.current.smoother is not None and len(self.y) * len(theta) > _FEW_ENTRIES
        if self._plain or dear:
            return _triangle(theta, self.y, self.current)
        return expand(theta, self.y, self.current).triangle

    def __call__(self, theta: np.ndarray) -> np.ndarray:
        triangle = np.asarray(self._triangle(theta))
        suspect = not np.vdot(triangle, triangle) < np.inf and self.current is not self.guarded
        if suspect and abs(triangle.item(0)) < 1e100:
            self.current = self.guarded
            return self(theta)
        return triangle

    def expansion(self, theta: np.ndarray, triangle: np.ndarray) -> Expansion:
        """`expand` at a θ compressed before, read off its triangle where that holds everything."""
        if self._plain:
            deviance = max(triangle[0, 0] ** 2 - (self.current.family is not GAUSSIAN), 0.0)
            return Expansion(triangle, deviance, deviance)
        return jax.device_get(float64(expand)(theta, self.y, self.current))
