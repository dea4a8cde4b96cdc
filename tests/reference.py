"""Slow versions written straight from the definitions, and tables to try them on."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st


def mixed_table(seed, n, n_numeric=3, n_nominal=2, missing=0.1, n_classes=2, steps=None):
    rng = np.random.default_rng(seed)
    numbers = (
        rng.normal(size=(n, n_numeric))
        if steps is None
        else rng.integers(steps, size=(n, n_numeric)) / 10
    )
    X = pd.DataFrame(numbers).add_prefix("number ")
    for column in range(n_nominal):
        X[f"text {column}"] = rng.choice(list("abcd"), n)
    y = rng.integers(n_classes, size=n)
    y[:4] = 0, 0, 1, 1
    return X.mask(rng.random(X.shape) < missing), y


def tables(**fixed):
    options = {
        "seed": st.integers(0, 10_000),
        "n": st.integers(6, 150),
        "n_numeric": st.integers(1, 4),
        "n_nominal": st.integers(0, 3),
        "missing": st.sampled_from([0, 0.1, 0.4]),
        "n_classes": st.integers(2, 5),
        "steps": st.sampled_from([None, 2, 5]),
    }
    return st.builds(mixed_table, **options | {name: st.just(v) for name, v in fixed.items()})


def distances(X, new=None, farthest=None):
    """From each row of `new` to each row of X, with the ranges of X."""
    new, terms = X if new is None else new, []
    for name, cells in X.items():
        if cells.nunique() < 2:
            continue
        if cells.dtype.kind in "if":
            term = (
                np.subtract.outer(new[name].to_numpy(), cells.to_numpy())
                / (cells.max() - cells.min())
            ) ** 2
        else:
            term = (new[name].to_numpy()[:, None] != cells.to_numpy()).astype(float)
        terms.append(
            np.where(new[name].isna().to_numpy()[:, None] | cells.isna().to_numpy(), np.nan, term)
        )
    if not terms:
        return np.zeros((len(new), len(X)))
    shared = (~np.isnan(terms)).sum(axis=0)
    squared = np.nansum(terms, axis=0) * len(terms) / np.maximum(shared, 1)
    return np.sqrt(np.where(shared, squared, farthest or len(terms)))


def prim(matrix):
    """The edges of a minimum spanning tree."""
    n = len(matrix)
    inside, best, source, edges = np.arange(n) == 0, matrix[0].copy(), np.zeros(n, int), []
    for _ in range(n - 1):
        row = np.where(inside, np.inf, best).argmin()
        edges.append((source[row], row))
        inside[row] = True
        source[matrix[row] < best], best = row, np.minimum(best, matrix[row])
    return np.array(edges)


def coordinates(X):
    """Rows × coordinates, with a variance of 1 for each column."""
    parts = []
    for _, cells in X.items():
        part = cells.to_frame()
        if cells.dtype.kind not in "if":
            part = pd.get_dummies(cells, drop_first=cells.nunique() == 2, dtype=float)
            part[cells.isna()] = np.nan
        if cells.nunique() > 1:
            parts.append((part - part.mean()) / np.sqrt(part.var(ddof=0).sum()))
    return pd.concat(parts, axis=1).to_numpy()
