"""The worst signal and the best penalty of the sequence model."""

import numpy as np
import pytest
from scipy.optimize import linprog

from calming.claims.appendix.rates import best_weight
from calming.experiments.sequence import Sequence


def test_the_worst_signal_solves_the_linear_programme():
    ball = Sequence(smoothness=2).ball(1e4, radius=3)
    for factors in (ball.roughness(np.float64(7)), ball.projection(np.float64(5))):
        best = linprog(-ball.n * (1 - factors) ** 2, [ball.spectrum], [ball.radius])
        assert ball.risk(factors, ball.worst_signal(factors)).bias == pytest.approx(-best.fun)


def test_the_best_weight_approaches_its_closed_form():
    # For s₀ = 1 the worst risk tends to (π/4)√(n/w) + w·w₁/4.
    ball = Sequence(smoothness=1).ball(1e8, radius=2)
    assert best_weight(ball) == pytest.approx((np.pi / 4) ** (2 / 3) * 1e8 ** (1 / 3), rel=0.01)


def test_the_typical_signal_lies_on_the_boundary():
    ball = Sequence(smoothness=1.5).ball(1e4, radius=3)
    assert ball.spectrum @ ball.typical_signal**2 == pytest.approx(3)
