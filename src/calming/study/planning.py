"""Make the plan of a run: check every setting, and work out what each stage depends on."""

from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from calming.claims.registry import checkers
from calming.experiments.base import Experiment
from calming.study import config as configuration
from calming.study.config import Config, mistake, naming, require_known
from calming.study.layout import PACKAGE, ROOT, SCRATCH, WORKFLOW
from calming.study.plan import Device, Plan, Task
from calming.study.provenance import versions
from calming.study.scenario import Scenario
from calming.study.sources import Sources, digest, file_digest, folder_digest

_CHUNK_BYTES = 250 * 10**6
"""The most that one cell of a chunk should take in memory."""
_PLOTS = "calming.inference.plotting"
"""`Fit.plot` imports it, and no experiment or claim calls that."""


def _script(name: str) -> str:
    return file_digest(WORKFLOW / "scripts" / f"{name}.py")


def _typesetters() -> list[str]:
    """The versions that can change how a page looks."""
    return [version(name) for name in ("matplotlib", "nbconvert", "typst")]


def _experiments(scenario: Scenario, key: str, sources: Sources) -> list[Experiment]:
    prefix = "calming.experiments."
    modules = [name.removeprefix(prefix) for name in sources.under(prefix)]
    module = scenario.experiment.rpartition(".")[0]
    require_known(f"{key}.experiment", "module of experiments", [module], modules)
    try:
        usable = issubclass(scenario.experiment_class, Experiment)
    except (AttributeError, TypeError):
        usable = False
    if not usable or scenario.experiment_class.__abstractmethods__:
        raise mistake(f"{key}.experiment", f"there is no experiment {scenario.experiment!r}")
    if scenario.replicates and scenario.experiment_class.generate is Experiment.generate:
        raise mistake(f"{key}.replicates", f"must be 0, as {scenario.experiment} draws none")
    experiments = []
    for position, entry in enumerate(scenario.sweep):
        settings = key if key.startswith("models.") else f"{key}.settings"
        with naming(settings, dict.fromkeys(entry, f"{key}.sweep.{position}")):
            experiments.append(scenario.cell(entry))
    return experiments


def _paths(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths(item)


def make_task(scenario: Scenario, config: Config, device: Device, sources: Sources) -> Task:
    key = f"{'models' if scenario.name in config['models'] else 'scenarios'}.{scenario.name}"
    experiments = _experiments(scenario, key, sources)
    try:
        checks = [c for name in scenario.claims for c in checkers(name, scenario.experiment_class)]
    except ValueError as error:
        raise mistake(f"{key}.claims", str(error)) from None
    paths = sorted(set(_paths([experiment.model_dump() for experiment in experiments])))
    if missing := [path for path in paths if not path.is_file()]:
        raise mistake(key, f"there is no file {missing[0]}")
    files = {str(path): file_digest(path) for path in paths}

    stage = ["calming.study.chunks", scenario.experiment_class.__module__]
    claims = ["calming.study.evaluate", *(check.function.__module__ for check in checks)]
    drawing = sources.digest(stage, (_PLOTS, "calming.solvers"))
    fitting, checking = (sources.digest(roots, (_PLOTS,)) for roots in (stage, claims))
    data = digest(scenario.draws, files, versions(), drawing, _script("generate"))
    fits = digest(data, fitting, _script("fit"), device if scenario.replicates else "cpu")
    evidence = digest(fits, len(scenario.tiles), scenario.claims, checking, _script("evaluate"))
    each = [experiment.replicate_bytes() for experiment in experiments]
    return Task(
        scenario=scenario,
        data=data,
        fits=fits,
        evidence=evidence,
        files=files,
        chunk=max(1, min(config["chunk"], _CHUNK_BYTES // (max(1, *each) * scenario.tile))),
        replicate_bytes=each,
        working_bytes=[experiment.working_bytes() for experiment in experiments],
    )


def _notebook_digest(script: Path, preset: str, sources: Sources, assets: str) -> str:
    roots = ["calming.report.notebooks", *sources.parse(script).imports]
    shipped = ""
    if "calming.study.presets" in sources.closure(sources.parse(script).imports):
        # It may run any scenario, whose modules are imported by name.
        roots += sources.under("calming.experiments", "calming.claims")
        shipped = folder_digest(WORKFLOW / "config" / "scenarios")
    return digest(file_digest(script), preset, versions(), sources.digest(roots), shipped, assets)


def make_plan(config: Config, device: Device = "cpu", package: Path = PACKAGE) -> Plan:
    """The plan of a checked config. This imports its experiments and claims, and so JAX."""
    sources = Sources(package)
    tasks = {s.name: make_task(s, config, device, sources) for s in configuration.scenarios(config)}
    study = {key: config[key] for key in ("preset", "seed", "claims")}
    study["scenarios"] = config["only"]
    whole = config["notebooks"] and not config["claims"] and not config["only"]
    scripts = sorted((ROOT / "notebooks").glob("*.py")) if whole else []
    assets = digest(
        folder_digest(package / "report" / "assets"), _typesetters(), _script("notebook")
    )
    notebooks = {s.stem: _notebook_digest(s, config["preset"], sources, assets) for s in scripts}
    table = digest([task.evidence for task in tasks.values()], _script("tabulate"))
    report = digest(
        table,
        study,
        [task.scenario.model_dump() for task in tasks.values()],
        notebooks,
        folder_digest(package / "report"),
        _typesetters(),
        _script("render"),
        sources.digest(sources.under("calming.report")),
    )
    return Plan(
        study=study, device=device, tasks=tasks, notebooks=notebooks, table=table, report=report
    )


def cached_plan(config: Mapping[str, Any], device: Device) -> tuple[Plan, Path]:
    """The plan and its file, which is kept so that a run with nothing to do imports no JAX."""
    folders = [folder_digest(f) for f in (PACKAGE, WORKFLOW, ROOT / "notebooks")]
    path = SCRATCH / "plans" / f"{digest(config, device, versions(), _typesetters(), folders)}.json"
    if path.exists():
        plan = Plan.read(path)
        files = [(Path(f), c) for task in plan.tasks.values() for f, c in task.files.items()]
        if all(file.is_file() and file_digest(file) == checksum for file, checksum in files):
            return plan, path
    plan = make_plan(configuration.checked(config), device)
    plan.write(path)
    return plan, path
