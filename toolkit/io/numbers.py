"""Reading numbers with either decimal mark, and telling them from ids and diagnosis codes."""

import re
from collections.abc import Set

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from toolkit.io.sources import ReadOptions
from toolkit.io.text_column import TEXT, Column, all_match, matcher, matches
from toolkit.tables.checks import SettingError, check_choice, warn
from toolkit.tables.identifiers import is_id_name
from toolkit.tables.wording import counted, listed


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{thousands} '’\xa0{chr(0x202F)}]\d{{3}})+|\d+)"
    return rf"[-+−]?(?:(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?|[iI]nf)"


_NUMBER_WITH = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
NUMBER = f"(?:{'|'.join(_NUMBER_WITH.values())})"
_PERCENTAGE = rf"{NUMBER}[ \xa0{chr(0x202F)}]?%"
SIGNS = "<>≤≥=~$€£% \xa0\u202f"
NUMBER_WITH_SIGNS = rf"[<>≤≥=~$€£ ]*{NUMBER}[ \xa0{chr(0x202F)}%$€£]*"
_EITHER_MARK = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"  # 1.020 is either 1.02 or 1020

_ICD9 = r"\d{3}(?:\.\d\d?)?"
CODE_NAME = re.compile(
    r"(?i)icd|code[\W_]*\d*$|(^|primary|main|principal|secondary)[\W_]*(diag[a-z]*|dx)[\W_]*\d*$"
)


def with_ascii_digits(column: Column) -> Column:
    """Japanese and Chinese keyboards type digits in full width."""
    is_wide = matches(column.values, r"[-.,/\d－．，／]*[０-９][-.,/\d－．，／０-９]*")
    if not is_wide.any():
        return column
    normalised = pc.utf8_normalize(column.values, "NFKC")
    return column.with_values(pc.if_else(is_wide, normalised, column.values))


def are_percentages(column: Column) -> bool:
    """A few may lack the sign, unless they could be proportions: 0.55 beside 55%."""
    if not all_match(column.values, f"{_PERCENTAGE}|{NUMBER}"):
        return False
    return not matches(column.values, r"0?[.,]\d+").any()


def are_identifiers(column: Column) -> bool:
    """Tell whether reading these digits as numbers would change or merge ids or codes."""
    values = column.values
    all_whole = matches(values, r"-?\d+").all()
    if matches(values, r"0\d.*|-?\d{19,}").any() or (is_id_name(column.name) and not all_whole):
        return True
    needs_floats = column.codes.min() < 0 or not all_whole
    if needs_floats and matches(values, r"\d{16,}").any():
        return True

    # Diagnosis codes: 250, 250.0 and 250.00 are three diagnoses.
    named_as_code = CODE_NAME.search(column.name)
    shaped_as_icd9 = all_match(values, _ICD9)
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


def shows_decimal_mark(value: str, mark: str) -> bool:
    return mark in value[:-1] and not matcher(f"{_EITHER_MARK}|{_ICD9}")(value)


def decimal_marks(values: pa.Array) -> set[str]:
    """Find the marks that some value shows to be decimal marks."""
    marks = set()
    if not matches(values, _NUMBER_WITH[","]).all():
        marks.add(".")
    if not matches(values, _NUMBER_WITH["."]).all():
        marks.add(",")
    return marks


def read_numbers(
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
    whole = all_match(digits, r"-?\d{1,18}")
    return digits.cast(pa.int64() if whole else pa.float64()).to_numpy()


def _is_decimal_mark(
    mark: str, column: Column, chosen: np.ndarray, options: ReadOptions, marks_in_file: Set[str]
) -> bool:
    """Decide whether the mark in values like 1.020 is a decimal or a thousands mark, or refuse."""
    marks_in_column = decimal_marks(column.values)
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
        column = column.with_values(pc.utf8_trim(column.values, SIGNS))
        numbers[:] = column.expand(read_numbers(column, ReadOptions(decimal=decimal, sep=",")))
    description = (
        f"{text.name} was read as numbers: {counted(n_signs, 'value')} lost a sign such as <, and "
        f"{n_words:,} of other text became missing."
    )
    return numbers, description


def _column_of(text: pd.Series) -> Column:
    codes, distinct = pd.factorize(text)
    values = pa.array([str(value).strip() for value in distinct], TEXT)
    return Column(str(text.name), values, codes, lines=np.arange(len(text)) + 2)
