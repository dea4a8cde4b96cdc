"""Measures that are 0 for independent variables.

All are one quantity, φ²: the sum of the squared canonical correlations between two variables,
with a nominal one taken as its 0/1 columns and a fuzzy one as its memberships. For two numbers
that is r², for a number and categories η², and for two nominal variables χ² / n.
"""

from typing import Any

import numpy as np

from toolkit.association.variables import Variable, shared


def correlations(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Pearson's r between each of these columns and each of those, on the rows that both have."""
    (x, has_x), (y, has_y) = centred(values), centred(others)
    n, sum_x, sum_y = has_x @ has_y.T, x @ has_y.T, has_x @ y.T
    with np.errstate(all="ignore"):
        spreads = _spread(x**2 @ has_y.T, sum_x, n) * _spread(has_x @ y.T**2, sum_y, n)
        return np.where(n > 2, (x @ y.T - sum_x * sum_y / n) / np.sqrt(spreads), np.nan).clip(-1, 1)


def centred(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Columns × rows with their means and their gaps at 0, and a 1 for each known cell."""
    known = ~np.isnan(values)
    means = np.nansum(values, axis=1, keepdims=True) / known.sum(axis=1, keepdims=True).clip(1)
    apart = np.where(known, values - means, 0)
    return np.where(np.abs(apart) > 1e-14 * np.abs(means), apart, 0), known * 1.0


def _spread(squares: np.ndarray, sums: np.ndarray, n: np.ndarray) -> np.ndarray:
    spread = squares - sums**2 / n
    return np.where(spread > 1e-12 * squares, spread, np.nan)


def phi_squared(one: Variable, other: Variable) -> tuple[float, int, Any, Any]:
    """φ², the rows that it is from, and each variable's degrees of freedom."""
    if one.kind in ("number", "fuzzy") and other.kind in ("nominal", "ordered"):
        one, other = other, one
    x, y = shared(one, other)
    if not len(x):
        return 0.0, 0, 0, 0
    if one.kind in ("number", "fuzzy"):
        x, y = _basis(x), _basis(y)
        return float(((x @ y.T) ** 2).sum()), x.shape[1], len(x), len(y)
    sizes = np.bincount(x := x.astype(np.intp))
    if other.kind in ("number", "fuzzy"):
        y = _basis(y)
        total = sum((np.bincount(x, each) ** 2 / sizes.clip(1)).sum() for each in y)
        return total, len(x), np.count_nonzero(sizes) - 1, len(y)
    others = np.bincount(y := y.astype(np.intp))
    pairs = x * len(others) + y
    if len(sizes) * len(others) > 10 * len(x):  # the table would be mostly empty
        cells, counts = np.unique(pairs, return_counts=True)
    else:
        counts = np.bincount(pairs)
        counts = counts[cells := np.flatnonzero(counts)]
    total = (counts**2 / (sizes[cells // len(others)] * others[cells % len(others)])).sum() - 1
    return total, len(x), np.count_nonzero(sizes) - 1, np.count_nonzero(others) - 1


def _basis(values: np.ndarray) -> np.ndarray:
    """Orthonormal rows that span the centred variable."""
    apart = np.atleast_2d(values.T - values.mean(axis=0)[..., None])
    variances, axes = (
        np.linalg.eigh(apart @ apart.T) if len(apart) > 1 else (apart[0] @ apart.T, np.eye(1))
    )
    # Memberships that sum to 1 but for rounding have one dimension fewer.
    kept = variances > max(1e-4 * variances[-1], (1e-14 * np.abs(values).max()) ** 2 * len(values))
    return (axes[:, kept] / np.sqrt(variances[kept])).T @ apart


def strength(one: Variable, other: Variable, corrected: bool = True) -> float:
    """√φ² on 0 to 1, by default less what chance alone would give (Kelley, 1935; Bergsma, 2013)."""
    total, n, p, q = phi_squared(one, other)
    chance = corrected / max(n - 1, 1)
    most = min(p - p * p * chance, q - q * q * chance)
    if "number" in (one.kind, other.kind):
        most = min(p, q) - p * q * chance
    return float(np.sqrt(np.clip((total - p * q * chance) / most, 0, 1))) if most > 1e-9 else np.nan


def pearson(x: Any, y: Any) -> float:
    """Pearson's r, on the rows that have both.

    Examples
    --------
    >>> round(pearson([1, 2, 3, None], [2, 4, 7, 0]), 3)
    0.993
    """
    one, other = Variable.pair(x, y, ("number", "number"))
    return float(correlations(one.values[None], other.values[None])[0, 0])


def chi_square(x: Any, y: Any) -> float:
    """Pearson's χ² between two variables taken as categories, with no continuity correction.

    Examples
    --------
    >>> chi_square([*"aabb"], [1, 1, 2, 2])
    4.0
    """
    total, n, _, _ = phi_squared(*Variable.pair(x, y, ("nominal", "nominal")))
    return float(max(total, 0) * n)


def cramers_v(x: Any, y: Any, corrected: bool = False) -> float:
    """Cramér's V between categories, or tables of memberships. `matrix` gives it `corrected`.

    Examples
    --------
    >>> cramers_v([*"aabb"], [1, 1, 2, 2]), cramers_v([*"aabb"], [1, 2, 1, 2])
    (1.0, 0.0)
    """
    return strength(*Variable.pair(x, y, ("nominal", "nominal")), corrected)


def correlation_ratio(numbers: Any, categories: Any, corrected: bool = False) -> float:
    """η: the root of the share of a number's variance that lies between categories.

    Examples
    --------
    >>> round(correlation_ratio([1, 3, 5, 7], [*"aabb"]) ** 2, 2)
    0.8
    """
    return strength(*Variable.pair(numbers, categories, ("number", "nominal")), corrected)
