from html import unescape

from matplotlib import rc_context

from calming.report.chapters import available, chapters
from calming.report.numbers import percent
from calming.report.results import Results
from calming.report.style import STYLE
from calming.report.typeset import Document
from calming.study.evaluate import run_scenario
from calming.study.evidence import Result
from calming.study.presets import shipped
from calming.study.provenance import provenance


def typeset(name, scenario, folder):
    results = Results([Result(scenario, run_scenario(scenario), provenance())])
    chapter = chapters([name])[name]
    assert available(chapter.advice, results)
    with rc_context(STYLE):
        figures = [b for section in chapter.figures.values() for b in available(section, results)]
        blocks = [*chapter.blocks(results, name), *figures]
        html = Document(blocks, folder / "document", folder / "figures").compile("html")
    return results, unescape(html.decode())


def test_the_chapter_says_which_conditions_are_sharp(tmp_path):
    _, html = typeset("critical", shipped("critical-table", "smoke"), tmp_path)
    assert "p² ≪ n is sharp" in html
    assert "p³ ≪ n is only sufficient" in html
    assert "Calmed regression" not in html
    assert (tmp_path / "figures" / "critical-likelihood.png").exists()


def test_the_chapter_shows_the_measured_coverage(tmp_path):
    scenario = shipped("coverage-saturation", "smoke").model_copy(update={"replicates": 50})
    results, html = typeset("coverage", scenario, tmp_path)
    for share in results.table("coverage").coverage:
        assert f"{percent(share)} ±" in html
    assert (tmp_path / "figures" / "zip-coverage-saturation.png").exists()
