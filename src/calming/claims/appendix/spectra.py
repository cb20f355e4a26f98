"""Appendices E and F: the variance and bias under a quadratic penalty, in p + q dimensions.

G² is diagonal, with the increasing `spectrum` g²; F is any matrix. So n and C_F·n are the least
and the largest eigenvalue of F, and Π_M keeps the first M coordinates.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.linalg import inv

from calming.claims.appendix.search import Bench, identity, searched, square
from calming.claims.findings import FORMS, Hypothesis, Row, at_most
from calming.claims.registry import claim
from calming.claims.verdicts import Judge
from calming.experiments.search import Search
from calming.theory.expansions import apply
from calming.theory.instances import Coordinates

# This multiple of n stands for the infinite penalty of a projection, to below rounding error.
_INFINITE = 1e14


class _Penalised:
    """The quantities of Appendix F. Those that depend on M have a column for each M = 0, …, p."""

    def __init__(self, information: np.ndarray, spectrum: np.ndarray, truth: np.ndarray) -> None:
        self.spectrum = spectrum
        self.n, self.top = np.linalg.eigvalsh(information)[:, [0, -1]].T
        # Scaled to a unit diagonal, F_G is well conditioned however large the penalty.
        penalised = information + spectrum[:, None] * np.eye(truth.shape[1])
        scale = np.linalg.diagonal(penalised) ** -0.5
        scale = scale[:, None] * scale[..., None]
        inverse = inv(penalised * scale) * scale
        self.bias = apply(inverse, spectrum * truth)
        variance = inverse @ information @ inverse
        self.prediction_dimension = np.linalg.trace(variance @ information)
        self.estimation_dimension = np.linalg.trace(variance)
        self.prediction_bias = square(information, self.bias)
        self.estimation_bias = (self.bias**2).sum(axis=1)
        self.rough, self.dropped = _head(spectrum * truth**2), _tail(truth**2)
        self.cutoff = (spectrum <= self.top[:, None]).sum(axis=1)

    @property
    def growth(self) -> np.ndarray:
        """The least C_G of (F.1)."""
        fourth, kept = self.spectrum**2, np.arange(1, self.spectrum.shape[1])
        above = _tail(1 / fourth)[:, kept] * fourth[:, kept]
        below = _head(fourth)[:, kept] / fourth[:, kept - 1]
        return (np.maximum(above, below) / kept).max(axis=1)

    @property
    def increasing(self) -> Hypothesis:
        return _increasing("g²", self.spectrum)

    @property
    def keeps_one(self) -> Hypothesis:
        return at_most("M_G ≥ 1: −M_G ≤ −1", -self.cutoff, -1)

    def at_cutoff(self, columns: np.ndarray) -> np.ndarray:
        return columns[np.arange(len(columns)), self.cutoff]


def _head(terms: np.ndarray) -> np.ndarray:
    return np.pad(terms, ((0, 0), (1, 0))).cumsum(axis=1)


def _tail(terms: np.ndarray) -> np.ndarray:
    return _head(terms[:, ::-1])[:, ::-1]


def _increasing(name: str, values: np.ndarray) -> Hypothesis:
    steps = (values[:, :-1] / values[:, 1:]).max(axis=1)
    return at_most(f"{name} increases: each over the next ≤ 1", steps, 1)


def _for_every_cutoff(judge: Judge, part: str, left: np.ndarray, right: Any) -> Row:
    return judge.pathwise(part, left, right.min(axis=1))


def _signal(source: Coordinates, p: int, q: int) -> dict[str, np.ndarray]:
    n = source.scale(1, 1000, 1, 1)
    information = n * source.definite(p + q, 1, 10)
    return {"information": information, "truth": source.uniform(-1, 1, p + q)}


def _roughness(source: Coordinates, p: int, q: int) -> dict[str, np.ndarray]:
    instances = _signal(source, p, q)
    first = instances["information"][:, :1, 0] * source.scale(0.001, 3, 1)
    return instances | {"spectrum": first * source.scale(1, 100, p + q).cumprod(axis=1) / 3}


@claim("eq-E.1", Search)
@searched("eq-E.1", _signal)
def projection(bench: Bench, information: np.ndarray, truth: np.ndarray) -> Iterator[Row]:
    """M is p."""
    kept, dropped = bench.p, np.arange(truth.shape[1]) >= bench.p
    g = _Penalised(information, _INFINITE * information[:, :1, 0] * dropped, truth)
    head, rest = inv(information[:, :kept, :kept]), truth * dropped
    oblique = rest.copy()
    oblique[:, :kept] = -apply(head, apply(information[:, :kept], rest))
    definite = Hypothesis("F > 0: −n < 0", -g.n, 0)
    for form, bias in zip(FORMS, (rest, oblique), strict=True):
        judge = bench.judge(form, definite)
        yield identity(judge, "bias", g.bias, bias)
        yield identity(judge, "prediction-dimension", g.prediction_dimension, np.array(kept))
        estimation = g.n * g.estimation_dimension
        yield identity(judge, "estimation-dimension", estimation, g.n * np.linalg.trace(head))
    lost = g.dropped[:, kept]
    yield judge.pathwise("prediction-bias", g.prediction_bias, square(information, rest))
    yield judge.pathwise("estimation-bias", g.estimation_bias, g.top / g.n * lost)


@claim("lem-F.1", Search)
@searched("lem-F.1", _roughness)
def roughness_dimension(bench: Bench, **instances: np.ndarray) -> Iterator[Row]:
    g = _Penalised(**instances)
    growth, dimension = g.growth, g.prediction_dimension
    kept = np.arange(1, g.spectrum.shape[1])
    bounds = (1 + (growth * g.top**2)[:, None] / g.spectrum[:, kept] ** 2) * kept
    judge = bench.judge("printed", g.increasing, g.keeps_one)
    yield _for_every_cutoff(judge, "any-cutoff", dimension, bounds)
    yield judge.pathwise("cutoff", dimension, (1 + growth) * g.cutoff)
    yield judge.pathwise("estimation", g.n * g.estimation_dimension, dimension)
    judge = bench.judge("printed", g.increasing, misprint=True)
    yield judge.pathwise("cutoff-literal", dimension, (1 + growth) * g.cutoff)


@claim("lem-F.2", Search)
@searched("lem-F.2", _roughness)
def roughness_bias(bench: Bench, **instances: np.ndarray) -> Iterator[Row]:
    g = _Penalised(**instances)
    kept = np.arange(1, g.spectrum.shape[1] + 1)
    printed = g.dropped[:, kept] + (g.top * g.growth / g.n**2)[:, None] * kept * g.rough[:, kept]
    judge = bench.judge("printed", g.increasing)
    yield _for_every_cutoff(judge, "estimation", g.estimation_bias, printed)
    judge, bounds = bench.judge("corrected", g.increasing), g.rough + g.top[:, None] * g.dropped
    yield _for_every_cutoff(judge, "estimation", g.estimation_bias, bounds / g.n[:, None])
    yield _for_every_cutoff(judge, "prediction", g.prediction_bias, bounds)


@claim("prop-F.3", Search)
@searched("prop-F.3", _roughness)
def roughness_risk(bench: Bench, **instances: np.ndarray) -> Iterator[Row]:
    g = _Penalised(**instances)
    growth, rough, dropped = g.growth, g.at_cutoff(g.rough), g.at_cutoff(g.dropped)
    alpha = g.top * rough / g.n**2
    printed = (1 + growth + alpha * growth) * g.cutoff + g.n * dropped
    corrected = (1 + growth) * g.cutoff + rough + g.top * dropped
    for form, bound in zip(FORMS, (printed, corrected), strict=True):
        judge = bench.judge(form, g.increasing, g.keeps_one)
        yield judge.pathwise("prediction", g.prediction_dimension + g.prediction_bias, bound)
        yield judge.pathwise("estimation", g.estimation_dimension + g.estimation_bias, bound / g.n)


def _smooth_signal(source: Coordinates, p: int, q: int) -> dict[str, np.ndarray]:
    information = source.scale(1, 1000, 1, 1) * source.definite(p + q, 1, 10)
    weaker = source.scale(1, 10, p + q).cumprod(axis=1)
    ratio = source.scale(0.01, 100, 1) * source.scale(1, 10, p + q).cumprod(axis=1)
    truth = source.ball(p + q) / np.sqrt(weaker)
    return {
        "information": information,
        "spectrum": weaker * ratio,
        "truth": truth,
        "weaker": weaker,
    }


@claim("lem-F.4", Search)
@searched("lem-F.4", _smooth_signal)
def minor_smoothness(bench: Bench, weaker: np.ndarray, **instances: np.ndarray) -> Iterator[Row]:
    """`weaker` is the spectrum of G₀², diagonal like G²."""
    g = _Penalised(**instances)
    judge = bench.judge(
        "printed",
        at_most("‖G₀v*‖² ≤ 1", (weaker * instances["truth"] ** 2).sum(axis=1), 1),
        _increasing("g₀²", weaker),
        _increasing("g²/g₀²", g.spectrum / weaker),
        g.keeps_one,
    )
    last = g.at_cutoff(np.pad(weaker, ((0, 0), (1, 0)), "edge"))
    yield judge.pathwise("roughness", g.at_cutoff(g.rough) / g.n, g.top / g.n / last)
