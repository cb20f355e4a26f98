"""The verdicts on the appendices, and proof that the checks behind them can fail."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from calming.claims.appendix.search import Bench, search
from calming.claims.findings import at_most
from calming.claims.verdicts import Judge
from calming.experiments.search import Search
from calming.study.evaluate import run_scenario
from calming.study.presets import shipped
from calming.theory.bracket import Bracket
from calming.theory.departure import Departure
from calming.theory.expansions import Expansion
from calming.theory.separable import Separable

SEARCHES = ["block-matrices", "penalty-spectra", "explicit-functions", "polynomial-curves"]


def rows_of(name, claims=None, sweep=None, **settings):
    scenario = shipped(name)
    changes = {"claims": claims, "sweep": sweep, "settings": scenario.settings | settings}
    scenario = scenario.model_copy(update={k: v for k, v in changes.items() if v})
    return pd.DataFrame(run_scenario(scenario).rows)


@cache
def searches():
    return pd.concat(rows_of(name, draws=500, rounds=25) for name in SEARCHES)


def refuted(rows):
    return set(rows[(rows.verdict == "refuted") & ~rows.misprint].claim)


def row(claim, part, cell, form="printed"):
    rows = searches()
    (found,) = rows[
        (rows.claim == claim) & (rows.part == part) & (rows.cell == cell) & (rows.form == form)
    ].itertuples()
    return found


def test_which_printed_forms_fail():
    rows = searches()
    assert refuted(rows[rows.form == "printed"]) == {
        *("lem-3.4", "lem-B.3", "eq-E.1", "lem-F.2", "prop-F.3"),
        *("prop-A.4", "prop-A.5", "prop-A.8", "lem-A.9", "prop-A.10"),
        *("prop-A.12", "prop-A.13", "prop-A.14"),
        *("lem-C.1", "lem-C.2", "lem-C.3", "lem-C.4", "lem-C.6"),
    }


def test_every_refuted_claim_has_a_correction_that_holds_in_each_part():
    rows = searches()
    corrected = rows[rows.form == "corrected"]
    assert refuted(rows) <= set(corrected.claim)
    assert not refuted(corrected)
    assert (corrected.verdict == "holds").groupby([corrected.claim, corrected.part]).any().all()


@pytest.mark.parametrize(
    ("claim", "part", "example", "left", "right"),
    [
        ("prop-A.8", "fisher", "cubic", 0.2 * 1.4**2, 0.3 * 1.008**2),
        ("prop-A.10", "refined", "cubic", 0.392 - 0.2 * 1.008**2, 0.16 * 1.008**3),
        ("lem-A.9", "two-point", "two-points", 0.2 * (1.1**2 - 1), 0.6 * 0.1**2),
        ("prop-A.4", "concentration", "large-metric", 1.4, 1.35),
        ("prop-A.12", "wilks-literal", "ridge-parabola", 0.25, 0),
        ("lem-3.4", "trace", "unidentified", 1 / 0.19, 1.1 / 0.9),
        ("lem-B.1", "norm-literal", "two-by-two", 7 - 2.5 - 4 / 3, 0),
        ("lem-B.3", "lower", "flat-block", 1, 0.01),
        ("lem-B.3", "lower-literal", "third-line", 0.8, 5 - 20**0.5),
        ("lem-C.1", "distance", "parabola", (1.414 - 0.0185 * 1.414**2) ** 2, 1.107 * 1.414**2 / 2),
        ("eq-E.1", "bias", "oblique", 0.5, 0),
        ("lem-F.2", "estimation", "not-commuting", (100**2 + 300**2) / 305**2, 1),
        ("prop-F.3", "prediction", "large-sample", 250.25 + 1 / 17**2, 3),
        ("lem-F.1", "cutoff-literal", "nothing-kept", 1 / 9 + 1 / 81, 0),
    ],
)
def test_counterexamples_agree_with_their_closed_forms(claim, part, example, left, right):
    found = row(claim, part, f"example={example}")
    assert found.verdict == "refuted"
    assert all(hypothesis["met"] for hypothesis in found.hypotheses)
    assert (found.left, found.right) == pytest.approx((left, right), rel=5e-4)


def test_a_huber_function_breaks_the_constant_three_but_not_four():
    printed, corrected = (
        row("prop-A.5", "fisher", "example=huber", f) for f in ("printed", "corrected")
    )
    # ω is largest where the steep piece has just given way to the flat one.
    u = np.linspace(0.001, 2.53, 100_001)
    departure = -0.33 * (u - 0.001) ** 2 + 1.329 * np.maximum(u - 0.75, 0) ** 2
    omega = np.abs(departure / u**2).max()
    assert omega < 1 / 3
    assert (printed.verdict, corrected.verdict) == ("refuted", "holds")
    assert printed.right == pytest.approx(0.99895 * (3 * omega) ** 0.5 / (1 - omega), rel=1e-3)


@pytest.mark.parametrize(
    ("claim", "part", "sharp"),
    [
        ("prop-A.8", "fisher", 9 / 8),
        ("prop-A.12", "wilks", 9 / 16),
        ("prop-A.10", "refined", 45 / 32),
    ],
)
def test_the_search_finds_the_sharp_constants(claim, part, sharp):
    found = row(claim, part, "p=1")
    assert 0.97 * sharp < found.constant * found.max_ratio <= sharp


def test_a_ripple_separates_uniform_smoothness_from_that_along_rays():
    assert row("lem-A.2", "uniform-over-ray", "p=2").value == pytest.approx((6**3 - 60) / 24)


@pytest.mark.negative_control(
    "prop-A.4", "prop-A.5", "prop-A.6", "prop-A.8", "lem-A.9", "prop-A.10", "prop-A.12"
)
@pytest.mark.parametrize("name", SEARCHES)
def test_halving_the_right_side_breaks_each_inequality(name, monkeypatch):
    honest = Judge.pathwise

    def halved(self, part, left, right, **options):
        return honest(self, part, left, Bracket.of(right) * 0.5, **options)

    monkeypatch.setattr(Judge, "pathwise", halved)
    rows = rows_of(name, sweep=[{"p": 2, "q": 2}], draws=300, rounds=20)
    # (A.34) is loose by more than a factor of two: a wrong sign is its control.
    rows = rows[(rows.right > 0) & (rows.part != "refined-value") & ~rows.misprint]
    assert len(rows) > 5
    assert rows[rows.verdict != "refuted"][["claim", "part", "form"]].to_numpy().tolist() == []


@pytest.mark.negative_control("prop-A.10", "prop-A.13", "prop-A.14")
@pytest.mark.parametrize("factor", [0, -1])
def test_a_dropped_or_negated_cubic_term_breaks_the_fourth_order_expansions(factor, monkeypatch):
    honest = Separable.departure

    def tampered(self, shift) -> Departure:
        found = honest(self, shift)
        return found._replace(cubic_gradient=factor * found.cubic_gradient)

    monkeypatch.setattr(Separable, "departure", tampered)
    claims = ["prop-A.10", "prop-A.13", "prop-A.14"]
    rows = rows_of("explicit-functions", claims, [{"p": 1}], draws=300, rounds=0)
    rows = rows[(rows.form == "corrected") & rows.part.str.startswith("refined")]
    assert rows.verdict.tolist() == ["refuted"] * 6


@pytest.mark.negative_control("lem-A.3", "lem-A.11")
def test_the_quadratic_identities_hold_and_notice_a_leading_term_off_by_a_millionth(monkeypatch):
    assert rows_of("perturbed-linear").verdict.tolist() == ["holds"] * 12
    honest = Expansion.leading.func
    monkeypatch.setattr(Expansion, "leading", property(lambda self: 1.000001 * honest(self)))
    assert rows_of("perturbed-linear").verdict.tolist() == ["refuted"] * 12


def test_remainders_of_a_log_cosh_fit_fall_at_their_rates_and_need_the_right_signs():
    rows = rows_of(
        "perturbed-poisson", ["prop-A.8", "prop-A.10", "prop-A.14"], [{"n": 10**4}, {"n": 10**6}]
    )
    assert set(rows[~rows.misprint].verdict) == {"holds"}
    assert set(rows[rows.part.str.startswith("refined") & rows.misprint].verdict) == {"refuted"}
    for part, exponent in (("fisher", -0.5), ("refined", -1)):
        for _, sweep in rows[(rows.part == part) & (rows.form == "printed")].groupby("claim"):
            assert np.diff(np.log10(sweep.value)) / 2 == pytest.approx([exponent], abs=0.03)


def test_a_real_curve_shows_the_missing_half_and_meets_the_corrections():
    rows = rows_of("decay-corners", sweep=[{"n": 300000}])
    assert set(rows[rows.form == "corrected"].verdict) == {"holds"}
    assert "lem-C.1" in refuted(rows)


def test_rates_in_the_sequence_model_are_near_the_stated_ones():
    evidence = run_scenario(shipped("sobolev-balls", "smoke"))
    rows = pd.DataFrame(evidence.rows).dropna(subset="target")
    assert len(rows) == 10
    assert np.allclose(rows.value, rows.target, atol=0.03)
    risks = pd.DataFrame(evidence.tables["minimax-risk"])
    assert (abs(risks.simulated - risks.risk) < 4 * risks.mc_se).all()
    # For s₀ = 1 the worst risk of a projection is M + n/(M + 1)², least near M + 1 = (2n)^⅓.
    cut = risks[risks.method == "projection"]
    assert np.allclose(cut.choice + 1, np.cbrt(2 * cut["size"]), atol=0.6)


def test_a_spectrum_just_above_the_cutoff_is_outside_the_hypotheses():
    values = {"information": [[1, 0], [0, 1]], "spectrum": [1 + 1e-14, 8], "truth": [0, 0]}
    examples = {"edge": {"claims": ["lem-F.1", "prop-F.3"], "values": values}}
    rows = rows_of("penalty-spectra", sweep=[{"example": "edge"}], examples=examples)
    assert set(rows[~rows.misprint].verdict) == {"outside-hypotheses"}


def draw_number(source, p, q):
    return {"x": source.uniform(0, 2)}


def test_a_search_climbs_to_the_edge_of_a_hypothesis_but_not_over_it():
    def statement(bench, x):
        yield bench.judge("printed", at_most("x ≤ 1", x, 1)).pathwise("square", x**2, 1.0)

    (found,) = search(statement, draw_number, Search(draws=100, rounds=300))
    assert found.verdict == "holds"
    assert found.max_ratio == pytest.approx(1, abs=1e-9)


def test_local_maximisation_finds_a_violation_that_sampling_misses():
    def statement(bench, x):
        yield bench.judge("printed").pathwise("peak", 1.0001 - np.abs(x - 0.7), 1.0)

    verdicts = [
        search(statement, draw_number, Search(draws=100, rounds=r))[0].verdict for r in (0, 40)
    ]
    assert verdicts == ["holds", "refuted"]


def test_violations_outside_the_hypotheses_refute_nothing():
    judge = Bench().judge("printed", at_most("x ≤ 1", np.array([2.0, 3.0]), 1))
    assert judge.pathwise("square", np.array([4.0, 9.0]), 1.0).verdict == "outside-hypotheses"


def test_an_unknown_example_is_named():
    with pytest.raises(ValidationError, match="'cubc' is not among"):
        Search(example="cubc")
