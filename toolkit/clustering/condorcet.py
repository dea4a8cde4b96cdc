"""Clustering by the votes of the variables."""

from typing import Any, Self

import numpy as np

from toolkit.clustering._base import TableClusterer, drawn, unplaced
from toolkit.runtime.compiling import kernel
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import check_number
from toolkit.tables.encoding import quantile_cuts
from toolkit.tables.leaks import warn_of_leaks


class CondorcetClustering(TableClusterer):
    """Each variable votes on each pair of patients: together if they share its level, else apart.

    The clusters are those that win the most votes, so their number comes from the data. Numbers
    are cut into bins of equal counts. A gap abstains, an unseen level votes apart, and a row with
    nothing but gaps is labelled -1. Clusters are numbered from the largest, and the first wins a
    tie.

    Parameters
    ----------
    agreement : the share of the votes above which a pair gains by being together
    n_init : orders in which to move the rows, one at a time, until no move gains

    Attributes
    ----------
    labels_, n_clusters_ : each row's cluster, and how many there are
    criterion_ : over the pairs within clusters, the votes together less `agreement` of all votes

    References
    ----------
    Michaud, Future Generation Computer Systems 13:135, 1997.

    Examples
    --------
    >>> CondorcetClustering().fit_predict([[*"aab"], [*"aaa"], [*"xyz"], [*"aac"]]).tolist()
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

    def fit(self, X: Any, y: Any = None) -> Self:
        for name, least in [("max_clusters", 1), ("n_bins", 2), ("n_init", 1)]:
            check_number(name, getattr(self, name), least, whole=True)
        check_number("agreement", self.agreement, 0, 1)
        values, random = self._learn_columns(X), np.random.default_rng(self.random_state)
        warn_of_leaks(self.encoder_, values)
        self.cuts_ = {
            place: quantile_cuts(column, cells, self.n_bins)
            for place, (column, cells) in enumerate(zip(self.encoder_.columns, values, strict=True))
            if np.fmax.reduce(cells) > np.fmin.reduce(cells)
        }
        (slots, size), self.criterion_ = self._slots(values), -np.inf
        order = drawn(values, random, len(slots))
        order = order[~unplaced(X, (slots >= 0).sum(axis=1))[order]]
        with Progress("Condorcet clustering", self.n_init) as progress:
            for _ in range(self.n_init):
                labels = np.full(len(slots), -1)
                votes, criterion = np.zeros((size, min(self.max_clusters, len(slots)))), 0.0
                order = random.permutation(order)
                for _ in range(100):
                    moves = 0
                    for rows in np.array_split(order, 1 + slots.size * votes.shape[1] // 10**8):
                        gain, moved = _move(slots, rows, float(self.agreement), votes, labels)
                        criterion, moves = criterion + gain, moves + moved
                        progress.advance(0)
                    if not moves:
                        break
                if criterion > self.criterion_ + 1e-9:
                    self.criterion_, best, self.votes_ = criterion, labels, votes
                progress.advance()
        sizes = np.bincount(best[best >= 0], minlength=1)
        ranking = np.argsort(-sizes, kind="stable")
        self.n_clusters_, self.labels_ = (
            int(np.count_nonzero(sizes)),
            np.append(np.argsort(ranking), -1)[best],
        )
        self.votes_ = self.votes_[:, ranking[: max(self.n_clusters_, 1)]]
        return self

    def _slots(self, values: np.ndarray) -> tuple[np.ndarray, int]:
        """Rows × variables × 2: the tally of a cell's level and that of its variable, or -1."""
        slots, size = np.full((values.shape[1], len(self.cuts_), 2), -1), 1  # 0 is for the unseen
        for variable, (place, cuts) in enumerate(self.cuts_.items()):
            cells, known = values[place], ~np.isnan(values[place])
            seen = (cells >= 0) | (not self.encoder_.columns[place].levels)
            slots[known, variable, 0] = (seen * (size + 1 + np.searchsorted(cuts, cells)))[known]
            slots[known, variable, 1], size = size, size + len(cuts) + 2
        return slots.reshape(len(slots), -1), size

    def predict(self, X: Any) -> np.ndarray:
        """The cluster that each row would gain most by joining."""
        slots, _ = self._slots(self._encode(X))
        gains = np.zeros((len(slots), self.votes_.shape[1]))
        for place, own in enumerate(slots.T):
            gains += (own >= 0)[:, None] * self.votes_[own] * (-self.agreement if place % 2 else 1)
        return np.where(unplaced(X, (slots >= 0).sum(axis=1)), -1, gains.argmax(axis=1))


@kernel
def _move(
    slots: np.ndarray, order: np.ndarray, agreement: float, votes: np.ndarray, labels: np.ndarray
) -> tuple[float, int]:
    """One pass over the rows. `votes` is tallies × clusters, and an empty cluster gains nothing."""
    gains, total, moves = np.empty(votes.shape[1]), 0.0, 0
    for row in order:
        old = labels[row]
        _gains(slots[row], old, agreement, votes, gains)
        new = gains.argmax()
        if old < 0 or gains[new] > gains[old] + 1e-9:
            total += gains[new] - (gains[old] if old >= 0 else 0)
            labels[row], moves = new, moves + 1
            for slot in slots[row]:
                votes[slot, old] -= slot >= 0 and old >= 0
                votes[slot, new] += slot >= 0
    return total, moves


@kernel(inner=True)
def _gains(
    slots: np.ndarray, own: int, agreement: float, votes: np.ndarray, gains: np.ndarray
) -> None:
    """What a row gains in each cluster. In its `own`, it does not vote for itself."""
    for cluster in range(len(gains)):
        together, cast, itself = 0.0, 0.0, 1.0 * (cluster == own)
        for place in range(len(slots) // 2):
            level, variable = slots[np.uint64(2 * place)], slots[np.uint64(2 * place + 1)]
            if level >= 0:
                together += votes[np.uint64(level), cluster] - itself
                cast += votes[np.uint64(variable), cluster] - itself
        gains[cluster] = together - agreement * cast
