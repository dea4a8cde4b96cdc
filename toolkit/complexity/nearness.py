"""What a row's neighbours say of it: the mammography paper's two measures, n1 to n4, t1 and lsc."""

import numpy as np

from toolkit.complexity.geometry import Geometry, Undefined
from toolkit.runtime import simd
from toolkit.runtime.compiling import kernel
from toolkit.runtime.progress import Progress
from toolkit.runtime.simd import WIDTH
from toolkit.tables.distance import Metric, pack, tied_up_to, to_block


def _crossing(geometry: Geometry) -> np.ndarray:
    ends = geometry.classes[geometry.edges]
    return geometry.edges[ends[:, 0] != ends[:, 1]]


def boundary(geometry: Geometry) -> float:
    """Edges of the minimum spanning tree that join two classes, over the rows."""
    return len(_crossing(geometry)) / len(geometry.classes)


def n1(geometry: Geometry) -> float:
    """The share of rows at the end of such an edge."""
    return len(np.unique(_crossing(geometry))) / len(geometry.classes)


def _sums(geometry: Geometry) -> tuple[float, float]:
    (intra, friend), (inter, enemy) = geometry.nearest
    if not (counted := (friend >= 0) & (enemy >= 0)).any():
        raise Undefined("no class has two rows from different patients. Add rows")
    sums = np.sqrt(intra[counted]).sum(), np.sqrt(inter[counted]).sum()
    if not any(sums):
        raise Undefined(_TWINS)
    return sums


_TWINS = "every row has an identical row in another class. Add columns that tell them apart"


def intra_inter(geometry: Geometry) -> float:
    """Mean distance to the nearest row of the same class, over that to the nearest of another."""
    intra, inter = _sums(geometry)
    if not inter:
        raise Undefined(_TWINS, np.inf)
    return intra / inter


def n2(geometry: Geometry) -> float:
    """r / (1 + r), for that ratio r of sums. A row that is alone in its class is left out."""
    intra, inter = _sums(geometry)
    return intra / (intra + inter)


def n3(geometry: Geometry) -> float:
    """The share of rows whose nearest is of another class. Equally near ones share the say."""
    (intra, _), (inter, _) = geometry.nearest
    wrong = 1.0 * (inter < intra)
    if (tied := np.maximum(intra, inter) <= tied_up_to.py_func(np.minimum(intra, inter))).any():
        wrong[tied] = (
            1 - geometry.all_rows.votes(geometry.classes, 1, tied)[tied, geometry.classes[tied]]
        )
    return wrong.mean()


def n4(geometry: Geometry) -> float:
    """The same for rows made up between two of a class, one for each real row."""
    votes = geometry.all_rows.votes_for(geometry.classes, geometry.space.place(geometry.between()))
    return 1 - votes[np.arange(len(votes)), geometry.classes].mean()


def lsc(geometry: Geometry) -> float:
    """1 less the mean share of the rows that are nearer to a row than its nearest enemy is."""
    inter, n = geometry.nearest[1][0], len(geometry.classes)
    return 1 - (geometry.all_rows.n_nearer(inter) + (inter > 1e-24).sum()) / (geometry.n_pairs + n)


def t1(geometry: Geometry) -> float:
    """The spheres needed to cover the rows, over the rows.

    Each row's sphere grows until it meets its nearest enemy's. From the largest down, one that is
    still there absorbs the later ones of its class whose centres lie inside it.
    """
    (squared, enemies), classes = geometry.nearest[1], geometry.classes
    radii = _radii(squared, enemies, np.argsort(squared))
    order = np.lexsort((geometry.ranks, -radii.round(9), classes))
    blocks, left = pack(geometry.points, order), np.ones(len(order), dtype=bool)
    facts = radii[order] ** 2, np.bincount(classes).cumsum()[classes[order]], geometry.groups[order]
    step = 1 + 10**9 // geometry.points.size
    with Progress("Spheres", len(order)) as progress:
        for start in range(0, len(order), step):
            _absorb(start, min(start + step, len(order)), blocks, geometry.metric, *facts, left)
            progress.advance(step)
    return left.mean()


@kernel
def _radii(squared: np.ndarray, enemies: np.ndarray, order: np.ndarray) -> np.ndarray:
    radii = np.sqrt(squared) / 2
    for row in order:
        if enemies[row] >= 0 and tied_up_to(squared[enemies[row]]) < squared[row]:
            radii[row] = np.sqrt(squared[row]) - radii[enemies[row]]
    return radii


@kernel
def _absorb(
    start: int,
    stop: int,
    blocks: np.ndarray,
    metric: Metric,
    reach: np.ndarray,
    ends: np.ndarray,
    groups: np.ndarray,
    left: np.ndarray,
) -> None:
    for row in range(start, stop):
        own, inside = blocks[row // WIDTH], simd.broadcast(reach[row] * (1 - 1e-09) - 1e-24)
        for block in range(row // WIDTH, -(-ends[row] // WIDTH) * left[row]):
            bits = simd.bitmask(to_block(own, row % WIDTH, blocks[block], metric, True) <= inside)
            while bits:
                other, bits = block * WIDTH + simd.first_set_bit(bits), bits & (bits - 1)
                if row < other < ends[row] and groups[other] != groups[row]:
                    left[other] = False
