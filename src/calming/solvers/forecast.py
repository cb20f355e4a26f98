"""Forecast each replicate's estimate and curvature from its responses, before any gradient.

In standard units ξ, let u be a replicate's score, Δ what its responses add to ∇²L, and T the third
derivative of L. Both u and Δ are linear in the responses, and to second order (Proposition A.10)

    ξ̃ = u + Δu + ½T[u, u],    −∇²L(ξ̃) = I − Δ − T[u].

The inverse of that curvature is taken as DDᵀ, for D = I + ½(Δ + T[u]) − ½(Γ[u] − Γ[u]ᵀ), where Γ is
the regression of Δ on u. The last term is a rotation, and plays no part to first order. For a curve
it makes D the derivative of the coordinates in which the curve is flattest. So DDᵀ follows a bent
valley, such as a network's, far beyond the range of I + Δ + T[u].
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from calming import quick
from calming.solvers import device, secant
from calming.solvers.footprint import footprint, gradient_program
from calming.solvers.solution import Objective

_MOST = 50
"""With more parameters, the p² gradients that set it up take longer than its compilation."""
_MOST_ELEMENTS = 2**18
"""The largest n·p. Beyond it, reading the basis costs as much as the gradients that it saves."""
_STEP = 1 / 32
"""In standard errors, for the differences that give the derivatives."""


class Typical(NamedTuple):
    """What replicates are like: the mean and the standard deviation of each response.

    Where the noise itself moves the maximiser, `mean` is several rows, over which L is averaged,
    and `maximum` is that average's maximiser with the information there.
    """

    mean: Any
    deviation: Any
    maximum: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def resolution(self) -> float:
        """The rounding of the responses, in standard deviations."""
        scaled = self.mean / np.where(self.deviation > 0, self.deviation, np.inf)
        return float(np.finfo(float).eps * np.linalg.norm(scaled))


class Forecast(NamedTuple):
    """Linear maps of a replicate's *features*: its responses times `basis` less `offset`, L at the
    `origin`, and a 1.

    They give u, the columns of the matrix that takes u to θ̃ − `origin`, and those of a root of the
    inverse curvature in θ. `root` has one feature more, which alone gives the centre's. `sway` is
    how much each feature changes the curvature.
    """

    origin: np.ndarray
    basis: np.ndarray
    offset: np.ndarray
    score: np.ndarray
    shift: np.ndarray
    root: np.ndarray
    sway: np.ndarray

    def features(self, ys: Any, values: Any) -> Any:
        """A column for each replicate."""
        return jnp.vstack([(ys @ self.basis - self.offset).T, values, jnp.ones(len(ys))])

    def estimate(self, features: Any) -> tuple[Any, Any]:
        """θ̃ and ‖u‖."""
        score = self.score @ features
        shift = secant.dot(self.shift @ features, score[:, None])
        return self.origin[:, None] + shift, secant.dot(score, score) ** 0.5


def _pays(objective: Objective, centre: np.ndarray, y: np.ndarray, shared: Any) -> bool:
    """A forecast takes about 5p³ operations for each replicate, most of them in matrix products."""
    p = len(centre)
    if p > _MOST or len(y) * p > _MOST_ELEMENTS:
        return False
    cost = footprint(gradient_program(objective, centre, y, shared))
    return cost.bytes / 8 + cost.matrix / 2 >= p**3


@functools.partial(jax.jit, static_argnums=0, compiler_options=quick.OPTIONS | device.OPTIONS)
def _slopes(objective: Objective, thetas: Any, rows: Any, shared: Any) -> Any:
    """L, and ∂L/∂θ beside ∂L/∂y, at each θ. All are means over the rows."""

    def total(theta: Any, change: Any) -> Any:
        return jax.vmap(objective, (None, 0, None))(theta, rows + change, shared).mean()

    def both(theta: Any) -> Any:
        value, slopes = jax.value_and_grad(total, (0, 1))(theta, jnp.zeros(rows.shape[1]))
        return value, jnp.concatenate(slopes)

    return jax.lax.map(both, thetas)


def _differences(values: np.ndarray, p: int) -> tuple[np.ndarray, np.ndarray]:
    """First derivatives, and the upper triangle of the second, from values at the `_stencil`."""
    j, k = np.triu_indices(p)
    alone, (ahead, behind) = j == k, np.split(values[1:], 2)
    second = (ahead + behind - 2 * values[0]) / _STEP**2
    second[~alone] -= second[alone][j[~alone]] + second[alone][k[~alone]]
    second[~alone] /= 2
    return (ahead[alone] - behind[alone]) / (2 * _STEP), second


def _stencil(p: int) -> np.ndarray:
    """0, then steps ahead along each axis and each pair of axes, then the same steps back."""
    steps = _STEP * np.maximum(*(np.eye(p)[index] for index in np.triu_indices(p)))
    return np.vstack([np.zeros(p), steps, -steps])


def _basis(leading: np.ndarray, rest: np.ndarray, more: int) -> np.ndarray:
    """Orthonormal columns that span the `leading` rows, and the `more` main axes of the `rest`."""
    basis = np.linalg.qr(leading.T)[0]
    rest = rest - rest @ basis @ basis.T
    main = np.linalg.eigh(rest @ rest.T)[1][:, len(rest) - more :]
    return np.linalg.qr(np.hstack([basis, rest.T @ main]))[0]


@np.errstate(all="ignore")
def forecast(
    objective: Objective,
    centre: np.ndarray,
    factor: secant.Factor,
    noise: float,
    typical: Typical,
    shared: Any,
) -> Forecast | None:
    """The expansion of L, or None if it would not pay, or if L is not finite all around."""
    p, rows, origin = len(centre), np.atleast_2d(np.asarray(typical.mean, dtype=float)), centre
    if not _pays(objective, centre, rows[0], shared):
        return None
    plain = factor.root
    if typical.maximum:
        origin, factor = typical.maximum[0], secant.factor_of(typical.maximum[1], p)
    mean, axes, eye = rows.mean(axis=0), factor.root.T, np.eye(p)
    deviation = np.where(np.isfinite(typical.deviation), typical.deviation, 0 * mean)
    points = origin + noise * _stencil(p) @ axes.T

    def probe(rows: np.ndarray) -> tuple[float, np.ndarray]:
        values, slopes = map(np.array, _slopes(objective, points, rows, shared))
        slopes[:, :p] = slopes[:, :p] @ axes / noise
        slopes[:, p:] *= deviation / noise / noise
        return values[0], slopes

    value, slopes = probe(rows)
    if not max(slopes.max(), -slopes.min()) < 1e100:
        return None
    first, second = _differences(slopes, p)
    # In a GLM the responses leave the curvature alone.
    more = 0 if np.linalg.norm(second[:, p:]) < 1e-4 else p - 1
    pair, (j, k) = np.empty((p, p), dtype=int), np.triu_indices(p)
    pair[j, k] = pair[k, j] = np.arange(len(j))
    basis = _basis(np.vstack([first[:, p:], slopes[0, p:]]), second[:, p:], more)

    # The size of the noise may move u too. It shows in the part of L that is not linear in y.
    drift = np.zeros(p)
    if len(rows) > 1:
        quiet_value, quiet = probe(0 * rows + mean)
        drift = np.nan_to_num((slopes[0, :p] - quiet[0, :p]) / (value - quiet_value))

    # Each of these has an entry for each feature, along its last axis.
    linear, bends = first[:, p:] @ basis, (second[:, p:] @ basis)[pair]
    level = noise**2 * np.outer(drift, slopes[0, p:] @ basis)
    score = np.column_stack([linear - level, drift, slopes[0, :p] - value * drift])
    delta, unit = (
        np.dstack([bends, 0 * eye, eye + first[:, :p]]),
        np.dstack([0 * bends, 0 * eye, eye]),
    )
    third = second[pair, :p] @ score
    gamma = (bends @ np.linalg.pinv(linear, 1e-6)).transpose(2, 0, 1) @ score
    root = unit + (delta + third - gamma + gamma.swapaxes(0, 1)) / 2
    shift = noise * (unit + delta + third / 2)

    basis *= np.where(deviation > 0, 1 / deviation, 0)[:, None]
    sway = np.linalg.norm(delta + third, axis=(0, 1))
    shift, root = (axes @ matrices.swapaxes(0, 1) for matrices in (shift, root))
    return Forecast(origin, basis, mean @ basis, score, shift, np.dstack([root, plain]), sway)
