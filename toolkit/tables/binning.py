"""Cutting numbers into bins that hold about equally many rows."""

from typing import Literal

import numpy as np

QuantileMethod = Literal["linear", "lower", "higher", "inverted_cdf"]


def quantile_cuts(values: np.ndarray, n_bins: int, method: QuantileMethod = "linear") -> np.ndarray:
    """Find the distinct cut points between `n_bins` bins, ignoring missing values.

    `np.searchsorted(cuts, values)` then gives each value's bin. A value that equals a cut point
    goes to the lower bin, so tied values always share a bin, and there may be fewer bins than were
    asked for. `method` is NumPy's rule for a quantile that falls between two values.

    >>> quantile_cuts(np.array([1, 1, 1, 1, 2, 3, 4, 5]), 4, "lower").tolist()
    [1, 3]
    """
    known = values[~np.isnan(values)]
    if len(known) == 0:
        return np.empty(0)
    return np.unique(np.quantile(known, np.arange(1, n_bins) / n_bins, method=method))
