"""The lanes' curvature, against the textbook's BFGS update."""

import numpy as np
import pytest

from calming.precision import float64
from calming.solvers import secant


@pytest.mark.parametrize("dense", [True, False], ids=["dense", "limited"])
@float64
def test_directions_are_those_of_bfgs(dense):
    rng, p = np.random.default_rng(0), 5
    information, hessian = (part @ part.T / 20 for part in rng.normal(size=(2, p, 20)))
    factor, inverse = secant.factor_of(information, p), np.linalg.inv(information)
    memory, slope = secant.blank(p, 1, dense), rng.normal(size=p)
    pair = secant.Secant(np.ones(1), np.zeros((p, 1)), np.zeros(1))
    for age, length in enumerate([1, 0.3, 1, 0.5, 1]):
        memory = memory.restart(age == 0, factor.root[..., None])
        memory, square = memory.learn(factor, pair, slope[:, None], np.array([age]))
        direction = inverse @ slope
        np.testing.assert_allclose(memory.direction[:, 0], direction, rtol=1e-10)
        np.testing.assert_allclose(square, direction @ information @ direction, rtol=1e-10)
        step = length * direction
        change = hessian @ step
        weight, slope = 1 / (step @ change), slope - change
        pair = secant.Secant(np.array([length]), change[:, None], np.array([weight]))
        projector = np.eye(p) - weight * np.outer(step, change)
        inverse = projector @ inverse @ projector.T + weight * np.outer(step, step)
