"""A maximum on a kink of L, as a broken stick's is when it breaks at a data point.

No gradient vanishes there, but a weighted mean of those on either side does. This is a proximal
bundle method: a step maximises the lowest of the tangent planes met so far, less the quadratic
form of the information.
"""

from collections.abc import Callable

import numpy as np

from calming.solvers.newton import Local, Rules
from calming.solvers.solution import Solution, Status

_STEPS = 60
_AIM, _ACCEPTED = 1e-6, 1e-4
"""In standard errors. The second serves where rounding keeps a fit from the first."""
_SHARP = 100
"""Slopes that differ by this many times what the information explains lie across a kink."""
_FLAT = 1e-12


def _step(
    slopes: np.ndarray, gaps: np.ndarray, walls: np.ndarray, room: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The d that maximises min(gaps + slopes·d) − ‖d‖²/2 with walls·d ≥ −room; the planes' weights.

    For a minimum t well below 1 this is the shortest (d, 1 − t) under linear inequalities, which
    Lawson and Hanson reduce to non-negative least squares.
    """
    from scipy.optimize import nnls

    planes = np.column_stack([slopes, np.ones(len(gaps)), 1 - gaps])
    system = np.vstack([planes, np.column_stack([walls, 0 * room, -room])]).T
    dual = nnls(system, np.eye(len(system))[-1], maxiter=100 * system.shape[1])[0]
    weights, image = dual[: len(gaps)], system @ dual
    return image[:-2] / (1 - image[-1]), weights / weights.sum()


@np.errstate(all="ignore")
def climb_kink(
    expand: Callable[[np.ndarray], Local], theta: np.ndarray, rules: Rules
) -> Solution | None:
    """Go on from where a smooth method has stalled. None if that leads nowhere.

    Only a strict maximum on a kink has `CONVERGED`. A smooth one is left for that method to judge.
    """
    here = expand(theta)
    scale = np.sqrt(abs(here.information.diagonal()))
    scaled = here.information / scale / scale[:, None]
    if not np.isfinite(here.value + here.slope.sum() + scaled.sum()):
        return None
    spectrum, axes = np.linalg.eigh(scaled)
    if abs(spectrum).min() < _FLAT:
        return None
    # Steps are in standard errors: θ moves by basis·d.
    basis = rules.noise * axes / np.sqrt(abs(spectrum)) / scale[:, None]
    inverse, lengths = np.linalg.inv(basis), np.hypot.reduce(basis, axis=1)
    walls, variance = np.vstack([basis, -basis]) / np.tile(lengths, 2)[:, None], rules.noise**2
    places, met = [theta], [here]
    for _ in range(_STEPS):
        offsets = (theta - np.array(places)) @ inverse.T
        slopes = np.array([each.slope for each in met]) @ basis / variance
        gaps = (np.array([each.value for each in met]) - here.value) / variance
        gaps += np.vecdot(slopes, offsets)
        # L need not be concave, so a plane from afar must not pass for one that touches here.
        gaps = np.maximum(abs(gaps), np.vecdot(offsets, offsets) / 4)
        room = np.append(theta - rules.lower, rules.upper - theta) / np.tile(lengths, 2)
        step, weights = _step(slopes, gaps, walls[room < 10], room[room < 10])
        error = float(np.sqrt(step @ step + weights @ gaps))
        if error <= _AIM:
            break
        trial = theta + basis @ step
        trial = np.where(trial < rules.lower + _FLAT * lengths, rules.lower, trial)
        trial = np.where(trial > rules.upper - _FLAT * lengths, rules.upper, trial)
        there = expand(trial)
        if not np.isfinite(there.value + there.slope.sum() + there.information.sum()):
            break
        places.append(trial)
        met.append(there)
        if there.value > here.value:
            theta, here = trial, there
    if not error <= _ACCEPTED:
        return None
    reached = Solution(theta, float(here.value), error, Status.STALLED)
    jumps = (slopes - weights @ slopes) * np.sqrt(weights)[:, None]
    if np.linalg.norm(jumps) < _SHARP * max(error, _AIM):
        return reached if here.value - met[0].value > _ACCEPTED**2 * variance else None
    sides = np.array([each.information for each in met[: len(weights)]])[weights > 0]
    sides = basis.T @ sides @ basis / variance
    # The information leaps where a mean reaches the end of its range, and gives no standard errors.
    if (abs(np.log(abs(np.linalg.eigvalsh(sides)))) > np.log(_SHARP**2)).any():
        return None
    # Across a kink or a bound L falls in any case. Along them it has to curve down.
    across = np.vstack([jumps / np.linalg.norm(jumps), walls[room < _AIM]])
    curvature = np.tensordot(weights[weights > 0], sides, 1) + _SHARP**2 * across.T @ across
    strict = np.linalg.eigvalsh(curvature)[0] > 0
    return reached._replace(status=Status.CONVERGED) if strict else reached
