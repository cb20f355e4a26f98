import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares, lsq_linear

from calming.solvers import second_order, single
from calming.solvers.single import maximise
from calming.solvers.solution import Status

X = np.linspace(0, 6, 30)
TRUTH = np.array([1.0, 5.0, 2.0])


def decay(theta, xp=np):
    return theta[0] + theta[1] * xp.exp(-X / theta[2])


def misfit(theta, y, units):
    return -((y - decay(theta * units, jnp)) ** 2).sum() / 2


def logistic(theta, y, design):
    return y @ design @ theta - jnp.logaddexp(design @ theta, 0).sum()


def poisson(theta, y, design):
    return y @ design @ theta - jnp.exp(design @ theta).sum()


def linear(theta, y, design):
    return -((y - design @ theta) ** 2).sum() / 2


def written(theta, _, function):
    return function(*theta)


def fit_written(function, start, **options):
    from jax.tree_util import Partial

    return maximise(written, start, 0.0, Partial(function), **options)


@pytest.fixture(params=["hessian", "hessian-free"])
def either_way(request, monkeypatch):
    if request.param == "hessian-free":
        monkeypatch.setattr(single, "MOST_FOR_HESSIAN", 0)


@given(st.lists(st.integers(-12, 12), min_size=3, max_size=3), st.integers(0, 1000))
def test_agrees_with_minpack_in_any_units(powers, seed):
    y = decay(TRUTH) + 0.1 * np.random.default_rng(seed).standard_normal(len(X))
    tight = dict.fromkeys(["xtol", "ftol", "gtol"], 1e-15)
    expected = least_squares(lambda t: decay(t) - y, TRUTH, "cs", method="lm", **tight).x
    units = 10.0 ** np.array(powers)
    found = maximise(misfit, np.array([3.0, 1.0, 0.5]) / units, y, units, noise=0.1)
    assert found.converged
    assert found.error < 1e-11
    np.testing.assert_allclose(found.estimate * units, expected, rtol=1e-6)


@pytest.mark.parametrize("noise", [1e-6, 1.0, 1e6])
def test_a_perfect_fit_converges_whatever_noise_is_claimed(noise):
    found = maximise(misfit, 1.5 * TRUTH, decay(TRUTH), np.ones(3), noise=noise)
    assert found.converged
    np.testing.assert_allclose(found.estimate, TRUTH, rtol=1e-12)


@pytest.mark.usefixtures("either_way")
def test_poisson_means_to_rounding_level():
    counts = np.array([1.0, 40.0, 1e9])
    found = maximise(poisson, np.array([0.0, 0.0, 15.0]), counts, np.eye(3))
    assert found.converged
    np.testing.assert_allclose(found.estimate, np.log(counts), atol=1e-13)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("seed", range(4))
def test_bounds_agree_with_bounded_least_squares(seed):
    rng = np.random.default_rng(seed)
    design, y = rng.standard_normal((20, 6)) + 1, 3 * rng.standard_normal(20)
    bounds = np.array([0, 0, 0, -0.2, -np.inf, -np.inf]), np.array([np.inf] * 3 + [0.2, 0, np.inf])
    found = maximise(linear, np.ones(6), y, design, bounds=bounds)
    assert found.converged
    np.testing.assert_allclose(found.estimate, lsq_linear(design, y, bounds, "bvls").x, atol=1e-12)


LINE = np.column_stack([np.ones(6), [-2.0, -1, 0.5, 0.5, 1, 2]])
GROUPS = np.array([[1.0, 0], [1, 1]])


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    ("objective", "y", "design"),
    [
        pytest.param(logistic, [0, 0, 1, 1, 1, 1], LINE, id="separation"),
        pytest.param(logistic, [0, 0, 0, 1, 1, 1], LINE, id="quasi-separation"),
        pytest.param(poisson, [7, 0], GROUPS, id="zero count"),
        pytest.param(poisson, [0, 7], GROUPS, id="zero count of the baseline"),
    ],
)
def test_no_finite_maximiser_of_a_glm(objective, y, design):
    found = maximise(objective, np.zeros(2), np.array(y, dtype=float), design)
    assert found.status == Status.NO_FINITE_MAXIMISER
    assert found.error == np.inf


@pytest.mark.parametrize(
    "function",
    [
        pytest.param(lambda a, b: a - b**2, id="unbounded"),
        pytest.param(lambda a, b: jnp.log(a) - b**2, id="logarithmic"),
        pytest.param(lambda a, b: -1 / a**2 - b**2, id="levelling off"),
        pytest.param(
            lambda a, b: -((X - a * -jnp.expm1(-b * X) + X**2 / 9) ** 2).sum(), id="ridge"
        ),
    ],
)
def test_a_parameter_that_runs_off(function):
    assert fit_written(function, [3.0, 0.5]).status == Status.NO_FINITE_MAXIMISER


def test_a_weak_penalty_gives_a_far_but_finite_maximiser():
    found = fit_written(lambda t: -jnp.exp(-t) - 1e-7 * t, [0.0])
    assert found.converged
    assert found.estimate[0] == pytest.approx(np.log(1e7), rel=1e-12)


@pytest.mark.parametrize("start", [25.0, 36.0, 45.0, 800.0])
def test_a_start_on_the_plateau_is_no_success(start):
    assert not maximise(logistic, np.array([start]), np.ones(3), np.ones((3, 1))).converged


def double_well(a, b):
    return -((a**2 - 1) ** 2) - b**2


@pytest.mark.usefixtures("either_way")
def test_leaves_a_saddle():
    found = fit_written(double_well, [0.0, 0.0])
    assert found.converged
    np.testing.assert_allclose(abs(found.estimate), [1, 0], atol=1e-14)


def test_leaves_a_saddle_on_a_bound_inwards():
    found = fit_written(double_well, [0.0, 0.3], bounds=(-np.inf, np.array([0, np.inf])))
    assert found.converged
    np.testing.assert_allclose(found.estimate, [-1, 0], atol=1e-14)


@pytest.mark.parametrize(
    "function",
    [
        pytest.param(lambda a, b: -((a + b - 1) ** 2), id="flat ridge"),
        pytest.param(lambda a, b: -(a**2) + 0 * b, id="unused parameter"),
        pytest.param(lambda a, b: -(a**4) - b**2, id="degenerate"),
        pytest.param(lambda a, b: -abs(a) - b**2, id="kink"),
    ],
)
def test_what_is_no_strict_smooth_maximum_has_stalled(function):
    found = fit_written(function, [0.7, 0.9])
    assert found.status == Status.STALLED
    assert found.value > -1e-6


def test_an_inflection_is_no_maximum():
    assert not fit_written(lambda t: -(t**3), [1.0]).converged


@pytest.mark.usefixtures("either_way")
def test_steps_back_from_outside_the_domain_but_cannot_start_there():
    def function(t):
        return jnp.log(t) - t

    assert fit_written(function, [40.0]).estimate[0] == pytest.approx(1, rel=1e-13)
    assert fit_written(function, [-1.0]).status == Status.NOT_FINITE


def chain(theta, y, units):
    level = theta * units
    return y @ level - jnp.exp(level).sum() - (jnp.diff(level) ** 2).sum()


def test_many_parameters_in_mixed_units_need_no_hessian(monkeypatch):
    monkeypatch.setattr(single, "Derivatives", None)
    rng = np.random.default_rng(0)
    level, units = rng.standard_normal(3000), 10 ** rng.uniform(-4, 4, 3000)
    y = np.exp(level) - 2 * np.diff(np.diff(level), prepend=0, append=0)
    found = maximise(chain, np.zeros(3000), y, units)
    assert found.converged
    np.testing.assert_allclose(found.estimate * units, level, atol=1e-11)


def test_a_hessian_in_groups_of_columns(monkeypatch):
    monkeypatch.setattr(second_order, "_HESSIAN_BYTES", 8000)
    rng = np.random.default_rng(0)
    design, y = rng.standard_normal((41, 7)), rng.standard_normal(41)
    found = maximise(linear, np.zeros(7), y, design)
    np.testing.assert_allclose(found.estimate, np.linalg.lstsq(design, y)[0], atol=1e-13)


@pytest.mark.parametrize(
    ("start", "options", "message"),
    [
        (np.ones((3, 1)), {}, "must be a vector"),
        (TRUTH, {"noise": 0.0}, "noise must be positive"),
        (TRUTH, {"bounds": (1.0, 0.0)}, "lower bound"),
    ],
)
def test_bad_arguments_are_named(start, options, message):
    with pytest.raises(ValueError, match=message):
        maximise(misfit, start, X, np.ones(3), **options)
