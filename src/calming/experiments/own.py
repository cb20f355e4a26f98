"""A user's formula and file as an experiment, with the fitted model in the role of the truth."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from jax.tree_util import Partial
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

from calming.experiments.base import Experiment
from calming.experiments.regression import CalmedRegression
from calming.inference.result import Fit
from calming.inference.table import Layout
from calming.inference.table_fit import fit_file
from calming.models.curves import Curve


class FileModel(BaseModel):
    """The arguments of `calming fit`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    file: Path
    formula: str
    start: dict[str, FiniteFloat]
    response: str | None = None
    sigma: float | str | None = None
    absolute_sigma: bool = False
    bounds: dict[str, tuple[float | None, float | None]] | None = None
    family: Literal["gaussian", "bernoulli", "poisson"] = "gaussian"
    penalty: float | dict[str, float] | None = None
    layout: Layout = Layout()
    level: float = Field(0.95, gt=0, lt=1)

    def fit(self) -> Fit:
        keywords = self.model_dump(include=set(FileModel.model_fields) - {"layout", "level"})
        return fit_file(keywords.pop("file"), layout=self.layout, **keywords)


class OwnFit(Experiment):
    """A fit alone, for a model to which Section 4 does not apply."""

    source: FileModel
    obstacle: str = ""
    """Why the theorems are not checked."""

    @cached_property
    def fitted(self) -> Fit:
        return self.source.fit()


def _standardised(mean: Partial, estimate: Any, root: Any, noise: Any, u: Any) -> Any:
    return mean(estimate + root @ u) / noise


class OwnRegression(OwnFit, CalmedRegression):
    """The user's design, repeated to reach n, in units that free the constants from the user's.

    The errors have σ = 1, and the parameter u is θ = θ̃ + Cu, where CCᵀ is the covariance of θ̃.
    """

    points: int
    """The complete rows of the file."""

    @cached_property
    def curve(self) -> Curve:
        optimum = self.fitted.optimum
        mean, root = optimum.likelihood.whitened_mean, np.zeros((len(optimum.theta), self.rank))
        # Of all roots, only Cholesky's is the same in any units.
        triangle = np.linalg.qr(optimum.covariance_root().T).R
        root[optimum.free] = triangle.T * np.sign(triangle.diagonal())
        return Curve(Partial(_standardised, mean, optimum.theta, root, optimum.noise))

    @property
    def rank(self) -> int:
        return self.fitted.rank

    @property
    def parameter(self) -> np.ndarray:
        return np.zeros(self.rank)

    @property
    def deviation(self) -> np.ndarray:
        return np.ones(self.points)

    def replicate_bytes(self) -> int:
        p = len(self.source.start)
        return 256 + 96 * (p + (self.points if self.smoother == "identity" else self.q or p))

    def working_bytes(self) -> int:
        return 8 * self.points * (8192 + 4 * (self.q or 0))
