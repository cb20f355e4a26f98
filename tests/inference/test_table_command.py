import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from calming.inference.table_command import main

X = np.linspace(0, 4, 12)
SIGMA = 0.1 + 0.05 * X
Y = 3 * np.exp(-0.7 * X) + 0.3 + 0.3 * SIGMA * np.random.default_rng(0).standard_normal(12)
DECAY = ["--formula", "y ~ a*exp(-b*x)", "--start", "a=1", "--start", "b=0.1"]
LINE = ["--formula", "y ~ a + b*x", "--start", "a=0,b=0"]
DESIGN = np.column_stack([np.ones(12), X])


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The exit status, the output and the messages of the command on a table."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("calming.compilation.keep_compiled", lambda: None)

    def run(*options, file="data.csv", **columns):
        pd.DataFrame({"x": X, "y": Y, "s": SIGMA} | columns).to_csv("data.csv", index=False)
        status = main([file, *options])
        out, err = capsys.readouterr()
        return status, json.loads(out, parse_constant=refuse) if "--json" in options else out, err

    return run


def values(record, key):
    return list(record[key].values())


def test_a_weighted_fit_agrees_with_scipy(run):
    status, record, err = run(*DECAY, "--sigma", "s", "--absolute-sigma", "--json")
    estimate, covariance = optimize.curve_fit(
        lambda x, a, b: a * np.exp(-b * x), X, Y, (3, 1), SIGMA, True, xtol=1e-14, ftol=1e-14
    )
    assert (status, err, record["converged"], record["n"]) == (0, "", True, 12)
    np.testing.assert_allclose(values(record, "estimate"), estimate, 1e-6)
    np.testing.assert_allclose(values(record, "stderr"), np.diag(covariance) ** 0.5, 1e-5)


@pytest.mark.parametrize("method", ["wilks", "wald"])
def test_the_interval_of_a_transformed_response(run, method):
    model = ["--formula", "a + b*x", "--response", "log(y)", "--start", "a=0,b=0"]
    _, record, _ = run(*model, "--level", "0.9", "--method", method, "--json")
    line = stats.linregress(X, np.log(Y))
    assert record["upper"]["b"] == pytest.approx(line.slope + stats.t.ppf(0.95, 10) * line.stderr)


@pytest.mark.parametrize(
    ("penalty", "weights"), [("2", [2, 2]), ("b=5", [0, 5]), ("2.5*b^2", [0, 5])]
)
def test_penalties(run, penalty, weights):
    _, record, _ = run(*LINE, "--penalty", penalty, "--method", "wald", "--json")
    ridge = np.linalg.solve(DESIGN.T @ DESIGN + np.diag(weights), DESIGN.T @ Y)
    np.testing.assert_allclose(values(record, "estimate"), ridge, 1e-6)


def test_a_smoother_from_a_file(run):
    smoother = np.random.default_rng(1).standard_normal((4, 12))
    np.savetxt("s.csv", smoother, delimiter=",")
    _, record, _ = run(*LINE, "--smoother", "s.csv", "--method", "wald", "--json")
    expected = np.linalg.lstsq(smoother @ DESIGN, smoother @ Y)[0]
    np.testing.assert_allclose(values(record, "estimate"), expected, 1e-6)


def test_bounds(run):
    _, record, _ = run(*LINE, "--bounds", "b=-0.1:,a=:9", "--json")
    assert values(record, "estimate") == pytest.approx([np.mean(Y + 0.1 * X), -0.1])


def test_the_table_names_the_lines_it_dropped(run, tmp_path):
    status, out, _ = run(*LINE, "--plot", "fit.png", y=np.where(X[3] == X, np.nan, Y))
    assert status == 0
    assert "Dropped line 5" in out
    assert f"{np.polyfit(np.delete(X, 3), np.delete(Y, 3), 1)[0]:.6g}" in out
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


def test_a_failed_fit_exits_with_1_and_an_open_end_is_not_null(run):
    model = ["--formula", "y ~ expit(a + b*x)", "--start", "a=0,b=0", "--family", "bernoulli"]
    status, record, err = run(*model, "--json", "--diagnose", y=X > 2)
    assert (status, record["converged"], record["estimate"]["b"]) == (1, False, None)
    assert record["upper"]["b"] == "Infinity"
    assert "separation" in err
    assert "Trust no" in record["diagnosis"]["advice"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--formula", "y ~ a*epx(x)", "--start", "a=1"], "Did you mean 'exp'"),
        (["--formula", "y ~ a*xx", "--start", "a=1"], "Did you mean 'x'"),
        (["--formula", "yy ~ a*x", "--start", "a=1"], "no column 'yy'. Did you mean 'y'"),
        (["--formula", "y ~ a*x"], "'a' in the formula is neither"),
        (["--start", "a=1"], "required: --formula"),
        ([*LINE, "--start", "c=1,5"], "decimal points"),
        ([*LINE, "--start", "a=2"], "twice"),
        ([*LINE, "--bounds", "a=0"], "NAME=LOW:HIGH"),
        ([*LINE, "--sigma", "sd"], "no column 'sd'"),
        ([*LINE, "--penalty", "x^2"], "not a parameter"),
        ([*LINE, "--smoother", "tangnet"], "'tangent' or a file"),
        ([*LINE, "--response", "s"], "names the response already"),
        ([*LINE, "--level", "95"], "between 0 and 1"),
        ([*LINE, "--lines", "two"], "ranges"),
        ([*LINE, "--encoding", "klingon"], "no text encoding"),
    ],
)
def test_a_mistake_exits_with_2_and_names_its_cause(run, options, message):
    status, record, err = run(*options, "--json")
    assert (status, record["converged"]) == (2, False)
    assert message in err
    assert message in record["error"]


def test_a_missing_file(run):
    assert run(*LINE, file="none.csv")[::2] == (
        2,
        "calming fit: Cannot read 'none.csv': No such file or directory.\n",
    )


def test_a_second_process_compiles_nothing(tmp_path):
    pd.DataFrame({"x": X, "y": Y}).to_csv(tmp_path / "data.csv")
    code = "import sys, calming.cli; sys.exit(calming.cli.main())"
    environment = os.environ | {
        "XDG_CACHE_HOME": str(tmp_path),
        "HOME": str(tmp_path),
        "JAX_EXPLAIN_CACHE_MISSES": "1",
    }
    first, second = (
        subprocess.run(
            [sys.executable, "-c", code, "fit", str(tmp_path / "data.csv"), *DECAY],
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        )
        for _ in range(2)
    )
    assert "PERSISTENT COMPILATION CACHE MISS" in first.stderr
    assert "PERSISTENT COMPILATION CACHE MISS" not in second.stderr
    assert first.stdout == second.stdout
