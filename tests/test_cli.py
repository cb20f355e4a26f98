import subprocess
import sys
from pathlib import Path

import pytest

from calming.cli import snakemake_arguments


def calming(*arguments, folder, flags=()):
    command = [sys.executable, *flags, "-m", "calming", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_help_imports_nothing_heavy(tmp_path):
    done = calming("--help", folder=tmp_path, flags=["-X", "importtime"])
    assert "replay" in done.stdout
    assert not [name for name in ("numpy", "jax", "snakemake") if name in done.stderr]


@pytest.mark.parametrize("arguments", [["replay", "a/b/0"], ["cost"]])
def test_a_folder_without_a_run_is_explained(tmp_path, arguments):
    done = calming(*arguments, folder=tmp_path)
    assert done.returncode == 1
    assert done.stderr.endswith("Run the study in this folder first.\n")


@pytest.mark.parametrize(
    "options",
    [["--profile", "slurm"], ["--profile=slurm"], ["--profile", "workflow/profiles/slurm"]],
)
def test_shipped_profiles_are_found_from_any_folder(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    assert "executor: slurm" in Path(snakemake_arguments(options)[-1], "config.yaml").read_text()


def test_the_users_own_profile_and_other_words_are_left_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("slurm").mkdir()
    options = ["gpu", "--profile", "slurm"]
    assert snakemake_arguments(options)[2:] == options
