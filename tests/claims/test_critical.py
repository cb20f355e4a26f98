import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calming.claims.critical import critical_size, median_and_error, sharpness
from calming.experiments.critical import Paraboloid
from calming.study.evaluate import run_scenario
from calming.study.presets import shipped
from calming.theory.rates import Slope


def exponents(name):
    records = run_scenario(shipped(name, "smoke")).tables["critical-exponents"]
    return pd.DataFrame(records).drop_duplicates("statistic").set_index("statistic")


@pytest.mark.parametrize("name", ["critical-table", "critical-paraboloid"])
def test_a_bias_of_p_over_root_n_gives_the_exponents_1_2_2(name):
    found = exponents(name)
    np.testing.assert_allclose(found.value, [1, 2, 2], atol=0.2)
    assert found.reading.tolist() == ["sharp", "sharp", "only sufficient"]


def test_a_faster_growing_error_is_called_not_sufficient(monkeypatch):
    errors = Paraboloid.errors

    def inflated(self, n, statistic):
        found = errors(self, n, statistic)
        return found._replace(full=found.coordinate)

    monkeypatch.setattr(Paraboloid, "errors", inflated)
    assert exponents("critical-paraboloid").reading["full"] == "not sufficient"


@given(st.floats(20, 9000), st.floats(0.3, 2))
def test_the_crossing_of_a_power_law_is_exact(size, power):
    sizes = np.array([10, 100, 1000, 10_000])
    median = 0.01 * (size / sizes) ** power
    assert critical_size(sizes, median, 0 * median, 0.01) == pytest.approx((size, 0))


@pytest.mark.parametrize("median", [[3, 2], [0.5, 0.1], [np.inf, 0.1]])
def test_a_crossing_outside_the_grid_is_not_guessed(median):
    assert np.isnan(critical_size([10, 100], np.array(median, float), np.zeros(2), 1.0)).all()


def test_the_standard_errors_match_the_scatter():
    draws = np.abs(np.random.default_rng(0).standard_normal((400, 500, 2))) * [2, 1]
    medians = [median_and_error(draw) for draw in draws]
    sizes, errors = np.transpose([critical_size([100, 400], *pair, 1.0) for pair in medians])
    assert errors.mean() == pytest.approx(sizes.std(), rel=0.15)


def test_a_wide_interval_decides_nothing():
    assert sharpness(Slope(2, 1.2, 2.8), 2) == "undecided"
    assert sharpness(Slope(np.nan, np.nan, np.nan), 2) == "undecided"
