"""Fit a formula to a file: what the command line and the workflow's own models share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from calming.inference.fitting import fit
from calming.inference.formula import parse
from calming.inference.notes import unannounced
from calming.inference.result import Fit
from calming.inference.table import Layout, read_for


def fit_file(
    path: Path,
    formula: str,
    start: Mapping[str, float],
    layout: Layout | None = None,
    *,
    response: str | None = None,
    sigma: float | str | None = None,
    **keywords: Any,
) -> Fit:
    """`calming.fit` on a file. The reader's notes join the fit's, and none is a warning."""
    model = parse(formula)
    if model.left is None:
        label = response or "y"
        model = parse(f"{label if '(' in label else f'`{label}`'} ~ {model.text}")
    elif response not in (None, model.response_text):
        raise ValueError("The formula names the response already; leave out `response`.")
    table = read_for(model, start, path, layout, also=[sigma] if isinstance(sigma, str) else [])
    with unannounced():
        fitted = fit(model.text, table.data, start, sigma=sigma, **keywords)
    return Fit(fitted.optimum, fitted.message, (*table.notes, *fitted.notes))
