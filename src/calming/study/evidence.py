"""What a scenario showed, its file, and the table of all verdicts."""

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np

from calming.claims.findings import Finding, Row
from calming.claims.verdicts import FAMILY_SIZE
from calming.study.errors import StudyError
from calming.study.scenario import Scenario
from calming.study.storage import atomic, read_record, write_record

Record = dict[str, Any]

_LEADING = ("claim", "part", "form", "scenario", "cell", "n", "verdict")
COLUMNS = (*_LEADING, *(f.name for f in fields(Row) if f.name not in (*_LEADING, "points")))


@dataclass
class Evidence:
    """Findings as plain records, labelled by `scenario`, `cell` and `n`, and rows by `claim`.

    A finding about a whole sweep has the cell "sweep" and n = 0. `fits` counts solver runs.
    """

    rows: list[Record] = field(default_factory=list)
    tables: dict[str, list[Record]] = field(default_factory=dict)
    fits: int = 0

    def add(self, claim: str, place: Record, finding: Finding) -> None:
        if isinstance(finding, Row):
            hypotheses = [
                {"text": h.text, "limit": float(h.limit), "met": h.met_at(h.bracket.upper)}
                | vars(h.bracket)
                for h in finding.hypotheses
            ]
            self.rows.append({"claim": claim} | place | vars(finding) | {"hypotheses": hypotheses})
            return
        columns = np.broadcast_arrays(*map(np.atleast_1d, finding.columns.values()))
        self.tables.setdefault(finding.name, []).extend(
            place | dict(zip(finding.columns, values, strict=True))
            for values in zip(*(column.tolist() for column in columns), strict=True)
        )


@dataclass(frozen=True)
class Result:
    """The content of an evidence file.

    `provenance` has `versions` (by package), `commit`, `device` (of the fits) and `machine`.
    `seconds` is the time that each stage took, summed over chunks, start-up excluded.
    """

    scenario: Scenario
    evidence: Evidence
    provenance: Record
    seconds: dict[str, float] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        plain = {"scenario": self.scenario.model_dump(), "evidence": vars(self.evidence)}
        write_record(path, vars(self) | plain)

    @classmethod
    def read(cls, path: Path) -> "Result":
        record = read_record(path)
        scenario, evidence = Scenario(**record["scenario"]), Evidence(**record["evidence"])
        return cls(scenario, evidence, record["provenance"], record["seconds"])


def is_paper_claim(claim: str) -> bool:
    return not claim.startswith("study-")


def _text(value: Any) -> Any:
    if isinstance(value, float | np.floating):
        return "" if isnan(value) else f"{value:.6g}"
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def write_claims(results: Iterable[Result], path: Path) -> None:
    """Write claims.csv: the paper's claims by id, then by scenario, then as they were checked."""
    rows = [r for result in results for r in result.evidence.rows if is_paper_claim(r["claim"])]
    if len(rows) > FAMILY_SIZE:
        raise StudyError(
            f"the study has {len(rows)} rows, and the family-wise level of a refutation holds "
            f"for at most {FAMILY_SIZE}. Check fewer claims, scenarios or cells in one run."
        )
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(COLUMNS)
    for row in sorted(rows, key=lambda row: (row["claim"], row["scenario"])):
        hypotheses = "; ".join(
            f"{h['text']} [{h['lower']:.6g}, {h['upper']:.6g}]" for h in row["hypotheses"]
        )
        writer.writerow(_text(hypotheses if c == "hypotheses" else row[c]) for c in COLUMNS)
    with atomic(path) as file:
        file.write(table.getvalue().encode())
