"""SPSS, Stata, SAS transport and Parquet files, whose columns come with their types."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from toolkit.io.columns import convert_columns, mask_missing
from toolkit.io.sources import ReadOptions, check_limit, check_shape
from toolkit.io.text_column import TEXT
from toolkit.tables.checks import SettingError, warn
from toolkit.tables.wording import listed

READERS = {".sav": "read_sav", ".zsav": "read_sav", ".dta": "read_dta", ".xpt": "read_xport"}


def read_statistical(content: bytes, suffix: str, options: ReadOptions) -> pd.DataFrame:
    """Read an SPSS, Stata or SAS transport file, with its labels."""
    try:
        import pyreadstat
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "Reading this format needs pyreadstat. Install it with `pip install pyreadstat`, or "
            'with `pip install ".[formats]"` in a clone of the toolkit.'
        ) from error

    def read(**settings: object) -> tuple:
        reader = getattr(pyreadstat, READERS[suffix])
        return reader(io.BytesIO(content), encoding=options.encoding, **settings)

    try:
        _, metadata = read(metadataonly=True)
        check_shape(metadata.number_rows or 0, metadata.number_columns, bytes_per_value=30)
        table, metadata = read()
        check_shape(len(table), table.shape[1], bytes_per_value=16)  # SAS declares no rows.

        # pyreadstat makes a time of day out of a duration, which loses its whole days.
        durations = [name for name in table if pd.api.types.infer_dtype(table[name]) == "time"]
        if durations:
            stored, _ = read(usecols=durations, disable_datetime_conversion=True)
            for name in durations:
                unit = "ms" if suffix == ".dta" else "s"
                table[name] = pd.to_timedelta(stored[name].astype(float), unit).dt.as_unit("us")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise SettingError(
            f"This does not read as a {suffix} file ({error}). Export it again or, if its text is "
            'the cause, pass encoding=, as in "windows-1252".',
            settings=["encoding"],
        ) from None

    for name, column in table.items():
        if pd.api.types.infer_dtype(column) in ("integer", "floating", "empty"):
            table[name] = _as_numbers(column)
    table = mask_missing(table, options)
    for name, labels in metadata.variable_value_labels.items():
        is_ordinal = metadata.variable_measure.get(name) == "ordinal"
        table[name] = _with_value_labels(table[name], labels, is_ordinal)
    table = _convert_objects(table, options)
    labels = metadata.column_names_to_labels
    table.attrs["labels"] = {name: label for name, label in labels.items() if label}
    return table


def read_parquet(content: bytes, options: ReadOptions) -> pd.DataFrame:
    """Read a Parquet file. A named index becomes a column."""
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(io.BytesIO(content))
        metadata = file.metadata
        check_shape(metadata.num_rows, metadata.num_columns, bytes_per_value=30)
        row_groups = map(metadata.row_group, range(metadata.num_row_groups))
        check_limit("bytes when unpacked", sum(group.total_byte_size for group in row_groups))
        table = file.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"This does not read as Parquet ({error}). Export it again.") from None
    return _convert_objects(table.reset_index(drop=not any(table.index.names)), options)


def _as_numbers(column: pd.Series) -> pd.Series:
    """Give integers if all values are present and whole, and otherwise floats."""
    numbers = column.astype(float)
    is_whole = (numbers == numbers.round()) & (numbers.abs() < 2**53)
    return numbers.astype("int64") if is_whole.all() else numbers


def _with_value_labels(column: pd.Series, labels: dict, is_ordinal: bool) -> pd.Series:
    """Make categories in the order of their codes, unless some values have no label."""
    has_label = column.isin(list(labels))
    if not has_label.any():
        return column
    if (has_label | column.isna() | (column == "")).all():
        codes = sorted(labels, key=lambda code: (isinstance(code, str), code))
        levels = list(dict.fromkeys(labels[code] for code in codes))
        return column.map(labels).astype(pd.CategoricalDtype(levels, ordered=is_ordinal))
    found = listed(f"{code} = {labels[code]}" for code in column[has_label].unique())
    warn(
        f"Column {column.name!r} keeps its codes, as only some have a label: {found}. If one means "
        "that the value is unknown, list it in na_values=."
    )
    return column


def _convert_objects(table: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """Give dates and decimals pandas' own types, and read text as it would be in a CSV file."""
    if table.empty:
        raise ValueError("The table is empty: it has no rows.")
    texts = {}
    for name, column in table.items():
        kind = pd.api.types.infer_dtype(column)
        if kind == "string":
            texts[name] = pa.chunked_array(
                [pa.array(column.astype(object), TEXT, from_pandas=True)]
            )
        elif kind in ("date", "datetime"):
            table[name] = pd.to_datetime(column).dt.as_unit("us")
        elif kind == "decimal":
            table[name] = column.astype(float)
    row_numbers = np.arange(len(table)) + 1
    for name, column in convert_columns(texts, row_numbers, replace(options, sep=",")).items():
        table[name] = column
    return table
