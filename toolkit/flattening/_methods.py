"""The arithmetic of the flattenings: summaries of a patient's rows, and the choice of one row."""

from itertools import pairwise

import numpy as np
import pandas as pd

from toolkit.flattening._kernels import read_only
from toolkit.flattening.patients import Patients
from toolkit.runtime import parallel, simd
from toolkit.runtime.budget import quadratic
from toolkit.runtime.compiling import kernel
from toolkit.runtime.progress import Progress
from toolkit.runtime.simd import WIDTH
from toolkit.tables.checks import check_finite
from toolkit.tables.distance import Metric, Space, pack, to_block
from toolkit.tables.encoding import factorize, kind_of
from toolkit.tables.ordering import content_codes

_BATCH = 1_000_000  # the number of values that are scaled at a time


# Summaries


def summarise(features: pd.DataFrame, patients: Patients, method: str) -> pd.DataFrame:
    """Give each column's "mean", "median" or "summary" for each patient."""
    kinds = {name: kind_of(column) for name, column in features.items()}
    names = [name for name, kind in kinds.items() if kind == "number"]
    numbers = features.copy(deep=False) if len(names) == len(kinds) else features[names]
    for name in numbers.columns[(numbers.dtypes == np.dtype(object)).to_numpy()]:
        numbers[name] = numbers[name].to_numpy(float, na_value=np.nan)
    if method == "mean" and len(names) == len(kinds):
        return _means(numbers, patients).set_axis(patients.ids)
    if method == "median":
        check_finite(numbers, numbers.to_numpy(float, na_value=np.nan).T)

    # Codes as a categorical spare pandas from finding the groups again.
    groups = pd.Categorical.from_codes(patients.codes, range(len(patients.ids)), validate=False)
    statistics = ["min", "mean", "max", "std"] if method == "summary" else [method]
    of_numbers = {name: _statistic(name, numbers, patients, groups) for name in statistics}

    columns = {"n_rows": patients.sizes} if method == "summary" else {}
    for name, kind in kinds.items():
        column = features[name]
        if kind == "number":
            results = {statistic: table[name] for statistic, table in of_numbers.items()}
        elif kind in ("date", "duration"):
            convert = pd.to_datetime if kind == "date" else pd.to_timedelta
            results = dict(convert(column).groupby(groups).agg(statistics).items())
        elif kind == "empty" and column.dtype.kind == "f":
            results = dict.fromkeys(statistics, pd.Series(np.nan, range(len(patients.ids))))
        else:
            use_median = kind == "ordered" and method == "median"
            results = {"mode": _typical_level(column, patients, use_median)}
        for statistic, result in results.items():
            columns[f"{name}_{statistic}" if method == "summary" else name] = result.array
    return pd.DataFrame(columns, index=patients.ids)


def _statistic(
    name: str, numbers: pd.DataFrame, patients: Patients, groups: pd.Categorical
) -> pd.DataFrame:
    """Compute one statistic of every column for each patient, a few columns in each thread."""
    if name == "mean":
        return _means(numbers, patients)

    def work(start: int, stop: int) -> pd.DataFrame:
        return numbers.iloc[:, start:stop].groupby(groups, observed=False).agg(name)

    parts = parallel.in_chunks("Flattening", work, numbers.shape[1], cost=len(numbers))
    return pd.concat(parts, axis=1)


def _means(numbers: pd.DataFrame, patients: Patients) -> pd.DataFrame:
    """Compute every column's mean for each patient, with a kernel that is faster than pandas."""
    columns = [column.array for _, column in numbers.items()]
    means = np.empty((len(columns), len(patients.ids)))
    is_infinite = np.zeros(len(columns), bool)

    def work(start: int, stop: int) -> None:
        for index in range(start, stop):
            values = read_only(columns[index], float)
            is_infinite[index] = _mean_by_patient(values, patients.codes, means[index])

    parallel.in_chunks("Flattening", work, len(columns), cost=2 * len(numbers))
    if is_infinite.any():
        check_finite(numbers, numbers.to_numpy(float, na_value=np.nan).T)
    table = pd.DataFrame(means.T, columns=numbers.columns, copy=False)
    nullable = {
        name: dtype if dtype.kind == "f" else "Float64"
        for name, dtype in numbers.dtypes.items()
        if not isinstance(dtype, np.dtype)
    }
    return table.astype(nullable) if nullable else table


@kernel
def _mean_by_patient(values: np.ndarray, codes: np.ndarray, means: np.ndarray) -> bool:
    """Fill `means`, and tell whether any sum is infinite.

    The rounding error of each addition is summed too (Knuth's two-sum), so that the order of the
    rows does not matter.
    """
    sums = np.zeros((len(means), 3))
    patient = np.uint64(codes[0])
    # These three stay in registers for as long as one patient's rows follow each other.
    total = 0.0
    error = 0.0
    count = 0.0
    for row in range(len(values)):
        if np.uint64(codes[row]) != patient:
            sums[patient, 0], sums[patient, 1], sums[patient, 2] = total, error, count
            patient = np.uint64(codes[row])
            total, error, count = sums[patient, 0], sums[patient, 1], sums[patient, 2]
        is_known = not np.isnan(values[row])
        value = values[row] if is_known else 0.0
        before = total
        total = before + value
        added = total - before
        error += (before - (total - added)) + (value - added)
        count += is_known
    sums[patient, 0], sums[patient, 1], sums[patient, 2] = total, error, count

    is_infinite = False
    for index in range(len(means)):
        means[index] = (sums[index, 0] + sums[index, 1]) / sums[index, 2]
        is_infinite |= not np.isfinite(sums[index, 0])
    return is_infinite


def _typical_level(column: pd.Series, patients: Patients, use_median: bool) -> pd.Series:
    """Give each patient's most frequent level or lower median. A tie goes to the first level."""
    codes, levels = factorize(column)
    known = np.flatnonzero(codes >= 0)
    # Count each pair of a patient and a level. They come sorted by patient, then by level.
    pairs, first_rows, counts = np.unique(
        patients.codes[known] * len(levels) + codes[known], return_index=True, return_counts=True
    )
    owners = pairs // max(len(levels), 1)
    merit = counts
    if use_median:
        cumulative = pd.Series(counts).groupby(owners).cumsum().to_numpy()
        merit = (2 * cumulative >= np.bincount(owners, counts)[owners]).astype(int)
    ranking = np.lexsort((-merit, owners))
    best = ranking[np.unique(owners[ranking], return_index=True)[1]]
    rows = patients.one_each(known[first_rows[best]])
    return pd.Series(column.array.take(rows, allow_fill=True))


# Choosing one row


def draw_one_each(
    patients: Patients, rows: np.ndarray, values: np.ndarray, random_state: int | None
) -> np.ndarray:
    """Draw one of each patient's `rows` at random.

    The draw depends on the seed, the patient's id and what their rows hold. It therefore depends
    neither on the order of the table nor on who else is in it.
    """
    chosen = patients.one_each(rows)
    counts = np.bincount(patients.codes[rows], minlength=len(patients.ids))
    has_choice = counts > 1
    if not has_choice.any():
        return chosen
    rows = rows[has_choice[patients.codes[rows]]]
    rows = rows[np.argsort(content_codes(column[rows] for column in [patients.codes, *values]))]

    salt = np.random.default_rng(random_state).integers(2**63, dtype=np.uint64)
    ids = np.asarray(patients.ids[has_choice].astype("str"), dtype=object)
    hashes = pd.util.hash_array(pd.util.hash_array(ids, categorize=False) ^ salt)
    counts = counts[has_choice]
    starts = np.cumsum(counts) - counts
    chosen[has_choice] = rows[starts + (hashes >> 1).astype(np.int64) % counts]
    return chosen


def summed_distances(patients: Patients, values: np.ndarray, space: Space) -> np.ndarray:
    """Give each row's total distance to its patient's other rows. The medoid has the smallest."""
    order = np.argsort(patients.codes, kind="stable")
    sizes = patients.sizes
    starts = np.r_[0, np.cumsum(sizes)]  # of each patient's rows in `order`
    steps_per_row = (sizes + WIDTH) * (len(values) / 4 + 3)
    # Each batch holds whole patients.
    batch_starts = np.searchsorted(starts, np.arange(0, len(order), _BATCH // len(values) + 1))
    batches = pairwise(np.union1d(batch_starts, len(sizes)))

    sums = np.empty(len(order))
    title = "Finding medoids"
    way_out = (
        "A seeded sample, as from table.groupby(by).sample(frac=0.1, random_state=0), is quicker."
    )
    with quadratic(sizes @ steps_per_row, way_out), Progress(title, len(order)) as progress:
        for first, last in batches:
            rows = order[starts[first] : starts[last]]
            points = space.place(values.take(rows, axis=1))
            batch_sums = np.empty(len(rows))
            parallel.in_chunks(
                title,
                _sum_distances,
                len(rows),
                pack(points, np.arange(len(rows))),
                space.metric(points),
                patients.codes[rows] - first,
                starts[first : last + 1] - starts[first],
                batch_sums,
                cost=sizes[first:last] @ steps_per_row[first:last] / len(rows),
            )
            sums[rows] = batch_sums
            progress.advance(len(rows))
    return sums


@kernel
def _sum_distances(
    start: int,
    stop: int,
    blocks: np.ndarray,
    metric: Metric,
    codes: np.ndarray,
    starts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill `sums` for these rows. The rows are sorted by patient, and packed in blocks of WIDTH."""
    squared = np.empty(WIDTH)
    for row in range(start, stop):
        first = starts[codes[row]]
        end = starts[codes[row] + 1]
        total = 0.0
        for block in range(first // WIDTH, (end - 1) // WIDTH + 1):
            distances = to_block(blocks[row // WIDTH], row % WIDTH, blocks[block], metric, True)
            simd.store(squared, distances)
            for other in range(max(first, block * WIDTH), min(end, (block + 1) * WIDTH)):
                if other != row:
                    total += np.sqrt(squared[other % WIDTH])
        sums[row] = total
