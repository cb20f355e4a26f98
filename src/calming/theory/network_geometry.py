"""The metric 𝒟, the sample sizes N, N₀ and N₁, and the set Υ° of a calmed network."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from calming.models.network_objective import Point, Problem
from calming.theory.information import operator_norm, power, relative_eigenvalues

SHALLOW_SHARE = 3 / 4
DEEP_SHARE = 1 / 2
"""The multiples of 𝔽 that Lemmas 4.6 and 4.11 keep."""


class Layer(NamedTuple):
    """A layer's inputs (with the constant of a bias), σ(W𝕏), σ′(W𝕏) and σ″/σ′ at W𝕏."""

    inputs: np.ndarray
    value: np.ndarray
    slope: np.ndarray
    bend: np.ndarray


def _extended(features: np.ndarray, problem: Problem) -> np.ndarray:
    constant = np.ones_like(features[..., : int(problem.network.bias), :])
    return np.concatenate([features, constant], axis=-2)


def layers(point: Point, problem: Problem) -> list[Layer]:
    """Each layer at the point's own features, which need not be on the structural manifold."""
    alpha, found = problem.network.sharpness, []
    below = (problem.inputs, *point.features)
    for k, weights in enumerate(problem.network.split(point.theta)[0]):
        inputs = _extended(below[k], problem)
        up, down = (np.logaddexp(0, sign * alpha * weights @ inputs) for sign in (1, -1))
        found.append(Layer(inputs, up / alpha, np.exp(-down), alpha * np.exp(-up)))
    return found


def neuron_information(point: Point, problem: Problem, share: float) -> list[np.ndarray]:
    """For each layer, the matrices 𝔽ₘ = Σᵢσ′² XᵢXᵢᵀ + λw/share of (4.29) and Section 4.6."""
    ridges = problem.network.split(problem.penalties.weights)[0]
    return [
        (problem.counts * layer.slope**2)[:, None] * layer.inputs @ layer.inputs.T
        + ridge[:, None] * np.eye(len(layer.inputs)) / share
        for layer, ridge in zip(layers(point, problem), ridges, strict=True)
    ]


def layer_gain(point: Point, problem: Problem) -> float:
    """The least G₀ of (4.43): 3/2 of the largest ‖𝔾ᵢ⁽ᵏ⁾‖, and 0 for one layer."""
    matrices, gain = problem.network.split(point.theta)[0], 0.0
    above = zip(matrices[1:], layers(point, problem)[1:], problem.network.widths, strict=False)
    for weights, layer, fan_in in above:
        gain = max(gain, operator_norm(layer.slope.T[..., None] * weights[:, :fan_in]).max() ** 2)
    return 1.5 * float(gain)


def smoothed(features: np.ndarray, problem: Problem) -> np.ndarray:
    """𝕏Sᵀ, whose Gram matrix is 𝕏A𝕏ᵀ."""
    scaled = np.sqrt(problem.counts) * features
    return scaled if problem.smoothing is None else scaled @ problem.smoothing.matrix.T


def feature_gram(point: Point, problem: Problem) -> np.ndarray:
    """𝕏⁽ᴷ⁾A𝕏⁽ᴷ⁾ᵀ."""
    root = smoothed(_extended(point.features[-1], problem), problem)
    return root @ root.mT


def smoother_norm(problem: Problem) -> float:
    """‖SᵀS‖."""
    return 1.0 if problem.smoothing is None else float(problem.smoothing.spectrum.max())


def structural_gap(point: Point, problem: Problem) -> tuple[float, float]:
    """‖𝕏 − σ(W𝕏)‖ and ‖σ(W𝕏)‖, over all layers and observations."""
    values = np.vstack([layer.value for layer in layers(point, problem)])
    gap, size = (
        np.sum(problem.counts * a**2) for a in (np.vstack(point.features) - values, values)
    )
    return float(np.sqrt(gap)), float(np.sqrt(size))


def output_norm(theta: np.ndarray, problem: Problem) -> Any:
    """‖β‖, for the weights in each row."""
    return np.linalg.norm(theta[..., problem.network.hidden_size :], axis=-1)


@dataclass(frozen=True, eq=False)
class Geometry:
    """What Section 4.4.2 defines at v* = `centre`, for the bound ‖β‖ ≤ b₀ = `radius`."""

    centre: Point
    problem: Problem
    radius: float

    @property
    def share(self) -> float:
        return SHALLOW_SHARE if len(self.problem.network.widths) == 1 else DEEP_SHARE

    @cached_property
    def neurons(self) -> list[np.ndarray]:
        return neuron_information(self.centre, self.problem, self.share)

    @cached_property
    def gram(self) -> np.ndarray:
        return feature_gram(self.centre, self.problem)

    @cached_property
    def output_metric(self) -> np.ndarray:
        """D_β² of (4.31)."""
        return self.gram / 2 + np.diag(
            self.problem.network.split(self.problem.penalties.weights)[1]
        )

    @cached_property
    def root(self) -> np.ndarray:
        """block{D_w, D_β}. The rest of 𝒟 (4.30) is the identity."""
        blocks = [block for layer in self.neurons for block in power(self.share * layer, 0.5)]
        return block_diag(*blocks, power(self.output_metric, 0.5))

    @cached_property
    def _inverse_root(self) -> np.ndarray:
        return np.linalg.inv(self.root)

    def scale(self, vectors: np.ndarray, *, inverse: bool = False) -> np.ndarray:
        """𝒟 or 𝒟⁻¹ times each flat vector."""
        root = self._inverse_root if inverse else self.root
        theta, rest = np.split(vectors, [len(root)], axis=-1)
        return np.concatenate([theta @ root, rest], axis=-1)

    @cached_property
    def _leverage(self) -> np.ndarray:
        """‖𝔽ₘ^(−1/2)Xᵢ‖ in the first layer."""
        inputs = _extended(self.problem.inputs, self.problem)
        return np.linalg.norm(power(self.neurons[0], -0.5) @ inputs, axis=1)

    @cached_property
    def root_n(self) -> float:
        """√N of (4.32)."""
        return 1 / float(np.max(layers(self.centre, self.problem)[0].bend * self._leverage))

    @cached_property
    def root_n0(self) -> float:
        return 1 / float(self._leverage.max())

    @cached_property
    def root_n1(self) -> float:
        return float(np.sqrt(np.linalg.eigvalsh(self.output_metric)[0]))

    @property
    def tau3(self) -> float:
        """(4.33), for one layer."""
        return 6 * np.sqrt(np.e) / self.root_n + 6 * (self.radius + 1) / self.root_n1

    @property
    def ball_tau3(self) -> float:
        """A τ₃ for one layer that is valid in Υ° wherever 6α‖𝒟(v − v*)‖ ≤ √N₀.

        It is (4.33) if λ* = 1 and v* is on the structural manifold.
        """
        gap = structural_gap(self.centre, self.problem)[0]
        drift = 2 * self.problem.network.sharpness * gap / self.root_n0
        structural = self.problem.penalties.structure * (6 * np.sqrt(np.e) + drift) / self.root_n
        return float(structural + 6 * (self.radius + 1) / self.root_n1)

    def feature_growth(self, point: Point) -> Any:
        """The least c with 𝕏A𝕏ᵀ ≤ c·𝕏*A𝕏*ᵀ, up to rounding where the latter is singular."""
        reference = self.gram + 1e-12 * np.trace(self.gram) * np.eye(len(self.gram))
        return relative_eigenvalues(feature_gram(point, self.problem), reference)[..., -1]

    def contains(self, point: Point) -> Any:
        """Whether the point, or each of a batch, lies in Υ° of (4.34)."""
        bounded = output_norm(point.theta, self.problem) <= self.radius * (1 + 1e-12)
        return bounded & (self.feature_growth(point) <= 2)

    @property
    def clearance(self) -> float:
        """A radius r such that all of ‖𝒟(v − v*)‖ ≤ r lies in Υ°, given ‖S‖ ≤ 1."""
        room = max(self.radius - output_norm(self.centre.theta, self.problem), 0)
        least = np.sqrt(max(np.linalg.eigvalsh(self.gram)[0], 0))
        return float(min(room * self.root_n1, (np.sqrt(2) - 1) * least))
