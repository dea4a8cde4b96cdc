"""The notebook's folder: the files on offer, the uploads, and the files that are written."""

import filecmp
import re
import uuid
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

from toolkit.io.sources import LIMITS

UPLOADS = Path("uploads")
TABLES = (
    *(".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".arff", ".data"),
    *(".sav", ".dta", ".xpt", ".parquet", ".gz", ".zip"),
)
MODELS = (".json",)
_MOST_LISTED = 300


def in_folder(endings: tuple[str, ...]) -> list[str]:
    """List the files with these endings in the notebook's folder and one level below it."""
    names = []
    for pattern in ("[!.]*", "[!.]*/[!.~]*"):
        paths = islice(Path().glob(pattern), 20 * _MOST_LISTED)
        names += sorted(path.as_posix() for path in paths if path.suffix.lower() in endings)
    return names[:_MOST_LISTED]


def stamp_of(path: str) -> tuple[int, int] | None:
    """Give the size and the time of the last change, which tell that a file has been corrected."""
    try:
        status = Path(path).expanduser().stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns


def size_text(n_bytes: int) -> str:
    if n_bytes < 1_000_000:
        return f"{max(n_bytes / 1000, 1):.0f} kB"
    return f"{n_bytes / 1e6:.1f} MB"


class Uploads:
    """Puts an upload together from its parts, as a file that the study's code can read later."""

    def __init__(self) -> None:
        self._id: float | None = None
        self._draft: Path | None = None

    def receive(self, part: dict[str, Any], content: bytes) -> str | None:
        """Store one part. After the last one, give the file's path."""
        if part["start"] == 0:
            self.discard()
            if part["size"] > LIMITS["bytes"]:
                raise ValueError(
                    f"{part['name']} has {size_text(part['size'])}, and the limit is "
                    f"{size_text(LIMITS['bytes'])}. Save only the rows and columns that you need."
                )
            UPLOADS.mkdir(mode=0o700, exist_ok=True)
            self._id = part["id"]
            self._draft = UPLOADS / f".{uuid.uuid4().hex}.tmp"
        if part["failed"] or self._draft is None:
            raise ValueError(f"The browser could not read {part['name']}. Upload it again.")
        with self._draft.open("ab") as file:
            file.write(content)
        if part["start"] + len(content) < part["size"]:
            return None
        return self._keep(self._draft, part["name"])

    def is_expected(self, part: dict[str, Any]) -> bool:
        """Tell whether a part starts an upload, or belongs to the one under way."""
        return part["start"] == 0 or part["id"] == self._id

    def _keep(self, draft: Path, name: str) -> str:
        """Name a finished upload. An earlier one is never overwritten, since code may need it."""
        safe = re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", name).lstrip(".") or "upload"
        stem, dot, ending = safe.partition(".")
        numbered = (UPLOADS / f"{stem}-{n}{dot}{ending}" for n in count(2))
        path = UPLOADS / safe
        while path.exists() and not filecmp.cmp(path, draft, shallow=False):
            path = next(numbered)
        if not path.exists():
            draft.replace(path)
        self.discard()
        return path.as_posix()

    def discard(self) -> None:
        if self._draft is not None:
            self._draft.unlink(missing_ok=True)
        self._id = None
        self._draft = None


class Outputs:
    """Writes numbered files, never over another, and each result only once."""

    def __init__(self) -> None:
        self._written: list[tuple[str, tuple[object, ...], Path]] = []

    def of(self, kind: str, *sources: object) -> Path | None:
        """Give the file of this kind that was made from these very objects, if it still exists."""
        for its_kind, its_sources, path in reversed(self._written):
            is_same = list(map(_identity, its_sources)) == list(map(_identity, sources))
            if its_kind == kind and is_same and path.exists():
                return path
        return None

    def write(self, kind: str, write: Callable[[Path], object], *sources: object) -> Path:
        """Write a file such as "report-1.html" for the kind "report.html"."""
        path = self.of(kind, *sources)
        if path is None:
            path = next(name for name in _numbered(kind) if not name.exists())
            write(path)
            self._written = [each for each in self._written if each[0] != kind]
            self._written.append((kind, sources, path))
        return path

    def fetch(self, name: str) -> list[bytes]:
        """Give the content of a file for its link. Only those that were written here are served."""
        paths = [path for _, _, path in self._written if path.name == name and path.exists()]
        return [path.read_bytes() for path in paths]


def _identity(source: object) -> object:
    return source if isinstance(source, str) else id(source)


def _numbered(kind: str) -> Iterator[Path]:
    stem, ending = kind.split(".")
    return (Path(f"{stem}-{n}.{ending}") for n in count(1))
