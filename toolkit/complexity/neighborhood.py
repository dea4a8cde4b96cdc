"""Measures of how the classes mix among neighbouring rows. Higher is harder.

A *friend* is a row of the same class, and an *enemy* is a row of another class.

- `boundary` and `intra_inter` are those of the La Salle mammography study.
- `n1` to `n4`, `t1` and `lsc` are the neighbourhood measures of Lorena et al. (2019).
- `density`, `clscoef` and `hubs` are their network measures.
"""

from typing import NamedTuple

import numpy as np

from toolkit.complexity import _kernels
from toolkit.complexity.geometry import Geometry, Undefined, shared
from toolkit.runtime.parallel import in_chunks
from toolkit.runtime.progress import Progress
from toolkit.runtime.simd import WIDTH
from toolkit.tables.distance import pack, tied_up_to


def boundary(geometry: Geometry) -> float:
    """The edges of the minimum spanning tree that join two classes, divided by the rows."""
    # 1. Connect all the rows by the shortest possible set of edges, ignoring their classes.
    tree = geometry.edges
    # 2. Find the edges whose two ends are in different classes. They cross the class boundary.
    crossing = crossing_edges(tree, geometry.classes)
    # 3. Divide their number by the number of rows.
    return len(crossing) / geometry.n_rows


def crossing_edges(edges: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The edges, each a pair of rows, whose ends are in different classes."""
    start, end = edges.T
    return edges[classes[start] != classes[end]]


def intra_inter(geometry: Geometry) -> float:
    """The mean distance to the nearest friend, divided by that to the nearest enemy."""
    intra, inter = intra_and_inter_distance(geometry)
    if inter == 0:
        raise Undefined(_ALL_DUPLICATED, np.inf)
    return intra / inter


def intra_and_inter_distance(geometry: Geometry) -> tuple[float, float]:
    """The total distance to the nearest friend and enemy, over the rows that have both."""
    friend, enemy = geometry.nearest
    has_both = (friend.rows >= 0) & (enemy.rows >= 0)
    if not has_both.any():
        raise Undefined("no class has two rows from different patients. Add rows")
    intra = np.sqrt(friend.squared_distances[has_both]).sum()
    inter = np.sqrt(enemy.squared_distances[has_both]).sum()
    if intra == 0 and inter == 0:
        raise Undefined(_ALL_DUPLICATED)
    return intra, inter


_ALL_DUPLICATED = (
    "every row has an identical row in another class. Add columns that tell them apart"
)


# The neighbourhood measures


def n1(geometry: Geometry) -> float:
    """The proportion of rows at an end of a spanning tree's edge that joins two classes."""
    crossing = crossing_edges(geometry.edges, geometry.classes)
    return len(np.unique(crossing)) / geometry.n_rows


def n2(geometry: Geometry) -> float:
    """r / (1 + r), where r is `intra_inter`. A row that is alone in its class is left out."""
    intra, inter = intra_and_inter_distance(geometry)
    return intra / (intra + inter)


def n3(geometry: Geometry) -> float:
    """The leave-one-out error of the nearest neighbour. Tied neighbours share the vote."""
    friend, enemy = geometry.nearest
    intra = friend.squared_distances
    inter = enemy.squared_distances
    errors = (inter < intra).astype(float)
    tied = np.maximum(intra, inter) <= tied_up_to.py_func(np.minimum(intra, inter))
    if tied.any():
        votes = geometry.all_rows.votes(geometry.classes, 1, tied)
        errors[tied] = 1 - votes[tied, geometry.classes[tied]]
    return errors.mean()


def n4(geometry: Geometry) -> float:
    """The error of the nearest neighbour on rows that are interpolated between two of a class."""
    interpolated = geometry.space.place(geometry.between())
    votes = geometry.all_rows.votes_for_new(geometry.classes, interpolated)
    return 1 - votes[np.arange(geometry.n_rows), geometry.classes].mean()


def lsc(geometry: Geometry) -> float:
    """1 minus the mean proportion of rows that are nearer to a row than its nearest enemy is."""
    to_enemy = geometry.nearest[1].squared_distances
    n_others = geometry.all_rows.n_pairs_within(to_enemy)
    n_themselves = (to_enemy > 1e-24).sum()
    return 1 - (n_others + n_themselves) / (geometry.n_pairs + geometry.n_rows)


def t1(geometry: Geometry) -> float:
    """The number of spheres that are needed to cover the rows, divided by the rows.

    Each row's sphere grows until it meets its nearest enemy's. From the largest down, each sphere
    that remains absorbs the later ones of its class whose centres lie inside it.
    """
    to_enemy, enemies = geometry.nearest[1]
    radii = _kernels.sphere_radii(to_enemy, enemies, np.argsort(to_enemy))
    order = np.lexsort((geometry.ranks, -radii.round(9), geometry.classes))
    spheres = _kernels.Spheres(
        centres=pack(geometry.points, order),
        squared_radii=radii[order] ** 2,
        class_ends=np.bincount(geometry.classes).cumsum()[geometry.classes[order]],
        groups=geometry.groups[order],
        remains=np.ones(geometry.n_rows, dtype=bool),
    )
    step = 1 + 10**9 // geometry.points.size
    with Progress("Spheres", geometry.n_rows) as progress:
        for start in range(0, geometry.n_rows, step):
            stop = min(start + step, geometry.n_rows)
            _kernels.absorb_spheres(start, stop, spheres, geometry.metric)
            progress.advance(step)
    return spheres.remains.mean()


# The network measures. Their graph links two friends if their Gower distance, the mean of their
# differences on the scaled columns that both have, is below `_EPSILON`.

_EPSILON = 0.15
MAX_GRAPH_ROWS = 5000  # the graph takes a bit for each pair, so a larger table is sampled


def density(geometry: Geometry) -> float:
    """1 minus the proportion of all pairs of rows that are linked."""
    if geometry.n_rows <= MAX_GRAPH_ROWS:
        graph = _graph(geometry)
    else:
        graph = _link_rows(geometry, np.arange(geometry.n_rows), keep_links=False)
    return 1 - graph.degrees.sum() / geometry.n_pairs


def clscoef(geometry: Geometry) -> float:
    """1 minus the mean clustering coefficient, which is 0 for a row with fewer than two links.

    A row's coefficient is the proportion of the pairs among its neighbours that are linked.
    """
    degrees, adjacency, patients = _graph(geometry)
    coefficients = np.zeros(len(degrees))
    arguments = adjacency, patients, coefficients
    cost = degrees.mean() * adjacency.shape[1]
    in_chunks("Triangles", _kernels.clustering_coefficients, len(degrees), *arguments, cost=cost)
    return 1 - coefficients.mean()


def hubs(geometry: Geometry) -> float:
    """1 minus the mean hub score: the graph's leading eigenvector, scaled to a maximum of 1.

    If separate parts of the graph tie for the largest eigenvalue, the eigenvector is the one that
    is reached from equal scores.
    """
    graph = _graph(geometry)
    if not graph.degrees.any():
        return 1.0
    scores = np.abs(_leading_eigenvector(graph))
    return 1 - (scores / scores.max()).mean()


class _Graph(NamedTuple):
    """The rows are sorted by class, and then by patient."""

    degrees: np.ndarray
    adjacency: np.ndarray  # rows × words of 64 bits, with a bit for each link
    patients: np.ndarray


@shared
def _graph(geometry: Geometry) -> _Graph:
    return _link_rows(geometry, np.flatnonzero(geometry.ranks < MAX_GRAPH_ROWS), keep_links=True)


def _link_rows(geometry: Geometry, rows: np.ndarray, keep_links: bool) -> _Graph:
    rows = rows[np.lexsort((geometry.groups[rows], geometry.classes[rows]))]
    n = len(rows)
    classes = geometry.classes[rows]
    patients = classes * geometry.n_rows + geometry.groups[rows]
    candidates = _kernels.Candidates(
        blocks=pack(geometry.points, rows),
        class_starts=classes.searchsorted(classes, "left"),
        class_ends=classes.searchsorted(classes, "right"),
        patient_starts=patients.searchsorted(patients, "left"),
        patient_ends=patients.searchsorted(patients, "right"),
    )
    degrees = np.zeros(n, dtype=np.int64)
    n_words = (n + 63) // 64
    half_words = np.zeros((n if keep_links else 0, 2 * n_words), dtype=np.uint32)
    arguments = candidates, geometry.metric, _EPSILON, degrees, half_words
    cost = n * len(geometry.points) / 10
    in_chunks("Linking", _kernels.link_near_rows, n, *arguments, cost=cost, multiple=WIDTH)
    return _Graph(degrees, half_words.view(np.int64), patients)


def _leading_eigenvector(graph: _Graph) -> np.ndarray:
    """Lanczos's method. ARPACK's restarts would break a tie between eigenvalues at random."""
    n = len(graph.degrees)
    basis = np.full((1, n), n**-0.5)
    products = np.empty((0, n))  # of the adjacency matrix and each vector of the basis
    for _ in range(300):
        products = np.vstack([products, np.empty(n)])
        arguments = graph.adjacency, basis[-1], products[-1]
        in_chunks("Hubs", _kernels.multiply_adjacency, n, *arguments, cost=2 * graph.degrees.mean())
        eigenvalues, weights = np.linalg.eigh(basis @ products.T)
        eigenvector = weights[:, -1] @ basis
        residual = weights[:, -1] @ products - eigenvalues[-1] * eigenvector
        if np.linalg.norm(residual) < 1e-8 * eigenvalues[-1]:
            break
        residual -= basis @ residual @ basis
        basis = np.vstack([basis, residual / np.linalg.norm(residual)])
    return eigenvector
