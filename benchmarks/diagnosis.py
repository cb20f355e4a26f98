"""How often intervals miss on hard curves, and how often `diagnose()` judges them wrongly."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import calming
from benchmarks import common
from calming.inference.coverage import SLACK, coverage
from calming.inference.formula import parse
from calming.inference.notes import unannounced
from calming.precision import float64
from calming.solvers.device import cores

PAGE = common.DOCS / "diagnosis.md"
INTERVALS, TRUTH_REPLICATES, DATA_SETS = 4000, 20_000, 20
SIZES = 1, 4, 16


class Curve(NamedTuple):
    formula: str
    truth: dict[str, float]
    x: np.ndarray
    sigma: float

    def fit(self, x: np.ndarray, y: np.ndarray) -> calming.Fit:
        return calming.fit(self.formula, {"x": x, "y": y}, self.truth)

    def mean(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(float64(parse(self.formula).__call__)(self.truth, {"x": x}))


CURVES = {
    "rise": Curve("a*(1 - exp(-x/t))", {"a": 20, "t": 4}, np.linspace(0.5, 6, 10), 1.3),
    "decay": Curve("c + a*exp(-x/t)", {"c": 1, "a": 5, "t": 3}, np.linspace(0, 5, 14), 0.25),
    "saturation": Curve("v*x/(k + x)", {"v": 10, "k": 6}, np.linspace(1, 8, 8), 0.4),
    "faint decay": Curve("a*exp(-x/t)", {"a": 2, "t": 2}, np.linspace(0, 5, 10), 0.5),
    "sigmoid": Curve(
        "a/(1 + exp((m - x)/s))", {"a": 10, "m": 5, "s": 1.2}, np.linspace(0, 7, 12), 0.5
    ),
    "peak": Curve(
        "a*exp(-((x - m)/w)^2)", {"a": 4, "m": 0.3, "w": 1.2}, np.linspace(-3, 3, 12), 0.4
    ),
}


def tail_misses(name: str) -> list[list[str]]:
    """Fit each data set from scratch and construct its intervals, as a user would."""
    curve, rng = CURVES[name], np.random.default_rng(1)
    truth, mean = np.array([*curve.truth.values()]), curve.mean(curve.x)
    misses = np.zeros((2, 2, len(truth)))
    for y in mean + curve.sigma * rng.standard_normal((INTERVALS, len(mean))):
        with unannounced():
            fit = curve.fit(curve.x, y)
            for counts, method in zip(misses, ("wilks", "wald"), strict=True):
                lower, upper = fit.confint(method=method).to_numpy().T
                counts += [~(upper >= truth), ~(lower <= truth)]
    rates = misses.reshape(4, -1).T / INTERVALS
    label = f"{name}: `{curve.formula}`, n = {len(mean)}, σ = {curve.sigma}"
    return [
        [label * (j == 0), f"{key} = {value}", *(f"{rate:.1%}" for rate in rates[j])]
        for j, (key, value) in enumerate(curve.truth.items())
    ]


def _at_truth(curve: Curve, x: np.ndarray) -> calming.Fit:
    """A fit whose estimates of the parameters and of σ are the true values."""
    mean = curve.mean(x)
    tangent = np.linalg.qr(curve.fit(x, mean).optimum.linearised[0])[0]
    errors = np.random.default_rng(0).standard_normal(len(x))
    errors -= tangent @ (tangent.T @ errors)
    scale = curve.sigma * (len(x) - len(curve.truth)) ** 0.5 / np.linalg.norm(errors)
    return curve.fit(x, mean + scale * errors)


def verdicts(name: str) -> pd.DataFrame:
    """For each size, data set and interval: is it trusted, and how bad is it in truth?"""
    curve, rng, frames = CURVES[name], np.random.default_rng(2), []
    for size in SIZES:
        x = np.linspace(curve.x[0], curve.x[-1], size * len(curve.x))
        truth = coverage(_at_truth(curve, x).optimum, 0.95, TRUTH_REPLICATES, seed=DATA_SETS)
        tail = np.maximum(truth[["too_low", "too_high"]].max(axis=1), (1 - truth.coverage) / 2)
        for seed in range(DATA_SETS):
            with unannounced():
                fit = curve.fit(x, curve.mean(x) + curve.sigma * rng.standard_normal(len(x)))
            # These are the verdicts of diagnose(), without its constants and its search for n.
            trusted = fit.converged and coverage(fit.optimum, 0.95, 4000, seed).trusted
            frames.append(
                pd.DataFrame({"curve": name, "n": len(x), "tail": tail, "trusted": trusted})
            )
    return pd.concat(frames).reset_index()


def _share(marked: pd.Series) -> str:
    return f"{marked.sum()} of {len(marked)} ({marked.mean():.0%})" if len(marked) else "none"


def _errors(part: pd.DataFrame) -> list[str]:
    sound = part["tail"] <= SLACK * 0.025
    return [_share(part.trusted[~sound]), _share(~part.trusted[sound])]


def validation(found: pd.DataFrame) -> str:
    header = ["reassured wrongly", "warned needlessly"]
    by_curve = [
        [curve, ", ".join(map(str, part.n.unique())), *_errors(part)]
        for curve, part in found[found.method == "wald"].groupby("curve", sort=False)
    ]
    totals = [
        [f"**all {method.title()}**", "", *_errors(part)]
        for method, part in found.groupby("method")
    ]
    labels = ["up to 3%", "3% to 3.75%", "3.75% to 4.5%", "4.5% to 6%", "over 6%"]
    bins = pd.cut(found["tail"], [0, 0.03, 0.0375, 0.045, 0.06, 1], labels=labels)
    by_tail = [[label, _share(part)] for label, part in found.trusted.groupby(bins)]
    return "\n\n".join(
        [
            common.table(["Wald intervals", "sample sizes", *header], by_curve + totals),
            common.table(["true miss rate of the worse tail", "trusted"], by_tail),
        ]
    )


def each_curve(function: Callable[[str], Any]) -> list[Any]:
    with ThreadPoolExecutor(min(cores(), 2)) as pool:
        return list(pool.map(lambda name: common.in_fresh_process(function, name), CURVES))


def main() -> None:
    header = ["curve", "parameter", "Wilks too low", "too high", "Wald too low", "too high"]
    rows = [row for part in each_curve(tail_misses) for row in part]
    texts = {
        "tails": common.table(header, rows),
        "validation": validation(pd.concat(each_curve(verdicts), ignore_index=True)),
    }
    for marker, text in texts.items():
        common.fill(PAGE, marker, text)
        print(text, end="\n\n")


if __name__ == "__main__":
    main()
