import json
from pathlib import Path

import numpy as np
import pytest

from calming.study import chunks
from calming.study.config import checked
from calming.study.cost import extrapolate, stage_seconds
from calming.study.errors import StudyError
from calming.study.evaluate import evaluate_stored, run_scenario
from calming.study.jobs import Progress
from calming.study.planning import make_plan
from calming.study.replay import failed_fits, replay
from calming.study.simulate import simulate


def ignore(count):
    pass


def json_of(evidence):
    return json.dumps(vars(evidence), default=lambda number: number.item())


def build(task):
    """Generate and fit a task's chunks in the working folder."""
    data = [Path(task.data_path(tiles)) for tiles in task.chunks()]
    fits = [Path(task.fits_path(tiles)) for tiles in task.chunks()]
    for tiles, source, path in zip(task.chunks(), data, fits, strict=True):
        chunks.generate_chunk(task.scenario, tiles, source, ignore)
        chunks.fit_chunk(task.scenario, source, path, ignore)
    return data, fits


@pytest.fixture(scope="module")
def plan(entry):
    return make_plan(checked({"only": "tiny", "scenarios": {"tiny": entry}, "chunk": 2}))


@pytest.fixture
def stored(plan, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return build(plan.tasks["tiny"])


@pytest.mark.parametrize("replicates", [120, 40])
def test_chunks_give_the_evidence_of_one_process_to_the_bit(scenario, stored, replicates):
    scenario = scenario.model_copy(update={"replicates": replicates})
    needed = [paths[: -(-replicates // 80)] for paths in stored]
    result = evaluate_stored(scenario, *needed, ignore)
    assert result.evidence.fits == 2 * replicates and result.evidence.rows
    assert json_of(result.evidence) == json_of(run_scenario(scenario))


def test_a_chunk_out_of_place_is_refused(scenario, stored):
    data, _ = stored
    for paths, message in ((data[::-1], "starts at tile 2"), (data[:1], "stops at tile 2")):
        with pytest.raises(StudyError, match=message):
            chunks.gather(scenario, paths)
    with pytest.raises(StudyError, match="belongs to another scenario"):
        chunks.gather(scenario.model_copy(update={"seed": 1}), data)


def test_a_replicate_is_replayed_from_its_id(plan, scenario, stored):
    run = simulate(scenario, "n=10000", scenario.cells()["n=10000"])
    replayed = replay(plan, "tiny/n=10000/97")
    assert replayed["data"]["score"] == run.data["score"][97].tolist()
    assert replayed["fit"]["estimate"] == run.fits["estimate"][97].tolist()
    assert replayed["same_as_stored"] is True


def test_replay_notices_a_different_stored_fit(plan, stored):
    _, fits = stored
    fits[0].replace(fits[1])
    assert replay(plan, "tiny/n=10000/97")["same_as_stored"] is False
    assert replay(plan, "tiny/n=10000/7")["same_as_stored"] is None


def test_failed_fits_are_listed_by_id(plan, scenario, stored):
    status = simulate(scenario, "n=10", scenario.cells()["n=10"]).fits["status"]
    failed = list(failed_fits(plan))
    assert failed == [f"tiny/n=10/{index}" for index in np.flatnonzero(status)]
    assert replay(plan, failed[-1])["status"] == "no_finite_maximiser"


@pytest.mark.parametrize(
    ("identifier", "message"),
    [
        ("tine/n=10/0", "no scenario 'tine'"),
        ("tiny/n=11/0", "'n=10', "),
        ("tiny/n=10/120", "has 120"),
    ],
)
def test_a_wrong_id_is_explained(plan, identifier, message):
    with pytest.raises(StudyError, match=message):
        replay(plan, identifier)


def test_cost_pays_for_set_up_once_a_chunk():
    assert stage_seconds([[5, 1, 1], [7, 3, 3]], tile=10, replicates=1000, chunks=4) == 200 + 16


def test_cost_scales_the_measured_chunks_to_the_preset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small = {"logistic": {"replicates": 400, "tile": 200, "sweep": [{"n": 1000}]}}
    plan = make_plan(checked({"only": "logistic", "claims": "thm-2.4", "scenarios": small}))
    with pytest.raises(StudyError, match="finished no scenario"):
        extrapolate(plan, "full")
    task = plan.tasks["logistic"]
    data, fits = build(task)
    evaluate_stored(task.scenario, data, fits, ignore).write(Path(task.evidence_path))
    row = extrapolate(plan, "full").loc["logistic"]
    size = data[0].stat().st_size + fits[0].stat().st_size
    assert row["replicates"] >= 10**6
    assert row["disk (GB)"] == pytest.approx(size / 400 * row["replicates"] / 1e9, abs=0.05)


def test_progress_is_shown_only_by_long_jobs(capsys):
    Progress("fit a", 4000, "replicates", every=3600)(1000)
    assert not capsys.readouterr().out
    Progress("fit a", 4000, "replicates", every=0)(1000)
    assert capsys.readouterr().out.startswith("fit a: 1,000 of 4,000 replicates, about 0:00:")
