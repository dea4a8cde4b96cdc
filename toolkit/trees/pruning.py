"""C4.5's pruning: on the upper confidence limit of each leaf's errors, with subtree raising."""

from itertools import product
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from toolkit.runtime.compiling import kernel
from toolkit.runtime.progress import Progress
from toolkit.runtime.threads import interruptibly
from toolkit.trees.structure import GAP, LEAF, TINY, Tree, divide, leaf_errors, total
from toolkit.trees.training import Training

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


def prune(tree: Tree, data: Training, weights: np.ndarray, confidence: float) -> None:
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
