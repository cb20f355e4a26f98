"""Look at a part of the report without running the workflow.

python -m calming.report.preview --text sections --scenario logistic --out preview
"""

import argparse
import logging
from collections.abc import Iterator
from pathlib import Path

from matplotlib import rc_context

from calming.report.blocks import Block, bullets, markup, plain
from calming.report.chapters import Section, available, chapters
from calming.report.claim_pages import CAPTIONS, claim_page, statement
from calming.report.errata import errata_chapter
from calming.report.results import Results
from calming.report.scoreboard import standing
from calming.report.style import STYLE
from calming.report.texts import FOLDER, Texts, read_texts
from calming.report.typeset import Document
from calming.study.evidence import Result


def _run(name: str, preset: str, folder: Path) -> Result:
    from calming.study.evaluate import run_scenario
    from calming.study.presets import shipped
    from calming.study.provenance import provenance

    scenario = shipped(name, preset)
    result = Result(scenario, run_scenario(scenario), provenance())
    result.write(folder / f"{name}.json.gz")
    return result


def _blocks(results: Results, texts: Texts, names: list[str]) -> Iterator[Block]:
    """Claims without rows show their text alone. Only the named chapters are imported."""
    chosen = chapters(names)
    figures: dict[str, Section] = {
        name: lambda _: ()
        for text in texts.claims.values()
        for name in text.figures
        if name not in CAPTIONS
    }
    figures |= {name: f for chapter in chosen.values() for name, f in chapter.figures.items()}
    for name, text in texts.claims.items():
        if len(rows := results.rows[results.rows.claim == name]):
            yield from claim_page(standing(name, text, rows), results, texts.errata, figures)
        else:
            yield from statement(name, text)
            yield plain(markup(text.note), " ", markup(text.reason))
    for name, chapter in chosen.items():
        yield bullets(available(chapter.advice, results))
        yield from chapter.blocks(results, f"chapter-{name}")
    yield bullets(markup(erratum.instead) for erratum in texts.errata.values() if erratum.instead)
    yield from errata_chapter(results, texts)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Typeset a part of the report as PNG pages.")
    parser.add_argument("--text", nargs="*", default=[], help="names of files in report/text")
    parser.add_argument("--chapter", nargs="*", default=[], help="modules in report/chapters")
    parser.add_argument("--scenario", nargs="*", default=[], help="scenarios to run now")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--evidence", type=Path, help="a folder of evidence, to read and add to")
    parser.add_argument("--out", type=Path, default=Path("preview"))
    options = parser.parse_args(argv)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("calming").setLevel(logging.INFO)

    folder = options.evidence or options.out / "evidence"
    for name in options.scenario:
        _run(name, options.preset, folder)
    results = Results(map(Result.read, folder.glob("*.json.gz")))
    texts = read_texts(FOLDER / f"{name}.toml" for name in options.text)
    with rc_context(STYLE):
        blocks = _blocks(results, texts, options.chapter)
        document = Document(blocks, options.out / "document", options.out / "figures")
    (options.out / "preview.html").write_bytes(document.compile("html"))
    pages = document.compile("png", ppi=90)
    for old in options.out.glob("page-*.png"):
        old.unlink()
    for index, page in enumerate(pages if isinstance(pages, list) else [pages], 1):
        (options.out / f"page-{index:02}.png").write_bytes(page)
    print(f"Wrote page-*.png and preview.html in {options.out}")


if __name__ == "__main__":
    main()
