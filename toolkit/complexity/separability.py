"""The measures of Lorena et al. (2019) that need no distances. Higher is harder.

- `f1` to `f4`: how well single columns, or one direction, separate the classes.
- `l1` to `l3`: how well a hyperplane separates them.
- `t2` to `t4`: how many dimensions there are for the number of rows.
- `c1` and `c2`: how unequal the classes are in size.

With more than two classes, `f1v` to `f4` and `l1` to `l3` are means over the pairs of classes.
"""

import numpy as np
from scipy import linalg, stats

from toolkit.complexity.geometry import Geometry, Undefined, shared
from toolkit.tables.checks import safe_to_name

# Fisher's discriminant ratio


def f1(geometry: Geometry) -> float:
    """1 / (1 + the best column's Fisher ratio, of variance between classes to that within)."""
    return 1 - between_class_variance(geometry).max()


def between_class_variance(geometry: Geometry) -> np.ndarray:
    """The proportion of each column's variance that lies between the classes.

    A missing value is at the column's mean. The levels of a nominal column are given the numbers
    that make the proportion largest.
    """
    coordinates, points = geometry.standard
    is_member = geometry.classes[:, None] == np.arange(len(geometry.labels))
    class_sums = points @ (is_member / np.sqrt(np.bincount(geometry.classes)))
    sources = coordinates.sources[coordinates.used]
    proportions = np.zeros(len(geometry.values))
    proportions[sources] = (class_sums**2).sum(axis=1) / (points**2).sum(axis=1)
    for column in np.flatnonzero(np.bincount(sources) > 1):  # those with several coordinates
        indicators = points[sources == column]
        between = class_sums[sources == column]
        inverse_total = np.linalg.pinv(indicators @ indicators.T, 1e-10, hermitian=True)
        proportions[column] = np.linalg.eigvalsh(between.T @ inverse_total @ between)[-1]
    return proportions.clip(0, 1)


def f1v(geometry: Geometry) -> float:
    """1 / (1 + Fisher's ratio along the best direction). It is 0 if no class varies along it."""
    _, points = geometry.standard
    values = []
    for first, second in geometry.pairs():
        rows = np.isin(geometry.classes, (first, second))
        is_first = geometry.classes[rows] == first
        p = is_first.mean()
        # Fisher's ratio is R² / (1 - R²) / (p (1 - p)), from the regression of the class.
        r_squared = _r_squared(points[:, rows].T, is_first - p)
        values.append((1 - r_squared) / (1 - r_squared + r_squared / p / (1 - p)))
    return float(np.mean(values))


def _r_squared(rows: np.ndarray, target: np.ndarray) -> float:
    """The proportion of a centred target's variance that least squares explains."""
    centred = rows - rows.mean(axis=0)
    if centred.shape[1] > len(centred):
        weights = np.linalg.lstsq(centred, target, rcond=1e-10)[0]
    else:  # the normal equations are smaller
        weights = np.linalg.lstsq(centred.T @ centred, centred.T @ target, rcond=1e-10)[0]
    return np.clip(target @ centred @ weights / (target @ target), 0, 1)


# The region where two classes overlap


def f2(geometry: Geometry) -> float:
    """The volume of the box where two classes overlap, divided by that of the box around both."""
    return _overlap_measures(geometry)[0]


def f3(geometry: Geometry) -> float:
    """The smallest proportion of rows in any one column's overlap, which includes its ends."""
    return _overlap_measures(geometry)[1]


def f4(geometry: Geometry) -> float:
    """The proportion of rows left after each column, the best first, removes those it separates."""
    return _overlap_measures(geometry)[2]


@shared
def _overlap_measures(geometry: Geometry) -> np.ndarray:
    """f2, f3 and f4."""
    columns = np.sort(geometry.space.columns)
    if not len(columns):
        raise Undefined("no column varies, other than ids")
    nominal = np.array([geometry.encoder.columns[index].kind == "nominal" for index in columns])
    table = geometry.values[columns]
    for column in np.flatnonzero(nominal):  # ids would separate any classes, so they are missing
        levels, codes, counts = np.unique(table[column], return_inverse=True, return_counts=True)
        counts[np.isnan(levels)] = 0
        table[column, ~safe_to_name(counts)[codes]] = np.nan

    results = []
    for first, second in geometry.pairs():
        rows = np.isin(geometry.classes, (first, second))
        values = table[:, rows]
        is_first = geometry.classes[rows] == first
        inside, widths = _overlap(values, nominal, is_first)
        n_left = _n_never_separated(values, nominal, is_first, inside)
        results.append((widths.prod(), inside.mean(axis=1).min(), n_left / rows.sum()))
    return np.mean(results, axis=0)


def _overlap(
    values: np.ndarray, nominal: np.ndarray, is_first: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whether each value (columns × rows) is in its column's overlap, and the relative widths.

    The overlap includes its ends and any missing value. In a nominal column, it is the levels that
    both classes have.
    """
    by_class = values[:, is_first], values[:, ~is_first]
    minima = np.array([np.fmin.reduce(part, axis=1, initial=np.nan) for part in by_class])
    maxima = np.array([np.fmax.reduce(part, axis=1, initial=np.nan) for part in by_class])
    low = minima.max(axis=0)
    high = maxima.min(axis=0)
    span = maxima.max(axis=0) - minima.min(axis=0)
    varies = span > 0
    inside = ~((values < low[:, None]) | (values > high[:, None]))
    widths = np.where(varies, (high - low).clip(0) / np.where(varies, span, 1), 1)

    is_missing = np.isnan(values)
    for column in np.flatnonzero(nominal & varies):
        first, second = (np.unique(part[column, ~np.isnan(part[column])]) for part in by_class)
        common = np.intersect1d(first, second)
        inside[column] = np.isin(values[column], common) | is_missing[column]
        widths[column] = len(common) / (len(first) + len(second) - len(common))
    return inside, widths + (1 - widths) * is_missing.mean(axis=1)


def _n_never_separated(
    values: np.ndarray, nominal: np.ndarray, is_first: np.ndarray, inside: np.ndarray
) -> int:
    """Remove the best column and the rows outside its overlap, repeatedly. Count the rows left."""
    while True:
        best = inside.sum(axis=1).argmin()
        kept = inside[best]
        if kept.all():
            return len(is_first)
        values = np.delete(values, best, axis=0)[:, kept]
        nominal = np.delete(nominal, best)
        is_first = is_first[kept]
        if is_first.all() or not is_first.any() or not len(values):
            return len(is_first)
        inside, _ = _overlap(values, nominal, is_first)


# Linear separability


def l1(geometry: Geometry) -> float:
    """s / (1 + s), for the mean slack s of a linear SVM on standardised columns."""
    return _linearity_measures(geometry)[0]


def l2(geometry: Geometry) -> float:
    """The training error of a linear SVM. A row on the hyperplane is half an error."""
    return _linearity_measures(geometry)[1]


def l3(geometry: Geometry) -> float:
    """The error of a linear SVM on rows that are interpolated between two of a class."""
    return _linearity_measures(geometry)[2]


@shared
def _linearity_measures(geometry: Geometry) -> np.ndarray:
    """l1, l2 and l3."""
    coordinates, points = geometry.standard
    interpolated = coordinates.place(geometry.between(), missing=0)
    results = []
    for first, second in geometry.pairs():
        rows = np.isin(geometry.classes, (first, second))
        signs = np.where(geometry.classes[rows] == first, 1.0, -1.0)
        *weights, intercept = fit_linear_svm(points[:, rows], signs)
        margins = signs * (weights @ points[:, rows] + intercept)
        new_margins = signs * (weights @ interpolated[:, rows] + intercept)
        slack = (1 - margins).clip(0).mean()
        results.append((slack / (1 + slack), _error_rate(margins), _error_rate(new_margins)))
    return np.mean(results, axis=0)


def _error_rate(margins: np.ndarray) -> float:
    return (1 - np.sign(margins.round(5))).mean() / 2


def fit_linear_svm(points: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The weights, and then the intercept, of the linear support vector machine with C = 1.

    liblinear stops far from the optimum on overlapping classes, and libsvm's time grows as the
    square of the rows. This primal-dual interior-point method converges in a few dozen steps.
    """
    n = len(signs)
    if len(points) > n:  # only the space that the rows span matters
        basis, points = np.linalg.qr(points)
        plane = fit_linear_svm(points, signs)
        return np.r_[basis @ plane[:-1], plane[-1]]
    rows = np.vstack([points, np.ones(n)]) * signs
    plane = np.zeros(len(rows))
    penalty = np.r_[np.ones(len(points)), 1e-12]  # the intercept is free

    # Each row's constraint is margin + slack - surplus = 1. `primal` holds the surplus and the
    # slack, and `dual` holds their Lagrange multipliers, alpha and C - alpha.
    primal = np.ones((2, n))
    dual = np.full((2, n), 0.5)
    centring = 0.3
    for _ in range(200):
        duality_gap = (dual * primal).mean()
        if duality_gap < 1e-10:
            break
        # Newton's step toward a smaller gap, reduced to one linear system in the plane.
        targets = centring * duality_gap / dual
        row_weights = 1 / (primal / dual).sum(axis=0)
        residual = 1 - plane @ rows + targets[0] - targets[1]
        system = rows * row_weights @ rows.T + np.diag(penalty)
        right_side = rows @ (dual[0] + row_weights * residual) - penalty * plane
        plane_step = linalg.lu_solve(linalg.lu_factor(system), right_side)
        alpha_step = row_weights * (residual - plane_step @ rows)
        dual_step = np.array([alpha_step, -alpha_step])
        primal_step = targets - primal - primal / dual * dual_step

        # Go at most 99% of the way to the point where a variable would reach 0.
        dual_overshoot = -(dual_step / dual).min() / 0.99
        primal_overshoot = -(primal_step / primal).min() / 0.99
        step_size = 1 / max(dual_overshoot, primal_overshoot, 1)
        plane += step_size * plane_step
        dual = dual + step_size * dual_step
        primal = primal + step_size * primal_step
        centring = max((1 - step_size) ** 2, 0.05)
    return plane


# Dimensionality


def t2(geometry: Geometry) -> float:
    """Dimensions divided by rows. A column of over two levels has one for each, up to 100."""
    return _n_dimensions(geometry) / geometry.n_rows


def t3(geometry: Geometry) -> float:
    """The principal components that hold 95% of the standardised variance, divided by the rows."""
    return _n_components(geometry) / geometry.n_rows


def t4(geometry: Geometry) -> float:
    """The principal components that hold 95% of the variance, divided by the dimensions."""
    return _n_components(geometry) / _n_dimensions(geometry)


def _n_dimensions(geometry: Geometry) -> int:
    _, points = geometry.standard
    return len(points)


@shared
def _n_components(geometry: Geometry) -> int:
    _, points = geometry.standard
    products = points.T @ points if len(points) > geometry.n_rows else points @ points.T
    cumulative = np.linalg.eigvalsh(products)[::-1].cumsum()
    return int(np.searchsorted(cumulative, (0.95 - 1e-12) * cumulative[-1])) + 1


# Class imbalance


def c1(geometry: Geometry) -> float:
    """1 minus the entropy of the class proportions, scaled so that equal classes give 0."""
    sizes = np.bincount(geometry.classes)
    return max(1 - stats.entropy(sizes, base=len(geometry.labels)), 0)


def c2(geometry: Geometry) -> float:
    """1 minus the inverse of the imbalance ratio. Equal classes give 0."""
    sizes = np.bincount(geometry.classes)
    imbalance_ratio = (1 - 1 / len(sizes)) * (sizes / (sizes.sum() - sizes)).sum()
    return max(1 - 1 / imbalance_ratio, 0)
