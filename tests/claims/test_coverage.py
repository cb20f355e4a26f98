import numpy as np
import pandas as pd
import pytest
from scipy import stats

from calming.claims.coverage import coverage
from calming.experiments.base import Run
from calming.experiments.coverage import METHODS, Intervals
from calming.precision import float64

LINE = Intervals(n=8, formula="a + b*x", truth={"a": 1, "b": 2}, span=(0, 1), sigma=0.5)


def tables(ends, estimate):
    model = Intervals(n=5, formula="a*x", truth={"a": 0}, span=(0, 1))
    fits = dict.fromkeys(METHODS, np.array(ends, float)[:, None])
    fits |= {"estimate": np.array(estimate)[:, None], "status": np.isnan(ends).any(axis=1)}
    rates, lines, *_ = coverage(Run(model, {}, fits))
    return rates.columns, pd.DataFrame(lines.columns)


@float64
def test_the_intervals_of_a_line_are_students():
    data = LINE.generate(np.random.default_rng(0), 6)
    fits = LINE.fit(data)
    lines = [stats.linregress(LINE.x, y) for y in data["y"]]
    exact = np.array([stats.t.interval(0.95, 6, line.slope, line.stderr) for line in lines])
    np.testing.assert_allclose(fits["wald"][:, 1], exact, atol=1e-6)
    np.testing.assert_allclose(fits["wilks"][:, 1], exact, atol=1e-4)
    assert (np.abs(fits["bootstrap"][:, 1] - exact) < 0.25 * np.ptp(exact, axis=1)[:, None]).all()


@float64
def test_the_data_have_the_stated_mean_and_noise():
    y = LINE.generate(np.random.default_rng(0), 20_000)["y"]
    np.testing.assert_allclose(y.mean(axis=0), 1 + 2 * LINE.x, atol=0.015)
    np.testing.assert_allclose(y.std(axis=0), 0.5, atol=0.01)


def test_each_kind_of_miss_is_counted():
    ends = [[-1, 1], [-1, np.inf], [-3, -1], [-2, -1], [1, 2], [np.nan, np.nan]]
    rates, lines = tables(ends, [0.1, 4, -2, -1.5, 1.5, 9])
    shares = [rates[key] for key in ("coverage", "too_low", "too_high", "missing", "open")]
    assert shares == pytest.approx(np.array([2, 2, 1, 1, 1]) / 6)
    assert rates["failed_fits"] == 1
    assert lines.covers.tolist() == [True] * 2 + [False] * 4


@pytest.mark.parametrize(("reach", "covered"), [(1.96, 0.95), (1.0, 0.683)])
def test_the_zip_opens_at_the_coverage(reach, covered):
    z = np.random.default_rng(0).standard_normal(20_000)
    rates, lines = tables(np.column_stack([z - reach, z + reach]), z)
    assert rates["coverage"] == pytest.approx(covered, abs=3 * rates["coverage_se"])
    assert lines.centile[~lines.covers].min() == pytest.approx(rates["coverage"], abs=0.005)
    assert np.abs(lines.lower + lines.upper).is_monotonic_increasing
