"""Inequalities that Sections 2 and 3 share with Appendix A, each in the form of its judge."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from calming.claims.findings import Row
from calming.claims.verdicts import Judge
from calming.theory.bracket import Bracket, increasing
from calming.theory.expansions import Expansion, length, stretch, wilks_factor

FISHER_CONSTANT = {"printed": 3 / 4, "corrected": 9 / 8}
WILKS_CONSTANT = {"printed": 1 / 2, "corrected": 9 / 16}


def norm_bound(
    judge: Judge,
    part: str,
    expansion: Expansion,
    matrix: np.ndarray,
    vectors: np.ndarray,
    right: Bracket | Any,
    constant: float = np.nan,
) -> Row:
    """‖matrix·vector‖ ≤ right, for vectors that carry the solver's error in u."""
    left, error = length(matrix, vectors), expansion.error_in(matrix)
    return judge.pathwise(part, left, right, error=error, constant=constant)


def value_bound(
    judge: Judge,
    part: str,
    expansion: Expansion,
    left: np.ndarray,
    right: Bracket | Any,
    constant: float = np.nan,
) -> Row:
    """left ≤ right, for a left side made of the excess, where solver error is of second order."""
    error, rounding = expansion.error**2, expansion.rounding
    return judge.pathwise(part, left, right, error=error, rounding=rounding, constant=constant)


def concentration(
    judge: Judge, expansion: Expansion, radius: Any, constant: float = np.nan
) -> Iterator[Row]:
    """‖F^½u‖ ≤ r and ‖Du‖ ≤ κr (Proposition A.4)."""
    for part, matrix, right in (
        ("concentration", expansion.root, radius),
        ("concentration-metric", expansion.metric, np.sqrt(expansion.kappa2) * radius),
    ):
        yield norm_bound(judge, part, expansion, matrix, expansion.shift, right, constant)


def second_order(judge: Judge, expansion: Expansion, omega: Bracket | Any) -> Iterator[Row]:
    """(A.11) and (A.12). Corrected, Λ ≥ −ωa², and 2√(κ²ω) replaces √(3ω)."""
    kappa2, size, printed = expansion.kappa2, expansion.size, judge.form == "printed"
    # Past κ²ω = 1 the bounds mean nothing: they are left huge rather than negative.
    inflation = increasing(lambda w: 1 / np.maximum(1 - kappa2 * w, 1e-12), omega)
    root = increasing(lambda w: np.sqrt(w * (3 if printed else 4 * kappa2)), omega)
    floor = increasing(lambda w: w / (1 + kappa2 * np.minimum(w, 1e100)) if printed else w, omega)
    remainder = expansion.wilks_remainder
    yield value_bound(judge, "wilks-upper", expansion, remainder, inflation * omega * size**2, 1)
    yield value_bound(judge, "wilks-lower", expansion, -remainder, floor * size**2, 1)
    for part, vectors, factor in (
        ("fisher", expansion.remainder, root),
        ("loss", expansion.shift, increasing(np.add, 1, root)),
    ):
        yield norm_bound(
            judge, part, expansion, expansion.metric, vectors, factor * inflation * size, 1
        )


def wilks(judge: Judge, expansion: Expansion, tau3: Bracket | Any, part: str = "wilks") -> Row:
    """|Λ| ≤ cτ₃a³ (A.17)."""
    constant = WILKS_CONSTANT[judge.form]
    right = Bracket.of(tau3) * (constant * expansion.size**3)
    return value_bound(judge, part, expansion, np.abs(expansion.wilks_remainder), right, constant)


def sharp_wilks(judge: Judge, expansion: Expansion, tau3: Bracket | Any) -> Row:
    """|Λ| ≤ w(κ²τ₃a)τ₃a³ under (T₃*), which a cubic attains."""
    tau3, size = Bracket.of(tau3), expansion.size
    right = increasing(wilks_factor, tau3 * (expansion.kappa2 * size)) * tau3 * size**3
    return value_bound(judge, "wilks-sharp", expansion, np.abs(expansion.wilks_remainder), right)


def fisher(
    judge: Judge, expansion: Expansion, tau3: Bracket | Any, part: str = "fisher"
) -> Iterator[Row]:
    """‖D⁻¹F(u − s)‖ ≤ cτ₃a² (A.21). Corrected, also with the sharp factor c = ½ρ(κ²τ₃a)²."""
    constant = FISHER_CONSTANT[judge.form]
    scale = Bracket.of(tau3) * expansion.size**2
    dual, remainder = expansion.dual, expansion.remainder
    yield norm_bound(judge, part, expansion, dual, remainder, scale * constant, constant)
    if judge.form == "corrected":
        t = Bracket.of(tau3) * (expansion.kappa2 * expansion.size)
        sharp = increasing(lambda t: stretch(t) ** 2 / 2, t)
        yield norm_bound(judge, f"{part}-sharp", expansion, dual, remainder, scale * sharp)
