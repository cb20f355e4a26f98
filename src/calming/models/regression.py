"""Calmed nonlinear regression, objective (4.6)."""

from dataclasses import dataclass
from typing import Any

from jax.tree_util import Partial, register_dataclass

from calming.models.smoothers import Smoother
from calming.models.terms import Term

_IDENTITY = Smoother()


@register_dataclass
@dataclass(frozen=True)
class Calmed:
    """ℒ(θ, η) = −½‖Z − η‖² − (λ/2)‖M(θ) − η‖² − pen(θ), with Z = SY and M = S m.

    `mean` is any JAX function m(θ), as `Partial(function, *arrays)`, and `weight` is λ. Where each
    point of the design is observed k times, S first sums them over √k, so `gain` is √k.
    """

    mean: Partial
    smoother: Smoother = _IDENTITY
    weight: float = 1.0
    gain: float = 1.0
    penalty: Term | None = None

    def image(self, theta: Any) -> Any:
        """M(θ)."""
        return self.gain * self.smoother(self.mean(theta))

    def nuisance(self, image: Any, response: Any) -> Any:
        """The best η, given M(θ) and Z."""
        return (response + self.weight * image) / (1 + self.weight)

    def log_likelihood(self, theta: Any, eta: Any, response: Any) -> Any:
        """ℒ(θ, η), in which Z enters through ⟨Z, η⟩ alone, up to a constant."""
        misfit = ((response - eta) ** 2).sum() + self.weight * (
            (self.image(theta) - eta) ** 2
        ).sum()
        return -misfit / 2 - self.penalty_at(theta)

    def penalty_at(self, theta: Any) -> Any:
        return 0.0 if self.penalty is None else self.penalty(theta)


def profile(theta: Any, response: Any, model: Calmed) -> Any:
    """𝕃(θ) = max over η of ℒ(θ, η): least squares, times λ / (1 + λ) (Section 4.1.2)."""
    misfit = ((response - model.image(theta)) ** 2).sum()
    return -model.weight / (1 + model.weight) * misfit / 2 - model.penalty_at(theta)
