"""A run of a calmed network, measured as Theorem 4.4 measures it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import jax
import numpy as np

from calming.experiments.base import Run
from calming.experiments.network import CalmedNetwork
from calming.models.network_objective import Point
from calming.solvers.network_fit import NetworkFit
from calming.solvers.solution import Status
from calming.theory.bracket import Bracket
from calming.theory.deviation import simple_radius
from calming.theory.network_geometry import Geometry, output_norm
from calming.theory.network_information import FullInformation, flatten
from calming.theory.network_smoothness import least_relative_eigenvalue, searched_tau3

COMPONENTS = ("W", "beta", "X", "z")
_CHUNK = 100
_AUDITED = 2


class Lengths(NamedTuple):
    """Norms in the metric 𝒟, with a row for each replicate and a column for each component."""

    loss: np.ndarray
    """Of ṽ − v*."""
    leading: np.ndarray
    """Of ℱ⁻¹∇ζ."""
    remainder: np.ndarray
    """Of their difference."""


def whole(lengths: np.ndarray) -> np.ndarray:
    """The norm of all components together."""
    return np.linalg.norm(lengths, axis=-1)


@dataclass(frozen=True, eq=False)
class Sample:
    experiment: CalmedNetwork
    noise: np.ndarray
    estimates: np.ndarray
    errors: np.ndarray
    failed: np.ndarray

    def _points(self, estimates: np.ndarray, noise: np.ndarray) -> Point:
        """Up to a chunk of full parameters, computed at the one shape that is compiled."""
        rows = np.arange(_CHUNK) % len(noise)
        points = self.experiment.points(estimates[rows], noise[rows])
        return jax.tree.map(lambda part: part[: len(noise)], points)

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry(self.experiment.centre, self.experiment.problem, self.experiment.radius)

    @cached_property
    def information(self) -> FullInformation:
        return FullInformation(self.geometry.centre, self.experiment.mean, self.experiment.problem)

    @cached_property
    def eigenvalue(self) -> float:
        """The smallest eigenvalue of 𝒟⁻¹ℱ𝒟⁻¹."""
        return least_relative_eigenvalue(self.information, self.geometry)

    @property
    def kappa2(self) -> float:
        """The least κ² ≥ 1 with 𝒟² ≤ κ²ℱ, or infinity."""
        return max(1.0, 1 / self.eigenvalue) if self.eigenvalue > 0 else np.inf

    @cached_property
    def response(self) -> np.ndarray:
        """𝒟ℱ⁻¹∇ζ for each unit vector Sε, one to a row."""
        return self.geometry.scale(self.information.leading(np.eye(self.experiment.dimension)))

    @property
    def dimension_share(self) -> float:
        """𝕡 / 𝔼‖Sε‖², the mean diagonal entry of ℐ_zz."""
        return float(self.response[:, -len(self.response) :].diagonal().mean())

    @cached_property
    def noise_length(self) -> np.ndarray:
        """‖Sε‖."""
        return np.linalg.norm(self.noise, axis=1)

    @property
    def noise_radius(self) -> float:
        """z(𝕎², x), which bounds ‖Sε‖ on Ω(x)."""
        model = self.experiment
        return float(simple_radius(np.full(model.dimension, model.sigma**2), model.x))

    @property
    def inside(self) -> np.ndarray:
        return self.noise_length <= self.noise_radius

    @property
    def effective_radius(self) -> float:
        """r_D = κ²z(𝕎², x), which bounds ‖𝒟ℱ⁻¹∇ζ‖ on Ω(x)."""
        return self.kappa2 * self.noise_radius

    @cached_property
    def tau3(self) -> Bracket:
        """τ₃ on the ball of radius 3r_D/2: a formula for one layer, a search for more."""
        if len(self.experiment.network.widths) == 1:
            return Bracket.of(self.geometry.ball_tau3)
        return searched_tau3(self.geometry, 1.5 * self.effective_radius)

    @property
    def solver_error(self) -> np.ndarray:
        """The error of ṽ − v* in the metric 𝒟, from the solver's in that of the information."""
        model, stretch = self.experiment, max(1.0, abs(self.eigenvalue) ** -0.5)
        return model.sigma * stretch * (self.errors + model.background.error)

    @property
    def on_boundary(self) -> bool:
        """Whether the restriction ‖β‖ ≤ b₀ is active at v*."""
        norm = output_norm(self.geometry.centre.theta, self.experiment.problem)
        return bool(self.experiment.restricted and norm > self.experiment.radius * (1 - 1e-9))

    def _chunks(self) -> Iterator[tuple[np.ndarray, Point]]:
        """The noise and the full parameter of the fits, a few at a time."""
        for first in range(0, len(self.noise), _CHUNK):
            noise = self.noise[first : first + _CHUNK]
            yield noise, self._points(self.estimates[first : first + _CHUNK], noise)

    @cached_property
    def lengths(self) -> Lengths:
        problem, network = self.experiment.problem, self.experiment.network
        cuts = [network.hidden_size, network.size, -self.experiment.dimension]
        found = []
        for noise, points in self._chunks():
            shift = self.geometry.scale(flatten(points, problem) - self.information.centre)
            leading = self.geometry.scale(self.information.leading(noise))
            parts = np.split(np.array([shift, leading, shift - leading]), cuts, axis=-1)
            found.append(np.stack([np.linalg.norm(part, axis=-1) for part in parts], axis=-1))
        return Lengths(*np.concatenate(found, axis=1))

    @cached_property
    def contained(self) -> np.ndarray:
        """Whether each fit lies in Υ°."""
        return np.concatenate([self.geometry.contains(points) for _, points in self._chunks()])

    @property
    def weights(self) -> np.ndarray:
        """θ of each fit."""
        return np.concatenate([points.theta for _, points in self._chunks()])

    @property
    def agreeing_starts(self) -> int:
        """How many starts reached the value at v*."""
        model = self.experiment
        return sum(not model.beats(model.background, other) for other in model.maxima)

    def doubt_about_maxima(self) -> str:
        """Why v* or a fit might not be the global maximum, or "" if other starts agree."""
        model = self.experiment
        if not model.background.converged or self.agreeing_starts < 2:
            return "no second start confirmed v*"
        for noise, estimate in zip(self.noise[:_AUDITED], self.estimates, strict=False):
            fit = NetworkFit(model.mean + noise, model.problem)
            own = fit.maximise(estimate, noise=model.sigma)
            others = fit.from_each(model.trial_starts(), noise=model.sigma)
            if any(model.beats(other, own) for other in others):
                return "another start found a higher maximum"
        return ""


@cache
def sample_of(run: Run[CalmedNetwork]) -> Sample:
    failed = (run.fits["status"] != Status.CONVERGED) | (not run.experiment.background.converged)
    return Sample(
        run.experiment, run.data["noise"], run.fits["estimate"], run.fits["error"], failed
    )
