"""The rules that turn the two sides of an inequality into a verdict (see docs/verdicts.md)."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan
from statistics import NormalDist
from typing import Any

import numpy as np

from calming.claims.findings import Form, Hypothesis, Row, Verdict
from calming.theory.bracket import Bracket, weakest

FAMILY_LEVEL = 0.001
FAMILY_SIZE = 20_000
"""The most rows in a study. Fixed, so that no verdict depends on which others were computed."""

REFUTING_ERRORS = -NormalDist().inv_cdf(FAMILY_LEVEL / FAMILY_SIZE)
HOLDING_ERRORS = -NormalDist().inv_cdf(FAMILY_LEVEL)
_INTERVAL_ERRORS = NormalDist().inv_cdf(0.975)
SOLVER_SHARE = 0.01
ROUNDING = 1e-10
_POINTS = 60


def mean_and_error(values: Any, probability: np.ndarray | None = None) -> tuple[float, float]:
    """A mean with its Monte Carlo standard error, which is 0 for enumerated outcomes."""
    values = np.asarray(values, dtype=float)
    if probability is not None:
        return float(probability @ values), 0.0
    error = values.std(ddof=1) / np.sqrt(values.size) if values.size > 1 else 0.0
    return float(values.mean()), float(error)


def _ratio(left: Any, right: Any, slack: Any) -> np.ndarray:
    """left / right, less the numerical error. Against a right side ≤ 0 it is 0 or infinite."""
    resolved = np.sign(left) * np.maximum(np.abs(left) - slack, 0)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(right > 0, resolved / right, np.where(left <= right + slack, 0.0, np.inf))


@dataclass(frozen=True)
class Judge:
    """The circumstances that the parts of one claim share, in one form on one cell.

    `inside` marks the replicates in Ω(x), or the admissible instances of a search, and `failed`
    the fits that did not converge. A `doubt` about the fits leaves every verdict open.
    `probability` weights enumerated outcomes in a mean.
    """

    form: Form = "printed"
    hypotheses: Sequence[Hypothesis] = ()
    inside: Any = True
    failed: Any = False
    oracle: bool = False
    misprint: bool = False
    doubt: str = ""
    probability: np.ndarray | None = None

    def pathwise(
        self,
        part: str,
        left: Any,
        right: Bracket | Any,
        *,
        error: Any = 0.0,
        rounding: Any = ROUNDING,
        constant: float = nan,
    ) -> Row:
        """Decide `left ≤ right` on every replicate inside.

        `error` bounds the solver's share of `left`, and `rounding` that of float64. An identity
        is |difference| ≤ 0. A matrix inequality is its largest relative eigenvalue ≤ 1.
        """
        right = Bracket.of(right)
        *columns, inside, failed = np.broadcast_arrays(
            np.atleast_1d(left), right.lower, right.upper, error, rounding, self.inside, self.failed
        )
        failed = failed | (inside & (~np.isfinite(columns[0]) | np.isnan(columns[1])))
        left, low, high, error, rounding = (np.asarray(c[inside & ~failed], float) for c in columns)
        counts: dict[str, Any] = {"replicates": inside.size, "failed_fits": int(failed.sum())}
        if not left.size:
            return self._row(part, right, False, "no replicate could be checked", **counts)

        slack = error + rounding + ROUNDING * np.abs(left)
        violations = int((left - slack > high).sum())
        unsure = ""
        if (inside & failed).any():
            unsure = "a fit failed"
        elif (left - slack > low).any():
            unsure = "the left side falls inside the bracket of the bound"
        elif error.mean() > max(SOLVER_SHARE * np.abs(left).mean(), rounding.mean()):
            unsure = "solver error exceeds 1% of the remainder"

        weights = None if self.probability is None else self.probability[inside & ~failed]
        mean = mean_and_error(left, None if weights is None else weights / weights.sum())
        ratio = _ratio(left, low, slack)
        order = np.lexsort((left, ratio))
        sample = order[np.unique(np.linspace(left.size - 1, 0, _POINTS).round().astype(int))]
        return self._row(
            part,
            right,
            violations > 0,
            unsure,
            **counts,
            **_estimate(*mean),
            violations=violations,
            max_ratio=float(ratio[order[-1]]),
            left=float(left[order[-1]]),
            right=float(low[order[-1]]),
            worst=int(np.flatnonzero(inside & ~failed)[order[-1]]),
            constant=constant,
            points=tuple(zip(left[sample].tolist(), low[sample].tolist(), strict=True)),
        )

    def expectation(
        self,
        part: str,
        left: float,
        right: Bracket | Any,
        *,
        standard_error: float,
        replicates: int,
        rounding: float = ROUNDING,
        constant: float = nan,
    ) -> Row:
        """Decide `left ≤ right` for an estimated risk or probability.

        `standard_error` is that of left − right, where both come from the same replicates.
        """
        right = Bracket.of(right)
        slack = rounding + ROUNDING * abs(left)
        lost = bool(np.any(np.logical_and(self.inside, self.failed)))
        violated = not lost and left - REFUTING_ERRORS * standard_error - slack > right.upper
        unsure = ""
        if lost:
            unsure = "a fit failed"
        elif not left + HOLDING_ERRORS * standard_error - slack <= right.lower:
            unsure = "the bound is within Monte Carlo error or its own bracket"
        return self._row(
            part,
            right,
            violated,
            unsure,
            **_estimate(left, standard_error),
            replicates=replicates,
            failed_fits=int(np.sum(self.failed)),
            violations=int(violated),
            max_ratio=float(_ratio(np.float64(left), np.float64(right.lower), slack)),
            left=float(left),
            right=float(right.lower),
            constant=constant,
        )

    def measured(
        self,
        part: str,
        value: float,
        *,
        standard_error: float = 0.0,
        interval: tuple[float, float] | None = None,
        target: float = nan,
        replicates: int = 0,
    ) -> Row:
        """Record the value behind an assumption or an asymptotic statement, with a 95% interval."""
        estimate = _estimate(value, standard_error)
        if interval is not None:
            estimate |= {"lower": float(interval[0]), "upper": float(interval[1])}
        return Row(
            part,
            self.form,
            "measured",
            replicates=replicates,
            failed_fits=int(np.sum(self.failed)),
            target=float(target),
            oracle=self.oracle,
            misprint=self.misprint,
            hypotheses=tuple(self.hypotheses),
            **estimate,
        )

    def _row(self, part: str, bound: Bracket, violated: bool, unsure: str, **fields: Any) -> Row:
        constants = weakest(bound, *(h.bracket for h in self.hypotheses))
        unmet = [h.text for h in self.hypotheses if not h.met_at(h.bracket.lower)]
        unproved = [h.text for h in self.hypotheses if not h.met_at(h.bracket.upper)]
        verdict: Verdict = "inconclusive"
        if unmet:
            verdict, reason = "outside-hypotheses", "not met: " + "; ".join(unmet)
        elif unproved:
            reason = "the bracket leaves open: " + "; ".join(unproved)
        elif self.doubt:
            reason = self.doubt
        elif violated and constants == "searched":
            reason = "violated, but a search may have missed larger constants"
        elif violated:
            verdict, reason = "refuted", ""
        elif unsure:
            reason = unsure
        else:
            verdict, reason = "holds", ""
        return Row(
            part,
            self.form,
            verdict,
            reason,
            constants,
            oracle=self.oracle,
            misprint=self.misprint,
            hypotheses=tuple(self.hypotheses),
            **fields,
        )


def _estimate(value: float, standard_error: float) -> dict[str, Any]:
    half_width = _INTERVAL_ERRORS * standard_error
    return {
        "value": float(value),
        "mc_se": float(standard_error),
        "lower": float(value - half_width),
        "upper": float(value + half_width),
    }
