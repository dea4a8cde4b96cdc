"""Growing a tree from the root down, and growing the trees of a random forest.

`grow_subtree` is the loop that all the models share. `grow` runs it on several threads for one
large tree, and `grow_bootstrap_trees` runs it once for each tree of a forest.
"""

from typing import NamedTuple, Self

import numpy as np

from toolkit.runtime import parallel, simd
from toolkit.runtime.compiling import kernel
from toolkit.runtime.progress import Progress
from toolkit.trees._criteria import LN2, Grouping
from toolkit.trees._split import (
    UNLIMITED,
    Node,
    Settings,
    Workspace,
    choose_by_gain_ratio,
    choose_by_squared_error,
    load_weights,
    nominal_split,
    threshold_split,
)
from toolkit.trees._tree import (
    LEAF,
    MISSING,
    TOLERANCE,
    NodeRows,
    Partition,
    TrainingData,
    Tree,
    leaf_errors,
    partition,
    row_of,
    threshold_at,
    total,
)

# One job of a thread ends when it has made so many nodes, or has read so many values.
_NODES_PER_JOB = 1024
_VALUES_PER_JOB = 1_000_000


@kernel(inner=True, allocates=True)
def grow_subtree(
    data: TrainingData,
    settings: Settings,
    root: Node,
    tree: Tree,
    workspace: Workspace,
    grouping: Grouping | None,
    in_average: np.ndarray | None,
    targets: np.ndarray | None,
    sampler: "FeatureSampler | None",
    max_work: int,
) -> tuple[int, list[tuple]]:
    """Split nodes into `tree` until none is left, the tree is full, or `max_work` values are read.

    One of `in_average` (C4.5 and ID3), `targets` (regression) and `sampler` (a forest) is given.
    It decides how splits are chosen, and numba compiles only that way.

    Returns the number of nodes made, and the nodes that are still waiting to be split. Those are
    plain tuples, because returning a `Node` would run Python code that an interrupt could break.
    """
    tree.column[0] = LEAF
    stack = [root[:]]
    n_nodes = len(stack)
    max_nodes = len(tree.column) - len(workspace.branch_weights)
    n_sorted = len(root.records) // len(root.rows)
    branch_of = np.empty(data.values.shape[1] if n_sorted else 0, dtype=np.int32)
    work = 0
    while len(stack) and work < max_work and n_nodes < max_nodes:
        node = Node(*stack.pop())
        work += len(node.rows) * len(data.values)

        # 1. Choose the column to test. If no split is worth making, the node stays a leaf.
        column = LEAF
        if in_average is not None:
            column = choose_by_gain_ratio(data, settings, node, in_average, workspace, grouping)
        if targets is not None:
            column = choose_by_squared_error(data, settings, node, targets, workspace, grouping)
        if sampler is not None:
            column = choose_from_sample(data, settings, node, sampler, workspace, grouping)
        if column == LEAF:
            continue
        first_child = n_nodes
        n_nodes += _write_test(data, node, column, first_child, tree, workspace, grouping, sampler)

        # 2. Divide the node's rows, and their sorted records, among the branches.
        values = data.values[column]
        if sampler is not None:
            _impute_at_random(values, node.rows, sampler)
            values = sampler.imputed
        counts = tree.counts[first_child:n_nodes]
        node_rows = NodeRows(node.number, node.rows, node.weights)
        parts = partition(tree, node_rows, values, data.classes, counts)
        records = np.empty(len(parts.rows) * n_sorted, dtype=np.int64)
        if sampler is None:
            cursors = np.empty(len(counts), dtype=np.int64)
            _partition_records(node, parts, branch_of, cursors, records)

        # 3. Do the same for each child that can be split. The largest child waits longest, so that
        #    a small one does not keep the arrays of all its siblings in memory.
        depth = node.depth + 1
        bottom = len(stack)
        most_rows = 0
        for branch in range(len(counts)):
            if depth < settings.max_depth and _can_split(counts[branch], settings):
                start, stop = parts.starts[branch], parts.starts[branch + 1]
                rows = parts.rows[start:stop]
                weights = parts.weights[start:stop]
                child_records = records[start * n_sorted : stop * n_sorted]
                child = (first_child + branch, depth, rows, weights, child_records, counts[branch])
                if most_rows and len(rows) > most_rows:
                    child, stack[bottom] = stack[bottom], child
                stack.append(child)
                most_rows = max(most_rows, len(rows))
    return n_nodes, stack


@kernel(inner=True)
def _can_split(counts: np.ndarray, settings: Settings) -> bool:
    """A node needs more than one class, and enough rows for two branches."""
    regression = len(counts) == 1
    impure = regression or leaf_errors(counts) >= TOLERANCE
    return impure and total(counts) > 2 * settings.min_cases - TOLERANCE


@kernel(inner=True)
def _write_test(
    data: TrainingData,
    node: Node,
    column: int,
    first_child: int,
    tree: Tree,
    workspace: Workspace,
    grouping: Grouping | None,
    sampler: "FeatureSampler | None",
) -> int:
    """Write the chosen test into the tree, with a leaf on each branch, and count the branches."""
    n_branches = data.n_levels[column]
    threshold = np.nan
    if not data.n_levels[column]:
        if sampler is None:
            records = node.records[data.sorted_index[column] * len(node.rows) :]
        else:
            records = sampler.best_records
        n_branches = 2
        threshold = threshold_at(data, column, records, workspace.cuts[column])
    elif grouping is not None:
        n_branches = 0
        for level in range(data.n_levels[column]):
            branch = grouping.branches[column, level]
            tree.groups[node.number, level] = branch
            n_branches = max(n_branches, branch + 1)
    tree.column[node.number] = column
    tree.threshold[node.number] = threshold
    tree.first_child[node.number] = first_child
    tree.n_children[node.number] = n_branches
    for child in range(first_child, first_child + n_branches):
        tree.column[child] = LEAF
    return n_branches


@kernel(inner=True)
def _partition_records(
    node: Node, parts: Partition, branch_of: np.ndarray, cursors: np.ndarray, result: np.ndarray
) -> None:
    """Give each branch the records of its rows. They stay in order, so nothing is sorted again."""
    n_rows = len(node.rows)
    n_sorted = len(node.records) // n_rows
    if not n_sorted:
        return
    for i in range(n_rows):
        branch_of[node.rows[i]] = parts.branches[i]
    for index in range(n_sorted):
        for branch in range(len(cursors)):
            start, stop = parts.starts[branch], parts.starts[branch + 1]
            cursors[branch] = start * n_sorted + index * (stop - start)
        for record in node.records[index * n_rows : (index + 1) * n_rows]:
            branch = branch_of[row_of(record)]
            if branch != MISSING:
                position = cursors[np.uint32(branch)]
                result[np.uint64(position)] = record
                cursors[np.uint32(branch)] = position + 1
                continue
            for branch in range(len(cursors)):
                if parts.fractions[branch]:
                    result[cursors[branch]] = record
                    cursors[branch] += 1


def grow(
    data: TrainingData,
    settings: Settings,
    weights: np.ndarray,
    *,
    in_average: np.ndarray | None = None,
    targets: np.ndarray | None = None,
    group_levels: bool = False,
) -> Tree:
    """Grow a full tree on the rows whose weight is not 0.

    For classes, `in_average` marks the columns that count in C4.5's average gain. For a numeric
    outcome, give `targets`. Each job grows a part of the tree, and the nodes that it leaves waiting
    become new jobs. So the nodes are in no fixed order until `compact` numbers them.
    """
    max_levels = data.n_levels.max()
    capacity = _NODES_PER_JOB + max(2, max_levels)

    def grow_part(node: Node) -> tuple[Tree, list[tuple]]:
        part = Tree.allocate(capacity, data.n_classes, max_levels if group_levels else 0)
        part.counts[0] = node.counts
        root = node._replace(number=0)
        workspace = Workspace.allocate(data)
        grouping = Grouping.allocate(data) if group_levels else None
        arguments = (data, settings, root, part, workspace, grouping, in_average, targets)
        cost = 10 * len(node.rows) * len(data.values)
        n_nodes, waiting = parallel.interruptibly(_grow_part, *arguments, cost=cost)
        return Tree(*(array[:n_nodes].copy() for array in part)), waiting

    rows = np.flatnonzero(weights)
    records = data.records.ravel()
    if len(rows) < len(weights):
        records = records[(weights > 0)[row_of.py_func(records)]]
    counts = np.bincount(data.classes, weights, data.n_classes)
    jobs = [Node(0, 0, rows, weights[rows], records, counts)]

    parts = []
    replaced_nodes = []
    part_roots = []
    offset = 0
    with Progress("Growing the tree", counts.sum()) as progress:
        for node, (part, waiting) in parallel.drain(grow_part, jobs):
            part.first_child[:] += offset
            new_jobs = [Node(offset + number, *state) for number, *state in waiting]
            jobs += sorted(new_jobs, key=lambda job: -len(job.rows))
            parts.append(part)
            replaced_nodes.append(node.number)
            part_roots.append(offset)
            offset += len(part.column)
            progress.advance(node.counts.sum() - sum(job.counts.sum() for job in new_jobs))

    # Join the parts: the root of each takes the place of the node that it was grown from.
    tree = Tree.concatenate(parts)
    destinations, sources = np.array([replaced_nodes, part_roots])
    for array in tree:
        array[destinations] = array[sources]
    return tree


@kernel
def _grow_part(*arguments: object) -> tuple[int, list[tuple]]:
    """Call `grow_subtree` from Python for a single tree."""
    return grow_subtree(*arguments, None, _VALUES_PER_JOB)


# Random forests


class FeatureSampler(NamedTuple):
    """One thread's state for sampling columns at each node.

    A node reads only a few columns, so it collects a column's sorted records when that column is
    drawn. A single tree passes the records of all columns down instead.
    """

    random_state: np.ndarray  # one integer, for `random_below`
    max_features: int
    positions: np.ndarray  # numeric columns × rows: each row's position in `TrainingData.records`
    columns: np.ndarray  # all the columns, with those that have been drawn first
    bitset: np.ndarray  # a bit for each position
    records: np.ndarray  # the node's records in the column that is being tried
    best_records: np.ndarray  # and in the best column so far
    imputed: np.ndarray  # by row: the tested column, with its missing values filled in

    @classmethod
    def allocate(cls, data: TrainingData, positions: np.ndarray, max_features: int) -> Self:
        n_columns, n_rows = data.values.shape
        return cls(
            random_state=np.zeros(1, dtype=np.uint64),
            max_features=max_features,
            positions=positions,
            columns=np.arange(n_columns),
            bitset=np.zeros(n_rows // 64 + 1, dtype=np.int64),
            records=np.empty(n_rows, dtype=np.int64),
            best_records=np.empty(n_rows, dtype=np.int64),
            imputed=np.empty(n_rows),
        )


def record_positions(data: TrainingData) -> np.ndarray:
    """Find each row's position in each sorted column, which all the samplers of a forest share."""
    positions = np.empty(data.records.shape, dtype=np.int32)
    in_order = np.arange(data.values.shape[1], dtype=np.int32)
    np.put_along_axis(positions, row_of.py_func(data.records), in_order, axis=1)
    return positions


@kernel
def grow_bootstrap_trees(
    data: TrainingData,
    settings: Settings,
    patients: np.ndarray,
    n_patients: int,
    seeds: np.ndarray,
    trees: Tree,
    out_of_bag: np.ndarray,
    workspace: Workspace,
    grouping: Grouping,
    sampler: FeatureSampler,
) -> np.ndarray:
    """Grow a tree for each seed, one after another in `trees`, and return their numbers of nodes.

    `out_of_bag` is trees × rows. It is set to whether a tree's sample left a row out.
    """
    sizes = np.empty(len(seeds), dtype=np.int64)
    times_drawn = np.empty(n_patients)
    rows = np.empty(len(patients), dtype=np.int64)
    weights = np.empty(len(patients))
    capacity = len(trees.column) // len(seeds)
    start = 0
    for number in range(len(seeds)):
        nodes = slice(start, start + capacity)
        tree = Tree(
            trees.column[nodes],
            trees.threshold[nodes],
            trees.first_child[nodes],
            trees.n_children[nodes],
            trees.counts[nodes],
            trees.groups[nodes],
        )
        sampler.random_state[0] = seeds[number]
        for column in range(len(sampler.columns)):
            sampler.columns[column] = column

        # The bootstrap sample. A row's weight is the number of times that its patient was drawn.
        times_drawn[:] = 0
        for _ in range(n_patients):
            times_drawn[random_below(sampler.random_state, n_patients)] += 1
        n_rows = 0
        for row in range(len(patients)):
            weight = times_drawn[patients[row]]
            rows[n_rows] = row
            weights[n_rows] = weight
            n_rows += weight > 0  # otherwise the next row overwrites this one
            tree.counts[0, data.classes[row]] += weight
            out_of_bag[number, row] = weight == 0

        no_records = rows[:0]
        root = Node(0, 0, rows[:n_rows], weights[:n_rows], no_records, tree.counts[0])
        sizes[number], _ = grow_subtree(
            data, settings, root, tree, workspace, grouping, None, None, sampler, UNLIMITED
        )
        start += sizes[number]
    return sizes


@kernel(inner=True)
def choose_from_sample(
    data: TrainingData,
    settings: Settings,
    node: Node,
    sampler: FeatureSampler,
    workspace: Workspace,
    grouping: Grouping,
) -> int:
    """Choose the column of most gain among a random few. If none can be split, draw more."""
    weight_kind = load_weights(data, node, workspace)
    columns = sampler.columns
    records = sampler.records[: len(node.rows)]
    margin = TOLERANCE / (total(node.counts) * LN2)
    best_column = LEAF
    best_gain = 0.0
    for n_drawn in range(len(columns)):
        if n_drawn >= sampler.max_features and best_column != LEAF:
            break
        # One step of the Fisher-Yates shuffle draws a column without replacement.
        drawn = n_drawn + random_below(sampler.random_state, len(columns) - n_drawn)
        columns[n_drawn], columns[drawn] = columns[drawn], columns[n_drawn]
        column = columns[n_drawn]

        if data.n_levels[column]:
            gain, _ = nominal_split(data, settings, node, column, workspace, grouping)
        else:
            index = data.sorted_index[column]
            positions = sampler.positions[index]
            _collect_records(data.records[index], positions, node.rows, sampler.bitset, records)
            gain, _ = threshold_split(data, settings, node, column, records, weight_kind, workspace)
        if gain > best_gain + margin:
            best_column = column
            best_gain = gain
            for i in range(len(records)):
                sampler.best_records[i] = records[i]
    return best_column


@kernel(inner=True)
def _collect_records(
    records: np.ndarray,
    positions: np.ndarray,
    rows: np.ndarray,
    bitset: np.ndarray,
    result: np.ndarray,
) -> None:
    """Copy some rows' records out of a sorted column, in sorted order."""
    if len(rows) ** 2 < len(bitset):  # for a few rows, insertion sort is faster
        for i in range(len(rows)):
            position = positions[rows[i]]
            j = i
            while j and positions[row_of(result[j - 1])] > position:
                result[j] = result[j - 1]
                j -= 1
            result[j] = records[position]
        return

    # Set the bit at each row's position, and then read the set bits from first to last.
    for row in rows:
        position = np.uint32(positions[np.uint32(row)])
        bitset[position >> 6] |= 1 << (position & 63)
    n_found = np.uint32(0)
    for word in range(len(bitset)):
        bits = bitset[word]
        bitset[word] = 0
        while bits:
            result[n_found] = records[np.uint32(64 * word + simd.first_set_bit(bits))]
            n_found = np.uint32(n_found + 1)
            bits &= bits - 1


@kernel(inner=True)
def _impute_at_random(values: np.ndarray, rows: np.ndarray, sampler: FeatureSampler) -> None:
    """Give each row with a missing value the value of a random row at the same node.

    If such rows went down every branch of an unpruned tree, their number would keep doubling.
    """
    for row in rows:
        value = values[row]
        while np.isnan(value):
            value = values[rows[random_below(sampler.random_state, len(rows))]]
        sampler.imputed[row] = value


@kernel(inner=True)
def random_below(state: np.ndarray, n: int) -> int:
    """A random integer from 0 to n - 1, by SplitMix64. A tree's draws depend on its seed alone."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(((z >> np.uint64(32)) * np.uint64(n)) >> np.uint64(32)))
