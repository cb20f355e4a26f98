"""What the variants learn, and how their effective dimension and risk grow with the network."""

from collections.abc import Iterator

import numpy as np

from calming.claims.findings import Finding, Table
from calming.claims.registry import claim
from calming.claims.verdicts import mean_and_error
from calming.experiments import network_teachers as teachers
from calming.experiments.base import Run
from calming.experiments.network import CalmedNetwork
from calming.experiments.network_capacity import NetworkCapacity
from calming.solvers.solution import Status
from calming.theory.network_geometry import structural_gap

_SHOWN = 150
_DISTINCT = 1e-3


@claim("study-network-collapse", CalmedNetwork)
def collapse(run: Run[CalmedNetwork]) -> Iterator[Finding]:
    """v*, which is the fit to noiseless data, beside the teacher."""
    model = run.experiment
    network, centre = model.network, model.centre
    fitted = np.asarray(teachers.predict(network, centre.theta, model.design[0]))
    gap, size = structural_gap(centre, model.problem)
    (weights,), beta = network.split(centre.theta)
    apart = np.linalg.norm(weights[:, None] - weights, axis=-1) > _DISTINCT
    place = {"shrinkage": model.shrinkage, "restricted": model.restricted}
    summary = {
        "feature_ridge": float(model.problem.penalties.features),
        "response_ridge": float(model.problem.penalties.response),
        "converged": model.background.converged,
        "r_squared": 1 - np.mean((fitted - model.signal) ** 2) / model.signal.var(),
        "correlation": np.corrcoef(fitted, model.signal)[0, 1],
        "gap": gap / size,
        "width": len(weights),
        "radius": model.radius,
        "distinct": len(np.unique(apart, axis=0)),
        "output_norm": np.linalg.norm(beta),
    }
    yield Table("network-collapse", place | summary)
    curves = {"teacher": model.signal[:_SHOWN], "fitted": fitted[:_SHOWN]}
    yield Table("network-collapse-outputs", place | curves)
    (true_weights,), _ = network.split(model.truth[1])
    for owner, rows in {"teacher": true_weights, "fit": weights}.items():
        neurons = {"owner": owner, "first": rows[:, 0], "second": rows[:, 1]}
        yield Table("network-collapse-neurons", place | neurons)


@claim("study-network-capacity", NetworkCapacity)
def capacity(run: Run[NetworkCapacity]) -> Iterator[Finding]:
    model = run.experiment
    risk, error = mean_and_error(run.fits["loss"])
    columns = {
        "variant": model.variant,
        "smoother": model.smoother,
        "sigma": model.sigma,
        "width": model.width,
        "depth": model.depth,
        "q": model.dimension,
        "weights": model.network.size,
        "dimension": run.fits["dimension"][0],
        "freedom": run.fits["freedom"][0],
        "risk": risk,
        "risk_se": error,
        "signal_variance": model.test[1].var(),
        "replicates": len(run.fits["loss"]),
        "failed": int(np.sum(run.fits["status"] != Status.CONVERGED)),
    }
    yield Table("network-capacity", columns)
