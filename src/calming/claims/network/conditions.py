"""The hypotheses of the network lemmas and of Theorem 4.4, computed."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from calming.claims.findings import Form, Hypothesis, at_most
from calming.claims.verdicts import Judge
from calming.experiments.network_instances import Instance
from calming.models.network_objective import Problem
from calming.theory.network_geometry import (
    layer_gain,
    output_norm,
    smoothed,
    smoother_norm,
    structural_gap,
)
from calming.theory.network_information import flatten

Condition = Callable[[Instance], list[Hypothesis]]
_ROUNDING = 1e-10


def ratio_at_most_one(text: str, left: Any, right: Any) -> Hypothesis:
    """left ≤ right for a positive left side, as the ratio that `text` names."""
    return at_most(f"{text} ≤ 1", left / right if right > 0 else np.inf, 1)


def admit(form: Form, instances: Sequence[Instance], *conditions: Condition) -> Judge:
    """A judge of the instances that meet every condition, or of all of them if none does."""
    table = [[h for condition in conditions for h in condition(one)] for one in instances]
    inside = np.array([all(h.met_at(h.bracket.upper) for h in row) for row in table])
    inside |= not inside.any()
    admitted = [row for row, chosen in zip(table, inside, strict=True) if chosen]
    worst = [max(column, key=lambda h: h.bracket.upper) for column in zip(*admitted, strict=True)]
    return Judge(form, worst, inside)


def contraction(problem: Problem) -> Hypothesis:
    return at_most("‖SᵀS‖ ≤ 1", smoother_norm(problem), 1)


def ridges(problem: Problem, radius: float) -> list[Hypothesis]:
    penalties = problem.penalties
    return [
        contraction(problem),
        ratio_at_most_one("3/λz", 3, float(penalties.response)),
        ratio_at_most_one("(4 + 3b₀²/2)/λx", 4 + 1.5 * radius**2, float(penalties.features)),
    ]


def large_ridges(instance: Instance) -> list[Hypothesis]:
    return ridges(instance.problem, instance.geometry.radius)


def layered_ridges(instance: Instance) -> list[Hypothesis]:
    """(4.43)."""
    gain, ridge = layer_gain(instance.point, instance.problem), instance.problem.penalties.features
    return [contraction(instance.problem), ratio_at_most_one("(4 + G₀)/λx", 4 + gain, float(ridge))]


def last_ridge(instance: Instance) -> list[Hypothesis]:
    ridge = float(instance.problem.penalties.last_features)
    return [ratio_at_most_one("3b₀²/(2λx,K)", 1.5 * instance.geometry.radius**2, ridge)]


def on_manifold(instance: Instance) -> list[Hypothesis]:
    gap, size = structural_gap(instance.point, instance.problem)
    return [Hypothesis("‖𝕏 − σ(WX)‖ = 0, to rounding", gap / (1 + size), _ROUNDING)]


def response_follows(instance: Instance) -> list[Hypothesis]:
    theta, features, response = instance.point
    expected = instance.problem.network.split(theta)[1] @ smoothed(features[-1], instance.problem)
    gap = np.linalg.norm(response - expected) / (1 + np.linalg.norm(expected))
    return [Hypothesis("‖z − S𝕏ᵀβ‖ = 0, to rounding", gap, _ROUNDING)]


def bounded_output(instance: Instance) -> list[Hypothesis]:
    norm = output_norm(instance.point.theta, instance.problem)
    return [ratio_at_most_one("‖β‖/b₀", norm, instance.geometry.radius)]


def restricted(instance: Instance) -> list[Hypothesis]:
    """The point lies in Υ°."""
    growth = instance.geometry.feature_growth(instance.point)
    growth_bound = at_most("𝕏A𝕏ᵀ relative to 𝕏*A𝕏*ᵀ ≤ 2", growth, 2)
    return [contraction(instance.problem), *bounded_output(instance), growth_bound]


def neuron_radius(instance: Instance) -> float:
    """The least r of (4.37)."""
    star = instance.geometry
    (shift,), _ = instance.problem.network.split(instance.point.theta - star.centre.theta)
    return float(np.sqrt(np.einsum("mi,mij,mj->m", shift, star.neurons[0], shift).max()))


def near(instance: Instance) -> list[Hypothesis]:
    reach = 2 * max(np.e, instance.problem.network.sharpness) * neuron_radius(instance)
    return [Hypothesis("2(e ∨ α)r/√N < 1", reach / instance.geometry.root_n, 1)]


def unsaturated(instance: Instance) -> list[Hypothesis]:
    reach = 2 * instance.problem.network.sharpness * neuron_radius(instance)
    return [ratio_at_most_one("2αr/√N₀", reach, instance.geometry.root_n0)]


def in_ball(instance: Instance) -> list[Hypothesis]:
    star, problem = instance.geometry, instance.problem
    shift = flatten(instance.point, problem) - flatten(star.centre, problem)
    reach = 6 * problem.network.sharpness * np.linalg.norm(star.scale(shift))
    return [ratio_at_most_one("6α‖𝒟(v − v*)‖/√N₀", reach, star.root_n0)]
