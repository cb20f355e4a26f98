"""Linear, logistic, Poisson and log-density models."""

from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import PositiveFloat, PositiveInt, model_validator

from calming.experiments.base import Arrays
from calming.experiments.sls import Sls
from calming.models import designs, noise
from calming.models.glm import GeneralisedLinear, LogDensity
from calming.models.sls import Expected

_TABLE_ROWS = {"diabetes": 442, "breast_cancer": 569}


class Glm(Sls):
    """n observations, spread evenly over the rows of a design."""

    n: PositiveInt
    family: Literal["gaussian", "bernoulli", "poisson", "log-density"]
    coefficients: tuple[float, ...]
    """The true parameter, whose length is p."""
    design: Literal["uniform", "cosine", "groups", "diabetes", "breast_cancer"] = "uniform"
    """`groups` has one row for each parameter. The last two are scikit-learn's tables."""
    rows: PositiveInt = 50
    """The distinct rows of a uniform or cosine design."""
    misfit: float = 0.0
    """The size of a term in the true predictor that the model lacks."""
    law: noise.Law = "gaussian"
    spread: PositiveFloat = 1.0
    """The law of a linear model's errors, and the ratio of their last deviation to the first."""

    @property
    def distinct_rows(self) -> int:
        return {"groups": len(self.coefficients), **_TABLE_ROWS}.get(self.design, self.rows)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        p, rows = len(self.coefficients), self.distinct_rows
        if not 0 < p <= rows:
            raise ValueError(f"coefficients: needs between 1 and {rows} of them, as there are rows")
        if self.target >= p:
            raise ValueError(f"target: must be less than the {p} coefficients")
        if self.family != "log-density" and self.n % rows:
            raise ValueError(f"n: must be a multiple of the design's {rows} rows, not {self.n}")
        if self.family != "gaussian" and (self.law != "gaussian" or self.spread != 1):
            raise ValueError("law and spread: apply to the gaussian family only")
        return self

    def _design(self, p: int) -> np.ndarray:
        if self.design == "uniform":
            return designs.uniform(np.random.default_rng(self.seed), self.rows, p)
        if self.design == "cosine":
            return designs.cosine(self.rows, p)
        if self.design == "groups":
            return np.eye(p)
        from sklearn import datasets

        return designs.standardised(getattr(datasets, f"load_{self.design}")().data, p)

    @cached_property
    def model(self) -> GeneralisedLinear | LogDensity:
        p = len(self.coefficients)
        # A density is normalised, so it has no intercept.
        design = self._design(p + 1)[:, 1:] if self.family == "log-density" else self._design(p)
        predictor = design @ self.guess + self.misfit * np.cos(2 * design[:, -1])
        if self.family == "log-density":
            return LogDensity(design, predictor, self.n)
        deviation = noise.deviations(1.0, self.spread, len(design))
        repeats = self.n // len(design)
        return GeneralisedLinear(self.family, design, predictor, repeats, self.law, deviation)

    @property
    def guess(self) -> np.ndarray:
        return np.array(self.coefficients)

    @property
    def unpenalised(self) -> Expected:
        return self.model.expected

    @property
    def score_covariance(self) -> np.ndarray:
        return self.model.score_covariance

    def generate(self, rng: np.random.Generator, count: int) -> Arrays:
        return {"score": self.model.score(self.model.draw(rng, count))}

    def outcomes(self) -> Arrays:
        """Every combination of the numbers of successes in the rows of a small logistic model."""
        from scipy.special import gammaln

        model, rows = self.model, self.distinct_rows
        trials = self.n // rows
        if self.family != "bernoulli" or rows * np.log10(trials + 1) > 5:
            raise ValueError("replicates: 0 needs the bernoulli family and at most 10⁵ outcomes")
        assert isinstance(model, GeneralisedLinear)
        successes = np.indices((trials + 1,) * rows).reshape(rows, -1).T
        failures = trials - successes
        ways = gammaln(trials + 1) - gammaln(successes + 1) - gammaln(failures + 1)
        log_mass = ways + successes * np.log(model.mean) + failures * np.log1p(-model.mean)
        return {"score": model.score(successes), "probability": np.exp(log_mass.sum(axis=1))}

    def working_bytes(self) -> int:
        return 8 * self.distinct_rows * (8192 + len(self.coefficients))
