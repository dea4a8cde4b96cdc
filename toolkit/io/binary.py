"""SPSS, Stata, SAS transport and Parquet, whose columns come with their types."""

import importlib
import io
from types import ModuleType

import numpy as np
import pandas as pd

from toolkit.io.cells import Spelling, typed_columns
from toolkit.io.limits import check_limit, check_shape
from toolkit.tables.checks import warn
from toolkit.tables.wording import listed

READERS = {".sav": "read_sav", ".zsav": "read_sav", ".dta": "read_dta", ".xpt": "read_xport"}


def parse_statistical(
    raw: bytes, suffix: str, encoding: str | None, spelling: Spelling
) -> pd.DataFrame:
    library = _library("pyreadstat")
    read = getattr(library, READERS[suffix])
    try:
        _, about = read(io.BytesIO(raw), encoding=encoding, metadataonly=True)
        check_shape(about.number_rows or 0, about.number_columns, 30)
        table, about = read(io.BytesIO(raw), encoding=encoding)
        check_shape(len(table), table.shape[1], 16)  # SAS does not declare its rows
    except (library.ReadstatError, library.PyreadstatError, UnicodeError) as error:
        raise ValueError(
            f"This does not read as a {suffix} file ({error}). Export it again or, if its text is "
            'the cause, pass encoding=, as in "windows-1252".'
        ) from None
    for name in table.select_dtypes("float"):
        if ((cells := table[name].to_numpy()) == cells.round()).all() and (
            abs(cells) < 2**53
        ).all():
            table[name] = table[name].astype("int64")
    for name, labels in about.variable_value_labels.items():
        table[name] = _labelled(table[name], labels)
    return _typed(table, spelling)


def parse_parquet(raw: bytes, spelling: Spelling) -> pd.DataFrame:
    arrow = _library("pyarrow")
    try:
        file = _library("pyarrow.parquet").ParquetFile(io.BytesIO(raw))
        about = file.metadata
        check_shape(about.num_rows, about.num_columns, 30)
        groups = map(about.row_group, range(about.num_row_groups))
        check_limit("bytes when unpacked", sum(group.total_byte_size for group in groups))
        table = file.read().to_pandas()
    except (arrow.ArrowException, OSError) as error:
        raise ValueError(f"This does not read as Parquet ({error}). Export it again.") from None
    return _typed(table.reset_index(drop=not any(table.index.names)), spelling)


def _library(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"Reading this format needs {name}. Install it with `pip install {name}`, or with "
            '`pip install ".[formats]"` in a clone of the toolkit.'
        ) from error


def _labelled(column: pd.Series, labels: dict) -> pd.Series:
    """Categories in the order of their codes, unless some values have no label."""
    named = column.isin(list(labels))
    if named.any() and (named | column.isna() | (column == "")).all():
        codes = sorted(labels, key=lambda code: (isinstance(code, str), code))
        levels = list(dict.fromkeys(labels[code] for code in codes))
        return column.map(labels).astype(pd.CategoricalDtype(levels))
    if named.any():
        found = listed(f"{code} = {labels[code]}" for code in column[named].unique())
        warn(
            f"Column {column.name!r} keeps its codes, as only some have a label: {found}. If one "
            "means that the value is unknown, replace it with a gap."
        )
    return column


def _typed(table: pd.DataFrame, spelling: Spelling) -> pd.DataFrame:
    """Text is read as it would be in a CSV file."""
    if table.empty:
        raise ValueError("The table is empty: it has no rows.")
    texts = []
    for name, column in table.items():
        kind = pd.api.types.infer_dtype(column)
        if kind == "string":
            texts.append(name)
        elif kind in ("date", "datetime"):
            table[name] = pd.to_datetime(column).dt.as_unit("us")
        elif kind == "decimal":
            table[name] = column.astype(float)
    cells = ((name, table[name].fillna("").tolist()) for name in texts)
    for name, column in typed_columns(cells, np.arange(len(table)) + 1, spelling, ",").items():
        table[name] = column
    return table
