"""Finding the table in a CSV file: its separator, its header and its rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pandas as pd

from toolkit.io.cells import Spelling, is_number, typed_columns
from toolkit.io.limits import check_limit, check_shape
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import warn
from toolkit.tables.wording import listed

Row = tuple[int, list[str]]  # the line where it starts, and its cells


def parse_delimited(
    text: str, sep: str | None, header_line: int | None, spelling: Spelling
) -> pd.DataFrame:
    if hint := re.match(r"sep=(.)(?=[\r\n])", text):  # as Excel writes it
        sep, text = sep or hint[1], text[hint.end() :]
    if (nul := text.find("\0")) >= 0:
        line, text = text.count("\n", 0, nul) + 1, text.replace("\0", "")
        warn(f"NUL characters were left out, first on line {line}. Check it for damage.")
    sep = sep or _find_separator(text[:200_000])
    n_lines = max(text.count("\n"), text.count("\r"))
    return table_from_rows(_rows(text, sep), n_lines, sep, header_line, spelling)


def table_from_rows(
    found: Iterable[Row], n_lines: int, sep: str, header_line: int | None, spelling: Spelling
) -> pd.DataFrame:
    rows: Iterator[Row] = (row for row in found if row[0] >= (header_line or 0))
    if not (head := list(islice(rows, 200))):
        raise ValueError("The file is empty: it has no header and no rows.")
    check_limit("columns", max(len(cells) for _, cells in head))
    if header_line == 0:
        body, rows = _Body([""] * len(head[0][1]), sep), chain(head, rows)
    else:
        place = 0 if header_line else _find_header(head)
        body = _Body([name.strip() for name in head[place][1]], sep)
        rows = (row for row in chain(head[place + 1 :], rows) if row[1] != head[place][1])
    size = min(max(20, 20_000 // len(body.names)), 250)  # more would wake the garbage collector
    block = list(islice(rows, size))
    if not block:
        raise ValueError(f"The table is empty: it has a header ({listed(body.names)}) and no rows.")
    check_shape(max(n_lines - block[0][0], 0), len(body.names), 40)
    margins = header_line != 0 and len(block) > 2  # units and totals, which would pass for patients
    if margins and _holds_units(block[0][1], block[1][1]):
        warn(f"Line {block.pop(0)[0]} holds units and was left out.")
    with Progress("Reading", 2 * n_lines) as progress:
        while block[1:]:
            body.add(block[:-1])
            progress.advance(len(block))
            block = [block[-1], *islice(rows, size)]
        if margins and (word := _total(block[0][1])) and not body.holds(word):
            warn(f"Line {block[0][0]} holds totals and was left out.")
        else:
            body.add(block)
        if body.short:
            warn(
                f"Line(s) {listed(body.short)} have fewer cells than the header, and end in gaps. "
                "If they are notes or were cut off, remove them."
            )
        return typed_columns(body.columns(progress), np.array(body.lines), spelling, sep)


class _Body:
    """The rows below the header. A column's cells are kept joined, in a tenth of the memory."""

    def __init__(self, names: list[str], sep: str) -> None:
        self.names, self.sep, self.lines, self.short = names, sep, list[int](), list[int]()
        self.pieces: list[list[str]] = [[] for _ in names]

    def add(self, rows: list[Row]) -> None:
        lines, cells = zip(*rows, strict=True)
        self.lines += lines
        check_limit("cells", len(self.lines) * len(self.names))
        if set(map(len, cells)) != {len(self.names)}:
            cells = tuple(map(self._squared, lines, cells))
        for pieces, column in zip(self.pieces, zip(*cells, strict=True), strict=True):
            pieces.append("\0".join(column))

    def _squared(self, line: int, cells: list[str]) -> list[str]:
        width = len(self.names)
        if any(map(str.strip, cells[width:])):
            raise ValueError(
                f"Line {line} has {len(cells)} cells and the header has {width}. Put quotes around "
                f"a cell that holds {self.sep!r}, or pass sep= or header_line= if those were "
                "misread."
            )
        self.short += [line] * (len(cells) < width)
        return (cells + [""] * width)[:width]

    def holds(self, cell: str) -> bool:
        return any(f"\0{cell}\0" in f"\0{piece}\0" for piece in chain(*self.pieces))

    def columns(self, progress: Progress) -> Iterator[tuple[str, list[str]]]:
        """Those that have a name or hold anything."""
        seen = set()
        for place, (name, pieces) in enumerate(zip(self.names, self.pieces, strict=True)):
            cells = "\0".join(pieces).split("\0")
            pieces.clear()
            if name or any(map(str.strip, cells)):
                if (name := name or f"column_{place + 1}") in seen:
                    raise ValueError(f"Two columns are named {name!r}. Give each its own name.")
                seen.add(name)
                yield name, cells
            progress.advance(len(cells) / len(self.names))


def _rows(text: str, sep: str, strict: bool = True) -> Iterator[Row]:
    """The rows that hold anything."""
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")  # a StringIO is 4×
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=strict)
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
        rows = islice(_rows(text, sep, strict=False), 200)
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
        warn(
            f"Line(s) {listed(skipped)} were taken for a title, and line {rows[place][0]} for the "
            "header. If that is wrong, pass header_line=."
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


def _holds_units(first: list[str], second: list[str]) -> bool:
    pairs = [(a.strip(), b.strip()) for a, b in zip(first, second, strict=False)]
    units = any(is_number(below) for _, below in pairs) and all(
        not cell or cell[0] in "([" or (is_number(below) and not re.match(r"[-+<>=]*\d", cell))
        for cell, below in pairs
    )
    marked = not pairs[0][0] or any(cell[:1] in ("(", "[") for cell, _ in pairs)
    return units and len(pairs) > 1 and marked


def _total(cells: list[str]) -> str | None:
    """The word "total", if it is all that this row holds besides numbers."""
    words = [cell for cell in map(str.strip, cells) if cell and not is_number(cell)]
    alone = len(words) == 1 and re.fullmatch(r"(?i)(grand )?totals?:?", words[0])
    return words[0] if alone else None
