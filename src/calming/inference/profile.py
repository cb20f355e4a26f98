"""Wilks intervals: the values of a parameter that a likelihood ratio test does not reject.

Each end is found by walking outwards along the profile, with Newton's method on the root of the
likelihood ratio, which is a straight line wherever the Wald interval is right.
"""

import math
from typing import NamedTuple

import numpy as np

from calming.inference.notes import listing
from calming.inference.optimum import Optimum, quantile
from calming.solvers.least_squares import RANK_TOLERANCE, Point, column_lengths, descend
from calming.solvers.solution import Status

_GROWTH = 8.0
_STEPS = 200


class _Station(NamedTuple):
    """A point of a profile: its root likelihood ratio, that root's derivative, and dθ/dθⱼ."""

    point: Point
    value: float
    root: float
    slope: float
    direction: np.ndarray


class Profile:
    """The loss as a function of parameter j, minimised over the others."""

    def __init__(self, optimum: Optimum, j: int) -> None:
        self.problem, self.j = optimum.specification.problem, j
        self.converged, self.floor = optimum.converged, optimum.outcome.point.loss
        self.others = optimum.free & (np.arange(len(optimum.theta)) != j)
        self.unit = optimum.noise
        if optimum.converged and optimum.likelihood.smoother is not None:
            self.unit *= optimum.spread.inflation[optimum.free[:j].sum()]
        self.tolerance = max(1e-4, self.problem.rounding(optimum.outcome.point) / self.unit)
        self.guess = abs(optimum.specification.start[j])
        self.lowest = self.floor
        self.origin = self._station(optimum.outcome.point)

    @property
    def beats_the_fit(self) -> bool:
        """Whether a point met so far is clearly better than the estimate."""
        return self.floor - self.lowest > 0.05 * self.unit**2 * max(1, 1e3 * self.tolerance)

    def _station(self, point: Point) -> _Station:
        direction = np.zeros(len(point.theta))
        if point.loss == math.inf:
            return _Station(point, point.theta[self.j], math.inf, math.nan, direction)
        self.lowest = min(self.lowest, point.loss)
        direction[self.j] = 1
        inside = (
            self.others & (point.theta > self.problem.lower) & (point.theta < self.problem.upper)
        )
        nuisance, own = point.jacobian[:, inside], point.jacobian[:, self.j]
        lengths = column_lengths(nuisance)
        direction[inside] = -np.linalg.lstsq(nuisance / lengths, own, RANK_TOLERANCE)[0] / lengths
        change = point.jacobian @ direction / self.unit
        root = math.sqrt(max(point.loss - self.floor, 0)) / self.unit
        if point.loss == self.floor:
            slope = math.hypot(*change)
        else:
            slope = point.triangle[0, 0] * change[0] / self.unit / root if root else 0.0
        return _Station(point, point.theta[self.j], root, slope, direction)

    def visit(self, value: float, near: _Station) -> _Station:
        """The profile at `value`, from the best of a few guesses made at `near`."""
        theta, best = near.point.theta, None
        # Where a fit runs off to infinity, its parameters often grow in proportion.
        ray = self.others * theta / near.value if near.value else 0.0
        for direction in (near.direction, 0.0, ray):
            guess = self.problem.clip(theta + (value - near.value) * direction)
            guess[self.j] = value
            point = self.problem.at(guess)
            best = point if best is None or point.loss < best.loss else best
            if best.loss < near.point.loss + 25 * self.unit**2:
                break
        assert best is not None
        if best.loss < math.inf:
            aim = max(1e-8 * self.unit**2 / max(best.loss, self.unit**2), 1e-15)
            best = descend(self.problem, best, self.others, aim)
        return self._station(best)

    def _stride(self, inner: _Station, side: int, cut: float, first: float) -> float:
        """The next value to try while no value is known to be rejected."""
        travelled = abs(inner.value - self.origin.value)
        step = max(first, (_GROWTH - 1) * travelled)
        if travelled and inner.slope * side > 0:
            step = min(step, (cut - inner.root) / abs(inner.slope))
        # Many models have a pole where a parameter is 0, with a good fit again beyond it. So
        # creep up on 0 for as long as the parameter's size matters to the fit.
        size = abs(inner.value)
        if inner.value * side < 0 and step > size * (1 - 1 / _GROWTH):
            matters = size * math.hypot(*inner.point.jacobian[:, self.j]) > self.unit
            if matters and size > 1e-4 * min(self.guess or math.inf, abs(self.origin.value)):
                return inner.value / _GROWTH
        return inner.value + side * step

    @np.errstate(all="ignore")
    def end(self, side: int, cut: float) -> float:
        """Where the root first reaches `cut` on this side: else a bound, ±∞, or NaN if lost."""
        bound = (self.problem.upper if side > 0 else self.problem.lower)[self.j]
        inner = last = self.origin
        outer = None
        first = cut / np.float64(inner.slope)
        if not (self.converged and first < math.inf):
            first = min(max(abs(inner.value), self.guess) or 1.0, first)
        for _ in range(_STEPS):
            if inner.value == bound:
                return bound
            if outer is None:
                value = side * min(side * self._stride(inner, side, cut, first), side * bound)
            else:
                width = abs(outer.value - inner.value)
                if width <= max(1e-9 * min(first, self.guess or first), 1e-12 * abs(inner.value)):
                    # A jump: the edge of the model's domain, or a nuisance fit that went astray.
                    last = self.visit(outer.value, inner)
                    if last.root >= cut:
                        return 0.0 if inner.value * outer.value <= 0 else inner.value
                    inner, outer = last, None
                    continue
                value = last.value + (cut - last.root) / np.float64(last.slope)
                if not (value - inner.value) * (outer.value - value) > 0:
                    value = (inner.value + outer.value) / 2
            trusted = last.root < cut + 1
            last = self.visit(value, last if trusted else inner)
            if abs(last.root - cut) <= self.tolerance:
                correction = (cut - last.root) / np.float64(last.slope)
                near = abs(correction) < 0.1 * abs(value - self.origin.value)
                return side * min(side * (value + correction if near else value), side * bound)
            if last.root > cut:
                outer = last
                continue
            if outer is None and self._levels_off(inner, last, side, cut, first):
                return bound
            inner = last
        return math.nan

    def _levels_off(
        self, before: _Station, after: _Station, side: int, cut: float, first: float
    ) -> bool:
        """Whether a long stride, far out, closed next to none of the gap to the cut."""
        far = side * before.value > 0 and abs(before.value - self.origin.value) > 4 * first
        return far and abs(after.root - before.root) < 1e-3 * (cut - after.root)

    @np.errstate(all="ignore")
    def trace(self, values: np.ndarray) -> np.ndarray:
        """The root likelihood ratio at `values`, which lead away from the estimate."""
        near, roots = self.origin, []
        for value in values:
            station = self.visit(value, near)
            near = station if station.root < math.inf else near
            roots.append(station.root)
        return np.array(roots)


def can_profile(optimum: Optimum) -> np.ndarray:
    """The parameters whose profiles say something, and are not lost in rounding."""
    outcome = optimum.outcome
    rounding = optimum.specification.problem.rounding(outcome.point)
    usable = outcome.status != Status.STALLED and rounding < 0.1 * optimum.noise
    return usable & ~(optimum.converged & outcome.undetermined)


def wilks(optimum: Optimum, level: float) -> tuple[np.ndarray, list[str]]:
    """The intervals as rows (lower, upper), and what the user should know about them."""
    cut, named = quantile(level, optimum.noise_df), optimum.specification.named
    # Wald's are NaN after a failure, unbounded without identification, and exact without noise.
    ends, profiled = optimum.wald(level), can_profile(optimum)
    beaten = np.zeros(len(ends), bool)
    for j in np.flatnonzero(profiled):
        with np.errstate(all="ignore"):
            profile = Profile(optimum, int(j))
        ends[j] = profile.end(-1, cut), profile.end(1, cut)
        beaten[j] = profile.beats_the_fit
    notes = []
    if names := named(beaten):
        notes.append(
            f"The profile of {listing(names)} met a better fit than the estimate, which is only a"
            " local maximum. Do not rely on these intervals; fit again from another start."
        )
    if names := named(profiled & np.isnan(ends).any(axis=1)):
        notes.append(f"The profile of {listing(names)} could not be followed to its end.")
    if optimum.converged and (names := named(profiled & np.isinf(ends).any(axis=1))):
        notes.append(
            f"The data leave the interval of {listing(names)} open-ended, so the standard error"
            " and the Wald interval are unreliable."
        )
    return ends, notes
