from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from calming.claims.findings import Row
from calming.report.scoreboard import Decision, decide, standing, standings
from calming.report.texts import ClaimText

TEXT = ClaimText(title="Fisher expansion", source="Theorem 2.4", section="2", statement="")
HOLDS, REFUTED = Row("fisher", "printed", "holds"), Row("fisher", "printed", "refuted")
OUTSIDE = Row("fisher", "printed", "outside-hypotheses")
OPEN = Row("fisher", "printed", "inconclusive", "a fit failed")
MEASURED = Row("slope", "printed", "measured")


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from([HOLDS, OUTSIDE, OPEN, MEASURED]), max_size=5), st.integers(0, 5))
def test_one_refutation_of_any_part_decides(rows_of, rows, position):
    rows.insert(position, replace(REFUTED, part="wilks"))
    assert decide(rows_of(*rows)) == decide(rows_of(*rows), "asymptotic") == Decision("refuted")


def test_a_form_holds_only_if_every_part_holds_somewhere(rows_of):
    assert decide(rows_of(OUTSIDE, OPEN, HOLDS, MEASURED)) == Decision("holds")
    decision = decide(rows_of(HOLDS, replace(OUTSIDE, part="wilks")))
    assert decision == Decision("inconclusive", reason="wilks: no cell meets the hypotheses")
    assert decide(rows_of(OUTSIDE, OPEN)).reason == "fisher: a fit failed"


@pytest.mark.parametrize(
    ("rows", "caveats"),
    [
        ([replace(HOLDS, constants="searched")], ("searched constants",)),
        ([replace(HOLDS, constants="searched"), HOLDS], ()),
        ([replace(HOLDS, constants="searched", part="wilks"), HOLDS], ("searched constants",)),
        ([replace(HOLDS, oracle=True), OUTSIDE], ("on an oracle only",)),
        ([replace(HOLDS, oracle=True), HOLDS], ()),
        ([replace(HOLDS, oracle=True, part="wilks"), HOLDS], ("in part on an oracle only",)),
        ([HOLDS, replace(OPEN, violations=2)], ("a violation left open",)),
    ],
)
def test_weaker_evidence_is_shown_as_such(rows_of, rows, caveats):
    assert decide(rows_of(*rows)) == Decision("holds", caveats)


def test_a_measurement_does_not_decide_a_result(rows_of):
    assert decide(rows_of(MEASURED)).verdict == "inconclusive"
    assert decide(rows_of(MEASURED), "assumption").verdict == "measured"


def test_a_misprint_is_noted_and_not_counted(rows_of):
    found = standing("thm-2.4", TEXT, rows_of(HOLDS, replace(REFUTED, misprint=True)))
    assert (found.outcome, found.misprint) == ("holds", True)
    repaired = rows_of(replace(REFUTED, misprint=True), replace(HOLDS, form="corrected"))
    assert standing("thm-2.4", TEXT, repaired).outcome == "holds"


@pytest.mark.parametrize(
    ("correction", "outcome"), [(HOLDS, "corrected"), (OPEN, "refuted"), (REFUTED, "refuted")]
)
def test_a_correction_counts_only_if_it_holds(rows_of, correction, outcome):
    rows = rows_of(REFUTED, replace(correction, form="corrected"))
    assert standing("thm-2.4", TEXT, rows).outcome == outcome


def test_a_claim_without_text_is_named(rows_of):
    with pytest.raises(ValueError, match=r"no entry in report/text for thm-2\.4"):
        standings(rows_of(HOLDS), {})
