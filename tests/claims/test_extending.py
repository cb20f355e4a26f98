"""The examples of docs/extending.md work as they are printed."""

import re
import runpy
import tomllib
from pathlib import Path

import yaml

from calming.claims import registry
from calming.report.texts import ClaimText
from calming.study.evaluate import run_scenario
from calming.study.presets import resolve

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text("utf-8")
BLOCKS = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL))


def test_the_new_claim_runs_on_the_new_scenario(tmp_path, monkeypatch):
    monkeypatch.setitem(registry._CHECKERS, "my-bound", [])
    (tmp_path / "mine.py").write_text(BLOCKS["python"], "utf-8")
    runpy.run_path(str(tmp_path / "mine.py"))
    ((name, entry),) = yaml.safe_load(BLOCKS["yaml"]).items()
    entry |= {"claims": [*entry["claims"], "my-bound"], "replicates": 500}
    rows = run_scenario(resolve(name, entry, "default")).rows
    verdicts = [row["verdict"] for row in rows if row["claim"] == "my-bound"]
    assert (verdicts[0], verdicts[-1]) == ("outside-hypotheses", "holds")
    assert ClaimText(**tomllib.loads(BLOCKS["toml"])["claims"]["my-bound"]).statement
