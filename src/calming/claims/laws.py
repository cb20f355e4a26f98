"""The law of a Wilks statistic against its limit."""

import numpy as np

from calming.claims.findings import Table

_LEVELS = np.concatenate([np.linspace(0.05, 0.9, 18), [0.95, 0.975, 0.99, 0.995]])


def chi_squared_law(
    claim: str, law: str, statistic: np.ndarray, freedom: int, scale: float = 1.0
) -> Table:
    """Quantiles of a statistic, with 95% intervals, beside those of scale·χ²(freedom)."""
    from scipy.special import chdtri

    margin = 1.96 * np.sqrt(_LEVELS * (1 - _LEVELS) / statistic.size)
    lower, observed, upper = np.quantile(
        statistic, (_LEVELS + margin * [[-1], [0], [1]]).clip(0, 1)
    )
    theoretical = scale * chdtri(freedom, 1 - _LEVELS)
    columns = {"theoretical": theoretical, "observed": observed, "lower": lower, "upper": upper}
    return Table("wilks-qq", {"claim": claim, "law": law} | columns)
