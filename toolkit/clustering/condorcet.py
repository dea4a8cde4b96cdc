"""Condorcet clustering, in which the variables vote on which patients belong together.

The votes on all pairs of rows are never listed. Instead, each cluster has counters: for each
variable, how many of its rows have each level, and how many have any level. A row that joins a
cluster wins a vote from every row with the same level, out of all the rows with any level.
"""

import math
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from toolkit.clustering._base import TableClusterer, empty_rows, random_rows
from toolkit.clustering._kernels import reassign_rows
from toolkit.runtime.parallel import in_chunks
from toolkit.runtime.progress import Progress
from toolkit.runtime.simd import WIDTH
from toolkit.tables.checks import check_number
from toolkit.tables.encoding import Column, quantile_cuts
from toolkit.tables.leaks import warn_of_leaks
from toolkit.tables.thresholds import between_values
from toolkit.tables.types import TableLike

_MAX_PASSES = 100
_UNSEEN_LEVEL = 0  # the counter for a level that no training row had, which stays at 0


class _Partition(NamedTuple):
    labels: np.ndarray
    votes: np.ndarray  # counters × clusters
    criterion: float


class CondorcetClustering(TableClusterer):
    """Clustering by the votes of the variables, which also chooses the number of clusters.

    Each variable votes on each pair of patients: "together" if they have the same level, and
    "apart" if not. The method searches for the partition that agrees with the most votes.

    Numbers are cut into bins of equal frequency. A missing value abstains, an unseen level votes
    "apart", and a row with only missing values is labelled -1. Clusters are numbered from the
    largest, and a tie goes to the first.

    Parameters
    ----------
    max_clusters : int, default=9
        The maximum number of clusters.
    agreement : float, default=0.5
        A pair gains by being in one cluster if more than this proportion of its votes are
        "together". A higher value gives more clusters.
    n_bins : int, default=3
        The number of bins for each numeric variable.
    n_init : int, default=10
        The number of searches. Each moves the rows one at a time, in a random order of its own,
        until no move improves the criterion.
    random_state : int or None, default=0
        The seed for those orders.

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
        The cluster of each training row.
    n_clusters_ : int
        The number of clusters found.
    criterion_ : float
        The votes "together" minus `agreement` times all votes, over the pairs within clusters.

    References
    ----------
    Michaud, Future Generation Computer Systems 13:135, 1997.

    Examples
    --------
    Three of these patients agree on two of the three variables.

    >>> X = [["a", "a", "b"], ["a", "a", "a"], ["x", "y", "z"], ["a", "a", "c"]]
    >>> CondorcetClustering().fit_predict(X).tolist()
    [0, 0, 1, 0]
    """

    def __init__(
        self,
        max_clusters: int = 9,
        agreement: float = 0.5,
        n_bins: int = 3,
        n_init: int = 10,
        random_state: int | None = 0,
    ) -> None:
        self.max_clusters = max_clusters
        self.agreement = agreement
        self.n_bins = n_bins
        self.n_init = n_init
        self.random_state = random_state

    def fit(self, X: TableLike, y: None = None) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : DataFrame or array
            The patients, with columns of any type and with missing values.
        y : None
            Ignored. It is accepted so that the model can be used in a pipeline.

        Returns
        -------
        CondorcetClustering
            This model, fitted.
        """
        check_number("max_clusters", self.max_clusters, 1, whole=True)
        check_number("n_bins", self.n_bins, 2, whole=True)
        check_number("n_init", self.n_init, 1, whole=True)
        check_number("agreement", self.agreement, 0, 1)
        random = np.random.default_rng(self.random_state)
        values = self._learn_columns(X)
        warn_of_leaks(self.encoder_, values)

        # 1. Cut each variable that varies into levels.
        self.cuts_ = {
            index: self._cut_points(column, values[index])
            for index, column in enumerate(self.encoder_.columns)
            if np.fmax.reduce(values[index]) > np.fmin.reduce(values[index])
        }
        counters, n_counters = self._counters(values)
        empty = empty_rows(X, (counters >= 0).sum(axis=1))

        # 2. Search from several random orders of the rows, and keep the best partition.
        order = random_rows(values, random, len(counters))
        order = order[~empty[order]]
        orders = []
        for _ in range(self.n_init):
            order = random.permutation(order)
            orders.append(order)

        def search(start: int, stop: int) -> list[_Partition]:
            return [self._search(counters, n_counters, order) for order in orders[start:stop]]

        cost = min(20 * counters.size, 1e8)  # a search lets interrupts through by itself
        self.criterion_ = -np.inf
        for partition in chain(*in_chunks("Condorcet clustering", search, len(orders), cost=cost)):
            if partition.criterion > self.criterion_ + 1e-9:
                best = partition
                self.criterion_ = partition.criterion

        # 3. Number the clusters from the largest.
        sizes = np.bincount(best.labels[~empty], minlength=1)
        by_size = np.argsort(-sizes, kind="stable")
        self.n_clusters_ = int(np.count_nonzero(sizes))
        self.labels_ = np.where(empty, -1, np.argsort(by_size)[best.labels])
        self.votes_ = best.votes[:, by_size[: max(self.n_clusters_, 1)]]
        return self

    def _cut_points(self, column: Column, values: np.ndarray) -> np.ndarray:
        cuts = quantile_cuts(column, values, self.n_bins)
        return cuts if column.levels else between_values(cuts, values, "readable")

    def _used_positions(self) -> np.ndarray:
        return np.array(list(self.cuts_))

    def _search(self, counters: np.ndarray, n_counters: int, order: np.ndarray) -> _Partition:
        """Start with no row assigned, and move rows to their best cluster until none moves."""
        n_rows = len(counters)
        n_clusters = min(self.max_clusters, n_rows)
        votes = np.zeros((n_counters, math.ceil(n_clusters / WIDTH) * WIDTH))
        criterion = 0.0
        agreement = float(self.agreement)
        # Rows are read faster from a copy in their order. Short calls let an interrupt through.
        ordered_labels = np.full(len(order), -1)
        n_chunks = 1 + counters.size * n_clusters // 10**8
        chunks = [np.array_split(each, n_chunks) for each in (counters[order], ordered_labels)]
        with Progress("Condorcet clustering", None) as progress:
            for _ in range(_MAX_PASSES):
                total_moves = 0
                for rows, own_labels in zip(*chunks, strict=True):
                    gain, n_moves = reassign_rows(rows, agreement, n_clusters, votes, own_labels)
                    criterion += gain
                    total_moves += n_moves
                    progress.advance()
                if total_moves == 0:
                    break
        labels = np.full(n_rows, -1)
        labels[order] = ordered_labels
        return _Partition(labels, votes[:, :n_clusters], criterion)

    def _counters(self, values: np.ndarray) -> tuple[np.ndarray, int]:
        """List the counters that each row adds to, and give the number of counters in all.

        A row has two for each variable: that of its own level, and then that of any level. Both are
        -1 if the value is missing.
        """
        n_rows = values.shape[1]
        counters = np.full((n_rows, len(self.cuts_), 2), -1)
        n_counters = _UNSEEN_LEVEL + 1
        for variable, (index, cuts) in enumerate(self.cuts_.items()):
            column = values[index]
            any_level = n_counters
            same_level = any_level + 1 + np.searchsorted(cuts, column)
            if self.encoder_.columns[index].levels:
                same_level[column < 0] = _UNSEEN_LEVEL
            known = ~np.isnan(column)
            counters[known, variable, 0] = same_level[known]
            counters[known, variable, 1] = any_level
            n_counters += len(cuts) + 2
        return counters.reshape(n_rows, -1), n_counters

    def predict(self, X: TableLike) -> np.ndarray:
        """Assign each row to the cluster in which it would add most to the criterion.

        Parameters
        ----------
        X : DataFrame or array
            Patients with the training table's columns.

        Returns
        -------
        ndarray of shape (n_rows,)
            The number of each row's cluster.
        """
        counters, _ = self._counters(self._encode(X))
        gains = np.zeros((len(counters), self.votes_.shape[1]))
        for same_level, any_level in zip(counters.T[0::2], counters.T[1::2], strict=True):
            known = (same_level >= 0)[:, None]
            gains += np.where(known, self.votes_[same_level], 0)
            gains -= np.where(known, self.agreement * self.votes_[any_level], 0)
        empty = empty_rows(X, (counters >= 0).sum(axis=1))
        return np.where(empty, -1, gains.argmax(axis=1))
