"""The coverage of Wald, Wilks and bootstrap intervals."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from calming.report.blocks import (
    Block,
    Inline,
    figure,
    heading,
    joined,
    markup,
    paragraph,
    plain,
    table,
)
from calming.report.chapters import Chapter
from calming.report.numbers import percent
from calming.report.results import Results
from calming.report.style import COLOURS, MARKERS, RED, SKY, categories, panel, reference
from calming.report.summary import scenario_link

_METHODS = {"wald": "Wald", "wilks": "Wilks", "bootstrap": "Bootstrap"}
_CASE = ["scenario", "cell", "parameter"]


def _with_error(share: float, error: float) -> str:
    return f"{percent(share)} ± {100 * error:.1f}"


def _worst_tails(records: pd.DataFrame) -> pd.DataFrame:
    """For each method, the case and side whose miss rate is furthest above its nominal one."""
    low = records.too_low >= records.too_high
    tails = records.assign(
        tail=records.too_low.where(low, records.too_high),
        tail_se=records.too_low_se.where(low, records.too_high_se),
        nominal=(1 - records.level) / 2,
    )
    worst = (tails["tail"] / tails.nominal).groupby(tails.method, sort=False).idxmax()
    return tails.loc[worst]


def _tails(records: pd.DataFrame, side: str, title: str) -> Axes:
    cases = list(records[[*_CASE, "n"]].drop_duplicates().itertuples(index=False))
    axes = panel("share of data sets, %", "", title=title, height=0.3 + 0.27 * len(cases))
    for index, (method, name) in enumerate(_METHODS.items()):
        group = records[records.method == method]
        axes.errorbar(
            100 * group[side],
            np.arange(len(group)) + 0.24 * (index - 1),
            xerr=196 * group[f"{side}_se"],
            fmt=MARKERS[index],
            color=COLOURS[index],
            elinewidth=0.8,
            label=name,
        )
    for level in records.level.unique():
        reference(axes, x=50 * (1 - level))
    names = [f"{c.scenario.removeprefix('coverage-')}\nn = {c.n}, {c.parameter}" for c in cases]
    categories(axes.yaxis, names)
    axes.set(ylim=(len(cases) - 0.5, -0.5), xlim=(0, None))
    return axes


def rates(results: Results) -> Iterator[Block]:
    records = results.table("coverage")
    yield paragraph(
        "The Fisher expansion promises Wald intervals, and the Wilks expansion promises intervals "
        "from the profile likelihood. Here each simulated data set goes through `calming.fit` as a "
        "user's would, with $sigma$ estimated and the truth as the start. The bootstrap intervals "
        "are percentiles of #resamples refits. A data set that gives no interval counts as a miss.",
        resamples=joined(records.resamples.unique().tolist(), " or "),
    )
    yield plain(
        "The worst side of each method, which as the largest of several estimates errs high. ",
        *[
            (
                f"{_METHODS[row.method]}: {_with_error(row.tail, row.tail_se)} miss, against a "
                f"nominal {percent(row.nominal)}, for the parameter {row.parameter} of ",
                scenario_link(row.scenario, row.cell),
                ". ",
            )
            for row in _worst_tails(records).itertuples()
        ],
    )
    yield figure(
        "coverage-tails",
        [
            _tails(records, "too_low", "Interval below the truth"),
            _tails(records, "too_high", "Interval above the truth"),
        ],
        "Misses on each side, with 95% Monte Carlo intervals. The dashed line is the nominal rate. "
        "A right total can hide one side that misses too often.",
    )
    lines = []
    for (scenario, cell, parameter), group in records.groupby(_CASE, sort=False):
        first, wilks = group.iloc[0], group[group.method == "wilks"].iloc[0]
        lines.append(
            [
                scenario_link(scenario, cell),
                parameter,
                *map(_with_error, group.coverage, group.coverage_se),
                percent(wilks.open),
                f"{first.failed_fits:,} of {first.replicates:,}",
            ]
        )
    header = ["Model", "For", *_METHODS.values(), "Wilks open-ended", "Failed fits"]
    levels = " or ".join(percent(level, 0) for level in records.level.unique())
    yield table(lines, header, f"Coverage of {levels} intervals, ± one Monte Carlo standard error.")


def _zip(lines: pd.DataFrame, limits: tuple[float, float], summary: pd.Series) -> Axes:
    title = f"{_METHODS[summary.method]}: {_with_error(summary.coverage, summary.coverage_se)}"
    axes = panel(f"interval for {summary.parameter}", "centile", title=title, height=1.4)
    for covers, colour, name in ((True, SKY, "covers"), (False, RED, "misses")):
        group = lines[lines.covers == covers]
        ends = group.lower.clip(*limits), group.upper.clip(*limits)
        axes.hlines(100 * group.centile, *ends, color=colour, linewidth=0.55, label=name)
    reference(axes, x=summary.truth, y=100 * summary.level)
    axes.set(xlim=limits, ylim=(0, 100))
    return axes


def zips(results: Results) -> Iterator[Block]:
    records, lines = results.table("coverage"), results.table("coverage-zip")
    yield heading("Zip plots")
    yield paragraph(
        "Each line is one interval. They are ranked by how nearly they miss, and thinned evenly. "
        "With right coverage the misses begin at the horizontal line, and lie on both sides of the "
        "truth. For each model we show the case in which one side of the Wald interval does worst."
    )
    for scenario, group in records.groupby("scenario", sort=False):
        case = _worst_tails(group[group.method == "wald"]).iloc[0][_CASE]
        shown, summaries = (t[(t[_CASE] == case).all(axis=1)] for t in (lines, group))
        ends = shown[["lower", "upper"]].to_numpy(float)
        low, high = np.quantile([*ends[np.isfinite(ends)], shown.truth.iloc[0]], [0.01, 0.93])
        limits = low - 0.1 * (high - low), high + 0.2 * (high - low)
        panels = [
            _zip(shown[shown.method == row.method], limits, row) for _, row in summaries.iterrows()
        ]
        caption = (
            scenario_link(scenario, case.cell),
            f". {results.scenarios[scenario].description} Long intervals are cut at the frame.",
        )
        yield figure(f"zip-{scenario}", panels, caption)


def advice(results: Results) -> Iterator[Inline]:
    worst = _worst_tails(results.table("coverage")).set_index("method")
    yield markup(
        "*For an interval,* the safest method measured is #best. On its worst side, a Wilks "
        "interval missed #wilks of the time, a Wald interval #wald and a bootstrap interval "
        '#bootstrap, against a nominal #nominal (#see("chapter-coverage")).',
        best=_METHODS[worst["tail"].idxmin()],
        nominal=percent(worst.nominal.iloc[0]),
        **{method: percent(tail) for method, tail in worst["tail"].items()},
    )


CHAPTER = Chapter("Do the intervals cover?", [rates, zips], order=40, advice=advice)
