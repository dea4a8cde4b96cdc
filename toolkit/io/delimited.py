"""Finding the table in a CSV file: its separator, its header and its rows."""

import csv
import io
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from toolkit.io.cells import Spelling, is_number, typed_columns
from toolkit.io.limits import check_limit
from toolkit.tables.checks import DataWarning, listed

Row = tuple[int, list[str]]  # the line where it starts, and its cells


def parse_delimited(
    text: str, sep: str | None, header_line: int | None, spelling: Spelling
) -> pd.DataFrame:
    if hint := re.match(r"sep=(.)(?=[\r\n])", text):  # as Excel writes it
        sep, text = sep or hint[1], text[hint.end() :]
    sep = sep or _find_separator(text[:200_000])
    return table_from_rows(_rows(text, sep), sep, header_line, spelling)


def table_from_rows(
    found: Iterable[Row], sep: str, header_line: int | None, spelling: Spelling
) -> pd.DataFrame:
    rows = []
    for row in found:
        check_limit("columns", len(row[1]))
        if row[0] >= (header_line or 0):
            rows.append(row)
    if not rows:
        raise ValueError("The file is empty: it has no header and no rows.")
    if header_line == 0:
        names = [""] * len(rows[0][1])
    else:
        place = 0 if header_line else _find_header(rows[:200])
        header, names = rows[place][1], [name.strip() for name in rows[place][1]]
        rows = [row for row in rows[place + 1 :] if row[1] != header]
        rows = _without_margins(rows)
    if not rows:
        raise ValueError(f"The table is empty: it has a header ({listed(names)}) and no rows.")

    check_limit("cells", len(rows) * len(names))
    cells = np.array(_squared(rows, len(names), sep), dtype=object).T
    columns = {}
    for place, (name, column) in enumerate(zip(names, cells, strict=True)):
        if name or "".join(column).strip():
            name = name or f"column_{place + 1}"
            if name in columns:
                raise ValueError(f"Two columns are named {name!r}. Give each its own name.")
            columns[name] = column
    return typed_columns(columns, np.array([line for line, _ in rows]), spelling, sep)


def _rows(text: str, sep: str, strict: bool = True) -> Iterator[Row]:
    """The rows that hold anything."""
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=sep, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise ValueError(f"Line {line} cannot be read: {error}. Check its quotes.") from None


def _find_separator(text: str) -> str:
    """The one that cuts the most of the first rows, and then the most evenly."""
    text = re.sub(r"(?<=\d),(?=\d)", "", text)  # these may be decimal marks

    def score(sep: str) -> tuple[int, int, bool]:
        rows = itertools.islice(_rows(text, sep, strict=False), 200)
        widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
        return widths.total(), max(widths.values(), default=0), sep == "," and not widths

    return max("\t;|,", key=score)


def _find_header(rows: list[Row]) -> int:
    """The first row that fills most columns, unless it is a label and a value above the names."""
    filled = [[cell.strip() for cell in cells if cell.strip()] for _, cells in rows]
    width = sorted(map(len, filled))[len(filled) // 2]
    place = next(i for i, cells in enumerate(filled) if len(cells) > width / 2)
    for after in range(place + 1, min(place + 6, len(rows) - 1)):
        names = not any(re.search(r"^\W*\d", cell) for cell in filled[after])
        if len(filled[after]) > 2:
            if len(filled[place]) == 2 and names and any(map(is_number, filled[after + 1])):
                place = after
            break
    if skipped := [
        line for (line, _), cells in zip(rows[:place], filled, strict=False) if cells[1:]
    ]:
        warnings.warn(
            f"Line(s) {listed(skipped)} were taken for a title, and line {rows[place][0]} for the "
            "header. If that is wrong, pass header_line=.",
            DataWarning,
            stacklevel=6,
        )
    if all(map(is_number, filled[place])) or (
        2 * sum(map(is_number, filled[place])) >= len(filled[place])
        and any("." in cell or "," in cell for cell in filled[place] if is_number(cell))
    ):
        raise ValueError(
            f"Line {rows[place][0]} should name the columns but holds {listed(filled[place], 4)}. "
            "Pass header_line= with the header's line number, or 0 if there is no header. For "
            'one column with decimal commas, pass sep=";".'
        )
    return place


def _without_margins(rows: list[Row]) -> list[Row]:
    """Leave out a first row of units and a last row of totals, which would pass for patients."""
    if len(rows) < 3:
        return rows
    pairs = [(a.strip(), b.strip()) for a, b in zip(rows[0][1], rows[1][1], strict=False)]
    units = any(is_number(below) for _, below in pairs) and all(
        not cell or cell[0] in "([" or (is_number(below) and not re.match(r"[-+<>=]*\d", cell))
        for cell, below in pairs
    )
    units &= len(pairs) > 1 and (
        not pairs[0][0] or any(cell[:1] in ("(", "[") for cell, _ in pairs)
    )
    words = [cell.strip() for cell in rows[-1][1] if cell.strip() and not is_number(cell.strip())]
    totals = len(words) == 1 and bool(re.fullmatch(r"(?i)(grand )?totals?:?", words[0]))
    totals = totals and not any(words[0] in cells for _, cells in rows[:-1])
    for found, (line, _), what in [(units, rows[0], "units"), (totals, rows[-1], "totals")]:
        if found:
            warnings.warn(f"Line {line} holds {what} and was left out.", DataWarning, stacklevel=6)
    return rows[units : len(rows) - totals]


def _squared(rows: list[Row], width: int, sep: str) -> list[list[str]]:
    """The rows, all as wide as the header."""
    short = []
    for line, cells in rows:
        if len(cells) > width and any(map(str.strip, cells[width:])):
            raise ValueError(
                f"Line {line} has {len(cells)} cells and the header has {width}. Put quotes around "
                f"a cell that holds {sep!r}, or pass sep= or header_line= if those were misread."
            )
        if len(cells) < width:
            short.append(line)
        if len(cells) != width:
            cells[:] = (cells + [""] * width)[:width]
    if short:
        warnings.warn(
            f"Line(s) {listed(short)} have fewer cells than the header, and end in gaps. If they "
            "are notes or were cut off, remove them.",
            DataWarning,
            stacklevel=6,
        )
    return [cells for _, cells in rows]
