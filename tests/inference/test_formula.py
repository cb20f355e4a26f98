import subprocess
import sys

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from calming.inference.formula import FormulaError, parse
from calming.inference.formula_syntax import ALIASES, ARITY
from calming.precision import float64

X = np.array([0.0, 0.5, 2.0])


@float64
def value(text, params, **data):
    return np.asarray(parse(text)(params, data))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a*x^2 + 1", 3 * X**2 + 1),
        ("-x^2*a", -(X**2) * 3),
        ("a^2^-1 + x", 3**0.5 + X),
        ("a − 007×x/1e1", 3 - 0.7 * X),
        ("a*sin(pi*x)", 3 * np.sin(np.pi * X)),
        ("(x - a)^3", (X - 3) ** 3),
        ("a*(x > 0) - (x >= 2)", [0, 3, 2]),
        ("ifelse(x < 1, a, x)", [3, 3, 2]),
    ],
)
def test_precedence_and_spellings(text, expected):
    np.testing.assert_allclose(value(text, {"a": 3.0}, x=X), expected, atol=1e-15)


@pytest.mark.parametrize("name", sorted(set(ARITY) - {"where", "softplus"}))
def test_functions_agree_with_numpy_and_scipy(name):
    arguments = [1.3 if name == "arccosh" else 0.3, 0.7][: ARITY[name]]
    reference = getattr(np, name, None) or getattr(special, name)
    text = f"{name}({', '.join('ab'[: ARITY[name]])})"
    got = value(text, dict(zip("ab", arguments, strict=False)))
    assert got == pytest.approx(reference(*arguments), rel=1e-12)


def test_every_alias_names_a_function():
    assert set(ALIASES.values()) <= set(ARITY)


def test_awkward_names():
    formula = parse("log(`net ~ count`) ~ lambda*`time (s)` + gamma*µ + Sepal.Length")
    columns = ["µ", "time (s)", "net ~ count", "Sepal.Length", "gamma"]
    assert formula.predictors(["lambda", "gamma"], columns) == ("time (s)", "µ", "Sepal.Length")
    assert formula.response_text == "log(net ~ count)"
    np.testing.assert_allclose(formula.response({"net ~ count": [1, 3]}), [0, np.log(3)], 1e-15)


def test_data_to_predict_at_need_no_response():
    assert parse("y ~ a*x").predictors(["a"], ["x"]) == ("x",)


def test_a_column_may_be_called_pi():
    assert parse("y ~ a*pi").predictors(["a"], ["y", "pi"]) == ("pi",)
    assert value("a*pi", {"a": 2.0}, pi=5.0) == 10


def test_equal_right_sides_share_compiled_code():
    first, second = parse("y ~ a*x^2"), parse("z~a * x**2")
    assert first == second
    assert hash(first) == hash(second)
    assert first != parse("y ~ a*x^3")


@float64
def test_derivatives_at_a_zero_base():
    def of(text):
        return lambda b: parse(text)({"b": b}, {"x": 1.0})

    assert jax.grad(jax.grad(jax.grad(of("(x - b)^2"))))(1.0) == 0
    assert jax.grad(jax.grad(of("(x - b)^2/x")))(1.0) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ a*epx(x)", "'epx'.*Did you mean 'exp'"),
        ("y ~ a*np.exp(x)", "Did you mean 'exp'"),
        ("y ~ a(1 + x)", r"'a\*\(...\)'"),
        ("y ~ 2x", "missing between '2' and 'x'"),
        ("y ~ a*reaction time", "backquotes"),
        ("y = a*x", "response ~ expression"),
        ("y ~ a*(x", "character 7 is never closed"),
        ("y ~ a*x)", "closes nothing"),
        ("y ~ a*/x", "near '/'"),
        ("y ~ a*x +", r"near '\+'"),
        ("y ~ 0,5*a", "decimal point"),
        ("y ~ log(x, 2)", "takes 1 argument, not 2"),
        ("y ~ exp(*x)", "stray"),
        ("y ~ 1e999*a", "too large"),
        ("2 ~ a*x", "response"),
        ("y ~ ", "form"),
        ("y ~ __import__('os')", "cannot contain"),
        ("y ~ exec(x)", "no known function"),
        ("y ~ " + "(" * 500 + "x" + ")" * 500, "more than 200"),
        ("y ~ " + "-" * 9000 + "x", "more than 200"),
        ("y ~ " + "x+" * 4000 + "x", "more than 200"),
        ("y ~ " + "x+" * 9000 + "x", "limit is 10,000"),
    ],
    ids=lambda text: text[:24],
)
def test_slips_are_named(text, message):
    with pytest.raises(FormulaError, match=message):
        parse(text)


@pytest.mark.parametrize(
    ("text", "parameters", "message"),
    [
        ("y ~ a*dsoe", "a", "'dsoe'.*Did you mean 'dose'"),
        ("y ~ a*time", "a", r"'time \(s\)'\? In a formula, put it between backquotes"),
        ("y ~ a*dose + b", "a", "'b' in the formula is neither"),
        ("y ~ a*dose", "ab", "starting value for 'b'"),
        ("y/a ~ a*dose", "a", "left of"),
        ("y ~ dose", "", "no parameter"),
    ],
)
def test_names_are_checked(text, parameters, message):
    with pytest.raises(FormulaError, match=message):
        parse(text).predictors(list(parameters), ["y", "dose", "time (s)"])


def test_the_longest_chain_allowed_evaluates():
    assert value("+".join(["a"] * 200), {"a": 1.0}) == 200


@given(st.lists(st.sampled_from([*"ax2()+-*/^,<~`. ", "exp", "==", "where"]), max_size=12))
def test_any_text_is_read_or_refused(pieces):
    try:
        formula = parse("".join(pieces))
    except FormulaError:
        return
    assert value(formula.text, dict.fromkeys(formula.names, 1.0)).shape == ()


def test_parsing_does_not_import_jax():
    code = "import sys, calming.inference.formula; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
