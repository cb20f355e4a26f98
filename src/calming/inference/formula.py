"""Model formulas such as "y ~ a*exp(-b*x)": parsed into a small tree, never executed.

Reading and checking a formula does not import JAX; evaluating one does.
"""

import difflib
import functools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from calming.inference.formula_syntax import CONSTANTS, FormulaError, Node, names_in, read_sides

__all__ = ["CONSTANTS", "Formula", "FormulaError", "parse", "suggestion"]


@dataclass(frozen=True)
class Formula:
    """A mean function f(params, data), and the response that it models if the text names one.

    Formulas with the same right side are equal, so as static arguments they share compiled code.
    """

    text: str = field(compare=False)
    left: Node | None = field(compare=False, repr=False)
    right: Node = field(repr=False)

    def __hash__(self) -> int:
        return self._hash

    @functools.cached_property
    def _hash(self) -> int:
        return hash(self.right)

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        """The parameters and columns of the right side, in order of appearance."""
        return names_in(self.right)

    @functools.cached_property
    def response_names(self) -> tuple[str, ...]:
        """The columns of the left side."""
        return () if self.left is None else names_in(self.left)

    @property
    def response_text(self) -> str | None:
        """The left side as a label, such as "log(y)"."""
        return None if self.left is None else self._sides[0].replace("`", "")

    @functools.cached_property
    def _sides(self) -> tuple[str, ...]:
        return tuple(text for text, _ in read_sides(self.text))

    def predictors(self, parameters: Collection[str], columns: Iterable[Any]) -> tuple[str, ...]:
        """The columns that the right side reads, once every name is accounted for.

        A name with a starting value is a parameter, even where the data have such a column.
        The response need not be among the columns.
        """
        known = [str(column) for column in columns]
        unused = [name for name in parameters if name not in self.names]
        for name in self.response_names:
            if name in parameters:
                raise FormulaError(f"The parameter {name!r} stands left of '~'; move it right.")
        for name in self.names:
            if name not in parameters and name not in known and name not in CONSTANTS:
                spare = [c for c in known if c not in self.names + self.response_names]
                raise FormulaError(
                    f"{name!r} in the formula is neither a column nor a parameter with a starting"
                    f" value.{suggestion(name, unused + spare)} The columns are {_listing(known)};"
                    f" there are starting values for {_listing(parameters)}."
                )
        if unused:
            raise FormulaError(
                f"There is a starting value for {unused[0]!r}, which the formula does not use."
                + suggestion(unused[0], [name for name in self.names if name not in parameters])
            )
        if not parameters:
            raise FormulaError(
                "The formula has no parameter. Write each one out, as in 'y ~ a + b*x', and give"
                " it a starting value."
            )
        return tuple(name for name in self.names if name not in parameters and name in known)

    def __call__(self, params: Mapping[str, Any], data: Mapping[str, Any]) -> Any:
        """The right side as a JAX array; a scalar if it reads no column."""
        from calming.inference.formula_values import evaluate

        return evaluate(self.right, params, data)

    def response(self, data: Mapping[str, Any]) -> np.ndarray:
        """The left side in float64; not finite where a transformation is undefined."""
        if self.left is None:
            raise FormulaError(f"The formula names no response; write 'y ~ {self.text}'.")
        if isinstance(self.left, str):
            return np.asarray(data[self.left], dtype=float)
        from calming.inference.formula_values import transform

        used = [name for name in self.response_names if name in data]
        return transform(self.left, {name: np.asarray(data[name], dtype=float) for name in used})


@functools.lru_cache(maxsize=256)
def parse(text: str) -> Formula:
    """Read "response ~ expression", or an expression alone."""
    *left, (_, right) = read_sides(text)
    formula = Formula(text.strip(), left[0][1] if left else None, right)
    if left and not formula.response_names:
        raise FormulaError("The left side of the formula must name the response's column.")
    return formula


def suggestion(name: str, candidates: Iterable[str]) -> str:
    """The sentence " Did you mean ...?" for the nearest candidate, or nothing if none is near."""
    by_spelling = {candidate.casefold(): candidate for candidate in candidates}
    near = difflib.get_close_matches(name.casefold(), by_spelling, n=1)
    near += [spelling for spelling in by_spelling if spelling.startswith(name.casefold() + " ")]
    if not near:
        return ""
    best = by_spelling[near[0]]
    if best.replace(".", "_").isidentifier():
        return f" Did you mean {best!r}?"
    return f" Did you mean {best!r}? In a formula, put it between backquotes."


def _listing(names: Iterable[str], limit: int = 20) -> str:
    shown = [repr(name) for name in names]
    more = f" and {len(shown) - limit} more" if len(shown) > limit else ""
    return (", ".join(shown[:limit]) or "none") + more
