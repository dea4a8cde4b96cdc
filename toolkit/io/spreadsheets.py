"""Excel and ODS workbooks, whose cells are turned into text and read as a CSV file's are."""

import datetime
import io
import math
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from xml.etree import ElementTree

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

from toolkit.io.dates import YEAR_LAST
from toolkit.io.layout import Grid, Row, find_header, table_from_grid
from toolkit.io.sources import ReadOptions, check_shape
from toolkit.runtime.parallel import interruptibly
from toolkit.tables.checks import SettingError, check_choice, warn
from toolkit.tables.wording import counted, listed

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_workbook(content: bytes, options: ReadOptions) -> pd.DataFrame:
    """Read the one sheet that holds data, or the one that the options name."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
        if archive:
            _check_extent(archive)
        is_ods = archive is not None and "content.xml" in archive.namelist()
        sheet = interruptibly(_choose_sheet, content, options.sheet, is_ods, cost=math.inf)
        cells: list[list] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        if archive and is_ods:
            merges = list(_ods_merges(archive.read("content.xml"), sheet.name))
        else:
            merges = [(top, bottom, left) for (top, left), (bottom, _) in sheet.merged_cell_ranges]
    except (CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError) as error:
        raise ValueError(
            f"This does not read as a workbook ({error}). Save it again, with no password."
        ) from None

    # A cell that is merged down several rows, such as a patient's id, holds for each of them.
    for top, bottom, column in merges:
        for row in cells[top + 1 : bottom + 1]:
            if column < len(row):
                row[column] = cells[top][column]
    by_type = defaultdict(list)
    for cell in chain.from_iterable(cells):
        by_type[type(cell)].append(cell)
    if by_type[datetime.date] or by_type[datetime.datetime]:
        for column in range(len(cells[0])):
            _restore_swapped_dates(cells, column)
    n_errors = len(by_type[CellError])
    if n_errors:
        warn(
            f"The sheet has {counted(n_errors, 'formula error')}, such as #DIV/0!, which were read "
            "as missing values."
        )
    rows = [Row(line, list(map(_as_text, row))) for line, row in enumerate(cells, 1)]
    rows = [row for row in rows if any(map(str.strip, row.values))]
    rows = [row for row in rows if row.line >= (options.header_line or 0)]
    names, first_rows = find_header(rows[:200], options.header_line)
    body = [row for row in rows if row.line >= first_rows[0].line]
    check_shape(len(body), len(names), bytes_per_value=40)
    grid = Grid.from_rows(body, len(names), len(body))
    table = table_from_grid(names, grid, replace(options, sep=None), set(by_type[float]))

    durations = {str(cell): cell for cell in by_type[datetime.timedelta]}
    for name in table.select_dtypes("str") if durations else []:
        if table[name].dropna().isin(durations).all() and name not in options.text_columns:
            table[name] = pd.to_timedelta(table[name].map(durations))
    return table


def _choose_sheet(content: bytes, name: str | None, is_ods: bool) -> CalamineSheet:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    if name is not None:
        check_choice("sheet", name, workbook.sheet_names)
    names = workbook.sheet_names if name is None else [name]
    sheets = [workbook.get_sheet_by_name(each, load_merged_cells=not is_ods) for each in names]
    filled = [sheet for sheet in sheets if sheet.height]
    if not filled:
        raise ValueError("The file is empty: it has no header and no rows.")
    tables = [sheet for sheet in filled if sheet.width > 1 and sheet.height > 1]
    longest = max(sheet.height for sheet in filled)
    if len(tables) == 1 and tables[0].height == longest:  # The others are a few lines of notes.
        return tables[0]
    if len(filled) > 1:
        raise SettingError(
            f"The sheets {listed(sheet.name for sheet in filled)} all hold data. Choose one, as in "
            f"sheet={(tables or filled)[0].name!r}.",
            settings=["sheet"],
            answers=[sheet.name for sheet in filled],
        )
    return filled[0]


def _check_extent(archive: zipfile.ZipFile) -> None:
    """calamine allocates the whole rectangle around a sheet's values, so one far cell can be fatal.

    A sheet's declared size also counts cells that are only formatted, which cost nothing.
    """
    for member in filter(re.compile(r"xl/worksheets/.*\.xml").fullmatch, archive.namelist()):
        xml = archive.read(member)
        declared = re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', xml[:5000])
        if not declared or math.prod(_extent(declared)) > len(xml):
            with_value = re.findall(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>/]*><(?!/)', xml)
            n_rows, n_columns = _extent(with_value)
        else:
            n_rows, n_columns = _extent(declared)
        check_shape(n_rows, n_columns, bytes_per_value=100, where="A sheet")


def _extent(addresses: list[tuple[bytes, bytes]]) -> tuple[int, int]:
    """Count the rows and columns that are needed to hold cells such as (b"AB", b"12")."""
    n_rows = max((int(row) for _, row in addresses), default=0)
    letters = max((column.rjust(3) for column, _ in addresses), default=b"").strip()
    n_columns = sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))
    return n_rows, n_columns


def _ods_merges(xml: bytes, sheet_name: str) -> Iterator[tuple[int, int, int]]:
    """Yield the first row, last row and column of each merged cell. calamine omits them in ODS."""
    if b"number-rows-spanned" not in xml:
        return
    sheets = ElementTree.fromstring(xml).iter(f"{_ODS}table")
    sheet = next(sheet for sheet in sheets if sheet.get(f"{_ODS}name") == sheet_name)
    top = 0
    for row in sheet.iter(f"{_ODS}table-row"):
        column = 0
        for cell in row:
            yield top, top + int(cell.get(f"{_ODS}number-rows-spanned", 1)) - 1, column
            column += int(cell.get(f"{_ODS}number-columns-repeated", 1))
        top += int(row.get(f"{_ODS}number-rows-repeated", 1))


def _restore_swapped_dates(cells: list[list], column: int) -> None:
    """Undo Excel's half conversion of a column of dates.

    An Excel that expects the month first turns 03/04/2020 into 4 March, and leaves 25/04/2020 as
    text. So every converted date has a day up to 12, and every date left as text has a day above.
    """
    converted = [row for row in cells if isinstance(row[column], datetime.date)]
    if not converted or any(row[column].day > 12 for row in converted):
        return
    texts = [row[column].strip() for row in cells if isinstance(row[column], str)]
    typed = [found for found in map(re.compile(rf"{YEAR_LAST}\b").match, texts) if found]
    day_first = all(int(found[1]) > 12 for found in typed)
    month_first = all(int(found[2]) > 12 for found in typed)
    if not typed or not (day_first or month_first):
        return
    for row in converted:
        row[column] = row[column].replace(day=row[column].month, month=row[column].day)
    warn(
        f"Column {column + 1} of the sheet has dates left as text, such as {typed[0][0]!r}, so the "
        f"spreadsheet seems to have swapped day and month in the other {len(converted):,}. They "
        "were swapped back. If they were right, retype the text as dates."
    )


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, CellError):
        return ""
    return str(cell).replace("\0", "")
