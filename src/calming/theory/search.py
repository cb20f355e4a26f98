"""Lower bounds on suprema over a ball of points and a sphere of directions."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from calming.theory.bracket import Bracket

_BATCH = 128
_SAMPLING_ROUNDS = 4
_CLIMBING_ROUNDS = 40


def _normalised(pairs: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(pairs, axis=-1, keepdims=True)
    lengths[:, 0] = np.maximum(lengths[:, 0], 1)
    return pairs / lengths


def suprema(evaluate: Callable[[np.ndarray, np.ndarray], Any], dimension: int) -> np.ndarray:
    """The largest value found of each of several quantities, over ‖u‖ ≤ 1 and ‖z‖ = 1.

    `evaluate(u, z)` maps a batch, always of one size, to a column for each quantity. The search
    samples, then perturbs each quantity's best pair at many scales. It needs no derivatives, is
    seeded, and suits up to a few dozen dimensions.
    """
    rng = np.random.default_rng(0)
    shape = (_BATCH, 2, dimension)

    def trial(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pairs = _normalised(pairs)
        values = np.asarray(evaluate(pairs[:, 0], pairs[:, 1]))
        # Where a function is undefined it is not smooth, so no finite constant will do.
        return pairs, np.where(np.isnan(values), np.inf, values)

    pairs, values = trial(rng.standard_normal(shape))
    best, leaders = values.max(axis=0), pairs[values.argmax(axis=0)]
    for step in range(_SAMPLING_ROUNDS + _CLIMBING_ROUNDS):
        proposals = rng.standard_normal(shape)
        if step >= _SAMPLING_ROUNDS:
            finest = -1 - 4 * ((step - _SAMPLING_ROUNDS) / _CLIMBING_ROUNDS) ** 2
            scales = 10 ** rng.uniform(finest, 0.3, (_BATCH, 2, 1)) / np.sqrt(dimension)
            proposals = leaders[np.arange(_BATCH) % len(best)] + scales * proposals
        pairs, values = trial(proposals)
        improved = values.max(axis=0) > best
        leaders[improved] = pairs[values.argmax(axis=0)[improved]]
        best = np.maximum(best, values.max(axis=0))
    return best


def enclose(found: float, bound: float) -> Bracket:
    """The bracket from a search and an analytic bound, which is NaN where there is none."""
    if np.isnan(bound):
        return Bracket.searched(float(found))
    if found > bound * (1 + 1e-6) + 1e-12:
        raise AssertionError(f"a search found {found}, above the proved bound {bound}")
    if found >= bound * (1 - 1e-7):
        return Bracket.of(float(bound))
    return Bracket(float(found), float(bound))


def directional(function: Callable[[Any], Any], point: Any, direction: Any, order: int) -> Any:
    """The derivative of this order of t ↦ function(point + t·direction) at 0, by JAX."""
    if order == 0:
        return function(point)
    return jax.jvp(
        lambda v: directional(function, v, direction, order - 1), (point,), (direction,)
    )[1]
