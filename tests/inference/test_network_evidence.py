import numpy as np
import pytest
from scipy import stats

from calming.inference.network_evidence import fit_from_scratch, fit_network, ridge_groups
from calming.inference.network_rows import Model, Sample
from calming.inference.network_scores import drop_input, score_pvalues
from calming.models.network import Network
from calming.solvers.gauss_newton import gauss_newton

MODEL = Model(Network(3, (8,), bias=True), None)


def draw(rng, n=120):
    inputs = rng.normal(size=(n, 3))
    inputs[:, 2] = 0.7 * (inputs[:, 0] + inputs[:, 2])
    noise = 0.2 * np.exp(0.3 * inputs[:, 1]) * rng.normal(size=n)
    return Sample(inputs, np.tanh(2 * inputs[:, 0]) + 0.5 * inputs[:, 1] + noise, np.ones(n))


@pytest.fixture(scope="module")
def case():
    """A converged fit, and the linear model that agrees with it to first order."""
    rng = np.random.default_rng(0)
    sample = draw(rng)._replace(weight=rng.uniform(0.7, 1.4, 120))
    rough = fit_from_scratch(MODEL, sample, 40, rng)
    problem = MODEL.fit_term(sample)
    theta = gauss_newton(problem, rough.theta, rough.ridge, max_steps=2000).estimate
    fit = fit_network(MODEL, sample, theta, rough.ridge, 0)
    [(outputs, design)] = MODEL.outputs(sample.inputs).jacobians(theta)
    return fit, sample, design, sample.response - outputs + design @ theta


def test_the_evidence_is_the_marginal_likelihood_of_the_linearised_model(case):
    fit, sample, design, response = case
    covariance = fit.variance * (np.diag(2 / sample.weight**2) + design / fit.ridge @ design.T)
    density = stats.multivariate_normal(
        cov=stats.Covariance.from_cholesky(np.linalg.cholesky(covariance))
    )
    # The estimate of σ² spends one degree of freedom on the intercept.
    assert fit.log_evidence == pytest.approx(density.logpdf(response) - 0.5, abs=1e-4)


def test_leverages_give_the_leave_one_out_residuals_and_the_effective_dimension(case):
    fit, sample, design, response = case
    leverage = fit.leverage(sample)
    assert leverage.sum() == pytest.approx(fit.determined.sum())
    for i in range(5):
        weighted = design.T * sample.weight**2 / 2 * (np.arange(len(design)) != i)
        theta = np.linalg.solve(weighted @ design + np.diag(fit.ridge), weighted @ response)
        shortcut = (response[i] - design[i] @ fit.theta) / (1 - leverage[i])
        assert shortcut == pytest.approx(response[i] - design[i] @ theta, abs=1e-5)


def test_the_idle_input_gets_the_largest_ridge(case):
    ridges = MODEL.network.split(case[0].ridge)[0][0][0]
    assert ridges[2] > max(ridges[:2])


def test_each_input_and_each_layer_has_its_own_group():
    groups = ridge_groups(Network(2, (2, 1), bias=True))
    assert groups.tolist() == [0, 1, 2, 0, 1, 2, 3, 3, 4, 5, 6]


def test_the_error_rates_of_the_score_tests():
    rng, pvalues = np.random.default_rng(1), []
    for _ in range(100):
        sample = draw(rng)
        fit = fit_from_scratch(MODEL, sample, 24, rng)
        [unrelated] = score_pvalues(fit, sample, [rng.normal(size=(120, 3))])
        pvalues.append([unrelated, drop_input(fit, sample, 2)[0], drop_input(fit, sample, 1)[0]])
    unrelated, idle, active = np.transpose(pvalues)
    assert stats.kstest(unrelated, "uniform").pvalue > 0.01
    assert np.sum(idle < 0.05) <= stats.binom.ppf(0.99, 100, 0.05)
    assert np.all(active < 0.05)
