"""What the cells of a sweep say together: how a left side falls with n."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from calming.theory.rates import Slope, log_slope

FITTED_SIZES = 4
"""A rate is fitted to this many of the largest n, where the leading term dominates."""


class Sweep(NamedTuple):
    """Rows that differ only in n, and the exponent of their mean left side."""

    scenario: str
    part: str
    rows: pd.DataFrame
    slope: Slope


def but_n(cell: str) -> str:
    """A cell's label without its sample size."""
    return re.sub(r"(^|,)n=\d+", "", cell).strip(",")


def place(scenario: str, cell: str) -> str:
    """A cell as a reader would name it."""
    settings = re.sub(r",(?! )", ", ", cell)
    return scenario if cell in ("", "sweep") else f"{scenario}, {settings}"


def sweeps(rows: pd.DataFrame) -> Iterator[Sweep]:
    """Each simulated sweep of three or more sizes whose left sides stand clear of all error."""
    rows = rows[(rows.verdict != "measured") & ~rows.misprint & rows.simulated & (rows.n > 0)]
    keys = ["part", "form", "scenario", rows.cell.map(but_n)]
    for (part, _, scenario, _), group in rows.groupby(keys, sort=False):
        if len(group) >= 3 and group.n.is_unique:
            group = group.sort_values("n")
            clear = group.value > (3 * group.mc_se).clip(lower=1e-9)
            if clear.tail(FITTED_SIZES).all():
                last = group.tail(FITTED_SIZES)
                yield Sweep(scenario, part, group[clear], log_slope(last.n, last.value, last.mc_se))


def fullest(found: list[Sweep]) -> list[Sweep]:
    """Sweeps in order of their replicates, the most first."""
    return sorted(found, key=lambda sweep: -sweep.rows.replicates.sum())
