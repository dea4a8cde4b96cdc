"""Giving each column of text its type: numbers, booleans, dates or levels."""

import re
from collections.abc import Set
from itertools import filterfalse
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from toolkit.io.dates import DATE, read_dates
from toolkit.io.levels import tidy_text
from toolkit.io.numbers import (
    CODE_NAME,
    NUMBER,
    NUMBER_WITH_SIGNS,
    SIGNS,
    are_identifiers,
    are_percentages,
    decimal_marks,
    read_numbers,
    shows_decimal_mark,
    with_ascii_digits,
)
from toolkit.io.sources import ReadOptions
from toolkit.io.text_column import (
    MISSING_AMONG_NUMBERS,
    TEXT,
    Array,
    Column,
    all_match,
    leading_bytes,
    matcher,
    matches,
)
from toolkit.runtime.parallel import in_chunks, limit_threads, n_threads
from toolkit.tables.checks import warn
from toolkit.tables.identifiers import is_id_name
from toolkit.tables.wording import listed

_USUAL_MARKERS = ["NA", "N/A", "NULL", "?", ".", "-"]
_FORMULA_ERROR = r"#[¡¿]?(?:DIV/0|VAL\w*|WERT|REF|BEZUG|NUM|ZAHL|NOMBRE|NAME|NOM|SPILL|CALC)[!?]"


class Plain(NamedTuple):
    """A column that was converted at once, and the decimal marks that it showed."""

    rows: np.ndarray
    marks: Set[str] = frozenset()


def convert_columns(
    texts: dict[str, pa.ChunkedArray],
    lines: np.ndarray,
    options: ReadOptions,
    stored_numbers: Set[float] = frozenset(),
) -> pd.DataFrame:
    """Give each column of text its type.

    `stored_numbers` are the values that a spreadsheet stored as numbers, so that their point is
    certainly a decimal point.
    """
    names = list(texts)

    def scan(start: int, stop: int) -> list[Plain | Column]:
        return [_scan(name, texts[name], lines, options) for name in names[start:stop]]

    # A short column's time is mostly Python's, in which threads would only wait for each other.
    with limit_threads(1 if len(lines) < 10_000 else n_threads()):
        chunks = in_chunks("Reading", scan, len(names), cost=20 * len(lines) + 1e5)
    scanned = dict(zip(names, (column for chunk in chunks for column in chunk), strict=True))

    table: dict[str, Array] = {}
    numeric = []
    marks_in_file: set[str] = set()
    for name, column in scanned.items():
        if isinstance(column, Plain):
            table[name] = column.rows
            marks_in_file |= column.marks
            continue
        if name in options.text_columns:
            table[name] = column.as_text()
            continue
        column = _without_formula_errors(column)
        known = with_ascii_digits(column.without(matches(column.values, MISSING_AMONG_NUMBERS)))
        if not len(known.values) and not matches(column.values, "Na").any():
            table[name] = np.full(len(lines), np.nan)
        elif not len(known.values):
            table[name] = tidy_text(column)
        elif all_match(known.values, NUMBER) or are_percentages(known):
            known = known.with_values(pc.utf8_rtrim(known.values, SIGNS))
            marks_in_file |= decimal_marks(known.values)
            numeric.append(known)
        elif all_match(known.values, "(?i:true|false)"):
            flags = pd.array(matches(known.values, "(?i:true)"), dtype="boolean")
            table[name] = known.expand(flags if known.codes.min() < 0 else flags.to_numpy(bool))
        elif all_match(known.values, DATE):
            table[name] = known.expand(read_dates(known, options.date_format).array)
        else:
            _warn_of_stray_text(known)
            table[name] = tidy_text(column)

    # Numbers come last, since the other columns may show which decimal mark the file uses.
    for column in numeric:
        if are_identifiers(column):
            table[column.name] = column.as_text()
        else:
            numbers = read_numbers(column, options, marks_in_file, stored_numbers)
            table[column.name] = column.expand(numbers)
    # pandas warns when a column is added to over 100 separate arrays, so a wide table is joined.
    return pd.DataFrame({name: table[name] for name in names}, copy=len(names) > 80)


def _scan(
    name: str, text: pa.ChunkedArray, lines: np.ndarray, options: ReadOptions
) -> Plain | Column:
    """Make the one pass over all rows, which converts them or else finds the distinct values."""
    markers = options.missing_markers(name)
    if name not in options.text_columns:
        plain = _cast_plain(text, markers)
        may_be_codes = is_id_name(name) or CODE_NAME.search(name)
        if plain and not (may_be_codes and plain.marks):
            return plain
    column = Column.encode(name, text, lines)
    return column.without(matches(column.values, "|".join(["", *map(re.escape, markers)])))


def _cast_plain(text: pa.ChunkedArray, markers: list[str]) -> Plain | None:
    """Cast numbers or times that have only one reading, since they may all be distinct."""
    start = [value for value in text[:20].to_numpy() if value and value not in markers]
    sample = list(filterfalse(matcher(MISSING_AMONG_NUMBERS), start))
    if not sample or not all(map(matcher(r"(?s)-?\d.*"), sample)):
        return None
    marks = {mark for mark in ".," if any(shows_decimal_mark(value, mark) for value in sample)}
    are_dates = re.match(r"\d{4}-\d\d-\d\d", sample[0])
    if are_dates:
        target = pa.timestamp("us")
    elif marks:
        target = pa.float64()
    elif all(value.lstrip("-").isdigit() for value in sample):
        target = pa.int64()
    else:
        return None

    rows = None if markers or marks == {","} or sample != start else _cast(text, target)
    if rows is None:
        text = pc.if_else(pc.is_in(text, pa.array([*_USUAL_MARKERS, *markers], TEXT)), None, text)
        if marks == {","} and not pc.any(pc.match_substring(text, ".")).as_py():
            text = pc.replace_substring(text, ",", ".")
        rows = _cast(text, target)
    if rows is None:
        return None
    if are_dates:
        return Plain(rows)

    # Leading zeros and very long numbers may be ids.
    first, second = leading_bytes(text, 2)
    if ((first == ord("0")) & (second >= ord("0"))).any():
        return None
    if np.fmax.reduce(rows) >= 1e15 or np.fmin.reduce(rows) <= -1e15:
        return None
    return Plain(rows, marks)


def _cast(text: pa.ChunkedArray, target: pa.DataType) -> np.ndarray | None:
    try:
        if len(text) > 1000:
            text[:20].cast(target)  # A cast is slow to fail, so try a few values first.
        return np.require(text.cast(target).to_numpy(), requirements="W")
    except pa.ArrowInvalid:
        return None


def _without_formula_errors(column: Column) -> Column:
    errors = matches(column.values, _FORMULA_ERROR)
    if errors.any():
        warn(
            f"{column.locate(errors)} is a formula error. It was read as a missing value, as were "
            "any others in the column."
        )
    return column.without(errors)


def _warn_of_stray_text(column: Column) -> None:
    """Say why a column that is mostly numbers or dates was left as text."""
    for kind, similar, exact in [("numbers", NUMBER_WITH_SIGNS, NUMBER), ("dates", DATE, DATE)]:
        is_similar = matches(column.values, similar)
        if is_similar.any() and column.counts[is_similar].sum() > 0.6 * column.counts.sum():
            strays = ~matches(column.values, exact)
            warn(
                f"Column {column.name!r} is mostly {kind} but was read as text: it also holds "
                f"{listed(column.values.filter(strays).to_pylist(), 4)} (first on line "
                f"{column.first_line(strays)}). Correct those values or list them in na_values=, "
                "or the column will be treated as categories.",
                settings=["numbers"] if kind == "numbers" else [],
                column=column.name,
            )


def mask_missing(table: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """Apply `na_values` to columns that have their types, so that -1 also matches -1.0."""
    for name, column in table.items():
        markers = pd.Series(options.missing_markers(name), dtype="str")
        if markers.empty:
            continue
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = column.cat.categories
            table[name] = column.cat.remove_categories(levels[levels.astype("str").isin(markers)])
        elif column.dtype.kind in "iuf":
            table[name] = column.mask(column.isin(pd.to_numeric(markers, errors="coerce")))
        else:
            table[name] = column.mask(column.astype("str").isin(markers))
    return table
