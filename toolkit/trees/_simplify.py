"""Simplifying rules: dropping a rule's conditions, and choosing a subset of the rules.

Every rule is judged on all the training rows. So a set of rows is a bitset, which has a bit for
each row and 64 bits in each word, and a row's weight is read only when it can change a decision.
"""

from math import lgamma
from typing import NamedTuple

import numpy as np

from toolkit.runtime import simd
from toolkit.runtime.compiling import kernel
from toolkit.trees._prune import Confidence, pessimistic_errors
from toolkit.trees._tree import TOLERANCE, Condition, total

_N_STAGES = 64  # the number of bitsets that are kept for each column


class RuleTarget(NamedTuple):
    """The class that a rule predicts, and the training rows on which it is judged."""

    label: int
    classes: np.ndarray
    weights: np.ndarray


def to_bitset(mask: np.ndarray) -> np.ndarray:
    words = np.zeros((len(mask) + 63) // 64, dtype=np.int64)
    packed = np.packbits(mask, bitorder="little")
    words.view(np.uint8)[: len(packed)] = packed
    return words


def from_bitset(words: np.ndarray, n_rows: int) -> np.ndarray:
    return np.unpackbits(words.view(np.uint8), count=n_rows, bitorder="little") == 1


class SortedColumn:
    """Finds the rows that fail a condition on one column, without testing each row.

    In sorted order, those rows are a few stretches. A stretch is the difference between two sets
    of first rows, and each such set differs little from one that was made beforehand.
    """

    def __init__(self, values: np.ndarray) -> None:
        values = np.fmin(values, np.inf)  # a missing value sorts last, and faster as infinity
        self.order = np.argsort(values)
        self.values = values[self.order]
        self.n_known = np.searchsorted(self.values, np.inf)
        self.stage_size = len(values) // _N_STAGES + 1
        self.stages = np.zeros((_N_STAGES + 1, (len(values) + 63) // 64), dtype=np.int64)
        for stage in range(_N_STAGES):
            self.stages[stage + 1] = self.stages[stage]
            start = stage * self.stage_size
            _flip(self.order[start : start + self.stage_size], self.stages[stage + 1])

    def find_failing(self, condition: Condition, result: np.ndarray) -> None:
        ends = np.searchsorted(self.values, condition.edges(), "right").tolist()
        if condition.above:
            ends.append(self.n_known)
        result[:] = self.stages[-1]  # all the rows
        for end in ends:
            stage = end // self.stage_size
            result ^= self.stages[stage]
            _flip(self.order[stage * self.stage_size : end], result)


@kernel
def _flip(rows: np.ndarray, bitset: np.ndarray) -> None:
    for row in rows:
        bitset[np.uint64(row >> 6)] ^= 1 << (row & 63)


@kernel
def drop_conditions(
    failing: np.ndarray,
    all_rows: np.ndarray,
    target: RuleTarget,
    confidence: Confidence,
    kept: np.ndarray,
    covered: np.ndarray,
) -> float:
    """Drop a rule's conditions one by one, while its pessimistic error rate does not rise.

    `failing` has the rows that fail each condition. The result is left in `kept`, which marks the
    remaining conditions, and in `covered`, the rows that satisfy them. Returns the error rate.
    """
    n_digits = 1
    while 1 << n_digits <= len(kept):
        n_digits += 1
    n_failed = np.zeros((n_digits, len(covered)), dtype=np.int64)
    spare = np.empty(len(covered), dtype=np.int64)
    for condition in range(len(kept)):
        _count_failures(failing[condition], 1, n_failed, spare)

    # The cases and errors that fail only one condition, and last, those that fail none.
    tallies = np.zeros((len(kept) + 1, 2))
    untallied = all_rows.copy()
    for n_kept in range(len(kept), 0, -1):
        _tally_near_misses(failing, kept, n_failed, target, untallied, spare, tallies)
        cases, errors = tallies[-1, 0], tallies[-1, 1]
        rate = _pessimistic_rate(cases, errors, confidence)
        if n_kept == 1:
            break

        weakest = -1
        best_rate = np.inf
        for condition in range(len(kept)):
            if kept[condition]:
                new_cases, new_errors = tallies[condition, 0], tallies[condition, 1]
                rate_without = _pessimistic_rate(cases + new_cases, errors + new_errors, confidence)
                if rate_without < best_rate + 1e-12:
                    weakest = condition
                    best_rate = rate_without
        if best_rate > rate + 1e-12:
            break
        kept[weakest] = False
        tallies[-1, 0] += tallies[weakest, 0]
        tallies[-1, 1] += tallies[weakest, 1]
        _count_failures(failing[weakest], -1, n_failed, spare)

    for word in range(len(covered)):
        covered[word] = all_rows[word] & ~untallied[word] & ~n_failed[0, word]
    return rate


@kernel(inner=True)
def _count_failures(rows: np.ndarray, step: int, n_failed: np.ndarray, carry: np.ndarray) -> None:
    """Add 1 or -1 to some rows' counts. `n_failed` has a bitset for each binary digit of those."""
    inversion = 0 if step > 0 else -1  # adding carries from a 1, and subtracting borrows from a 0
    for word in range(len(rows)):
        carry[word] = rows[word]
    for digit in range(len(n_failed)):
        for word in range(len(rows)):
            before = n_failed[digit, word]
            n_failed[digit, word] = before ^ carry[word]
            carry[word] &= before ^ inversion


@kernel(inner=True)
def _tally_near_misses(
    failing: np.ndarray,
    kept: np.ndarray,
    n_failed: np.ndarray,
    target: RuleTarget,
    untallied: np.ndarray,
    new_rows: np.ndarray,
    tallies: np.ndarray,
) -> None:
    """Tally the rows that have come to fail at most one of the conditions that are kept."""
    for word in range(len(untallied)):
        new_rows[word] = untallied[word]
    for digit in range(1, len(n_failed)):
        for word in range(len(untallied)):
            new_rows[word] &= ~n_failed[digit, word]

    for word in range(len(untallied)):
        bits = new_rows[word]
        untallied[word] ^= bits
        condition = 0
        while bits:
            found = bits  # what no condition has claimed fails none
            if condition < len(kept):
                found = bits & failing[condition, word] if kept[condition] else 0
            if found:
                cases, errors = _cases_and_errors(word, found, target)
                tallies[condition, 0] += cases
                tallies[condition, 1] += errors
                bits ^= found
            condition += 1


@kernel(inner=True)
def _pessimistic_rate(cases: float, errors: float, confidence: Confidence) -> float:
    return pessimistic_errors(cases, errors, confidence) / cases if cases > TOLERANCE else 1.0


@kernel(inner=True)
def _cases_and_errors(word: int, bits: int, target: RuleTarget) -> tuple[float, float]:
    """The weight of the rows in one word of a bitset, and of those of them in another class."""
    cases = 0.0
    errors = 0.0
    while bits:
        row = np.uint64(64 * word + simd.first_set_bit(bits))
        bits &= bits - 1
        cases += target.weights[row]
        errors += target.weights[row] * (target.classes[row] != target.label)
    return cases, errors


@kernel
def select_rules(
    coverage: np.ndarray, candidates: np.ndarray, rule_lengths: np.ndarray, target: RuleTarget
) -> np.ndarray:
    """Mark the candidate rules of one class that give the minimum description length.

    That length, in nats, is the rules' own plus what it takes to list their false positives and
    false negatives. Each rule is added or removed in turn, until no change shortens it.
    """
    chosen = np.zeros(len(candidates), np.bool_)
    times_covered = np.zeros(len(target.classes), np.int32)
    by_times = np.zeros((2, coverage.shape[1]), np.int64)  # the rows covered never, and once
    by_times[0, :] = -1
    weight = total(target.weights)
    positives = 0.0
    for row in range(len(target.classes)):
        if target.classes[row] == target.label:
            positives += target.weights[row]

    cases = 0.0
    errors = 0.0
    length = _log_binomial(weight, positives)
    improved = True
    while improved:
        improved = False
        for i in range(len(candidates)):
            covered = coverage[candidates[i]]
            step = -1 if chosen[i] else 1
            # Adding a rule gains the rows that none covers, and removing it loses its own.
            case_change, error_change = _weigh_shared_rows(
                covered, by_times[int(chosen[i])], target
            )
            new_cases = max(cases + step * case_change, 0.0)
            false_positives = errors + step * error_change
            false_negatives = positives - new_cases + false_positives
            new_length = _log_binomial(new_cases, false_positives)
            new_length += _log_binomial(max(weight - new_cases, 0.0), false_negatives)
            if new_length + step * rule_lengths[i] < length - TOLERANCE:
                chosen[i] = not chosen[i]
                cases = new_cases
                errors = false_positives
                length = new_length
                improved = True
                _update_coverage(covered, step, times_covered, by_times)
    return chosen


@kernel(inner=True)
def _log_binomial(n: float, k: float) -> float:
    """The logarithm of "n choose k", which is the nats that it takes to name k of n rows."""
    k = min(max(k, 0.0), n)
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


@kernel(inner=True)
def _weigh_shared_rows(
    rows: np.ndarray, among: np.ndarray, target: RuleTarget
) -> tuple[float, float]:
    """The cases and errors among the rows that are in both of two sets."""
    cases = 0.0
    errors = 0.0
    for word in range(len(rows)):
        word_cases, word_errors = _cases_and_errors(word, rows[word] & among[word], target)
        cases += word_cases
        errors += word_errors
    return cases, errors


@kernel(inner=True)
def _update_coverage(
    covered: np.ndarray, step: int, times_covered: np.ndarray, by_times: np.ndarray
) -> None:
    """Add a rule (step 1) or remove it (step -1)."""
    for word in range(len(covered)):
        never = by_times[0, word] & ~covered[word]
        once = by_times[1, word] & ~covered[word]
        bits = covered[word]
        while bits:
            bit = simd.first_set_bit(bits)
            bits &= bits - 1
            row = np.uint64(64 * word + bit)
            times_covered[row] += step
            never |= int(times_covered[row] == 0) << bit
            once |= int(times_covered[row] == 1) << bit
        by_times[0, word] = never
        by_times[1, word] = once
