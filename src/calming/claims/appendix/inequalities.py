"""The inequalities of Appendix A, written once for explicit functions and for fitted models.

Constants are numbers, arrays or brackets. Callers see to it that they cover the points given.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from calming.claims import perturbation
from calming.claims.appendix.search import Bench
from calming.claims.findings import FORMS, Hypothesis, Row, at_most
from calming.claims.perturbation import norm_bound, value_bound
from calming.claims.verdicts import ROUNDING, Judge
from calming.theory.bracket import Bracket, increasing
from calming.theory.departure import Departure
from calming.theory.expansions import Expansion, apply, length
from calming.theory.information import operator_norm

# The factors of τ₄ and of κ²τ₃² in (A.33).
REFINED_CONSTANTS = {"printed": (1 / 2, 1), "corrected": (9 / 16, 45 / 32)}


def relative_errors(
    judge: Judge, metric: np.ndarray, at: Departure, reach: Any, rounding: Any = ROUNDING
) -> Iterator[Row]:
    """Lemma A.1 point by point, for `reach` = τ₃r."""
    bound = Bracket.of(reach) * length(metric, at.shift) ** 2
    for part, left, factor in (("omega", 2 * at.value, 1 / 3), ("omega-prime", at.slope, 1 / 2)):
        yield judge.pathwise(part, np.abs(left), bound * factor, rounding=rounding, constant=factor)


def taylor_errors(
    judge: Judge, metric: np.ndarray, at: Departure, tau3: Any, tau4: Any, rounding: Any = ROUNDING
) -> Iterator[Row]:
    """(T₃) and (T₄)."""
    size = length(metric, at.shift)
    for part, left, tau, order, factor in (
        ("third", at.value, tau3, 3, 1 / 6),
        ("third-slope", at.slope, tau3, 3, 1 / 2),
        ("fourth", at.value - at.cubic, tau4, 4, 1 / 24),
    ):
        right = Bracket.of(tau) * (factor * size**order)
        yield judge.pathwise(part, np.abs(left), right, rounding=rounding, constant=factor)


def gradient_errors(
    judge: Judge, metric: np.ndarray, at: Departure, other: Departure, tau3: Any, tau4: Any
) -> Iterator[Row]:
    """Lemma A.9, for the points u and u₁."""
    unit, size = np.linalg.inv(metric), length(metric, at.shift)
    apart = length(metric, other.shift - at.shift)
    two_point = (3 / 2, apart**2)
    if judge.form == "corrected":
        two_point = (1 / 2, apart * (size + length(metric, other.shift)))
    for part, left, tau, (factor, scale) in (
        ("gradient", length(unit, at.gradient), tau3, (1 / 2, size**2)),
        ("hessian", operator_norm(unit @ (other.hessian - at.hessian) @ unit), tau3, (1, apart)),
        ("two-point", length(unit, other.gradient - at.gradient), tau3, two_point),
        ("gradient-fourth", length(unit, at.gradient - at.cubic_gradient), tau4, (1 / 6, size**3)),
    ):
        yield judge.pathwise(part, left, Bracket.of(tau) * (factor * scale), constant=factor)


def quadratic(bench: Bench, expansion: Expansion, tau3: Any) -> Iterator[Row]:
    """Lemmas A.3 and A.11: u = s and Λ = 0."""
    judge = bench.judge("printed", at_most("f is quadratic: τ₃ = 0", tau3, 0))
    yield norm_bound(judge, "shift", expansion, expansion.root, expansion.remainder, 0.0)
    yield value_bound(judge, "value", expansion, np.abs(expansion.wilks_remainder), 0.0)


def second_order_condition(expansion: Expansion, radius: Any, omega_prime: Any) -> Hypothesis:
    """(A.9), with the least ν."""
    share = expansion.standardised / radius
    total = increasing(lambda omega: share + expansion.kappa2 * omega, omega_prime)
    return Hypothesis("ν + κ²ω′ < 1", total, 1)


def wilks(bench: Bench, expansion: Expansion, taylor3: Any) -> Iterator[Row]:
    """Proposition A.6, given the constant of (T₃) on a radius of at least 4κ‖F^(−1/2)A‖/3."""
    size = expansion.standardised
    condition = Bracket.of(taylor3) * (expansion.kappa2**1.5 * size)
    judge = bench.judge("printed", Hypothesis("κ³τ₃‖F^(−1/2)A‖ < 1/4", condition, 1 / 4))
    yield from perturbation.concentration(judge, expansion, 4 * size / 3, 4 / 3)
    yield perturbation.wilks(judge, expansion, taylor3)


def _third_order_condition(expansion: Expansion, tau3: Any) -> Hypothesis:
    return Hypothesis("κ²τ₃a < 4/9", Bracket.of(tau3) * (expansion.kappa2 * expansion.size), 4 / 9)


def _concentration(judge: Judge, expansion: Expansion) -> Row:
    metric, shift, radius = expansion.metric, expansion.shift, 3 / 2 * expansion.size
    return norm_bound(judge, "concentration", expansion, metric, shift, radius, 3 / 2)


def fisher(bench: Bench, expansion: Expansion, tau3: Any) -> Iterator[Row]:
    """Proposition A.8."""
    for form in FORMS:
        judge = bench.judge(form, _third_order_condition(expansion, tau3))
        yield _concentration(judge, expansion)
        yield from perturbation.fisher(judge, expansion, tau3)


def penalty_bias(bench: Bench, expansion: Expansion, tau3: Any) -> Iterator[Row]:
    """Proposition A.12, for the expansion of f_G at v* with A = −M."""
    yield from fisher(bench, expansion, tau3)
    condition = _third_order_condition(expansion, tau3)
    for form in FORMS:
        yield perturbation.wilks(bench.judge(form, condition), expansion, tau3)
    yield perturbation.sharp_wilks(bench.judge("corrected", condition), expansion, tau3)
    yield value_bound(
        bench.judge("printed", condition, misprint=True),
        "wilks-literal",
        expansion,
        np.abs(expansion.excess - expansion.standardised**2 / 2),
        Bracket.of(tau3) * (expansion.size**3 / 2),
    )


def _refined(
    judge: Judge, expansion: Expansion, leading: Departure, tau3: Any, tau4: Any
) -> Iterator[Row]:
    """(A.33) and (A.34). A misprint takes the third-order terms with the opposite sign."""
    size, kappa2 = expansion.size, expansion.kappa2
    sign, suffix = (-1, "-literal") if judge.misprint else (1, "")
    fourth, third = REFINED_CONSTANTS[judge.form]

    def shift_bound(tau3: Any, tau4: Any) -> Any:
        return (fourth * tau4 + third * kappa2 * tau3**2) * size**3

    def value_limit(tau3: Any, tau4: Any) -> Any:
        square = kappa2 * tau3**2
        return (tau4 + 4 * square) * size**4 / 8 + kappa2 * (tau4 + 2 * square) ** 2 * size**6 / 4

    remainder = expansion.remainder - sign * apply(expansion.inverse, leading.cubic_gradient)
    right = increasing(shift_bound, tau3, tau4)
    yield norm_bound(judge, f"refined{suffix}", expansion, expansion.dual, remainder, right, 1)
    left = np.abs(expansion.wilks_remainder / 2 - sign * leading.cubic)
    right = increasing(value_limit, tau3, tau4)
    yield value_bound(judge, f"refined-value{suffix}", expansion, left, right, 1)


def _fourth_order_conditions(expansion: Expansion, tau3: Any, tau4: Any) -> list[Hypothesis]:
    fourth = Bracket.of(tau4) * (expansion.kappa2 * expansion.size**2)
    return [_third_order_condition(expansion, tau3), Hypothesis("κ²τ₄a² < 1/3", fourth, 1 / 3)]


def refined_fisher(
    bench: Bench, expansion: Expansion, leading: Departure, tau3: Any, tau4: Any
) -> Iterator[Row]:
    """Proposition A.10. `leading` is the departure at s."""
    for form in FORMS:
        judge = bench.judge(form, *_fourth_order_conditions(expansion, tau3, tau4))
        yield _concentration(judge, expansion)
        yield from _refined(judge, expansion, leading, tau3, tau4)
        right = Bracket.of(tau3) * (expansion.size**3 / 6)
        yield judge.pathwise("cubic-term", np.abs(leading.cubic), right, constant=1 / 6)


def refined_bias(
    bench: Bench, expansion: Expansion, leading: Departure, tau3: Any, tau4: Any
) -> Iterator[Row]:
    """Proposition A.13, with the arguments of `refined_fisher` for A = −M."""
    conditions = _fourth_order_conditions(expansion, tau3, tau4)
    step = length(expansion.metric @ expansion.inverse, leading.cubic_gradient)
    bound = Bracket.of(tau3) * (expansion.size**2 / 2)
    for form in FORMS:
        judge = bench.judge(form, *conditions)
        yield from _refined(judge, expansion, leading, tau3, tau4)
        yield judge.pathwise("step", step, bound * expansion.kappa2, constant=1 / 2)
    literal = bench.judge("printed", *conditions, misprint=True)
    yield from _refined(literal, expansion, leading, tau3, tau4)
    yield literal.pathwise("step-literal", step, bound)
