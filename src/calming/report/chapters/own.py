"""The user's own models: the fit, its diagnosis, and the theorems of Section 4 checked on it."""

from collections.abc import Iterator
from contextlib import suppress

import pandas as pd

from calming.report import plots
from calming.report.blocks import Block, aside, code, figure, heading, paragraph, plain, table
from calming.report.chapters import Chapter
from calming.report.numbers import percent
from calming.report.results import Absent, Results
from calming.report.style import BLACK, BLUE, GREY, SKY, panel, reference
from calming.report.summary import hypotheses_line, measurements_table, rows_table

_HEADERS = {
    "summary": {
        "parameter": "Parameter",
        "estimate": "Estimate",
        "stderr": "Standard error",
        "lower": "Lower",
        "upper": "Upper",
    },
    "diagnosis": {
        "method": "Interval",
        "parameter": "Parameter",
        "coverage": "Coverage",
        "mc_se": "±",
        "too_low": "Too low",
        "too_high": "Too high",
        "failed": "Failed",
        "trusted": "Trusted",
    },
}
_SMOOTHERS = {
    "identity": "There is no smoother, so the estimate is that of least squares.",
    "tangent": "The smoother is the tangent space at the truth, which is an oracle's. It makes "
    "the Wilks expansion exact, so those rows test nothing.",
}


def _shown(results: Results, name: str, part: str) -> Iterator[Block]:
    texts = results.table("own-text", scenario=name, part=part)
    title, *lines = texts.text[texts.role != "note"]
    yield plain(code(title) if part == "summary" else f"{title}.")
    yield plain(" ".join(lines))
    with suppress(Absent):
        cells = results.table(f"own-{part}", scenario=name)
        yield table(cells[list(_HEADERS[part])], list(_HEADERS[part].values()))
    yield from map(plain, texts.text[texts.role == "note"])


def _data(name: str, points: pd.DataFrame) -> Block:
    first = points.iloc[0]
    curve = panel(first.predictor, first.response, title="Data and fit")
    band = f"{percent(first.level, 0)} band"
    curve.fill_between(points.x, points.lower, points.upper, color=SKY, alpha=0.4, lw=0, label=band)
    curve.plot(points.x, points.estimate, color=BLUE, label="fit")
    curve.plot(points.x, points.y, "o", color=BLACK, markersize=2, label="data")
    residuals = panel(first.predictor, "standardised residual", title="Residuals")
    residuals.plot(points.x, points.residual, "o", color=BLACK, markersize=2)
    reference(residuals, y=0, color=GREY)
    caption = f"The fit at {len(points):,} rows of the file, with a pointwise band for the mean."
    return figure(f"own-{name}-fit", [curve, residuals], caption)


def _theorems(name: str, rows: pd.DataFrame, smoother: str) -> Iterator[Block]:
    yield paragraph(
        "The fitted model plays the truth, and its design is repeated to reach each $n$. The "
        "constants come from a search, so a bound can hold here but cannot be refuted. The "
        "hypotheses ask for far more data than good intervals need: for those, go by the "
        "simulation above. #smoother",
        smoother=_SMOOTHERS.get(smoother, ""),
    )
    yield rows_table(rows)
    corrected = rows[(rows.form == "corrected") & (rows.verdict != "measured")]
    yield from hypotheses_line(corrected)
    fits = rows.groupby("n", sort=True)[["failed_fits", "replicates"]].max()
    counts = (f"{f:,} of {total:,} at n = {n:,}" for n, f, total in fits.itertuples())
    yield aside(f"Failed fits: {'; '.join(counts)}.")
    panels = []
    for draw in (plots.bound, plots.rate):
        with suppress(Absent):
            panels.append(draw(corrected[corrected.claim == "thm-4.1"]))
    if panels:
        caption = "The remainder of the Fisher expansion against its corrected bound, and in n."
        yield figure(f"own-{name}-expansion", panels, caption)
    if len(measured := rows[rows.verdict == "measured"]):
        yield measurements_table(measured)


def models(results: Results) -> Iterator[Block]:
    for model in results.table("own-model").itertuples():
        name = model.scenario
        yield heading(name, label=f"own-{name}")
        yield plain(results.scenarios[name].description)
        yield from _shown(results, name, "summary")
        yield _data(name, results.table("own-points", scenario=name))
        yield heading("Can the intervals be trusted?", 3)
        yield from _shown(results, name, "diagnosis")
        yield heading("The theorems, for this model", 3)
        rows = results.rows[results.rows.scenario == name]
        if len(rows):
            yield from _theorems(name, rows, results.scenarios[name].settings["smoother"])
        else:
            reason = model.obstacle or "this run did not ask for them"
            yield plain(f"Theorems 4.1 to 4.3 are not checked, as {reason}.")


CHAPTER = Chapter("Your own models", [models], order=90)
