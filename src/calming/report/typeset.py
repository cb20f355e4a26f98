"""Hand blocks to Typst, which makes the PDF and the HTML from the same source."""

import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import matplotlib
import typst
from PIL import Image

from calming.report.blocks import Block
from calming.report.style import DPI, VERDICT_COLOURS, picture
from calming.report.web import ASSETS, stylesheet


class Document:
    """A folder with the template, the content as JSON, and the panels. Figures go to `figures`."""

    def __init__(self, blocks: Iterable[Block], folder: Path, figures: Path) -> None:
        self.folder, self.figures = folder, figures
        for path in (folder, figures):
            path.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ASSETS / "report.typ", folder / "report.typ")
        (folder / "report.css").write_text(stylesheet("report.css"), "utf-8")
        self._panels = 0
        self._markup: list[dict[str, Any]] = []
        blocks = list(blocks)
        self._kinds = {block.kind for block in blocks}
        headings = [block.fields for block in blocks if block.kind == "heading"]
        names = {h["label"]: h["name"] for h in headings if h["label"] and h["name"]}
        content = {"colours": VERDICT_COLOURS, "names": names, "blocks": blocks}
        (folder / "content.json").write_text(json.dumps(content, default=self._encode))

    def compile(self, format: Any, **options: Any) -> Any:
        """The bytes of "pdf" or "html", or those of each page as "png"."""
        try:
            return self._compile(format, **options)
        except typst.TypstError as error:
            raise ValueError("\n".join(self._faults()) or error.diagnostic) from error

    def has(self, kind: str) -> bool:
        return kind in self._kinds

    def excerpt(self, kind: str) -> bytes:
        """The blocks of one kind, as a PNG image that fits them."""
        return self.compile("png", ppi=DPI, sys_inputs={"excerpt": kind})

    def _compile(self, format: Any, **options: Any) -> Any:
        output, warnings = typst.compile_with_warnings(
            str(self.folder / "report.typ"),
            format=format,
            font_paths=[str(Path(matplotlib.get_data_path(), "fonts", "ttf"))],
            ignore_system_fonts=True,
            **options,
        )
        if lost := [warning.message for warning in warnings if "was ignored" in warning.message]:
            raise ValueError(f"the {format} would lack some content: {'; '.join(lost)}")
        return output

    def _faults(self) -> Iterator[str]:
        """Typst does not say which evaluated string is at fault, so try each alone."""
        compiler = typst.Compiler(str(self.folder / "report.typ"), ignore_system_fonts=True)
        for piece in {piece["source"]: piece for piece in self._markup}.values():
            alone = {"blocks": [piece | {"values": dict.fromkeys(piece["values"], "")}]}
            try:
                compiler.compile(format="html", sys_inputs={"only": json.dumps(alone)})
            except typst.TypstError as error:
                yield f"{error.message} in: {piece['source']}"

    def _encode(self, block: Block) -> dict[str, Any]:
        plain: dict[str, Any] = {"kind": block.kind} | block.fields
        if block.kind == "markup":
            self._markup.append(plain)
        if block.kind == "figure":
            pictures = [picture(axes) for axes in plain["panels"]]
            _save(_sheet(pictures), self.figures / f"{_file_name(plain['name'])}.png")
            plain["panels"] = list(map(self._panel, plain["panels"], pictures))
        return plain

    def _panel(self, axes: Any, image: Image.Image) -> dict[str, Any]:
        self._panels += 1
        _save(image, self.folder / (path := f"panel-{self._panels}.png"))
        alt = f"{axes.get_title('left')} {axes.get_ylabel()} against {axes.get_xlabel()}".strip()
        return {"path": path, "inches": image.width / DPI, "alt": alt}


def _file_name(name: str) -> str:
    return "".join(letter if letter.isalnum() or letter in "-." else "-" for letter in name)[:100]


def _sheet(pictures: list[Image.Image]) -> Image.Image:
    """Panels as one image, in lines as long as the page's."""
    places, (x, y), (width, height) = [], (0, 0), (0, 0)
    for image in pictures:
        if x and x + image.width > 8.5 * DPI:
            x, y = 0, height
        places.append((x, y))
        x += image.width
        width, height = max(width, x), max(height, y + image.height)
    sheet = Image.new("RGB", (width, height), "white")
    for image, place in zip(pictures, places, strict=True):
        sheet.paste(image, place)
    return sheet


def _save(image: Image.Image, path: Path) -> None:
    """With a palette, a plot takes a third of the space. Its lightest entry is made pure white."""
    small = image.quantize(128, Image.Quantize.FASTOCTREE)
    small.putpalette([255 if level > 250 else level for level in small.getpalette() or []])
    small.save(path)
