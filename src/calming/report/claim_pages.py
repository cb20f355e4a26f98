"""Each claim: its statement, hypotheses, verdicts, tables and figure."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import groupby

from matplotlib.axes import Axes

from calming.report import plots, summary
from calming.report.blocks import (
    Block,
    Inline,
    box,
    figure,
    heading,
    joined,
    lead_in,
    link,
    markup,
    plain,
    strong,
)
from calming.report.chapters import Section, available
from calming.report.numbers import apart, number
from calming.report.results import Absent, Results
from calming.report.scoreboard import Standing
from calming.report.texts import SECTIONS, ClaimText, Erratum

CAPTIONS = {
    "bound": "The bound holds below the dashed line; grey cases are outside the hypotheses.",
    "rate": "The mean left side with 95% error bars, and its exponent in n. "
    "Hollow points are outside the hypotheses.",
    "ratios": "Ratios inside the hypotheses: the bound holds up to 1.",
    "differences": "The errors of the identities.",
    "qq": "Quantiles with 95% intervals, against those of the limit law.",
    "risk": "The risk in each cell, with 95% error bars, and the band that should hold it.",
    "measured": "Measurements with 95% intervals.",
}
_FALLBACKS = ("bound", "rate", "ratios", "differences", "measured")


def labelled(label: str, source: str) -> Iterator[Block]:
    """A paragraph of our own markup that opens with a bold word, if there is any."""
    if source:
        yield plain(strong(f"{label}."), " ", markup(source))


def _drawers(standing: Standing, results: Results) -> dict[str, list[Callable[[], Axes]]]:
    """How to draw each standard kind of figure."""
    rows = standing.rows[~standing.rows.misprint]
    judged, measured = rows[rows.verdict != "measured"], rows[rows.verdict == "measured"]
    first = summary.first_form(judged)
    parts = [group for _, group in measured.groupby("part", sort=False)]
    together = len(measured) <= plots.NAMED and len(parts) > 2
    return {
        "bound": [lambda: plots.bound(first)],
        "rate": [lambda: plots.rate(first)],
        "ratios": [lambda: plots.ratios(judged)],
        "differences": [lambda: plots.differences(judged)],
        "qq": [lambda: plots.quantiles(results.table("wilks-qq", claim=standing.claim))],
        "risk": [lambda: plots.risk(results.table("risk-band", claim=standing.claim))],
        "measured": [
            lambda group=group: plots.measurements(group)  # type: ignore[misc]
            for group in ([measured] if together else parts[:4])
        ],
    }


def _figures(standing: Standing, results: Results, own: Mapping[str, Section]) -> Iterator[Block]:
    """The figures that the text names. Standard panels are made up to a full line."""
    names = standing.text.figures
    if unknown := set(names) - own.keys() - CAPTIONS.keys():
        raise ValueError(
            f"{standing.claim}: no chapter has the figure {', '.join(sorted(unknown))}"
        )
    special = [block for name in names if name in own for block in available(own[name], results)]
    yield from special
    drawers, captions = _drawers(standing, results), []
    panels: list[Axes] = []
    for name in dict.fromkeys([*(name for name in names if name in drawers), *_FALLBACKS]):
        for draw in drawers[name]:
            if name in names or len(panels) % 2 or not (panels or special):
                with suppress(Absent):
                    panels.append(draw())
                    captions.append(CAPTIONS[name])
    if panels:
        caption = " ".join([f"{standing.text.source}.", *dict.fromkeys(captions)])
        yield figure(standing.claim, panels, caption)


def why_open(standing: Standing) -> Inline:
    """Why a form is inconclusive: the reason that the text gives, or else that of the rows."""
    reasons = [d.reason for d in (standing.printed, standing.corrected) if d and d.reason]
    if reasons and standing.text.reason:
        return markup(standing.text.reason)
    return "; ".join(dict.fromkeys(reasons))


def _verdicts(standing: Standing, errata: Mapping[str, Erratum]) -> Block:
    sentences: list[Inline] = [("As printed: ", standing.printed.shown())]
    if standing.printed.verdict == "refuted":
        rows = standing.rows
        row = summary.worst(rows[(rows.form == "printed") & ~rows.misprint])
        excess = f"reaches {apart(row.max_ratio, 1.0)[0]} times its bound"
        if row.right <= 0:
            excess = f"is {number(row.left)} against a bound of {number(row.right)}"
        where = summary.scenario_link(row.scenario, row.cell)
        sentences.append((f"The left side of “{row.part}” {excess}, on ", where))
    elif standing.printed.verdict == "measured":
        kind = "assumption" if standing.text.kind == "assumption" else "asymptotic statement"
        sentences = [(standing.printed.shown(), f", as a finite run cannot decide an {kind}")]
    if standing.corrected:
        sentences.append(("Corrected: ", standing.corrected.shown()))
    if reason := why_open(standing):
        sentences.append(("Left open: ", reason))
    if standing.misprint:
        sentences.append("A misprint fails if read literally, and is not counted")
    if cited := [name for name, erratum in errata.items() if standing.claim in erratum.claims]:
        sentences.append(("See ", joined(map(link, cited))))
    return box(plain(joined(sentences, ". "), "."), tone=standing.printed.verdict)


def statement(claim: str, text: ClaimText) -> Iterator[Block]:
    yield heading(f"{text.source}: {text.title}", 3, claim, text.source)
    yield lead_in(
        *labelled("Hypotheses", text.hypotheses),
        *labelled("Statement", text.statement),
        *labelled("Correction", text.correction),
    )


def claim_page(
    standing: Standing, results: Results, errata: Mapping[str, Erratum], own: Mapping[str, Section]
) -> Iterator[Block]:
    text, rows = standing.text, standing.rows
    yield from statement(standing.claim, text)
    yield _verdicts(standing, errata)
    if text.note:
        yield plain(markup(text.note))
    judged, measured = rows[rows.verdict != "measured"], rows[rows.verdict == "measured"]
    yield from summary.hypotheses_line(rows)
    if len(judged):
        yield summary.parts_table(judged)
        meant = judged if judged.misprint.all() else judged[~judged.misprint]
        yield summary.scenarios_table(meant)
        yield from summary.open_cells(meant)
    if len(measured):
        yield summary.measurements_table(measured)
    yield from _figures(standing, results, own)


def claim_pages(
    standings: list[Standing],
    results: Results,
    errata: Mapping[str, Erratum],
    own: Mapping[str, Section],
) -> Iterator[Block]:
    for section, members in groupby(standings, lambda standing: standing.text.section):
        yield heading(SECTIONS[section], 2, f"section-{section}")
        for standing in members:
            yield from claim_page(standing, results, errata, own)
