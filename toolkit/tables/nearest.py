"""Exact nearest neighbours, with no rows × rows matrix.

Queries go down the k-d tree a block at a time. With few columns most of the tree is passed over;
with many this becomes a scan of all pairs that stays in the processor's cache.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from toolkit.runtime import parallel, simd
from toolkit.runtime.compiling import kernel
from toolkit.runtime.simd import WIDTH
from toolkit.tables.distance import Metric, pack, tied_up_to, to_block, to_box
from toolkit.tables.kdtree import MIXED, KdTree, node_tags

# What a search keeps in the slot after a query's k nearest.
NOTHING, OTHER_TAG, SAME_TAG, TALLY = range(4)


class Rows(NamedTuple):
    """What is known of each row, in the order of its blocks."""

    groups: np.ndarray  # rows of one group are never neighbours
    ranks: np.ndarray  # these order ties
    tags: np.ndarray  # a class, or a part of a spanning tree

    def at(self, places: np.ndarray) -> "Rows":
        return Rows(self.groups[places], self.ranks[places], self.tags[places])


class Found(NamedTuple):
    """Queries × (k + 1). A place of -1 means that nothing lies within the distance beside it."""

    distances: np.ndarray  # squared
    places: np.ndarray
    tally: np.ndarray  # queries × tags: how many rows lie within the last slot's distance


def search_cost(n_rows: int, metric: Metric) -> float:
    """The steps of one query. Up to 2 ** columns leaves, the tree passes over next to nothing."""
    size = len(metric.caps)
    n_read = min(n_rows / WIDTH, 2 ** min(size, 40) if metric.n_plain == size else np.inf)
    return 300 + n_read * (metric.n_plain + 2 * (size - metric.n_plain) + 5) * 2


@dataclass(frozen=True)
class Search:
    tree: KdTree
    metric: Metric
    rows: Rows

    def run(
        self,
        blocks: np.ndarray,
        queries: Rows,
        k: int = 0,
        extra: int = NOTHING,
        within: np.ndarray | float = np.inf,
    ) -> Found:
        """Each query's k nearest rows, and the `extra` among those no farther than `within`."""
        n, n_tags = len(queries.tags), self.rows.tags.max() + 1 if extra == TALLY else 0
        found = Found(np.full((n, k + 1), np.inf), np.full((n, k + 1), -1), np.zeros((n, n_tags)))
        found.distances[:, k] = -1 if extra == NOTHING else within
        shared = node_tags(self.tree.right, self.rows.tags)
        arguments = self.tree, self.metric, self.rows, shared, blocks, queries, extra, found
        cost = search_cost(len(self.tree.order), self.metric)
        parallel.in_chunks("Finding neighbours", _search, n, *arguments, cost=cost, multiple=WIDTH)
        return found

    def votes(self, points: np.ndarray, order: np.ndarray, queries: Rows, k: int) -> np.ndarray:
        """Each tag's share of a point's k nearest rows, and of any that tie with the last.

        Points are asked in this `order`, which should put like ones together.
        """
        k, asked = min(k, len(self.rows.tags)), queries.at(order)
        distances, nearest, _ = self.run(pack(points, order), asked, k + 1)
        tags = np.append(self.rows.tags, -1)[nearest[:, :k], None]
        votes = (tags == np.arange(self.rows.tags.max() + 1)).sum(axis=1)
        if len(tied := np.flatnonzero(distances[:, k] <= tied_up_to.py_func(distances[:, k - 1]))):
            blocks, within = pack(points, order[tied]), distances[tied, k - 1]
            votes[tied] = self.run(blocks, asked.at(tied), extra=TALLY, within=within).tally
        shares = np.zeros((points.shape[1], votes.shape[1]))
        shares[order] = votes / votes.sum(axis=1, keepdims=True)
        return shares


@kernel(inner=True)
def tie_order(rank: int, other: int) -> int:
    """Orders equally long links. Identical rows come out as a chain, in the order of rank."""
    return (abs(rank - other) << 31) + min(rank, other)


@kernel(inner=True)
def _nearer(
    distance: float, place: int, than: float, rival: int, rank: int, ranks: np.ndarray
) -> bool:
    if distance > tied_up_to(than):
        return False
    if rival < 0 or tied_up_to(distance) < than:
        return True
    return tie_order(rank, ranks[place]) < tie_order(rank, ranks[rival])


@kernel(inner=True)
def _offer(
    distance: float, place: int, query: int, rows: Rows, queries: Rows, extra: int, found: Found
) -> None:
    if rows.groups[place] == queries.groups[query]:
        return
    distances, places = found.distances[query], found.places[query]
    k, rank = len(places) - 1, queries.ranks[query]
    slot = k
    while slot and _nearer(
        distance, place, distances[slot - 1], places[slot - 1], rank, rows.ranks
    ):
        if slot < k:
            distances[slot], places[slot] = distances[slot - 1], places[slot - 1]
        slot -= 1
    if slot < k:
        distances[slot], places[slot] = distance, place
    if extra == TALLY:
        found.tally[query, rows.tags[place]] += distance <= tied_up_to(distances[k])
    elif (rows.tags[place] == queries.tags[query]) == (extra == SAME_TAG) and _nearer(
        distance, place, distances[k], places[k], rank, rows.ranks
    ):
        distances[k], places[k] = distance, place


@kernel(inner=True)
def _reach(query: int, found: Found, with_extra: bool) -> float:
    """How far away a row can be and still matter to a query."""
    k = found.distances.shape[1] - 1
    reach = found.distances[query, k - 1] if k else -1.0
    return tied_up_to(max(reach, found.distances[query, k]) if with_extra else reach)


@kernel
def _search(
    start: int,
    stop: int,
    tree: KdTree,
    metric: Metric,
    rows: Rows,
    shared: np.ndarray,
    blocks: np.ndarray,
    queries: Rows,
    extra: int,
    found: Found,
) -> None:
    scratch, stack = np.empty((5, WIDTH)), np.empty(64, dtype=np.int64)
    for first in range(start, stop, WIDTH):
        own, count = blocks[first // WIDTH], min(WIDTH, stop - first)
        _descend(
            own, first, count, tree, metric, rows, shared, queries, extra, found, scratch, stack
        )


@kernel(inner=True)
def _descend(
    own: np.ndarray,
    first: int,
    count: int,
    tree: KdTree,
    metric: Metric,
    rows: Rows,
    shared: np.ndarray,
    queries: Rows,
    extra: int,
    found: Found,
    scratch: np.ndarray,
    stack: np.ndarray,
) -> None:
    near, far, own_tags, tags, distances = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[4],
    )
    for lane in range(WIDTH):
        query = first + min(lane, count - 1)
        near[lane], far[lane] = _reach(query, found, False), _reach(query, found, True)
        own_tags[lane] = queries.tags[query]
    stack[0], depth = 0, 1
    while depth:
        depth -= 1
        node = stack[depth]
        bound = to_box(own, tree.boxes[node], metric)
        active = simd.bitmask(bound <= simd.load(far)) & ((1 << count) - 1)
        if shared[node] != MIXED:
            active &= simd.bitmask(bound <= simd.load(near)) | _wanted(
                own_tags, shared[node], extra
            )
        if not active:
            continue
        if tree.right[node] >= 0:
            lane = WIDTH // 2 if active >> (WIDTH // 2) & 1 else simd.first_set_bit(active)
            left_first = own[tree.column[node], lane] < tree.cut[node]
            stack[depth + left_first], stack[depth + 1 - left_first] = node + 1, tree.right[node]
            depth += 2
            continue
        block, offset = tree.blocks[~tree.right[node]], ~tree.right[node] * WIDTH
        filled = min(WIDTH, len(tree.order) - offset)
        for other in range(filled):
            tags[other] = rows.tags[offset + other]
        while active:
            lane = simd.first_set_bit(active)
            active &= active - 1
            apart = to_block(own, lane, block, metric, True)
            hits = simd.bitmask(apart <= far[lane]) & ((1 << filled) - 1)
            if not hits:
                continue
            simd.store(distances, apart)
            hits &= simd.bitmask(apart <= near[lane]) | _wanted(tags, own_tags[lane], extra)
            while hits:
                other = simd.first_set_bit(hits)
                hits &= hits - 1
                _offer(distances[other], offset + other, first + lane, rows, queries, extra, found)
            near[lane] = _reach(first + lane, found, False)
            far[lane] = _reach(first + lane, found, True)


@kernel(inner=True)
def _wanted(tags: np.ndarray, tag: float, extra: int) -> int:
    """The lanes whose tag, set against this one, qualifies for the extra slot."""
    if extra == TALLY:
        return -1
    apart = simd.load(tags) - tag
    same = simd.bitmask(apart * apart <= 0.0)
    return same if extra == SAME_TAG else ~same
