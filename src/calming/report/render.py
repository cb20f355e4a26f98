"""Put the report together."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from matplotlib import rc_context

from calming.report import method
from calming.report.blocks import CONTENTS, PAGE_BREAK, Block, box, heading, paragraph
from calming.report.chapters import available, chapters
from calming.report.claim_pages import claim_pages
from calming.report.constants import constants_chapter
from calming.report.errata import errata_chapter, relevant
from calming.report.numbers import count
from calming.report.overview import first_page, scoreboard_chapter, tiles
from calming.report.results import Results
from calming.report.scoreboard import standings
from calming.report.style import STYLE
from calming.report.texts import Texts, read_texts
from calming.report.typeset import Document
from calming.study.evidence import Result
from calming.study.storage import atomic


def _opening(
    results: Results, study: Mapping[str, Any], checked: int, known: int
) -> Iterator[Block]:
    yield Block("title", {"body": "Calming, checked: what holds and what to use"})
    yield paragraph(
        "V. Spokoiny, _Estimation and inference for Deep Neuronal Networks_ (2025), bounds the "
        "error of the Fisher and Wilks expansions in finite samples, and brings nonlinear "
        "regression and networks under those bounds by _calming_. This run checked #claims on "
        "#scenarios, with #fits, and computed every verdict and figure below.",
        claims=count(checked, "claim"),
        scenarios=count(len(results.scenarios), "scenario"),
        fits=count(results.fits, "fit"),
    )
    if not results.whole or checked < known:
        note = (
            "*A partial run* (preset #preset), on #checked of the paper's #known claims. A "
            "counterexample may lie in a cell that it left out: quote only the whole default study."
        )
        values = {"preset": study["preset"], "checked": checked, "known": known}
        yield box(paragraph(note, **values), tone="inconclusive")


def report(
    results: Results, texts: Texts, study: Mapping[str, Any], notebooks: list[Path], out: Path
) -> Iterator[Block]:
    """The whole document. The user's own scenarios appear in their chapter and decide nothing."""
    shipped, extra = results.shipped(), chapters()
    claims = standings(shipped.paper_rows, texts.claims)
    errata = relevant(texts.errata, {standing.claim for standing in claims}) if claims else {}
    texts = Texts(claims=texts.claims, errata=errata)
    yield from _opening(results, study, len(claims), len(texts.claims))
    if claims:
        advice = [line for chapter in extra.values() for line in available(chapter.advice, shipped)]
        yield tiles(claims)
        yield from first_page(claims, shipped, texts, advice)
        yield PAGE_BREAK
        yield from scoreboard_chapter(claims, texts)
    yield CONTENTS
    if claims:
        yield heading("The claims", 1, "claims")
        yield from method.reading_guide()
        figures = {name: f for chapter in extra.values() for name, f in chapter.figures.items()}
        yield from claim_pages(claims, shipped, errata, figures)
    for name, chapter in extra.items():
        yield from chapter.blocks(results, f"chapter-{name}")
    yield from errata_chapter(shipped, texts)
    yield from constants_chapter(claims)
    yield from method.method_chapter()
    yield from method.scenarios_chapter(results)
    yield from method.notebooks_chapter(notebooks, out)
    yield from method.provenance_chapter(results, study)


def render(
    results: list[Result], study: Mapping[str, Any], notebooks: list[Path], out: Path
) -> None:
    """Write report.html, report.pdf and figures/ in `out`, and their Typst source in document/.

    `study` has the `preset`, the `seed`, and the `claims` and `scenarios` that were asked for.
    `notebooks` are executed notebooks under `out`, to link to.
    """
    for folder in (out / "document", out / "figures"):
        shutil.rmtree(folder, ignore_errors=True)
    with rc_context(STYLE):
        blocks = report(Results(results), read_texts(), study, notebooks, out)
        document = Document(blocks, out / "document", out / "figures")
    if document.has("tiles"):
        (out / "figures" / "scoreboard.png").write_bytes(document.excerpt("tiles"))
    for format in ("pdf", "html"):
        content = document.compile(format)
        with atomic(out / f"report.{format}") as file:
            file.write(content)
