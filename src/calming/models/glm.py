"""Generalised linear models with the canonical link, and log-density models.

Each row of the design is observed `repeats` times. The sums over a row's observations are
sufficient, so the cost of a replicate does not grow with `repeats`.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from calming.models import noise
from calming.models.links import EXPONENTIAL, SOFTPLUS, SQUARE
from calming.models.sls import Expected
from calming.models.terms import LogPartition, Ridges

Family = Literal["gaussian", "bernoulli", "poisson"]
CUMULANTS = {"gaussian": SQUARE, "bernoulli": SOFTPLUS, "poisson": EXPONENTIAL}


@dataclass(frozen=True, eq=False)
class GeneralisedLinear:
    """L(v) = Σ Yᵢ xᵢ·v − φ(xᵢ·v), where 𝔼Yᵢ = φ′(predictorᵢ).

    The model is misspecified unless `predictor` is a combination of the design's columns. With
    the `gaussian` family it is least squares, under errors of any `law` and `deviation`.
    """

    family: Family
    design: np.ndarray
    predictor: np.ndarray
    repeats: int = 1
    law: noise.Law = "gaussian"
    deviation: np.ndarray | float = 1.0

    @cached_property
    def mean(self) -> np.ndarray:
        return CUMULANTS[self.family].derivative(1, self.predictor)

    @property
    def expected(self) -> Expected:
        cumulant = Ridges(CUMULANTS[self.family], self.design, float(self.repeats))
        return Expected(self.repeats * self.mean @ self.design, (cumulant,))

    @property
    def score_covariance(self) -> np.ndarray:
        variance = CUMULANTS[self.family].derivative(2, self.predictor) * self.deviation**2
        return self.repeats * self.design.T * variance @ self.design

    def score(self, sums: np.ndarray) -> np.ndarray:
        """A = Xᵀ(Y − 𝔼Y), from the sum of the responses in each row."""
        return (sums - self.repeats * self.mean) @ self.design

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """The sums of the responses, for `count` replicates."""
        shape = (count, len(self.design))
        if self.family == "bernoulli":
            return rng.binomial(self.repeats, self.mean, shape)
        if self.family == "poisson":
            return rng.poisson(self.repeats * self.mean, shape)
        errors = np.sqrt(self.repeats) * noise.draw(self.law, rng, shape, self.repeats)
        return self.repeats * self.mean + self.deviation * errors


@dataclass(frozen=True, eq=False)
class LogDensity:
    """`size` draws from the rows of the design, modelled with probabilities ∝ exp(xᵢ·v).

    Their true probabilities are proportional to exp(predictorᵢ).
    """

    design: np.ndarray
    predictor: np.ndarray
    size: int

    @cached_property
    def mass(self) -> np.ndarray:
        return np.exp(self.predictor - np.logaddexp.reduce(self.predictor))

    @property
    def expected(self) -> Expected:
        normaliser = LogPartition(self.design, float(self.size))
        return Expected(self.size * self.mass @ self.design, (normaliser,))

    @property
    def score_covariance(self) -> np.ndarray:
        centred = self.design - self.mass @ self.design
        return self.size * centred.T * self.mass @ centred

    def score(self, counts: np.ndarray) -> np.ndarray:
        return (counts - self.size * self.mass) @ self.design

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """How often each row is drawn, for `count` replicates."""
        return rng.multinomial(self.size, self.mass, count)
