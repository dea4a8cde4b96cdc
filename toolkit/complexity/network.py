"""The graph that links near rows of one class: density, clscoef and hubs.

Rows are near if their Gower distance, the mean of their differences on the scaled columns that
both have, is under 0.15. The graph is held as bits, and only for up to `SAMPLE` rows.
"""

from typing import Literal

import numpy as np

from toolkit.complexity.geometry import Geometry, shared
from toolkit.runtime import simd
from toolkit.runtime.compiling import kernel
from toolkit.runtime.parallel import in_chunks
from toolkit.runtime.simd import WIDTH
from toolkit.tables.distance import Metric, pack, to_block

SAMPLE = 5000
_NEAR = 0.15


def _link(geometry: Geometry, rows: np.ndarray, keep: bool) -> tuple[np.ndarray, ...]:
    """Each row's number of links, a bit for each if they are to be kept, and its patient."""
    rows = rows[np.lexsort((geometry.groups[rows], geometry.classes[rows]))]
    classes, n = geometry.classes[rows], len(rows)
    owners = classes * len(geometry.classes) + geometry.groups[rows]
    sides: tuple[Literal["left", "right"], ...] = "left", "right"
    spans = np.array([key.searchsorted(key, side) for key in (classes, owners) for side in sides])
    degrees = np.zeros(n, dtype=np.int64)
    bits = np.zeros((n * keep, 2 * -(-n // 64)), dtype=np.uint32)
    arguments = pack(geometry.points, rows), geometry.metric, spans, degrees, bits
    in_chunks("Linking", _near, n, *arguments, cost=n * len(geometry.points) / 10, multiple=WIDTH)
    return degrees, bits.view(np.int64), owners


@kernel
def _near(
    start: int,
    stop: int,
    blocks: np.ndarray,
    metric: Metric,
    spans: np.ndarray,
    degrees: np.ndarray,
    bits: np.ndarray,
) -> None:
    """`spans` gives where each row's class starts and ends, and then its patient."""
    limit = simd.broadcast(_NEAR * blocks.shape[1] * (1 - 1e-09))
    for first in range(start, stop, WIDTH):
        own, last = blocks[first // WIDTH], min(first + WIDTH, stop)
        for block in range(spans[0, first] // WIDTH, -(-spans[1, last - 1] // WIDTH)):
            others = blocks[block]
            for row in range(first, last):
                word = simd.bitmask(to_block(own, row - first, others, metric, False) <= limit)
                word &= _within(spans[0, row], spans[1, row], block) & ~_within(
                    spans[2, row], spans[3, row], block
                )
                degrees[row] += simd.count_bits(word)
                if len(bits):
                    bits[row, block] = word


@kernel(inner=True)
def _within(low: int, high: int, block: int) -> int:
    low, high = min(max(low - block * WIDTH, 0), WIDTH), min(max(high - block * WIDTH, 0), WIDTH)
    return (1 << high) - (1 << low)


@shared
def _graph(geometry: Geometry) -> tuple[np.ndarray, ...]:
    return _link(geometry, np.flatnonzero(geometry.ranks < SAMPLE), keep=True)


def density(geometry: Geometry) -> float:
    """1 less the share of all pairs of rows that are linked."""
    n = len(geometry.classes)
    degrees, *_ = _graph(geometry) if n <= SAMPLE else _link(geometry, np.arange(n), keep=False)
    return 1 - degrees.sum() / geometry.n_pairs


def clscoef(geometry: Geometry) -> float:
    """1 less the mean share of the pairs among a row's links that are linked, or 0 if under two."""
    degrees, bits, owners = _graph(geometry)
    closed, cost = np.zeros(len(degrees)), degrees.mean() * bits.shape[1]
    in_chunks("Triangles", _triangles, len(bits), bits, owners, closed, cost=cost)
    return 1 - closed.mean()


@kernel
def _triangles(
    start: int, stop: int, bits: np.ndarray, owners: np.ndarray, closed: np.ndarray
) -> None:
    for row in range(start, stop):
        count, first = 0, (bits[row] != 0).argmax()
        pairs, seen, of_others, owner = 0, 0, 0, -1
        for word in range(first, bits.shape[1]):
            left = bits[row, word]
            while left:  # each pair is counted from the later of the two
                lane, left = simd.first_set_bit(left), left & (left - 1)
                other = 64 * word + lane
                if owners[other] != owner:  # a patient's rows come together, and make no pair
                    owner, of_others = owners[other], seen
                pairs, seen = pairs + of_others, seen + 1
                count += simd.count_bits(bits[row, word] & bits[other, word] & (1 << lane) - 1)
                for earlier in range(np.uint32(first), np.uint32(word)):
                    count += simd.count_bits(bits[row, earlier] & bits[other, earlier])
        closed[row] = count / max(pairs, 1)


def hubs(geometry: Geometry) -> float:
    """1 less the mean hub score: the graph's leading eigenvector, with its greatest entry at 1.

    If separate parts of the graph tie for the lead, each has its share of an even start.
    """
    degrees, bits, _ = _graph(geometry)
    if not degrees.any():
        return 1.0
    basis, images = np.full((1, len(bits)), len(bits) ** -0.5), np.empty((0, len(bits)))
    for _ in range(300):  # Lanczos's method. ARPACK's restarts would break such a tie at random.
        images = np.vstack([images, np.empty(len(bits))])
        in_chunks("Hubs", _spread, len(bits), bits, basis[-1], images[-1], cost=2 * degrees.mean())
        values, vectors = np.linalg.eigh(basis @ images.T)
        scores = vectors[:, -1] @ basis
        left = vectors[:, -1] @ images - values[-1] * scores
        if np.linalg.norm(left) < 1e-8 * values[-1]:
            break
        left -= basis @ left @ basis
        basis = np.vstack([basis, left / np.linalg.norm(left)])
    return 1 - (np.abs(scores) / np.abs(scores).max()).mean()


@kernel
def _spread(start: int, stop: int, bits: np.ndarray, scores: np.ndarray, sums: np.ndarray) -> None:
    for row in range(start, stop):
        total = 0.0
        for word in range(bits.shape[1]):
            left = bits[row, word]
            while left:
                total += scores[np.uint32(64 * word + simd.first_set_bit(left))]
                left &= left - 1
        sums[row] = total
