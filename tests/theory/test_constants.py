import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from calming.experiments.examples import Example
from calming.experiments.glm import Glm
from calming.experiments.regression import Regression
from calming.models.links import EXPONENTIAL, SOFTPLUS, SQUARE
from calming.precision import float64
from calming.theory import deviation, information
from calming.theory.curvature import curvature, safe_constant
from calming.theory.rates import log_slope
from calming.theory.search import directional, enclose, suprema
from calming.theory.smoothness import smoothness, tau4

seeds = st.integers(0, 10_000)


@pytest.mark.parametrize("link", [SQUARE, SOFTPLUS, EXPONENTIAL])
@float64
def test_link_derivatives_and_their_bounds(link):
    grid = np.linspace(-3, 2, 5001)
    for order in (1, 2, 3, 4):
        values = jax.jit(directional, static_argnums=(0, 3))(link.value, grid, np.ones(5001), order)
        np.testing.assert_allclose(link.derivative(order, grid), values, atol=1e-12)
        if order > 2:
            bound = link.bound(order, np.array([-0.5]), np.array([2.5]))
            assert bound == pytest.approx(np.abs(values).max(), rel=1e-6)


@float64
def test_poisson_constants_have_closed_forms():
    # One mean of 1 seen 100 times: f(v) = 100(v − eᵛ), D = 10, and the ball is |v| ≤ 0.3.
    model = Glm(n=100, family="poisson", design="groups", coefficients=(0.0,))
    place = model.expected, model.centre, model.metric_tensor, np.array([[0.3]])
    constants = smoothness(*place)
    assert constants.tau3.knowledge == "exact"
    assert constants.tau3.upper == pytest.approx(np.exp(0.3) / 10)
    assert tau4(*place).upper == pytest.approx(np.exp(0.3) / 100)
    assert constants.omega.lower == pytest.approx(2 * (np.exp(0.3) - 1.345) / 0.09)
    assert constants.omega_prime.lower == pytest.approx((np.exp(0.3) - 1.3) / 0.3)


@pytest.mark.parametrize("family", ["bernoulli", "log-density"])
@float64
def test_the_bracket_of_tau3_holds_a_grid_search(family):
    model = Glm(n=200, rows=10, family=family, coefficients=(-0.7, 0.9))
    unit, design = np.linalg.inv(model.metric_tensor), model.model.design
    angles = np.linspace(0, 2 * np.pi, 360)
    circle = np.column_stack([np.cos(angles), np.sin(angles)]) @ unit
    points = model.centre + np.concatenate([radius * circle for radius in np.linspace(0, 2, 9)])
    along = circle @ design.T
    if family == "bernoulli":
        chance = special.expit(points @ design.T)
        third = 20 * chance * (1 - chance) * (1 - 2 * chance) @ along.T**3
    else:
        mass = special.softmax(points @ design.T, axis=1)
        first, second, cube = (mass @ along.T**k for k in (1, 2, 3))
        third = 200 * (cube - 3 * first * second + 2 * first**3)
    tau3 = smoothness(model.expected, model.centre, model.metric_tensor, 2 * unit).tau3
    assert tau3.lower == pytest.approx(np.abs(third).max(), rel=2e-3)
    assert np.abs(third).max() <= tau3.upper


@float64
def test_curvature_of_a_parabola_has_a_closed_form():
    # M′ = 1 + cθ and D² = M′²/2, so Θ° is |θ| ≤ √2 r₀.
    model = Regression(function="parabola", theta=(0.0,), bend=0.037, n=1, smoother="identity")
    constants = curvature(model.model, np.zeros(1), 1.0, model.curve.envelope)
    drift = 0.037 * 2**0.5
    assert constants.omega.knowledge == constants.bend.knowledge == "exact"
    assert constants.omega.upper == pytest.approx((1 + drift) ** 2 - 1)
    assert constants.bend.upper == pytest.approx(2 * 0.037 / (1 - drift) ** 2)
    assert curvature(model.model, np.zeros(1), 1.0).bend.knowledge == "searched"


def test_a_continued_cubic_has_no_fourth_order_constant_across_its_joint():
    f = Example(matrix=[[1]], shape="cubic", strength=0.4, reach=2, score=[1]).expected
    bounds = [tau4(f, np.zeros(1), np.eye(1), radius * np.eye(1)).upper for radius in (1.9, 2.1)]
    assert bounds == [0, np.inf]


@given(st.floats(0, 0.9), st.floats(0, 1))
def test_the_safe_constant_is_a_maximum_over_the_circle(omega, rho):
    y = np.linspace(0, 1, 100_001)
    scaled = y * np.sqrt((1 + omega) / (1 - omega))
    values = (3 * 2**0.5 + rho) * scaled**3 + 3 * scaled**2 * np.sqrt(1 - y**2)
    assert safe_constant(3, omega, rho) == pytest.approx(values.max(), rel=1e-5)


@given(seeds)
def test_the_search_finds_an_operator_norm_from_below(seed):
    matrix = np.random.default_rng(seed).standard_normal((4, 4))
    (found,) = suprema(lambda u, z: ((u @ matrix) * z).sum(axis=1, keepdims=True), 4)
    assert 0.98 <= found / np.linalg.norm(matrix, 2) <= 1 + 1e-12


def test_a_search_above_its_proved_bound_is_an_error():
    with pytest.raises(AssertionError, match="above the proved bound"):
        enclose(1.1, 1.0)


@given(seeds, st.integers(1, 4))
def test_matrix_summaries_against_plain_inverses(seed, target):
    first, second = stats.wishart.rvs(8, np.eye(5), size=2, random_state=seed)
    inverse = np.linalg.inv(first)
    np.testing.assert_allclose(
        information.schur_complement(first, target),
        np.linalg.inv(inverse[:target, :target]),
        rtol=1e-7,
    )
    assert information.effective_dimension(first, second) == pytest.approx(
        np.trace(inverse @ second)
    )
    assert information.effective_sample_size(first) == pytest.approx(1 / np.linalg.norm(inverse, 2))
    slack = information.kappa_squared(second, first) * first - second
    assert np.linalg.eigvalsh(slack)[0] == pytest.approx(0, abs=1e-8)


@given(st.integers(1, 200), st.floats(0.1, 30))
def test_the_deviation_radius_bounds_a_chi_squared_tail(p, x):
    radius = deviation.deviation_radius(np.ones(p), x)
    assert np.exp(-4 * x - 2) < stats.chi2.sf(radius**2, p) <= np.exp(-x)
    assert radius <= deviation.simple_radius(np.ones(p), x)


@pytest.mark.parametrize("count", [0, 7, 40])
def test_the_binomial_interval_matches_scipy(count):
    assert deviation.binomial_interval(count, 40) == pytest.approx(
        stats.binomtest(count, 40).proportion_ci()
    )


def test_the_log_slope_matches_a_regression():
    n = np.geomspace(10, 1e5, 6)
    y = n**-0.5 * np.random.default_rng(0).lognormal(0, 0.1, 6)
    peer, slope = stats.linregress(np.log(n), np.log(y)), log_slope(n, y)
    assert slope.value == pytest.approx(peer.slope)
    assert slope.upper - slope.value == pytest.approx(stats.t.ppf(0.975, 4) * peer.stderr)
    assert log_slope(n, y, y).upper > slope.upper
