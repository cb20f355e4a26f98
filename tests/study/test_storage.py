import errno
import gzip
import os
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calming.study import storage
from calming.study.errors import StudyError

ARRAYS = {"estimate": np.arange(40.0).reshape(20, 2), "status": np.zeros(20, np.int8)}
RECORD = {"rows": [{"value": value} for value in range(50)]}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    with storage.write_chunk(folder / "chunk", {"tiles": [0, 1]}) as chunk:
        chunk[0], chunk[1] = ARRAYS, ARRAYS
    storage.write_record(folder / "record", RECORD)
    return folder


def read_chunk(path):
    with storage.read_chunk(path) as chunk:
        return chunk.header(), [{k: v.tolist() for k, v in chunk[c].items()} for c in (0, 1)]


READERS = {"chunk": read_chunk, "record": storage.read_record}


def test_files_open_with_common_tools(files):
    with np.load(files / "chunk") as archive:
        np.testing.assert_array_equal(archive["1/estimate"], ARRAYS["estimate"])
    assert gzip.decompress((files / "record").read_bytes()).startswith(b'{"format": 1, "rows"')


@pytest.mark.parametrize("name", READERS)
@given(share=st.floats(0, 1, exclude_max=True))
def test_a_truncated_file_is_refused(files, name, share):
    whole, cut = (files / name).read_bytes(), files / "cut"
    cut.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(StudyError, match=r"cut is damaged.*Delete it"):
        READERS[name](cut)


@pytest.mark.parametrize("name", READERS)
def test_no_flipped_bit_changes_what_is_read(files, name):
    whole, flipped, read = (files / name).read_bytes(), files / "flipped", READERS[name]
    expected = read(files / name)
    for position, byte in enumerate(whole):
        flipped.write_bytes(whole[:position] + bytes([byte ^ 1]) + whole[position + 1 :])
        with suppress(StudyError):
            assert read(flipped) == expected


def test_another_format_is_refused(files, monkeypatch):
    monkeypatch.setattr(storage, "FORMAT", 2)
    for name, read in READERS.items():
        with pytest.raises(StudyError, match="its format is 1, and this version reads 2"):
            read(files / name)


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    storage.write_record(tmp_path / "record", {"old": True})
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StudyError, match=r"cannot write .*record: No space left"):
        storage.write_record(tmp_path / "record", RECORD)
    assert [path.name for path in tmp_path.iterdir()] == ["record"]
    assert storage.read_record(tmp_path / "record")["old"]


def test_objects_are_never_pickled(tmp_path):
    with (
        pytest.raises(ValueError, match="allow_pickle"),
        storage.write_chunk(tmp_path / "c", {}) as c,
    ):
        c[0] = {"objects": np.array([object()])}
    assert not list(tmp_path.iterdir())
