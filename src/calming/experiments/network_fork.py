"""The paper's estimator where v* lies well inside Υ°, but ℱ is nearly singular."""

from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from calming.experiments.network import CalmedNetwork
from calming.models.network import Network


class NetworkFork(CalmedNetwork):
    """One neuron on the inputs 1 and −1, with S proportional to (1, `tilt` − 1).

    The teacher has W = `gain` and β = 1. Without a tilt, β* is 0 up to some gain and then forks
    into two maxima, and ℱ is singular at the fork. The tilt keeps the maximum unique.
    """

    n: Literal[2] = 2
    rows: Literal[2] = 2
    teacher: Literal["one-neuron"] = "one-neuron"
    variant: Literal["printed"] = "printed"
    smoother: Literal["polynomial"] = "polynomial"
    q: Literal[1] = 1
    restricted: bool = True
    tilt: PositiveFloat = 1e-4

    @cached_property
    def truth(self) -> tuple[Network, np.ndarray]:
        return Network(1, (1,)), np.array([self.gain, 1.0])

    @cached_property
    def design(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array([[1.0], [-1.0]]), np.ones(2)

    def smoother_matrix(self) -> np.ndarray:
        contrast = np.array([[1, self.tilt - 1]])
        return contrast / np.linalg.norm(contrast)
