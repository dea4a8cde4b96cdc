"""Bezdek's fuzzy c-means.

Every row has a membership u in every cluster, and its memberships sum to 1. The algorithm minimises
Σ uᵐ d², where d is the distance from a row to a centre, by alternating between the best memberships
for the centres and the best centres for the memberships.
"""

from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special
from scipy.spatial.distance import pdist
from sklearn.utils.validation import check_is_fitted

from toolkit.clustering import _kernels
from toolkit.clustering._base import SAMPLE_SIZE, TableClusterer, Whitening, empty_rows
from toolkit.clustering._blocks import NEGLIGIBLE_WEIGHT, Blocks, move_to_means
from toolkit.clustering._kernels import Memberships
from toolkit.runtime import parallel
from toolkit.runtime.budget import check_memory
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import as_frame, check_choice, check_number, warn
from toolkit.tables.coordinates import filled, principal_axes
from toolkit.tables.ordering import content_codes
from toolkit.tables.types import TableLike

NORMS = ("diagonal", "euclidean", "mahalanobis")


class Solution(NamedTuple):
    """Where one run of the algorithm ended."""

    centres: np.ndarray
    objective: float
    n_iter: int
    shift: float  # the largest change in a centre's coordinate in the last iteration


def fuzzy_c_means(rows: Blocks, start: np.ndarray, m: float, max_iter: int, tol: float) -> Solution:
    """Alternate between memberships and centres, until the centres stop moving."""
    current = np.array(start, order="C")
    shift = np.inf
    with Progress("Fuzzy c-means", None) as progress:
        # For speed, a small table runs most of this same loop in compiled code.
        n_iter = _kernels.early_iterations(rows, current, m, max_iter, tol)
        while n_iter < max_iter and shift >= tol:
            u = memberships(rows, current, m)
            current, shift = centres(rows, u, current)
            n_iter += 1
            progress.advance()
    return Solution(current, u.objective, n_iter, shift)


def memberships(rows: Blocks, centres: np.ndarray, m: float, keep: bool = False) -> Memberships:
    """Compute each row's membership in each cluster i: uᵢ = 1 / Σⱼ (dᵢ / dⱼ) ** (2 / (m − 1)).

    The next step needs only the sums Σ uᵐ x and Σ uᵐ, which are accumulated in the same pass. So
    the memberships themselves are stored only if `keep` is true.
    """
    return _kernels.memberships(rows, centres, m, keep)


def centres(rows: Blocks, u: Memberships, previous: np.ndarray) -> tuple[np.ndarray, float]:
    """Move each centre to its weighted mean of the rows x, Σ uᵐ x / Σ uᵐ, and report the shift."""
    means = previous.copy()
    shift = move_to_means(means, u.weighted_sums, rows.layout, NEGLIGIBLE_WEIGHT)
    return means, shift


def automatic_fuzzifiers(largest_eigenvalue: float) -> np.ndarray:
    """List the values of m to try, each half as far above 1 as the one before.

    Let λ be the largest eigenvalue of the mean of x xᵀ / |x|² over the centred rows x. From
    m = 1 / (1 − 2λ) upward, all centres can collapse onto the mean (Yu, Cheng and Huang, 2004).
    The first value is halfway from 1 to that limit, and at most 2.
    """
    first = min(1 + largest_eigenvalue / max(1 - 2 * largest_eigenvalue, 1e-9), 2)
    return 1 + (first - 1) / 2 ** np.arange(5)


def _spread_of(points: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
    """Give the lengths of centred rows, and the first eigenvalue and axis of their directions."""
    lengths = np.sqrt(np.einsum("ij,ij->j", points, points))
    directions = points / np.where(lengths > 0, lengths, 1)
    (largest_eigenvalue,), (main_axis,) = principal_axes(directions, 1)
    return lengths, largest_eigenvalue, main_axis


def kmeans_plus_plus(
    points: np.ndarray, n_clusters: int, random: np.random.Generator
) -> np.ndarray:
    """Choose starting centres that are far apart, by greedy k-means++.

    The first seed is a random row. For each later seed, 16 candidates are drawn with probabilities
    in proportion to their squared distance from the nearest seed, and the one that most reduces the
    sum of those distances is kept.
    """
    n_rows = points.shape[1]
    squared_lengths = np.einsum("ij,ij->j", points, points)
    to_nearest_seed = np.full(n_rows, np.inf)
    labels = np.zeros(n_rows, dtype=int)
    draw_weights = np.ones(n_rows)
    for cluster in range(n_clusters):
        cumulative = np.cumsum(draw_weights)
        n_candidates = 1 if cluster == 0 else 16
        candidates = np.searchsorted(cumulative, cumulative[-1] * random.random(n_candidates))

        # Each row's squared distance to its nearest seed, if each candidate were added.
        distances = -2 * points[:, candidates].T @ points
        distances += squared_lengths
        distances += squared_lengths[candidates, None]
        np.minimum(distances, to_nearest_seed, out=distances)

        with_best = distances[distances.sum(axis=1).argmin()]
        labels[with_best < to_nearest_seed] = cluster
        to_nearest_seed = with_best
        draw_weights = np.maximum(with_best, 0)

    # A centre that starts exactly on a row can stay there, so each starts at the mean of its rows.
    members = labels == np.arange(n_clusters)[:, None]
    return members @ points.T / members.sum(axis=1, keepdims=True).clip(1)


class FuzzyCMeans(TableClusterer):
    """Bezdek's fuzzy c-means, in which every patient belongs to every cluster to some degree.

    Distances and centres use the columns that a row has, except that in the Mahalanobis norm a
    missing value is predicted from the row's other columns. An unseen level is treated as missing.
    A row with only missing values has equal memberships and the label -1. Clusters are numbered
    along the main axis of the data, and a tie goes to the first.

    Parameters
    ----------
    n_clusters : int, default=3
        The number of clusters.
    m : float or "auto", default="auto"
        The fuzzifier, greater than 1. The higher it is, the more the clusters overlap. With many
        columns, the customary 2 collapses all centres onto the mean. "auto" goes halfway from 1 to
        the m at which that happens (Yu, Cheng and Huang, 2004), but not past 2, and it goes lower
        still if two centres merge.
    norm : {"diagonal", "euclidean", "mahalanobis"}, default="diagonal"
        The distance. "diagonal" standardises each column, "euclidean" keeps the table's units, and
        "mahalanobis" standardises and also allows for correlations.
    max_iter : int, default=300
        The maximum number of iterations.
    tol : float, default=1e-6
        Stop once no centre moves by this many standard deviations. With 0, every iteration runs.
    n_init : int, default=4
        The number of starts to try, each chosen by greedy k-means++. In a table of more than 8,192
        rows, they are tried on a random sample.
    random_state : int or None, default=0
        The seed for the starts.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_coordinates)
        The centres, in the table's units. `centres` gives them with their names.
    memberships_ : ndarray of shape (n_rows, n_clusters)
        The memberships of each training row, which sum to 1.
    labels_ : ndarray of shape (n_rows,)
        The cluster in which each training row has its highest membership.
    m_ : float
        The fuzzifier that was used.
    n_iter_ : int
        The number of iterations of the final run.
    converged_ : bool
        Whether that run reached `tol`.
    partition_coefficient_ : float
        From 1 / n_clusters, if there is no structure, to 1 for crisp clusters.
    partition_entropy_ : float
        From 0 for crisp clusters to ln(n_clusters).
    xie_beni_ : float
        The variance within clusters, divided by the squared distance between the two nearest
        centres. Lower is better.

    References
    ----------
    Bezdek, Pattern Recognition with Fuzzy Objective Function Algorithms, Plenum, 1981.

    Examples
    --------
    A point halfway between two centres belongs equally to both.

    >>> model = FuzzyCMeans(n_clusters=2).fit([[0], [1], [9], [10]])
    >>> model.cluster_centers_.round(1).tolist()
    [[0.5], [9.5]]
    >>> model.predict_proba([[2], [5]]).round(2).tolist()
    [[0.96, 0.04], [0.5, 0.5]]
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
        FuzzyCMeans
            This model, fitted.
        """
        self._check_settings()
        random = np.random.default_rng(self.random_state)
        values = self._learn_coordinates(X, None if self.norm == "euclidean" else "standard")
        n_rows = values.shape[1]
        n_bytes = 24 * n_rows * min(self.n_clusters, n_rows)
        check_memory(f"Membership of {self.n_clusters:,} clusters", n_bytes, "Lower n_clusters.")

        with parallel.serial_algebra():
            # 1. Change the coordinates so that the chosen norm is the Euclidean distance.
            sampled = self._random_rows(values, random, max(SAMPLE_SIZE, 20 * self.n_clusters))
            self.whitening_ = None
            if self.norm == "mahalanobis":
                self.whitening_ = Whitening.learn(self.coordinates_.place(values))
            values = self._whiten(values)
            rows = self._blocks(values)
            empty = empty_rows(X, rows.proportion_known)

            # 2. Choose the starts, and measure the spread of the rows, on a sample.
            is_subset = len(sampled) < n_rows
            sample = values.take(sampled[~empty[sampled]], axis=1)
            complete = self._filled_points(sample)
            self._check_distinct_rows(complete, is_subset)
            starts, (lengths, largest_eigenvalue, main_axis) = parallel.together(
                "Fuzzy c-means",
                lambda: [
                    kmeans_plus_plus(complete, self.n_clusters, random) for _ in range(self.n_init)
                ],
                lambda: _spread_of(complete),
                cost=5 * complete.size,
            )
        standard_deviation = np.sqrt(np.mean(lengths**2) / len(complete))
        trial_rows = self._blocks(sample) if is_subset and self.n_init > 1 else rows

        # 3. Run the algorithm. If m is automatic, lower it until the centres stay apart.
        for m in automatic_fuzzifiers(largest_eigenvalue) if self.m == "auto" else [self.m]:
            self.m_ = float(m)
            start = self._best_start(trial_rows, starts, max(self.tol, 3e-3) * standard_deviation)
            tol = self.tol * standard_deviation
            solution = fuzzy_c_means(rows, start, self.m_, self.max_iter, tol)
            separation = pdist(solution.centres).min(initial=np.inf)
            if separation >= 0.05 * np.median(lengths):
                break
        else:
            warn(
                f"With m = {self.m_:.3g}, some centres have merged, so there are fewer than "
                f"{self.n_clusters} distinct clusters. Lower m or n_clusters."
            )
        self.n_iter_ = solution.n_iter
        self.converged_ = bool(solution.shift <= tol)

        # 4. Number the clusters along the main axis. `points_` holds the scaled centres.
        self.points_ = solution.centres[np.argsort(solution.centres @ main_axis, kind="stable")]
        self._describe_partition(rows, empty, separation)
        return self

    def _best_start(self, rows: Blocks, starts: list[np.ndarray], tol: float) -> np.ndarray:
        """Run each start to a loose tolerance, and give the centres with the lowest objective."""
        if len(starts) == 1:
            return starts[0]

        def run_starts(first: int, stop: int) -> list[Solution]:
            with parallel.limit_threads(1):
                return [
                    fuzzy_c_means(rows, start, self.m_, self.max_iter, tol)
                    for start in starts[first:stop]
                ]

        cost = min(3 * rows.n_rows * rows.row_cost * self.n_clusters, 1e8)
        chunks = parallel.in_chunks("Fuzzy c-means", run_starts, len(starts), cost=cost)
        return min(chain(*chunks), key=lambda solution: solution.objective).centres

    def _describe_partition(self, rows: Blocks, empty: np.ndarray, separation: float) -> None:
        """Store the memberships, the validity indices, and the centres in the table's units."""
        final = memberships(rows, self.points_, self.m_, keep=True)
        self.memberships_ = final.values
        self.labels_ = np.where(empty, -1, self.memberships_.argmax(axis=1))
        u = self.memberships_[~empty] if empty.any() else self.memberships_
        self.partition_coefficient_ = float(np.einsum("ij,ij->", u, u) / len(u))
        self.partition_entropy_ = float(special.entr(u).sum() / len(u))
        within_variance = final.objective / rows.proportion_known.sum()
        self.xie_beni_ = float(within_variance / max(separation**2, 1e-300))
        scaled_centres = self.points_
        if self.whitening_ is not None:
            scaled_centres = self.whitening_.inverse_transform(scaled_centres)
        self.cluster_centers_ = self.coordinates_.restore(scaled_centres)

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

    def _check_distinct_rows(self, points: np.ndarray, is_subset: bool) -> None:
        # The first few rows usually show that there are enough.
        if len(set(map(tuple, points.T[: 2 * self.n_clusters].tolist()))) >= self.n_clusters:
            return
        n_distinct = content_codes(points).max() + 1
        if n_distinct < self.n_clusters:
            found = f"{n_distinct} in a sample" if is_subset else f"{n_distinct}"
            raise ValueError(
                f"There are more clusters ({self.n_clusters}) than distinct rows ({found}). "
                "Lower n_clusters."
            )

    def _whiten(self, values: np.ndarray) -> np.ndarray:
        """In the Mahalanobis norm, whitened points take the place of the encoded values."""
        if self.whitening_ is None:
            return values
        return self.whitening_.transform(self.coordinates_.place(values))

    def _filled_points(self, values: np.ndarray) -> np.ndarray:
        if self.whitening_ is None:
            return self.coordinates_.place(values, missing=0)
        return filled(values)

    def _blocks(self, values: np.ndarray) -> Blocks:
        if self.whitening_ is None:
            return super()._blocks(values)
        # A whitened row is either complete or empty, as if it were a single column.
        return Blocks.from_points(values, columns=np.zeros(len(values), dtype=int))

    def _memberships_and_empty_rows(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        values = self._encode(X)
        with parallel.serial_algebra():
            rows = self._blocks(self._whiten(values))
        u = memberships(rows, self.points_, self.m_, keep=True)
        return u.values, empty_rows(X, rows.proportion_known)

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Compute memberships, which are degrees of similarity and not probabilities.

        Parameters
        ----------
        X : DataFrame or array
            Patients with the training table's columns.

        Returns
        -------
        ndarray of shape (n_rows, n_clusters)
            The memberships of each row, which sum to 1.
        """
        u, _ = self._memberships_and_empty_rows(X)
        return u

    def memberships(self, X: TableLike) -> pd.DataFrame:
        """Compute memberships, as a table with the index of X.

        Parameters
        ----------
        X : DataFrame or array
            Patients with the training table's columns.

        Returns
        -------
        DataFrame
            The values of `predict_proba`, as rows × clusters.
        """
        return pd.DataFrame(self.predict_proba(X), as_frame(X).index).rename_axis(columns="cluster")

    def predict(self, X: TableLike) -> np.ndarray:
        """Assign each row to the cluster in which it has the highest membership.

        Parameters
        ----------
        X : DataFrame or array
            Patients with the training table's columns.

        Returns
        -------
        ndarray of shape (n_rows,)
            The number of each row's cluster.
        """
        u, empty = self._memberships_and_empty_rows(X)
        return np.where(empty, -1, u.argmax(axis=1))

    def centres(self) -> pd.DataFrame:
        """Give the centres of the clusters, in the table's units.

        Returns
        -------
        DataFrame
            The centres, as clusters × variables. A level's column holds its proportion.
        """
        check_is_fitted(self)
        return self.coordinates_.table(self.cluster_centers_, "cluster")
