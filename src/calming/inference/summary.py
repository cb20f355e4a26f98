"""The table of a fit's estimates and intervals, with what a reader needs to know about it."""

import math
from dataclasses import dataclass

import pandas as pd

from calming.inference.display import Display, Shown
from calming.inference.families import GAUSSIAN
from calming.inference.optimum import Optimum


def _number(value: float, scale: float) -> str:
    """Six digits, or as many as it takes to show three of an uncertainty of this `scale`."""
    if math.isnan(value):
        return "-"
    sharp = 0 < scale < abs(value) < math.inf
    return f"{value:.{min(15, max(6, 3 + round(math.log10(abs(value) / scale)))) if sharp else 6}g}"


def describe(optimum: Optimum) -> list[str]:
    """The kind of fit, and how close it is."""
    likelihood, known = optimum.likelihood, optimum.specification.known_noise
    gaussian = likelihood.family is GAUSSIAN
    traits = {
        "weighted": likelihood.weights is not None,
        "penalised": likelihood.penalty is not None,
        "smoothed": likelihood.smoother is not None,
        "least squares": gaussian,
        f"{likelihood.family.name.title()} maximum likelihood": not gaussian,
    }
    kind = " ".join(trait for trait, present in traits.items() if present)
    state = "converged" if optimum.converged else "FAILED"
    lines = [f"{kind[0].upper()}{kind[1:]} on {likelihood.n} observations: {state}."]
    if optimum.converged:
        measure = "Residual sum of squares" if gaussian else "Deviance"
        noise = "σ" if likelihood.weights is None else "factor on sigma"
        lines.append(
            f"{measure} {optimum.expansion.deviance:.6g} on {round(optimum.df, 2):.10g} degrees of"
            f" freedom{'' if known else f'; {noise} = {optimum.noise:.4g}'}."
        )
    return lines


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Shown):
    """`table` has the columns estimate, stderr, lower and upper."""

    title: str
    lines: list[str]
    table: pd.DataFrame
    notes: tuple[str, ...]

    def display(self) -> Display:
        cells = [
            [_number(estimate, stderr), _number(float(f"{stderr:.4g}"), 0)]
            + [_number(end, stderr) for end in ends]
            for estimate, stderr, *ends in self.table.to_numpy()
        ]
        table = pd.DataFrame(cells, self.table.index, self.table.columns)
        return Display(self.title, self.lines, table, list(self.notes))
