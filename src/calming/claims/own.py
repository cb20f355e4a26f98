"""The fit of a user's own model and its diagnosis, as tables for its chapter."""

from collections.abc import Iterator

import numpy as np

from calming.claims.findings import Finding, Table
from calming.claims.registry import claim
from calming.experiments.base import Run
from calming.experiments.own import OwnFit
from calming.inference.display import Shown

_MOST_POINTS = 1000


def _shown(part: str, result: Shown) -> Iterator[Table]:
    """The lines, cells and notes that a terminal would show."""
    title, lines, cells, notes = result.display()
    for role, texts in (("title", [title]), ("line", lines), ("note", notes)):
        for text in texts:
            yield Table("own-text", {"part": part, "role": role, "text": text})
    if len(cells):
        yield Table(f"own-{part}", cells.reset_index().to_dict("list"))


@claim("study-own-fit", OwnFit, sweep=True)
def own_fit(runs: list[Run[OwnFit]]) -> Iterator[Finding]:
    model = runs[0].experiment
    fit, level = model.fitted, model.source.level
    yield Table("own-model", {"file": model.source.file.name, "obstacle": model.obstacle})
    yield from _shown("summary", fit.summary(level))
    yield from _shown("diagnosis", fit.diagnose(level, seed=model.seed))

    specification, predictors = fit.optimum.specification, fit.likelihood.data
    (name, x), *_ = predictors.items() if len(predictors) == 1 else [("fitted mean", fit.fitted)]
    shown = np.argsort(x, kind="stable")[:: -(-fit.n // _MOST_POINTS)]
    columns = {
        "x": x,
        "y": specification.y,
        "residual": fit.optimum.pearson_residuals / fit.noise if fit.noise > 0 else fit.residuals,
        **fit.band(level=level).to_dict("series"),
    }
    labels = {"predictor": name, "response": specification.response, "level": level}
    yield Table("own-points", labels | {key: np.asarray(c)[shown] for key, c in columns.items()})
