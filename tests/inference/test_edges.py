"""Maxima at the end of a mean's range or beyond infinity, and data that belie their model."""

import re

import numpy as np
import pytest
from scipy import optimize, stats

import calming
from calming.inference.notes import FitWarning

DOSE = np.repeat([0.0, 1, 2, 4, 8], 8)
COUNTS = np.random.default_rng(0).poisson(2 * DOSE + 0.5 * (DOSE > 0))
HIT = 1.0 * (np.random.default_rng(0).random(40) < DOSE / (DOSE + 2))
U = np.arange(21.0)
NOISE = np.random.default_rng(0).normal(size=21)


def on_the_edge(formula, y, start, family, **options):
    with pytest.warns(FitWarning, match="ends on a bound of c"):
        return calming.fit(formula, {"x": DOSE, "y": y}, start, family=family, **options)


@pytest.mark.parametrize("bounds", [None, {"c": (0, None)}])
def test_a_background_rate_of_zero(bounds):
    fit = on_the_edge("y ~ c + b*x", COUNTS, {"c": 1, "b": 1}, "poisson", bounds=bounds)
    assert fit.estimate.c == 0
    assert fit.estimate.b == pytest.approx(COUNTS.sum() / DOSE.sum(), rel=1e-7)
    assert np.isfinite(fit.band()).all(axis=None)


def test_a_group_without_counts_has_the_exact_upper_limit():
    fit = on_the_edge("y ~ c*(x < 1) + b*(x > 0)", 3 * (DOSE > 0), {"c": 1, "b": 1}, "poisson")
    np.testing.assert_allclose(fit.estimate, [0, 3], rtol=1e-7)
    np.testing.assert_allclose(fit.confint().loc["c"], [0, stats.chi2.ppf(0.95, 1) / 16], 1e-5)


@pytest.mark.parametrize(
    ("formula", "y", "start", "edge"),
    [("y ~ c + (1 - c)*(1 - exp(-k*x))", HIT, 0.1, 0), ("y ~ c/100*exp(-k*x)", 1 - HIT, 90, 100)],
)
def test_a_probability_of_zero_or_one_at_the_control(formula, y, start, edge):
    dose, hit = DOSE[8:], HIT[8:]
    rate = optimize.brentq(lambda k: dose @ (hit / -np.expm1(-k * dose) - 1), 0.01, 3)
    fit = on_the_edge(formula, y, {"c": start, "k": 1}, "bernoulli")
    np.testing.assert_allclose(fit.estimate, [edge, rate], rtol=1e-6)


def test_a_maximum_just_inside_the_range_is_not_put_on_its_edge():
    y = np.where(DOSE > 0, 1, 0)
    fit = calming.fit("y ~ c + b*x", {"x": DOSE, "y": y}, {"c": 0, "b": 1}, family="poisson")
    mean = fit.estimate.c + fit.estimate.b * DOSE
    assert fit.estimate.c > 0
    np.testing.assert_allclose([np.sum(y / mean - 1), DOSE @ (y / mean - 1)], 0, atol=1e-5)


def test_an_edge_that_no_one_parameter_sets_is_explained():
    with pytest.warns(FitWarning, match="reaches the end of its range"):
        fit = calming.fit(
            "y ~ c + b*x", {"x": DOSE + 1, "y": COUNTS}, {"c": 1, "b": 1}, family="poisson"
        )
    assert not fit.converged


@pytest.mark.parametrize(
    ("formula", "curve"),
    [
        ("y ~ a*(1 - exp(-x/t))", lambda x, a, t: a * (1 - np.exp(-x / t))),
        ("y ~ a*x/(t + x)", lambda x, a, t: a * x / (t + x)),
    ],
)
def test_a_maximum_of_the_other_sign_is_found_or_named(formula, curve):
    def other_side(y, guess):
        return optimize.curve_fit(curve, U, y, [guess, guess], ftol=1e-14, xtol=1e-14)[0]

    y, start = U + U**2 / 10 + NOISE / 2, {"a": 20, "t": 5}
    fit = calming.fit(formula, {"x": U, "y": y}, start)
    np.testing.assert_allclose(fit.estimate, other_side(y, -40), rtol=1e-5)

    y = U + 0.003 * U**2 + NOISE / 2
    with pytest.warns(FitWarning, match="There is one with other signs"):
        fit = calming.fit(formula, {"x": U, "y": y}, start)
    assert not fit.converged
    named = [float(value) for value in re.findall(r"= (-[\d.]+)", fit.message)]
    np.testing.assert_allclose(named, other_side(y, -500), rtol=1e-3)


def test_overdispersed_counts_are_not_trusted():
    y = np.random.default_rng(0).negative_binomial(2, 0.1, 40)
    ratio = 2 * stats.poisson.logpmf(y, y).sum() - 2 * stats.poisson.logpmf(y, y.mean()).sum()
    with pytest.warns(FitWarning, match=f"vary {ratio / 39:.3g} times as much.*sandwich"):
        fit = calming.fit("y ~ a", {"y": y}, {"a": 1}, family="poisson")
    diagnosis = fit.diagnose(replicates=1000)
    assert diagnosis.advice.startswith("Trust neither")
    assert not diagnosis.coverage["trusted"].any()


def test_a_constant_response_says_nothing_of_a_lifetime():
    with pytest.warns(FitWarning, match="value of t,|t is not identified"):
        calming.fit("y ~ a*exp(-x/t) + c", {"x": U, "y": 0 * U + 3}, {"a": 1, "t": 1, "c": 0})


def test_a_background_that_turns_negative_is_told_its_bound():
    x = np.linspace(-5, 5, 21)
    data, model = {"x": x, "y": np.rint(6 * np.exp(-(x**2) / 4))}, "y ~ b + h*exp(-(x/w)**2)"
    start = {"b": 0.5, "h": 5, "w": 2}
    with pytest.warns(FitWarning, match="Give b a lower bound of 0"):
        calming.fit(model, data, start, family="poisson")
    with pytest.warns(FitWarning, match="ends on a bound of b"):
        fit = calming.fit(model, data, start, family="poisson", bounds={"b": (0, None)})
    assert fit.fitted.sum() == pytest.approx(data["y"].sum())
