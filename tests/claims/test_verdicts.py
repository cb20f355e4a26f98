import numpy as np
import pytest

from calming.claims.findings import Hypothesis
from calming.claims.verdicts import Judge
from calming.theory.bracket import Bracket

LEFT = np.array([0.5, 1.0])


@pytest.mark.parametrize(
    ("right", "verdict"),
    [
        (1.0, "holds"),
        (0.9, "refuted"),
        (Bracket(1.0, 2.0), "holds"),
        (Bracket(0.9, 1.1), "inconclusive"),
        (Bracket(0.8, 0.9), "refuted"),
        (Bracket.searched(1.0), "holds"),
        (Bracket.searched(0.9), "inconclusive"),
    ],
)
def test_a_bound_holds_at_its_lower_end_and_is_refuted_at_its_upper(right, verdict):
    assert Judge().pathwise("part", LEFT, right).verdict == verdict


@pytest.mark.parametrize(
    ("value", "verdict"),
    [
        (Bracket(0.1, 0.9), "refuted"),
        (Bracket(0.9, 1.1), "inconclusive"),
        (Bracket.searched(0.5), "inconclusive"),
        (1.0, "outside-hypotheses"),
        (np.nan, "outside-hypotheses"),
    ],
)
def test_a_refutation_needs_proved_hypotheses(value, verdict):
    row = Judge(hypotheses=[Hypothesis("t < 1", value, 1)]).pathwise("part", LEFT, 0.5)
    assert (row.verdict, row.max_ratio) == (verdict, pytest.approx(2))


def test_replicates_outside_the_event_are_not_checked():
    assert Judge(inside=LEFT < 1).pathwise("part", LEFT, 0.6).verdict == "holds"
    assert Judge(inside=LEFT < 0).pathwise("part", LEFT, 0.6).verdict == "inconclusive"


def test_failed_fits_are_counted_and_leave_the_verdict_open():
    inside = Judge(failed=LEFT == 1).pathwise("part", LEFT, 0.6)
    outside = Judge(inside=LEFT < 1, failed=LEFT == 1).pathwise("part", LEFT, 0.6)
    assert (inside.verdict, inside.failed_fits) == ("inconclusive", 1)
    assert (outside.verdict, outside.failed_fits) == ("holds", 1)
    assert Judge().pathwise("part", [0.5, np.nan], 1.0).verdict == "inconclusive"


def test_solver_error_and_doubt_leave_the_verdict_open():
    assert Judge().pathwise("part", LEFT, 2.0, error=0.001).verdict == "holds"
    assert Judge().pathwise("part", LEFT, 2.0, error=0.1).verdict == "inconclusive"
    assert Judge().pathwise("part", LEFT, 0.95, error=0.1).verdict == "inconclusive"
    assert Judge(doubt="another maximum").pathwise("part", LEFT, 0.5).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("left", "verdict"),
    [(0.6, "holds"), (0.8, "inconclusive"), (1.4, "inconclusive"), (1.6, "refuted")],
)
def test_an_expectation_is_decided_beyond_monte_carlo_error(left, verdict):
    row = Judge().expectation("part", left, 1.0, standard_error=0.1, replicates=100)
    assert row.verdict == verdict


def test_enumerated_outcomes_are_averaged_by_their_probabilities_within_the_event():
    judge = Judge(inside=np.array([True, True, False]), probability=np.array([0.1, 0.3, 0.6]))
    row = judge.pathwise("part", [1.0, 2.0, 9.0], 3.0)
    assert (row.value, row.mc_se, row.worst) == (pytest.approx(1.75), 0, 1)
