import pytest

from calming.report.results import Results
from calming.study.evidence import Evidence, Result
from calming.study.presets import shipped
from calming.study.scenario import Scenario

PROVENANCE = {"versions": {"python": "3"}, "commit": "abc", "device": "cpu", "machine": "Linux"}


@pytest.fixture
def result_of():
    """An evidence file of (claim, cell, n, finding), for a scenario or a shipped one's name."""

    def build(scenario, findings, fits=0):
        scenario = scenario if isinstance(scenario, Scenario) else shipped(scenario)
        evidence = Evidence(fits=fits)
        for claim, cell, n, finding in findings:
            evidence.add(claim, {"scenario": scenario.name, "cell": cell, "n": n}, finding)
        return Result(scenario, evidence, PROVENANCE)

    return build


@pytest.fixture
def rows_of(result_of):
    """The DataFrame of some rows of Theorem 2.4, each in its own cell of a simulated scenario."""

    def build(*rows, sizes=None):
        sizes = sizes or range(1, len(rows) + 1)
        findings = [("thm-2.4", f"n={n}", n, row) for n, row in zip(sizes, rows, strict=True)]
        return Results([result_of("logistic", findings)]).rows

    return build
