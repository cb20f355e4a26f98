"""NIST's Statistical Reference Datasets for nonlinear regression, read from a folder."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

FOLDER = Path(os.environ.get("CALMING_NIST", Path(__file__).parents[2] / "shared" / "nist"))
"""Holds NIST's .dat files, and models.json with the `formula` and `response` of each."""


class Reference(NamedTuple):
    name: str
    formula: str
    data: dict[str, np.ndarray]
    start: dict[str, float]
    estimate: np.ndarray
    stderr: np.ndarray


def references() -> list[Reference]:
    """Each data set with each of its two starts, and none if the folder is absent."""
    if not FOLDER.is_dir():
        return []
    found = []
    for name, model in json.loads((FOLDER / "models.json").read_text()).items():
        text = (FOLDER / f"{name}.dat").read_text()
        rows = dict(re.findall(r"^\s*(b\d+)\s*=((?:\s+\S+){4})\s*$", text, re.MULTILINE))
        *starts, estimate, stderr = np.loadtxt(list(rows.values()), unpack=True)
        header, *lines = text.rsplit("Data:", 1)[1].splitlines()
        data = dict(zip(header.split(), np.loadtxt(lines, unpack=True), strict=True))
        formula = f"{model['response']} ~ {model['formula']}"
        for number, start in enumerate(starts, 1):
            values = dict(zip(rows, start, strict=True))
            found.append(Reference(f"{name}-{number}", formula, data, values, estimate, stderr))
    return found


def digits(found: np.ndarray, certified: np.ndarray) -> float:
    """The fewest correct significant digits, of the 11 that NIST certifies."""
    error = np.nan_to_num(np.abs(np.asarray(found) / certified - 1), nan=1.0).max()
    return float(-np.log10(np.clip(error, 1e-11, 1)))
