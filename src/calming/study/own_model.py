"""An entry under `models:` in the config, and the scenario that it stands for."""

from typing import Any, Literal

from pydantic import Field, PositiveInt

from calming.experiments.own import FileModel
from calming.inference.result import Fit
from calming.models import noise
from calming.study.config import mistake

MOST_ROWS = 10_000
"""For the theorems, whose search for constants holds thousands of curves at once."""


class OwnModel(FileModel):
    """A file and a formula, and how to simulate from the fit."""

    description: str = ""
    repeats: tuple[PositiveInt, ...] = Field((1, 100, 10_000, 1_000_000), min_length=1)
    """How often the design is repeated, for each cell."""
    smoother: Literal["tangent", "identity"] | None = None
    """By default the identity, which is the user's own fit, for a file of up to 500 rows."""
    law: noise.Law = "gaussian"


def obstacle(fit: Fit, model: FileModel) -> str:
    """Why the theorems of Section 4 are not checked for this fit, or nothing."""
    reasons = {
        f"they are about least squares, not the {model.family} family": model.family != "gaussian",
        "they are checked for fits without a penalty": fit.likelihood.penalty is not None,
        "the estimate is on a bound": fit.optimum.on_bound.any(),
        "the data identify no parameter": fit.rank == 0,
        "the fit leaves no noise to simulate": not fit.noise
        > 1e-9 * fit.optimum.specification.problem.size,
        f"the file has more than {MOST_ROWS:,} rows": fit.n > MOST_ROWS,
    }
    return next((reason for reason, applies in reasons.items() if applies), "")


def entry(name: str, model: OwnModel) -> dict[str, Any]:
    """The scenario's config entry. Fitting now refuses a faulty model before any job starts."""
    try:
        fit = model.fit()
    except ValueError as error:
        raise mistake(f"models.{name}", str(error)) from None
    if not fit.converged:
        raise mistake(f"models.{name}", fit.message)
    source = model.model_dump(mode="json", include=set(FileModel.model_fields))
    common = {"description": model.description or f"{model.formula} on {model.file.name}."}
    if reason := obstacle(fit, model):
        settings = {"source": source, "n": fit.n, "obstacle": reason}
        return common | {
            "experiment": "own.OwnFit",
            "claims": ["study-own-fit"],
            "settings": settings,
        }
    return common | {
        "experiment": "own.OwnRegression",
        "claims": ["study-own-fit", "cond-S", "thm-4.1", "thm-4.2", "thm-4.3"],
        "settings": {
            "source": source,
            "points": fit.n,
            "smoother": model.smoother or ("identity" if fit.n <= 500 else "tangent"),
            "law": model.law,
        },
        "sweep": [{"n": fit.n * times} for times in sorted(set(model.repeats))],
        "replicates": 2000,
        "tile": 500,
        "presets": {"smoke": {"replicates": 500}, "full": {"replicates": 50_000}},
    }
