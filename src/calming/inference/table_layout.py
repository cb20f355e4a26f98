"""Where a table lies in a file: the options that say so, and the search for its header."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

HEADER_WITHIN = 200

Line = tuple[int, list[str]]


class TableError(ValueError):
    """A data file cannot be read without guessing."""


@dataclass(frozen=True)
class Layout:
    """What a file cannot always tell by itself. Each field is a command-line option."""

    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    date_format: str | None = None
    lines: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise TableError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")
        if self.delimiter is not None and len(self.delimiter) != 1:
            raise TableError(
                f"The separator is one character, 'tab' or 'space', not {self.separator!r}."
            )
        self.spans()

    @property
    def delimiter(self) -> str | None:
        words = {"tab": "\t", "\\t": "\t", "space": " "}
        return None if self.separator is None else words.get(self.separator, self.separator)

    def spans(self) -> list[tuple[float, float]]:
        """The first and last number of each range in `lines`, such as "3-20,22-"."""
        spans = []
        for part in ("1-" if self.lines is None else self.lines).split(","):
            found = re.fullmatch(r"([0-9]*)(-?)([0-9]*)", part.strip())
            if not found or not found[0]:
                raise TableError(f"Give lines as ranges such as 3-20,22- and not {self.lines!r}.")
            first, dash, last = found.groups()
            spans.append((float(first or 1), float(last or "inf") if dash else float(first)))
        return spans


@dataclass
class Cells:
    """The wanted columns as the file has them, indexed by line or row."""

    frame: pd.DataFrame
    header: list[str]
    last_row: Sequence[str] = ()
    points_may_group: bool = False
    notes: list[str] = field(default_factory=list)


class Header(NamedTuple):
    """A row that may be the header; the greatest is the likeliest."""

    matches: int
    several: bool
    delimited: bool
    words: int
    rectangular: bool
    earliness: int
    cells: list[str]

    @property
    def line(self) -> int:
        return -self.earliness


def spelling(name: str) -> str:
    """A column's name, apart from letter case and spacing."""
    return " ".join(name.split()).casefold()


def find_header(
    rows: Iterable[Line], names: Collection[str], spaced: bool = False
) -> Header | None:
    """The row that has most of the wanted names, so that titles above it do no harm."""
    wanted = {spelling(name) for name in names}
    filled = [(line, cells) for line, cells in rows if any(cell.strip() for cell in cells)]
    candidates = []
    for position, (line, written) in enumerate(filled):
        cells = [" ".join(cell.split()) for cell in written]
        # numpy.savetxt and gnuplot comment the header out.
        if spaced and cells[0] == "#":
            del cells[0]
        elif cells[0].startswith("#") and spelling(cells[0]) not in wanted:
            cells[0] = cells[0].lstrip("# ")
        rectangular = any(len(row) == len(cells) for _, row in filled[position + 1 : position + 3])
        # Split at spaces, any sentence would pass for a header.
        if cells and (rectangular or not spaced):
            matches = len(wanted & {spelling(cell) for cell in cells})
            words = sum(cell[:1].isalpha() for cell in cells)
            candidates.append(
                Header(matches, words > 1, not spaced, words, rectangular, -line, cells)
            )
    return max(candidates, default=None)


def locate(names: Collection[str], header: Sequence[str], notes: list[str]) -> dict[str, int]:
    """The position of each name that the header has; an exact spelling comes first."""
    positions = {}
    for name in names:
        found = [i for i, cell in enumerate(header) if cell == name] or [
            i
            for i, cell in enumerate(header)
            if spelling(cell) == spelling(name) and cell not in names
        ]
        if len(found) > 1:
            raise TableError(
                f"Columns {found[0] + 1} and {found[1] + 1} are both called {name!r}; rename one."
            )
        if found:
            positions[name] = found[0]
            if header[found[0]] != name:
                notes.append(f"Column {header[found[0]]!r} serves as {name!r}.")
    return positions
