"""The network claims on their shipped scenarios, and with their statements broken on purpose."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import root
from scipy.special import expit

from calming.claims.network import curvature, expansion, smoothness
from calming.claims.network.sample import Sample, sample_of
from calming.precision import float64
from calming.study.evaluate import evaluate, run_scenario
from calming.study.presets import shipped
from calming.study.simulate import simulate
from calming.theory.network_geometry import Geometry
from calming.theory.network_information import FullInformation

SMOKE = shipped("network-restricted", "smoke")
LEMMAS = shipped("network-lemmas").model_copy(update={"settings": {"count": 40}})
FORK = shipped("network-fork").model_copy(update={"replicates": 200, "tile": 200})
ACTIVE, ORACLE = SMOKE.cells()


@cache
def runs(scenario_name):
    scenario = {SMOKE.name: SMOKE, LEMMAS.name: LEMMAS, FORK.name: FORK}[scenario_name]
    return {cell: simulate(scenario, cell, model) for cell, model in scenario.cells().items()}


def rows(scenario, claim):
    """Judged afresh, so that nothing cached hides a broken statement."""
    sample_of.cache_clear()
    found = evaluate(scenario.model_copy(update={"claims": [claim]}), runs(scenario.name)).rows
    return pd.DataFrame(found).set_index(["cell", "part", "form"]).sort_index()


def test_the_printed_theorem_fails_inside_its_hypotheses_and_the_corrected_one_holds():
    found = rows(SMOKE, "thm-4.4")
    for part in ("fisher", "probability"):
        assert found.verdict[ACTIVE, part, "printed"] == "refuted"
        assert found.verdict[ACTIVE, part, "corrected"] == "outside-hypotheses"
    assert set(found.loc[ORACLE].verdict) == {"holds"}
    assert found.loc[ORACLE].oracle.all()


def test_the_printed_theorem_fails_with_an_idle_restriction_too():
    found = rows(FORK, "thm-4.4")
    assert found.verdict["near", "probability", "printed"] == "refuted"
    assert found.verdict["near", "fisher", "corrected"] == "outside-hypotheses"
    assert found.verdict["far", "fisher", "corrected"] == "holds"


@float64
def test_the_remainder_at_the_fork_matches_the_profile_solved_by_hand():
    sample = sample_of(runs(FORK.name)["near"])
    model, inputs = sample.experiment, np.array([1.0, -1.0])
    (contrast,) = model.smoother_matrix()

    def half_slope(theta, data):
        """Of (Z/4 − βSH/11)²/(5/4 + β²/11) + 10‖H‖²/11 + W² + β², for H = σ(WX)."""
        weight, beta = theta
        hidden, slope = np.logaddexp(0, weight * inputs), expit(weight * inputs) * inputs
        force = (data / 4 - beta * contrast @ hidden / 11) / (1.25 + beta**2 / 11)
        on_weight = (10 * hidden - force * beta * contrast) @ slope / 11
        return theta + np.array([on_weight, -force * (contrast @ hidden + force * beta) / 11])

    noise = sample.noise[0, 0]
    down, centre, up = (
        root(half_slope, [0.01, 0.1], (model.mean[0] + shift,), tol=1e-13).x[1]
        for shift in (-noise, 0, noise)
    )
    assert not sample.on_boundary
    assert sample.geometry.centre.theta[1] == pytest.approx(centre)
    assert sample.lengths.remainder[0, 1] == pytest.approx(abs((up + down) / 2 - centre), rel=0.02)


@pytest.mark.negative_control("thm-4.4")
@pytest.mark.parametrize("factor", [-1.0, 0.0, 0.9])
def test_a_wrong_leading_term_is_refuted(monkeypatch, factor):
    solve = FullInformation.solve

    def wrong(self, score):
        from_noise = not score[: self.problem.network.size].any()
        return solve(self, score) * (factor if from_noise else 1)

    monkeypatch.setattr(FullInformation, "solve", wrong)
    assert rows(SMOKE, "thm-4.4").verdict[ORACLE, "fisher", "corrected"] == "refuted"


def test_a_fit_outside_the_restricted_set_cannot_refute(monkeypatch):
    monkeypatch.setattr(Sample, "contained", np.zeros(SMOKE.replicates, bool))
    assert rows(SMOKE, "thm-4.4").verdict[ACTIVE, "fisher", "printed"] == "inconclusive"


@float64
def test_a_lesser_maximum_leaves_a_doubt():
    run = runs(SMOKE.name)[ACTIVE]
    sample = sample_of(run)
    assert sample.doubt_about_maxima() == ""
    mirrored = replace(sample, estimates=-sample.estimates)
    assert "higher maximum" in mirrored.doubt_about_maxima()
    assert expansion.printed_judge(mirrored).doubt


def test_sets_cover_the_background_truth_but_not_the_teacher_of_the_printed_estimator():
    found = rows(SMOKE, "rootn-W").droplevel("form")
    for cell in (ACTIVE, ORACLE):
        assert found.value[cell, "coverage-background"] == pytest.approx(0.95, abs=0.05)
    assert found.value[ACTIVE, "coverage-teacher"] == 0


@pytest.mark.parametrize(
    ("claim", "family", "left", "right"),
    [
        # h‴ = 3·100·σ′(0)σ″(0), against 6√e(¾𝔽)^1.5/√N with √N = √𝔽·(1 + e¹⁰).
        ("lem-4.8", "saturated", 37.5, 6 * np.e**0.5 * 0.75**1.5 * 101.324 / (1 + np.e**10)),
        ("lem-4.9", "large-product", 6 * 28 * 7, 12 * 49 + 6 * 51 + 3 * 49),
    ],
)
def test_counterexamples_match_a_calculation_on_paper(claim, family, left, right):
    row = rows(LEMMAS, claim).loc[f"family={family}", "third-derivative", "printed"]
    assert (row.left, row.right) == pytest.approx((left, right), rel=1e-4)


@pytest.mark.parametrize("number", range(5, 12))
def test_each_lemma_holds_as_printed_or_once_corrected(number):
    found = rows(LEMMAS, f"lem-4.{number}").reset_index().groupby("form").verdict.agg(set)
    assert ("refuted" in found["printed"]) == (number > 6)
    standing = found["corrected" if number > 6 else "printed"]
    assert standing - {"outside-hypotheses"} == {"holds"}


@pytest.mark.parametrize(
    ("claim", "module", "name", "broken"),
    [
        ("lem-4.6", curvature, "SHALLOW_SHARE", 1.0),
        ("lem-4.7", curvature, "DRIFT", 1.0),
        ("lem-4.8", smoothness, "STRUCTURE_CONSTANT", 3.0),
        ("lem-4.11", curvature, "DEEP_SHARE", 1.0),
    ],
)
def test_a_stronger_lemma_is_refuted(monkeypatch, claim, module, name, broken):
    monkeypatch.setattr(module, name, broken)
    found = rows(LEMMAS, claim).reset_index()
    assert "refuted" in set(found[found.form == found.form.min()].verdict)


def test_the_bound_on_a_ball_needs_the_distance_from_the_manifold(monkeypatch):
    monkeypatch.setattr(Geometry, "ball_tau3", Geometry.tau3)
    assert (
        rows(LEMMAS, "lem-4.10").verdict["family=distant-centre", "ball", "corrected"] == "refuted"
    )


def test_a_free_network_that_interpolates_has_q_degrees_of_freedom():
    settings = {"n": 30, "rows": 30, "sigma": 0.01, "width": 2, "smoother": "polynomial", "q": 4}
    change = {"settings": settings, "sweep": [{}], "replicates": 2, "tile": 2}
    (record,) = run_scenario(shipped("network-capacity").model_copy(update=change)).tables[
        "network-capacity"
    ]
    assert (record["dimension"], record["freedom"]) == pytest.approx((4, 4), abs=0.01)
    assert record["failed"] == 0
