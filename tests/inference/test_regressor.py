import pickle

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
)
from threadpoolctl import threadpool_info, threadpool_limits

from calming import NetworkRegressor
from calming.inference import regressor

COLUMNS = ["strong", "curved", "idle"]


def truth(X):
    return X["strong"].to_numpy() + np.cos(2 * X["curved"].to_numpy())


def draw(n, seed=0):
    """The noise is skewed, and grows with the mean."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-2, 2, (n, 3)), columns=COLUMNS)
    return X, truth(X) + 0.2 * np.exp(0.4 * truth(X)) * (rng.gamma(4, 0.5, n) - 2)


def small(**options):
    return NetworkRegressor(**{"hidden_layer_sizes": 8, "n_starts": 1, "max_iter": 16} | options)


@pytest.fixture(scope="module")
def fitted():
    return NetworkRegressor().fit(*draw(600))


@pytest.mark.parametrize("slope", [0, 1])
def test_a_short_table_is_not_overfitted(slope):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2100, 15))
    y = slope * X[:, 0] + rng.standard_normal(2100)
    models = NetworkRegressor().fit(X[:100], y[:100]), RidgeCV([1, 30, 1000]).fit(X[:100], y[:100])
    ours, ridge = (np.sqrt(np.mean((model.predict(X[100:]) - y[100:]) ** 2)) for model in models)
    lower, upper = models[0].predict_interval(X[100:])
    assert ours < 1.04 * ridge
    assert models[0].loo_rmse_ == pytest.approx(ours, rel=0.2)
    assert np.mean((lower < y[100:]) & (y[100:] < upper)) > 0.84


def test_scikit_learn_accepts_the_estimator():
    check_estimator(small(max_iter=6), on_skip=None)
    check_dataframe_column_names_consistency("NetworkRegressor", small(max_iter=6))


def test_the_mean_is_recovered_and_its_interval_covers(fitted):
    X, _ = draw(4000, seed=1)
    assert np.std(fitted.predict(X) - truth(X)) < 0.07
    lower, upper = fitted.mean_interval(X, level=0.9)
    assert 0.8 < np.mean((lower < truth(X)) & (truth(X) < upper)) < 0.995
    assert 5 < fitted.effective_dimension_ < 80


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_prediction_intervals_cover_in_each_tail_and_at_each_noise_level(fitted, level):
    X, y = draw(8000, seed=1)
    lower, upper = fitted.predict_interval(X, level)
    for missed in (y < lower, y > upper):
        assert missed.mean() == pytest.approx((1 - level) / 2, abs=0.04 * (1.5 - level))
    for rows in (truth(X) < -1, truth(X) > 1):
        assert np.mean(((lower < y) & (y < upper))[rows]) == pytest.approx(level, abs=0.08)


def test_intervals_widen_with_the_level_beyond_the_sample_and_away_from_the_data(fitted):
    X = pd.DataFrame([[0.0, 0, 0], [0, 5, 0]], columns=COLUMNS)
    widths = [np.ptp(fitted.predict_interval(X, 1 - 10.0**-k), axis=0) for k in (1, 4, 6)]
    assert np.all(np.diff(widths, axis=0) > 0)
    near, far = np.ptp(fitted.mean_interval(X), axis=0)
    assert far > 5 * near


def test_a_noisy_linear_table_is_not_overfitted():
    X, y = load_diabetes(return_X_y=True)
    models = NetworkRegressor(8, n_starts=1), RidgeCV(np.logspace(-4, 1, 11))
    ours, ridge = (cross_val_score(model, X, y, cv=3).mean() for model in models)
    assert ours > ridge - 0.02


def test_narrow_networks_join_the_average_only_where_the_mean_is_simple():
    X, _ = draw(300)
    rough = np.sin(2 * X["strong"]) * np.cos(2 * X["curved"])
    tables = load_diabetes(return_X_y=True), (X, rough)
    fits = [NetworkRegressor(n_starts=2).fit(*table) for table in tables]
    assert [len(fit._ensemble.members) for fit in fits] == [3, 2]
    assert fits[0].hidden_layer_sizes_ == (16, 8)


def test_skewed_inputs_with_a_linear_effect_are_not_bent():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(400, 3))
    model = small().fit(X, X @ [1, 2, 0] + 0.1 * rng.normal(size=400))
    np.testing.assert_allclose(model.predict([[8, 1, 1], [1, 8, 1]]), [10, 17], atol=0.3)


def test_a_wild_input_gives_a_tame_prediction(fitted):
    assert np.all(np.abs(fitted.predict(pd.DataFrame(1e30 * np.eye(3), columns=COLUMNS))) < 30)


def test_pickling_and_refitting_reproduce_the_results(fitted):
    X, y = draw(600)
    for other in (pickle.loads(pickle.dumps(fitted)), clone(fitted).fit(X, y)):
        np.testing.assert_allclose(other.predict_interval(X), fitted.predict_interval(X), atol=1e-9)
    assert not jax.config.jax_enable_x64


def test_a_pipeline_encodes_categories():
    X, y = draw(300)
    table = X[["strong", "curved"]].assign(kind=np.where(X["idle"] > 0, "a", "b"))
    y = y + 3 * (table["kind"] == "a")
    encode = make_column_transformer(
        (OneHotEncoder(drop="first"), ["kind"]), remainder="passthrough"
    )
    assert make_pipeline(encode, small()).fit(table, y).score(table, y) > 0.95


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_and_offsets_do_not_matter(unit):
    X, y = draw(100)
    expected = np.array(small().fit(X, y).predict_interval(X))
    moved = unit * (X + np.array([100, 0, -3]))
    limits = small().fit(moved, unit * (y + 50)).predict_interval(moved)
    np.testing.assert_allclose(np.array(limits) / unit - 50, expected, atol=1e-6)


def test_constant_columns_and_responses():
    X, y = draw(50)
    model = small().fit(X.assign(idle=0.1), y)
    np.testing.assert_array_equal(model.predict(X), model.predict(X.assign(idle=0.1)))
    assert model.input_pvalues()["idle"] == 1
    flat = small().fit(X, np.full(50, 7.0))
    np.testing.assert_array_equal(flat.predict_interval(X), 7.0)
    assert flat.check_model().pvalue > 0.05
    np.testing.assert_allclose(small().fit(0 * X, y).predict(X), y.mean(), atol=1e-3)


@pytest.mark.parametrize("n", [3, 10, 30])
def test_intervals_from_a_few_rows_are_not_overconfident(n):
    rng, covered = np.random.default_rng(n), []
    for _ in range(20):
        model = small().fit(rng.normal(size=(n, 3)), rng.normal(size=n))
        lower, upper = model.predict_interval(rng.normal(size=(100, 3)))
        covered.append(stats.norm.cdf(upper) - stats.norm.cdf(lower))
    assert np.mean(covered) > 0.83


def test_a_long_table_gets_the_intervals_of_its_rows(fitted):
    X, rows = draw(9000)[0], [0, 255, 256, 8191, 8192, 8999]
    whole = np.array(fitted.predict_interval(X))
    np.testing.assert_allclose(whole[:, rows], fitted.predict_interval(X.iloc[rows]), rtol=1e-9)


def test_another_number_of_rows_compiles_nothing(fitted, caplog):
    X, y = draw(1601)
    fitted.predict_interval(X[:3])
    with jax.log_compiles():
        NetworkRegressor(n_starts=1, max_iter=20).fit(X, y).predict_interval(X[:7])
    assert "Compiling" not in caplog.text


def test_blas_runs_on_one_thread_during_a_fit_and_is_then_restored(monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen, prepare = [], regressor.prepare
    monkeypatch.setattr(regressor, "prepare", lambda *a: seen.append(threads()) or prepare(*a))
    with threadpool_limits(2, "blas"):
        before = threads()
        small().fit(*draw(20))
        assert seen == [{1}] and threads() == before


def test_a_finite_structural_weight_changes_the_fit_and_still_predicts():
    X, y = draw(300)
    calm, plain = small(structural_weight=30.0).fit(X, y), small().fit(X, y)
    assert calm.score(X, y) > 0.93
    assert np.std(calm.predict(X) - plain.predict(X)) > 1e-3


def test_too_few_neurons_fail_the_model_check_and_lose_on_evidence(fitted):
    assert fitted.check_model().pvalue > 0.05
    narrow = small(hidden_layer_sizes=1).fit(*draw(600))
    check = narrow.check_model()
    assert check.pvalue < 1e-6
    assert check.by_input.stack().idxmin() == ("curved", "shape")
    assert narrow.compare_widths([1, 8])["hidden_layer_sizes"].tolist() == [(8,), (1,)]


def test_pruning_drops_the_idle_input_and_most_neurons(fitted):
    pvalues = fitted.input_pvalues()
    assert pvalues[["strong", "curved"]].max() < 1e-6 < 0.05 < pvalues["idle"]
    pruned, (X, _) = fitted.prune(), draw(1000, seed=1)
    assert pruned.support_.tolist() == [True, True, False]
    assert sum(pruned.hidden_layer_sizes_) <= 12
    assert np.std(pruned.predict(X) - truth(X)) < 0.08
    np.testing.assert_array_equal(pruned.predict(X), pruned.predict(X.assign(idle=9.0)))
    assert fitted.support_.all() and fitted.hidden_layer_sizes_ == (16, 8)


def test_pruning_keeps_one_of_two_copies():
    X, y = draw(300)
    support = small().fit(X.assign(idle=X["strong"]), y).prune().support_
    assert support[1] and support[0] != support[2]


@pytest.mark.parametrize("progress", [True, False])
def test_a_long_fit_shows_progress(monkeypatch, capsys, progress):
    monkeypatch.setattr(regressor, "_QUIET_SECONDS", 0)
    small(progress=progress).fit(*draw(30))
    assert ("/16" in capsys.readouterr().err) == progress


@pytest.mark.parametrize(
    ("options", "shape", "message"),
    [
        ({}, (20, 251), "251 columns.*at most 250"),
        ({}, (2, 3), "minimum of 3"),
        ({"hidden_layer_sizes": (100, 100)}, (20, 3), "10601 weights.*at most 2500"),
        ({"hidden_layer_sizes": (4, 0)}, (20, 3), "hidden_layer_sizes"),
        ({"hidden_layer_sizes": "wide"}, (20, 3), "hidden_layer_sizes"),
        ({"structural_weight": np.nan}, (20, 3), "structural_weight"),
        ({"n_starts": 0}, (20, 3), "n_starts"),
        ({"max_iter": 0}, (20, 3), "max_iter"),
    ],
)
def test_bad_settings_and_sizes_are_named(options, shape, message):
    model = NetworkRegressor(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(np.ones(shape), np.ones(shape[0]))
    with pytest.raises(NotFittedError):
        model.prune()


def test_bad_data_and_levels_are_named(fitted):
    X, y = draw(20)
    with pytest.raises(ValueError, match="NaN"):
        small().fit(X.assign(idle=np.nan), y)
    with pytest.raises(ValueError, match="level must lie"):
        fitted.predict_interval(X, level=90)
