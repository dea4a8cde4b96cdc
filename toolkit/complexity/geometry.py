"""Who is near whom in a labelled table: the distance work that the measures share."""

import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from toolkit.complexity.neighbourhood import Nearest, Neighbourhood
from toolkit.tables.checks import as_frame, check_choice
from toolkit.tables.distance import Space
from toolkit.tables.encoding import Encoder
from toolkit.tables.leaks import warn_of_leaks
from toolkit.tables.nearest import Rows
from toolkit.tables.ordering import content_codes
from toolkit.tables.outcomes import Classes, split_groups


class Geometry:
    """The spanning tree and each row's nearest friend and enemy. Arguments are `measure`'s.

    Examples
    --------
    >>> geometry = Geometry([[0], [1], [3], [7]], ["a", "a", "b", "b"])
    >>> geometry.links("enemy")[["row", "to"]].to_numpy().tolist()
    [[0, 2], [1, 2], [2, 1], [3, 1]]
    """

    def __init__(self, X: Any, y: Any, groups: Any = None, random_state: int | None = 0) -> None:
        X, patients = split_groups(X, groups)
        classes = Classes.learn(y, as_frame(X))
        encoder, values = Encoder.learn(X)
        warn_of_leaks(encoder, values, classes.codes)
        if patients is not None and not patients.any():
            raise ValueError("All rows belong to one patient, so there is no pair to measure.")
        space = Space.learn(values, encoder.has_levels)
        self._points = space.place(values)
        self._metric, self.classes, n = space.metric(self._points), classes.codes, values.shape[1]

        # Identical rows share a site, and one of them stands for the rest in a search.
        sites = content_codes(
            values[np.sort(space.columns)] if len(space.columns) else self._points
        )
        ids = [] if patients is None else [patients]
        order = np.argsort(
            sites if sites.max() == n - 1 else content_codes([sites, self.classes, *ids])
        )
        self._ranks = np.empty_like(order)
        self._ranks[order] = np.random.default_rng(random_state).permutation(n)
        self._groups = self._ranks if patients is None else patients
        self._sites = None
        if sites.max() < n - 1 and self._groups.max() == n - 1:  # rows of one patient may not join
            blank = np.isnan(self._points).all(axis=0)  # and blank rows are far from each other
            self._sites = np.where(blank, n + self._ranks, sites)

    def _among(self, rows: Any) -> Neighbourhood:
        known = Rows(self._groups, self._ranks, self.classes)
        if rows is None:
            return Neighbourhood(self._points, self._metric, known)
        return Neighbourhood(self._points.take(rows, axis=1), self._metric, known.at(rows))

    @cached_property
    def _all_rows(self) -> Neighbourhood:
        return self._among(None)

    def _runs(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows sorted by key and then by rank, and which of them start a key."""
        rows = np.argsort(keys * len(keys) + self._ranks)
        return rows, np.r_[True, np.diff(keys[rows]) != 0]

    @cached_property
    def edges(self) -> np.ndarray:
        """The minimum spanning tree, as pairs of rows. Identical rows form a chain."""
        if self._sites is None:
            return self._all_rows.edges()
        rows, starts = self._runs(self._sites)
        chains = np.c_[rows[:-1], rows[1:]][~starts[1:]]
        return np.r_[chains, rows[starts][self._among(rows[starts]).edges()]]

    @cached_property
    def nearest(self) -> tuple[Nearest, Nearest]:
        """Each row's nearest friend, then enemy: the squared distance, and the row or -1."""
        if self._sites is None:
            return self._all_rows.nearest(self.classes, True), self._all_rows.nearest(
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

    def shuffled(self, random: np.random.Generator) -> Self:
        """The same points with the labels dealt out again.

        Patients with one label each swap labels whole, so that their rows still agree.
        """
        groups = self._groups
        of_group = np.empty(groups.max() + 1, dtype=np.int64)
        of_group[groups] = self.classes
        if (of_group[groups] != self.classes).any():
            groups = self._ranks
            of_group = self.classes[np.argsort(groups)]
        edges, other = self.edges, copy.copy(self)
        other.edges, other.classes = edges, random.permutation(of_group)[groups]
        other.__dict__.pop("nearest", None)
        return other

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
