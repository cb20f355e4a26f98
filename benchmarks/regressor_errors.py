"""Error rates of NetworkRegressor's tests and of its interval for the mean, by simulation."""

import numpy as np
import pandas as pd

from calming import NetworkRegressor

ROWS = 300
ALPHA = 0.05
NOISES = ("Gaussian", "skewed, unequal")


def design(rng: np.random.Generator, n: int) -> np.ndarray:
    """Five Gaussian inputs. The fourth has correlation 0.8 with the first."""
    inputs = rng.normal(size=(n, 5))
    inputs[:, 3] = 0.8 * inputs[:, 0] + 0.6 * inputs[:, 3]
    return inputs


def mean(inputs: np.ndarray) -> np.ndarray:
    """Two strong inputs that interact, one weak one, and two with no effect."""
    first, second, third = inputs.T[:3]
    return np.sin(1.5 * first) + second * (1 + 0.5 * np.tanh(first)) + 0.1 * third


def replicate(seed: int, noise: str) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    inputs, fresh = design(rng, ROWS), design(rng, 250)
    errors = rng.normal(size=ROWS)
    if noise != "Gaussian":
        errors = (rng.exponential(size=ROWS) - 1) * np.exp(0.4 * inputs[:, 1] - 0.16)
    response = mean(inputs) + 0.4 * errors
    model = NetworkRegressor(random_state=seed, progress=False).fit(inputs, response)
    narrow = NetworkRegressor(2, n_starts=1, random_state=seed, progress=False)
    rejected = model.input_pvalues().to_numpy() <= ALPHA
    lower, upper = model.mean_interval(fresh, 0.9)
    return {
        "`check_model` rejects the default network": model.check_model().pvalue <= ALPHA,
        "`check_model` rejects two neurons, which are too few": (
            narrow.fit(inputs, response).check_model().pvalue <= ALPHA
        ),
        "`input_pvalues` rejects an idle input": rejected[4],
        "`input_pvalues` rejects an idle input correlated with a strong one": rejected[3],
        "`input_pvalues` finds the weak input": rejected[2],
        "`input_pvalues` finds a strong input": rejected[:2].mean(),
        "The 90% `mean_interval` covers": np.mean((lower <= mean(fresh)) & (mean(fresh) <= upper)),
    }


def error_rates(replicates: int) -> pd.DataFrame:
    """Each rate with its Monte Carlo standard error, a column for each kind of noise."""
    columns = {}
    for k, noise in enumerate(NOISES):
        runs = [replicate(k * replicates + seed, noise) for seed in range(replicates)]
        percent = 100 * pd.DataFrame(runs, dtype=float)
        columns[f"{noise} noise"] = percent.apply(lambda c: f"{c.mean():.1f}% ± {c.sem():.1f}")
    return pd.DataFrame(columns).rename_axis("event")
