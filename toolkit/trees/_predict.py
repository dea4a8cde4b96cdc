"""Predicting with one tree, and with the trees of a forest.

Model files store `FittedTree` and `Ensemble` under their fields' names.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from toolkit.runtime import parallel
from toolkit.runtime.budget import check_memory
from toolkit.runtime.compiling import kernel
from toolkit.trees._data import TrainingData
from toolkit.trees._grow import random_below
from toolkit.trees._partition import (
    NodeRows,
    Partition,
    fill_branches,
    find_branches,
    measure_branches,
)
from toolkit.trees._tree import LEAF, MISSING, TOLERANCE, Tree, branch_for, total

_SMALLEST_BLOCK = 8192  # of rows that set out down a tree together
_LARGEST_BLOCK = 131_072
_FEW_ROWS = 6  # fewer rows than this are faster one by one
_ONE_ROOT = np.zeros(1, dtype=np.int64)
_ALL_TREES = np.ones((0, 0), dtype=bool)  # as `voters`: every tree votes on every row


class FittedTree(NamedTuple):
    """A compact tree with what it needs to predict."""

    tree: Tree
    estimates: np.ndarray  # nodes × outputs: class probabilities, votes or a mean
    shares: np.ndarray  # each node's fraction of its parent's training weight

    @classmethod
    def from_sums(cls, tree: Tree, sums: np.ndarray) -> Self:
        """Estimate by dividing each node's sums by its weight. An empty leaf uses its parent's."""
        estimates = np.empty(sums.shape)
        fractions = np.empty(len(sums))
        _divide_by_weights(tree, sums, estimates, fractions)
        return cls(tree, estimates, fractions)

    def predict(self, values: np.ndarray) -> np.ndarray:
        """For each row, the weighted mean of the estimates of the leaves that it reaches."""
        result = np.zeros((values.shape[1], self.estimates.shape[1]))
        self.add_predictions(values, result)
        return result

    def add_predictions(self, values: np.ndarray, totals: np.ndarray) -> None:
        """Add what `predict` would give to an array of rows × outputs."""
        arguments = (self, _ONE_ROOT, None, values, _ALL_TREES, totals[None])
        cost = 5 * math.log2(len(self.shares) + 1)
        parallel.in_chunks(
            "Predicting", _add_votes, len(totals), *arguments, cost=cost, multiple=_SMALLEST_BLOCK
        )

    def visits(self, row: np.ndarray) -> Iterator[tuple[int, float]]:
        """Yield each node that one row reaches, depth first, with the fraction of it that does."""
        tree = self.tree
        stack = [(0, 1.0)]
        while stack:
            node, fraction = stack.pop()
            yield node, fraction
            if tree.column[node] == LEAF:
                continue
            children = tree.children(node)
            branch = _branch_for(row[tree.column[node]], tree.threshold[node], tree.groups, node)
            if branch != MISSING:
                stack.append((children[branch], fraction))
                continue
            for child in reversed(children):
                if self.shares[child]:
                    stack.append((child, fraction * self.shares[child]))

    def reach(self, values: np.ndarray, node: int) -> np.ndarray:
        """The fraction of each row that reaches a node."""
        # Make the node a leaf that predicts 1, and let all other leaves predict 0.
        column = self.tree.column.copy()
        column[node] = LEAF
        indicator = np.zeros((len(column), 1))
        indicator[node] = 1
        tree = self.tree._replace(column=column)
        return FittedTree(tree, indicator, self.shares).predict(values)[:, 0]


@kernel
def _divide_by_weights(
    tree: Tree, sums: np.ndarray, estimates: np.ndarray, fractions: np.ndarray
) -> None:
    fractions[:] = 1.0  # which stays for a root
    for node in range(len(sums)):  # a parent comes before its children
        weight = total(tree.counts[node])
        if weight >= TOLERANCE:
            for output in range(sums.shape[1]):
                estimates[node, output] = sums[node, output] / weight
        if tree.column[node] == LEAF:
            continue
        for child in range(tree.first_child[node], tree.first_child[node] + tree.n_children[node]):
            child_weight = total(tree.counts[child])
            fractions[child] = child_weight / weight if child_weight >= TOLERANCE else 0.0
            for output in range(sums.shape[1]):
                estimates[child, output] = estimates[node, output]


class Ensemble(NamedTuple):
    """The trees of a forest."""

    fitted: FittedTree  # the nodes of all the trees, one tree after another
    roots: np.ndarray  # each tree's first node, followed by the number of nodes
    grouping: np.ndarray  # by node: its row of `Tree.groups`, which only nominal tests have

    @property
    def n_trees(self) -> int:
        return len(self.roots) - 1

    @property
    def block_size(self) -> int:
        """How many rows it takes for most nodes of a tree to be reached by several."""
        nodes_per_tree = len(self.fitted.shares) // self.n_trees
        return min(max(8 * nodes_per_tree, _SMALLEST_BLOCK), _LARGEST_BLOCK)

    def votes(
        self, values: np.ndarray, voters: np.ndarray = _ALL_TREES, by_tree: bool = False
    ) -> np.ndarray:
        """The votes as rows × classes, or as trees × rows × classes.

        `voters` is trees × rows, and says which trees vote on which rows.
        """
        n_rows = values.shape[1]
        shape = (self.n_trees if by_tree else 1, n_rows, self.fitted.estimates.shape[1])
        check_memory("Keeping each tree's votes", 16 * math.prod(shape), "Give fewer rows.")
        votes = np.zeros(shape)
        arguments = (self.fitted, self.roots[:-1], self.grouping, values, voters, votes)
        cost = 40 * self.n_trees
        together = min(max(math.ceil(n_rows / parallel.n_threads()), 256), self.block_size)
        parallel.in_chunks("Voting", _add_votes, n_rows, *arguments, cost=cost, multiple=together)
        return votes if by_tree else votes[0]

    def permutation_errors(
        self, data: TrainingData, out_of_bag: np.ndarray, seeds: np.ndarray
    ) -> np.ndarray:
        """Trees × columns: the out-of-bag errors that are added by shuffling a column."""
        errors = np.zeros((self.n_trees, len(data.values)))
        rows = np.ascontiguousarray(data.values.T)
        arguments = (self, rows, data.classes, out_of_bag, seeds, errors)
        cost = 500 * len(rows)
        parallel.in_chunks("Importance", _permutation_errors, self.n_trees, *arguments, cost=cost)
        return errors


class _Stack(NamedTuple):
    """The nodes that a row has still to visit, with the fraction of it that reaches each."""

    nodes: np.ndarray
    fractions: np.ndarray


@kernel(inner=True)
def _descend(
    fitted: FittedTree,
    group_rows: np.ndarray | None,
    start: int,
    start_fraction: float,
    row: np.ndarray,
    stack: _Stack,
    tested: np.ndarray | None,
    result: np.ndarray,
) -> None:
    """Send one row down from a node, add its estimates to `result`, and mark the columns `tested`.

    Where its value is missing, the row goes down every branch, in the proportions of the training
    rows. `group_rows` is `Ensemble.grouping`, or None for a single tree.
    """
    tree = fitted.tree
    stack.nodes[0] = start
    stack.fractions[0] = start_fraction
    n_waiting = 1
    while n_waiting:
        n_waiting -= 1
        node = stack.nodes[n_waiting]
        fraction = stack.fractions[n_waiting]
        while tree.column[node] != LEAF:
            column = tree.column[node]
            if tested is not None:
                tested[column] = True
            group_row = node if group_rows is None else group_rows[node]
            branch = branch_for(row[column], tree.threshold[node], tree.groups, group_row)
            if branch == MISSING:
                break
            node = tree.first_child[node] + branch

        if tree.column[node] == LEAF:
            for output in range(len(result)):
                result[output] += fraction * fitted.estimates[node, output]
            continue
        first = tree.first_child[node]
        for child in range(first, first + tree.n_children[node]):
            if fitted.shares[child]:
                stack.nodes[n_waiting] = child
                stack.fractions[n_waiting] = fraction * fitted.shares[child]
                n_waiting += 1


class _Groups(NamedTuple):
    """Groups of rows that wait at nodes. The last group to be added is taken first."""

    rows: np.ndarray  # those of one group after another
    fractions: np.ndarray  # the fraction of each of those rows that reaches the group's node
    nodes: np.ndarray  # by group
    starts: np.ndarray
    stops: np.ndarray
    branches: np.ndarray  # a working array for `Partition`


@kernel(inner=True)
def _descend_together(
    fitted: FittedTree,
    group_rows: np.ndarray | None,
    values: np.ndarray,
    groups: _Groups,
    stack: _Stack,
    result: np.ndarray,
) -> None:
    """Do what `_descend` does, for all the rows of the first group.

    Many rows are faster together, since each node is then read once. Each row meets its leaves in
    the same order either way, so its result does not depend on the other rows.
    """
    tree = fitted.tree
    n_waiting = 1
    while n_waiting:
        n_waiting -= 1
        node = groups.nodes[n_waiting]
        end = groups.stops[n_waiting]
        rows = groups.rows[groups.starts[n_waiting] : end]
        fractions = groups.fractions[groups.starts[n_waiting] : end]
        if tree.column[node] == LEAF:
            for output in range(result.shape[1]):
                estimate = fitted.estimates[node, output]
                for i in range(len(rows)):
                    result[rows[i], output] += fractions[i] * estimate
            continue

        first, n_children = tree.first_child[node], tree.n_children[node]
        children = slice(n_waiting, n_waiting + n_children)
        parts = Partition(
            groups.rows,
            groups.fractions,
            groups.starts[children],
            groups.stops[children],
            groups.branches[: len(rows)],
            fitted.shares[first : first + n_children],
        )
        has_room = False
        if len(rows) >= _FEW_ROWS:
            group_row = node if group_rows is None else group_rows[node]
            column = values[tree.column[node]]
            find_branches(
                rows, column, tree.threshold[node], tree.groups, group_row, parts.branches
            )
            size = measure_branches(parts.branches, parts.fractions, parts.starts)
            has_room = end + size <= len(groups.rows)
        if not has_room:
            for i in range(len(rows)):
                row = rows[i]
                _descend(
                    fitted, group_rows, node, fractions[i], values[:, row], stack, None, result[row]
                )
            continue

        for branch in range(n_children):
            groups.nodes[n_waiting + branch] = first + branch
            parts.starts[branch] += end
        fill_branches(NodeRows(node, rows, fractions), parts)
        n_waiting += n_children


@kernel
def _add_votes(
    start: int,
    stop: int,
    fitted: FittedTree,
    roots: np.ndarray,
    group_rows: np.ndarray | None,
    values: np.ndarray,
    voters: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Add the trees' estimates for the rows from `start` to `stop` to `votes`.

    `votes` is trees × rows × outputs. If it has room for only one tree, it gets their sum.
    """
    n_nodes = len(fitted.shares)
    stack = _Stack(np.empty(n_nodes, dtype=np.int64), np.empty(n_nodes))
    block_size = max(min(_LARGEST_BLOCK, stop - start), 1)
    room = 16 * block_size
    groups = _Groups(
        np.empty(room, dtype=np.uint32),
        np.empty(room),
        np.empty(n_nodes, dtype=np.int64),
        np.empty(n_nodes, dtype=np.int64),
        np.empty(n_nodes, dtype=np.int64),
        np.empty(block_size, dtype=np.int32),
    )
    all_vote = len(voters) == 0
    for first_row in range(start, stop, block_size):
        for number in range(len(roots)):
            n_rows = 0
            for row in range(first_row, min(first_row + block_size, stop)):
                groups.rows[np.uint64(n_rows)] = row
                groups.fractions[np.uint64(n_rows)] = 1.0
                n_rows += all_vote or voters[number, row]  # otherwise the next row overwrites it
            groups.nodes[0] = roots[number]
            groups.starts[0] = 0
            groups.stops[0] = n_rows
            result = votes[min(number, len(votes) - 1)]
            _descend_together(fitted, group_rows, values, groups, stack, result)


@kernel
def _permutation_errors(
    start: int,
    stop: int,
    ensemble: Ensemble,
    rows: np.ndarray,
    classes: np.ndarray,
    out_of_bag: np.ndarray,
    seeds: np.ndarray,
    errors: np.ndarray,
) -> None:
    """For the trees from `start` to `stop`, swap in the values of other out-of-bag rows."""
    fitted, group_rows = ensemble.fitted, ensemble.grouping
    n_nodes = len(fitted.shares)
    stack = _Stack(np.empty(n_nodes, dtype=np.int64), np.empty(n_nodes))
    vote = np.empty(fitted.estimates.shape[1])
    tested = np.empty(rows.shape[1], np.bool_)
    values = np.empty(rows.shape[1])
    held_out = np.empty(len(rows), dtype=np.int64)
    for number in range(start, stop):
        root = ensemble.roots[number]
        n_held_out = 0
        for row in range(len(rows)):
            if out_of_bag[number, row]:
                held_out[n_held_out] = row
                n_held_out += 1
        random_state = ~seeds[number : number + 1]  # not the numbers that grew the tree
        for row in held_out[:n_held_out]:
            for column in range(len(values)):
                values[column] = rows[row, column]
            vote[:] = 0
            tested[:] = False
            _descend(fitted, group_rows, root, 1.0, values, stack, tested, vote)
            correct = vote[classes[row]]
            for column in range(len(values)):
                if tested[column]:  # no other column can change this row's vote
                    donor = held_out[random_below(random_state, n_held_out)]
                    values[column] = rows[donor, column]
                    vote[:] = 0
                    _descend(fitted, group_rows, root, 1.0, values, stack, None, vote)
                    errors[number, column] += correct - vote[classes[row]]
                    values[column] = rows[row, column]


@kernel
def _branch_for(value: float, threshold: float, groups: np.ndarray, node: int) -> int:
    """Call `branch_for` from Python."""
    return branch_for(value, threshold, groups, node)
