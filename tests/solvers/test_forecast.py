"""The second-order forecast, against SciPy's fits and exact Hessians."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from calming.precision import float64
from calming.solvers import secant
from calming.solvers.forecast import Typical, forecast
from calming.solvers.refit import Refitter
from calming.solvers.solution import Status
from tests.solvers.problems import (
    ONE_THREAD,
    PEAKS,
    WEIGHTS,
    distances,
    logistic,
    logistic_problem,
    peaks,
    peaks_fit,
    peaks_information,
    peaks_misfit,
    peaks_refitter,
    peaks_responses,
)

INFORMATION, ONES = peaks_information(), np.ones(len(PEAKS))


@float64
def errors(sigma):
    """The median errors of the forecast's estimate and of its inverse curvature."""
    ys, typical = peaks_responses(sigma, 20), Typical(peaks(PEAKS), sigma / WEIGHTS)
    factor = secant.factor_of(INFORMATION, len(PEAKS))
    expansion = forecast(peaks_misfit, PEAKS, factor, sigma, typical, ONES)
    features = np.asarray(expansion.features(ys, np.zeros(len(ys))))
    theta, root = np.asarray(expansion.estimate(features)[0]), expansion.root[..., :-1] @ features
    inverse = np.einsum("kir,kjr->ijr", root, root)
    best = np.array([peaks_fit(y) for y in ys])
    hessians = jax.vmap(jax.hessian(peaks_misfit), (0, 0, None))(best, ys, ONES)
    spectra = np.linalg.eigvals(-inverse.T @ np.asarray(hessians))
    misses = distances(theta.T, best, INFORMATION, sigma), abs(spectra - 1).max(axis=1)
    return np.median(misses, axis=1)


def test_both_errors_are_of_second_order_in_the_noise():
    np.testing.assert_allclose(errors(0.08) / errors(0.02), 16, rtol=0.15)


@pytest.mark.parametrize("wide", [False, True], ids=["narrow", "wide"])
@pytest.mark.parametrize("sigma", [1e-3, 0.1, 0.4])
def test_refits_are_within_the_tolerance_and_nearly_all_within_their_error(sigma, wide):
    ys, where = peaks_responses(sigma, 60), ONE_THREAD._replace(wide=wide)
    expected = np.array([peaks_fit(y) for y in ys])
    for tolerance in (1e-5, 1e-10):
        refits = peaks_refitter(sigma, tolerance=tolerance, machine=where)(ys)
        actual = distances(refits.estimate, expected, INFORMATION, sigma)
        assert not refits.fell_back.any()
        assert refits.error.max() <= tolerance
        assert actual.max() <= tolerance
        assert np.mean(actual <= refits.error + 3e-15 / sigma) > 0.95
        values = [
            -(((y - peaks(at)) * WEIGHTS) ** 2).sum() / 2
            for y, at in zip(ys, expected, strict=True)
        ]
        np.testing.assert_allclose(refits.value, values, rtol=1e-10)


@settings(max_examples=10)
@given(st.lists(st.integers(-30, 30), min_size=7, max_size=7))
def test_units_do_not_matter(powers):
    units, ys = 10.0 ** np.array(powers), peaks_responses(0.2, 20)
    found = peaks_refitter(0.2, units)(ys).estimate * units
    assert distances(found, peaks_refitter(0.2)(ys).estimate, INFORMATION, 0.2).max() < 2e-5


def test_untypical_data_are_fitted_as_without_a_forecast():
    shifts = np.random.default_rng(1).normal(0, 0.1, (50, len(PEAKS)))
    ys = peaks_responses(0.01, 50) + [peaks(PEAKS * (1 + s)) - peaks(PEAKS) for s in shifts]
    ys[7, 3] = np.nan
    refits, plain = peaks_refitter(0.01)(ys), peaks_refitter(0.01, typical=None)(ys)
    np.testing.assert_array_equal(refits.status, plain.status)
    np.testing.assert_array_equal(np.flatnonzero(~refits.converged), [7])
    assert refits.status[7] == Status.NOT_FINITE
    assert np.delete(distances(refits.estimate, plain.estimate, INFORMATION, 0.01), 7).max() < 2e-5


def walled(theta, y, _):
    """Curved least squares near 0, and a plateau where the first parameter is below −½."""
    first = jnp.maximum(theta[0], -0.5)
    mean = jnp.append(first + first**2, theta[1:])
    return -((y.reshape(-1, 6) - mean) ** 2).sum() / 2


def test_a_forecast_on_a_plateau_is_not_taken_for_a_maximum():
    # The root of θ + θ² = 2 is 1, and its second-order expansion gives 2 − 2² = −2.
    y = np.tile([2.0, 0, 0, 0, 0, 0], 100)
    refit = Refitter(walled, np.zeros(6), 100 * np.eye(6), None, typical=Typical(0 * y, 1.0))
    np.testing.assert_allclose(refit(y[None]).estimate, np.eye(6)[:1], atol=1e-6)


def bowed(theta, y, _):
    mean = jnp.append(theta, theta[0] ** 2)
    return -((y.reshape(-1, 7) - mean) ** 2).sum() / 2


def test_a_forecast_on_a_saddle_is_not_taken_for_a_maximum():
    # The points of the parabola (θ, θ²) nearest to (0, 3/2) have θ = ±1, and θ = 0 is stationary.
    y = np.tile([0, 0, 0, 0, 0, 0, 1.5], 100)
    refit = Refitter(bowed, np.zeros(6), 100 * np.eye(6), None, typical=Typical(0 * y, 1.0))
    np.testing.assert_allclose(abs(refit(y[None]).estimate), np.eye(6)[:1], atol=1e-6)


def test_neither_threads_nor_company_change_a_bit():
    ys = peaks_responses(0.6, 1500)
    whole = peaks_refitter(0.6, machine=ONE_THREAD)(ys)
    part = peaks_refitter(0.6, machine=ONE_THREAD._replace(threads=3))(ys[101:1402])
    for one, other in zip(whole, part, strict=True):
        np.testing.assert_array_equal(one[101:1402], other)


def singular(theta, y, units):
    return peaks_misfit(theta, y, units) + 0 * jnp.sqrt(theta[0] - PEAKS[0] + 1e-9)


@float64
def test_there_is_none_beside_a_singularity():
    typical, factor = Typical(peaks(PEAKS), 0.1), secant.factor_of(INFORMATION, 7)
    assert forecast(singular, PEAKS, factor, 0.1, typical, ONES) is None
    assert forecast(peaks_misfit, PEAKS, factor, 0.1, typical, ONES) is not None


@float64
def test_a_glm_is_forecast_to_second_order_from_its_scores_alone():
    design, centre, information, scores = logistic_problem(300, 7, 20)
    mean, factor = expit(design @ centre) @ design, secant.factor_of(information, 7)
    expansion = forecast(logistic, centre, factor, 1.0, Typical(mean, scores.std(0)), design)

    def residual(share):
        drawn = mean + share * (scores - mean)
        theta = expansion.estimate(expansion.features(drawn, np.zeros(20)))[0]
        return np.linalg.norm(drawn - expit(theta.T @ design.T) @ design)

    assert residual(0.4) / residual(0.1) == pytest.approx(64, rel=0.15)
