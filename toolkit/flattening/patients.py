"""Which rows belong to which patient, and which of them lie in a window of time."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Self, TypeAlias, cast

import numpy as np
import pandas as pd

from toolkit.flattening import _kernels
from toolkit.tables.checks import SettingError, as_frame, check_choice, check_columns, warn
from toolkit.tables.encoding import factorize, kind_of
from toolkit.tables.flags import YES_NO, plain
from toolkit.tables.outcomes import check_complete, complete_codes
from toolkit.tables.types import TableLike
from toolkit.tables.wording import listed

Limit: TypeAlias = float | str | timedelta | None  # one end of a window

_HOUR = pd.Timedelta(hours=1)
_TICKS_PER_HOUR = {"s": 3600, "ms": 3600 * 10**3, "us": 3600 * 10**6, "ns": 3600 * 10**9}
_EVENTS = {"died", "dead", "death", "deceased", "expired", "expire", "mortality", "malignant"}
_DEMOGRAPHIC = re.compile(
    r"((patient|anchor|admission)_)?(age|sex|gender|race|ethnicity|edad|sexo)(_\(?years\)?)?"
)


def with_column(table: TableLike, by: Hashable) -> pd.DataFrame:
    """Give the table with its patient id as a column, where it may have been in the index."""
    frame = as_frame(table)
    is_name = isinstance(by, Hashable) and by is not None
    if is_name and by not in frame.columns and by in frame.index.names:
        frame = frame.reset_index(by)
    check_columns(frame, by)
    return frame


@dataclass(frozen=True)
class Patients:
    """The patients of a table, and the rows of each."""

    ids: pd.Index  # sorted
    codes: np.ndarray  # for each row, the index of its patient in `ids`
    times: np.ndarray  # for each row, a number that puts its patient's rows in order

    @classmethod
    def find(cls, frame: pd.DataFrame, by: Hashable, time: Hashable = None) -> Self:
        """Group a table's rows by patient. Without `time`, they keep the table's order."""
        codes, ids = complete_codes(frame[by], "patient id")
        if isinstance(frame[by].dtype, pd.CategoricalDtype):
            ids, codes = _without_unused(ids, codes)
        if time is None:
            return cls(ids.rename(by), codes, np.arange(len(codes)))
        check_columns(frame, time)
        if kind_of(frame[time]) == "nominal":
            raise ValueError(
                f"{time!r} holds text, which does not sort as times do. Convert it with "
                "pd.to_datetime or pd.to_numeric, or make it an ordered category."
            )
        return cls(ids.rename(by), codes, complete_codes(frame[time], "time")[0])

    def among(self, rows: np.ndarray, times: np.ndarray) -> Self:
        """Keep the rows that are marked True, and order them by these times."""
        ids, codes = _without_unused(self.ids, self.codes[rows])
        return type(self)(ids, codes, pd.factorize(times[rows], sort=True)[0])

    @property
    def sizes(self) -> np.ndarray:
        """The number of rows of each patient."""
        return np.bincount(self.codes)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Give each patient's mean of an array of rows × columns."""
        sums = [np.bincount(self.codes, column) for column in values.T]
        return np.transpose(sums) / self.sizes[:, None]

    def any(self, rows: np.ndarray) -> np.ndarray:
        """Tell for each patient whether any of their rows is marked True."""
        return _kernels.count_codes(self.codes, rows, len(self.ids)) > 0

    def lowest_rows(self, keys: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
        """Find the rows that have their patient's lowest key, within rounding. NaN comes last."""
        rows = np.arange(len(keys)) if among is None else among
        keys = np.fmin(keys[rows], np.inf)
        codes = self.codes[rows]
        lowest = np.full(len(self.ids), np.inf)
        np.minimum.at(lowest, codes, keys)
        return rows[keys <= (lowest + 1e-12 * np.abs(lowest))[codes]]

    def one_each(self, rows: np.ndarray) -> np.ndarray:
        """Pick one of these rows for each patient, or -1 for a patient who has none."""
        chosen = np.full(len(self.ids), -1)
        chosen[self.codes[rows]] = rows
        return chosen

    def agreed_rows(self, keys: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, pd.Index]:
        """Pick each patient's last row that is marked True, and name those whose keys differ."""
        chosen, differs = _kernels.agreed_rows(self.codes, keys, rows, len(self.ids))
        return chosen, self.ids[differs]

    def is_single_valued(self, column: pd.Series) -> bool:
        """Tell whether no patient has two different values in a column."""
        return self.agreed_rows(*_equality_keys(column))[1].empty

    def constant(self, column: pd.Series, late: np.ndarray | None = None) -> pd.Series:
        """Give each patient's one value, which may be blank on some of their rows.

        A value that is blank at first, and filled in only on the `late` rows, is missing.
        """
        keys, is_known = _equality_keys(column)
        chosen, differing = self.agreed_rows(keys, is_known)
        if len(differing):
            raise SettingError(
                f"{column.name!r} differs between the rows of patient {listed(differing, 3)}. If "
                "they have several stays, let by= be the stay's id.",
                settings=["by"],
            )
        if late is not None and not is_known.all():
            chosen[self.any(~is_known) & ~self.any(is_known & ~late)] = -1
        return pd.Series(column.array.take(chosen, allow_fill=True), self.ids, name=column.name)

    def labels(self, column: pd.Series, mixed_labels: Hashable) -> pd.Series:
        """Give each patient's label, which may be blank on some of their rows."""
        codes, levels = factorize(column)
        if mixed_labels is not None:
            rules = ["first", "last", "lowest", "highest"]
            check_choice("rule or class for mixed_labels", mixed_labels, [*rules, *levels])
        chosen, mixed = self.agreed_rows(codes, codes >= 0)
        if chosen.min() < 0:
            check_complete(column, chosen[self.codes] < 0, "outcome")

        if len(mixed) and mixed_labels is not None:
            if mixed_labels in levels.tolist():
                keys = codes != levels.tolist().index(mixed_labels)
            else:
                keys = self.times if mixed_labels in ("first", "last") else codes
                keys = -keys if mixed_labels in ("last", "highest") else keys
            decides = np.zeros(len(codes), dtype=bool)
            decides[self.lowest_rows(keys, np.flatnonzero(codes >= 0))] = True
            chosen, mixed = self.agreed_rows(codes, decides)
        if len(mixed):
            name = "The outcome" if column.name is None else repr(column.name)
            despite = "" if mixed_labels is None else f", even with mixed_labels={mixed_labels!r}"
            raise SettingError(
                f"{name} differs between the rows of {len(mixed)} of {len(self.ids)} patients "
                f"({listed(mixed, 3)}), so they have no single label{despite}. "
                + _advice_on_mixed_labels(column.name, levels),
                settings=["mixed_labels"],
            )
        return column.iloc[chosen].set_axis(self.ids)


def _equality_keys(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Give integers that are equal where a column's values are, and mark the known values."""
    if isinstance(column.array, pd.arrays.DatetimeArray):  # these are integers already
        ticks = _ticks(column)
        return ticks, ticks != _kernels.NO_TIME
    codes = factorize(column)[0]
    return codes, codes >= 0


def _ticks(dates: pd.Series) -> np.ndarray:
    """Give dates as whole numbers of their own unit since 1970 in UTC, without a copy."""
    return dates.array.view(np.int64)


def _without_unused(ids: pd.Index, codes: np.ndarray) -> tuple[pd.Index, np.ndarray]:
    """Drop the ids that have no row, and renumber the codes."""
    is_used = np.bincount(codes, minlength=len(ids)) > 0
    return ids[is_used], (np.cumsum(is_used) - 1)[codes]


def _advice_on_mixed_labels(name: Hashable, levels: pd.Index) -> str:
    """Suggest a class only if its words show it to be the event.

    The rarest or the last class will not do: where that is survival, it would erase the deaths.
    """
    events = [level for level in levels if _is_event(level)]
    if not events and _is_event(name):
        events = [level for level in levels if YES_NO.get(plain(level)) == 1]
    if len(events) == 1:
        return f"Pass mixed_labels={listed(events)} to count the event if any row has it."
    return (
        f"Pass the class that is the event, one of {listed(levels)}, as mixed_labels= to count it "
        "if any row has it."
    )


def _is_event(text: object) -> bool:
    words = set(plain(text).split("_"))
    return bool(words & _EVENTS) and not words & {"no", "not", "non", "free", "without"}


# Windows of time


@dataclass(frozen=True)
class Window:
    """Where each row of a table lies in relation to a span of time."""

    times: np.ndarray  # since each patient's start, in hours unless they are plain numbers
    used: np.ndarray  # True for the complete rows inside the window
    late: np.ndarray  # True for the rows that may follow the window's end
    left_out: dict[str, int]

    @classmethod
    def find(
        cls,
        frame: pd.DataFrame,
        patients: Patients,
        time: Hashable,
        since: Hashable,
        limits: tuple[Limit, Limit] | None,
        needed: Sequence[Hashable] = (),
    ) -> Self:
        """Place each row. Only the rows that have a value in the `needed` columns are used."""
        check_columns(frame, time)
        kind = kind_of(frame[time])
        if kind not in ("number", "date", "duration"):
            raise ValueError(
                f"{time!r} holds no times. Convert it with pd.to_datetime or pd.to_numeric."
            )
        start, end = _read_limits(limits, time, kind, since)
        earliest, latest = _elapsed(frame, patients, time, since)
        late = latest > end
        inside = ((earliest >= start) | (latest > start)) & ~late
        incomplete = np.isnan(earliest)
        for name in needed:
            incomplete |= frame[name].isna().to_numpy()
        used = inside & ~incomplete
        if not used.any():
            raise ValueError(f"No result lies in the window {limits!r}. Check it, and since=.")

        n_without = len(patients.ids) - np.count_nonzero(patients.any(used))
        lacking = "time, test or value" if needed else "time"
        left_out = {
            "rows outside the window": int(np.count_nonzero(~inside & ~incomplete)),
            f"rows with no {lacking}": int(np.count_nonzero(incomplete)),
            "patients with no result": int(n_without),
        }
        if incomplete.any() or n_without:
            counts = ", ".join(f"{what}: {count:,}" for what, count in left_out.items())
            warn(f"{counts.capitalize()}. Check the window and the times.")
        return cls(earliest, used, late, left_out)

    @property
    def in_time(self) -> np.ndarray:
        """True for the rows that are known to precede the window's end."""
        return ~self.late & ~np.isnan(self.times)

    def is_constant(self, column: pd.Series, patients: Patients) -> bool:
        """Tell whether a column describes the patient, so that any of their rows may give it.

        It must never change within a patient, and must not be filled in only after the window.
        A measurement that was taken once never changes either, so the table must also show that
        values are repeated over time. Only age, sex and the like need no such evidence.
        """
        codes = factorize(column)[0]
        known = codes >= 0
        chosen, differing = patients.agreed_rows(codes, known)
        if len(differing):
            return False
        if _DEMOGRAPHIC.fullmatch(plain(column.name)):
            return True

        has_value = chosen >= 0
        value_in_time = patients.any(known & self.in_time)
        row_in_time = patients.any(self.in_time)
        if not value_in_time.any() or (has_value & row_in_time & ~value_in_time).any():
            return False

        times = pd.Series(self.times[known]).groupby(patients.codes[known])
        n_repeated = int((times.max() > times.min()).sum())
        proportions = np.bincount(codes[chosen[has_value]]) / has_value.sum()
        agreement_by_chance = (proportions @ proportions) ** n_repeated
        return bool(2 * n_repeated >= has_value.sum() or agreement_by_chance < 0.01)

    def value_in_time(self, column: pd.Series, patients: Patients) -> pd.Series:
        """Give each patient's one value from the rows that precede the window's end."""
        if self.is_constant(column, patients):
            return patients.constant(column, self.late)
        if column.dtype == bool:
            column = column.astype("boolean")
        return patients.constant(column.where(self.in_time))


def _read_limits(
    limits: tuple[Limit, Limit] | None, time: Hashable, kind: str, since: Hashable
) -> tuple[float, float]:
    """Turn the window's two ends into numbers, which are hours for dates and durations."""
    if not isinstance(limits, tuple | list) or len(limits) != 2:
        raise ValueError(
            "Say which results were known at the moment of prediction, as in window=(0, 24), or "
            'window=("0h", "24h") with since="admitted". (None, None) takes them all.'
        )
    numbers = [-np.inf, np.inf]
    for side, limit in enumerate(limits):
        if limit is None:
            continue
        if kind == "date" and since is None:
            raise ValueError("With dates, since= names the column that the window counts from.")
        is_number = isinstance(limit, Real) and not isinstance(limit, np.timedelta64)
        if is_number != (kind == "number") and not (is_number and limit == 0):
            expected = "a number" if kind == "number" else 'a duration, such as "24h"'
            raise ValueError(f"To go with {time!r}, the window's end {limit!r} must be {expected}.")
        numbers[side] = cast(float, limit) if is_number else pd.Timedelta(limit) / _HOUR
    return numbers[0], numbers[1]


def _elapsed(
    frame: pd.DataFrame, patients: Patients, time: Hashable, since: Hashable
) -> tuple[np.ndarray, np.ndarray]:
    """Give the earliest and the latest time at which each row may have been recorded.

    The two differ only for dates without hours, which may stand for any hour of their day.
    """
    kind = kind_of(frame[time])
    times = _as_times(frame[time], kind)
    starts = None
    if since is not None:
        check_columns(frame, since)
        if kind_of(frame[since]) != kind:
            raise ValueError(f"{since!r} and {time!r} must both be dates, or both numbers.")
        starts = patients.constant(_as_times(frame[since], kind))
    if kind == "date":
        return _elapsed_hours(times, starts, patients)
    if starts is not None:
        times = times - starts.array.take(patients.codes)
    if kind == "duration":
        times = times / _HOUR
    numbers = times.to_numpy(float, na_value=np.nan)
    return numbers, numbers


def _as_times(column: pd.Series, kind: str) -> pd.Series:
    """Convert a column to floats, durations or dates of one type."""
    if kind == "number":
        numbers = column if column.dtype.kind in "iuf" else pd.to_numeric(column)
        return numbers.astype(float)  # small integers would overflow
    if kind == "duration":
        return pd.to_timedelta(column)
    if isinstance(column.dtype, pd.ArrowDtype):
        column = column.astype(object)
    if column.dtype != object:
        return column
    zones = {getattr(moment, "tzinfo", None) for moment in column.dropna()}
    if None in zones and len(zones) > 1:
        raise ValueError(
            f"{column.name!r} mixes times with a time zone and times without one, so they cannot "
            "be put in order. Give a zone to all of them, or to none."
        )
    return pd.to_datetime(column, utc=len(zones) > 1)  # as with summer and winter offsets


def _elapsed_hours(
    times: pd.Series, starts: pd.Series | None, patients: Patients
) -> tuple[np.ndarray, np.ndarray]:
    """Do the work of `_elapsed` for dates. `starts` has one date for each patient."""
    by_hour = _count_by_hour(times)
    has_hours = by_hour[1:].any()
    if has_hours:
        _warn_of_midnights(times.name, by_hour)
    if starts is not None:
        if has_hours and not _count_by_hour(starts)[1:].any():
            warn(
                f"{starts.name!r} has dates without hours and {times.name!r} has hours, so the "
                "window counts from the midnight at which that day begins. It may end up to a day "
                f"too early. Add the hour to {starts.name!r} if you have it."
            )
        times, starts = _in_one_zone(times, starts)
    else:
        starts = pd.Series(times.min(), patients.ids, times.dtype)
    earliest = _hours_since(starts, times, patients)
    if has_hours:
        return earliest, earliest
    ends = times.dt.tz_localize(None) + pd.Timedelta(days=1)
    if times.dt.tz is not None:  # the day has 23 or 25 hours when the clocks change
        ends = _localize(ends, times.dt.tz, earlier=False)
    return earliest, _hours_since(starts, ends, patients)


def _hours_since(starts: pd.Series, dates: pd.Series, patients: Patients) -> np.ndarray:
    """Give the hours that really passed from each patient's start to the dates of their rows."""
    unit = max(starts.dt.unit, dates.dt.unit, key=_TICKS_PER_HOUR.__getitem__)
    start_ticks, ticks = (
        _ticks(column if column.dt.unit == unit else column.dt.as_unit(unit))
        for column in (starts, dates)
    )
    return _kernels.hours_since(start_ticks, ticks, patients.codes, _TICKS_PER_HOUR[unit])


def _count_by_hour(dates: pd.Series) -> np.ndarray:
    """Count the dates that are exactly at midnight, and then the others in each of the 24 hours."""
    clock = dates if dates.dt.tz is None else dates.dt.tz_localize(None)
    return _kernels.count_by_hour(_ticks(clock), _TICKS_PER_HOUR[clock.dt.unit])


def _warn_of_midnights(name: Hashable, by_hour: np.ndarray) -> None:
    """Warn if midnight is so frequent that some of the dates have probably lost their hours."""
    n_midnight = by_hour[0]
    if n_midnight >= 20 and n_midnight > 3 * by_hour[1:].max():
        warn(
            f"{n_midnight:,} of the {by_hour.sum():,} times in {name!r} are exactly midnight, "
            "and were taken as such. If their hour is in fact unknown, they may come from after "
            "the window. In that case set them to 23:59."
        )


def _in_one_zone(times: pd.Series, starts: pd.Series) -> tuple[pd.Series, pd.Series]:
    """If only one of the columns has a time zone, read the other as the local time there."""
    if (times.dt.tz is None) == (starts.dt.tz is None):
        return times, starts
    zoned, unzoned = (starts, times) if times.dt.tz is None else (times, starts)
    zone = zoned.dt.tz
    way_out = f"table[{unzoned.name!r}].dt.tz_localize(...)"
    if str(zone).upper().removeprefix("ETC/") == "UTC":
        raise ValueError(
            f"{zoned.name!r} is in the time zone UTC and {unzoned.name!r} has no time zone. If it "
            f"is local time, the window would be hours off. Give it its zone with {way_out}."
        )
    warn(
        f"{unzoned.name!r} has no time zone, and was read in that of {zoned.name!r}, {zone}. If "
        f"that is wrong, give it its own with {way_out}."
    )
    # An hour that occurs twice is read in the way that lets no late result into the window.
    if unzoned is times:
        return _localize(times, zone, earlier=False), starts
    return times, _localize(starts, zone, earlier=True)


def _localize(clock: pd.Series, zone: object, *, earlier: bool) -> pd.Series:
    """Give local times their zone. `earlier` settles the hour that occurs twice in autumn."""
    is_summer_time = np.full(len(clock), earlier)
    return clock.dt.tz_localize(zone, ambiguous=is_summer_time, nonexistent="shift_forward")
