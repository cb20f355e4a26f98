"""Removal of inputs by test, and of neurons by evidence."""

from dataclasses import replace

import numpy as np

from calming.inference.network_evidence import PINNED, NetworkFit, fit_network
from calming.inference.network_rows import Sample
from calming.inference.network_scores import REFIT_STEPS, drop_input
from calming.precision import float64


def prune_inputs(fit: NetworkFit, sample: Sample, level: float) -> tuple[NetworkFit, np.ndarray]:
    """Backward elimination: the reduced fit, and which inputs it keeps.

    Each input is tested again after the others have gone, so that one of two copies survives.
    """
    columns = range(sample.inputs.shape[1])
    pvalues = np.array([drop_input(fit, sample, column)[0] for column in columns])
    support = np.ones(len(pvalues), dtype=bool)
    for column in np.argsort(-pvalues)[: np.sum(pvalues > level)]:
        pvalue, refit = drop_input(fit, sample, column)
        if pvalue > level:
            fit, sample, support[column] = refit, sample.without(column), False
    return fit, support


def prune_neurons(fit: NetworkFit, sample: Sample) -> NetworkFit:
    """Remove the most redundant neuron and refit, again and again; keep the smallest good fit.

    Its log evidence is within 3 of the highest on the way, or within 0.01 a row if that is more.
    Until the end a removed neuron is only pinned at zero, as every new shape is compiled afresh.
    """
    allowance = max(3.0, 0.01 * len(sample.response))
    alive = [np.ones(width, dtype=bool) for width in fit.model.network.widths]
    highest, refit, fewer = fit.log_evidence, fit, alive
    while any(layer.sum() > 1 for layer in fewer) and refit.log_evidence > highest - 20 * allowance:
        theta, fewer = _merge_most_redundant(refit, sample, fewer)
        kept = _kept_weights(fit, fewer)
        ridge = np.where(kept, refit.ridge, PINNED)
        refit = fit_network(fit.model, sample, theta * kept, ridge, REFIT_STEPS)
        highest = max(highest, refit.log_evidence)
        if refit.log_evidence >= highest - allowance:
            fit, alive = refit, fewer
    kept = _kept_weights(fit, alive)
    network = replace(fit.model.network, widths=tuple(int(layer.sum()) for layer in alive))
    model = fit.model._replace(network=network)
    return fit_network(model, sample, fit.theta[kept], fit.ridge[kept], 0)


@float64
def _merge_most_redundant(
    fit: NetworkFit, sample: Sample, alive: list[np.ndarray]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Hand one neuron's work to the rest of its layer, by regressing its feature on theirs."""
    network, theta = fit.model.network, fit.theta.copy()
    matrices, beta = network.split(theta)
    outgoing = [*matrices[1:], beta[None]]
    candidates = []
    for k, features in enumerate(network.forward(theta, sample.inputs.T)):
        if alive[k].sum() == 1:
            continue
        neurons = np.append(np.flatnonzero(alive[k]), len(alive[k]))
        design = np.vstack([features, np.ones(len(sample.response))])[neurons]
        gram = design @ design.T
        precision = np.linalg.inv(gram + 1e-10 * np.trace(gram) * np.eye(len(gram)))
        loss = np.sum(outgoing[k][:, neurons] ** 2, axis=0) / precision.diagonal()
        m = np.argmin(loss[:-1])
        candidates.append((loss[m], k, neurons, m, precision[m] / precision[m, m]))
    _, k, neurons, m, coefficients = min(candidates, key=lambda candidate: candidate[0])
    outgoing[k][:, neurons] -= np.outer(outgoing[k][:, neurons[m]], coefficients)
    fewer = [layer.copy() for layer in alive]
    fewer[k][neurons[m]] = False
    return theta, fewer


def _kept_weights(fit: NetworkFit, alive: list[np.ndarray]) -> np.ndarray:
    """Which weights join two living neurons."""
    network = fit.model.network
    sources = [np.append(layer, True) for layer in [np.ones(network.inputs, bool), *alive]]
    matrices = [np.outer(layer, below) for layer, below in zip(alive, sources, strict=False)]
    return network.join(matrices, sources[-1]).astype(bool)
