import shutil
from dataclasses import replace
from pathlib import Path

from calming.report.render import render
from calming.study import stamps
from calming.study.evidence import Result
from calming.study.jobs import job
from calming.study.layout import RESULTS

with job() as args:
    plan, linked = args.plan, RESULTS / "notebooks"
    # A description is no part of the evidence's digest, so the plan has the newer one.
    results = [
        replace(Result.read(Path(task.evidence_path)), scenario=task.scenario)
        for task in plan.tasks.values()
    ]
    notebooks = [Path(path) for path in plan.notebook_paths]
    shutil.rmtree(linked, ignore_errors=True)
    for html in notebooks:
        shutil.copytree(
            html.parent, linked, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*")
        )
    render(results, plan.study, [linked / html.name for html in notebooks], RESULTS)
    stamps.REPORT.write(plan.report)
