"""The compiled loops behind the measures. A set of rows is often held as the bits of an integer."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from toolkit.runtime import simd
from toolkit.runtime.compiling import kernel
from toolkit.runtime.parallel import in_chunks
from toolkit.runtime.simd import WIDTH
from toolkit.tables.distance import Metric, add_if_known, column_term, tied_up_to, to_block
from toolkit.tables.nearest import tie_order

# The minimum spanning tree


class _Links(NamedTuple):
    """Each row's shortest link to another component."""

    targets: np.ndarray  # -1 if it is not known
    lengths: np.ndarray  # with no target, a lower bound
    slots: np.ndarray  # how far the row's list of neighbours has been read


def minimum_spanning_tree(
    distances: np.ndarray,
    neighbors: np.ndarray,
    ranks: np.ndarray,
    nearest_outside: Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
) -> np.ndarray:
    """The n - 1 edges of the exact tree, by Borůvka's method.

    Each row starts as a component, and each round joins every component to the nearest other one.
    A row's list of nearest `neighbors` (n × k) nearly always holds its shortest link to another
    component. Where it does not, `nearest_outside(rows, components, radius)` searches for it.
    """
    n = len(ranks)
    components = np.arange(n)
    links = _Links(neighbors[:, 0].copy(), distances[:, 0].copy(), np.zeros(n, dtype=np.int64))
    edges = np.empty((n - 1, 2), dtype=np.int64)
    n_edges = 0
    while n_edges < n - 1:
        # 1. Find each component's shortest link among those in the lists.
        arguments = distances, neighbors, components, links
        in_chunks("Spanning tree", _skip_inner_links, n, *arguments, cost=10)
        best_rows, shortest = _shortest_links(components, links, ranks)

        # 2. Search from the rows whose list has run out, if they might have a shorter link.
        radius = shortest[components]
        in_doubt = (links.targets < 0) & (links.lengths <= tied_up_to.py_func(radius))
        if in_doubt.any():
            # The largest component need not search, because the others will find it.
            largest = np.bincount(components).argmax()
            rows = np.flatnonzero(in_doubt & (components != largest))
            if len(rows):
                found = nearest_outside(rows, components, radius[rows])
                links.lengths[rows], links.targets[rows] = found
                best_rows, _ = _shortest_links(components, links, ranks)
            best_rows[largest] = -1

        # 3. Add these links to the tree.
        n_edges = _join_components(components, best_rows, links.targets, edges, n_edges)
    return edges


@kernel
def _skip_inner_links(
    start: int,
    stop: int,
    distances: np.ndarray,
    neighbors: np.ndarray,
    components: np.ndarray,
    links: _Links,
) -> None:
    """Move each row along its list, to the first neighbour that is in another component."""
    for row in range(start, stop):
        while links.targets[row] >= 0 and components[links.targets[row]] == components[row]:
            links.slots[row] += 1
            slot = links.slots[row]
            if slot < neighbors.shape[1]:
                links.targets[row] = neighbors[row, slot]
                links.lengths[row] = distances[row, slot]
            else:
                links.targets[row] = -1


@kernel
def _shortest_links(
    components: np.ndarray, links: _Links, ranks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each component, the row with the shortest known link, and the length of that link."""
    best_rows = np.full(len(components), -1)
    shortest = np.full(len(components), np.inf)
    for row in range(len(components)):
        component = components[row]
        length = links.lengths[row]
        if links.targets[row] < 0 or length > tied_up_to(shortest[component]):
            continue
        is_shorter = tied_up_to(length) < shortest[component]
        best = best_rows[component]
        if is_shorter or _tie_key(row, links, ranks) < _tie_key(best, links, ranks):
            best_rows[component] = row
            shortest[component] = length
    return best_rows, shortest


@kernel(inner=True)
def _tie_key(row: int, links: _Links, ranks: np.ndarray) -> int:
    return tie_order(ranks[row], ranks[links.targets[row]])


@kernel
def _join_components(
    parents: np.ndarray, rows: np.ndarray, targets: np.ndarray, edges: np.ndarray, n_edges: int
) -> int:
    """Add the links of these rows by union-find, and return the new number of edges."""
    for row in rows:
        if row < 0:
            continue
        root = _find_root(parents, row)
        other_root = _find_root(parents, targets[row])
        if root != other_root:
            parents[max(root, other_root)] = min(root, other_root)
            edges[n_edges, 0] = row
            edges[n_edges, 1] = targets[row]
            n_edges += 1
    for row in range(len(parents)):  # a row's parent comes before it, so one pass finds every root
        parents[row] = parents[parents[row]]
    return n_edges


@kernel(inner=True)
def _find_root(parents: np.ndarray, row: int) -> int:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


# The spheres of t1


class Spheres(NamedTuple):
    """Sorted by class, and then from the largest down."""

    centres: np.ndarray  # as blocks
    squared_radii: np.ndarray
    class_ends: np.ndarray  # the index after the last sphere of the same class
    groups: np.ndarray
    remains: np.ndarray


@kernel
def sphere_radii(to_enemy: np.ndarray, enemies: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Mutual nearest enemies meet halfway. Any other sphere grows until it meets its enemy's.

    `to_enemy` holds squared distances, and `order` sorts them.
    """
    radii = np.sqrt(to_enemy) / 2
    for row in order:
        enemy = enemies[row]
        if enemy >= 0 and tied_up_to(to_enemy[enemy]) < to_enemy[row]:
            radii[row] = np.sqrt(to_enemy[row]) - radii[enemy]
    return radii


@kernel
def absorb_spheres(start: int, stop: int, spheres: Spheres, metric: Metric) -> None:
    """Let each remaining sphere remove the later ones of its class whose centres are inside it."""
    centres = spheres.centres
    for row in range(start, stop):
        if not spheres.remains[row]:
            continue
        queries = centres[row // WIDTH]
        end = spheres.class_ends[row]
        just_inside = spheres.squared_radii[row] * (1 - 1e-9) - 1e-24
        for block in range(row // WIDTH, (end + WIDTH - 1) // WIDTH):
            distances = to_block(queries, row % WIDTH, centres[block], metric, True)
            inside = simd.bitmask(distances <= just_inside)
            while inside:
                other = block * WIDTH + simd.first_set_bit(inside)
                inside &= inside - 1
                if row < other < end and spheres.groups[other] != spheres.groups[row]:
                    spheres.remains[other] = False


# The graph of the network measures


class Candidates(NamedTuple):
    """Sorted rows. Each can be linked within its class's range, but not within its patient's."""

    blocks: np.ndarray
    class_starts: np.ndarray
    class_ends: np.ndarray
    patient_starts: np.ndarray
    patient_ends: np.ndarray


@kernel
def link_near_rows(
    start: int,
    stop: int,
    rows: Candidates,
    metric: Metric,
    epsilon: float,
    degrees: np.ndarray,
    adjacency: np.ndarray,
) -> None:
    """Count the links of each row, and write them to `adjacency` unless that is empty."""
    limit = epsilon * rows.blocks.shape[1] * (1 - 1e-9)  # Gower's distance is a mean, not a sum
    for first in range(start, stop, WIDTH):
        queries = rows.blocks[first // WIDTH]
        end = min(first + WIDTH, stop)
        first_block = rows.class_starts[first] // WIDTH
        end_block = (rows.class_ends[end - 1] + WIDTH - 1) // WIDTH
        for block in range(first_block, end_block):
            others = rows.blocks[block]
            for row in range(first, end):
                links = simd.bitmask(to_block(queries, row - first, others, metric, False) <= limit)
                links &= _lanes_in_range(rows.class_starts[row], rows.class_ends[row], block)
                links &= ~_lanes_in_range(rows.patient_starts[row], rows.patient_ends[row], block)
                degrees[row] += simd.count_bits(links)
                if len(adjacency):
                    adjacency[row, block] = links


@kernel(inner=True)
def _lanes_in_range(start: int, stop: int, block: int) -> int:
    """A bit for each row of a block whose index is in `range(start, stop)`."""
    low = min(max(start - block * WIDTH, 0), WIDTH)
    high = min(max(stop - block * WIDTH, 0), WIDTH)
    return (1 << high) - (1 << low)


@kernel
def clustering_coefficients(
    start: int, stop: int, adjacency: np.ndarray, patients: np.ndarray, coefficients: np.ndarray
) -> None:
    """For each row, the proportion of the pairs among its neighbours that are linked.

    Each pair is counted at the later of its two rows. One patient's rows are adjacent, and make no
    pair.
    """
    for row in range(start, stop):
        first_word = (adjacency[row] != 0).argmax()
        n_linked = 0
        n_pairs = 0
        n_earlier = 0
        n_of_earlier_patients = 0
        patient = -1
        for word in range(first_word, adjacency.shape[1]):
            neighbors = adjacency[row, word]
            while neighbors:
                bit = simd.first_set_bit(neighbors)
                neighbors &= neighbors - 1
                other = 64 * word + bit
                if patients[other] != patient:
                    patient = patients[other]
                    n_of_earlier_patients = n_earlier
                n_pairs += n_of_earlier_patients
                n_earlier += 1

                common = adjacency[row, word] & adjacency[other, word]
                n_linked += simd.count_bits(common & ((1 << bit) - 1))
                # Unsigned indices need no check for a negative one.
                for earlier in range(np.uint32(first_word), np.uint32(word)):
                    n_linked += simd.count_bits(adjacency[row, earlier] & adjacency[other, earlier])
        coefficients[row] = n_linked / max(n_pairs, 1)


@kernel
def multiply_adjacency(
    start: int, stop: int, adjacency: np.ndarray, vector: np.ndarray, product: np.ndarray
) -> None:
    for row in range(start, stop):
        total = 0.0
        for word in range(adjacency.shape[1]):
            neighbors = adjacency[row, word]
            while neighbors:
                total += vector[np.uint32(64 * word + simd.first_set_bit(neighbors))]
                neighbors &= neighbors - 1
        product[row] = total


# The nearest friend and enemy with each column left out in turn


class LabelledPoints(NamedTuple):
    rows: np.ndarray  # rows × columns
    blocks: np.ndarray  # the same, as blocks
    caps: np.ndarray  # as in `Metric`
    classes: np.ndarray
    groups: np.ndarray


@kernel
def nearest_without_each_column(
    start: int, stop: int, points: LabelledPoints, nearest: np.ndarray
) -> None:
    """Fill `nearest`, which is rows × (friend, enemy) × omitted column, in one pass over all pairs.

    A distance is held as the mean of the columns' terms, which is the squared distance divided by
    the number of columns.
    """
    rows, blocks, caps, classes, groups = points
    sums = np.empty((2, WIDTH))
    radii = np.empty(2)  # for friends and for enemies: the largest distance over omitted columns
    for row in range(start, stop):
        radii[:] = np.inf
        for block in range(len(blocks)):
            near = _within_radius(rows[row], blocks[block], caps, max(radii[0], radii[1]), sums)
            while near:
                lane = simd.first_set_bit(near)
                near &= near - 1
                other = block * WIDTH + lane
                if other < len(rows) and groups[other] != groups[row]:
                    side = int(classes[other] != classes[row])
                    total, n_shared = sums[0, lane], sums[1, lane]
                    best = nearest[row, side]
                    radii[side] = _offer_pair(best, rows[row], rows[other], caps, total, n_shared)


@kernel(inner=True)
def _within_radius(
    query: np.ndarray, block: np.ndarray, caps: np.ndarray, radius: float, sums: np.ndarray
) -> int:
    """The lanes that come within the radius once their most different column is left out.

    `sums` receives each lane's total of terms, and its number of shared columns.
    """
    total = simd.broadcast(0.0)
    n_shared = simd.broadcast(0.0)
    largest = simd.broadcast(0.0)
    for column in range(len(block)):
        term = column_term(query[column] - simd.load(block[column]), caps[column], True)
        total, n_shared = add_if_known(total, n_shared, term)
        largest = simd.maximum(largest, term)
    simd.store(sums[0], total)
    simd.store(sums[1], n_shared)
    return simd.bitmask(total - largest <= radius * (n_shared - 1)) | simd.bitmask(n_shared <= 1)


@kernel(inner=True)
def _offer_pair(
    best: np.ndarray,
    query: np.ndarray,
    other: np.ndarray,
    caps: np.ndarray,
    total: float,
    n_shared: float,
) -> float:
    """Lower each omitted column's `best` distance to this pair's, and return the largest."""
    # Two rows with no shared column are at the greatest distance, which is 1.
    with_all = total / n_shared if n_shared else 1.0
    scale = 1 / (n_shared - 1) if n_shared > 1 else 0.0
    offset = 0.0 if n_shared > 1 else 1.0
    largest = 0.0
    for column in range(len(query)):
        term = (query[column] - other[column]) ** 2
        capped = caps[column] if term > caps[column] else term
        without = with_all if np.isnan(term) else (total - capped) * scale + offset
        best[column] = min(without, best[column])
        largest = max(largest, best[column])
    return largest
