"""How verdicts are reached, what was run, and on what."""

import re
from collections.abc import Iterator, Mapping
from html import unescape
from pathlib import Path
from typing import Any

from calming.claims.verdicts import FAMILY_LEVEL, HOLDING_ERRORS, REFUTING_ERRORS, SOLVER_SHARE
from calming.report.blocks import (
    Block,
    Inline,
    anchor,
    badge,
    bullets,
    file_link,
    heading,
    joined,
    markup,
    paragraph,
    table,
)
from calming.report.numbers import percent
from calming.report.results import Results
from calming.report.sweeps import FITTED_SIZES

_MEANINGS = {
    "holds": "The hypotheses were computed and are met, and no violation was seen.",
    "refuted": "The hypotheses are met, and a violation exceeds numerical and Monte Carlo error.",
    "outside-hypotheses": "A hypothesis fails. The ratio still shows how far the result reaches.",
    "inconclusive": "Monte Carlo error, solver error, failed fits or a bracket leave it open.",
    "measured": "An assumption or an asymptotic statement, which no finite run can violate.",
}


def reading_guide() -> Iterator[Block]:
    yield paragraph(
        "*Notation.* The log-likelihood $L$ is its mean $f$ plus the linear term $A^top v$, where "
        "$A$ is the score. $f$ peaks at $v^*$, with information $F = -nabla^2 f(v^*)$, and $L$ "
        "peaks at $tilde(v)$. The error is $u = tilde(v) - v^*$ and its leading term $s = F^(-1) "
        "A$, of size $a = norm(D s)$ in a metric $D^2 <= kappa^2 F$. The _Fisher expansion_ "
        "bounds $u - s$, and the _Wilks expansion_ bounds $Lambda = 2 L(tilde(v)) - 2 L(v^*) - "
        "A^top F^(-1) A$. Both rest on $omega$ or $tau_3$, which say how far $f$ is from a "
        "quadratic near $v^*$, and hold on the event $Omega(x)$ that the score is not large, of "
        "probability at least $1 - 3 e^(-x)$."
    )
    yield paragraph(
        "*Tables.* A _scenario_ is a model with a sweep of settings, each of them a _cell_. "
        "Hypotheses are computed in every cell, and square brackets give their closest value "
        "against its limit. A claim's main table has a line for each of its parts. Beside a "
        "verdict, 3/12 says that it was reached in 3 of the 12 cells not outside the hypotheses. "
        "_Ratio_ is the largest left side over right side inside the hypotheses: near 1 the bound "
        "is tight, and near 0 loose. An identity shows its largest _excess_ instead. _Exponent of "
        "n_ is the slope of the logarithm of the mean left side on $log n$, with a 95% interval, "
        "over the #sizes largest $n$ of the sweep with the most replicates. The next table shows, "
        "for each scenario, where its sweep leaves the hypotheses, and the largest ratio of any "
        "printed part on either side of that line. Its _failed fits_ include samples with no "
        "finite maximiser.",
        sizes=FITTED_SIZES,
    )
    yield paragraph(
        "*Figures* show a sample of each cell's cases, its worst among them. A bound of 0 cannot "
        "be drawn on their logarithmic axes."
    )


def method_chapter() -> Iterator[Block]:
    yield heading("How verdicts are reached", 1, "method")
    yield table([(badge(k), v) for k, v in _MEANINGS.items()], ["Verdict", "On one cell"])
    points = (
        "*Suprema are bracketed.* For a constant such as $tau_3$ or $omega$, a search gives a "
        "lower end and an analytic argument an upper one. To hold, a row needs its hypotheses at "
        "the upper end and its inequality at the lower; to be refuted, both at the upper. With "
        "_searched constants_ alone, a row may hold but is never refuted.",
        "*Only a statement's own hypotheses gate it,* not what its proof derives. An _oracle_ is "
        "an estimator that uses the unknown truth; verdicts that rest on one say so.",
        "*Pathwise bounds* are checked on every replicate in $Omega(x)$. Solver error must stay "
        "below #share of the remainder measured, and a sample of replicates is refitted from "
        "other starts.",
        "*Risks and probabilities* are refuted beyond #refuting standard errors, which keeps the "
        "chance of any false refutation in a study below #level. They hold if they are #holding "
        "standard errors inside the bound.",
        "*A failed fit* is counted and shown, never dropped or redrawn. Inside $Omega(x)$ it keeps "
        "its row from holding.",
        "*A loose bound cannot catch a bug.* So each expansion also shows its tightness and its "
        "rate in $n$, and has a test in which a wrong sign, a dropped term or a shrunk constant "
        "must fail.",
    )
    values = {
        "share": percent(SOLVER_SHARE, 0),
        "refuting": REFUTING_ERRORS,
        "holding": HOLDING_ERRORS,
        "level": FAMILY_LEVEL,
    }
    yield bullets(markup(point, **values) for point in points)


def scenarios_chapter(results: Results) -> Iterator[Block]:
    yield heading("Scenarios", 1, "scenarios")
    lines = []
    for result in results.files:
        scenario = result.scenario
        name = anchor(f"scenario-{scenario.name}", scenario.name)
        replicates = len(scenario.tiles) * scenario.tile or "–"
        lines.append(
            [name, scenario.description, len(scenario.sweep), replicates, result.evidence.fits]
        )
    header = ["Scenario", "Description", "Cells", "Replicates in each", "Fits"]
    caption = "Without replicates, a scenario enumerates its outcomes or searches for the worst."
    yield table(lines, header, caption)


def _notebook(path: Path, folder: Path) -> Inline:
    title = re.findall(r"<title>(.*?)</title>", path.read_text("utf-8"))[0]
    page = path.resolve().relative_to(folder.resolve())
    source = page.with_suffix(".ipynb")
    return (
        file_link(page.as_posix(), unescape(title)),
        " (",
        file_link(source.as_posix(), source.name),
        ")",
    )


def notebooks_chapter(notebooks: list[Path], folder: Path) -> Iterator[Block]:
    if notebooks:
        yield heading("Notebooks", 1, "notebooks")
        yield paragraph("This run executed each of these. They lie beside the report.")
        yield bullets(_notebook(path, folder) for path in sorted(notebooks))


def provenance_chapter(results: Results, study: Mapping[str, Any]) -> Iterator[Block]:
    def distinct(values: Any) -> Inline:
        return joined(sorted(set(filter(None, values)))) or "–"

    records = [result.provenance for result in results.files]
    versions = (f"{name} {v}" for record in records for name, v in record["versions"].items())
    lines = [
        ("Preset", study["preset"]),
        ("Seed", str(study["seed"])),
        ("Claims asked for", joined(study["claims"]) or "all"),
        ("Scenarios asked for", joined(study["scenarios"]) or "all"),
        ("Fits", results.fits),
        ("Rows", len(results.rows)),
        *(
            (key.capitalize(), distinct(r[key] for r in records))
            for key in ("commit", "device", "machine")
        ),
        ("Versions", distinct(versions)),
    ]
    for stage in ("generate", "fit", "evaluate"):
        if seconds := sum(result.seconds.get(stage, 0.0) for result in results.files):
            lines.append((f"Seconds to {stage}", seconds))
    yield heading("Provenance", 1, "provenance")
    yield table(lines, ["Item", "This run"])
