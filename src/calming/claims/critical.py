"""Critical dimension: how fast must n grow with the dimension for an expansion to be accurate?

The critical sample size n*(p) is where the median error falls to a fixed tolerance. If it grows
like p^γ, the error vanishes just when p^γ ≪ n, and γ is what the paper's conditions bound.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import nan

import numpy as np

from calming.claims.findings import Finding, Row, Table
from calming.claims.registry import claim
from calming.claims.verdicts import Judge, mean_and_error
from calming.experiments.base import Run
from calming.experiments.critical import (
    Decay,
    Growing,
    GrowingLikelihood,
    GrowingRegression,
    Paraboloid,
)
from calming.theory.rates import Slope, log_slope

MARGIN = 0.5
"""The stated exponents are whole numbers, so an interval within this of one singles it out."""


def sharpness(exponent: Slope, stated: float) -> str:
    """What a measured exponent says about the condition p^stated ≪ n."""
    if stated - MARGIN < exponent.lower and exponent.upper < stated + MARGIN:
        return "sharp"
    if exponent.upper < stated - MARGIN:
        return "only sufficient"
    return "not sufficient" if exponent.lower > stated + MARGIN else "undecided"


def median_and_error(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median of each column, with the standard error from the order statistics around it."""
    reach = min(0.5, len(values) ** -0.5)
    low, median, high = np.quantile(values, [0.5 - reach, 0.5, 0.5 + reach], 0, method="nearest")
    return median, np.subtract(high, low, out=np.full_like(low, nan), where=np.isfinite(high)) / 4


def critical_size(
    sizes: Sequence[int], median: np.ndarray, error: np.ndarray, tolerance: float
) -> tuple[float, float]:
    """Where the median last crosses the tolerance, on log scales, with a standard error."""
    above = np.flatnonzero(median > tolerance)
    if not above.size or above[-1] == len(sizes) - 1 or np.isinf(median[above[-1]]):
        return nan, nan
    pair = slice(above[-1], above[-1] + 2)
    log_n, (before, after) = np.log(np.array(sizes[pair], float)), np.log(median[pair] / tolerance)
    weights = np.array([-after, before]) / (before - after)
    size = np.exp(weights @ log_n)
    spread = np.linalg.norm(weights * error[pair] / median[pair]) * np.ptp(log_n) / (before - after)
    return float(size), float(size * spread)


def _exponent(
    name: str, runs: Sequence[Run[Growing]], statistic: str, stated: float
) -> Iterator[Finding]:
    keys = {"claim": name, "statistic": statistic, "stated": stated}
    found = []
    for run in runs:
        model = run.experiment
        median, error = median_and_error(run.fits[statistic])
        size, spread = critical_size(model.sizes, median, error, model.tolerance)
        cell = keys | {"dimension": model.dimension, "tolerance": model.tolerance}
        yield Table(
            "critical-errors", cell | {"size": model.sizes, "error": median, "mc_se": error}
        )
        if np.isfinite(size):
            found.append((model.dimension, size, spread))
            yield Table("critical-sizes", cell | {"size": size, "mc_se": spread})

    exponent = log_slope(*np.transpose(found)) if len(found) > 1 else Slope(nan, nan, nan)
    errors = np.concatenate([run.fits[statistic].ravel() for run in runs])
    yield Table(
        "critical-exponents", keys | exponent._asdict() | {"reading": sharpness(exponent, stated)}
    )
    yield Judge(failed=np.isinf(errors)).measured(
        f"exponent, {statistic}",
        exponent.value,
        standard_error=(exponent.upper - exponent.lower) / (2 * 1.96),
        interval=(exponent.lower, exponent.upper),
        target=stated,
        replicates=errors.size,
    )


@claim("crit-2.4", GrowingLikelihood, sweep=True)
def fisher(runs: list[Run[GrowingLikelihood]]) -> Iterator[Finding]:
    yield from _exponent("crit-2.4", runs, "full", 1)
    yield from _exponent("crit-2.4", runs, "coordinate", 2)


@claim("crit-3.2.2", GrowingLikelihood, sweep=True)
def profile(runs: list[Run[GrowingLikelihood]]) -> Iterator[Finding]:
    yield from _exponent("crit-3.2.2", runs, "coordinate", 2)
    yield from _exponent("crit-3.2.2", runs, "wilks", 3)


@claim("crit-4.3", GrowingRegression, sweep=True)
def regression(runs: list[Run[GrowingRegression]]) -> Iterator[Finding]:
    """𝕡_𝒟 ≍ q. 𝕡_Q is bounded, except for all of a θ that grows with q: then 𝕡_Q ≍ q too."""
    growth = int(isinstance(runs[0].experiment, Paraboloid))
    for finding in _exponent("crit-4.3", runs, "full", 2 - growth):
        yield finding
        if growth and isinstance(finding, Row):
            # Taken literally, the condition is 𝕡_𝒟² ≪ n𝕡_Q².
            part = f"{finding.part}, literal"
            yield replace(finding, part=part, target=2.0 - 2 * growth, misprint=True)
    yield from _exponent("crit-4.3", runs, "coordinate", 2)
    yield from _exponent("crit-4.3", runs, "wilks", 3)


@claim("crit-4.3", Decay)
def effective_dimension(run: Run[Decay]) -> Iterator[Finding]:
    """𝕡_𝒟 = 𝔼‖𝒟ℱ⁻¹∇ζ‖², which the paper bounds by 4σ²q."""
    cell = run.experiment
    model = cell.models[cell.sizes[-1]]
    theta, eta = model.information.solve(0 * model.truth, run.data["statistic"][:, -1])
    squares = ((theta @ model.metric_tensor) ** 2).sum(axis=1) + (eta**2).sum(axis=1)
    mean, error = mean_and_error(squares / cell.dimension)
    yield Judge().measured("𝕡_𝒟/(σ²q)", mean, standard_error=error, target=4, replicates=len(eta))
