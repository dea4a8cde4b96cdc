"""The one distance: Euclidean on columns scaled to their range.

A nominal column adds 0 or 1. Constant and empty columns are left out. With gaps, the columns that
both rows have stand for all of them, and rows that share none are as far apart as can be.
Kernels work on squared distances, from one row to a block of `WIDTH` rows at a time.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from toolkit.runtime import simd
from toolkit.runtime.compiling import kernel
from toolkit.runtime.parallel import in_chunks
from toolkit.runtime.simd import WIDTH


class Metric(NamedTuple):
    caps: np.ndarray  # the most that each column adds: 1 if nominal, else infinity
    n_plain: int  # this many leading columns are numbers without gaps
    farthest: float  # between rows that share no column


@dataclass(frozen=True)
class Space:
    """The scaling that was learned from a table."""

    columns: np.ndarray
    low: np.ndarray
    span: np.ndarray
    caps: np.ndarray

    @classmethod
    def learn(cls, values: np.ndarray, nominal: np.ndarray) -> Self:
        low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
        # A mean of equal values can differ from them in the last digit: that is still constant.
        columns = np.flatnonzero(high - low > 1e-14 * np.abs(high))
        awkward = nominal | np.isnan(values).any(axis=1)
        columns = columns[np.argsort(awkward[columns], kind="stable")]
        span, caps = np.where(nominal, 1, high - low), np.where(nominal, 1, np.inf)
        return cls(columns, low[columns], span[columns], caps[columns])

    def place(self, values: np.ndarray) -> np.ndarray:
        """Encoded values as points, columns × rows. With no usable column, all coincide."""
        if not len(self.columns):
            return np.zeros((1, values.shape[1]))
        points = np.empty((len(self.columns), values.shape[1]))

        def scale(start: int, stop: int) -> None:
            own = points[start:stop]
            np.subtract(values[self.columns[start:stop]], self.low[start:stop, None], out=own)
            own /= self.span[start:stop, None]

        in_chunks("Scaling", scale, len(points), cost=4 * values.shape[1])
        return points

    def metric(self, points: np.ndarray) -> Metric:
        """What the kernels need in order to measure among these points."""
        caps = self.caps if len(self.columns) else np.array([np.inf])
        plain = np.isinf(caps) & ~np.isnan(points).any(axis=1)
        return Metric(caps, int(np.append(plain, False).argmin()), float(len(caps)))


@kernel
def pack(points: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The points in this order as blocks × columns × `WIDTH`. The last one fills its block."""
    blocks = np.empty((-(-len(order) // WIDTH), len(points), WIDTH))
    for column in range(len(points)):
        for place in range(len(blocks) * WIDTH):
            row = order[min(place, len(order) - 1)]
            blocks[place // WIDTH, column, place % WIDTH] = points[column, row]
    return blocks


@kernel(inner=True)
def to_block(own: np.ndarray, lane: int, block: np.ndarray, metric: Metric, squared: bool) -> Any:
    """Squared or Manhattan distances from the row in one lane of `own` to each row of `block`."""
    zero, one = simd.broadcast(0.0), simd.broadcast(1.0)
    total = zero
    for column in range(metric.n_plain):
        apart = own[column, lane] - simd.load(block[column])
        size = abs(apart)
        total = simd.add_product(total, apart, apart) if squared else total + size
    if metric.n_plain == len(block):
        return total
    shared, below = simd.broadcast(metric.n_plain), simd.broadcast(-1.0)
    for column in range(metric.n_plain, len(block)):
        apart = own[column, lane] - simd.load(block[column])
        term = apart * apart if squared else abs(apart)
        if metric.caps[column] < np.inf:
            cap = simd.broadcast(metric.caps[column])
            term = simd.minimum(term, cap)  # still NaN at a gap
        total = simd.where(below < term, total + term, total)
        shared = simd.where(below < term, shared + one, shared)
    total = total * len(block) / shared
    return simd.where(zero < shared, total, metric.farthest)


@kernel(inner=True)
def to_box(block: np.ndarray, box: np.ndarray, metric: Metric) -> Any:
    """For each row of `block`, a bound under its squared distance to any row in the box."""
    zero = simd.broadcast(0.0)
    total = zero
    for column in range(len(block)):
        cells = simd.load(block[column])
        low, high = simd.broadcast(box[column, 0]), simd.broadcast(box[column, 1])
        nearest = simd.maximum(cells, low)
        apart = cells - simd.minimum(nearest, high)
        if column < metric.n_plain:
            total = simd.add_product(total, apart, apart)
        else:
            term, cap = apart * apart, simd.broadcast(metric.caps[column])
            term = simd.minimum(term, cap)
            total = total + simd.maximum(zero, term)
    return total


@kernel(inner=True)
def tied_up_to(distance: float) -> float:
    """The largest distance that equals this one but for rounding, as after a change of units."""
    return distance * (1 + 1e-10) + 1e-24
