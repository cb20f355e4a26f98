"""The `free` calmed network as a scikit-learn estimator."""

import copy
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm import tqdm

from calming.inference.network_ensemble import (
    Ensemble,
    Member,
    Training,
    fit_members,
    narrow_members,
    prepare,
)
from calming.inference.network_pruning import prune_inputs, prune_neurons
from calming.inference.network_rows import Model
from calming.inference.network_scores import DIRECTIONS, bonferroni, drop_input, lack_of_fit
from calming.inference.network_stacking import stacked
from calming.inference.threads import one_blas_thread
from calming.models.network import Network

MAX_INPUTS = 250
MAX_WEIGHTS = 2500
"""A step takes time n·weights² and memory weights²."""

_QUIET_SECONDS = 5.0


class ModelCheck(NamedTuple):
    """The p-value of "the network has the right mean", and the unadjusted ones that it combines."""

    pvalue: float
    by_input: pd.DataFrame


class NetworkRegressor(RegressorMixin, BaseEstimator):
    """A small softplus network that needs no tuning and gives intervals.

    It maximises the calmed objective (4.27) with λx = λz = 0. Inputs and response are scaled, rows
    are weighted by their noise level, ridges are chosen by the evidence, and starts are averaged.

    Parameters
    ----------
    hidden_layer_sizes : int, sequence of int or "auto"
        The width of each hidden layer. "auto" is up to 16 neurons, fewer for many inputs, then 8;
        networks of 4 neurons join the average if they have more evidence. On a short table so do
        one neuron and a constant, in shares that cross-validation sets.
    structural_weight : float
        λ*, for a response of unit variance. The paper has 1. The default, ∞, holds the features
        to the structural equation, which is penalised least squares and predicts best.
    n_starts : int
        The number of networks that are averaged.
    max_iter : int
        Gauss-Newton steps for each start. This is a budget: the weights need not converge.
    random_state : int, RandomState or None
        Seeds the starts.
    progress : bool
        Show a progress bar once a fit has taken five seconds.

    Attributes
    ----------
    hidden_layer_sizes_ : tuple of int
    effective_dimension_ : float
        tr{(JᵀJ + Λ)⁻¹JᵀJ}, averaged over the starts: how many weights the data determine.
    log_evidence_ : float
        Laplace's approximation for the standardised response, at the best start.
    loo_rmse_ : float
        The leave-one-out error of the linearised networks, or on a short table the five-fold one.
    support_ : array of bool
        The inputs in use: all of them, until `prune`.
    n_iter_ : int
        The most Gauss-Newton steps that a start took on the whole table.
    """

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        *,
        structural_weight: float = np.inf,
        n_starts: int = 4,
        max_iter: int = 48,
        random_state: Any = 0,
        progress: bool = True,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.structural_weight = structural_weight
        self.n_starts = n_starts
        self.max_iter = max_iter
        self.random_state = random_state
        self.progress = progress

    @one_blas_thread
    def fit(self, X: Any, y: Any) -> Self:
        """Fit to a numeric table without missing values. The estimator keeps a copy of it."""
        X, y = validate_data(
            self, X, y, dtype=np.float64, order="C", copy=True, y_numeric=True, ensure_min_samples=3
        )
        check_scalar(self.n_starts, "n_starts", Integral, min_val=1)
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        model = self._model(self.hidden_layer_sizes, X.shape[1])
        rng = self._generator()
        training = prepare(X, y.astype(np.float64), rng)
        members = self._train(training, model, rng)
        if not isinstance(self.hidden_layer_sizes, str):
            return self._adopt(Ensemble(training, members))
        members += narrow_members(training, members, self.max_iter, rng)
        return self._adopt(stacked(Ensemble(training, members), self.max_iter, rng))

    def predict(self, X: Any) -> np.ndarray:
        """The estimated mean of the response."""
        inputs = self._inputs(X)
        return self._ensemble.predict(inputs)

    @one_blas_thread
    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper limits for a new observation at each row, with equal tails."""
        inputs = self._inputs(X)
        return self._ensemble.prediction_interval(inputs, _probability(level))

    @one_blas_thread
    def mean_interval(self, X: Any, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper limits for the mean. The level holds on average over the rows."""
        inputs = self._inputs(X)
        return self._ensemble.mean_interval(inputs, _probability(level))

    @one_blas_thread
    def check_model(self) -> ModelCheck:
        """Test for structure in the residuals that the network has missed."""
        check_is_fitted(self)
        training, (scaling, fit) = self._ensemble.training, self._ensemble.best
        pvalues = lack_of_fit(fit, training.sample(scaling), scaling(training.inputs))
        return ModelCheck(bonferroni(pvalues), pd.DataFrame(pvalues, self._names(), DIRECTIONS))

    @one_blas_thread
    def input_pvalues(self) -> pd.Series:
        """For each input, the p-value of "given the others, the mean does not depend on it"."""
        check_is_fitted(self)
        scaling, fit = self._ensemble.best
        sample = self._ensemble.training.sample(scaling)
        columns = self._bar(iterable=range(self.n_features_in_), unit="input")
        pvalues = [drop_input(fit, sample, column)[0] for column in columns]
        return pd.Series(pvalues, self._names(), name="pvalue")

    @one_blas_thread
    def compare_widths(self, candidates: Iterable[Any] = (1, 2, 4, 8, 16)) -> pd.DataFrame:
        """Refit with each `hidden_layer_sizes`: a row for each, the highest evidence first."""
        check_is_fitted(self)
        training, rows = self._ensemble.training, []
        for model in [self._model(sizes, self.n_features_in_) for sizes in candidates]:
            fit = Ensemble(training, self._train(training, model, self._generator()))
            network = model.network
            rows.append(
                (
                    network.widths,
                    network.size,
                    fit.effective_dimension,
                    fit.log_evidence,
                    fit.loo_rmse,
                )
            )
        names = ["hidden_layer_sizes", "weights", "effective_dimension", "log_evidence", "loo_rmse"]
        table = pd.DataFrame(rows, columns=names)
        return table.sort_values("log_evidence", ascending=False, ignore_index=True)

    @one_blas_thread
    def prune(self, alpha: float = 0.05) -> Self:
        """A fitted copy: the best start, without idle inputs (p > `alpha`) or spare neurons.

        It takes the same columns as this estimator, and ignores those outside its `support_`.
        """
        check_is_fitted(self)
        training, (scaling, fit) = self._ensemble.training, self._ensemble.best
        fit, support = prune_inputs(fit, training.sample(scaling), _probability(alpha, "alpha"))
        training = training._replace(support=training.support & support)
        member = Member(scaling, prune_neurons(fit, training.sample(scaling)))
        return copy.copy(self)._adopt(Ensemble(training, [member]))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_ensemble")

    def _model(self, sizes: Any, d: int) -> Model:
        if d > MAX_INPUTS:
            raise ValueError(
                f"X has {d} columns, and NetworkRegressor takes at most {MAX_INPUTS}. "
                "Reduce them first, for instance with PCA or SelectKBest."
            )
        network = Network(d, _widths(sizes, d), bias=True)
        if network.size > MAX_WEIGHTS:
            raise ValueError(
                f"hidden_layer_sizes={sizes!r} on {d} inputs makes {network.size} weights, and "
                f"NetworkRegressor takes at most {MAX_WEIGHTS}. Use narrower layers."
            )
        weight = self.structural_weight
        if not (isinstance(weight, Real) and weight > 0):
            raise ValueError(f"structural_weight must be a positive number, not {weight!r}")
        return Model(network, None if weight == np.inf else float(weight))

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))

    def _train(self, training: Training, model: Model, rng: np.random.Generator) -> list[Member]:
        with self._bar(total=self.n_starts * self.max_iter, unit="step") as bar:
            return fit_members(training, model, self.n_starts, self.max_iter, rng, bar.update)

    def _bar(self, **options: Any) -> tqdm:
        name = type(self).__name__
        return tqdm(
            desc=name, delay=_QUIET_SECONDS, leave=False, disable=not self.progress, **options
        )

    def _adopt(self, ensemble: Ensemble) -> Self:
        self._ensemble = ensemble
        self.hidden_layer_sizes_ = ensemble.best.fit.model.network.widths
        self.effective_dimension_ = ensemble.effective_dimension
        self.log_evidence_ = ensemble.log_evidence
        self.loo_rmse_ = ensemble.loo_rmse
        self.support_ = ensemble.training.support
        self.n_iter_ = max(member.fit.steps for member in ensemble.members)
        return self

    def _inputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)

    def _names(self) -> pd.Index:
        default = [f"x{column}" for column in range(self.n_features_in_)]
        return pd.Index(getattr(self, "feature_names_in_", default), name="input")


def _widths(sizes: Any, inputs: int) -> tuple[int, ...]:
    if isinstance(sizes, str) and sizes == "auto":
        return int(np.clip(256 // (inputs + 1), 4, 16)), 8
    widths = tuple(sizes) if np.iterable(sizes) else (sizes,)
    if not widths or not all(isinstance(w, Integral) and int(w) > 0 for w in widths):
        raise ValueError(f"hidden_layer_sizes must be 'auto' or positive integers, not {sizes!r}")
    return tuple(int(width) for width in widths)


def _probability(value: Any, name: str = "level") -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must lie strictly between 0 and 1, not {value!r}")
    return float(value)
