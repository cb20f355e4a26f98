"""The generate and fit stages: each makes one file for a range of tiles, in all cells."""

import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax

from calming.experiments.base import Arrays, Experiment
from calming.study import simulate
from calming.study.errors import StudyError
from calming.study.provenance import provenance
from calming.study.scenario import Scenario, label
from calming.study.storage import Chunk, read_chunk, write_chunk

Advance = Callable[[int], object]
"""Is told of each further number of replicates, or of claims, done."""


def _header(scenario: Scenario, path: Path, chunk: Chunk) -> dict[str, Any]:
    header = chunk.header()
    if header["scenario"] != scenario.draws:
        raise StudyError(f"{path} belongs to another scenario. Delete it and run again.")
    return header


def _rows(arrays: Arrays, start: int, stop: int) -> Arrays:
    return {name: array[start:stop] for name, array in arrays.items()}


def _write(
    scenario: Scenario,
    tiles: range,
    path: Path,
    batches: Callable[[int, str, Experiment], Iterable[Arrays]],
    batch: int,
    advance: Advance,
) -> None:
    """Store the batches of each cell in turn, with the time that each took."""
    clock = time.process_time if jax.default_backend() == "cpu" else time.perf_counter
    seconds: list[list[float]] = [[] for _ in scenario.sweep]
    header = {
        "scenario": scenario.draws,
        "cells": [label(entry) for entry in scenario.sweep],
        "tiles": [tiles.start, tiles.stop],
        "seconds": seconds,
        "provenance": provenance(),
    }
    with write_chunk(path, header) as chunk:
        for position, entry in enumerate(scenario.sweep):
            parts, start = [], clock()
            for part in batches(position, label(entry), scenario.cell(entry)):
                parts.append(part)
                seconds[position].append(clock() - start)
                advance(batch)
                start = clock()
            chunk[position] = simulate.stack(parts)


def generate_chunk(scenario: Scenario, tiles: range, path: Path, advance: Advance) -> None:
    def batches(position: int, cell: str, experiment: Experiment) -> Iterable[Arrays]:
        for tile in tiles:
            yield simulate.generate(scenario, cell, experiment, range(tile, tile + 1))

    _write(scenario, tiles, path, batches, scenario.tile, advance)


def fit_chunk(scenario: Scenario, source: Path, path: Path, advance: Advance) -> None:
    """Fit tile by tile on a CPU, so that chunks cannot affect a bit, and all at once on a GPU."""
    with read_chunk(source) as data:
        tiles = range(*_header(scenario, source, data)["tiles"])
        count = len(tiles) * scenario.tile
        batch = scenario.tile if jax.default_backend() == "cpu" else count

        def batches(position: int, cell: str, experiment: Experiment) -> Iterable[Arrays]:
            arrays = data[position]
            for first in range(0, count, batch):
                yield simulate.fit(experiment, _rows(arrays, first, first + batch), batch)

        _write(scenario, tiles, path, batches, batch, advance)


class Gathered(NamedTuple):
    cells: list[Arrays]
    seconds: float
    device: str


def gather(scenario: Scenario, paths: Sequence[Path]) -> Gathered:
    """All of a scenario's replicates from chunks in order. The last may hold more than it needs."""
    parts: list[list[Arrays]] = [[] for _ in scenario.sweep]
    reached, seconds, devices = 0, 0.0, set()
    for path in paths:
        with read_chunk(path) as chunk:
            header = _header(scenario, path, chunk)
            first, last = header["tiles"]
            if first != reached:
                raise StudyError(f"{path} starts at tile {first}. Delete it and run again.")
            reached = min(last, len(scenario.tiles))
            for position, cell in enumerate(parts):
                cell.append(_rows(chunk[position], 0, (reached - first) * scenario.tile))
        seconds += sum(map(sum, header["seconds"]))
        devices.add(header["provenance"]["device"])
    if reached < len(scenario.tiles):
        raise StudyError(f"{paths[-1]} stops at tile {reached}. Delete it and run again.")
    # Each cell's parts are released once joined, so that only one cell is ever held twice.
    cells = [simulate.stack(parts.pop(0)) for _ in scenario.sweep]
    return Gathered(cells, seconds, ", ".join(sorted(devices)))
