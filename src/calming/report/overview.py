"""The first page and the scoreboard. Every count and verdict is computed from the rows."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from matplotlib.patches import Rectangle

from calming.report import summary
from calming.report.blocks import (
    Block,
    Inline,
    aside,
    box,
    bullets,
    figure,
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
from calming.report.scoreboard import OUTCOMES, Standing
from calming.report.style import BLUE, GREEN, ORANGE, RED, categories, panel
from calming.report.texts import SECTIONS, Texts

_MAIN_TEXT = ("2", "3", "4", "networks")
_FINDINGS = 5
# Fill, edge and lettering. A hatch or an outline tells the outcomes apart without their colour.
_TILES = {
    "holds": (BLUE, BLUE, "white"),
    "corrected": ("#F7DFCC", RED, "black"),
    "refuted": (RED, "black", "white"),
    "measured": ("white", GREEN, "black"),
    "inconclusive": (ORANGE, ORANGE, "black"),
}


def _named(standings: list[Standing]) -> Inline:
    """Claims of the main text by name, and a count of those in the appendices."""
    main = [s for s in standings if s.text.section in _MAIN_TEXT]
    if len(main) < 3:
        main = standings[:12]
    items: list[Inline] = [(link(s.claim, s.text.source), f" ({s.text.title})") for s in main]
    if others := len(standings) - len(main):
        items.append(("and ", link("scoreboard", f"{others} more in the appendices")))
    return joined(items)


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
    if held:
        yield plain(strong("As printed: "), _named(held), ".")
    if qualified := sum(bool(s.printed.caveats) for s in held):
        yield plain(f"The scoreboard qualifies {qualified} of these, as by searched constants.")
    if mended:
        yield plain(strong("Once corrected: "), _named(mended), ".")


def first_page(
    standings: list[Standing], results: Results, texts: Texts, advice: list[Inline]
) -> Iterator[Block]:
    by: dict[str, list[Standing]] = {o: [s for s in standings if s.outcome == o] for o in OUTCOMES}
    refuted = [s for s in standings if s.printed.verdict == "refuted"]
    findings = _findings(refuted, results, texts)
    if standings:
        yield box(*_what_holds(by), tone="holds")
    if refuted:
        lines = [
            (
                link(name, texts.errata[name].title),
                f": {count(len(claims), 'claim')} (",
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
                f"A correction was checked and holds for {len(refuted) - len(left)} of these. ",
                ("It is lacking for ", _named(left), ". ") if left else "",
                "One slip can spoil several claims. The causes, each with a left side against its "
                "bound:" * bool(lines),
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
    yield aside(
        f"Assumptions and asymptotic statements are measured, not judged: {len(by['measured'])}. ",
        f"Inconclusive: {len(by['inconclusive'])}",
        (" (", joined(link(s.claim) for s in by["inconclusive"]), ")")
        if by["inconclusive"]
        else "",
        ". Claims with a misprint that fails if read literally: ",
        sum(s.misprint for s in standings),
        "; misprints are not counted above. “Holds” means that the hypotheses were computed and "
        "met, and that no violation was seen: it is evidence, not proof. See ",
        link("method", "how verdicts are reached"),
        ".",
    )


def _tiles(standings: list[Standing]) -> Block:
    sections = {k: list(g) for k, g in groupby(standings, lambda standing: standing.text.section)}
    across = max(10, *map(len, sections.values()))
    axes = panel("", "", wide=True, height=0.29 * len(sections))
    for y, members in enumerate(sections.values()):
        for x, standing in enumerate(members):
            fill, edge, ink = _TILES[standing.outcome]
            axes.add_artist(Rectangle((x + 0.05, y - 0.42), 0.9, 0.84, fc=fill, ec=edge, lw=0.8))
            name = standing.claim.replace("-", "\n")
            axes.text(x + 0.5, y, name, ha="center", va="center", color=ink, size=6.2)
    counts = Counter(standing.outcome for standing in standings)
    for outcome in filter(counts.get, OUTCOMES):
        fill, edge, _ = _TILES[outcome]
        label = f"{OUTCOMES[outcome]} ({counts[outcome]})"
        axes.plot([], [], "s", mfc=fill, mec=edge, markersize=8, label=label)
    categories(axes.yaxis, [SECTIONS[section].replace(": ", "\n") for section in sections])
    axes.set(xlim=(0, across), ylim=(len(sections) - 0.5, -0.5), xticks=[], frame_on=False)
    axes.tick_params(length=0)
    axes.legend(loc="upper center", bbox_to_anchor=(0.4, 0), ncols=3)
    caption = "The claims of the paper. One that holds once corrected is refuted as printed."
    return figure("scoreboard", axes, caption)


def scoreboard_chapter(standings: list[Standing], texts: Texts) -> Iterator[Block]:
    yield heading("Scoreboard", 1, "scoreboard")
    yield _tiles(standings)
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
