"""`Fit.refit` where gradient steps alone would go wrong."""

import numpy as np
import pytest
from scipy.optimize import least_squares, minimize_scalar

import calming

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
