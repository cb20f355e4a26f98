import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from calming.precision import float64
from calming.solvers import groups

THETA, ROWS = np.arange(24.0).reshape(3, 8), np.arange(10, 18)
GRADIENTS = [lambda theta, row, k=k: (k * (row + theta[:, 0]), k * theta) for k in (2, -3)]


@jax.jit
def evaluate(kinds):
    wanted = kinds == 2, kinds == -3
    return groups.evaluate(GRADIENTS, wanted, jnp.asarray(THETA), jnp.asarray(ROWS), 4)


@given(st.lists(st.sampled_from([2, -3, 0]), min_size=8, max_size=8))
def test_each_lane_gets_the_gradient_that_it_wants(kinds):
    kinds = np.array(kinds)
    value, slope = jax.device_get(float64(evaluate)(kinds))
    np.testing.assert_array_equal(value[kinds != 0], (kinds * (ROWS + THETA[0]))[kinds != 0])
    np.testing.assert_array_equal(slope[:, kinds != 0], (kinds * THETA)[:, kinds != 0])
