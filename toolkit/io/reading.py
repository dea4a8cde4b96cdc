"""`read_table`, which recognises a file's format and hands it to that format's reader."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from toolkit.io.arff import read_arff, read_c45
from toolkit.io.columns import mask_missing
from toolkit.io.delimited import read_delimited
from toolkit.io.levels import spelling_variants, warn_of_variants
from toolkit.io.sources import NaValues, ReadOptions, Source, as_utf8, check_limit, load, name_of
from toolkit.io.spreadsheets import read_workbook
from toolkit.io.statistical import READERS, read_parquet, read_statistical
from toolkit.io.text_column import TEXT
from toolkit.tables.checks import SettingError, check_choice, check_columns, check_number, warn
from toolkit.tables.identifiers import is_id_name
from toolkit.tables.roles import unknown_codes

_ARFF = re.compile(rb"(?:\s|%.*)*+@relation\s", re.IGNORECASE)
_SIGNATURES = {
    b"$FL2": ".sav",
    b"$FL3": ".sav",
    b"<stata_dta>": ".dta",
    b"HEADER RECORD*******": ".xpt",
    b"PAR1\x15": ".parquet",
}


def read_table(
    path: Source,
    *,
    encoding: str | None = None,
    sep: str | None = None,
    header_line: int | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    na_values: NaValues | None = None,
    text_columns: str | Sequence[str] | None = None,
    sheet: str | None = None,
    names: Source | None = None,
) -> pd.DataFrame:
    """Read a table from CSV, Excel, ODS, ARFF, C4.5, SPSS, Stata, SAS transport or Parquet.

    The separator, encoding, header and decimal mark of a CSV file are found from its content.
    Titles, units and totals are left out, ids keep their leading zeros, and "None" stays text.
    Where a file is ambiguous, the error names the line and the argument that settles it.

    Parameters
    ----------
    path : str, path, binary file or upload
        The file, which may be gzipped or zipped. An upload is an entry of a `FileUpload`'s `value`.
    encoding : str, default=None
        The text encoding, such as "cp1252". By default it is detected.
    sep : str, default=None
        The character between values. By default a comma, semicolon, tab or bar is detected.
    header_line : int, default=None
        The line with the column names, counted from 1, or 0 if there is none.
    decimal : {".", ","}, default=None
        The decimal mark of values such as 1.020, in which it could also be a thousands mark.
    date_format : str, default=None
        The format of dates as in `datetime.strptime`, such as "%d/%m/%Y". A time may follow.
    na_values : str, number, list or dict, default=None
        Further values that mean missing, such as `[-1, "unknown"]`. A dict gives them by column.
    text_columns : str or list of str, default=None
        Columns to keep as they are typed. Only empty values and `na_values` are missing in them.
    sheet : str, default=None
        The name of the sheet to read, if several hold data.
    names : str, path, binary file or upload, default=None
        C4.5's .names file, if it is not beside the .data file.

    Returns
    -------
    DataFrame
        Columns of numbers, booleans, dates, text, or categories where the file declares levels.
        The variable labels of an SPSS, Stata or SAS file are in `attrs["labels"]`.

    Examples
    --------
    >>> from io import BytesIO
    >>> file = BytesIO(b"Breast clinic\\n\\npatient;area;grade\\n007;0,25;2\\n012;1,5;9\\n")
    >>> read_table(file, na_values={"grade": 9})
      patient  area  grade
    0     007  0.25    2.0
    1     012  1.50    NaN
    """
    if decimal:
        check_choice("decimal mark", decimal, ".,")
    if header_line is not None:
        check_number("header_line", header_line, 0, whole=True)
    if sep and len(sep) != 1:
        raise ValueError(f'sep must be one character, such as ";" or "\\t", not {sep!r}.')
    if isinstance(text_columns, str):
        text_columns = [text_columns]
    options = ReadOptions(
        encoding=encoding,
        sep=sep,
        header_line=header_line,
        decimal=decimal,
        date_format=date_format,
        sheet=sheet,
        na_values=() if na_values is None else na_values,
        text_columns=() if text_columns is None else tuple(text_columns),
    )
    file_name = name_of(path)
    try:
        table = _read(path, names, options)
        check_columns(table, *options.text_columns)
        if isinstance(na_values, Mapping):
            check_columns(table, *na_values)
        if na_values is not None:
            table = mask_missing(table, options)
        for name in options.text_columns:
            table[name] = table[name].convert_dtypes().astype("str")
        for name, column in table.select_dtypes("category").items():
            check_limit("declared levels", len(column.cat.categories), f"Column {name!r}")
            _warn_of_spellings(column)
    except UnicodeError as error:
        raise SettingError(
            f"{file_name}: This does not read as text ({error}). Name its encoding, as in "
            'encoding="cp1250".',
            settings=["encoding"],
            answers=["cp1252", "cp1250", "cp1251", "utf-16"],
        ) from None
    except SettingError as error:
        raise SettingError(f"{file_name}: {error}", error.settings, error.answers) from None
    except ValueError as error:
        raise ValueError(f"{file_name}: {error}") from None
    _warn_of_unknown_codes(table)
    return table


def _read(source: Source, names: Source | None, options: ReadOptions) -> pd.DataFrame:
    """Choose the reader by the file's first bytes, or else by its suffix."""
    if names is None:
        source, names = _find_c45_pair(source, options)
    suffix, content = load(source)
    if names is not None:
        declarations = as_utf8(load(names)[1], options.encoding).decode()
        return read_c45(declarations, as_utf8(content, options.encoding).decode())

    for signature, its_suffix in _SIGNATURES.items():
        if content.startswith(signature):
            suffix = its_suffix
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(content, options)
    if suffix in READERS:
        return read_statistical(content, suffix, options)
    if suffix == ".parquet":
        return read_parquet(content, options)

    content = as_utf8(content, options.encoding)
    if suffix == ".arff" or _ARFF.match(content):
        table = read_arff(content.decode())
        for _, column in table.select_dtypes("str").items():
            _warn_of_spellings(column)
        return table
    if suffix == ".data" and not options.sep and options.header_line is None:
        warn(
            "With no .names file, this is read as CSV with a header. Pass names= if it has one, "
            "or header_line= (0 for no header).",
            settings=["header_line"],
        )
    return read_delimited(content, options)


def _find_c45_pair(source: Source, options: ReadOptions) -> tuple[Source, Source | None]:
    """Give the file of rows and, if there is one beside it, C4.5's .names file."""
    suffix = Path(name_of(source).lower().removesuffix(".gz")).suffix
    if not isinstance(source, str | PathLike):
        if suffix == ".names":
            raise ValueError("It holds no rows. Pass the .data file, and this one as names=.")
        return source, None
    path = Path(source).expanduser()
    if suffix == ".names":
        return path.with_suffix(".data"), path
    is_csv = options.sep or options.header_line is not None
    if suffix in (".data", ".test") and not is_csv and path.with_suffix(".names").exists():
        return path, path.with_suffix(".names")
    return path, None


def _warn_of_spellings(column: pd.Series) -> None:
    """Levels that a file declares are never merged."""
    levels = pa.array([str(level) for level in column.dropna().unique()], TEXT)
    warn_of_variants(column.name, spelling_variants(levels))


def _warn_of_unknown_codes(table: pd.DataFrame) -> None:
    found = []
    for name, column in table.select_dtypes("number", exclude="timedelta").items():
        # A code is a whole number beyond the other values, which rules out most columns quickly.
        values = column.to_numpy(float, na_value=np.nan)
        lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
        if lowest >= 0 and highest < 9:  # every code is negative, or 9 or more
            continue
        if (lowest.is_integer() or highest.is_integer()) and not is_id_name(name):
            found += [f"{code:g} in {name!r}" for code in unknown_codes(column)]
    if found:
        more = f" and {len(found) - 8} more" if len(found) > 8 else ""
        warn(
            f"Some numbers look like codes for unknown: {'; '.join(found[:8])}{more}. If so, list "
            "them in na_values=.",
            settings=["na_values"],
        )
