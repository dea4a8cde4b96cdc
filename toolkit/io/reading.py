"""From a path or an upload to a table."""

import re
from os import PathLike
from pathlib import Path

import charset_normalizer
import pandas as pd

from toolkit.io.arff import parse_arff
from toolkit.io.binary import READERS, parse_parquet, parse_statistical
from toolkit.io.c45 import parse_c45
from toolkit.io.cells import Spelling
from toolkit.io.delimited import parse_delimited
from toolkit.io.limits import check_limit
from toolkit.io.sheets import parse_workbook
from toolkit.io.sources import Source, bytes_of, name_of
from toolkit.io.suspects import warn_of_suspects
from toolkit.tables.checks import warn

_ARFF = re.compile(r"(?:\s|%.*)*+@relation\s", re.IGNORECASE)
_SIGNATURES = {b"$FL2": ".sav", b"$FL3": ".sav", b"<stata_dta>": ".dta"}
_SIGNATURES |= {b"HEADER RECORD*******": ".xpt", b"PAR1\x15": ".parquet"}


def read_table(
    path: Source,
    *,
    encoding: str | None = None,
    sep: str | None = None,
    header_line: int | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
    names: Source | None = None,
) -> pd.DataFrame:
    """Read CSV, Excel, ODS, ARFF, C4.5, SPSS, Stata, SAS transport or Parquet.

    `path` may also be a binary file object or an entry of a `FileUpload`'s `.value`. The keywords
    settle what a file leaves ambiguous.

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
    sheet : the name of the sheet, if several hold data
    names : C4.5's .names file, if it is not beside the .data file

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
    name, spelling = name_of(path), Spelling(decimal, date_format)
    try:
        table = _parse(path, names, sheet, encoding, sep, header_line, spelling)
        for label, column in table.select_dtypes("category").items():
            check_limit("declared levels", len(column.cat.categories), f"Column {label!r}")
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    warn_of_suspects(table)
    return table


def _parse(
    source: Source,
    names: Source | None,
    sheet: str | None,
    encoding: str | None,
    sep: str | None,
    header_line: int | None,
    spelling: Spelling,
) -> pd.DataFrame:
    suffix = Path(name_of(source).lower().removesuffix(".gz")).suffix
    if suffix in (".names", ".data", ".test") and names is None:
        if isinstance(source, str | PathLike):
            path = Path(source).expanduser()
            if suffix == ".names":
                source, names = path.with_suffix(".data"), path
            elif not (sep or header_line is not None) and path.with_suffix(".names").exists():
                names = path.with_suffix(".names")
        elif suffix == ".names":
            raise ValueError("It holds no rows. Pass the .data file, and this one as names=.")
    raw = bytes_of(source)
    if names is not None:
        return parse_c45(_decode(bytes_of(names), encoding), _decode(raw, encoding))
    suffix = next((kind for start, kind in _SIGNATURES.items() if raw.startswith(start)), suffix)
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return parse_workbook(raw, sheet, header_line, spelling)
    if suffix in READERS:
        return parse_statistical(raw, suffix, encoding, spelling)
    if suffix == ".parquet":
        return parse_parquet(raw, spelling)
    text = _decode(raw, encoding)
    if suffix == ".arff" or _ARFF.match(text):
        return parse_arff(text)
    if suffix == ".data" and not sep and header_line is None:
        warn(
            "With no .names file, this is read as CSV with a header. Pass names= if it has one, "
            "or header_line= (0 for no header)."
        )
    return parse_delimited(text, sep, header_line, spelling)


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
            'encoding="cp1250".'
        )
    return str(match)
