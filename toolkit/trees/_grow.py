"""Growing a tree from the root down, and growing the trees of a random forest.

`grow_subtree` is the loop that all the models share. `Grower` runs it on several threads for one
large tree, and `grow_bootstrap_trees` runs it once for each tree of a forest.
"""

from typing import NamedTuple, Self

import numpy as np

from toolkit.runtime import parallel
from toolkit.runtime.compiling import kernel
from toolkit.runtime.progress import Progress
from toolkit.trees._criteria import Grouping
from toolkit.trees._cuts import subtract, tally
from toolkit.trees._data import MAX_ROWS, TrainingData, threshold_between
from toolkit.trees._partition import (
    NodeRows,
    Partition,
    branches_taken,
    divide_records,
    divide_records_in_two,
    divide_rows,
    is_two_way,
    rows_of_branch,
)
from toolkit.trees._split import (
    UNLIMITED,
    Node,
    Settings,
    Workspace,
    choose_by_gain_ratio,
    choose_by_squared_error,
    either_side,
)
from toolkit.trees._tree import LEAF, MISSING, TOLERANCE, Tree, leaf_errors, make_leaf, total

# One job of a thread ends when it has made so many nodes, or has cost so many steps.
_NODES_PER_JOB = 1024
_COST_PER_JOB = 2_000_000


class Job(NamedTuple):
    """A node that is waiting to be split, with the training rows that reach it."""

    number: int
    depth: int
    rows: np.ndarray
    weights: np.ndarray  # of those rows
    records: np.ndarray  # those rows' sorted records, one sorted column after another
    histogram: np.ndarray  # of those rows, or empty if they have not been tallied yet


@kernel(inner=True, allocates=True)
def grow_subtree(
    data: TrainingData,
    settings: Settings,
    root: Job,
    tree: Tree,
    workspace: Workspace,
    grouping: Grouping | None,
    in_average: np.ndarray | None,
    targets: np.ndarray | None,
    sampler: "FeatureSampler | None",
    max_work: int,
) -> tuple[int, list[tuple]]:
    """Split nodes into `tree` until none is left, the tree is full, or `max_work` steps are taken.

    Either `in_average` (for classes) or `targets` (for regression) is given. A forest also gives
    a `sampler`. They decide how splits are chosen, and numba compiles only that way.

    Returns the number of nodes made, and the nodes that are still waiting to be split. Those are
    plain tuples, because returning a `Job` would run Python code that an interrupt could break.
    """
    make_leaf(tree, 0)
    for i in range(len(root.rows)):
        tree.counts[0, data.classes[root.rows[i]]] += root.weights[i]
    stack = [(0, root.depth, root.rows, root.weights, root.records, root.histogram)]
    n_nodes = len(stack)
    max_nodes = len(tree.column) - len(workspace.branch_weights)
    not_tallied = workspace.histogram[:0]
    work = 0
    while len(stack) and work < max_work and n_nodes < max_nodes:
        number, depth, rows, weights, records, histogram = stack.pop()
        work += _cost(data, len(rows), len(records))
        if not len(histogram):
            histogram = workspace.histogram
            if targets is None and sampler is None:
                tally(data, rows, weights, data.binned_columns, histogram)
        node = Node(number, rows, weights, records, tree.counts[number], histogram)

        # 1. Choose the column to test. If no split is worth making, the node stays a leaf.
        column = LEAF
        if targets is not None:
            column = choose_by_squared_error(data, settings, node, targets, workspace, grouping)
        if in_average is not None:
            column = choose_split(data, settings, node, in_average, sampler, workspace, grouping)
        if column == LEAF:
            continue
        first_child = n_nodes
        n_nodes += _write_test(data, node, column, first_child, tree, workspace, grouping)

        # 2. Divide the node's rows among the branches.
        reaching = NodeRows(number, rows, weights)
        branches = branches_taken(tree, reaching, data.values[column])
        if sampler is not None and total(histogram[:, data.first_bins[column + 1] - 1]):
            _follow_random_rows(branches, sampler)
        child_counts = tree.counts[first_child:n_nodes]
        parts = divide_rows(reaching, branches, data.classes, child_counts)
        largest = _branch_with_most_rows(parts)
        if depth + 1 >= settings.max_depth:
            continue

        # 3. Hand down what spares the children work: sorted records, or histograms.
        of_largest = not_tallied
        of_others = not_tallied
        if sampler is None:
            is_own = depth > 0  # the root's records belong to the table
            child_records = _divide_records(node, parts, largest, is_own, workspace)
            if settings.subtract_histograms and is_two_way(parts):
                of_largest, of_others = _child_histograms(data, node, parts, largest)

        # 4. Do the same for each child that can be split. The largest child waits longest, so that
        #    a small one does not keep the arrays of all its siblings in memory.
        bottom = len(stack)
        for branch in range(len(child_counts)):
            if _can_split(child_counts[branch], settings):
                part = slice(parts.starts[branch], parts.stops[branch])
                if sampler is None:
                    records = child_records[branch]
                child = (
                    first_child + branch,
                    depth + 1,
                    parts.rows[part],
                    parts.weights[part],
                    records,
                    of_largest if branch == largest else of_others,
                )
                if branch == largest and len(stack) > bottom:
                    child, stack[bottom] = stack[bottom], child
                stack.append(child)
    return n_nodes, stack


@kernel(inner=True)
def _cost(data: TrainingData, n_rows: int, n_records: int) -> int:
    """About how many nanoseconds it takes to split a node."""
    fixed_cost = 100 * len(data.values) + len(data.upper_edges)
    return fixed_cost + n_rows * (4 + len(data.binned_columns) // 2) + 3 * n_records


@kernel(inner=True)
def choose_split(
    data: TrainingData,
    settings: Settings,
    node: Node,
    in_average: np.ndarray,
    sampler: "FeatureSampler | None",
    workspace: Workspace,
    grouping: Grouping | None,
) -> int:
    """Choose among all the columns or, in a forest, among a random few.

    If none of the few can be split, as many again are drawn.
    """
    size = len(workspace.columns) if sampler is None else sampler.max_features
    for start in range(0, len(workspace.columns), size):
        columns = workspace.columns[start : start + size]
        if sampler is not None:
            _shuffle_first(workspace.columns[start:], len(columns), sampler.random_state)
            tally(data, node.rows, node.weights, columns, node.histogram)
        column = choose_by_gain_ratio(
            data, settings, node, columns, in_average, workspace, grouping
        )
        if column != LEAF:
            return column
    return LEAF


@kernel(inner=True)
def _branch_with_most_rows(parts: Partition) -> int:
    largest = 0
    most_rows = 0
    for branch in range(len(parts.starts)):
        n_rows = parts.stops[branch] - parts.starts[branch]
        if n_rows > most_rows:
            largest = branch
            most_rows = n_rows
    return largest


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
) -> int:
    """Write the chosen test into the tree, with a leaf on each branch, and count the branches."""
    n_branches = data.n_levels[column]
    threshold = np.nan
    if not data.n_levels[column]:
        n_branches = 2
        low, high = either_side(data, node, column, workspace.cuts[column])
        threshold = threshold_between(data, column, low, high)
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
        make_leaf(tree, child)
    return n_branches


@kernel(inner=True, allocates=True)
def _divide_records(
    node: Node, parts: Partition, largest: int, may_overwrite: bool, workspace: Workspace
) -> list[np.ndarray]:
    """Give each branch the records of its rows. They stay in order, so nothing is sorted again."""
    n_sorted = len(node.records) // len(node.rows)
    records = np.empty(len(parts.rows) * n_sorted, dtype=np.int64)
    cursors = np.empty(len(parts.starts), dtype=np.int64)
    by_branch = []
    for branch in range(len(cursors)):
        cursors[branch] = parts.starts[branch] * n_sorted
        by_branch.append(records[cursors[branch] : parts.stops[branch] * n_sorted])
    if not n_sorted:
        return by_branch

    if is_two_way(parts):
        _note_by_row(node.rows, parts.branches, workspace.side_of)
        if may_overwrite:  # reusing memory is faster
            by_branch[largest] = node.records[: len(by_branch[largest])]
        divide_records_in_two(node.records, workspace.side_of, by_branch[0], by_branch[1])
    else:
        _note_by_row(node.rows, parts.branches, workspace.branch_of)
        divide_records(node.records, workspace.branch_of, parts.fractions, cursors, records)
    return by_branch


@kernel(inner=True)
def _note_by_row(rows: np.ndarray, branches: np.ndarray, by_row: np.ndarray) -> None:
    for i in range(len(rows)):
        by_row[rows[i]] = branches[i]


@kernel(inner=True, allocates=True)
def _child_histograms(
    data: TrainingData, node: Node, parts: Partition, largest: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give the histograms of the larger and the smaller of two children, tallying only one."""
    of_larger = np.empty(node.histogram.shape)
    of_smaller = np.empty(node.histogram.shape)
    smaller = rows_of_branch(parts, 1 - largest, 0)
    tally(data, smaller.rows, smaller.weights, data.binned_columns, of_smaller)
    subtract(node.histogram, of_smaller, of_larger)
    return of_larger, of_smaller


class Grower:
    """Grows full trees on one table.

    For classes, `in_average` marks the columns that count in C4.5's average gain. For a numeric
    outcome, give `targets`.
    """

    def __init__(
        self,
        data: TrainingData,
        settings: Settings,
        *,
        in_average: np.ndarray | None = None,
        targets: np.ndarray | None = None,
        group_levels: bool = False,
    ) -> None:
        self.data = data
        self.settings = settings
        self.in_average = in_average
        self.targets = targets
        self.group_levels = group_levels
        self._idle: list[tuple[Tree, Workspace, Grouping | None]] = []  # one for each thread

    def grow(self, training: NodeRows) -> Tree:
        """Grow a tree on some weighted rows.

        Each job grows a part of the tree, and the nodes that it leaves waiting become new jobs. So
        the nodes are in no fixed order until `compact` numbers them.
        """
        first_part, waiting = self._grow_part(self._root(training))
        if not waiting:
            return first_part

        jobs = [Job(*state) for state in waiting]
        parts = [first_part]
        replaced_nodes = []
        part_roots = []
        offset = len(first_part.column)
        with Progress("Growing the tree", sum(job.weights.sum() for job in jobs)) as progress:
            for node, (part, waiting) in parallel.drain(self._grow_part, jobs):
                part.first_child[part.column != LEAF] += offset
                new_jobs = [Job(offset + number, *state) for number, *state in waiting]
                jobs += sorted(new_jobs, key=lambda job: len(job.rows))
                parts.append(part)
                replaced_nodes.append(node.number)
                part_roots.append(offset)
                offset += len(part.column)
                progress.advance(node.weights.sum() - sum(job.weights.sum() for job in new_jobs))

        # Join the parts: the root of each takes the place of the node that it was grown from.
        tree = Tree.concatenate(parts)
        destinations, sources = np.array([replaced_nodes, part_roots])
        for array in tree:
            array[destinations] = array[sources]
        return tree

    def _root(self, training: NodeRows) -> Job:
        data = self.data
        records = data.records.ravel()
        if len(records) and len(training.rows) < len(data.classes):
            is_used = np.zeros(len(data.classes), dtype=bool)
            is_used[training.rows] = True
            records = records[is_used[records & MAX_ROWS]]
        return Job(0, 0, training.rows, training.weights, records, np.empty((0, 0)))

    def _grow_part(self, node: Job) -> tuple[Tree, list[tuple]]:
        try:
            part, workspace, grouping = self._idle.pop()
        except IndexError:
            part, workspace, grouping = self._allocate()
        data = self.data
        arguments = (self.settings, node, part, workspace, grouping, self.in_average, self.targets)
        cost = _cost.py_func(data, len(node.rows), len(node.records))
        n_nodes, waiting = parallel.interruptibly(_grow_part, data, *arguments, cost=cost)
        result = Tree(*[array[:n_nodes].copy() for array in part])
        self._idle.append((part, workspace, grouping))
        return result, waiting

    def _allocate(self) -> tuple[Tree, Workspace, Grouping | None]:
        data = self.data
        max_levels = data.n_levels.max()
        capacity = _NODES_PER_JOB + max(2, max_levels)
        part = Tree.allocate(capacity, data.n_classes, max_levels if self.group_levels else 0)
        grouping = Grouping.allocate(data) if self.group_levels else None
        return part, Workspace.allocate(data), grouping


@kernel
def _grow_part(*arguments: object) -> tuple[int, list[tuple]]:
    """Call `grow_subtree` from Python for a single tree."""
    return grow_subtree(*arguments, None, _COST_PER_JOB)


# Random forests


class FeatureSampler(NamedTuple):
    """One thread's state for sampling columns at each node."""

    random_state: np.ndarray  # one integer, for `random_below`
    max_features: int
    known: np.ndarray  # this and the next are for `_follow_random_rows`
    missing: np.ndarray

    @classmethod
    def allocate(cls, data: TrainingData, max_features: int) -> Self:
        lists = np.empty((2, len(data.classes)), dtype=np.uint32)
        return cls(np.zeros(1, dtype=np.uint64), max_features, *lists)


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
    rows = np.empty(len(patients), dtype=np.uint32)
    weights = np.empty(len(patients))
    no_records = data.records.ravel()
    in_average = np.empty(len(data.values), dtype=np.bool_)
    in_average[:] = True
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
        for column in range(len(workspace.columns)):
            workspace.columns[column] = column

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
            out_of_bag[number, row] = weight == 0

        not_tallied = workspace.histogram[:0]
        root = Job(0, 0, rows[:n_rows], weights[:n_rows], no_records, not_tallied)
        sizes[number], _ = grow_subtree(
            data, settings, root, tree, workspace, grouping, in_average, None, sampler, UNLIMITED
        )
        start += sizes[number]
    return sizes


@kernel(inner=True)
def _shuffle_first(columns: np.ndarray, n: int, random_state: np.ndarray) -> None:
    """Draw the first n columns at random without replacement, by Fisher and Yates's shuffle."""
    for i in range(n):
        drawn = i + random_below(random_state, len(columns) - i)
        columns[i], columns[drawn] = columns[drawn], columns[i]


@kernel(inner=True)
def _follow_random_rows(branches: np.ndarray, sampler: FeatureSampler) -> None:
    """Give each row with a missing value the branch of a random row at the same node.

    If such rows went down every branch of an unpruned tree, their number would keep doubling.
    """
    n_known = 0
    n_missing = 0
    for i in range(len(branches)):  # each position is written to both lists, and stays in one
        sampler.known[np.uint64(n_known)] = i
        sampler.missing[np.uint64(n_missing)] = i
        n_known += branches[i] != MISSING
        n_missing += branches[i] == MISSING
    for position in sampler.missing[:n_missing]:
        branches[position] = branches[sampler.known[random_below(sampler.random_state, n_known)]]


@kernel(inner=True)
def random_below(state: np.ndarray, n: int) -> int:
    """A random integer from 0 to n - 1, by SplitMix64. A tree's draws depend on its seed alone."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(((z >> np.uint64(32)) * np.uint64(n)) >> np.uint64(32)))
