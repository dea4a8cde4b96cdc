"""Lists of nearest neighbours among some rows, and the questions that they answer."""

from typing import Any

import numpy as np

from toolkit.complexity.spanning import spanning_tree
from toolkit.tables import kdtree
from toolkit.tables.distance import Metric, pack
from toolkit.tables.nearest import OTHER_TAG, SAME_TAG, Rows, Search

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

    def _search(
        self, places: np.ndarray, tags: np.ndarray, within: Any, wanted: int = OTHER_TAG
    ) -> Nearest:
        rows, blocks = self._rows._replace(tags=tags), pack(self._points, self._order[places])
        found = Search(self._tree, self._metric, rows).run(
            blocks, rows.at(places), 0, wanted, within
        )
        return found.distances[:, 0], found.places[:, 0]
