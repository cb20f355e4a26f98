"""A curve and a logistic model for the tests of batched refits."""

import jax.numpy as jnp
import numpy as np
from scipy.special import expit

from calming.solvers import device
from calming.solvers.refit import Refitter

X = np.linspace(0, 6, 25)

TRUTH = np.array([1.0, 5.0, 2.0])

ONE_THREAD = device.machine("cpu")._replace(threads=1)


def decay(theta, xp=np):
    return theta[0] + theta[1] * xp.exp(-X / theta[2])


def jacobian(theta):
    return decay(theta[:, None, None] + 1e-30j * np.eye(3)[..., None]).imag.T / 1e-30


def misfit(theta, y, units):
    return -((y - decay(theta * units, jnp)) ** 2).sum() / 2


INFORMATION = jacobian(TRUTH).T @ jacobian(TRUTH)


def responses(sigma, count, seed=0):
    return decay(TRUTH) + sigma * np.random.default_rng(seed).standard_normal((count, len(X)))


def curve_refitter(sigma, units=1.0, **options):
    units = units * np.ones(3)
    information = INFORMATION * np.outer(units, units)
    return Refitter(misfit, TRUTH / units, information, units, noise=sigma, **options)


def distances(found, expected, information, noise=1.0):
    return np.linalg.norm((found - expected) @ np.linalg.cholesky(information), axis=1) / noise


def logistic(theta, score, design):
    return score @ theta - jnp.logaddexp(design @ theta, 0).sum()


def logistic_problem(n, p, count):
    rng = np.random.default_rng(p)
    design, centre = rng.standard_normal((n, p)), rng.standard_normal(p) / p**0.5
    mean = expit(design @ centre)
    scores = (rng.random((count, n)) < mean) @ design
    return design, centre, design.T * mean * (1 - mean) @ design, scores
