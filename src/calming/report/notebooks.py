"""Execute a jupytext notebook, and make a page of it whose mathematics reads offline."""

import os
import re
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jupytext
import nbformat
from jinja2 import pass_context
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from math_core import LatexToMathML
from nbclient import NotebookClient
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from pygments.formatters import HtmlFormatter

from calming.report.web import stylesheet
from calming.study.storage import atomic

_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title><style>{style}</style></head>
<body><main><p class="aside"><a href="../report.html">Back to the report</a></p>{body}</main></body>
</html>
"""


class _MathRenderer(IPythonRenderer):
    """LaTeX as MathML. A macro that cannot be converted is an error."""

    _convert = LatexToMathML(allow_unreliable_rendering=True).convert_with_local_state

    def inline_math(self, body: str) -> str:
        return self._convert(body, displaystyle=False)

    def block_math(self, body: str) -> str:
        return self._convert(body, displaystyle=True)

    def latex_environment(self, name: str, body: str) -> str:
        return self.block_math(rf"\begin{{{name}}}{body}\end{{{name}}}")


class _Exporter(HTMLExporter):
    @pass_context
    def markdown2html(self, context: Any, source: str) -> str:
        renderer = _MathRenderer(escape=False, exclude_anchor_links=True)
        return MarkdownWithMath(renderer=renderer).render(source)


def _run(notebook: nbformat.NotebookNode) -> None:
    """Run in an empty folder, on this interpreter whatever kernels the user has installed."""
    with TemporaryDirectory() as folder:
        kernel = AsyncKernelManager(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            transport="ipc",
            ip=str(Path(folder, "kernel")),
        )
        client = NotebookClient(
            notebook, kernel, startup_timeout=600, record_timing=False, coalesce_streams=True
        )
        inline = {"IPYTHONDIR": folder, "MPLBACKEND": "module://matplotlib_inline.backend_inline"}
        client.execute(cwd=folder, env=os.environ | inline, cleanup_kc=True)


def page(notebook: nbformat.NotebookNode, name: str) -> str:
    """Its title is the heading that the notebook opens with, or else `name`."""
    opening = re.match(r"# (.+)", notebook.cells[0].source)
    title = opening[1] if opening else name
    exporter = _Exporter(
        template_name="basic", exclude_input_prompt=True, exclude_output_prompt=True
    )
    body, _ = exporter.from_notebook_node(notebook)
    style = stylesheet("report.css", "notebook.css", mathematics="<math" in body)
    style += HtmlFormatter().get_style_defs(".highlight")
    return _PAGE.format(title=escape(title), style=style, body=body)


def execute(script: Path, html: Path) -> None:
    """Run a percent script. Write its page to `html`, and the executed .ipynb beside that."""
    notebook = jupytext.read(script)
    _run(notebook)
    outputs = {
        html.with_suffix(".ipynb"): nbformat.writes(notebook),
        html: page(notebook, script.stem),
    }
    for path, text in outputs.items():
        with atomic(path) as file:
            file.write(text.encode())
