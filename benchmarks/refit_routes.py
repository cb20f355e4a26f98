"""The ways into calming's refits, each set up for a workload.

A route is a function of the workload that returns `refit(data)` and the map from responses to its
data. `refit` gives the fields of `Refits` as a dict.
"""

import importlib.util
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from jax.tree_util import Partial

from benchmarks.refit_workloads import ACCURACY, CalmedNetwork, Glm

Route = tuple[Callable[[Any], dict[str, Any]], Callable[[np.ndarray], Any]]
ENGINE, FIT, STAGE = "Refitter", "Fit.refit", "fit stage"
_TILE = 4096


def _engine(workload: Any) -> Route:
    from calming.solvers.refit import Refitter

    def objective(theta: Any, y: Any, _: None) -> Any:
        return workload.log_likelihood(theta, y)

    refit = Refitter(objective, workload.centre, workload.information, None, noise=workload.noise)
    return lambda ys: refit(ys)._asdict(), lambda ys: ys


def _fit(workload: Any) -> Route:
    import calming

    if isinstance(workload, Glm):
        y, law = workload.sample, {"family": workload.family}
    else:
        y, law = workload.expected, {"sigma": workload.noise, "absolute_sigma": True}
    fit = calming.fit(
        lambda params, data: workload.function(params["theta"], data["x"]),
        {"x": workload.x, "y": y},
        {"theta": workload.centre},
        **law,
    )
    return lambda ys: fit.refit(ys)._asdict(), lambda ys: ys


def _experiment(workload: Any) -> tuple[Any, Callable[[np.ndarray], dict[str, Any]]]:
    """The study's experiment, and the data that it would have generated for given responses."""
    from calming.experiments import glm, network, regression, sls
    from calming.models.curves import Curve

    # The study itself asks for four more digits than the peers are held to.
    sls.TOLERANCE = regression.TOLERANCE = ACCURACY
    n = len(workload.expected)
    if isinstance(workload, Glm):
        cell = glm.Glm(n=n, rows=n, family=workload.family, coefficients=tuple(workload.centre))
        return cell, lambda ys: {"score": cell.model.score(ys)}
    if isinstance(workload, CalmedNetwork):
        settings = {"variant": "free", "smoother": "identity", "starts": 0, "tolerance": ACCURACY}
        free = network.CalmedNetwork(n=n, rows=n, sigma=workload.noise, **settings)
        return free, lambda ys: {"noise": ys - workload.expected}

    class Given(regression.CalmedRegression):
        @cached_property
        def curve(self) -> Curve:
            return Curve(Partial(lambda x, theta: workload.function(theta, x), workload.x))

        @property
        def parameter(self) -> np.ndarray:
            return workload.centre

        @property
        def deviation(self) -> np.ndarray:
            return np.full(n, workload.noise)

    return Given(n=n, smoother="identity"), lambda ys: {"score": ys - workload.expected}


def _stage(workload: Any) -> Route:
    from calming.study import simulate

    experiment, generated = _experiment(workload)
    return lambda data: simulate.fit(experiment, data, _TILE), generated


def routes(workload: Any) -> dict[str, Callable[[Any], Route]]:
    """The two public ones where they apply, or the bare engine if their packages are missing."""
    if not all(map(importlib.util.find_spec, ["pandas", "pydantic"])):
        return {ENGINE: _engine}
    if isinstance(workload, CalmedNetwork):
        return {STAGE: _stage}
    return {FIT: _fit, STAGE: _stage}
