import sys

import nbformat
import pytest
from bs4 import BeautifulSoup
from math_core import LatexError
from nbclient.exceptions import CellExecutionError

from calming.report.notebooks import execute, page


def test_a_notebook_runs_elsewhere_and_reads_offline(tmp_path):
    script = tmp_path / "my notebooks" / "demo.py"
    script.parent.mkdir()
    script.write_text(
        "# %% [markdown]\n# Inline $a < \\tau_3$ and\n#\n# $$\\frac{9}{8}$$\n\n"
        "# %%\nimport sys\nopen('scratch', 'w').close()\nprint(sys.prefix, '<b>', 6 * 7)\n"
    )
    execute(script, tmp_path / "out" / "demo.html")
    html = BeautifulSoup((tmp_path / "out" / "demo.html").read_text("utf-8"), "html.parser")
    assert [math.get_text() for math in html.find_all("math")] == ["a<τ3", "98"]
    assert f"{sys.prefix} <b> 42" in html.main.get_text()
    assert not html.find(["script", "link"])
    assert nbformat.read(tmp_path / "out" / "demo.ipynb", 4).cells[1].outputs
    assert list(script.parent.iterdir()) == [script]


def test_a_failing_cell_leaves_no_page(tmp_path):
    (script := tmp_path / "broken.py").write_text("# %%\n1 / 0\n")
    with pytest.raises(CellExecutionError, match="ZeroDivisionError"):
        execute(script, tmp_path / "broken.html")
    assert list(tmp_path.iterdir()) == [script]


def test_an_unknown_macro_is_an_error():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(r"$\nosuch$")])
    with pytest.raises(LatexError, match="nosuch"):
        page(notebook, "title")
