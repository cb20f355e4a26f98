import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from calming.study.config import checked
from calming.study.layout import PACKAGE
from calming.study.plan import cover
from calming.study.planning import cached_plan, make_plan
from calming.study.sources import Sources

STAGES = ["data", "fits", "evidence", "table", "report"]


def changed(before, after, name="tiny"):
    """The stages whose digests differ."""
    pairs = [(before.tasks[name], after.tasks[name])] * 3 + [(before, after)] * 2
    return [s for s, (a, b) in zip(STAGES, pairs, strict=True) if getattr(a, s) != getattr(b, s)]


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(PACKAGE, tmp_path / "calming", ignore=shutil.ignore_patterns("*.pyc"))


def plan(entry, package=PACKAGE, device="cpu", **config):
    return make_plan(
        checked({"only": "tiny", "scenarios": {"tiny": entry}} | config), device, package
    )


@pytest.mark.parametrize(
    ("file", "line", "stages"),
    [
        ("models/glm.py", "EDIT = 1", STAGES),
        ("solvers/refit.py", "EDIT = 1", STAGES[1:]),
        ("claims/verdicts.py", "EDIT = 1", STAGES[2:]),
        ("report/style.py", "EDIT = 1", STAGES[4:]),
        ("report/text/new.toml", "# Words.", STAGES[4:]),
        ("models/glm.py", '# A comment.\n"""Words."""', []),
        ("inference/regressor.py", "EDIT = 1", []),
    ],
)
def test_an_edit_reruns_just_the_stages_that_use_it(entry, package, file, line, stages):
    before = plan(entry, package)
    with (package / file).open("a") as source:
        source.write(f"\n{line}\n")
    assert changed(before, plan(entry, package)) == stages


def test_an_edit_to_the_plot_of_a_fit_refits_nothing(package):
    config = checked({"only": "coverage-logistic"})
    before = make_plan(config, package=package)
    with (package / "inference" / "plotting.py").open("a") as source:
        source.write("EDIT = 1\n")
    assert make_plan(config, package=package).tasks == before.tasks


def test_a_claims_edit_evaluates_only_the_scenarios_that_check_it(entry, package):
    from calming.claims.registry import claim_modules

    config = {"only": "tiny,logistic", "scenarios": {"tiny": entry}}
    before = make_plan(checked(config), package=package)
    (module,) = claim_modules()["thm-3.3"]
    with (package.parent / module.replace(".", "/")).with_suffix(".py").open("a") as source:
        source.write("EDIT = 1\n")
    after = make_plan(checked(config), package=package)
    assert changed(before, after, "logistic") == STAGES[2:]
    assert before.tasks["tiny"] == after.tasks["tiny"]


@pytest.mark.parametrize(
    ("change", "config", "stages"),
    [
        ({}, {"seed": 1}, STAGES),
        ({"tile": 20}, {}, STAGES),
        ({"sweep": [{"n": 20}]}, {}, STAGES),
        ({}, {"device": "gpu"}, STAGES[1:]),
        ({"replicates": 1000}, {}, STAGES[2:]),
        ({}, {"claims": "thm-2.4"}, STAGES[2:]),
        ({"description": "Words."}, {}, STAGES[4:]),
        ({}, {"preset": "full"}, STAGES[4:]),
        ({}, {"chunk": 1}, []),
    ],
)
def test_a_change_of_config_reruns_just_its_stages(entry, change, config, stages):
    assert changed(plan(entry), plan(entry | change, **config)) == stages


def test_imports_are_followed_wherever_and_however_they_are_written(tmp_path):
    files = {
        "__init__": "import p.unused",
        "start": "from p import a\ndef f():\n    from p.sub.b import name\nimport numpy",
        "a": "import p.start",
        "sub/__init__": "",
        "sub/b": "from ..c import name\nfrom . import d",
        "sub/d": "import p.e",
        **dict.fromkeys(["c", "e", "unused"], ""),
    }
    (tmp_path / "p" / "sub").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / "p" / f"{name}.py").write_text(text)
    sources = Sources(tmp_path / "p")
    assert sources.closure(["p.start"]) == ["p.a", "p.c", "p.e", "p.start", "p.sub.b", "p.sub.d"]
    assert sources.closure(["p.start"], without=("p.sub",)) == ["p.a", "p.start"]


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(1, 20)), min_size=1, max_size=6))
def test_no_tile_is_made_twice_however_replicates_and_chunks_change(runs):
    stored = set()
    for tiles, size in runs:
        chunks = cover(tiles, size, stored)
        assert [tile for chunk in chunks for tile in chunk][:tiles] == list(range(tiles))
        assert all(len(chunk) <= size and chunk.stop <= tiles for chunk in set(chunks) - stored)
        stored |= set(chunks)
        assert sum(map(len, stored)) == len(set().union(*stored))


def test_a_gap_is_filled_up_to_the_next_stored_chunk():
    assert cover(10, 5, [range(3, 8)]) == [range(3), range(3, 8), range(8, 10)]


def test_a_data_file_is_an_input_whose_content_counts(tmp_path, monkeypatch):
    def planned(last):
        Path("my data.csv").write_text(f"x,y\n1,2.1\n2,3.9\n3,6.2\n4,{last}\n")
        model = {"file": "my data.csv", "formula": "y ~ a*x", "start": {"a": 1}}
        return cached_plan({"only": "mine", "models": {"mine": model}}, "cpu")[0]

    monkeypatch.chdir(tmp_path)
    before = planned(7.9)
    assert list(before.tasks["mine"].files) == ["my data.csv"]
    assert changed(before, planned(7.9), "mine") == []
    assert changed(before, planned(8.3), "mine") == STAGES
