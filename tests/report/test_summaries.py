from math import inf, nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calming.claims.findings import Hypothesis, Row
from calming.claims.verdicts import Judge
from calming.report.constants import needed
from calming.report.numbers import apart, number
from calming.report.summary import scenarios_table
from calming.report.sweeps import sweeps

SIZES = [10, 100, 1000, 10_000, 100_000]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1234567, "1,234,567"),
        (np.int64(-3), "−3"),
        (0.82624, "0.826"),
        (999.96, "1,000"),
        (-0.0, "0"),
        (1.234e-5, "1.23×10⁻⁵"),
        (2.1e-5, "2.1×10⁻⁵"),
        (-1e7, "−10⁷"),
        (nan, "–"),
        (inf, "∞"),
    ],
)
def test_numbers(value, text):
    assert number(value) == text


@settings(derandomize=True, deadline=None)
@given(st.floats(1e-20, 1e20), st.floats(1e-9, 1))
def test_the_sides_of_a_violation_never_print_alike(right, excess):
    left, right = apart(right * (1 + excess), right)
    assert left != right


def test_the_rate_comes_from_the_largest_sizes(rows_of):
    values = [50.0, *(3 / n**0.5 for n in SIZES[1:])]
    rows = (Row("fisher", "printed", "holds", value=v, mc_se=v / 100) for v in values)
    (sweep,) = sweeps(rows_of(*rows, sizes=SIZES))
    assert sweep.slope.value == pytest.approx(-0.5)
    assert -0.51 < sweep.slope.lower < -0.5 < sweep.slope.upper < -0.49


def test_noise_has_no_rate(rows_of):
    rows = [Row("wilks", "printed", "holds", value=1 / n, mc_se=1 / n) for n in SIZES]
    assert list(sweeps(rows_of(*rows, sizes=SIZES))) == []


def judged(condition, left, **options):
    judge = Judge(hypotheses=[Hypothesis("t < 4/9", condition, 4 / 9)], **options)
    return judge.pathwise("fisher", [left, left], 0.75, constant=0.75)


def test_the_least_constant_ignores_misprints_and_cells_outside_the_hypotheses(rows_of):
    rows = rows_of(judged(0.1, 0.5), judged(0.4, 0.9), judged(1, 7), judged(0.1, 5, misprint=True))
    assert needed(rows).needed.max() == pytest.approx(0.9)


def test_a_scenario_shows_where_it_leaves_the_hypotheses(rows_of):
    cells = judged(1, 3, failed=np.array([True, False])), judged(0.4, 0.6), judged(0.1, 0.3)
    (line,) = scenarios_table(rows_of(*cells, sizes=SIZES[:3])).fields["rows"]
    assert line[1:] == ["10 to 1,000", "from n = 100; not at 10", "0.8", "4", "1 of 6"]
