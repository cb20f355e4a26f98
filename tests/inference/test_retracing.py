import jax
import jax.numpy as jnp
import numpy as np
import pytest

import calming
from calming.inference.formula import parse
from calming.inference.mean import Mean
from calming.precision import float64

LAYOUT = tuple((name, ()) for name in "abc")
X = np.linspace(0.1, 3.1, 9)
Y = 2 * np.exp(-0.7 * X) + 0.01 * (-1) ** np.arange(9)
START = {"a": 1.0, "b": 1.0}


@pytest.mark.parametrize(
    "text",
    [
        "a*(x/b)**c/(1 + (x/b)**c)",
        "a/(1 + (b/x)^c)",
        "a/(1 + exp(-c*(log(x) - log(b))))",
        "a*sqrt(b*x)*c",
        "a*exp(-b/x)*c",
        "a*(1 - exp(-b*x))^c",
        "a*max(x - b/9, 0)^c",
        "where(x > b/9, a*(x - b/9)^c, 0)",
        "a/(1 + exp(2000*c*b*(x < 0.1)))",
    ],
)
@float64
def test_derivatives_at_a_zero_dose_match_differences(text):
    def mean(theta):
        return Mean(parse(text), LAYOUT)(theta, {"x": np.array([0, 0.3, 1, 2])})

    @jax.jit
    def derivatives(theta):
        gradient = jax.grad(lambda at: mean(at).sum())
        return mean(theta), gradient(theta), jax.jacfwd(mean)(theta), jax.jacfwd(gradient)(theta)

    def difference(part):
        pairs = [(derivatives(theta + h), derivatives(theta - h)) for h in 1e-6 * np.eye(3)]
        return np.array([up[part] - down[part] for up, down in pairs]).T / 2e-6

    theta = np.array([2.0, 1.5, 0.6])
    _, gradient, jacobian, hessian = derivatives(theta)
    np.testing.assert_allclose(jacobian, difference(0), atol=1e-7, equal_nan=False)
    np.testing.assert_allclose(gradient, difference(0).sum(0), atol=1e-7, equal_nan=False)
    np.testing.assert_allclose(hessian, difference(1), atol=1e-6, equal_nan=False)


@float64
def test_an_infinite_slope_is_not_hidden():
    mean = Mean(lambda params, _: jnp.sqrt(params["a"]), LAYOUT)
    assert jax.grad(mean)(np.zeros(3), {})[0] == np.inf


def test_a_function_with_a_zero_dose_is_fitted_and_refitted():
    def hill(params, data):
        return params["low"] + params["top"] / (1 + (params["half"] / data["x"]) ** params["c"])

    x = np.array([0, 0, 0.1, 0.3, 1, 2, 3, 5, 10, 30])
    y = 3 + 100 * x**0.8 / (2 + x**0.8) + (-1) ** np.arange(10)
    start = {"low": 0, "top": 80, "half": 1, "c": 1}
    fit = calming.fit(hill, {"x": x, "y": y}, start)
    nearly = calming.fit(hill, {"x": np.maximum(x, 1e-30), "y": y}, start)
    np.testing.assert_allclose(fit.estimate, nearly.estimate, rtol=1e-7)
    np.testing.assert_allclose(fit.stderr, nearly.stderr, rtol=1e-7)
    np.testing.assert_allclose(fit.refit([y + 1]).estimate[0], fit.estimate + np.eye(4)[0], 1e-5)


@pytest.fixture(scope="module")
def expected():
    return calming.fit("y ~ a*exp(-b*x)", {"x": X, "y": Y}, START).estimate


@pytest.mark.parametrize("used_before", [False, True])
def test_a_jitted_function_works_in_float32_before_and_after(expected, used_before):
    x = X.copy()
    model = jax.jit(lambda params, _: params["a"] * jnp.exp(-params["b"] * x))
    if used_before:
        assert model(START, {}).dtype == np.float32
    np.testing.assert_allclose(calming.fit(model, {"y": Y}, START).estimate, expected, rtol=1e-12)
    assert model(START, {}).dtype == np.float32


def test_a_jitted_helper_that_has_run_in_float32_regains_its_digits(expected):
    x = X.copy()
    helper = jax.jit(lambda rate: jnp.exp(-rate * x))
    helper(1.0)
    fit = calming.fit(lambda params, _: params["a"] * helper(params["b"]), {"y": Y}, START)
    np.testing.assert_allclose(fit.estimate, expected, rtol=1e-12)


def test_float32_constants_and_casts_are_widened(expected):
    one = jnp.ones(9)

    def model(params, data):
        theta = jnp.array([params["a"], params["b"]], dtype=jnp.float32)
        return one * theta[0] * jnp.exp(-theta[1] * data["x"].astype(jnp.float32))

    fit = calming.fit(model, {"x": X, "y": Y}, START)
    np.testing.assert_allclose(fit.estimate, expected, rtol=1e-12)


def test_a_loop_is_differentiated_through(expected):
    def model(params, data):
        def step(level, gap):
            return (level * jnp.exp(-params["b"] * gap),) * 2

        return jax.lax.scan(step, params["a"], jnp.diff(data["x"], prepend=0))[1]

    np.testing.assert_allclose(calming.fit(model, {"x": X, "y": Y}, START).estimate, expected)
