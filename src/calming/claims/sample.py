"""A run of a concave model in the notation of Sections 2 and 3, with its hypotheses."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from calming.claims.audit import likely_enough, second_opinion
from calming.claims.findings import FORMS, Form, Hypothesis, at_most
from calming.claims.verdicts import Judge
from calming.experiments.base import Run
from calming.experiments.sls import Sls
from calming.models.sls import log_likelihood
from calming.solvers.solution import Status
from calming.theory.bracket import Bracket
from calming.theory.deviation import deviation_radius
from calming.theory.expansions import Expansion
from calming.theory.information import power, relative_eigenvalues, schur_complement
from calming.theory.smoothness import Smoothness, smoothness


@dataclass(frozen=True, eq=False)
class Sample:
    """With a penalty, L is L_G, and so v* and F in the expansions are v_G* and F_G."""

    run: Run[Sls]
    _smoothness: dict[bytes, Smoothness] = field(default_factory=dict)

    @property
    def model(self) -> Sls:
        return self.run.experiment

    @property
    def probability(self) -> np.ndarray | None:
        return self.run.data.get("probability")

    @property
    def failed(self) -> np.ndarray:
        return self.run.fits["status"] != Status.CONVERGED

    @cached_property
    def expansion(self) -> Expansion:
        model, fits, score = self.model, self.run.fits, self.run.data["score"]
        level = float(model.expected(model.centre))
        magnitude = abs(level) + np.abs(model.expected.linear * model.centre).sum()
        return Expansion(
            model.information,
            model.metric_tensor,
            score,
            shift=fits["estimate"] - model.centre,
            excess=2 * (fits["value"] - level - score @ model.centre),
            error=fits["error"],
            rounding=1e-10 + 1e-14 * magnitude,
        )

    def spectrum(self, matrix: np.ndarray) -> np.ndarray:
        """The eigenvalues of Var(matrix·F⁻¹A). For D they sum to 𝕡_D, and for Q to 𝕡_Q."""
        mapping = matrix @ self.expansion.inverse
        return np.linalg.eigvalsh(mapping @ self.model.score_covariance @ mapping.T).clip(0)

    @cached_property
    def radius_b(self) -> float:
        """r_B of (2.4)."""
        return float(deviation_radius(self.spectrum(self.expansion.root), self.model.x))

    @cached_property
    def radius_d(self) -> float:
        """r_D of (2.6)."""
        return float(deviation_radius(self.spectrum(self.expansion.metric), self.model.x))

    @property
    def inside_b(self) -> np.ndarray:
        """Ω(x) of Section 2.2."""
        return self.expansion.standardised <= self.radius_b

    @property
    def inside_d(self) -> np.ndarray:
        """Ω(x) of Theorem 2.4 and all that follows it."""
        return self.expansion.size <= self.radius_d

    def smoothness(self, norm: np.ndarray, radius: float) -> Smoothness:
        """The constants at v_G* over ‖norm·u‖ ≤ radius."""
        ball = radius * np.linalg.inv(norm)
        key = ball.astype(np.float32).tobytes()
        if key not in self._smoothness:
            model = self.model
            self._smoothness[key] = smoothness(
                model.expected, model.centre, model.metric_tensor, ball
            )
        return self._smoothness[key]

    def third_order(self, size: float, symbol: str) -> tuple[Bracket, Hypothesis]:
        """τ₃ of (T₃*) on the least admissible radius 3·size/2, and the condition (2.7) on it."""
        tau3 = self.smoothness(self.expansion.metric, 1.5 * size).tau3
        return tau3, Hypothesis(f"κ²τ₃{symbol} < 4/9", tau3 * (self.expansion.kappa2 * size), 4 / 9)

    @cached_property
    def concavity(self) -> Hypothesis:
        """Condition (C), for f and for f_G.

        A penalty of unknown form is tried at v_G* only, and so is `searched`.
        """
        least = np.stack(
            [f.least_curvature() for f in (self.model.unpenalised, self.model.expected)]
        )
        text = "concavity: −λ_min(−∇²f) ≤ 0, relative to F"
        if np.isnan(least).any():
            lowest = np.linalg.eigvalsh(self.model.information)[0]
            return at_most(text, Bracket.searched(-np.sign(lowest)), 0)
        lowest = relative_eigenvalues(least, self.model.information).min()
        return at_most(text, -lowest.round(9) + 0.0, 0)

    @cached_property
    def doubt(self) -> str:
        model, run = self.model, self.run
        return second_opinion(
            log_likelihood, run.data["score"], model.expected, run.fits, model.information
        )

    def judges(
        self, inside: np.ndarray, *hypotheses: Hypothesis, forms: tuple[Form, ...] = FORMS
    ) -> Iterator[Judge]:
        """A judge for each form, under (C), (∇ζ) and a statement's own hypotheses."""
        common = self.concavity, likely_enough(inside, self.probability, self.model.x)
        for form in forms:
            yield Judge(
                form,
                (*hypotheses, *common),
                inside,
                self.failed,
                doubt=self.doubt,
                probability=self.probability,
            )

    def loss_matrix(self, target: int) -> np.ndarray:
        """Q, acting on the first `target` coordinates, padded with zeros to act on v."""
        information = self.model.information
        if self.model.loss == "information":
            matrix = power(schur_complement(information, target), 0.5)
        else:
            matrix = np.eye(1 if self.model.loss == "coordinate" else target, target)
        return np.pad(matrix, ((0, 0), (0, len(information) - target)))


@cache
def sample_of(run: Run[Sls]) -> Sample:
    """One `Sample` for a run, so that its claims share their searches."""
    return Sample(run)
