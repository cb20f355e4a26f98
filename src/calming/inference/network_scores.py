"""Score tests on a fitted network: is anything left in the residuals that an input explains?

A Wald test of a network's weights fails where it is needed: under the null hypothesis the weights
are not identified, and their ridge was chosen from the same data. A score test needs only the fit
under the null hypothesis and fixed directions Φ. By the Fisher expansion the score Φᵀr is linear in
the noise, with Φ replaced by the part Φ − J(JᵀJ + Λ)⁻¹JᵀΦ that the fit cannot absorb.
"""

import numpy as np
from scipy import linalg, stats

from calming.inference.network_evidence import NetworkFit, fit_network
from calming.inference.network_rows import Sample

DIRECTIONS = ("trend", "shape", "interaction")
REFIT_STEPS = 12
_COSINES = 6


def directions(inputs: np.ndarray, column: int) -> list[np.ndarray]:
    """For one input: its rank, cosines of its rank, and its products with the other inputs."""
    rank = (stats.rankdata(inputs[:, column]) - 0.5) / len(inputs)
    centred = rank[:, None] - 0.5
    return [
        centred,
        np.cos(np.pi * np.outer(rank, np.arange(2, 2 + _COSINES))),
        centred * np.tanh(np.delete(inputs, column, axis=1)),
    ]


def score_pvalues(fit: NetworkFit, sample: Sample, families: list[np.ndarray]) -> np.ndarray:
    """A p-value for each family of directions, robust to unequal noise levels."""
    bases = [_basis(family) for family in families]
    columns = np.hstack(bases) * sample.weight[:, None]
    problem = fit.model.fit_term(sample)

    overlap, first = np.zeros((len(fit.theta), columns.shape[1])), 0
    for residual, jacobian in problem.jacobians(fit.theta):
        overlap += jacobian.T @ columns[first : first + len(residual)]
        first += len(residual)
    absorbed = fit.root.T @ (fit.root @ overlap)
    free = columns - np.vstack([rows @ absorbed for _, rows in problem.jacobians(fit.theta)])

    # The ridge's terms: it shifts the score by a known amount, and its bias adds to the variance.
    residuals = problem.residuals(fit.theta)
    score = free.T @ residuals - absorbed.T @ (fit.ridge * fit.theta)
    noise = free * (residuals / np.sqrt(1 - fit.leverage(sample)))[:, None]
    variance = noise.T @ noise + fit.variance * (absorbed.T * fit.ridge) @ absorbed

    sizes = [basis.shape[1] for basis in bases]
    parts = np.split(np.arange(len(score)), np.cumsum(sizes)[:-1])
    return np.array([_chi_squared(score[part], variance[np.ix_(part, part)]) for part in parts])


def _basis(family: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span the centred family. There are none for a constant input."""
    left, singular, _ = np.linalg.svd(family - family.mean(axis=0), full_matrices=False)
    return left[:, singular > 1e-8 * np.sqrt(len(family))]


def _chi_squared(score: np.ndarray, variance: np.ndarray) -> float:
    if not len(score):
        return 1.0
    return stats.chi2.sf(score @ linalg.pinvh(variance) @ score, len(score))


def bonferroni(pvalues: np.ndarray) -> float:
    return min(1.0, float(np.size(pvalues) * np.min(pvalues)))


def lack_of_fit(fit: NetworkFit, sample: Sample, inputs: np.ndarray) -> np.ndarray:
    """P-values with a row for each column of `inputs`, and a column for each of `DIRECTIONS`."""
    columns = range(inputs.shape[1])
    return np.array([score_pvalues(fit, sample, directions(inputs, j)) for j in columns])


def drop_input(fit: NetworkFit, sample: Sample, column: int) -> tuple[float, NetworkFit]:
    """The p-value of "the mean does not depend on this input", and the fit without it."""
    reduced = sample.without(column)
    refit = fit_network(fit.model, reduced, fit.theta, fit.ridge, REFIT_STEPS)
    return bonferroni(score_pvalues(refit, reduced, directions(sample.inputs, column))), refit
