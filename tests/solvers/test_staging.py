import numpy as np

from calming.solvers import device
from calming.solvers.staging import staged

CPU = device.machine("cpu")


def test_blocks_are_padded_aligned_and_apart_while_in_use():
    rows = {"y": np.arange(12.0).reshape(4, 3).T, "index": np.array([7, 8, 9], np.int8)}
    with staged(rows, 5, CPU) as first, staged(-rows["y"], 3, CPU) as second:
        for name, leaf in rows.items():
            np.testing.assert_array_equal(first[name], leaf[[0, 1, 2, 2, 2]], strict=True)
            assert first[name].ctypes.data % 64 == 0
        np.testing.assert_array_equal(second, -rows["y"])


def test_memory_is_used_again():
    with staged(np.ones((2, 9)), 4, CPU) as first:
        pass
    with staged(np.zeros((3, 2)), 4, CPU) as second:
        assert np.shares_memory(first, second)
