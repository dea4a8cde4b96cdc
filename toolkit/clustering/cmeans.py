"""Fuzzy c-means, as an estimator."""

from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special
from scipy.spatial.distance import pdist
from sklearn.utils.validation import check_is_fitted

from toolkit.clustering._base import SAMPLE, TableClusterer, Whitening, drawn, unplaced
from toolkit.clustering._kernels import Blocks, Partition, alternate, memberships
from toolkit.runtime import parallel
from toolkit.runtime.budget import check_memory
from toolkit.tables.checks import as_frame, check_choice, check_number, warn
from toolkit.tables.coordinates import filled, principal_axes
from toolkit.tables.ordering import content_codes

NORMS = ("diagonal", "euclidean", "mahalanobis")


class FuzzyCMeans(TableClusterer):
    """Bezdek's fuzzy c-means: every patient belongs to every cluster, to a degree.

    Distances and centres use the columns that a row has. In Mahalanobis's norm, a gap takes the
    value expected from the row's other columns instead. An unseen level counts as a gap. A row with
    nothing but gaps has equal memberships and the label -1. Clusters are numbered along the data's
    main axis, and the first wins a tie.

    Parameters
    ----------
    m : the fuzzifier, over 1. The higher, the more the clusters overlap.
        With many columns, 2 draws every centre onto the mean. "auto" goes halfway from 1 to the m
        at which that happens (Yu, Cheng and Huang, 2004), but not past 2, and lower still if two
        centres merge.
    norm : "diagonal" standardises each column, "euclidean" keeps the table's units, and
        "mahalanobis" also discounts correlations
    tol : stop once no centre moves this many standard deviations. With 0, every iteration runs.
    n_init : starts to try, each by greedy k-means++. Past 8,192 rows they are tried on a sample.

    Attributes
    ----------
    cluster_centers_ : clusters × `coordinates_.names`, in the table's units. `centres()` labels it.
    memberships_ : rows × clusters, each row summing to 1
    labels_ : each row's strongest cluster
    m_, n_iter_, converged_ : the fuzzifier used, and how the iterations ended
    partition_coefficient_ : from 1 / n_clusters, for no structure, to 1, for crisp clusters
    partition_entropy_ : from 0, for crisp clusters, to ln(n_clusters)
    xie_beni_ : the spread within clusters over the distance between the nearest two centres

    References
    ----------
    Bezdek, Pattern Recognition with Fuzzy Objective Function Algorithms, Plenum, 1981.

    Examples
    --------
    >>> model = FuzzyCMeans(2).fit([[0], [1], [9], [10]])
    >>> model.cluster_centers_.round(1).tolist(), model.predict_proba([[5]]).round(2).tolist()
    ([[0.5], [9.5]], [[0.5, 0.5]])
    """

    def __init__(
        self,
        n_clusters: int = 3,
        m: float | str = "auto",
        norm: str = "diagonal",
        max_iter: int = 300,
        tol: float = 1e-6,
        n_init: int = 4,
        random_state: int | None = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.norm = norm
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        self._check_settings()
        points = self._learn_points(X, None if self.norm == "euclidean" else "standard")
        random = np.random.default_rng(self.random_state)
        size = 24 * points.shape[1] * min(self.n_clusters, points.shape[1])
        check_memory(f"Membership of {self.n_clusters:,} clusters", size, "Lower n_clusters.")
        with parallel.serial_algebra():
            rows = drawn(points, random, max(SAMPLE, 20 * self.n_clusters))
            self.whitening_ = Whitening.learn(points) if self.norm == "mahalanobis" else None
            points = self._whiten(points)
            blocks = self._blocks(points)
            empty = unplaced(X, blocks.known)
            sample = points[:, rows[~empty[rows]]]
            complete = filled(sample)
            if (distinct := _distinct(complete, self.n_clusters)) < self.n_clusters:
                raise ValueError(
                    f"There are more clusters ({self.n_clusters}) than distinct rows ({distinct}"
                    f"{' in a sample' * (len(rows) < len(empty))}). Lower n_clusters."
                )
            lengths = np.linalg.norm(complete, axis=0)
            (share,), (axis,) = principal_axes(complete / np.where(lengths, lengths, 1), 1)
            starts = [_spread_out(complete, self.n_clusters, random) for _ in range(self.n_init)]
        unit = np.sqrt(np.mean(lengths**2) / len(points))
        trial = self._blocks(sample) if len(rows) < len(empty) and self.n_init > 1 else blocks

        safe = min(1 + share / max(1 - 2 * share, 1e-9), 2)
        for m in 1 + (safe - 1) / 2 ** np.arange(5) if self.m == "auto" else [self.m]:
            self.m_ = float(m)
            best = self._descend(blocks, trial, starts, unit)
            nearest = pdist(best.centres).min(initial=np.inf)
            if not (merged := nearest < 0.05 * np.median(lengths)):
                break
        if merged:
            warn(
                f"With m = {self.m_:.3g}, some centres have merged, so there are fewer than "
                f"{self.n_clusters} distinct clusters. Lower m or n_clusters."
            )
        self.n_iter_, self.converged_ = best.n_iter, bool(best.move <= self.tol * unit)
        self.points_ = best.centres[np.argsort(best.centres @ axis, kind="stable")]
        self.memberships_, objective = memberships(blocks, self.points_, self.m_)
        self.labels_ = np.where(empty, -1, self.memberships_.argmax(axis=1))
        shares = self.memberships_[~empty] if empty.any() else self.memberships_
        self.partition_coefficient_ = float(np.einsum("ij,ij->", shares, shares) / len(shares))
        self.partition_entropy_ = float(special.entr(shares).sum() / len(shares))
        self.xie_beni_ = float(objective / blocks.known.sum() / max(nearest**2, 1e-300))
        centres = self.whitening_.back(self.points_) if self.whitening_ else self.points_
        self.cluster_centers_ = self.coordinates_.restore(centres)
        return self

    def _check_settings(self) -> None:
        for name in ("n_clusters", "max_iter", "n_init"):
            check_number(name, getattr(self, name), 1, whole=True)
        check_number("tol", self.tol, 0)
        check_choice("norm", self.norm, NORMS)
        if self.m != "auto" and (isinstance(self.m, str | None) or not 1 < self.m <= 100):
            raise ValueError(
                f'The fuzzifier m must be "auto" or greater than 1 (up to 100), not {self.m!r}. '
                "At 1 the clusters are crisp: for that, use scikit-learn's KMeans."
            )

    def _descend(
        self, blocks: Blocks, trial: Blocks, starts: list[np.ndarray], unit: float
    ) -> Partition:
        """Take each start most of the way, and the best of them to the end."""
        if len(starts) > 1:
            rough = max(self.tol, 3e-3) * unit

            def descend(first: int, stop: int) -> list[Partition]:
                with parallel.limit_threads(1):
                    own = starts[first:stop]
                    return [alternate(trial, each, self.m_, self.max_iter, rough) for each in own]

            cost = min(3 * trial.cells.size * self.n_clusters, 1e8)
            tried = chain(*parallel.in_chunks("Fuzzy c-means", descend, len(starts), cost=cost))
            starts = [min(tried, key=lambda each: each.objective).centres]
        return alternate(blocks, starts[0], self.m_, self.max_iter, self.tol * unit)

    def _whiten(self, points: np.ndarray) -> np.ndarray:
        return self.whitening_.forth(points) if self.whitening_ else points

    def _blocks(self, points: np.ndarray) -> Blocks:
        if self.whitening_:
            return Blocks.of(points, np.zeros(len(points), dtype=int))
        return super()._blocks(points)

    def _shares(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        points = self._points(X)
        blocks = self._blocks(self._whiten(points))
        return memberships(blocks, self.points_, self.m_)[0], unplaced(X, blocks.known)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Memberships, rows × clusters. They are degrees of likeness and not probabilities."""
        return self._shares(X)[0]

    def memberships(self, X: Any) -> pd.DataFrame:
        """`predict_proba`, under the table's index."""
        return pd.DataFrame(self.predict_proba(X), as_frame(X).index).rename_axis(columns="cluster")

    def predict(self, X: Any) -> np.ndarray:
        """Each row's strongest cluster."""
        shares, empty = self._shares(X)
        return np.where(empty, -1, shares.argmax(axis=1))

    def centres(self) -> pd.DataFrame:
        """Each cluster's value of each variable, or share of each level."""
        check_is_fitted(self)
        return self.coordinates_.table(self.cluster_centers_, "cluster")


def _distinct(points: np.ndarray, enough: int) -> int:
    """How many rows differ, counted only until there are enough."""
    return (
        enough if len(set(points[0, : 2 * enough])) >= enough else content_codes(points).max() + 1
    )


def _spread_out(points: np.ndarray, n: int, random: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: of 16 rows drawn by their distance, the one that helps most comes next.

    Each centre is then the mean of the rows nearest to it: one that sat on a row would cling to it.
    """
    lengths, size = np.einsum("ij,ij->j", points, points), points.shape[1]
    nearest, owners, odds = np.full(size, np.inf), np.zeros(size, dtype=int), np.ones(size)
    for centre in range(n):
        running = np.cumsum(odds)
        rows = np.searchsorted(running, running[-1] * random.random(16 if centre else 1))
        apart = -2 * points[:, rows].T @ points
        apart += lengths
        apart += lengths[rows, None]
        np.minimum(apart, nearest, out=apart)
        best = apart[apart.sum(axis=1).argmin()]
        owners[best < nearest], nearest, odds = centre, best, np.maximum(best, 0)
    members = owners == np.arange(n)[:, None]
    return members @ points.T / members.sum(axis=1, keepdims=True).clip(1)
