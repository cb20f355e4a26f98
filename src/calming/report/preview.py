"""Look at a part of the report without running the workflow.

python -m calming.report.preview --text sections --scenario logistic --out preview
"""

import argparse
import logging
from pathlib import Path

from matplotlib import rc_context

from calming.report.blocks import Block, box, heading, paragraph
from calming.report.chapters import available, chapters
from calming.report.results import Results
from calming.report.style import STYLE
from calming.report.texts import FOLDER, read_texts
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
        blocks: list[Block] = []
        for name, entry in (texts.claims | texts.errata).items():
            blocks.append(heading(name, 3, name))
            blocks += [
                box(paragraph(v))
                for k, v in entry
                if isinstance(v, str) and k not in ("title", "source")
            ]
        for name, chapter in chapters(options.chapter).items():
            blocks += chapter.blocks(results, name)
            blocks += [b for f in chapter.figures.values() for b in available(f, results)]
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
