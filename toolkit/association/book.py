"""The indices of section 6.2 of Nettleton's book. Independent variables do not give them 0."""

from typing import Any

import numpy as np
import pandas as pd

from toolkit.association.variables import Variable, shared


def overlap(numbers: Any, categories: Any, density: bool = False) -> float:
    """1 less the mean share of a category's range that lies within another's.

    With `density`, each share is first multiplied by the share of the category's rows in there.

    Examples
    --------
    >>> overlap([0, 10, 5, 25], [*"aabb"])
    0.625
    """
    return ranges_apart(*Variable.pair(numbers, categories, ("number", "nominal")), density)


def ranges_apart(number: Variable, other: Variable, density: bool = False) -> float:
    values, groups = shared(number, other)
    groups, levels = pd.factorize(groups.argmax(axis=1) if other.kind == "fuzzy" else groups)
    if len(levels) < 2:
        return np.nan
    by_group = values[np.argsort(groups, kind="stable")]
    parts = [np.sort(part) for part in np.split(by_group, np.bincount(groups).cumsum()[:-1])]
    low, high, total = np.array([p[0] for p in parts]), np.array([p[-1] for p in parts]), 0.0
    for own in parts:
        common = np.minimum(high, own[-1]) - np.maximum(low, own[0])
        shares = np.maximum(common, 0) / span if (span := own[-1] - own[0]) else 1.0 * (common >= 0)
        if density:
            shares *= (np.searchsorted(own, high, "right") - np.searchsorted(own, low)) / len(own)
        total += shares.sum() - 1  # less its own
    return float(1 - total / (len(parts) * (len(parts) - 1)))


def fuzzy_closeness(memberships: Any, other: Any, degrees: Any = None) -> float:
    """1 less twice the mean absolute deviation of memberships within the other's categories.

    If `other` is memberships too, each variable is made crisp in turn, and the results averaged.

    Parameters
    ----------
    memberships : rows × categories
    other : each row's category, or rows × categories
    degrees : how far each row belongs to its category in `other`. Its deviations count too.

    Examples
    --------
    >>> round(fuzzy_closeness([[1, 0], [0.8, 0.2], [0, 1], [0, 1]], [*"aabb"]), 2)
    0.9
    """
    if degrees is not None:
        memberships = np.c_[memberships, degrees]
    return closeness(*Variable.pair(memberships, other, ("fuzzy", "nominal")))


def closeness(fuzzy: Variable, other: Variable) -> float:
    def within(memberships: np.ndarray, groups: np.ndarray) -> float:
        table = pd.DataFrame(memberships)
        deviations = (table - table.groupby(groups).transform("mean")).abs()
        return float(1 - 2 * deviations.groupby(groups).mean().mean().mean())

    x, y = shared(fuzzy, other)
    if other.kind != "fuzzy":
        return within(x, y)
    return (within(x, y.argmax(axis=1)) + within(y, x.argmax(axis=1))) / 2


def membership_distance(memberships: Any, other: Any) -> float:
    """The sum of the differences between each membership and each of the other's, in a mean row.

    Examples
    --------
    >>> membership_distance([[1, 0]], [[0.5, 0.5]])
    2.0
    """
    x, y = shared(*Variable.pair(memberships, other, ("fuzzy", "fuzzy")))
    return float(sum(np.abs(x - each[:, None]).sum(axis=1).mean() for each in y.T))
