"""Networks of any width and depth fitted to one teacher, for their effective dimension and risk."""

from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from calming.experiments import network_teachers as teachers
from calming.experiments.base import Arrays
from calming.experiments.network import CalmedNetwork
from calming.models.network import Network
from calming.solvers.network_fit import NetworkFit
from calming.theory.network_geometry import smoothed
from calming.theory.network_information import FullInformation

_TEST_ROWS = 2000
_JITTER = 0.01


class NetworkCapacity(CalmedNetwork):
    """Neurons that coincide at v* may part under noise, so each fit is a search of its own."""

    variant: Literal["printed", "free"] = "free"
    smoother: Literal["polynomial", "identity"] = "identity"
    width: PositiveInt = 4
    depth: PositiveInt = 1
    restricted: Literal[False] = False
    starts: int = Field(2, ge=1)
    tolerance: PositiveFloat = 1e-4

    @cached_property
    def network(self) -> Network:
        return Network(self.truth[0].inputs, (self.width,) * self.depth)

    def trial_starts(self) -> list[np.ndarray]:
        rng = np.random.default_rng([self.seed, 1])
        return [self.network.random(rng) for _ in range(self.starts)]

    @cached_property
    def test(self) -> tuple[np.ndarray, np.ndarray]:
        """Fresh inputs, and the teacher's output on them."""
        rng = np.random.default_rng([self.seed, 3])
        inputs = teachers.inputs(rng, _TEST_ROWS, self.network.inputs)
        return inputs, np.asarray(teachers.predict(*self.truth, inputs))

    @cached_property
    def _dimensions(self) -> dict[str, float]:
        """At v*, 𝕡/σ² = tr ℐ_zz, and the trace of the network's own response to the data."""
        centre = self.centre
        response = FullInformation(centre, self.mean, self.problem).leading(np.eye(self.dimension))
        slopes = np.asarray(teachers.jacobian(self.network, centre.theta, self.design[0]))
        outputs = response[:, : self.network.size] @ smoothed(slopes.T, self.problem)
        return {
            "dimension": np.trace(response[:, -self.dimension :]),
            "freedom": np.trace(outputs),
        }

    def fit(self, data: Arrays) -> Arrays:
        centre = self.background.estimate
        start = centre + np.random.default_rng([self.seed, 4]).normal(0, _JITTER, centre.size)
        fits = [
            NetworkFit(self.mean + noise, self.problem).maximise(start, **self.options)
            for noise in data["noise"]
        ]
        inputs, signal = self.test
        weights = [fit.estimate[: self.network.size] for fit in fits]
        errors = [np.asarray(teachers.predict(self.network, w, inputs)) - signal for w in weights]
        return {
            "loss": np.mean(np.square(errors), axis=1),
            "status": np.array([fit.status for fit in fits], np.int8),
        } | {name: np.full(len(fits), value) for name, value in self._dimensions.items()}
