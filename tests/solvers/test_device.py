import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calming.precision import float64
from calming.solvers import device
from calming.solvers.footprint import Footprint, footprint, gradient_program


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="there is a GPU")
def test_asking_for_an_absent_gpu_names_the_remedy():
    with pytest.raises(device.NoGpuError, match=r"finds none.*pip install"):
        device.machine("gpu")


def test_an_unknown_platform_is_named():
    with pytest.raises(ValueError, match="'cuda'"):
        device.machine("cuda")


def test_a_single_threaded_job_gets_one_thread(monkeypatch):
    monkeypatch.setenv("NPROC", "1")
    assert device.machine("cpu").threads == 1
    monkeypatch.delenv("NPROC")
    monkeypatch.setattr(device.os, "sched_getaffinity", lambda _: {0, 4, 5}, raising=False)
    assert device.machine("cpu").threads == 3


costs = st.builds(
    lambda largest, arrays, *rest: Footprint(largest, 8 * largest * arrays, *rest, largest),
    st.integers(1, 10**7),
    st.integers(1, 100),
    st.integers(0, 10**8),
    st.booleans(),
)


@given(costs, st.integers(2**20, 2**36), st.integers(1, 10**8), st.booleans(), st.integers(1, 2))
def test_blocks_fit_the_memory(cost, memory, count, wide, phases):
    where = device.Machine(None, 1, memory, wide)
    group, lanes, rows = layout = device.layout(where, cost, 1000, phases, count)
    assert group == 1 or group * (cost.bytes + 1000) <= memory
    assert rows % lanes == lanes % group == 0
    if wide:
        assert rows < 2 * count
    else:
        assert layout == device.layout(where, cost, 1000, phases, 1)


@float64
def test_the_footprint_counts_what_varies_between_replicates():
    def objective(theta, y, design):
        return y @ jnp.tanh((2 * design) @ theta)

    cost = footprint(gradient_program(objective, np.ones(40), np.ones(500), np.ones((500, 40))))
    assert (cost.largest, cost.matrix, cost.loops) == (500, 20_000, False)
    assert 3 * 8 * 500 < cost.bytes < 8 * 20_000


def test_an_array_that_is_held_twice_is_placed_once():
    shared, other = np.arange(3.0), np.ones(2)
    placed = device.placed({"a": shared, "b": (other, shared)}, device.machine())
    assert placed["a"] is placed["b"][1]
    np.testing.assert_array_equal(np.concatenate(placed["b"]), [1, 1, 0, 1, 2])
