"""Refits of calmed networks against L-BFGS on the full parameter, and the memory of a large fit.

Run `python -m benchmarks.networks`. It rewrites the tables in docs/calmed-networks.md.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.optimize import minimize

from benchmarks import common
from calming.experiments.network import CalmedNetwork
from calming.experiments.network_teachers import inputs
from calming.models.network import Network
from calming.models.network_objective import Penalties, calmed, structural_point
from calming.precision import float64
from calming.solvers.network_fit import NetworkFit
from calming.theory.network_geometry import Geometry
from calming.theory.network_information import FullInformation, flat_objective, flatten

ACCURACY = 1e-5
"""The distance from the maximiser that every method must reach, in standard errors."""
REPLICATES = 10
CHECKED = 3
LEAST_SECONDS, LEAST_RATIO = 2, 12
"""L-BFGS is given this long, and this many times as long as a refit takes."""
SHARED = {"n": 5000, "rows": 5000, "sigma": 0.1, "starts": 0, "tolerance": ACCURACY / 2}
CASES = [
    {"teacher": teacher, "variant": variant}
    for teacher in ("four-neurons", "two-layers")
    for variant in ("oracle", "free")
]

Distance = Callable[[np.ndarray], float]
_descend = jax.jit(jax.value_and_grad(lambda *arguments: -flat_objective(*arguments)))


class Trial(NamedTuple):
    seconds: float
    error: float


def _lbfgs(model: CalmedNetwork, data: Any, distance: Distance, scaled: bool, box: float) -> Trial:
    """From v*, until it is accurate or `box` seconds are up. Measuring the error is not counted."""
    centre = flatten(model.centre, model.problem)
    geometry = Geometry(model.centre, model.problem, model.radius)
    unscale = partial(geometry.scale, inverse=True) if scaled else np.asarray
    arguments = jax.device_put((data, model.problem))
    _descend(centre + unscale(0 * centre), *arguments)

    def function(u: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = _descend(centre + unscale(u), *arguments)
        return float(value), unscale(np.asarray(gradient))

    trial, resumed = Trial(0.0, np.inf), time.process_time()

    def watch(u: np.ndarray) -> None:
        nonlocal trial, resumed
        seconds = trial.seconds + time.process_time() - resumed
        trial, resumed = Trial(seconds, distance(centre + unscale(u))), time.process_time()
        if trial.error <= ACCURACY or seconds > box:
            raise StopIteration

    options = {"maxiter": 10**6, "maxfun": 10**6, "ftol": 0, "gtol": 0}
    minimize(function, 0 * centre, jac=True, method="L-BFGS-B", callback=watch, options=options)
    return trial


def _distance(model: CalmedNetwork, noise: np.ndarray, near: np.ndarray) -> Distance:
    """Standard errors from the maximiser, which Newton steps from `near` find to rounding."""
    data = model.mean + noise
    exact = NetworkFit(data, model.problem).maximise(near, noise=model.sigma, tolerance=1e-9)
    point = jax.tree.map(lambda part: part[0], model.points(exact.estimate[None], noise[None]))
    information = FullInformation(point, data, model.problem)

    def distance(vector: np.ndarray) -> float:
        error = vector - information.centre
        return np.sqrt(error @ information.apply(error)) / model.sigma

    return distance


@float64
def compare(case: dict[str, str]) -> list[str]:
    model = CalmedNetwork(**SHARED, **case)
    noise = model.generate(np.random.default_rng(0), REPLICATES)["noise"]

    def refit() -> Any:
        fits = model.fit({"noise": noise})
        return fits, model.points(fits["estimate"], noise)

    fits, points = refit()
    seconds = common.warm_seconds(refit) / REPLICATES
    distances = [_distance(model, noise[row], fits["estimate"][row]) for row in range(CHECKED)]
    ours = flatten(points, model.problem)
    error = max(distance(ours[row]) for row, distance in enumerate(distances))
    cells = [f"{fits['fell_back'].mean():.0%}", f"{1e3 * seconds:,.1f} ({error:.0e})"]
    for scaled in (False, True):
        trials, box = [], max(LEAST_SECONDS, LEAST_RATIO * seconds)
        for row, distance in enumerate(distances):
            trials.append(_lbfgs(model, model.mean + noise[row], distance, scaled, box))
            if trials[-1].error > ACCURACY:
                break
        mean, worst = np.mean([t.seconds for t in trials]), max(t.error for t in trials)
        above = "> " * bool(worst > ACCURACY)
        cells += [f"{above}{1e3 * mean:,.0f} ({worst:.0e})", f"{above}{mean / seconds:,.0f}×"]
    variant = {"oracle": "anchored"}.get(model.variant, model.variant)
    return [str(len(model.network.widths)), variant, f"{ours.shape[1]:,}", *cells]


def compare_all() -> list[list[str]]:
    return [compare(case) for case in CASES]


def large_fit(n: int = 100_000, d: int = 10, width: int = 32) -> list[str]:
    """The paper's objective with anchored ridges and no smoother, from a random start."""
    rng, network = np.random.default_rng(0), Network(d, (width,))
    teacher = network.random(rng)
    problem = calmed(network, inputs(rng, n, d), Penalties.printed(), anchor=teacher)
    data = structural_point(teacher, problem).response + rng.normal(0, 0.1, n)
    fit = NetworkFit(data, problem)
    seconds, solution = common.timed(lambda: fit.maximise(network.random(rng), noise=0.1))
    sizes = [f"{size:,}" for size in (n, d, width, network.size + (width + 1) * n)]
    return [
        *sizes,
        solution.status.name.lower(),
        f"{seconds:.0f}",
        f"{common.peak_megabytes():,.0f}",
    ]


def main() -> None:
    header = ["K", "variant", "unknowns", "fell back", "refit engine, ms (error)"]
    header += ["L-BFGS, ms (error)", "ratio", "L-BFGS scaled by 𝒟, ms (error)", "ratio"]
    speed = common.table(header, common.in_fresh_process(compare_all))
    header = ["n", "d", "M", "unknowns", "status", "seconds", "peak memory, MB"]
    memory = common.table(header, [common.in_fresh_process(large_fit)])
    for marker, text in {
        "speed": speed,
        "memory": memory,
        "hardware": common.hardware("scipy"),
    }.items():
        common.fill(common.DOCS / "calmed-networks.md", marker, text)
        print(text, end="\n\n")


if __name__ == "__main__":
    main()
