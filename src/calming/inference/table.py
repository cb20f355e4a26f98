"""Read the columns that a model needs from a CSV, TSV, Excel or Parquet file."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from calming.inference.formula import CONSTANTS, Formula, suggestion
from calming.inference.table_cells import MISSING, to_numbers
from calming.inference.table_formats import excel_cells, parquet_cells, text_cells
from calming.inference.table_layout import Cells, Layout, TableError, spelling

__all__ = ["Layout", "Table", "TableError", "read_for", "read_table"]

_READERS = {
    ".xlsx": excel_cells,
    ".xlsm": excel_cells,
    ".parquet": parquet_cells,
    ".pq": parquet_cells,
}
_UNREAD = {".xls", ".xlsb", ".ods", ".numbers", ".json", ".zip", ".gz"}
# The start of a number (but not of a unit such as 1/s), a date, or a truth value.
_VALUE = r"[-+−.,<>( ]*\d(?!/[a-z])|.*\d{4}|(true|false|yes|no)$"
_SUMMARY = r"(grand |sub)?totals?|sum|summe|gesamt|mean|average|median|sd|std|stdev"


@dataclass(frozen=True)
class Table:
    """Float64 columns, indexed by the file's line or row, and what was assumed to read them."""

    data: pd.DataFrame
    notes: tuple[str, ...]


class MissingColumnError(TableError):
    """A wanted name is not in the header."""

    def __init__(self, name: str, header: list[str]) -> None:
        super().__init__(
            f"There is no column {name!r}.{suggestion(name, header)} The columns are"
            f" {', '.join(map(repr, header[:20]))}."
        )
        self.name, self.header = name, header


def read_table(
    path: Path, names: Collection[str], layout: Layout | None = None, optional: Collection[str] = ()
) -> Table:
    """The named columns, and those of `optional` that exist. Other columns may hold anything."""
    layout = layout or Layout()
    suffix = path.suffix.lower()
    if suffix in _UNREAD:
        raise TableError(f"A {suffix} file cannot be read; save it as .csv, .xlsx or .parquet.")
    try:
        cells = _READERS.get(suffix, text_cells)(path, dict.fromkeys([*names, *optional]), layout)
    except OSError as error:
        raise TableError(f"Cannot read {str(path)!r}: {error.strerror or error}.") from None
    for name in names:
        if name not in cells.frame:
            found = {spelling(column): column for column in cells.frame}
            header = [found.get(spelling(cell), cell) for cell in cells.header if cell]
            raise MissingColumnError(name, header)
    _drop_units(cells)
    if len(cells.frame) == 0:
        where = f"in lines {layout.lines}" if layout.lines else "below the header"
        raise TableError(f"There are no data {where}.")
    if layout.lines is None:
        labels = (cell.strip(" :") for cell in cells.last_row)
        if label := next((c for c in labels if re.fullmatch(_SUMMARY, c.lower())), None):
            raise _summary_row(cells.frame, f"is labelled {label!r}")
    data = to_numbers(cells, layout)
    for name, column in data.items():
        if column.isna().all():
            raise TableError(f"Column {name!r} has no values.")
    if layout.lines is None and _ends_in_sums(data):
        raise _summary_row(data, "holds the sums of the rows above")
    return Table(data, tuple(cells.notes))


def read_for(
    formula: Formula,
    parameters: Collection[str],
    path: Path,
    layout: Layout | None = None,
    also: Collection[str] = (),
) -> Table:
    """The columns of a formula, and those in `also`."""
    names = [name for name in formula.response_names + formula.names if name not in parameters]
    needed = [name for name in names if name not in CONSTANTS]
    try:
        return read_table(path, [*needed, *also], layout, optional=set(names) & set(CONSTANTS))
    except MissingColumnError as error:
        # The name may be a parameter that lacks a start, and the formula's message says so.
        formula.predictors(parameters, error.header)
        raise


def _drop_units(cells: Cells) -> None:
    """Skip a first row that has words and no value in it."""
    if len(cells.frame) < 2 or any(cells.frame.dtypes == "float64"):
        return
    first = [cell.strip() for cell in cells.frame.iloc[0]]
    words = [cell for cell in first if cell.lower() not in MISSING]
    if words and not any(re.match(_VALUE, word.lower()) for word in words):
        index = cells.frame.index
        cells.notes.append(f"Skipped {index.name} {index[0]} as units: {', '.join(words)[:60]}.")
        cells.frame = cells.frame.iloc[1:]


def _ends_in_sums(data: pd.DataFrame) -> bool:
    last = data.iloc[-1]
    sums = np.isclose(data.iloc[:-1].sum(), last, rtol=1e-9, atol=0)
    return len(data) > 4 and data.shape[1] > 1 and bool((sums & (last != 0)).all())


def _summary_row(frame: pd.DataFrame, reason: str) -> TableError:
    first, last = frame.index[0], frame.index[-1]
    return TableError(
        f"{frame.index.name.capitalize()} {last} {reason}, so it may be no observation. Leave it"
        f" out with --lines {first}-{last - 1}, or keep it with --lines {first}-{last}."
    )
