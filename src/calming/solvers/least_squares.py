"""One robust least-squares fit, on MINPACK and SciPy's reflective trust region.

The optimisers see a problem of p + 1 residuals, however many observations there are: the
triangular factor T of [residuals, Jacobian], for which loss(θ + δ) ≈ ‖T[:, 0] + T[:, 1:] δ‖².
They move a displacement from the start, scaled by the Jacobian, so neither the units nor the
origin of a parameter matter. Their own reports of success are ignored: `_examine` decides.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import optimize

from calming.solvers.solution import Status

RANK_TOLERANCE = 1e-12
"""A singular value of the Jacobian with unit columns counts as zero below this."""

_ACCEPTED_ERROR = 1e-4
_POLISHED_ERROR = 1e-8
_RESTARTS = 16
_UNDEFINED = 1e150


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
        root = abs(triangle.item(0))
        defined = root < _UNDEFINED and np.isfinite(triangle).all()
        return Point(theta, triangle, root**2 if defined else np.inf)

    def clip(self, theta: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(theta, self.lower), self.upper)

    def movable(self, point: Point) -> np.ndarray:
        """False for a parameter that the gradient presses against its bound."""
        slope = point.triangle[0, 0] * point.triangle[0, 1:]
        return np.where(slope > 0, point.theta > self.lower, point.theta < self.upper)

    def rounding(self, point: Point) -> float:
        """How far rounding the data and θ can move the vector of residuals."""
        return 2e-15 * (self.size + np.abs(point.theta) @ column_lengths(point.jacobian, 0.0))


def column_lengths(matrix: np.ndarray, empty: float = 1.0) -> np.ndarray:
    """The norm of each column, without underflow, and `empty` for a column of zeros."""
    lengths = np.hypot.reduce(matrix, axis=-2)
    return np.where(lengths > 1e-290, lengths, empty)


class Tangent:
    """The singular value decomposition of a Jacobian with unit columns."""

    def __init__(self, jacobian: np.ndarray) -> None:
        self.lengths = column_lengths(jacobian)
        left, self.singular, self.right = np.linalg.svd(jacobian / self.lengths, False)
        self.rank = int(np.count_nonzero(self.singular > RANK_TOLERANCE))
        self.basis = left[:, : self.rank]

    @property
    def whitener(self) -> np.ndarray:
        """W with Jacobian · W = basis."""
        return self.right[: self.rank].T / self.singular[: self.rank] / self.lengths[:, None]

    def involved(self, rank: int, share: float) -> np.ndarray:
        """Which parameters have more than this share in the directions beyond the first `rank`."""
        return np.linalg.norm(self.right[rank:], axis=0) > share


class Outcome(NamedTuple):
    """How a fit ended. `error` is the Gauss-Newton step in standard errors.

    `undetermined` marks the parameters in a direction along which the fit does not change.
    """

    point: Point
    status: Status
    error: float
    rank: int
    undetermined: np.ndarray


class _Displaced:
    """The problem as a function of the displacement of the `free` parameters, in `unit`s."""

    def __init__(self, problem: Problem, start: Point, free: np.ndarray) -> None:
        self.problem, self.origin, self.best, self.last = problem, start.theta, start, start
        self.free, self.root = np.flatnonzero(free), start.loss**0.5
        self.zero = np.zeros(len(self.free))
        self.key = self.zero.tobytes()
        self.unit = np.ones(len(self.free))

    def _visit(self, shift: np.ndarray) -> Point:
        if (key := shift.tobytes()) != self.key:
            theta = self.origin.copy()
            theta[self.free] += shift * self.unit
            self.key, self.last = key, self.problem.at(theta)
            if self.last.loss < self.best.loss:
                self.best = self.last
        return self.last

    def residuals(self, shift: np.ndarray) -> np.ndarray:
        point = self._visit(shift)
        if point.loss == np.inf:
            return np.full(len(point.triangle), 1e50)
        return point.triangle[:, 0] / self.root

    def jacobian(self, shift: np.ndarray) -> np.ndarray:
        return self._visit(shift).jacobian[:, self.free] * (self.unit / self.root)


def _marquardt(problem: Problem, start: Point, free: np.ndarray, aim: float, budget: int) -> Point:
    if not free.any() or start.loss == 0:
        return start
    moved = _Displaced(problem, start, free)
    optimize.leastsq(
        moved.residuals,
        moved.zero,
        Dfun=moved.jacobian,
        full_output=True,
        ftol=aim,
        xtol=1e-15,
        maxfev=budget,
        factor=1.0,
    )
    return moved.best


def _reflective(problem: Problem, start: Point, free: np.ndarray, aim: float, budget: int) -> Point:
    if not free.any() or start.loss == 0:
        return start
    moved = _Displaced(problem, start, free)
    # A parameter with next to no effect here would otherwise leap by orders of magnitude.
    by_effect = moved.root / column_lengths(start.jacobian, 1e-290)
    moved.unit = np.minimum(by_effect, np.where(start.theta, np.abs(start.theta), 1.0))[free]
    box = [(end - start.theta)[free] / moved.unit for end in (problem.lower, problem.upper)]
    optimize.least_squares(
        moved.residuals, moved.zero, moved.jacobian, box, "trf", aim, 1e-15, None, max_nfev=budget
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
    problem: Problem, start: Point, free: np.ndarray, aim: float = 1e-15, budget: int = 200
) -> Point:
    """Minimise over the `free` parameters within the bounds, until the relative gain is `aim`."""
    if np.isinf(problem.lower).all() and np.isinf(problem.upper).all():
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
        free = problem.movable(point)
        tangent = Tangent(point.jacobian[:, free])
        pull, whitener = point.triangle[:, 0] @ tangent.basis, tangent.whitener
        error = float(pull @ pull) ** 0.5 / unit
        if best is not None and error >= best.error:
            break
        theta = point.theta.copy()
        theta[free] -= whitener @ pull
        trial = problem.at(problem.clip(theta))
        stretch = np.hypot.reduce(trial.jacobian[:, free] @ whitener)
        settled = error <= _ACCEPTED_ERROR and (np.abs(stretch - 1) < 0.02).all()
        whole = tangent if free.all() else Tangent(point.jacobian)
        status = Status.CONVERGED if settled else Status.STALLED
        best = Outcome(point, status, error, whole.rank, whole.involved(whole.rank, 1e-6))
        if error < _POLISHED_ERROR or trial.loss > ceiling:
            break
        point = trial
    assert best is not None
    return best


def _other_starts(problem: Problem, start: np.ndarray) -> list[Point]:
    """The start with each parameter rescaled at random, by up to eight orders of magnitude."""
    spread = np.geomspace(1, 8, _RESTARTS)[:, None]
    factors = 10 ** (spread * np.random.default_rng(0).uniform(-1, 1, (_RESTARTS, len(start))))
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
    tangent, usual = Tangent(point.jacobian), [Tangent(other.jacobian) for other in others]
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
    for index, other in enumerate(others[: 1 + budget // 100]):
        near = _reflective(problem, other, free, 1e-10, budget // 2) if index == 0 else other
        outcome = _examine(problem, descend(problem, near, free, budget=100))
        gain = (best.point.loss - outcome.point.loss) / max(best.point.loss, 1e-300)
        if gain > -1e-9 and succeeded(outcome):
            return outcome
        if gain > 1e-4 / problem.observations:
            best = outcome
    last = _examine(problem, descend(problem, best.point, free, budget=budget))
    return last if succeeded(last) else _failure(problem, last, others)
