"""Experiments on a concave L(v) = f(v) + ⟨A, v⟩, whose replicates are their scores."""

from abc import abstractmethod
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    model_validator,
)

from calming.experiments.base import Arrays, Experiment
from calming.experiments.population import TOLERANCE, population_maximiser
from calming.models import penalties
from calming.models.sls import Expected, given_target, log_likelihood
from calming.models.terms import Smooth, Term
from calming.solvers.refit import Refitter
from calming.theory.information import information_at, power


def _pseudo_huber(v: np.ndarray) -> float:
    return ((1 + v**2) ** 0.5 - 1).sum()


class Penalty(BaseModel):
    """A penalty whose weight is `weight`·n^`growth`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["ridge", "roughness", "projection", "log-cosh", "pseudo-huber"]
    weight: NonNegativeFloat = 1.0
    growth: float = 0.0
    keep: NonNegativeInt = 1
    """The coordinates that a projection leaves free."""
    width: PositiveFloat = 0.5
    """Where log-cosh turns from a parabola into |v|."""

    def term(self, p: int, n: int) -> Term:
        weight = self.weight * max(n, 1) ** self.growth
        if self.kind == "ridge":
            return penalties.ridge(p, weight)
        if self.kind == "roughness":
            return penalties.roughness(p, weight)
        if self.kind == "projection":
            return penalties.projection(p, weight, self.keep)
        if self.kind == "log-cosh":
            return penalties.log_cosh(p, weight, self.width)
        return Smooth(_pseudo_huber, weight)


class Sls(Experiment):
    """What all such experiments share. A subclass supplies f, Var A and the scores."""

    x: PositiveFloat = 2.0
    """The level of Ω(x)."""
    penalty: Penalty | None = None
    target: NonNegativeInt = 0
    """The first `target` coordinates are θ and the others η. With 0 there is no such split."""
    metric: Literal["information", "blocks", "diagonal", "identity"] = "information"
    """D² is F_G, its diagonal blocks for θ and η, its diagonal, or I."""
    metric_scale: PositiveFloat | tuple[PositiveFloat, ...] = 1.0
    """Multiplies D, or the diagonal of a diagonal D."""
    loss: Literal["information", "coordinate", "identity"] = "information"
    """Q is the square root of the information, the first coordinate, or I."""

    @property
    @abstractmethod
    def unpenalised(self) -> Expected:
        """f."""

    @property
    @abstractmethod
    def score_covariance(self) -> np.ndarray:
        """V² = Var A."""

    @property
    @abstractmethod
    def guess(self) -> np.ndarray:
        """A point near v*."""

    @model_validator(mode="after")
    def _symmetric_metric(self) -> Self:
        if isinstance(self.metric_scale, tuple) and self.metric not in ("diagonal", "identity"):
            raise ValueError("metric_scale: a list needs the diagonal or the identity metric")
        return self

    @cached_property
    def penalty_term(self) -> Term | None:
        return self.penalty.term(len(self.guess), self.n) if self.penalty else None

    @cached_property
    def expected(self) -> Expected:
        """f_G, which is f without a penalty."""
        term = self.penalty_term
        return self.unpenalised.penalised(term) if term else self.unpenalised

    @cached_property
    def truth(self) -> np.ndarray:
        """v*, the maximiser of f."""
        return population_maximiser(log_likelihood, self.guess, 0 * self.guess, self.unpenalised)

    @cached_property
    def centre(self) -> np.ndarray:
        """v_G*, the maximiser of f_G."""
        return population_maximiser(log_likelihood, self.guess, 0 * self.guess, self.expected)

    @cached_property
    def information(self) -> np.ndarray:
        """F_G at v_G*."""
        return information_at(log_likelihood, self.centre, 0 * self.centre, self.expected)

    @cached_property
    def metric_tensor(self) -> np.ndarray:
        """D."""
        index = np.arange(len(self.guess))
        block = {"information": 0 * index, "blocks": index < self.target}.get(self.metric, index)
        full = np.eye(len(index)) if self.metric == "identity" else self.information
        same_block = np.equal.outer(block, block)
        return power(full * same_block, 0.5) * same_block * self.metric_scale

    @cached_property
    def _refit(self) -> Refitter:
        return Refitter(
            log_likelihood, self.centre, self.information, self.expected, tolerance=TOLERANCE
        )

    @cached_property
    def _refit_nuisance(self) -> Refitter:
        theta, eta = np.split(self.centre, [self.target])
        block = self.information[self.target :, self.target :]
        return Refitter(given_target, eta, block, (self.expected, theta), tolerance=TOLERANCE)

    def fit(self, data: Arrays) -> Arrays:
        """The estimate and L there; with a target, also the largest L at θ = θ_G*."""
        refits = self._refit(data["score"])
        fits = refits._asdict()
        if self.target:
            held = self._refit_nuisance(data["score"])
            fits |= {"held_value": held.value, "held_error": held.error, "held_status": held.status}
        return fits

    def replicate_bytes(self) -> int:
        return 256 + 64 * len(self.guess)
