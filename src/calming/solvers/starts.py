"""Where a replicate starts: at its forecast, or at the centre."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from calming.solvers.forecast import Forecast
from calming.solvers.newton import Rules
from calming.solvers.secant import Factor, dot


class Start(NamedTuple):
    """Points and what is known of them. The last axis runs over replicates.

    `promise` is the value of L that a forecast implies, and `size` its distance from the origin in
    standard errors. `root` is one of the inverse curvature there, and None if F is an operator.
    Steps from there are taken to shrink by no less a factor than `rate`, whatever is seen of them:
    fast progress in one direction can hide that another is flat.
    """

    theta: Any
    promise: Any
    size: Any
    rate: Any
    root: Any


def nudge(factor: Factor, rules: Rules) -> np.ndarray:
    """A hundredth of a standard error from the centre, away from the nearer bounds.

    Without it steps would keep any symmetry of the data, and could end on a saddle.
    """
    centre = rules.origin
    sizes = np.random.default_rng(0).uniform(0.5, 1, len(centre)) * rules.noise / 100
    sizes /= np.sqrt(len(centre) * factor.information.diagonal())
    return np.where(rules.upper - centre < centre - rules.lower, -sizes, sizes)


def at_centre(centre: Any, factor: Any) -> Start:
    """One start, which stands for all."""
    root = factor.root[..., None] if isinstance(factor, Factor) else None
    return Start(centre[:, None], np.nan, np.inf, 0.1, root)


class Forecasts(NamedTuple):
    """The starts of a block and then the centre's, as columns. Their `root` is still features.

    A lane makes its own root from those: that is faster than moving a matrix for each replicate.
    """

    table: Start
    roots: Any

    def at(self, columns: Any) -> Start:
        """The centre's is the last."""
        start = Start(*(part.at[..., columns].get(mode="clip") for part in self.table))
        return start._replace(root=self.roots @ start.root)


def at_forecasts(
    forecast: Forecast, centre: Start, nudge: Any, noise: Any, ys: Any, values: Any
) -> Forecasts:
    """`values` are those of L at the forecast's origin."""
    features = forecast.features(ys, values)
    theta, size = forecast.estimate(features)
    # Only a curvature far from F can be a saddle's, and a good forecast must not be spoilt.
    change = jnp.minimum(dot(forecast.sway[:, None] ** 2, features**2), 1)
    theta += nudge[:, None] * change
    table = Start(
        jnp.hstack([theta, centre.theta]),
        jnp.append(values + (noise * size) ** 2 / 2, centre.promise),
        jnp.append(size, centre.size),
        jnp.append(change**2, centre.rate),
        jnp.pad(features, (0, 1)).at[-1, -1].set(1),
    )
    return Forecasts(table, forecast.root)
