"""Find a data file: in the package, elsewhere on this machine, or by downloading it once."""

import os
import time
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import pooch

from toolkit.runtime.compiling import CACHE


def read_constants(name: str) -> dict[str, Any]:
    """Read one of the files in the package's folder `data`."""
    return tomllib.loads((files("toolkit.datasets") / "data" / name).read_text("utf-8"))


SERVER = "https://raw.githubusercontent.com"
FILES = {
    name: (entry["sha256"], entry["folder"])
    for name, entry in read_constants("downloads.toml").items()
}
WAITS = (1.0, 3.0)  # the seconds before the second attempt and the third


class _Failure(NamedTuple):
    cause: str
    may_pass: bool  # whether another attempt could succeed


def fetch(*names: str) -> list[Path]:
    """Give the paths of these public files, each checked against its SHA-256."""
    paths = []
    for name in names:
        path = local_copy(name)
        if path is None:
            path = _locations(name)[-1]
            failure = _download(name, path)
            if failure is not None:
                raise FileNotFoundError(f"The download failed: {failure.cause} {_way_out(names)}")
        elif pooch.file_hash(str(path)) != FILES[name][0]:
            raise ValueError(
                f"{path} is not the published file: its checksum differs, as it would after saving "
                f"it from a spreadsheet. Replace it with {_url(name)}."
            )
        paths.append(path)
    return paths


def local_copy(name: str) -> Path | None:
    """Look for a file in the folder that TOOLKIT_DATA names, then among earlier downloads."""
    return next(filter(os.path.isfile, _locations(name)), None)


def _locations(name: str) -> list[Path]:
    folders = [os.environ.get("TOOLKIT_DATA"), CACHE / "data"]
    return [Path(folder).expanduser() / name for folder in folders if folder]


def _url(name: str) -> str:
    return f"{SERVER}/{FILES[name][1]}/{Path(name).name}"


def _download(name: str, path: Path) -> _Failure | None:
    """Download a file, and try again after a failure that may pass."""
    pooch.get_logger().setLevel("WARNING")  # it would print this machine's paths in a notebook
    downloader = pooch.HTTPDownloader(timeout=10)
    waits = list(WAITS)
    while True:
        try:
            pooch.retrieve(
                _url(name), FILES[name][0], path.name, path.parent, downloader=downloader
            )
        except (OSError, ValueError) as error:
            failure = _diagnose(error, path.parent)
            if not failure.may_pass or not waits:
                return failure
            time.sleep(waits.pop(0))
        else:
            return None


def _diagnose(error: Exception, folder: Path) -> _Failure:
    """Say why a download failed."""
    attempts = f"in {len(WAITS) + 1} attempts"
    if not hasattr(error, "response"):  # as every error of the network has
        if isinstance(error, ValueError):
            cause = f"the file's checksum differed from the published one {attempts}."
            return _Failure(cause, may_pass=True)
        reason = getattr(error, "strerror", None) or "permission denied"
        return _Failure(f"the cache folder {folder} cannot be written ({reason}).", may_pass=False)
    if error.response is None:
        cause = f"there was no answer from the server {attempts} ({type(error).__name__})."
        return _Failure(cause, may_pass=True)
    status = error.response.status_code
    if status in (404, 410):
        cause = f"the file was not found at its address (HTTP {status}), and may have been removed."
        return _Failure(cause, may_pass=False)
    if status in (408, 429) or status >= 500:
        cause = f"the server was busy or down {attempts} (HTTP {status}). Try again later."
        return _Failure(cause, may_pass=True)
    return _Failure(f"the server or a proxy refused it (HTTP {status}).", may_pass=False)


def _way_out(names: tuple[str, ...]) -> str:
    """Say which files to get by hand, and where to put them."""
    lines = ["To do it by hand, save"]
    lines += [f"  {_url(n)}\n    as {_locations(n)[0]}" for n in names if not local_copy(n)]
    lines.append(
        "or put each file under the same two last names in another folder, and set TOOLKIT_DATA to "
        "that folder."
    )
    return "\n".join(lines)
