from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

from calming.precision import float64
from calming.report.render import render
from calming.study import config
from calming.study.errors import StudyError
from calming.study.evaluate import run_scenario
from calming.study.evidence import Result
from calming.study.planning import make_plan
from calming.study.provenance import provenance
from calming.theory.curvature import jacobian_at

X = np.linspace(0, 3, 12)
Y = 2 * np.exp(-X) + 0.05 * np.random.default_rng(0).standard_normal(12)
TEXT = '#panic("x") <script>alert(1)</script> $y'
MODEL = {"file": "my data.csv", "formula": "y ~ a*exp(-b*`#x $`)", "start": {"a": 1, "b": 1}}


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns = {"#x $": X, "y": Y, "tiny": 1e-9 * Y, "count": np.round(10 * abs(Y))}
    pd.DataFrame(columns).to_csv("my data.csv", index=False)


def settings(**changes):
    return config.checked({"models": {"mine": MODEL | changes}, "only": "mine", "preset": "smoke"})


def scenario(**changes):
    (found,) = config.scenarios(settings(**changes))
    return found


def report_of(scenario):
    result = Result(scenario, run_scenario(scenario), provenance())
    result.write(Path("evidence.json.gz"))
    study = {"preset": "smoke", "seed": 0, "claims": [], "scenarios": ["mine"]}
    render([Result.read(Path("evidence.json.gz"))], study, [], Path("results"))
    return result.evidence, Path("results/report.html").read_text("utf-8")


def test_from_config_to_chapter():
    evidence, html = report_of(scenario(description=TEXT, repeats=[1, 100_000]))
    rows = pd.DataFrame(evidence.rows).query("verdict != 'measured' and form == 'corrected'")
    assert set(rows.claim) == {"thm-4.1", "thm-4.2", "thm-4.3"}
    assert set(rows.constants) == {"searched"}
    assert set(rows.verdict[rows.n == 12]) == {"outside-hypotheses"}
    assert set(rows.verdict[rows.n > 12]) == {"holds"}
    assert (rows.max_ratio[rows.n > 12] > 0).all()

    estimate, _ = optimize.curve_fit(lambda x, a, b: a * np.exp(-b * x), X, Y)
    shown = [float(record["estimate"]) for record in evidence.tables["own-summary"]]
    np.testing.assert_allclose(shown, estimate, 1e-5)
    assert "<script>alert" not in html
    assert TEXT in unescape(html)
    assert "Trust " in html


def test_a_poisson_model_gets_its_fit_and_the_reason():
    model = scenario(formula="count ~ a*exp(-b*`#x $`)", family="poisson")
    evidence, html = report_of(model)
    assert not evidence.rows
    assert "Poisson maximum likelihood" in html
    assert "not the poisson family" in html


@float64
def test_the_experiment_does_not_depend_on_units():
    plain = scenario(repeats=[4])
    scaled = scenario(repeats=[4], formula="tiny ~ a*exp(-b*`#x $`)", start={"a": 1e-9, "b": 1})
    first, second = (s.cells()["n=48"] for s in (plain, scaled))
    step = np.array([1.0, -2.0])
    np.testing.assert_allclose(first.image(step), second.image(step), 1e-5)
    jacobian = jacobian_at(second.model, second.truth)
    np.testing.assert_allclose(jacobian.T @ jacobian, 4 * np.eye(2), atol=1e-8)


def test_a_change_to_the_file_changes_every_stage():
    before = make_plan(settings()).tasks["mine"]
    Path("my data.csv").write_text(Path("my data.csv").read_text().replace("\n0.0,", "\n0.01,"))
    after = make_plan(settings()).tasks["mine"]
    assert list(after.files) == ["my data.csv"]
    assert before.data != after.data
    assert before.evidence != after.evidence


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"file": "none.csv"}, "models.mine: Cannot read 'none.csv'"),
        ({"formula": "y ~ a*epx(b)"}, "models.mine: .*Did you mean 'exp'"),
        ({"strat": {}}, "models.mine.strat: there is no such key"),
        ({"start": {"a": "one"}}, "models.mine.start.a"),
        ({"layout": {"decimal": ";"}}, "models.mine.layout: The decimal mark"),
        ({"layout": {"shete": "a"}}, "models.mine.layout.shete"),
        ({"repeats": [0]}, "models.mine.repeats"),
        ({"formula": "(y > 1) ~ expit(a + b*`#x $`)", "family": "bernoulli"}, "separation"),
    ],
)
def test_a_mistake_names_its_key_before_any_job(changes, message):
    with pytest.raises(StudyError, match=message):
        scenario(**changes)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"penalty": 0.1}, "without a penalty"),
        ({"bounds": {"a": [0, 1.5]}}, "on a bound"),
        ({"formula": "exp(-`#x $`) ~ a*exp(-b*`#x $`)"}, "no noise"),
    ],
)
def test_fits_that_the_theorems_do_not_cover(changes, reason):
    found = scenario(**changes)
    assert found.claims == ["study-own-fit"]
    assert reason in found.settings["obstacle"]
