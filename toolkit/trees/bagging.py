"""Growing many trees on samples of the patients, and taking their votes."""

import math
from typing import NamedTuple

import numpy as np

from toolkit.runtime import threads
from toolkit.runtime.budget import check_memory
from toolkit.runtime.compiling import kernel
from toolkit.trees.drawing import Lottery, below
from toolkit.trees.growing import grow_from
from toolkit.trees.merging import Merging
from toolkit.trees.predicting import EVERYONE, Fitted, add_votes, descend
from toolkit.trees.settings import Scratch, Settings
from toolkit.trees.structure import LEAF, Tree
from toolkit.trees.training import MOST_ROWS, Training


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
        threads.in_chunks("Voting", add_votes, n, *arguments, cost=40 * n_trees, multiple=256)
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
        threads.in_chunks("Importance", _shuffle, len(seeds), *arguments, cost=500 * len(rows))
        return losses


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
        threads.in_chunks("Growing trees", lambda a, b: grow(a + done, b + done), rest, cost=cost)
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
