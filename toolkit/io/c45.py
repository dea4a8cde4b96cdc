"""C4.5's pair of files: .names declares the columns, and .data holds the rows."""

import re
from collections.abc import Iterator

import pandas as pd

from toolkit.io.arff import Attribute, declared_table
from toolkit.io.limits import check_shape

_KINDS = {"continuous": "numeric", "discrete": "string", "ignore": "string", "label": "string"}


def parse_c45(names: str, data: str) -> pd.DataFrame:
    entries = re.split(r"(?<!\\)\.(?=\s|$)|(?<![,\s])[ \t]*\n", "\n".join(_uncommented(names)))
    classes, *declared = [entry for entry in entries if entry.strip()] or [""]
    attributes = {}
    for entry in declared:
        name, *values = _cells(entry, ":")
        if len(values) != 1 or name in attributes:
            raise ValueError(
                f"In the .names file, {entry.strip()[:60]!r} should be a new name, a colon, and "
                '"continuous" or the levels. If that file is only a description, move it away.'
            )
        levels = _cells(re.split(r"(?<!\\):", entry)[1], ",")
        kind = _KINDS.get(re.sub(r" \d+$", "", values[0]), "nominal")
        attributes[name] = Attribute(name, kind, list(dict.fromkeys(levels)))
    levels = list(dict.fromkeys(_cells(classes, ",")))
    if len(levels) > 1 or levels[0] not in attributes:  # C5.0 may name the outcome instead
        name = "class_" if "class" in attributes else "class"
        attributes[name] = Attribute(name, "nominal", levels)
    check_shape(data.count("\n"), len(attributes), 120)
    rows = [
        (number, [_token(cell) for cell in _cells(re.sub(r"\.(?<!\\\.)\s*$", "", line), ",")])
        for number, line in enumerate(_uncommented(data), 1)
        if line.strip()
    ]
    if not rows:
        raise ValueError("The table is empty: the .data file has no rows.")
    return declared_table(list(attributes.values()), rows)


def _uncommented(text: str) -> Iterator[str]:
    return (re.sub(r"\|(?<!\\\|).*", "", line) for line in text.splitlines())


def _cells(text: str, sep: str) -> list[str]:
    if "\\" not in text:
        return list(map(str.strip, " ".join(text.split()).split(sep)))
    return [re.sub(r"\\(.)", r"\1", " ".join(c.split())) for c in re.split(rf"(?<!\\){sep}", text)]


def _token(cell: str) -> str:
    """The cell as ARFF would write it."""
    if cell and cell[0] in "{}'\"":
        return "'" + cell.replace("\\", "\\\\") + "'"
    return cell or "?"
