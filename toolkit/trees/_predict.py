"""Predicting with one tree, with the trees of a forest, and with a list of rules.

Model files store `FittedTree` and `Ensemble` under their fields' names.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from toolkit.runtime import parallel, simd
from toolkit.runtime.budget import check_memory
from toolkit.runtime.compiling import kernel
from toolkit.trees._grow import random_below
from toolkit.trees._tree import (
    LEAF,
    MISSING,
    TOLERANCE,
    Condition,
    TrainingData,
    Tree,
    branch_for,
)

_BATCH = 128  # the number of rows that are handled side by side
_ALL_TREES = np.ones((0, 0), dtype=bool)  # as `voters`: every tree votes on every row


class FittedTree(NamedTuple):
    """A compact tree with what it needs to predict."""

    tree: Tree
    estimates: np.ndarray  # nodes × outputs: class probabilities, votes or a mean
    shares: np.ndarray  # each node's fraction of its parent's training weight

    @classmethod
    def from_sums(cls, tree: Tree, sums: np.ndarray) -> Self:
        """Estimate by dividing each node's sums by its weight. An empty leaf uses its parent's."""
        weights = np.einsum("ij->i", tree.counts)  # a faster sum over few classes
        parents = tree.parents
        source = np.arange(len(weights))
        while True:
            empty = (weights[source] < TOLERANCE) & (source > 0)
            if not empty.any():
                break
            source[empty] = parents[source[empty]]
        fractions = np.where(weights < TOLERANCE, 0, weights / weights[source[parents]])
        estimates = sums.take(source, axis=0)
        estimates /= weights[source, None]
        return cls(tree, estimates, fractions)

    def predict(self, values: np.ndarray) -> np.ndarray:
        """For each row, the weighted mean of the estimates of the leaves that it reaches."""
        n_rows = values.shape[1]
        result = np.zeros((1, n_rows, self.estimates.shape[1]))
        roots = np.zeros(1, dtype=np.int64)
        arguments = (self, roots, None, values, _ALL_TREES, result)
        parallel.in_chunks("Predicting", _add_votes, n_rows, *arguments, cost=60)
        return result[0]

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


class Ensemble(NamedTuple):
    """The trees of a forest."""

    fitted: FittedTree  # the nodes of all the trees, one tree after another
    roots: np.ndarray  # each tree's first node, followed by the number of nodes
    grouping: np.ndarray  # by node: its row of `Tree.groups`, which only nominal tests have

    @property
    def n_trees(self) -> int:
        return len(self.roots) - 1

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
        parallel.in_chunks("Voting", _add_votes, n_rows, *arguments, cost=cost, multiple=256)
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
    if tree.column[start] == LEAF:  # the usual case after `_descend_batch`, which needs no stack
        for output in range(len(result)):
            result[output] += fitted.estimates[start, output]
        return
    stack.nodes[0] = start
    stack.fractions[0] = 1.0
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


@kernel(inner=True)
def _descend_batch(
    tree: Tree,
    group_rows: np.ndarray | None,
    values: np.ndarray,
    first_row: int,
    batch: np.ndarray,
    node_of: np.ndarray,
) -> None:
    """Move a batch of rows down together, until each is at a leaf or meets a missing value.

    A single row waits for memory at every node. In a batch, the waits of many rows overlap.
    """
    n_moving = len(batch)
    if not n_moving or tree.column[node_of[batch[0]]] == LEAF:
        return
    while n_moving:
        n_left = np.uint32(0)
        for i in range(n_moving):
            row = batch[i]
            node = node_of[row]
            value = values[np.uint32(tree.column[node]), np.uint64(first_row + row)]
            group_row = node if group_rows is None else group_rows[node]
            branch = branch_for(value, tree.threshold[node], tree.groups, group_row)
            if branch != MISSING:
                child = np.uint32(tree.first_child[node] + branch)
                node_of[row] = child
                batch[n_left] = row  # which the next row overwrites if this one is at a leaf
                n_left = np.uint32(n_left + (tree.column[child] != LEAF))
        n_moving = int(n_left)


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
    batch = np.empty(_BATCH, dtype=np.uint32)
    node_of = np.empty(_BATCH, dtype=np.uint32)
    all_vote = len(voters) == 0
    for number in range(len(roots)):
        result = votes[min(number, len(votes) - 1)]
        for first_row in range(start, stop, _BATCH):
            size = min(_BATCH, stop - first_row)
            n_voted_on = 0
            for i in range(size):
                node_of[i] = roots[number]
                batch[n_voted_on] = i
                n_voted_on += all_vote or voters[number, first_row + i]
            _descend_batch(fitted.tree, group_rows, values, first_row, batch[:n_voted_on], node_of)
            for row in range(first_row, first_row + size):
                if all_vote or voters[number, row]:
                    node = node_of[np.uint32(row - first_row)]
                    _descend(fitted, group_rows, node, values[:, row], stack, None, result[row])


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
            _descend(fitted, group_rows, root, values, stack, tested, vote)
            correct = vote[classes[row]]
            for column in range(len(values)):
                if tested[column]:  # no other column can change this row's vote
                    donor = held_out[random_below(random_state, n_held_out)]
                    values[column] = rows[donor, column]
                    vote[:] = 0
                    _descend(fitted, group_rows, root, values, stack, None, vote)
                    errors[number, column] += correct - vote[classes[row]]
                    values[column] = rows[row, column]


@kernel
def _branch_for(value: float, threshold: float, groups: np.ndarray, node: int) -> int:
    """Call `branch_for` from Python."""
    return branch_for(value, threshold, groups, node)


# Finding the first rule that each row satisfies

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
    upper_edges: np.ndarray  # by bin. A column has a power of two, and its last is for NaN.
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
            n_bins = 1 << (len(edges) + 1).bit_length()
            upper_edges = np.full(n_bins, np.inf)
            upper_edges[: len(edges)] = edges
            upper_edges[-1] = np.nan
            accepted = np.zeros((_RULES_PER_INDEX, n_bins), dtype=bool)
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
            _find_bins(batch, index.upper_edges, index.starts[i], index.starts[i + 1], bins[i])
        for i in range(size):
            first[row + i] = min(first[row + i], offset + _first_rule(bins, i, index.bits))


@kernel(inner=True)
def _find_bins(
    values: np.ndarray, upper_edges: np.ndarray, start: int, stop: int, bins: np.ndarray
) -> None:
    """Run a binary search for each value, side by side and without branching."""
    bins[:] = start
    step = np.uint32((stop - start) // 2)
    while step:
        for i in range(len(values)):
            beyond = not values[i] <= upper_edges[np.uint32(bins[i] + step - 1)]  # NaN always is
            bins[i] += step * np.uint32(beyond)
        step = np.uint32(step >> 1)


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
