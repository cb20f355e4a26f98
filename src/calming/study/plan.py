"""What a run will build. A stored file is named by a digest of all that determines it."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from calming.study.errors import StudyError
from calming.study.layout import LAST_PLAN, STORE
from calming.study.scenario import Scenario
from calming.study.storage import atomic, reading

Device = Literal["cpu", "gpu"]

DATA = f"{STORE}/{{scenario}}/data-{{digest}}/{{first}}-{{last}}.npz"
FITS = f"{STORE}/{{scenario}}/fits-{{digest}}/{{first}}-{{last}}.npz"
EVIDENCE = f"{STORE}/{{scenario}}/evidence-{{digest}}.json.gz"
NOTEBOOK = f"{STORE}/notebooks-{{digest}}/{{notebook}}.html"

_PROCESS_MB = 700
"""Python, JAX and their compiled code."""


def cover(tiles: int, size: int, stored: Iterable[range]) -> list[range]:
    """Chunks that span `tiles` tiles: the stored ones where there are any, and else new ones."""
    longest = {chunk.start: chunk for chunk in sorted(stored, key=len) if chunk}
    starts = sorted(longest, reverse=True)
    chunks, reached = [], 0
    while reached < tiles:
        while starts and starts[-1] <= reached:
            starts.pop()
        chunks.append(
            longest.get(reached) or range(reached, min(reached + size, tiles, *starts[-1:]))
        )
        reached = chunks[-1].stop
    return chunks


class Task(BaseModel):
    """A scenario, with the digests of its stages and the sizes of its cells."""

    model_config = ConfigDict(frozen=True)

    scenario: Scenario
    data: str
    fits: str
    evidence: str
    files: dict[str, str]
    """The checksums of the data files that its settings name."""
    chunk: int
    """The most tiles in a new chunk."""
    replicate_bytes: list[int]
    working_bytes: list[int]

    def _path(self, pattern: str, digest: str, first: object, last: object) -> str:
        return pattern.format(scenario=self.scenario.name, digest=digest, first=first, last=last)

    def data_path(self, tiles: range) -> str:
        return self._path(DATA, self.data, tiles.start, tiles.stop)

    def fits_path(self, tiles: range) -> str:
        return self._path(FITS, self.fits, tiles.start, tiles.stop)

    @property
    def evidence_path(self) -> str:
        return EVIDENCE.format(scenario=self.scenario.name, digest=self.evidence)

    def chunks(self) -> list[range]:
        stored = [
            range(*map(int, path.stem.split("-")))
            for pattern, digest in ((DATA, self.data), (FITS, self.fits))
            for path in Path().glob(self._path(pattern, digest, "[0-9]*", "*[0-9]"))
        ]
        return cover(len(self.scenario.tiles), self.chunk, stored)

    def chunk_mb(self, tiles: int) -> int:
        """The memory of a generate or fit job, which holds one cell, twice while joining tiles."""
        replicates = tiles * self.scenario.tile
        cells = zip(self.replicate_bytes, self.working_bytes, strict=True)
        return _PROCESS_MB + max(2 * replicates * each + fixed for each, fixed in cells) // 10**6

    @property
    def evaluate_mb(self) -> int:
        """The memory of the evaluate job: all cells, and the claims' arrays for one of them."""
        replicates = len(self.scenario.tiles) * self.scenario.tile
        each = sum(self.replicate_bytes) + max(self.replicate_bytes)
        return _PROCESS_MB + (replicates * each + max(self.working_bytes)) // 10**6


class Plan(BaseModel):
    """A checked config, with the digests of the table, the report and each notebook."""

    model_config = ConfigDict(frozen=True)

    study: dict[str, Any]
    """`preset`, `seed`, and the `claims` and `scenarios` asked for, which are empty for all."""
    device: Device
    tasks: dict[str, Task]
    notebooks: dict[str, str]
    table: str
    report: str

    @property
    def evidence_paths(self) -> list[str]:
        return [task.evidence_path for task in self.tasks.values()]

    @property
    def notebook_paths(self) -> list[str]:
        return [NOTEBOOK.format(notebook=n, digest=digest) for n, digest in self.notebooks.items()]

    def write(self, path: Path) -> None:
        with atomic(path) as file:
            file.write(json.dumps(self.model_dump(), indent=1).encode())

    @classmethod
    def read(cls, path: Path) -> "Plan":
        with reading(path):
            return cls(**json.loads(path.read_bytes()))


def last_plan() -> Plan:
    if not LAST_PLAN.exists():
        raise StudyError(f"there is no {LAST_PLAN} here. Run the study in this folder first.")
    return Plan.read(LAST_PLAN)
