"""An order for rows that comes from what they hold and not from where they stand in a file."""

from collections.abc import Iterable

import numpy as np


def content_order(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Sort by the first column, then the next, reading only as many as it takes to part ties."""
    first, *rest = columns
    order = np.argsort(first)
    places = np.arange(len(order))  # where in `order` rows are still tied
    run, keys = np.zeros(len(order), dtype=np.int64), first[order]
    for column in rest:
        gaps = np.isnan(keys)
        same = ((keys[1:] == keys[:-1]) | (gaps[1:] & gaps[:-1])) & (run[1:] == run[:-1])
        if not same.any():
            break
        tied = np.r_[same, False] | np.r_[False, same]
        places, run = places[tied], np.r_[0, np.cumsum(~same)][tied]
        keys = column[order[places]]
        within = np.lexsort((keys, run))
        order[places], keys = order[places][within], keys[within]
    return order


def seeded_ranks(columns: Iterable[np.ndarray], random_state: int | None) -> np.ndarray:
    """A random rank for each row. Reordering the rows or changing a unit leaves it alone."""
    order = content_order(columns)
    ranks = np.empty_like(order)
    ranks[order] = np.random.default_rng(random_state).permutation(len(order))
    return ranks
