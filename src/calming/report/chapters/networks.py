"""Calmed networks: what the paper's estimator learns, and what overparametrisation costs."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from calming.report.blocks import Block, figure, heading, markup, paragraph, table
from calming.report.chapters import Chapter, network_inference, network_theorem
from calming.report.numbers import number, percent, span
from calming.report.results import Results
from calming.report.style import BLACK, categories, panel, reference, series

VARIANTS = ("printed", "free")


def variants(results: Results) -> Iterator[Block]:
    results.where(claim="thm-4.4")
    yield paragraph(
        """Calming frees the hidden features $XX$ and the response $z$ from the network, and ties
        them back by penalties. With smoothed data $Z = S Y$, the paper minimises
        $ norm(Z - z)^2 + norm(z - S XX^top beta)^2 + lambda^* norm(XX - sigma(W X))^2 $
        plus a ridge on each of $W$, $beta$, $XX$ and $z$, with $lambda^* = 1$. We study three
        settings of this one objective. The data come from a _teacher_ network, and $v^*$ is the
        fit to noiseless data."""
    )
    yield table(
        [
            ("printed", markup("$lambda_x = 4 + 3 b_0^2 \\/ 2$, $lambda_z = 3$"), "0"),
            ("anchored", "the same", "the teacher (an oracle), or a pilot fit to a second sample"),
            ("free", markup("$lambda_x = lambda_z = 0$"), "0"),
        ],
        ["variant", "ridges on the features and the response", "centre of the ridges"],
    )


def _along_path(path: pd.DataFrame, ylabel: str, title: str) -> Axes:
    axes = panel("share of the paper's λx and λz", ylabel, title=title)
    categories(axes.xaxis, [number(share, plain=1) for share in path.shrinkage])
    axes.tick_params("x", labelsize=5.5)
    return axes


def collapse(results: Results) -> Iterator[Block]:
    records = partial(results.table, scenario="network-collapse", restricted=False)
    every = records("network-collapse")
    bounded = records("network-collapse", restricted=True).iloc[0]
    n = int(every.n.min())
    path = every[every.n == n].sort_values("shrinkage", ascending=False)
    paper, none, large = path.iloc[0], path.iloc[-1], every.loc[every.n.idxmax()]
    yield heading("What does the printed estimator learn?")
    yield paragraph(
        """The ridge on $XX$ charges for every hidden feature of every observation, so it grows
        like $n M$ and competes with the fit however many data there are. On $n = #n$ noiseless
        observations of #width neurons, with $lambda_x = #features$ and $lambda_z = #response$, the
        number of distinct neurons at $v^*$ is #distinct. The network $sigma(W^* X)^top beta^*$ has
        $R^2 = #fit$ against the teacher, and the best rescaling of its output has
        $R^2 = #rescaled$. The distance of $XX^*$ from $sigma(W^* X)$ is #gap of the size of the
        latter, where Lemmas 4.5, 4.6 and 4.8 need 0. With $n = #more$, $R^2$ is #fit_more and the
        distance #gap_more. With the restriction $norm(beta) <= #radius$ they are #fit_bounded and
        #gap_bounded.

        With $lambda_x$ and $lambda_z$ down to #share, $R^2 = #fit_none$, the distance is #gap_none
        and there are #distinct_none distinct neurons. The ridges $lambda_w = lambda_beta = 1$
        remain.

        None of this contradicts Theorem 4.4, which compares the estimate with $v^*$ and not with
        the teacher. It shows what $v^*$ is worth as a target.""",
        n=n,
        width=int(paper.width),
        features=paper.feature_ridge,
        response=paper.response_ridge,
        distinct=int(paper.distinct),
        fit=paper.r_squared,
        rescaled=paper.correlation**2,
        gap=percent(paper.gap, 0),
        more=int(large.n),
        fit_more=large.r_squared,
        gap_more=percent(large.gap, 0),
        radius=bounded.radius,
        fit_bounded=bounded.r_squared,
        gap_bounded=percent(bounded.gap, 0),
        share=none.feature_ridge,
        fit_none=none.r_squared,
        gap_none=percent(none.gap, 0),
        distinct_none=int(none.distinct),
    )
    outputs = panel("teacher's output", "fitted network's output", title="Teacher and fit")
    neurons = panel("weight of the first input", "weight of the second", title="Neurons")
    for index, share in enumerate(path.shrinkage.iloc[[0, len(path) // 2, -1]]):
        look: dict[str, Any] = {"index": index, "linestyle": "", "label": f"share {number(share)}"}
        curve = records("network-collapse-outputs", n=n, shrinkage=share)
        series(outputs, curve.teacher, curve.fitted, markersize=1.5, **look)
        own = records("network-collapse-neurons", n=n, shrinkage=share, owner="fit")
        series(neurons, own["first"], own["second"], **look)
    outputs.axline((0, 0), slope=1, color=BLACK, linestyle="--", linewidth=0.7)
    true = records("network-collapse-neurons", n=n, owner="teacher")
    neurons.plot(true["first"], true["second"], "+", color=BLACK, markersize=7, label="teacher")

    places = np.arange(len(path))
    fit = _along_path(path, "R²", "Agreement with the teacher")
    series(fit, places, path.r_squared, label="the network")
    series(fit, places, path.correlation**2, index=1, label="rescaled")
    reference(fit, y=1)
    gap = _along_path(path, "‖𝕏* − σ(W*X)‖ ÷ ‖σ(W*X)‖", "Distance from the manifold")
    series(gap, places, path.gap)
    stalled = int((~every.converged).sum())
    caption = markup(
        """The fit to noiseless data, without a smoother or a restriction, as $lambda_x$ and
        $lambda_z$ go from the paper's values (share 1) to 0. Fits that stalled: #stalled.""",
        stalled=stalled,
    )
    yield figure("network-collapse", [outputs, neurons, fit, gap], caption)


def _growth(cells: pd.DataFrame, column: str, label: str, log: str) -> list[Axes]:
    dimension = panel(label, "dimension", log=log + "y", title=f"Effective dimension by {column}")
    risk = panel(label, "prediction risk", log=log + "y", title=f"Risk by {column}")
    for index, variant in enumerate(VARIANTS):
        own = cells[cells.variant == variant].sort_values(column)
        x = own.weights if column == "width" else own[column]
        series(dimension, x, own.dimension, index=index, label=f"{variant}: 𝕡 ÷ σ²")
        look = {"linestyle": ":", "fillstyle": "none", "label": f"{variant}: network"}
        series(dimension, x, own.freedom, index=index, **look)
        series(risk, x, own.risk, own.risk_se, index=index, label=variant)
    reference(risk, y=cells.signal_variance.iloc[0], label="a constant")
    for axes in (dimension, risk):
        if column == "width":
            reference(axes, x=cells.n.iloc[0], linestyle=":")
        if column == "depth":
            axes.set_xticks(cells.depth.unique())
    return [dimension, risk]


def _ranges(cells: pd.DataFrame, variant: str) -> dict[str, str]:
    own = cells[cells.variant == variant]
    return {c: span(own[c].min(), own[c].max()) for c in ("dimension", "freedom", "risk")}


def _worth_of_width(narrow: pd.Series, wide: pd.Series) -> str:
    if wide.risk < narrow.risk - 2 * np.hypot(narrow.risk_se, wide.risk_se):
        return "So spare neurons lower the risk."
    if wide.risk < 2 * narrow.risk:
        return "So spare neurons cost little, and we see no gain from them."
    return "So spare neurons are not free here."


def capacity(results: Results) -> Iterator[Block]:
    cells = results.table("network-capacity", scenario="network-capacity")
    base = cells[cells.smoother == "polynomial"].width.iloc[0]
    widths = cells[(cells.smoother == "identity") & (cells.depth == 1)]
    smoothers = cells[(cells.width == base) & (cells.depth == 1)]
    depths = cells[(cells.width == base) & (cells.smoother == "identity")]
    ample = widths[widths.width >= base]
    free = ample[ample.variant == "free"].sort_values("width")
    growth = free.risk.iloc[-1] / free.risk.iloc[0]
    best = smoothers[smoothers.variant == "free"].sort_values("risk").iloc[0]
    least = smoothers[smoothers.variant == "free"].sort_values("q").iloc[0]
    yield heading("Is there a blessing of dimension?")
    yield paragraph(
        """The paper's effective dimension is $p = sigma^2 tr cal(I)_(z z)$. It counts the
        coordinates of $z$: on the manifold it lies between $sigma^2 q \\/ (2 + lambda_z)$ and
        $sigma^2 q \\/ (1 + lambda_z)$, whatever the width and depth. Beside it we give the
        network's own degrees of freedom, the trace of the derivative of its output in the data.

        With $n = #n$ observations, take the width from the teacher's #base neurons to #most, or
        #weights weights. For the free variant the degrees of freedom are #freedom and
        $p \\/ sigma^2$ is #dimension. Its risk changes by a factor #growth, from #first to #last,
        while the weights grow by a factor #factor. #verdict For the printed variant
        $p \\/ sigma^2$ is #printed_dimension, but the risk is #printed_risk, where predicting a
        constant costs #constant. A small effective dimension bounds the distance to $v^*$, and
        says nothing of the distance from $v^*$ to the teacher.

        For the free variant, a smoother with $q = #least$ has risk #least_risk, and the best,
        $q = #best$, has #best_risk. Over all $q$ its $p \\/ sigma^2$ is #smooth_dimension. At
        depths up to #depth its degrees of freedom are #deep_freedom and its risk #deep_risk. The
        printed variant's risk is #printed_smooth over these $q$, and #printed_deep over these
        depths.""",
        smooth_dimension=_ranges(smoothers, "free")["dimension"],
        printed_smooth=_ranges(smoothers, "printed")["risk"],
        printed_deep=_ranges(depths, "printed")["risk"],
        n=int(cells.n.iloc[0]),
        base=int(base),
        most=int(ample.width.max()),
        weights=int(ample.weights.max()),
        freedom=_ranges(ample, "free")["freedom"],
        dimension=_ranges(ample, "free")["dimension"],
        growth=number(growth, 2),
        first=free.risk.iloc[0],
        last=free.risk.iloc[-1],
        factor=ample.weights.max() / ample.weights.min(),
        verdict=_worth_of_width(free.iloc[0], free.iloc[-1]),
        printed_dimension=_ranges(ample, "printed")["dimension"],
        printed_risk=_ranges(ample, "printed")["risk"],
        constant=cells.signal_variance.iloc[0],
        least=int(least.q),
        least_risk=least.risk,
        best=int(best.q),
        best_risk=best.risk,
        depth=int(depths.depth.max()),
        deep_freedom=_ranges(depths, "free")["freedom"],
        deep_risk=_ranges(depths, "free")["risk"],
    )
    panels = [
        *_growth(widths, "width", "number of weights", "x"),
        *_growth(smoothers, "q", "q", "x"),
        *_growth(depths, "depth", "hidden layers", ""),
    ]
    caption = markup(
        """Effective dimension at $v^*$, and mean squared error on fresh inputs, for
        $lambda^* = 1$ and noise of deviation #deviation. The dotted vertical line marks as many
        weights as observations. Each point has #replicates replicates. Fits that stalled are
        included, and number #failed.""",
        deviation=cells.sigma.iloc[0],
        replicates=int(cells.replicates.min()),
        failed=int(cells.failed.sum()),
    )
    yield figure("network-capacity", panels, caption)


CHAPTER = Chapter(
    "Calmed networks",
    [
        variants,
        collapse,
        network_theorem.restriction,
        network_theorem.fork,
        network_theorem.sample_size,
        network_theorem.depth,
        network_inference.coverage,
        capacity,
    ],
    order=20,
    figures={"network-normality": network_inference.normality},
    advice=network_inference.advice,
)
