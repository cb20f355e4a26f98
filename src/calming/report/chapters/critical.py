"""How large a sample each expansion needs as the dimension grows."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from calming.report.blocks import Block, Inline, figure, heading, joined, markup, paragraph, table
from calming.report.chapters import Chapter
from calming.report.numbers import interval, number
from calming.report.results import Absent, Results
from calming.report.style import BLACK, RED, panel, reference, series
from calming.report.summary import scenario_link

_STATISTICS = {"full": "all parameters", "coordinate": "one coordinate", "wilks": "Wilks statistic"}
_FAMILIES = {"p": ("crit-2.4", "crit-3.2.2"), "q": ("crit-4.3",)}
_POWERS = {1: "", 2: "²", 3: "³"}
_SHADES = LogNorm(1e-3, 1, clip=True)


def _records(results: Results, name: str, *claims: str) -> pd.DataFrame:
    """A table's records for the claims, once each: two claims may share a statistic."""
    records = results.table(name)
    records = records[records.claim.isin(claims)]
    if records.empty:
        raise Absent(f"table {name} of {claims}")
    keys = [key for key in ("scenario", "statistic", "dimension", "size") if key in records]
    return records.drop_duplicates(keys)


def _condition(symbol: str, stated: float) -> str:
    return f"{symbol}{_POWERS[int(stated)]} ≪ n"


def method(results: Results) -> Iterator[Block]:
    errors = results.table("critical-errors")
    yield paragraph(
        "The paper gives conditions such as $p^2 << n$ under which an expansion is accurate. They "
        "come from upper bounds, so a design may need less. To see when it does, we take the "
        "median _error_ of an expansion: its remainder over the typical size of its leading term. "
        "The _critical sample size_ is the $n$ at which that falls to #tolerance. If it grows like "
        "$p^gamma$, the error vanishes just when $p^gamma << n$.\n\n"
        "A condition is _sharp_ for a design if the 95% interval for $gamma$ lies within $1\\/2$ "
        "of the stated exponent, and _only sufficient_ if it lies below that range. The interval "
        "allows for Monte Carlo error and for scatter about the power law. A fit that fails "
        "counts as an infinite error.",
        tolerance=joined(errors.tolerance.unique().tolist(), " or "),
    )


def _finding(symbol: str, statistic: str, group: pd.DataFrame) -> Inline:
    parts: list[Inline] = []
    for (stated, reading), cases in group.groupby(["stated", "reading"], sort=False):
        designs = joined(map(scenario_link, cases.scenario), " and ")
        parts.append((f"{_condition(symbol, stated)} is {reading} for ", designs))
    return f"{_STATISTICS[statistic].capitalize()}: ", joined(parts, "; "), ". "


def _phase(errors: pd.DataFrame, sizes: pd.DataFrame, symbol: str) -> Axes:
    first = errors.iloc[0]
    grid = errors.pivot_table(index="size", columns="dimension", values="error").clip(upper=1)
    title = f"{first.scenario}: {_STATISTICS[first.statistic]}"
    axes = panel(f"dimension {symbol}", "sample size n", title=title, log="xy", height=1.45)
    across, up = _edges(grid.columns), _edges(grid.index)
    shades = axes.pcolormesh(across, up, grid, norm=_SHADES, cmap="Blues")
    bar = axes.figure.colorbar(shades, cax=axes.inset_axes((1.03, 0, 0.04, 1)), extend="both")
    bar.set_ticks([0.001, 0.01, 0.1, 1], labels=["0.001", "0.01", "0.1", "1"])
    bar.minorticks_off()
    if len(sizes):
        series(axes, sizes.dimension, sizes["size"], sizes.mc_se, color=RED)
        start = sizes.iloc[0]
        stated = start["size"] * (across / start.dimension) ** first.stated
        axes.plot(across, stated, "--", color=BLACK, linewidth=0.8)
    axes.set(xlim=across[[0, -1]], ylim=up[[0, -1]])
    axes.set_xticks(grid.columns, [number(value) for value in grid.columns])
    return axes


def _edges(centres: pd.Index) -> np.ndarray:
    logs = np.log(centres.to_numpy(float))
    steps = np.diff(logs) if len(logs) > 1 else np.ones(1)
    return np.exp(
        [logs[0] - steps[0] / 2, *(logs[:-1] + np.diff(logs) / 2), logs[-1] + steps[-1] / 2]
    )


def _family(results: Results, symbol: str, name: str) -> Iterator[Block]:
    errors, sizes, exponents = (
        _records(results, f"critical-{kind}", *_FAMILIES[symbol])
        for kind in ("errors", "sizes", "exponents")
    )
    by_statistic = [(s, exponents[exponents.statistic == s]) for s in _STATISTICS]
    present = [(statistic, group) for statistic, group in by_statistic if len(group)]
    yield paragraph("*Found.* #found", found=[_finding(symbol, *item) for item in present])
    rows = [row for _, group in present for row in group.itertuples()]
    yield table(
        [
            [
                _STATISTICS[row.statistic],
                scenario_link(row.scenario),
                _condition(symbol, row.stated),
                interval(*(round(end, 2) for end in (row.value, row.lower, row.upper))),
                row.reading,
            ]
            for row in rows
        ],
        ["Expansion for", "Design", "Stated", "Exponent γ [95% interval]", "The condition is"],
    )

    def of(records: pd.DataFrame, scenario: str, statistic: str) -> pd.DataFrame:
        return records[(records.scenario == scenario) & (records.statistic == statistic)]

    panels = [
        _phase(of(errors, r.scenario, r.statistic), of(sizes, r.scenario, r.statistic), symbol)
        for r in rows
    ]
    caption = markup(
        "Phase diagrams. The shade is the median error. Points mark the critical sample size, with "
        "95% intervals, and the dashed line grows as the stated condition would have it."
    )
    yield figure(name, panels, caption)


def likelihood(results: Results) -> Iterator[Block]:
    yield heading("Maximum likelihood")
    yield paragraph(
        "The unfavourable design is a Poisson model for a table of $p - 1$ binary traits. Its "
        "information is $n I$ and $tau_3 = sqrt(2 \\/ n)$ at the truth, for every $p$. With the "
        "total count $N$, the intercept's estimate is "
        "$log(N \\/ n) - sum_j log cosh tilde(beta)_j$. So each nuisance parameter shifts it the "
        "same way, by about $p \\/ (2 sqrt(n))$ standard errors in all. In the benign design, a "
        "logistic regression whose target is 0, the shifts have random signs."
    )
    yield from _family(results, "p", "critical-likelihood")
    yield paragraph(
        "The bound on the profile Wilks statistic has the order $p^(3\\/2) \\/ sqrt(n)$ of the "
        "cubic term of the full likelihood. The statistic is a difference of two maxima, in which "
        "the part that is cubic in the nuisance cancels. What remains is at most of order "
        "$p \\/ sqrt(n)$ in a smooth model. This argument is to leading order, and no proof."
    )


def regression(results: Results) -> Iterator[Block]:
    yield heading("Calmed regression")
    yield paragraph(
        "Here $p_D$ grows with the dimension $q$ of the image space, and the conditions of "
        '#see("crit-4.3") are restated in $q$. The unfavourable design is '
        "$M(theta) = sqrt(n) (theta_1 + norm(theta')^2 \\/ 2, theta')$ for "
        "$theta = (theta_1, theta') in RR^q$. Its Wilks statistic is that of $theta_1$, so that "
        "$p_Q$ is bounded for it and for one coordinate, and grows like $q$ for all parameters. "
        "The benign design is a curve with two parameters, and its Wilks statistic is for both."
    )
    yield from _family(results, "q", "critical-calmed")


def _collapse(claim: str, symbol: str, results: Results) -> Iterator[Block]:
    errors, panels = _records(results, "critical-errors", claim), []
    designs = list(errors.scenario.unique())
    for (statistic, stated), group in errors.groupby(["statistic", "stated"], sort=False):
        ratio = f"{symbol}{_POWERS[int(stated)]} / n"
        axes = panel(ratio, "median error", title=_STATISTICS[statistic].capitalize(), log="xy")
        for scenario, cells in group[np.isfinite(group.mc_se)].groupby("scenario"):
            x, index = cells.dimension**stated / cells["size"], designs.index(scenario)
            series(
                axes,
                x,
                cells.error,
                cells.mc_se,
                index=index,
                label=scenario,
                linestyle="",
                markersize=2.5,
            )
        reference(axes, y=group.tolerance.iloc[0])
        panels.append(axes)
    caption = (
        "The error against the ratio that the condition asks to be small, for all dimensions and "
        "sample sizes. Where the condition is sharp, a design's points fall on one curve."
    )
    yield figure(claim, panels, caption)


def advice(results: Results) -> Iterator[Inline]:
    exponents = _records(results, "critical-exponents", *_FAMILIES["p"])
    largest = exponents.groupby("statistic").value.max()
    if len(largest.dropna()) == len(_STATISTICS):
        yield markup(
            "*With many parameters,* the worst design measured needs $n$ to grow like $p^gamma$ "
            "with $gamma =$ #full for the whole parameter, #coordinate for one coordinate and "
            '#wilks for its Wilks statistic (#see("chapter-critical")).',
            **{statistic: f"{value:.1f}" for statistic, value in largest.items()},
        )


CHAPTER = Chapter(
    "Critical dimension",
    [method, likelihood, regression],
    order=30,
    figures={
        "critical-fisher": partial(_collapse, "crit-2.4", "p"),
        "critical-profile": partial(_collapse, "crit-3.2.2", "p"),
        "critical-regression": partial(_collapse, "crit-4.3", "q"),
    },
    advice=advice,
)
