"""One robust fit."""

import functools
from typing import Any

import jax
import numpy as np

from calming.precision import float64
from calming.solvers.hessian_free import maximise_hessian_free
from calming.solvers.newton import Rules
from calming.solvers.second_order import Derivatives, search_on_host
from calming.solvers.solution import Objective, Solution, Status

MOST_FOR_HESSIAN = 1000
"""The largest p for which a Hessian is formed."""
_NEWTON_STEPS = 200
_RESCALINGS = 8


def rules_for(
    origin: Any, noise: float, bounds: tuple[Any, Any] | None, tolerance: float, most_steps: int
) -> Rules:
    """The solvers' common arguments, checked. The origin is moved inside the bounds."""
    origin = np.asarray(origin, dtype=float)
    if origin.ndim != 1 or not origin.size:
        raise ValueError(f"the parameter must be a vector, not an array of shape {origin.shape}")
    if not 0 < noise < np.inf:
        raise ValueError(f"noise must be positive and finite, not {noise}")
    lower, upper = (
        np.full(origin.shape, bound, dtype=float)
        for bound in ((-np.inf, np.inf) if bounds is None else bounds)
    )
    if not (lower <= upper).all():
        raise ValueError(f"each lower bound must be at most its upper bound: {lower} and {upper}")
    return Rules(np.clip(origin, lower, upper), lower, upper, float(noise), tolerance, most_steps)


def _newton(derivatives: Derivatives, start: np.ndarray, rules: Rules) -> Solution:
    estimate, value, error, status = search_on_host(derivatives, start[None], rules)
    return Solution(estimate[0], float(value[0]), float(error[0]), Status(status[0]))


def _scipy_stage(
    derivatives: Derivatives, start: np.ndarray, rules: Rules
) -> tuple[np.ndarray, bool]:
    """Some steps of SciPy's, in units of the curvature at `start`, and whether they sufficed."""
    from scipy.optimize import Bounds, minimize

    expand = derivatives.of_row(0)
    first = expand(start)
    root = np.sqrt(abs(first.information.diagonal()))
    unit = np.where(root > 0, rules.noise / root, np.where(start == 0, 1, abs(start)))
    wall = 1 + (abs(first.value) - first.value) / rules.noise**2

    def place(offset: np.ndarray) -> np.ndarray:
        return np.clip(start + unit * offset, rules.lower, rules.upper)

    @functools.lru_cache(maxsize=2)
    def loss(offset: tuple[float, ...]) -> tuple[float, np.ndarray, np.ndarray]:
        value, slope, information = expand(place(np.array(offset)))
        scaled = unit / rules.noise
        parts = (
            -value / rules.noise**2,
            -slope * scaled / rules.noise,
            scaled * information * scaled[:, None],
        )
        # SciPy backs away from a high value, and gives up on one that is not finite.
        usable = all((abs(part) < 1e100).all() for part in parts)
        return parts if usable else (wall, 0 * start, np.eye(len(start)))

    method: dict[str, Any]
    if np.isfinite([rules.lower, rules.upper]).any():
        box = Bounds((rules.lower - start) / unit, (rules.upper - start) / unit)
        method = {"method": "L-BFGS-B", "bounds": box, "options": {"maxiter": 100, "gtol": 1e-3}}
    else:
        options = {"maxiter": 50, "gtol": 1e-3, "max_trust_radius": np.inf}
        method = {
            "method": "trust-exact",
            "hess": lambda at: loss(tuple(at))[2],
            "options": options,
        }
    found = minimize(lambda at: loss(tuple(at))[:2], 0 * start, jac=True, **method)
    return place(found.x), found.success or not found.x.any()


@float64
def maximise(
    objective: Objective,
    start: Any,
    y: Any,
    shared: Any,
    *,
    noise: float = 1.0,
    bounds: tuple[Any, Any] | None = None,
) -> Solution:
    """A local maximum of L(θ, y, shared), to rounding level, whatever the units of θ.

    Newton's method decides the status. Where it finds no maximum from `start`, SciPy's trust
    region takes another way from there, and Newton's method finishes that too. Only a strict
    maximum has `CONVERGED`: on a saddle or a flat ridge the fit has `STALLED`. It may lie
    on a kink, if L has curvature on both sides.

    A standard error is `noise`·F^(−1/2). `bounds` are the lower and the upper ones.
    """
    rules = rules_for(start, noise, bounds, 0.0, _NEWTON_STEPS)
    p = len(rules.origin)
    if p > MOST_FOR_HESSIAN:
        return maximise_hessian_free(objective, y, shared, rules)
    ys = jax.tree.map(lambda leaf: np.asarray(leaf)[None], y)
    derivatives = Derivatives(objective, p, ys, shared)
    direct = _newton(derivatives, rules.origin, rules)
    if direct.status in (Status.CONVERGED, Status.NOT_FINITE):
        return direct

    theta = rules.origin
    for _ in range(_RESCALINGS):
        with np.errstate(all="ignore"):
            theta, arrived = _scipy_stage(derivatives, theta, rules)
        if arrived:
            break
    second = _newton(derivatives, theta, rules)
    lead = (second.value - direct.value) / noise**2
    # Between equals, a verdict beats a stall. A fit that ran off is overruled only from above.
    decides = direct.status == Status.STALLED and second.status != Status.STALLED
    return second if lead > 1e-6 or (decides and lead > -1e-6) else direct
