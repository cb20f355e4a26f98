"""Check a scenario's claims on its runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from calming.claims.registry import checkers
from calming.experiments.base import Experiment, Run
from calming.precision import float64
from calming.study.evidence import Evidence
from calming.study.scenario import Scenario
from calming.study.simulate import simulate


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
