"""C4.5's pruning: on the upper confidence limit of each leaf's errors, with subtree raising."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from toolkit.runtime.compiling import kernel
from toolkit.runtime.progress import Progress
from toolkit.trees.structure import LEAF, TINY, Tree, divide, leaf_errors, total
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


def prune(tree: Tree, data: Training, weights: np.ndarray, confidence: float) -> None:
    """Prune in place, bottom up."""
    states, errors = np.full(len(tree.column), _NEW), np.zeros(len(tree.column))
    rows, limit = np.arange(len(weights)), Limit.at(confidence)
    with Progress("Pruning", None) as progress:
        while states[0] != _DONE:
            _prune(tree, data, rows, weights, limit, states, errors, _TURN)
            progress.advance()


@kernel
def _prune(
    tree: Tree,
    data: Training,
    rows: np.ndarray,
    weights: np.ndarray,
    limit: Limit,
    states: np.ndarray,
    errors: np.ndarray,
    turn: int,
) -> None:
    """Work for one turn. The next call finds its way back through the open nodes."""
    column, threshold, first_child, n_children, counts = tree
    stack, work = [(0, rows, weights)], 0
    while len(stack) and work < turn:
        node, rows, weights = stack.pop()
        first, stop = first_child[node], first_child[node] + n_children[node]
        if column[node] == LEAF:
            states[node], errors[node] = _DONE, _as_leaf(counts[node], limit)
            continue
        if states[node] == _NEW:
            states[node] = _OPEN
            states[first:stop] = _NEW
        waiting = False
        for child in range(first, stop):
            waiting |= states[child] != _DONE
        if waiting:
            stack.append((node, rows, weights))
            rows, weights, starts, _, _ = divide(
                data.values[column[node]],
                threshold[node],
                rows,
                weights,
                data.classes,
                counts[first:stop],
            )
            for child in range(first, stop):
                if states[child] != _DONE:
                    start, end = starts[child - first], starts[child - first + 1]
                    stack.append((child, rows[start:end], weights[start:end]))
            continue

        largest, most = first, 0.0
        for child in range(first, stop):
            if total(counts[child]) > most - TINY:
                largest, most = child, total(counts[child])
        as_leaf, as_tree = _as_leaf(counts[node], limit), total(errors[first:stop])
        raised = as_leaf
        if column[largest] != LEAF:
            raised, passed = _if_raised(tree, data, largest, rows, weights, limit)
            work += passed
        states[node], errors[node] = _DONE, as_tree
        if as_leaf < min(as_tree, raised) + _SLACK:
            column[node], errors[node] = LEAF, as_leaf
        elif raised < as_tree + _SLACK:
            column[node], threshold[node] = column[largest], threshold[largest]
            first_child[node], n_children[node] = first_child[largest], n_children[largest]
            states[node] = _NEW
            stack.append((node, rows, weights))


@kernel
def _if_raised(
    tree: Tree, data: Training, top: int, rows: np.ndarray, weights: np.ndarray, limit: Limit
) -> tuple[float, int]:
    """The estimated errors of a subtree that took all these rows, and the work it was to tell."""
    stack, errors, work = [(top, rows, weights)], 0.0, 0
    while len(stack):
        node, rows, weights = stack.pop()
        work += len(rows)
        counts = np.empty((tree.n_children[node], data.n_classes))
        rows, weights, starts, _, _ = divide(
            data.values[tree.column[node]],
            tree.threshold[node],
            rows,
            weights,
            data.classes,
            counts,
        )
        for branch in range(len(counts)):
            child, start, stop = tree.first_child[node] + branch, starts[branch], starts[branch + 1]
            if tree.column[child] == LEAF:
                errors += _as_leaf(counts[branch], limit)
            else:
                stack.append((child, rows[start:stop], weights[start:stop]))
    return errors, work
