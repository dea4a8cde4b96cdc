"""Reading dates and times, with one order of day and month for a whole column."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from toolkit.io.text_column import Column, matches
from toolkit.tables.checks import SettingError

YEAR_LAST = r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    rf"|\d\d?[- /]?{_MONTH}[- /]?\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
)
DATE = rf"(?P<day>{_DAY})(?:[ T,:]+(?P<time>\d\d?:\d\d.*))?"
_WITH_OFFSET = r".*:\d\d.*(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)"


def read_dates(column: Column, date_format: str | None) -> pd.Series:
    """Read dates with or without a time. Times with an offset are converted to UTC."""
    has_offset = matches(column.values, _WITH_OFFSET)
    if has_offset.any() and not has_offset.all():
        raise ValueError(
            f"{column.locate(~has_offset)} has no time zone, and other values have one. Add it, or "
            f"pass text_columns=[{column.name!r}]."
        )
    zone = "UTC" if has_offset.any() else None
    if not date_format:
        try:
            return column.values.cast(pa.timestamp("us", zone)).to_pandas()
        except pa.ArrowInvalid:
            pass  # They are not all in the ISO format.

    # Days and times of day repeat far more than their combinations do.
    parts = pc.extract_regex(column.values, f"^{DATE}$")
    day_codes, days = pd.factorize(parts.field("day").to_pandas())
    time_codes, times = pd.factorize(parts.field("time").to_pandas())
    days = _read_days(pd.Series(days), day_codes, column, date_format)
    on_any_day = pd.to_datetime("2000-01-01 " + times, format="mixed", errors="coerce", utc=True)
    since_midnight = on_any_day - pd.Timestamp("2000-01-01", tz="UTC")
    since_midnight = since_midnight.as_unit("us")  # Nanoseconds would overflow after 2262.
    dates = pd.Series(days.to_numpy()[day_codes] + since_midnight.to_numpy()[time_codes])
    if dates.hasnans:
        expected = f"a date like {date_format}" if date_format else "a real date"
        raise ValueError(
            f"{column.locate(dates.isna().to_numpy())} is not {expected}. Correct it or leave it "
            "empty."
        )
    return dates.dt.as_unit("us").dt.tz_localize(zone)


def _read_days(
    days: pd.Series, day_codes: np.ndarray, column: Column, date_format: str | None
) -> pd.Series:
    """Read the part before the time, with one order of day and month for the whole column."""
    if date_format:
        day_format = re.sub(r"[ T,:]*%[HIXTR].*", "", date_format)
        # The format gives the order. Whether a file has dots, dashes or slashes does not matter.
        slashed = days.str.replace(r"[-.]", "/", regex=True)
        dates = parse_dates(slashed, re.sub(r"[-.]", "/", day_format), years_ahead=1)
        if dates.notna().any():
            return dates.fillna(pd.to_datetime(days, format="%Y-%m-%d", errors="coerce"))

    has_century = days.str.contains(r"\d{4}").to_numpy()
    if not has_century.all():
        raise SettingError(
            f"{column.locate(~has_century[day_codes])} leaves its century open. Pass "
            'date_format=, as in "%d/%m/%y".',
            settings=["date_format"],
            answers=_formats_like(days[~has_century], "%d %m %y", "%m %d %y", "%y %m %d"),
        )
    parts = days.str.extract(f"^{YEAR_LAST}$").astype(float)
    day_first = (parts[0] > 12).any()
    month_first = (parts[1] > 12).any()
    order_matters = ((parts[0] - parts[1]).abs() > 0).to_numpy()
    if day_first == month_first and order_matters.any():
        raise SettingError(
            f"{column.locate(order_matters[day_codes])} could be day or month first, and the other "
            'dates of its column do not agree on one. Pass date_format="%d/%m/%Y" or '
            'date_format="%m/%d/%Y".',
            settings=["date_format"],
            answers=_formats_like(days[order_matters], "%d %m %Y", "%m %d %Y"),
        )
    year_first = r"\3-\2-\1" if day_first else r"\3-\1-\2"
    days = days.str.replace(f"^{YEAR_LAST}$", year_first, regex=True)
    return pd.to_datetime(days, format="mixed", errors="coerce")


def _formats_like(days: pd.Series, *orders: str) -> list[str]:
    """Write each order of day, month and year with the separator that these dates have."""
    separator = re.search(r"[./-]", days.iloc[0])
    return [order.replace(" ", separator[0] if separator else " ") for order in orders]


def parse_dates(text: pd.Series, date_format: str, years_ahead: int) -> pd.Series:
    """Read dates in one format. A two-digit year is at most `years_ahead` years from now."""
    dates = pd.to_datetime(text, format=date_format, errors="coerce", utc="%z" in date_format)
    if "%y" in date_format:
        too_late = dates.dt.year > pd.Timestamp.now().year + years_ahead
        dates = dates.mask(too_late, dates - pd.DateOffset(years=100))
    return dates
