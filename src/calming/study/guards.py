"""What is checked before the first job: memory, a GPU, and that the folder is free."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import BaseFileLock, FileLock, Timeout

from calming.study.errors import StudyError
from calming.study.layout import LAST_PLAN, RESULTS, SCRATCH, STORE
from calming.study.plan import Plan

_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ABANDONED_SECONDS = 3600
_REPLACED = ("claims.csv", "document", "figures", "notebooks", "report.html", "report.pdf")


def machine_mb() -> int:
    """The memory of this machine, or of the container if that is less."""
    limits = [psutil.virtual_memory().total]
    for path in _GROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits) // 10**6


def check_memory(plan: Plan, limit_mb: int) -> None:
    for name, task in plan.tasks.items():
        need = max(task.evaluate_mb, task.chunk_mb(min(task.chunk, len(task.scenario.tiles))))
        if need > limit_mb:
            raise StudyError(
                f"scenario {name} needs about {need:,} MB of memory in one job, and the limit is "
                f"{limit_mb:,} MB. Lower its replicates ({task.scenario.replicates:,}) or its "
                "sizes, or on a larger machine give --resources mem_mb=N."
            )


def check_gpu() -> None:
    """Ask in another process, so that this one never holds a card."""
    probe = [sys.executable, "-c", "from calming.study.devices import require_gpu; require_gpu()"]
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    answer = subprocess.run(probe, capture_output=True, text=True, env=environment)
    if answer.returncode:
        raise StudyError(answer.stderr.strip().rpartition("StudyError: ")[2])


def lock_folder() -> BaseFileLock:
    """Lock the working folder. The operating system releases it when this process ends."""
    lock = FileLock(SCRATCH / "run.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise StudyError(
            f"another run is live in {Path.cwd()}. Wait for it, stop it, or use another folder."
        ) from None
    return lock


def check_results() -> None:
    """Refuse a first run that would replace something in a results/ folder of the user's own."""
    if LAST_PLAN.exists() or STORE.exists():
        return
    if taken := [str(RESULTS / name) for name in _REPLACED if (RESULTS / name).exists()]:
        raise StudyError(
            f"the run would replace {', '.join(taken)}, which no earlier run wrote. "
            "Move that away, or use another folder."
        )


def check_published(folder: Path) -> None:
    """Refuse to replace images that were not published, as those have claims.csv beside them."""
    if any(folder.glob("*.png")) and not (folder / "claims.csv").exists():
        raise StudyError(f"publish would delete the images in {folder}/. Move them away first.")


def remove_abandoned() -> None:
    """Delete the partial files of killed jobs. A recent one may be a cluster job's, still live."""
    for path in RESULTS.rglob(".*.partial"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()
