"""NetworkRegressor beside a tuned MLP, gradient boosting and ridge regression.

    python -m benchmarks.regressor

rewrites the tables of docs/networks.md. Each table of data gets a fresh process with one thread.
"""

import time
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

from benchmarks.common import DOCS, fill, hardware, in_fresh_process, peak_megabytes, table, timed
from benchmarks.regressor_errors import error_rates
from benchmarks.regressor_tables import TABLES, load
from calming import NetworkRegressor

PAGE = DOCS / "networks.md"
GRID = {"hidden_layer_sizes": [(64,), (64, 32)], "alpha": [0.01, 0.1, 1, 10]}
LONG = 5000
"""On longer tables the peer is tuned in the first fold only, and λ* is not varied."""
REPLICATES = 50
LENGTHS = (10_000, 40_000, 160_000)


class Validation(NamedTuple):
    """Five-fold results of one method, with the fitted model and its CPU seconds by fold."""

    rmse: float
    seconds: list[float]
    models: list[Any]


class Comparison(NamedTuple):
    name: str
    shape: tuple[int, int]
    rmse: dict[str, float]
    coverage: float
    effective_dimension: float
    first_seconds: float
    warm_seconds: float
    peer_seconds: float

    def ratio(self, method: str) -> float:
        return self.rmse[method] / self.rmse["MLP"]


def scaled(regressor: Any) -> TransformedTargetRegressor:
    pipeline = make_pipeline(StandardScaler(), regressor)
    return TransformedTargetRegressor(pipeline, transformer=StandardScaler())


def compare(name: str) -> Comparison:
    warnings.simplefilter("ignore", ConvergenceWarning)
    X, y = (part.to_numpy() for part in load(name))
    folds = list(KFold(5, shuffle=True, random_state=0).split(X))

    def validate(make: Callable[[list[Any]], Any]) -> Validation:
        """`make` builds a fold's estimator from those of the earlier folds."""
        predicted, seconds, models = np.empty_like(y), [], []
        for train, test in folds:
            model, start = make(models), time.process_time()
            models.append(model.fit(X[train], y[train]))
            seconds.append(time.process_time() - start)
            predicted[test] = model.predict(X[test])
        return Validation(float(np.sqrt(np.mean((predicted - y) ** 2))), seconds, models)

    def peer(earlier: list[Any]) -> Any:
        if earlier and len(y) > LONG:
            return scaled(clone(earlier[0].regressor_[-1].best_estimator_))
        inner = KFold(3, shuffle=True, random_state=0)
        mlp = MLPRegressor(max_iter=500, random_state=0)
        return scaled(GridSearchCV(mlp, GRID, cv=inner, scoring="neg_mean_squared_error"))

    def network(weight: float) -> Validation:
        return validate(lambda _: NetworkRegressor(structural_weight=weight, progress=False))

    ours, mlp = network(np.inf), validate(peer)
    rmse = {
        "network": ours.rmse,
        "MLP": mlp.rmse,
        "boosting": validate(lambda _: HistGradientBoostingRegressor(random_state=0)).rmse,
        "ridge": validate(lambda _: scaled(RidgeCV(np.logspace(-3, 4, 29)))).rmse,
    }
    if len(y) <= LONG:
        rmse |= {"λ* = 1": network(1.0).rmse, "λ* = n": network(len(folds[0][0])).rmse}
    covered = 0
    for model, (_, test) in zip(ours.models, folds, strict=True):
        lower, upper = model.predict_interval(X[test], level=0.9)
        covered += np.sum((lower <= y[test]) & (y[test] <= upper))
    return Comparison(
        name,
        X.shape,
        rmse,
        covered / len(y),
        np.mean([model.effective_dimension_ for model in ours.models]),
        ours.seconds[0],
        np.mean(ours.seconds[1:]),
        mlp.seconds[0] if len(y) > LONG else np.mean(mlp.seconds),
    )


def growth(n: int) -> list[str]:
    """Warm CPU time and peak memory of one start on n rows of Friedman's first function."""
    X, y = make_friedman1(n, noise=1.0, random_state=0)
    model = NetworkRegressor(n_starts=1, progress=False)
    clone(model).set_params(max_iter=1).fit(X[:100], y[:100])
    return [f"{n:,}", f"{timed(lambda: model.fit(X, y))[0]:.1f} s", f"{peak_megabytes():.0f} MB"]


def accuracy_table(results: list[Comparison]) -> str:
    methods = ("network", "boosting", "ridge")
    rows = [
        [
            r.name + " †" * TABLES[r.name].held_aside,
            f"{r.shape[0]:,} × {r.shape[1]}",
            f"{r.rmse['MLP']:,.5g}",
            *(f"{r.ratio(method):.3f}" for method in methods),
            f"{r.coverage:.1%}",
            f"{r.effective_dimension:.0f}",
        ]
        for r in results
    ]
    aside = [r for r in results if TABLES[r.name].held_aside]
    for label, group in {"**mean**": results, "**mean of †**": aside}.items():
        means = [f"{np.mean([r.ratio(method) for r in group]):.3f}" for method in methods]
        rows.append([label, "", "", *means, "", ""])
    header = ["table", "size", "MLP's RMSE", *methods, "90% covers", "effective dimension"]
    return table(header, rows)


def speed_table(results: list[Comparison]) -> str:
    rows = [
        [
            r.name,
            *(f"{s:.1f} s" for s in (r.first_seconds, r.warm_seconds, r.peer_seconds)),
            f"{r.peer_seconds / r.warm_seconds:.1f}×",
        ]
        for r in results
    ]
    return table(["table", "first fit", "later fits", "tuned MLP", "speed-up"], rows)


def calming_table(results: list[Comparison]) -> str:
    weights = ["λ* = 1", "λ* = n"]
    rows = [
        [r.name, *(f"{r.rmse[weight] / r.rmse['network']:.3f}" for weight in weights)]
        for r in results
        if weights[0] in r.rmse
    ]
    return table(["table", *weights], rows)


def publish(marker: str, text: str) -> None:
    print(text, end="\n\n", flush=True)
    fill(PAGE, marker, text)


def main() -> None:
    publish("hardware", hardware("scikit-learn"))
    credits = [[name, t.response, f"{t.package}: {t.item}", t.credit] for name, t in TABLES.items()]
    publish("tables", table(["table", "response", "source", "credit"], credits))
    results = [in_fresh_process(compare, name) for name in tqdm(TABLES, unit="table")]
    publish("accuracy", accuracy_table(results))
    publish("speed", speed_table(results))
    publish("calming", calming_table(results))
    rows = [in_fresh_process(growth, n) for n in LENGTHS]
    publish("growth", table(["rows", "one start", "peak memory of the process"], rows))
    rates = in_fresh_process(error_rates, REPLICATES).reset_index()
    publish("errors", table(list(rates.columns), rates.to_numpy()))


if __name__ == "__main__":
    main()
