"""From a laboratory's long table, a row for each result, to a row for each patient."""

import warnings
from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from toolkit.flattening.patients import Patients
from toolkit.tables.checks import DataWarning, check_columns, check_finite, listed
from toolkit.tables.encoding import kind_of

_HOUR = pd.Timedelta(hours=1)


def summarise_tests(
    frame: pd.DataFrame,
    patients: Patients,
    test: Hashable,
    value: Hashable,
    time: Hashable,
    since: Hashable,
    window: Any,
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Each test's figures inside the window, and counts of what was left out."""
    check_columns(frame, test, value, time)
    times, inside = _inside(frame, patients, time, since, window)
    blank = (frame[test].isna() | frame[value].isna()).to_numpy() | np.isnan(times)
    rows = frame[kept := inside & ~blank]
    if rows.empty:
        raise ValueError(f"No result lies in the window {window!r}. Check it, and since=.")
    codes, names = _tests(rows[test])
    _check_units(rows, codes, names)
    cells = pd.DataFrame({"key": patients.codes[kept] * len(names) + codes, "t": times[kept]})
    cells["x"] = _numbers(rows[value], names[codes])
    cells = cells.sort_values(["key", "t", "x"], ignore_index=True)
    by_test = cells.groupby("key")
    moments = cells.groupby(["key", "t"])["x"].mean().groupby("key")  # two at once count as one
    t, x = (cells[name] - by_test[name].transform("mean") for name in "tx")
    slopes = (t * x).groupby(cells["key"]).sum() / (t * t).groupby(cells["key"]).sum()
    figures = {
        "first": moments.first(),
        "last": moments.last(),
        "lowest": by_test["x"].min(),
        "highest": by_test["x"].max(),
        "count": by_test.size(),
        "slope": slopes.where(moments.size() > 1),
    }
    grid = np.full((len(patients.ids) * len(names), len(figures)), np.nan)
    grid[:, list(figures).index("count")] = 0
    grid[slopes.index] = np.transpose(list(figures.values()))
    columns = [f"{name}_{figure}" for name in names for figure in figures]
    left_out = {
        "rows outside the window": int((~inside & ~blank).sum()),
        "rows with no time, test or value": int(blank.sum()),
        "patients with no result": len(patients.ids) - len(np.unique(patients.codes[kept])),
    }
    if blank.any() or left_out["patients with no result"]:
        counts = ", ".join(f"{what}: {count:,}" for what, count in left_out.items())
        warnings.warn(f"{counts.capitalize()}. Every patient keeps a row.", DataWarning, 3)
    return pd.DataFrame(grid.reshape(len(patients.ids), -1), patients.ids, columns), left_out


def constant(cells: pd.Series, patients: Patients) -> pd.Series:
    """Each patient's one value, which may be blank on some of their rows."""
    grouped = cells.groupby(patients.codes)
    if len(varying := patients.ids[grouped.nunique().to_numpy() > 1]):
        raise ValueError(
            f"{cells.name!r} differs between the rows of patient {listed(varying, 3)}. If they "
            "have several stays, let by= be the stay's id."
        )
    return grouped.first().set_axis(patients.ids)


def _inside(
    frame: pd.DataFrame, patients: Patients, time: Hashable, since: Hashable, window: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's time as a number, in hours if it has a unit, and whether it is in the window."""
    if not isinstance(window, tuple | list) or len(window) != 2:
        raise ValueError(
            "Say which results were known at the moment of prediction, as in window=(0, 24), or "
            'window=("0h", "24h") with since="admitted". (None, None) takes them all.'
        )
    times, kind, whole_days = frame[time], kind_of(frame[time]), False
    if kind not in ("number", "date", "duration"):
        raise ValueError(f"{time!r} holds no times. Convert it with pd.to_datetime or to_numeric.")
    convert = {"number": pd.to_numeric, "date": pd.to_datetime, "duration": pd.to_timedelta}[kind]
    times = convert(times)
    if kind == "date":
        whole_days = times.dropna().dt.normalize().equals(times.dropna())
    if since is not None:
        check_columns(frame, since)
        if kind_of(frame[since]) != kind:
            raise ValueError(f"{since!r} and {time!r} must both be dates, or both numbers.")
        times = times - convert(constant(frame[since], patients)).array.take(patients.codes)
    elif kind == "date":
        if any(end is not None for end in window):
            raise ValueError("With dates, since= names the column that the window counts from.")
        times = times - times.min()
    ends = []
    for end, default in zip(window, (-np.inf, np.inf), strict=True):
        if end not in (None, 0) and isinstance(end, Real) != (kind == "number"):
            like = "a number" if kind == "number" else 'a duration, such as "24h"'
            raise ValueError(f"To go with {time!r}, the window's end {end!r} must be {like}.")
        ends.append(
            default if end is None else end if kind == "number" else pd.Timedelta(end) / _HOUR
        )
    hours = (times if kind == "number" else times / _HOUR).to_numpy(float, na_value=np.nan)
    if whole_days:  # such a result may be from any hour of its day
        return hours, (hours + 24 > ends[0]) & (hours + 24 <= ends[1])
    return hours, (hours >= ends[0]) & (hours <= ends[1])


def _tests(cells: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Names that differ only by case or outer spaces are one test, under its commonest spelling."""
    codes, distinct = pd.factorize(cells.astype("str"), sort=True)
    names = distinct.str.strip()
    same, _ = pd.factorize(names.str.casefold(), sort=True)
    return same[codes], names[pd.Series(np.bincount(codes)).groupby(same).idxmax()]


def _numbers(cells: pd.Series, tests: pd.Index) -> np.ndarray:
    numbers = (
        pd.to_numeric(cells.astype(object), errors="coerce")
        if kind_of(cells) != "number"
        else cells
    )
    numbers = numbers.to_numpy(float, na_value=np.nan)
    if (text := np.isnan(numbers)).any():
        raise ValueError(
            f"{cells.name!r} holds {listed(cells[text].unique(), 4)} for test "
            f"{listed(tests[text].unique(), 4)}. Make them numbers, or leave those rows out."
        )
    check_finite(cells.to_frame(), numbers[None])
    return numbers


def _check_units(rows: pd.DataFrame, codes: np.ndarray, names: pd.Index) -> None:
    for column in (name for name in rows if str(name).strip().lower() in ("unit", "units", "uom")):
        known = rows[column].notna().to_numpy()
        same, units = _tests(rows[column][known])
        for code, own in pd.Series(same).groupby(codes[known]).unique().items():
            if len(own) > 1:
                raise ValueError(
                    f"Test {names[code]!r} comes in {listed(units[own])}. Convert it to one unit, "
                    f"or drop the column {column!r} if it means something else."
                )
