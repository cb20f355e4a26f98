"""The smallest constant that survived the study, beside the stated one."""

from collections.abc import Iterator
from fractions import Fraction

import pandas as pd

from calming.claims.verdicts import ROUNDING
from calming.report.blocks import Block, Inline, badge, heading, link, paragraph, table
from calming.report.numbers import number
from calming.report.scoreboard import Standing
from calming.report.summary import admissible, first_form, scenario_link


def _stated(constant: float) -> str:
    fraction = Fraction(constant).limit_denominator(32)
    return str(fraction) if abs(fraction - constant) < 1e-12 else number(constant)


def needed(rows: pd.DataFrame) -> pd.DataFrame:
    """The inequalities inside their hypotheses, with the least factor that would have done."""
    rows = rows[admissible(rows) & ~rows.misprint & rows.max_ratio.notna()]
    rows = rows[(rows.right > 0) | (rows.verdict == "refuted")]
    return rows.assign(needed=rows.constant.fillna(1) * rows.max_ratio)


def _cells(rows: pd.DataFrame) -> list[Inline]:
    if rows.empty:
        return ["", ""]
    row = rows.loc[rows.needed.idxmax()]
    least = number(row.needed, 4 if row.needed >= 1 else 3)
    stated = "(1)" if pd.isna(row.constant) else _stated(row.constant)
    if (rows.verdict == "refuted").any():
        return [stated, badge("refuted", least)]
    return [stated, badge("inconclusive", f"{least}?") if row.max_ratio > 1 + ROUNDING else least]


def constants_chapter(standings: list[Standing]) -> Iterator[Block]:
    lines = []
    for standing in standings:
        for part, rows in needed(standing.rows).groupby("part", sort=False):
            printed, corrected = (rows[rows.form == form] for form in ("printed", "corrected"))
            first = first_form(rows)
            where = scenario_link(first.scenario[first.needed.idxmax()])
            lines.append([link(standing.claim), part, *_cells(printed), *_cells(corrected), where])
    if not lines:
        return
    yield heading("The smallest constants that survived", 1, "constants")
    yield paragraph(
        "For each inequality, the stated factor of its right side, and the least factor with "
        "which it would have held in every case that met its hypotheses. Where the right side has "
        "no single factor, (1) stands for a factor of the whole side. A highlighted value refutes "
        "the stated one, unless it has a question mark: then it is within Monte Carlo error or a "
        "bracket. A small value shows slack on these scenarios only: a harder example may need "
        "more. Suprema on the right side are taken at the lower end of their brackets."
    )
    yield table(lines, ["Claim", "Part", "Printed", "Survived", "Corrected", "Survived", "Set by"])
