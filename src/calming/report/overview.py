"""The first page and the scoreboard. Every count and verdict is computed from the rows."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from calming.report import summary
from calming.report.blocks import (
    Block,
    Inline,
    aside,
    box,
    bullets,
    file_link,
    heading,
    joined,
    link,
    markup,
    paragraph,
    plain,
    strong,
    table,
)
from calming.report.claim_pages import why_open
from calming.report.errata import evidence
from calming.report.numbers import count
from calming.report.results import Results
from calming.report.scoreboard import OUTCOMES, Outcome, Standing
from calming.report.texts import SECTIONS, Texts

_MAIN_TEXT = ("2", "3", "4", "networks")
_FINDINGS = 5
_NAMED = 12
_SIGNS = {"holds": "✓", "corrected": "✎", "refuted": "✗", "measured": "≈", "inconclusive": "?"}


def _named(standings: list[Standing]) -> Inline:
    """The first few claims by name, the main text's theorems before its lemmas, and a count."""
    chosen = sorted(
        standings, key=lambda s: (s.text.section not in _MAIN_TEXT, s.claim[:3] != "thm")
    )
    main = sum(standing.text.section in _MAIN_TEXT for standing in standings)
    named = {standing.claim for standing in chosen[: min(max(main, 3), _NAMED)]}
    items: list[Inline] = [
        (s.text.title, " (", link(s.claim, _short(s.claim)), ")")
        for s in standings
        if s.claim in named
    ]
    if others := len(standings) - len(named):
        items.append(("and ", link("scoreboard", f"{others} more")))
    return joined(items, "; ")


def _findings(
    refuted: list[Standing], results: Results, texts: Texts
) -> list[tuple[str, list[Standing], Inline]]:
    """The errata that this run reproduced, the weightiest first, with their claims and sides."""
    found = []
    for name, erratum in texts.errata.items():
        rows = [r for r in evidence(name, erratum, results) if r.verdict == "refuted"]
        affected = [s for s in refuted if s.claim in erratum.claims]
        if erratum.kind == "false" and affected and rows:
            found.append((name, affected, (link(rows[0].claim), f": {summary.sides(rows[0])}")))
    return sorted(
        found,
        key=lambda item: (
            not texts.errata[item[0]].instead,
            -sum(1 + 2 * (s.text.section in _MAIN_TEXT) for s in item[1]),
        ),
    )


def _what_holds(by: dict[str, list[Standing]]) -> Iterator[Block]:
    held, mended = by["holds"], by["corrected"]
    also = f", and {len(mended)} once corrected" if mended else ""
    yield heading(f"What holds: {count(len(held), 'claim')} as printed{also}", 3)
    for label, standings in (("As printed: ", held), ("Once corrected: ", mended)):
        if standings:
            yield plain(strong(label), _named(standings), ".")
    decisions = [(s, s.printed) for s in held] + [(s, s.corrected) for s in mended]
    qualified = [
        (link(s.claim, _short(s.claim)), f" ({'; '.join(decision.caveats)})")
        for s, decision in decisions
        if decision and decision.caveats
    ]
    if qualified:
        yield plain("The evidence is weaker for ", joined(qualified), ".")


def first_page(
    standings: list[Standing], results: Results, texts: Texts, advice: list[Inline]
) -> Iterator[Block]:
    by: dict[str, list[Standing]] = {o: [s for s in standings if s.outcome == o] for o in OUTCOMES}
    refuted = [s for s in standings if s.printed.verdict == "refuted"]
    findings = _findings(refuted, results, texts)
    yield box(*_what_holds(by), tone="holds")
    if refuted:
        lines: list[Inline] = [
            (
                link(name, texts.errata[name].title),
                f". Affects {count(len(claims), 'claim')} (",
                sides,
                ").",
            )
            for name, claims, sides in findings[:_FINDINGS]
        ]
        if more := len(findings[_FINDINGS:]):
            lines.append(("The ", link("errata-false", "errata"), f" give {more} more."))
        left = by["refuted"]
        yield box(
            heading(f"What does not: {count(len(refuted), 'claim')} as printed", 3),
            plain(
                f"A correction holds for {len(refuted) - len(left) if left else 'each'} of these. ",
                ("None is confirmed for: ", _named(left), ". ") if left else "",
                "The main causes, each with a left side against its bound:" * bool(lines),
            ),
            bullets(lines),
            tone="refuted",
        )
    remedies = [
        (markup(texts.errata[name].instead), " (", link(name), ")")
        for name, _, _ in findings
        if texts.errata[name].instead
    ]
    if remedies or advice:
        yield box(heading("What to use", 3), bullets([*remedies, *advice]), tone="measured")
    yield _small_print(by["inconclusive"], sum(standing.misprint for standing in standings))


def _small_print(inconclusive: list[Standing], misprints: int) -> Block:
    return aside(
        ("Inconclusive: ", joined(link(s.claim) for s in inconclusive), ". ")
        if inconclusive
        else "",
        "“Holds” means that the hypotheses were computed and met, and that no violation was seen: "
        "it is evidence, not proof. Assumptions and asymptotic statements are measured and not "
        "judged. ",
        f"Misprints that fail if read literally, in {count(misprints, 'claim')}, are not counted. "
        * bool(misprints),
        ("See ", link("method", "how verdicts are reached"), "."),
    )


def tiles(standings: list[Standing]) -> Block:
    """Every claim as a link in the colour of its outcome, and with that outcome's sign."""

    def tile(outcome: Outcome, target: str, text: str) -> dict[str, str]:
        return {"outcome": outcome, "target": target, "text": f"{_SIGNS[outcome]}\u00a0{text}"}

    lines = [
        {
            "name": SECTIONS[section],
            "tiles": [tile(s.outcome, s.claim, _short(s.claim)) for s in members],
        }
        for section, members in groupby(standings, lambda standing: standing.text.section)
    ]
    counts = Counter(standing.outcome for standing in standings)
    key = [tile(o, "scoreboard", f"{counts[o]} {OUTCOMES[o]}") for o in OUTCOMES if counts[o]]
    return Block("tiles", {"lines": lines, "key": key})


def _short(claim: str) -> str:
    """The number of a theorem, proposition or lemma, and else the whole id."""
    return re.sub(r"^(thm|prop|lem)-", "", claim)


def scoreboard_chapter(standings: list[Standing], texts: Texts) -> Iterator[Block]:
    yield heading("Scoreboard", 1, "scoreboard")
    yield paragraph(
        "One refutation of any part decides a form. A form holds if each of its parts held in some "
        "cell inside the hypotheses. Every row behind this table is in #file.",
        file=file_link("claims.csv", "claims.csv"),
    )
    lines = []
    for standing in standings:
        errata = [link(name) for name, e in texts.errata.items() if standing.claim in e.claims]
        notes = [joined(errata), "misprint" * standing.misprint, why_open(standing)]
        lines.append(
            [
                link(standing.claim),
                standing.text.title,
                standing.printed.shown(),
                standing.corrected.shown() if standing.corrected else "",
                joined(filter(None, notes), "; "),
            ]
        )
    yield table(lines, ["Claim", "Subject", "As printed", "Corrected", "Notes"])
