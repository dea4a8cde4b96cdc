"""The compiled loops of the Kohonen map, fuzzy c-means and Condorcet clustering.

`_blocks.py` explains the entries of a row and the terms of a centre.
"""

import math
from typing import NamedTuple

import numpy as np

from toolkit.clustering._blocks import (
    GROUP,
    NEGLIGIBLE_WEIGHT,
    Blocks,
    add_to_levels,
    centre_terms,
    group_table,
    grouped_level_terms,
    level_distances,
    move_to_means,
    squared_distance,
)
from toolkit.runtime import simd
from toolkit.runtime.compiling import kernel
from toolkit.runtime.parallel import in_chunks
from toolkit.runtime.simd import FOLD, WIDTH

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
    arguments = rows, terms, excluded, cells, distances
    in_chunks("Map", _nearest_cells, n_blocks, *arguments, cost=2 * len(terms) * rows.row_cost)
    return cells.ravel()[: rows.n_rows].astype(np.intp), distances.ravel()[: rows.n_rows]


@kernel
def _nearest_cells(
    start: int,
    stop: int,
    rows: Blocks,
    terms: np.ndarray,
    excluded: np.ndarray | None,
    cells: np.ndarray,
    distances: np.ndarray,
) -> None:
    level_terms = grouped_level_terms(terms, rows.layout.n_stored)
    by_row = group_table(len(terms[:GROUP]), np.int64(WIDTH))[0]
    of_levels = np.zeros((GROUP, WIDTH))
    for index in range(start, stop):
        block, levels = rows.entries[index], rows.levels[index]
        best_cell = simd.broadcast(0.0)
        best_distance = simd.broadcast(np.inf)
        for cell in range(len(terms)):
            if len(levels) and cell % GROUP == 0:
                level_distances(levels, level_terms[cell // GROUP], by_row, of_levels)
            distance = squared_distance(block, terms[cell], of_levels[cell % GROUP])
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
    arguments = rows, terms, adjacent, cells
    in_chunks("Map", _move_to_adjacent, len(cells), *arguments, cost=8 * rows.row_cost)
    return cells


@kernel
def _move_to_adjacent(
    start: int, stop: int, rows: Blocks, terms: np.ndarray, adjacent: np.ndarray, cells: np.ndarray
) -> None:
    n_stored = rows.layout.n_stored
    for row in range(start, stop):
        block, lane = divmod(row, WIDTH)
        winner = cells[row]
        best_distance = np.inf
        for index in range(adjacent.shape[1]):
            cell = adjacent[winner, index]
            distance = 0.0
            for entry in range(n_stored):
                distance += terms[cell, entry] * rows.entries[block, entry, lane]
            for column in range(rows.levels.shape[1]):
                distance += terms[cell, n_stored + rows.levels[block, column, lane]]
            if cell != winner and distance < best_distance:
                best_distance = distance
                cells[row] = cell


@kernel
def sum_by_cell(rows: Blocks, cells: np.ndarray, n_cells: int) -> np.ndarray:
    """Sum the rows that are assigned to each cell, as cells × entries."""
    n_stored = rows.layout.n_stored
    sums = np.zeros((n_cells, rows.layout.n_entries))
    for row in range(len(cells)):
        cell = cells[row]
        block, lane = divmod(row, WIDTH)
        for entry in range(n_stored):
            sums[cell, entry] += rows.entries[block, entry, lane]
        for column in range(rows.levels.shape[1]):
            sums[cell, n_stored + rows.levels[block, column, lane]] += 1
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
    arguments = rows, terms, m, part_sums, output
    cost = _BLOCKS_PER_PART * 8 * len(terms) * rows.row_cost
    in_chunks("Fuzzy c-means", _sum_parts, len(part_sums), *arguments, cost=cost)
    sums = part_sums[0] if len(part_sums) == 1 else part_sums.sum(axis=0)
    values = rows.by_row(output) if keep else _NO_OUTPUT
    return Memberships(values, sums, terms)


@kernel
def _sum_parts(
    start: int,
    stop: int,
    rows: Blocks,
    terms: np.ndarray,
    m: float,
    part_sums: np.ndarray,
    output: np.ndarray,
) -> None:
    n_clusters = len(terms)
    n_stored = rows.layout.n_stored
    level_terms = grouped_level_terms(terms, n_stored)
    by_row = group_table(n_clusters, np.int64(WIDTH))[0]
    level_weights = group_table(n_clusters, np.int64(WIDTH))
    of_levels = np.zeros((GROUP, WIDTH))
    scratch = np.empty((2, n_clusters, WIDTH))
    weights = scratch[0]

    for part in range(start, stop):
        totals = np.zeros((n_clusters, n_stored, FOLD))
        level_sums = group_table(n_clusters, level_terms.shape[1])
        first_block = part * _BLOCKS_PER_PART
        for index in range(first_block, min(first_block + _BLOCKS_PER_PART, len(rows.entries))):
            block, levels = rows.entries[index], rows.levels[index]

            # 1. The squared distances, which then become the weights.
            for cluster in range(n_clusters):
                if len(levels) and cluster % GROUP == 0:
                    level_distances(levels, level_terms[cluster // GROUP], by_row, of_levels)
                distance = squared_distance(block, terms[cluster], of_levels[cluster % GROUP])
                simd.store(weights[cluster], distance)
            _weigh_block(weights, m, output[index] if len(output) else scratch[1])

            # 2. The weighted sums.
            for cluster in range(n_clusters):
                weight = simd.load(weights[cluster])
                for entry in range(n_stored):
                    simd.add_dot(totals[cluster, entry], weight, simd.load(block[entry]))
            if len(levels):
                add_to_levels(levels, weights, level_weights, level_sums)

        for cluster in range(n_clusters):
            sums = part_sums[part, cluster]
            for entry in range(n_stored):
                sums[entry] = totals[cluster, entry].sum()
            for level in range(level_sums.shape[1]):
                sums[n_stored + level] = level_sums[cluster // GROUP, level, cluster % GROUP]


@kernel(inner=True)
def _weigh_block(values: np.ndarray, m: float, u: np.ndarray) -> None:
    """Replace a block's squared distances by the weights uᵐ, and write its memberships to `u`.

    Let r be the squared distance to the nearest centre divided by that to this centre, which cannot
    overflow. Then u = r ** (1 / (m − 1)) / s, where s makes the memberships sum to 1. It follows
    that uᵐ = u · r · s ** (1 − m), which saves computing a second power for each cluster.
    """
    nearest = simd.broadcast(np.inf)
    for cluster in range(len(values)):
        # A row that lies exactly on a centre must not cause a division by zero.
        distance = simd.maximum(simd.load(values[cluster]), 1e-100)
        simd.store(values[cluster], distance)
        nearest = simd.minimum(nearest, distance)

    s = simd.broadcast(0.0)
    for cluster in range(len(values)):
        r = nearest / simd.load(values[cluster])
        simd.store(values[cluster], r)
        unscaled = r if m == 2 else simd.power(r, 1 / (m - 1))
        simd.store(u[cluster], unscaled)
        s += unscaled

    inverse_s = 1.0 / s
    power_of_s = inverse_s if m == 2 else simd.power(inverse_s, m - 1)
    for cluster in range(len(values)):
        membership = inverse_s * simd.load(u[cluster])
        simd.store(u[cluster], membership)
        simd.store(values[cluster], membership * power_of_s * simd.load(values[cluster]))


def early_iterations(rows: Blocks, centres: np.ndarray, m: float, max_iter: int, tol: float) -> int:
    """On a small table, run iterations of fuzzy c-means in place, and return their number.

    A call from Python would take as long as such an iteration. The last one is left to the caller,
    and so are any beyond a number that would delay an interrupt.
    """
    if len(rows.entries) > _BLOCKS_PER_PART:
        return 0
    limit = min(max_iter - 1, 10**6 // (len(centres) * rows.row_cost))
    return _iterate(rows, centres, m, limit, tol, _NO_OUTPUT)


@kernel
def _iterate(
    rows: Blocks, centres: np.ndarray, m: float, limit: int, tol: float, no_output: np.ndarray
) -> int:
    sums = np.empty((1, len(centres), rows.layout.n_entries))
    updated = centres.copy()
    for n_iter in range(limit):
        terms = centre_terms(centres, rows.layout)
        # Literal numbers and slice assignments would each make numba compile more code.
        _sum_parts(np.int64(0), len(sums), rows, terms, m, sums, no_output)
        if move_to_means(updated, sums[0], rows.layout, NEGLIGIBLE_WEIGHT) < tol:
            return n_iter
        for cluster in range(len(centres)):
            for axis in range(centres.shape[1]):
                centres[cluster, axis] = updated[cluster, axis]
    return limit


# Condorcet clustering. `condorcet.py` describes the counters.

_LANES = np.arange(WIDTH, dtype=float)


@kernel
def reassign_rows(
    counters: np.ndarray,
    agreement: float,
    n_clusters: int,
    votes: np.ndarray,
    labels: np.ndarray,
) -> tuple[float, int]:
    """Move each row in turn to its best cluster. Return the total gain and the number of moves.

    `votes` is counters × clusters, with zeros added up to a multiple of `WIDTH` clusters.
    """
    padded_gains = np.empty(votes.shape[1])
    gains = padded_gains[:n_clusters]
    total_gain = 0.0
    n_moves = 0
    for row in range(len(counters)):
        old = labels[row]
        assigned = old >= 0
        _cluster_gains(counters[row], old, agreement, votes, padded_gains)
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
    for first in range(0, len(gains), WIDTH):
        votes_together = simd.broadcast(0.0)
        votes_cast = simd.broadcast(0.0)
        n_known = 0
        for variable in range(len(counters) // 2):
            # numba indexes faster with unsigned integers, which cannot count from the end.
            same_level = counters[np.uint64(2 * variable)]
            any_level = counters[np.uint64(2 * variable + 1)]
            if same_level >= 0:
                votes_together += simd.load(votes[np.uint64(same_level), first:])
                votes_cast += simd.load(votes[np.uint64(any_level), first:])
                n_known += 1
        # A row does not form a pair with itself.
        itself = simd.where(simd.load(_LANES) == label - first, n_known, 0.0)
        simd.store(gains[first:], (votes_together - itself) - agreement * (votes_cast - itself))
