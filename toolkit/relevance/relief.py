"""ReliefF."""

from typing import Any

import numpy as np
import pandas as pd

from toolkit.evaluation.folds import numbered
from toolkit.runtime import simd
from toolkit.runtime.budget import quadratic
from toolkit.runtime.compiling import kernel
from toolkit.runtime.parallel import in_chunks
from toolkit.runtime.simd import WIDTH
from toolkit.tables.checks import as_frame, check_number
from toolkit.tables.distance import Metric, Space, pack, tied_up_to, to_block
from toolkit.tables.encoding import Encoder
from toolkit.tables.outcomes import Classes
from toolkit.tables.roles import predictors_and_patients


def relieff(
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    n_neighbors: int = 10,
    sample: int | None = None,
    random_state: int | None = 0,
) -> pd.Series:
    """How much more each variable differs from near rows of other classes than of the same.

    It runs from -1 to 1, largest first, and sees variables that matter only together. The distance
    is Manhattan's on columns scaled to their range, with a nominal one adding 0 or 1. With gaps,
    the columns that both rows have stand for all, and a pair that lacks a variable says nothing of
    it. Rows that tie for the last place share it. With many rows and few columns, all near rows
    share their levels, and a nominal column gets 0 whatever it is worth.

    Parameters
    ----------
    groups : patient ids, or their column. A patient's rows are not each other's neighbours.
    sample : look around the rows of only so many patients. With all, the time grows as the
        square of the rows.

    References
    ----------
    Kononenko, European Conference on Machine Learning, 1994.

    Examples
    --------
    >>> X = pd.DataFrame(np.random.default_rng(0).random((300, 4)) > 0.5, columns=[*"abcd"])
    >>> sorted(relieff(X, X["b"] ^ X["d"]).index[:2])
    ['b', 'd']
    """
    check_number("n_neighbors", n_neighbors, 1, whole=True)
    classes = Classes.learn(y, as_frame(X))
    X, roles = predictors_and_patients(X, classes.codes, groups)
    patients = roles.patients
    encoder, values = Encoder.learn(X)
    space = Space.learn(values, np.array([column.kind == "nominal" for column in encoder.columns]))
    points, codes, n = space.place(values), classes.codes, values.shape[1]
    order = asked = np.argsort(codes, kind="stable")
    if sample is not None:
        check_number("sample", sample, 1, whole=True)
        owners = numbered(values, codes) if patients is None else patients
        turn = np.argsort(np.random.default_rng(random_state).permutation(owners.max() + 1))[owners]
        asked = np.argsort(turn, kind="stable")[: (turn < sample).sum()]
    patients, metric = np.arange(n) if patients is None else patients, space.metric(points)
    sums = np.zeros((-(-len(asked) // WIDTH), 2, 2, len(points)))
    tables = pack(points, order), pack(points, asked), np.ascontiguousarray(points.T), metric
    rows = order, asked, codes, patients, np.r_[0, np.bincount(codes).cumsum()]
    cost, k = 5 * points.size, min(n_neighbors, n)
    with quadratic(cost * len(sums), "Pass sample=2000 to look around only so many patients."):
        in_chunks("ReliefF", _look_around, len(sums), *tables, *rows, k, sums, cost=cost)
    apart, pairs = sums.sum(axis=0)
    hits, misses = apart / pairs.clip(1e-300)
    result = np.zeros(len(values))
    result[space.columns] = np.where(pairs.all(axis=0), misses - hits, 0)[: len(space.columns)]
    return pd.Series(result, as_frame(X).columns, name="relieff").sort_values(
        ascending=False, kind="stable"
    )


@kernel
def _look_around(
    start: int,
    stop: int,
    blocks: np.ndarray,
    queries: np.ndarray,
    rows: np.ndarray,
    metric: Metric,
    order: np.ndarray,
    asked: np.ndarray,
    codes: np.ndarray,
    patients: np.ndarray,
    ends: np.ndarray,
    k: int,
    sums: np.ndarray,
) -> None:
    """`sums` is query blocks × (differences, weights) × (hits, misses) × columns."""
    far, best = np.empty((WIDTH, len(blocks), WIDTH)), np.empty(k)
    near, distances = np.empty(len(order), dtype=np.int64), np.empty(len(order))
    for query in range(start, stop):
        _measure(queries[query], blocks, metric, far)
        for lane, row in enumerate(asked[query * WIDTH : (query + 1) * WIDTH]):
            others = len(order) - (ends[codes[row] + 1] - ends[codes[row]])
            for code in range(len(ends) - 1):
                low, high, miss = ends[code], ends[code + 1], code != codes[row]
                found = _nearest(far[lane], low, high, order, patients, row, best, near, distances)
                weight, size = (high - low) / others if miss else 1.0, min(k, found)
                last, inside, tied = best[size - 1], 0, 0
                for distance in distances[:found]:
                    inside += tied_up_to(distance) < last
                    tied += distance <= tied_up_to(last)
                for place in range(found):
                    if distances[place] <= tied_up_to(last):
                        sure = tied_up_to(distances[place]) < last
                        share = weight / size * (1 if sure else (size - inside) / (tied - inside))
                        _tally(rows, row, near[place], metric.caps, share, sums[query], int(miss))


@kernel(inner=True)
def _measure(own: np.ndarray, blocks: np.ndarray, metric: Metric, far: np.ndarray) -> None:
    for block in range(len(blocks)):
        for lane in range(WIDTH):
            simd.store(far[lane, block], to_block(own, lane, blocks[block], metric, False))


@kernel(inner=True)
def _nearest(
    far: np.ndarray,
    low: int,
    high: int,
    order: np.ndarray,
    patients: np.ndarray,
    row: int,
    best: np.ndarray,
    near: np.ndarray,
    distances: np.ndarray,
) -> int:
    """Sorts the least distances into `best`. Lists and counts every row that was in the race."""
    found = 0
    for slot in range(len(best)):
        best[slot] = np.inf
    for block in range(low // WIDTH, (high - 1) // WIDTH + 1):
        bits = simd.bitmask(simd.load(far[block]) <= tied_up_to(best[-1]))
        while bits:
            lane = simd.first_set_bit(bits)
            bits, place, distance = bits & (bits - 1), block * WIDTH + lane, far[block, lane]
            if low <= place < high and patients[order[place]] != patients[row]:
                near[found], distances[found], found = order[place], distance, found + 1
                for slot in range(len(best)):
                    best[slot], distance = min(best[slot], distance), max(best[slot], distance)
    return found


@kernel(inner=True)
def _tally(
    rows: np.ndarray,
    row: int,
    other: int,
    caps: np.ndarray,
    share: float,
    sums: np.ndarray,
    side: int,
) -> None:
    for column in range(rows.shape[1]):
        apart = abs(rows[row, column] - rows[other, column])
        sums[0, side, column] += share * min(apart, caps[column]) if apart == apart else 0.0
        sums[1, side, column] += share if apart == apart else 0.0
