"""From the text in a column's cells to numbers, dates, yes/no or text."""

import re
from collections.abc import Container, Iterable
from itertools import filterfalse
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from toolkit.tables.checks import check_choice, warn
from toolkit.tables.identifiers import is_id_name
from toolkit.tables.wording import listed

_GAPS = {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A"}
_GAPS_AMONG_NUMBERS = {"na", "n/a", "nan", "null", ".", "-", "–", "—"}


def _number(point: str, thousands: str) -> str:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{thousands} '’\xa0\u202f]\d{{3}})++|\d++)"
    return rf"[-+−]?(?:(?:{whole}(?:[{point}]\d*+)?|[{point}]\d++)(?:[eE][-+]?\d++)?|[iI]nf)"


_NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()))
_DRESSED_NUMBER = re.compile(rf"[<>≤≥=~$€£ ]*(?:{_ANY_NUMBER.pattern})[ %$€£]*")
_TIME = r"(?:[ T,]+\d\d?:\d\d.*)?"
_YEAR_LAST = rf"(\d\d?)[-/.](\d\d?)[-/.](?:\d{{4}}|\d\d){_TIME}"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
_DATE = (
    rf"{_YEAR_LAST}|(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[- ]?{_MONTH}[- ]?\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}}){_TIME}"
)


class Spelling(NamedTuple):
    decimal: str | None
    date_format: str | None


def is_number(cell: str) -> bool:
    return bool(_ANY_NUMBER.fullmatch(cell))


def mostly_numbers(cells: pd.Series) -> bool:
    """Whether most of a column of text is numbers, counting those such as "<0.5"."""
    counts = cells.value_counts()
    dressed = [bool(_DRESSED_NUMBER.fullmatch(str(cell).strip())) for cell in counts.index]
    return counts[dressed].sum() > 0.6 * counts.sum()


def bare_numbers(cells: pd.Series, decimal: str | None) -> tuple[pd.Series, str]:
    """Text as numbers, and what that took: "<0.5" becomes 0.5, and "haemolysed" a gap."""
    codes, distinct = pd.factorize(cells)
    text = pd.Series([str(cell).strip() for cell in distinct], dtype=object, name=cells.name)
    text.index = np.flatnonzero(codes >= 0)[np.unique(codes[codes >= 0], return_index=True)[1]] + 2
    bare = text.str.strip("<>≤≥=~$€£% ").where(text.str.fullmatch(_DRESSED_NUMBER))
    if decimal:
        check_choice("decimal mark", decimal, ".,")
    marks = [mark for mark in decimal or ".," if _all_match(_NUMBER[mark], bare.dropna().tolist())]
    if not marks:
        raise ValueError(f"Column {cells.name!r} mixes decimal marks. Correct it to use one.")
    numbers = np.append(_numbers(bare, marks, ",").to_numpy(float), np.nan)[codes]
    counts, lost = np.bincount(codes[codes >= 0]), bare.isna().to_numpy()
    signed = counts[~lost & (bare != text).to_numpy()].sum()
    story = f"{cells.name} was read as numbers: {signed:,} cell(s) lost a sign such as <"
    story += f", and {counts[lost].sum():,} of other text became gaps."
    return pd.Series(numbers, cells.index, name=cells.name), story


def _all_match(pattern: str, cells: list[str]) -> bool:
    return all(map(re.compile(pattern).fullmatch, cells))


def plain_numbers(cells: list[str], gaps: Container[str], mark: str) -> np.ndarray | None:
    """A column that needs no care, read all at once, or None. Most cells of most files are such."""
    known = list(filterfalse(gaps.__contains__, cells))
    text = ("\0" + "\0".join(known)).encode(errors="replace")
    if text.translate(None, b"\0+-0123456789eE" + mark.encode()) or re.search(rb"\x000\d", text):
        return None
    try:
        dotted = known if mark == "." else text[1:].replace(b",", b".").split(b"\0")
        numbers = np.fromiter(map(float, dotted), float, len(known))
    except ValueError:
        return None
    if not known or abs(numbers).max() >= 1e15:  # perhaps ids, which a float would round
        return None
    if len(known) == len(cells):
        return numbers if any(map(text.__contains__, b".,eE")) else numbers.astype(np.int64)
    filled = np.full(len(cells), np.nan)
    filled[~np.fromiter(map(gaps.__contains__, cells), bool, len(cells))] = numbers
    return filled


def _plain(name: str, cells: list[str], marks: str) -> tuple[np.ndarray | None, list[str]]:
    """The column's numbers, if it has but one reading, and the decimal mark that it shows."""
    first = next(filterfalse(_GAPS.__contains__, cells), "")
    text = "".join(cells) if is_number(first) else ""
    shown = [mark for mark in ".," if mark in text]
    if not text or not set(shown) <= set(marks) or (is_id_name(name) and not text.isdigit()):
        return None, []
    if shown and len(marks) > 1:
        other = re.compile(_NUMBER[marks.replace(shown[0], "")])
        if all(map(other.fullmatch, filterfalse(_GAPS.__contains__, cells))):
            return None, []
    return plain_numbers(cells, _GAPS, (shown or ".")[0]), shown


def typed_columns(
    columns: Iterable[tuple[str, list[str]]], lines: np.ndarray, spelling: Spelling, sep: str
) -> pd.DataFrame:
    """Each distinct cell is read once. A column's spelling must hold for all of its cells."""
    if spelling.decimal:
        check_choice("decimal mark", spelling.decimal, ".,")
    table: dict[str, Any] = {}
    parsed, certain = {}, set[str]()
    for name, column in columns:
        table[name], marks = _plain(name, column, spelling.decimal or ".,")
        if table[name] is None:
            codes, distinct = pd.factorize(np.array(column, dtype=object))
            firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
            texts = list(map(str.strip, distinct))
            known = [c for c in texts if c not in _GAPS and c.lower() not in _GAPS_AMONG_NUMBERS]
            marks = [mark for mark in spelling.decimal or ".," if _all_match(_NUMBER[mark], known)]
            parsed[name] = codes, pd.Series(texts, lines[firsts], object, name), known, marks
        certain.update(marks if len(marks) == 1 else ())
    if sep == "," and certain:
        certain.add(".")  # a quoted "3,4" may be a list, and says little about other columns
    for name in list(parsed):
        codes, cells, known, marks = parsed.pop(name)
        typed = cells if len(known) == len(cells) else cells.where(cells.isin(known))
        codes_like = r"0\d|\d{19}|\d*\D" if is_id_name(name) else r"0\d|\d{19}"
        if marks and not any(map(re.compile(codes_like).match, known)):
            typed = _numbers(typed, marks if len(marks) == 1 else certain, sep)
        elif all(cell.lower() in ("true", "false") for cell in known):
            flags = [cell.lower() == "true" if cell == cell else None for cell in typed.tolist()]
            typed = pd.Series(flags, dtype="boolean" if None in flags else bool)
        elif _all_match(_DATE, known):
            typed = _dates(typed, spelling.date_format)
        else:
            if not marks:
                _warn_of_strays(cells, np.bincount(codes))
            typed = pd.Series([None if c in _GAPS else c for c in cells.tolist()], dtype="str")
        table[name] = typed.array.take(codes)
    return pd.DataFrame(table)


def _numbers(cells: pd.Series, marks: list[str] | set[str], sep: str) -> pd.Series:
    """`marks` are the decimal marks that this column, or else the file, is seen to use."""
    mark = next(iter(marks)) if len(marks) == 1 else "."
    if len(marks) != 1:
        in_doubt = "[.,]" if sep == ";" or marks else ","
        if len(doubtful := cells[cells.str.contains(in_doubt, na=False)]):
            raise ValueError(
                f"In column {cells.name!r}, {doubtful.iloc[0]!r} on line {doubtful.index[0]} could "
                'have a decimal mark or a thousands mark. Pass decimal="." or decimal=",".'
            )
    plain = str.maketrans({**dict.fromkeys(".,'’ \xa0\u202f"), mark: ".", "−": "-"})
    digits = np.array([c.translate(plain) if c == c else "nan" for c in cells], dtype=object)
    try:
        return pd.Series(digits.astype(np.int64))
    except (ValueError, OverflowError):
        numbers = digits.astype(float)
    if all(len(cell) < 16 or not cell.isdigit() for cell in digits):
        return pd.Series(numbers)
    return cells.astype("str")  # long ids, which a float would round


def _dates(cells: pd.Series, date_format: str | None) -> pd.Series:
    known = cells.dropna()
    where = f"In column {cells.name!r}, {known.iloc[0]!r} on line {known.index[0]}"
    if date_format and (dates := parse_dates(cells, date_format, years_ahead=1)).count():
        return _all_read(dates, known, f"a date like {date_format}")
    texts = known.tolist()
    if not all(map(re.compile(r"[^:]*?\d{4}").match, texts)):
        raise ValueError(f'{where} leaves its century open. Pass date_format=, as in "%d/%m/%y".')
    pairs = {found.groups() for found in map(re.compile(_YEAR_LAST).fullmatch, texts) if found}
    parts = np.array(list(pairs), dtype=int).reshape(-1, 2)
    day_first, month_first = map(any, parts.T > 12)
    if day_first == month_first and (parts[:, 0] != parts[:, 1]).any():
        raise ValueError(
            f"{where} could be day or month first, and the other dates do not agree on one. "
            'Pass date_format="%d/%m/%Y" or date_format="%m/%d/%Y".'
        )
    if pairs:  # pandas reads the year first many times faster
        layout = r"\3-\2-\1" if day_first else r"\3-\1-\2"
        cells = cells.str.replace(r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", layout, regex=True)
    zoned = all(map(re.compile(r":\d\d.*(?:Z|[-+]\d\d:?\d\d)$").search, texts))
    dates = pd.to_datetime(cells, format="mixed", errors="coerce", utc=zoned)
    return _all_read(dates, known, "a real date")


def parse_dates(cells: pd.Series, layout: str, years_ahead: int) -> pd.Series:
    """A two-digit year is the latest one that is no more than so many years from now."""
    dates = pd.to_datetime(cells, format=layout, errors="coerce", utc="%z" in layout)
    if "%y" in layout:
        late = dates.dt.year > pd.Timestamp.now().year + years_ahead
        dates = dates.mask(late, dates - pd.DateOffset(years=100))
    return dates


def _all_read(dates: pd.Series, known: pd.Series, expected: str) -> pd.Series:
    if len(wrong := known[dates[known.index].isna()]):
        raise ValueError(
            f"In column {known.name!r}, {wrong.iloc[0]!r} on line {wrong.index[0]} is not "
            f"{expected}. Correct it or leave it empty."
        )
    return dates


def _warn_of_strays(cells: pd.Series, counts: np.ndarray) -> None:
    """Say why a column that is mostly numbers or dates was left as text."""
    texts = cells.tolist()
    known = ~np.fromiter(map(_GAPS.__contains__, texts), bool)

    def matching(pattern: Any) -> np.ndarray:
        return np.fromiter(map(bool, map(re.compile(pattern).fullmatch, texts)), bool)

    for what, near, exact in [("numbers", _DRESSED_NUMBER, _ANY_NUMBER), ("dates", _DATE, _DATE)]:
        if counts[matching(near)].sum() > 0.6 * counts[known].sum():
            strays = cells[known & ~matching(exact)]
            cause = "it mixes decimal marks"
            if len(strays):
                cause = f"it also holds {listed(strays, 4)} (first on line {strays.index[0]})"
            warn(
                f"Column {cells.name!r} is mostly {what} but was read as text: {cause}. "
                "Correct those cells, or it will be treated as categories."
            )
