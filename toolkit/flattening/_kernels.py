"""The compiled loops over the rows of a long table, which may have many millions.

Each kernel has a function in front of it that gives its arrays one type, so that it is compiled
only once.
"""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from toolkit.runtime.compiling import kernel
from toolkit.runtime.parallel import in_chunks

NO_TIME = pd.NaT.value  # the ticks of a missing date
STATISTICS = ("first", "last", "lowest", "highest", "count", "slope")
_FIRST, _LAST, _LOWEST, _HIGHEST, _COUNT, _SLOPE = range(len(STATISTICS))


def read_only(values: object, dtype: type = np.int64) -> np.ndarray:
    """Give a contiguous array that is read-only, as pandas' own are. It is seldom a copy."""
    array: np.ndarray = np.ascontiguousarray(values, dtype).view()
    array.flags.writeable = False
    return array


# Rows and their patients


def count_codes(codes: np.ndarray, rows: np.ndarray, n_codes: int) -> np.ndarray:
    """Count each code among the rows that are marked True."""
    return _count_codes(read_only(codes), read_only(rows, bool), n_codes)


@kernel
def _count_codes(codes: np.ndarray, rows: np.ndarray, n_codes: int) -> np.ndarray:
    counts = np.zeros(n_codes, np.int64)
    for row in range(len(codes)):
        if rows[row]:
            counts[np.uint64(codes[row])] += 1  # an unsigned index cannot count from the end
    return counts


def agreed_rows(
    patients: np.ndarray, keys: np.ndarray, rows: np.ndarray, n_patients: int
) -> tuple[np.ndarray, np.ndarray]:
    """Find each patient's last marked row, or -1, and whether their marked rows' keys differ."""
    chosen = np.full(n_patients, -1)
    differs = np.zeros(n_patients, bool)
    _agreed_rows(read_only(patients), read_only(keys), read_only(rows, bool), chosen, differs)
    return chosen, differs


@kernel
def _agreed_rows(
    patients: np.ndarray,
    keys: np.ndarray,
    rows: np.ndarray,
    chosen: np.ndarray,
    differs: np.ndarray,
) -> None:
    chosen_keys = np.empty(len(chosen), np.int64)
    for row in range(len(rows) - 1, -1, -1):
        if rows[row]:
            patient = np.uint64(patients[row])
            if chosen[patient] < 0:
                chosen[patient] = row
                chosen_keys[patient] = keys[row]
            elif keys[row] != chosen_keys[patient]:
                differs[patient] = True


@kernel
def _rows_by_patient(patients: np.ndarray, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Sort the marked rows by patient, given where each patient's will start (a counting sort)."""
    order = np.empty(starts[-1], np.int64)
    next_free = starts.copy()
    for row in range(len(rows)):
        if rows[row]:
            patient = np.uint64(patients[row])
            order[np.uint64(next_free[patient])] = row
            next_free[patient] += 1
    return order


# Dates, as ticks: whole numbers of seconds, or of a finer unit, since 1970


def hours_since(
    starts: np.ndarray, ticks: np.ndarray, patients: np.ndarray, ticks_per_hour: int
) -> np.ndarray:
    """Give the hours from each patient's start to the date of each of their rows."""
    hours = np.empty(len(ticks))
    arguments = read_only(starts), read_only(ticks), read_only(patients), ticks_per_hour, hours
    in_chunks("Flattening", _hours_since, len(ticks), *arguments, cost=2)
    return hours


@kernel
def _hours_since(
    first: int,
    stop: int,
    starts: np.ndarray,
    ticks: np.ndarray,
    patients: np.ndarray,
    ticks_per_hour: int,
    hours: np.ndarray,
) -> None:
    for row in range(first, stop):
        start = starts[np.uint64(patients[row])]
        if ticks[row] == NO_TIME or start == NO_TIME:
            hours[row] = np.nan
        else:
            # The distance between two signed integers always fits an unsigned one.
            distance = np.uint64(max(ticks[row], start)) - np.uint64(min(ticks[row], start))
            hours[row] = (1.0 if ticks[row] >= start else -1.0) * distance / ticks_per_hour


def count_by_hour(ticks: np.ndarray, ticks_per_hour: int) -> np.ndarray:
    """Count the dates that are exactly at midnight, and then the others in each of the 24 hours."""
    arguments = read_only(ticks), ticks_per_hour
    return np.sum(in_chunks("Flattening", _count_by_hour, len(ticks), *arguments, cost=3), axis=0)


@kernel
def _count_by_hour(start: int, stop: int, ticks: np.ndarray, ticks_per_hour: int) -> np.ndarray:
    counts = np.zeros(25, np.int64)
    for row in range(start, stop):
        if ticks[row] != NO_TIME:
            since_midnight = ticks[row] % (24 * ticks_per_hour)
            hour = int(since_midnight / ticks_per_hour)
            counts[0 if since_midnight == 0 else 1 + hour] += 1
    return counts


# Laboratory results. A series is one patient's results of one test.


class Results(NamedTuple):
    """The rows of a laboratory's long table."""

    spellings: np.ndarray  # for each row, the code of its test's name as it is written
    test_of_spelling: np.ndarray
    times: np.ndarray
    values: np.ndarray

    @classmethod
    def of(
        cls, spellings: np.ndarray, tests: np.ndarray, times: np.ndarray, values: np.ndarray
    ) -> Self:
        numbers = read_only(times, float), read_only(values, float)
        return cls(read_only(spellings), read_only(tests), *numbers)


def summarise_series(
    results: Results, patients: np.ndarray, rows: np.ndarray, n_patients: int
) -> np.ndarray:
    """Compute the `STATISTICS` of the marked rows, as patients × tests × statistics."""
    starts = np.r_[0, np.cumsum(count_codes(patients, rows, n_patients))]
    order = _rows_by_patient(read_only(patients), read_only(rows, bool), starts)
    n_tests = results.test_of_spelling.max() + 1
    table = np.empty((n_patients, n_tests, len(STATISTICS)))
    cost = 30 * len(order) / n_patients + 10 * n_tests
    in_chunks(
        "Flattening", _summarise_patients, n_patients, results, order, starts, table, cost=cost
    )
    return table


@kernel
def _summarise_patients(
    first: int,
    stop: int,
    results: Results,
    order: np.ndarray,
    starts: np.ndarray,
    table: np.ndarray,
) -> None:
    n_tests = table.shape[1]
    most_rows = 0
    for patient in range(first, stop):
        most_rows = max(most_rows, starts[patient + 1] - starts[patient])
    tests = np.empty(most_rows, np.int64)
    unsorted = np.empty((most_rows, 2))
    series = np.empty((most_rows, 2))  # pairs of a time and a value, one test after another
    ends = np.empty(n_tests, np.int64)

    for patient in range(first, stop):
        # 1. Fetch the patient's rows. A loop that does nothing else can wait for many at once.
        rows = order[starts[patient] : starts[patient + 1]]
        for index in range(len(rows)):
            row = np.uint64(rows[index])
            tests[index] = results.spellings[row]
            unsorted[index, 0] = results.times[row]
            unsorted[index, 1] = results.values[row]

        # 2. Sort them by test, with a counting sort.
        for test in range(n_tests):
            ends[test] = 0
        for index in range(len(rows)):
            tests[index] = results.test_of_spelling[np.uint64(tests[index])]
            ends[np.uint64(tests[index])] += 1
        n_before = 0
        for test in range(n_tests):
            ends[test], n_before = n_before, n_before + ends[test]
        for index in range(len(rows)):
            own_test = np.uint64(tests[index])
            position = np.uint64(ends[own_test])
            series[position, 0] = unsorted[index, 0]
            series[position, 1] = unsorted[index, 1]
            ends[own_test] += 1

        # 3. Summarise each series. Sorting by value as well as by time makes every sum the same,
        # to the last digit, whatever the order of the table.
        start = 0
        for test in range(n_tests):
            _sort_pairs(series[start : ends[test]])
            _series_statistics(series[start : ends[test]], table[patient, test])
            start = ends[test]


@kernel(inner=True)
def _sort_pairs(pairs: np.ndarray) -> None:
    """Sort by time and then by value, with Shell's sort, which is quick on a short series."""
    gap = 1
    while 32 * gap < len(pairs):
        gap = 3 * gap + 1
    while gap > 0:
        for end in range(gap, len(pairs)):
            time, value = pairs[end, 0], pairs[end, 1]
            index = end
            while index >= gap:
                earlier_time = pairs[np.uint64(index - gap), 0]
                earlier_value = pairs[np.uint64(index - gap), 1]
                if earlier_time < time or (earlier_time == time and earlier_value <= value):
                    break
                pairs[np.uint64(index), 0] = earlier_time
                pairs[np.uint64(index), 1] = earlier_value
                index -= gap
            pairs[np.uint64(index), 0] = time
            pairs[np.uint64(index), 1] = value
        gap //= 3


@kernel(inner=True)
def _series_statistics(pairs: np.ndarray, statistics: np.ndarray) -> None:
    """Fill in the `STATISTICS` of one series, whose pairs of a time and a value are sorted."""
    count = len(pairs)
    for index in range(len(STATISTICS)):
        statistics[index] = np.nan
    statistics[_COUNT] = count
    if count == 0:
        return

    lowest, highest = np.inf, -np.inf
    sum_of_times, sum_of_values = 0.0, 0.0
    for index in range(count):
        lowest = min(lowest, pairs[index, 1])
        highest = max(highest, pairs[index, 1])
        sum_of_times += pairs[index, 0]
        sum_of_values += pairs[index, 1]
    statistics[_LOWEST] = lowest
    statistics[_HIGHEST] = highest
    statistics[_FIRST] = _mean_of_moment(pairs, 0, 1)
    statistics[_LAST] = _mean_of_moment(pairs, count - 1, -1)

    # The least-squares slope needs results at two moments.
    if pairs[0, 0] == pairs[count - 1, 0]:
        statistics[_LAST] = statistics[_FIRST]
        return
    mean_time = sum_of_times / count
    mean_value = sum_of_values / count
    products, squares = 0.0, 0.0
    for index in range(count):
        products += (pairs[index, 0] - mean_time) * (pairs[index, 1] - mean_value)
        squares += (pairs[index, 0] - mean_time) ** 2
    statistics[_SLOPE] = products / squares


@kernel(inner=True)
def _mean_of_moment(pairs: np.ndarray, start: int, step: int) -> float:
    """The mean of the values at the same time as the one at `start`, which is at either end."""
    total = pairs[start, 1]
    count = 1
    while count < len(pairs) and pairs[start + step * count, 0] == pairs[start, 0]:
        total += pairs[start + step * count, 1]
        count += 1
    return total / count
