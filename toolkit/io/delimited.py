"""From a CSV file to a header and columns of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from toolkit.io.layout import Grid, Row, find_header, table_from_grid
from toolkit.io.second_header import has_number
from toolkit.io.sources import ReadOptions, check_limit, check_shape
from toolkit.io.text_column import TEXT
from toolkit.runtime.parallel import n_threads
from toolkit.tables.checks import warn

_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|$)")
_COMMENTS = re.compile(rb"(?:\s*#(?![\d,;\t|])[^\r\n]*)*")  # "#," and "#12" are a name and an id


def read_delimited(content: bytes, options: ReadOptions) -> pd.DataFrame:
    """Read a CSV file whose content is in UTF-8."""
    sep = options.sep
    hint = re.match(rb"sep=(.)(?=[\r\n])", content)  # as Excel writes it
    if hint:
        sep = sep or hint[1].decode()
        content = content[hint.end() :]
    if b"\0" in content:
        line = content.count(b"\n", 0, content.index(b"\0")) + 1
        warn(f"NUL characters were left out, first on line {line}. Check it for damage.")
        content = content.replace(b"\0", b"")

    first_line = options.header_line or _line_after_comments(content)
    sep = sep or _find_separator(content, first_line)
    if options.header_line is None and _last_comment_is_header(content, sep, first_line):
        first_line -= 1
    first_rows = list(islice(_rows(content, sep, first_line), 200))
    names, body_rows = find_header(first_rows, options.header_line)

    # Check the size before reading, from the density of lines at the start.
    start = content[:100_000]
    n_lines = max(start.count(b"\n"), start.count(b"\r")) * len(content) // len(start)
    check_shape(n_lines, len(names), bytes_per_value=40)
    body_line = body_rows[0].line
    grid = _read_regular(content, sep, body_line, len(body_rows[0].values))
    if grid is None or len(grid.columns) != len(names):
        grid = Grid.from_rows(_rows(content, sep, body_line), len(names), n_lines)
    return table_from_grid(names, grid, replace(options, sep=sep))


def _read_regular(content: bytes, sep: str, first_line: int, width: int) -> Grid | None:
    """Read all values as text with pyarrow, if every line is one row of the given width."""
    body = pa.py_buffer(content)[_offset(content, first_line) :]
    names = [str(index) for index in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            body,
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=2**22, use_threads=n_threads() > 1
            ),
            pyarrow.csv.ParseOptions(delimiter=sep, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, TEXT),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=not content.isascii(),
            ),
        )
    except ValueError:
        return None
    if b'"' in content:
        # pyarrow would let an unclosed quote swallow lines, and keep a quote that follows a space.
        line_end = b"\n" if b"\n" in content else b"\r"
        n_lines = np.count_nonzero(np.frombuffer(body, np.uint8)[:-1] == ord(line_end)) + 1
        if n_lines != len(table) or f'{sep} "'.encode() in content[:100_000]:
            return None
    check_limit("cells", len(table) * width)
    return Grid(table.columns, first_line + np.arange(len(table)))


def _rows(content: bytes, sep: str, first_line: int, strict: bool = True) -> Iterator[Row]:
    """Yield the rows that hold anything, each with the line where it starts."""
    csv.field_size_limit(2**31 - 1)  # The default is too small for a long clinical note.
    stream = io.BytesIO(content)
    stream.seek(_offset(content, first_line))
    text = io.TextIOWrapper(stream, "utf-8", newline="")
    reader = csv.reader(text, delimiter=sep, skipinitialspace=True, strict=strict)
    line = first_line
    try:
        for values in reader:
            if any(map(str.strip, values)):
                yield Row(line, values)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise ValueError(f"Line {line} cannot be read: {error}. Check its quotes.") from None


def _offset(content: bytes, line: int) -> int:
    """Count the bytes before a line."""
    return sum(len(found[0]) for found in islice(_LINE.finditer(content), line - 1))


def _find_separator(content: bytes, first_line: int) -> str:
    """Choose the separator that splits the most of the first rows, and then the most evenly."""
    start = _offset(content, first_line)
    sample = b"".join(line[0] for line in islice(_LINE.finditer(content, start), 200))
    sample = re.sub(rb'"(?<!\w")[^"]*"', b"quoted", sample[:50_000])
    sample = re.sub(rb",(?<=\d,)(?=\d)", b"", sample)  # These may be decimal commas.

    def score(sep: str) -> tuple[int, int, bool]:
        lines = [line for line in sample.splitlines() if line.strip(sep.encode() + b" ")]
        widths = Counter(line.count(sep.encode()) for line in lines if sep.encode() in line)
        is_default = sep == "," and not widths
        return widths.total(), max(widths.values(), default=0), is_default

    return max("\t;|,", key=score)


def _line_after_comments(content: bytes) -> int:
    comments = _COMMENTS.match(content)[0]  # type: ignore[index]
    return len(comments.splitlines()) + 1


def _last_comment_is_header(content: bytes, sep: str, first_line: int) -> bool:
    """Tell a header such as "#id,age" from a comment: it is as wide as the values below it."""
    if first_line == 1:
        return False
    rows = list(islice(_rows(content, sep, first_line - 1, strict=False), 3))
    if len(rows) < 3 or len(rows[0].values) != len(rows[1].values):
        return len(rows) == 2 and has_number(rows[1].values)
    is_sentence = rows[0].values[0].startswith("# ")
    return has_number(rows[1].values) or not (is_sentence or has_number(rows[2].values))
