"""How well a plane parts the classes: l1 to l3. Each is a mean over the pairs of classes."""

import numpy as np
from scipy import linalg

from toolkit.complexity.geometry import Geometry, shared
from toolkit.tables.coordinates import filled


def support_plane(points: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The weights, then the intercept, of the linear support vector machine with C = 1.

    liblinear stops far from the optimum on tangled classes, and libsvm takes time as the square of
    the rows. This is an interior-point method, which is exact in a few dozen steps.
    """
    if len(points) > len(signs):  # only the span of the rows matters
        basis, points = np.linalg.qr(points)
        plane = support_plane(points, signs)
        return np.r_[basis @ plane[:-1], plane[-1]]
    n, rows = len(signs), np.vstack([points, np.ones(len(signs))]) * signs
    plane, ridge = np.zeros(len(rows)), np.r_[np.ones(len(points)), 1e-12]
    # Each row's margin + slack - surplus = 1. Its pull and 1 - pull are the prices of the two.
    prices, spares, shrink = np.full((2, n), 0.5), np.ones((2, n)), 0.3
    for _ in range(200):
        gap = (prices * spares).mean()
        if gap < 1e-10:
            break
        aims, ease = shrink * gap / prices, 1 / (spares / prices).sum(axis=0)
        wanted = 1 - plane @ rows + aims[0] - aims[1]
        system = rows * ease @ rows.T + np.diag(ridge)
        move = linalg.lu_solve(
            linalg.lu_factor(system), rows @ (prices[0] + ease * wanted) - ridge * plane
        )
        pull = ease * (wanted - move @ rows)
        price_moves = np.array([pull, -pull])
        spare_moves = aims - spares - spares / prices * price_moves
        step = 1 / max(
            -(price_moves / prices).min() / 0.99, -(spare_moves / spares).min() / 0.99, 1
        )
        plane += step * move
        prices, spares = prices + step * price_moves, spares + step * spare_moves
        shrink = max((1 - step) ** 2, 0.05)
    return plane


@shared
def _errors(geometry: Geometry) -> np.ndarray:
    (coordinates, points), results = geometry.standard, []
    made_up = filled(coordinates.place(geometry.between()))
    for one, other in geometry.pairs():
        rows = np.isin(geometry.classes, (one, other))
        signs = np.where(geometry.classes[rows] == one, 1.0, -1.0)
        *weights, level = support_plane(points[:, rows], signs)
        real, new = (signs * (weights @ each[:, rows] + level) for each in (points, made_up))
        slack = (1 - real).clip(0).mean()
        results.append(
            (slack / (1 + slack), *((1 - np.sign(m.round(5))).mean() / 2 for m in (real, new)))
        )
    return np.mean(results, axis=0)


def l1(geometry: Geometry) -> float:
    """s / (1 + s), for the mean slack s of a linear support vector machine on standard columns."""
    return _errors(geometry)[0]


def l2(geometry: Geometry) -> float:
    """That machine's error on its own rows. A row on the plane counts half."""
    return _errors(geometry)[1]


def l3(geometry: Geometry) -> float:
    """Its error on rows made up between two of a class."""
    return _errors(geometry)[2]
