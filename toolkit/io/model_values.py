"""The values that JSON lacks, each taken apart into simpler ones and put together again."""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

_SPELLINGS = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def _array_parts(array: np.ndarray) -> list[Any]:
    order: Any = "F" if np.isfortran(array) else "C"  # sums can round differently in the other
    cells = array.ravel(order)
    values: list[Any] = (cells.astype(np.int64) if array.dtype.kind in "mM" else cells).tolist()
    if array.dtype.kind == "f":
        for place in np.flatnonzero(~np.isfinite(cells)):
            values[place] = _SPELLINGS[str(values[place])]
    return ["str" if array.dtype.kind == "U" else array.dtype.name, [*array.shape], order, values]


def _array(dtype: str, shape: list[int], order: Any, values: list[Any]) -> np.ndarray:
    cells = np.fromiter(values, object) if dtype == "object" else np.array(values, dtype)
    return cells.reshape(shape, order=order)


def _index(names: list[Any], values: np.ndarray) -> pd.Index:
    if len(names) > 1:
        return pd.MultiIndex.from_tuples(values, names=names)
    return pd.Index(values, name=names[0], tupleize_cols=False)


def _frame(index: pd.Index, columns: pd.Index, values: list[np.ndarray]) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(values)), index).set_axis(columns, axis=1)


def _timestamp(utc: str, unit: Any, zone: Any) -> pd.Timestamp:
    moment = pd.Timestamp(utc).as_unit(unit)
    return moment if zone is None else moment.tz_localize("UTC").tz_convert(zone)


def _timestamp_parts(value: Any) -> list[Any]:
    moment = pd.Timestamp(value)
    return [str(moment.to_datetime64()), moment.unit, moment.tz]


def _duration_parts(value: Any) -> list[Any]:
    span = pd.Timedelta(value)
    return [int(span.to_timedelta64().astype(np.int64)), span.unit]


# Name: the classes, the fields, how to take a value apart, how to build it. The first match wins.
VALUES: dict[str, tuple[Any, str, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "float": (float, "value", lambda v: [_SPELLINGS[str(v)]], float),
    "tuple": (tuple | range, "items", lambda v: [[*v]], tuple),
    "dict": (dict, "items", lambda v: [[[*pair] for pair in v.items()]], dict),
    "array": (np.ndarray, "dtype shape order values", _array_parts, _array),
    "index": (pd.Index, "names values", lambda v: [[*v.names], v.to_numpy()], _index),
    "series": (
        pd.Series,
        "name index values",
        lambda v: [v.name, v.index, v.to_numpy()],
        lambda name, index, values: pd.Series(values, index, name=name),
    ),
    "frame": (
        pd.DataFrame,
        "index columns values",
        lambda v: [v.index, v.columns, [cells.to_numpy() for _, cells in v.items()]],
        _frame,
    ),
    "missing": (type(pd.NA) | type(pd.NaT), "", lambda v: [], lambda: pd.NA),
    "interval": (
        pd.Interval,
        "left right closed",
        lambda v: [v.left, v.right, v.closed],
        pd.Interval,
    ),
    "timestamp": (dt.datetime | np.datetime64, "utc unit zone", _timestamp_parts, _timestamp),
    "duration": (dt.timedelta | np.timedelta64, "count unit", _duration_parts, pd.Timedelta),
    "date": (dt.date, "value", lambda v: [v.isoformat()], dt.date.fromisoformat),
    "time": (dt.time, "value", lambda v: [v.isoformat()], dt.time.fromisoformat),
    "period": (pd.Period, "start freq", lambda v: [v.start_time, v.freqstr], pd.Period),
    "zone": (ZoneInfo, "name", lambda v: [v.key], ZoneInfo),
    "offset": (dt.timezone, "ahead", lambda v: [v.utcoffset(None)], dt.timezone),
    "decimal": (Decimal, "value", lambda v: [str(v)], Decimal),
    "bytes": (bytes, "hex", lambda v: [v.hex()], bytes.fromhex),
}
