"""One replicate again, from its id SCENARIO/CELL/INDEX."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from calming.experiments.base import Arrays
from calming.solvers.solution import Status
from calming.study import simulate
from calming.study.errors import StudyError
from calming.study.plan import Plan, Task
from calming.study.scenario import label
from calming.study.storage import read_chunk


def _stored_fits(task: Task, position: int, tiles: range) -> Arrays | None:
    path = Path(task.fits_path(tiles))
    if not path.exists():
        return None
    with read_chunk(path) as chunk:
        return chunk[position]


def _row(arrays: Arrays, index: int) -> Arrays:
    return {name: array[index] for name, array in arrays.items()}


def _locate(plan: Plan, identifier: str) -> tuple[Task, str, int]:
    name, _, rest = identifier.partition("/")
    cell, _, index = rest.rpartition("/")
    if name not in plan.tasks:
        raise StudyError(f"the last run has no scenario {name!r}, only {', '.join(plan.tasks)}")
    labels = [label(entry) for entry in plan.tasks[name].scenario.sweep]
    if cell not in labels or not index.isdecimal():
        raise StudyError(
            f"an id is SCENARIO/CELL/INDEX, and the cells of {name} are "
            + ", ".join(map(repr, labels))
        )
    return plan.tasks[name], cell, int(index)


def replay(plan: Plan, identifier: str) -> dict[str, Any]:
    """A replicate's data and fit, made again with its whole tile, as the study made them.

    `same_as_stored` compares the fit bit for bit, and is None if the store does not have it.
    """
    task, cell, index = _locate(plan, identifier)
    scenario, cells = task.scenario, task.scenario.cells()
    if scenario.replicates:
        tile, row = divmod(index, scenario.tile)
        count = len(scenario.tiles) * scenario.tile
        data = simulate.generate(scenario, cell, cells[cell], range(tile, tile + 1))
        fits = simulate.fit(cells[cell], data, scenario.tile)
    else:
        run = simulate.simulate(scenario, cell, cells[cell])
        data, fits, row = run.data, run.fits, index
        count = max(map(len, data.values()), default=0)
    if index >= count:
        raise StudyError(f"{scenario.name}/{cell} has {count} replicates, numbered from 0")
    fit, same = _row(fits, row), None
    tiles = next((chunk for chunk in task.chunks() if index // scenario.tile in chunk), None)
    if tiles and (stored := _stored_fits(task, list(cells).index(cell), tiles)):
        kept = _row(stored, index - tiles.start * scenario.tile)
        same = all(np.array_equal(kept.get(k, ()), fit[k], equal_nan=True) for k in fit)
    return {
        "id": identifier,
        "settings": cells[cell].model_dump(mode="json"),
        "data": {name: value.tolist() for name, value in _row(data, row).items()},
        "fit": {name: value.tolist() for name, value in fit.items()},
        "status": Status(int(np.max(fit["status"]))).name.lower() if "status" in fit else None,
        "same_as_stored": same,
    }


def failed_fits(plan: Plan) -> Iterator[str]:
    """The ids of the stored replicates whose fit did not converge."""
    for name, task in plan.tasks.items():
        scenario = task.scenario
        for position, entry in enumerate(scenario.sweep):
            for tiles in task.chunks():
                status = (_stored_fits(task, position, tiles) or {}).get("status", np.zeros(0))
                rows = np.unique(np.nonzero(status != Status.CONVERGED)[0])
                for index in rows + tiles.start * scenario.tile:
                    if index < len(scenario.tiles) * scenario.tile:
                        yield f"{name}/{label(entry)}/{index}"
