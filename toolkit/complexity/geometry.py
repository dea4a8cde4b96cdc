"""Who is near whom in a labelled table: the distance work that the measures share."""

import copy
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cached_property, wraps
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd

from toolkit.complexity.neighbourhood import Nearest, Neighbourhood
from toolkit.runtime.budget import quadratic
from toolkit.tables.checks import as_frame, check_choice, check_number
from toolkit.tables.coordinates import Coordinates, filled
from toolkit.tables.distance import Space
from toolkit.tables.encoding import Encoder
from toolkit.tables.nearest import Rows, search_cost
from toolkit.tables.ordering import content_codes
from toolkit.tables.outcomes import Classes
from toolkit.tables.roles import predictors_and_patients


class Undefined(ValueError):
    """Why a measure has no value on this table."""


def shared(work: Callable[["Geometry"], Any]) -> Callable[["Geometry"], Any]:
    """Work that several measures need is done once for a table and its labels."""

    @wraps(work)
    def remembered(geometry: "Geometry") -> Any:
        if work.__name__ not in geometry.shared:
            geometry.shared[work.__name__] = work(geometry)
        return geometry.shared[work.__name__]

    return remembered


class Geometry:
    """The spanning tree and each row's nearest friend and enemy. Arguments are `measure`'s.

    Examples
    --------
    >>> geometry = Geometry([[0], [1], [3], [7]], ["a", "a", "b", "b"])
    >>> geometry.links("enemy")[["row", "to"]].to_numpy().tolist()
    [[0, 2], [1, 2], [2, 1], [3, 1]]
    """

    drawn = ""  # which sample this is, if it is one

    def __init__(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        random_state: int | None = 0,
        sample: int | None = None,
    ) -> None:
        classes = Classes.learn(y, as_frame(X))
        X, self.roles = predictors_and_patients(X, classes.codes, groups)
        patients = self.roles.patients
        encoder, values = Encoder.learn(X)
        self.index = as_frame(X).index
        self.labels, self._seed, self._patients = classes.labels, random_state, patients
        self._place(encoder, values, classes.codes)
        if sample is not None:
            check_number("sample", sample, 4, whole=True)
            if sample < (n := self.groups.max() + 1):
                part = self.part(
                    np.random.default_rng(random_state).permutation(n)[self.groups] < sample
                )
                if len(part.labels) < len(self.labels):
                    raise ValueError(f"A sample of {sample:,} misses a whole class. Raise sample.")
                self.__dict__ = vars(part) | {
                    "drawn": f"a sample of {sample:,} of the {n:,} patients"
                }

    def announced(self, passes: float) -> AbstractContextManager[None]:
        """Says how long so many searches for every row take, if that is long."""
        n = len(self.classes) if self._sites is None else len(np.unique(self._sites))
        steps = passes * n * search_cost(n, self.metric)
        sample = int((self.groups.max() + 1) * min(0.5, 10_000 / len(self.classes)))
        return quadratic(steps, f"sample={max(sample, 4)} uses a seeded sample of the patients.")

    def marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of results that says which sample it is from, if any."""
        if self.drawn:
            table.attrs["sampled"], table.columns.name = self.drawn, f"of {self.drawn}"
        return table

    def _place(self, encoder: Encoder, values: np.ndarray, classes: np.ndarray) -> None:
        patients, n = self._patients, values.shape[1]
        if patients is not None and not patients.any():
            raise ValueError("All rows belong to one patient, so there is no pair to measure.")
        self.encoder, self.values, self.classes = encoder, values, classes
        space = self.space = Space.learn(values, encoder.has_levels)
        self.points = space.place(values)
        self.metric = space.metric(self.points)
        self.shared: dict[str, Any] = {}  # what the measures have worked out for these labels

        # Identical rows share a site, and one of them stands for the rest in a search.
        sites = content_codes(values[np.sort(space.columns)] if len(space.columns) else self.points)
        ids = [] if patients is None else [patients]
        order = np.argsort(
            sites if sites.max() == n - 1 else content_codes([sites, self.classes, *ids])
        )
        self.ranks = np.empty_like(order)
        self.ranks[order] = np.random.default_rng(self._seed).permutation(n)
        self.groups = self.ranks if patients is None else patients
        self._sites = None
        if sites.max() < n - 1 and self.groups.max() == n - 1:  # rows of one patient may not join
            blank = np.isnan(self.points).all(axis=0)  # and blank rows are far from each other
            self._sites = np.where(blank, n + self.ranks, sites)

    def _among(self, rows: Any) -> Neighbourhood:
        known = Rows(self.groups, self.ranks, self.classes)
        if rows is None:
            return Neighbourhood(self.points, self.metric, known)
        return Neighbourhood(self.points.take(rows, axis=1), self.metric, known.at(rows))

    @cached_property
    def all_rows(self) -> Neighbourhood:
        return self._among(None)

    def _runs(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows sorted by key and then by rank, and which of them start a key."""
        rows = np.argsort(keys * len(keys) + self.ranks)
        return rows, np.r_[True, np.diff(keys[rows]) != 0]

    @cached_property
    def edges(self) -> np.ndarray:
        """The minimum spanning tree, as pairs of rows. Identical rows form a chain."""
        if self._sites is None:
            return self.all_rows.edges()
        rows, starts = self._runs(self._sites)
        chains = np.c_[rows[:-1], rows[1:]][~starts[1:]]
        return np.r_[chains, rows[starts][self._among(rows[starts]).edges()]]

    @cached_property
    def nearest(self) -> tuple[Nearest, Nearest]:
        """Each row's nearest friend, then enemy: the squared distance, and the row or -1."""
        if self._sites is None:
            return self.all_rows.nearest(self.classes, True), self.all_rows.nearest(
                self.classes, False
            )
        rows, starts = self._runs(self._sites * (self.classes.max() + 1) + self.classes)
        heads, head_of = rows[starts], np.empty_like(rows)
        head_of[rows] = np.cumsum(starts) - 1
        among, classes = self._among(heads), self.classes[heads]
        friends, enemies = (
            (distances[head_of], np.where(found < 0, -1, heads[found])[head_of])
            for distances, found in (among.nearest(classes, same) for same in (True, False))
        )
        twins = rows[:-1][~starts[1:]], rows[1:][~starts[1:]]
        for one, other in (twins, twins[::-1]):
            friends[0][one], friends[1][one] = 0, other
        return friends, enemies

    @property
    def n_pairs(self) -> int:
        """Ordered pairs of rows from different patients."""
        return len(self.groups) ** 2 - (np.bincount(self.groups) ** 2).sum()

    def dealt(self, random: np.random.Generator) -> np.ndarray:
        """The classes, shuffled so that a patient's rows agree as much as they did.

        Patients with one label each swap labels whole. Otherwise their runs of labels are laid
        over the rows in a new order.
        """
        groups = self.groups
        of_group = np.empty(groups.max() + 1, dtype=np.int64)
        of_group[groups] = self.classes
        if (of_group[groups] == self.classes).all():
            return random.permutation(of_group)[groups]
        keys = (
            random.permutation(len(groups))[self.ranks],
            random.permutation(len(of_group))[groups],
        )
        return self.classes[np.lexsort(keys)][np.lexsort((self.ranks, groups)).argsort()]

    def shuffled(self, random: np.random.Generator) -> Self:
        """The same points with the labels dealt out again."""
        return self.relabelled(self.dealt(random))

    def relabelled(self, classes: np.ndarray) -> Self:
        """The same points with other classes, and with the work that does not depend on them."""
        edges, other = self.edges, copy.copy(self)
        other.edges, other.classes = edges, classes
        other.shared = {}
        other.__dict__.pop("nearest", None)
        return other

    def part(self, rows: Any = slice(None), columns: Any = slice(None)) -> Self:
        """Some of the rows and columns, as a table of their own."""
        other, kept = object.__new__(type(self)), np.arange(len(self.values))[columns]
        present, classes = np.unique(self.classes[rows], return_inverse=True)
        other.index, other.labels, other._seed = self.index[rows], self.labels[present], self._seed
        other._patients = (
            None if self._patients is None else pd.factorize(self._patients[rows], sort=True)[0]
        )
        encoder = Encoder(tuple(self.encoder.columns[place] for place in kept), named=True)
        other._place(encoder, np.ascontiguousarray(self.values[kept][:, rows]), classes)
        return other

    @cached_property
    def standard(self) -> tuple[Coordinates, np.ndarray]:
        """The rows in standard coordinates, with gaps at the mean."""
        coordinates = Coordinates.learn(self.encoder, self.values, "standard")
        if not coordinates.used.any():
            raise Undefined("no column varies, other than ids")
        return coordinates, filled(coordinates.place(self.values.copy()))

    def pairs(self) -> Iterator[tuple[int, int]]:
        """Each two classes."""
        return combinations(range(len(self.labels)), 2)

    def between(self) -> np.ndarray:
        """For each row, the values of a made-up one on the line between two of its class.

        Where they cannot be blended, at a level or a gap, the nearer of the two gives its own.
        """
        order, n = np.lexsort((self.ranks, self.classes)), len(self.classes)
        sizes, draws = np.bincount(self.classes), np.random.default_rng(self._seed).random((3, n))
        start, size = (sizes.cumsum() - sizes)[self.classes], sizes[self.classes]
        first, second, share = draws[:, self.ranks]
        first = (first * size).astype(int)
        second = (first + 1 + (second * (size - 1)).astype(int)) % size
        one, other = (self.values.take(order[start + each], axis=1) for each in (first, second))
        blend = one + share / 2 * (other - one)
        return np.where(np.isnan(blend) | self.encoder.has_levels[:, None], one, blend)

    def links(self, kind: str) -> pd.DataFrame:
        """The "tree" edges or the "friend" or "enemy" links, between positions in the table."""
        check_choice("kind of link", kind, ["tree", "friend", "enemy"])
        if kind == "tree":
            start, end = self.edges.T
        else:
            _, places = self.nearest[kind == "enemy"]
            start = np.flatnonzero(places >= 0)
            end = places[start]
        crosses = self.classes[start] != self.classes[end]
        links = pd.DataFrame({"row": start, "to": end, "crosses": crosses})
        return links.sort_values(["row", "to"], ignore_index=True)
