"""Predicting with trees, forests and rules."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from toolkit.runtime import parallel, simd
from toolkit.runtime.budget import check_memory
from toolkit.runtime.compiling import kernel
from toolkit.trees._split import below
from toolkit.trees._tree import GAP, LEAF, TINY, Condition, Training, Tree, branch_for

EVERYONE = np.ones((0, 0), dtype=bool)
_BATCH = 128  # rows that go down a tree side by side


class Fitted(NamedTuple):
    tree: Tree  # compact
    estimates: np.ndarray  # nodes × outputs
    shares: np.ndarray  # each node's share of its parent: where a row with a gap goes

    @classmethod
    def of(cls, tree: Tree, sums: np.ndarray) -> "Fitted":
        """Estimates are `sums` over each node's weight. An empty leaf has its parent's."""
        weight, parents = np.einsum("ij->i", tree.counts), tree.parents
        source = np.arange(len(weight))
        while (empty := (weight[source] < TINY) & (source > 0)).any():
            source[empty] = parents[source[empty]]
        shares = np.where(weight < TINY, 0, weight / weight[source[parents]])
        estimates = sums.take(source, axis=0)
        estimates /= weight[source, None]
        return cls(tree, estimates, shares)

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Each row's blend of the estimates of the leaves that it reaches."""
        blend, root = np.zeros((1, values.shape[1], self.estimates.shape[1])), np.arange(1)
        arguments = *self, root, None, values, EVERYONE, blend
        parallel.in_chunks("Predicting", add_votes, values.shape[1], *arguments, cost=60)
        return blend[0]

    def visits(self, row: np.ndarray) -> Iterator[tuple[int, float]]:
        """Each node that one row reaches, in reading order, with the share of the row."""
        tree, stack = self.tree, [(0, 1.0)]
        while stack:
            node, share = stack.pop()
            yield node, share
            if tree.column[node] != LEAF:
                children = tree.children(node)
                branch = _branch(row[tree.column[node]], tree.threshold[node], tree.groups, node)
                ways = [(c, share * self.shares[c]) for c in children[::-1] if self.shares[c]]
                stack += ways if branch == GAP else [(children[branch], share)]

    def reach(self, values: np.ndarray, node: int) -> np.ndarray:
        """The share of each row that reaches a node."""
        column, only = self.tree.column.copy(), np.zeros((len(self.shares), 1))
        column[node], only[node] = LEAF, 1
        return Fitted(self.tree._replace(column=column), only, self.shares).predict(values)[:, 0]


@kernel
def _branch(value: float, threshold: float, groups: np.ndarray, node: int) -> int:
    return branch_for(value, threshold, groups, node)


@kernel
def add_votes(
    start: int,
    stop: int,
    tree: Tree,
    estimates: np.ndarray,
    shares: np.ndarray,
    roots: np.ndarray,
    grouping: np.ndarray | None,
    values: np.ndarray,
    voters: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Add the estimates of the trees at `roots` to `votes`: trees, or their sum, × rows × outputs.

    `voters` is trees × rows, or `EVERYONE`.
    """
    nodes, weights = np.empty(len(shares), dtype=np.int64), np.empty(len(shares))
    batch, places = np.empty(_BATCH, dtype=np.uint32), np.empty(_BATCH, dtype=np.uint32)
    for number in range(len(roots)):
        own = votes[min(number, len(votes) - 1)]
        for first in range(start, stop, _BATCH):
            size, n = min(_BATCH, stop - first), 0
            for i in range(size):
                batch[n], places[i] = i, roots[number]
                n += not len(voters) or voters[number, first + i]
            _hurry(tree, grouping, values, first, batch[:n], places)
            for row in range(first, first + size):
                if not len(voters) or voters[number, row]:
                    node, cells = np.int64(places[row - first]), values[:, row]
                    descend(
                        node,
                        tree,
                        grouping,
                        estimates,
                        shares,
                        cells,
                        nodes,
                        weights,
                        None,
                        own[row],
                    )


@kernel(inner=True)
def _hurry(
    tree: Tree,
    grouping: np.ndarray | None,
    values: np.ndarray,
    first: int,
    batch: np.ndarray,
    places: np.ndarray,
) -> None:
    """Move rows a level at a time to a leaf or a gap. One alone would wait for each load."""
    n = len(batch) if len(batch) and tree.column[places[batch[0]]] != LEAF else 0
    while n:
        moving = np.uint32(0)
        for i in range(n):
            row = batch[i]
            node = places[row]
            cell = values[np.uint32(tree.column[node]), np.uint64(first + row)]
            own = node if grouping is None else grouping[node]
            branch = branch_for(cell, tree.threshold[node], tree.groups, own)
            if branch != GAP:
                places[row] = node = np.uint32(tree.first_child[node] + branch)
                batch[moving], moving = row, np.uint32(moving + (tree.column[node] != LEAF))
        n = int(moving)


@kernel(inner=True)
def descend(
    root: int,
    tree: Tree,
    grouping: np.ndarray | None,
    estimates: np.ndarray,
    shares: np.ndarray,
    cells: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
    tested: np.ndarray | None,
    blend: np.ndarray,
) -> None:
    """Add one row's estimates to `blend`, and mark the columns `tested` on its way.

    `grouping` gives each node's row of `tree.groups`, if that has fewer rows than there are nodes.
    """
    column, threshold, first_child, n_children, _, groups = tree
    nodes[0], weights[0], waiting = root, 1.0, 1
    while waiting:
        waiting -= 1
        node, weight = nodes[waiting], weights[waiting]
        while column[node] != LEAF:
            if tested is not None:
                tested[column[node]] = True
            own = node if grouping is None else grouping[node]
            branch = branch_for(cells[column[node]], threshold[node], groups, own)
            if branch == GAP:
                break
            node = first_child[node] + branch
        if column[node] == LEAF:
            for label in range(len(blend)):
                blend[label] += weight * estimates[node, label]
            continue
        for child in range(first_child[node], first_child[node] + n_children[node]):
            if shares[child]:
                nodes[waiting], weights[waiting] = child, weight * shares[child]
                waiting += 1


_WORDS = 16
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
        parallel.in_chunks(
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
                return 64 * (start + word) + simd.first_set_bit(found)
    return 2**40


class Woods(NamedTuple):
    fitted: Fitted  # all the trees' nodes, one tree after another
    roots: np.ndarray  # and then their end
    grouping: np.ndarray  # a node's row of `groups`, which only the tests of levels have

    def votes(
        self, values: np.ndarray, voters: np.ndarray = EVERYONE, apart: bool = False
    ) -> np.ndarray:
        """Trees × rows × classes, summed unless `apart`. `voters` is trees × rows."""
        n_trees, n = len(self.roots) - 1, values.shape[1]
        shape = n_trees if apart else 1, n, self.fitted.estimates.shape[1]
        check_memory("Keeping each tree's votes", 16 * math.prod(shape), "Give fewer rows.")
        votes = np.zeros(shape)
        arguments = *self.fitted, self.roots[:-1], self.grouping, values, voters, votes
        parallel.in_chunks("Voting", add_votes, n, *arguments, cost=40 * n_trees, multiple=256)
        return votes

    def losses(self, data: Training, unseen: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """Trees × columns: the votes that a tree gets wrong more when a column is shuffled."""
        losses, rows = np.zeros((len(seeds), len(data.values))), np.ascontiguousarray(data.values.T)
        arguments = (
            *self.fitted,
            self.roots,
            self.grouping,
            rows,
            data.classes,
            unseen,
            seeds,
            losses,
        )
        parallel.in_chunks("Importance", _shuffle, len(seeds), *arguments, cost=500 * len(rows))
        return losses


@kernel
def _shuffle(
    start: int,
    stop: int,
    tree: Tree,
    estimates: np.ndarray,
    shares: np.ndarray,
    roots: np.ndarray,
    grouping: np.ndarray,
    rows: np.ndarray,
    classes: np.ndarray,
    unseen: np.ndarray,
    seeds: np.ndarray,
    losses: np.ndarray,
) -> None:
    nodes, weights = np.empty(len(shares), dtype=np.int64), np.empty(len(shares))
    vote, tested, cells = (
        np.empty(estimates.shape[1]),
        np.empty(rows.shape[1], np.bool_),
        np.empty(rows.shape[1]),
    )
    for number in range(start, stop):
        own, state = np.flatnonzero(unseen[number]), ~seeds[number : number + 1]
        for row in own:
            vote[:], tested[:] = 0, False
            for column in range(len(cells)):
                cells[column] = rows[row, column]
            descend(
                roots[number],
                tree,
                grouping,
                estimates,
                shares,
                cells,
                nodes,
                weights,
                tested,
                vote,
            )
            right = vote[classes[row]]
            for column in range(len(cells)):
                if tested[column]:  # no other can change this row's vote
                    vote[:], cells[column] = 0, rows[own[below(state, len(own))], column]
                    descend(
                        roots[number],
                        tree,
                        grouping,
                        estimates,
                        shares,
                        cells,
                        nodes,
                        weights,
                        None,
                        vote,
                    )
                    losses[number, column] += right - vote[classes[row]]
                    cells[column] = rows[row, column]
