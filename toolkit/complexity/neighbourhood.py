"""Lists of nearest neighbours among some rows, and the questions that they answer."""

from typing import Any

import numpy as np

from toolkit.complexity.spanning import spanning_tree
from toolkit.tables import kdtree
from toolkit.tables.distance import Metric, pack
from toolkit.tables.nearest import OTHER_TAG, SAME_TAG, TALLY, Rows, Search

_LISTED = 5  # neighbours kept for each row. This sets the speed, never the result.

Nearest = tuple[np.ndarray, np.ndarray]  # for each row, a squared distance and a row or -1


class Neighbourhood:
    """`rows.tags` are classes. Inside, rows are known by their place in the k-d tree."""

    def __init__(self, points: np.ndarray, metric: Metric, rows: Rows) -> None:
        self._points, self._metric, self._tree = points, metric, kdtree.build(points)
        self._order = self._tree.order
        self._rows = rows.at(self._order)
        search = Search(self._tree, metric, self._rows)
        self._lists = search.run(self._tree.blocks, self._rows, _LISTED, OTHER_TAG)

    def edges(self) -> np.ndarray:
        """The minimum spanning tree."""
        distances, places = self._lists.distances[:, :-1], self._lists.places[:, :-1]
        return self._order[spanning_tree(distances, places, self._rows.ranks, self._search)]

    def nearest(self, classes: np.ndarray, same: bool) -> Nearest:
        """Each row's nearest of the same class or of another: from the lists, or by a search."""
        listed, tags = self._lists, classes[self._order]
        distances, places = listed.distances[:, -1].copy(), listed.places[:, -1].copy()
        if same or not np.array_equal(
            tags, self._rows.tags
        ):  # or else the last slot has them already
            rest = np.arange(len(places))
            for slot in range(_LISTED):
                distances[rest], places[rest] = (
                    listed.distances[rest, slot],
                    listed.places[rest, slot],
                )
                rest = rest[(tags[places[rest]] == tags[rest]) != same]
            if len(rest):
                wanted = SAME_TAG if same else OTHER_TAG
                distances[rest], places[rest] = self._search(rest, tags, np.inf, wanted)
        by_row = np.empty_like(distances), np.empty_like(places)
        by_row[0][self._order] = distances
        by_row[1][self._order] = np.where(places < 0, -1, self._order[places])
        return by_row

    def _searcher(self, classes: np.ndarray) -> Search:
        return Search(self._tree, self._metric, self._rows._replace(tags=classes[self._order]))

    def votes(self, classes: np.ndarray, k: int, rows: np.ndarray) -> np.ndarray:
        """Rows × classes: each class's share of the k nearest, for the rows that are marked."""
        search, back = self._searcher(classes), np.argsort(self._order)
        return search.votes(self._points, self._order[rows[self._order]], search.rows.at(back), k)

    def votes_for(self, classes: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The same for new points, whose gaps must be in columns that have some."""
        strangers = Rows(*[np.full(points.shape[1], -1)] * 3)
        return self._searcher(classes).votes(points, kdtree.build(points).order, strangers, 1)

    def n_nearer(self, distances: np.ndarray) -> int:
        """How many pairs there are of a row and another that is nearer than its distance."""
        search = self._searcher(np.zeros(len(distances), dtype=np.int64))
        within = distances[self._order] * (1 - 3e-10) - 3e-24
        return int(
            search.run(self._tree.blocks, search.rows, extra=TALLY, within=within).tally.sum()
        )

    def _search(
        self, places: np.ndarray, tags: np.ndarray, within: Any, wanted: int = OTHER_TAG
    ) -> Nearest:
        rows, blocks = self._rows._replace(tags=tags), pack(self._points, self._order[places])
        found = Search(self._tree, self._metric, rows).run(
            blocks, rows.at(places), 0, wanted, within
        )
        return found.distances[:, 0], found.places[:, 0]
