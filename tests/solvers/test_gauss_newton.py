import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares

from calming.solvers.gauss_newton import BLOCK_ROWS, SumOfSquares, gauss_newton
from calming.solvers.solution import Status


def linear(theta, row, shared):
    x, y = row
    return y - x @ theta


def decay(theta, row, shared):
    x, y = row
    return y - theta[0] * jnp.exp(-theta[1] * x) - shared


@given(n=st.integers(1, 3 * BLOCK_ROWS), seed=st.integers(0, 100))
def test_ridge_regression_matches_its_closed_form(n, seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(n, 4)), rng.normal(size=n)
    ridge, anchor = rng.uniform(0.1, 3, 4), rng.normal(size=4)
    problem = SumOfSquares(linear, (x, y))
    solution = gauss_newton(problem, np.zeros(4), ridge, anchor, tolerance=1e-9)
    expected = np.linalg.solve(x.T @ x + np.diag(ridge), x.T @ y + ridge * anchor)
    assert solution.converged
    np.testing.assert_allclose(solution.estimate, expected, atol=1e-8)
    np.testing.assert_allclose(problem.linearise(expected).information, x.T @ x, atol=1e-9)


def test_vector_residuals_from_a_poor_start_agree_with_scipy():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 4, (300, 2))
    y = 1 + 3 * np.exp(-0.7 * x) + 0.1 * rng.normal(size=x.shape)
    solution = gauss_newton(SumOfSquares(decay, (x, y), 1.0), np.array([0.1, 5.0]), noise=0.1)
    peer = least_squares(lambda t: (y - 1 - t[0] * np.exp(-t[1] * x)).ravel(), [3, 1], ftol=1e-14)
    assert solution.converged
    np.testing.assert_allclose(solution.estimate, peer.x, rtol=1e-6)
    assert solution.value == pytest.approx(-peer.cost)


def test_another_sample_size_compiles_nothing():
    traces = []

    def residual(theta, row, shared):
        traces.append(row)
        return row - theta[0]

    gauss_newton(SumOfSquares(residual, np.arange(10.0)), np.zeros(1))
    first = len(traces)
    solution = gauss_newton(SumOfSquares(residual, np.arange(701.0)), np.zeros(1))
    assert len(traces) == first
    assert solution.estimate[0] == pytest.approx(350)


def test_failures_are_reported():
    x = np.linspace(0, 4, 20)
    problem = SumOfSquares(decay, (x, np.exp(-x)), 0.0)
    assert gauss_newton(problem, np.array([5.0, 9.0]), max_steps=1).status == Status.STALLED
    assert gauss_newton(problem, np.array([1.0, -1e3])).status == Status.NOT_FINITE
