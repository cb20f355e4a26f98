"""Decide a statement on batches of instances, each of which may or may not meet its hypotheses."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce, wraps
from math import nan
from typing import Any

import numpy as np

from calming.claims.findings import Form, Hypothesis, Row
from calming.claims.verdicts import ROUNDING, Judge
from calming.experiments.base import Run
from calming.experiments.search import Search
from calming.theory.bracket import Bracket
from calming.theory.instances import Coordinates, worst_points

_WIDEST = 4096

Draw = Callable[[Coordinates, int, int], dict[str, np.ndarray]]
"""(coordinates, p, q) ↦ the arguments of a statement, one instance to a row."""


def _met(hypothesis: Hypothesis) -> np.ndarray:
    """A search would exploit the usual allowance for rounding, so it gets a far smaller one."""
    value, limit = Bracket.of(hypothesis.value).upper, hypothesis.limit
    return hypothesis.met_at(value) & (value <= limit + 1e-13 * abs(limit))


def _among(hypothesis: Hypothesis, chosen: np.ndarray) -> Hypothesis:
    value = Bracket.of(hypothesis.value)
    lower, upper = (np.broadcast_to(e, chosen.shape)[chosen] for e in (value.lower, value.upper))
    return replace(hypothesis, value=Bracket(lower, upper, value.knowledge))


@dataclass(frozen=True)
class Bench:
    """What a statement is tried on: its dimensions, and what all its judges have in common."""

    p: int = 1
    q: int = 1
    common: Judge = field(default_factory=Judge)

    def given(self, *hypotheses: Hypothesis) -> "Bench":
        """With more hypotheses for every judge."""
        hypotheses = (*hypotheses, *self.common.hypotheses)
        return replace(self, common=replace(self.common, hypotheses=hypotheses))

    def judge(self, form: Form, *hypotheses: Hypothesis, misprint: bool = False) -> Judge:
        """Judges the instances that meet the hypotheses, or all of them where none does."""
        hypotheses = (*hypotheses, *self.common.hypotheses)
        judge = replace(self.common, form=form, hypotheses=hypotheses, misprint=misprint)
        admissible = reduce(np.logical_and, map(_met, hypotheses), np.ones(1, bool))
        if not admissible.any():
            return judge
        restricted = [_among(hypothesis, admissible) for hypothesis in hypotheses]
        return replace(judge, hypotheses=restricted, inside=admissible)


@dataclass(frozen=True)
class _Scorer(Judge):
    """Notes left side over right side for each instance, and decides nothing."""

    scores: list[np.ndarray] = field(default_factory=list)

    def pathwise(
        self,
        part: str,
        left: Any,
        right: Bracket | Any,
        *,
        error: Any = 0.0,
        rounding: Any = ROUNDING,
        constant: float = nan,
    ) -> Row:
        bound = Bracket.of(right).lower
        ratio = (left - error - rounding) / np.maximum(bound, ROUNDING)
        met = all(h.met_at(h.bracket.upper) for h in self.hypotheses)
        wanted = self.inside & np.isfinite(ratio) & (met and np.any(bound))
        self.scores.append(np.where(wanted, ratio, -np.inf))
        return Row(part, self.form, "inconclusive")


class _Tally(Judge):
    """Counts only the admissible instances, as the others are no evidence."""

    def pathwise(self, part: str, left: Any, right: Bracket | Any, **options: Any) -> Row:
        row = super().pathwise(part, left, right, **options)
        return replace(row, replicates=int(np.broadcast_to(self.inside, row.replicates).sum()))


def search(statement: Callable[..., Iterable[Row]], draw: Draw, settings: Search) -> list[Row]:
    """The rows of a statement, over a random sample and the worst instances found from it."""
    p, q = settings.p, settings.q

    def rows(points: np.ndarray, judge: Judge) -> list[Row]:
        return list(statement(Bench(p, q, judge), **draw(Coordinates(points), p, q)))

    def scores(points: np.ndarray) -> np.ndarray:
        scorer = _Scorer()
        rows(points, scorer)
        return np.array(scorer.scores)

    counter = Coordinates(np.zeros((1, _WIDEST)))
    draw(counter, p, q)
    rng = np.random.default_rng([settings.seed, p, q])
    sample = rng.uniform(-1, 1, (settings.draws, counter.used))
    worst = worst_points(scores, sample, settings.rounds, rng)
    return rows(np.concatenate([sample, worst]), _Tally())


def searched(
    name: str, draw: Draw
) -> Callable[[Callable[..., Iterable[Row]]], Callable[[Run[Search]], Iterator[Row]]]:
    """Turn `statement(bench, **instances)` into the check of the claim `name` on a `Search`."""

    def decorate(statement: Callable[..., Iterable[Row]]) -> Callable[[Run[Search]], Iterator[Row]]:
        @wraps(statement)
        def check(run: Run[Search]) -> Iterator[Row]:
            settings = run.experiment
            if settings.example is None:
                yield from search(statement, draw, settings)
            elif name in (example := settings.examples[settings.example]).claims:
                yield from statement(Bench(example.p, example.q), **example.batch)

        return check

    return decorate


def identity(judge: Judge, part: str, left: np.ndarray, right: np.ndarray) -> Row:
    """left = right for numbers, vectors or matrices, to rounding relative to their size."""
    gap, size = (np.linalg.norm(x.reshape(len(x), -1), axis=1) for x in (left - right, left))
    return judge.pathwise(part, gap, 0.0, rounding=ROUNDING * (1 + size))


def square(matrix: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """vᵀMv for each row."""
    return np.einsum("...i,...ij,...j->...", vectors, matrix, vectors)


def block_diagonal(*blocks: np.ndarray) -> np.ndarray:
    ends = np.cumsum([0, *(block.shape[-1] for block in blocks)])
    matrix = np.zeros((len(blocks[0]), ends[-1], ends[-1]))
    for block, first, last in zip(blocks, ends, ends[1:], strict=False):
        matrix[:, first:last, first:last] = block
    return matrix
