"""Hand blocks of replicates to a CPU's compiled code through memory that is used again.

JAX copies an array that is not aligned into fresh pages, and touching those for the first time
can take a quarter as long as a small refit.
"""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from calming.solvers.device import Machine, padded

_ALIGNMENT = 64
_MOST_KEPT = 2**24
"""The bytes of the largest buffer that outlives its use."""
_spare: list[np.ndarray] = []


@contextlib.contextmanager
def staged(rows: Any, capacity: int, where: Machine) -> Iterator[Any]:
    """The `padded` rows. On a CPU they are overwritten once the context is left."""
    used = []

    def stage(leaf: np.ndarray) -> np.ndarray:
        shape = capacity, *leaf.shape[1:]
        size = math.prod(shape) * leaf.itemsize + _ALIGNMENT
        try:
            memory = _spare.pop()
        except IndexError:
            memory = np.empty(0, np.uint8)
        used.append(memory := memory if len(memory) >= size else np.empty(size, np.uint8))
        block = np.ndarray(shape, leaf.dtype, memory, -memory.ctypes.data % _ALIGNMENT)
        block[: len(leaf)], block[len(leaf) :] = leaf, leaf[-1]
        return block

    yield padded(rows, capacity) if where.wide else jax.tree.map(stage, rows)
    _spare.extend(memory for memory in reversed(used) if len(memory) <= _MOST_KEPT)
