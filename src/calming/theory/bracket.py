"""Suprema known only between a lower and an upper end."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Knowledge = Literal["exact", "bounded", "searched"]
_BEST_FIRST: tuple[Knowledge, ...] = ("exact", "bounded", "searched")


@dataclass(frozen=True)
class Bracket:
    """A number, or an array of them, between `lower` (a search) and `upper` (an argument).

    A `searched` value has no proved upper end: `upper` repeats the search.
    """

    lower: Any
    upper: Any
    knowledge: Knowledge = "bounded"

    @classmethod
    def of(cls, value: Any) -> "Bracket":
        """`value` itself if it is a bracket, else the exact bracket at it."""
        return value if isinstance(value, Bracket) else cls(value, value, "exact")

    @classmethod
    def searched(cls, value: Any) -> "Bracket":
        return cls(value, value, "searched")

    # Makes `array * bracket` call `__rmul__` rather than broadcast over an object.
    __array_ufunc__ = None

    def __mul__(self, factor: Any) -> "Bracket":
        """The product with a non-negative number, array or bracket."""
        return increasing(_product, self, factor)

    __rmul__ = __mul__


def _product(first: Any, second: Any) -> Any:
    """An infinite end stands for a finite number without a bound, so times 0 it is 0."""
    with np.errstate(invalid="ignore", over="ignore"):
        return np.where((first == 0) | (second == 0), 0.0, np.multiply(first, second))[()]


def weakest(*brackets: Bracket) -> Knowledge:
    """How well the least well known of `brackets` is known."""
    return max((b.knowledge for b in brackets), key=_BEST_FIRST.index, default="exact")


def increasing(function: Callable[..., Any], *arguments: Any) -> Bracket:
    """The bracket of `function`, which must not decrease in any bracketed argument."""
    brackets = [Bracket.of(argument) for argument in arguments]
    lower = function(*(b.lower for b in brackets))
    upper = function(*(b.upper for b in brackets))
    return Bracket(lower, upper, weakest(*brackets))
