"""Time one route or the peers on one workload. Each trial is meant for a fresh process."""

import functools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import common
from benchmarks.refit_peers import Solve, peers
from benchmarks.refit_routes import routes
from benchmarks.refit_workloads import ACCURACY, WORKLOADS
from calming.precision import float64
from calming.solvers import device

_ALL, _ENOUGH = 0.99, 0.95
"""A peer's tolerance is tightened until it is accurate on the first share of as many replicates
as calming is. If it never is, the peer still counts with the second."""
_TOLERANCES = 10.0 ** -np.arange(1, 12)


class Setting(NamedTuple):
    """`box` is the seconds for which a call is repeated."""

    platform: str
    box: float

    @property
    def clock(self) -> common.Clock:
        return time.process_time if self.platform == "cpu" else time.perf_counter

    def count(self, workload: Any) -> int:
        """A card needs many more replicates to be busy: up to 2 GB of them."""
        if self.platform == "cpu":
            return workload.count
        return min(100 * workload.count, 2**28 // workload.shape[1])

    def place(self, data: Any) -> Any:
        return data if self.platform == "cpu" else jax.block_until_ready(jax.device_put(data))


class Timing(NamedTuple):
    """`seconds` are for one warm refit. A peer `dropped` as too slow takes at least that."""

    name: str
    seconds: float
    accurate: float
    first_call: float
    megabytes: float = np.nan
    fell_back: float = np.nan
    tolerance: float = np.nan
    dropped: bool = False
    counts: bool = True


def _on_device(trial: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(trial)
    @float64
    def wrapped(key: str, setting: Setting, *arguments: Any) -> Any:
        with jax.default_device(device.machine(setting.platform).device):
            return trial(WORKLOADS[key](), setting, *arguments)

    return wrapped


def _batch(workload: Any, setting: Setting) -> int:
    """The replicates that a peer gets at once, and on which accuracy is checked."""
    p, n = workload.shape
    if setting.platform == "cpu":
        return int(np.clip(device.power_of_two(2**21 / (n * p)), 2, 256))
    return min(max(2**27 // (n * p), 2), setting.count(workload))


def _accuracy(workload: Any, ys: np.ndarray) -> Callable[[np.ndarray], float]:
    """The share of estimates whose exact Newton step is within `ACCURACY` standard errors."""
    information = workload.information
    inverse = np.linalg.inv(information)

    def distance(theta: Any, y: Any) -> Any:
        slope, curvature = jax.linearize(
            jax.grad(lambda at: -workload.log_likelihood(at, y)), theta
        )
        step, _ = jax.scipy.sparse.linalg.cg(
            curvature, slope, M=lambda v: inverse @ v, tol=1e-4, maxiter=30
        )
        size = (step @ information @ step) ** 0.5 / workload.noise
        return jnp.where(jnp.isfinite(slope.sum()), size, np.inf)

    distances = jax.jit(jax.vmap(distance))
    return lambda estimates: float(
        np.mean(np.asarray(distances(estimates[: len(ys)], ys)) <= ACCURACY)
    )


def _peak(setting: Setting) -> float:
    if setting.platform == "cpu":
        return common.peak_megabytes()
    return device.gpu().memory_stats()["peak_bytes_in_use"] / 1e6


@_on_device
def time_route(workload: Any, setting: Setting, name: str) -> Timing:
    count = setting.count(workload)
    ys = workload.responses(count)
    refit, to_data = routes(workload)[name](workload)
    data, checked = setting.place(to_data(ys)), ys[: max(_batch(workload, setting), 16)]
    first_call, refits = common.timed(lambda: refit(data), setting.clock)
    estimates, fell_back = refits["estimate"], np.mean(refits.get("fell_back", np.nan))
    del refits
    seconds = common.warm_seconds(lambda: refit(data), setting.box / 4, setting.clock)
    megabytes, accurate = _peak(setting), _accuracy(workload, checked)(estimates)
    return Timing(name, seconds / count, accurate, first_call - seconds, megabytes, fell_back)


def _tighten(attempt: Callable[[float], Timing], goal: float, pace: float) -> Timing:
    """The loosest tolerance that is accurate, unless the peer falls far behind `pace` before it."""
    best = None
    for tolerance in _TOLERANCES:
        rung = attempt(tolerance)
        if rung.accurate >= _ALL * goal:
            return rung
        if best is None or rung.accurate > best.accurate + 0.01:
            best = rung._replace(counts=rung.accurate >= _ENOUGH * goal)
        if rung.seconds > 2 * pace:
            return best if best.counts else rung._replace(dropped=True, counts=False)
    return best


@_on_device
def time_peers(
    workload: Any, setting: Setting, goal: float
) -> tuple[tuple[int, int], list[Timing]]:
    """p and n, and each peer's time to be accurate on the share `goal` of the replicates."""
    ys = workload.responses(_batch(workload, setting))
    accuracy, ys = _accuracy(workload, ys), setting.place(ys)
    timings: list[Timing] = []

    def attempt(name: str, solve: Solve, tolerance: float) -> Timing:
        seconds, estimates = common.timed(lambda: solve(ys, tolerance), setting.clock)
        if seconds < setting.box / 10:
            seconds = min(seconds, common.timed(lambda: solve(ys, tolerance), setting.clock)[0])
        return Timing(name, seconds / len(ys), accuracy(estimates), np.nan, tolerance=tolerance)

    for name, set_up in peers(workload).items():
        if setting.platform != "cpu" and not name.endswith("vmap"):
            continue
        if name.endswith("by 16") and len(ys) <= 16:
            continue
        solve = set_up()
        solve(ys, _TOLERANCES[0])
        pace = min((timing.seconds for timing in timings if timing.counts), default=np.inf)
        best = _tighten(functools.partial(attempt, name, solve), goal, pace)
        if best.counts and best.seconds < 2 * pace:
            call = functools.partial(solve, ys, best.tolerance)
            best = best._replace(
                seconds=common.warm_seconds(call, setting.box / 2, setting.clock) / len(ys)
            )
        timings.append(best)
    return workload.shape, timings


@_on_device
def time_peer_alone(workload: Any, setting: Setting, timing: Timing) -> Timing:
    """Its first call and its memory, with the replicates in memory that the routes have."""
    ys = workload.responses(setting.count(workload))
    solve = peers(workload)[timing.name]()
    batch = setting.place(ys[: _batch(workload, setting)])
    first_call, _ = common.timed(lambda: solve(batch, timing.tolerance), setting.clock)
    first_call = max(first_call - timing.seconds * len(batch), 0)
    return timing._replace(first_call=first_call, megabytes=_peak(setting))


@_on_device
def time_in_turns(workload: Any, setting: Setting, peer: Timing) -> list[float]:
    """The warm seconds of each route and then of the peer.

    They take turns in one process, so that a change in the machine's pace affects them alike.
    """
    ys, calls = workload.responses(setting.count(workload)), []
    for route in routes(workload).values():
        refit, to_data = route(workload)
        calls.append((functools.partial(refit, setting.place(to_data(ys))), len(ys)))
    solve, batch = peers(workload)[peer.name](), setting.place(ys[: _batch(workload, setting)])
    calls.append((functools.partial(solve, batch, peer.tolerance), len(batch)))
    for call, _ in calls:
        call()
    timed, sizes = zip(*calls, strict=True)
    return list(np.divide(common.in_turns(timed, setting.box / 4, setting.clock), sizes))


@_on_device
def time_growth(workload: Any, setting: Setting, *multiples: int) -> list[tuple[Any, ...]]:
    """For each multiple of the replicates: their number, threads, wall seconds and megabytes.

    They take turns too. The memory is the peak so far, so the multiples should increase.
    """
    refit, to_data = next(iter(routes(workload).values()))(workload)
    refit(to_data(workload.responses(workload.count // 8)))
    sets, megabytes = [], []
    for times in multiples:
        sets.append(to_data(workload.responses(times * workload.count)))
        held = sum(part.nbytes for part in (*sets, *refit(sets[-1]).values())) / 1e6
        megabytes.append(common.peak_megabytes() - held)
    calls = [functools.partial(refit, data) for data in sets]
    figures = zip(
        sets, common.in_turns(calls, setting.box, time.perf_counter), megabytes, strict=True
    )
    return [(len(data), device.cores(), *rest) for data, *rest in figures]
