"""An order for rows that comes from what they hold and not from where they stand in a file."""

from collections.abc import Iterable

import numpy as np
import pandas as pd


def content_codes(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Number the distinct rows in sorted order, gaps last. A change of units leaves this alone.

    Columns are read only until every row differs from every other.
    """
    codes, n_codes = np.zeros(1, dtype=np.int64), 1
    for column in columns:
        own, n_own = _dense(np.fmin(column, np.inf) if column.dtype.kind == "f" else column)
        codes, n_codes = codes * n_own + own, n_codes * n_own
        if n_codes > len(codes) ** 1.5 or n_own == len(codes):
            codes, n_codes = (codes, n_codes) if n_codes == n_own else _dense(codes)
            if n_codes == len(codes):
                return codes
    return _dense(codes)[0]


def _dense(keys: np.ndarray) -> tuple[np.ndarray, int]:
    if len(np.unique(keys[:: len(keys) // 256 + 1])) < 64:  # few values: hashing beats sorting
        codes, distinct = pd.factorize(keys, sort=True)
    else:
        distinct, codes = np.unique(keys, return_inverse=True)
    return codes, len(distinct)
