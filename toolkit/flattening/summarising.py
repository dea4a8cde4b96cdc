"""Flattenings that make a new row out of each patient's."""

from typing import Any

import numpy as np
import pandas as pd

from toolkit.flattening.patients import Patients
from toolkit.runtime import parallel
from toolkit.runtime.compiling import kernel
from toolkit.tables.checks import check_finite
from toolkit.tables.encoding import factorize, kind_of


def summarise(features: pd.DataFrame, patients: Patients, method: str) -> pd.DataFrame:
    """The "mean", "median" or "summary" of each column, over the values that are there."""
    kinds = {name: kind_of(cells) for name, cells in features.items()}
    types = features.dtypes.to_dict()
    numbers = [name for name, kind in kinds.items() if kind == "number"]
    measured = features.copy(deep=False)
    for name in numbers:
        if types[name] == np.dtype(object):
            measured[name] = features[name].to_numpy(float, na_value=np.nan)
    if method == "mean" and len(numbers) == len(kinds):
        return _means(measured, patients).set_axis(patients.ids)
    # Codes as a categorical spare pandas from finding the groups again.
    keys = pd.Categorical.from_codes(patients.codes, range(len(patients.ids)), validate=False)
    operations = ["min", "mean", "max", "std"] if method == "summary" else [method]
    results = {
        name: _means(measured[numbers], patients)
        if name == "mean"
        else _others(measured[numbers], keys, name)
        for name in operations
    }
    if method == "median":
        check_finite(measured[numbers], measured[numbers].to_numpy(float, na_value=np.nan).T)

    columns = [("n_rows", patients.sizes)] if method == "summary" else []
    for name, kind in kinds.items():
        if kind == "number":
            parts = {operation: result[name] for operation, result in results.items()}
        elif kind in ("date", "duration"):
            convert = pd.to_datetime if kind == "date" else pd.to_timedelta
            parts = dict(convert(features[name]).groupby(keys).agg(operations).items())
        elif kind == "empty" and features[name].dtype.kind == "f":
            parts = dict.fromkeys(operations, pd.Series(np.nan, range(len(patients.ids))))
        else:
            middle = kind == "ordered" and method == "median"
            parts = {"mode": _typical(features[name], patients, middle)}
        columns += [
            (f"{name}_{operation}" if method == "summary" else name, part.array)
            for operation, part in parts.items()
        ]
    return pd.DataFrame(dict(columns), index=patients.ids)


def _others(numbers: pd.DataFrame, keys: Any, operation: str) -> pd.DataFrame:
    """pandas' own summary, of a few columns in each thread."""

    def work(start: int, stop: int) -> pd.DataFrame:
        return numbers.iloc[:, start:stop].groupby(keys, observed=False).agg(operation)

    parts = parallel.in_chunks("Flattening", work, numbers.shape[1], cost=len(numbers))
    return pd.concat(parts, axis=1)


def _means(numbers: pd.DataFrame, patients: Patients) -> pd.DataFrame:
    """pandas' mean alone would take the time that we have for it and for the labels."""
    columns = [cells.array for _, cells in numbers.items()]
    means, infinite = np.empty((len(columns), len(patients.ids))), np.zeros(len(columns), bool)

    def work(start: int, stop: int) -> None:
        for place in range(start, stop):
            cells = np.ascontiguousarray(columns[place], dtype=float).view()
            cells.flags.writeable = False  # as pandas' own are, so that one compiled form serves
            infinite[place] = _mean(cells, patients.codes, means[place])

    parallel.in_chunks("Flattening", work, len(columns), cost=2 * len(numbers))
    if infinite.any():
        check_finite(numbers, numbers.to_numpy(float, na_value=np.nan).T)
    table = pd.DataFrame(means.T, columns=numbers.columns, copy=False)
    types = {  # nullable columns stay so
        name: kind if kind.kind == "f" else "Float64"
        for name, kind in numbers.dtypes.items()
        if not isinstance(kind, np.dtype)
    }
    return table.astype(types) if types else table


@kernel
def _mean(cells: np.ndarray, codes: np.ndarray, means: np.ndarray) -> bool:
    """Says if a sum is not finite. What rounding loses is summed too, so order does not matter."""
    totals, lost, own = np.zeros((len(means), 3)), False, np.uint64(codes[0])
    total, error, count = 0.0, 0.0, 0.0  # stay in registers while one patient's rows follow on
    for row in range(len(cells)):
        if np.uint64(codes[row]) != own:
            totals[own, 0], totals[own, 1], totals[own, 2] = total, error, count
            own = np.uint64(codes[row])
            total, error, count = totals[own, 0], totals[own, 1], totals[own, 2]
        known = cells[row] == cells[row]
        before, cell = total, cells[row] if known else 0.0
        total, count = before + cell, count + known
        error += (before - (total - (total - before))) + (cell - (total - before))
    totals[own, 0], totals[own, 1], totals[own, 2] = total, error, count
    for patient in range(len(means)):
        means[patient] = (totals[patient, 0] + totals[patient, 1]) / totals[patient, 2]
        lost |= not np.isfinite(totals[patient, 0])
    return lost


def _typical(cells: pd.Series, patients: Patients, middle: bool) -> pd.Series:
    """Each patient's commonest level (the first declared or sorted, if tied) or lower median."""
    codes, levels = factorize(cells)
    known = np.flatnonzero(codes >= 0)
    owners, codes = patients.codes[known], codes[known]
    pairs, first, counts = np.unique(
        owners * len(levels) + codes, return_index=True, return_counts=True
    )
    owners = pairs // max(len(levels), 1)
    if middle:
        below = pd.Series(counts).groupby(owners).cumsum().to_numpy()
        counts = 2 * below >= np.bincount(owners, counts)[owners]
    best = np.lexsort((-counts.astype(int), owners))
    best = best[np.unique(owners[best], return_index=True)[1]]
    rows = patients.one_each(known[first[best]])
    return pd.Series(cells.array.take(rows, allow_fill=True))
