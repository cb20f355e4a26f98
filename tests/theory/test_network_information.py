"""Structured solves and optima against the dense full-dimensional problem, for K = 1, 2, 3."""

from functools import cache
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from scipy.optimize import minimize

from calming.models.network import Network
from calming.models.network_objective import Penalties, calmed
from calming.models.network_profile import complete, reduce
from calming.precision import float64
from calming.solvers.network_fit import NetworkFit, network_refitter
from calming.solvers.network_information import expand
from calming.theory.information import information_at
from calming.theory.network_geometry import Geometry
from calming.theory.network_information import FullInformation, flat_objective, flatten
from calming.theory.network_smoothness import least_relative_eigenvalue, searched_tau3

CASES = {
    "one-layer": ((2,), False, True),
    "two-layers": ((2, 2), True, True),
    "three-layers": ((2, 1, 2), False, False),
}
each_depth = pytest.mark.parametrize("name", CASES)
_descend = jax.jit(jax.value_and_grad(lambda *arguments: -flat_objective(*arguments)))


@float64
def fitted(problem, data, start):
    solution = NetworkFit(data, problem).maximise(reduce(start, problem), tolerance=1e-11)
    assert solution.converged
    return solution, jax.device_get(jax.jit(complete)(solution.estimate, data, problem))


@cache
def case(name):
    """A misspecified fit, so that no residual in the Hessian vanishes."""
    widths, bias, smoothed = CASES[name]
    rng, network = np.random.default_rng(0), Network(2, widths, bias, 2.0)
    anchor = network.random(rng)
    problem = calmed(
        network,
        rng.normal(size=(6, 2)),
        Penalties(2.0, 1.5, 0.5, 3.0, 0.7, 0.4),
        smoother=np.linalg.qr(rng.normal(size=(6, 4)))[0].T if smoothed else None,
        anchor=anchor,
        counts=rng.integers(1, 4, 6),
    )
    data = problem.anchor.response + rng.normal(size=problem.anchor.response.size)
    solution, point = fitted(problem, data, anchor)
    information = FullInformation(point, data, problem)
    dense = information_at(flat_objective, information.centre, data, problem)
    return SimpleNamespace(**locals())


@float64
def dense_maximum(problem, data, **options):
    def function(vector):
        value, gradient = _descend(vector, data, problem)
        return float(value), np.asarray(gradient)

    return minimize(function, flatten(problem.anchor, problem), jac=True, tol=1e-14, **options)


@each_depth
def test_the_fit_is_the_maximum_over_the_full_parameter(name):
    c = case(name)
    dense = dense_maximum(c.problem, c.data, method="BFGS")
    assert c.solution.value == pytest.approx(-dense.fun, rel=1e-12)
    np.testing.assert_allclose(c.information.centre, dense.x, atol=1e-6)


@each_depth
def test_the_operator_is_the_dense_information(name):
    c = case(name)
    vector = np.random.default_rng(1).normal(size=len(c.dense))
    np.testing.assert_allclose(c.information.apply(vector), c.dense @ vector, atol=1e-11)
    np.testing.assert_allclose(
        c.information.solve(vector), np.linalg.solve(c.dense, vector), atol=1e-11
    )
    noise = np.random.default_rng(2).normal(size=(10, len(c.data)))
    expected = 0.7 * noise @ np.linalg.inv(c.dense)[-len(c.data) :]
    np.testing.assert_allclose(c.information.leading(noise), expected, atol=1e-11)


@each_depth
def test_the_least_relative_eigenvalue_is_the_dense_one(name):
    c = case(name)
    geometry = Geometry(c.point, c.problem, 2.0)
    unit = geometry.scale(np.eye(len(c.dense)), inverse=True)
    expected = np.linalg.eigvalsh(unit @ c.dense @ unit)[0]
    assert least_relative_eigenvalue(c.information, geometry) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("name", ["one-layer", "two-layers"])
def test_refits_agree_with_single_fits(name):
    c = case(name)
    ys = c.data + np.random.default_rng(3).normal(0, 0.3, (4, len(c.data)))
    refits = network_refitter(c.solution.estimate, c.data, c.problem, noise=0.3)(ys)
    assert refits.converged.all()
    for y, estimate in zip(ys, refits.estimate, strict=True):
        np.testing.assert_allclose(estimate, fitted(c.problem, y, c.anchor)[0].estimate, atol=1e-5)


@pytest.mark.parametrize("share", [0.5, 2.0])
def test_the_restricted_fit_is_the_constrained_maximum(share):
    c = case("one-layer")
    output = slice(c.network.hidden_size, c.network.size)
    radius = share * np.linalg.norm(c.point.theta[output])
    _, point = fitted(c.problem._replace(radius=radius), c.data, c.anchor)
    ball = {"type": "ineq", "fun": lambda v: radius**2 - v[output] @ v[output]}
    dense = dense_maximum(c.problem, c.data, method="SLSQP", constraints=ball)
    np.testing.assert_allclose(flatten(point, c.problem), dense.x, atol=1e-6)
    assert np.linalg.norm(point.theta[output]) == pytest.approx(radius * min(1, 1 / share))


def test_membership_of_the_restricted_set():
    c = case("one-layer")
    norm = np.linalg.norm(c.network.split(c.point.theta)[1])
    geometry = Geometry(c.point, c.problem, 1.1 * norm)
    grown = [c.point._replace(features=(k * c.point.features[0],)) for k in (1.41, 1.42)]
    assert [geometry.contains(point) for point in grown] == [True, False]
    assert not geometry.contains(c.point._replace(theta=1.2 * c.point.theta))


def test_the_searched_smoothness_lies_under_the_proved_bound():
    c = case("one-layer")
    geometry = Geometry(c.point, c.problem, 2.0)
    radius = min(geometry.clearance, geometry.root_n0 / (6 * c.network.sharpness))
    assert 0.05 * geometry.ball_tau3 < searched_tau3(geometry, radius).lower < geometry.ball_tau3


def test_fewer_smoothed_observations_than_neurons_leave_only_the_ridge():
    rng, network = np.random.default_rng(0), Network(2, (3,))
    options = {"smoother": np.eye(2, 6), "anchor": network.random(rng), "counts": 1e4}
    problem = calmed(network, rng.normal(size=(6, 2)), Penalties.printed(weights=4.0), **options)
    assert Geometry(problem.anchor, problem, 2.0).root_n1 == pytest.approx(2)


@pytest.mark.parametrize("smoother", [None, 4])
@float64
def test_a_newton_step_holds_nothing_quadratic_in_n(smoother):
    n, network = 3000, Network(2, (2, 2))
    matrix = None if smoother is None else np.eye(smoother, n)
    problem = calmed(network, np.ones((n, 2)), Penalties(), smoother=matrix)
    vector = np.zeros(network.size + 2 * n)
    program = expand.lower(vector, problem.anchor.response, problem).as_text()
    assert f"{n}x" in program
    assert not any(
        f"{a}x{b}x" in program for a in (n, 2 * n, len(vector)) for b in (n, 2 * n, len(vector))
    )
