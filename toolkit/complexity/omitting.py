"""`n2` without each column in turn."""

import numpy as np

from toolkit.complexity.geometry import Geometry
from toolkit.complexity.measures import quietly
from toolkit.runtime import simd
from toolkit.runtime.compiling import kernel
from toolkit.runtime.parallel import in_chunks, run
from toolkit.runtime.simd import WIDTH
from toolkit.tables.distance import pack

_FEW = 12  # up to here, a search of the k-d tree for each column beats one pass over all pairs


def harms(geometry: Geometry) -> np.ndarray:
    """How much `n2` falls without each column."""
    places, used = np.arange(len(geometry.values)), geometry.space.columns

    def without(place: int) -> float:
        return quietly(geometry.part(columns=places != place), ["n2"])[0]

    harm = np.zeros(len(places))
    if len(used) < 2:
        harm[used] = np.nan
        return harm
    few = len(used) <= _FEW
    rest = run("Columns", without, [(p,) for p in used], None) if few else _in_one_pass(geometry)
    harm[used] = quietly(geometry, ["n2"])[0] - np.array(rest)
    return harm


def _in_one_pass(geometry: Geometry) -> np.ndarray:
    points, n = geometry.points, len(geometry.classes)
    nearest = np.full((n, 2, len(points)), np.inf)
    known = geometry.metric.caps, geometry.classes, geometry.groups
    arguments = pack(points, np.arange(n)), points.T.copy(), *known, nearest
    in_chunks("Columns", _scan, n, *arguments, cost=points.size / 3)
    intra, inter = np.sqrt(nearest[np.isfinite(nearest).all(axis=(1, 2))]).sum(axis=0)
    with np.errstate(invalid="ignore"):
        return intra / (intra + inter)


@kernel
def _scan(
    start: int,
    stop: int,
    blocks: np.ndarray,
    rows: np.ndarray,
    caps: np.ndarray,
    classes: np.ndarray,
    groups: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """Rows × (friend, enemy) × omitted column: the least mean square over the shared columns."""
    sums, worst = np.empty((2, WIDTH)), np.empty(2)
    for row in range(start, stop):
        worst[:] = np.inf  # of each side's columns
        for block in range(len(blocks)):
            near = _may_matter(rows[row], blocks[block], caps, max(worst[0], worst[1]), sums)
            while near:
                lane = simd.first_set_bit(near)
                near &= near - 1
                other = block * WIDTH + lane
                if other < len(rows) and groups[other] != groups[row]:
                    side = int(classes[other] != classes[row])
                    best, total, count = nearest[row, side], sums[0, lane], sums[1, lane]
                    worst[side] = _lower(best, rows[row], rows[other], caps, total, count)


@kernel(inner=True)
def _may_matter(
    own: np.ndarray, block: np.ndarray, caps: np.ndarray, reach: float, sums: np.ndarray
) -> int:
    """The lanes that come within reach once their most different column is left out.

    `sums` gets each lane's sum of squares and its number of shared columns.
    """
    total = shared = largest = simd.broadcast(0.0)
    one, below = simd.broadcast(1.0), simd.broadcast(-1.0)
    for column in range(len(block)):
        apart = own[column] - simd.load(block[column])
        term, cap = apart * apart, simd.broadcast(caps[column])
        term = simd.minimum(term, cap)
        total = simd.where(below < term, total + term, total)
        shared = simd.where(below < term, shared + one, shared)
        largest = simd.maximum(largest, term)
    simd.store(sums[0], total)
    simd.store(sums[1], shared)
    allowed = reach * (shared - one)
    return simd.bitmask(total - largest <= allowed) | simd.bitmask(shared <= one)


@kernel(inner=True)
def _lower(
    best: np.ndarray,
    own: np.ndarray,
    cells: np.ndarray,
    caps: np.ndarray,
    total: float,
    count: float,
) -> float:
    """Offer one pair of rows to each omitted column. Gives the largest of their best."""
    whole, worst = total / count if count else 1.0, 0.0
    scale, alone = (1 / (count - 1), 0.0) if count > 1 else (0.0, 1.0)
    for column in range(len(cells)):
        term, cap = (own[column] - cells[column]) ** 2, caps[column]
        mean = (total - (cap if term > cap else term)) * scale + alone
        best[column] = min(mean if term == term else whole, best[column])
        worst = max(worst, best[column])
    return worst
