"""The cells of delimited text, Excel and Parquet files."""

import csv
import itertools
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from calming.inference.formula import suggestion
from calming.inference.table_layout import (
    HEADER_WITHIN,
    Cells,
    Header,
    Layout,
    Line,
    TableError,
    find_header,
    locate,
)

_TEXT = "string[pyarrow]"
_BLOCK = 20_000


def text_cells(path: Path, names: Collection[str], layout: Layout) -> Cells:
    """CSV and its kin. The separator is the one under which a row has most of the names."""
    try:
        with path.open(encoding=layout.encoding) as file:
            head = list(itertools.islice(file, HEADER_WITHIN))
            headers = {
                delimiter: header
                for delimiter in layout.delimiter or ",\t;| "
                if (header := find_header(_split(head, delimiter), names, delimiter == " "))
            }
            if not headers:
                raise TableError("The file is empty, or holds no table.")
            delimiter = max(headers, key=headers.__getitem__)
            header = headers[delimiter]
            rest = itertools.chain(head[header.line :], file)
            rows = _split(rest, delimiter, after=header.line, strict=True)
            cells = _gather(rows, header, names, layout, "line")
    except UnicodeError:
        raise TableError(
            f"The file is not text in {layout.encoding.removesuffix('-sig')}. Save it as UTF-8, or"
            " name its encoding: --encoding cp1252 for Windows, utf-16 for 'Unicode text'."
        ) from None
    except LookupError:
        raise TableError(f"There is no text encoding called {layout.encoding!r}.") from None
    cells.points_may_group = delimiter == ";"
    return cells


def _split(
    lines: Iterable[str], delimiter: str, after: int = 0, strict: bool = False
) -> Iterator[Line]:
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    done = after
    try:
        for cells in reader:
            done = after + reader.line_num
            yield done, cells
    except csv.Error as error:
        if strict:
            raise TableError(f"Line {done + 1} has unbalanced quotes ({error}).") from None


def _gather(
    rows: Iterable[Line], header: Header, names: Collection[str], layout: Layout, unit: str
) -> Cells:
    """Keep the wanted columns of the rows below the header, packed a block at a time."""
    notes: list[str] = []
    positions = locate(names, header.cells, notes)
    width, spans = len(header.cells), layout.spans()
    named = max((i + 1 for i, cell in enumerate(header.cells) if cell), default=0)
    last: list[str] = []

    def kept() -> Iterator[Line]:
        nonlocal last
        for line, cells in rows:
            if not "".join(cells).strip() or _is_comment(cells, width):
                continue
            if layout.lines and not any(first <= line <= end for first, end in spans):
                continue
            if unit == "row":
                cells += [""] * (width - len(cells))
            elif len(cells) < named or "".join(cells[width:]).strip():
                raise TableError(
                    f"Line {line} has {len(cells)} fields, but the header in line {header.line}"
                    f" has {width}. Quote a value that holds the separator (a decimal comma?),"
                    " or choose the data with --lines."
                )
            last = cells
            yield line, [cells[i] for i in positions.values()]

    blocks, stream = [], kept() if positions else iter(())
    while block := dict(itertools.islice(stream, _BLOCK)):
        blocks.append(pd.DataFrame(list(block.values()), list(block), list(positions), _TEXT))
    frame = pd.concat(blocks) if blocks else pd.DataFrame(columns=list(positions), dtype=_TEXT)
    return Cells(frame.rename_axis(unit), header.cells, last, notes=notes)


def _is_comment(cells: list[str], width: int) -> bool:
    """A remark or a code fence, as opposed to a first cell such as #N/A or #12."""
    first = cells[0]
    marked = first.startswith(("#", "```"))
    return marked and (first.partition(" ")[0] in ("#", "```") or len(cells) == 1 < width)


def excel_cells(path: Path, names: Collection[str], layout: Layout) -> Cells:
    """The named sheet, or the only one that has the columns. Formulas give their saved values."""
    import openpyxl

    try:
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.filterwarnings("ignore", module="openpyxl")  # Styles that it cannot keep.
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                sheets = {sheet.title: sheet for sheet in book.worksheets}
                title, header = _choose_sheet(sheets, names, layout.sheet)
                rows = itertools.islice(_sheet_rows(sheets[title]), header.line, None)
                return _gather(rows, header, names, layout, "row")
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise TableError(f"The file is not a readable Excel workbook ({error}).") from None


def _choose_sheet(
    sheets: dict[str, Any], names: Collection[str], asked: str | None
) -> tuple[str, Header]:
    if asked is not None and asked not in sheets:
        raise TableError(
            f"There is no sheet {asked!r}.{suggestion(asked, sheets)} The sheets are"
            f" {', '.join(map(repr, sheets))}."
        )
    headers = {
        title: header
        for title in (sheets if asked is None else [asked])
        if (
            header := find_header(
                itertools.islice(_sheet_rows(sheets[title]), HEADER_WITHIN), names
            )
        )
    }
    if not headers:
        raise TableError("The sheet is empty.")
    most = max(header.matches for header in headers.values())
    best = [title for title, header in headers.items() if header.matches == most]
    if len(best) > 1 and most == len(names):
        raise TableError(
            f"Sheets {', '.join(map(repr, best))} each have the columns; choose one with --sheet."
        )
    return best[0], headers[best[0]]


def _sheet_rows(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # Some programs record a wrong extent.
    for row, values in enumerate(sheet.iter_rows(values_only=True), 1):
        yield row, [_as_text(value) for value in values]


def _as_text(value: object) -> str:
    # With an exponent, a number's point cannot be taken for a thousands mark.
    if isinstance(value, float) and not value.is_integer():
        return f"{value:.17e}"
    return "" if value is None else str(value)


def parquet_cells(path: Path, names: Collection[str], layout: Layout) -> Cells:
    """Numeric columns as they are, and all others as text."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    notes: list[str] = []
    columns = {}
    try:
        with path.open("rb") as file:
            source = pq.ParquetFile(file)
            header = source.schema_arrow.names
            for name, position in locate(names, header, notes).items():
                column = source.read([header[position]]).column(0)
                if pa.types.is_duration(column.type) or pa.types.is_nested(column.type):
                    raise TableError(f"Column {name!r} holds {column.type}, not numbers.")
                if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
                    columns[name] = pd.Series(column.to_numpy(), dtype=float)
                else:
                    columns[name] = column.cast(pa.string()).to_pandas().astype(_TEXT).fillna("")
    except pa.ArrowException as error:
        raise TableError(f"The file is not readable as Parquet ({error}).") from None
    frame = pd.DataFrame(columns)
    frame.index = rows = pd.RangeIndex(1, len(frame) + 1, name="row")
    chosen = sum((first <= rows) & (rows <= last) for first, last in layout.spans())
    return Cells(frame[chosen > 0], header, notes=notes)
