"""Scales for the inputs of a network, and for its noise."""

from typing import NamedTuple

import numpy as np
from scipy import special

_SATURATION = 3.0


class Standardisation(NamedTuple):
    """Centring and scaling by column. A constant column maps to 0, whatever comes later."""

    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Standardisation":
        # Dividing first keeps the squares of very large or small values within range.
        unit = np.maximum(np.abs(values).max(axis=0), np.finfo(float).tiny)
        scaled = values / unit
        varies = np.ptp(scaled, axis=0) > 8 * np.finfo(float).eps
        return cls(unit * scaled.mean(axis=0), unit * scaled.std(axis=0) * varies)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) / np.where(self.deviation > 0, self.deviation, np.inf)

    def undo(self, values: np.ndarray) -> np.ndarray:
        return self.mean + self.deviation * values


class Confinement(NamedTuple):
    """Standardised columns, cut off one range beyond the values seen."""

    standardise: Standardisation
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Confinement":
        standardise = Standardisation.of(values)
        columns = standardise(values)
        margin = np.ptp(columns, axis=0)
        return cls(standardise, columns.min(axis=0) - margin, columns.max(axis=0) + margin)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.clip(self.standardise(values), self.lower, self.upper)


class Symmetrisation(NamedTuple):
    """Yeo-Johnson powers of standardised columns, then a soft limit at three deviations."""

    before: Standardisation
    powers: np.ndarray
    after: Standardisation

    @classmethod
    def of(cls, values: np.ndarray) -> "Symmetrisation":
        before = Standardisation.of(values)
        columns = before(values)
        powers = np.array([_power(column) for column in columns.T])
        return cls(before, powers, Standardisation.of(_yeo_johnson(columns, powers)))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        columns = self.after(_yeo_johnson(self.before(values), self.powers))
        return _SATURATION * np.tanh(columns / _SATURATION)


def _power(column: np.ndarray) -> float:
    """The most likely power on a grid. Rounding would move the result of a search."""
    if len(np.unique(column)) < 3:
        return 1.0
    grid = np.arange(-4, 6.1, 0.25)
    column = np.sort(column)[:: 1 + len(column) // 5000, None]
    spread = np.maximum(_yeo_johnson(column, grid).std(axis=0), 1e-12)
    stretch = np.mean(np.sign(column) * np.log1p(np.abs(column)))
    return grid[np.argmax((grid - 1) * stretch - np.log(spread))]


def _yeo_johnson(columns: np.ndarray, powers: np.ndarray) -> np.ndarray:
    size = np.minimum(np.abs(columns), 1e6)
    return np.sign(columns) * special.boxcox1p(size, np.where(columns > 0, powers, 2 - powers))


class NoiseProfile(NamedTuple):
    """The noise level as a function of the fitted mean: linear between knots, flat beyond."""

    knots: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, fitted: np.ndarray, residuals: np.ndarray) -> "NoiseProfile":
        """Mean absolute residuals in bins of equal count, shrunk to a common level.

        The James-Stein factor leaves the profile nearly flat unless the bins really differ.
        """
        size = np.abs(residuals) + 0.05 * np.mean(np.abs(residuals)) + 1e-12
        bins = np.array_split(np.argsort(fitted), np.clip(len(size) // 60, 1, 10))
        means = np.array([size[rows].mean() for rows in bins])
        sampling = sum(size[rows].var() / len(rows) / size[rows].mean() ** 2 for rows in bins)
        contrast = np.log(means) - np.log(means).mean()
        trust = max(0.0, 1 - sampling / max(contrast @ contrast, 1e-12))
        knots = np.array([fitted[rows].mean() for rows in bins])
        shape = cls(knots, np.exp(trust * contrast))
        scale = np.sqrt(np.mean((residuals / shape(fitted)) ** 2))
        return cls(knots, shape.levels * max(scale, 1e-12))

    def __call__(self, fitted: np.ndarray) -> np.ndarray:
        return np.interp(fitted, self.knots, self.levels)
