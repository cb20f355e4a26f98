"""A study's evidence as DataFrames."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from calming.study.evidence import COLUMNS, Result


class Absent(LookupError):
    """The study did not produce what a section or a figure is drawn from."""


class Results:
    """`rows` has the columns of claims.csv, and `scenarios` the scenarios that ran, by name."""

    def __init__(self, results: Iterable[Result]) -> None:
        self.files = sorted(results, key=lambda result: result.scenario.name)
        self.scenarios = {result.scenario.name: result.scenario for result in self.files}
        rows = [row for result in self.files for row in result.evidence.rows]
        self.rows = pd.DataFrame(rows, columns=[*COLUMNS, "points"])
        self._tables: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for result in self.files:
            for name, records in result.evidence.tables.items():
                self._tables[name] += records

    def table(self, name: str, /, **equal: Any) -> pd.DataFrame:
        """The records of a table whose columns have the given values. `Absent` if there is none."""
        return _matching(pd.DataFrame(self._tables.get(name, [])), f"table {name}", equal)

    def where(self, **equal: Any) -> pd.DataFrame:
        """The rows whose columns have the given values. `Absent` if there is none."""
        return _matching(self.rows, "rows", equal)


def _matching(frame: pd.DataFrame, name: str, equal: dict[str, Any]) -> pd.DataFrame:
    for column, value in equal.items():
        frame = frame if frame.empty else frame[frame[column] == value]
    if frame.empty:
        raise Absent(" ".join([name, *(f"{key}={value}" for key, value in equal.items())]))
    return frame.reset_index(drop=True)
