"""From a path to a table."""

import re
from os import PathLike
from pathlib import Path

import charset_normalizer
import pandas as pd

from toolkit.io.arff import parse_arff
from toolkit.io.cells import Spelling
from toolkit.io.delimited import parse_delimited

_ARFF = re.compile(r"(?:\s|%.*)*+@relation\s", re.IGNORECASE)


def read_table(
    path: str | PathLike[str],
    *,
    encoding: str | None = None,
    sep: str | None = None,
    header_line: int | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
) -> pd.DataFrame:
    """Read a CSV or ARFF file. The keywords settle what a file leaves ambiguous.

    A CSV file may have any usual separator, decimal commas, a title above its header, and empty
    rows. Ids keep their leading zeros, and "None" stays a category.

    An ARFF file is read as Weka reads it. Nominal attributes become categoricals with their
    declared levels, and a relational attribute gives a row for each instance in each bag.

    Parameters
    ----------
    encoding : needed for other than UTF-8, UTF-16 and Windows-1252
    sep : the character between cells
    header_line : the line with the column names, counted from 1, or 0 if there is none
    decimal : "." or ","
    date_format : as in `datetime.strptime`, such as "%d/%m/%Y"

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "clinic.csv")
    ...     _ = path.write_text("Breast clinic\\n\\npatient;area\\n007;0,25\\n012;1,5\\n")
    ...     read_table(path)
      patient  area
    0     007  0.25
    1     012  1.50
    """
    path = Path(path).expanduser()
    try:
        text = _decode(path.read_bytes(), encoding)
        if path.suffix.lower() == ".arff" or _ARFF.match(text):
            return parse_arff(text)
        return parse_delimited(text, sep, header_line, Spelling(decimal, date_format))
    except ValueError as error:
        raise ValueError(f"{path.name}: {error}") from None


def _decode(raw: bytes, encoding: str | None) -> str:
    if encoding:
        return raw.decode(encoding).removeprefix("\ufeff")
    matches = charset_normalizer.from_bytes(
        raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=0.9
    )
    match = min(matches, key=lambda m: "utf_8" not in m.could_be_from_charset, default=None)
    if match is None:
        raise ValueError(
            "This does not read as UTF-8, UTF-16 or Windows-1252 text. Name its encoding, as in "
            'encoding="cp1250". If it is a spreadsheet, save it as CSV.'
        )
    return str(match)
