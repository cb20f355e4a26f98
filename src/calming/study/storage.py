"""Result files: written atomically, with a format version, a checksum and their provenance.

The checksums are the CRC-32 of the zip and gzip containers (see docs/formats.md).
"""

import gzip
import io
import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from calming.experiments.base import Arrays
from calming.study.errors import StudyError

FORMAT = 1
_HEADER = "header.json"
_FAULTS = (OSError, EOFError, ValueError, KeyError, RuntimeError, zipfile.BadZipFile, zlib.error)


@contextmanager
def atomic(path: Path) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` only once it is whole and on disk."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise StudyError(
            f"cannot write {path}: {error.strerror or error}. "
            "Finished results are kept: put this right and run again."
        ) from error
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report any fault within as damage to `path`."""
    try:
        yield
    except _FAULTS as error:
        raise StudyError(
            f"{path} is damaged or unreadable ({error}). Delete it and run again."
        ) from error


def _parse(text: bytes) -> dict[str, Any]:
    record = json.loads(text)
    if record["format"] != FORMAT:
        raise ValueError(f"its format is {record['format']}, and this version reads {FORMAT}")
    return record


def _encode(record: Mapping[str, Any]) -> bytes:
    return json.dumps({"format": FORMAT, **record}, default=lambda array: array.tolist()).encode()


def write_record(path: Path, record: Mapping[str, Any]) -> None:
    with atomic(path) as file:
        file.write(gzip.compress(_encode(record), compresslevel=1, mtime=0))


def read_record(path: Path) -> dict[str, Any]:
    with reading(path):
        return _parse(gzip.decompress(path.read_bytes()))


@contextmanager
def write_chunk(path: Path, header: dict[str, Any]) -> Iterator["Chunk"]:
    """Open a chunk to add its cells one by one. `header` is stored as it is at the end."""
    with atomic(path) as file, zipfile.ZipFile(file, "w") as archive:
        yield Chunk(path, archive)
        archive.writestr(_HEADER, _encode(header | {"arrays": archive.namelist()}))


@contextmanager
def read_chunk(path: Path) -> Iterator["Chunk"]:
    with reading(path):
        archive = zipfile.ZipFile(path)
    with archive:
        yield Chunk(path, archive)


class Chunk:
    """An open .npz file, with an array `<position of the cell>/<name>` for each of its arrays."""

    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self._path, self._archive = path, archive

    def header(self) -> dict[str, Any]:
        with reading(self._path):
            return _parse(self._archive.read(_HEADER))

    def __setitem__(self, cell: int, arrays: Arrays) -> None:
        for name, array in arrays.items():
            with self._archive.open(f"{cell}/{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)

    def __getitem__(self, cell: int) -> Arrays:
        # No checksum covers the zip's own list of names, nor a member that is read in part.
        names = self.header()["arrays"]
        with reading(self._path):
            return {
                name.removeprefix(f"{cell}/").removesuffix(".npy"): np.load(
                    io.BytesIO(self._archive.read(name))
                )
                for name in names
                if name.startswith(f"{cell}/")
            }
