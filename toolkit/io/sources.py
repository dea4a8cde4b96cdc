"""From a path or an upload to a name and bytes."""

import gzip
import io
import zlib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import IO, Any

from toolkit.io.limits import LIMITS, check_limit

Source = str | PathLike[str] | IO[bytes] | Mapping[str, Any]


def name_of(source: Source) -> str:
    if isinstance(source, str | PathLike):
        return Path(source).name
    if isinstance(source, Mapping):
        return source["name"]
    if not hasattr(source, "read") or isinstance(source, io.TextIOBase):
        raise TypeError(
            f'Expected a path, a file opened with "rb" or one upload, as in upload.value[0], and '
            f"got {type(source).__name__}."
        )
    return Path(str(getattr(source, "name", "upload"))).name


def bytes_of(source: Source) -> bytes:
    if isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        check_limit("bytes", path.stat().st_size)
        raw = path.read_bytes()
    elif isinstance(source, Mapping):
        raw = bytes(source["content"])
    else:
        raw = source.read(LIMITS["bytes"] + 1)
    check_limit("bytes", len(raw))
    if raw.startswith(b"\x1f\x8b"):
        try:
            raw = gzip.GzipFile(fileobj=io.BytesIO(raw)).read(LIMITS["bytes when unpacked"] + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"It cannot be unpacked ({error}). Copy it again.") from None
        check_limit("bytes when unpacked", len(raw))
    return raw
