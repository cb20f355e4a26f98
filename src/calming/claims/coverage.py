"""The coverage of the intervals that the expansions promise. Beyond the paper, so no verdict."""

from collections.abc import Iterator

import numpy as np

from calming.claims.findings import Finding, Table
from calming.claims.registry import claim
from calming.claims.verdicts import mean_and_error
from calming.experiments.base import Run
from calming.experiments.coverage import METHODS, Intervals
from calming.solvers.solution import Status

_ZIP_LINES = 200


def _zipped(estimate: np.ndarray, ends: np.ndarray, truth: float) -> dict[str, np.ndarray]:
    """Intervals at even ranks of how nearly they miss, the misses last.

    The rank is that of the estimate's error over its distance to the end that faces the truth,
    which for a Wald interval is the usual order by |z|.
    """
    lower, upper = ends.T
    covers = (lower <= truth) & (truth <= upper)
    with np.errstate(all="ignore"):
        share = np.abs((estimate - truth) / (estimate - np.where(estimate > truth, lower, upper)))
    lines = min(_ZIP_LINES, len(ends))
    centile = (np.arange(lines) + 0.5) / lines
    chosen = np.lexsort((share, ~covers))[(centile * len(ends)).astype(int)]
    return {
        "centile": centile,
        "lower": lower[chosen],
        "upper": upper[chosen],
        "covers": covers[chosen],
    }


@claim("study-coverage", Intervals)
def coverage(run: Run[Intervals]) -> Iterator[Finding]:
    """A data set with no interval is a miss."""
    model, fits = run.experiment, run.fits
    for j, (parameter, truth) in enumerate(model.truth.items()):
        for method in METHODS:
            lower, upper = fits[method][:, j].T
            keys = {"parameter": parameter, "truth": truth, "method": method, "level": model.level}
            events = {
                "coverage": (lower <= truth) & (truth <= upper),
                "too_low": upper < truth,
                "too_high": lower > truth,
                "missing": np.isnan(lower) | np.isnan(upper),
                "open": np.isinf(lower) | np.isinf(upper),
            }
            shares = {}
            for name, happened in events.items():
                shares[name], shares[f"{name}_se"] = mean_and_error(happened)
            counts = {
                "replicates": len(lower),
                "failed_fits": int(np.sum(fits["status"] != Status.CONVERGED)),
                "resamples": model.resamples,
            }
            yield Table("coverage", keys | shares | counts)
            yield Table(
                "coverage-zip", keys | _zipped(fits["estimate"][:, j], fits[method][:, j], truth)
            )
