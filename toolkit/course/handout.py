"""What a class is given: notebooks cut from those that hold the solutions, and their data."""

import json
import re
import shutil
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any

_SOLUTION = re.compile(r"^# Solution\b.*?(?=^course\.check\()", re.DOTALL | re.MULTILINE)


def notebooks() -> list[Path]:
    """The notebooks in reading order: inside an installed package, or else beside a checkout's."""
    here = Path(__file__).parent
    folder = here / "notebooks" if (here / "notebooks").is_dir() else here.parents[1] / "notebooks"
    if found := sorted(folder.glob("[0-9][0-9]_*.ipynb")):
        return found
    raise FileNotFoundError(f"There are no notebooks in {folder}. Install the package again.")


def for_students(text: str) -> str:
    """A notebook without its solutions. The cells that teach keep their outputs.

    In a code cell, `answer = ...` replaces all from `# Solution` up to `course.check(`. A text cell
    that opens with `**Solution` is left out.
    """
    notebook = json.loads(text)
    cells: list[dict[str, Any]] = []
    for cell in notebook["cells"]:
        source = "".join(cell["source"])
        if cell["cell_type"] == "code" and _SOLUTION.search(source):
            source = _SOLUTION.sub("answer = ...\n", source)
            cell |= {"source": source.splitlines(True), "outputs": [], "execution_count": None}
        if not source.startswith("**Solution"):
            cells.append(cell)
    return json.dumps(notebook | {"cells": cells}, indent=1, ensure_ascii=False) + "\n"


def hand_out(folder: str | PathLike[str], solutions: bool = False) -> str:
    """Copy the students' notebooks into a folder, and say what was done.

    A file is replaced only if it is just as an earlier call left it, which `.course.json` in the
    folder records. With `solutions`, the worked notebooks go in the subfolder `solutions`.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     print(hand_out(folder))
    Wrote ... notebooks in ...
    """
    folder, files = Path(folder).expanduser(), {}
    for path in notebooks():
        files[path.name] = for_students(path.read_text("utf-8")).encode()
        if solutions:
            files[f"solutions/{path.name}"] = path.read_bytes()

    record = folder / ".course.json"
    try:
        handed = dict(json.loads(record.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        handed = {}  # so whatever differs counts as changed
    written, kept = 0, []
    for name, content in files.items():
        path, digest = folder / name, sha256(content).hexdigest()
        there = sha256(path.read_bytes()).hexdigest() if path.exists() else None
        if there not in (None, digest, handed.get(name)):
            kept.append(name)
            continue
        if there != digest:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            written += 1
        handed[name] = digest
    record.write_text(json.dumps(handed, indent=1))

    lines = [f"Wrote {written} of {len(files)} notebooks in {folder}."]
    lines += [f"Kept your changed {name}. Rename it to get a fresh copy." for name in kept]
    return "\n".join([*lines, f"To start, run `jupyter lab` there and open {next(iter(files))}."])


def gather_data(folder: str | PathLike[str]) -> str:
    """Put every public file that the course reads into a folder, for `TOOLKIT_DATA` to name."""
    from toolkit.datasets.download import FILES, fetch

    folder = Path(folder).expanduser().resolve()
    for name, source in zip(FILES, fetch(*FILES), strict=True):
        if not (path := folder / name).exists() or path.read_bytes() != source.read_bytes():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, path)
    return f"{folder} holds all {len(FILES)} files. Set TOOLKIT_DATA to it, or to a copy of it."
