"""The grower. Threads each grow a piece of the tree, and the pieces are then joined."""

from typing import Any, NamedTuple

import numpy as np

from toolkit.runtime import threads
from toolkit.runtime.compiling import kernel
from toolkit.runtime.progress import Progress
from toolkit.trees.splitting import Rules, Scratch, choose
from toolkit.trees.structure import GAP, LEAF, TINY, Tree, divide, leaf_errors, total
from toolkit.trees.training import Training, row_of

_PIECE = 1_000_000  # cells that a thread reads before it hands back the nodes still open
_NODES = 1024  # and the nodes that it may make, beyond one test's branches


class Bud(NamedTuple):
    """A node that is still to be split, with the rows that reach it."""

    node: int
    rows: np.ndarray
    weights: np.ndarray
    entries: np.ndarray  # these rows' part of `Training.entries`, flat
    counts: np.ndarray


def grow(data: Training, rules: Rules, weights: np.ndarray) -> Tree:
    """The full tree. Its nodes are numbered as they were finished, until `compact` sorts them."""
    room = _NODES + data.n_levels.max()

    def grow_piece(bud: Bud) -> tuple[Tree, list[Any]]:
        piece = Tree(
            np.full(room, LEAF),
            np.zeros(room),
            np.zeros(room, dtype=np.int64),
            np.zeros(room, dtype=np.int64),
            np.zeros((room, data.n_classes)),
        )
        piece.counts[0] = bud.counts
        size, still_open = _grow(data, rules, Scratch.make(data), piece, *bud[1:4])
        return Tree(*(array[:size].copy() for array in piece)), still_open

    counts = np.bincount(data.classes, weights, data.n_classes)
    buds = [Bud(0, np.arange(len(weights)), weights, data.entries.ravel(), counts)]
    pieces, grafts, n_nodes = [], [], 0
    with Progress("Growing the tree", counts.sum()) as progress:
        for bud, (piece, still_open) in threads.drain(grow_piece, buds):
            piece.first_child[:] += n_nodes
            opened = [
                Bud(n_nodes + node, rows, its_weights, entries, piece.counts[node])
                for node, rows, its_weights, entries in still_open
            ]
            buds += sorted(opened, key=lambda bud: -len(bud.rows))
            pieces.append(piece)
            grafts.append((bud.node, n_nodes))
            n_nodes += len(piece.column)
            progress.advance(bud.counts.sum() - sum(bud.counts.sum() for bud in opened))
    tree = Tree(*map(np.concatenate, zip(*pieces, strict=True)))
    stumps, roots = np.transpose(grafts)
    for array in tree:
        array[stumps] = array[roots]
    return tree


@kernel
def _grow(
    data: Training,
    rules: Rules,
    scratch: Scratch,
    tree: Tree,
    rows: np.ndarray,
    weights: np.ndarray,
    entries: np.ndarray,
) -> tuple[int, list[Any]]:
    stack = [(0, rows, weights, entries)]
    size, work, n_slots = 1, 0, len(data.entries)
    while len(stack) and work < _PIECE and size < _NODES:
        node, rows, weights, entries = stack.pop()
        work += len(rows) * len(data.values)
        column, threshold = choose(data, rules, rows, weights, entries, tree.counts[node], scratch)
        if column == LEAF:
            continue
        n_children = data.n_levels[column] if data.n_levels[column] else 2
        tree.column[node], tree.threshold[node] = column, threshold
        tree.first_child[node], tree.n_children[node] = size, n_children
        counts = tree.counts[size : size + n_children]
        new_rows, new_weights, starts, branches, shares = divide(
            data.values[column], threshold, rows, weights, data.classes, counts
        )
        for i in range(len(rows)):
            scratch.branch_of[rows[i]] = branches[i]
        new_entries = np.empty(len(new_rows) * n_slots, dtype=np.int64)
        cursors = np.empty(n_children, dtype=np.int64)
        _deal_entries(entries, n_slots, scratch.branch_of, shares, starts, cursors, new_entries)
        # The largest child waits longest, so that no small one keeps its family's arrays alive.
        bottom = len(stack)
        for branch in range(n_children):
            start, stop = starts[branch], starts[branch + 1]
            if _can_split(counts[branch], rules):
                own = new_entries[start * n_slots : stop * n_slots]
                stack.append((size + branch, new_rows[start:stop], new_weights[start:stop], own))
                if stop - start > len(stack[bottom][1]):
                    stack[bottom], stack[-1] = stack[-1], stack[bottom]
        size += n_children
    return size, stack


@kernel(inner=True)
def _can_split(counts: np.ndarray, rules: Rules) -> bool:
    return total(counts) > 2 * rules.min_cases - TINY and leaf_errors(counts) >= TINY


@kernel(inner=True)
def _deal_entries(
    entries: np.ndarray,
    n_slots: int,
    branch_of: np.ndarray,
    shares: np.ndarray,
    starts: np.ndarray,
    cursors: np.ndarray,
    dealt: np.ndarray,
) -> None:
    """Give each branch its rows' entries, still sorted."""
    for slot in range(n_slots):
        for branch in range(len(shares)):
            cursors[branch] = starts[branch] * n_slots + slot * (
                starts[branch + 1] - starts[branch]
            )
        n = len(entries) // n_slots
        for entry in entries[slot * n : (slot + 1) * n]:
            branch = branch_of[row_of(entry)]
            if branch != GAP:
                place = cursors[np.uint32(branch)]
                dealt[np.uint64(place)] = entry
                cursors[np.uint32(branch)] = place + 1
                continue
            for branch in range(len(shares)):
                if shares[branch]:
                    dealt[cursors[branch]] = entry
                    cursors[branch] += 1
