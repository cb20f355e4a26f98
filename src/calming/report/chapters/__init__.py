"""Chapters that go beyond the verdicts. Each module here that defines `CHAPTER` adds one."""

import logging
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module

from calming.report.blocks import Block, Inline, heading
from calming.report.results import Absent, Results

Section = Callable[[Results], Iterable[Block]]


@dataclass(frozen=True)
class Chapter:
    """A section that asks for an absent table is left out, as is a chapter with none left.

    `figures` are sections by name, for a claim's `figure` in text/*.toml. `advice` yields
    sentences for "What to use" on the first page.
    """

    title: str
    sections: Sequence[Section] = ()
    order: int = 50
    figures: Mapping[str, Section] = field(default_factory=dict)
    advice: Callable[[Results], Iterable[Inline]] = lambda results: ()

    def blocks(self, results: Results, label: str) -> list[Block]:
        body = [block for section in self.sections for block in available(section, results)]
        return [heading(self.title, 1, label), *body] if body else []


def available(section: Callable[[Results], Iterable[Inline]], results: Results) -> list[Inline]:
    """All that a section yields, or nothing if the study lacks what it asks for."""
    try:
        return list(section(results))
    except Absent as absent:
        logging.getLogger(__name__).info("Left out of the report for want of %s", absent)
        return []


def chapters(names: Iterable[str] | None = None) -> dict[str, Chapter]:
    """The chapters in order, by the name of their module, which is also their label."""
    names = (module.name for module in pkgutil.iter_modules(__path__)) if names is None else names
    modules = {name: import_module(f"{__name__}.{name}") for name in names}
    found = {name: m.CHAPTER for name, m in modules.items() if hasattr(m, "CHAPTER")}
    return dict(sorted(found.items(), key=lambda item: item[1].order))
