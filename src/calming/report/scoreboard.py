"""From a claim's many rows to one verdict for each form (see docs/verdicts.md)."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from calming.claims.findings import Verdict
from calming.report.blocks import Inline, badge
from calming.report.texts import ClaimText

Outcome = Literal["holds", "corrected", "refuted", "measured", "inconclusive"]
OUTCOMES: dict[Outcome, str] = {
    "holds": "held as printed",
    "corrected": "refuted as printed, held once corrected",
    "refuted": "refuted, no correction confirmed",
    "measured": "measured",
    "inconclusive": "inconclusive",
}


@dataclass(frozen=True)
class Decision:
    """`caveats` qualify the verdict, and `reason` says why it is inconclusive."""

    verdict: Verdict
    caveats: tuple[str, ...] = ()
    reason: str = ""

    def shown(self) -> Inline:
        return badge(self.verdict), f" ({'; '.join(self.caveats)})" if self.caveats else ""


def decide(rows: pd.DataFrame, kind: str = "result") -> Decision:
    """One refutation of any part decides. To hold, every part must hold in some cell."""
    refuted = rows[rows.verdict == "refuted"]
    if len(refuted):
        return Decision("refuted", ("on an oracle only",) * bool(refuted.oracle.all()))
    judged = rows[rows.verdict != "measured"]
    if kind != "result" and len(judged) < len(rows):
        return Decision("measured")
    if judged.empty:
        return Decision("inconclusive", reason="no inequality was checked")
    held = judged[judged.verdict == "holds"]
    if len(undecided := judged[~judged.part.isin(held.part)]):
        return Decision("inconclusive", reason=_why_open(undecided))
    plain = held[~held.oracle]
    caveats = {
        "searched constants": set(held.part[held.constants != "searched"]) != set(held.part),
        "on an oracle only": plain.empty,
        "in part on an oracle only": len(plain) and set(plain.part) != set(held.part),
        "a violation left open": (judged.violations[judged.verdict == "inconclusive"] > 0).any(),
    }
    return Decision("holds", tuple(caveat for caveat, applies in caveats.items() if applies))


def _why_open(rows: pd.DataFrame) -> str:
    inside = rows[rows.verdict == "inconclusive"]
    reason = inside.reason.mode()[0] if len(inside) else "no cell meets the hypotheses"
    return f"{', '.join(rows.part.unique())}: {reason}"


@dataclass(frozen=True)
class Standing:
    """A claim with its rows. `misprint` says that a literal reading of it was refuted."""

    claim: str
    text: ClaimText
    rows: pd.DataFrame
    printed: Decision
    corrected: Decision | None
    misprint: bool

    @property
    def outcome(self) -> Outcome:
        verdict = self.printed.verdict
        if verdict == "refuted" and self.corrected and self.corrected.verdict == "holds":
            return "corrected"
        return "inconclusive" if verdict == "outside-hypotheses" else verdict


def standing(claim: str, text: ClaimText, rows: pd.DataFrame) -> Standing:
    """Rows that take a misprint literally decide nothing."""
    meant = rows[~rows.misprint]
    printed, corrected = (meant[meant.form == form] for form in ("printed", "corrected"))
    checked = (corrected.verdict != "measured").any() or (len(corrected) and text.kind != "result")
    return Standing(
        claim,
        text,
        rows,
        # Where every printed row is a literal one, the correction is what the paper meant.
        decide(corrected if printed.empty and rows.misprint.any() else printed, text.kind),
        decide(corrected, text.kind) if checked else None,
        bool((rows.misprint & (rows.verdict == "refuted")).any()),
    )


def standings(rows: pd.DataFrame, texts: dict[str, ClaimText]) -> list[Standing]:
    """The claims that have rows, in the order of `texts`."""
    by_claim = dict(list(rows.groupby("claim")))
    if missing := by_claim.keys() - texts.keys():
        raise ValueError(f"no entry in report/text for {', '.join(sorted(missing))}")
    return [standing(name, texts[name], by_claim[name]) for name in texts if name in by_claim]
