"""Sections 2, 3 and 4.1 to 4.3: known answers, and controls that must fail."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from calming.claims import bias, regression
from calming.claims.audit import second_opinion
from calming.claims.calmed_sample import calmed_sample_of
from calming.claims.sample import sample_of
from calming.models.sls import log_likelihood
from calming.precision import float64
from calming.study.evaluate import evaluate
from calming.study.presets import shipped
from calming.study.simulate import simulate
from calming.theory.expansions import length
from calming.theory.rates import log_slope


@cache
def run(name, cell):
    scenario = shipped(name)
    scenario = scenario.model_copy(update={"replicates": min(scenario.replicates, 4000)})
    return simulate(scenario, cell, scenario.cells()[cell])


def rows(name, cell, claim, subject=None):
    scenario = shipped(name).model_copy(update={"claims": [claim]})
    evidence = evaluate(scenario, {cell: subject or run(name, cell)})
    return pd.DataFrame(evidence.rows).set_index(["form", "part"]).sort_index()


def test_the_bernoulli_counterexample_against_closed_forms():
    found = rows("bernoulli", "n=60", "thm-2.4")
    row, information = found.loc["printed", "fisher"], 60 * 3 / 16
    remainder = special.logit(6 / 60) - special.logit(1 / 4) - (6 - 15) / information
    tau3 = 60 / (6 * 3**0.5) / information**1.5
    assert (row.verdict, row.violations) == ("refuted", 3)
    assert row.left == pytest.approx(abs(remainder) * information**0.5)
    assert row.right == pytest.approx(3 / 4 * tau3 * 81 / information)
    assert (round(row.left, 3), round(row.right, 3)) == (1.002, 0.826)
    assert set(found.loc["corrected"].verdict) == {"holds"}


def test_a_cubic_attains_the_sharp_constant():
    found = rows("examples", "cubic", "thm-2.4")
    assert found.loc["printed", "fisher"].left == pytest.approx((1 - 0.18**0.5) / 0.41 - 1)
    assert found.loc["corrected", "fisher-sharp"].max_ratio == pytest.approx(1, abs=1e-6)
    sharp = rows("examples", "cubic", "thm-3.1").loc["corrected", "wilks-sharp"]
    shift = (1 - 0.18**0.5) / 0.41
    assert sharp.verdict == "holds"
    assert sharp.right == pytest.approx(2 * shift - shift**2 + 0.41 * shift**3 / 3 - 1)


@pytest.mark.parametrize(
    ("name", "cell", "claim", "part", "corrected"),
    [
        ("bernoulli", "n=60,x=1.2,metric_scale=10", "thm-2.2", "fisher", "holds"),
        ("examples", "kink", "thm-2.2", "wilks-lower", "holds"),
        ("examples", "cubic", "thm-2.5", "risk", "holds"),
        ("examples", "ridge-cubic", "prop-2.6", "bias", "holds"),
        ("examples", "ridge-cubic", "thm-3.8", "loss", "holds"),
        ("examples", "cubic", "thm-3.1", "wilks", "holds"),
        ("examples", "cubic", "thm-3.1", "loss", "holds"),
        ("examples", "wall", "thm-3.3", "wilks", "outside-hypotheses"),
        ("warm-start", "offset=0.7", "thm-4.1", "fisher", "outside-hypotheses"),
    ],
)
def test_counterexamples_refute_the_printed_form_only(name, cell, claim, part, corrected):
    found = rows(name, cell, claim)
    assert found.loc["printed", part].verdict == "refuted"
    assert found.loc["corrected", part].verdict == corrected


@pytest.mark.parametrize("name", ["bernoulli", "examples"])
def test_every_refuting_score_meets_the_deviation_bound_at_every_level(name):
    """The paper asks for (2.2) at all x, while a row's hypothesis is only at the x in use."""
    runs = {cell: run(name, cell) for cell in shipped(name).cells()}
    found = pd.DataFrame(evaluate(shipped(name), runs).rows)
    cells = set(found.cell[found.verdict == "refuted"])
    assert len(cells) >= 2
    for cell in cells:
        score, probability = runs[cell].data["score"], runs[cell].data["probability"]
        # The score lies on a line, so z(B, x) is least for a B that sees this line alone.
        assert np.linalg.matrix_rank(score) == 1
        squares = (score**2).sum(axis=1) / (probability @ (score**2).sum(axis=1))
        last_level = ((np.sqrt(np.maximum(2 * squares - 1, 1)) - 1) / 2) ** 2
        tails = np.less_equal.outer(squares, squares) @ probability
        assert (tails <= 3 * np.exp(-last_level)).all(), cell


@float64
def test_concavity_is_asked_of_the_likelihood_and_not_only_of_its_penalised_form():
    scenario = shipped("examples")

    def concave(weight):
        model = scenario.cell({"penalty": {"kind": "ridge", "weight": weight}})
        condition = sample_of(simulate(scenario, "ridge", model)).concavity
        return condition.met_at(condition.bracket.upper)

    # −f″ falls to 1 − 2·0.41 − weight.
    assert (concave(0.17), concave(0.19)) == (True, False)


def test_the_remainder_falls_like_root_n_and_small_samples_are_outside():
    sizes = [100, 10_000, 100_000, 1_000_000]
    found = [rows("logistic", f"n={n}", "thm-2.4").loc["printed", "fisher"] for n in sizes]
    assert [row.verdict for row in found] == ["outside-hypotheses", "holds", "holds", "holds"]
    assert log_slope(sizes[1:], [row.value for row in found[1:]]).value == pytest.approx(
        -0.5, abs=0.03
    )


@float64
def test_the_calmed_wilks_statistic_is_half_sigma_squared_chi_squared():
    statistic = calmed_sample_of(run("decay-unsmoothed", "n=30,sigma=0.05")).unrestricted.statistic
    assert stats.kstest(statistic, stats.chi2(2, scale=0.05**2 / 2).cdf).pvalue > 0.001
    assert stats.kstest(statistic, stats.chi2(2, scale=2 * 0.05**2).cdf).pvalue < 1e-100


@float64
def test_effective_dimensions_of_a_regression_match_their_simulation():
    subject = run("decay-variants", "spread=4")
    theta, eta = calmed_sample_of(subject).leading
    target = length(subject.experiment.metric_tensor, theta) ** 2
    simulated = target.mean(), (target + (eta**2).sum(axis=1)).mean()
    assert regression._dimensions(subject.experiment) == pytest.approx(simulated, rel=0.06)


@float64
def test_the_restricted_estimate_matches_a_bounded_solver():
    sample = calmed_sample_of(run("warm-start", "offset=0.7"))
    local, estimates = sample.local_set, sample.estimates
    reach = local.radius * np.array([2**0.5, 1])
    centre = np.concatenate([local.theta, local.eta])
    for i, response in enumerate(1 + sample.noise[:10, 0]):
        bounds = centre - reach, centre + reach
        peer = optimize.lsq_linear([[0, 1], [1, -1]], [response, 0], bounds, method="bvls").x
        np.testing.assert_allclose([estimates.theta[i, 0], estimates.eta[i, 0]], peer, atol=1e-9)


@float64
def test_a_second_opinion_notices_a_fit_that_stopped_at_the_expansion():
    subject = run("logistic", "n=10000")
    model, score = subject.experiment, subject.data["score"][:4]
    lazy = model.centre + sample_of(subject).expansion.leading[:4]
    values = np.array(
        [log_likelihood(*pair, model.expected) for pair in zip(lazy, score, strict=True)]
    )
    fits = {"estimate": lazy, "value": values, "status": np.zeros(4)}
    assert "higher maximum" in second_opinion(
        log_likelihood, score, model.expected, fits, model.information
    )
    assert sample_of(subject).doubt == ""


EXPANSIONS = [
    *(
        ("logistic", "n=100000", f"thm-{number}")
        for number in ["2.2", "2.3", "2.4", "2.5", "3.1", "3.2", "3.3"]
    ),
    *(("penalised", "n=250000", claim) for claim in ("thm-2.7", "thm-3.8")),
    *(("decay", "n=3000000", f"thm-4.{number}") for number in (1, 2, 3)),
]


@pytest.mark.negative_control(
    "thm-2.2",
    "thm-2.3",
    "thm-2.4",
    "thm-2.5",
    "thm-2.7",
    "thm-3.1",
    "thm-3.2",
    "thm-3.3",
    "thm-3.8",
    "thm-4.1",
    "thm-4.2",
    "thm-4.3",
)
@pytest.mark.parametrize(("name", "cell", "claim"), EXPANSIONS)
def test_a_wrong_score_refutes_what_holds_with_the_right_one(name, cell, claim):
    subject = run(name, cell)
    # The leading term gets the wrong sign, and for the quadratic forms the wrong size.
    wrong = replace(subject, data={"score": -0.8 * subject.data["score"]})
    sample = calmed_sample_of if name == "decay" else sample_of
    vars(sample(wrong))["doubt"] = ""  # The second opinion would notice first.

    def verdicts(subject):
        found = rows(name, cell, claim, subject).loc["printed"]
        return set(found.verdict[~found.misprint & (found.index != "bias-variance")])

    assert verdicts(subject) == {"holds"}
    assert "refuted" in verdicts(wrong)


@pytest.mark.negative_control("prop-2.6", "prop-3.5", "thm-2.7", "thm-3.8")
@pytest.mark.parametrize(
    ("claim", "part"),
    [("prop-2.6", "bias"), ("prop-3.5", "bias"), ("thm-2.7", "risk"), ("thm-3.8", "loss")],
)
def test_a_dropped_bias_term_is_refuted(claim, part, monkeypatch):
    assert rows("penalised", "n=250000", claim).loc["printed", part].verdict == "holds"
    bias_of = bias.bias_of
    monkeypatch.setattr(
        bias, "bias_of", lambda model, at: bias_of(model, at)._replace(leading=0 * at)
    )
    assert rows("penalised", "n=250000", claim).loc["printed", part].verdict == "refuted"
