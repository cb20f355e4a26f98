"""What a larger study would cost, extrapolated from the measured chunks of a smaller one."""

from pathlib import Path

import numpy as np
import pandas as pd

from calming.study.config import checked
from calming.study.errors import StudyError
from calming.study.evidence import Result
from calming.study.plan import Plan, Task
from calming.study.planning import make_plan
from calming.study.storage import read_chunk


def stage_seconds(measured: list[list[float]], tile: int, replicates: int, chunks: int) -> float:
    """The mean cell's time for `replicates` in `chunks`, from each cell's time for each tile.

    A cell's first tile includes set-up and compilation, which are paid once for each chunk.
    """
    steady = np.array([np.mean(times[1:] or times) for times in measured])
    set_up = np.maximum([times[0] for times in measured] - steady, 0)
    return float(steady.mean() * replicates / tile + set_up.mean() * chunks)


def _estimate(done: Task, wanted: Task) -> dict[str, float]:
    scenario, cells = wanted.scenario, len(wanted.scenario.sweep)
    replicates = len(scenario.tiles) * scenario.tile
    chunks = -(-len(scenario.tiles) // wanted.chunk)
    # Searches do not grow with the replicates, so this errs on the long side.
    growth = (
        cells / len(done.scenario.sweep) * max(replicates, 1) / max(done.scenario.replicates, 1)
    )
    seconds = {"evaluate": Result.read(Path(done.evidence_path)).seconds["evaluate"] * growth}
    stored = 0.0
    for tiles in done.chunks()[:1]:
        for stage, path in (("generate", done.data_path(tiles)), ("fit", done.fits_path(tiles))):
            with read_chunk(Path(path)) as chunk:
                measured = chunk.header()["seconds"]
            tile = len(tiles) * done.scenario.tile // len(measured[0])
            seconds[stage] = cells * stage_seconds(measured, tile, replicates, chunks)
            held = len(measured) * len(tiles) * done.scenario.tile
            stored += Path(path).stat().st_size * cells * replicates / held
    return {
        "replicates": cells * replicates,
        "jobs": 2 * chunks + 1,
        **{f"{s} (min)": seconds.get(s, 0) / 60 for s in ("generate", "fit", "evaluate")},
        "disk (GB)": stored / 1e9,
        "memory (GB)": max(wanted.evaluate_mb, wanted.chunk_mb(wanted.chunk * bool(chunks))) / 1e3,
    }


def extrapolate(measured: Plan, preset: str) -> pd.DataFrame:
    """By scenario and in total: core-minutes without the start-up of jobs, disk and memory."""
    wanted = make_plan(checked({"preset": preset, "notebooks": False})).tasks
    rows = {
        name: _estimate(task, wanted[name])
        for name, task in measured.tasks.items()
        if name in wanted and Path(task.evidence_path).exists()
    }
    if not rows:
        raise StudyError(f"the last run finished no scenario of the preset {preset}")
    table = pd.DataFrame(rows).T
    total = f"all {len(rows)} of {len(wanted)}"
    table.loc[total] = {**table.sum(), "memory (GB)": table["memory (GB)"].max()}
    return table.round(1).astype({"replicates": int, "jobs": int})
