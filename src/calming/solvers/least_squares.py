"""One robust least-squares fit: descend, judge the result, and try again if it is bad."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from calming.solvers.compressed import RANK_TOLERANCE, Point, Problem, Tangent, column_lengths
from calming.solvers.descent import descend, descend_in_logarithms, reflective
from calming.solvers.kinks import climb_kink
from calming.solvers.newton import Local, Rules
from calming.solvers.solution import Status

_ACCEPTED_ERROR = 1e-4
_POLISHED_ERROR = 3e-7
_RESTARTS = 16
_OVERLOOKED = 1e-3
"""About the share of saddles that pass for minima, as the search for a way down ends early."""


class Outcome(NamedTuple):
    """How a fit ended. `error` is the Gauss-Newton step in standard errors.

    `undetermined` marks the parameters in a direction along which the fit does not change.
    After a failure, `beyond` is a better minimum on another branch of the model, if one was met.
    """

    point: Point
    status: Status
    error: float
    tangent: Tangent
    undetermined: np.ndarray
    beyond: np.ndarray | None = None

    @property
    def rank(self) -> int:
        return self.tangent.rank


def _outcome(point: Point, status: Status, error: float, tangent: Tangent) -> Outcome:
    return Outcome(point, status, error, tangent, tangent.involved(tangent.rank, 1e-6))


def _unit(problem: Problem, point: Point) -> float:
    """The noise, or more where rounding would hide the accepted error."""
    noise = (point.loss / problem.observations) ** 0.5
    return max(noise + problem.rounding(point) / _ACCEPTED_ERROR, 1e-300)


def _polish(problem: Problem, point: Point) -> Outcome:
    """Polish by Gauss-Newton steps, which resolve what the loss cannot, and judge the result.

    A minimum needs a short step along which the Jacobian stays put. Where the infimum lies at
    infinity, the step may be short in standard errors, but it changes the Jacobian by a factor.
    """
    unit = _unit(problem, point)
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
        best = _outcome(point, status, error, whole)
        if not _POLISHED_ERROR < error < 0.1 or trial.loss > ceiling:
            break
        point = trial
    assert best is not None
    return best


def _examine(problem: Problem, point: Point) -> Outcome:
    """Polish the end of a descent, and go on with one that a kink has stopped."""

    def expand(theta: np.ndarray) -> Local:
        _, triangle, loss = problem.at(theta)
        products = triangle.T @ triangle
        return Local(-loss / 2, -products[0, 1:], products[1:, 1:])

    outcome = _polish(problem, point)
    if outcome.status == Status.CONVERGED:
        return outcome
    theta, unit = outcome.point.theta, _unit(problem, outcome.point)
    found = climb_kink(expand, theta, Rules(theta, problem.lower, problem.upper, unit, 0.0, 0))
    if found is None:
        return outcome
    point = problem.at(found.estimate)
    if not found.converged:
        return _polish(problem, point)
    return _outcome(point, found.status, found.error, Tangent(point.jacobian))


def _may_be_symmetric(problem: Problem, start: Point, outcome: Outcome) -> bool:
    """Whether the way from the start could have kept to a subspace, as it must to end on a saddle.

    Steps keep any affine symmetry of the start and the data. So does the information at both ends,
    and the way then has no part along one of their common axes, unless those are ambiguous.
    """
    tangent, end = outcome.tangent, outcome.point
    if not tangent.rank:
        return False
    _, ratios, axes, failed = lapack.dgesdd(start.jacobian.dot(tangent.whitener))
    way = axes.dot(end.jacobian.dot(end.theta - start.theta).dot(tangent.basis))
    distinct = (ratios[:-1] - ratios[1:] > 1e-4 * ratios[0]).all()
    return failed or not (distinct and abs(way).min() > 0.01 * _unit(problem, end))


def _beside_saddle(problem: Problem, outcome: Outcome) -> Point | None:
    """A point nearby in a direction along which the loss curves down, if there is one.

    In standard errors the Hessian is I − S, and Gauss-Newton steps do not see S. Lanczos's method
    seeks an eigenvalue of S above 1 by differences of gradients, and needs few if S is small.
    """
    point, tangent = outcome.point, outcome.tangent
    whitener = tangent.whitener
    if problem.bounded and not (free := problem.movable(point)).all():
        whitener = np.eye(len(free))[:, free] @ Tangent(point.jacobian[:, free]).whitener
    unit, rank = _unit(problem, point), whitener.shape[1]
    slope, reach = point.triangle[:, 0].dot(point.jacobian), _ACCEPTED_ERROR * unit
    reach += 100 * problem.rounding(point)
    axes, images = np.zeros((2, rank, rank))
    rest, share = np.sin(np.arange(1.0, rank + 1) ** 2), 1.0
    for k in range(rank):
        axes[k] = rest / math.hypot(*rest.tolist())
        near = problem.at(point.theta + whitener.dot(reach * axes[k]))
        if near.loss == np.inf:
            return None
        images[k] = axes[k] - (near.triangle[:, 0].dot(near.jacobian) - slope).dot(whitener) / reach
        rest = images[k] - axes.dot(images[k]).dot(axes)
        values, vectors, _ = lapack.dsyev(axes[: k + 1].dot(images[: k + 1].T))
        if values[-1] > 1:
            way = unit / 100 * whitener.dot(vectors[:, -1].dot(axes[: k + 1]))
            inside = (problem.clip(point.theta + way) == point.theta + way).all()
            return problem.at(problem.clip(point.theta + (way if inside else -way)))
        # This bounds the share of the first axis in any direction that curves down.
        share *= math.hypot(*rest.tolist())
        if share < _OVERLOOKED * math.prod((1 - values).tolist()):
            break
    return None


def _other_starts(problem: Problem, start: np.ndarray) -> list[Point]:
    """The start with each parameter rescaled at random, by up to eight orders of magnitude.

    Two absurd ones come last, so that no plateau is wide enough to hold them all.
    """
    spread = np.geomspace(1, 8, _RESTARTS)[:, None]
    factors = 10 ** (spread * np.random.default_rng(0).uniform(-1, 1, (_RESTARTS, len(start))))
    factors = np.vstack([factors, np.outer([1e-50, 1e50], np.ones(len(start)))])
    points = (problem.at(problem.clip(row)) for row in np.where(start, start, 1.0) * factors)
    return [point for point in points if point.loss < np.inf]


def _along_valley(problem: Problem, outcome: Outcome) -> Outcome | None:
    """The minimum, if going on in the logarithms of up to three parameters reaches one.

    They are those whose size is least certain.
    """
    theta, tangent = outcome.point.theta, Tangent(outcome.point.jacobian)
    spread = np.hypot.reduce(tangent.right.T / tangent.singular.clip(RANK_TOLERANCE), axis=1)
    doubt = np.where(theta, spread / (tangent.lengths * np.abs(theta)), 0.0)
    logged = np.zeros(len(theta), bool)
    for j in np.argsort(-doubt)[: min(3, np.count_nonzero(theta))]:
        logged[j] = True
        found = _examine(problem, descend_in_logarithms(problem, outcome.point, logged, 100))
        if found.status == Status.CONVERGED and found.rank == len(theta):
            return found
    return None


def _mirror_images(problem: Problem, start: Point, failure: Outcome) -> Iterator[Outcome]:
    """Start again from the far side of infinity, with the runaway parameters' signs reversed."""
    theta, free = failure.point.theta, np.ones(len(start.theta), bool)
    for way_out in (0.5, 0.25, 0.0):
        size = np.abs(theta) ** way_out * np.abs(np.where(start.theta, start.theta, 1)) ** (
            1 - way_out
        )
        image = np.where(failure.undetermined, -np.sign(theta) * size, theta)
        if (point := problem.at(problem.clip(image))).loss < np.inf:
            yield _examine(problem, descend(problem, point, free, budget=100))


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


def _search(problem: Problem, start: Point) -> Outcome:
    """Descend, and try harder for as long as the result is bad."""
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

    def gain_of(outcome: Outcome) -> float:
        return (best.point.loss - outcome.point.loss) / max(best.point.loss, 1e-300)

    if succeeded(best):
        return best
    if found := _along_valley(problem, best):
        return found
    # Through infinity lies another branch, such as growth for decay. It is worth leaving the
    # start's branch only if the data reject that one, by four standard errors.
    decisive = 16 / (16 + max(problem.observations - p, 0))
    beyond = None
    for index, other in enumerate(others[: 1 + min(budget // 100, _RESTARTS)]):
        near = reflective(problem, other, free, 1e-10, budget // 2) if index == 0 else other
        outcome = _examine(problem, descend(problem, near, free, budget=100))
        gain = gain_of(outcome)
        crossed = (best.point.theta / start.theta > 100) & (outcome.point.theta / start.theta < 0)
        if crossed.any() and gain < decisive:
            beyond = outcome.point.theta if gain > 0 and succeeded(outcome) else beyond
            continue
        if gain > -1e-9 and succeeded(outcome):
            return outcome
        if gain > 1e-4 / problem.observations:
            best = outcome
    best = _examine(problem, descend(problem, best.point, free, budget=budget))
    if succeeded(best):
        return best
    if found := _along_valley(problem, best):
        return found
    best = _failure(problem, best, others)
    if best.status == Status.NO_FINITE_MAXIMISER:
        for outcome in _mirror_images(problem, start, best):
            if (gain := gain_of(outcome)) > 0 and succeeded(outcome):
                return outcome if gain >= decisive else best._replace(beyond=outcome.point.theta)
    return best._replace(beyond=beyond)


@np.errstate(all="ignore")
def least_squares(problem: Problem, start: Point) -> Outcome:
    """Minimise from a start with a finite loss."""
    outcome = _search(problem, start)
    while outcome.status == Status.CONVERGED and _may_be_symmetric(problem, start, outcome):
        beside = _beside_saddle(problem, outcome)
        if beside is None or beside.loss == np.inf:
            break
        again = _search(problem, beside)
        if again.point.loss >= outcome.point.loss - 1e-6 * _unit(problem, outcome.point) ** 2:
            break
        start, outcome = beside, again
    return outcome
