"""What the report says about each claim and erratum, from text/*.toml.

All strings but titles and sources are Typst markup. None holds a computed figure.
"""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

FOLDER = Path(__file__).with_name("text")
SECTIONS = {
    "2": "Section 2: maximum likelihood",
    "3": "Section 3: nuisance parameters",
    "4": "Section 4: calmed regression",
    "networks": "Section 4: calmed networks",
    "A": "Appendix A: perturbed optimisation",
    "B": "Appendix B: block matrices",
    "C": "Appendix C: smoothness of regression",
    "E-G": "Appendices E–G: penalties and rates",
}


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ClaimText(_Entry):
    """`reason` says why a claim stays inconclusive. An `expansion` needs a negative control."""

    title: str
    source: str
    section: Literal["2", "3", "4", "networks", "A", "B", "C", "E-G"]
    kind: Literal["result", "assumption", "asymptotic"] = "result"
    hypotheses: str = ""
    statement: str
    correction: str = ""
    note: str = ""
    reason: str = ""
    figure: str | list[str] = "bound"
    expansion: bool = False

    @property
    def figures(self) -> list[str]:
        return [self.figure] if isinstance(self.figure, str) else self.figure


class Citation(_Entry):
    """The rows that show an erratum. Without a `form`, both forms are shown."""

    claim: str
    scenario: str
    part: str
    cell: str | None = None
    form: Literal["printed", "corrected"] | None = None


class Erratum(_Entry):
    """`instead` is one sentence for the first page, shown if the run reproduces the fault."""

    kind: Literal["false", "misprint", "gap", "condition", "withdrawn"]
    title: str
    claims: list[str] = []
    printed: str = ""
    counterexample: str = ""
    correction: str = ""
    proof: str = ""
    instead: str = ""
    note: str = ""
    evidence: list[Citation] = []


class Texts(_Entry):
    claims: dict[str, ClaimText] = {}
    errata: dict[str, Erratum] = {}


def read_texts(files: Iterable[Path] | None = None) -> Texts:
    """Claims in the order of the paper, and errata by number."""
    claims: dict[str, ClaimText] = {}
    errata: dict[str, Erratum] = {}
    for file in sorted(FOLDER.glob("*.toml")) if files is None else files:
        texts = Texts(**tomllib.loads(file.read_text("utf-8")))
        if twice := (texts.claims.keys() & claims) | (texts.errata.keys() & errata):
            raise ValueError(f"{file.name} repeats {', '.join(sorted(twice))}")
        claims |= texts.claims
        errata |= texts.errata
    return Texts(
        claims=dict(sorted(claims.items(), key=lambda item: _position(*item))),
        errata=dict(sorted(errata.items(), key=lambda item: _by_number(item[0]))),
    )


def _position(claim: str, text: ClaimText) -> tuple[int, int, list[Any]]:
    """Within a section, assumptions come first and asymptotic statements last."""
    kind = ("assumption", "result", "asymptotic").index(text.kind)
    return list(SECTIONS).index(text.section), kind, _by_number(claim.partition("-")[2])


def _by_number(name: str) -> list[Any]:
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
