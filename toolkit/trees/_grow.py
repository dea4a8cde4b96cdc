"""Growing a tree, or the trees of a forest."""

from typing import Any, NamedTuple

import numpy as np

from toolkit.runtime import parallel
from toolkit.runtime.budget import check_memory
from toolkit.runtime.compiling import kernel
from toolkit.runtime.progress import Progress
from toolkit.trees._criteria import Merging
from toolkit.trees._predict import Fitted, Woods
from toolkit.trees._split import (
    Lottery,
    Scratch,
    Settings,
    below,
    choose_by_gain_ratio,
    choose_by_sampling,
    choose_by_variance,
    without_gaps,
)
from toolkit.trees._tree import (
    GAP,
    LEAF,
    MOST_ROWS,
    TINY,
    Training,
    Tree,
    divide,
    leaf_errors,
    row_of,
    threshold_at,
    total,
)

_NODES = 1024  # that a thread may make in one piece, beyond one test's branches


class Bud(NamedTuple):
    """A node that is still to be split, with the rows that reach it."""

    node: int
    depth: int
    rows: np.ndarray
    weights: np.ndarray
    entries: np.ndarray  # these rows' part of `Training.entries`, flat
    counts: np.ndarray


def grow(
    data: Training,
    settings: Settings,
    weights: np.ndarray,
    *,
    in_average: np.ndarray | None = None,
    group_levels: bool = False,
    targets: np.ndarray | None = None,
) -> Tree:
    """The full tree, on the rows of some weight. Give `in_average` or `targets`, as to `grow_from`.

    Its nodes are numbered as they were finished, until `compact` sorts them.
    """
    room = _NODES + max(2, data.n_levels.max())

    def grow_piece(bud: Bud) -> tuple[Tree, list[Any]]:
        piece = Tree(
            np.full(room, LEAF),
            np.zeros(room),
            np.zeros(room, dtype=np.int64),
            np.zeros(room, dtype=np.int64),
            np.zeros((room, data.n_classes)),
            np.zeros((room, data.n_levels.max() * group_levels), dtype=np.int32),
        )
        piece.counts[0] = bud.counts
        scratch, merging = Scratch.make(data), Merging.make(data) if group_levels else None
        size, still_open = parallel.interruptibly(
            _grow_piece,
            data,
            settings,
            scratch,
            merging,
            in_average,
            targets,
            None,
            piece,
            *bud[1:5],
            cost=10 * len(bud.rows) * len(data.values),
        )
        return Tree(*(array[:size].copy() for array in piece)), still_open

    counts = np.bincount(data.classes, weights, data.n_classes)
    rows, entries = np.flatnonzero(weights), data.entries.ravel()
    if len(rows) < len(weights):
        entries = entries[(weights > 0)[entries & MOST_ROWS]]
    buds = [Bud(0, 0, rows, weights[rows], entries, counts)]
    pieces, grafts, n_nodes = [], [], 0
    with Progress("Growing the tree", counts.sum()) as progress:
        for bud, (piece, still_open) in parallel.drain(grow_piece, buds):
            piece.first_child[:] += n_nodes
            opened = [
                Bud(n_nodes + node, depth, rows, its_weights, entries, piece.counts[node])
                for node, depth, rows, its_weights, entries in still_open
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
def _grow_piece(*arguments: Any) -> Any:
    return grow_from(*arguments)


@kernel(inner=True, allocates=True)
def grow_from(
    data: Training,
    settings: Settings,
    scratch: Scratch,
    merging: Merging | None,
    in_average: np.ndarray | None,
    targets: np.ndarray | None,
    lottery: Lottery | None,
    tree: Tree,
    depth: int,
    rows: np.ndarray,
    weights: np.ndarray,
    entries: np.ndarray,
) -> tuple[int, list[Any]]:
    """One of three chooses the tests, and only its part is compiled.

    `in_average` marks the columns whose gains make up the average that a test of C4.5 must reach,
    `targets` are numbers whose variance to lower, and a `lottery` draws a forest's columns.
    """
    stack = [(0, depth, rows, weights, entries)]
    size, work, n_slots = 1, 0, len(entries) // len(rows)
    room = len(tree.column) - max(2, len(scratch.by_level))
    while len(stack) and work < settings.piece and size < room:
        node, depth, rows, weights, entries = stack.pop()
        work += len(rows) * len(data.values)
        column = LEAF
        if lottery is not None:
            column = choose_by_sampling(
                data, settings, rows, weights, tree.counts[node], scratch, merging, lottery
            )
        if in_average is not None:
            column = choose_by_gain_ratio(
                data,
                settings,
                rows,
                weights,
                entries,
                tree.counts[node],
                in_average,
                scratch,
                merging,
            )
        if targets is not None:
            column = choose_by_variance(
                data, settings, rows, weights, entries, targets, scratch, merging
            )
        if column == LEAF:
            continue
        n_children, threshold = scratch.cuts[column], np.nan
        if not data.n_levels[column]:
            own = entries[data.slots[column] * len(rows) :] if lottery is None else lottery.best
            n_children, threshold = 2, threshold_at(data, column, own, scratch.cuts[column])
        if merging is not None:
            for level in range(data.n_levels[column]):
                tree.groups[node, level] = merging.groups[column, level]
        tree.column[node], tree.threshold[node] = column, threshold
        tree.first_child[node], tree.n_children[node] = size, n_children
        counts, tree.column[size : size + n_children] = tree.counts[size : size + n_children], LEAF
        cells = data.values[column]
        if lottery is not None:
            without_gaps(cells, rows, lottery)
            cells = lottery.cells
        new_rows, new_weights, starts, branches, shares = divide(
            tree, node, cells, rows, weights, data.classes, counts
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
            if depth + 1 < settings.max_depth and _can_split(counts[branch], settings):
                own = new_entries[start * n_slots : stop * n_slots]
                stack.append(
                    (size + branch, depth + 1, new_rows[start:stop], new_weights[start:stop], own)
                )
                if stop - start > len(stack[bottom][2]):
                    stack[bottom], stack[-1] = stack[-1], stack[bottom]
        size += n_children
    return size, stack


@kernel(inner=True)
def _can_split(counts: np.ndarray, settings: Settings) -> bool:
    mixed = len(counts) == 1 or leaf_errors(counts) >= TINY  # numbers count as a single class
    return mixed and total(counts) > 2 * settings.min_cases - TINY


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


def plant(
    data: Training, min_cases: float, n_drawn: int, patients: np.ndarray, seeds: np.ndarray
) -> tuple[Woods, np.ndarray]:
    """A tree for each seed, and which rows each has not seen (trees × rows)."""
    n, levels = data.values.shape[1], data.n_levels.max()
    settings = Settings(min_cases, by_ratio=False, wary=False, piece=2**62)
    places = np.empty(data.entries.shape, dtype=np.int32)
    np.put_along_axis(places, data.entries & MOST_ROWS, np.arange(n, dtype=np.int32), axis=1)
    check_memory(f"A forest of {len(seeds):,} trees", len(seeds) * n, "Lower n_estimators.")
    unseen, parts, room = np.empty((len(seeds), n), dtype=bool), {}, 3 * n + levels + 8

    task = f"A forest on {n:,} rows with a column of {levels:,} levels"
    check_memory(task, 4 * room * levels, "Drop ids and free text, or merge rare levels.")

    def grow(start: int, stop: int) -> None:
        # Trees are packed one after another, and the pages that are left over are never touched.
        most, whole = (stop - start) * room, np.int64
        nodes = Tree(
            np.zeros(most, dtype=whole),
            np.zeros(most),
            np.zeros(most, dtype=whole),
            np.zeros(most, dtype=whole),
            np.zeros((most, data.n_classes)),
            np.zeros((most, levels), dtype=np.int32),
        )
        space = Scratch.make(data), Merging.make(data), Lottery.make(data, places, n_drawn)
        sizes = _grow(
            data,
            settings,
            *space,
            patients,
            patients.max() + 1,
            seeds[start:stop],
            nodes,
            unseen[start:stop],
        )
        kept = [array[: sizes.sum()].copy() for array in nodes[:-1]]
        parts[start] = (*kept, nodes.groups[np.flatnonzero(np.isnan(kept[1]))]), sizes

    cost, done = max(40 * n * n_drawn, 4 * room * levels), 0
    if len(seeds) * room * (data.n_classes + levels + 8) > 1e8:  # the first tree tells the size
        grow(0, done := 1)
        check_memory(
            f"A forest of {len(seeds):,} trees on {n:,} rows",
            3 * len(seeds) * sum(array.nbytes for array in parts[0][0]),
            "Raise min_cases, or lower n_estimators.",
        )
    rest = len(seeds) - done
    if rest:
        parallel.in_chunks("Growing trees", lambda a, b: grow(a + done, b + done), rest, cost=cost)
    trees, sizes = zip(*(parts.pop(start) for start in sorted(parts)), strict=True)
    tree, roots = (
        Tree(*map(np.concatenate, zip(*trees, strict=True))),
        np.concatenate([[0], *sizes]).cumsum(),
    )
    tree.first_child[:] += np.repeat(roots[:-1], np.diff(roots))
    return Woods(Fitted.of(tree, tree.counts), roots, np.isnan(tree.threshold).cumsum() - 1), unseen


@kernel
def _grow(
    data: Training,
    settings: Settings,
    scratch: Scratch,
    merging: Merging,
    lottery: Lottery,
    patients: np.ndarray,
    n_patients: int,
    seeds: np.ndarray,
    nodes: Tree,
    unseen: np.ndarray,
) -> np.ndarray:
    sizes, draws = np.empty(len(seeds), dtype=np.int64), np.empty(n_patients)
    rows, weights = np.empty(len(patients), dtype=np.int64), np.empty(len(patients))
    start, room = 0, len(nodes.column) // len(seeds)
    for number in range(len(seeds)):
        own = slice(start, start + room)
        tree = Tree(
            nodes[0][own], nodes[1][own], nodes[2][own], nodes[3][own], nodes[4][own], nodes[5][own]
        )
        lottery.state[0], draws[:], tree.column[0], n = seeds[number], 0, LEAF, 0
        for column in range(len(lottery.columns)):
            lottery.columns[column] = column
        for _ in range(len(draws)):
            draws[below(lottery.state, len(draws))] += 1
        for row in range(len(patients)):
            rows[n], weights[n] = row, draws[patients[row]]
            tree.counts[0, data.classes[row]] += weights[n]
            unseen[number, row] = weights[n] == 0
            n += weights[n] > 0
        sizes[number], _ = grow_from(
            data,
            settings,
            scratch,
            merging,
            None,
            None,
            lottery,
            tree,
            np.int64(0),
            rows[:n],
            weights[:n],
            rows[:0],
        )
        start += sizes[number]
    return sizes
