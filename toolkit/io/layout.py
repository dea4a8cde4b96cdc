"""Finding the table among the titles, units and totals of a CSV file or a sheet."""

import re
from collections.abc import Iterable, Set
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from toolkit.io.columns import convert_columns
from toolkit.io.numbers import NUMBER
from toolkit.io.second_header import (
    SecondHeader,
    as_float,
    has_number,
    is_missing,
    may_be_second_header,
)
from toolkit.io.sources import ReadOptions, check_limit
from toolkit.io.text_column import TEXT, leading_bytes, matches
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import SettingError, warn
from toolkit.tables.wording import listed

_is_number = re.compile(NUMBER).fullmatch
_STATISTIC = (
    r"(grand |sub)?totals?|sum|mean|average|avg|median|std?\.? ?dev\w*|standard deviation|std"
    r"|minimum|maximum|count|summe|gesamt|mittelwert|moyenne|somme|totale|promedio|media|suma"
)
_SHORT_STATISTIC = r"s\.?d\.?|sem?|min|max|n|iqr|range"  # These can also be names or codes.
_ANY_STATISTIC = f"{_STATISTIC}|{_SHORT_STATISTIC}"


class Row(NamedTuple):
    """A row's values, and the line of the file where it starts."""

    line: int
    values: list[str]


@dataclass
class Grid:
    """The text below a header, by column."""

    columns: list[pa.ChunkedArray]
    lines: np.ndarray
    short_lines: list[int] = field(default_factory=list)  # those that ended before the last column

    @classmethod
    def from_rows(cls, rows: Iterable[Row], width: int, n_lines: int) -> "Grid":
        """Gather rows of any length, in batches so that few Python strings exist at once."""
        rows = iter(rows)
        batches = []
        lines = []
        short_lines = []
        with Progress("Reading", n_lines) as progress:
            while batch := list(islice(rows, 250)):
                values = []
                for row in batch:
                    if any(map(str.strip, row.values[width:])):
                        raise SettingError(
                            f"Line {row.line} has {len(row.values)} values and the header has "
                            f"{width}. Put quotes around a value that holds the separator, or pass "
                            "sep= or header_line= if those were misread.",
                            settings=["header_line", "sep"],
                        )
                    if len(row.values) < width:
                        short_lines.append(row.line)
                    lines.append(row.line)
                    values += row.values[:width] + [""] * (width - len(row.values))
                check_limit("cells", len(lines) * width)
                batches.append(pa.array(values, TEXT))
                progress.advance(len(batch))
        text = pa.concat_arrays(batches)
        text = pc.if_else(pc.equal(text, ""), None, text)
        columns = [text.take(np.arange(index, len(text), width)) for index in range(width)]
        return cls([pa.chunked_array([column]) for column in columns], np.array(lines), short_lines)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | np.ndarray) -> "Grid":
        if isinstance(rows, slice):
            columns = [column[rows] for column in self.columns]
        else:
            columns = [column.filter(rows) for column in self.columns]
        return Grid(columns, self.lines[rows], self.short_lines)

    def rows(self) -> list[list[str]]:
        columns = [column.to_pylist() for column in self.columns]
        return [[(value or "").strip() for value in row] for row in zip(*columns, strict=True)]

    def without(self, row: list[str]) -> "Grid":
        """Leave out every row that equals this one."""
        # Only a value that starts like the row's, or with a space, can be equal to it.
        equal = np.ones(len(self), bool)
        for column, value in zip(self.columns, row, strict=True):
            (first_bytes,) = leading_bytes(column, 1)
            equal &= (first_bytes <= ord(" ")) | (first_bytes == f"{value} ".encode()[0])
            if not equal.any():
                return self
        for column, value in zip(self.columns, row, strict=True):
            candidates = pc.ascii_trim_whitespace(column.filter(equal))
            equal[equal.copy()] = pc.equal(candidates, value).fill_null(not value).to_numpy()
            if not equal.any():
                return self
        return self[~equal]


def table_from_grid(
    names: list[str], grid: Grid, options: ReadOptions, stored_numbers: Set[float] = frozenset()
) -> pd.DataFrame:
    """Leave out the rows that are not patients, and give each column its name and type."""
    grid = grid.without([""] * len(names)).without(names)
    if not len(grid):
        raise ValueError(f"The table is empty: it has a header ({listed(names)}) and no rows.")
    if options.header_line != 0:
        names, grid = _read_second_header(names, grid)
        grid = _without_footer(grid)
    short_lines = [line for line in grid.short_lines if grid.lines[0] <= line <= grid.lines[-1]]
    if short_lines:
        warn(
            f"Line(s) {listed(short_lines)} have fewer values than the header, and end "
            "in missing values. If they are notes or were cut off, remove them."
        )
    return convert_columns(_name_columns(names, grid), grid.lines, options, stored_numbers)


# The header


def find_header(rows: list[Row], header_line: int | None) -> tuple[list[str], list[Row]]:
    """Split a file's first rows into the column names and the rows below them."""
    if not rows:
        raise ValueError("The file is empty: it has no header and no rows.")
    check_limit("columns", max(len(row.values) for row in rows))
    if header_line == 0:
        return [""] * len(rows[0].values), rows
    index = 0 if header_line else _header_index(rows)
    names = [name.strip() for name in rows[index].values]
    if index == len(rows) - 1:
        raise ValueError(f"The table is empty: it has a header ({listed(names)}) and no rows.")
    return names, rows[index + 1 :]


def _header_index(rows: list[Row]) -> int:
    """The header is the first row that fills most columns, with two exceptions."""
    filled = [list(filter(None, map(str.strip, row.values))) for row in rows]
    usual_width = sorted(map(len, filled))[len(filled) // 2]
    index = next(i for i, values in enumerate(filled) if len(values) > usual_width / 2)

    # A label with its value, such as "Ward, north", may stand above a narrow table.
    if len(filled[index]) == 2:
        wider = [i for i in range(index + 1, min(index + 6, len(rows) - 1)) if len(filled[i]) > 2]
        if wider:
            are_names = not any(re.match(r"\W*\d", value) for value in filled[wider[0]])
            if are_names and any(map(_is_number, filled[wider[0] + 1])):
                index = wider[0]

    # Headings for groups of columns may stand above names that are incomplete without them.
    if index and len(rows[index - 1].values) == len(rows[index].values):
        pairs = zip(rows[index - 1].values, rows[index].values, strict=True)
        names_a_column = any(above and above == name for above, name in pairs)
        names_a_column |= bool(rows[index - 1].values[0] and not rows[index].values[0])
        has_repeats = len(set(filled[index])) < len(filled[index])
        are_headings = len(filled[index - 1]) > 1 and not has_number(filled[index - 1])
        if are_headings and (names_a_column or has_repeats):
            index -= 1

    titles = [rows[i].line for i in range(index) if len(filled[i]) > 1]
    if titles:
        warn(
            f"Line(s) {listed(titles)} were taken for a title, and line {rows[index].line} for the "
            "header. If that is wrong, pass header_line=.",
            settings=["header_line"],
        )
    numbers = list(filter(_is_number, filled[index]))
    has_decimals = any("." in number or "," in number for number in numbers)
    if numbers == filled[index] or (has_decimals and 2 * len(numbers) >= len(filled[index])):
        raise SettingError(
            f"Line {rows[index].line} should name the columns but holds "
            f"{listed(filled[index], 4)}. Pass header_line= with the header's line number, or 0 if "
            'there is no header. For one column with decimal commas, pass sep=";".',
            settings=["header_line", "sep"],
            answers=[0, rows[index].line],
        )
    return index


def _read_second_header(names: list[str], grid: Grid) -> tuple[list[str], Grid]:
    """Leave out a first row of units or limits, or join a first row of names to the header."""
    if len(grid) < 2 or len(names) < 2:
        return names, grid
    first, second = grid[:2].rows()
    if not may_be_second_header(names, first, second):
        return names, grid
    row = SecondHeader(names, first, grid[1:21].rows())
    line = grid.lines[0]
    verdict = row.verdict()
    if verdict == "unclear":
        warn(
            f"Line {line} has numbers but no id or other text, so it may be a second row of the "
            "header, such as visit numbers or reference limits. It was read as a patient. If it "
            "is not one, remove it from the file."
        )
    if verdict in ("patient", "unclear"):
        return names, grid
    if verdict == "names":
        names = row.joined_names()
        warn(f"Line {line} was read as a second row of the header, giving {listed(names)}.")
    else:
        warn(f"Line {line} holds {verdict} and was left out.")
    return names, grid[1:].without(first)


def _name_columns(names: list[str], grid: Grid) -> dict[str, pa.ChunkedArray]:
    """Give each column its own name, and leave out those with no name and no values."""
    columns: dict[str, pa.ChunkedArray] = {}
    taken = set(names)
    renamed = []
    for position, (name, column) in enumerate(zip(names, grid.columns, strict=True), 1):
        if not name and matches(pc.drop_null(column).unique(), r"\s*").all():
            continue
        if not name or name in columns:
            stem, number = (name, 2) if name else ("column", position)
            while f"{stem}_{number}" in taken:
                number += 1
            if name:
                renamed.append(f"{stem}_{number}")
            name = f"{stem}_{number}"
            taken.add(name)
        columns[name] = column
    if renamed:
        warn(f"Some column names are repeated, so the later ones became {listed(renamed)}.")
    return columns


# The footer


def _without_footer(grid: Grid) -> Grid:
    """Leave out the last rows if they are summary statistics or notes."""
    tail = grid[max(len(grid) - 30, 0) :].rows()
    n_candidates = 0
    while n_candidates < len(tail) - 2 and _may_be_footer(tail[-n_candidates - 1], tail[0]):
        n_candidates += 1
    for n_footer in range(n_candidates, 0, -1):
        body = grid[: len(grid) - n_footer]
        if _starts_footer(tail[-n_footer], body, tail[:-n_footer]):
            lines = grid.lines[-n_footer:]
            where = f"Line {lines[0]} holds" if n_footer == 1 else f"Lines {listed(lines)} hold"
            warn(f"{where} totals, other statistics or notes, which were left out.")
            return body
    return grid


def _may_be_footer(row: list[str], patient: list[str]) -> bool:
    """A footer row is a note, or numbers whose label is no patient's id."""
    if _is_note(row):
        return True
    label, *others = list(filter(None, row)) or [""]
    if any(re.search(r"[^\W\d]{2}", value) and not is_missing(value) for value in others):
        return False
    if _is_number(label):
        return not row[0] or as_float(label) > as_float(patient[0])
    is_unlike_id = re.search(r"\d", patient[0]) and not re.search(r"\d", label)
    return bool(is_unlike_id) or _names_statistic(label, _ANY_STATISTIC)


def _starts_footer(row: list[str], body: Grid, last_patients: list[list[str]]) -> bool:
    """Tell whether a row is shown to be no patient, by its label or by its arithmetic."""
    if _is_note(row):
        return not any(" " in patient[0] for patient in last_patients)
    index = next((i for i, value in enumerate(row) if value), 0)
    label = row[index]
    if _is_number(label):
        has_no_id = not row[0] and all(patient[0] for patient in last_patients)
        if has_no_id:
            return _is_total_or_mean(row, body)
        return _exceeds_sums(row, last_patients) and "sum" in _equal_statistics(row, body)

    if pc.any(pc.equal(pc.utf8_trim_whitespace(body.columns[index]), label)).as_py():
        return False
    if _names_statistic(label, _STATISTIC):
        return True
    among_numbers = all(_is_number(patient[index] or "0") for patient in last_patients)
    if among_numbers and _names_statistic(label.split()[0], _ANY_STATISTIC):
        return True
    numbers = [""] * (index + 1) + row[index + 1 :]
    if _names_statistic(label, _SHORT_STATISTIC):  # One equal number may be chance.
        return sum(map(bool, numbers)) >= 2 and bool(_equal_statistics(numbers, body))
    return _is_total_or_mean(numbers, body)


def _is_note(row: list[str]) -> bool:
    """A note is alone in its row, and is a sentence, a comment or a rule such as "-----"."""
    looks_like_note = re.search(r"^[#*]\D|^\W{3,}$|: |\S \S+ \S", row[0])
    return len(row) > 1 and bool(looks_like_note) and not any(row[1:])


def _names_statistic(label: str, statistics: str) -> bool:
    """Match labels such as "Total:", "Mean ± SD" and "Total (n = 40)", but not "Total protein"."""
    more = rf"[\W_]+({_ANY_STATISTIC}|\d+)"
    return bool(re.fullmatch(rf"(?i)({statistics})({more})*\W*", label))


def _exceeds_sums(row: list[str], last_patients: list[list[str]]) -> bool:
    """A quick test that spares most files the arithmetic, and rules out small chance sums."""
    if as_float(row[0]) < 0.99 * np.nansum([as_float(each[0]) for each in last_patients]):
        return False
    numbers = np.array([list(map(as_float, each)) for each in [*last_patients, row]])
    total = numbers[-1]
    is_large = total > np.nan_to_num(numbers[:-1]).max(axis=0).clip(9)
    return is_large.sum() >= 2 and not (total < 0.99 * np.nansum(numbers[:-1], axis=0)).any()


def _is_total_or_mean(row: list[str], body: Grid) -> bool:
    """Test a row with no label that we know. A patient can equal a mean by chance."""
    filled = {index: value for index, value in enumerate(row) if not is_missing(value)}
    is_one_integer = len(filled) == 1 and "".join(filled.values()).isdigit()
    accepted = {"sum"} if is_one_integer else {"sum", "mean", "std"}
    if not accepted & _equal_statistics(row, body):
        return False
    return any(pc.index(body.columns[i], value).as_py() < 0 for i, value in filled.items())


def _equal_statistics(row: list[str], body: Grid) -> set[str]:
    """Find the statistics of the columns above that equal all of a row's numbers, when rounded."""
    filled = {index: value for index, value in enumerate(row) if not is_missing(value)}
    if len(body) < 3 or not filled or not all(map(_is_number, filled.values())):
        return set()
    statistics = {"sum", "mean", "median", "std", "min", "max", "count"}
    for index, value in filled.items():
        text = pc.replace_substring(body.columns[index], ",", ".").to_pandas()
        numbers = pd.to_numeric(text, errors="coerce")
        n_decimals = len(re.sub(r"^[^.,]*[.,]?", "", value))
        for name in list(statistics):
            actual = text.count() if name == "count" else numbers.agg(name)
            if not np.isclose(actual, as_float(value), rtol=1e-9, atol=0.51 * 10.0**-n_decimals):
                statistics.remove(name)
        if not statistics:
            break
    return statistics
