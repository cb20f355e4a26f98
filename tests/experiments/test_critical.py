import itertools

import numpy as np
import pytest
from scipy import optimize, special

from calming.experiments.critical import ContingencyTable, Decay, Logistic, Paraboloid
from calming.precision import float64


def minimum(function, start):
    return optimize.minimize(function, start, method="BFGS", jac="3-point", options={"gtol": 1e-9})


def glm_errors(design, y, cumulant, mean, variance, truth):
    """The three errors of a GLM, by a general optimiser on the rows themselves."""

    def loss(v):
        return cumulant(design @ v).sum() - y @ design @ v

    full = minimum(loss, truth)
    held = minimum(lambda eta: loss(np.append(truth[0], eta)), truth[1:])
    information = design.T * variance @ design
    leading = np.linalg.solve(information, design.T @ (y - mean))
    remainder, deviation = full.x - truth - leading, np.linalg.inv(information)[0, 0] ** 0.5
    return [
        np.sqrt(remainder @ information @ remainder / len(truth)),
        abs(remainder[0]) / deviation,
        abs(2 * (held.fun - full.fun) - (leading[0] / deviation) ** 2),
    ]


def test_the_table_is_a_poisson_regression():
    n, design = 80, np.array([(1, *z) for z in itertools.product([-1, 1], repeat=4)], float)
    rate = n / len(design)
    y = np.random.default_rng(0).poisson(rate, len(design))
    expected = glm_errors(design, y, lambda t: rate * np.exp(t), rate, rate, np.zeros(5))
    found = ContingencyTable(dimension=5, sizes=(n, 2 * n)).errors(n, (y @ design)[None])
    np.testing.assert_allclose(np.ravel(found[:3]), expected, atol=1e-5)


def test_the_table_draws_scores_of_variance_n():
    drawn = ContingencyTable(dimension=3, sizes=(50, 60)).draw(50, np.random.default_rng(0), 40_000)
    np.testing.assert_allclose(np.cov(drawn.T), 50 * np.eye(3), atol=1.5)


def test_a_table_without_an_estimate_counts_as_an_infinite_error():
    model = ContingencyTable(dimension=3, sizes=(2, 4))
    fits = model.fit({"statistic": np.array([[[2, 2, 0], [0, 0, 0]]])})
    assert all(np.isinf(errors).all() for errors in fits.values())


@float64
def test_logistic_errors():
    cell = Logistic(dimension=3, sizes=(240, 480))
    glm = cell.models[240].model
    y = glm.draw(np.random.default_rng(1), 1)
    expected = glm_errors(
        glm.design,
        y[0],
        lambda t: -20 * special.log_expit(-t),
        20 * glm.mean,
        20 * glm.mean * (1 - glm.mean),
        np.array([0.0, 1, 0]),
    )
    np.testing.assert_allclose(np.ravel(cell.errors(240, glm.score(y))[:3]), expected, atol=1e-5)


@pytest.mark.parametrize("n", [2, 30, 10_000])
def test_the_paraboloid_is_least_squares(n):
    noise = np.array([1.9, 0.3, -1.2, 0.8])

    def residuals(theta):
        return noise - n**0.5 * np.append(theta[0] + theta[1:] @ theta[1:] / 2, theta[1:])

    full = optimize.least_squares(residuals, np.zeros(4), gtol=1e-14)
    held = optimize.least_squares(lambda t: residuals(np.append(0, t)), np.zeros(3), ftol=1e-14)
    remainder = n**0.5 * full.x - noise
    expected = [np.linalg.norm(remainder) / 2, abs(remainder[0]), abs(2 * held.cost - 1.9**2)]
    statistic = np.array([[noise[0], np.linalg.norm(noise[1:])]])
    found = Paraboloid(dimension=4, sizes=(1, 2)).errors(n, statistic)
    np.testing.assert_allclose(np.ravel(found[:3]), expected, atol=1e-5)


@float64
def test_the_errors_of_a_curve_fall_like_one_over_root_n():
    cell = Decay(dimension=4, points=16, sizes=(16_000, 1_600_000))
    noise = cell.draw(16_000, np.random.default_rng(0), 20)
    fits = cell.fit({"statistic": np.stack([noise, noise], axis=1)})
    for name in ("full", "coordinate", "wilks"):
        assert np.median(fits[name][:, 0] / fits[name][:, 1]) == pytest.approx(10, rel=0.05)
