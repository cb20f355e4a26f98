"""Bounds on the expected loss and the risk, common to Theorems 2.5, 2.7, 3.8, 4.3 and 4.4."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from calming.claims.findings import Finding, Hypothesis, Row, Table
from calming.claims.verdicts import ROUNDING, Judge, mean_and_error
from calming.theory.bracket import Bracket, increasing


@dataclass(frozen=True)
class Losses:
    """For each replicate, `loss` is ‖Q(ṽ − v*)‖ and `leading` the norm of its leading term.

    `probability` weights enumerated outcomes, and `error` bounds the solver's share of a loss.
    Expectations are truncated to the judge's Ω(x), on both sides and over the same replicates.
    """

    loss: np.ndarray
    leading: np.ndarray
    probability: np.ndarray | None = None
    error: Any = 0.0

    def mean(self, judge: Judge, values: np.ndarray) -> tuple[float, np.ndarray]:
        """𝔼{values·1_Ω}, and the terms that it averages."""
        terms = np.where(judge.inside & ~np.asarray(judge.failed), values, 0.0)
        return mean_and_error(terms, self.probability)[0], terms

    def root_mean_square(self, judge: Judge, values: np.ndarray) -> tuple[float, np.ndarray]:
        """𝔼^½{values²·1_Ω}, and each replicate's influence on it, by the delta method."""
        mean, terms = self.mean(judge, values**2)
        return mean**0.5, terms / (2 * mean**0.5) if mean else terms

    def row(
        self,
        judge: Judge,
        part: str,
        left: float,
        right: Any,
        influence: Any,
        constant: float = np.nan,
    ) -> Row:
        """left ≤ right, where `influence` averages to the error of left − right."""
        return judge.expectation(
            part,
            left,
            right,
            standard_error=mean_and_error(influence, self.probability)[1],
            replicates=self.loss.size,
            rounding=ROUNDING + self.mean(judge, np.broadcast_to(self.error, self.loss.shape))[0],
            constant=constant,
        )

    def mean_loss(self, judge: Judge, allowance: Bracket, variance: float | None = None) -> Row:
        """𝔼{loss·1_Ω} ≤ √ℛ_Q + allowance, or with the untruncated `variance` in place of ℛ_Q."""
        mean, terms = self.mean(judge, self.loss)
        root, influence = self.root_mean_square(judge, self.leading)
        if variance is not None:
            root, influence = variance**0.5, np.zeros_like(terms)
        return self.row(
            judge, "mean-loss", mean, increasing(np.add, root, allowance), terms - influence
        )

    def risk_band(
        self,
        judge: Judge,
        claim: str,
        factor: Bracket,
        squares: np.ndarray,
        *,
        bias: float = 0.0,
        constant: float = np.nan,
        part: str = "risk",
    ) -> Iterator[Finding]:
        """(1 − α)²ℛ_Q ≤ risk ≤ (1 + α)²ℛ_Q, checked as |√risk − √ℛ_Q| ≤ α√ℛ_Q.

        Here α√ℛ_Q = factor·(C₄𝕡_D + bias) with the least admissible C₄𝕡_D = 𝔼^½{squares²·1_Ω}.
        """
        risk, risk_influence = self.root_mean_square(judge, self.loss)
        leading, leading_influence = self.root_mean_square(judge, self.leading)
        fourth, fourth_influence = self.root_mean_square(judge, squares)
        width = factor * (fourth + bias)
        alpha = width * (1 / leading if leading else np.inf)
        judge = replace(judge, hypotheses=[*judge.hypotheses, Hypothesis("α_Q < 1", alpha, 1)])
        influence = np.sign(risk - leading) * (risk_influence - leading_influence)
        if np.isfinite(factor.lower):
            influence = influence - factor.lower * fourth_influence
        yield self.row(judge, part, abs(risk - leading), width, influence, constant)
        if leading and not judge.misprint:
            ratio = (risk / leading) ** 2
            relative = (
                2 * (risk * risk_influence - ratio * leading * leading_influence) / leading**2
            )
            error = mean_and_error(relative, self.probability)[1]
            columns = {"ratio": ratio, "ratio_se": error, "alpha": alpha.lower}
            yield Table("risk-band", {"claim": claim, "form": judge.form} | columns)
