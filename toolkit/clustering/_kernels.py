"""The compiled loops of the Kohonen map and of fuzzy c-means."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from toolkit.runtime import simd
from toolkit.runtime.compiling import kernel
from toolkit.runtime.parallel import in_chunks
from toolkit.runtime.progress import Progress
from toolkit.runtime.simd import FOLD, WIDTH
from toolkit.tables.coordinates import filled

if TYPE_CHECKING:
    from toolkit.clustering._base import Grid


class Blocks(NamedTuple):
    cells: np.ndarray  # blocks × entries × WIDTH. Spare lanes are 0.
    flags: np.ndarray  # for each coordinate, the entry that says whether it is known
    known: np.ndarray  # the share of the columns that each row has

    @classmethod
    def of(cls, points: np.ndarray, sources: np.ndarray) -> Self:
        """`sources` numbers the column behind each coordinate."""
        (size, n), flags = points.shape, np.full(len(points), -2)
        gappy = np.isnan(points.sum(axis=1))
        _, first, which = np.unique(sources[gappy], return_index=True, return_inverse=True)
        flags[gappy] = size + which
        shape = -(-n // WIDTH), size + len(first) + 2, WIDTH
        room = np.empty(math.prod(shape) + 8)  # to start on a cache line, which loads faster
        cells = room[-room.ctypes.data % 64 // 8 :][: len(room) - 8].reshape(shape)
        flags %= cells.shape[1]
        in_chunks("Points", _fill, len(cells), points, flags, cells, cost=2 * cells[0].size)
        lacking = np.isnan(points[np.flatnonzero(gappy)[first]]).sum(axis=0)
        return cls(cells, flags, 1 - lacking / len(set(sources.tolist())))


@kernel
def _fill(start: int, stop: int, points: np.ndarray, flags: np.ndarray, cells: np.ndarray) -> None:
    for block in range(start, stop):
        cells[block] = 0
        for axis in range(len(points)):
            for lane in range(min(WIDTH, points.shape[1] - block * WIDTH)):
                value = points[axis, block * WIDTH + lane]
                if value == value:
                    cells[block, axis, lane] = value
                    cells[block, flags[axis], lane] = 1
                    cells[block, -1, lane] += value * value


@kernel
def terms(centres: np.ndarray, flags: np.ndarray, n_entries: int) -> np.ndarray:
    """Centres × entries."""
    result = np.zeros((len(centres), n_entries))
    for centre in range(len(centres)):
        result[centre, -1] = 1
        for axis in range(len(flags)):
            result[centre, axis] = -2 * centres[centre, axis]
            result[centre, flags[axis]] += centres[centre, axis] ** 2
    return result


@kernel(inner=True)
def to_centre(block: np.ndarray, own_terms: np.ndarray) -> Any:
    """Squared distances from the rows of a block. Rounding can leave them just under 0."""
    total = simd.broadcast(0.0)
    for entry in range(len(block)):
        total = simd.add_product(total, own_terms[entry], simd.load(block[entry]))
    return total


@kernel
def move_to_means(centres: np.ndarray, sums: np.ndarray, flags: np.ndarray, least: float) -> float:
    """Gives the longest move. A coordinate without the `least` weight on it stays where it is."""
    longest = 0.0
    for centre in range(len(centres)):
        for axis in range(len(flags)):
            if sums[centre, flags[axis]] > least:
                mean = sums[centre, axis] / sums[centre, flags[axis]]
                longest = max(longest, abs(mean - centres[centre, axis]))
                centres[centre, axis] = mean
    return longest


def flat_start(grid: Grid, variances: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The sheet laid on two principal components, with its long side along the first."""
    places = grid.positions[:, :: 1 if grid.columns >= grid.rows else -1]
    places = places - places.mean(axis=0)
    return places / np.maximum(places.std(axis=0), 0.5) * np.sqrt(variances) @ axes


def winners(
    blocks: Blocks, prototypes: np.ndarray, barred: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest cell other than its barred one, and the squared distance to it."""
    (size, entries, _), n = blocks.cells.shape, len(blocks.known)
    cells, least = np.empty((2, size, WIDTH))
    if barred is not None:
        barred = np.resize(barred, cells.shape).astype(float)
    own = terms(prototypes, blocks.flags, entries)
    in_chunks("Map", _match, size, blocks.cells, own, barred, cells, least, cost=2 * own.size)
    return cells.ravel()[:n].astype(np.intp), least.ravel()[:n]


@kernel
def _match(
    start: int,
    stop: int,
    blocks: np.ndarray,
    own: np.ndarray,
    barred: np.ndarray | None,
    cells: np.ndarray,
    least: np.ndarray,
) -> None:
    never = simd.broadcast(np.inf)
    for block in range(start, stop):
        rows, best, nearest = blocks[block], simd.broadcast(0.0), never
        for cell in range(len(own)):
            distance, number = to_centre(rows, own[cell]), simd.broadcast(cell)
            if barred is not None:
                apart = number - simd.load(barred[block])
                allowed = apart * apart
                distance = simd.where(allowed > 0.0, distance, never)
            best = simd.where(distance < nearest, number, best)
            nearest = simd.minimum(nearest, distance)
        simd.store(cells[block], best)
        simd.store(least[block], nearest)


def batch_epoch(
    blocks: Blocks, prototypes: np.ndarray, grid: Grid, radius: float, settle: bool
) -> None:
    """Every cell moves to the mean of the rows that it and its neighbours won.

    To `settle`, a row also counts in full for the nearest of the cells that touch its winner.
    """
    cells, _ = winners(blocks, prototypes)
    sums = grid.blur(_totals(blocks.cells, cells, len(prototypes)), radius)
    if settle and len(prototypes) > 9:  # on fewer, one cell touches all and they would merge
        own = terms(prototypes, blocks.flags, sums.shape[1])
        arguments = blocks.cells, own, grid.around, cells
        in_chunks("Map", _step_aside, len(cells), *arguments, cost=8 * own.shape[1])
        sums += _totals(blocks.cells, cells, len(prototypes))
    move_to_means(prototypes, sums, blocks.flags, 0.5 if settle else 1e-290)


@kernel
def _totals(blocks: np.ndarray, cells: np.ndarray, n_cells: int) -> np.ndarray:
    sums = np.zeros((n_cells, blocks.shape[1]))
    for row in range(len(cells)):
        cell, block, lane = cells[row], row // WIDTH, row % WIDTH
        for entry in range(blocks.shape[1]):
            sums[cell, entry] += blocks[block, entry, lane]
    return sums


@kernel
def _step_aside(
    start: int,
    stop: int,
    blocks: np.ndarray,
    own: np.ndarray,
    around: np.ndarray,
    cells: np.ndarray,
) -> None:
    for row in range(start, stop):
        nearest, winner = np.inf, cells[row]
        for place in range(around.shape[1]):
            cell, distance = around[winner, place], 0.0
            for entry in range(blocks.shape[1]):
                distance += own[cell, entry] * blocks[row // WIDTH, entry, row % WIDTH]
            if cell != winner and distance < nearest:
                nearest, cells[row] = distance, cell


def online_epoch(
    points: np.ndarray, prototypes: np.ndarray, grid: Grid, radius: float, rate: float
) -> None:
    """The rows come one at a time, in the order given."""
    across, step = np.ascontiguousarray(prototypes.T), 1 + 10**8 // prototypes.size
    for start in range(0, points.shape[1], step):  # short calls let an interrupt through
        rows = np.ascontiguousarray(points[:, start : start + step].T)
        _pull(filled(rows), ~np.isnan(rows), across, grid.positions, radius, rate)
    prototypes[:] = across.T


@kernel
def _pull(
    rows: np.ndarray,
    known: np.ndarray,
    across: np.ndarray,
    positions: np.ndarray,
    radius: float,
    rate: float,
) -> None:
    cells = range(len(positions))
    distances, pulls = np.empty(len(positions)), np.empty(len(positions))
    for row in range(len(rows)):
        distances[:] = 0
        for axis in range(len(across)):
            if known[row, axis]:
                for cell in cells:
                    distances[cell] += (rows[row, axis] - across[axis, cell]) ** 2
        x, y = positions[distances.argmin()]
        for cell in cells:
            apart = ((positions[cell, 0] - x) ** 2 + (positions[cell, 1] - y) ** 2) / radius**2
            pulls[cell] = rate * np.exp(-apart / 2) if apart < 25 else 0
        for axis in range(len(across)):
            if known[row, axis]:
                for cell in cells:
                    across[axis, cell] += pulls[cell] * (rows[row, axis] - across[axis, cell])


_PART = 32  # blocks that are summed together, whatever the number of threads


class Partition(NamedTuple):
    objective: float
    centres: np.ndarray
    n_iter: int
    move: float  # of the centres in the last iteration


def alternate(
    blocks: Blocks, centres: np.ndarray, m: float, max_iter: int, tol: float
) -> Partition:
    centres = np.array(centres, order="C")
    own = terms(centres, blocks.flags, blocks.cells.shape[1])
    n_iter, move = 0, np.inf
    with Progress("Fuzzy c-means", None) as progress:
        if len(blocks.cells) <= _PART:  # a call from Python would take as long as an iteration
            most = min(max_iter - 1, 10**6 // own.size)
            n_iter = _rehearse(blocks.cells, blocks.flags, centres, m, most, tol, _NOWHERE)
        while n_iter < max_iter and move >= tol:
            own, sums = _pass(blocks, centres, m, _NOWHERE)
            n_iter, move = n_iter + 1, move_to_means(centres, sums, blocks.flags, 1e-290)
            progress.advance()
    return Partition(float((own * sums).sum()), centres, n_iter, move)


@kernel
def _rehearse(
    blocks: np.ndarray,
    flags: np.ndarray,
    centres: np.ndarray,
    m: float,
    most: int,
    tol: float,
    nowhere: np.ndarray,
) -> int:
    """Up to so many iterations, but not the one that would be the last. Gives their number."""
    sums, moved = np.empty((1, len(centres), blocks.shape[1])), centres.copy()
    for n_iter in range(most):
        _sweep(
            np.int64(0), len(sums), blocks, terms(centres, flags, blocks.shape[1]), m, sums, nowhere
        )
        if move_to_means(moved, sums[0], flags, 1e-290) < tol:
            return n_iter
        for centre in range(len(centres)):
            for axis in range(len(flags)):
                centres[centre, axis] = moved[centre, axis]
    return most


def memberships(blocks: Blocks, centres: np.ndarray, m: float) -> tuple[np.ndarray, float]:
    """Rows × clusters, and the objective."""
    shares = np.empty((len(blocks.cells), len(centres), WIDTH))
    own, sums = _pass(blocks, centres, m, shares)
    shares = shares.transpose(0, 2, 1).reshape(-1, len(centres))[: len(blocks.known)]
    return shares, float((own * sums).sum())


_NOWHERE = np.empty((0, 0, WIDTH))


def _pass(
    blocks: Blocks, centres: np.ndarray, m: float, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    own = terms(centres, blocks.flags, blocks.cells.shape[1])
    sums = np.empty((-(-len(blocks.cells) // _PART), *own.shape))
    cost = _PART * 8 * own.size
    in_chunks("Fuzzy c-means", _sweep, len(sums), blocks.cells, own, m, sums, shares, cost=cost)
    return own, sums[0] if len(sums) == 1 else sums.sum(axis=0)


@kernel
def _sweep(
    start: int,
    stop: int,
    blocks: np.ndarray,
    own: np.ndarray,
    m: float,
    sums: np.ndarray,
    shares: np.ndarray,
) -> None:
    scratch, totals = np.empty((2, len(own), WIDTH)), np.empty((*own.shape, FOLD))
    for part in range(start, stop):
        totals[:] = 0
        for block in range(part * _PART, min((part + 1) * _PART, len(blocks))):
            kept = shares[block] if len(shares) else scratch[1]
            _weigh(blocks[block], own, m, scratch[0], kept, totals)
        for centre in range(len(own)):
            for entry in range(own.shape[1]):
                sums[part, centre, entry] = totals[centre, entry].sum()


@kernel(inner=True)
def _weigh(
    block: np.ndarray,
    own: np.ndarray,
    m: float,
    near: np.ndarray,
    shares: np.ndarray,
    totals: np.ndarray,
) -> None:
    """With r the least squared distance over a centre's, a membership u is r ** (1 / (m - 1))
    over the sum s of those, and the weight u ** m is u * r * s ** (1 - m)."""
    tiny, least, total = simd.broadcast(1e-100), simd.broadcast(np.inf), simd.broadcast(0.0)
    for centre in range(len(own)):
        distance = to_centre(block, own[centre])
        distance = simd.maximum(distance, tiny)
        simd.store(near[centre], distance)
        least = simd.minimum(least, distance)
    for centre in range(len(own)):
        ratio = least / simd.load(near[centre])
        simd.store(near[centre], ratio)
        if m != 2:
            ratio = simd.power(ratio, 1 / (m - 1))
        simd.store(shares[centre], ratio)
        total = total + ratio
    inverse = 1.0 / total
    root = inverse if m == 2 else simd.power(inverse, m - 1)
    for centre in range(len(own)):
        share = inverse * simd.load(shares[centre])
        simd.store(shares[centre], share)
        weight = share * root * simd.load(near[centre])
        for entry in range(len(block)):
            simd.add_dot(totals[centre, entry], weight, simd.load(block[entry]))
