"""Compact tables of a claim's rows, of which there may be hundreds."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from calming.report.blocks import Block, Inline, aside, badge, joined, link, strong, table
from calming.report.numbers import apart, count, interval, number, span
from calming.report.scoreboard import decide
from calming.report.sweeps import Sweep, fullest, place, sweeps

_MEASUREMENTS = 14
"""The most lines for which each measurement gets its own."""


def admissible(rows: pd.DataFrame) -> pd.Series:
    """The inequalities whose hypotheses are all known to be met."""
    met = rows.hypotheses.map(lambda hypotheses: all(h["met"] for h in hypotheses))
    return met.astype(bool) & (rows.verdict != "measured")


def worst(rows: pd.DataFrame) -> Any:
    """The row nearest to failing, or failing furthest: a refuted one if there is any."""
    ranks = rows.assign(refuted=rows.verdict == "refuted", inside=admissible(rows))
    keys = ["refuted", "inside", "max_ratio", "left"]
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


def _exponent(found: list[Sweep]) -> str:
    if not found:
        return "–"
    value, lower, upper = (round(end, 2) + 0.0 for end in fullest(found)[0].slope)
    return f"{value:.2f} [{lower:.2f}, {upper:.2f}]".replace("-", "−")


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
    """The cells of a scenario in which the hypotheses of every part are met."""
    cells = rows.assign(met=admissible(rows)).groupby("cell").agg({"met": "all", "n": "first"})
    inside, outside = cells.n[cells.met], cells.n[~cells.met]
    if outside.empty or inside.empty:
        return (
            "always"
            if outside.empty
            else "never for all parts"
            if admissible(rows).any()
            else "never"
        )
    if inside.min() > outside.max():
        return f"from n = {number(inside.min())}; not at {number(outside.max())}"
    return f"in {len(inside)} of {len(cells)} cells"


def scenarios_table(rows: pd.DataFrame) -> Block:
    """For each scenario: where it meets the hypotheses, and how the bound fares on either side."""
    lines = []
    for scenario, group in rows.groupby("scenario", sort=False):
        inside, sizes = admissible(group), group.n[group.n > 0]
        cells = group.groupby("cell")[["replicates", "failed_fits"]].max()
        marks = {"oracle": group.oracle.all(), "searched": (group.constants == "searched").all()}
        marked = ", ".join(mark for mark, applies in marks.items() if applies)
        lines.append(
            [
                (scenario_link(scenario), f" ({marked})" if marked else ""),
                span(sizes.min(), sizes.max()) if len(sizes) else "–",
                _reach(group),
                _tightness(group[inside]),
                _tightness(group[~inside]),
                f"{cells.failed_fits.sum():,} of {cells.replicates.sum():,}",
            ]
        )
    form = rows.form.iloc[0].capitalize()
    header = [f"{form} form on", "n", "Hypotheses met", "Ratio inside", "outside", "Failed fits"]
    return table(lines, header)


def hypotheses_line(rows: pd.DataFrame) -> Iterator[Block]:
    """The range of each hypothesis's left side, at the upper end of its bracket."""
    seen: dict[str, dict[tuple[str, str], Any]] = defaultdict(dict)
    for scenario, cell, hypotheses in zip(rows.scenario, rows.cell, rows.hypotheses, strict=True):
        for hypothesis in hypotheses:
            other = seen[hypothesis["text"]].get((scenario, cell), hypothesis)
            seen[hypothesis["text"]][scenario, cell] = max(
                other, hypothesis, key=lambda h: h["upper"]
            )
    items = []
    for text, by_cell in seen.items():
        values, limits = ([h[key] for h in by_cell.values()] for key in ("upper", "limit"))
        met = sum(h["met"] for h in by_cell.values())
        found = f"{span(min(values), max(values))} against {span(min(limits), max(limits))}"
        items.append(f"{text}: {found}, met in {met} of {count(len(by_cell), 'cell')}")
    if items:
        yield aside(strong("Hypotheses computed."), " ", joined(items, ". "), ".")


def measurements_table(rows: pd.DataFrame) -> Block:
    """Each measurement, or if they are many their range by scenario, or over all scenarios."""
    keys = ["part", "form", "scenario", "cell"]
    while len(keys) > 2 and rows.groupby(keys).ngroups > _MEASUREMENTS:
        keys.pop()
    lines = []
    for _, group in rows.groupby(keys[0], sort=False):
        for _, cells in group.groupby(keys[1:], sort=False):
            first = cells.iloc[0]
            if len(cells) == 1:
                where: Inline = scenario_link(first.scenario, first.cell)
                value = interval(first.value, first.lower, first.upper)
            else:
                scenarios = joined(map(scenario_link, cells.scenario.unique()))
                where = scenarios, f" ({len(cells)} cells)"
                value = span(cells.value.min(), cells.value.max())
            marks = {"corrected": first.form == "corrected", "oracle": cells.oracle.all()}
            name = ", ".join([first.part, *(mark for mark, applies in marks.items() if applies)])
            lines.append([name, where, value, span(cells.target.min(), cells.target.max())])
    return table(lines, ["Measured", "On", "Value [95% interval]", "Stated"])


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
