"""Rows against dimensions, and class against class: t2 to t4, c1 and c2."""

import numpy as np
from scipy import stats

from toolkit.complexity.geometry import Geometry, shared


@shared
def _components(geometry: Geometry) -> int:
    points = geometry.standard[1]
    products = points.T @ points if len(points) > points.shape[1] else points @ points.T
    running = np.linalg.eigvalsh(products)[::-1].cumsum()
    return int(np.searchsorted(running, (0.95 - 1e-12) * running[-1])) + 1


def t2(geometry: Geometry) -> float:
    """Dimensions over rows. A column of more than two levels has one for each, up to 100."""
    return len(geometry.standard[1]) / len(geometry.classes)


def t3(geometry: Geometry) -> float:
    """The principal components that hold 95% of the standardised variance, over the rows."""
    return _components(geometry) / len(geometry.classes)


def t4(geometry: Geometry) -> float:
    """Those components, over the dimensions."""
    return _components(geometry) / len(geometry.standard[1])


def c1(geometry: Geometry) -> float:
    """1 less the entropy of the classes' shares, over its greatest: 0 if they are equal."""
    return max(1 - stats.entropy(np.bincount(geometry.classes), base=len(geometry.labels)), 0)


def c2(geometry: Geometry) -> float:
    """1 less the inverse of the imbalance ratio: 0 if the classes are equal."""
    sizes = np.bincount(geometry.classes)
    return max(1 - 1 / ((1 - 1 / len(sizes)) * (sizes / (sizes.sum() - sizes)).sum()), 0)
