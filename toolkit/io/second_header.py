"""Telling a second row of the header, such as units or visit numbers, from the first patient."""

import re
from collections.abc import Iterable
from typing import Literal

import numpy as np

from toolkit.io.dates import DATE
from toolkit.io.numbers import NUMBER, NUMBER_WITH_SIGNS
from toolkit.io.text_column import MISSING_AMONG_NUMBERS
from toolkit.tables.identifiers import is_id_name

Verdict = Literal["patient", "unclear", "names", "units", "reference limits", "headings"]

is_missing = re.compile(MISSING_AMONG_NUMBERS).fullmatch
_is_measurement = re.compile(f"{NUMBER_WITH_SIGNS}|{DATE}").fullmatch
_is_filler = re.compile(r"(?i)[-–—]*|units?|[(\[].*[)\]]").fullmatch
_is_unit = re.compile(
    r"(?i)[(\[].*|(?!n/a$).*[/%°].*|[kmµμnpcd]?(g|l|m|mol|s)[23²³]?|fl|mmhg|kpa|bpm|i?u|lbs?|in"
    r"|y|yrs?|years?|months?|weeks?|d|days?|h|hours?|min|sec|points|units?"
).fullmatch
_is_range = re.compile(rf"{NUMBER} ?(?:[-–—]|to) ?{NUMBER}(?: \D.*)?").fullmatch
_is_year = re.compile(r"(19|20)\d\d").fullmatch
_is_unknown_code = re.compile(r"-?9+|-1|0").fullmatch
_is_row_label = re.compile(
    r"(?i)(visit|year|month|week|day|time ?point|ref(erence)?|normal|(upper|lower) limit|[ul]ln)"
    r"\.?( (range|value|limit|interval|number|no)s?)?\W*"
).fullmatch


def has_number(values: Iterable[str]) -> bool:
    """Tell whether any of the values is a number or a date."""
    return any(_is_measurement(value.strip()) for value in values)


def as_float(text: str) -> float:
    """Read a number with either decimal mark, and give NaN for anything else."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return np.nan


def may_be_second_header(names: list[str], first: list[str], second: list[str]) -> bool:
    """A quick test that clears most first patients, who have numbers and an id or other text."""
    if not has_number(first) or _says_nothing(first[0], names[0]) or _is_row_label(first[0]):
        return True
    above_text = (
        _says_nothing(value, name)
        for name, value, below in zip(names, first, second, strict=True)
        if below[:1].isalpha() and not is_missing(below)
    )
    return next(above_text, False) and all(above_text)


def _says_nothing(value: str, name: str) -> bool:
    return value == name or bool(_is_filler(value))


class SecondHeader:
    """The row under the header, compared with some of the rows below it."""

    def __init__(self, names: list[str], values: list[str], below: list[list[str]]) -> None:
        self.names = names
        self.values = values
        self.n_below = len(below)
        columns = zip(*below, strict=True)
        self.known = [[value for value in column if not is_missing(value)] for column in columns]
        self.is_numeric = [bool(known) and all(map(_is_measurement, known)) for known in self.known]

        # A heading spans the columns to its right that have no heading of their own.
        self.headings = list(names)
        for index in range(1, len(names)):
            if values[index] and not names[index]:
                self.headings[index] = self.headings[index - 1]
        self.has_spans = any(
            values[index] and self.headings[index] == self.headings[index - 1] != ""
            for index in range(1, len(names))
        )

    def verdict(self) -> Verdict:
        """Say what the row is."""
        return self._verdict_on_numbers() if has_number(self.values) else self._verdict_on_words()

    def joined_names(self) -> list[str]:
        """Give names such as "Before sys", from a heading and the value under it."""
        joined = []
        for index, (heading, value) in enumerate(zip(self.headings, self.values, strict=True)):
            is_label = index == 0 and heading and _is_row_label(value)
            adds_nothing = value == heading or not value.strip("-–—") or is_label
            joined.append(heading if adds_nothing else f"{heading} {value}".strip())
        return joined

    def _verdict_on_words(self) -> Verdict:
        values = self.values
        above_numbers = [value for i, value in enumerate(values) if self.is_numeric[i]]
        words = [value for value in above_numbers if not is_missing(value)]
        if not words and not (above_numbers and all(map(_is_filler, values))):
            return "patient"
        n_units = sum(bool(_is_unit(word)) for word in words)
        n_ranges = sum(bool(_is_range(word)) for word in words)
        has_no_id = _says_nothing(values[0], self.names[0])
        like_a_patient = any(
            value in known and not _is_filler(value)
            for value, known in zip(values, self.known, strict=True)
        )
        all_labelled = len(words) == len(above_numbers) and (
            self.has_spans or (self.is_numeric[0] and len(set(words)) >= 3)
        )
        are_limits = n_ranges > 0 and (has_no_id or self._has_label() or n_ranges == len(words) > 1)
        is_header = has_no_id or all_labelled or are_limits or n_units > len(above_numbers) / 2
        if like_a_patient or not is_header:
            return "patient"
        if self.has_spans:
            return "names"
        if are_limits:
            return "reference limits"
        return "units" if n_units or not words else "names"

    def _verdict_on_numbers(self) -> Verdict:
        """A row is left out only if it lacks a patient's text, and its numbers show it too."""
        indices = range(len(self.names))
        is_blank = list(map(_says_nothing, self.values, self.names))
        is_blank[0] |= self._has_label()
        texts = [i for i in indices if self.known[i] and not self.is_numeric[i]]
        ids = [i for i in indices if is_blank[i] and self._is_id(i)]
        if not (texts or ids) or not all(is_blank[i] for i in texts):
            return "patient"
        filled = [i for i in indices if not is_blank[i] and not is_missing(self.values[i])]
        values = [self.values[i] for i in filled]
        if any(self._is_id(i) and is_id_name(self.names[i]) for i in filled):
            return "patient"

        # A patient has no label such as "Visit" or the column's own name in place of an id.
        is_labelled = self._has_label() or any(self.values[i] == self.names[i] != "" for i in ids)
        distances = np.array([self._distance_outside(i) for i in filled])
        are_far = len(filled) > 1 and self.n_below >= 3 and bool((distances > 1).all())
        is_numbered = self._numbers_repeated_names(filled)
        counts_visits = is_numbered and (values[0] in ("0", "1") or (distances > 0).all())
        if self.has_spans and (is_labelled or (ids and counts_visits) or (is_numbered and are_far)):
            return "names"
        if (ids or are_far) and any(map(_is_range, values)):
            return "reference limits"
        n_units = sum(bool(_is_unit(value)) and not _is_measurement(value) for value in values)
        if ids and n_units >= len(values) / 2 > 0:
            return "units"
        if is_labelled or (ids and are_far and all(map(_is_year, values))):
            return "headings"
        return "unclear" if ids or are_far or counts_visits else "patient"

    def _is_id(self, index: int) -> bool:
        """An id is always filled in, and is named so or is a first column of distinct text."""
        known = self.known[index]
        is_distinct = len(set(known)) == len(known) >= 3
        is_distinct_text = index == 0 and is_distinct and not self.is_numeric[0]
        return len(known) == self.n_below and (is_distinct_text or is_id_name(self.names[index]))

    def _has_label(self) -> bool:
        """Look for a word such as "Visit" or "Reference" where no patient could have it."""
        is_id = self._is_id(0) and is_id_name(self.names[0])
        return bool(_is_row_label(self.values[0])) and (is_id or self.is_numeric[0])

    def _distance_outside(self, index: int) -> float:
        """How far a value lies outside those below it, as a multiple of their range."""
        value = self.values[index]
        if _is_range(value):
            return np.inf
        if not self.is_numeric[index] or _is_unknown_code(value):
            return 0
        below = np.array([as_float(each) for each in self.known[index]])
        distance = max(below.min() - as_float(value), as_float(value) - below.max())
        return distance / (np.ptp(below) or 1)

    def _numbers_repeated_names(self, filled: list[int]) -> bool:
        """Tell whether the row holds only whole numbers that rise under each repeated heading."""
        under: dict[str, list[float]] = {}
        for index in filled:
            under.setdefault(self.headings[index], []).append(as_float(self.values[index]))
        return bool(under) and all(
            len(numbers) > 1 and (np.diff(numbers) > 0).all() and not np.mod(numbers, 1).any()
            for numbers in under.values()
        )
