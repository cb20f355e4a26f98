"""A fit does not depend on the origin of a column, as far as float64 reaches."""

import numpy as np
import pytest

import calming
from calming.inference.notes import FitWarning

U = np.arange(21.0)
NOISE = np.random.default_rng(0).normal(size=21)
GROWTH, PARABOLA = "y ~ a*exp(b*x)", "y ~ a + b*x + c*x^2"
EPOCH = 1.7e9


def assert_same(fit, centred, name):
    assert fit.rss == pytest.approx(centred.rss, rel=1e-5)
    assert fit.stderr[name] == pytest.approx(centred.stderr[name], rel=1e-4)
    np.testing.assert_allclose(fit.confint().loc[name], centred.confint().loc[name], rtol=1e-4)


@pytest.mark.parametrize("rate", [0.05, -0.15, 0.25])
@pytest.mark.parametrize("share", [0, 0.02, 1])
def test_growth_in_calendar_years(rate, share):
    y = 10 * np.exp(rate * U) + NOISE / 2
    centred = calming.fit(GROWTH, {"x": U, "y": y}, {"a": 10, "b": rate})
    fit = calming.fit(GROWTH, {"x": 2000 + U, "y": y}, {"a": 1, "b": share * rate})
    assert_same(fit, centred, "b")
    a, b = centred.estimate
    assert np.log(fit.estimate.a) == pytest.approx(np.log(a) - 2000 * b, abs=1e-4)


@pytest.mark.parametrize(
    ("formula", "start", "options"),
    [
        (GROWTH, {}, {"family": "poisson"}),
        (GROWTH, {}, {"bounds": {"a": (0, None)}}),
        (GROWTH + " + c", {"c": 0}, {}),
    ],
)
def test_other_kinds_of_growth_in_calendar_years(formula, start, options):
    y, start = np.random.default_rng(1).poisson(10 * np.exp(U / 10)), {"a": 1, "b": 0.001} | start
    centred = calming.fit(formula, {"x": U, "y": y}, start, **options)
    assert_same(calming.fit(formula, {"x": 2000 + U, "y": y}, start, **options), centred, "b")


@pytest.mark.parametrize(
    ("formula", "mean", "name"),
    [
        ("y ~ a + b*x", U, "b"),
        (PARABOLA, U**2 / 9, "c"),
        ("y ~ a*exp(-((x - m)/s)^2)", 30 * np.exp(-(((U - 9) / 3) ** 2)), "s"),
        ("y ~ a/(1 + exp((m - x)/s))", 30 / (1 + np.exp((9 - U) / 2)), "s"),
    ],
)
def test_unix_time(formula, mean, name):
    def fitted(origin):
        start = {"a": 20, "b": 0, "c": 0, "m": origin + 4e4, "s": 8e3}
        used = {key: value for key, value in start.items() if key in formula}
        return calming.fit(formula, {"x": origin + 3600 * U, "y": mean + NOISE}, used)

    assert_same(fitted(EPOCH), fitted(0), name)


def test_a_large_offset_in_the_response():
    y, start = 5 * np.exp(-U / 4) + NOISE / 5, {"a": 1, "t": 2, "c": 0}
    fits = [calming.fit("y ~ c + a*exp(-x/t)", {"x": U, "y": y + c}, start) for c in (EPOCH, 0)]
    assert_same(*fits, "t")


@pytest.mark.parametrize(
    ("formula", "mean", "start", "origin", "step"),
    [
        (PARABOLA, U**2 / 9, {"a": 0, "b": 0, "c": 0}, EPOCH, 3600),
        (GROWTH, 10 * np.exp(U / 4), {"a": 1, "b": 0}, 2000, 1),
    ],
)
def test_refits_do_not_depend_on_the_origin(formula, mean, start, origin, step):
    Y = mean + np.random.default_rng(1).normal(size=(50, 21))
    fit, centred = (
        calming.fit(formula, {"x": x, "y": mean + NOISE}, start)
        for x in (origin + step * U, step * U)
    )
    refits, expected = fit.refit(Y), centred.refit(Y).estimate[:, -1]
    assert refits.converged.all()
    assert np.abs(refits.estimate[:, -1] - expected).max() < 1e-3 * fit.stderr.iloc[-1]


def test_what_float64_cannot_hold_comes_with_a_remedy():
    with pytest.warns(FitWarning, match="try x - 2010 in place of x"):
        fit = calming.fit(GROWTH, {"x": 2000 + U, "y": np.exp(U / 2) + NOISE}, {"a": 1, "b": 0})
    assert not fit.converged
    with pytest.warns(FitWarning, match="rank 2 of 3.*try x - 1700000010 in place of x"):
        calming.fit(PARABOLA, {"x": EPOCH + U, "y": U**2 + NOISE}, {"a": 0, "b": 0, "c": 0})
