"""One robust least-squares fit, on MINPACK and SciPy's reflective trust region.

The optimisers see a problem of p + 1 residuals, however many observations there are: the
triangular factor T of [residuals, Jacobian], for which loss(θ + δ) ≈ ‖T[:, 0] + T[:, 1:] δ‖².
They move a displacement from the start, scaled by the Jacobian, so neither the units nor the
origin of a parameter matter. Their own reports of success are ignored: `_examine` decides.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import optimize

from calming.solvers.solution import Status

RANK_TOLERANCE = 1e-12
"""A singular value of the Jacobian with unit columns counts as zero below this."""

_ACCEPTED_ERROR = 1e-4
_POLISHED_ERROR = 3e-8
_RESTARTS = 16


class Point(NamedTuple):
    """θ, the factor T there and the loss, which is infinite where the model is undefined."""

    theta: np.ndarray
    triangle: np.ndarray
    loss: float

    @property
    def jacobian(self) -> np.ndarray:
        return self.triangle[:, 1:]


@dataclass(frozen=True)
class Problem:
    """`compress` maps θ to T. `size` is the norm of the data, which sets the rounding error."""

    compress: Callable[[np.ndarray], np.ndarray]
    observations: int
    size: float
    lower: np.ndarray
    upper: np.ndarray

    def at(self, theta: np.ndarray) -> Point:
        triangle = self.compress(theta)
        defined = np.vdot(triangle, triangle) < 1e300
        return Point(theta, triangle, triangle.item(0) ** 2 if defined else np.inf)

    @cached_property
    def bounded(self) -> bool:
        return any(map(math.isfinite, [*self.lower.tolist(), *self.upper.tolist()]))

    def clip(self, theta: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(theta, self.lower), self.upper) if self.bounded else theta

    def movable(self, point: Point) -> np.ndarray:
        """False for a parameter that the gradient presses against its bound."""
        slope = point.triangle[0, 0] * point.triangle[0, 1:]
        return np.where(slope > 0, point.theta > self.lower, point.theta < self.upper)

    def rounding(self, point: Point) -> float:
        """How far rounding the data and θ can move the vector of residuals."""
        return 2e-15 * (self.size + float(np.hypot.reduce(point.jacobian).dot(abs(point.theta))))


def column_lengths(matrix: np.ndarray, empty: float = 1.0) -> np.ndarray:
    """The norm of each column, without underflow, and `empty` for a column of zeros."""
    lengths = np.hypot.reduce(matrix, axis=-2)
    return np.where(lengths > 1e-290, lengths, empty)


class Tangent:
    """The singular value decomposition of a Jacobian with unit columns."""

    def __init__(self, jacobian: np.ndarray) -> None:
        self.lengths = column_lengths(jacobian)
        left, self.singular, self.right = np.linalg.svd(jacobian / self.lengths, False)
        self.rank = rank = int(np.count_nonzero(self.singular > RANK_TOLERANCE))
        self.basis = left[:, :rank]
        # Jacobian · whitener = basis.
        self.whitener = self.right[:rank].T / self.singular[:rank] / self.lengths[:, None]

    def involved(self, rank: int, share: float) -> np.ndarray:
        """Which parameters have more than this share in the directions beyond the first `rank`."""
        return np.hypot.reduce(self.right[rank:]) > share


class Outcome(NamedTuple):
    """How a fit ended. `error` is the Gauss-Newton step in standard errors.

    `undetermined` marks the parameters in a direction along which the fit does not change.
    """

    point: Point
    status: Status
    error: float
    tangent: Tangent
    undetermined: np.ndarray

    @property
    def rank(self) -> int:
        return self.tangent.rank


class _Enough(Exception):
    """Stops an optimiser from within its callback."""


class _Displaced:
    """The problem at start + embedding · shift, which keeps the best point that it has met."""

    def __init__(self, problem: Problem, start: Point, embedding: np.ndarray, budget: int) -> None:
        self.problem, self.origin, self.embedding = problem, start.theta, embedding
        self.best, self.last, self.budget = start, start, budget
        self.zero = np.zeros(embedding.shape[1])
        self.key = self.zero.tobytes()

    def _visit(self, shift: np.ndarray) -> Point:
        if (key := shift.tobytes()) != self.key:
            if self.budget == 0:
                raise _Enough
            self.budget -= 1
            self.key, self.last = key, self.problem.at(self.origin + self.embedding.dot(shift))
            before, after = self.best, self.last
            if after.loss < before.loss:
                self.best = after
                # Followed any further, a fit that runs off would end up fitting rounding errors.
                idle = after.loss > (1 - 1e-7) * before.loss
                if idle and (abs(after.theta) > 1.3 * abs(before.theta)).any():
                    raise _Enough
        return self.last

    def residuals(self, shift: np.ndarray) -> np.ndarray:
        point = self._visit(shift)
        if point.loss == np.inf:
            return np.full(len(point.triangle), 1e3 * self.best.loss**0.5)
        return point.triangle[:, 0]

    def jacobian(self, shift: np.ndarray) -> np.ndarray:
        return self._visit(shift).jacobian.dot(self.embedding)


def _marquardt(problem: Problem, start: Point, free: np.ndarray, aim: float, budget: int) -> Point:
    if not free.any() or start.loss == 0:
        return start
    moved = _Displaced(problem, start, np.eye(len(free))[:, free], budget)
    # The first step may change the residuals by their own length. MINPACK warns if it meets its
    # own limit on evaluations, or a tolerance below rounding, so it is given neither.
    with suppress(_Enough):
        optimize.leastsq(
            moved.residuals,
            moved.zero,
            Dfun=moved.jacobian,
            ftol=aim,
            xtol=1e-15,
            gtol=1e-15,
            maxfev=10**6,
            factor=start.loss**0.5,
        )
    return moved.best


def _reflective(problem: Problem, start: Point, free: np.ndarray, aim: float, budget: int) -> Point:
    if not free.any() or start.loss == 0:
        return start
    # A parameter with next to no effect here would otherwise leap by orders of magnitude.
    root = start.loss**0.5
    by_effect = root / column_lengths(start.jacobian, 1e-290)
    unit = np.minimum(by_effect, np.where(start.theta, np.abs(start.theta), 1.0))
    moved = _Displaced(problem, start, np.diag(unit)[:, free], -1)
    box = [((end - start.theta) / unit)[free] for end in (problem.lower, problem.upper)]
    with suppress(_Enough):
        optimize.least_squares(
            lambda shift: moved.residuals(shift) / root,
            moved.zero,
            lambda shift: moved.jacobian(shift) / root,
            bounds=box,
            ftol=aim,
            xtol=1e-15,
            gtol=None,
            max_nfev=budget,
        )
    # The iterates stay strictly inside the box: put those that are all but on a face onto it.
    theta, reach = moved.best.theta, 1e-5 * moved.best.loss**0.5
    face = np.where(theta - problem.lower < problem.upper - theta, problem.lower, problem.upper)
    near = free & (np.abs(face - theta) * column_lengths(moved.best.jacobian) < reach)
    snapped = problem.at(problem.clip(np.where(near, face, theta)))
    if snapped.loss > moved.best.loss * (1 + 1e-8):
        return problem.at(problem.clip(theta))
    return snapped


def _offset(point: Point, free: np.ndarray) -> float:
    """The length of the residuals' projection on the tangent space of the `free` parameters."""
    return float(np.linalg.norm(point.triangle[:, 0] @ Tangent(point.jacobian[:, free]).basis))


def descend(
    problem: Problem, start: Point, free: np.ndarray, aim: float = 1e-14, budget: int = 200
) -> Point:
    """Minimise over the `free` parameters within the bounds, until the relative gain is `aim`."""
    if not problem.bounded:
        return _marquardt(problem, start, free, aim, budget)
    found = _marquardt(problem, start, free & problem.movable(start), aim, budget)
    if (problem.clip(found.theta) == found.theta).all():
        if _offset(found, free & problem.movable(found)) <= 1e-4 * found.loss**0.5:
            return found
        start = found
    return _reflective(problem, start, free, aim, budget)


def _examine(problem: Problem, point: Point) -> Outcome:
    """Polish by Gauss-Newton steps, which resolve what the loss cannot, and judge the result.

    A minimum needs a short step along which the Jacobian stays put. Where the infimum lies at
    infinity, the step may be short in standard errors, but it changes the Jacobian by a factor.
    """
    noise = (point.loss / problem.observations) ** 0.5
    unit = max(noise + problem.rounding(point) / _ACCEPTED_ERROR, 1e-300)
    ceiling = (point.loss**0.5 + _ACCEPTED_ERROR * unit) ** 2
    best = None
    for _ in range(30):
        free = problem.movable(point) if problem.bounded else slice(None)
        tangent = Tangent(point.jacobian[:, free])
        pull = point.triangle[:, 0].dot(tangent.basis)
        error = math.hypot(*pull.tolist()) / unit
        if best is not None and error >= best.error:
            break
        theta = point.theta.copy()
        theta[free] -= tangent.whitener.dot(pull)
        trial = problem.at(problem.clip(theta))
        stretch = np.hypot.reduce(trial.jacobian[:, free].dot(tangent.whitener)).tolist()
        settled = error <= _ACCEPTED_ERROR and all(0.98 < factor < 1.02 for factor in stretch)
        whole = tangent if len(tangent.lengths) == len(theta) else Tangent(point.jacobian)
        status = Status.CONVERGED if settled else Status.STALLED
        best = Outcome(point, status, error, whole, whole.involved(whole.rank, 1e-6))
        if not _POLISHED_ERROR < error < 0.1 or trial.loss > ceiling:
            break
        point = trial
    assert best is not None
    return best


def _other_starts(problem: Problem, start: np.ndarray) -> list[Point]:
    """The start with each parameter rescaled at random, by up to eight orders of magnitude.

    Two absurd ones come last, so that no plateau is wide enough to hold them all.
    """
    spread = np.geomspace(1, 8, _RESTARTS)[:, None]
    factors = 10 ** (spread * np.random.default_rng(0).uniform(-1, 1, (_RESTARTS, len(start))))
    factors = np.vstack([factors, np.outer([1e-50, 1e50], np.ones(len(start)))])
    points = (problem.at(problem.clip(row)) for row in np.where(start, start, 1.0) * factors)
    return [point for point in points if point.loss < np.inf]


def _is_redundant(problem: Problem, outcome: Outcome, others: list[Point]) -> bool:
    """Whether the rank is deficient everywhere, and not just on a plateau or at a step."""
    if outcome.rank == 0 or any(Tangent(other.jacobian).rank > outcome.rank for other in others):
        return False
    point = outcome.point
    idle = column_lengths(point.jacobian, 0.0) == 0
    losses = [problem.at(np.where(idle, other.theta, point.theta)).loss for other in others]
    return bool(np.allclose(losses, point.loss, rtol=1e-9, atol=0))


def _failure(problem: Problem, outcome: Outcome, others: list[Point]) -> Outcome:
    """Tell a loss that has levelled off, as the parameters run away, from any other failure."""
    point, p = outcome.point, len(outcome.point.theta)
    tangent, usual = outcome.tangent, [Tangent(other.jacobian) for other in others]
    rank = max(1, *(each.rank for each in usual))
    collapsed = tangent.singular < 1e-3 * max(each.singular[rank - 1] for each in usual)
    at_start = column_lengths(others[0].jacobian, 0.0)
    faded = column_lengths(point.jacobian, 0.0) <= 1e-6 * at_start
    undetermined = faded | tangent.involved(p - collapsed.sum(), 0.05)
    gain = point.loss - descend(problem, point, np.ones(p, bool)).loss
    levelled = gain <= 1e-3 * point.loss / problem.observations
    # What is flat at the start already is a fault of the start, not a property of the data.
    ran_off = levelled and undetermined.any() and usual[0].rank == rank
    status = Status.NO_FINITE_MAXIMISER if ran_off else Status.STALLED
    return outcome._replace(status=status, undetermined=undetermined)


@np.errstate(all="ignore")
def least_squares(problem: Problem, start: Point) -> Outcome:
    """Minimise from a start with a finite loss, trying harder for as long as the result is bad."""
    p = len(start.theta)
    free = np.ones(p, bool)
    # An evaluation costs time in proportion to n, so large problems get fewer of them.
    budget = int(np.clip(3e8 / (problem.observations * p), 100, 2000))
    best = _examine(problem, descend(problem, start, free, budget=budget))
    if best.status == Status.CONVERGED and best.rank == p:
        return best

    others = [start, *_other_starts(problem, start.theta)]

    def succeeded(outcome: Outcome) -> bool:
        return outcome.status == Status.CONVERGED and (
            outcome.rank == p or _is_redundant(problem, outcome, others)
        )

    if succeeded(best):
        return best
    for index, other in enumerate(others[: 1 + min(budget // 100, _RESTARTS)]):
        near = _reflective(problem, other, free, 1e-10, budget // 2) if index == 0 else other
        outcome = _examine(problem, descend(problem, near, free, budget=100))
        gain = (best.point.loss - outcome.point.loss) / max(best.point.loss, 1e-300)
        # Through infinity lies another branch, such as growth for decay. It is worth leaving the
        # start's branch only if the data reject that one, by four standard errors.
        crossed = (best.point.theta / start.theta > 100) & (outcome.point.theta / start.theta < 0)
        if crossed.any() and gain < 16 / (16 + max(problem.observations - p, 0)):
            continue
        if gain > -1e-9 and succeeded(outcome):
            return outcome
        if gain > 1e-4 / problem.observations:
            best = outcome
    last = _examine(problem, descend(problem, best.point, free, budget=budget))
    return last if succeeded(last) else _failure(problem, last, others)
