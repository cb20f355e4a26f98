"""Maxima on a kink, against the local maxima that an enumeration of segments finds."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import optimize, stats

import calming
from calming.inference.likelihood import log_likelihood
from calming.solvers.refit import Refitter
from tests.solvers.problems import ONE_THREAD

X = np.linspace(0, 10, 40)
STICK, START = "y ~ a + b*x + c*maximum(x - k, 0)", {"a": 0, "b": 1, "c": 1, "k": 5}
YS = 1 + X / 2 + 2 * np.maximum(X - 4.3, 0) + np.random.default_rng(0).standard_normal((40, 40))


def regress(y, *columns):
    design = np.column_stack([np.ones(len(X)), X, *columns])
    coefficients = np.linalg.lstsq(design, y)[0]
    return coefficients, y - design @ coefficients


def local_maxima(y):
    """Hudson's method: two free lines that cross in their gap, or a break held at a data point."""
    for left, right in pairwise(X[1:-1]):
        beyond = left < X
        (a, b, c, d), _ = regress(y, beyond * X, beyond)
        if left < -d / c < right:
            yield a, b, c, -d / c
        (a, b, c), residuals = regress(y, beyond * (X - left))
        if c * residuals[left <= X].sum() < 0 < c * residuals[beyond].sum():
            yield a, b, c, left


def assert_local_maxima(estimates):
    assert (abs(estimates[:, 3:] - X).min(axis=1) < 1e-6).sum() >= 5
    for estimate, y in zip(estimates, YS, strict=True):
        assert abs(np.array([*local_maxima(y)]) - estimate).max(axis=1).min() < 2e-5


@pytest.fixture(scope="module")
def fits():
    return [calming.fit(STICK, {"x": X, "y": y}, START) for y in YS]


@pytest.fixture(scope="module")
def on_a_kink(fits):
    return next(fit for fit in fits if abs(fit.estimate["k"] - X).min() < 1e-6)


def test_a_broken_stick_may_break_at_a_data_point(fits):
    assert_local_maxima(np.array([fit.estimate for fit in fits]))


def test_refits_end_on_kinks_too(on_a_kink):
    refits = on_a_kink.refit(YS)
    assert refits.converged.all()
    assert_local_maxima(refits.estimate)


def test_wide_batches_end_on_kinks_too(on_a_kink):
    information = np.linalg.inv(on_a_kink.covariance)
    wide = ONE_THREAD._replace(wide=True, memory=2**24)
    centre, likelihood = on_a_kink.optimum.theta, on_a_kink.likelihood
    refits = Refitter(log_likelihood, centre, information, likelihood, machine=wide)(YS)
    assert refits.converged.all()
    assert_local_maxima(refits.estimate)


def test_the_wilks_interval_of_a_break_on_a_kink(on_a_kink):
    y, df = on_a_kink.optimum.specification.y, len(X) - 4
    rss = [(regress(y, np.maximum(X - k, 0))[1] ** 2).sum() for k in on_a_kink.confint().loc["k"]]
    ratios = df * (np.array(rss) / on_a_kink.rss - 1)
    np.testing.assert_allclose(ratios, stats.f.ppf(0.95, 1, df), rtol=1e-3)


@pytest.mark.filterwarnings("ignore:The fit ends on a bound")
def test_a_kink_on_a_bound():
    both = 0
    for y in YS - 0.7 * X:
        fit = calming.fit(STICK, {"x": X, "y": y}, START, bounds={"b": (0, None)})

        def rss(k, y=y):
            design = np.column_stack([np.ones(len(X)), X, np.maximum(X - k, 0)])
            return 2 * optimize.lsq_linear(design, y, ([-np.inf, 0, -np.inf], np.inf), "bvls").cost

        k = fit.estimate["k"]
        assert fit.rss == pytest.approx(rss(k), rel=1e-10)
        assert fit.rss < min(rss(k - 1e-4), rss(k + 1e-4))
        both += fit.estimate["b"] == 0 and abs(k - X).min() < 1e-6
    assert both >= 2
