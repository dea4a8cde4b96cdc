"""Excel and ODS workbooks, whose cells are then read as a CSV file's are."""

import io
import math
import re
import zipfile
import zlib

import pandas as pd

from toolkit.io.cells import Spelling, is_number
from toolkit.io.delimited import table_from_rows
from toolkit.io.limits import check_limit, check_shape
from toolkit.runtime.parallel import interruptibly
from toolkit.tables.checks import check_choice, warn
from toolkit.tables.wording import listed

# In .xls, a FORMULA record whose result is an error code, or a BOOLERR record that holds one.
_CODE = rb"[\x00\x07\x0f\x17\x1d\x24\x2a]"
_XLS_ERROR = re.compile(
    rb"\x06\x00.{8}\x02.%b.{3}\xff\xff|\x05\x02\x08\x00.{6}%b\x01" % (_CODE, _CODE), re.DOTALL
)


def parse_workbook(
    raw: bytes, sheet: str | None, header_line: int | None, spelling: Spelling
) -> pd.DataFrame:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        zipped = raw.startswith(b"PK")
        errors = (
            _inspect(zipfile.ZipFile(io.BytesIO(raw))) if zipped else len(_XLS_ERROR.findall(raw))
        )
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        if sheet is not None:
            check_choice("sheet", sheet, book.sheet_names)
        names = book.sheet_names if sheet is None else [sheet]
        pages = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        filled = interruptibly(lambda: [page for page in pages if page.height], cost=math.inf)
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise ValueError(
            f"This does not read as a workbook ({error}). Save it again, with no password."
        ) from None
    if errors:
        message = f"The workbook has {errors} formula error(s), such as #DIV/0!. They become gaps."
        warn(f"{message} Correct them if they are in the table.")
    if len(filled) > 1:
        raise ValueError(
            f"The sheets {listed(page.name for page in filled)} all hold data. Choose one, as in "
            f"sheet={filled[0].name!r}."
        )
    grid = filled[0].to_python(skip_empty_area=False) if filled else []
    commas = any(isinstance(c, str) and "," in c and is_number(c) for row in grid for c in row)
    rows = (
        (line, [_text(cell, spelling.decimal or ".", commas) for cell in row])
        for line, row in enumerate(grid, 1)
    )
    held = (row for row in rows if any(map(str.strip, row[1])))
    return table_from_rows(held, len(grid), ",", header_line, spelling)


def _inspect(archive: zipfile.ZipFile) -> int:
    """What calamine does not tell: the room it will take, and the errors it reads as empty."""
    check_limit("bytes when unpacked", sum(part.file_size for part in archive.infolist()))
    errors = 0
    for part in filter(
        re.compile(r"xl/worksheets/.*\.xml$|content\.xml").match, archive.namelist()
    ):
        xml = archive.read(part)
        errors += xml.count(b' t="e"') + xml.count(b'value-type="error"')
        if corner := re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', xml[:5000]):
            width = sum((letter - 64) * 26**i for i, letter in enumerate(corner[1][::-1]))
            check_shape(int(corner[2]), width, 100, "A sheet")
    return errors


def _text(cell: object, decimal: str, commas: bool) -> str:
    if not isinstance(cell, float):
        return str(cell).replace("\0", "")
    text = repr(cell).removesuffix(".0")
    if commas and re.search(r"\.\d{3}$", text):
        text += "0"  # beside a typed "2,5", 1.234 would pass for a thousand and more
    return text.replace(".", decimal)
