"""What a claim's function yields: rows with a verdict, and tables for figures."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import nan
from typing import Any, Literal

import numpy as np

from calming.theory.bracket import Bracket, Knowledge

Form = Literal["printed", "corrected"]
FORMS: tuple[Form, ...] = ("printed", "corrected")
Verdict = Literal["holds", "refuted", "outside-hypotheses", "inconclusive", "measured"]


@dataclass(frozen=True)
class Hypothesis:
    """The condition `value < limit`, or `value ≤ limit` unless `strict`.

    `text` is plain Unicode, such as "κ²τ₃r_D < 4/9". An array of values counts by its largest.
    """

    text: str
    value: Bracket | Any
    limit: float
    strict: bool = True

    @property
    def bracket(self) -> Bracket:
        value = Bracket.of(self.value)
        return Bracket(float(np.max(value.lower)), float(np.max(value.upper)), value.knowledge)

    def met_at(self, value: float) -> bool:
        # Rounding must not break a hypothesis that is an equality, such as D² ≤ F for D² = F.
        return value < self.limit if self.strict else value <= self.limit + 1e-9 * abs(self.limit)


def at_most(text: str, value: Bracket | Any, limit: float) -> Hypothesis:
    return Hypothesis(text, value, limit, strict=False)


@dataclass(frozen=True)
class Row:
    """One inequality or measurement, in one form, on one cell of a scenario."""

    part: str
    form: Form
    verdict: Verdict
    reason: str = ""
    """Why the verdict is `inconclusive` or `outside-hypotheses`."""
    constants: Knowledge = "exact"
    replicates: int = 0
    failed_fits: int = 0
    violations: int = 0
    max_ratio: float = nan
    """The largest left side over right side, the latter at the lower end of its bracket."""
    mc_se: float = nan
    """The standard error of `value`."""
    value: float = nan
    """The mean left side, or the measurement."""
    lower: float = nan
    upper: float = nan
    """With `lower`, a 95% interval for `value`."""
    target: float = nan
    """What the paper states for a measurement."""
    left: float = nan
    right: float = nan
    """With `left`, the two sides where the ratio is largest."""
    worst: int = -1
    """The replicate where it is largest, or −1 unless the bound is pathwise."""
    constant: float = nan
    """The stated factor of the right side. Times `max_ratio`, it is the least that would do."""
    oracle: bool = False
    misprint: bool = False
    """The row takes an evident misprint literally."""
    hypotheses: tuple[Hypothesis, ...] = ()
    points: tuple[tuple[float, float], ...] = field(default=(), repr=False)
    """A thinned sample of (left side, right side), the worst pair included."""


@dataclass(frozen=True)
class Table:
    """Columns for a figure or a sentence of the report. Scalars are repeated to fit.

    The study stacks the tables of one name, adding the columns `scenario`, `cell` and `n`.
    """

    name: str
    columns: Mapping[str, Any]


Finding = Row | Table
