"""From a path or an upload to bytes and text, with the options and limits of every reader."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import IO, TypeAlias

import chardet

from toolkit.runtime.budget import check_memory
from toolkit.tables.checks import warn
from toolkit.tables.wording import listed

# A path, a file opened in binary mode, or an entry of a FileUpload's value.
Source: TypeAlias = str | PathLike[str] | IO[bytes] | Mapping[str, object]

# Further ways of writing a missing value: for all columns, or by column name.
Markers: TypeAlias = str | float | Iterable[str | float]
NaValues: TypeAlias = Markers | Mapping[str, Markers]

LIMITS = {
    "bytes": 500_000_000,
    "bytes when unpacked": 1_000_000_000,
    "cells": 200_000_000,
    "columns": 20_000,
    "declared levels": 100_000,
}
_WAY_OUT = "Save only the rows and columns that you need to a new file."
_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
_CODE_PAGES = ["cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "gb18030", "cp932"]


@dataclass(frozen=True)
class ReadOptions:
    """The keyword arguments of `read_table`, which describes them."""

    encoding: str | None = None
    sep: str | None = None
    header_line: int | None = None
    decimal: str | None = None
    date_format: str | None = None
    sheet: str | None = None
    na_values: NaValues = ()
    text_columns: tuple[str, ...] = ()

    def missing_markers(self, column: str) -> list[str]:
        """List what the user says is a missing value in this column."""
        markers = self.na_values
        if isinstance(markers, Mapping):
            markers = markers.get(column, ())
        if isinstance(markers, str) or not isinstance(markers, Iterable):
            markers = [markers]
        return [str(marker).strip() for marker in markers]


def check_limit(what: str, count: int, where: str = "It") -> None:
    """Refuse a count above one of the `LIMITS`."""
    if count > LIMITS[what]:
        raise ValueError(
            f"{where} has more than {LIMITS[what]:,} {what}, which is the limit. {_WAY_OUT}"
        )


def check_shape(n_rows: int, n_columns: int, bytes_per_value: float, where: str = "It") -> None:
    """Refuse a table that is over the limits, or too large for the free memory."""
    check_limit("columns", n_columns, where)
    check_limit("cells", n_rows * n_columns, where)
    check_memory("Reading this file", n_rows * n_columns * bytes_per_value, _WAY_OUT)


def name_of(source: Source) -> str:
    """Give the file's name, without its folder."""
    if isinstance(source, str | PathLike):
        return Path(source).name
    if isinstance(source, Mapping):
        return str(source["name"])
    if not hasattr(source, "read") or isinstance(source, io.TextIOBase):
        raise TypeError(
            f'Expected a path, a file opened with "rb" or one upload, as in upload.value[0], and '
            f"got {type(source).__name__}."
        )
    return Path(str(getattr(source, "name", "upload"))).name


def load(source: Source) -> tuple[str, bytes]:
    """Give a file's suffix and content, after unpacking a gzip or zip archive."""
    if isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        check_limit("bytes", path.stat().st_size)
        content = path.read_bytes()
    elif isinstance(source, Mapping):
        content = bytes(source["content"])  # type: ignore[call-overload]
    else:
        content = source.read(LIMITS["bytes"] + 1)
    check_limit("bytes", len(content))

    name = name_of(source).lower().removesuffix(".gz")
    try:
        if content.startswith(b"\x1f\x8b"):
            stream = gzip.GzipFile(fileobj=io.BytesIO(content))
            content = stream.read(LIMITS["bytes when unpacked"] + 1)
            check_limit("bytes when unpacked", len(content))
        if content.startswith(b"PK\x03\x04"):
            name, content = _unzip(name, content)
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError) as error:
        raise ValueError(
            f"It cannot be unpacked ({error}). Copy or save it again, with no password."
        ) from None
    return Path(name).suffix, content


def _unzip(name: str, content: bytes) -> tuple[str, bytes]:
    """Take the one file out of a zip archive. A workbook is a zip archive too, and stays whole."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    check_limit("bytes when unpacked", sum(member.file_size for member in archive.infolist()))
    if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
        return name, content
    folder_or_hidden = re.compile(r"/$|(^|/)\.")
    members = [member for member in archive.namelist() if not folder_or_hidden.search(member)]
    if len(members) != 1:
        raise ValueError(
            f"The archive must hold one file, but holds {listed(members) or 'none'}. Unpack it, "
            "and pass the file that you need."
        )
    return members[0].lower(), archive.read(members[0])


def as_utf8(content: bytes, encoding: str | None) -> bytes:
    """Convert text to UTF-8, and say which encoding was chosen if it was not Unicode."""
    if encoding:
        return content.decode(encoding).removeprefix("\ufeff").encode()
    if content.isascii() and b"\0" not in content:
        return content

    # chardet reads only a sample, so start it at the line of the first letter that is not ASCII.
    first = re.search(rb"[\0\x80-\xff]", content).start()  # type: ignore[union-attr]
    start = content.rfind(b"\n", 0, first) + 1
    sample = content[start : first + 200_000]
    guess = chardet.detect(sample, include_encodings=_UNICODE + _CODE_PAGES, compat_names=False)
    encoding = guess["encoding"] or "utf-8"
    if encoding in ("utf-8", "utf-8-sig"):
        return content.removeprefix(b"\xef\xbb\xbf")

    text = content.decode(encoding)
    word = re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text[start : first + 100])
    if encoding in _CODE_PAGES and word:
        warn(
            f"The file is not Unicode, and was read as {encoding}, which gives {word[0]!r}. If "
            'that is misspelt, pass encoding=, as in "cp1252" for Western Europe.',
            settings=["encoding"],
        )
    return text.encode()
