"""What the map and fuzzy c-means share."""

from typing import Any

import numpy as np
from sklearn.base import ClusterMixin

from toolkit.clustering.blocks import Blocks
from toolkit.tables.checks import as_frame, warn
from toolkit.tables.coordinates import Coordinates
from toolkit.tables.estimators import TableEstimator
from toolkit.tables.leaks import warn_of_leaks
from toolkit.tables.ordering import content_codes
from toolkit.tables.wording import listed

SAMPLE = 8192  # rows that a start is worked out on


class TableClusterer(ClusterMixin, TableEstimator):
    def _learn_points(self, X: Any, scale: str | None) -> np.ndarray:
        values = self._learn_columns(X)
        warn_of_leaks(self.encoder_, values)
        self.coordinates_ = Coordinates.learn(self.encoder_, values, scale)
        return self.coordinates_.place(values)

    def _points(self, X: Any) -> np.ndarray:
        values = self._encode(X)
        return self.coordinates_.place(values)

    def _blocks(self, points: np.ndarray) -> Blocks:
        return Blocks.of(points, self.coordinates_.sources[self.coordinates_.used])


def drawn(points: np.ndarray, random: np.random.Generator, most: int = SAMPLE) -> np.ndarray:
    """Up to so many rows in a random order, whatever their order in the file."""
    codes = content_codes(points)
    if codes.max() + 1 < len(codes):
        order = np.argsort(codes)
    else:
        (order := np.empty_like(codes))[codes] = np.arange(len(codes))
    return order[random.choice(len(order), min(most, len(order)), replace=False)]


def unplaced(X: Any, known: np.ndarray) -> np.ndarray:
    """Which rows have nothing to go by, with a warning that names them."""
    if (empty := known == 0).any():
        warn(
            f"{empty.sum()} row(s) have a gap in every column that counts: "
            f"{listed(as_frame(X).index[empty], 3)}. They are labelled -1 and move no centre."
        )
    return empty
