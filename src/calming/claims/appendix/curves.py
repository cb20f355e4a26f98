"""Appendix C.2: the information and smoothness of a calmed regression on its local set Υ°.

Each lemma is tried on searched curves in q dimensions, and at corners of Υ° for a study's model.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, wraps
from typing import Any

import numpy as np

from calming.claims.appendix.search import Bench, searched
from calming.claims.calmed_sample import calmed_sample_of
from calming.claims.findings import FORMS, Form, Hypothesis, Row, at_most
from calming.claims.registry import claim
from calming.claims.verdicts import Judge
from calming.experiments.base import Run
from calming.experiments.regression import CalmedRegression
from calming.experiments.search import Search
from calming.theory.bracket import Bracket, increasing
from calming.theory.curvature import LEADING_FACTORS, printed_constant, safe_constant
from calming.theory.expansions import apply
from calming.theory.information import operator_norm, schur_complement
from calming.theory.instances import Coordinates
from calming.theory.local_set import LocalPoints, corner_points, polynomial_points

Lemma = Callable[[Bench, LocalPoints], Iterator[Row]]

_CORNERS = 1000
_LARGEST_Q = 32
_ORDERS = {3: "third", 4: "fourth"}


def _curves(source: Coordinates, p: int, q: int) -> dict[str, np.ndarray]:
    """D₀ = 1, so that Θ° is [−r₀, r₀]."""
    radius = source.scale(0.25, 2, 1)
    bend = source.uniform(0.01, 0.25, 1) / radius
    higher = [bend**k * source.ball(q) ** k for k in (1, 2, 3)]
    higher[1] = higher[1] * source.uniform(-1, 1, 1)
    first = np.broadcast_to(2**0.5 * np.eye(q)[0], higher[0].shape)
    return {
        "derivatives": np.stack([first, *higher], axis=1),
        "radius": radius[:, 0],
        "theta": radius[:, 0] * source.uniform(-1, 1),
        "offset": radius * source.ball(q),
        "truth": radius[:, 0] * source.uniform(-1, 1),
        "across": source.ball(q),
    }


@cache
def _corners(run: Run[CalmedRegression]) -> LocalPoints:
    model = run.experiment
    if (q := len(model.mean_response)) > _LARGEST_Q:
        raise ValueError(f"the lemmas of Appendix C take q ≤ {_LARGEST_Q}, not {q}: use a smoother")
    constants, rng = calmed_sample_of(run).curvature, np.random.default_rng(model.seed)
    return corner_points(model.model, model.local_centre, constants, rng, _CORNERS)


def _on_curves(name: str) -> Callable[[Lemma], Callable[[Run[Any]], Iterator[Row]]]:
    def decorate(lemma: Lemma) -> Callable[[Run[Any]], Iterator[Row]]:
        @searched(name, _curves)
        def on_polynomials(bench: Bench, **curves: np.ndarray) -> Iterator[Row]:
            return lemma(bench, polynomial_points(**curves))

        @wraps(lemma)
        def check(run: Run[Any]) -> Iterator[Row]:
            if isinstance(run.experiment, Search):
                return on_polynomials(run)
            return lemma(Bench(), _corners(run))

        return check

    return decorate


def _judge(bench: Bench, form: Form, at: LocalPoints, *more: Hypothesis) -> Judge:
    """(∇M), (∇ᵏM) and (4.19), whose other conditions only ask for small enough noise."""
    constants = at.constants
    reach = np.max([at.distance, at.truth_distance, np.linalg.norm(at.offset, axis=1)], axis=0)
    return bench.judge(
        form,
        *more,
        Hypothesis("ϱ < 1/2", constants.rho, 1 / 2),
        at_most("ω⁺ ≤ 1/3", constants.omega, 1 / 3),
        at_most("1/√N ≤ 1", constants.bend, 1),
        at_most("θ, θ* and η in Υ°, as a share of r₀", reach / constants.radius, 1),
    )


def _forms(bench: Bench, at: LocalPoints) -> Iterator[tuple[Judge, Bracket]]:
    """The judge of each form, with its ϱ or ϱ′."""
    for form, rho in zip(FORMS, (at.constants.rho, at.constants.corrected_rho), strict=True):
        yield _judge(bench, form, at), rho


def _bending(matrix: np.ndarray, centre: float) -> np.ndarray:
    """The least ϱ with (centre − ϱ)I ≤ matrix ≤ (centre + ϱ)I."""
    return np.abs(np.linalg.eigvalsh(matrix) - centre).max(axis=1)


@claim("lem-C.1", Search)
@claim("lem-C.1", CalmedRegression)
@_on_curves("lem-C.1")
def displacement(bench: Bench, at: LocalPoints) -> Iterator[Row]:
    bound = increasing(np.add, 1, at.constants.omega) * at.distance**2
    for form, factor in zip(FORMS, (1, 2), strict=True):
        left = (at.moved**2).sum(axis=1)
        yield _judge(bench, form, at).pathwise("distance", left, bound * factor, constant=factor)


@claim("lem-C.2", Search)
@claim("lem-C.2", CalmedRegression)
@_on_curves("lem-C.2")
def target_block(bench: Bench, at: LocalPoints) -> Iterator[Row]:
    p = at.jacobian.shape[2]
    for judge, rho in _forms(bench, at):
        yield judge.pathwise("band", _bending(at.information[:, :p, :p], 2), rho, constant=1)


@claim("lem-C.3", Search)
@claim("lem-C.3", CalmedRegression)
@_on_curves("lem-C.3")
def schur_complements(bench: Bench, at: LocalPoints) -> Iterator[Row]:
    """(1 − ϱ)/(1 − ϱ/2) ≤ Φ_ηη is checked as 1 − Φ_ηη ≤ ϱ/(2 − ϱ)."""
    q, p = at.jacobian.shape[1:]
    target = _bending(schur_complement(at.information, p), 1)
    nuisance = np.linalg.eigvalsh(schur_complement(at.information[:, ::-1, ::-1], q))
    for judge, rho in _forms(bench, at):
        shortfall = increasing(lambda rho: rho / np.maximum(2 - rho, 1e-12), rho)
        yield judge.pathwise("target", target, rho, constant=1)
        yield judge.pathwise("nuisance-lower", 1 - nuisance[:, 0], shortfall, constant=1)
        yield judge.pathwise("nuisance-upper", nuisance[:, -1], 2.0)


def _kappa_squared(rho: np.ndarray) -> np.ndarray:
    """One over the least eigenvalue of [[2 − ϱ′, −√2], [−√2, 2]], which is positive for ϱ′ < 1."""
    rho = np.minimum(rho, 1 - 1e-12)
    return 1 / (2 - rho / 2 - np.sqrt(2 + rho**2 / 4))


def _needed_kappa_squared(at: LocalPoints) -> np.ndarray:
    """The least κ² with 𝒟² ≤ κ²ℱ(v), or a huge one if ℱ(v) is not definite."""
    return 1 / np.maximum(np.linalg.eigvalsh(at.information)[:, 0], 1e-12)


@claim("lem-C.4", Search)
@claim("lem-C.4", CalmedRegression)
@_on_curves("lem-C.4")
def concavity(bench: Bench, at: LocalPoints) -> Iterator[Row]:
    """The part `wide` is (4.13), which Section 4 uses under (4.19) alone."""
    needed, constants = _needed_kappa_squared(at), at.constants
    general = increasing(_kappa_squared, constants.corrected_rho)
    for form, symbol, rho, wide in (
        (FORMS[0], "ϱ", constants.rho, 2.0),
        (FORMS[1], "ϱ′", constants.corrected_rho, general),
    ):
        judge = _judge(bench, form, at, at_most(f"{symbol} ≤ 1/6", rho, 1 / 6))
        yield judge.pathwise("lower", needed, 2.0, constant=2)
        yield _judge(bench, form, at).pathwise("wide", needed, wide)


@claim("lem-C.5", Search)
@claim("lem-C.5", CalmedRegression)
@_on_curves("lem-C.5")
def inverse_information(bench: Bench, at: LocalPoints) -> Iterator[Row]:
    """Under 𝒟² ≤ 2ℱ anywhere, and under (4.19) alone where v can be v*: M(θ) − η ⟂ ∇M(θ)."""
    p = at.jacobian.shape[2]
    tangential = apply(at.jacobian @ np.linalg.pinv(at.jacobian), at.residual)
    stationary = replace(at, offset=at.offset + tangential)
    concave = at_most("𝒟² ≤ 2ℱ: κ² ≤ 2", _needed_kappa_squared(at), 2)
    for suffix, points, more in (("", at, [concave]), ("-stationary", stationary, [])):
        judge, inverse = _judge(bench, "printed", points, *more), np.linalg.inv(points.information)
        for part, columns in (("target", inverse[..., :p]), ("nuisance", inverse[..., p:])):
            yield judge.pathwise(part + suffix, operator_norm(columns), 2.0, constant=2)


def _orders(at: LocalPoints) -> Iterator[tuple[int, str, Bracket]]:
    """Each order that N covers, with its name and N^(1 − order/2)."""
    for order, name in _ORDERS.items():
        if order <= len(at.along):
            yield order, name, increasing(np.power, at.constants.bend, order - 2)


@claim("lem-C.6", Search)
@claim("lem-C.6", CalmedRegression)
@_on_curves("lem-C.6")
def target_smoothness(bench: Bench, at: LocalPoints) -> Iterator[Row]:
    """The `joint` parts are the first inequalities of (C.12) and (C.14), which rest on it."""
    for judge, rho in _forms(bench, at):
        for order, name, power in _orders(at):
            own = increasing(np.add, LEADING_FACTORS[judge.form][order], rho) * at.size**order
            mixed = order * np.linalg.norm(at.across, axis=1) * at.size ** (order - 1)
            yield judge.pathwise(name, np.abs(at.derivative(order, False)), own * power, constant=1)
            joint = increasing(np.add, own, mixed) * power
            yield judge.pathwise(
                f"{name}-joint", np.abs(at.derivative(order, True)), joint, constant=1
            )


@claim("lem-C.7", Search)
@claim("lem-C.7", CalmedRegression)
@_on_curves("lem-C.7")
def joint_smoothness(bench: Bench, at: LocalPoints) -> Iterator[Row]:
    size = np.hypot(at.truth_size, np.linalg.norm(at.across, axis=1))
    for judge, rho in _forms(bench, at):
        formula = printed_constant if judge.form == "printed" else safe_constant
        for order, name, power in _orders(at):
            constant = increasing(formula, order, at.constants.omega, rho)
            left = np.abs(at.derivative(order, True))
            yield judge.pathwise(name, left, constant * power * size**order, constant=1)
