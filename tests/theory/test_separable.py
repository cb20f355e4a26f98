"""The exact constants of the explicit functions, against JAX, SciPy and dense grids."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from calming.theory.departure import departure
from calming.theory.instances import Coordinates
from calming.theory.separable import Broken, Quartic, Separable

seeds = given(st.integers(0, 2**32 - 1))
quick = settings(max_examples=20, deadline=None, derandomize=True)
INFORMATION, METRIC = np.array([[3.0, 1], [1, 2]]), np.array([[1.0, 0.3], [0.3, 0.8]])
CUBIC, QUARTIC = np.array([0.3, -0.2]), np.array([-0.1, 0.15])
FUNCTION = Separable(INFORMATION[None], METRIC[None], Quartic(CUBIC[None], QUARTIC[None]))


def value(u):
    x = METRIC @ u
    return -u @ INFORMATION @ u / 2 + CUBIC @ x**3 / 6 + QUARTIC @ x**4 / 24


def test_the_departure_agrees_with_automatic_derivatives():
    shift = np.array([[0.7, -1.1]])
    expected = departure(jax.tree_util.Partial(lambda u: jnp.asarray(value(u))), np.zeros(2), shift)
    for found, wanted in zip(FUNCTION.departure(shift), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-13)


def test_the_perturbation_has_the_given_maximiser():
    expansion = FUNCTION.perturbed(np.array([[0.7, -1.1]]))
    best = minimize(lambda u: -value(u) - expansion.score[0] @ u, np.zeros(2), tol=1e-10)
    np.testing.assert_allclose(best.x, expansion.shift[0], atol=1e-6)
    assert -2 * best.fun == pytest.approx(expansion.excess[0])


def test_tau3_is_the_supremum_over_points_and_directions():
    angle = np.linspace(0, 2 * np.pi, 721)
    circle = np.column_stack([np.cos(angle), np.sin(angle)])
    thirds = (CUBIC + QUARTIC * 1.5 * circle) @ circle.T**3
    assert FUNCTION.shape.tau3(np.array([1.5])) == pytest.approx([np.abs(thirds).max()])


@quick
@seeds
def test_omegas_are_the_suprema_on_a_dense_grid(seed):
    rng = np.random.default_rng(seed)
    reach = rng.uniform(0.2, 4, (1, 1))
    x = np.linspace(-1, 1, 40_000)[:, None, None] * reach
    for shape in (
        Quartic(*rng.standard_normal((2, 1, 1))),
        Broken(rng.uniform(0.1, 1, (1, 1, 3)).cumsum(-1), rng.standard_normal((1, 1, 3))),
    ):
        grid = np.abs(2 * shape.derivative(0, x) / x**2), np.abs(shape.derivative(1, x) / x)
        for exact, values in zip(shape.omegas(reach), grid, strict=True):
            assert values.max() - 1e-12 <= exact.item() <= values.max() + 2e-3
        bends = np.diff(shape.derivative(1, x).ravel()) / np.diff(x.ravel())
        assert bends.max() <= shape.largest_bend(reach).item() + 1e-9


@quick
@seeds
def test_drawn_matrices_have_their_stated_spectrum(seed):
    source = Coordinates(np.random.default_rng(seed).uniform(-1, 1, (5, 10)))
    matrices = source.definite(4, 0.5, 8)
    spectra = np.linalg.eigvalsh(matrices)
    assert source.used == 10
    np.testing.assert_allclose(matrices, matrices.mT, atol=1e-13)
    assert spectra.min() >= 0.5
    assert spectra.max() <= 8
