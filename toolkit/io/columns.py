"""From columns of text to numbers, booleans, dates or tidy text.

Every check runs on a column's distinct values, so a long file costs little more than a short one.
The patterns keep to the syntax that Python and pyarrow's RE2 share.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Set
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import filterfalse
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from toolkit.io.sources import ReadOptions
from toolkit.runtime.parallel import in_chunks, limit_threads, n_threads
from toolkit.tables.checks import SettingError, check_choice, warn
from toolkit.tables.identifiers import is_id_name
from toolkit.tables.wording import counted, listed

TEXT = pa.large_string()
_NO_CODE = pa.scalar(-1, pa.int32())
_STRINGS = pd.StringDtype(na_value=np.nan)
Array: TypeAlias = np.ndarray | pd.api.extensions.ExtensionArray

MISSING = r"|\?|NA|N/A|n/a|NaN|nan|NULL|null|#N/A|#NULL!|#NV|#N/D"
MISSING_AMONG_NUMBERS = rf"{MISSING}|(?i:na|n/a|nan|null)|\.|[-–—]+"
_USUAL_MARKERS = ["NA", "N/A", "NULL", "?", ".", "-"]
_FORMULA_ERROR = r"#[¡¿]?(?:DIV/0|VAL\w*|WERT|REF|BEZUG|NUM|ZAHL|NOMBRE|NAME|NOM|SPILL|CALC)[!?]"


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{thousands} '’\xa0{chr(0x202F)}]\d{{3}})+|\d+)"
    return rf"[-+−]?(?:(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?|[iI]nf)"


_NUMBER_WITH = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
NUMBER = f"(?:{'|'.join(_NUMBER_WITH.values())})"
_PERCENTAGE = rf"{NUMBER}[ \xa0{chr(0x202F)}]?%"
_SIGNS = "<>≤≥=~$€£% \xa0\u202f"
NUMBER_WITH_SIGNS = rf"[<>≤≥=~$€£ ]*{NUMBER}[ \xa0{chr(0x202F)}%$€£]*"
_EITHER_MARK = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"  # 1.020 is either 1.02 or 1020

_ICD9 = r"\d{3}(?:\.\d\d?)?"
_CODE_NAME = re.compile(
    r"(?i)icd|code[\W_]*\d*$|(^|primary|main|principal|secondary)[\W_]*(diag[a-z]*|dx)[\W_]*\d*$"
)
_LABORATORY_TEST = (
    r"(?i:K|CL|CA|MG|CR|CREAT?|GLUC?|BUN|UREA|T?CO2|HCO3|HG?B|HCT|WBC|PLT|CRP|ALT|AST|ALB|T?BILI?"
    r"|LACT?|INR|PHOS|TSH)"
)

YEAR_LAST = r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    rf"|\d\d?[- /]?{_MONTH}[- /]?\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
)
DATE = rf"(?P<day>{_DAY})(?:[ T,:]+(?P<time>\d\d?:\d\d.*))?"
_WITH_OFFSET = r".*:\d\d.*(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)"


@lru_cache
def _matcher(pattern: str) -> Callable[[str], object]:
    """`re` has a cache too, but a wide file would spend a tenth of its time looking in it."""
    return re.compile(pattern, re.ASCII).fullmatch


def matches(values: pa.Array, pattern: str) -> np.ndarray:
    """Tell which values match the pattern from start to end."""
    if len(values) <= 100:  # pyarrow compiles the pattern at every call, and Python remembers it.
        fullmatch = _matcher(pattern)
        return np.array([bool(fullmatch(value)) for value in values.to_pylist()], dtype=bool)
    found = pc.match_substring_regex(values, f"^(?:{pattern})$")
    return found.to_numpy(zero_copy_only=False)


def leading_bytes(text: pa.ChunkedArray, n: int) -> np.ndarray:
    """Give the first n bytes of each value, as n × rows, with 0 beyond a value's end.

    They rule out most values several times faster than a comparison of text does.
    """
    result = np.zeros((n, len(text)), np.uint8)
    end = 0
    for chunk in text.chunks:
        end += len(chunk)
        _, offsets, characters = chunk.buffers()
        if characters:
            offsets = np.frombuffer(offsets, np.int64, len(chunk) + 1, offset=8 * chunk.offset)
            starts, lengths = offsets[:-1], offsets[1:] - offsets[:-1]
            for position in range(n):
                found = np.frombuffer(characters, np.uint8).take(starts + position, mode="clip")
                result[position, end - len(chunk) : end] = found * (lengths > position)
    return result


def _all_match(values: pa.Array, pattern: str) -> bool:
    """Most columns fail at their first value, which saves looking at the others."""
    return bool(re.fullmatch(pattern, values[0].as_py()) and matches(values, pattern).all())


@dataclass(frozen=True)
class Column:
    """A column of text, stored as its distinct values and each row's index into them."""

    name: str
    values: pa.Array
    codes: np.ndarray  # -1 for a missing value
    lines: np.ndarray  # each row's line in the file
    unchanged: pa.ChunkedArray | None = None  # the rows as they were read, until a value changes

    @classmethod
    def encode(cls, name: str, text: pa.ChunkedArray, lines: np.ndarray) -> "Column":
        encoded = text.dictionary_encode().combine_chunks()
        values = pc.utf8_trim_whitespace(encoded.dictionary)
        codes = pc.coalesce(encoded.indices, _NO_CODE).to_numpy()
        return cls(name, values, codes, lines, text if values.equals(encoded.dictionary) else None)

    def with_values(self, values: pa.Array) -> "Column":
        return Column(self.name, values, self.codes, self.lines)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def without(self, missing: np.ndarray) -> "Column":
        """Make the chosen values missing."""
        if not missing.any():
            return self
        new_codes = np.where(missing, -1, np.cumsum(~missing) - 1)
        codes = np.append(new_codes, -1).astype(np.int32).take(self.codes)
        return Column(self.name, self.values.filter(~missing), codes, self.lines)

    def first_line(self, chosen: np.ndarray) -> int:
        return self.lines[np.argmax(self.codes == np.argmax(chosen))]

    def locate(self, chosen: np.ndarray) -> str:
        """Name the first of the chosen values, as the start of a message."""
        value = self.values[np.argmax(chosen)].as_py()
        return f"In column {self.name!r}, {value!r} on line {self.first_line(chosen)}"

    def expand(self, converted: Array) -> Array:
        """Turn a result for each distinct value into a result for each row."""
        return pd.api.extensions.take(converted, self.codes, allow_fill=True)

    def as_text(self) -> Array:
        rows = self.unchanged or self.values.take(pa.array(self.codes, mask=self.codes < 0))
        return pd.arrays.ArrowStringArray(rows, dtype=_STRINGS)


class Plain(NamedTuple):
    """A column that was converted at once, and the decimal marks that it showed."""

    rows: np.ndarray
    marks: Set[str] = frozenset()


def convert_columns(
    texts: dict[str, pa.ChunkedArray],
    lines: np.ndarray,
    options: ReadOptions,
    stored_numbers: Set[float] = frozenset(),
) -> pd.DataFrame:
    """Give each column of text its type.

    `stored_numbers` are the values that a spreadsheet stored as numbers, so that their point is
    certainly a decimal point.
    """
    names = list(texts)

    def scan(start: int, stop: int) -> list[Plain | Column]:
        return [_scan(name, texts[name], lines, options) for name in names[start:stop]]

    # A short column's time is mostly Python's, in which threads would only wait for each other.
    with limit_threads(1 if len(lines) < 10_000 else n_threads()):
        chunks = in_chunks("Reading", scan, len(names), cost=20 * len(lines) + 1e5)
    scanned = dict(zip(names, (column for chunk in chunks for column in chunk), strict=True))

    table: dict[str, Array] = {}
    numeric = []
    marks_in_file: set[str] = set()
    for name, column in scanned.items():
        if isinstance(column, Plain):
            table[name] = column.rows
            marks_in_file |= column.marks
            continue
        if name in options.text_columns:
            table[name] = column.as_text()
            continue
        column = _without_formula_errors(column)
        known = _with_ascii_digits(column.without(matches(column.values, MISSING_AMONG_NUMBERS)))
        if not len(known.values) and not matches(column.values, "Na").any():
            table[name] = np.full(len(lines), np.nan)
        elif not len(known.values):
            table[name] = _tidy_text(column)
        elif _all_match(known.values, NUMBER) or _are_percentages(known):
            known = known.with_values(pc.utf8_rtrim(known.values, _SIGNS))
            marks_in_file |= _decimal_marks(known.values)
            numeric.append(known)
        elif _all_match(known.values, "(?i:true|false)"):
            flags = pd.array(matches(known.values, "(?i:true)"), dtype="boolean")
            table[name] = known.expand(flags if known.codes.min() < 0 else flags.to_numpy(bool))
        elif _all_match(known.values, DATE):
            table[name] = known.expand(_read_dates(known, options.date_format).array)
        else:
            _warn_of_stray_text(known)
            table[name] = _tidy_text(column)

    # Numbers come last, since the other columns may show which decimal mark the file uses.
    for column in numeric:
        if _are_identifiers(column):
            table[column.name] = column.as_text()
        else:
            numbers = _read_numbers(column, options, marks_in_file, stored_numbers)
            table[column.name] = column.expand(numbers)
    # pandas warns when a column is added to over 100 separate arrays, so a wide table is joined.
    return pd.DataFrame({name: table[name] for name in names}, copy=len(names) > 80)


def _scan(
    name: str, text: pa.ChunkedArray, lines: np.ndarray, options: ReadOptions
) -> Plain | Column:
    """Make the one pass over all rows, which converts them or else finds the distinct values."""
    markers = options.missing_markers(name)
    if name not in options.text_columns:
        plain = _cast_plain(text, markers)
        may_be_codes = is_id_name(name) or _CODE_NAME.search(name)
        if plain and not (may_be_codes and plain.marks):
            return plain
    column = Column.encode(name, text, lines)
    return column.without(matches(column.values, "|".join(["", *map(re.escape, markers)])))


def _cast_plain(text: pa.ChunkedArray, markers: list[str]) -> Plain | None:
    """Cast numbers or times that have only one reading, since they may all be distinct."""
    start = [value for value in text[:20].to_numpy() if value and value not in markers]
    sample = list(filterfalse(_matcher(MISSING_AMONG_NUMBERS), start))
    if not sample or not all(map(_matcher(r"(?s)-?\d.*"), sample)):
        return None
    marks = {mark for mark in ".," if any(_shows_decimal_mark(value, mark) for value in sample)}
    are_dates = re.match(r"\d{4}-\d\d-\d\d", sample[0])
    if are_dates:
        target = pa.timestamp("us")
    elif marks:
        target = pa.float64()
    elif all(value.lstrip("-").isdigit() for value in sample):
        target = pa.int64()
    else:
        return None

    rows = None if markers or marks == {","} or sample != start else _cast(text, target)
    if rows is None:
        text = pc.if_else(pc.is_in(text, pa.array([*_USUAL_MARKERS, *markers], TEXT)), None, text)
        if marks == {","} and not pc.any(pc.match_substring(text, ".")).as_py():
            text = pc.replace_substring(text, ",", ".")
        rows = _cast(text, target)
    if rows is None:
        return None
    if are_dates:
        return Plain(rows)

    # Leading zeros and very long numbers may be ids.
    first, second = leading_bytes(text, 2)
    if ((first == ord("0")) & (second >= ord("0"))).any():
        return None
    if np.fmax.reduce(rows) >= 1e15 or np.fmin.reduce(rows) <= -1e15:
        return None
    return Plain(rows, marks)


def _cast(text: pa.ChunkedArray, target: pa.DataType) -> np.ndarray | None:
    try:
        if len(text) > 1000:
            text[:20].cast(target)  # A cast is slow to fail, so try a few values first.
        return np.require(text.cast(target).to_numpy(), requirements="W")
    except pa.ArrowInvalid:
        return None


def _shows_decimal_mark(value: str, mark: str) -> bool:
    return mark in value[:-1] and not _matcher(f"{_EITHER_MARK}|{_ICD9}")(value)


def _without_formula_errors(column: Column) -> Column:
    errors = matches(column.values, _FORMULA_ERROR)
    if errors.any():
        warn(
            f"{column.locate(errors)} is a formula error. It was read as a missing value, as were "
            "any others in the column."
        )
    return column.without(errors)


# Numbers


def _with_ascii_digits(column: Column) -> Column:
    """Japanese and Chinese keyboards type digits in full width."""
    is_wide = matches(column.values, r"[-.,/\d－．，／]*[０-９][-.,/\d－．，／０-９]*")
    if not is_wide.any():
        return column
    normalised = pc.utf8_normalize(column.values, "NFKC")
    return column.with_values(pc.if_else(is_wide, normalised, column.values))


def _are_percentages(column: Column) -> bool:
    """A few may lack the sign, unless they could be proportions: 0.55 beside 55%."""
    if not _all_match(column.values, f"{_PERCENTAGE}|{NUMBER}"):
        return False
    return not matches(column.values, r"0?[.,]\d+").any()


def _are_identifiers(column: Column) -> bool:
    """Tell whether reading these digits as numbers would change or merge ids or codes."""
    values = column.values
    all_whole = matches(values, r"-?\d+").all()
    if matches(values, r"0\d.*|-?\d{19,}").any() or (is_id_name(column.name) and not all_whole):
        return True
    needs_floats = column.codes.min() < 0 or not all_whole
    if needs_floats and matches(values, r"\d{16,}").any():
        return True

    # Diagnosis codes: 250, 250.0 and 250.00 are three diagnoses.
    named_as_code = _CODE_NAME.search(column.name)
    shaped_as_icd9 = _all_match(values, _ICD9)
    if all_whole or not (named_as_code or shaped_as_icd9):
        return False
    spellings = pd.Series(values.unique().to_pylist())
    shortest = spellings.str.replace(r"\.0*$|(\.\d*[1-9])0+$", r"\1", regex=True)
    merged = spellings[shortest.duplicated(keep=False)]
    if named_as_code:
        return shaped_as_icd9 or len(merged) > 0
    if len(merged):
        are_codes = merged.str.contains(r"\.\d\d").any()
        if are_codes:
            advice = "They were kept as text, like diagnosis codes. If they are measurements, use "
            advice += f"studies.prepare(..., numbers=[{column.name!r}])."
        else:
            advice = f"If they are different codes, pass text_columns=[{column.name!r}]."
        warn(
            f"Column {column.name!r} writes one number in several ways: {listed(merged)}. {advice}"
        )
        return are_codes
    return False


def _decimal_marks(values: pa.Array) -> set[str]:
    """Find the marks that some value shows to be decimal marks."""
    marks = set()
    if not matches(values, _NUMBER_WITH[","]).all():
        marks.add(".")
    if not matches(values, _NUMBER_WITH["."]).all():
        marks.add(",")
    return marks


def _read_numbers(
    column: Column,
    options: ReadOptions,
    marks_in_file: Set[str] = frozenset(),
    stored_numbers: Set[float] = frozenset(),
) -> np.ndarray:
    """Read each value by its own decimal mark. Only those like 1.020 depend on the others."""
    values = column.values
    has_decimal_comma = ~matches(values, _NUMBER_WITH["."])
    ambiguous = matches(values, _EITHER_MARK)
    if stored_numbers and ambiguous.any():
        candidates = values.filter(ambiguous).to_pylist()
        numbers = [float(text.replace(",", ".").replace("−", "-")) for text in candidates]
        stored = {repr(number) for number in numbers if number in stored_numbers}
        ambiguous[ambiguous.copy()] = [text not in stored for text in candidates]
    for mark in ".,":
        chosen = ambiguous & matches(values, f".*[{mark}].*")
        if chosen.any():
            is_decimal = _is_decimal_mark(mark, column, chosen, options, marks_in_file)
            has_decimal_comma[chosen] = is_decimal if mark == "," else not is_decimal

    with_point = pc.replace_substring(pc.replace_substring(values, ".", ""), ",", ".")
    digits = pc.if_else(has_decimal_comma, with_point, pc.replace_substring(values, ",", ""))
    digits = pc.replace_substring_regex(digits, "[+ '’\xa0\u202f]", "")
    digits = pc.replace_substring(digits, "−", "-")
    whole = _all_match(digits, r"-?\d{1,18}")
    return digits.cast(pa.int64() if whole else pa.float64()).to_numpy()


def _is_decimal_mark(
    mark: str, column: Column, chosen: np.ndarray, options: ReadOptions, marks_in_file: Set[str]
) -> bool:
    """Decide whether the mark in values like 1.020 is a decimal or a thousands mark, or refuse."""
    marks_in_column = _decimal_marks(column.values)
    if marks_in_column == {mark}:
        return True
    if options.decimal:
        return mark == options.decimal
    if matches(column.values, rf".*[{mark}]\d{{3}}[.,].*").any():  # as in 1.234,5 or 1.234.567
        return False

    marks = marks_in_column | marks_in_file
    if mark == ".":
        point_is_usual = marks == {"."} or (not marks and options.sep != ";")
        if point_is_usual and not _look_like_thousands(column.values, chosen):
            return True
    elif options.sep == ",":  # where a quoted "3,4" may be a list, and shows nothing
        if marks == {"."}:
            return False
    elif marks == {","} and not _look_like_thousands(column.values, chosen):
        return True
    raise SettingError(
        f"{column.locate(chosen)} could have a decimal mark or a thousands mark. Pass "
        'decimal="." or decimal=",".',
        settings=["decimal"],
        answers=[".", ","],
    )


def _look_like_thousands(values: pa.Array, chosen: np.ndarray) -> bool:
    """A program that writes 215.000 for 215 would not write 950 beside it, but 950.000."""
    if not matches(values, r"-?[1-9]\d{0,2}").any():
        return False
    return bool(matches(values, r"-?\d{3}").any() or matches(values.filter(chosen), ".*0").any())


def mostly_numbers(text: pd.Series) -> bool:
    """Tell whether most of a column of text is numbers, counting those such as "<0.5"."""
    column = _column_of(text)
    return column.counts[matches(column.values, NUMBER_WITH_SIGNS)].sum() > 0.6 * text.count()


def bare_numbers(text: pd.Series, decimal: str | None) -> tuple[pd.Series, str]:
    """Read text as numbers, and describe what was lost: "<0.5" is 0.5, and a word is missing."""
    if decimal:
        check_choice("decimal mark", decimal, ".,")
    column = _column_of(text)
    column = column.without(~matches(column.values, NUMBER_WITH_SIGNS))
    n_signs = column.counts[~matches(column.values, NUMBER)].sum()
    n_words = text.count() - column.counts.sum()
    numbers = pd.Series(np.nan, text.index, name=text.name)
    if len(column.values):
        column = column.with_values(pc.utf8_trim(column.values, _SIGNS))
        numbers[:] = column.expand(_read_numbers(column, ReadOptions(decimal=decimal, sep=",")))
    description = (
        f"{text.name} was read as numbers: {counted(n_signs, 'value')} lost a sign such as <, and "
        f"{n_words:,} of other text became missing."
    )
    return numbers, description


def _column_of(text: pd.Series) -> Column:
    codes, distinct = pd.factorize(text)
    values = pa.array([str(value).strip() for value in distinct], TEXT)
    return Column(str(text.name), values, codes, lines=np.arange(len(text)) + 2)


# Dates


def _read_dates(column: Column, date_format: str | None) -> pd.Series:
    """Read dates with or without a time. Times with an offset are converted to UTC."""
    has_offset = matches(column.values, _WITH_OFFSET)
    if has_offset.any() and not has_offset.all():
        raise ValueError(
            f"{column.locate(~has_offset)} has no time zone, and other values have one. Add it, or "
            f"pass text_columns=[{column.name!r}]."
        )
    zone = "UTC" if has_offset.any() else None
    if not date_format:
        try:
            return column.values.cast(pa.timestamp("us", zone)).to_pandas()
        except pa.ArrowInvalid:
            pass  # They are not all in the ISO format.

    # Days and times of day repeat far more than their combinations do.
    parts = pc.extract_regex(column.values, f"^{DATE}$")
    day_codes, days = pd.factorize(parts.field("day").to_pandas())
    time_codes, times = pd.factorize(parts.field("time").to_pandas())
    days = _read_days(pd.Series(days), day_codes, column, date_format)
    on_any_day = pd.to_datetime("2000-01-01 " + times, format="mixed", errors="coerce", utc=True)
    since_midnight = on_any_day - pd.Timestamp("2000-01-01", tz="UTC")
    since_midnight = since_midnight.as_unit("us")  # Nanoseconds would overflow after 2262.
    dates = pd.Series(days.to_numpy()[day_codes] + since_midnight.to_numpy()[time_codes])
    if dates.hasnans:
        expected = f"a date like {date_format}" if date_format else "a real date"
        raise ValueError(
            f"{column.locate(dates.isna().to_numpy())} is not {expected}. Correct it or leave it "
            "empty."
        )
    return dates.dt.as_unit("us").dt.tz_localize(zone)


def _read_days(
    days: pd.Series, day_codes: np.ndarray, column: Column, date_format: str | None
) -> pd.Series:
    """Read the part before the time, with one order of day and month for the whole column."""
    if date_format:
        day_format = re.sub(r"[ T,:]*%[HIXTR].*", "", date_format)
        # The format gives the order. Whether a file has dots, dashes or slashes does not matter.
        slashed = days.str.replace(r"[-.]", "/", regex=True)
        dates = parse_dates(slashed, re.sub(r"[-.]", "/", day_format), years_ahead=1)
        if dates.notna().any():
            return dates.fillna(pd.to_datetime(days, format="%Y-%m-%d", errors="coerce"))

    has_century = days.str.contains(r"\d{4}").to_numpy()
    if not has_century.all():
        raise SettingError(
            f"{column.locate(~has_century[day_codes])} leaves its century open. Pass "
            'date_format=, as in "%d/%m/%y".',
            settings=["date_format"],
            answers=_formats_like(days[~has_century], "%d %m %y", "%m %d %y", "%y %m %d"),
        )
    parts = days.str.extract(f"^{YEAR_LAST}$").astype(float)
    day_first = (parts[0] > 12).any()
    month_first = (parts[1] > 12).any()
    order_matters = ((parts[0] - parts[1]).abs() > 0).to_numpy()
    if day_first == month_first and order_matters.any():
        raise SettingError(
            f"{column.locate(order_matters[day_codes])} could be day or month first, and the other "
            'dates of its column do not agree on one. Pass date_format="%d/%m/%Y" or '
            'date_format="%m/%d/%Y".',
            settings=["date_format"],
            answers=_formats_like(days[order_matters], "%d %m %Y", "%m %d %Y"),
        )
    year_first = r"\3-\2-\1" if day_first else r"\3-\1-\2"
    days = days.str.replace(f"^{YEAR_LAST}$", year_first, regex=True)
    return pd.to_datetime(days, format="mixed", errors="coerce")


def _formats_like(days: pd.Series, *orders: str) -> list[str]:
    """Write each order of day, month and year with the separator that these dates have."""
    separator = re.search(r"[./-]", days.iloc[0])
    return [order.replace(" ", separator[0] if separator else " ") for order in orders]


def parse_dates(text: pd.Series, date_format: str, years_ahead: int) -> pd.Series:
    """Read dates in one format. A two-digit year is at most `years_ahead` years from now."""
    dates = pd.to_datetime(text, format=date_format, errors="coerce", utc="%z" in date_format)
    if "%y" in date_format:
        too_late = dates.dt.year > pd.Timestamp.now().year + years_ahead
        dates = dates.mask(too_late, dates - pd.DateOffset(years=100))
    return dates


# Text


def _warn_of_stray_text(column: Column) -> None:
    """Say why a column that is mostly numbers or dates was left as text."""
    for kind, similar, exact in [("numbers", NUMBER_WITH_SIGNS, NUMBER), ("dates", DATE, DATE)]:
        is_similar = matches(column.values, similar)
        if is_similar.any() and column.counts[is_similar].sum() > 0.6 * column.counts.sum():
            strays = ~matches(column.values, exact)
            warn(
                f"Column {column.name!r} is mostly {kind} but was read as text: it also holds "
                f"{listed(column.values.filter(strays).to_pylist(), 4)} (first on line "
                f"{column.first_line(strays)}). Correct those values or list them in na_values=, "
                "or the column will be treated as categories.",
                settings=["numbers"] if kind == "numbers" else [],
                column=column.name,
            )


def _tidy_text(column: Column) -> Array:
    """Find the missing values, and give each level one spelling."""
    missing = matches(column.values, MISSING)
    is_na = matches(column.values, "NA")
    if is_na.any() and _na_is_a_level(column.name, column.values.filter(~missing)):
        missing &= ~is_na
    column = column.without(missing)

    merged = []
    kept_apart = []
    for spellings in spelling_variants(column.values):
        if not is_id_name(column.name) and _mean_the_same(spellings, column.values):
            merged.append(spellings)
        else:
            kept_apart.append(spellings)
    warn_of_variants(column.name, kept_apart)
    if merged:
        levels = column.values.to_pylist()
        counts = pd.Series(column.counts).groupby(levels).sum().to_dict()
        commonest = {
            level: max(group, key=counts.__getitem__) for group in merged for level in group
        }
        column = column.with_values(pa.array([commonest.get(each, each) for each in levels], TEXT))
        warn(
            f"Levels that differ only by case or spaces were merged: {listed(commonest)} in "
            f"{column.name!r}. To keep them apart, pass text_columns=[{column.name!r}]."
        )
    return column.as_text()


def _na_is_a_level(name: str, others: pa.Array) -> bool:
    """Among laboratory tests, NA is sodium. Among other short codes, it is in doubt."""
    n_tests = matches(others, _LABORATORY_TEST).sum()
    named_as_tests = re.search("(?i)test|analyt|lab|param|item|assay", name)
    if n_tests > len(others) / 2 or n_tests >= 3 or (n_tests and named_as_tests):
        return True
    is_answer = matches(others, "YES|NO|POS|NEG|MALE|LOW|HIGH|LEFT|I+")
    if len(others) >= 2 and matches(others, "[A-Z][A-Z0-9]{1,3}").all() and not is_answer.any():
        warn(
            f"'NA' in {name!r} was read as a missing value. If it is a code like "
            f"{listed(others[:3].to_pylist())}, pass text_columns=[{name!r}]."
        )
    return False


def spelling_variants(levels: pa.Array) -> list[list[str]]:
    """Group the levels that differ only by case or spaces."""
    keys = pc.replace_substring(pc.utf8_lower(levels), " ", "")
    if len(keys.unique()) == len(keys):
        return []
    groups = defaultdict(set)
    for key, level in zip(keys.to_pylist(), levels.to_pylist(), strict=True):
        groups[key].add(level)
    return [sorted(group) for group in groups.values() if len(group) > 1]


def _mean_the_same(spellings: list[str], levels: pa.Array) -> bool:
    """Case is an accident of typing in Yes and YES, but carries meaning in AA, Aa and aa."""
    if len({" ".join(spelling.lower().split()) for spelling in spellings}) > 1:
        return False
    if len(spellings[0]) == 1:  # M and m beside F are a sex, but A and a may be alleles
        letters = set(pc.utf8_lower(levels.filter(matches(levels, "."))).to_pylist())
        pairs = ["yn", "jn", "sn", "on", "tf", "mf", "mw", "hf", "hm", "lr", "bm", "pn"]
        return any(letters <= set(pair) for pair in pairs)
    is_genotype = re.fullmatch(r"(?i)(([a-z])[/|]?\2 ?)+|c+d+e+", spellings[0])
    is_unit = any(re.match(r"m[A-Z][A-Zq]?(/|$)", spelling) for spelling in spellings)  # mIU, MIU
    return not is_genotype and not is_unit


def warn_of_variants(name: str, groups: list[list[str]]) -> None:
    """Point out levels that were kept apart, although they may be one."""
    if groups:
        spellings = [spelling for group in groups for spelling in group]
        warn(
            f"Levels that differ only by case or spaces were kept apart: {listed(spellings)} in "
            f"{name!r}. If they are one level, spell them alike."
        )


def mask_missing(table: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    """Apply `na_values` to columns that have their types, so that -1 also matches -1.0."""
    for name, column in table.items():
        markers = pd.Series(options.missing_markers(name), dtype="str")
        if markers.empty:
            continue
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = column.cat.categories
            table[name] = column.cat.remove_categories(levels[levels.astype("str").isin(markers)])
        elif column.dtype.kind in "iuf":
            table[name] = column.mask(column.isin(pd.to_numeric(markers, errors="coerce")))
        else:
            table[name] = column.mask(column.astype("str").isin(markers))
    return table
