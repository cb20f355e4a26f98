"""Results that read well in a terminal and in a notebook."""

import html
import textwrap
from abc import ABC, abstractmethod
from typing import NamedTuple

import pandas as pd


class Display(NamedTuple):
    """A title, lines of text, a table of strings, and closing notes."""

    title: str
    lines: list[str]
    table: pd.DataFrame
    notes: list[str]


class Shown(ABC):
    @abstractmethod
    def display(self) -> Display: ...

    def __repr__(self) -> str:
        title, lines, table, notes = self.display()
        blocks = [
            "\n".join([title, *(textwrap.fill(line, 88) for line in lines)]),
            *([] if table.empty else [table.to_string(index_names=False)]),
            *(textwrap.fill(note, 88) for note in notes),
        ]
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        title, lines, table, notes = self.display()
        heading = "<br>".join([f"<strong>{html.escape(title)}</strong>", *map(html.escape, lines)])
        body = "" if table.empty else table.to_html(border=0, index_names=False)
        closing = "".join(f"<p>{html.escape(note)}</p>" for note in notes)
        # The classes keep a notebook from reading dollar signs in a user's names as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>{body}{closing}</div>'
