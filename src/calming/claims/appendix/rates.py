"""Appendices E and G: oracle projections and roughness penalties, and their rates."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from calming.claims.findings import Finding, Row, Table
from calming.claims.registry import claim
from calming.claims.verdicts import Judge, mean_and_error
from calming.experiments.base import Run
from calming.experiments.sequence import Sequence, SobolevBall
from calming.theory.rates import log_slope

_GRID = 15


def best_cutoff(ball: SobolevBall) -> float:
    """M* of (E.3), with the exact ρ_M² = radius/g²_(M+1) of the ball."""
    return int(np.argmin(np.arange(ball.spectrum.size) + ball.n * ball.radius / ball.spectrum))


def _worst_risk(ball: SobolevBall, factors: np.ndarray) -> np.ndarray:
    return ball.risk(factors, ball.worst_signal(factors)).total


def best_weight(ball: SobolevBall) -> float:
    """The w with the least risk for its worst signal, on ever finer grids."""
    low, high = ball.n / ball.spectrum[[-1, 0]]
    for _ in range(6):
        weights = np.geomspace(low, high, _GRID)
        best = int(_worst_risk(ball, ball.roughness(weights)).argmin())
        low, high = weights[[max(best - 1, 0), min(best + 1, _GRID - 1)]]
    return float(weights[best])


class _Method(NamedTuple):
    name: str
    factors: Callable[[SobolevBall, Any], np.ndarray]
    best: Callable[[SobolevBall], float]


_PROJECTION = _Method("projection", SobolevBall.projection, best_cutoff)
_ROUGHNESS = _Method("roughness", SobolevBall.roughness, best_weight)


def _minimax(model: Sequence, method: _Method, balls: list[SobolevBall]) -> dict[str, np.ndarray]:
    """For each ball, the best choice and its risk at the worst signal, exact and simulated."""
    rng, records = np.random.default_rng(model.seed), []
    for ball in balls:
        choice = method.best(ball)
        factors = method.factors(ball, choice)
        signal = ball.worst_signal(factors)
        simulated = mean_and_error(ball.losses(factors, signal, rng, model.draws))
        records.append((choice, ball.risk(factors, signal).total, *simulated))
    names = "choice", "risk", "simulated", "mc_se"
    return dict(zip(names, np.array(records).T, strict=True))


def _exponent(part: str, target: float, x: Any, y: Any, error: Any = 0.0, draws: int = 0) -> Row:
    slope = log_slope(x, y, error)
    interval = slope.lower, slope.upper
    return Judge(oracle=True).measured(
        part, slope.value, interval=interval, target=target, replicates=draws
    )


def _rates_in_n(model: Sequence, method: _Method, choice: str) -> Iterator[Finding]:
    n, exponent = np.array(model.sizes), model.exponent
    best = _minimax(model, method, [model.ball(size) for size in n])
    risk, error, draws = best["simulated"], best["mc_se"], model.draws * n.size
    yield _exponent(choice, exponent, n, best["choice"])
    yield _exponent("prediction", exponent, n, best["risk"])
    yield _exponent("prediction-simulated", exponent, n, risk, error, draws)
    yield _exponent("estimation-simulated", exponent - 1, n, risk / n, error / n, draws)
    labels = {"method": method.name, "smoothness": model.smoothness, "size": n}
    yield Table("minimax-risk", labels | best)


def _trade_off(model: Sequence, method: _Method, ball: SobolevBall, choices: np.ndarray) -> Table:
    """Variance and bias along a family of estimators, for one signal."""
    rng, signal = np.random.default_rng(model.seed), ball.typical_signal
    factors = method.factors(ball, choices)
    simulated, error = np.transpose(
        [mean_and_error(ball.losses(row, signal, rng, model.draws)) for row in factors]
    )
    labels = {"method": method.name, "smoothness": model.smoothness, "size": ball.n}
    columns = {"choice": choices, "simulated": simulated, "mc_se": error}
    return Table("trade-off", labels | columns | ball.risk(factors, signal)._asdict())


def _shown_ball(model: Sequence) -> SobolevBall:
    return model.ball(model.sizes[len(model.sizes) // 2])


@claim("rate-E", Sequence)
def projection_rates(run: Run[Sequence]) -> Iterator[Finding]:
    model = run.experiment
    yield from _rates_in_n(model, _PROJECTION, "cutoff")
    ball = _shown_ball(model)
    cutoffs = np.unique((best_cutoff(ball) * np.geomspace(1 / 16, 4, _GRID)).round().clip(1))
    yield _trade_off(model, _PROJECTION, ball, cutoffs)


@claim("rate-G", Sequence)
def roughness_rates(run: Run[Sequence]) -> Iterator[Finding]:
    model = run.experiment
    yield from _rates_in_n(model, _ROUGHNESS, "weight")
    ball, radii, exponent = _shown_ball(model), np.array(model.radii), model.exponent
    best = _minimax(model, _ROUGHNESS, [model.ball(ball.n, radius) for radius in radii])
    yield _exponent("weight-in-radius", exponent - 1, radii, best["choice"])
    risk = best["simulated"], best["mc_se"], model.draws * radii.size
    yield _exponent("prediction-in-radius", exponent, radii, *risk)

    # The paper's second rule takes w = n/g² at the cut-off M* of (E.3).
    rule = ball.n / ball.spectrum[max(int(best_cutoff(ball)), 1) - 1]
    risks = _worst_risk(ball, ball.roughness(np.array([rule, best_weight(ball)])))
    yield Judge(oracle=True).measured("rule-over-best", risks[0] / risks[1])
    weights = rule * np.geomspace(1 / 4, 16, _GRID) ** (2 * model.smoothness)
    yield _trade_off(model, _ROUGHNESS, ball, weights)
