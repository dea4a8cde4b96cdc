"""Flattenings that make a new row out of each patient's."""

import numpy as np
import pandas as pd

from toolkit.flattening.patients import Patients
from toolkit.tables.checks import check_finite
from toolkit.tables.encoding import factorize, kind_of


def summarise(features: pd.DataFrame, patients: Patients, method: str) -> pd.DataFrame:
    """The "mean", "median" or "summary" of each column, over the values that are there."""
    kinds = {name: kind_of(cells) for name, cells in features.items()}
    numbers = [name for name, kind in kinds.items() if kind == "number"]
    measured = features.astype({name: float for name in numbers if features[name].dtype == object})
    # Codes as a categorical spare pandas from finding the groups again.
    keys = pd.Categorical.from_codes(patients.codes, range(len(patients.ids)), validate=False)
    grouped = measured[numbers].groupby(keys, observed=False)
    operations = ["min", "mean", "max", "std"] if method == "summary" else [method]
    results = {operation: grouped.agg(operation) for operation in operations}
    if method == "median" or not np.isfinite(results["mean"].to_numpy(float, na_value=0)).all():
        check_finite(features[numbers], measured[numbers].to_numpy(float, na_value=np.nan).T)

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
