"""A column of text as it was read from a file, and the matching of its values against patterns.

Every check runs on a column's distinct values, so a long file costs little more than a short one.
The patterns keep to the syntax that Python and pyarrow's RE2 share.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()
_NO_CODE = pa.scalar(-1, pa.int32())
_STRINGS = pd.StringDtype(na_value=np.nan)
Array: TypeAlias = np.ndarray | pd.api.extensions.ExtensionArray

MISSING = r"|\?|NA|N/A|n/a|NaN|nan|NULL|null|#N/A|#NULL!|#NV|#N/D"
MISSING_AMONG_NUMBERS = rf"{MISSING}|(?i:na|n/a|nan|null)|\.|[-–—]+"


@lru_cache
def matcher(pattern: str) -> Callable[[str], object]:
    """`re` has a cache too, but a wide file would spend a tenth of its time looking in it."""
    return re.compile(pattern, re.ASCII).fullmatch


def matches(values: pa.Array, pattern: str) -> np.ndarray:
    """Tell which values match the pattern from start to end."""
    if len(values) <= 100:  # pyarrow compiles the pattern at every call, and Python remembers it.
        fullmatch = matcher(pattern)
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


def all_match(values: pa.Array, pattern: str) -> bool:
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
