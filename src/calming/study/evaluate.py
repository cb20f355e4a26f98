"""Check a scenario's claims on its runs."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from calming.claims.registry import checkers
from calming.experiments.base import Experiment, Run
from calming.precision import float64
from calming.study.chunks import Advance, gather
from calming.study.evidence import Evidence, Result
from calming.study.provenance import provenance
from calming.study.scenario import Scenario
from calming.study.simulate import simulate


@float64
def evaluate(
    scenario: Scenario, runs: Mapping[str, Run[Experiment]], advance: Advance = lambda claims: None
) -> Evidence:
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
        advance(1)
    return evidence


def evaluate_stored(
    scenario: Scenario, data: Sequence[Path], fits: Sequence[Path], advance: Advance
) -> Result:
    """Evaluate a scenario on its chunks, of which one without replicates has none."""
    start, origin = time.process_time(), provenance()
    seconds = {"generate": 0.0, "fit": 0.0}
    if scenario.replicates:
        drawn, fitted = gather(scenario, data), gather(scenario, fits)
        cells = zip(scenario.cells().items(), drawn.cells, fitted.cells, strict=True)
        runs = {cell: Run(experiment, *arrays) for (cell, experiment), *arrays in cells}
        seconds = {"generate": drawn.seconds, "fit": fitted.seconds}
        origin["device"] = fitted.device
    else:
        runs = _simulated(scenario)
    evidence = evaluate(scenario, runs, advance)
    return Result(scenario, evidence, origin, seconds | {"evaluate": time.process_time() - start})


def _simulated(scenario: Scenario) -> dict[str, Run[Experiment]]:
    return {cell: simulate(scenario, cell, model) for cell, model in scenario.cells().items()}


def run_scenario(scenario: Scenario) -> Evidence:
    """Generate, fit and evaluate in this process, with the same result as the workflow."""
    return evaluate(scenario, _simulated(scenario))
