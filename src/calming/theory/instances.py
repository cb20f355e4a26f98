"""Instances of a statement as points of the cube [−1, 1]ᵏ, and a search for the worst of them."""

from collections.abc import Callable
from math import prod

import numpy as np

_POPULATION = 24


class Coordinates:
    """Hands out successive columns of `points` as numbers, vectors and matrices, one to a row.

    Ranges are closed and bounded: a search can reach their ends, but cannot make a matrix so
    ill-conditioned that rounding passes for a violation.
    """

    def __init__(self, points: np.ndarray) -> None:
        self._points = points
        self.used = 0

    def uniform(self, low: float, high: float, *shape: int) -> np.ndarray:
        columns = self._points[:, self.used : self.used + prod(shape)]
        self.used += prod(shape)
        return low + (high - low) * (columns.reshape(len(columns), *shape) + 1) / 2

    def scale(self, low: float, high: float, *shape: int) -> np.ndarray:
        """Positive numbers, uniform in their logarithm."""
        return np.exp(self.uniform(np.log(low), np.log(high), *shape))

    def direction(self, p: int) -> np.ndarray:
        vectors = self.uniform(-1, 1, p)
        vectors[~vectors.any(axis=1), 0] = 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def ball(self, p: int) -> np.ndarray:
        """Vectors of length at most 1."""
        return self.uniform(0, 1, 1) * self.direction(p)

    def rotation(self, p: int) -> np.ndarray:
        """The Cayley transform of a skew-symmetric matrix."""
        upper = np.zeros((len(self._points), p, p))
        upper[:, *np.triu_indices(p, 1)] = self.uniform(-1, 1, p * (p - 1) // 2)
        return np.linalg.solve(np.eye(p) + upper - upper.mT, np.eye(p) - upper + upper.mT)

    def definite(self, p: int, low: float, high: float) -> np.ndarray:
        """Symmetric matrices with eigenvalues between `low` and `high`."""
        axes = self.rotation(p)
        return axes * self.scale(low, high, 1, p) @ axes.mT


def worst_points(
    scores: Callable[[np.ndarray], np.ndarray],
    sample: np.ndarray,
    rounds: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Points near a local maximum of each of several scores, starting from the best of a sample.

    `scores` maps points to a row for each score, with −∞ where a point is not admissible. Each
    score has its own population under differential evolution, and all share one call a round.
    """
    start = scores(sample)
    # An identity, or a score without admissible points, has nothing to climb.
    (climbing,) = np.nonzero((start > -np.inf).any(axis=1))
    if not climbing.size:
        return sample[:0]
    ranks = np.argsort(-start[climbing], axis=1, kind="stable")[:, :_POPULATION]
    points, values = sample[ranks], start[climbing[:, None], ranks]
    own = np.arange(climbing.size)
    for _ in range(rounds):
        best = points[own, values.argmax(axis=1)][:, None]
        first, second = (points[:, rng.permutation(_POPULATION)] for _ in range(2))
        step = rng.uniform(0.4, 1.0, (*values.shape, 1)) * (best - points + first - second)
        # A jolt in about one coordinate of a trial keeps a population from collapsing early.
        jolted = rng.random(points.shape) < 0.7 / sample.shape[1]
        step += jolted * rng.standard_normal(points.shape) * 10 ** rng.uniform(-3, 0, points.shape)
        trials = np.clip(points + step, -1, 1)
        found = scores(trials.reshape(-1, sample.shape[1]))
        found = found.reshape(-1, *values.shape)[climbing, own]
        better = found > values
        points[better], values[better] = trials[better], found[better]
    return points.reshape(-1, sample.shape[1])
