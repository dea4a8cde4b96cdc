"""Pruning trees and rules."""

from collections.abc import Sequence
from itertools import product
from math import lgamma
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from toolkit.runtime import parallel
from toolkit.runtime.budget import check_memory
from toolkit.runtime.compiling import kernel
from toolkit.runtime.parallel import interruptibly
from toolkit.runtime.progress import Progress
from toolkit.runtime.simd import first_set_bit
from toolkit.trees._tree import (
    GAP,
    LEAF,
    TINY,
    Condition,
    Training,
    Tree,
    divide,
    leaf_errors,
    total,
)

_NEW, _OPEN, _DONE = range(3)
_TURN = 50_000_000  # rows passed down between chances to interrupt
_SLACK = 0.1 + TINY  # errors that a simpler tree may add


class Limit(NamedTuple):
    confidence: float
    z: float

    @classmethod
    def at(cls, confidence: float) -> "Limit":
        return cls(float(confidence), NormalDist().inv_cdf(1 - confidence))


@kernel(inner=True)
def _upper_limit(n: float, errors: float, z: float) -> float:
    if errors + 0.5 >= n:
        return max(n, errors)
    rate = (errors + 0.5) / n
    spread = z * np.sqrt(rate * (1 - rate) / n + z * z / (4 * n * n))
    return n * (rate + z * z / (2 * n) + spread) / (1 + z * z / n)


@kernel(inner=True)
def pessimistic(n: float, errors: float, limit: Limit) -> float:
    """The upper limit on the errors among n cases: exact at none, interpolated up to one."""
    if n < TINY:
        return 0.0
    if errors >= 1:
        return _upper_limit(n, errors, limit.z)
    at_none = n * (1 - limit.confidence ** (1 / n))
    return at_none + errors * (max(_upper_limit(n, 1.0, limit.z), 1.0) - at_none)


@kernel(inner=True)
def _as_leaf(counts: np.ndarray, limit: Limit) -> float:
    return pessimistic(total(counts), leaf_errors(counts), limit)


@kernel
def estimated_errors(tree: Tree, limit: Limit) -> float:
    """Of a compact tree."""
    errors = 0.0
    for node in range(len(tree.column)):
        errors += _as_leaf(tree.counts[node], limit) if tree.column[node] == LEAF else 0.0
    return errors


@kernel
def collapse(tree: Tree) -> None:
    """Make a leaf of every subtree that gets no more training rows right than a leaf would."""
    errors = np.empty(len(tree.column))
    for node in range(len(errors) - 1, -1, -1):
        errors[node] = alone = leaf_errors(tree.counts[node])
        if tree.column[node] != LEAF:
            first = tree.first_child[node]
            errors[node] = total(errors[first : first + tree.n_children[node]])
            if errors[node] >= alone - 0.001:
                tree.column[node] = LEAF


class _Notes(NamedTuple):
    """What is known of each node's subtree."""

    states: np.ndarray
    errors: np.ndarray
    gaps: np.ndarray  # whether it shared any row out among branches


def prune_tree(tree: Tree, data: Training, weights: np.ndarray, confidence: float) -> None:
    """Prune in place, bottom up."""
    n = len(tree.column)
    notes = _Notes(np.full(n, _NEW), np.zeros(n), np.zeros(n, dtype=bool))
    with Progress("Pruning", None) as progress:
        while notes.states[0] != _DONE:
            arguments = tree, data, np.arange(len(weights)), weights, Limit.at(confidence), notes
            interruptibly(_prune, *arguments, _TURN, cost=5000 * len(weights))
            progress.advance()


@kernel
def _prune(
    tree: Tree,
    data: Training,
    rows: np.ndarray,
    weights: np.ndarray,
    limit: Limit,
    notes: _Notes,
    turn: int,
) -> None:
    """Work for one turn. The next call finds its way back through the open nodes."""
    column, threshold, first_child, n_children, counts, groups = tree
    states, errors, gaps = notes
    stack, work = [(0, rows, weights)], 0
    while len(stack) and work < turn:
        node, rows, weights = stack.pop()
        first, stop = first_child[node], first_child[node] + n_children[node]
        if column[node] == LEAF:
            states[node], errors[node] = _DONE, _as_leaf(counts[node], limit)
            continue
        counts[first:stop] = 0.0
        parts, part_weights, starts, branches, _ = divide(
            tree,
            node,
            data.values[tree.column[node]],
            rows,
            weights,
            data.classes,
            counts[first:stop],
        )
        if states[node] == _NEW:
            states[node] = _OPEN
            states[first:stop] = _NEW
        stack.append((node, rows, weights))
        height = len(stack)
        for child in range(first, stop):
            if states[child] != _DONE:
                start, end = starts[child - first], starts[child - first + 1]
                stack.append((child, parts[start:end], part_weights[start:end]))
        if len(stack) > height:
            continue

        largest, most, gaps[node] = first, 0.0, _any_gap(branches)
        for child in range(first, stop):
            gaps[node] |= gaps[child]
            if total(counts[child]) > most - TINY:
                largest, most = child, total(counts[child])
        as_leaf, as_tree = _as_leaf(counts[node], limit), total(errors[first:stop])
        raised = as_leaf
        if column[largest] != LEAF:
            if not gaps[largest]:  # its own rows would go as before, so pass only its siblings'
                start, end = starts[largest - first], starts[largest - first + 1]
                for i in range(end, len(parts)):
                    parts[start + i - end], part_weights[start + i - end] = (
                        parts[i],
                        part_weights[i],
                    )
                rows, weights = (
                    parts[: len(parts) - end + start],
                    part_weights[: len(parts) - end + start],
                )
            raised, passed = _if_raised(tree, data, largest, rows, weights, limit, notes)
            work += passed + 1
        states[node], errors[node] = _DONE, as_tree
        if as_leaf < min(as_tree, raised) + _SLACK:
            column[node], errors[node], gaps[node] = LEAF, as_leaf, False
        elif raised < as_tree + _SLACK:
            column[node], threshold[node] = column[largest], threshold[largest]
            first_child[node], n_children[node] = first_child[largest], n_children[largest]
            for level in range(groups.shape[1]):
                groups[node, level] = groups[largest, level]
            states[node] = _NEW
            continue
        stack.pop()


@kernel(inner=True)
def _any_gap(branches: np.ndarray) -> bool:
    lowest = 0
    for i in range(len(branches)):
        lowest = min(lowest, branches[i])
    return lowest == GAP


@kernel(inner=True, allocates=True)
def _if_raised(
    tree: Tree,
    data: Training,
    top: int,
    rows: np.ndarray,
    weights: np.ndarray,
    limit: Limit,
    notes: _Notes,
) -> tuple[float, int]:
    """The estimated errors of a subtree that took its parent's rows, and the work it was to tell.

    The rows are all of those if the subtree has gaps, and else only the ones that it lacks.
    """
    stack, errors, work = [(top, rows, weights)], 0.0, 0
    while len(stack):
        node, rows, weights = stack.pop()
        first, work = tree.first_child[node], work + len(rows)
        counts = tree.counts[first : first + tree.n_children[node]].copy()
        if notes.gaps[top]:
            counts[:] = 0.0
        rows, weights, starts, _, _ = divide(
            tree,
            node,
            data.values[tree.column[node]],
            rows,
            weights,
            data.classes,
            counts,
        )
        for branch in range(len(counts)):
            start, stop = starts[branch], starts[branch + 1]
            if start == stop and not notes.gaps[top]:
                errors += notes.errors[first + branch]
            elif tree.column[first + branch] == LEAF:
                errors += _as_leaf(counts[branch], limit)
            else:
                stack.append((first + branch, rows[start:stop], weights[start:stop]))
    return errors, work


def limit_leaves(tree: Tree, most: int) -> None:
    """Cut a compact tree back to the `most` leaves, or fewer, that leave the least entropy."""
    weight = tree.counts.sum(axis=1)
    counts = np.maximum(tree.counts, 0)
    entropy = (xlogy(weight, weight) - xlogy(counts, counts).sum(axis=1)).tolist()
    # For each subtree and number of leaves: the least entropy, and its tests as nested pairs.
    best: dict[int, dict[int, tuple[float, Any]]] = {}
    for node in reversed(range(len(weight))):
        ways: dict[int, tuple[float, Any]] = {0: (0.0, node)}
        for child in tree.children(node):
            earlier, ways, own = ways, {}, best.pop(child)
            for (n, (loss, tests)), (m, (more, others)) in product(earlier.items(), own.items()):
                if n + m <= most and (n + m not in ways or loss + more < ways[n + m][0] - TINY):
                    ways[n + m] = loss + more, (tests, others)
        best[node] = {**(ways if tree.children(node) else {}), 1: (entropy[node], ())}
    kept, stack = [], [min(best[0].values(), key=lambda way: way[0])[1]]
    while stack:
        part = stack.pop()
        if isinstance(part, tuple):
            stack += part
        else:
            kept.append(part)
    tree.column[np.setdiff1d(np.arange(len(weight)), kept)] = LEAF


def as_bits(rows: np.ndarray) -> np.ndarray:
    words = np.zeros(-(-len(rows) // 64), dtype=np.int64)
    packed = np.packbits(rows, bitorder="little")
    words.view(np.uint8)[: len(packed)] = packed
    return words


def simplify(
    paths: Sequence[list[Condition]],
    labels: np.ndarray,
    values: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    limit: Limit,
) -> tuple[list[tuple[Condition, ...]], np.ndarray, np.ndarray]:
    """Each path's needed conditions, the rows that meet them, and its pessimistic error rate."""
    check_memory(
        f"Turning {len(paths):,} leaves on {len(classes):,} rows into rules",
        len(paths) * len(classes) / 4,
        "Raise min_cases or lower confidence.",
    )
    everyone = as_bits(np.ones(len(classes), dtype=bool))
    covers, rates = np.empty((len(paths), len(everyone)), dtype=np.int64), np.empty(len(paths))
    rules: list[tuple[Condition, ...]] = [()] * len(paths)

    def work(start: int, stop: int) -> None:
        met: dict[Condition, np.ndarray] = {}
        for rule in range(start, stop):
            path = paths[rule]  # it shares most of its conditions with the one before
            met = {c: met[c] if c in met else as_bits(c.holds(values[c.column])) for c in path}
            failing, kept = everyone & ~np.array(list(met.values())), np.ones(len(path), dtype=bool)
            rates[rule] = _drop(
                failing, kept, everyone, classes, weights, labels[rule], limit, covers[rule]
            )
            rules[rule] = tuple(c for c, needed in zip(path, kept, strict=True) if needed)

    parallel.in_chunks("Simplifying rules", work, len(paths), cost=5 * len(classes))
    return rules, covers, rates


@kernel(inner=True)
def _weigh(
    rows: np.ndarray, among: np.ndarray, classes: np.ndarray, weights: np.ndarray, label: int
) -> tuple[float, float]:
    """The weight of the rows in both sets, and of those that are not of this class."""
    cases, errors = 0.0, 0.0
    for word in range(len(rows)):
        bits = rows[word] & among[word]
        while bits:
            row = 64 * word + first_set_bit(bits)
            bits &= bits - 1
            cases, errors = cases + weights[row], errors + weights[row] * (classes[row] != label)
    return cases, errors


@kernel(inner=True)
def _rate(cases: float, errors: float, limit: Limit) -> float:
    return pessimistic(cases, errors, limit) / cases if cases > 1e-6 else 1.0


@kernel
def _drop(
    failing: np.ndarray,
    kept: np.ndarray,
    everyone: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    label: int,
    limit: Limit,
    cover: np.ndarray,
) -> float:
    """Drop the condition whose loss gives the lowest rate, while that is no higher than before."""
    near = np.empty(len(cover), dtype=np.int64)  # rows that fail one condition at most
    for n_kept in range(len(kept), 0, -1):
        for word in range(len(cover)):
            cover[word] = near[word] = everyone[word]
        for condition in range(len(kept)):
            for word in range(len(cover) if kept[condition] else 0):
                near[word] &= cover[word] | ~failing[condition, word]
                cover[word] &= ~failing[condition, word]
        cases, errors = _weigh(cover, cover, classes, weights, label)
        rate, best, best_rate = _rate(cases, errors, limit), -1, np.inf
        for condition in range(len(kept) if n_kept > 1 else 0):
            if kept[condition]:
                more, wrong = _weigh(failing[condition], near, classes, weights, label)
                without = _rate(cases + more, errors + wrong, limit)
                if without < best_rate + 1e-12:
                    best, best_rate = condition, without
        if best_rate > rate + 1e-12:
            break
        kept[best] = False
    return rate


@kernel(inner=True)
def _ways(n: float, k: float) -> float:
    """The nats that it takes to name k of n."""
    k = min(max(k, 0.0), n)
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


@kernel(inner=True)
def _toggle(
    cover: np.ndarray,
    step: int,
    times: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    label: int,
) -> tuple[float, float]:
    """Add or take away a rule. Returns the change in the covered weight, and in its errors."""
    cases, errors = 0.0, 0.0
    for word in range(len(cover)):
        bits = cover[word]
        while bits:
            row = 64 * word + first_set_bit(bits)
            bits &= bits - 1
            change = step * weights[row] * (times[row] == (step < 0))
            times[row] += step
            cases, errors = cases + change, errors + change * (classes[row] != label)
    return cases, errors


@kernel
def select(
    covers: np.ndarray,
    candidates: np.ndarray,
    lengths: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    label: int,
) -> np.ndarray:
    """Which of one class's rules to keep: the shortest description of them and their mistakes.

    Rules are tried in or out, in turn, until no change helps. `lengths` are theirs, in nats.
    """
    chosen, times = np.zeros(len(candidates), np.bool_), np.zeros(len(classes), np.int32)
    n, members, cases, errors = 0.0, 0.0, 0.0, 0.0
    for row in range(len(classes)):
        n, members = n + weights[row], members + weights[row] * (classes[row] == label)
    length, improved = _ways(n, members), True
    while improved:
        improved = False
        for place in range(len(candidates)):
            cover, step = covers[candidates[place]], -1 if chosen[place] else 1
            more, wrong = _toggle(cover, step, times, classes, weights, label)
            covered, mistaken = max(cases + more, 0.0), errors + wrong
            new = _ways(covered, mistaken) + _ways(
                max(n - covered, 0.0), members - covered + mistaken
            )
            if new + step * lengths[place] < length - 1e-6:
                cases, errors, length, improved, chosen[place] = (
                    covered,
                    mistaken,
                    new,
                    True,
                    step > 0,
                )
            else:
                _toggle(cover, -step, times, classes, weights, label)
    return chosen
