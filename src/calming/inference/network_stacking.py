"""A guard for tables with few rows to an input, on which a network can fit the noise.

Laplace's approximation fails there, so neither the evidence nor the linearised leave-one-out error
can tell. Cross-validation can.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from calming.inference.network_ensemble import Ensemble, Member, Stack
from calming.inference.network_evidence import (
    PINNED,
    NetworkFit,
    fit_from_scratch,
    fit_network,
    random_start,
)
from calming.inference.network_rows import Model, Sample

_ROWS_TO_A_DIMENSION = 4
_FOLDS = 5


def _plain_fits(
    model: Model, sample: Sample, steps: int, rng: np.random.Generator
) -> list[NetworkFit]:
    """One neuron, which is nearly a linear regression, and a constant."""
    model = model._replace(network=replace(model.network, widths=(1,)))
    theta, ridge = random_start(model.network, rng)
    theta[:-1], ridge[:-1] = 0, PINNED
    theta[-1] = np.average(sample.response, weights=sample.weight**2)
    return [
        fit_from_scratch(model, sample, steps, rng),
        fit_network(model, sample, theta, ridge, 0),
    ]


def stacked(ensemble: Ensemble, steps: int, rng: np.random.Generator) -> Ensemble:
    """If the networks spend many degrees of freedom, their best average with the plain fits."""
    training, members, (scaling, best) = ensemble.training, ensemble.members, ensemble.best
    sample, n = training.sample(scaling), len(training.response)
    if _ROWS_TO_A_DIMENSION * ensemble.effective_dimension < n:
        return ensemble
    errors = np.empty((n, 3))
    for held in np.array_split(rng.permutation(n), min(_FOLDS, n)):
        rest = Sample(*(np.delete(column, held, axis=0) for column in sample))
        fits = [fit_from_scratch(member.fit.model, rest, steps, rng) for member in members[::2]]
        fits += _plain_fits(best.model, rest, steps, rng)
        each = sample.response[held] - [fit.predict(sample.inputs[held]) for fit in fits]
        errors[held] = np.column_stack([each[:-2].mean(axis=0), *each[-2:]])
    squares = np.sum(errors**2, axis=0)
    # The folds understate the networks, so a clear winner is not diluted.
    if 2 * squares[0] < squares[1:].min():
        return ensemble
    # Up to a factor, these shares minimise the error of the average among all that sum to 1.
    shares = nnls(np.vstack([errors / np.sqrt(n), np.ones(3)]), np.eye(1, n + 1, n)[0])[0]
    shares /= shares.sum()
    by_member = np.append(np.full(len(members), shares[0] / len(members)), shares[1:])
    plain = [Member(scaling, fit) for fit in _plain_fits(best.model, sample, steps, rng)]
    return Ensemble(training, members + plain, Stack(by_member, errors @ shares))
