"""The errors of the expansions as the dimension grows with the sample (Sections 2.4, 3.2.2, 4.3).

A cell is one dimension, simulated at several sample sizes. No design's cost grows with n: each
has repeated rows or a sufficient statistic.
"""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from calming.experiments.base import Arrays, Experiment
from calming.experiments.glm import Glm
from calming.experiments.regression import Regression
from calming.solvers.solution import Status
from calming.theory.information import power


class Errors(NamedTuple):
    """For each replicate, a remainder over the root mean square of its leading term."""

    full: np.ndarray
    """Of the Fisher expansion, for all parameters in the metric of the information."""
    coordinate: np.ndarray
    """Of the Fisher expansion, for the first parameter."""
    wilks: np.ndarray
    """Of the profile Wilks statistic, in units of its limit χ² law."""
    status: np.ndarray | None = None
    """The solver's, where there is no closed form."""


class Growing(Experiment):
    """One dimension at several sample sizes. A failed fit has an infinite error."""

    dimension: int = Field(ge=2)
    sizes: tuple[PositiveInt, ...] = Field(min_length=2)
    tolerance: PositiveFloat = 0.01
    """The median error that defines the critical sample size."""

    @abstractmethod
    def draw(self, n: int, rng: np.random.Generator, count: int) -> np.ndarray:
        """A sufficient statistic for each replicate."""

    @abstractmethod
    def errors(self, n: int, statistic: np.ndarray) -> Errors: ...

    @model_validator(mode="after")
    def _increasing(self) -> Self:
        if list(self.sizes) != sorted(set(self.sizes)):
            raise ValueError("sizes: must increase")
        return self

    def generate(self, rng: np.random.Generator, count: int) -> Arrays:
        return {"statistic": np.stack([self.draw(n, rng, count) for n in self.sizes], axis=1)}

    def fit(self, data: Arrays) -> Arrays:
        """Each of `Errors`, with a column for each sample size."""
        found = [self.errors(n, data["statistic"][:, i]) for i, n in enumerate(self.sizes)]
        fits = {
            name: np.stack(columns, axis=1)
            for name, columns in zip(Errors._fields, zip(*found, strict=True), strict=True)
            if columns[0] is not None
        }
        failed = fits.get("status", Status.CONVERGED) != Status.CONVERGED
        for name in Errors._fields[:3]:
            fits[name] = np.where(failed | np.isnan(fits[name]), np.inf, fits[name])
        return fits

    def replicate_bytes(self) -> int:
        return 8 * len(self.sizes) * (self.dimension + 8)


class GrowingLikelihood(Growing):
    """The dimension is the number p of parameters."""


class GrowingRegression(Growing):
    """The dimension is the size q of the image space, and σ = 1."""


def _monotone_root(step: Callable[[np.ndarray], np.ndarray], start: np.ndarray) -> np.ndarray:
    """Newton's iteration from the side on which it cannot overshoot; NaN if it does not end."""
    root = start
    for _ in range(100):
        change = step(root)
        root = root - change
        moving = np.abs(change) > 1e-13 * np.abs(root)
        if not moving.any():
            break
    return np.where(moving, np.nan, root)


class ContingencyTable(GrowingLikelihood):
    """Poisson counts with log-mean a + β·z on the cells z ∈ {±1}^(p−1), and a = β = 0.

    The expected total is n, so F = nI and τ₃ = √(2/n) at v*, whatever p. The estimate has
    tanh β̃ⱼ = Sⱼ/N and ã = log(N/n) − Σ log cosh β̃ⱼ, for the total N and the contrasts Sⱼ. The sum
    biases ã by p/(2√n) standard errors.
    """

    def draw(self, n: int, rng: np.random.Generator, count: int) -> np.ndarray:
        total = rng.poisson(n, (count, 1))
        return np.hstack([total, 2 * rng.binomial(total, 0.5, (count, self.dimension - 1)) - total])

    def errors(self, n: int, statistic: np.ndarray) -> Errors:
        total, contrasts = statistic[:, :1].astype(float), statistic[:, 1:].astype(float)

        def log_cosh(mean: np.ndarray) -> np.ndarray:
            return -np.log1p(-((contrasts / mean) ** 2)).sum(axis=1, keepdims=True) / 2

        def step(mean: np.ndarray) -> np.ndarray:
            """With a = 0 the fitted total μ solves log(μ/n) = Σ log cosh βⱼ, tanh βⱼ = Sⱼ/μ."""
            slope = 1 + (contrasts**2 / (mean**2 - contrasts**2)).sum(axis=1, keepdims=True)
            return mean * (np.log(mean / n) - log_cosh(mean)) / slope

        with np.errstate(divide="ignore", invalid="ignore"):
            slopes = np.arctanh(contrasts / total)
            intercept = np.log(total / n) - log_cosh(total)
            least = (1 + 1e-9) * np.abs(contrasts).max(axis=1, keepdims=True)
            held = _monotone_root(step, np.maximum(n, least))
            gain = (contrasts * (slopes - np.arctanh(contrasts / held))).sum(axis=1, keepdims=True)
            wilks = 2 * (total * intercept + gain + held - total)
            remainder = np.hstack([n * intercept - (total - n), n * slopes - contrasts]) / n**0.5
        return Errors(
            np.linalg.norm(remainder, axis=1) / self.dimension**0.5,
            np.abs(remainder[:, 0]),
            np.abs(wilks - (total - n) ** 2 / n)[:, 0],
        )


class _WellSpecified(Glm):
    @cached_property
    def centre(self) -> np.ndarray:
        return self.guess


class Logistic(GrowingLikelihood):
    """Logistic regression on 4p random rows, with one slope of 1 and the intercept 0 as target."""

    @model_validator(mode="after")
    def _whole_repeats(self) -> Self:
        if any(n % (4 * self.dimension) for n in self.sizes):
            raise ValueError(f"sizes: must be multiples of the {4 * self.dimension} rows")
        return self

    @cached_property
    def models(self) -> dict[int, Glm]:
        coefficients, rows = (0.0, 1.0, *[0.0] * (self.dimension - 2)), 4 * self.dimension
        return {
            n: _WellSpecified(
                n=n,
                family="bernoulli",
                coefficients=coefficients,
                rows=rows,
                target=1,
                seed=self.seed,
            )
            for n in self.sizes
        }

    def draw(self, n: int, rng: np.random.Generator, count: int) -> np.ndarray:
        return self.models[n].generate(rng, count)["score"]

    def errors(self, n: int, statistic: np.ndarray) -> Errors:
        model = self.models[n]
        fits, covariance = model.fit({"score": statistic}), np.linalg.inv(model.information)
        leading, deviation = statistic @ covariance, covariance[0, 0] ** 0.5
        remainder = fits["estimate"] - model.centre - leading
        wilks = 2 * (fits["value"] - fits["held_value"])
        return Errors(
            np.linalg.norm(remainder @ power(model.information, 0.5), axis=1) / self.dimension**0.5,
            np.abs(remainder[:, 0]) / deviation,
            np.abs(wilks - (leading[:, 0] / deviation) ** 2),
            np.maximum(fits["status"], fits["held_status"]),
        )

    def working_bytes(self) -> int:
        return sum(model.working_bytes() for model in self.models.values())


class Paraboloid(GrowingRegression):
    """M(θ) = √n·(θ₁ + ‖θ′‖²/2, θ′) for θ = (θ₁, θ′) ∈ ℝ^q and θ* = 0, so N ≍ n whatever q.

    M is onto, so M(θ̃) = Z = (e, e′), and √n·θ̃₁ = e − ‖e′‖²/(2√n). Only e and ‖e′‖ matter.
    """

    def draw(self, n: int, rng: np.random.Generator, count: int) -> np.ndarray:
        rest = np.sqrt(rng.chisquare(self.dimension - 1, count))
        return np.column_stack([rng.standard_normal(count), rest])

    def errors(self, n: int, statistic: np.ndarray) -> Errors:
        (first, rest), bend = statistic.T, n**-0.5 / 2

        def step(radius: np.ndarray) -> np.ndarray:
            """With θ₁ = 0, the best √n·‖θ′‖ is the positive root of a cubic."""
            linear = 1 - 2 * bend * first
            return (2 * bend**2 * radius**3 + linear * radius - rest) / (
                6 * bend**2 * radius**2 + linear
            )

        radius = _monotone_root(step, np.maximum(rest, np.sqrt(np.abs(first) / bend)))
        wilks = (first - bend * radius**2) ** 2 + (rest - radius) ** 2
        remainder = bend * rest**2
        return Errors(remainder / self.dimension**0.5, remainder, np.abs(wilks - first**2))

    def replicate_bytes(self) -> int:
        return 64 * len(self.sizes)


class Decay(GrowingRegression):
    """2 exp(−x) at `points` points, smoothed to q cosine coefficients. θ has two entries."""

    points: PositiveInt = 64

    @model_validator(mode="after")
    def _whole_repeats(self) -> Self:
        if any(n % self.points for n in self.sizes) or self.dimension > self.points:
            raise ValueError("points: must divide all sizes, and be at least the dimension")
        return self

    @cached_property
    def models(self) -> dict[int, Regression]:
        return {
            n: Regression(
                n=n,
                function="decay",
                theta=(2.0, 1.0),
                points=self.points,
                smoother="basis",
                q=self.dimension,
            )
            for n in self.sizes
        }

    def draw(self, n: int, rng: np.random.Generator, count: int) -> np.ndarray:
        return self.models[n].generate(rng, count)["score"]

    def errors(self, n: int, statistic: np.ndarray) -> Errors:
        model = self.models[n]
        fits, information = model.fit({"score": statistic}), model.information
        leading, _ = information.solve(0 * model.truth, statistic)
        gram = information.jacobian.T @ information.jacobian
        remainder = fits["estimate"] - model.truth - leading
        residuals = model.mean_response + statistic - model.images(fits["estimate"])
        wilks = (statistic**2 - residuals**2).sum(axis=1)
        return Errors(
            np.linalg.norm(remainder @ power(gram, 0.5), axis=1) / len(gram) ** 0.5,
            np.abs(remainder[:, 0]) / np.linalg.inv(gram)[0, 0] ** 0.5,
            np.abs(wilks - (leading @ gram * leading).sum(axis=1)) / len(gram),
            fits["status"],
        )

    def working_bytes(self) -> int:
        return sum(model.working_bytes() for model in self.models.values())
