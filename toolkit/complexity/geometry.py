"""Who is near whom in a labelled table: the distance work that the measures share."""

import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from toolkit.complexity.spanning import spanning_tree
from toolkit.tables import kdtree
from toolkit.tables.checks import as_frame, check_choice
from toolkit.tables.distance import Space, pack
from toolkit.tables.encoding import Encoder
from toolkit.tables.leaks import warn_of_leaks
from toolkit.tables.nearest import OTHER_TAG, SAME_TAG, Rows, Search
from toolkit.tables.ordering import seeded_ranks
from toolkit.tables.outcomes import Classes, split_groups

_LISTED = 8  # neighbours kept for each row. This sets the speed, never the result.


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
        self._tree, self._metric = kdtree.build(self._points), space.metric(self._points)

        # From here on, rows are known by their place in the k-d tree.
        order, ids = self._tree.order, [] if patients is None else [patients]
        ranks = seeded_ranks([*values, classes.codes, *ids], random_state)[order]
        self.classes = classes.codes[order]
        self._rows = Rows(ranks if patients is None else patients[order], ranks, self.classes)
        search = Search(self._tree, self._metric, self._rows)
        distances, places, _ = search.run(self._tree.blocks, self._rows, _LISTED, OTHER_TAG)
        self._distances, self._places = distances[:, :-1], places[:, :-1]
        self.enemies = distances[:, -1], places[:, -1]

    def _nearest(
        self, places: np.ndarray, tags: np.ndarray, within: Any = np.inf, wanted: int = OTHER_TAG
    ) -> tuple[np.ndarray, np.ndarray]:
        rows = self._rows._replace(tags=tags)
        blocks = pack(self._points, self._tree.order[places])
        found = Search(self._tree, self._metric, rows).run(
            blocks, rows.at(places), 0, wanted, within
        )
        return found.distances[:, 0], found.places[:, 0]

    def _nearest_by_class(self, wanted: int) -> tuple[np.ndarray, np.ndarray]:
        """Read from the lists where they hold the answer, and search for the rest."""
        distances, places = self._distances[:, 0].copy(), self._places[:, 0].copy()
        rest = np.arange(len(places))
        for slot in range(_LISTED):
            distances[rest], places[rest] = self._distances[rest, slot], self._places[rest, slot]
            rest = rest[(self.classes[places[rest]] == self.classes[rest]) != (wanted == SAME_TAG)]
        if len(rest):
            distances[rest], places[rest] = self._nearest(rest, self.classes, wanted=wanted)
        return distances, places

    @cached_property
    def friends(self) -> tuple[np.ndarray, np.ndarray]:
        """The squared distance to the nearest row of the same class, and its place or -1."""
        return self._nearest_by_class(SAME_TAG)

    @cached_property
    def edges(self) -> np.ndarray:
        """The minimum spanning tree, as pairs of places."""
        return spanning_tree(self._distances, self._places, self._rows.ranks, self._nearest)

    def shuffled(self, random: np.random.Generator) -> Self:
        """The same points with the labels dealt out again.

        Patients with one label each swap labels whole, so that their rows still agree.
        """
        groups = self._rows.groups
        of_group = np.empty(groups.max() + 1, dtype=np.int64)
        of_group[groups] = self.classes
        if (of_group[groups] != self.classes).any():
            groups = self._rows.ranks
            of_group = self.classes[np.argsort(groups)]
        other = copy.copy(self)
        other.edges, other.classes = self.edges, random.permutation(of_group)[groups]
        other.friends = other._nearest_by_class(SAME_TAG)
        other.enemies = other._nearest_by_class(OTHER_TAG)
        return other

    def links(self, kind: str) -> pd.DataFrame:
        """The "tree" edges or the "friend" or "enemy" links, between positions in the table."""
        check_choice("kind of link", kind, ["tree", "friend", "enemy"])
        if kind == "tree":
            start, end = self.edges.T
        else:
            _, places = self.friends if kind == "friend" else self.enemies
            start = np.flatnonzero(places >= 0)
            end = places[start]
        order, crosses = self._tree.order, self.classes[start] != self.classes[end]
        links = pd.DataFrame({"row": order[start], "to": order[end], "crosses": crosses})
        return links.sort_values(["row", "to"], ignore_index=True)
