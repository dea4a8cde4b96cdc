"""Writing files whole, and tables whose text stays text in a spreadsheet."""

import datetime
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from toolkit.tables.checks import check_choice


@contextmanager
def whole_or_nothing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` only once it is complete."""
    path = path.expanduser().resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {str(path.parent)!r}. Create it first.")
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if path.is_file():
                shutil.copymode(path, draft)  # a private file stays private
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_table(table: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write a table and its index as a CSV file or an Excel workbook.

    No text becomes a formula: in a CSV file, text that would gets an apostrophe before it. Excel
    has no time zones and keeps only 15 digits, so there a time with a zone, or a column of longer
    whole numbers, is written as text.

    Parameters
    ----------
    table : DataFrame
        The table to write. Its index becomes the first column.
    path : str or path
        A name that ends in .csv or .xlsx. An existing file is replaced only by a complete new one.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "wards.csv")
    ...     write_table(pd.DataFrame({"ward": ["north", "=1+1"]}), path)
    ...     print(path.read_text("utf-8-sig"))
    index,ward
    0,north
    1,'=1+1
    """
    path = Path(path)
    suffix = path.suffix.lower()
    check_choice("file ending", suffix, [".csv", ".xlsx"])
    table = table.reset_index(allow_duplicates=True)
    if table.columns.nlevels > 1:
        table.columns = [" ".join(map(str, names)).strip() for names in table.columns]
    with whole_or_nothing(path) as file:
        if suffix == ".csv":
            _write_csv(table, file)
        else:
            _write_excel(table, file)


def _write_csv(table: pd.DataFrame, file: BinaryIO) -> None:
    safe = _map_values(table, _escape_formula)
    safe.to_csv(file, index=False, encoding="utf-8-sig", lineterminator="\r\n")


def _write_excel(table: pd.DataFrame, file: BinaryIO) -> None:
    table = _map_values(table, _fit_for_excel)
    for index, (_, column) in enumerate(table.items()):
        if any(map(_is_long_integer, column)):
            table.isetitem(index, column.map(str, na_action="ignore"))
    with pd.ExcelWriter(file, engine="xlsxwriter") as writer:
        # xlsxwriter's own options would still let "{=...}" through as a formula.
        writer.book.add_worksheet("Sheet1").add_write_handler(str, _write_text)
        table.to_excel(writer, index=False)


def _map_values(table: pd.DataFrame, convert: Callable[[object], object]) -> pd.DataFrame:
    """Convert each name and value. `DataFrame.map` could turn long integers into floats."""
    values = np.frompyfunc(convert, 1, 1)(table.astype(object).to_numpy())
    return pd.DataFrame(values, columns=map(convert, table.columns), dtype=object)


def _escape_formula(value: object) -> object:
    if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value):
        return f"'{value}"
    return value


def _fit_for_excel(value: object) -> object:
    if isinstance(value, datetime.datetime | datetime.time) and value.tzinfo is not None:
        return value.isoformat()
    if isinstance(value, str) and len(value) > 32_767:
        raise ValueError(
            f"The text that starts {value[:20]!r} has {len(value):,} characters, and an Excel cell "
            "holds 32,767. Write a .csv file instead."
        )
    return value


def _is_long_integer(value: object) -> bool:
    return isinstance(value, int | np.integer) and abs(int(value)) >= 10**15


def _write_text(sheet: Any, row: int, column: int, text: str, *cell_format: Any) -> int | None:
    return sheet.write_string(row, column, text, *cell_format) if text else None
