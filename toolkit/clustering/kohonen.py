"""Training a Kohonen map: find each row's winning cell, and pull it and its neighbours closer."""

import numpy as np

from toolkit.clustering.blocks import Blocks, move_to_means, terms, to_centre
from toolkit.clustering.grid import Grid
from toolkit.runtime import lanes
from toolkit.runtime.compiling import kernel
from toolkit.runtime.lanes import WIDTH
from toolkit.runtime.threads import in_chunks
from toolkit.tables.coordinates import filled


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
    never = lanes.spread(np.inf)
    for block in range(start, stop):
        rows, best, nearest = blocks[block], lanes.spread(0.0), never
        for cell in range(len(own)):
            distance, number = to_centre(rows, own[cell]), lanes.spread(cell)
            if barred is not None:
                apart = lanes.subtract(number, lanes.load(barred[block]))
                allowed = lanes.multiply(apart, apart)
                distance = lanes.if_less(lanes.spread(0.0), allowed, distance, never)
            best = lanes.if_less(distance, nearest, number, best)
            nearest = lanes.if_less(distance, nearest, distance, nearest)
        lanes.store(cells[block], best)
        lanes.store(least[block], nearest)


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
