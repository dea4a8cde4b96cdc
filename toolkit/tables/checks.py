"""Checks on arguments, with errors that name the cause and the way out."""

import difflib
import sys
import warnings
from collections.abc import Hashable, Iterable
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from toolkit.runtime.parallel import in_chunks
from toolkit.tables.wording import listed

FEWEST_SHOWN = 5  # what is true of fewer patients than this stays out of charts and reports


class DataWarning(UserWarning):
    """Something in a table deserves a look before its results are trusted."""

    settings: tuple[str, ...] = ()  # the keyword arguments that would settle it
    column: Hashable = None  # the column that it is about, where a program needs to know


class SettingError(ValueError):
    """An error that one of these keyword arguments would settle. A widget names their controls.

    `answers` are the values that the first of them could take, where these are known.
    """

    def __init__(
        self, text: str, settings: Iterable[str] = (), answers: Iterable[Any] = ()
    ) -> None:
        super().__init__(text)
        self.settings = tuple(settings)
        self.answers = tuple(answers)


def warn(
    text: str,
    category: type[Warning] = DataWarning,
    *,
    settings: Iterable[str] = (),
    column: Hashable = None,
) -> None:
    """Warn from the line that called into this package, however deep the cause lies."""
    package = Path(__file__).parents[1]
    frame = sys._getframe()
    level = 1
    while frame.f_back and Path(frame.f_code.co_filename).is_relative_to(package):
        frame = frame.f_back
        level += 1
    warning = category(text)
    if isinstance(warning, DataWarning):
        warning.settings = tuple(settings)
        warning.column = column
    warnings.warn(warning, stacklevel=level)


def check_choice(what: str, value: Any, choices: Iterable[Any]) -> None:
    """Refuse a value that is not among the choices, and suggest the one that was meant."""
    choices = list(choices)
    if isinstance(value, Hashable) and value in choices:
        return
    spellings = {str(choice).casefold(): choice for choice in choices}
    close = difflib.get_close_matches(str(value).casefold(), spellings, n=1)
    hint = f" Did you mean {listed([spellings[close[0]]])}?" if close else ""
    raise ValueError(f"There is no {what} {value!r}.{hint} Choose from: {listed(choices, 25)}.")


def check_number(
    name: str, value: Any, low: float, high: float = np.inf, *, whole: bool = False
) -> None:
    """Refuse a setting outside `low` to `high`, both included."""
    if not isinstance(value, Integral if whole else Real) or not low <= float(value) <= high:
        span = f"of at least {low:g}" if high == np.inf else f"from {low:g} to {high:g}"
        kind = "whole number" if whole else "number"
        raise ValueError(f"{name} must be a {kind} {span}, not {value!r}.")


def check_columns(frame: pd.DataFrame, *names: Hashable) -> None:
    """Refuse a name that is not that of exactly one column."""
    for name in names:
        if not isinstance(name, Hashable):
            raise ValueError(f"One column's name is needed, not {name!r}. Combine them into one.")
        if name not in frame.columns:
            check_choice("column", name, frame.columns)
        if not isinstance(frame.columns.get_loc(name), int):
            raise ValueError(f"Several columns are named {name!r}. Give each its own name.")


def as_frame(X: Any) -> pd.DataFrame:
    """Give a DataFrame as it is, or an array or list of rows as a DataFrame."""
    if not isinstance(X, pd.DataFrame):
        if isinstance(X, list | tuple):
            X = np.array(X, dtype=object)  # or one text value would turn every number into text
        X = pd.DataFrame(
            check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=0), copy=False
        )
    if 0 in X.shape:
        raise ValueError(
            f"The table is empty: it has {X.shape[0]} rows and {X.shape[1]} columns. "
            "Check the filter or the file that it came from."
        )
    return X


def as_column(values: Any) -> pd.DataFrame:
    """Give a Series or a list as a table of one column."""
    column = values if isinstance(values, pd.Series) else pd.Series(values)
    return as_frame(column.to_frame())


def check_finite(frame: pd.DataFrame, values: np.ndarray) -> None:
    """Refuse infinite values. `values` holds the frame's values, columns × rows."""

    def any_infinite(start: int, stop: int) -> bool:
        return bool(np.isinf(values[start:stop]).any())

    if any(in_chunks("Checking", any_infinite, len(values), cost=values.shape[1] / 2)):
        infinite = np.isinf(values)
        column, row = np.unravel_index(infinite.argmax(), values.shape)
        raise ValueError(
            f"Column {listed([frame.columns[column]])} has {infinite[column].sum()} infinite "
            f"value(s), first at row {listed([frame.index[row]])}, perhaps from a division by "
            "zero. Correct them, or make them missing with .replace([np.inf, -np.inf], np.nan)."
        )


def safe_to_name(counts: np.ndarray) -> np.ndarray:
    """Mark the levels that a picture may name. Many levels of one row each may be people."""
    return counts > ((counts == 1).sum() >= 5)
