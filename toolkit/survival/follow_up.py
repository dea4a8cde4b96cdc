"""Reading how long each patient was followed, and how the follow-up ended."""

import re

import numpy as np
import pandas as pd

from toolkit.tables.checks import check_finite, warn
from toolkit.tables.encoding import factorize, kind_of
from toolkit.tables.flags import YES_NO, plain, yes_or_no
from toolkit.tables.outcomes import check_complete, one_a_row
from toolkit.tables.types import ColumnLike
from toolkit.tables.wording import listed

_CENSORING = re.compile(
    r"(?<!un)(?<!not_)(?<!non_)(cnsr|censor|censur|zensi|(?<![a-z])cens(?![a-z]))"
)
_SURVIVAL = re.compile(r"(?<!not_)(alive|survived|survivor|event_free)")
_NO_EVENT = {"", "0", "false", "no", "none", "censor", "censored"}


def read_times(time: ColumnLike, frame: pd.DataFrame) -> np.ndarray:
    """Give each row's follow-up time, which must be a known number of 0 or more."""
    column = one_a_row("time", time, frame)
    check_complete(column, column.isna().to_numpy(), "follow-up time")
    if kind_of(column) == "duration":
        raise ValueError(
            "The follow-up time holds durations. Turn it into days: time / pd.Timedelta(days=1)."
        )
    if kind_of(column) != "number":
        raise ValueError(
            f"The follow-up time must be numbers, and holds {listed(column.unique(), 3)}. From two "
            "dates, it is (end - start).dt.days."
        )
    times = column.to_numpy(float)
    check_finite(column.to_frame("time" if column.name is None else column.name), times[None])
    if (times < 0).any():
        raise ValueError(f"The time is negative at row {listed(frame.index[times < 0], 3)}.")
    return times


def read_events(event: ColumnLike, frame: pd.DataFrame) -> np.ndarray:
    """Tell for each row whether the event was seen."""
    column = one_a_row("event", event, frame)
    _check_direction(column)
    is_event = yes_or_no(column)
    check_complete(column, np.isnan(is_event), "event")
    return is_event == 1


def read_competing_events(event: ColumnLike, frame: pd.DataFrame) -> tuple[np.ndarray, list]:
    """Give the kinds of event, and each row's index among them, or -1 if it was censored."""
    column = one_a_row("event", event, frame)
    _check_direction(column)
    codes, levels = factorize(column)
    kinds = [code for code in np.unique(codes[codes >= 0]) if plain(levels[code]) not in _NO_EVENT]
    return pd.Index(kinds, dtype=int).get_indexer(codes), levels[kinds].tolist()


def _check_direction(column: pd.Series) -> None:
    """Stop a column that marks the patients *without* the event from inverting the result.

    It cannot be turned round unasked: `~table["censored"]` has the same name and the opposite
    meaning, and in many textbooks' tables a "censor" of 1 is a death.
    """
    name = plain(column.name)
    marks_censoring = _CENSORING.search(name)
    if not marks_censoring and not _SURVIVAL.search(name):
        return
    is_boolean = column.dtype.kind == "b"
    if is_boolean and "cnsr" in name:
        return  # CDISC's column holds numbers, so this is the user's own CNSR == 0
    if not all(
        plain(value) in YES_NO or plain(value).isdigit() for value in column.dropna().unique()
    ):
        return  # its values say what happened
    text = (
        f"The event is given as {column.name!r}, which sounds as if it marks the patients who did "
        "not have the event. That would invert the result. Pass a column that is true where the "
        f"event happened, under another name, such as (table[{column.name!r}] == 0)"
        ".rename('event'). If it is that way round already, add .rename('event') alone."
    )
    if marks_censoring or not is_boolean:
        raise ValueError(text)
    warn(text)  # most likely a comparison such as survived == 0, which keeps the name
