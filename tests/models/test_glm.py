import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

from calming.experiments.glm import Glm
from calming.models import noise, penalties
from calming.precision import float64

COEFFICIENTS = (-0.5, 0.8, -0.4)
FAMILIES = {
    "gaussian": sm.families.Gaussian(),
    "bernoulli": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
}


@pytest.mark.parametrize("family", FAMILIES)
@float64
def test_refits_from_the_score_match_statsmodels_on_the_data(family):
    experiment = Glm(n=500, rows=25, family=family, coefficients=COEFFICIENTS, misfit=0.2)
    model = experiment.model
    sums = model.draw(np.random.default_rng(0), 5)
    fits = experiment.fit({"score": model.score(sums)})
    for total, estimate in zip(sums, fits["estimate"], strict=True):
        weights = np.full(25, model.repeats)
        peer = sm.GLM(total / model.repeats, model.design, FAMILIES[family], var_weights=weights)
        result = peer.fit(tol=1e-13, scale=1.0)
        assert np.abs((estimate - result.params) / result.bse).max() < 1e-5


@float64
def test_log_density_refit_matches_a_direct_maximisation():
    experiment = Glm(n=300, rows=16, family="log-density", design="cosine", coefficients=(0.5, 0.2))
    model = experiment.model
    counts = model.draw(np.random.default_rng(1), 1)
    estimate = experiment.fit({"score": model.score(counts)})["estimate"][0]

    def moments(v):
        return (counts[0] - 300 * special.softmax(model.design @ v)) @ model.design

    np.testing.assert_allclose(estimate, optimize.root(moments, [0, 0], tol=1e-13).x, atol=1e-8)


@pytest.mark.parametrize(
    "settings",
    [
        {"family": "bernoulli"},
        {"family": "poisson", "misfit": 0.3},
        {"family": "log-density"},
        {"family": "gaussian", "law": "bounded", "spread": 4},
        {"family": "gaussian", "design": "diabetes", "n": 442, "law": "subexponential"},
    ],
)
def test_scores_have_mean_zero_and_the_stated_covariance(settings):
    experiment = Glm(**{"n": 100, "coefficients": COEFFICIENTS} | settings)
    scores = experiment.generate(np.random.default_rng(2), 20_000)["score"]
    white = np.linalg.solve(np.linalg.cholesky(experiment.score_covariance), scores.T)
    np.testing.assert_allclose(white @ white.T / 20_000, np.eye(3), atol=0.05)
    np.testing.assert_allclose(white.mean(axis=1), 0, atol=0.03)


@float64
def test_enumeration_has_binomial_probabilities_and_names_outcomes_without_a_maximiser():
    experiment = Glm(n=12, family="bernoulli", design="groups", coefficients=(special.logit(0.25),))
    outcomes = experiment.outcomes()
    fits = experiment.fit(outcomes)
    np.testing.assert_allclose(outcomes["probability"], stats.binom.pmf(range(13), 12, 0.25))
    assert fits["status"].tolist() == [1] + [0] * 11 + [1]
    np.testing.assert_allclose(
        fits["estimate"][1:-1, 0], special.logit(np.arange(1, 12) / 12), atol=1e-8
    )


@pytest.mark.parametrize(
    ("law", "skewness"), [("gaussian", 0), ("bounded", 0), ("subexponential", 1)]
)
def test_noise_is_a_standardised_sum(law, skewness):
    errors = noise.draw(law, np.random.default_rng(3), (200_000,), repeats=4)
    np.testing.assert_allclose(
        [errors.mean(), errors.var(), stats.skew(errors)], [0, 1, skewness], atol=0.03
    )


@float64
def test_penalties_have_their_closed_forms():
    v = np.array([0.3, -1.2, 2.0, 0.5])
    assert float(penalties.ridge(4, 3.0)(v)) == pytest.approx(1.5 * v @ v)
    assert float(penalties.roughness(4, 2.0)(v)) == pytest.approx((np.diff(v, 2) ** 2).sum())
    assert float(penalties.projection(4, 2.0, keep=3)(v)) == pytest.approx(0.25)
    assert float(penalties.log_cosh(4, 2.0, 0.1)(v)) == pytest.approx(
        0.2 * np.log(np.cosh(10 * v)).sum()
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"n": 101}, "n: must be a multiple"), ({"target": 3}, "target"), ({"law": "bounded"}, "law")],
)
def test_inconsistent_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        Glm(**{"n": 100, "family": "poisson", "coefficients": COEFFICIENTS} | settings)
