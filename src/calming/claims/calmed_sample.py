"""A run of a calmed regression in the notation of Section 4, with its hypotheses."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from calming.claims.audit import likely_enough, second_opinion
from calming.claims.findings import Hypothesis, at_most
from calming.claims.verdicts import Judge
from calming.experiments.base import Run
from calming.experiments.regression import CalmedRegression
from calming.models.regression import profile
from calming.solvers.localised import LocalSet, localised
from calming.solvers.solution import Status
from calming.theory.bracket import Bracket
from calming.theory.curvature import Curvature, curvature, jacobian_at, regression_metric
from calming.theory.information import operator_norm, power


class Estimates(NamedTuple):
    """θ̃, η̃ and 2𝕃(θ̃) − 2𝕃(θ*) for each replicate, with the solver's error in ‖Dθ̃‖."""

    theta: np.ndarray
    eta: np.ndarray
    statistic: np.ndarray
    error: np.ndarray


@dataclass(frozen=True, eq=False)
class CalmedSample:
    run: Run[CalmedRegression]

    @property
    def model(self) -> CalmedRegression:
        return self.run.experiment

    @property
    def noise(self) -> np.ndarray:
        """Sε."""
        return self.run.data["score"]

    @cached_property
    def size(self) -> np.ndarray:
        """‖2Sε‖."""
        return 2 * np.linalg.norm(self.noise, axis=1)

    @property
    def inside(self) -> np.ndarray:
        return self.size <= self.model.effective_radius

    @property
    def failed(self) -> np.ndarray:
        return self.run.fits["status"] != Status.CONVERGED

    @property
    def rounding(self) -> float:
        """The rounding in a difference of two points of the image space."""
        return float(
            1e-13 * (np.linalg.norm(self.model.mean_response) + self.model.effective_radius)
        )

    @cached_property
    def leading(self) -> tuple[np.ndarray, np.ndarray]:
        """The two components of ℱ⁻¹∇ζ."""
        return self.model.information.solve(0 * self.model.truth, self.noise)

    @cached_property
    def local_set(self) -> LocalSet:
        model, centre = self.model, self.model.local_centre
        metric = regression_metric(jacobian_at(model.model, centre))
        return LocalSet(centre, model.image(centre), metric, model.local_radius)

    @cached_property
    def curvature(self) -> Curvature:
        model = self.model
        return curvature(model.model, model.local_centre, model.local_radius, model.curve.envelope)

    def _hypotheses(self, rho: Hypothesis, tau3: Bracket, constant: str) -> list[Hypothesis]:
        model = self.model
        return [
            Hypothesis(f"{constant} r_𝒟/√N < 2/9", tau3 * model.effective_radius, 2 / 9),
            rho,
            at_most("ω⁺ ≤ 1/3", self.curvature.omega, 1 / 3),
            at_most("1/√N ≤ 1", self.curvature.bend, 1),
            at_most("|λ − 1| = 0", abs(model.weight - 1), 0),
            likely_enough(self.inside, None, model.x),
        ]

    @cached_property
    def printed_hypotheses(self) -> list[Hypothesis]:
        """(4.19) and the warm start. The experiment chooses r₀ ≥ 3r_𝒟/2."""
        model, local, constants = self.model, self.local_set, self.curvature
        distance = local.distances(model.truth, model.true_nuisance) / local.radius
        rho = Hypothesis("ϱ < 1/2", constants.rho, 1 / 2)
        return [
            *self._hypotheses(rho, constants.tau3, "c₃"),
            at_most("v* in Υ°, as a share of r₀", distance.max(), 1),
        ]

    @cached_property
    def corrected_hypotheses(self) -> list[Hypothesis]:
        """With ϱ′ small enough for κ² = 2, and the whole vicinity of v* inside Υ°."""
        model, local, constants = self.model, self.local_set, self.curvature
        stretch = operator_norm(local.metric @ np.linalg.inv(model.metric_tensor))
        reach = local.distances(
            model.truth, model.true_nuisance
        ) + 1.5 * model.effective_radius * np.array([stretch, 1])
        rho = at_most("ϱ′ ≤ 1/6", constants.corrected_rho, 1 / 6)
        interior = at_most(
            "‖𝒟(v − v*)‖ ≤ 3r_𝒟/2 in Υ°, as a share of r₀", reach.max() / local.radius, 1
        )
        return [*self._hypotheses(rho, constants.corrected_tau3, "c₃′"), interior]

    @cached_property
    def unrestricted(self) -> Estimates:
        """The maximisers over all of ℝᵖ × ℝ^q."""
        model, fits = self.model, self.run.fits
        response = model.mean_response + self.noise
        image = model.images(fits["estimate"])
        gain = operator_norm(model.metric_tensor @ power(model.information.schur, -0.5))
        return self._estimates(
            fits["estimate"],
            image,
            model.model.nuisance(image, response),
            model.model.nuisance(model.image(model.truth), response),
            gain * model.solver_noise * fits["error"],
        )

    @cached_property
    def estimates(self) -> Estimates:
        """The maximisers over Υ°, which the theorems are about.

        Outside their hypotheses ℒ need not be concave on Υ°, and the unrestricted ones stand in.
        """
        free, local, model = self.unrestricted, self.local_set, self.model
        escaped = local.distances(free.theta, free.eta).max(axis=0) > local.radius
        applies = all(h.met_at(h.bracket.lower) for h in self.printed_hypotheses)
        if not (applies and (escaped & self.inside).any()):
            return free
        response = model.mean_response + self.noise
        theta, error = localised(model.model, local, response)
        image = model.images(theta)
        eta, held = (
            np.asarray(local.nuisance(model.model, point, response))
            for point in (image, model.image(model.truth))
        )
        return self._estimates(theta, image, eta, held, error)

    def _estimates(
        self,
        theta: np.ndarray,
        image: np.ndarray,
        eta: np.ndarray,
        held: np.ndarray,
        error: np.ndarray,
    ) -> Estimates:
        """`held` is the best η at θ*."""
        model = self.model
        response = model.mean_response + self.noise

        def deviance(image: np.ndarray, eta: np.ndarray) -> np.ndarray:
            return ((response - eta) ** 2 + model.weight * (image - eta) ** 2).sum(axis=1)

        return Estimates(
            theta, eta, deviance(model.image(model.truth), held) - deviance(image, eta), error
        )

    @cached_property
    def doubt(self) -> str:
        model = self.model
        response, schur = model.mean_response + self.noise, model.information.schur
        return second_opinion(
            profile, response, model.model, self.run.fits, schur, model.solver_noise
        )

    @property
    def oracle(self) -> bool:
        return self.model.smoother == "tangent" and not self.model.guess_error

    def judges(self) -> Iterator[tuple[Judge, Bracket]]:
        """For each form, its judge and its τ₃."""
        common = self.inside, self.failed, self.oracle
        yield (
            Judge("printed", self.printed_hypotheses, *common, doubt=self.doubt),
            self.curvature.tau3,
        )
        corrected = Judge("corrected", self.corrected_hypotheses, *common, doubt=self.doubt)
        yield corrected, self.curvature.corrected_tau3


@cache
def calmed_sample_of(run: Run[CalmedRegression]) -> CalmedSample:
    """One `CalmedSample` for a run, so that its claims share their searches."""
    return CalmedSample(run)
