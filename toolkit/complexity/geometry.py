"""Which rows of a labelled table are near which: the distance work that the measures share."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, wraps
from itertools import combinations
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from toolkit.complexity._kernels import minimum_spanning_tree
from toolkit.runtime.budget import quadratic
from toolkit.tables.checks import as_frame, check_choice, check_number
from toolkit.tables.coordinates import Coordinates
from toolkit.tables.distance import Metric, Space, pack
from toolkit.tables.encoding import Encoder
from toolkit.tables.nearest import (
    COUNTS,
    OTHER_LABEL,
    SAME_LABEL,
    Rows,
    Search,
    build_tree,
    search_cost,
)
from toolkit.tables.ordering import content_codes
from toolkit.tables.outcomes import Classes, sample_patients
from toolkit.tables.roles import predictors_and_patients
from toolkit.tables.types import ColumnLike, Groups, TableLike

Value = TypeVar("Value")
Selection = slice | np.ndarray | Sequence[int]

_N_LISTED = 5  # neighbours that are kept for each row. This affects the speed, never a result.


class Undefined(ValueError):
    """Raised by a measure that has no finite value on a table."""

    def __init__(self, reason: str, value: float = np.nan) -> None:
        super().__init__(reason)
        self.reason = reason
        self.value = value


class Nearest(NamedTuple):
    """One neighbour of each row."""

    squared_distances: np.ndarray
    rows: np.ndarray  # -1 where there is none


class Geometry:
    """A labelled table's minimum spanning tree, and each row's nearest friend and enemy.

    A friend is a row of the same class, and an enemy is a row of another. Every measure is a
    function of a `Geometry`, which does each piece of work once, when it is first needed.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_rows, n_columns)
        The predictors. They may hold text, categories and missing values.
    y : array-like of shape (n_rows,)
        The class of each row.
    groups : array-like, column name or False, default=None
        The patient of each row, as in `measure`.
    random_state : int or None, default=0
        The seed that breaks ties, interpolates rows and draws any sample.
    sample : int, default=None
        The number of patients to draw at random. By default, all are used.

    Attributes
    ----------
    n_rows : int
        The number of rows.
    labels : ndarray of shape (n_classes,)
        The class labels.
    classes : ndarray of shape (n_rows,)
        Each row's class, as an index into `labels`.
    groups : ndarray of shape (n_rows,)
        Each row's patient, as a code from 0 upward.
    ranks : ndarray of shape (n_rows,)
        A random order of the rows that breaks ties. It does not depend on their order in `X`.
    edges : ndarray of shape (n_rows - 1, 2)
        The minimum spanning tree, as pairs of rows.
    nearest : tuple of two named tuples
        The nearest friends and the nearest enemies, each with `squared_distances` and `rows`.
    drawn : str
        A description of the sample, or "" if all patients are used.

    Examples
    --------
    Of four rows on a line, rows 1 and 2 face each other across the class boundary.

    >>> geometry = Geometry([[0], [1], [3], [7]], ["a", "a", "b", "b"])
    >>> geometry.links("enemy")[["row", "to"]].to_numpy().tolist()
    [[0, 2], [1, 2], [2, 1], [3, 1]]
    """

    drawn = ""

    def __init__(
        self,
        X: TableLike,
        y: ColumnLike,
        groups: Groups = None,
        random_state: int | None = 0,
        sample: int | None = None,
    ) -> None:
        classes = Classes.learn(y, as_frame(X))
        X, self.roles = predictors_and_patients(X, classes.codes, groups)
        self.roles.warn_of_ids()
        encoder, values = Encoder.learn(X)
        self.index = as_frame(X).index
        self.labels = classes.labels
        self._random_state = random_state
        self._patients = self.roles.patients
        self._set_table(encoder, values, classes.codes)
        if sample is not None:
            self._keep_sample(sample)

    def _set_table(self, encoder: Encoder, values: np.ndarray, classes: np.ndarray) -> None:
        if self._patients is not None and not self._patients.any():
            raise ValueError("All rows belong to one patient, so there is no pair to measure.")
        self.encoder = encoder
        self.values = values
        self.classes = classes
        self.n_rows = n = len(classes)
        self.space = Space.learn(values, encoder.has_levels)
        self.points = self.space.place(values)
        self.metric = self.space.metric(self.points)
        self.shared: dict[str, Any] = {}  # what the measures have worked out for these classes

        # Identical rows have the same code. The ranks are drawn in the order of the codes.
        varying = np.sort(self.space.columns)
        codes = content_codes(values[varying] if len(varying) else self.points)
        has_duplicates = codes.max() < n - 1
        keys = codes
        if has_duplicates:
            patients = [] if self._patients is None else [self._patients]
            keys = content_codes([codes, classes, *patients])
        self.ranks = np.empty(n, dtype=np.int64)
        self.ranks[np.argsort(keys)] = np.random.default_rng(self._random_state).permutation(n)
        self.groups = self.ranks if self._patients is None else self._patients
        self.n_patients = int(self.groups.max()) + 1

        # One of a set of identical rows can stand for the others in a search, unless some of them
        # are one patient's. Rows with no values are far from each other, so they are not identical.
        self._duplicate_codes = None
        if has_duplicates and self.n_patients == n:
            is_blank = np.isnan(self.points).all(axis=0)
            self._duplicate_codes = np.where(is_blank, n + self.ranks, codes)

    def _keep_sample(self, size: int) -> None:
        check_number("sample", size, 4, whole=True)
        if size >= self.n_patients:
            return
        sample = self.part(sample_patients(self.groups, size, self._random_state))
        if len(sample.labels) < len(self.labels):
            raise ValueError(f"A sample of {size:,} misses a whole class. Raise sample.")
        sample.drawn = f"a sample of {size:,} of the {self.n_patients:,} patients"
        self.__dict__ = vars(sample)

    @cached_property
    def edges(self) -> np.ndarray:
        """The minimum spanning tree, as pairs of rows. Identical rows form a chain."""
        if self._duplicate_codes is None:
            return self.all_rows.spanning_tree()
        rows, is_first = self._sort_by(self._duplicate_codes)
        chains = np.c_[rows[:-1], rows[1:]][~is_first[1:]]
        distinct = rows[is_first]
        return np.r_[chains, distinct[self._lists_among(distinct).spanning_tree()]]

    @cached_property
    def nearest(self) -> tuple[Nearest, Nearest]:
        """Each row's nearest friend, and then its nearest enemy."""
        if self._duplicate_codes is None:
            friends = self.all_rows.nearest(self.classes, same_class=True)
            enemies = self.all_rows.nearest(self.classes, same_class=False)
            return friends, enemies

        # Search among the distinct rows of each class, and give each copy the same answer.
        rows, is_first = self._sort_by(self._duplicate_codes * len(self.labels) + self.classes)
        distinct = rows[is_first]
        original = np.empty_like(rows)
        original[rows] = np.cumsum(is_first) - 1
        lists = self._lists_among(distinct)

        def for_every_row(same_class: bool) -> Nearest:
            distances, found = lists.nearest(self.classes[distinct], same_class)
            return Nearest(distances[original], np.where(found < 0, -1, distinct[found])[original])

        # Copies in one class are each other's nearest friends.
        friends = for_every_row(same_class=True)
        earlier = rows[:-1][~is_first[1:]]
        later = rows[1:][~is_first[1:]]
        for copies, partners in [(earlier, later), (later, earlier)]:
            friends.squared_distances[copies] = 0
            friends.rows[copies] = partners
        return friends, for_every_row(same_class=False)

    @cached_property
    def all_rows(self) -> "NeighborLists":
        """The nearest neighbours of every row."""
        return NeighborLists(self.points, self.metric, Rows(self.groups, self.ranks, self.classes))

    def _lists_among(self, rows: np.ndarray) -> "NeighborLists":
        known = Rows(self.groups, self.ranks, self.classes).at(rows)
        return NeighborLists(self.points.take(rows, axis=1), self.metric, known)

    def _sort_by(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows in order of key and then of rank, and whether each is the first of its key."""
        rows = np.argsort(keys * len(keys) + self.ranks)
        return rows, np.r_[True, np.diff(keys[rows]) != 0]

    @cached_property
    def standard(self) -> tuple[Coordinates, np.ndarray]:
        """The standardised coordinates, and the rows in them with missing values at the mean."""
        coordinates = Coordinates.learn(self.encoder, self.values, "standard")
        if not coordinates.used.any():
            raise Undefined("no column varies, other than ids")
        return coordinates, coordinates.place(self.values, missing=0)

    @property
    def n_pairs(self) -> int:
        """The number of ordered pairs of rows from different patients."""
        return self.n_rows**2 - (np.bincount(self.groups) ** 2).sum()

    def links(self, kind: str) -> pd.DataFrame:
        """List the edges of the spanning tree, or the links to the nearest friends or enemies.

        Parameters
        ----------
        kind : {"tree", "friend", "enemy"}
            Which links to list.

        Returns
        -------
        DataFrame
            For each link, the positions of its ends in the table ("row" and "to"), and whether it
            "crosses" from one class to another.
        """
        check_choice("kind of link", kind, ["tree", "friend", "enemy"])
        if kind == "tree":
            start, end = self.edges.T
        else:
            friends, enemies = self.nearest
            neighbors = friends.rows if kind == "friend" else enemies.rows
            start = np.flatnonzero(neighbors >= 0)
            end = neighbors[start]
        crosses = self.classes[start] != self.classes[end]
        links = pd.DataFrame({"row": start, "to": end, "crosses": crosses})
        return links.sort_values(["row", "to"], ignore_index=True)

    def pairs(self) -> Iterator[tuple[int, int]]:
        """List the pairs of classes.

        Returns
        -------
        iterator of (int, int)
            Each pair once, as indices into `labels`.
        """
        return combinations(range(len(self.labels)), 2)

    def between(self) -> np.ndarray:
        """For each row, interpolate a new one between two random rows of its class.

        A level or a missing value cannot be interpolated, and comes from the nearer of the two.

        Returns
        -------
        ndarray of shape (n_columns, n_rows)
            The encoded values of the new rows.
        """
        order = np.lexsort((self.ranks, self.classes))
        class_sizes = np.bincount(self.classes)
        start = (class_sizes.cumsum() - class_sizes)[self.classes]
        size = class_sizes[self.classes]

        draws = np.random.default_rng(self._random_state).random((3, self.n_rows))[:, self.ranks]
        first = (draws[0] * size).astype(int)
        second = (first + 1 + (draws[1] * (size - 1)).astype(int)) % size  # never the first again
        nearer = self.values.take(order[start + first], axis=1)
        farther = self.values.take(order[start + second], axis=1)
        interpolated = nearer + draws[2] / 2 * (farther - nearer)
        is_copied = np.isnan(interpolated) | self.encoder.has_levels[:, None]
        return np.where(is_copied, nearer, interpolated)

    def dealt(self, random: np.random.Generator) -> np.ndarray:
        """Shuffle the classes, so that one patient's rows agree as much as they did.

        If each patient has one class, the patients swap classes. Otherwise, the patients' runs of
        classes are laid over the rows in a new order.

        Parameters
        ----------
        random : numpy.random.Generator
            The source of random numbers.

        Returns
        -------
        ndarray of shape (n_rows,)
            Each row's new class, as an index into `labels`.
        """
        patient_classes = np.empty(self.n_patients, dtype=np.int64)
        patient_classes[self.groups] = self.classes
        if (patient_classes[self.groups] == self.classes).all():
            return random.permutation(patient_classes)[self.groups]
        row_keys = random.permutation(self.n_rows)[self.ranks]
        patient_keys = random.permutation(self.n_patients)[self.groups]
        runs = self.classes[np.lexsort((row_keys, patient_keys))]
        return runs[np.lexsort((self.ranks, self.groups)).argsort()]

    def shuffled(self, random: np.random.Generator) -> Self:
        """Give the same rows with their classes shuffled, as by `dealt`.

        Parameters
        ----------
        random : numpy.random.Generator
            The source of random numbers.

        Returns
        -------
        Geometry
            A copy in which the classes are unrelated to the columns.
        """
        return self.relabelled(self.dealt(random))

    def relabelled(self, classes: np.ndarray) -> Self:
        """Give the same rows with other classes.

        Parameters
        ----------
        classes : ndarray of shape (n_rows,)
            Each row's new class, as an index into `labels`.

        Returns
        -------
        Geometry
            A copy that reuses the spanning tree and the other work that ignores the classes.
        """
        edges = self.edges  # before copying, so that the copy has the lists of neighbours too
        other = copy.copy(self)
        other.edges = edges
        other.classes = classes
        other.shared = {}
        vars(other).pop("nearest", None)
        return other

    def part(self, rows: Selection = slice(None), columns: Selection = slice(None)) -> Self:
        """Give some of the rows and columns, scaled again as a table of their own.

        Parameters
        ----------
        rows, columns : slice, positions or boolean mask, default=all
            What to keep.

        Returns
        -------
        Geometry
            The geometry of the smaller table.
        """
        other = object.__new__(type(self))
        present, classes = np.unique(self.classes[rows], return_inverse=True)
        other.roles = self.roles
        other.index = self.index[rows]
        other.labels = self.labels[present]
        other._random_state = self._random_state
        other._patients = None
        if self._patients is not None:
            other._patients = pd.factorize(self._patients[rows], sort=True)[0]
        kept = np.arange(len(self.values))[columns]
        encoder = Encoder(tuple(self.encoder.columns[index] for index in kept), named=True)
        other._set_table(encoder, np.ascontiguousarray(self.values[kept][:, rows]), classes)
        return other

    def announced(self, passes: float) -> AbstractContextManager[None]:
        """Show how long some work will take while it runs, if that is long.

        Parameters
        ----------
        passes : float
            The amount of work, as a number of searches for the neighbours of every row.

        Returns
        -------
        context manager
            The context to do the work in.
        """
        n = self.n_rows if self._duplicate_codes is None else len(np.unique(self._duplicate_codes))
        steps = passes * n * search_cost(n, self.metric)
        sample = max(int(self.n_patients * min(0.5, 10_000 / self.n_rows)), 4)
        return quadratic(steps, f"sample={sample} uses a seeded sample of the patients.")

    def marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """Note in a table of results which sample it comes from, if any.

        Parameters
        ----------
        table : DataFrame
            The results. They are changed in place.

        Returns
        -------
        DataFrame
            The same table.
        """
        if self.drawn:
            table.attrs["sampled"] = self.drawn
            table.columns.name = f"of {self.drawn}"
        return table


def shared(work: Callable[[Geometry], Value]) -> Callable[[Geometry], Value]:
    """Cache a function of a geometry that several measures need."""

    @wraps(work)
    def cached(geometry: Geometry) -> Value:
        if work.__name__ not in geometry.shared:
            geometry.shared[work.__name__] = work(geometry)
        return geometry.shared[work.__name__]

    return cached


class NeighborLists:
    """Each row's few nearest neighbours and its nearest enemy, from one search.

    Most questions can be answered from these lists, and a new search answers the rest. The public
    methods take and give rows in the table's order. Inside, rows are in the k-d tree's order.
    """

    def __init__(self, points: np.ndarray, metric: Metric, rows: Rows) -> None:
        tree = build_tree(points)
        self._points = points
        self._order = tree.order
        self._search = Search(tree, metric, rows.at(tree.order))
        self._lists = self._search.run(tree.blocks, self._search.rows, _N_LISTED, OTHER_LABEL)

    def spanning_tree(self) -> np.ndarray:
        """The minimum spanning tree, as pairs of rows."""
        distances = self._lists.distances[:, :_N_LISTED]
        neighbors = self._lists.positions[:, :_N_LISTED]
        ranks = self._search.rows.ranks
        return self._order[minimum_spanning_tree(distances, neighbors, ranks, self._search_again)]

    def nearest(self, classes: np.ndarray, same_class: bool) -> Nearest:
        """Each row's nearest row of the same class, or of another."""
        labels = classes[self._order]
        distances = self._lists.distances[:, _N_LISTED].copy()
        positions = self._lists.positions[:, _N_LISTED].copy()
        is_known = not same_class and np.array_equal(labels, self._search.rows.labels)
        if not is_known:
            pending = np.arange(len(labels))
            for slot in range(_N_LISTED):
                distances[pending] = self._lists.distances[pending, slot]
                positions[pending] = self._lists.positions[pending, slot]
                pending = pending[(labels[positions[pending]] == labels[pending]) != same_class]
            if len(pending):
                wanted = SAME_LABEL if same_class else OTHER_LABEL
                found = self._search_again(pending, labels, np.inf, wanted)
                distances[pending], positions[pending] = found

        nearest = Nearest(np.empty_like(distances), np.empty_like(positions))
        nearest.squared_distances[self._order] = distances
        nearest.rows[self._order] = np.where(positions < 0, -1, self._order[positions])
        return nearest

    def votes(self, classes: np.ndarray, k: int, is_wanted: np.ndarray) -> np.ndarray:
        """Rows × classes: the proportions among the k nearest, for the rows that are wanted."""
        search = self._search.with_labels(classes[self._order])
        queries = search.rows.at(np.argsort(self._order))
        return search.votes(self._points, self._order[is_wanted[self._order]], queries, k)

    def votes_for_new(self, classes: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The same for new points and k = 1. They may miss values only where the rows do."""
        return self._search.with_labels(classes[self._order]).votes_for_new(points, 1)

    def n_pairs_within(self, squared_radii: np.ndarray) -> int:
        """The number of pairs of a row and another that lies strictly within its radius."""
        search = self._search.with_labels(np.zeros(len(squared_radii), dtype=np.int64))
        just_inside = squared_radii[self._order] * (1 - 3e-10) - 3e-24
        found = search.run(search.tree.blocks, search.rows, extra=COUNTS, radius=just_inside)
        return int(found.counts.sum())

    def _search_again(
        self,
        positions: np.ndarray,
        labels: np.ndarray,
        radius: np.ndarray | float,
        wanted: int = OTHER_LABEL,
    ) -> tuple[np.ndarray, np.ndarray]:
        search = self._search.with_labels(labels)
        blocks = pack(self._points, self._order[positions])
        found = search.run(blocks, search.rows.at(positions), extra=wanted, radius=radius)
        return found.distances[:, 0], found.positions[:, 0]
