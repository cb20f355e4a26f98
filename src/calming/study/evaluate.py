"""Check a scenario's claims on its runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from calming.claims.findings import Finding, Row
from calming.claims.registry import checkers
from calming.experiments.base import Experiment, Run
from calming.precision import float64
from calming.study.scenario import Scenario
from calming.study.simulate import simulate

Record = dict[str, Any]


@dataclass
class Evidence:
    """Findings as plain records, labelled by `scenario`, `cell` and `n`, and rows by `claim`.

    A finding about a whole sweep has the cell "sweep" and n = 0. `fits` counts solver runs.
    """

    rows: list[Record] = field(default_factory=list)
    tables: dict[str, list[Record]] = field(default_factory=dict)
    fits: int = 0

    def add(self, claim: str, place: Record, finding: Finding) -> None:
        if isinstance(finding, Row):
            hypotheses = [
                {"text": h.text, "limit": float(h.limit), "met": h.met_at(h.bracket.upper)}
                | vars(h.bracket)
                for h in finding.hypotheses
            ]
            self.rows.append({"claim": claim} | place | vars(finding) | {"hypotheses": hypotheses})
            return
        columns = np.broadcast_arrays(*map(np.atleast_1d, finding.columns.values()))
        self.tables.setdefault(finding.name, []).extend(
            place | dict(zip(finding.columns, values, strict=True))
            for values in zip(*(column.tolist() for column in columns), strict=True)
        )


@float64
def evaluate(scenario: Scenario, runs: Mapping[str, Run[Experiment]]) -> Evidence:
    evidence = Evidence(fits=sum(np.size(run.fits.get("status", ())) for run in runs.values()))
    for claim in scenario.claims:
        for checker in checkers(claim, scenario.experiment_class):
            subjects: list[tuple[str, int, Any]] = (
                [("sweep", 0, list(runs.values()))]
                if checker.sweep
                else [(cell, run.experiment.n, run) for cell, run in runs.items()]
            )
            for cell, n, subject in subjects:
                for finding in checker.function(subject):
                    evidence.add(claim, {"scenario": scenario.name, "cell": cell, "n": n}, finding)
    return evidence


def run_scenario(scenario: Scenario) -> Evidence:
    """Generate, fit and evaluate in this process, with the same result as the workflow."""
    runs = {cell: simulate(scenario, cell, model) for cell, model in scenario.cells().items()}
    return evaluate(scenario, runs)
