"""Weka's ARFF format."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from toolkit.io.cells import parse_dates, plain_numbers
from toolkit.io.limits import check_shape
from toolkit.tables.checks import warn
from toolkit.tables.wording import listed

# Commas and white space both only part tokens.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|%.*|[^\x00- ,{}%'"]+|[{}'"]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_JAVA_DATE = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"}
_JAVA_DATE |= {"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M"}
_JAVA_DATE |= {"ss": "%S", "SSS": "%f", "a": "%p", "EEE": "%a", "Z": "%z", "X": "%z", "XXX": "%z"}

Line = tuple[int, list[str]]


@dataclass
class Attribute:
    name: str
    kind: str
    options: list[str]  # the levels, or the date format
    inner: list["Attribute"] = field(default_factory=list)


def parse_arff(text: str) -> pd.DataFrame:
    lines = _lines(text)
    number, tokens = next(lines, (1, [""]))
    if tokens[0].lower() != "@relation":
        raise ValueError(f"Line {number}: an ARFF file starts with @relation.")
    attributes = _attributes(lines, "@data")
    fullest = len(text) // (2 * len(attributes))  # sparse rows are many, and take little
    check_shape(min(text.count("\n"), fullest), len(attributes), 120)
    rows = list(lines)
    if not rows:
        raise ValueError("The table is empty: there is no row after @data.")
    return declared_table(attributes, rows)


def _lines(text: str, number: int | None = None) -> Iterator[Line]:
    for place, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        bare = line.isprintable() and not any(map(line.__contains__, "{}%'\""))
        tokens = line.replace(",", " ").split() if bare else _TOKEN.findall(line)
        if tokens and tokens[-1][0] == "%":
            tokens.pop()
        if "'" in tokens or '"' in tokens:
            raise ValueError(f"Line {number or place}: a quotation mark is not closed.")
        if tokens:
            yield number or place, tokens


def _unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(
        r"\\(?:([0-3][0-7]{2}|[0-7]{1,2})|(.))",
        lambda escape: chr(int(escape[1], 8)) if escape[1] else _ESCAPES.get(escape[2], escape[2]),
        token[1:-1],
    )


def _attributes(lines: Iterator[Line], until: str) -> list[Attribute]:
    attributes: dict[str, Attribute] = {}
    for number, tokens in lines:
        if tokens[0].lower() == until and attributes:
            return list(attributes.values())
        if tokens[0].lower() != "@attribute" or len(tokens) < 3:
            raise ValueError(
                f"Line {number}: expected @attribute with a name and a type, or {until}."
            )
        name, kind, options = _unquote(tokens[1]), tokens[2].lower(), [*map(_unquote, tokens[3:])]
        if kind == "{":
            if tokens[-1] != "}" or len(set(options[:-1])) < len(options) - 1:
                raise ValueError(f"Line {number}: {name!r} must list each level once, in braces.")
            kind, options = "nominal", options[:-1]
        elif kind not in ("numeric", "real", "integer", "string", "date", "relational"):
            raise ValueError(
                f"Line {number}: {name!r} has the unknown type {tokens[2]!r}. A name with spaces "
                "needs quotes."
            )
        if name in attributes:
            raise ValueError(f"Line {number}: two attributes are named {name!r}.")
        inner = _attributes(lines, "@end") if kind == "relational" else []
        attributes[name] = Attribute(name, kind, options, inner)
    raise ValueError(f"The header has no {until} line.")


def declared_table(attributes: list[Attribute], rows: list[Line]) -> pd.DataFrame:
    check_shape(len(rows), len(attributes), 24)
    cells, weights = np.empty((len(rows), len(attributes)), dtype=object), ["1"] * len(rows)
    for place, (number, tokens) in enumerate(rows):
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            tokens, weights[place] = tokens[:-3], tokens[-2]
        if tokens[0] == "{":
            tokens = _expand(tokens, len(attributes), number)
        if len(tokens) != len(attributes):
            raise ValueError(
                f"Line {number} has {len(tokens)} values for {len(attributes)} attributes. Write ? "
                "for a gap, and put quotes around a value with a space or a comma."
            )
        cells[place] = tokens
    numbers = [number for number, _ in rows]
    bags = [place for place, attribute in enumerate(attributes) if attribute.inner]
    if len(bags) > 1:
        raise ValueError("It has several relational attributes, and a table can unfold only one.")
    table = pd.DataFrame(
        {a.name: _column(a, cells[:, i], numbers) for i, a in enumerate(attributes) if not a.inner},
        index=range(len(rows)),
    )
    if set(weights) != {"1"}:
        weight = Attribute("instance_weight", "numeric", [])
        table.insert(table.shape[1], weight.name, _column(weight, np.array(weights), numbers))
        message = "The rows' weights are in the column 'instance_weight'. It is not a feature."
        warn(message)
    return (
        _unfold(table, bags[0], attributes[bags[0]], cells[:, bags[0]], numbers) if bags else table
    )


def _expand(tokens: list[str], width: int, number: int) -> list[str]:
    """A sparse row in full. What it leaves out is "", which stands for Weka's zero."""
    places, values, full = tokens[1:-1:2], tokens[2:-1:2], [""] * width
    if tokens[-1] != "}" or len(places) != len(values) or not all(map(str.isdecimal, places)):
        raise ValueError(f"Line {number}: a sparse row is {{index value, index value, ...}}.")
    for place, value in zip(map(int, places), values, strict=True):
        if place >= width or full[place]:
            raise ValueError(
                f"Line {number}: index {place} is repeated or past the last attribute."
            )
        full[place] = value
    return full


def _column(attribute: Attribute, tokens: np.ndarray, numbers: list[int]) -> pd.Series:
    numeric = attribute.kind in ("numeric", "real", "integer")
    if numeric and (plain := plain_numbers(tokens.tolist(), {"?"}, ".")) is not None:
        return pd.Series(plain, dtype=float)
    codes, distinct = pd.factorize(tokens)
    cells = pd.Series([None if t in ("?", "") else _unquote(t) for t in distinct], dtype=object)
    zero: object
    if attribute.kind == "nominal":
        places = pd.Index(attribute.options, dtype="str").get_indexer(cells)
        column = pd.Series(pd.Categorical.from_codes(places, attribute.options))
        zero, expected = next(iter(attribute.options), None), f"one of {listed(attribute.options)}"
    elif attribute.kind == "date":
        java = attribute.options[0] if attribute.options else "yyyy-MM-dd'T'HH:mm:ss"
        layout = re.sub(r"'(.*?)'|(\w)\2*", lambda m: m[1] or _JAVA_DATE.get(m[0], m[0]), java)
        column = parse_dates(cells, layout, years_ahead=20)
        zero, expected = pd.Timestamp(0, tz=column.dt.tz), f"a date like {java}"
    elif attribute.kind == "string":
        column, zero, expected = cells.astype("str"), "", "text"
    else:
        cells = cells.mask(cells == "NaN")
        readable = pd.to_numeric(cells, errors="coerce").notna()
        column, zero, expected = cells.where(readable).astype(float), 0.0, "a number"
    if len(wrong := np.flatnonzero(column.isna() & cells.notna())):
        raise ValueError(
            f"Line {numbers[(codes == wrong[0]).argmax()]}: {attribute.name!r} is "
            f"{cells[wrong[0]]!r}, and must be {expected}, or ? for a gap."
        )
    return column.mask(distinct == "", zero).take(codes).reset_index(drop=True)


def _unfold(
    table: pd.DataFrame, place: int, bag: Attribute, tokens: np.ndarray, numbers: list[int]
) -> pd.DataFrame:
    """A row for each instance, with its bag's other values. An empty bag keeps a row of gaps."""
    bags = [
        [*_lines("" if token in ("?", "") else _unquote(token), number)]
        or [(number, ["?"] * len(bag.inner))]
        for token, number in zip(tokens, numbers, strict=True)
    ]
    inner = declared_table(bag.inner, [row for rows in bags for row in rows])
    inner = inner.rename(columns={name: f"{bag.name}.{name}" for name in table.columns})
    outer = table.loc[table.index.repeat(list(map(len, bags)))].reset_index(drop=True)
    return pd.concat([outer.iloc[:, :place], inner, outer.iloc[:, place:]], axis=1)
