"""Writing files whole, and tables whose text stays text in a spreadsheet."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from toolkit.tables.checks import check_choice


@contextmanager
def whole_or_nothing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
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
    """Write a table and its index as .csv or .xlsx. A file that is there is replaced whole.

    No text becomes a formula. In a CSV file, text that would has an apostrophe before it.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_table(pd.DataFrame({"ward": ["=1+1"]}), path := pathlib.Path(folder, "a.csv"))
    ...     path.read_text("utf-8-sig").split()
    ['index,ward', "0,'=1+1"]
    """
    path, table = Path(path), table.reset_index(allow_duplicates=True)
    check_choice("file ending", ending := path.suffix.lower(), [".csv", ".xlsx"])
    if table.columns.nlevels > 1:
        table.columns = [" ".join(map(str, names)).strip() for names in table.columns]
    with whole_or_nothing(path) as file:
        if ending == ".csv":
            safe = table.astype(object).map(_as_text).rename(columns=_as_text)
            safe.to_csv(file, index=False, encoding="utf-8-sig", lineterminator="\r\n")
        else:
            with pd.ExcelWriter(file, engine="xlsxwriter") as writer:
                # Its own options would still let "{=...}" through as a formula.
                writer.book.add_worksheet("Sheet1").add_write_handler(str, _write_text)
                table.to_excel(writer, index=False)


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell


def _write_text(sheet: Any, row: int, column: int, text: str, *look: Any) -> Any:
    return sheet.write_string(row, column, text, *look) if text else None
