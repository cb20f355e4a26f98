"""The errata chapter. The two sides of each counterexample come from the study's rows."""

from collections.abc import Iterator, Mapping

import pandas as pd

from calming.report import summary
from calming.report.blocks import (
    Block,
    aside,
    badge,
    heading,
    joined,
    link,
    markup,
    paragraph,
    plain,
    table,
)
from calming.report.claim_pages import labelled
from calming.report.numbers import apart, count, interval
from calming.report.results import Results
from calming.report.texts import Citation, Erratum, Texts

_KINDS = {
    "false": ("False as printed", "Each has a counterexample that meets its hypotheses."),
    "misprint": ("Misprints", "What is meant is clear, so these do not count as refutations."),
    "gap": ("Gaps in proofs", "A step does not follow as written. The result may well be true."),
    "condition": ("Conditions to state", "These limit where a result applies."),
    "withdrawn": ("Doubts withdrawn", "We suspected a fault here, and found none."),
}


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
    cell = summary.worst(rows[rows.form == rows.form.max()]).cell
    forms = rows[rows.cell == cell].groupby(["form", "misprint"])
    return [summary.worst(group) for _, group in forms][::-1]


def evidence(name: str, erratum: Erratum, results: Results) -> list[pd.Series]:
    return [row for citation in erratum.evidence for row in _cited(name, citation, results)]


def _evidence_table(rows: list[pd.Series]) -> Block:
    lines = []
    for row in rows:
        sides = apart(row.left, row.right)
        if row.verdict == "measured":
            sides = interval(row.value, row.lower, row.upper), row.target
        where = summary.scenario_link(row.scenario, row.cell)
        form = "literal" if row.misprint else row.form
        lines.append([link(row.claim), row.part, form, where, *sides, badge(row.verdict)])
    return table(lines, ["Claim", "Part", "Form", "On", "Left side", "Right side", "Verdict"])


def _erratum(name: str, erratum: Erratum, results: Results, texts: Texts) -> Iterator[Block]:
    yield heading(f"{name}. {erratum.title}", 3, name, name)
    if erratum.claims:
        sources = (
            link(c, texts.claims[c].source if c in texts.claims else c) for c in erratum.claims
        )
        yield aside("Concerns ", joined(sources), ".")
    yield from labelled("Printed", erratum.printed)
    example = "Counterexample" if erratum.kind in ("false", "misprint") else "Example"
    yield from labelled(example, erratum.counterexample)
    if rows := evidence(name, erratum, results):
        yield _evidence_table(rows)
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
    yield heading("Errata", 1, "errata")
    yield paragraph(
        "These notes are offered to the author and to readers who build on the paper. We worked "
        "from an OCR copy and did not compare it with the typeset text, so a misprint may be the "
        "scanner's and not the author's. The tables give both sides as this run computed them. "
        "The corrections and their proofs are ours, and have not been refereed."
    )
    for kind, (title, meaning) in _KINDS.items():
        if errata := by_kind[kind]:
            yield heading(title, 2, f"errata-{kind}")
            yield plain(f"{count(len(errata), 'note')}. {meaning}")
            for name, erratum in errata.items():
                yield from _erratum(name, erratum, results, texts)
