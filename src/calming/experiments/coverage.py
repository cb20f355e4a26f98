"""The intervals of `calming.fit`, computed afresh on each simulated data set."""

from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field, FiniteFloat, PositiveFloat, PositiveInt, model_validator

from calming.experiments.base import Arrays, Experiment
from calming.inference.families import family_named
from calming.inference.fitting import fit
from calming.inference.formula import parse
from calming.inference.notes import unannounced

METHODS = ("wald", "wilks", "bootstrap")


class Intervals(Experiment):
    """A formula in x at n evenly spaced points. Every fit starts at the truth."""

    n: PositiveInt
    formula: str
    """The mean, such as "a*exp(-b*x)"."""
    truth: dict[str, FiniteFloat]
    span: tuple[FiniteFloat, FiniteFloat]
    family: Literal["gaussian", "bernoulli", "poisson"] = "gaussian"
    sigma: PositiveFloat = 1.0
    """Of Gaussian errors. The fits estimate it."""
    level: float = Field(0.95, gt=0, lt=1)
    resamples: PositiveInt = 399
    """The bootstrap's."""

    @model_validator(mode="after")
    def _names_match(self) -> Self:
        parse(self.formula).predictors(self.truth, ["x", "y"])
        return self

    @cached_property
    def x(self) -> np.ndarray:
        return np.linspace(*self.span, self.n)

    def generate(self, rng: np.random.Generator, count: int) -> Arrays:
        mean = np.asarray(parse(self.formula)(self.truth, {"x": self.x}))
        precision = self.sigma**-2 if self.family == "gaussian" else 1
        y = family_named(self.family).draw(rng, mean, precision, (count, self.n))
        return {"y": y, "bootstrap_seed": rng.integers(2**31, size=count)}

    def fit(self, data: Arrays) -> Arrays:
        """For each method, the ends of each parameter's interval: NaN where there is none."""
        found: dict[str, list] = {name: [] for name in ("status", "estimate", *METHODS)}
        with unannounced():
            for y, seed in zip(data["y"], data["bootstrap_seed"], strict=True):
                fitted = fit(self.formula, {"x": self.x, "y": y}, self.truth, family=self.family)
                found["status"].append(fitted.status)
                found["estimate"].append(fitted.optimum.theta)
                for method in METHODS:
                    ends = fitted.confint(self.level, method, replicates=self.resamples, seed=seed)
                    found[method].append(ends.to_numpy())
        return {name: np.array(rows) for name, rows in found.items()}

    def replicate_bytes(self) -> int:
        return 256 + 16 * self.n + 128 * len(self.truth)
