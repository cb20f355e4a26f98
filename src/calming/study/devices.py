"""Give a fit job a GPU of its own."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from calming.solvers.device import NoGpuError, gpu
from calming.study.errors import StudyError
from calming.study.layout import SCRATCH


def require_gpu() -> None:
    try:
        gpu()
    except NoGpuError as error:
        raise StudyError(str(error)) from None


def visible_cards() -> list[str]:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [card for card in visible.split(",") if card]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    return subprocess.run(query, capture_output=True, text=True).stdout.split()


@contextmanager
def own_card() -> Iterator[None]:
    """Wait for a free card and hide the others. Enter before JAX first uses a device."""
    cards = visible_cards()
    # SLURM shows each job its own card, often under the same number.
    if not cards or (len(cards) == 1 and "SLURM_JOB_ID" in os.environ):
        yield
        return
    while True:
        for position, card in enumerate(cards):
            lock = FileLock(SCRATCH / f"{socket.gethostname()}-card-{position}.lock")
            try:
                held = lock.acquire(blocking=False)
            except Timeout:
                continue
            with held:
                os.environ["CUDA_VISIBLE_DEVICES"] = card
                yield
            return
        time.sleep(1)
