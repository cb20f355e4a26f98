import shlex
import sys
from contextlib import contextmanager
from pathlib import Path

from snakemake.exceptions import WorkflowError
from snakemake.settings.types import DeploymentMethod

from calming.study import guards, stamps
from calming.study.errors import StudyError
from calming.study.jobs import NO_GPU, ONE_THREAD
from calming.study.layout import LAST_PLAN, ROOT, WORKFLOW
from calming.study.plan import DATA, EVIDENCE, FITS, NOTEBOOK
from calming.study.planning import cached_plan

# Jobs share the environment that Snakemake runs in, whose versions are part of every digest.
CONDA_ENVIRONMENT = str(ROOT / "environment.yml")
if DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method:
    raise WorkflowError("Create and activate environment.yml, and run without --sdm conda.")


@contextmanager
def refusing():
    try:
        yield
    except StudyError as error:
        raise WorkflowError(str(error)) from None


def requested_device():
    """A profile or --set-resources fit:gpu=1 asks for a GPU. Cluster jobs are told of that too."""
    resources = workflow.resource_settings.overwrite_resources.get("fit", {})
    return "gpu" if {"gpu", "gres"} & set(resources) else "cpu"


with refusing():
    PLAN, PLAN_FILE = cached_plan(config, requested_device())
    if workflow.is_main_process:
        PLAN_FILE.touch()
        if "mem_mb" not in workflow.global_resources:
            workflow.register_resource("mem_mb", guards.machine_mb())
        guards.check_memory(PLAN, workflow.global_resources["mem_mb"].value)


onstart:
    global LOCK
    with refusing():
        LOCK = guards.lock_folder()
        guards.check_results()
        if PLAN.device == "gpu" and workflow.local_exec:
            guards.check_gpu()
        guards.remove_abandoned()
        PLAN.write(LAST_PLAN)


wildcard_constraints:
    digest="[0-9a-f]+",
    first="[0-9]+",
    last="[0-9]+",


def command(script, device="cpu"):
    """Run a script with Snakemake's own interpreter, on one thread."""
    variables = ONE_THREAD | (NO_GPU if device == "cpu" else {})
    assignments = [f"{name}={value}" for name, value in variables.items()]
    path = WORKFLOW / "scripts" / f"{script}.py"
    words = ["exec", "env", *assignments, sys.executable, "-P", path, PLAN_FILE]
    return shlex.join(map(str, words))


def task(wildcards, stage):
    """The task of a job, which on a cluster may find that the code has changed since."""
    found = PLAN.tasks.get(wildcards.scenario)
    if found is None or getattr(found, stage) != wildcards.digest:
        raise WorkflowError("The code or config has changed since this job was planned.")
    return found


def data_files(stage):
    """A digest covers their content, so their dates do not count."""
    return lambda wildcards: [ancient(file) for file in task(wildcards, stage).files]


def data_chunk(wildcards):
    return task(wildcards, "fits").data_path(tiles(wildcards))


def data_chunks(wildcards):
    found = task(wildcards, "evidence")
    return [found.data_path(chunk) for chunk in found.chunks()]


def fits_chunks(wildcards):
    found = task(wildcards, "evidence")
    return [found.fits_path(chunk) for chunk in found.chunks()]


def tiles(wildcards):
    return range(int(wildcards.first), int(wildcards.last))


def chunk_mb(stage):
    return lambda wildcards, attempt: attempt * task(wildcards, stage).chunk_mb(
        len(tiles(wildcards))
    )


def evaluate_mb(wildcards, attempt):
    return attempt * task(wildcards, "evidence").evaluate_mb


def per_attempt(amount):
    return lambda wildcards, attempt: attempt * amount


def unless_stamped(stamp, digest):
    """The plan's file, which was touched above and so forces the job, unless `stamp` is current."""
    return [] if stamp.matches(digest) else str(PLAN_FILE)


def benchmarks():
    scripts = sorted((ROOT / "benchmarks").glob("*.py"))
    return [path.stem for path in scripts if "if __name__" in path.read_text("utf-8")]


def published_figures(wildcards):
    if config:
        raise WorkflowError("publish takes the default study: give it no config.")
    with refusing():
        guards.check_published(Path("figures"))
    return rules.render.output.figures
