import os

import jax
import numpy as np
import pytest

from calming.study import chunks, devices
from calming.study.storage import read_chunk


def test_jobs_take_different_cards_and_free_them(tmp_path, monkeypatch):
    def wait(seconds):
        raise TimeoutError

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(devices, "visible_cards", lambda: ["3", "5"])
    monkeypatch.setattr(devices.time, "sleep", wait)
    with devices.own_card():
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "3"
        with devices.own_card():
            assert os.environ["CUDA_VISIBLE_DEVICES"] == "5"
            with pytest.raises(TimeoutError), devices.own_card():
                pass
    with devices.own_card():
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "3"


def test_cluster_jobs_do_not_wait_for_each_others_card_zero(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    with devices.own_card():
        assert not list(tmp_path.iterdir())


def fitted(scenario, folder, backend, monkeypatch):
    """The second cell's fits and the sizes of the calls, as a job on `backend` would make them."""
    calls = []
    chunks.generate_chunk(scenario, scenario.tiles, folder / "data", lambda count: None)
    with monkeypatch.context() as patch:
        patch.setattr(jax, "default_backend", lambda: backend)
        chunks.fit_chunk(scenario, folder / "data", folder / backend, calls.append)
    with read_chunk(folder / backend) as chunk:
        return chunk[1], calls


@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_a_whole_chunk_in_one_call_agrees_with_tiles(scenario, tmp_path, monkeypatch, device):
    if device == "gpu" and jax.default_backend() != "gpu":
        pytest.skip("needs a GPU")
    with jax.default_device(jax.devices("cpu")[0]):
        tiled, tile_calls = fitted(scenario, tmp_path, "cpu", monkeypatch)
    with jax.default_device(jax.devices(device)[0]):
        whole, whole_calls = fitted(scenario, tmp_path, "gpu", monkeypatch)
    assert (tile_calls, whole_calls) == ([40] * 6, [120] * 2)
    np.testing.assert_array_equal(whole["status"], tiled["status"])
    np.testing.assert_allclose(whole["estimate"], tiled["estimate"], atol=1e-7)
