"""Design matrices, one observation to a row."""

import numpy as np


def uniform(rng: np.random.Generator, rows: int, p: int) -> np.ndarray:
    """An intercept, and independent columns that are uniform with variance 1."""
    return np.column_stack([np.ones(rows), rng.uniform(-(3**0.5), 3**0.5, (rows, p - 1))])


def cosine(rows: int, p: int) -> np.ndarray:
    """The first p cosines on a regular grid in [0, 1]: orthogonal, with mean square 1."""
    frequencies = np.arange(p)
    waves = np.cos(np.pi * np.outer((np.arange(rows) + 0.5) / rows, frequencies))
    return waves * np.where(frequencies, 2**0.5, 1)


def standardised(table: np.ndarray, p: int) -> np.ndarray:
    """An intercept, and the first p − 1 columns of a table with mean 0 and variance 1."""
    if table.shape[1] < p - 1:
        raise ValueError(f"p = {p}, but the table has only {table.shape[1]} columns")
    columns = table[:, : p - 1]
    return np.column_stack([np.ones(len(table)), (columns - columns.mean(0)) / columns.std(0)])
