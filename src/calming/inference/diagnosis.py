"""Whether a fit's intervals can be trusted."""

import json
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from calming.inference.coverage import coverage, repeats_for_wald
from calming.inference.display import Display, Shown
from calming.inference.guarantees import Guarantee, guarantee
from calming.inference.notes import listing
from calming.inference.optimum import Optimum, tail_of
from calming.inference.profile import can_profile

_MOST_ROWS = 100_000
_SHARES = ["coverage", "mc_se", "too_low", "too_high", "failed"]


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Shown):
    """`coverage` has a row for each method and identified parameter; `advice` sums it up.

    `too_low` is the share of intervals wholly below the truth, and `failed` that of replicates
    with no interval. `observations_for_wald` is None if no number was found to be enough.
    """

    level: float
    replicates: int
    effective_dimension: float
    effective_sample_size: float
    tau3: float
    condition_met: bool | None
    condition: str
    coverage: pd.DataFrame
    unidentified: tuple[str, ...]
    observations_for_wald: int | None
    advice: str

    def display(self) -> Display:
        facts = {
            "effective dimension": self.effective_dimension,
            "effective sample size": self.effective_sample_size,
            "τ₃": self.tau3,
        }
        known = ", ".join(f"{name} {v:.3g}" for name, v in facts.items() if not np.isnan(v))
        table = self.coverage[_SHARES].map("{:.1%}".format)
        table["trusted"] = self.coverage["trusted"].map({True: "yes", False: "no"})
        title = f"{100 * self.level:g}% intervals in {self.replicates} simulated data sets"
        lines = [f"At the estimate: {known}."] * bool(known) + [self.condition]
        return Display(title if self.replicates else "No simulation", lines, table, [self.advice])

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with None for a number that is not finite."""
        found = {field.name: getattr(self, field.name) for field in fields(self)}
        found["coverage"] = self.coverage.reset_index().to_dict("records")
        return json.loads(json.dumps(found), parse_constant=lambda _: None)


def _advice(table: pd.DataFrame, needed: int | None, n: int, on_bound: bool) -> str:
    wald, wilks = (table.loc[method, "trusted"] for method in ("wald", "wilks"))
    if wald.all() and wilks.all():
        return f"Trust both the Wilks and the Wald intervals: your {n} observations are enough."
    groups = {
        "trust either interval for": wald & wilks,
        "trust only the Wilks interval for": wilks & ~wald,
        "trust only the Wald interval for": wald & ~wilks,
        "trust neither interval for": ~wald & ~wilks,
    }
    parts = [f"{lead} {listing(wald.index[rows])}" for lead, rows in groups.items() if rows.any()]
    if on_bound:
        parts.append("Wald intervals do not apply on a bound")
    elif wald.all():
        parts.append(f"your {n} observations are enough for Wald intervals")
    elif needed is None:
        parts.append("more observations at the same points would not make Wald intervals safe")
    else:
        parts.append(f"about {needed} observations like your {n} would make Wald intervals safe")
    return "T" + "; ".join(parts)[1:] + "."


def _obstacle(optimum: Optimum, message: str) -> str | None:
    """Why there is nothing to simulate."""
    if not optimum.converged:
        return f"Trust no standard error or Wald interval. {message}"
    if optimum.outcome.undetermined.all():
        return "Trust no interval."
    if not can_profile(optimum).any():
        return "Trust no interval: the model fits exactly, so the data say nothing of the noise."
    return None


def diagnose(
    optimum: Optimum, message: str, level: float, replicates: int | None, seed: int
) -> Diagnosis:
    replicates = round(100 / tail_of(level)) if replicates is None else replicates
    # With fewer, Monte Carlo error alone would often pass the limit on a tail.
    if replicates < (least := round(25 / tail_of(level))):
        raise ValueError(f"A level of {level} needs at least {least} replicates.")
    n, needed = optimum.likelihood.n, None
    if n > _MOST_ROWS:
        raise ValueError(
            f"diagnose() simulates at most {_MOST_ROWS:,} rows, and this fit has {n:,}. Fit a"
            " random sample of them and diagnose that: more rows only make intervals safer."
        )
    unidentified = optimum.specification.named(optimum.outcome.undetermined)
    dimension = float(optimum.spread.effective_dimension) if optimum.converged else np.nan
    if advice := _obstacle(optimum, message):
        theory = Guarantee(np.nan, np.nan, None, "No theorem of the paper applies to this fit.")
        table, replicates = pd.DataFrame(columns=[*_SHARES, "trusted"]), 0
    else:
        theory, table = guarantee(optimum, level), coverage(optimum, level, replicates, seed)
        if names := optimum.specification.named(optimum.on_bound):
            table.loc["wald", "trusted"] = False
        elif table.loc["wald", "trusted"].all():
            needed = n
        elif times := repeats_for_wald(optimum, level, replicates, seed):
            needed = n * times
        advice = _advice(table, needed, n, bool(names))
        if names:
            advice = f"The simulation takes the bound of {listing(names)} for the truth. {advice}"
        if optimum.overdispersed:
            table["trusted"], needed = False, None
            advice = (
                "Trust neither interval: the data vary more than the stated variance, which the"
                " simulation takes as true. Check the model, or use the sandwich method."
            )
    if unidentified and optimum.converged:
        advice = f"The data do not identify {listing(unidentified)}. {advice}"
    return Diagnosis(level, replicates, dimension, *theory, table, unidentified, needed, advice)
