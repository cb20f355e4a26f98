"""Whole runs of Snakemake on a tiny study."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import jax
import pandas as pd
import psutil
import pytest
import yaml

from calming.study.layout import ROOT

TABLE = "results/claims.csv"
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--snakefile", str(ROOT / "Snakefile")]
CALMING_RUN = [sys.executable, "-m", "calming", "run"]


def command(*config, target=TABLE, program=SNAKEMAKE, options=()):
    settings = ["--config", *config] if config else []
    return [*program, target, *options, "--configfile", "my study.yaml", *settings]


def run(folder, *config, succeeds=True, popen=None, **how):
    """All that a run printed."""
    done = subprocess.run(
        command(*config, **how),
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
        **(popen or {}),
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    assert "Traceback (most recent call last)" not in done.stdout, done.stdout
    return done.stdout


def chunk_files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("results/store/*/*/*.npz")}


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(scope="module")
def reference(entry, tmp_path_factory):
    """A finished run, in one chunk on one core."""
    folder = tmp_path_factory.mktemp("reference")
    config = {"only": ["tiny"], "scenarios": {"tiny": entry}}
    (folder / "my study.yaml").write_text(yaml.safe_dump(config))
    run(folder, options=["--cores", "1"])
    return folder


@pytest.fixture
def finished(reference, tmp_path):
    return shutil.copytree(reference, tmp_path / "a folder")


@pytest.fixture
def fresh(finished):
    """No results, but the compiled code."""
    shutil.rmtree(finished / "results")
    return finished


def same_table(one, other):
    return (one / TABLE).read_bytes() == (other / TABLE).read_bytes()


def test_a_live_run_refuses_another_and_a_killed_one_resumes(reference, fresh):
    first = subprocess.Popen(
        command("chunk=1"), cwd=fresh, start_new_session=True, stderr=subprocess.DEVNULL
    )
    try:
        wait_for(lambda: any(fresh.glob("results/store/tiny/fits-*/*.npz")))
        os.killpg(first.pid, signal.SIGSTOP)
        assert "another run is live" in run(fresh, "chunk=1", succeeds=False, program=CALMING_RUN)
    finally:
        os.killpg(first.pid, signal.SIGKILL)
        first.wait()
    kept = chunk_files(fresh)
    assert not (fresh / TABLE).exists()
    run(fresh, "chunk=1", options=["--cores", "2"])
    assert kept.items() <= chunk_files(fresh).items() and len(chunk_files(fresh)) == 6
    assert same_table(fresh, reference)
    run(fresh, "chunk=1", options=["--report", "snakemake.html"])


def test_jobs_end_when_snakemake_alone_is_killed(fresh):
    endless = command("replicates=1000000", "chunk=100000")
    main = subprocess.Popen(endless, cwd=fresh, start_new_session=True, stderr=subprocess.DEVNULL)
    try:
        wait_for(lambda: any(fresh.glob("results/store/tiny/*/.*.partial")))
        jobs = psutil.Process(main.pid).children()
    finally:
        main.kill()
        main.wait()
    assert jobs
    for job in psutil.wait_procs(jobs, timeout=10)[1]:
        assert job.status() == psutil.STATUS_ZOMBIE
    assert not any(fresh.glob("results/store/tiny/fits-*/*.npz"))


def test_nothing_to_do_imports_no_jax(finished):
    output = run(finished, program=[sys.executable, "-X", "importtime", *SNAKEMAKE[1:]])
    assert "Nothing to be done" in output
    assert "calming.study.planning" in output and "jax" not in output


def test_more_replicates_reuse_chunks_and_going_back_loses_nothing(reference, finished):
    kept = chunk_files(finished)
    run(finished, "replicates=200")
    assert kept.items() <= chunk_files(finished).items()
    assert [path.name for path in chunk_files(finished).keys() - kept] == ["3-5.npz"] * 2
    assert pd.read_csv(finished / TABLE).replicates.max() == 200
    # Without Snakemake's metadata, as after a kill, the table is still known to be stale.
    shutil.rmtree(finished / ".snakemake" / "metadata")
    assert "1 of 1 steps" in run(finished)
    assert same_table(finished, reference)


def test_one_claim_is_evaluated_alone_and_reported(reference, finished):
    kept = chunk_files(finished)
    run(finished, "claims=thm-2.4", target="all", program=CALMING_RUN)
    whole = (reference / TABLE).read_text("utf-8").splitlines()
    assert (finished / TABLE).read_text("utf-8").splitlines()[1:] == [
        line for line in whole if line.startswith("thm-2.4,")
    ]
    assert chunk_files(finished) == kept and not (finished / "results" / "notebooks").exists()
    assert (finished / "results" / "report.pdf").read_bytes().startswith(b"%PDF")
    assert "<html" in (finished / "results" / "report.html").read_text("utf-8")


def test_a_truncated_chunk_is_named_and_gives_no_verdict(reference, finished):
    (chunk,) = finished.glob("results/store/tiny/fits-*/*.npz")
    os.truncate(chunk, chunk.stat().st_size // 2)
    (finished / TABLE).unlink()
    assert f"{chunk.relative_to(finished)} is damaged" in run(finished, succeeds=False)
    assert not (finished / TABLE).exists()
    chunk.unlink()
    run(finished)
    assert same_table(finished, reference)


def test_a_truncated_table_is_written_again(reference, finished):
    os.truncate(finished / TABLE, 500)
    assert "1 of 1 steps" in run(finished)
    assert same_table(finished, reference)


def test_a_disk_that_takes_no_more_stops_the_run(fresh):
    limited = ["bash", "-c", 'ulimit -f 100 && exec "$@"', "bash", *SNAKEMAKE]
    output = run(fresh, "replicates=4000", succeeds=False, program=limited)
    assert "cannot write results/store/tiny/data-" in output and "run again" in output
    assert not [path for path in (fresh / "results" / "store").rglob("*") if path.is_file()]
    assert not (fresh / TABLE).exists()


@pytest.mark.parametrize(
    ("config", "options", "message"),
    [
        (["replicates=1e12"], [], "scenario tiny needs about"),
        ([], ["--resources", "mem_mb=100"], "the limit is 100 MB"),
        (["replicate=5"], [], "config key replicate: "),
        ([], ["publish"], "publish takes the default study"),
        ([], ["--profile", "gpu"], "a GPU was asked for, and JAX finds none"),
    ],
)
def test_a_study_that_cannot_run_is_refused_before_it_starts(fresh, config, options, message):
    no_card = {"env": os.environ | {"JAX_PLATFORMS": "cpu"}}
    how = {"options": options, "program": CALMING_RUN, "popen": no_card}
    assert message in run(fresh, *config, succeeds=False, **how)
    assert not (fresh / "results").exists()


@pytest.mark.parametrize(
    ("folder", "target", "message"),
    [
        ("results/figures", "all", "would replace results/figures"),
        ("figures", "publish", "would delete the images in figures/"),
    ],
)
def test_figures_of_the_users_own_are_not_deleted(fresh, folder, target, message):
    (fresh / folder).mkdir(parents=True)
    (fresh / folder / "mine.png").write_text("mine")
    if target == "publish":
        (fresh / "my study.yaml").write_text("{}")
    assert message in run(fresh, target=target, succeeds=False)
    assert (fresh / folder / "mine.png").read_text() == "mine"


def test_the_gpu_profile_gives_the_card_to_fit_jobs_alone(fresh):
    output = run(fresh, options=["--profile", str(ROOT / "workflow/profiles/gpu"), "-np"])
    scripts = {
        Path(next(word for word in line.split() if ".py" in word[-4:])).stem: line
        for line in output.splitlines()
        if "exec env" in line
    }
    assert set(scripts) == {"generate", "fit", "evaluate", "tabulate"}
    assert [name for name, line in scripts.items() if "JAX_PLATFORMS=cpu" not in line] == ["fit"]


@pytest.mark.gpu
def test_verdicts_on_a_gpu_are_those_on_the_cpu(reference, fresh):
    if jax.default_backend() != "gpu":
        pytest.skip("needs a GPU")
    shared_card = {"env": os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}}
    run(fresh, options=["--profile", "gpu"], program=CALMING_RUN, popen=shared_card)
    assert pd.read_csv(fresh / TABLE).verdict.equals(pd.read_csv(reference / TABLE).verdict)
