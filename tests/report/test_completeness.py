"""Every claim of the paper has its check, scenario, text, negative control and verdict."""

import ast
import re
from pathlib import Path

import pandas as pd
import pytest

from calming.claims.registry import claim_modules
from calming.report.blocks import markup
from calming.report.chapters import chapters
from calming.report.claim_pages import CAPTIONS
from calming.report.scoreboard import standings
from calming.report.texts import read_texts
from calming.report.typeset import Document
from calming.study.evidence import is_paper_claim
from calming.study.presets import entries, shipped

ROOT = Path(__file__).parents[2]
TEXTS = read_texts()


def first_arguments(folder, function, every=False):
    """The literal strings that calls of `function` in a folder's modules start with."""
    trees = (ast.parse(path.read_text("utf-8")) for path in folder.rglob("*.py"))
    calls = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call))
    return {
        argument.value
        for call in calls
        if ast.unparse(call.func).endswith(function)
        for argument in (call.args if every else call.args[:1])
        if isinstance(argument, ast.Constant)
    }


def test_the_checked_claims_are_those_with_a_text():
    assert set(filter(is_paper_claim, claim_modules())) == set(TEXTS.claims)


def test_the_claims_are_those_of_the_paper():
    listing = ROOT.parent / "shared" / "paper" / "claims.md"
    if not listing.exists():
        pytest.skip("needs the list of the paper's claims")
    ids = re.findall(r"^\| (\w+-\S+) \|", listing.read_text("utf-8"), re.MULTILINE)
    assert set(TEXTS.claims) == set(ids)


def test_every_claim_is_in_a_default_scenario():
    run = {claim for name in entries() for claim in shipped(name).claims}
    assert set(filter(is_paper_claim, claim_modules())) - run == set()


def test_every_expansion_has_a_negative_control():
    controlled = first_arguments(ROOT / "tests", "mark.negative_control", every=True)
    expansions = {claim for claim, text in TEXTS.claims.items() if text.expansion}
    assert "thm-2.4" in expansions
    assert expansions - controlled == set()
    assert controlled - set(claim_modules()) == set()


def test_every_published_claim_has_a_verdict_or_a_reason():
    rows = pd.read_csv(ROOT / "figures" / "claims.csv")
    published = standings(rows, TEXTS.claims)
    assert [standing.claim for standing in published] == list(TEXTS.claims)
    unexplained = [
        standing.claim
        for standing in published
        if standing.outcome in ("inconclusive", "refuted") and not standing.text.reason
    ]
    assert unexplained == [], "each needs a verdict, with a correction that holds, or a `reason`"


def test_the_false_statements_are_those_that_the_published_study_refutes():
    rows = pd.read_csv(ROOT / "figures" / "claims.csv").query(
        "verdict == 'refuted' and not misprint"
    )
    refuted = set(zip(rows.claim, rows.scenario, rows.part, strict=True))
    false = {name: erratum for name, erratum in TEXTS.errata.items() if erratum.kind == "false"}
    for name, erratum in false.items():
        assert refuted & {(c.claim, c.scenario, c.part) for c in erratum.evidence}, name
    assert (
        set(rows.claim) - {claim for erratum in false.values() for claim in erratum.claims} == set()
    )


def test_errata_cite_claims_that_their_scenarios_check():
    for name, erratum in TEXTS.errata.items():
        assert set(erratum.claims) <= set(TEXTS.claims), name
        assert erratum.evidence or erratum.kind != "false", name
        for citation in erratum.evidence:
            assert citation.claim in shipped(citation.scenario).claims, name


def test_every_figure_that_a_text_names_exists():
    known = {*CAPTIONS, *(name for chapter in chapters().values() for name in chapter.figures)}
    assert {name for text in TEXTS.claims.values() for name in text.figures} - known == set()


def test_every_table_that_the_report_reads_is_made_by_a_claim():
    package = ROOT / "src" / "calming"
    read = first_arguments(package / "report", "results.table")
    assert "wilks-qq" in read
    assert read - first_arguments(package / "claims", "Table") == set()


def test_all_text_compiles_and_its_links_lead_somewhere(tmp_path):
    sources = [
        value
        for entry in (*TEXTS.claims.values(), *TEXTS.errata.values())
        for field, value in entry
        if isinstance(value, str) and field not in ("title", "source")
    ]
    assert b"<math>" in Document(map(markup, sources), tmp_path, tmp_path).compile("html")
    targets = set(re.findall(r'#see\("([^"]+)"', " ".join(sources)))
    labels = {*TEXTS.claims, *TEXTS.errata, *(f"chapter-{name}" for name in chapters())}
    assert {target for target in targets - labels if re.search(r"\d|chapter-", target)} == set()
