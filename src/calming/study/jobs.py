"""What the workflow's scripts share: their environment, arguments, progress and errors.

This module imports no NumPy, so that a process can read `ONE_THREAD` before its threads start.
"""

import argparse
import gc
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from calming.study.errors import StudyError

ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NPROC",
    ),
    "1",
)
"""Sums depend on how threads split them. XLA sizes its pool by NPROC."""
NO_GPU = {"JAX_PLATFORMS": "cpu", "CUDA_VISIBLE_DEVICES": ""}


def _end_with_parent() -> None:
    """After a kill of Snakemake alone, leave the cores and the card to the run that resumes."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def job() -> Iterator[argparse.Namespace]:
    """The arguments that the rules pass, with `plan` read from its file."""
    from calming.study.plan import Plan

    parser = argparse.ArgumentParser()
    parser.add_argument("plan", type=lambda path: Plan.read(Path(path)))
    parser.add_argument("--scenario")
    parser.add_argument("--tiles", type=int, nargs=2)
    for option in ("--input", "--fits", "--output"):
        parser.add_argument(option, type=Path, nargs="*")
    _end_with_parent()
    try:
        yield parser.parse_args()
    except (StudyError, OSError) as error:
        # Standard error goes to the log, which a full disk cannot take.
        print(f"Error: {error}", flush=True)
        if isinstance(error, OSError):
            raise
        sys.exit(str(error))
    # Collecting JAX's objects at exit would take a sixth of a short job's time.
    gc.freeze()


class Progress:
    """Prints a line now and then. Jobs share a terminal or a log, which rules out a bar."""

    def __init__(self, title: str, total: int, unit: str, every: float = 20) -> None:
        self._title, self._total, self._unit, self._every = title, total, unit, every
        self._done = 0
        self._start = self._shown = time.monotonic()

    def __call__(self, count: int) -> None:
        self._done += count
        now = time.monotonic()
        if now - self._shown >= self._every and self._done < self._total:
            self._shown = now
            left = timedelta(seconds=round((now - self._start) * (self._total / self._done - 1)))
            done = f"{self._done:,} of {self._total:,} {self._unit}"
            print(f"{self._title}: {done}, about {left} to go", flush=True)
