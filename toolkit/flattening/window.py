"""Which rows were known at the moment of prediction."""

from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from toolkit.flattening.patients import Patients
from toolkit.tables.checks import check_columns, warn
from toolkit.tables.encoding import kind_of

_HOUR = pd.Timedelta(hours=1)


def select(
    frame: pd.DataFrame,
    patients: Patients,
    time: Hashable,
    since: Hashable,
    window: Any,
    needed: list[Hashable],
) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[str, int]]:
    """Each row's time, whether it is used, whether it comes too late, and what was left out.

    A row is used if it is inside the window and has the `needed` cells.
    """
    check_columns(frame, time)
    times, inside, late = _inside(frame, patients, time, since, window)
    blank = np.logical_or.reduce([np.isnan(times), *(frame[name].isna() for name in needed)])
    if not (used := inside & ~blank).any():
        raise ValueError(f"No result lies in the window {window!r}. Check it, and since=.")
    n_bare = len(patients.ids) - np.count_nonzero(np.bincount(patients.codes[used]))
    left_out = {
        "rows outside the window": int((~inside & ~blank).sum()),
        f"rows with no time{', test or value' * bool(needed)}": int(blank.sum()),
        "patients with no result": int(n_bare),
    }
    if blank.any() or n_bare:
        counts = ", ".join(f"{what}: {count:,}" for what, count in left_out.items())
        warn(f"{counts.capitalize()}. Check the window and the times.")
    return times, used, late, left_out


def _inside(
    frame: pd.DataFrame, patients: Patients, time: Hashable, since: Hashable, window: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's time as a number, in hours if it has a unit, and if it is inside or later."""
    if not isinstance(window, tuple | list) or len(window) != 2:
        raise ValueError(
            "Say which results were known at the moment of prediction, as in window=(0, 24), or "
            'window=("0h", "24h") with since="admitted". (None, None) takes them all.'
        )
    times, kind, spans = frame[time], kind_of(frame[time]), 0
    if kind not in ("number", "date", "duration"):
        raise ValueError(f"{time!r} holds no times. Convert it with pd.to_datetime or to_numeric.")
    convert = {"number": _floats, "date": pd.to_datetime, "duration": pd.to_timedelta}[kind]
    times = convert(times)
    if kind == "date":
        spans = 24 * (times == times.dt.normalize()).to_numpy(bool)  # from any hour of its day
    if since is not None:
        check_columns(frame, since)
        if kind_of(frame[since]) != kind:
            raise ValueError(f"{since!r} and {time!r} must both be dates, or both numbers.")
        times = times - convert(patients.constant(frame[since])).array.take(patients.codes)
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
    late = hours + spans > ends[1]
    return hours, ((hours >= ends[0]) | (hours + spans > ends[0])) & ~late, late


def _floats(cells: pd.Series) -> pd.Series:
    return pd.to_numeric(cells).astype(float)  # small whole numbers would wrap around
