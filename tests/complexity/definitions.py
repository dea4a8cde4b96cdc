"""The complexity measures by brute force, each from its definition.

What the package draws at random is handed in: the ranks that order ties, the nearest enemy among
equally near ones, the spanning tree and the made-up rows. The tests check those apart.
"""

from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.svm import SVC

from tests.reference import distances


def is_number(cells):
    return cells.dtype.kind in "if"


def varying(X):
    return X.loc[:, X.nunique() > 1]


def standard(X, new=None):
    """For each column, rows × coordinates with a variance of 1 in X, and gaps at the mean."""
    blocks = []
    for name, cells in varying(X).items():
        both = pd.concat([cells, cells if new is None else new[name]], ignore_index=True)
        block = both.to_frame()
        if not is_number(cells):
            block = pd.get_dummies(both, drop_first=cells.nunique() == 2, dtype=float)
            block[both.isna()] = np.nan
        old, block = block[: len(X)], block[len(X) :]
        blocks.append(((block - old.mean()) / np.sqrt(old.var(ddof=0).sum())).fillna(0).to_numpy())
    return blocks


def one_against_one(measure, y):
    pairs = combinations(np.unique(y), 2)
    return np.mean([measure(np.isin(y, pair), y == pair[0]) for pair in pairs], axis=0)


def scatter(points, y):
    """Between the classes, and within them."""
    means = np.array([points[y == label].mean(axis=0) for label in y])
    between, within = means - points.mean(axis=0), points - means
    return between.T @ between, within.T @ within


def separations(X, y):
    scatters = [scatter(block, y) for block in standard(X)]
    return [np.linalg.eigvals(np.linalg.pinv(b + w, 1e-10) @ b).real.max() for b, w in scatters]


def overlap(cells, first):
    """Which rows lie where both classes do, and that region's share of the column."""
    one, other, gaps = cells[first].dropna(), cells[~first].dropna(), cells.isna()
    if one.empty or other.empty or cells.nunique() < 2:
        return np.ones(len(cells), bool), 1
    if is_number(cells):
        low, high = max(one.min(), other.min()), min(one.max(), other.max())
        inside, share = cells.between(low, high), max(high - low, 0) / (cells.max() - cells.min())
    else:
        both = set(one) & set(other)
        inside, share = cells.isin(both), len(both) / cells.nunique()
    return (inside | gaps).to_numpy(), np.where(gaps, 1, share).mean()


def features(X, y):
    points = np.hstack(standard(X))

    def of_pair(rows, first):
        table, first = varying(X)[rows], first[rows]
        apart = points[rows][first].mean(axis=0) - points[rows][~first].mean(axis=0)
        within = scatter(points[rows], first)[1] / len(first)
        ratio = apart @ np.linalg.solve(within + 1e-11 * np.eye(len(apart)), apart)
        insides, shares = zip(*(overlap(table[name], first) for name in table), strict=True)
        while table.shape[1] and len(set(first)) == 2:
            left = {name: overlap(table[name], first)[0] for name in table}
            best = min(left, key=lambda name: left[name].sum())
            table, first = table[left[best]].drop(columns=best), first[left[best]]
        f3 = min(inside.mean() for inside in insides)
        return 1 / (1 + ratio), np.prod(shares), f3, len(first) / rows.sum()

    values = dict(zip(["f1v", "f2", "f3", "f4"], one_against_one(of_pair, y), strict=True))
    return values | {"f1": 1 - max(separations(X, y))}


def linearity(X, y, made_up):
    """The least and the most of each, since a row very near the plane may fall on either side."""
    points, new = np.hstack(standard(X)), np.hstack(standard(X, made_up))

    def of_pair(rows, first):
        signs = np.where(first[rows], 1, -1)
        machine = SVC(kernel="linear", tol=1e-4).fit(points[rows], signs)
        real, other = (signs * machine.decision_function(each[rows]) for each in (points, new))
        slack = np.maximum(1 - real, 0).mean()
        return [
            [1 - 1 / (1 + slack) + doubt, (real < doubt).mean(), (other < doubt).mean()]
            for doubt in (-1e-3, 1e-3)
        ]

    return one_against_one(of_pair, y)


def error_of_nearest(matrix, y):
    nearest = np.isclose(matrix, matrix.min(axis=1, keepdims=True), rtol=1e-10, atol=1e-12)
    return np.mean([(y[row] != label).mean() for row, label in zip(nearest, y, strict=True)])


def spheres(matrix, y, enemies, ranks):
    def radius(row):
        if (enemy := enemies[row]) < 0:
            return np.inf
        if np.isclose(matrix[row, enemy], matrix[enemy, enemies[enemy]], rtol=1e-10):
            return matrix[row, enemy] / 2
        return matrix[row, enemy] - radius(enemy)

    left, count = sorted(range(len(y)), key=lambda row: (-round(radius(row), 9), ranks[row])), 0
    while left:
        row, count = left.pop(0), count + 1
        reach = radius(row) - 1e-10
        left = [other for other in left if y[other] != y[row] or matrix[row, other] >= reach]
    return count


def neighbours(X, y, allowed, made_up, edges, enemies, ranks):
    n, matrix, same = len(y), np.where(allowed, distances(X), np.inf), y[:, None] == y
    friend, enemy = (np.where(side, matrix, np.inf).min(axis=1) for side in (same, ~same))
    counted = np.isfinite(friend + enemy)
    with np.errstate(all="ignore"):
        ratio = friend[counted].sum() / enemy[counted].sum()
    crossing = [(one, other) for one, other in edges if y[one] != y[other]]
    local_sets = np.where(np.eye(n), 0, matrix) < enemy[:, None] - 1e-10
    return {
        "boundary": len(crossing) / n,
        "intra_inter": ratio,
        "n1": len({row for edge in crossing for row in edge}) / n,
        "n2": 1 - 1 / (1 + ratio),
        "n3": error_of_nearest(matrix, y),
        "n4": error_of_nearest(distances(X, made_up), y),
        "t1": spheres(matrix, y, enemies, ranks) / n,
        "lsc": 1 - local_sets.sum() / (allowed.sum() + n),
    }


def gower(X):
    terms = []
    for _, cells in varying(X).items():
        column = cells.to_numpy()
        if is_number(cells):
            term = abs(column[:, None] - column) / (cells.max() - cells.min())
        else:
            term = column[:, None] != column
        terms.append(np.where(pd.isna(column)[:, None] | pd.isna(column), np.nan, term))
    return np.ma.masked_invalid(terms).mean(axis=0).filled(1)


def network(apart, y, allowed):
    linked, clustering = (apart < 0.15 - 1e-10) & (y[:, None] == y) & allowed, []
    for row in linked:
        among = np.ix_(row, row)
        clustering.append(linked[among].sum() / max(allowed[among].sum(), 1))
    values, vectors = np.linalg.eigh(1.0 * linked)
    leading = vectors[:, values > values[-1] - 1e-9]
    scores = leading @ leading.sum(axis=0)
    return {
        "density": 1 - linked.sum() / allowed.sum(),
        "clscoef": 1 - np.mean(clustering),
        "hubs": 1 - (scores / scores.max()).mean() if linked.any() else 1,
    }


def proportions(X, y):
    points, sizes = np.hstack(standard(X)), pd.Series(y).value_counts()
    (n, dimensions), k = points.shape, len(sizes)
    components = PCA(0.95, svd_solver="full").fit(points).n_components_
    return {
        "t2": dimensions / n,
        "t3": components / n,
        "t4": components / dimensions,
        "c1": 1 + sum(size / n * np.log(size / n) for size in sizes) / np.log(k),
        "c2": 1 - 1 / ((k - 1) / k * sum(size / (n - size) for size in sizes)),
    }
