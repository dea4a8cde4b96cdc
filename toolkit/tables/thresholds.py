"""Moving cut points off the patients' own values, which a saved model should not hold.

A cut point moves to between the training values on either side of it, so the training rows are
split exactly as before. Where it lands does not depend on the column's unit.
"""

from collections.abc import Sequence
from typing import Literal, Protocol

import numpy as np

from toolkit.tables.encoding import Column

Placement = Literal["readable", "midpoint", "blurred"]


class Nodes(Protocol):
    """The two arrays of a tree that are needed here."""

    @property
    def column(self) -> np.ndarray:
        """The position of the column that each node tests, or -1 for a leaf."""

    @property
    def threshold(self) -> np.ndarray:
        """Each node's threshold."""


def move_thresholds(
    trees: Sequence[Nodes], columns: Sequence[Column], values: np.ndarray, placement: Placement
) -> None:
    """Apply `between_values` to the thresholds of finished trees, in place.

    `values` holds the encoded training rows, columns × rows. Tests of levels stay as they are.
    """
    thresholds = np.concatenate([tree.threshold for tree in trees])
    positions = np.concatenate([tree.column for tree in trees])
    tests = np.flatnonzero(positions >= 0)
    tested = positions[tests].astype(np.min_scalar_type(len(columns)))  # small types sort faster
    tests = tests[np.argsort(tested, kind="stable")]
    ends = np.bincount(tested, minlength=len(columns)).cumsum()
    for position, nodes in enumerate(np.split(tests, ends[:-1])):
        if len(nodes) and not columns[position].levels:
            thresholds[nodes] = between_values(thresholds[nodes], values[position], placement)
    start = 0
    for tree in trees:
        tree.threshold[:] = thresholds[start : start + len(tree.threshold)]
        start += len(tree.threshold)


def between_values(cuts: np.ndarray, values: np.ndarray, placement: Placement) -> np.ndarray:
    """Move each cut to between the largest value at or below it and the smallest value above it.

    "midpoint" is halfway. So is "readable", except that a cut between consecutive whole numbers
    stays whole, since 50.5 would hide nothing that 50 shows. A model that cuts between nearly all
    neighbours needs "blurred", because each value could be worked out from the last midpoint.

    >>> between_values(np.array([2.0, 3.0]), np.array([2.0, 3.0, 4.2]), "readable").tolist()
    [2.0, 3.6]
    """
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) < 2 or len(cuts) == 0:
        return cuts
    gap_index = np.searchsorted(distinct, _with_tolerance(cuts), "right") - 1
    is_inside = (gap_index >= 0) & (gap_index < len(distinct) - 1)
    gap_index = gap_index.clip(0, len(distinct) - 2)
    below, above = distinct[gap_index], distinct[gap_index + 1]
    with np.errstate(all="ignore"):
        moved = _place(below, above, placement, distinct.mean(), distinct.std())
    return np.where(is_inside & (moved != below), moved, cuts)


def cuts_between(
    below: np.ndarray, above: np.ndarray, placement: Placement, columns: np.ndarray
) -> np.ndarray:
    """Place a cut between each pair of neighbouring values, for many columns at once.

    `columns` says which column each pair is from. `between_values` explains the placements.
    """
    sizes = np.bincount(columns)[columns]
    with np.errstate(all="ignore"):
        middles = (below + above) / 2
        means = np.bincount(columns, middles)[columns] / sizes
        squares = (below - means) ** 2 + (above - means) ** 2
        deviations = np.sqrt(np.bincount(columns, squares)[columns] / (2 * sizes))
        return _place(below, above, placement, means, deviations)


def _place(
    below: np.ndarray,
    above: np.ndarray,
    placement: Placement,
    mean: np.ndarray | float,
    deviation: np.ndarray | float,
) -> np.ndarray:
    """Give a number between each pair of values, or else the lower value."""
    if placement == "blurred":
        moved = _blurred_midpoint(below, above, mean, deviation)
    else:
        moved = _short_midpoint(below, above)
    is_between = (below < moved) & (_with_tolerance(moved) < above)  # false after an overflow
    if placement == "readable":
        is_between &= (below % 1 != 0) | (above - below != 1)
    return np.where(is_between, moved, below)


def inward(ends: Sequence[float], values: np.ndarray) -> tuple[float, float]:
    """Move the two ends of a range halfway to the next value inside, unless rows share them."""
    low, high = ends
    inside = values[(low < values) & (values < high)]
    if len(inside) and np.count_nonzero(values == low) == 1:
        low = (low + inside.min()) / 2
    if len(inside) and np.count_nonzero(values == high) == 1:
        high = (high + inside.max()) / 2
    return float(low), float(high)


def _with_tolerance(values: np.ndarray) -> np.ndarray:
    """The largest numbers that equal these but for rounding error, as the trees compare them."""
    return values + 1e-14 * np.abs(values)


def _short_midpoint(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """The midpoint, rounded up to a thousandth of the gap or less so that it prints in full."""
    scale = 10.0 ** np.maximum(np.ceil(3 - np.log10(above - below)), 3)
    scaled = (below + above) / 2 * scale
    return np.ceil(scaled - 1e-14 * np.abs(scaled)) / scale


def _blurred_midpoint(
    below: np.ndarray, above: np.ndarray, mean: np.ndarray | float, deviation: np.ndarray | float
) -> np.ndarray:
    """The midpoint, rounded on a grid whose step is a quarter to a half of the gap.

    The grid is laid out from the column's mean and standard deviation, so it scales with the unit.
    """
    step = deviation * 2.0 ** np.floor(np.log2((above - below) / 2 / deviation) + 1e-9)
    return mean + step * np.rint(((below + above) / 2 - mean) / step)
