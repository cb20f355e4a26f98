"""The grammar of formulas.

Names are swapped for placeholders, so that keywords and backquoted names pass. Python's parser then
supplies the precedence, and only arithmetic, comparisons and the listed functions are kept.
"""

import ast
import difflib
import itertools
import math
import re
from typing import NamedTuple

MAX_LENGTH = 10_000
MAX_DEPTH = 200

CONSTANTS = {"pi": math.pi, "π": math.pi}
_UNARY = """abs arccos arccosh arcsin arcsinh arctan arctanh cbrt cos cosh erf erfc exp exp2 expit
expm1 gamma gammaln log log10 log1p log2 logit ndtr ndtri sign sin sinc sinh softplus sqrt tan
tanh"""
ARITY = (
    dict.fromkeys(_UNARY.split(), 1)
    | dict.fromkeys(["arctan2", "hypot", "maximum", "minimum", "power"], 2)
    | {"where": 3}
)
ALIASES = {
    **{f"a{name}": f"arc{name}" for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2"]},
    **dict.fromkeys(["logistic", "plogis", "sigmoid"], "expit"),
    **dict.fromkeys(["max", "pmax"], "maximum"),
    **dict.fromkeys(["min", "pmin"], "minimum"),
    "ifelse": "where",
    "lgamma": "gammaln",
    "ln": "log",
    "pnorm": "ndtr",
    "pow": "power",
    "qlogis": "logit",
    "qnorm": "ndtri",
}
_ARITHMETIC = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
}
_COMPARISONS = {
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
_SPELLINGS = {"^": "**", "−": "-", "×": "*", "·": "*"}
_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>[^\W\d][\w.]*|`[^`]+`)
      | (?P<symbol>\*\*|[<>=!]=|[-+*/^(),<>~−×·])
      | (?P<other>\S)""",
    re.VERBOSE,
)
_HINTS = {
    "=": " Write 'response ~ expression'.",
    "`": " A backquoted name needs a closing backquote.",
    "[": " Use round brackets.",
    "{": " Use round brackets.",
    '"': " Put a column's name between backquotes.",
    "'": " Put a column's name between backquotes.",
}


class FormulaError(ValueError):
    """A formula cannot be read, or does not match the data and the starting values."""


class Call(NamedTuple):
    """An operator or a function, under its NumPy or SciPy name."""

    function: str
    arguments: tuple["Node", ...]


Node = Call | str | float


def names_in(node: Node) -> tuple[str, ...]:
    """The names under `node`, each once, in order of appearance."""
    if isinstance(node, Call):
        return tuple(dict.fromkeys(name for part in node.arguments for name in names_in(part)))
    return (node,) if isinstance(node, str) else ()


def read_sides(text: str) -> list[tuple[str, Node]]:
    """The text and the tree of each side of '~', or of the whole if there is none."""
    if len(text) > MAX_LENGTH:
        raise FormulaError(
            f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}."
            " Write a larger model as a JAX function."
        )
    sides: list[list[re.Match[str]]] = [[]]
    for token in _TOKEN.finditer(text):
        if token.lastgroup == "other":
            raise FormulaError(
                f"A formula cannot contain {token[0]!r} ({_place(token)})."
                + _HINTS.get(token[0], "")
            )
        if token[0] == "~":
            sides.append([])
        else:
            sides[-1].append(token)
    if len(sides) > 2 or not all(sides):
        raise FormulaError("A formula has the form 'response ~ expression', as in 'y ~ a + b*x'.")
    return [(text[side[0].start() : side[-1].end()], _read(side)) for side in sides]


def _place(token: re.Match[str]) -> str:
    return f"at character {token.start() + 1}"


def _read(tokens: list[re.Match[str]]) -> Node:
    _check_sequence(tokens)
    source = " ".join(
        _SPELLINGS.get(token[0], token[0]) if token.lastgroup == "symbol" else f"_{index}"
        for index, token in enumerate(tokens)
    )
    try:
        tree = ast.parse(source, mode="eval")
    except (RecursionError, MemoryError):
        raise _too_deep() from None
    except SyntaxError as error:
        before = source[: error.offset or len(source)].count(" ")
        token = tokens[min(before, len(tokens) - 1)]
        raise FormulaError(
            f"The formula cannot be read near {token[0]!r} ({_place(token)})."
        ) from None
    return _convert(tree.body, tokens, 0)


def _check_sequence(tokens: list[re.Match[str]]) -> None:
    """Name the slips that Python's parser would report obscurely."""
    opened = []
    for token in tokens:
        if token[0] == "(":
            opened.append(token)
        elif token[0] == ")":
            if not opened:
                raise FormulaError(f"The formula's ')' {_place(token)} closes nothing.")
            opened.pop()
        elif token[0] == "," and not opened:
            raise FormulaError(f"Stray ',' {_place(token)}; numbers take a decimal point.")
        if len(opened) >= MAX_DEPTH:
            raise _too_deep()
    if opened:
        raise FormulaError(f"The formula's '(' {_place(opened[-1])} is never closed.")
    for first, second in itertools.pairwise(tokens):
        ends = first.lastgroup != "symbol" or first[0] == ")"
        begins = second.lastgroup != "symbol" or (second[0] == "(" and first.lastgroup != "name")
        if ends and begins:
            names = first.lastgroup == second.lastgroup == "name"
            raise FormulaError(
                f"An operator such as '*' is missing between {first[0]!r} and {second[0]!r}"
                f" ({_place(second)})."
                + (" Put a column's name between backquotes if it has spaces." if names else "")
            )


def _convert(node: ast.expr, tokens: list[re.Match[str]], depth: int) -> Node:
    if depth > MAX_DEPTH:
        raise _too_deep()
    match node:
        case ast.Name(id=placeholder):
            return _leaf(tokens[int(placeholder[1:])])
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return _convert(operand, tokens, depth + 1)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            inner = _convert(operand, tokens, depth + 1)
            return -inner if isinstance(inner, float) else Call("negative", (inner,))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
            function, parts = _ARITHMETIC[type(op)], [left, right]
        case ast.Compare(left=left, ops=[relation], comparators=[right]):
            function, parts = _COMPARISONS[type(relation)], [left, right]
        case ast.Compare():
            raise FormulaError("Write a chain of comparisons as a product: (a < x)*(x < b).")
        case ast.Call(func=ast.Name(id=placeholder), args=parts, keywords=[]):
            function = _function(tokens[int(placeholder[1:])][0], len(parts))
        case _:
            raise FormulaError(
                "The formula has a stray ',' or '*', or empty brackets. Numbers take a decimal"
                " point."
            )
    return Call(function, tuple([_convert(part, tokens, depth + 1) for part in parts]))


def _leaf(token: re.Match[str]) -> str | float:
    if token.lastgroup == "name":
        return token[0].strip("`")
    if math.isinf(float(token[0])):
        raise FormulaError(f"The number {token[0]} in the formula is too large.")
    return float(token[0])


def _function(written: str, count: int) -> str:
    function = ALIASES.get(written, written)
    if function not in ARITY:
        bare = written.rpartition(".")[2].lower()
        near = difflib.get_close_matches(bare, [*ARITY, *ALIASES], n=1)
        advice = (
            f"Did you mean {near[0]!r}?"
            if near
            else f"For a product write '{written}*(...)'. The functions are {', '.join(ARITY)}."
        )
        raise FormulaError(f"The formula calls {written!r}, which is no known function. {advice}")
    if count != ARITY[function]:
        plural = "s" if ARITY[function] > 1 else ""
        raise FormulaError(f"{written!r} takes {ARITY[function]} argument{plural}, not {count}.")
    return function


def _too_deep() -> FormulaError:
    return FormulaError(
        f"The formula nests or chains more than {MAX_DEPTH} operations. Group a long sum in"
        " brackets, or write the model as a JAX function."
    )
