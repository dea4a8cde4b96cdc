"""How well single columns, and one direction, part the classes: f1 to f4."""

import numpy as np

from toolkit.complexity.geometry import Geometry, Undefined, shared
from toolkit.tables.checks import safe_to_name


def separations(geometry: Geometry) -> np.ndarray:
    """Each column's share of variance that lies between the classes, with gaps at the mean.

    The levels of a nominal column are given the numbers that make this greatest.
    """
    (coordinates, points), classes = geometry.standard, geometry.classes
    members = (classes[:, None] == np.arange(len(geometry.labels))) / np.sqrt(np.bincount(classes))
    sums, sources = points @ members, coordinates.sources[coordinates.used]
    shares = np.zeros(len(geometry.values))
    shares[sources] = (sums**2).sum(axis=1) / (points**2).sum(axis=1)
    for column in np.flatnonzero(np.bincount(sources) > 1):
        own, between = points[sources == column], sums[sources == column]
        inverse = np.linalg.pinv(own @ own.T, 1e-10, hermitian=True)
        shares[column] = np.linalg.eigvalsh(between.T @ inverse @ between)[-1]
    return shares.clip(0, 1)


def f1(geometry: Geometry) -> float:
    """1 / (1 + the best column's Fisher ratio, of variance between classes to that within)."""
    return 1 - separations(geometry).max()


def f1v(geometry: Geometry) -> float:
    """1 / (1 + Fisher's ratio along the best direction), which is 0 if that has no spread."""
    points, values = geometry.standard[1], []
    for one, other in geometry.pairs():
        rows = np.isin(geometry.classes, (one, other))
        first, own = geometry.classes[rows] == one, points[:, rows].T
        own, share = own - own.mean(axis=0), first.mean()
        wide, target = own.shape[1] > len(own), first - share
        weights = np.linalg.lstsq(
            *(own, target) if wide else (own.T @ own, own.T @ target), rcond=1e-10
        )[0]
        explained = np.clip(target @ own @ weights / (target @ target), 0, 1)
        values.append((1 - explained) / (1 - explained + explained / share / (1 - share)))
    return float(np.mean(values))


def overlaps(
    values: np.ndarray, nominal: np.ndarray, first: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Columns × rows: whether a row lies where both classes do. Then that region's share of each.

    The region includes its ends. A nominal column's is the levels that both have. A gap is inside.
    """
    parts = values[:, first], values[:, ~first]
    lows, highs = (
        np.array([end.reduce(p, axis=1, initial=np.nan) for p in parts])
        for end in (np.fmin, np.fmax)
    )
    low, high, span = lows.max(axis=0), highs.min(axis=0), highs.max(axis=0) - lows.min(axis=0)
    inside = ~((values < low[:, None]) | (values > high[:, None]))
    shares = np.where(span > 0, (high - low).clip(0) / np.where(span > 0, span, 1), 1)
    for column in np.flatnonzero(nominal & (span > 0)):
        one, other = (np.unique(p[column, ~np.isnan(p[column])]) for p in parts)
        both = np.intersect1d(one, other)
        inside[column] = np.isin(values[column], both) | np.isnan(values[column])
        shares[column] = len(both) / (len(one) + len(other) - len(both))
    return inside, shares + (1 - shares) * np.isnan(values).mean(axis=1)


@shared
def _by_range(geometry: Geometry) -> np.ndarray:
    varied, results = np.sort(geometry.space.columns), []
    if not len(varied):
        raise Undefined("no column varies, other than ids")
    kinds = np.array([geometry.encoder.columns[place].kind == "nominal" for place in varied])
    table = geometry.values[varied]
    for column in np.flatnonzero(kinds):  # ids would part any classes, so they count as gaps
        levels, codes, counts = np.unique(table[column], return_inverse=True, return_counts=True)
        table[column, ~safe_to_name(counts * ~np.isnan(levels))[codes]] = np.nan
    for one, other in geometry.pairs():
        rows = np.isin(geometry.classes, (one, other))
        values, first, nominal = table[:, rows], geometry.classes[rows] == one, kinds
        inside, shares = overlaps(values, nominal, first)
        f2, f3 = shares.prod(), inside.mean(axis=1).min()
        while not (kept := inside[best := inside.sum(axis=1).argmin()]).all():
            values, first, nominal = (
                np.delete(values, best, 0)[:, kept],
                first[kept],
                np.delete(nominal, best),
            )
            if first.all() or not first.any() or not len(values):
                break
            inside, _ = overlaps(values, nominal, first)
        results.append((f2, f3, len(first) / rows.sum()))
    return np.mean(results, axis=0)


def f2(geometry: Geometry) -> float:
    """The volume of the box where two classes overlap, as a share of the box around both."""
    return _by_range(geometry)[0]


def f3(geometry: Geometry) -> float:
    """The share of rows in the overlap, ends included, of the column where that is least."""
    return _by_range(geometry)[1]


def f4(geometry: Geometry) -> float:
    """The share of rows left when each column in turn, the best first, removes those it can."""
    return _by_range(geometry)[2]
