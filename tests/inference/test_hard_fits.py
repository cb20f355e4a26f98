"""Fits of kinds that trip other tools, each with its known answer, and NIST's certified values."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calming
from benchmarks.nist import digits, references
from calming.inference.notes import FitWarning
from calming.solvers.solution import Status

CASES = {c["name"]: c for c in json.loads(Path(__file__).with_name("hard_fits.json").read_text())}
NIST = references()


def run(name):
    case = CASES[name]
    data = case["data"]
    if "dtype" in case:
        data = {key: pd.Series(values, dtype=case["dtype"][key]) for key, values in data.items()}
    options = {key: case[key] for key in ("sigma", "bounds", "family") if key in case}
    return calming.fit(case["formula"], data, case["start"], **options)


def check(fit, name):
    expect = CASES[name]["expect"]
    assert fit.converged
    for found, known in ((fit.estimate, expect["params"]), (fit.stderr, expect["se"])):
        np.testing.assert_allclose(found[list(known)], list(known.values()), rtol=1e-6)
    np.testing.assert_allclose(fit.rss, expect["rss"], rtol=1e-9)
    assert fit.df == expect["df"]


@pytest.mark.parametrize("name", ["float32_series", "wild_scales", "zero_dose_power", "flat_start"])
def test_the_answer_is_found_without_a_word(name):
    check(run(name), name)


def test_a_redundant_pair_is_named_and_the_rest_is_kept():
    with pytest.warns(FitWarning, match="rank 2 of 3: b1 and b3 are not separately identified"):
        fit = run("redundant_parameter")
    check(fit, "redundant_parameter")
    assert fit.unidentified == ("b1", "b3")
    assert np.isinf(fit.stderr[["b1", "b3"]]).all()
    assert fit.estimate.b1 * np.exp(fit.estimate.b3) == pytest.approx(2.930389638429087)
    reduced = calming.fit("b1*exp(b2*x)", CASES["redundant_parameter"]["data"], {"b1": 1, "b2": 0})
    np.testing.assert_allclose(fit.confint().loc["b2"], reduced.confint().loc["b2"], rtol=1e-5)
    assert np.isinf(fit.confint().loc[["b1", "b3"]]).all(axis=None)
    np.testing.assert_allclose(fit.band(), reduced.band(), rtol=1e-6)


def test_missing_rows_are_dropped_with_their_sigmas():
    with pytest.warns(FitWarning, match="Dropped rows 3 and 8") as caught:
        check(run("nan_rows"), "nan_rows")
    assert caught[0].filename == __file__


def test_a_zero_sigma_is_refused():
    with pytest.raises(ValueError, match=r"sigma must be positive.*row 7.*Poisson"):
        run("zero_sigma")


def test_separation_has_no_estimate_but_a_one_sided_interval():
    with pytest.warns(FitWarning, match="separation, so there is no finite maximum"):
        fit = run("quasi_separation")
    assert not fit.converged
    assert fit.status == Status.NO_FINITE_MAXIMISER
    assert fit.estimate.isna().all()
    assert fit.confint(method="wald").isna().all(axis=None)
    np.testing.assert_allclose(fit.confint().loc["b2"], [0.5876054361699331, np.inf], rtol=1e-6)


def test_an_open_profile_has_no_upper_end():
    fit = run("open_profile")
    check(fit, "open_profile")
    with pytest.warns(FitWarning, match="open-ended.*Wald interval are unreliable"):
        interval = fit.confint().loc["b2"]
    np.testing.assert_allclose(interval, [7.857475576592176, np.inf], rtol=1e-6)


@pytest.mark.skipif(not NIST, reason="NIST's files are not here")
def test_every_nist_start_reaches_the_certified_values():
    assert len(NIST) == 54
    for case in NIST:
        fit = calming.fit(case.formula, case.data, case.start)
        assert digits(fit.estimate, case.estimate) >= 6, case.name
        # Lanczos1's residuals are 1e-13, of which float64 resolves three digits.
        least = 2 if case.name.startswith("Lanczos1") else 4
        assert digits(fit.stderr, case.stderr) >= least, case.name
