"""Weka's ARFF format, and C4.5's .names and .data files. Both declare their columns first."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from toolkit.io.dates import parse_dates
from toolkit.io.layout import Row
from toolkit.io.sources import check_shape
from toolkit.io.text_column import TEXT
from toolkit.tables.checks import warn
from toolkit.tables.wording import listed

# A token is quoted text, a comment, a bare word or a brace. Commas and spaces only separate them.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|%.*|[^\x00- ,{}%'"]+|[{}'"]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_JAVA_DATE_FIELDS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d",
    "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f",
    "a": "%p", "EEE": "%a", "Z": "%z", "X": "%z", "XXX": "%z",
}  # fmt: skip
_NUMERIC_KINDS = ("numeric", "real", "integer")
_C45_KINDS = {"continuous": "numeric", "discrete": "string", "ignore": "string", "label": "string"}
_OMITTED = ""  # what a sparse row leaves out: 0, or the first level


@dataclass
class Attribute:
    """A declared column."""

    name: str
    kind: str
    options: list[str]  # the levels, or the date format
    inner: list["Attribute"] = field(default_factory=list)  # those of a relational attribute


def read_arff(text: str) -> pd.DataFrame:
    """Read an ARFF file as Weka does."""
    lines = _tokenise(text)
    first = next(lines, Row(1, [""]))
    if first.values[0].lower() != "@relation":
        raise ValueError(f"Line {first.line}: an ARFF file starts with @relation.")
    attributes = _read_attributes(lines, until="@data")
    most_full_rows = len(text) // (2 * len(attributes))  # Sparse rows are many, but small.
    check_shape(min(text.count("\n"), most_full_rows), len(attributes), bytes_per_value=120)
    rows = list(lines)
    if not rows:
        raise ValueError("The table is empty: there is no row after @data.")
    return _build_table(attributes, rows)


def read_c45(names: str, data: str) -> pd.DataFrame:
    """Read the text of C4.5's two files."""
    attributes = _read_c45_names(names)
    check_shape(data.count("\n"), len(attributes), bytes_per_value=120)
    rows = []
    for number, line in enumerate(_without_c45_comments(data), 1):
        if line.strip():
            without_full_stop = re.sub(r"\.(?<!\\\.)\s*$", "", line)
            values = _split_c45(without_full_stop, ",")
            rows.append(Row(number, [_as_arff_token(value) for value in values]))
    if not rows:
        raise ValueError("The table is empty: the .data file has no rows.")
    return _build_table(attributes, rows)


# ARFF's syntax


def _tokenise(text: str, line_of_bag: int | None = None) -> Iterator[Row]:
    """Yield the tokens of each line that has any. All of a bag's rows are on one line."""
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        number = line_of_bag or number
        is_plain = line.isprintable() and not any(map(line.__contains__, "{}%'\""))
        tokens = line.replace(",", " ").split() if is_plain else _TOKEN.findall(line)
        if tokens and tokens[-1].startswith("%"):
            tokens.pop()
        if "'" in tokens or '"' in tokens:
            raise ValueError(f"Line {number}: a quotation mark is not closed.")
        if tokens:
            yield Row(number, tokens)


def _unquote(token: str) -> str:
    def unescape(escape: re.Match) -> str:
        octal, character = escape.groups()
        return chr(int(octal, 8)) if octal else _ESCAPES.get(character, character)

    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(?:([0-3][0-7]{2}|[0-7]{1,2})|(.))", unescape, token[1:-1])


def _read_attributes(lines: Iterator[Row], until: str) -> list[Attribute]:
    attributes: dict[str, Attribute] = {}
    for number, tokens in lines:
        keyword = tokens[0].lower()
        if keyword == until and attributes:
            return list(attributes.values())
        if keyword != "@attribute" or len(tokens) < 3:
            raise ValueError(
                f"Line {number}: expected @attribute with a name and a type, or {until}."
            )
        name = _unquote(tokens[1])
        kind = tokens[2].lower()
        options = [_unquote(token) for token in tokens[3:]]
        if kind == "{":
            kind = "nominal"
            options = options[:-1]
            if tokens[-1] != "}" or len(set(options)) < len(options):
                raise ValueError(f"Line {number}: {name!r} must list each level once, in braces.")
        elif kind not in (*_NUMERIC_KINDS, "string", "date", "relational"):
            raise ValueError(
                f"Line {number}: {name!r} has the unknown type {tokens[2]!r}. A name with spaces "
                "needs quotes."
            )
        if name in attributes:
            raise ValueError(f"Line {number}: two attributes are named {name!r}.")
        inner = _read_attributes(lines, until="@end") if kind == "relational" else []
        attributes[name] = Attribute(name, kind, options, inner)
    raise ValueError(f"The header has no {until} line.")


def _expand_sparse_row(tokens: list[str], width: int, line: int) -> list[str]:
    indices = tokens[1:-1:2]
    values = tokens[2:-1:2]
    if tokens[-1] != "}" or len(indices) != len(values) or not all(map(str.isdecimal, indices)):
        raise ValueError(f"Line {line}: a sparse row is {{index value, index value, ...}}.")
    row = [_OMITTED] * width
    for index, value in zip(map(int, indices), values, strict=True):
        if index >= width or row[index] != _OMITTED:
            raise ValueError(f"Line {line}: index {index} is repeated or past the last attribute.")
        row[index] = value
    return row


# C4.5's syntax


def _read_c45_names(text: str) -> list[Attribute]:
    """The first entry lists the classes, and each other entry declares an attribute."""
    end_of_entry = r"(?<!\\)\.(?=\s|$)|(?<![,\s])[ \t]*\n"
    entries = re.split(end_of_entry, "\n".join(_without_c45_comments(text)))
    classes, *declarations = [entry for entry in entries if entry.strip()] or [""]
    attributes = {}
    for entry in declarations:
        name, *definition = _split_c45(entry, ":")
        if len(definition) != 1 or name in attributes:
            raise ValueError(
                f"In the .names file, {entry.strip()[:60]!r} should be a new name, a colon, and "
                '"continuous" or the levels. If that file is only a description, move it away.'
            )
        levels = _split_c45(re.split(r"(?<!\\):", entry)[1], ",")
        keyword = re.sub(r" \d+$", "", definition[0])  # as in "discrete 20"
        kind = _C45_KINDS.get(keyword, "nominal")
        attributes[name] = Attribute(name, kind, list(dict.fromkeys(levels)))

    levels = list(dict.fromkeys(_split_c45(classes, ",")))
    names_an_attribute = len(levels) == 1 and levels[0] in attributes  # as C5.0 allows
    if not names_an_attribute:
        name = "class_" if "class" in attributes else "class"
        attributes[name] = Attribute(name, "nominal", levels)
    return list(attributes.values())


def _without_c45_comments(text: str) -> Iterator[str]:
    return (re.sub(r"\|(?<!\\\|).*", "", line) for line in text.splitlines())


def _split_c45(text: str, sep: str) -> list[str]:
    """Split at each separator that no backslash escapes, and tidy the spaces."""
    if "\\" not in text:
        return list(map(str.strip, " ".join(text.split()).split(sep)))
    values = re.split(rf"(?<!\\){sep}", text)
    return [re.sub(r"\\(.)", r"\1", " ".join(value.split())) for value in values]


def _as_arff_token(value: str) -> str:
    if value and value[0] in "{}'\"":
        return "'" + value.replace("\\", "\\\\") + "'"
    return value or "?"


# From tokens to a table


def _build_table(attributes: list[Attribute], rows: list[Row]) -> pd.DataFrame:
    width = len(attributes)
    check_shape(len(rows), width, bytes_per_value=24)
    grid = np.empty((len(rows), width), dtype=object)
    weights = np.full(len(rows), "1", dtype=object)
    for index, (line, tokens) in enumerate(rows):
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            weights[index] = tokens[-2]
            tokens = tokens[:-3]
        if tokens[0] == "{":
            tokens = _expand_sparse_row(tokens, width, line)
        if len(tokens) != width:
            raise ValueError(
                f"Line {line} has {len(tokens)} values for {width} attributes. Write ? for a "
                "missing value, and put quotes around a value with a space or a comma."
            )
        grid[index] = tokens

    lines = [row.line for row in rows]
    columns = {
        attribute.name: _convert(attribute, tokens, lines)
        for attribute, tokens in zip(attributes, grid.T, strict=True)
        if not attribute.inner
    }
    table = pd.DataFrame(columns, index=range(len(rows)))
    if (weights != "1").any():
        weight = Attribute("instance_weight", "numeric", [])
        table.insert(table.shape[1], weight.name, _convert(weight, weights, lines))
        warn("The rows' weights are in the column 'instance_weight'. It is not a predictor.")

    bags = [index for index, attribute in enumerate(attributes) if attribute.inner]
    if len(bags) > 1:
        raise ValueError("It has several relational attributes, and a table can unfold only one.")
    if bags:
        return _unfold_bags(table, bags[0], attributes[bags[0]], grid[:, bags[0]], lines)
    return table


def _convert(attribute: Attribute, tokens: np.ndarray, lines: list[int]) -> pd.Series:
    """Convert a column's tokens to the declared type, reading each distinct token once."""
    if attribute.kind in _NUMERIC_KINDS:
        try:
            numbers = pa.array(tokens, TEXT, mask=tokens == "?").cast(pa.float64())
            return pd.Series(numbers.to_numpy(zero_copy_only=False), copy=True)
        except pa.ArrowInvalid:
            pass  # Some are quoted, omitted or wrong.

    codes, distinct = pd.factorize(tokens)
    unquoted = [None if token in ("?", _OMITTED) else _unquote(token) for token in distinct]
    text = pd.Series(unquoted, dtype=object)
    default: object
    if attribute.kind == "nominal":
        level_codes = pd.Index(attribute.options, dtype="str").get_indexer(text)
        values = pd.Series(pd.Categorical.from_codes(level_codes, attribute.options))
        default = next(iter(attribute.options), None)
        expected = f"one of {listed(attribute.options)}"
    elif attribute.kind == "date":
        java_format = attribute.options[0] if attribute.options else "yyyy-MM-dd'T'HH:mm:ss"
        values = parse_dates(text, _strptime_format(java_format), years_ahead=20)
        default = pd.Timestamp(0, tz=values.dt.tz)
        expected = f"a date like {java_format}"
    elif attribute.kind == "string":
        values = text.astype("str")
        default = ""
        expected = "text"
    else:
        text = text.mask(text == "NaN")
        values = text.where(pd.to_numeric(text, errors="coerce").notna()).astype(float)
        default = 0.0
        expected = "a number"

    wrong = np.flatnonzero(values.isna() & text.notna())
    if len(wrong):
        raise ValueError(
            f"Line {lines[np.argmax(codes == wrong[0])]}: {attribute.name!r} is "
            f"{text[wrong[0]]!r}, and must be {expected}, or ? for a missing value."
        )
    return values.mask(distinct == _OMITTED, default).take(codes).reset_index(drop=True)


def _strptime_format(java_format: str) -> str:
    def translate(found: re.Match) -> str:
        literal = found[1]
        return literal or _JAVA_DATE_FIELDS.get(found[0], found[0])

    return re.sub(r"'(.*?)'|(\w)\2*", translate, java_format)


def _unfold_bags(
    table: pd.DataFrame, position: int, bag: Attribute, tokens: np.ndarray, lines: list[int]
) -> pd.DataFrame:
    """Give each instance a row, with its bag's other values. An empty bag keeps one row."""
    instances = []
    bag_sizes = []
    for token, line in zip(tokens, lines, strict=True):
        text = "" if token in ("?", _OMITTED) else _unquote(token)
        rows = list(_tokenise(text, line)) or [Row(line, ["?"] * len(bag.inner))]
        instances += rows
        bag_sizes.append(len(rows))
    inner = _build_table(bag.inner, instances)
    inner = inner.rename(columns={name: f"{bag.name}.{name}" for name in table.columns})
    outer = table.loc[table.index.repeat(bag_sizes)].reset_index(drop=True)
    return pd.concat([outer.iloc[:, :position], inner, outer.iloc[:, position:]], axis=1)
