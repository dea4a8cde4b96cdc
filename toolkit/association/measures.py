"""Measures that are 0 for independent variables.

All are one quantity, φ²: the sum of the squared canonical correlations between two variables,
with a nominal one taken as its 0/1 columns and a fuzzy one as its memberships. For two numbers
that is r², for a number and categories η², and for two nominal variables χ² / n.
"""

from typing import Any, NamedTuple

import numpy as np

from toolkit.association.variables import Stack, Variable, shared


def correlations(one: Stack, others: Stack) -> np.ndarray:
    """Pearson's r between each of these and each of those, on the rows that both have."""
    has_x, x, x_squared = one.moments.transpose(1, 2, 0)
    has_y, y, y_squared = others.moments.transpose(1, 0, 2)
    n, sum_x, sum_y = has_x @ has_y, x @ has_y, has_x @ y
    with np.errstate(all="ignore"):
        spreads = _spread(x_squared @ has_y, sum_x, n) * _spread(has_x @ y_squared, sum_y, n)
        return np.where(n > 2, (x @ y - sum_x * sum_y / n) / np.sqrt(spreads), np.nan).clip(-1, 1)


def _spread(squares: np.ndarray, sums: np.ndarray, n: np.ndarray) -> np.ndarray:
    spread = squares - sums**2 / n
    return np.where(spread > 1e-12 * squares, spread, np.nan)


def rank_correlations(one: Stack, others: Stack) -> np.ndarray:
    """Spearman's ρ between one variable and each of many, ranked on the rows that both have."""
    both = one.known & others.known
    n, size = both.sum(axis=1), len(one.codes[1])

    def ranks(codes: np.ndarray) -> np.ndarray:
        counts = np.bincount(codes.ravel(), both.ravel())
        return both * ((counts.cumsum() - counts / 2)[codes] - (n.cumsum() - n / 2)[:, None])

    x, y = ranks(one.codes[0] + size * np.arange(len(both))[:, None]), ranks(others.codes[0])
    with np.errstate(all="ignore"):
        rho = np.vecdot(x, y) / np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))
    return np.where(n > 2, rho, np.nan).clip(-1, 1)


class Phi(NamedTuple):
    """φ² of one pair, or of each of many, its rows, and each variable's degrees of freedom."""

    total: Any
    n: Any
    p: Any
    q: Any

    def strength(self, corrected: bool, number: bool) -> Any:
        """√φ² on 0 to 1, `corrected` for what chance alone gives (Kelley, 1935; Bergsma, 2013)."""
        total, n, p, q = self
        chance = corrected / np.maximum(n - 1, 1)
        most = np.minimum(p - p * p * chance, q - q * q * chance)
        if number:
            most = np.minimum(p, q) - p * q * chance
        return np.sqrt(
            np.clip((total - p * q * chance) / np.where(most > 1e-9, most, np.nan), 0, 1)
        )


def phi_squared(one: Stack, others: Stack) -> Phi:
    """Between one variable's levels and each of many variables."""
    levels, size = one.members, len(others.values)
    if others.kind == "number":
        counts, sums, squares = np.hsplit(levels @ others.moments.reshape(-1, 3 * size), 3)
        n, overall = counts.sum(axis=0), sums.sum(axis=0)
        spread = _spread(squares.sum(axis=0), overall, n.clip(1))
        between = (sums**2 / counts.clip(1)).sum(axis=0) - overall**2 / n.clip(1)
        return Phi(between / spread, n, (np.count_nonzero(counts, axis=0) - 1).clip(0), 1)
    table, owners = (
        (levels @ others.indicators).tocoo(),
        others.codes[1],
    )  # the cross-tables in a row
    owner, counts = owners[table.col], table.data
    place = table.row * np.intp(size) + owner
    across = np.bincount(place, counts, levels.shape[0] * size)
    down = np.bincount(table.col, counts, len(owners))
    total = np.bincount(owner, counts**2 / (across[place] * down[table.col]), size)
    p, q = np.count_nonzero(across.reshape(-1, size), axis=0), np.bincount(owners, down > 0)
    return Phi(total - 1, np.bincount(owners, down), (p - 1).clip(0), (q - 1).clip(0))


def _of_pair(one: Variable, other: Variable) -> Phi:
    if one.kind in ("number", "fuzzy") and other.kind in ("nominal", "ordered"):
        one, other = other, one
    if "fuzzy" not in (one.kind, other.kind):
        return Phi(*map(np.squeeze, phi_squared(Stack([one]), Stack([other]))))
    x, y = shared(one, other)
    if not len(x):
        return Phi(0.0, 0, 0, 0)
    y = _basis(y)
    if one.kind in ("number", "fuzzy"):
        x = _basis(x)
        return Phi(((x @ y.T) ** 2).sum(), x.shape[1], len(x), len(y))
    sizes = np.bincount(x := x.astype(np.intp))
    total = sum((np.bincount(x, each) ** 2 / sizes.clip(1)).sum() for each in y)
    return Phi(total, len(x), np.count_nonzero(sizes) - 1, len(y))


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
    return float(_of_pair(one, other).strength(corrected, "number" in (one.kind, other.kind)))


def pearson(x: Any, y: Any) -> float:
    """Pearson's r, on the rows that have both.

    Examples
    --------
    >>> round(pearson([1, 2, 3, None], [2, 4, 7, 0]), 3)
    0.993
    """
    one, other = Variable.pair(x, y, ("number", "number"))
    return float(correlations(Stack([one]), Stack([other]))[0, 0])


def chi_square(x: Any, y: Any) -> float:
    """Pearson's χ² between two variables taken as categories, with no continuity correction.

    Examples
    --------
    >>> chi_square([*"aabb"], [1, 1, 2, 2])
    4.0
    """
    total, n, _, _ = _of_pair(*Variable.pair(x, y, ("nominal", "nominal")))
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
