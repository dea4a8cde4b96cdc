"""ReliefF: variables that tell a row from its nearest neighbours of another class."""

from typing import NamedTuple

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
from toolkit.tables.outcomes import Classes, sample_patients
from toolkit.tables.roles import predictors_and_patients
from toolkit.tables.types import ColumnLike, Groups, TableLike


def relieff(
    X: TableLike,
    y: ColumnLike,
    groups: Groups = None,
    *,
    n_neighbors: int = 10,
    sample: int | None = None,
    random_state: int | None = 0,
) -> pd.Series:
    """Rank variables by how much more they differ from a row's near misses than its near hits.

    A row's hits are its nearest rows of the same class, and its misses those of other classes. So
    ReliefF sees variables that matter only together. The distance is Manhattan's, on columns scaled
    to their range, and a nominal column adds 0 or 1. With missing values, the columns that both
    rows have stand for all. Rows that tie for the last neighbour share its weight. With many rows
    and few columns, all near rows share their levels, so a nominal column always gets 0.

    Parameters
    ----------
    X : DataFrame or array of shape (n_rows, n_columns)
        The variables.
    y : array-like of shape (n_rows,)
        The outcome.
    groups : array-like, column name or False, optional
        The patient ids, as for `evaluate`. A patient's rows are not each other's neighbours.
    n_neighbors : int, default=10
        The number of neighbours from each class.
    sample : int, optional
        Find the neighbours of only so many patients. With all, the time grows as the square of the
        number of rows.
    random_state : int or None, default=0
        The seed of that sample.

    Returns
    -------
    Series
        Each variable's weight, from -1 to 1, the largest first.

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
    roles.warn_of_ids()
    encoder, values = Encoder.learn(X)
    space = Space.learn(values, np.array([column.kind == "nominal" for column in encoder.columns]))
    points = space.place(values)
    n_rows = values.shape[1]

    by_class = np.argsort(classes.codes, kind="stable")
    queries = by_class
    if sample is not None:
        check_number("sample", sample, 1, whole=True)
        patients = numbered(values, classes.codes) if roles.patients is None else roles.patients
        by_patient = np.argsort(patients, kind="stable")
        queries = by_patient[sample_patients(patients, sample, random_state)[by_patient]]
    table = _Table(
        rows=np.ascontiguousarray(points.T),
        blocks=pack(points, by_class),
        metric=space.metric(points),
        by_class=by_class,
        class_starts=np.r_[0, np.bincount(classes.codes).cumsum()],
        classes=classes.codes,
        patients=np.arange(n_rows) if roles.patients is None else roles.patients,
    )

    query_blocks = pack(points, queries)
    sums = np.zeros((len(query_blocks), 2, 2, len(points)))
    arguments = table, queries, query_blocks, min(n_neighbors, n_rows), sums
    cost = 5 * points.size
    with quadratic(cost * len(sums), "Pass sample=2000 to use only so many patients' neighbours."):
        in_chunks("ReliefF", _sum_differences, len(sums), *arguments, cost=cost)
    differences, n_pairs = sums.sum(axis=0)
    from_hits, from_misses = differences / n_pairs.clip(1e-300)
    weights = np.zeros(len(values))
    has_pairs = n_pairs.all(axis=0)
    weights[space.columns] = np.where(has_pairs, from_misses - from_hits, 0)[: len(space.columns)]
    ranking = pd.Series(weights, as_frame(X).columns, name="relieff")
    return ranking.sort_values(ascending=False, kind="stable")


class _Table(NamedTuple):
    """The rows among which neighbours are sought."""

    rows: np.ndarray  # rows × columns, scaled
    blocks: np.ndarray  # the same in the order `by_class`, packed for vector arithmetic
    metric: Metric
    by_class: np.ndarray  # the rows' positions, class by class
    class_starts: np.ndarray  # where each class starts in that order
    classes: np.ndarray
    patients: np.ndarray


class _Candidates(NamedTuple):
    """Room for the search for one row's neighbours in one class."""

    smallest: np.ndarray  # the k smallest distances so far, in rising order
    rows: np.ndarray  # every row that was among them at some time
    distances: np.ndarray  # and its distance


@kernel
def _sum_differences(
    start: int,
    stop: int,
    table: _Table,
    queries: np.ndarray,
    query_blocks: np.ndarray,
    k: int,
    sums: np.ndarray,
) -> None:
    """Fill `sums`, which is query blocks × (differences, weights) × (hits, misses) × columns."""
    n_rows = len(table.rows)
    class_sizes = np.diff(table.class_starts)
    distances = np.empty((WIDTH, len(table.blocks), WIDTH))
    candidates = _Candidates(np.empty(k), np.empty(n_rows, dtype=np.int64), np.empty(n_rows))
    for block in range(start, stop):
        _distances_to_all(query_blocks[block], table, distances)
        for lane, row in enumerate(queries[block * WIDTH : (block + 1) * WIDTH]):
            own_class = table.classes[row]
            for label in range(len(class_sizes)):
                n_found = _find_nearest(row, label, distances[lane], table, candidates)
                is_miss = label != own_class
                # The misses of each other class count in proportion to that class's size.
                weight = class_sizes[label] / (n_rows - class_sizes[own_class]) if is_miss else 1.0
                _add_neighbours(row, n_found, weight, int(is_miss), table, candidates, sums[block])


@kernel(inner=True)
def _distances_to_all(query_block: np.ndarray, table: _Table, distances: np.ndarray) -> None:
    for block in range(len(table.blocks)):
        for lane in range(WIDTH):
            vector = to_block(query_block, lane, table.blocks[block], table.metric, False)
            simd.store(distances[lane, block], vector)


@kernel(inner=True)
def _find_nearest(
    row: int, label: int, distances: np.ndarray, table: _Table, candidates: _Candidates
) -> int:
    """List the rows of one class that may be among the k nearest, and count them."""
    smallest = candidates.smallest
    for rank in range(len(smallest)):
        smallest[rank] = np.inf
    first = table.class_starts[label]
    end = table.class_starts[label + 1]
    n_found = 0
    for block in range(first // WIDTH, (end - 1) // WIDTH + 1):
        near_lanes = simd.bitmask(simd.load(distances[block]) <= tied_up_to(smallest[-1]))
        while near_lanes:
            lane = simd.first_set_bit(near_lanes)
            near_lanes &= near_lanes - 1
            position = block * WIDTH + lane
            if not first <= position < end:
                continue
            other = table.by_class[position]
            if table.patients[other] == table.patients[row]:
                continue
            distance = distances[block, lane]
            candidates.rows[n_found] = other
            candidates.distances[n_found] = distance
            n_found += 1
            for rank in range(len(smallest)):  # an insertion sort, without branches
                larger = max(smallest[rank], distance)
                smallest[rank] = min(smallest[rank], distance)
                distance = larger
    return n_found


@kernel(inner=True)
def _add_neighbours(
    row: int,
    n_found: int,
    weight: float,
    side: int,
    table: _Table,
    candidates: _Candidates,
    sums: np.ndarray,
) -> None:
    """Add the differences from the k nearest rows. Rows that tie for the last share its weight."""
    k = min(len(candidates.smallest), n_found)
    kth_distance = candidates.smallest[k - 1]
    n_nearer = 0
    n_within = 0
    for distance in candidates.distances[:n_found]:
        n_nearer += tied_up_to(distance) < kth_distance
        n_within += distance <= tied_up_to(kth_distance)

    for index in range(n_found):
        distance = candidates.distances[index]
        if distance > tied_up_to(kth_distance):
            continue
        own_weight = weight / k
        if tied_up_to(distance) >= kth_distance:
            own_weight *= (k - n_nearer) / (n_within - n_nearer)
        other = candidates.rows[index]
        for column in range(table.rows.shape[1]):
            difference = abs(table.rows[row, column] - table.rows[other, column])
            is_known = difference == difference
            capped = min(difference, table.metric.caps[column])
            sums[0, side, column] += own_weight * capped if is_known else 0.0
            sums[1, side, column] += own_weight if is_known else 0.0
