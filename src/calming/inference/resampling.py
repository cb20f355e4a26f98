"""Refits of a user's model to other responses, and the bootstrap built on them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from calming.inference.likelihood import Likelihood, log_likelihood, pearson_scale
from calming.inference.optimum import Optimum, tail_of
from calming.inference.threads import one_blas_thread
from calming.precision import float64
from calming.quick import quick_jit
from calming.solvers.compressed import Tangent, column_lengths
from calming.solvers.forecast import Typical
from calming.solvers.refit import Refitter
from calming.solvers.solution import Objective, Refits, Status

_CELLS_AT_ONCE = 4_000_000
_BRIEF = 2e8
"""The replicates × n × p below which the fastest refits take longer to compile than they save."""


class Held(NamedTuple):
    """A likelihood of the parameters marked `free`, with the others held at `theta`.

    An idle coordinate stands in for each of those, so that all choices share their compiled code.
    """

    likelihood: Likelihood
    theta: Any
    free: Any


class Rebased(NamedTuple):
    """A likelihood in the coordinates z of θ = `theta` + `basis` (z − `centre`)."""

    likelihood: Likelihood
    theta: Any
    basis: Any
    centre: Any

    def whole(self, part: Any) -> Any:
        return self.theta + (part - self.centre) @ self.basis.T


def _held_log_likelihood(point: Any, y: Any, held: Held) -> Any:
    theta, idle = jnp.where(held.free, point, held.theta), jnp.where(held.free, 0, point)
    return log_likelihood(theta, y, held.likelihood) - (idle**2).sum() / 2


def _rebased_log_likelihood(part: Any, y: Any, rebased: Rebased) -> Any:
    return log_likelihood(rebased.whole(part), y, rebased.likelihood)


def unmoved(theta: np.ndarray, value: np.ndarray) -> Refits:
    """Refits that all end at `theta`."""
    zeros = np.zeros(len(value))
    estimate = np.tile(theta, (len(value), 1))
    return Refits(estimate, value, zeros, zeros.astype(np.int8), zeros.astype(bool))


@quick_jit
def _inspect(theta: Any, y: Any, likelihood: Likelihood) -> tuple[Any, Any, Any]:
    """∇L (NaN if L is), the mean, and the standard deviation of each response for a noise of 1."""
    mean = likelihood.fitted(theta)
    value, score = jax.value_and_grad(log_likelihood)(theta, y, likelihood)
    return jnp.where(jnp.isnan(value), value, score), mean, 1 / pearson_scale(likelihood, y, mean)


_values = jax.jit(jax.vmap(log_likelihood, (None, 0, None)))


class Refitting:
    """Refits of the `free` parameters around an estimate.

    With `times`, each row is observed so often, and all such numbers share their compiled code.
    `replicates` is how many share that code, if known. The other parameters are held at `centre`,
    by default the estimate. With `masked`, the code is that of `Held` even if none is held.
    """

    @float64
    def __init__(
        self,
        optimum: Optimum,
        free: np.ndarray,
        times: int = 0,
        replicates: float = np.inf,
        *,
        centre: np.ndarray | None = None,
        masked: bool = False,
    ) -> None:
        specification, theta = optimum.specification, optimum.theta if centre is None else centre
        guarded = optimum.likelihood.repeated(times) if times else optimum.likelihood
        # Gradient steps pay for the guard only if the estimate itself meets a singularity.
        for likelihood in (guarded.unguarded(), guarded):
            score, mean, deviation = jax.device_get(_inspect(theta, specification.y, likelihood))
            if np.isfinite(score).all():
                break
        self.likelihood, self.theta, self.free = likelihood, theta, free
        self._optimum, self._score, self._deviation = optimum, score, deviation
        self.is_regular = (
            np.isfinite(score).all() and ((deviation > 0) & (deviation < np.inf)).all()
        )
        if not free.any():
            return
        root = likelihood.information_root(optimum.outcome.point.triangle)[:, free]
        if times > 1:
            data_root = optimum.expansion.data_root
            data_root = root if data_root is None else data_root[:, free]
            root = np.vstack([root, (times - 1) ** 0.5 * data_root])
        self.box = np.array([specification.lower, specification.upper])
        box, centre, tangent = self.box[:, free], theta[free], Tangent(root)
        bounded = np.isfinite(box).any()
        # A perfect fit has no noise of its own to measure accuracy by.
        self.noise = float(np.fmax(optimum.noise, 1e-8 * specification.problem.size)) or 1.0
        self.root = np.zeros((len(theta), tangent.rank))
        self.root[free] = self.noise * tangent.whitener
        self.stderr = column_lengths(self.root.T)
        objective: Objective = log_likelihood
        shared: Any = likelihood
        # The information squares the Jacobian's scale and condition number, which float64 may not
        # bear. Then the refits work in standard units, which are rotated unless there are bounds.
        whiten = tangent.singular[-1] < 1e-5 and tangent.rank == len(centre) and not bounded
        if whiten or np.abs(np.log10(tangent.lengths)).max() > 50:
            basis = np.zeros((len(theta), len(centre)))
            basis[free] = tangent.whitener if whiten else np.diag(1 / tangent.lengths)
            # The size of this centre tells the solver how much of its accuracy rounding takes.
            root, box, centre = root @ basis[free], box * tangent.lengths, centre * tangent.lengths
            objective, shared = _rebased_log_likelihood, Rebased(likelihood, theta, basis, centre)
        elif masked or not free.all():
            identity = np.eye(len(theta))
            root, centre = np.vstack([root @ identity[free], identity[~free]]), theta * free
            box = np.where(free, self.box, [[-np.inf], [np.inf]])
            objective, shared = _held_log_likelihood, Held(likelihood, theta, free)
        self.shared = shared
        is_exact = likelihood.is_least_squares and likelihood.smoother is None
        self.refitter = Refitter(
            objective,
            centre,
            root.T @ root,
            guarded if shared is likelihood else shared._replace(likelihood=guarded),
            lean=shared,
            perfect=-1e-8 * self.noise**2 if is_exact and likelihood.n > free.sum() else np.inf,
            noise=self.noise,
            bounds=(box[0], box[1]) if bounded else None,
            typical=Typical(mean, self.noise * deviation),
            brief=replicates * likelihood.n * len(centre) < _BRIEF,
        )

    @float64
    @one_blas_thread
    def __call__(self, responses: Any) -> Refits:
        if not self.free.any():
            return unmoved(self.theta, np.asarray(_values(self.theta, responses, self.likelihood)))
        refits = self.refitter(responses)
        if isinstance(self.shared, Rebased):
            with np.errstate(all="ignore"):
                return refits._replace(estimate=self.shared.whole(refits.estimate).clip(*self.box))
        refits.estimate[:, ~self.free] = self.theta[~self.free]
        return refits

    def scores(self, responses: np.ndarray) -> np.ndarray:
        """∇L at the centre for each row of `responses`. In every family it is affine in them."""
        slopes = self._optimum.linearised[0].T / self._deviation
        if smoother := self.likelihood.smoother:
            slopes = smoother.adjoint(smoother(slopes))
        return (
            self._score + (responses - self._optimum.specification.y) @ (slopes / self._deviation).T
        )

    def expected(self, responses: np.ndarray) -> np.ndarray:
        """The Fisher expansion of each estimate about the centre, in standard errors."""
        pulls = self.scores(responses)[:, self.free] @ self.root[self.free] / self.noise
        return pulls @ (self.root.T / self.stderr) / self.noise

    def unwrapped(self, responses: np.ndarray, refits: Refits) -> Refits:
        """Send to ±∞ the estimates that came back from there on another branch of the model.

        A lifetime that grows without limit returns negative. It shows in an estimate that is over
        a standard error to one side of the centre, with its Fisher expansion well to the other.
        """
        expected, found = self.expected(responses), (refits.estimate - self.theta) / self.stderr
        wrapped = (np.abs(expected) > 0.5) & (found * np.sign(expected) < -1)
        return refits._replace(
            estimate=np.where(wrapped, np.copysign(np.inf, expected), refits.estimate),
            status=np.where(wrapped.any(axis=1), Status.NO_FINITE_MAXIMISER, refits.status),
        )


def batches(replicates: int, n: int, purpose: str) -> Iterator[tuple[int, int]]:
    """Equal shapes of bounded memory that hold at least this many replicates, with progress."""
    from tqdm import tqdm

    count = min(-(-replicates * n // _CELLS_AT_ONCE), replicates)
    for _ in tqdm(range(count), purpose, delay=3, leave=False, disable=count == 1):
        yield -(-replicates // count), n


def draw(
    optimum: Optimum, rng: np.random.Generator, shape: tuple[int, int], times: int = 1
) -> np.ndarray:
    """Responses from the fitted model, each the mean of `times` observations."""
    likelihood, mean = optimum.likelihood, optimum.linearised[1]
    precision = times * likelihood.weigh(1 / optimum.noise) ** 2
    return likelihood.family.draw(rng, mean, precision, shape)


def _resample(optimum: Optimum, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    if optimum.specification.known_noise:
        return draw(optimum, rng, shape)
    _, mean, scale = optimum.linearised
    residuals = optimum.pearson_residuals - optimum.pearson_residuals.mean()
    # Each replicate has its own σ, as uncertain as the estimate is. That turns the percentiles
    # of a linear model into Student's interval, where they would otherwise be too narrow.
    noise = optimum.noise * np.sqrt(optimum.df / rng.chisquare(optimum.df, (shape[0], 1)))
    return mean + noise * rng.choice(residuals / (residuals.std() or 1), shape) / scale


def bootstrap(
    optimum: Optimum, level: float, replicates: int, seed: int
) -> tuple[np.ndarray, list[str]]:
    """Percentile intervals as rows (lower, upper), and what the user should know about them."""
    tail = tail_of(level)
    if not (optimum.converged and optimum.noise > 0):
        return optimum.wald(level), []
    if replicates < (least := round(5 / tail)):
        raise ValueError(f"A level of {level} needs at least {least} replicates.")
    rng, refitting = np.random.default_rng(seed), Refitting(optimum, optimum.free, 0, replicates)
    shapes = batches(replicates, optimum.likelihood.n, "bootstrap")
    samples = (_resample(optimum, rng, shape) for shape in shapes)
    parts = [refitting.unwrapped(responses, refitting(responses)) for responses in samples]
    refits = Refits(*map(np.concatenate, zip(*parts, strict=True)))
    # A replicate that ran off lies where it was heading. Any other failure counts in both tails.
    placed = (refits.converged | (refits.status == Status.NO_FINITE_MAXIMISER))[:, None]
    lower, upper = optimum.specification.lower, optimum.specification.upper
    ends = np.column_stack(
        [
            np.quantile(np.where(placed, refits.estimate, lower), tail, 0, method="lower"),
            np.quantile(np.where(placed, refits.estimate, upper), 1 - tail, 0, method="higher"),
        ]
    )
    lost = optimum.outcome.undetermined
    ends[lost] = np.column_stack([lower, upper])[lost]
    failed = np.count_nonzero(~refits.converged)
    note = (
        f"{failed} of {len(placed)} bootstrap refits found no maximum, so these intervals are"
        " unreliable; prefer the Wilks intervals."
    )
    return optimum.specification.problem.clip(ends.T).T, [note] * int(
        failed > 0.2 * tail * len(placed)
    )
