"""An average of networks from several starts, and its intervals."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import stats

from calming.inference.network_evidence import (
    NetworkFit,
    fit_from_scratch,
    fit_network,
    random_start,
)
from calming.inference.network_rows import Model, Sample
from calming.inference.network_scaling import (
    Confinement,
    NoiseProfile,
    Standardisation,
    Symmetrisation,
)
from calming.models.network import Network

_PILOT_WIDTH = 8
_PILOT_STEPS = 16
_NARROW_WIDTH = 4
_DECISIVE_EVIDENCE = 0.15
# Full weights would be efficient under a correct model, but spend the network on the quiet rows.
_WEIGHT_POWER = 0.75
_ROWS_AT_ONCE = 8192

Scaling = Confinement | Symmetrisation


class Training(NamedTuple):
    """The training table, and what the pilot fits settled: scalings and row weights."""

    inputs: np.ndarray
    response: np.ndarray
    """Standardised by `units`."""
    units: Standardisation
    scalings: tuple[Scaling, ...]
    weight: np.ndarray
    support: np.ndarray
    """Which inputs the networks see."""

    def sample(self, scaling: Scaling) -> Sample:
        return Sample(scaling(self.inputs) * self.support, self.response, self.weight)


class Member(NamedTuple):
    scaling: Scaling
    fit: NetworkFit


class Stack(NamedTuple):
    """Each member's share of the average, and that average's errors on held-out rows."""

    shares: np.ndarray
    errors: np.ndarray


def prepare(inputs: np.ndarray, response: np.ndarray, rng: np.random.Generator) -> Training:
    """Fit one small network for each scaling of the inputs.

    A scaling is dropped if its evidence is decisively the lower. The residuals under the more
    robust of those that remain give the row weights.
    """
    units = Standardisation.of(response)
    n, d = inputs.shape
    table = Sample(inputs, units(response), np.ones(n))
    part = table.part(rng)
    model = Model(Network(d, (_PILOT_WIDTH,), bias=True), None)
    start = random_start(model.network, rng)
    scalings: list[Scaling] = [Symmetrisation.of(inputs), Confinement.of(inputs)]
    samples = [part._replace(inputs=scaling(part.inputs)) for scaling in scalings]
    pilots = [fit_network(model, sample, *start, _PILOT_STEPS) for sample in samples]
    evidence = np.array([pilot.log_evidence for pilot in pilots]) / len(part.response)
    kept = np.flatnonzero(evidence >= evidence.max() - _DECISIVE_EVIDENCE)

    scaling, sample, pilot = scalings[kept[0]], samples[kept[0]], pilots[kept[0]]
    fitted = pilot.predict(sample.inputs)
    noise = NoiseProfile.of(fitted, (part.response - fitted) / np.sqrt(1 - pilot.leverage(sample)))
    level = noise(pilot.predict(scaling(inputs)))
    weight = level**-_WEIGHT_POWER
    weight *= np.sqrt(np.mean(level**2) / np.mean((weight * level) ** 2))
    support = np.ones(d, dtype=bool)
    return Training(
        inputs, table.response, units, tuple(scalings[k] for k in kept), weight, support
    )


def fit_members(
    training: Training,
    model: Model,
    starts: int,
    steps: int,
    rng: np.random.Generator,
    tick: Callable[[], object],
) -> list[Member]:
    """One network for each start. The scalings take turns."""
    scalings = [training.scalings[k % len(training.scalings)] for k in range(starts)]
    return [
        Member(scaling, fit_from_scratch(model, training.sample(scaling), steps, rng, tick))
        for scaling in scalings
    ]


def narrow_members(
    training: Training, wide: list[Member], steps: int, rng: np.random.Generator
) -> list[Member]:
    """Half as many networks of four neurons, if they have more evidence than the wide ones.

    Where the mean is simple, a wide network spends its spare weights on outliers.
    """
    model = wide[0].fit.model
    model = model._replace(network=replace(model.network, widths=(_NARROW_WIDTH,)))
    narrow = fit_members(training, model, len(wide) // 2, 2 * steps // 3, rng, lambda: None)
    highest = max(member.fit.log_evidence for member in wide)
    return narrow if any(member.fit.log_evidence > highest for member in narrow) else []


class Ensemble:
    """Fitted networks, calibrated on their training table. Results are in the response's units."""

    def __init__(
        self, training: Training, members: list[Member], stack: Stack | None = None
    ) -> None:
        self.training, self.members, self.stack = training, members, stack
        # Tests need the architecture that was asked for, which comes first.
        wide = [member for member in members if member.fit.model == members[0].fit.model]
        self.best = max(wide, key=lambda member: member.fit.log_evidence)
        outputs = self._outputs(training.inputs)
        leverage = np.array([fit.leverage(training.sample(scaling)) for scaling, fit in members])
        self.effective_dimension = float(self._average(leverage.sum(axis=1)))
        residuals, mean = training.response - outputs, self._average(outputs)
        left_out = np.mean(residuals / (1 - leverage), axis=0)
        if stack is not None:
            # Members that fit the noise would sort the rows by their residuals.
            left_out, mean = stack.errors, training.response - stack.errors
        self.loo_rmse = float(training.units.deviation * np.sqrt(np.mean(left_out**2)))
        # The leave-one-out residual r/(1 − h) has variance σ²/(1 − h).
        studentised = self._average(residuals / np.sqrt(1 - leverage))
        self.noise = NoiseProfile.of(mean, studentised)
        self.scores = np.sort(studentised / self.noise(mean))

    @property
    def log_evidence(self) -> float:
        """Of the best start, for the standardised response."""
        return self.best.fit.log_evidence

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.training.units.undo(self._average(self._outputs(inputs)))

    def mean_interval(self, inputs: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = self._moments(inputs)
        half = self._student((1 + level) / 2) * np.sqrt(variance)
        return self.training.units.undo(mean - half), self.training.units.undo(mean + half)

    def prediction_interval(
        self, inputs: np.ndarray, level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Quantiles of the studentised leave-one-out residuals, at each row's own scale."""
        mean, variance = self._moments(inputs)
        scale = np.sqrt(self.noise(mean) ** 2 + variance)
        tail, resolution = (1 - level) / 2, 1 / (len(self.scores) + 1)
        lower, upper = np.quantile(self.scores, [tail, 1 - tail], method="weibull")
        if tail < resolution:
            beyond = self._student(1 - tail) - self._student(1 - resolution)
            lower, upper = lower - beyond, upper + beyond
        undo = self.training.units.undo
        return undo(mean + lower * scale), undo(mean + upper * scale)

    def _average(self, by_member: np.ndarray) -> np.ndarray:
        return np.average(by_member, 0, None if self.stack is None else self.stack.shares)

    def _student(self, probability: float) -> float:
        return stats.t.ppf(probability, max(len(self.scores) - self.effective_dimension, 1))

    def _each(self, method: Callable[..., np.ndarray], inputs: np.ndarray) -> np.ndarray:
        """A method of every member's fit, as members × rows. Scaled copies of rows stay small."""
        parts = []
        for first in range(0, len(inputs), _ROWS_AT_ONCE):
            rows = inputs[first : first + _ROWS_AT_ONCE]
            scalings = {id(scaling): scaling for scaling, _ in self.members}
            scaled = {key: each(rows) * self.training.support for key, each in scalings.items()}
            parts.append([method(fit, scaled[id(scaling)]) for scaling, fit in self.members])
        return np.concatenate(parts, axis=1)

    def _outputs(self, inputs: np.ndarray) -> np.ndarray:
        return self._each(NetworkFit.predict, inputs)

    def _moments(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean output, and its variance within the starts plus that between them."""
        outputs, within = self._outputs(inputs), self._each(NetworkFit.output_variance, inputs)
        mean = self._average(outputs)
        return mean, self._average(within) + self._average((outputs - mean) ** 2)
