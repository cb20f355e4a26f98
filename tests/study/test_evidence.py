import numpy as np
import pandas as pd
import pytest

from calming.claims.findings import Hypothesis, Row, Table
from calming.claims.verdicts import FAMILY_SIZE
from calming.study.errors import StudyError
from calming.study.evidence import Evidence, Result, write_claims

ROW = Row(
    "fisher",
    "printed",
    "holds",
    max_ratio=np.float64(1 / 3),
    violations=np.int64(0),
    hypotheses=(Hypothesis("τ₃r < 1", 0.5, 1),),
)


def result(scenario, name, claims, cell="n=5"):
    evidence = Evidence()
    for claim in claims:
        evidence.add(claim, {"scenario": name, "cell": cell, "n": 5}, ROW)
    evidence.add("study-x", {"scenario": name}, Table("curve", {"x": np.arange(2), "y": np.inf}))
    return Result(scenario, evidence, {"commit": "abc"}, {"fit": 1.5})


def test_the_file_keeps_every_finding(scenario, tmp_path):
    result(scenario, "a", ["thm-2.4"]).write(tmp_path / "evidence")
    read = Result.read(tmp_path / "evidence")
    assert (read.scenario, read.provenance, read.seconds) == (
        scenario,
        {"commit": "abc"},
        {"fit": 1.5},
    )
    assert read.evidence.tables["curve"][1] == {"scenario": "a", "x": 1, "y": np.inf}
    (row,) = read.evidence.rows
    assert row["max_ratio"] == 1 / 3 and np.isnan(row["mc_se"]) and row["hypotheses"][0]["met"]


def test_the_table_holds_the_papers_claims_in_a_fixed_order(scenario, tmp_path):
    results = [result(scenario, name, ["thm-2.4", "study-x", "eq-2.2"]) for name in "ba"]
    write_claims(results, tmp_path / "one.csv")
    write_claims(results[::-1], tmp_path / "other.csv")
    assert (tmp_path / "one.csv").read_bytes() == (tmp_path / "other.csv").read_bytes()
    table = pd.read_csv(tmp_path / "one.csv")
    assert list(table.claim + table.scenario) == ["eq-2.2a", "eq-2.2b", "thm-2.4a", "thm-2.4b"]
    assert {"part", "form", "n", "verdict", "constants", "replicates", "failed_fits"} <= set(table)
    assert table.loc[0, ["violations", "max_ratio"]].tolist() == [0, 0.333333]
    assert table.mc_se.isna().all() and table.hypotheses[0] == "τ₃r < 1 [0.5, 0.5]"


def test_a_label_stays_text_in_a_spreadsheet(scenario, tmp_path):
    write_claims([result(scenario, "a", ["thm-2.4"], cell="=1+1")], tmp_path / "claims.csv")
    assert pd.read_csv(tmp_path / "claims.csv").cell[0] == "'=1+1"


def test_more_rows_than_the_family_are_refused(scenario, tmp_path):
    many = result(scenario, "a", ["thm-2.4"])
    many.evidence.rows *= FAMILY_SIZE + 1
    with pytest.raises(StudyError, match="family-wise"):
        write_claims([many], tmp_path / "claims.csv")
    assert not list(tmp_path.iterdir())
