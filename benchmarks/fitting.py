"""`calming.fit` against lmfit and SciPy: speed, NIST's certified values, and a million rows."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import lmfit
import numpy as np
import pandas as pd
from scipy import optimize

import calming
from benchmarks import common, nist
from calming.inference.formula import parse
from calming.precision import float64

PAGE = common.DOCS / "fitting.md"


class Workload(NamedTuple):
    """`curve` is `formula` written in NumPy, for lmfit."""

    formula: str
    curve: Callable[..., np.ndarray]
    x: np.ndarray
    truth: dict[str, float]
    sigma: float

    def draw(self) -> tuple[dict[str, np.ndarray], dict[str, float]]:
        """Data, and a start that is 10% off in every parameter."""
        errors = self.sigma * np.random.default_rng(0).standard_normal(len(self.x))
        start = {name: v * (1 + 0.1 * (-1) ** j) for j, (name, v) in enumerate(self.truth.items())}
        return {"x": self.x, "y": self.curve(self.x, **self.truth) + errors}, start


def three_peaks(x: np.ndarray, c, a1, m1, w1, a2, m2, w2, a3, m3, w3) -> np.ndarray:
    peaks = (a1, m1, w1), (a2, m2, w2), (a3, m3, w3)
    return c + sum(a * np.exp(-(((x - m) / w) ** 2)) for a, m, w in peaks)


def peaks(n: int) -> Workload:
    formula = " + ".join(["c", *(f"a{k}*exp(-((x - m{k})/w{k})^2)" for k in (1, 2, 3))])
    truth = {"c": 1, "a1": 5, "m1": -3, "w1": 1, "a2": 3, "m2": 0.5, "w2": 0.8}
    truth |= {"a3": 4, "m3": 3, "w3": 1.2}
    return Workload(formula, three_peaks, np.linspace(-6, 6, n), truth, 0.2)


WORKLOADS = {
    "rise": Workload(
        "a*(1 - exp(-x/t))",
        lambda x, a, t: a * (1 - np.exp(-x / t)),
        np.linspace(0.5, 6, 10),
        {"a": 20, "t": 4},
        1.3,
    ),
    "decay": Workload(
        "c + a*exp(-x/t)",
        lambda x, c, a, t: c + a * np.exp(-x / t),
        np.linspace(0, 5, 14),
        {"c": 1, "a": 5, "t": 3},
        0.25,
    ),
    "two exponentials": Workload(
        "a*exp(-b*x) + c*exp(-d*x)",
        lambda x, a, b, c, d: a * np.exp(-b * x) + c * np.exp(-d * x),
        np.linspace(0, 8, 200),
        {"a": 3, "b": 2, "c": 1, "d": 0.3},
        0.03,
    ),
    "three peaks": peaks(1000),
}


def speed(name: str) -> tuple[list[str], list[str]]:
    """A row of the table of fits, and one of the table of intervals."""
    workload = WORKLOADS[name]
    data, start = workload.draw()

    def ours() -> Any:
        fit = calming.fit(workload.formula, data, start)
        return fit, fit.estimate, fit.stderr

    def residuals(params: lmfit.Parameters) -> np.ndarray:
        return workload.curve(data["x"], **params.valuesdict()) - data["y"]

    def minimize() -> Any:
        return lmfit.minimize(residuals, lmfit.create_params(**start))

    assert calming.fit  # Imports are not part of the first fit.
    first, (fit, *_) = common.timed(ours)
    model, result = lmfit.Model(workload.curve), minimize()
    minimizer = lmfit.Minimizer(residuals, result.params)
    calls = ours, minimize, lambda: model.fit(data["y"], x=data["x"], **start)
    second, *peers = common.in_turns(calls, 0.1)
    profile = functools.partial(lmfit.conf_interval, minimizer, result, sigmas=[0.95])
    wilks, their_ends = common.warm_seconds(fit.confint), profile()
    theirs = common.warm_seconds(profile)
    ends = np.array([[their_ends[key][side][1] for side in (0, 2)] for key in start])
    gap = (np.abs(fit.confint() - ends).T / fit.stderr).max(axis=None)
    label = f"{name}, n = {len(workload.x)}, p = {len(start)}"
    fits = [f"{1e3 * seconds:.2f}" for seconds in (second, *peers)]
    return (
        [label, f"{1e3 * first:.0f}", *fits, f"{min(peers) / second:.2f}×"],
        [
            label,
            f"{1e3 * wilks:.1f}",
            f"{1e3 * theirs:.0f}",
            f"{theirs / wilks:.0f}×",
            f"{gap:.0e}",
        ],
    )


def million_rows() -> str:
    workload = peaks(10**6)
    data, start = workload.draw()
    seconds, fit = common.timed(lambda: calming.fit(workload.formula, data, start))
    intervals, _ = common.timed(fit.confint)
    assert (np.abs(fit.estimate - pd.Series(workload.truth)) < 5 * fit.stderr).all()
    return (
        f"A million rows with 10 parameters took {seconds:.1f} s to fit and {intervals:.0f} s for"
        f" all Wilks intervals, and the process peaked at {common.peak_megabytes():.0f} MB."
    )


def _by_calming(case: nist.Reference) -> tuple[np.ndarray, np.ndarray]:
    fit = calming.fit(case.formula, case.data, case.start)
    return fit.estimate, fit.stderr


@functools.cache
def _compiled(formula: str) -> Callable[..., Any]:
    return float64(jax.jit(parse(formula).__call__))


def _curve(case: nist.Reference, theta: Any) -> np.ndarray:
    return np.asarray(_compiled(case.formula)(dict(zip(case.start, theta, strict=True)), case.data))


def _by_scipy(case: nist.Reference) -> tuple[np.ndarray, np.ndarray]:
    y, start = parse(case.formula).response(case.data), [*case.start.values()]
    estimate, covariance = optimize.curve_fit(lambda _, *theta: _curve(case, theta), y, y, start)
    return estimate, np.sqrt(np.diag(covariance))


def _by_lmfit(case: nist.Reference) -> tuple[np.ndarray, np.ndarray]:
    y, start = parse(case.formula).response(case.data), lmfit.create_params(**case.start)
    found = lmfit.minimize(lambda p: _curve(case, p.valuesdict().values()) - y, start).params
    return np.array([[each.value, each.stderr] for each in found.values()], float).T


def certified() -> str:
    rows, cases = [], nist.references()
    tools = {"`calming.fit`": _by_calming, "SciPy `curve_fit`": _by_scipy, "lmfit": _by_lmfit}
    for name, tool in tools.items():
        digits = np.zeros((len(cases), 2))
        for row, case in zip(digits, cases, strict=True):
            try:
                with warnings.catch_warnings(action="ignore"):
                    row[:] = [*map(nist.digits, tool(case), (case.estimate, case.stderr))]
            except (RuntimeError, ValueError):
                continue  # A peer's way of giving up: no correct digits.
        rows.append(
            [name, *(f"{count} of {len(cases)}" for count in (digits >= [6, 4]).sum(axis=0))]
        )
    return common.table(["", "6 digits on every parameter", "4 on every standard error"], rows)


def main() -> None:
    fits, intervals = zip(
        *(common.in_fresh_process(speed, name) for name in WORKLOADS), strict=True
    )
    blocks = [
        common.table(
            ["fit, ms", "first", "second", "lmfit `minimize`", "lmfit `Model.fit`", "speed-up"],
            fits,
        ),
        common.table(
            ["95% intervals, ms", "Wilks", "lmfit `conf_interval`", "speed-up", "largest gap"],
            intervals,
        ),
        common.in_fresh_process(million_rows),
        f"Measured on {common.hardware('scipy', 'lmfit')}.",
    ]
    texts = {"speed": "\n\n".join(blocks)} | ({"nist": certified()} if nist.references() else {})
    for marker, text in texts.items():
        common.fill(PAGE, marker, text)
        print(text, end="\n\n")


if __name__ == "__main__":
    main()
