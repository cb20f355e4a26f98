"""The standard panels of a claim. Each raises `Absent` if the study has nothing to draw."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from calming.report.numbers import exponent
from calming.report.results import Absent
from calming.report.style import (
    BLACK,
    BLUE,
    COLOURS,
    GREY,
    MARKERS,
    RED,
    SKY,
    categories,
    panel,
    reference,
    series,
)
from calming.report.summary import admissible
from calming.report.sweeps import but_n, fullest, place, sweeps

NAMED = 10
"""The most measurements that a panel lists by name."""
_SERIES = 4
_TINY = 1e-12


def _pairs(rows: pd.DataFrame) -> np.ndarray:
    """(left, right) of the sampled replicates, or of the row itself if it is an expectation."""
    each = zip(rows.points, rows.left, rows.right, strict=True)
    pairs = np.array([pair for points, *own in each for pair in points or [own]], float)
    return pairs.reshape(-1, 2)


def _drawable(rows: pd.DataFrame) -> np.ndarray:
    pairs = _pairs(rows)
    return pairs[((pairs > _TINY) & (pairs < 1 / _TINY)).all(axis=1)]


def bound(rows: pd.DataFrame) -> Axes:
    """Left side against right side, for rows of one form."""
    inside, pairs = admissible(rows), _drawable(rows)
    if not len(pairs) or np.ptp(np.log10(pairs[:, 1])) < 0.5:
        raise Absent("bounds that vary")
    form = rows.form.iloc[0].capitalize()
    axes = panel("bound (right side)", "left side", title=f"{form} form", log="xy")
    dots: dict[str, Any] = {"linestyle": "", "markersize": 2.4, "markeredgewidth": 0}
    if len(outside := _drawable(rows[~inside])):
        axes.plot(*outside.T[::-1], marker="o", color="#CCCCCC", label="outside", **dots)
    parts = {part: _drawable(group) for part, group in rows[inside].groupby("part", sort=False)}
    for index, (part, points) in enumerate(item for item in parts.items() if len(item[1])):
        look: dict[str, Any] = {
            "marker": MARKERS[(index + index // 7) % 8],
            "color": COLOURS[index % 7],
        }
        axes.plot(*points.T[::-1], label=part, zorder=3 - index / 100, **look, **dots)
    refuted = rows[(rows.verdict == "refuted") & (rows.right > _TINY) & (rows.left > _TINY)]
    if len(refuted):
        ring: dict[str, Any] = {
            "fillstyle": "none",
            "markersize": 6,
            "markeredgewidth": 0.6,
            "color": BLACK,
        }
        axes.plot(refuted.right, refuted.left, "o", label="refuting", zorder=4, **ring)
    # Left sides that happen to lie near 0, and bounds far outside, would squeeze all the others.
    shown = np.concatenate(list(parts.values())) if any(map(len, parts.values())) else pairs
    high = np.minimum(pairs.max(axis=0), 30 * shown.max(axis=0)) * 2
    low = np.minimum(np.quantile(shown, 0.01, axis=0), np.quantile(pairs, 0.02, axis=0)) / 2
    if len(refuted):
        low = np.minimum(low, refuted[["left", "right"]].min().to_numpy() / 2)
    axes.plot([_TINY, 1 / _TINY], [_TINY, 1 / _TINY], "--", color=BLACK, linewidth=0.7)
    axes.set(xlim=(low[1], high[1]), ylim=(low[0], max(high[0], 4 * low[1])))
    return axes


def ratios(rows: pd.DataFrame) -> Axes:
    """Each part's left side over its right side, inside the hypotheses."""
    groups = {}
    for (part, form), group in rows[admissible(rows)].groupby(["part", "form"], sort=False):
        left, right = _pairs(group).T
        if (positive := right > 0).any():
            groups[part, form] = left[positive] / right[positive]
    axes = _strips(groups, "left side ÷ right side", log="")
    values = np.concatenate(list(groups.values()))
    if values.max() > 5:
        axes = _strips({k: v[v > 1e-3] for k, v in groups.items()}, axes.get_xlabel(), log="x")
    else:
        axes.set_xlim(max(min(values.min(), 0), -1), max(values.max(), 1) * 1.05)
    reference(axes, x=1)
    return axes


def differences(rows: pd.DataFrame) -> Axes:
    """The error of each identity."""
    identities = rows[rows.right == 0].groupby(["part", "form"], sort=False)
    groups = {key: np.abs(_pairs(group)[:, 0]).clip(1e-18) for key, group in identities}
    return _strips(groups, "difference of the two sides", log="x")


def _strips(groups: dict[tuple[str, str], np.ndarray], label: str, log: str) -> Axes:
    parts = list(dict.fromkeys(part for part, _ in groups))
    if not parts:
        raise Absent("inequalities inside their hypotheses")
    axes = panel(label, "", log=log, height=np.clip(0.25 * len(parts) + 0.3, 0.8, 2.6))
    forms = sorted({form for _, form in groups}, reverse=True)
    for index, form in enumerate(forms):
        shift = 0.36 * (index - (len(forms) - 1) / 2)
        own = {parts.index(part) + shift: v for (part, f), v in groups.items() if f == form}
        x = np.concatenate(list(own.values()))
        y = np.repeat(list(own), [len(values) for values in own.values()])
        name = form if len(forms) > 1 else None
        axes.plot(x, y, "|x"[index], color=(BLUE, RED)[index], markeredgewidth=0.6, label=name)
    categories(axes.yaxis, [textwrap.fill(part, 16) for part in parts])
    axes.set_ylim(len(parts) - 0.4, -0.6)
    return axes


def rate(rows: pd.DataFrame) -> Axes:
    """The mean left side in n, for the first part of rows of one form whose left side falls."""
    found = list(sweeps(rows))
    falling = {sweep.part for sweep in found if sweep.slope.value < -0.2}
    found = [sweep for sweep in found if sweep.part in falling]
    if not found:
        raise Absent("a left side that falls with n")
    part = found[0].part
    axes = panel("n", "mean left side", title=part, log="xy")
    for index, sweep in enumerate(fullest([s for s in found if s.part == part])[:_SERIES]):
        group, slope = sweep.rows, exponent(sweep.slope.value)
        name = place(sweep.scenario, but_n(group.cell.iloc[0]))
        series(axes, group.n, group.value, group.mc_se, index=index, label=f"{name}: {slope}")
        outside = group[~admissible(group)]
        axes.plot(outside.n, outside.value, MARKERS[index], color="white", markersize=1.6, zorder=3)
    return axes


def quantiles(table: pd.DataFrame) -> Axes:
    """A Wilks statistic against its limit law, at the least and greatest n of a scenario."""
    scenario = table.groupby("scenario", sort=False).n.nunique().idxmax()
    table = table[table.scenario == scenario].sort_values("n", kind="stable")
    table = table[table.law == table.law.iloc[0]]
    law, cells = table.law.iloc[0], table.cell.unique()
    axes = panel(f"quantile of {law}", "observed quantile", title=f"Wilks statistic: {scenario}")
    for index, cell in enumerate(dict.fromkeys([cells[0], cells[-1]])):
        group = table[table.cell == cell]
        ends = group.lower, group.upper
        series(axes, group.theoretical, group.observed, ends, index=index, label=cell, linestyle="")
    axes.axline((0, 0), slope=1, color=BLACK, linestyle="--", linewidth=0.7)
    return axes


def risk(table: pd.DataFrame) -> Axes:
    """Risk over ℛ_Q in the band (1 ± α)², for the corrected form where there is one."""
    table = table[(table.form == table.form.min()) & (table.alpha > _TINY) & (table.alpha < 1)]
    if table.empty:
        raise Absent("a risk with α < 1")
    title = f"Risk in its band, {table.form.iloc[0]} form"
    axes = panel("α", "risk ÷ risk of the leading term", title=title, log="x")
    alpha = np.geomspace(table.alpha.min() / 2, 1, 60)
    look: dict[str, Any] = {"color": SKY, "alpha": 0.25, "linewidth": 0}
    axes.fill_between(alpha, (1 - alpha) ** 2, (1 + alpha) ** 2, label="(1 ± α)²", **look)
    series(axes, table.alpha, table.ratio, table.ratio_se, linestyle="", label="one cell")
    reference(axes, y=1, color=GREY)
    reach = 1.3 * max((abs(table.ratio - 1) + 2 * table.ratio_se).max(), 4 * table.alpha.min())
    axes.set_ylim(max(1 - reach, 0), 1 + reach)
    return axes


def _spans_decades(rows: pd.DataFrame) -> bool:
    values = pd.concat([rows.value, rows.target])
    return bool(values.min() > 0 and values.max() > 30 * values.min())


def _named_measurements(rows: pd.DataFrame, title: str) -> Axes:
    log, y = "x" * _spans_decades(rows), np.arange(len(rows))
    axes = panel("value", "", title=title, log=log, height=max(0.8, 0.24 * len(rows)))
    error = np.maximum([rows.value - rows.lower, rows.upper - rows.value], 0)
    axes.errorbar(rows.value, y, xerr=error, fmt="o", label="measured")
    if rows.target.notna().any():
        axes.plot(rows.target, y, "|", color=BLACK, markersize=8, label="stated")
    names = map(place, rows.scenario, rows.cell) if title else rows.part
    categories(axes.yaxis, ["\n".join(textwrap.wrap(name, 26, max_lines=2)) for name in names])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    return axes


def measurements(rows: pd.DataFrame) -> Axes:
    """Measurements with their intervals: by name if they are few, and else against n."""
    rows = rows[np.isfinite(rows.value)]
    if rows.empty:
        raise Absent("measurements")
    title = textwrap.fill(rows.part.iloc[0], 42) if rows.part.nunique() == 1 else ""
    if len(rows) <= NAMED:
        return _named_measurements(rows, title)
    by_n = bool(rows.n.min() > 0 and rows.n.nunique() > 2)
    log = "x" * by_n + "y" * _spans_decades(rows)
    axes = panel("n" if by_n else "cell", "value", title=title, log=log)
    rows = rows.assign(x=rows.n if by_n else np.arange(1, len(rows) + 1))
    for index, (scenario, group) in enumerate(rows.groupby("scenario", sort=False)):
        ends = group.lower, group.upper
        series(axes, group.x, group.value, ends, index=index, label=scenario, linestyle="")
    if rows.target.nunique() == 1:
        reference(axes, y=rows.target.max(), label="stated")
    elif rows.target.notna().any():
        axes.plot(rows.x, rows.target, "_", color=BLACK, markersize=8, label="stated")
    return axes
