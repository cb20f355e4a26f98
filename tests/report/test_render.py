import re

import numpy as np
import pytest
from bs4 import BeautifulSoup
from matplotlib import rc_context

from calming.claims.verdicts import Judge
from calming.report import blocks, preview
from calming.report.chapters import Chapter
from calming.report.errata import evidence
from calming.report.render import render
from calming.report.results import Results
from calming.report.style import STYLE, panel
from calming.report.texts import Citation, Erratum
from calming.report.typeset import Document
from calming.study.presets import shipped

STUDY = {"preset": "default", "seed": 0, "claims": [], "scenarios": []}
HOSTILE = '#panic("x") $\\frac{ *a* _b_ <script>alert(1)</script> @c ]) // `d` #read("report.typ")'


def theorem(left):
    """Theorem 2.3 holds, and Theorem 2.4 has the given ratio as printed."""
    bounds = np.geomspace(0.01, 1, 20)
    return [
        ("thm-2.3", "n=60", 60, Judge().pathwise("wilks", bounds / 2, bounds)),
        ("thm-2.4", "n=60", 60, Judge().pathwise("fisher", left * bounds, bounds, constant=0.75)),
        ("thm-2.4", "n=60", 60, Judge("corrected").pathwise("fisher", left * bounds, 2 * bounds)),
    ]


@pytest.fixture
def page_of(result_of, tmp_path):
    scenario = shipped("bernoulli").model_copy(update={"sweep": [{"n": 60}]})

    def build(left, *others, notebooks=()):
        render([result_of(scenario, theorem(left), 1234), *others], STUDY, notebooks, tmp_path)
        return BeautifulSoup((tmp_path / "report.html").read_text("utf-8"), "html.parser")

    return build


def test_the_first_page_follows_the_rows(page_of):
    held, failed = page_of(0.9).main.get_text(), page_of(1.25).main.get_text()
    assert "2 claims on 1 scenario, with 1,234 fits" in held
    assert "What holds: 2 claims as printed" in held
    assert "What does not" not in held
    assert "What to use" not in held and "What to use" in failed
    assert "What holds: 1 claim as printed, and 1 once corrected" in failed
    assert "What does not: 1 claim as printed" in failed
    assert "1.25 against 1" in failed
    assert "A partial run" in failed


def test_the_report_stands_alone(page_of, tmp_path):
    (notebook := tmp_path / "notebooks" / "expansions.html").parent.mkdir()
    notebook.write_text("<title>Fisher &amp; Wilks</title>")
    page = page_of(1.25, notebooks=[notebook])
    assert page.find("a", string="Fisher & Wilks") and page.find(id="thm-2.4")
    assert page.find("math") and page.find("nav") and not page.find(["script", "link"])
    assert all(i["src"].startswith("data:") and i["alt"] for i in page.find_all("img"))
    assert all(url.startswith("data:") for url in re.findall(r"url\((.{5})", str(page)))
    targets = {link["href"] for link in page.find_all("a")}
    assert targets - {f"#{element['id']}" for element in page.find_all(id=True)} == {
        "claims.csv",
        "notebooks/expansions.html",
        "notebooks/expansions.ipynb",
    }
    assert (tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")
    drawn = {path.stem for path in (tmp_path / "figures").iterdir()}
    assert drawn == {"scoreboard", "thm-2.3", "thm-2.4"}


def test_a_users_scenario_decides_nothing_and_its_text_stays_text(page_of, result_of):
    own = shipped("bernoulli").model_copy(update={"name": "mine", "description": HOSTILE})
    page = page_of(0.9, result_of(own, theorem(5)))
    assert "What does not" not in page.main.get_text()
    assert HOSTILE in page.main.get_text()
    assert not page.find("script")


def test_an_empty_study_renders(tmp_path):
    render([], STUDY, [], tmp_path)
    assert "0 claims" in (tmp_path / "report.html").read_text("utf-8")


def test_text_stays_text_in_every_block(tmp_path):
    with rc_context(STYLE):
        axes = panel(HOSTILE, r"$\nonsense$")
        content = [
            blocks.heading(HOSTILE, label=HOSTILE),
            blocks.paragraph("#value", value=HOSTILE),
            blocks.box(blocks.plain(blocks.link(HOSTILE)), blocks.bullets([blocks.code(HOSTILE)])),
            blocks.table([[HOSTILE]], [HOSTILE], HOSTILE),
            blocks.figure(f"../{HOSTILE}", axes, HOSTILE),
        ]
        document = Document(content, tmp_path / "document", tmp_path / "figures")
    page = BeautifulSoup(document.compile("html"), "html.parser")
    assert page.main.get_text().count(HOSTILE) == 8
    assert not page.find("script")
    assert document.compile("pdf").startswith(b"%PDF")
    assert {path.name for path in tmp_path.iterdir()} == {"document", "figures"}


def test_faulty_markup_is_quoted(tmp_path):
    document = Document([blocks.paragraph("$x$"), blocks.paragraph("$tua$")], tmp_path, tmp_path)
    with pytest.raises(ValueError, match=r"unknown variable: tua in: \$tua\$"):
        document.compile("pdf")


def test_a_chapter_is_left_out_with_its_tables(result_of):
    def section(results):
        yield blocks.heading("Coverage")
        yield blocks.table(results.table("absent"))

    results = Results([result_of("bernoulli", theorem(1))])
    assert Chapter("Title", [section]).blocks(results, "label") == []


def erratum(**citation):
    cited = Citation(**{"claim": "thm-2.4", "scenario": "bernoulli", "part": "fisher"} | citation)
    return Erratum(kind="false", title="", evidence=[cited])


def test_an_erratum_shows_both_forms_in_the_worst_cell(result_of):
    milder = [(claim, "n=240", 240, row) for claim, _, _, row in theorem(1.1)]
    results = Results([result_of("bernoulli", [*milder, *theorem(1.25)])])
    shown = [(r.form, r.cell, r.left, r.verdict) for r in evidence("E1", erratum(), results)]
    assert shown == [("printed", "n=60", 1.25, "refuted"), ("corrected", "n=60", 1.25, "holds")]


@pytest.mark.parametrize("citation", [{"part": "fischer"}, {"cell": "n=61"}])
def test_missing_evidence_is_an_error_if_its_scenario_ran(result_of, citation):
    with pytest.raises(ValueError, match="erratum E1 cites rows that the study lacks"):
        evidence("E1", erratum(**citation), Results([result_of("bernoulli", theorem(1.25))]))
    assert evidence("E1", erratum(**citation), Results([result_of("logistic", theorem(1))])) == []


def test_no_mathematics_is_lost_in_html(tmp_path):
    kept = Document([blocks.paragraph("$overline(tau) + tilde(v)$")], tmp_path, tmp_path)
    assert kept.compile("html").count(b"</mover>") == 2
    lost = Document([blocks.paragraph("$underline(tau)$")], tmp_path, tmp_path)
    with pytest.raises(ValueError, match="underline was ignored"):
        lost.compile("html")


def test_a_value_cannot_replace_a_symbol():
    assert blocks.markup("$tau_3 = #sigma$", sigma=1).fields["values"] == {"sigma": "1"}
    with pytest.raises(ValueError, match="'tau' would replace the symbol"):
        blocks.markup("$tau_3 = #tau$", tau=1)


def test_a_preview_needs_no_evidence(tmp_path, monkeypatch):
    monkeypatch.setattr(preview, "FOLDER", tmp_path)
    (tmp_path / "new.toml").write_text(
        '[claims."lem-X.1"]\ntitle = "Mine"\nsource = "Lemma X.1"\nsection = "A"\nstatement = "$x$"'
    )
    preview.main(["--text", "new", "--out", str(tmp_path)])
    assert "Lemma X.1: Mine" in (tmp_path / "preview.html").read_text("utf-8")
    assert (tmp_path / "page-01.png").exists()
