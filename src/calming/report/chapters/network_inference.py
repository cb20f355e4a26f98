"""A section of the network chapter: normality of the weights, and the coverage of their sets."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from calming.report.blocks import Block, Inline, figure, heading, markup, paragraph, table
from calming.report.chapters.network_theorem import from_n
from calming.report.numbers import interval, number, percent
from calming.report.results import Results
from calming.report.style import BLACK, categories, panel, reference, series

SETTINGS = ("oracle", "pilot", "free")
TARGETS = {"background": "v*", "teacher": "the teacher"}
SLACK = 0.02
"""Intervals count as covering if they fall short of their level by no more than this."""


def _shallow(results: Results, setting: str, target: str) -> pd.DataFrame:
    place = {"scenario": "network-shallow", "setting": setting, "target": target}
    return results.table("network-coverage", **place).sort_values("n")


def _structure(results: Results, target: str) -> pd.DataFrame:
    cells = results.table("network-coverage", scenario="network-structure", target=target)
    return cells.sort_values("structure")


def _between(shares: pd.Series) -> str:
    low, high = percent(shares.min(), 0), percent(shares.max(), 0)
    return low if low == high else f"{low} to {high}"


def _sufficient(results: Results) -> pd.DataFrame:
    """The largest values of λ*, as far down as intervals cover the teacher about as well as any."""
    cells = _structure(results, "teacher")
    good = cells.single >= cells.single.max() - SLACK
    trailing = good[::-1].cummin()[::-1]
    return cells[trailing if trailing.any() else cells.single == cells.single.max()]


def advice(results: Results) -> Iterator[Inline]:
    enough, collapsed = _sufficient(results), results.table("network-collapse", shrinkage=1)
    chosen, fit = enough.iloc[-1], collapsed.r_squared.max()
    yield markup(
        """*#finding:* with the recommended ridges, $R^2 <= #fit$ on noiseless data from a small
        network. Drop the ridges on $XX$ and $z$, and take $lambda^* = #structure$. Then #level
        intervals for a weight covered the true one #covered of the time
        (#see("chapter-networks")).""",
        finding="The paper's network estimator does not learn"
        if fit < 0.5
        else "The paper's network estimator",
        structure=chosen.structure,
        level=percent(chosen.level, 0),
        covered=percent(chosen.single, 0),
        fit=fit,
    )


def _normality_panels(results: Results) -> list[Axes]:
    rate = panel("n", "mean ‖W̃ − W*‖", log="xy", title="Size of the error")
    law = panel("quantile of χ²", "observed quantile", title="Wald statistic at the largest n")
    for index, setting in enumerate(SETTINGS, 1):
        cells = _shallow(results, setting, "background")
        series(rate, cells.n, cells.distance, cells.distance_se, index=index, label=setting)
        own = results.table(
            "network-normality", scenario="network-shallow", cell=cells.cell.iloc[-1]
        )
        look: dict[str, Any] = {
            "index": index,
            "label": setting,
            "linestyle": "",
            "markersize": 2.5,
        }
        series(law, own.theoretical, own.observed, (own.lower, own.upper), **look)
    law.axline((0, 0), slope=1, color=BLACK, linestyle="--", linewidth=0.7)
    return [rate, law]


def normality(results: Results) -> Iterator[Block]:
    caption = markup("The error of $tilde(W)$ about $W^*$, and its Wald statistic against $chi^2$.")
    yield figure("rootn-W", _normality_panels(results), caption)


def _coverage_panels(results: Results) -> list[Axes]:
    panels = []
    for target, name in TARGETS.items():
        axes = panel("n", "coverage", log="x", title=f"Ellipsoid for W, covering {name}")
        for index, setting in enumerate(SETTINGS, 1):
            own = _shallow(results, setting, target)
            series(axes, own.n, own.coverage, (own.lower, own.upper), index=index, label=setting)
        panels.append(axes)
    by_structure = panel("λ*", "coverage", title="Free, without a smoother")
    for index, (target, name) in enumerate(TARGETS.items()):
        own = _structure(results, target)
        places, ends = range(len(own)), (own.lower, own.upper)
        series(by_structure, places, own.coverage, ends, index=index, label=f"ellipsoid, {name}")
    series(by_structure, places, own.single, own.single_se, index=4, label="intervals, the teacher")
    for axes in (*panels, by_structure):
        reference(axes, y=own.level.iloc[0])
        axes.set_ylim(-0.04, 1.04)
    drift = panel("λ*", "median ‖β̃‖", title="Drift of the output weights")
    series(drift, places, own.output_norm, index=3, label="free")
    reference(drift, y=own.teacher_norm.iloc[0], label="teacher")
    for axes in (by_structure, drift):
        categories(axes.xaxis, [number(value) for value in own.structure])
    return [*panels, by_structure, drift]


def coverage(results: Results) -> Iterator[Block]:
    own = {name: _shallow(results, name, "background") for name in SETTINGS}
    true = {name: _shallow(results, name, "teacher") for name in SETTINGS}
    rates = results.where(claim="rootn-W", cell="sweep").set_index("part")
    printed = results.table("network-coverage", scenario="network-restricted", setting="active")
    structure, enough, free = _structure(results, "teacher"), _sufficient(results), true["free"]
    weak, chosen = structure.iloc[0], enough.iloc[-1]
    yield heading("Are the weights root-n normal, and do their sets cover?")
    yield paragraph(
        """We take the variance $sigma^2 cal(I)_(w z) cal(I)_(z w)$ at each fit, with $sigma$
        known, and form a #level ellipsoid for $W$ and an interval for each weight. The error about
        $W^*$ has the exponent #oracle in $n$ for the oracle anchor, #pilot for the pilot anchor
        and #free for the free variant. For the printed one-neuron estimator it is #active, and its
        ellipsoid covers $v^*$ in #printed_own of the replicates and the teacher in #printed_true.
        That ellipsoid allows for the restriction: it takes the derivative of the restricted fit in
        the data for $cal(I)_(w z)$.

        The oracle's ellipsoid covers in #oracle_own. That checks the theorem and is no estimator:
        the anchor holds $tilde(W)$, which varies #held times less than in the free fit. The pilot
        anchor covers its own $v^*$ in #pilot_own, but the teacher in #pilot_true, since its sets
        leave out the pilot's error. The free variant with a smoother covers the teacher in
        #free_first at $n = #least$ and #free_last at $n = #most$. Its intervals for single weights
        come within #slack points of their level #free_good.

        Without a smoother, a larger $beta$ discounts all $n$ residuals. At $lambda^* = #weak$ the
        median $norm(tilde(beta))$ is #drift, against the teacher's #length, and intervals cover
        the teacher in #weak_single. They are within #slack points of their best from
        $lambda^* = #enough$ on. *Choose the free variant with $lambda^* = #chosen$.* Its intervals
        cover the teacher in #single here, and its ellipsoid in #joint#caveat. An infinite
        $lambda^*$ is ordinary penalised least squares.""",
        caveat=", which is short of its level" if chosen.upper < chosen.level else "",
        level=percent(weak.level, 0),
        **{
            name: interval(*rates.loc[f"rate-{name}", ["value", "lower", "upper"]])
            for name in (*SETTINGS, "active")
        },
        printed_own=_between(printed[printed.target == "background"].coverage),
        printed_true=_between(printed[printed.target == "teacher"].coverage),
        oracle_own=_between(own["oracle"].coverage),
        held=number(own["free"].distance.iloc[-1] / own["oracle"].distance.iloc[-1], 2),
        pilot_own=_between(own["pilot"].coverage),
        pilot_true=_between(true["pilot"].coverage),
        free_first=percent(free.coverage.iloc[0], 0),
        free_last=percent(free.coverage.iloc[-1], 0),
        least=int(free.n.min()),
        most=int(free.n.max()),
        slack=100 * SLACK,
        free_good=from_n(free, free.single >= free.level - SLACK),
        weak=weak.structure,
        drift=weak.output_norm,
        length=weak.teacher_norm,
        weak_single=percent(weak.single, 0),
        enough=enough.structure.iloc[0],
        chosen=chosen.structure,
        single=percent(chosen.single, 0),
        joint=percent(chosen.coverage, 0),
    )
    caption = markup(
        """A four-neuron teacher. The first four panels have a tangent smoother and
        $sigma = #deviation$. The last two have none, $n = #n$ and $sigma = #quiet$. Searches for
        $v^*$ and for the pilot start from the teacher among other points, and each replicate
        starts from $v^*$: this measures the estimators, not how hard they are to find.""",
        deviation=free.sigma.iloc[0],
        n=int(weak.n),
        quiet=weak.sigma,
    )
    yield figure(
        "network-coverage", _normality_panels(results) + _coverage_panels(results), caption
    )

    pairs = [(own[name], true[name]) for name in SETTINGS]
    pairs = [(a.iloc[[0, -1]], b.iloc[[0, -1]]) for a, b in pairs]
    pairs.append((_structure(results, "background"), structure))
    yield table(
        [
            (
                *(a.setting or "free, S = I", a.structure, int(a.n)),
                *map(percent, (a.coverage, b.coverage, a.single, b.single)),
                int(a.failed),
            )
            for background, teacher in pairs
            for a, b in zip(background.itertuples(), teacher.itertuples(), strict=True)
        ],
        [
            *("setting", "λ*", "n"),
            *(
                f"{kind}, {name}"
                for kind in ("ellipsoid", "intervals")
                for name in TARGETS.values()
            ),
            "failed fits",
        ],
        "Coverage. A failed fit counts as a miss.",
    )
