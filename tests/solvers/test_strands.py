import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.core import jaxpr_as_fun

from calming.models.network import Network
from calming.precision import float64
from calming.solvers import fusion, strands

RNG = np.random.default_rng(0)
X, THETA = RNG.normal(size=(70, 2)), RNG.normal(size=18)


def misfit(network):
    return lambda theta, x: ((network.predict(theta, x) - x[:, 0]) ** 2).sum()


def tangle(theta, x):
    """Strands that are summed, transposed, spread too wide and handed to other operations."""
    hidden = jnp.tanh(x @ theta[:6].reshape(2, 3))
    line = jnp.where(hidden > 0, hidden * theta[6:9], 2.0).T.sum(axis=0)
    square = jnp.sin((x @ theta[9:11, None]) * line[None, :])
    gram = hidden.T @ jnp.cumsum(hidden, axis=0)
    total = jnp.einsum("ij,ij", hidden, hidden) + (hidden**3).sum(axis=0) @ theta[11:14]
    return square.sum() + (gram**2).mean() + total * (hidden > 0.5).sum() + hidden.max()


@pytest.mark.parametrize(
    "function", [misfit(Network(2, (3, 3))), misfit(Network(2, (4,), bias=True)), tangle]
)
@float64
def test_the_rewritten_gradient_is_the_gradient(function):
    gradient = jax.value_and_grad(function)
    rewritten = strands.stranded(jax.make_jaxpr(gradient)(THETA, X))
    found = jax.jit(jaxpr_as_fun(rewritten))(THETA, X)
    for part, expected in zip(found, jax.jit(gradient)(THETA, X), strict=True):
        np.testing.assert_allclose(part, expected, rtol=1e-11)


@pytest.mark.parametrize(("rows", "remain"), [(70, False), (20, True)])
@float64
def test_a_small_network_on_many_rows_has_no_matrix_product_left(rows, remain):
    program = jax.make_jaxpr(jax.grad(misfit(Network(2, (3, 3)))))(THETA, X[:rows])
    assert ("dot_general" in str(strands.stranded(program))) == remain


@pytest.mark.parametrize("array", [X, X.T, X[:3], THETA])
@float64
def test_a_stored_array_reads_back_the_same(array):
    stored = jax.jit(lambda x: strands.stored(x)())(array)
    for found, expected in zip(jax.tree.leaves(stored), (array, array.T), strict=False):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("shape", [(70, 2), (5, 90), (30, 30)])
@float64
def test_products_with_a_stored_matrix_are_unchanged(shape):
    def products(left, right, matrix):
        return matrix @ right, left @ matrix, matrix.T @ left, jnp.tensordot(right, matrix, (0, 1))

    left, right, matrix = (RNG.normal(size=size) for size in (*shape, shape))
    program = jax.make_jaxpr(products)(left, right, matrix)
    found = fusion.fused(program, left, right, strands.stored(matrix)())
    expected = matrix @ right, left @ matrix, left @ matrix, matrix @ right
    np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected), atol=1e-13)


@float64
def test_a_long_chain_of_products_is_left_as_it_is():
    def chain(theta, x):
        state = x @ theta[:12].reshape(2, 6)
        for _ in range(40):
            state += state @ jnp.diag(theta[12:])
        return state.sum()

    program = jax.make_jaxpr(jax.grad(chain))(THETA, X)
    assert strands.stranded(program) is program
