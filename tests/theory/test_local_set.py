"""Points of a local set, against automatic derivatives of the calmed objective."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.polynomial import Polynomial

from calming.precision import float64
from calming.theory.curvature import Curvature, printed_constant, safe_constant
from calming.theory.local_set import polynomial_points

FACTORIALS = np.array([1, 2, 6, 24])


def points(derivatives, offset=(0.3, -0.4), across=(0.5, 0.2)):
    values = derivatives, 0.8, 0.6, offset, -0.2, across
    return polynomial_points(*(np.array([value], dtype=float) for value in values))


@float64
def test_information_and_derivatives_are_those_of_the_objective():
    derivatives = np.random.default_rng(0).standard_normal((4, 2))
    at, v, w = points(derivatives), np.array([0.6, 0.3, -0.4]), np.array([1, 0.5, 0.2])

    def loss(v):
        image = (v[0] ** np.arange(1, 5) / FACTORIALS) @ derivatives
        return jnp.sum((image - v[1:]) ** 2 + v[1:] ** 2) / 2

    unit = np.diag([1 / at.size.item(), 1, 1])
    hessian = np.asarray(jax.jit(jax.hessian(loss))(v))
    np.testing.assert_allclose(at.information[0], unit @ hessian @ unit, atol=1e-12)
    for joint, direction in ((True, w), (False, np.eye(3)[0])):
        theta = Polynomial([v[0], direction[0]])
        line = sum(
            (Polynomial([0, *(column / FACTORIALS)])(theta) - Polynomial([eta, step])) ** 2 / 2
            for column, eta, step in zip(derivatives.T, v[1:], direction[1:], strict=True)
        )
        for order in (3, 4):
            assert at.derivative(order, joint) == pytest.approx([line.deriv(order)(0)])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1))
def test_the_brackets_hold_the_suprema_on_a_dense_grid(seed):
    derivatives = np.random.default_rng(seed).uniform(-0.2, 0.2, (4, 2))
    derivatives[0] = 1, 1
    constants, theta = points(derivatives).constants, np.linspace(-0.8, 0.8, 32_001)
    curves = [Polynomial([0, *(column / FACTORIALS)]) for column in derivatives.T]
    norms = {k: np.hypot(*(curve.deriv(k)(theta) for curve in curves)) for k in range(1, 5)}
    metric = norms[1] / 2**0.5
    omega = np.abs(metric**2 - 1).max()
    bend = max(((norms[k] / metric**k) ** (1 / (k - 1))).max() for k in (2, 3, 4))
    for bracket, dense in ((constants.omega, omega), (constants.bend, bend)):
        assert bracket.lower - 1e-9 <= dense <= bracket.upper <= 1.2 * dense + 0.02


@pytest.mark.parametrize("order", [3, 4])
def test_the_printed_constants_are_safe_for_small_omega_only(order):
    omega, rho = np.meshgrid([*np.linspace(0, 0.24, 49), 1 / 3], np.linspace(0, 0.5, 51))
    corrected = Curvature(0.5, omega, rho).corrected_rho.upper
    safe = safe_constant(order, omega, corrected) <= printed_constant(order, omega, rho)
    assert safe[:, :-1].all()
    assert not safe[:, -1].any()
