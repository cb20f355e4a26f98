"""Lemmas 4.5, 4.6, 4.7 and 4.11: second derivatives, against those that JAX computes."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from calming.claims.findings import Finding
from calming.claims.network import conditions as given
from calming.claims.registry import claim
from calming.experiments.base import Run
from calming.experiments.network_instances import Instance, NetworkInstances
from calming.theory.information import information_at, relative_eigenvalues
from calming.theory.network_geometry import (
    DEEP_SHARE,
    SHALLOW_SHARE,
    Geometry,
    layers,
    neuron_information,
    smoothed,
)
from calming.theory.network_information import flat_objective, flatten, unflatten

Instances = Run[NetworkInstances]
STRUCTURAL = (given.on_manifold, given.response_follows)
DRIFT = 2 * np.e
"""The factor of r/√N in Lemma 4.7."""


@cache
def _information(run: Instances) -> np.ndarray:
    return np.array(
        [
            information_at(flat_objective, flatten(one.point, one.problem), 0.0, one.problem)
            for one in run.experiment.instances
        ]
    )


def sum_of_squares(instance: Instance, direction: np.ndarray) -> float:
    """The right side of (4.42), which for one layer is (4.36)."""
    problem, point = instance.problem, instance.point
    network, penalties = problem.network, problem.penalties
    u = unflatten(direction, problem)
    (matrices, beta), (moves, b) = network.split(point.theta), network.split(u.theta)

    def square(features: np.ndarray) -> Any:
        return np.sum(problem.counts * features**2)

    total = penalties.weights @ u.theta**2 + (1 + penalties.response) * u.response @ u.response
    total += penalties.last_features * square(u.features[-1])
    below = (0 * problem.inputs, *u.features)
    for k, layer in enumerate(layers(point, problem)):
        change = layer.slope * (moves[k] @ layer.inputs + matrices[k] @ below[k])
        total += square(change - u.features[k]) + penalties.features * square(u.features[k])
    output = b @ smoothed(point.features[-1], problem) + beta @ smoothed(u.features[-1], problem)
    return float(total + np.sum((u.response - output) ** 2))


def block_bound(instance: Instance, share: float, on_features: float) -> np.ndarray:
    """block{share·𝔽, D_β², on_features·I, (λz − 2)I}, all at the point itself."""
    problem, point = instance.problem, instance.point
    neurons = [block for layer in neuron_information(point, problem, share) for block in layer]
    return block_diag(
        share * block_diag(*neurons),
        Geometry(point, problem, instance.geometry.radius).output_metric,
        on_features * np.eye(sum(layer.size for layer in point.features)),
        (problem.penalties.response - 2) * np.eye(len(point.response)),
    )


@claim("lem-4.5", NetworkInstances)
def directional_curvature(run: Instances) -> Iterator[Finding]:
    if run.experiment.family not in ("on-manifold", "layered"):
        return
    instances, information = run.experiment.instances, _information(run)
    directions = np.random.default_rng(0).standard_normal(information.shape[:2])
    squares = [sum_of_squares(*pair) for pair in zip(instances, directions, strict=True)]
    exact = np.einsum("ri,rij,rj->r", directions, information, directions)
    judge = given.admit("printed", instances, *STRUCTURAL)
    yield judge.pathwise("identity", np.abs(squares / exact - 1), 0.0)


@claim("lem-4.6", NetworkInstances)
def shallow_bound(run: Instances) -> Iterator[Finding]:
    if run.experiment.family != "on-manifold":
        return
    instances = run.experiment.instances
    bounds = [
        block_bound(
            one, SHALLOW_SHARE, one.problem.penalties.features - 3 - 1.5 * one.geometry.radius**2
        )
        for one in instances
    ]
    left = relative_eigenvalues(np.array(bounds), _information(run))[:, -1]
    judge = given.admit("printed", instances, *STRUCTURAL, given.bounded_output, given.large_ridges)
    yield judge.pathwise("curvature", left, 1.0, rounding=1e-8)


@claim("lem-4.7", NetworkInstances)
def information_drift(run: Instances) -> Iterator[Finding]:
    if run.experiment.family not in ("on-manifold", "saturated"):
        return
    instances = run.experiment.instances
    moved = [neuron_information(one.point, one.problem, SHALLOW_SHARE)[0] for one in instances]
    fixed = [one.geometry.neurons[0] for one in instances]
    left = np.abs(relative_eigenvalues(np.array(moved), np.array(fixed)) - 1).max(axis=(1, 2))
    right = np.array([DRIFT * given.neuron_radius(one) / one.geometry.root_n for one in instances])
    printed = (given.on_manifold, given.near)
    for judge in (
        given.admit("printed", instances, *printed),
        given.admit("corrected", instances, *printed, given.unsaturated),
    ):
        yield judge.pathwise("drift", left, right, constant=DRIFT)


@claim("lem-4.11", NetworkInstances)
def deep_bound(run: Instances) -> Iterator[Finding]:
    if run.experiment.family not in ("layered", "last-layer"):
        return
    instances = run.experiment.instances
    bounds = np.array([block_bound(one, DEEP_SHARE, 1.0) for one in instances])
    left = relative_eigenvalues(bounds, _information(run))[:, -1]
    printed = (*STRUCTURAL, given.bounded_output, given.layered_ridges)
    for judge in (
        given.admit("printed", instances, *printed),
        given.admit("corrected", instances, *printed, given.last_ridge),
    ):
        yield judge.pathwise("curvature", left, 1.0, rounding=1e-8)
