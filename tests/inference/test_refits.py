"""`Fit.refit` where gradient steps alone would go wrong."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import least_squares, minimize_scalar
from scipy.special import gammaln

import calming
from calming.solvers.solution import Status

DOSES = np.repeat([0, 0.03, 0.1, 0.3, 1, 3, 10, 30], 3)
X = np.linspace(-4, 4, 201)
KNOWN = {"sigma": 0.05, "absolute_sigma": True}


def hill(theta):
    return theta[0] / (1 + (DOSES / theta[1]) ** theta[2])


@pytest.mark.parametrize(("slope", "top"), [(1.05, np.inf), (1.6, 10.1)])
def test_a_zero_dose_loses_no_refit(slope, top):
    truth, model = np.array([10, 1, slope]), "y ~ a/(1 + (x/k)**h)"
    data, start = {"x": DOSES, "y": hill(truth)}, {"a": 9, "k": 1.2, "h": 1.5}
    fit = calming.fit(model, data, start, bounds={"a": (0, top)}, sigma=0.3, absolute_sigma=True)
    ys = hill(truth) + 0.3 * np.random.default_rng(0).standard_normal((40, len(DOSES)))
    refits, box = fit.refit(ys), (0, [top, np.inf, np.inf])
    expected = [
        least_squares(lambda theta, y=y: hill(theta) - y, truth, bounds=box, ftol=1e-14).x
        for y in ys
    ]
    assert refits.converged.all()
    np.testing.assert_allclose(refits.estimate, expected, atol=1e-4)


def line(place):
    return np.exp(-2 * (X - place) ** 2)


@pytest.mark.parametrize("gap", [0.8, 1.0])
def test_symmetric_data_do_not_end_on_a_saddle(gap):
    model, start = "y ~ h*exp(-2*(x - c)**2)", {"h": 1, "c": 0}
    doublet = (line(gap) + line(-gap)) / 2
    best = minimize_scalar(lambda c: -doublet @ line(c), bounds=(0.3, 2), options={"xatol": 1e-9})
    single = calming.fit(model, {"x": X, "y": doublet}, start)
    refits = calming.fit(model, {"x": X, "y": line(0)}, start, **KNOWN).refit([doublet])
    assert single.converged
    assert refits.converged.all()
    np.testing.assert_allclose(np.abs([single.estimate["c"], refits.estimate[0, 1]]), best.x, 1e-5)


@pytest.mark.parametrize("height", [1, 0])
@pytest.mark.parametrize(("second", "place"), [("d", 0.8), ("c - d", 1.6)])
def test_a_mirrored_start_does_not_end_on_a_saddle(second, place, height):
    model = f"y ~ h*exp(-2*(x - c)**2) + g*exp(-2*(x - {second})**2)"
    triplet, start = line(-1.5) + 1.5 * line(0) + line(1.5), [height, -0.8, height, place]
    fit = calming.fit(model, {"x": X, "y": triplet}, dict(zip("hcgd", start, strict=True)))
    best = least_squares(lambda t: t[0] * line(t[1]) + t[2] * line(t[3]) - triplet, [1, 0, 1, 1.5])
    assert fit.rss == pytest.approx(2 * best.cost, rel=1e-6)


def test_a_saddle_in_a_curved_valley_is_left():
    def residuals(t):
        return sum(h * np.exp(-(((X - c) / w) ** 2)) for h, c, w in t.reshape(2, 3)) - y

    model = "y ~ h*exp(-((x - c)/w)**2) + g*exp(-((x - d)/v)**2)"
    y = sum(h * np.exp(-((X - c) ** 2)) for h, c in [(1, -2), (1.6, 0), (1, 2)])
    start = {"h": 1, "c": -1, "w": 1, "g": 1, "d": 1, "v": 1}
    fit = calming.fit(model, {"x": X, "y": y}, start)
    beside = fit.estimate.to_numpy() * (1 + np.arange(6) / 1000)
    assert fit.rss == pytest.approx(2 * least_squares(residuals, beside, ftol=1e-13).cost, rel=1e-6)


def test_a_peak_that_is_absent_has_no_estimate():
    model = "y ~ h*exp(-((x - c)/w)**2) + g*exp(-((x - d)/v)**2)"
    start = {"h": 1, "c": -2, "w": 0.7, "g": 1, "d": 2, "v": 0.7}
    fit = calming.fit(model, {"x": X, "y": line(-2) + line(2)}, start, **KNOWN)
    refits = fit.refit([0 * X, line(2), 1.1 * line(-2) + line(2)])
    np.testing.assert_array_equal(refits.converged, [False, False, True])


@pytest.mark.parametrize(
    ("family", "mean", "law"),
    [
        ("bernoulli", "expit(a + b*x)", sm.families.Binomial()),
        ("bernoulli", "1/(1 + exp(-a - b*x))", sm.families.Binomial()),
        ("poisson", "exp(a + b*x)", sm.families.Poisson()),
    ],
)
def test_refits_of_a_glm_agree_with_statsmodels(family, mean, law):
    rng, truth = np.random.default_rng(0), law.link.inverse(0.3 + 0.5 * X)
    shape = 9, len(X)
    ys = rng.poisson(truth, shape) if family == "poisson" else rng.binomial(1, truth, shape)
    fit = calming.fit(f"y ~ {mean}", {"x": X, "y": ys[0]}, {"a": 0, "b": 0}, family=family)
    refits, peers = fit.refit(ys), [sm.GLM(y, sm.add_constant(X), law).fit(tol=1e-12) for y in ys]
    np.testing.assert_allclose(refits.estimate, [peer.params for peer in peers], atol=3e-6)
    np.testing.assert_allclose(refits.value - gammaln(ys + 1).sum(1), [peer.llf for peer in peers])


def test_separated_responses_have_no_estimate():
    mixed = 1.0 * (np.random.default_rng(0).logistic(size=len(X)) < X)
    fit = calming.fit(
        "y ~ expit(a + b*x)", {"x": X, "y": mixed}, {"a": 0, "b": 1}, family="bernoulli"
    )
    refits = fit.refit([mixed, 1.0 * (X > 0.5), 0 * X])
    np.testing.assert_array_equal(
        refits.status, [Status.CONVERGED, *[Status.NO_FINITE_MAXIMISER] * 2]
    )


def test_a_row_with_no_exposure_loses_no_refit():
    exposure = np.arange(200) % 5
    ys = np.random.default_rng(0).poisson(2 * exposure, (20, 200))
    fit = calming.fit(
        "y ~ exp(a + log(t))", {"t": exposure, "y": ys[0]}, {"a": 0}, family="poisson"
    )
    refits = fit.refit(ys)
    assert not refits.fell_back.any()
    np.testing.assert_allclose(refits.estimate[:, 0], np.log(ys.sum(1) / exposure.sum()), atol=1e-6)


def test_a_flat_direction_does_not_hide_behind_a_stiff_one():
    x, rng = np.linspace(-8, 8, 257), np.random.default_rng(0)
    gaps, errors = np.linspace(1.2, 2.2, 3000)[:, None], rng.normal(0, 0.2, (3000, len(x)))
    ys = np.exp(-((x - gaps) ** 2) / 2) + np.exp(-((x + gaps) ** 2) / 2) + errors + errors[:, ::-1]
    data, known = {"x": x, "y": np.exp(-(x**2) / 2)}, KNOWN | {"sigma": 0.3}
    fit = calming.fit("y ~ h*exp(-(x - c)**2/2)", data, {"h": 1, "c": 0}, **known)
    offsets = x - fit.refit(ys).estimate[:, 1:]
    # With the height at its best, L rises with the overlap of the peak and the responses.
    bend = (ys * (offsets**2 - 1) * np.exp(-(offsets**2) / 2)).sum(axis=1)
    assert np.count_nonzero(bend > 0) <= 3


def test_a_known_baseline_beyond_float32_loses_no_refit():
    baseline, rng = 1e5 + X, np.random.default_rng(0)
    ys = baseline + 2 * X + rng.normal(0, 0.05, (50, len(X)))
    fit = calming.fit("y ~ o + exp(a)*x", {"o": baseline, "x": X, "y": ys[0]}, {"a": 0}, **KNOWN)
    refits = fit.refit(ys)
    assert not refits.fell_back.any()
    np.testing.assert_allclose(np.exp(refits.estimate[:, 0]), (ys - baseline) @ X / (X @ X), 1e-7)


@pytest.mark.parametrize(("family", "wrong"), [("poisson", -9), ("bernoulli", 2)])
def test_a_response_out_of_range_is_named(family, wrong):
    ys = np.tile([0.0, 1, 1, 0, 1], (3, 1))
    ys[0, 0], ys[1, 0], ys[1, 1], ys[2, 3] = np.nan, wrong, np.nan, wrong
    with pytest.warns(UserWarning, match="missing"):
        fit = calming.fit("y ~ expit(a)", {"y": ys[0]}, {"a": 0}, family=family)
    with pytest.raises(ValueError, match=rf"Y\[2, 3\] is {wrong}, but a {family} response"):
        fit.refit(ys)
