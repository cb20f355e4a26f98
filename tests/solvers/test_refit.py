from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear
from scipy.special import expit

from calming.solvers.refit import Refitter
from calming.solvers.solution import Solution, Status
from tests.solvers.problems import (
    INFORMATION,
    ONE_THREAD,
    TRUTH,
    curve_refitter,
    decay,
    distances,
    jacobian,
    logistic,
    logistic_problem,
    misfit,
    polished,
    responses,
)

WIDE = ONE_THREAD._replace(wide=True, memory=2**21)


def minpack(y):
    return polished(lambda theta: decay(theta) - y, jacobian, TRUTH)


@pytest.mark.parametrize("brief", [False, True], ids=["full", "brief"])
@pytest.mark.parametrize("sigma", [1e-3, 0.1, 0.4])
def test_agrees_with_minpack_within_the_error_that_it_reports(sigma, brief):
    ys = responses(sigma, 100)
    expected = np.array([minpack(y) for y in ys])
    for tolerance in (1e-3, 1e-6, 1e-11):
        refits = curve_refitter(sigma, tolerance=tolerance, brief=brief)(ys)
        actual = distances(refits.estimate, expected, INFORMATION, sigma)
        assert refits.converged.all()
        assert not refits.fell_back.any()
        assert refits.error.max() <= max(tolerance, 1e-13 / sigma)
        assert (actual <= refits.error + 3e-15 / sigma).all()
        values = [
            -((y - decay(theta)) ** 2).sum() / 2 for y, theta in zip(ys, expected, strict=True)
        ]
        np.testing.assert_allclose(refits.value, values, rtol=max(tolerance**2, 1e-11))


@given(st.lists(st.integers(-30, 30), min_size=3, max_size=3))
def test_units_do_not_matter(powers):
    units, ys = 10.0 ** np.array(powers), responses(0.2, 20)
    found = curve_refitter(0.2, units)(ys).estimate * units
    assert distances(found, curve_refitter(0.2)(ys).estimate, INFORMATION, 0.2).max() < 2e-5


def shaky(theta, y, offset):
    return -((y - (offset + jnp.sinh(theta))) ** 2).sum() / 2


def test_the_rounding_floor_is_convergence_with_an_honest_error():
    ys = 1e6 + 0.3 * np.random.default_rng(0).standard_normal((200, 2))
    refits = Refitter(shaky, np.zeros(2), np.eye(2), 1e6, tolerance=1e-14)(ys)
    actual = np.linalg.norm(refits.estimate - np.arcsinh(ys - 1e6), axis=1)
    assert refits.converged.all()
    assert refits.error.max() < 1e-8
    assert actual.max() < 1e-9


def scoring(design, theta, score):
    for _ in range(12):
        mean = expit(design @ theta)
        theta = theta + np.linalg.solve(
            design.T * mean * (1 - mean) @ design, score - mean @ design
        )
    return theta


class Solver(NamedTuple):
    inverse: np.ndarray

    def solve(self, vector):
        return self.inverse @ vector


@pytest.mark.parametrize(
    ("as_operator", "tolerance"),
    [(True, 1e-10), pytest.param(False, 1e-5, id="after a sweep in float32")],
)
def test_many_parameters_agree_with_fisher_scoring(as_operator, tolerance):
    design, centre, information, scores = logistic_problem(300, 30, 70)
    factor = Solver(np.linalg.inv(information)) if as_operator else information
    refits = Refitter(logistic, centre, factor, design, tolerance=tolerance)(scores)
    expected = np.array([scoring(design, centre, score) for score in scores])
    assert not refits.fell_back.any()
    assert (distances(refits.estimate, expected, information) <= refits.error).all()
    assert refits.error.max() <= tolerance


def counts(theta, y, groups):
    return (y * (groups @ theta) - jnp.exp(groups @ theta)).sum()


def test_the_error_is_honest_where_a_replicate_is_far_flatter_than_the_centre():
    groups = np.repeat(np.eye(2), 100, axis=0)
    means = 10 ** np.random.default_rng(0).uniform(-3.5, 0.5, (300, 2))
    refits = Refitter(counts, np.zeros(2), groups.T @ groups, groups)(means @ groups.T)
    quick = ~refits.fell_back
    assert refits.converged.all()
    assert quick.mean() > 0.5
    actual = distances(refits.estimate, np.log(means), groups.T @ groups)
    assert (actual[quick] <= np.maximum(refits.error[quick], 1e-7)).all()


def huge(theta, y, scale):
    return -((y - jnp.log(scale * jnp.exp(theta[0])) + jnp.log(scale)) ** 2).sum() / 2


def test_a_model_that_overflows_in_float32_loses_nothing():
    ys = np.random.default_rng(0).standard_normal((20, 200))
    refits = Refitter(huge, np.zeros(1), np.full((1, 1), 200.0), 1e100)(ys)
    assert not refits.fell_back.any()
    np.testing.assert_allclose(refits.estimate[:, 0], ys.mean(axis=1), atol=1e-7)


def binomial(theta, successes, trials):
    return successes @ theta - trials * jnp.logaddexp(theta, 0).sum()


@pytest.mark.parametrize("where", [ONE_THREAD, WIDE], ids=["narrow", "wide"])
@pytest.mark.parametrize(("trials", "chance"), [(6, 0.5), (1, 0.01), (10, 0.001), (1000, 0.999)])
def test_every_outcome_of_two_binomials_gets_its_status(trials, chance, where):
    counts = np.clip([0, 1, 2, trials // 2, trials - 1, trials], 0, trials)
    successes = np.stack(np.meshgrid(counts, counts), -1).reshape(-1, 2) * 1.0
    centre = np.full(2, np.log(chance / (1 - chance)))
    information = trials * chance * (1 - chance) * np.eye(2)
    refits = Refitter(binomial, centre, information, 1.0 * trials, machine=where)(successes)
    finite = (successes % trials > 0).all(axis=1)
    expected = np.where(finite, Status.CONVERGED, Status.NO_FINITE_MAXIMISER)
    np.testing.assert_array_equal(refits.status, expected)
    np.testing.assert_allclose(expit(refits.estimate), successes / trials, atol=1e-5)
    assert refits.fell_back[~finite].all()


def linear(theta, y, design):
    return -((y["response"] - design @ theta) ** 2 * y["weight"]).sum() / 2


@pytest.mark.parametrize("where", [ONE_THREAD, WIDE], ids=["narrow", "wide"])
def test_bounds_and_a_pytree_of_data(where):
    rng = np.random.default_rng(0)
    design, centre = rng.standard_normal((12, 3)) + 1, np.array([0.0, 0.2, 1.0])
    ys = {"response": design @ centre + rng.standard_normal((60, 12))}
    ys["weight"] = rng.integers(1, 3, (60, 12))
    bounds = np.array([0, 0, -np.inf]), np.array([np.inf, 0.5, np.inf])
    refits = Refitter(linear, centre, design.T @ design, design, bounds=bounds, machine=where)(ys)
    expected = [
        lsq_linear(design * root[:, None], y * root, bounds, "bvls").x
        for y, root in zip(ys["response"], ys["weight"] ** 0.5, strict=True)
    ]
    assert refits.converged.all()
    assert 0 < refits.fell_back.mean() < 1
    np.testing.assert_allclose(refits.estimate, expected, atol=1e-5)


def test_in_heavy_noise_every_success_is_a_maximum():
    ys = responses(1.5, 300)
    refits = curve_refitter(1.5)(ys)
    assert refits.fell_back.mean() > 0.02
    assert (refits.status == Status.STALLED).mean() < 0.01
    for y, theta in zip(ys[refits.converged], refits.estimate[refits.converged], strict=True):
        slopes = jacobian(theta) / np.linalg.norm(jacobian(theta), axis=0)
        along = slopes @ np.linalg.lstsq(slopes, y - decay(theta), rcond=0)[0]
        assert np.linalg.norm(along) < 1e-3


def test_bad_data_spoil_their_own_replicate_only():
    ys = responses(0.1, 200)
    clean = curve_refitter(0.1)(ys)
    ys[3, 0], ys[70, 5] = np.nan, np.inf
    refits = curve_refitter(0.1)(ys)
    np.testing.assert_array_equal(np.flatnonzero(refits.status == Status.NOT_FINITE), [3, 70])
    good = refits.converged
    np.testing.assert_array_equal(refits.estimate[good], clean.estimate[good])


def test_a_model_can_bring_its_own_fallback():
    ys = responses(0.1, 5)
    ys[2, 0] = np.nan
    own = Solution(np.arange(3.0), 7.0, 0.5, Status.STALLED)
    refits = curve_refitter(0.1, fallback=lambda start, y: own)(ys)
    np.testing.assert_array_equal(refits.status, [0, 0, Status.STALLED, 0, 0])
    np.testing.assert_array_equal(refits.estimate[2], own.estimate)


def assert_same_bits(left, right):
    for one, other in zip(left, right, strict=True):
        np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("model", ["curve", "logistic"])
def test_neither_threads_nor_company_change_a_bit(model):
    def refit(ys, threads):
        where = ONE_THREAD._replace(threads=threads)
        if model == "curve":
            return curve_refitter(0.8, machine=where)(ys)
        return Refitter(logistic, centre, information, design, machine=where)(ys)

    design, centre, information, scores = logistic_problem(300, 30, 1200)
    ys = responses(0.8, 5000) if model == "curve" else scores
    whole = refit(ys, 1)
    assert_same_bits(refit(ys, 3), whole)
    assert_same_bits(refit(ys[101:1002], 1), [part[101:1002] for part in whole])


def test_another_refitter_and_another_count_compile_nothing(caplog):
    assert curve_refitter(1.5)(responses(1.5, 100)).fell_back.any()
    with jax.log_compiles():
        assert curve_refitter(1.2, 10.0, tolerance=1e-9)(responses(1.2, 333, 1)).fell_back.any()
    assert not caplog.records


def test_wide_blocks_agree_with_narrow_ones():
    ys = responses(0.4, 1500)
    wide = curve_refitter(0.4, machine=WIDE)(jnp.asarray(ys, dtype="float32"))
    narrow = curve_refitter(0.4)(ys.astype("float32"))
    assert wide.converged.all()
    assert distances(wide.estimate, narrow.estimate, INFORMATION, 0.4).max() < 2e-5


def test_no_replicates():
    assert curve_refitter(0.1)(responses(0.1, 0)).estimate.shape == (0, 3)


@pytest.mark.parametrize(
    ("information", "message"),
    [(np.eye(2), "3 × 3"), (-np.eye(3), "positive diagonal"), (2 - np.eye(3), "no maximum")],
)
def test_a_wrong_information_is_named(information, message):
    with pytest.raises(ValueError, match=message):
        Refitter(misfit, TRUTH, information, np.ones(3))


def test_data_of_unequal_length_are_named():
    with pytest.raises(ValueError, match="one row for each replicate"):
        curve_refitter(0.1)((np.ones((2, 25)), np.ones((3, 25))))


def rise(theta, y, x):
    return -((y - theta[0] * (1 - jnp.exp(-x / theta[1]))) ** 2).sum() / 2


@pytest.mark.parametrize("where", [ONE_THREAD, WIDE], ids=["narrow", "wide"])
def test_a_rise_that_runs_off_ends_at_the_line_and_fits_no_rounding_errors(where):
    x, centre = np.linspace(0.5, 6, 10), np.array([20.0, 6.0])
    ys = 20 * (1 - np.exp(-x / 6)) + 1.3 * np.random.default_rng(0).standard_normal((3000, 10))
    slopes = np.column_stack([1 - np.exp(-x / 6), -20 / 36 * x * np.exp(-x / 6)])
    refits = Refitter(rise, centre, slopes.T @ slopes, x, noise=1.3, machine=where)(ys)
    off = refits.status == Status.NO_FINITE_MAXIMISER
    # The limit is a line through 0, and a concave parabola beats it if the maximum is finite.
    residuals = ys - np.outer(ys @ x / (x @ x), x)
    assert off.sum() > 50
    assert refits.converged[residuals @ x**2 < -0.1].all()
    np.testing.assert_allclose(refits.value[off], -(residuals[off] ** 2).sum(1) / 2, atol=1e-3)
