"""Exponents of power laws."""

from typing import Any, NamedTuple

import numpy as np


class Slope(NamedTuple):
    """An exponent with its 95% interval."""

    value: float
    lower: float
    upper: float


def log_slope(x: Any, y: Any, standard_error: Any = 0.0) -> Slope:
    """The least-squares slope of log y on log x, for independent estimates y.

    The interval is the wider of those from the estimates' standard errors and from the scatter
    about the line, which also holds any departure from a power law.
    """
    from scipy.special import ndtri, stdtrit

    y = np.asarray(y, dtype=float)
    log_x, log_y = np.log(np.asarray(x, dtype=float)), np.log(y)
    centred = log_x - log_x.mean()
    weights = centred / (centred @ centred)
    slope = float(weights @ log_y)
    half_width = ndtri(0.975) * np.linalg.norm(weights * np.asarray(standard_error) / y)
    if (freedom := y.size - 2) > 0:
        scatter = np.linalg.norm(log_y - log_y.mean() - slope * centred) / np.sqrt(freedom)
        half_width = max(half_width, stdtrit(freedom, 0.975) * scatter * np.linalg.norm(weights))
    return Slope(slope, float(slope - half_width), float(slope + half_width))
