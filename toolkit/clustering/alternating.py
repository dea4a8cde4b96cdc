"""The loop of fuzzy c-means: memberships from centres, then centres from memberships."""

from typing import NamedTuple

import numpy as np

from toolkit.clustering.blocks import Blocks, move_to_means, terms, to_centre
from toolkit.runtime import lanes
from toolkit.runtime.compiling import kernel
from toolkit.runtime.lanes import FOLD, WIDTH
from toolkit.runtime.progress import Progress
from toolkit.runtime.threads import in_chunks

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
    tiny, least, total = lanes.spread(1e-100), lanes.spread(np.inf), lanes.spread(0.0)
    for centre in range(len(own)):
        distance = to_centre(block, own[centre])
        distance = lanes.if_less(distance, tiny, tiny, distance)
        lanes.store(near[centre], distance)
        least = lanes.if_less(distance, least, distance, least)
    for centre in range(len(own)):
        ratio = lanes.divide(least, lanes.load(near[centre]))
        lanes.store(near[centre], ratio)
        if m != 2:
            ratio = lanes.power(ratio, lanes.spread(1 / (m - 1)))
        lanes.store(shares[centre], ratio)
        total = lanes.add(total, ratio)
    inverse = lanes.divide(lanes.spread(1.0), total)
    root = inverse if m == 2 else lanes.power(inverse, lanes.spread(m - 1))
    for centre in range(len(own)):
        share = lanes.multiply(inverse, lanes.load(shares[centre]))
        lanes.store(shares[centre], share)
        weight = lanes.multiply(lanes.multiply(share, root), lanes.load(near[centre]))
        for entry in range(len(block)):
            lanes.add_dot(totals[centre, entry], weight, lanes.load(block[entry]))
