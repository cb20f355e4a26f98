"""What a document is made of. Blocks are plain data, which assets/report.typ lays out.

A string is always text. Only the source of `markup` is read as Typst.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from calming.report.numbers import number

Inline = Any
"""A string, a number, a `markup`, `link` or `badge`, or a tuple of these."""


@dataclass(frozen=True)
class Block:
    """An element of the document: `kind` names its function in the template."""

    kind: str
    fields: dict[str, Any]


PAGE_BREAK = Block("page", {})
CONTENTS = Block("contents", {})


def inline(content: Inline) -> Any:
    if isinstance(content, Block):
        return content
    if isinstance(content, tuple | list):
        return [inline(part) for part in content]
    if isinstance(content, bool):
        return "yes" if content else "no"
    if isinstance(content, Real):
        return number(content)  # type: ignore[arg-type]
    return "–" if content is None else str(content)


def markup(source: str, /, **values: Inline) -> Block:
    """Our own Typst markup, with mathematics between dollars. `#name` shows a value as text.

    The source must be a literal: pass every number, and all that a user wrote, as a value.
    `#see("thm-2.4")` links to a claim, an erratum or a heading's label.
    """
    symbols = re.findall(r"(?<![#a-zA-Z.\"])[a-zA-Z]{2,}", " ".join(source.split("$")[1::2]))
    if hidden := sorted(values.keys() & symbols):
        raise ValueError(
            f"the value {hidden[0]!r} would replace the symbol of that name in {source!r}"
        )
    return Block("markup", {"source": source, "values": {k: inline(v) for k, v in values.items()}})


def link(target: str, text: Inline = None) -> Block:
    """A link to a label, or just its text where this study has no such label."""
    return Block("link", {"target": target, "body": inline(target if text is None else text)})


def anchor(label: str, text: Inline) -> Block:
    """Text that links can point to."""
    return Block("anchor", {"label": label, "body": inline(text)})


def file_link(path: str, text: Inline) -> Block:
    """A link to a file, by its path from the report's folder."""
    return Block("file", {"path": path, "body": inline(text)})


def badge(verdict: str, text: Inline = None) -> Block:
    """A verdict in its colour, which is never all that tells it from the others."""
    return Block("badge", {"verdict": verdict, "body": inline(verdict if text is None else text)})


def strong(content: Inline) -> Block:
    return markup("*#content*", content=content)


def code(text: str) -> Block:
    return Block("code", {"text": text})


def joined(parts: Iterable[Inline], separator: str = ", ") -> list[Inline]:
    return [piece for part in parts for piece in (separator, part)][1:]


def heading(title: Inline, level: int = 2, label: str | None = None, name: str = "") -> Block:
    """Level 1 is a chapter's title, and levels 1 and 2 are in the contents.

    `#see(label)` shows the heading's short `name`, or else its title.
    """
    name = name or (f"“{title}”" if isinstance(title, str) else "")
    return Block("heading", {"body": inline(title), "level": level, "label": label, "name": name})


def paragraph(source: str, /, **values: Inline) -> Block:
    """One or more paragraphs of `markup`."""
    return plain(markup(source, **values))


def plain(*content: Inline) -> Block:
    """A paragraph of text, numbers and links, with no markup of its own."""
    return Block("paragraph", {"body": inline(content)})


def aside(*content: Inline) -> Block:
    """A paragraph in small print."""
    return Block("aside", {"body": inline(content)})


def bullets(items: Iterable[Inline]) -> Block:
    return Block("bullets", {"items": [inline(item) for item in items]})


def box(*blocks: Block, tone: str = "plain") -> Block:
    """Blocks set apart, in the colour of the verdict `tone` if there is one."""
    return Block("box", {"blocks": blocks, "tone": tone})


def lead_in(*blocks: Block) -> Block:
    """Blocks that stay on one page with what follows them."""
    return Block("lead-in", {"blocks": blocks})


def table(
    rows: pd.DataFrame | Iterable[Sequence[Inline]],
    header: Sequence[Inline] | None = None,
    caption: Inline = None,
) -> Block:
    """A table of inline cells. A DataFrame brings its own header, and its index is not shown."""
    if isinstance(rows, pd.DataFrame):
        header, rows = header or list(rows.columns), rows.itertuples(index=False, name=None)
    cells = [[inline(cell) for cell in row] for row in rows]
    if header is None or any(len(row) != len(header) for row in cells):
        raise ValueError("a table needs a header with one entry for each column")
    caption = None if caption is None else inline(caption)
    return Block("table", {"header": inline(list(header)), "rows": cells, "caption": caption})


def figure(name: str, panels: Axes | Sequence[Axes], caption: Inline) -> Block:
    """Panels from `style.panel`, two to a line and one on a phone. Saved as figures/`name`.png."""
    panels = [panels] if isinstance(panels, Axes) else list(panels)
    return Block("figure", {"name": name, "panels": panels, "caption": inline(caption)})
