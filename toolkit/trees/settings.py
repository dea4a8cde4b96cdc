"""What the grower is told, and the working space of its threads."""

from typing import NamedTuple

import numpy as np

from toolkit.runtime.lanes import WIDTH
from toolkit.trees.training import Training


class Settings(NamedTuple):
    min_cases: float
    n_declared: int = 1  # classes, counting those with no row
    by_ratio: bool = True  # or else by gain alone
    max_depth: int = 2**62
    wary: bool = True  # C4.5's guards against small branches and lucky thresholds
    piece: int = 1_000_000  # cells that a thread reads before it hands back the nodes still open


class Scratch(NamedTuple):
    weight_of: np.ndarray  # by row, for the node at hand
    branch_of: np.ndarray  # likewise
    by_level: np.ndarray  # levels × classes, or levels × (weight, weighted sum)
    gains: np.ndarray  # by column, in bits; NaN where it has no test
    ratios: np.ndarray
    cuts: np.ndarray  # the entries below a column's best threshold, or its number of branches
    ahead: np.ndarray  # the logarithms for the next few cuts

    @classmethod
    def make(cls, data: Training) -> "Scratch":
        n_columns, n = data.values.shape
        by_level = np.empty((max(4, data.n_levels.max()), max(2, data.n_classes)))
        by_column = np.empty(n_columns), np.empty(n_columns), np.empty(n_columns, dtype=np.int64)
        return cls(
            np.empty(n), np.empty(n, dtype=np.int32), by_level, *by_column, np.ones((4, WIDTH))
        )
