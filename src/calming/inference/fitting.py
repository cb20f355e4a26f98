"""`calming.fit`: fit a formula or a JAX function to a user's data."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from calming.inference.families import BERNOULLI, GAUSSIAN
from calming.inference.likelihood import linearise, pinned
from calming.inference.notes import listing, warn
from calming.inference.observations import Columns
from calming.inference.optimum import NO_FREEDOM, Optimum
from calming.inference.result import Fit
from calming.inference.specification import Specification, specify
from calming.models import smoothers
from calming.precision import float64
from calming.solvers.compressed import Point
from calming.solvers.least_squares import least_squares
from calming.solvers.solution import Status


@float64
def fit(
    model: str | Callable[[Any, Any], Any],
    data: Any,
    start: Mapping[str, Any],
    *,
    response: Any = None,
    sigma: Any = None,
    absolute_sigma: bool = False,
    bounds: Mapping[str, tuple[Any, Any]] | None = None,
    family: str = "gaussian",
    penalty: Any = None,
    smoother: Any = None,
) -> Fit:
    """Fit the mean of a response by (penalised) maximum likelihood.

    Args:
        model: a formula such as "y ~ a*exp(-b*x)", or a JAX function f(params, data).
        data: a DataFrame or a mapping of columns. Rows with a missing value are dropped.
        start: a starting value for each parameter.
        response: the column or array to fit where no formula names it; "y" by default.
        sigma: the responses' standard deviations, as a number, an array or a column's name.
        absolute_sigma: whether `sigma` is known, rather than known up to a factor.
        bounds: (lower, upper) by parameter, with None for no bound.
        family: "gaussian", "bernoulli" or "poisson". The model is the mean in each.
        penalty: what to subtract from the log-likelihood. A weight w, or weights by parameter,
            for the ridge ½wθ²; a term from `calming.models.penalties`; or a function of `params`.
        smoother: the q × n matrix S of Section 4.2.1, or "tangent" for the tangent space at a
            first fit.

    Bad input raises ValueError. A fit that fails is returned with `converged` false and NaN
    estimates, and says why in `message` and in a `FitWarning`.
    """
    columns = Columns(data)
    tangent = isinstance(smoother, str) and smoother == "tangent"
    if tangent and family != GAUSSIAN.name:
        raise ValueError(f"A smoother applies to the gaussian family, not to {family}.")
    specification = specify(
        model,
        columns,
        start,
        response=response,
        sigma=sigma,
        absolute_sigma=absolute_sigma,
        bounds=bounds,
        family=family,
        penalty=penalty,
        smoother=None if tangent else smoother,
    )
    outcome = least_squares(specification.problem, _starting_point(specification, columns))
    if tangent and outcome.status == Status.CONVERGED:
        likelihood, pilot = specification.likelihood, outcome.point.theta
        jacobian = np.asarray(linearise(pilot, likelihood)[0])
        likelihood = replace(likelihood, smoother=smoothers.tangent(likelihood.weigh(jacobian.T).T))
        specification = replace(specification, likelihood=likelihood, start=pilot)
        outcome = least_squares(specification.problem, _starting_point(specification, columns))

    optimum = Optimum(specification, outcome)
    if not optimum.converged and family != GAUSSIAN.name:
        optimum = _at_the_edge(optimum)
    message = "The fit converged."
    if not optimum.converged:
        message = _why_failed(optimum) + _advice_to_centre(specification)
    notes = (*([] if optimum.converged else [message]), *_cautions(optimum, columns))
    warn(notes)
    return Fit(optimum, message, notes)


def _starting_point(specification: Specification, columns: Columns) -> Point:
    problem = specification.problem
    start = problem.at(specification.start)
    if start.loss < np.inf:
        return start
    likelihood, remedy = specification.likelihood, "Choose another start."
    jacobian, mean = jax.device_get(linearise(start.theta, likelihood))
    deviance = np.asarray(likelihood.family.deviance(*jax.device_put((specification.y, mean))))
    if not np.isnan(deviance).any():
        # The model is defined but saturates, as a logistic does far out: a milder start will do.
        for shrink in 0.1 ** np.arange(1, 13):
            start = problem.at(problem.clip(shrink * specification.start))
            if start.loss < np.inf:
                return start
    for fine, fault in (
        (np.abs(mean) < 1e150, "the model is undefined or overflows"),
        (np.isfinite(deviance), f"the model's {likelihood.family.name} mean rules out the data"),
        (np.isfinite(jacobian).all(axis=1), "the model has no finite derivative"),
    ):
        marked = specification.kept.copy()
        marked[specification.kept] = ~fine
        columns.refuse(marked, f"At the start {fault}", remedy)
    raise ValueError(f"At the start the likelihood or the penalty is not finite. {remedy}")


def _at_the_edge(failed: Optimum) -> Optimum:
    """Fit again within the bounds that the range of the mean sets, if the fit stopped at one.

    A background rate cannot fall below 0, and stops there if the controls show no response.
    """
    specification, likelihood, theta = failed.specification, failed.likelihood, failed.theta.copy()
    lower, upper = specification.lower.copy(), specification.upper.copy()
    limit = failed.outcome.point.loss + 1
    for j, value in enumerate(failed.theta):
        for edge in (0.0, float(f"{value:.2g}")):
            trial = np.where(np.arange(len(theta)) == j, edge, theta)
            if not (lower[j] <= edge <= upper[j] and specification.problem.at(trial).loss < limit):
                continue
            jacobian, mean = jax.device_get(linearise(trial, likelihood))
            moving = np.asarray(pinned(likelihood.family, trial, jacobian, mean))
            if (rows := moving[:, j] & (moving.sum(axis=1) == 1)).any():
                inwards = (jacobian[:, j] * (1 - 2 * mean))[rows][0]
                (lower if inwards > 0 else upper)[j] = theta[j] = edge
                break
    if (lower == specification.lower).all() and (upper == specification.upper).all():
        return failed
    specification = replace(specification, lower=lower, upper=upper)
    outcome = least_squares(specification.problem, specification.problem.at(theta))
    return Optimum(specification, outcome) if outcome.status == Status.CONVERGED else failed


def _advice_to_centre(specification: Specification) -> str:
    """A sentence on the columns that lie far from 0 for their spread, if there are any."""
    far = [
        name
        for name, values in specification.likelihood.data.items()
        if values.size and 0 < 10 * np.ptp(values) < np.abs(values).min()
    ]
    if not far:
        return ""
    origin = np.median(specification.likelihood.data[far[0]])
    return (
        f" Values far from 0, as in {listing(far)}, can cause this through rounding or overflow:"
        f" try {far[0]} {'-' if origin > 0 else '+'} {abs(origin):.12g} in place of {far[0]}."
    )


def _why_failed(optimum: Optimum) -> str:
    specification, outcome = optimum.specification, optimum.outcome
    names = listing(specification.named(outcome.undetermined))
    if outcome.beyond is not None:
        values = listing(map("{} = {:.6g}".format, specification.names, outcome.beyond), 20)
        return (
            "No finite maximum likelihood estimate was found with the signs of this start. There is"
            f" one with other signs, at {values}, but the data do not clearly prefer it. Start"
            " there if those signs make sense. Otherwise confint() gives the limits on the start's"
            " side."
        )
    if outcome.status == Status.NO_FINITE_MAXIMISER:
        cause = "No finite maximum likelihood estimate was found from this start"
        if specification.likelihood.family is BERNOULLI:
            cause = "The data show separation, so there is no finite maximum likelihood estimate"
        return (
            f"{cause}: the fit only levels off, with no limit to {names} in sight."
            " There are no standard errors or Wald intervals, but confint() gives what limits the"
            " data set. A penalty, tighter bounds or a simpler model would give an estimate."
        )
    family = specification.likelihood.family
    if not names and np.min(family.variance(optimum.linearised[1])) < 1e-8:
        remedy = "Use a link that keeps it inside, or make that mean a parameter of its own."
        if negative := specification.named((optimum.theta < 0) & (specification.start >= 0)):
            remedy = f"Give {listing(negative)} a lower bound of 0 if that makes sense. {remedy}"
        return (
            "The fit failed: it stopped where the mean of some rows reaches the end of its range."
            f" {remedy}"
        )
    if names:
        return (
            f"The fit failed: it stopped where small changes of {names} have no effect, or none of"
            " their own. Start nearer the data's scale, and use a model that is smooth in them."
        )
    return (
        f"The fit failed: it stopped about {outcome.error:.2g} standard errors short of a maximum."
        " Try another start, and check that the model is smooth and defined near the answer."
    )


def _cautions(optimum: Optimum, columns: Columns) -> Iterator[str]:
    specification, outcome = optimum.specification, optimum.outcome
    if not specification.kept.all():
        yield f"Dropped {columns.rows(~specification.kept)}, for missing values."
    if not optimum.converged:
        return
    if outcome.rank < len(optimum.theta):
        names = specification.named(outcome.undetermined)
        verb = "are not separately" if len(names) > 1 else "is not"
        yield (
            f"The model has rank {outcome.rank} of {len(specification.names)}: {listing(names)}"
            f" {verb} identified. Other values fit equally well, and there is no finite standard"
            f" error.{_advice_to_centre(specification)}"
        )
    if specification.problem.bounded and (names := specification.named(optimum.on_bound)):
        yield f"The fit ends on a bound of {listing(names)}, so standard errors are only a guide."
    if not specification.known_noise and optimum.noise < 1e-14 * specification.problem.size:
        # Without noise, a parameter that has any effect is known to many digits.
        size = np.maximum(np.abs(optimum.theta), np.abs(specification.start))
        vague = optimum.stderr() > 0.01 * np.where(specification.start, size, size + 1)
        if names := specification.named(vague & ~outcome.undetermined):
            yield f"The fit is exact whatever the value of {listing(names)}, so ignore that value."
    if optimum.overdispersed:
        yield (
            f"The residuals vary {optimum.expansion.scatter / optimum.df:.3g} times as much as the"
            " stated variance allows, so standard errors and intervals are too narrow. Check the"
            " model, or use the sandwich method."
        )
    if optimum.noise_df <= NO_FREEDOM:
        yield "No degrees of freedom are left to estimate σ, so there are no standard errors."
