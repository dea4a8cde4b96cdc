"""Finding the first rule of a list that each row satisfies."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from toolkit.runtime import parallel, simd
from toolkit.runtime.compiling import kernel
from toolkit.trees._data import find_bins
from toolkit.trees._tree import Condition

_BATCH = 128  # the number of rows that are handled side by side
_WORDS = 16
_RULES_PER_INDEX = 64 * _WORDS  # a limit that keeps the memory in proportion to the rules
_NO_RULE = 2**40


class RuleIndex(NamedTuple):
    """A bitmap index, which tests a row against hundreds of rules at once.

    The rules' conditions cut each column into bins. A bin has a bit for each rule, which is set if
    the rule accepts the bin's values. A row satisfies the rules whose bit is set in all its bins.
    """

    columns: np.ndarray
    starts: np.ndarray  # where each column's bins start, followed by where the last one's end
    upper_edges: np.ndarray  # by bin. A column's last is for NaN.
    bits: np.ndarray  # bins × `_WORDS`

    @classmethod
    def build(cls, rules: Sequence[Sequence[Condition]]) -> Self:
        by_column = defaultdict(list)
        for number, rule in enumerate(rules):
            for condition in rule:
                by_column[condition.column].append((number, condition))

        all_edges = []
        all_bits = []
        for conditions in by_column.values():
            edges = sorted({edge for _, condition in conditions for edge in condition.edges()})
            upper_edges = np.array([*edges, np.inf, np.nan])
            accepted = np.zeros((_RULES_PER_INDEX, len(upper_edges)), dtype=bool)
            accepted[: len(rules)] = True
            for number, condition in conditions:
                accepted[number] &= condition.holds(upper_edges)
            all_edges.append(upper_edges)
            all_bits.append(np.packbits(accepted.T, axis=1, bitorder="little"))

        starts = np.cumsum([0, *map(len, all_edges)])
        bits = np.ascontiguousarray(np.vstack(all_bits)).view(np.int64)
        return cls(np.array(list(by_column)), starts, np.concatenate(all_edges), bits)


class RuleMatcher:
    """Finds the first rule of a list that each row satisfies."""

    def __init__(self, rules: Sequence[Sequence[Condition]]) -> None:
        self.n_rules = len(rules)
        self.indexes = {
            offset: RuleIndex.build(rules[offset : offset + _RULES_PER_INDEX])
            for offset in range(0, len(rules), _RULES_PER_INDEX)
        }

    def first_match(self, values: np.ndarray) -> np.ndarray:
        """The index of each row's first rule, or the number of rules if it satisfies none."""
        first = np.full(values.shape[1], self.n_rules)
        for offset, index in self.indexes.items():
            arguments = (index, offset, values, first)
            cost = 10 * len(index.columns)
            parallel.in_chunks("Applying rules", _match_rules, len(first), *arguments, cost=cost)
        return first


@kernel
def _match_rules(
    start: int, stop: int, index: RuleIndex, offset: int, values: np.ndarray, first: np.ndarray
) -> None:
    bins = np.empty((len(index.columns), _BATCH), dtype=np.uint32)
    for row in range(start, stop, _BATCH):
        size = min(_BATCH, stop - row)
        for i in range(len(index.columns)):
            batch = values[index.columns[i]][row : row + size]
            find_bins(batch, index.upper_edges, index.starts[i], index.starts[i + 1], bins[i])
        for i in range(size):
            first[row + i] = min(first[row + i], offset + _first_rule(bins, i, index.bits))


@kernel(inner=True)
def _first_rule(bins: np.ndarray, row: int, bits: np.ndarray) -> int:
    """The first bit that is set in all of a row's bins."""
    for start in range(0, _WORDS, 4):  # four words at a time, as most rows satisfy an early rule
        word0 = word1 = word2 = word3 = -1
        for column in range(len(bins)):
            words = bits[bins[column, row]]
            word0 &= words[start]
            word1 &= words[start + 1]
            word2 &= words[start + 2]
            word3 &= words[start + 3]
        for i, word in enumerate((word0, word1, word2, word3)):
            if word:
                return 64 * (start + i) + simd.first_set_bit(word)
    return _NO_RULE
