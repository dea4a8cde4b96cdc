"""An order for rows that depends on their values, and not on their positions in a file."""

from collections.abc import Iterable

import numpy as np
import pandas as pd


def content_codes(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Number the distinct rows in sorted order, with missing values last.

    A change of units does not change the numbers. Columns are read only until every row differs
    from every other.
    """
    codes = np.zeros(1, dtype=np.int64)
    n_codes = 1
    for column in columns:
        if column.dtype.kind == "f":
            column = np.fmin(column, np.inf)  # NaN becomes infinity, which sorts last
        ranks, n_distinct = _dense_ranks(column)
        codes = codes * n_distinct + ranks
        n_codes *= n_distinct

        # Renumber before the codes can overflow, and whenever the rows may all differ.
        n_rows = len(codes)
        if n_codes > n_rows**1.5 or n_distinct == n_rows:
            if n_codes != n_distinct:
                codes, n_codes = _dense_ranks(codes)
            if n_codes == n_rows:
                return codes
    return _dense_ranks(codes)[0]


def _dense_ranks(keys: np.ndarray) -> tuple[np.ndarray, int]:
    """Each key's rank among the distinct keys, and the number of those."""
    sample = keys[:: len(keys) // 256 + 1]
    if len(np.unique(sample)) < 64:  # with few distinct keys, hashing is faster than sorting
        ranks, distinct = pd.factorize(keys, sort=True)
    else:
        distinct, ranks = np.unique(keys, return_inverse=True)
    return ranks, len(distinct)
