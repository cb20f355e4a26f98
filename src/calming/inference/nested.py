"""Likelihood ratio tests of a smaller model inside a fitted one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from calming.inference.arguments import by_parameter
from calming.inference.notes import listing, warn
from calming.inference.optimum import Optimum
from calming.solvers.least_squares import least_squares
from calming.solvers.solution import Status


class NestedTest(NamedTuple):
    """F on (`df`, `residual_df`) if σ is estimated; otherwise χ², and `residual_df` is ∞."""

    statistic: float
    df: int
    residual_df: float
    p_value: float


def _with_values(optimum: Optimum, values: Mapping[str, Any]) -> tuple[float, int]:
    """The least loss with these parameters fixed, and the rank that is left."""
    specification = optimum.specification
    problem, names = specification.problem, specification.named
    fixed = by_parameter(optimum.likelihood.mean.layout, values, np.nan, "The null hypothesis")
    free = np.isnan(fixed)
    if (outside := (fixed < problem.lower) | (fixed > problem.upper)).any():
        raise ValueError(f"The null value of {listing(names(outside))} is outside its bounds.")
    if (edge := (fixed == problem.lower) | (fixed == problem.upper)).any():
        warn([f"The null value of {listing(names(edge))} is a bound, so the test is conservative."])

    def compress(part: np.ndarray) -> np.ndarray:
        theta = fixed.copy()
        theta[free] = part
        return problem.compress(theta)[:, np.append(True, free)]

    smaller = replace(
        problem, compress=compress, lower=problem.lower[free], upper=problem.upper[free]
    )
    start = smaller.at(optimum.theta[free])
    if start.loss == np.inf:
        raise ValueError("The model is undefined at the null values, or rules out the data.")
    if not free.any():
        return start.loss, 0
    outcome = least_squares(smaller, start)
    if outcome.status != Status.CONVERGED and outcome.rank:
        raise ValueError("The fit at the null values failed. Fit that model, and pass its Fit.")
    if outcome.rank < optimum.outcome.rank - np.count_nonzero(~free):
        warn(
            ["Other parameters lose their effect under this null, so the p-value is only a guide."]
        )
    return outcome.point.loss, outcome.rank


def _of_smaller_fit(optimum: Optimum, null: Optimum) -> tuple[float, int]:
    null.require("test against")
    same = (
        null.likelihood.family is optimum.likelihood.family
        and np.array_equal(null.specification.y, optimum.specification.y)
        and np.array_equal(null.likelihood.weigh(1.0), optimum.likelihood.weigh(1.0))
    )
    if not same:
        raise ValueError("Both fits must have the same family, rows, response and sigma.")
    return null.outcome.point.loss, null.outcome.rank


def nested_test(optimum: Optimum, null: Optimum | Mapping[str, Any]) -> NestedTest:
    for each in (optimum, null) if isinstance(null, Optimum) else (optimum,):
        if each.likelihood.penalty is not None or each.likelihood.smoother is not None:
            raise ValueError("A likelihood ratio test needs fits without a penalty or a smoother.")
    if isinstance(null, Optimum):
        loss, rank = _of_smaller_fit(optimum, null)
    else:
        loss, rank = _with_values(optimum, null)
    df, gain = optimum.outcome.rank - rank, loss - optimum.outcome.point.loss
    if df < 1:
        raise ValueError("The null model must have fewer identified parameters than this fit.")
    if gain < -1e-6 * optimum.noise**2:
        raise ValueError(
            "The smaller model fits better, so it is not nested in this one, or this fit is only"
            " a local maximum."
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = float(np.maximum(gain, 0) / optimum.noise**2)
    if optimum.specification.known_noise:
        return NestedTest(statistic, df, np.inf, float(special.chdtrc(df, statistic)))
    p_value = float(special.fdtrc(df, optimum.df, statistic / df))
    return NestedTest(statistic / df, df, optimum.df, p_value)
