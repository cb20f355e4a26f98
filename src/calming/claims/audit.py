"""Checks on the replicates themselves: are the fits right, and is Ω(x) as likely as assumed?"""

from typing import Any

import jax
import numpy as np

from calming.claims.findings import Hypothesis, at_most
from calming.claims.verdicts import FAMILY_LEVEL
from calming.experiments.base import Arrays
from calming.solvers.single import maximise
from calming.solvers.solution import Objective, Status
from calming.theory.bracket import Bracket
from calming.theory.deviation import binomial_interval, tail_bound
from calming.theory.information import power

_AUDITED = 4
_START_DISTANCE = 3.0
_AGREEMENT = 1e-5


def second_opinion(
    objective: Objective,
    responses: Any,
    shared: Any,
    fits: Arrays,
    information: np.ndarray,
    noise: float = 1.0,
) -> str:
    """Refit a few replicates with the single solver, from three standard errors away.

    Returns a doubt if it ends somewhere else without being worse off, and otherwise "".
    """
    rng = np.random.default_rng(0)
    root = power(information, 0.5) / noise
    converged = np.flatnonzero(fits["status"] == Status.CONVERGED)
    for i in rng.permutation(converged)[:_AUDITED]:
        estimate, value = fits["estimate"][i], fits["value"][i]
        away = rng.standard_normal(len(estimate))
        start = estimate + np.linalg.solve(root, _START_DISTANCE * away / np.linalg.norm(away))
        response = jax.tree.map(lambda array, i=i: array[i], responses)
        other = maximise(objective, start, response, shared, noise=noise)
        elsewhere = np.linalg.norm(root @ (other.estimate - estimate)) > _AGREEMENT
        if elsewhere and other.value > value + 1e-13 * abs(value):
            return f"another start found a higher maximum for replicate {i}"
    return ""


def share(
    event: np.ndarray, probability: np.ndarray | None, miss: float = 0.05
) -> tuple[float, tuple[float, float]]:
    """The probability of an event with its interval, which is a point for enumerated outcomes."""
    if probability is not None:
        exact = float(probability @ event)
        return exact, (exact, exact)
    return float(event.mean()), binomial_interval(int(event.sum()), event.size, miss)


def likely_enough(inside: np.ndarray, probability: np.ndarray | None, x: float) -> Hypothesis:
    """Condition (∇ζ) or (Sε) at the level x in use, which is all that the proofs need of it."""
    _, (lower, upper) = share(~inside, probability, FAMILY_LEVEL)
    outside = Bracket.of(lower) if lower == upper else Bracket(lower, upper)
    return at_most("P(not Ω(x)) ≤ 3e⁻ˣ", outside, tail_bound(x))
