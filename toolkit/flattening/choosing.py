"""Flattenings that keep one real row of each patient."""

from itertools import pairwise

import numpy as np
import pandas as pd

from toolkit.flattening.patients import Patients
from toolkit.runtime import parallel, simd
from toolkit.runtime.budget import quadratic
from toolkit.runtime.compiling import kernel
from toolkit.runtime.progress import Progress
from toolkit.runtime.simd import WIDTH
from toolkit.tables.distance import Metric, Space, pack, to_block
from toolkit.tables.ordering import content_codes

_PART = 1_000_000  # cells that are scaled at a time


def draw(
    patients: Patients, rows: np.ndarray, values: np.ndarray, random_state: int | None
) -> np.ndarray:
    """One of each patient's `rows`, at random.

    The draw depends on the seed, the patient's id and what their rows hold, and so neither on the
    order of the file nor on who else is in it.
    """
    codes = patients.codes[rows]
    counts = np.bincount(codes, minlength=len(patients.ids))
    chosen = patients.one_each(rows)
    several = counts > 1
    if several.any():
        rows = rows[several[codes]]
        rows = rows[np.argsort(content_codes(cells[rows] for cells in [patients.codes, *values]))]
        salt = np.random.default_rng(random_state).integers(2**63, dtype=np.uint64)
        ids = np.asarray(patients.ids[several].astype("str"), dtype=object)
        tickets = pd.util.hash_array(pd.util.hash_array(ids, categorize=False) ^ salt)
        counts = counts[several]
        chosen[several] = rows[
            np.cumsum(counts) - counts + (tickets >> 1).astype(np.int64) % counts
        ]
    return chosen


def summed_distances(patients: Patients, values: np.ndarray, space: Space) -> np.ndarray:
    """Each row's total distance to its patient's other rows."""
    order, sizes = np.argsort(patients.codes, kind="stable"), patients.sizes
    bounds, sums = np.r_[0, np.cumsum(sizes)], np.empty(len(order))
    each = (sizes + WIDTH) * (len(values) / 4 + 3)  # the steps for one row of each patient
    firsts = np.unique(np.searchsorted(bounds, np.arange(0, len(order), _PART // len(values) + 1)))
    way_out = (
        "A seeded sample, as from table.groupby(by).sample(frac=0.1, random_state=0), is quicker."
    )
    with quadratic(sizes @ each, way_out), Progress("Finding medoids", len(order)) as progress:
        for first, last in pairwise(np.union1d(firsts, len(sizes))):  # whole patients at a time
            rows, own = (
                order[bounds[first] : bounds[last]],
                bounds[first : last + 1] - bounds[first],
            )
            points, found = space.place(values.take(rows, axis=1)), np.empty(len(rows))
            blocks, codes = pack(points, np.arange(len(rows))), patients.codes[rows] - first
            arguments = blocks, space.metric(points), codes, own, found
            cost = sizes[first:last] @ each[first:last] / len(rows)
            parallel.in_chunks("Finding medoids", _sum_distances, len(rows), *arguments, cost=cost)
            sums[rows] = found
            progress.advance(len(rows))
    return sums


@kernel
def _sum_distances(
    start: int,
    stop: int,
    blocks: np.ndarray,
    metric: Metric,
    codes: np.ndarray,
    bounds: np.ndarray,
    sums: np.ndarray,
) -> None:
    squared = np.empty(WIDTH)
    for place in range(start, stop):
        first, end = bounds[codes[place]], bounds[codes[place] + 1]
        total = 0.0
        for block in range(first // WIDTH, (end - 1) // WIDTH + 1):
            simd.store(
                squared,
                to_block(blocks[place // WIDTH], place % WIDTH, blocks[block], metric, True),
            )
            for other in range(max(first, block * WIDTH), min(end, (block + 1) * WIDTH)):
                if other != place:
                    total += np.sqrt(squared[other % WIDTH])
        sums[place] = total
