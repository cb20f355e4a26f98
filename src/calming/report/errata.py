"""The errata chapter. The two sides of each counterexample come from the study's rows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import pandas as pd

from calming.report import summary
from calming.report.blocks import (
    PAGE_BREAK,
    Block,
    Inline,
    aside,
    badge,
    heading,
    joined,
    lead_in,
    link,
    markup,
    paragraph,
    plain,
    table,
)
from calming.report.claim_pages import labelled
from calming.report.numbers import count, interval, number
from calming.report.results import Results
from calming.report.texts import Citation, Erratum, Texts

_KINDS = {
    "false": ("False as printed", "Each has a counterexample that meets its hypotheses."),
    "misprint": ("Misprints", "What is meant is clear, so these do not count as refutations."),
    "gap": ("Gaps in proofs", "A step does not follow as written. The result may well be true."),
    "condition": ("Conditions to state", "These limit where a result applies."),
    "withdrawn": ("Doubts withdrawn", "We suspected a fault here, and found none."),
}
_READINGS = {"printed": "As printed", "corrected": "Corrected"}


def _cited(name: str, citation: Citation, results: Results) -> list[pd.Series]:
    """For each form, the cited row in the cell where the first form fares worst."""
    scenario = results.scenarios.get(citation.scenario)
    if scenario is None or citation.claim not in scenario.claims:
        return []
    rows = results.rows
    for column, value in citation.model_dump(exclude_none=True).items():
        rows = rows[rows[column] == value]
    if rows.empty:
        if results.sweeps_as_shipped(citation.scenario):
            raise ValueError(f"erratum {name} cites rows that the study lacks: {citation}")
        return []
    cell = summary.worst(summary.first_form(rows)).cell
    forms = rows[rows.cell == cell].groupby(["form", "misprint"])
    return [summary.worst(group) for _, group in forms][::-1]


def evidence(name: str, erratum: Erratum, results: Results) -> list[pd.Series]:
    return [row for citation in erratum.evidence for row in _cited(name, citation, results)]


def _finding(row: pd.Series) -> Inline:
    if row.verdict == "measured":
        stated = "" if pd.isna(row.target) else f" (stated: {number(row.target)})"
        return interval(row.value, row.lower, row.upper) + stated
    if row.verdict == "outside-hypotheses":
        return badge(row.verdict, "excluded by the hypotheses")
    return badge(row.verdict), " ", summary.sides(row)


def _evidence_table(rows: list[pd.Series]) -> Block:
    """A line for each inequality, with the left side against the right in each reading."""
    findings: dict[tuple[str, ...], dict[str, Inline]] = defaultdict(dict)
    for row in rows:
        reading = "Read literally" if row.misprint else _READINGS[row.form]
        part = row.part.removesuffix("-literal")
        findings[row.claim, part, row.scenario, row.cell][reading] = _finding(row)
    shown = {reading for line in findings.values() for reading in line}
    readings = [name for name in ("Read literally", *_READINGS.values()) if name in shown]
    lines = [
        [link(claim), part, summary.scenario_link(*where), *(line.get(r, "") for r in readings)]
        for (claim, part, *where), line in findings.items()
    ]
    if "Read literally" in shown:
        readings = ["As meant" if name == "As printed" else name for name in readings]
    return table(lines, ["Claim", "Part", "On", *readings])


def _erratum(name: str, erratum: Erratum, results: Results, texts: Texts) -> Iterator[Block]:
    yield heading(f"{name}. {erratum.title}", 3, name, name)
    if erratum.claims:
        sources = (
            link(c, texts.claims[c].source if c in texts.claims else c) for c in erratum.claims
        )
        yield lead_in(aside("Concerns ", joined(sources), "."))
    yield from labelled("Printed", erratum.printed)
    example = "Counterexample" if erratum.kind in ("false", "misprint") else "Example"
    yield from labelled(example, erratum.counterexample)
    if rows := evidence(name, erratum, results):
        yield _evidence_table(rows)
        if erratum.kind == "false" and all(row.verdict != "refuted" for row in rows):
            yield aside("This run did not reproduce the violation.")
    elif erratum.evidence:
        yield aside("This run left out the cells that show it. The default study has them.")
    yield from labelled("Correction", erratum.correction)
    yield from labelled("Proof", erratum.proof)
    if erratum.note:
        yield plain(markup(erratum.note))


def relevant(errata: Mapping[str, Erratum], claims: set[str]) -> dict[str, Erratum]:
    """The errata that concern any of `claims`, or the paper at large."""
    return {name: e for name, e in errata.items() if not e.claims or claims & set(e.claims)}


def errata_chapter(results: Results, texts: Texts) -> Iterator[Block]:
    by_kind = {kind: {n: e for n, e in texts.errata.items() if e.kind == kind} for kind in _KINDS}
    if not texts.errata:
        return
    yield PAGE_BREAK
    yield heading("Errata", 1, "errata")
    yield paragraph(
        "These notes are offered to the author and to readers who build on the paper. We worked "
        "from an OCR copy and did not compare it with the typeset text, so a misprint may be the "
        "scanner's and not the author's. The tables give the left side against the right, as this "
        "run computed them. The corrections and their proofs are ours, and have not been "
        "refereed."
    )
    for kind, (title, meaning) in _KINDS.items():
        if errata := by_kind[kind]:
            yield heading(title, 2, f"errata-{kind}")
            yield plain(f"{count(len(errata), 'note')}. {meaning}")
            for name, erratum in errata.items():
                yield from _erratum(name, erratum, results, texts)
