"""What a class is given: the notebooks without their solutions, and their data."""

import json
import re
import shutil
from hashlib import sha256
from os import PathLike
from pathlib import Path

_SOLUTION = re.compile(r"^# Solution\b.*?(?=^course\.check\()", re.DOTALL | re.MULTILINE)


def hand_out(folder: str | PathLike[str], solutions: bool = False) -> str:
    """Copy the students' notebooks and their glossary into a folder.

    A notebook that someone has changed is never overwritten. To tell which ones those are, the
    file `.course.json` in the folder records the checksum of each notebook that was written.

    Parameters
    ----------
    folder : str or path
        Where the notebooks go. It is created if it does not exist.
    solutions : bool, default=False
        Whether to add the worked notebooks, in the subfolder `solutions`.

    Returns
    -------
    str
        A message that says how many files were written, and which were kept.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     first = hand_out(folder)
    ...     _ = pathlib.Path(folder, "00_tour.ipynb").write_text("my own work")
    ...     print(hand_out(folder))
    Wrote 0 of ... files in ...
    Kept your changed 00_tour.ipynb. Rename it to get a fresh copy.
    To start, run `jupyter lab` there and open 00_tour.ipynb.
    """
    folder = Path(folder).expanduser()
    files = {}
    for path in notebooks():
        files[path.name] = for_students(path.read_text("utf-8")).encode()
        if solutions:
            files[f"solutions/{path.name}"] = path.read_bytes()
    files["glossary.md"] = (notebook_folder() / "glossary.md").read_bytes()

    record = folder / ".course.json"
    checksums = _read_checksums(record)
    n_written = 0
    changed = []
    for name, content in files.items():
        path = folder / name
        new = _checksum(content)
        present = _checksum(path.read_bytes()) if path.exists() else None
        if present not in (None, new, checksums.get(name)):
            changed.append(name)
            continue
        if present != new:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            n_written += 1
        checksums[name] = new
    record.write_text(json.dumps(checksums, indent=1))

    lines = [f"Wrote {n_written} of {len(files)} files in {folder}."]
    lines += [f"Kept your changed {name}. Rename it to get a fresh copy." for name in changed]
    lines.append(f"To start, run `jupyter lab` there and open {next(iter(files))}.")
    return "\n".join(lines)


def _checksum(content: bytes) -> str:
    return sha256(content).hexdigest()


def _read_checksums(record: Path) -> dict[str, str]:
    """With no readable record, every notebook that differs from ours counts as changed."""
    try:
        return dict(json.loads(record.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def notebook_folder() -> Path:
    """The folder of notebooks and keys: inside an installed package, or beside it in a clone."""
    here = Path(__file__).parent
    installed = here / "notebooks"
    return installed if installed.is_dir() else here.parents[1] / "notebooks"


def notebooks() -> list[Path]:
    """The notebooks in reading order."""
    folder = notebook_folder()
    paths = sorted(folder.glob("[0-9][0-9]_*.ipynb"))
    if not paths:
        raise FileNotFoundError(f"There are no notebooks in {folder}. Install the package again.")
    return paths


def for_students(text: str) -> str:
    """A notebook without its solutions. The cells that teach keep their outputs.

    In a code cell, `answer = ...` replaces everything from `# Solution` up to `course.check(`.
    A text cell that opens with `**Solution` is left out.
    """
    notebook = json.loads(text)
    cells = []
    for cell in notebook["cells"]:
        source = "".join(cell["source"])
        if source.startswith("**Solution"):
            continue
        if cell["cell_type"] == "code" and _SOLUTION.search(source):
            cell["source"] = _SOLUTION.sub("answer = ...\n", source).splitlines(keepends=True)
            cell["outputs"] = []
            cell["execution_count"] = None
        cells.append(cell)
    notebook["cells"] = cells
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"


def gather_data(folder: str | PathLike[str]) -> str:
    """Put every public file that the course reads into a folder, for `TOOLKIT_DATA` to name."""
    from toolkit.datasets.download import FILES, fetch

    folder = Path(folder).expanduser().resolve()
    for name, source in zip(FILES, fetch(*FILES), strict=True):
        path = folder / name
        if not path.exists() or path.read_bytes() != source.read_bytes():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, path)
    return f"{folder} holds all {len(FILES)} files. Set TOOLKIT_DATA to it, or to a copy of it."
