"""`calming.Fit`: the result of a fit, and the inference that follows from it."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
import pandas as pd

from calming.inference import bands
from calming.inference.display import Display, Shown
from calming.inference.likelihood import Likelihood
from calming.inference.mean import Shapes, labels
from calming.inference.nested import NestedTest, nested_test
from calming.inference.notes import warn
from calming.inference.optimum import Optimum
from calming.inference.profile import wilks
from calming.inference.resampling import Refitting, bootstrap
from calming.inference.summary import Summary, describe
from calming.precision import float64
from calming.solvers.solution import Refits, Status

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from calming.inference.diagnosis import Diagnosis

_METHODS = {
    "wilks": "Wilks (profile likelihood)",
    "wald": "Wald",
    "sandwich": "Wald, with sandwich (HC3) errors",
    "bootstrap": "bootstrap percentile",
}


@lru_cache(maxsize=256)
def _index_of(layout: Shapes) -> pd.Index:
    """Cached, as it takes pandas a quarter of the time of a small fit."""
    return pd.Index(labels(layout), name="parameter")


class Fit(Shown):
    """A fitted model. If `converged` is false its numbers are NaN, and `message` says why.

    `notes` holds every warning that the fit gave.
    """

    def __init__(self, optimum: Optimum, message: str, notes: tuple[str, ...]) -> None:
        self.optimum, self.message, self.notes = optimum, message, notes

    def __reduce__(self) -> tuple[Any, ...]:
        return Fit, (self.optimum, self.message, self.notes)

    @property
    def _index(self) -> pd.Index:
        return _index_of(self.likelihood.mean.layout).view()

    def _if_converged(self, value: Any) -> Any:
        return value * (1 if self.converged else np.nan)

    @property
    def converged(self) -> bool:
        return self.optimum.converged

    @property
    def status(self) -> Status:
        return self.optimum.outcome.status

    @property
    def estimate(self) -> pd.Series:
        return pd.Series(
            self._if_converged(self.optimum.theta), self._index, name="estimate", copy=False
        )

    @property
    def stderr(self) -> pd.Series:
        """From the expected information. Infinite for a parameter that is not identified."""
        return pd.Series(self.optimum.stderr(), self._index, name="stderr", copy=False)

    @property
    def sandwich_stderr(self) -> pd.Series:
        """HC3 errors, which do not rely on `sigma` or on the family's variance."""
        return pd.Series(self.optimum.stderr(sandwich=True), self._index, name="stderr")

    @property
    def covariance(self) -> pd.DataFrame:
        return pd.DataFrame(self.optimum.covariance(), self._index, self._index)

    @property
    def unidentified(self) -> tuple[str, ...]:
        """The parameters that the data do not determine."""
        return self.optimum.specification.named(self.optimum.outcome.undetermined)

    @property
    def likelihood(self) -> Likelihood:
        return self.optimum.likelihood

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self.likelihood.n

    @property
    def rank(self) -> int:
        return self.optimum.outcome.rank

    @property
    def df(self) -> float:
        """n less the rank, or less the effective dimension under a penalty."""
        return self.optimum.df

    @property
    def rss(self) -> float:
        """The weighted residual sum of squares, or the deviance of another family."""
        return self._if_converged(float(self.optimum.expansion.deviance))

    @property
    def noise(self) -> float:
        """The estimate of σ, or of the factor on `sigma`. It is 1 where the variance is known."""
        return self._if_converged(self.optimum.noise)

    @property
    def fitted(self) -> np.ndarray:
        return self._if_converged(bands.mean_at(self.optimum.theta, self.likelihood))

    @property
    def residuals(self) -> np.ndarray:
        return self.optimum.specification.y - self.fitted

    @float64
    def _intervals(
        self, level: float, method: str, replicates: int = 4000, seed: int = 0
    ) -> tuple[np.ndarray, list[str]]:
        if method not in _METHODS:
            raise ValueError(f"method must be one of {', '.join(_METHODS)}, not {method!r}.")
        if method == "wilks":
            return wilks(self.optimum, level)
        if method == "bootstrap":
            return bootstrap(self.optimum, level, replicates, seed)
        return self.optimum.wald(level, sandwich=method == "sandwich"), []

    def confint(
        self, level: float = 0.95, method: str = "wilks", *, replicates: int = 4000, seed: int = 0
    ) -> pd.DataFrame:
        """Intervals by parameter, as the columns `lower` and `upper`.

        `method` is "wilks", "wald", "sandwich" or "bootstrap"; only the last uses `replicates`
        and `seed`. An end that the data leave open is infinite, or the parameter's bound.
        """
        ends, notes = self._intervals(level, method, replicates, seed)
        warn(notes)
        return pd.DataFrame(ends, self._index, ["lower", "upper"])

    def summary(self, level: float = 0.95, method: str = "wilks") -> Summary:
        """Estimates, standard errors, intervals and notes, for a terminal or a notebook."""
        ends, notes = self._intervals(level, method)
        stderr = self.sandwich_stderr if method == "sandwich" else self.stderr
        table = pd.DataFrame(
            np.column_stack([self.estimate, stderr, ends]),
            self._index,
            ["estimate", "stderr", "lower", "upper"],
        )
        lines = [*describe(self.optimum), f"Intervals: {100 * level:g}% {_METHODS[method]}."]
        return Summary(self.optimum.specification.title, lines, table, (*self.notes, *notes))

    def display(self) -> Display:
        """The summary without its intervals, which take time."""
        title, _, table, notes = self.summary(method="wald").display()
        return Display(title, describe(self.optimum), table[["estimate", "stderr"]], notes)

    def predict(self, data: Any = None) -> np.ndarray:
        """The fitted mean at each row of `data`, by default at the rows that were fitted."""
        self.optimum.require("predict from")
        return bands.mean_at(self.optimum.theta, bands.on_rows(self.likelihood, data))

    def band(
        self, data: Any = None, level: float = 0.95, kind: str = "curve", *, sigma: Any = None
    ) -> pd.DataFrame:
        """`estimate`, `lower` and `upper` at each row, for the "curve" or a new "observation".

        `sigma` is that of the new rows, and is needed where the fit had one for each row.
        """
        self.optimum.require("predict from")
        return bands.band(self.optimum, data, level, kind, sigma)

    @float64
    def test(self, null: "Fit | Mapping[str, float]") -> NestedTest:
        """The likelihood ratio test of a smaller fit, or of values such as {"c": 0}."""
        self.optimum.require("test")
        return nested_test(self.optimum, null.optimum if isinstance(null, Fit) else null)

    @float64
    def diagnose(
        self, level: float = 0.95, *, replicates: int | None = None, seed: int = 0
    ) -> "Diagnosis":
        """Which intervals to trust, from simulation, beside what the paper's theorems say.

        By default there are enough `replicates` to expect 100 misses in each tail.
        """
        from calming.inference.diagnosis import diagnose

        return diagnose(self.optimum, self.message, level, replicates, seed)

    @float64
    def plot(self, level: float = 0.95) -> "Figure":
        """The data with bands, the residuals, and the profiles of up to twelve parameters."""
        from calming.inference.plotting import plot

        self.optimum.require("plot")
        return plot(self.optimum, level)

    @cached_property
    def _refitting(self) -> Refitting:
        return Refitting(self.optimum, self.optimum.free)

    def refit(self, Y: Any) -> Refits:
        """Fit the model to each row of `Y`, replicates × n. Check the result's `converged`."""
        self.optimum.require("refit from")
        if not (isinstance(Y, jax.Array) and Y.dtype == np.float64):
            Y = np.asarray(Y, dtype=float)
        kept = self.optimum.specification.kept
        if Y.shape[1:] not in ((self.n,), kept.shape):
            raise ValueError(f"Y must be replicates × {self.n}, but its shape is {Y.shape}.")
        dropped = Y.shape[1] != self.n
        self.likelihood.family.check_range(np.where(kept, Y, 0) if dropped else Y)
        return self._refitting(np.asarray(Y)[:, kept] if dropped else Y)
