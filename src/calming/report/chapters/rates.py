"""The bias-variance trade-off and the rates of Appendices E to G."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from calming.report.blocks import Block, figure, heading, markup, paragraph, table
from calming.report.chapters import Chapter
from calming.report.numbers import interval, span
from calming.report.results import Results
from calming.report.style import BLACK, COLOURS, panel, reference, series
from calming.theory.rates import log_slope

_CHOICES = {"projection": "cut-off M", "roughness": "weight w"}
_EXPONENTS = {
    ("rate-E", "cutoff"): "cut-off, in n",
    ("rate-E", "prediction-simulated"): "projection: prediction risk, in n",
    ("rate-E", "estimation-simulated"): "projection: estimation risk, in n",
    ("rate-G", "weight"): "weight, in n",
    ("rate-G", "weight-in-radius"): "weight, in w₁",
    ("rate-G", "prediction-simulated"): "roughness: prediction risk, in n",
    ("rate-G", "prediction-in-radius"): "roughness: prediction risk, in w₁",
}


def _trade_off_panel(method: str, curve: pd.DataFrame) -> Axes:
    axes = panel(_CHOICES[method], "prediction risk", title=method.capitalize(), log="xy")
    risk = curve.variance + curve.bias
    axes.plot(curve.choice, curve.variance, ":", color=COLOURS[1], label="variance")
    axes.plot(curve.choice, curve.bias, "-.", color=COLOURS[2], label="squared bias")
    axes.plot(curve.choice, risk, color=COLOURS[0], label="their sum")
    series(axes, curve.choice, curve.simulated, curve.mc_se, linestyle="", label="simulated")
    reference(axes, x=curve.choice[risk.idxmin()])
    axes.set_ylim(risk.min() / 20, risk.max() * 2)
    return axes


def trade_off(results: Results) -> Iterator[Block]:
    curves = results.table("trade-off")
    curves = curves[curves.cell == curves.cell[0]]
    yield heading("The bias-variance trade-off")
    yield paragraph(
        "Appendices E to G choose a penalty by balancing the two terms of the risk (D.1). We try "
        "this in the sequence model $Y_j = v_j^* + xi_j \\/ sqrt(n)$, where that risk is exact. A "
        "projection keeps the first $M$ coordinates. A roughness penalty $w sum j^(2 s_0) v_j^2$ "
        "shrinks them all. Every choice here is an oracle's: it uses the signal or its smoothness."
    )
    yield figure(
        "trade-off",
        [_trade_off_panel(*item) for item in curves.groupby("method", sort=False)],
        markup(
            "Prediction risk $n EE norm(tilde(v) - v^*)^2$ of one signal, with $abs(v_j^*)$ "
            "proportional to $j^(-s_0 - 1)$, $s_0 = #smoothness$ and $n = #size$. Points are Monte "
            "Carlo means with 95% intervals. The dashed line is the best choice shown.",
            smoothness=curves.smoothness.iloc[0],
            size=curves["size"].iloc[0],
        ),
    )


def _rates(method: str, results: Results) -> Iterator[Block]:
    risk = panel("n", "worst prediction risk", log="xy")
    choice = panel("n", f"best {_CHOICES[method]}", log="xy")
    cells = results.table("minimax-risk", method=method).groupby("smoothness")
    for index, (smoothness, cell) in enumerate(cells):
        n, label = cell["size"], f"s₀ = {smoothness:g}"
        series(risk, n, cell.simulated, cell.mc_se, index=index, linestyle="", label=label)
        series(choice, n, cell.choice, index=index, linestyle="", label=label)
        stated = (n / n.iloc[-1]) ** (1 / (2 * smoothness + 1))
        for axes, last in ((risk, cell.risk), (choice, cell.choice)):
            axes.plot(n, last.iloc[-1] * stated, color=BLACK, linewidth=0.5)
    yield figure(
        f"{method}-rates",
        [risk, choice],
        markup(
            "The best #method estimator for a Sobolev ball, at the worst signal for each $n$. "
            "Risks are Monte Carlo means with 95% intervals. Lines have the stated slope "
            "$1 \\/ (2 s_0 + 1)$, and pass through the exact value at the largest $n$.",
            method=method,
        ),
    )


def _slope_error(cell: pd.DataFrame) -> float:
    return abs(log_slope(cell["size"], cell.risk).value - 1 / (2 * cell.smoothness.iloc[0] + 1))


def exponents(results: Results) -> Iterator[Block]:
    risks = results.table("minimax-risk")
    rows = results.rows[results.rows.scenario.isin(risks.scenario)]
    cells = risks.drop_duplicates(["scenario", "cell"])
    yield heading("Measured exponents")
    lines = []
    for (claim, part), name in _EXPONENTS.items():
        found = rows[(rows.claim == claim) & (rows.part == part)].merge(
            cells[["scenario", "cell", "smoothness"]]
        )
        lines += [
            [name, row.smoothness, interval(row.value, row.lower, row.upper), row.target]
            for row in found.itertuples()
        ]
    yield table(
        lines,
        ["Exponent of", markup("$s_0$"), "Measured", "Stated"],
        "Least-squares slopes on logarithmic scales, with 95% intervals.",
    )
    sweeps = [cell for _, cell in risks.groupby(["method", "smoothness"])]
    yield paragraph(
        "The stated exponents are limits, and the intervals cover only the scatter about a line. "
        "Where few coordinates are kept, a constant in the risk still bends that line, so an "
        "interval can miss the limit. Over all $n$ from #first to #final, the slope of the exact "
        "risk is within #whole of the stated one. Over the last step it is within #last.",
        first=risks["size"].min(),
        final=risks["size"].max(),
        whole=max(map(_slope_error, sweeps)),
        last=max(_slope_error(cell.tail(2)) for cell in sweeps),
    )


def rule_of_thumb(results: Results) -> Iterator[Block]:
    ratio = results.where(claim="rate-G", part="rule-over-best").value
    yield paragraph(
        "Appendix G also reads a weight off the best cut-off, as $w = n \\/ g_(M^*)^2$. Its worst "
        "risk was #ratio times that of the best weight.",
        ratio=span(ratio.min(), ratio.max()),
    )


CHAPTER = Chapter(
    "Penalties and their rates",
    [trade_off, exponents, rule_of_thumb],
    order=50,
    figures={f"{method}-rates": partial(_rates, method) for method in _CHOICES},
)
