"""Where refits run, and how they are cut into blocks there."""

import os
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from calming.solvers.footprint import Footprint

OPTIONS: dict[str, Any] = {
    "xla_cpu_parallel_codegen_split_count": 1,
    # Threads take whole blocks of replicates. Splitting a loop as well would change its sums.
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner,tree_reduction_rewriter",
}
"""XLA's options for the solvers' programs. Other devices than the CPU ignore them."""

_THREAD_BYTES = 2**28
_CACHE_ELEMENTS = 2**14
_BLOCK_ELEMENTS = 600_000
_STATE_BYTES = 2**20
_WIDE_ROUNDS = 4


class NoGpuError(RuntimeError):
    """A GPU was asked for and there is none."""


class Machine(NamedTuple):
    """A device, the threads that feed it, and the working memory of each.

    A `wide` machine takes as many replicates at once as its memory holds, as suits a GPU. Any
    other takes as many as its cache holds.
    """

    device: Any
    threads: int
    memory: int
    wide: bool


def gpu() -> Any:
    """The first GPU that JAX sees."""
    try:
        return jax.devices("gpu")[0]
    except RuntimeError as error:
        raise NoGpuError(
            "a GPU was asked for, and JAX finds none on this machine. Check the driver and install"
            ' JAX for it (pip install "jax[cuda13]"), or run on the CPU.'
        ) from error


def cores() -> int:
    """The cores that this process may use, or NPROC if that is set, as XLA has it."""
    if os.environ.get("NPROC", "").isdecimal():
        return max(1, int(os.environ["NPROC"]))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def machine(platform: str | None = None) -> Machine:
    """The "cpu", the "gpu", or by default the device on which JAX would compute."""
    if platform not in (None, "cpu", "gpu"):
        raise ValueError(f"the platform must be 'cpu' or 'gpu', not {platform!r}")
    if platform is None:
        (device,) = jax.device_put(0).devices()
    else:
        device = gpu() if platform == "gpu" else jax.devices("cpu")[0]
    if device.platform == "cpu":
        return Machine(device, cores(), _THREAD_BYTES, wide=False)
    # Threads unpack their blocks while the card works on another's. Half is left for the data.
    limit = (device.memory_stats() or {}).get("bytes_limit", 16 * _THREAD_BYTES)
    return Machine(device, 4, limit // 8, wide=True)


def power_of_two(bound: float) -> int:
    """The largest one within `bound`, and at least 1."""
    return 1 << max(int(bound).bit_length() - 1, 0)


class Layout(NamedTuple):
    """A block has room for `rows` replicates, of which `lanes` are in progress at a time.

    Their gradients are computed a `group` at a time.
    """

    group: int
    lanes: int
    rows: int


def layout(where: Machine, cost: Footprint, state_bytes: int, phases: int, count: int) -> Layout:
    """The blocks for `count` replicates, each with `state_bytes` besides its gradient's `cost`.

    On a CPU the count plays no part, so that a replicate's result does not depend on it.
    """
    room = power_of_two(where.memory / (cost.bytes + state_bytes))
    if where.wide:
        # Lanes beyond 2¹⁸ fill no more of a card, and blocks of them could not overlap.
        lanes = min(power_of_two(room / _WIDE_ROUNDS), power_of_two(2 * count - 1), 2**18)
        return Layout(
            lanes, lanes, lanes * min(_WIDE_ROUNDS, power_of_two((2 * count - 1) / lanes))
        )
    group = power_of_two(_CACHE_ELEMENTS / cost.largest / phases)
    if cost.loops:
        group = max(group, 32)
    if cost.matrix > 8 * cost.largest:
        group = max(group, min(power_of_two(cost.matrix / cost.largest), 64))
    lanes = group = min(group, room, 128)
    rows = max(power_of_two(_BLOCK_ELEMENTS / max(cost.inputs, cost.largest / 16)), 4 * group)
    if phases > 1:
        # Each phase leaves half a group empty, and a turn of the loop has a fixed cost to share.
        lanes = min(max(power_of_two(_STATE_BYTES / state_bytes), 32), rows // 4, 256)
        lanes = max(lanes, 4 * group)
    return Layout(group, lanes, min(rows, 32 * lanes))


def placed(tree: Any, where: Machine) -> Any:
    """The tree on the device, with one copy of an array that it holds several times."""
    copies = jax.device_put({id(leaf): leaf for leaf in jax.tree.leaves(tree)}, where.device)
    return jax.tree.map(lambda leaf: copies[id(leaf)], tree)


def row_bytes(rows: Any) -> int:
    return sum(leaf.dtype.itemsize * int(np.prod(leaf.shape[1:])) for leaf in jax.tree.leaves(rows))


def padded(rows: Any, capacity: int) -> Any:
    """Each array with copies of its last row below it, wherever it is, up to `capacity` rows."""

    def pad(leaf: Any) -> Any:
        if len(leaf) == capacity:
            return leaf
        xp = jnp if isinstance(leaf, jax.Array) else np
        return xp.take(leaf, xp.arange(capacity), axis=0, mode="clip")

    return jax.tree.map(pad, rows)
