"""The first rule that each row meets, found for hundreds of rules at once.

The rules' limits cut each column into bins, and a bin has a bit for each rule that it does not
rule out. A row meets the rules whose bit is set in all its bins.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from toolkit.runtime import lanes, threads
from toolkit.runtime.compiling import kernel
from toolkit.trees.conditions import Condition

_WORDS, _BATCH = 16, 128
_RULES = 64 * _WORDS  # in one sieve, which keeps its size in proportion to the rules


class Sieve(NamedTuple):
    columns: np.ndarray
    starts: np.ndarray  # of each column's bins, and then their end
    tops: np.ndarray  # each bin's highest value. Bins come in powers of two, the last for a gap.
    bits: np.ndarray  # bins × `_WORDS`

    @classmethod
    def of(cls, rules: Sequence[Sequence[Condition]]) -> Self:
        by_column = defaultdict(list)
        for place, rule in enumerate(rules):
            for condition in rule:
                by_column[condition.column].append((place, condition))
        tops, bits = [], []
        for conditions in by_column.values():
            edges = sorted({edge for _, condition in conditions for edge in condition.edges()})
            own = np.full(1 << (len(edges) + 1).bit_length(), np.inf)
            own[: len(edges)], own[-1] = edges, np.nan
            met = np.zeros((_RULES, len(own)), dtype=bool)
            met[: len(rules)] = True
            for place, condition in conditions:
                met[place] &= condition.holds(own)
            tops.append(own)
            bits.append(np.packbits(met.T, axis=1, bitorder="little"))
        starts, words = np.cumsum([0, *map(len, tops)]), np.ascontiguousarray(np.vstack(bits))
        return cls(np.array(list(by_column)), starts, np.concatenate(tops), words.view(np.int64))


def sieves(rules: Sequence[Sequence[Condition]]) -> list[Sieve]:
    return [Sieve.of(rules[start : start + _RULES]) for start in range(0, len(rules), _RULES)]


def first_met(sieves: list[Sieve], n_rules: int, values: np.ndarray) -> np.ndarray:
    """The place of the first rule that each row meets, or one past the last."""
    first = np.full(values.shape[1], n_rules)
    for number, sieve in enumerate(sieves):
        arguments = *sieve, number * _RULES, values, first
        threads.in_chunks(
            "Applying rules", _sift, len(first), *arguments, cost=10 * len(sieve.columns)
        )
    return first


@kernel
def _sift(
    start: int,
    stop: int,
    columns: np.ndarray,
    starts: np.ndarray,
    tops: np.ndarray,
    bits: np.ndarray,
    offset: int,
    values: np.ndarray,
    first: np.ndarray,
) -> None:
    bins = np.empty((len(columns), _BATCH), dtype=np.uint32)
    for row in range(start, stop, _BATCH):
        size = min(_BATCH, stop - row)
        for place in range(len(columns)):
            cells = values[columns[place]][row : row + size]
            _find(cells, tops, starts[place], starts[place + 1], bins[place])
        for i in range(size):
            first[row + i] = min(first[row + i], offset + _lowest(bins, i, bits))


@kernel(inner=True)
def _find(cells: np.ndarray, tops: np.ndarray, start: int, stop: int, bins: np.ndarray) -> None:
    """Binary searches side by side, with no branch to guess."""
    bins[:], step = start, np.uint32((stop - start) // 2)
    while step:
        for i in range(len(cells)):
            beyond = not cells[i] <= tops[np.uint32(bins[i] + step - 1)]
            bins[i] += step * np.uint32(beyond)
        step = np.uint32(step >> 1)


@kernel(inner=True)
def _lowest(bins: np.ndarray, i: int, bits: np.ndarray) -> int:
    for start in range(0, _WORDS, 4):  # most rows meet an early rule
        a = b = c = d = -1
        for place in range(len(bins)):
            own = bits[bins[place, i]]
            a, b, c, d = a & own[start], b & own[start + 1], c & own[start + 2], d & own[start + 3]
        for word, found in enumerate((a, b, c, d)):
            if found:
                return 64 * (start + word) + lanes.first_lane(found)
    return 2**40
