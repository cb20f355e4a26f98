"""What the benchmarks share: clocks, fresh processes, and tables in the manual."""

import importlib.metadata
import multiprocessing
import os
import platform
import re
import resource
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

from calming.study.jobs import ONE_THREAD

DOCS = Path(__file__).parents[1] / "docs"
_SPAWNING = threading.Lock()

Clock = Callable[[], float]


def timed(call: Callable[[], Any], clock: Clock = time.process_time) -> tuple[float, Any]:
    """The seconds of one call, and its result."""
    start = clock()
    result = call()
    return clock() - start, result


def warm_seconds(
    call: Callable[[], Any], box: float = 0.5, clock: Clock = time.process_time
) -> float:
    """The median time of as many calls as it takes to fill `box` seconds."""
    times = [timed(call, clock)[0]]
    while sum(times) < box:
        times.append(timed(call, clock)[0])
    return statistics.median(times)


def in_turns(
    calls: Sequence[Callable[[], Any]], box: float, clock: Clock = time.process_time
) -> list[float]:
    """Each call's warm seconds. Five turns expose all to the same drift in the machine's pace."""
    turns = [[warm_seconds(call, box, clock) for call in calls] for _ in range(5)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def peak_megabytes() -> float:
    """The largest resident memory of this process so far."""
    status = Path("/proc/self/status")
    # On Linux the portable figure starts from the parent's peak.
    if status.exists():
        return int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0]) * 1024 / 1e6
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def in_fresh_process(function: Callable[..., Any], *arguments: Any, one_thread: bool = True) -> Any:
    """Call a module's function where nothing is imported or compiled yet."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with _SPAWNING, mock.patch.dict(os.environ, ONE_THREAD if one_thread else {}):
            future = pool.submit(function, *arguments)
        return future.result()


def hardware(*packages: str) -> str:
    """The processor, and the versions of Python, JAX and those of `packages` that are installed."""
    cpuinfo = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    versions = [
        f"{name} {found.version}"
        for name in ("jax", *packages)
        for found in list(importlib.metadata.distributions(name=name))[:1]
    ]
    processor = f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores"
    return f"{processor}; Python {platform.python_version()}, {', '.join(versions)}"


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """A Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def fill(page: Path, marker: str, text: str) -> None:
    """Put `text` between the lines `<!-- marker -->` and `<!-- /marker -->` of a page."""
    opening, closing = f"<!-- {marker} -->", f"<!-- /{marker} -->"
    before, _, rest = page.read_text("utf-8").partition(opening)
    _, found, after = rest.partition(closing)
    if not found:
        raise ValueError(f"{page} has no {opening} followed by {closing}")
    page.write_text(f"{before}{opening}\n{text}\n{closing}{after}", "utf-8")
