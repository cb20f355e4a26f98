"""How often each interval misses, in data simulated from the fitted model.

No interval is constructed. A Wilks interval covers the true value exactly when the likelihood
ratio test accepts it, which takes one more batch of refits for each parameter.
"""

from typing import Any

import jax
import numpy as np
import pandas as pd

from calming.inference.faces import NearBounds
from calming.inference.likelihood import Expansion, Likelihood, expand
from calming.inference.optimum import Optimum, quantile, spread_of
from calming.inference.resampling import batches, draw
from calming.precision import float64
from calming.solvers.solution import Refits

SLACK = 1.5
"""An interval is trusted while it misses at most this many times as often as it should."""

_MOST_REPEATS = 4**10
_TOGETHER = 16


@jax.jit
def _expand_each(thetas: Any, ys: Any, likelihood: Likelihood) -> Expansion:
    # Replicates that go together share one pass over a smoother's matrix.
    together = None if likelihood.smoother is None else _TOGETHER
    return jax.lax.map(lambda row: expand(*row, likelihood), (thetas, ys), batch_size=together)


def _expansions(refits: Refits, responses: np.ndarray, likelihood: Likelihood) -> Expansion:
    # The guard is paid for only by models that meet a singularity.
    for each in (likelihood.unguarded(), likelihood):
        expansion = jax.device_get(_expand_each(refits.estimate, responses, each))
        if np.isfinite(expansion.triangle).all():
            break
    return expansion


@float64
@np.errstate(all="ignore")
def pivots(
    optimum: Optimum, level: float, replicates: int, seed: int, *, wilks: bool, times: int = 1
) -> dict[str, np.ndarray]:
    """By method, each replicate's test of each identified parameter at its true value.

    Above 1 the interval lies above the truth, and below −1 below it. NaN is no interval at all.
    """
    free, n = optimum.free, optimum.likelihood.n
    identified = ~optimum.outcome.undetermined
    likelihood = optimum.likelihood.repeated(times)
    others = free & ~np.eye(len(free), dtype=bool)[identified & wilks]
    in_all = replicates * (1 + len(others))
    rng, refitting = np.random.default_rng(seed), NearBounds(optimum, free, times, in_all)
    nulls = [NearBounds(optimum, row, times, in_all) for row in others]
    found: dict[str, list[np.ndarray]] = {"wald": [], "wilks": []}
    for shape in batches(replicates, n, "simulation"):
        responses = draw(optimum, rng, shape, times)
        refits = refitting(responses)
        expansion = _expansions(refits, responses, likelihood)
        spread = spread_of(likelihood, expansion, free)
        if optimum.specification.known_noise:
            cut = np.full(shape[0], quantile(level, np.inf))
        else:
            # The scatter among the repeats of a row adds to that of their means.
            within = 2 * optimum.noise**2 * rng.gamma(n * (times - 1) / 2, size=shape[0])
            df = n * times - spread.parameters_spent
            cut = quantile(level, df) * np.sqrt((expansion.scatter + within) / df)
        refits = refitting.inside.unwrapped(responses, refits)
        errors = (refits.estimate - optimum.theta)[:, identified]
        wald = errors / spread.stderr[:, identified[free]] / cut[:, None]
        found["wald"].append(np.where(refits.converged[:, None], wald, np.nan))
        if nulls:
            gain = refits.value[:, None] - np.column_stack([f(responses).value for f in nulls])
            if likelihood.smoother is not None:
                gain /= spread.inflation[:, identified[free]] ** 2
            found["wilks"].append(np.sign(errors) * np.sqrt(2 * gain.clip(0)) / cut[:, None])
    return {method: np.concatenate(parts) for method, parts in found.items() if parts}


def _rates(pivot: np.ndarray) -> np.ndarray:
    """The shares of intervals too low, too high and missing, by parameter."""
    return np.mean([pivot < -1, pivot > 1, np.isnan(pivot)], axis=1)


def _excess(rates: np.ndarray, level: float) -> np.ndarray:
    """The worse tail, or both with the failures, over its nominal rate."""
    return np.maximum(2 * rates[:2].max(axis=0), rates.sum(axis=0)) / (1 - level)


def coverage(optimum: Optimum, level: float, replicates: int, seed: int) -> pd.DataFrame:
    """A row for each method and identified parameter."""
    names = pd.Index(optimum.specification.named(~optimum.outcome.undetermined), name="parameter")
    tables = {}
    for method, pivot in pivots(optimum, level, replicates, seed, wilks=True).items():
        rates = _rates(pivot)
        covered = 1 - rates.sum(axis=0)
        tables[method] = pd.DataFrame(
            {
                "coverage": covered,
                "mc_se": np.sqrt(np.abs(covered * (1 - covered)) / len(pivot)),
                **dict(zip(("too_low", "too_high", "failed"), rates, strict=True)),
                "trusted": _excess(rates, level) <= SLACK,
            },
            names,
        )
    return pd.concat(tables, names=["method"])


def repeats_for_wald(optimum: Optimum, level: float, replicates: int, seed: int) -> int | None:
    """How often to repeat the design, as a power of 2, before every Wald interval is trusted.

    None if a million times will not do.
    """

    def safe(times: int) -> bool:
        pivot = pivots(optimum, level, replicates, seed, wilks=False, times=times)["wald"]
        return bool((_excess(_rates(pivot), level) <= SLACK).all())

    times = 4
    while not safe(times):
        times *= 4
        if times > _MOST_REPEATS:
            return None
    return times // 2 if safe(times // 2) else times
