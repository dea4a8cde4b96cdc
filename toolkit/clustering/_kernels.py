"""The compiled loops of the Kohonen map, fuzzy c-means and Condorcet clustering.

The map and fuzzy c-means both need squared distances and weighted means that skip missing values.
`Blocks` stores each row x as a list of entries, so that both become plain sums of products:

    entries of a row:     x (0 if missing)  |  known (0 or 1)  |  1  |  Σ x²
    terms of a centre c:  −2c               |  Σ c²            |     |  1

Their dot product is Σ (x − c)² over the known coordinates. There is one "known" entry for each
column that has missing values, and the constant 1 serves for all the other columns. A weighted sum
of rows holds both Σ w·x and Σ w·known, whose ratio is the weighted mean.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from toolkit.runtime import simd
from toolkit.runtime.compiling import kernel
from toolkit.runtime.parallel import in_chunks
from toolkit.runtime.simd import FOLD, WIDTH, Vector

NEGLIGIBLE_WEIGHT = 1e-290  # A mean with less weight than this would be lost to underflow.


class Blocks(NamedTuple):
    """Rows in blocks of `WIDTH`, so that one vector holds one entry of every row in a block."""

    entries: np.ndarray  # blocks × entries × WIDTH, with zeros after the last row
    known_entry: np.ndarray  # for each coordinate, the entry that says whether it is known
    proportion_known: np.ndarray  # for each row, the proportion of the columns that it has

    @classmethod
    def from_points(cls, points: np.ndarray, columns: np.ndarray) -> Self:
        """Lay out points (coordinates × rows). `columns` gives each coordinate's column."""
        n_coordinates, n_rows = points.shape
        incomplete = np.flatnonzero(np.isnan(points.sum(axis=1)))
        _, first, inverse = np.unique(columns[incomplete], return_index=True, return_inverse=True)
        n_entries = n_coordinates + len(first) + 2
        known_entry = np.full(n_coordinates, n_entries - 2)
        known_entry[incomplete] = n_coordinates + inverse

        entries = _aligned_empty((math.ceil(n_rows / WIDTH), n_entries, WIDTH))
        cost = 2 * n_entries * WIDTH
        in_chunks("Points", _fill_blocks, len(entries), points, known_entry, entries, cost=cost)
        n_missing = np.isnan(points[incomplete[first]]).sum(axis=0)
        return cls(entries, known_entry, 1 - n_missing / len(set(columns.tolist())))

    @property
    def n_rows(self) -> int:
        return len(self.proportion_known)

    def terms(self, centres: np.ndarray) -> np.ndarray:
        """Give the terms of each centre, as centres × entries."""
        return _centre_terms(centres, self.known_entry, self.entries.shape[1])

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Rearrange values from blocks × centres × WIDTH to rows × centres."""
        return values.transpose(0, 2, 1).reshape(-1, values.shape[1])[: self.n_rows]


def _aligned_empty(shape: tuple[int, ...]) -> np.ndarray:
    """Allocate an array that starts on a 64-byte cache line, from which vectors load faster."""
    size = math.prod(shape)
    buffer = np.empty(size + 8)
    start = (-buffer.ctypes.data % 64) // buffer.itemsize
    return buffer[start : start + size].reshape(shape)


@kernel
def _fill_blocks(
    start: int, stop: int, points: np.ndarray, known_entry: np.ndarray, entries: np.ndarray
) -> None:
    for block in range(start, stop):
        entries[block] = 0
        for axis in range(len(points)):
            for lane in range(min(WIDTH, points.shape[1] - block * WIDTH)):
                value = points[axis, block * WIDTH + lane]
                if not np.isnan(value):
                    entries[block, axis, lane] = value
                    entries[block, known_entry[axis], lane] = 1
                    entries[block, -1, lane] += value * value


@kernel
def _centre_terms(centres: np.ndarray, known_entry: np.ndarray, n_entries: int) -> np.ndarray:
    terms = np.zeros((len(centres), n_entries))
    for centre in range(len(centres)):
        terms[centre, -1] = 1
        for axis in range(len(known_entry)):
            terms[centre, axis] = -2 * centres[centre, axis]
            terms[centre, known_entry[axis]] += centres[centre, axis] ** 2
    return terms


@kernel(inner=True)
def _squared_distance(block: np.ndarray, terms: np.ndarray) -> Vector:
    """From each row of a block to one centre. Rounding can leave it slightly below 0."""
    total = simd.broadcast(0.0)
    for entry in range(len(block)):
        total = simd.add_product(total, terms[entry], simd.load(block[entry]))
    return total


@kernel
def move_to_means(
    centres: np.ndarray, sums: np.ndarray, known_entry: np.ndarray, min_weight: float
) -> float:
    """Move each centre to the mean that its weighted sum of rows gives. Return the largest shift.

    A coordinate whose total weight is `min_weight` or less stays where it is.
    """
    largest_shift = 0.0
    for centre in range(len(centres)):
        for axis in range(len(known_entry)):
            weight = sums[centre, known_entry[axis]]
            if weight > min_weight:
                mean = sums[centre, axis] / weight
                largest_shift = max(largest_shift, abs(mean - centres[centre, axis]))
                centres[centre, axis] = mean
    return largest_shift


# The Kohonen map


def nearest_cells(
    rows: Blocks, prototypes: np.ndarray, excluded: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Find each row's nearest cell, other than its `excluded` one, and the squared distance."""
    n_blocks = len(rows.entries)
    # Cell numbers are floats here, because a vector holds only floats.
    cells, distances = np.empty((2, n_blocks, WIDTH))
    if excluded is not None:
        excluded = np.resize(excluded, cells.shape).astype(float)
    terms = rows.terms(prototypes)
    arguments = rows.entries, terms, excluded, cells, distances
    in_chunks("Map", _nearest_cells, n_blocks, *arguments, cost=2 * terms.size)
    return cells.ravel()[: rows.n_rows].astype(np.intp), distances.ravel()[: rows.n_rows]


@kernel
def _nearest_cells(
    start: int,
    stop: int,
    entries: np.ndarray,
    terms: np.ndarray,
    excluded: np.ndarray | None,
    cells: np.ndarray,
    distances: np.ndarray,
) -> None:
    for index in range(start, stop):
        block = entries[index]
        best_cell = simd.broadcast(0.0)
        best_distance = simd.broadcast(np.inf)
        for cell in range(len(terms)):
            distance = _squared_distance(block, terms[cell])
            if excluded is not None:
                distance = simd.where(simd.load(excluded[index]) == cell, np.inf, distance)
            best_cell = simd.where(distance < best_distance, cell, best_cell)
            best_distance = simd.minimum(best_distance, distance)
        simd.store(cells[index], best_cell)
        simd.store(distances[index], best_distance)


def nearest_adjacent_cells(
    rows: Blocks, prototypes: np.ndarray, winners: np.ndarray, adjacent: np.ndarray
) -> np.ndarray:
    """Find each row's nearest cell among those that are adjacent to its winner."""
    terms = rows.terms(prototypes)
    cells = winners.copy()
    arguments = rows.entries, terms, adjacent, cells
    in_chunks("Map", _move_to_adjacent, len(cells), *arguments, cost=8 * terms.shape[1])
    return cells


@kernel
def _move_to_adjacent(
    start: int,
    stop: int,
    entries: np.ndarray,
    terms: np.ndarray,
    adjacent: np.ndarray,
    cells: np.ndarray,
) -> None:
    for row in range(start, stop):
        winner = cells[row]
        best_distance = np.inf
        for index in range(adjacent.shape[1]):
            cell = adjacent[winner, index]
            distance = 0.0
            for entry in range(entries.shape[1]):
                distance += terms[cell, entry] * entries[row // WIDTH, entry, row % WIDTH]
            if cell != winner and distance < best_distance:
                best_distance = distance
                cells[row] = cell


@kernel
def sum_by_cell(entries: np.ndarray, cells: np.ndarray, n_cells: int) -> np.ndarray:
    """Sum the rows that are assigned to each cell, as cells × entries."""
    sums = np.zeros((n_cells, entries.shape[1]))
    for row in range(len(cells)):
        cell = cells[row]
        block, lane = divmod(row, WIDTH)
        for entry in range(entries.shape[1]):
            sums[cell, entry] += entries[block, entry, lane]
    return sums


@kernel
def update_online(
    rows: np.ndarray, prototypes: np.ndarray, positions: np.ndarray, radius: float, rate: float
) -> None:
    """Apply Kohonen's online rule for each row. `prototypes` is coordinates × cells here."""
    n_coordinates, n_cells = prototypes.shape
    distances = np.empty(n_cells)
    steps = np.empty(n_cells)
    for row in range(len(rows)):
        # 1. Find the best matching unit.
        distances[:] = 0
        for axis in range(n_coordinates):
            value = rows[row, axis]
            if not np.isnan(value):
                for cell in range(n_cells):
                    distances[cell] += (value - prototypes[axis, cell]) ** 2
        x, y = positions[distances.argmin()]

        # 2. Weigh each cell by the neighbourhood function, which is negligible beyond five radii.
        for cell in range(n_cells):
            z_squared = ((positions[cell, 0] - x) ** 2 + (positions[cell, 1] - y) ** 2) / radius**2
            steps[cell] = rate * np.exp(-z_squared / 2) if z_squared < 25 else 0

        # 3. Move each prototype toward the row.
        for axis in range(n_coordinates):
            value = rows[row, axis]
            if not np.isnan(value):
                for cell in range(n_cells):
                    prototypes[axis, cell] += steps[cell] * (value - prototypes[axis, cell])


# Fuzzy c-means

# Blocks are summed in parts of this size, so that rounding does not depend on the thread count.
_BLOCKS_PER_PART = 32
_NO_OUTPUT = np.empty((0, 0, WIDTH))


class Memberships(NamedTuple):
    """The result of one pass over the rows."""

    values: np.ndarray  # the memberships u, as rows × clusters, if they were kept
    weighted_sums: np.ndarray  # clusters × entries: the sum of the rows, each weighted by uᵐ
    terms: np.ndarray  # of the centres

    @property
    def objective(self) -> float:
        """Σ uᵐ d². A squared distance is linear in the row's entries, so the sums are enough."""
        return float((self.terms * self.weighted_sums).sum())


def memberships(rows: Blocks, centres: np.ndarray, m: float, keep: bool) -> Memberships:
    """Compute the memberships, and sum the rows under them in the same pass."""
    terms = rows.terms(centres)
    n_blocks = len(rows.entries)
    output = np.empty((n_blocks, len(centres), WIDTH)) if keep else _NO_OUTPUT
    part_sums = np.empty((math.ceil(n_blocks / _BLOCKS_PER_PART), *terms.shape))
    arguments = rows.entries, terms, m, part_sums, output
    cost = _BLOCKS_PER_PART * 8 * terms.size
    in_chunks("Fuzzy c-means", _sum_parts, len(part_sums), *arguments, cost=cost)
    sums = part_sums[0] if len(part_sums) == 1 else part_sums.sum(axis=0)
    values = rows.by_row(output) if keep else _NO_OUTPUT
    return Memberships(values, sums, terms)


@kernel
def _sum_parts(
    start: int,
    stop: int,
    entries: np.ndarray,
    terms: np.ndarray,
    m: float,
    part_sums: np.ndarray,
    output: np.ndarray,
) -> None:
    n_clusters, n_entries = terms.shape
    scratch = np.empty((2, n_clusters, WIDTH))
    totals = np.empty((n_clusters, n_entries, FOLD))
    for part in range(start, stop):
        totals[:] = 0
        first_block = part * _BLOCKS_PER_PART
        for index in range(first_block, min(first_block + _BLOCKS_PER_PART, len(entries))):
            u = output[index] if len(output) else scratch[1]
            _add_block(entries[index], terms, m, scratch[0], u, totals)
        for cluster in range(n_clusters):
            for entry in range(n_entries):
                part_sums[part, cluster, entry] = totals[cluster, entry].sum()


@kernel(inner=True)
def _add_block(
    block: np.ndarray,
    terms: np.ndarray,
    m: float,
    ratios: np.ndarray,
    u: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Write a block's memberships to `u`, and add its rows to `totals` with the weights uᵐ.

    Let r be the squared distance to the nearest centre divided by that to this centre, which cannot
    overflow. Then u = r ** (1 / (m − 1)) / s, where s makes the memberships sum to 1. It follows
    that uᵐ = u · r · s ** (1 − m), which saves computing a second power for each cluster.
    """
    nearest = simd.broadcast(np.inf)
    for cluster in range(len(terms)):
        # A row that lies exactly on a centre must not cause a division by zero.
        distance = simd.maximum(_squared_distance(block, terms[cluster]), 1e-100)
        simd.store(ratios[cluster], distance)
        nearest = simd.minimum(nearest, distance)

    s = simd.broadcast(0.0)
    for cluster in range(len(terms)):
        r = nearest / simd.load(ratios[cluster])
        simd.store(ratios[cluster], r)
        unscaled = r if m == 2 else simd.power(r, 1 / (m - 1))
        simd.store(u[cluster], unscaled)
        s += unscaled

    inverse_s = 1.0 / s
    power_of_s = inverse_s if m == 2 else simd.power(inverse_s, m - 1)
    for cluster in range(len(terms)):
        membership = inverse_s * simd.load(u[cluster])
        simd.store(u[cluster], membership)
        weight = membership * power_of_s * simd.load(ratios[cluster])
        for entry in range(len(block)):
            simd.add_dot(totals[cluster, entry], weight, simd.load(block[entry]))


def early_iterations(rows: Blocks, centres: np.ndarray, m: float, max_iter: int, tol: float) -> int:
    """On a small table, run iterations of fuzzy c-means in place, and return their number.

    A call from Python would take as long as such an iteration. The last one is left to the caller,
    and so are any beyond a number that would delay an interrupt.
    """
    if len(rows.entries) > _BLOCKS_PER_PART:
        return 0
    limit = min(max_iter - 1, 10**6 // (len(centres) * rows.entries.shape[1]))
    return _iterate(rows.entries, rows.known_entry, centres, m, limit, tol, _NO_OUTPUT)


@kernel
def _iterate(
    entries: np.ndarray,
    known_entry: np.ndarray,
    centres: np.ndarray,
    m: float,
    limit: int,
    tol: float,
    no_output: np.ndarray,
) -> int:
    n_entries = entries.shape[1]
    sums = np.empty((1, len(centres), n_entries))
    updated = centres.copy()
    for n_iter in range(limit):
        terms = _centre_terms(centres, known_entry, n_entries)
        # Literal numbers and slice assignments would each make numba compile more code.
        _sum_parts(np.int64(0), len(sums), entries, terms, m, sums, no_output)
        if move_to_means(updated, sums[0], known_entry, NEGLIGIBLE_WEIGHT) < tol:
            return n_iter
        for cluster in range(len(centres)):
            for axis in range(len(known_entry)):
                centres[cluster, axis] = updated[cluster, axis]
    return limit


# Condorcet clustering. `condorcet.py` describes the counters.


@kernel
def reassign_rows(
    counters: np.ndarray, order: np.ndarray, agreement: float, votes: np.ndarray, labels: np.ndarray
) -> tuple[float, int]:
    """Move each row in turn to its best cluster. Return the total gain and the number of moves."""
    gains = np.empty(votes.shape[1])
    total_gain = 0.0
    n_moves = 0
    for row in order:
        old = labels[row]
        assigned = old >= 0
        _cluster_gains(counters[row], old, agreement, votes, gains)
        new = gains.argmax()
        if assigned and gains[new] <= gains[old] + 1e-9:
            continue
        total_gain += gains[new] - (gains[old] if assigned else 0)
        n_moves += 1
        labels[row] = new
        for counter in counters[row]:
            if counter >= 0:
                votes[counter, new] += 1
                if assigned:
                    votes[counter, old] -= 1
    return total_gain, n_moves


@kernel(inner=True)
def _cluster_gains(
    counters: np.ndarray, label: int, agreement: float, votes: np.ndarray, gains: np.ndarray
) -> None:
    """Compute what one row adds to the criterion in each cluster. An empty cluster gives 0."""
    for cluster in range(len(gains)):
        itself = 1.0 if cluster == label else 0.0  # A row does not form a pair with itself.
        votes_together = 0.0
        votes_cast = 0.0
        for variable in range(len(counters) // 2):
            # numba indexes faster with unsigned integers, which cannot count from the end.
            same_level = counters[np.uint64(2 * variable)]
            any_level = counters[np.uint64(2 * variable + 1)]
            if same_level >= 0:
                votes_together += votes[np.uint64(same_level), cluster] - itself
                votes_cast += votes[np.uint64(any_level), cluster] - itself
        gains[cluster] = votes_together - agreement * votes_cast
