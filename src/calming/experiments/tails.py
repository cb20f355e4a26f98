"""A one-dimensional score whose tails are known exactly."""

from typing import Any, Literal

from pydantic import PositiveInt

from calming.experiments.base import Experiment


class Total(Experiment):
    """The sum of n standard Gaussian, Bernoulli(1/4), Poisson(1) or exponential observations."""

    n: PositiveInt
    law: Literal["gaussian", "bernoulli", "poisson", "exponential"]

    @property
    def distribution(self) -> Any:
        from scipy import stats

        return {
            "gaussian": stats.norm(scale=self.n**0.5),
            "bernoulli": stats.binom(self.n, 1 / 4),
            "poisson": stats.poisson(self.n),
            "exponential": stats.gamma(self.n),
        }[self.law]
