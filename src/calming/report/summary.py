"""Compact tables of a claim's rows, of which there may be hundreds."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import pandas as pd

from calming.report.blocks import Block, Inline, aside, badge, joined, link, strong, table
from calming.report.numbers import apart, count, exponent, interval, number, span
from calming.report.scoreboard import decide
from calming.report.sweeps import Sweep, but_n, fullest, place, sweeps

_MEASUREMENTS = 22
"""The most lines for which each measurement gets its own."""


def admissible(rows: pd.DataFrame) -> pd.Series:
    """The inequalities whose hypotheses are all known to be met."""
    met = rows.hypotheses.map(lambda hypotheses: all(h["met"] for h in hypotheses))
    return met.astype(bool) & (rows.verdict != "measured")


def first_form(rows: pd.DataFrame) -> pd.DataFrame:
    """The printed rows, or the corrected ones if there are no others."""
    printed = rows[rows.form == "printed"]
    return printed if len(printed) else rows


def worst(rows: pd.DataFrame) -> Any:
    """The row nearest to failing, or failing furthest: a refuted one if there is any.

    A bound of 0 or less gives no ratio to compare, and so comes after the others.
    """
    ranks = rows.assign(
        refuted=rows.verdict == "refuted", inside=admissible(rows), positive=rows.right > 0
    )
    keys = ["refuted", "inside", "positive", "max_ratio", "left"]
    return ranks.sort_values(keys, na_position="first", kind="stable").iloc[-1]


def sides(row: Any) -> str:
    return " against ".join(apart(row.left, row.right))


def scenario_link(scenario: str, cell: str = "") -> Block:
    return link(f"scenario-{scenario}", place(scenario, cell))


def _tightness(rows: pd.DataFrame) -> Inline:
    """The largest ratio, or for an identity the largest difference."""
    if rows.max_ratio.isna().all():
        return "–"
    if (rows.right <= 0).all():
        return f"excess {number(max((rows.left - rows.right).max(), 0), 2)}"
    return number(rows.max_ratio.max())


def _exponent(found: list[Sweep]) -> Inline:
    if not found:
        return "–"
    sweep = fullest(found)[0]
    value, lower, upper = map(exponent, sweep.slope)
    return f"{value}\u00a0[{lower},\u00a0{upper}] ", scenario_link(sweep.scenario)


def _part_cells(rows: pd.DataFrame) -> list[Inline]:
    if rows.empty:
        return ["", ""]
    verdict = decide(rows).verdict
    if (rows.verdict == "outside-hypotheses").all():
        return [badge("outside-hypotheses", "outside"), "–"]
    inside = rows[rows.verdict != "outside-hypotheses"]
    share = f" {(rows.verdict == verdict).sum()}/{len(inside)}"
    return [(badge(verdict), share), _tightness(rows[admissible(rows)])]


def parts_table(rows: pd.DataFrame) -> Block:
    """For each part and form: the verdict, in how many cells, and the tightness."""
    forms = [form for form in ("printed", "corrected") if (rows.form == form).any()]
    found = list(sweeps(rows))
    header = ["Part", *(name for form in forms for name in (form.capitalize(), "Ratio"))]
    lines = []
    for (part, misprint), group in rows.groupby(["part", "misprint"], sort=False):
        tightest = worst(group)
        line = [f"{part} (misprint)" if misprint else part]
        line += [cell for form in forms for cell in _part_cells(group[group.form == form])]
        line.append(scenario_link(tightest.scenario, tightest.cell))
        rate = _exponent([sweep for sweep in found if sweep.part == part and not misprint])
        lines.append(line + [rate] * bool(found))
    return table(lines, [*header, "Tightest at"] + ["Exponent of n"] * bool(found))


def _reach(rows: pd.DataFrame) -> str:
    """The cells of a scenario in which the hypotheses of some part are met."""
    cells = rows.assign(met=admissible(rows)).groupby("cell").agg({"met": "any", "n": "first"})
    inside, outside = cells.n[cells.met], cells.n[~cells.met]
    if outside.empty or inside.empty:
        return "always" if outside.empty else "never"
    if inside.min() > outside.max() > 0:
        return f"from n = {number(inside.min())}; not at {number(outside.max())}"
    return f"in {len(inside)} of {len(cells)} cells"


def _failures(rows: pd.DataFrame) -> str:
    """Of one scenario, whose parts share the fits of a cell."""
    cells = rows.groupby("cell")[["replicates", "failed_fits"]].max()
    return f"{cells.failed_fits.sum():,} of {cells.replicates.sum():,}"


def _marked(name: Inline, marks: dict[str, Any]) -> Inline:
    applying = ", ".join(mark for mark, applies in marks.items() if applies)
    return (name, f" ({applying})") if applying else name


def scenarios_table(rows: pd.DataFrame) -> Block:
    """For each scenario: where it meets the hypotheses, and how the bound fares on either side.

    One scenario that always meets them has no more to say than a line.
    """
    if rows.scenario.nunique() == 1 and admissible(first_form(rows)).all():
        cells = count(rows.cell.nunique(), "cell")
        where = scenario_link(rows.scenario.iloc[0])
        return aside(f"Checked in {cells} of ", where, f". Failed fits: {_failures(rows)}.")
    lines = []
    for scenario, both in rows.groupby("scenario", sort=False):
        group = first_form(both)
        inside = admissible(group)
        marks = {
            "corrected": group.form.iloc[0] == "corrected",
            "oracle": group.oracle.all(),
            "searched": (group.constants == "searched").all(),
        }
        ratios = _tightness(group[inside]), _tightness(group[~inside])
        name = _marked(scenario_link(scenario), marks)
        lines.append([name, _span(group.n[group.n > 0]), _reach(group), *ratios, _failures(both)])
    return table(
        lines, ["Scenario", "n", "Hypotheses met", "Ratio inside", "outside", "Failed fits"]
    )


def open_cells(rows: pd.DataFrame) -> Iterator[Block]:
    """Why some cells are inconclusive, and which."""
    reasons = []
    for reason, group in rows[rows.verdict == "inconclusive"].groupby("reason", sort=False):
        cells = count(group.groupby(["scenario", "cell"]).ngroups, "cell")
        scenarios = joined(map(scenario_link, group.scenario.unique()))
        reasons.append((f"In {cells} of ", scenarios, f", {reason}."))
    if reasons:
        yield aside(strong("Inconclusive."), " ", joined(reasons, " "))


def _by_hypothesis(rows: pd.DataFrame) -> pd.DataFrame:
    """Each hypothesis in each cell, at the upper end of its bracket."""
    records = [
        hypothesis | {"scenario": row.scenario, "cell": row.cell, "printed": row.form == "printed"}
        for row in rows.itertuples()
        for hypothesis in row.hypotheses
    ]
    keys = ["text", "scenario", "cell"]
    summaries = {"upper": "max", "limit": "min", "met": "all", "printed": "any"}
    frame = pd.DataFrame(records, columns=[*keys, *summaries])
    return frame.groupby(keys, sort=False).agg(summaries).reset_index()


def _span(values: pd.Series) -> str:
    return span(values.min(), values.max())


def hypotheses_line(rows: pd.DataFrame) -> Iterator[Block]:
    """A table of the hypotheses that fail somewhere, and a line for those that never do."""
    binding, slack = [], []
    for text, cells in _by_hypothesis(rows).groupby("text", sort=False):
        added = not cells.printed.any() and (rows.form == "printed").any()
        name = _marked(text, {"correction": added})
        if cells.met.all():
            nearest = cells.loc[(cells.upper - cells.limit).idxmax()]
            slack.append((name, f" [{number(nearest.upper)} against {number(nearest.limit)}]"))
        else:
            values = _span(cells.upper[cells.met]), _span(cells.upper[~cells.met])
            binding.append(
                [name, _span(cells.limit), *values, f"{cells.met.sum()} of {len(cells)}"]
            )
    if binding:
        yield table(binding, ["Hypothesis", "Limit", "Value where met", "where not", "Cells met"])
    if slack:
        yield aside(strong("Hypotheses always met."), " ", joined(slack, "; "), ".")


def measurements_table(rows: pd.DataFrame) -> Block:
    """Each measurement or, as far as their number requires, their range over n, cells or all."""
    rows = rows.assign(setting=rows.cell.map(but_n))
    keys = ["part", "form", "scenario", "setting", "cell"]
    while len(keys) > 2 and rows.groupby(keys).ngroups > _MEASUREMENTS:
        keys.pop()
    lines = []
    for _, group in rows.groupby("part", sort=False):
        for _, cells in group.groupby(keys[1:], sort=False):
            first = cells.iloc[0]
            if len(cells) == 1:
                where: Inline = scenario_link(first.scenario, first.cell)
                value = interval(first.value, first.lower, first.upper)
            else:
                setting = first.setting if "setting" in keys else ""
                scenarios = joined(scenario_link(name, setting) for name in cells.scenario.unique())
                where, value = (scenarios, f" ({len(cells)} cells)"), _span(cells.value)
            marks = {"corrected": first.form == "corrected", "oracle": cells.oracle.all()}
            lines.append([_marked(first.part, marks), where, value, _span(cells.target)])
    repeated = [line for previous, line in pairwise(lines) if line[0] == previous[0]]
    for line in repeated:
        line[0] = ""
    return table(lines, ["Measured", "On", "Value [95% interval], or range", "Stated"])


def rows_table(rows: pd.DataFrame) -> Block:
    """One line for each claim, part and form, over all its cells."""
    lines = []
    judged = rows[(rows.verdict != "measured") & ~rows.misprint]
    for (claim, part, form), group in judged.groupby(["claim", "part", "form"], sort=False):
        outside = (group.verdict == "outside-hypotheses").all()
        verdict = badge("outside-hypotheses", "outside") if outside else decide(group).shown()
        inside = admissible(group)
        ratios = _tightness(group[inside]), _tightness(group[~inside])
        rate = _exponent(list(sweeps(group)))
        lines.append([link(claim), part, form, verdict, _reach(group), *ratios, rate])
    header = ["Claim", "Part", "Form", "Verdict", "Hypotheses met", "Ratio inside", "outside"]
    return table(lines, [*header, "Exponent of n"])
