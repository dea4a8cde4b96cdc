"""The distance between two rows: Euclidean, on columns that are scaled to their range.

A nominal column adds 0 if the levels are the same, and 1 if they differ. Constant and empty columns
are left out. With missing values, the sum over the columns that both rows have is scaled up to all
columns, and rows that have no column in common are as far apart as is possible.

Kernels work on squared distances, from one row to a *block* of `WIDTH` rows at a time.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from toolkit.runtime import simd
from toolkit.runtime.compiling import kernel
from toolkit.runtime.parallel import in_chunks
from toolkit.runtime.simd import WIDTH, Vector


class Metric(NamedTuple):
    """What a kernel needs to know about the columns."""

    caps: np.ndarray  # the most that each column adds: 1 if it is nominal, and otherwise infinity
    n_complete: int  # this many leading columns are numbers with no missing value
    farthest: float  # the squared distance between rows that have no column in common


@kernel(inner=True)
def to_block(
    queries: np.ndarray, lane: int, block: np.ndarray, metric: Metric, squared: bool
) -> Vector:
    """The distances from the row in one lane of the block `queries` to each row of `block`.

    They are squared Euclidean distances, or Manhattan distances if `squared` is false.
    """
    n_columns = len(block)
    total = simd.broadcast(0.0)
    for column in range(metric.n_complete):
        difference = queries[column, lane] - simd.load(block[column])
        if squared:
            total = simd.add_product(total, difference, difference)
        else:
            total += abs(difference)
    if metric.n_complete == n_columns:
        return total

    n_shared = simd.broadcast(metric.n_complete)
    for column in range(metric.n_complete, n_columns):
        difference = queries[column, lane] - simd.load(block[column])
        term = column_term(difference, metric.caps[column], squared)
        total, n_shared = add_if_known(total, n_shared, term)
    return simd.where(n_shared > 0, total * n_columns / n_shared, metric.farthest)


@kernel(inner=True)
def column_term(difference: Vector, cap: float, squared: bool) -> Vector:
    """What one column adds to the distances. It is NaN where either value is missing."""
    term = difference * difference if squared else abs(difference)
    if cap < np.inf:
        return simd.minimum(term, cap)
    return term


@kernel(inner=True)
def add_if_known(total: Vector, n_shared: Vector, term: Vector) -> tuple[Vector, Vector]:
    """Add a column's term to the total and count the column, in the lanes where it is not NaN."""
    known = term >= 0
    return simd.where(known, total + term, total), simd.where(known, n_shared + 1, n_shared)


@kernel(inner=True)
def to_box(block: np.ndarray, box: np.ndarray, metric: Metric) -> Vector:
    """For each row of `block`, a lower bound on its squared distance to any row in a box.

    `box` holds the lowest and the highest value of each column.
    """
    total = simd.broadcast(0.0)
    for column in range(len(block)):
        values = simd.load(block[column])
        nearest = simd.minimum(simd.maximum(values, box[column, 0]), box[column, 1])
        difference = values - nearest
        if column < metric.n_complete:
            total = simd.add_product(total, difference, difference)
        else:
            term = column_term(difference, metric.caps[column], True)
            total += simd.maximum(0.0, term)  # a missing value adds nothing
    return total


@kernel(inner=True)
def tied_up_to(distance: float) -> float:
    """The largest distance that equals this one but for rounding, as after a change of units."""
    return distance * (1 + 1e-10) + 1e-24


@kernel
def pack(points: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The points in this order, as blocks × columns × `WIDTH`.

    The last point is repeated to fill the last block.
    """
    n_blocks = (len(order) + WIDTH - 1) // WIDTH
    blocks = np.empty((n_blocks, len(points), WIDTH))
    for column in range(len(points)):
        for index in range(n_blocks * WIDTH):
            row = order[min(index, len(order) - 1)]
            blocks[index // WIDTH, column, index % WIDTH] = points[column, row]
    return blocks


@dataclass(frozen=True)
class Space:
    """The scaling that was learned from a table."""

    columns: np.ndarray  # the positions of the columns that vary, with complete numbers first
    low: np.ndarray
    span: np.ndarray
    caps: np.ndarray  # as in `Metric`

    @classmethod
    def learn(cls, values: np.ndarray, nominal: np.ndarray) -> Self:
        """Learn from encoded values, columns × rows, and from which columns are nominal."""
        low = np.fmin.reduce(values, axis=1)
        high = np.fmax.reduce(values, axis=1)
        # A mean of equal values can differ from them in the last digit, and is still constant.
        columns = np.flatnonzero(high - low > 1e-14 * np.abs(high))
        is_slow = nominal | np.isnan(values).any(axis=1)
        columns = columns[np.argsort(is_slow[columns], kind="stable")]
        span = np.where(nominal, 1, high - low)
        caps = np.where(nominal, 1, np.inf)
        return cls(columns, low[columns], span[columns], caps[columns])

    def place(self, values: np.ndarray) -> np.ndarray:
        """Scale encoded values to points, columns × rows. If no column varies, all are the same."""
        if not len(self.columns):
            return np.zeros((1, values.shape[1]))
        points = np.empty((len(self.columns), values.shape[1]))

        def scale(start: int, stop: int) -> None:
            chunk = points[start:stop]
            np.subtract(values[self.columns[start:stop]], self.low[start:stop, None], out=chunk)
            chunk /= self.span[start:stop, None]

        in_chunks("Scaling", scale, len(points), cost=4 * values.shape[1])
        return points

    def metric(self, points: np.ndarray) -> Metric:
        """What the kernels need in order to measure distances among these points."""
        caps = self.caps if len(self.columns) else np.array([np.inf])
        is_complete = np.isinf(caps) & ~np.isnan(points).any(axis=1)
        n_complete = np.logical_and.accumulate(is_complete).sum()
        return Metric(caps, int(n_complete), farthest=float(len(caps)))
