"""Summarising many variables by a few: Hartigan's joining, and principal components."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from toolkit.tables.checks import as_frame, check_columns, check_number
from toolkit.tables.coordinates import Coordinates, filled, principal_axes
from toolkit.tables.results import Result
from toolkit.tables.wording import is_simulated, listed


@dataclass(frozen=True, repr=False, eq=False)
class Joining(Result):
    """What `join_variables` found.

    Attributes
    ----------
    steps : a row for each join: its "left" and "right" parts, "size" and mean "similarity"
    similarity : the matrix that was joined, after any rescaling
    linkage : the same joins in SciPy's form

    Examples
    --------
    >>> join_variables([[1, 0.8, 0.1], [0.8, 1, 0.3], [0.1, 0.3, 1]]).factors(2).tolist()
    [1, 1, 2]
    """

    steps: pd.DataFrame
    similarity: pd.DataFrame
    linkage: np.ndarray
    summary: str

    _chart = "dendrogram"

    def _parts(self) -> list[str | pd.DataFrame]:
        return [self.summary, self.steps if len(self.steps) <= 25 else self.steps[:10]]

    def _members(self) -> list[list[int]]:
        """The variables under each node: first the variables themselves, then the joins."""
        members = [[place] for place in range(len(self.similarity))]
        for left, right in self.linkage[:, :2].astype(int):
            members.append(members[left] + members[right])
        return members

    @property
    def order(self) -> pd.Index:
        """The variables as a dendrogram lists them."""
        return self.similarity.index[self._members()[-1]]

    @property
    def loadings(self) -> pd.DataFrame:
        """Hartigan's matrix B, which leads from factors back to variables.

        It has a column for each variable and each join. B Bᵀ gives each pair of variables the
        similarity at which they were joined, or 0 if that is negative.
        """
        names, members = self.similarity.index, self._members()
        levels = np.r_[np.diag(self.similarity), self.steps["similarity"]].clip(0)
        above = np.zeros(len(levels))
        above[self.linkage[:, :2].astype(int)] = levels[len(names) :, None]
        matrix = np.zeros((len(names), len(levels)))
        for node, own in enumerate(members):
            matrix[own, node] = np.sqrt(max(levels[node] - above[node], 0))
        return pd.DataFrame(matrix, names, [*names, *(f"join {n}" for n in self.steps.index)])

    def factors(self, n_factors: int | None = None, *, cut: float | None = None) -> pd.Series:
        """Each variable's factor, with so many left, or after the joins at `cut` or above.

        The factors are numbered from 1 by size.
        """
        if (n_factors is None) == (cut is None):
            raise ValueError(
                "Give either n_factors or cut, as in .factors(3) or .factors(cut=0.5)."
            )
        n = len(self.similarity)
        if n_factors is None:
            n_factors = n - int((self.steps["similarity"] >= cut - 1e-12).sum())  # type: ignore[operator]
        check_number("n_factors", n_factors, 1, n, whole=True)
        nodes = np.arange(n)
        for node, own in enumerate(self._members()[n : 2 * n - n_factors], n):
            nodes[own] = node
        codes = pd.factorize(nodes)[0]
        ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
        return pd.Series(ranks[codes] + 1, self.similarity.index, name="factor")

    def scores(
        self, X: Any, n_factors: int | None = None, *, cut: float | None = None
    ) -> pd.DataFrame:
        """Each row's mean of each factor's variables, standardised on X, and ignoring gaps.

        A variable that runs against its factor's first principal component is turned around. A
        nominal one is scored by its levels' loadings on that component.
        """
        factors, (points, owners) = self.factors(n_factors, cut=cut), self._points(X)
        scores = {}
        for factor in range(1, factors.max() + 1):
            rows = np.flatnonzero(factors.to_numpy()[owners] == factor)
            parts = pd.DataFrame(index=range(points.shape[1]))
            if len(rows):
                _, (axis,) = principal_axes(filled(points[rows]), 1)
                weighted = pd.DataFrame(np.where(axis, axis, 1)[:, None] * points[rows])
                parts = weighted.groupby(owners[rows]).sum(min_count=1).T
            scores[f"factor {factor}"] = (parts / parts.std(ddof=0)).mean(axis=1).to_numpy()
        return pd.DataFrame(scores, as_frame(X).index)

    def _points(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The points of the joined variables, and the variable behind each coordinate."""
        frame, names = as_frame(X), self.similarity.index
        coordinates, points = Coordinates.of(frame)
        whole = names.get_indexer(frame.columns[coordinates.sources[coordinates.used]])
        owners = np.where(whole >= 0, whole, names.get_indexer(coordinates.used_names))
        others = names.delete(np.unique(owners[owners >= 0]))
        check_columns(frame, *others.drop("membership", errors="ignore"))  # which method 2 adds
        return points[owners >= 0], owners[owners >= 0]

    def against_pca(self, X: Any, most: int = 6) -> pd.DataFrame:
        """The share of the variance that so many factors' scores explain, and so many components.

        No scores can explain more than the components, which mix all the variables.
        """
        points, counts = filled(self._points(X)[0]), range(1, min(most, len(self.similarity)) + 1)
        explained = []
        for count in counts:
            scores = self.scores(X, count).fillna(0).to_numpy()
            fitted = scores @ np.linalg.lstsq(scores, points.T)[0]
            explained.append((fitted**2).sum() / (points**2).sum())
        best = principal_axes(points, len(counts))[0].cumsum() / points.var(axis=1).sum()
        return pd.DataFrame({"joining": explained, "pca": best}, pd.Index(counts, name="factors"))


def join_variables(similarity: Any, *, absolute: bool | None = None, scale: bool = True) -> Joining:
    """Join the two most similar variables or factors until one is left: average linkage.

    A matrix with only zeros on its diagonal, such as `fuzzy_covariance`'s method 1, is a
    dissimilarity d. Its smallest entry is joined first, and its similarity is 1 − d / max(d).
    Constant variables are left out, and a pair that shares no rows counts as unrelated.

    Parameters
    ----------
    similarity : correlations, covariances or associations, as a square DataFrame or array
    absolute : ignore signs, so that opposites join. By default, only for `association.matrix`.
    scale : turn covariances into correlations first, so that units do not matter

    References
    ----------
    Hartigan, Clustering Algorithms, Wiley, 1975.

    Examples
    --------
    >>> r = pd.DataFrame([[1, 0.8, 0.1], [0.8, 1, 0.3], [0.1, 0.3, 1]], [*"abc"], [*"abc"])
    >>> join_variables(r).steps.round(2)
         left right  size  similarity
    join
    1       a     b     2         0.8
    2       c   a+b     3         0.2
    """
    table = _square(similarity)
    matrix, distances, notes = table.to_numpy(float), not np.nan_to_num(np.diag(table)).any(), []
    kept = ~np.isnan(np.diag(matrix)) if distances else np.diag(matrix) > 0
    if kept.sum() < 2:
        raise ValueError(f"Joining needs two variables that vary, and this has {kept.sum()}.")
    if not kept.all():
        notes.append(f"Left out as constant or empty: {listed(table.index[~kept])}.")
    matrix, names, farthest = matrix[kept][:, kept], table.index[kept], np.nanmax(matrix) or 1
    if distances:
        matrix = 1 - matrix / farthest
    elif scale:  # with gaps, pairs use different rows, and a ratio can pass 1
        matrix = (matrix / np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))).clip(-1, 1)
    if table.attrs.get("strengths") if absolute is None else absolute:
        matrix = np.abs(matrix)
        notes.append("Signs are ignored.")
    matrix = filled(matrix)
    linkage = hierarchy.linkage(matrix.max() - squareform(matrix, checks=False), "average")
    labels = [str(name) for name in names]
    for left, right, _, size in linkage:
        both = f"{labels[int(left)]}+{labels[int(right)]}"
        labels.append(both if size <= 4 else f"join {len(labels) - len(names) + 1}")
    steps = pd.DataFrame(
        np.array(labels, dtype=object)[linkage[:, :2].astype(int)],
        pd.RangeIndex(1, len(names), name="join"),
        ["left", "right"],
    ).assign(size=linkage[:, 3].astype(int), similarity=matrix.max() - linkage[:, 2])
    if distances:
        steps["dissimilarity"] = (1 - steps["similarity"]) * farthest
    joined = pd.DataFrame(matrix, names, names)
    joined.attrs["simulated"] = is_simulated(table)
    summary = f"{len(names)} {'simulated ' * is_simulated(table)}variables, by average linkage."
    return Joining(steps, joined, linkage, " ".join([summary, *notes]))


def _square(similarity: Any) -> pd.DataFrame:
    table = as_frame(similarity)
    if table.index.names[0] == "cluster" and table.index.nlevels == 2:
        raise ValueError("This holds a matrix for each cluster. Choose one, as in matrices.loc[0].")
    if table.shape[0] != table.shape[1]:
        raise ValueError(
            f"A similarity matrix is square, and this is {table.shape[0]} × {table.shape[1]}. For "
            "a table of patients, pass association.matrix(table)."
        )
    check_columns(table, *table.columns)
    if table.index.is_unique and table.index.isin(table.columns).all():
        table = table.loc[table.columns]
    matrix = table.to_numpy(float, na_value=np.nan)
    if np.isinf(matrix).any() or not np.allclose(
        matrix, matrix.T, atol=1e-9 * np.abs(filled(matrix)).max(), equal_nan=True
    ):
        raise ValueError(
            "A similarity matrix is finite and symmetric, and this is not. If it holds one "
            "triangle, copy that into the other."
        )
    return table.set_axis(table.columns)


class Components(NamedTuple):
    """`scores` are rows × components, `loadings` variables × components, `explained` shares.

    Examples
    --------
    >>> principal_components([[0, 0], [1, 10], [2, 20]], 1).scores.shape
    (3, 1)
    """

    scores: pd.DataFrame
    loadings: pd.DataFrame
    explained: pd.Series


def principal_components(X: Any, n_components: int = 2) -> Components:
    """The components of the standardised table, with each gap at its column's mean.

    Examples
    --------
    >>> principal_components([[0, 0], [1, 10], [2, 20]]).explained.round(2).tolist()
    [1.0, 0.0]
    """
    check_number("n_components", n_components, 1, whole=True)
    coordinates, points = Coordinates.of(X)
    points, names = filled(points), [f"PC{n + 1}" for n in range(n_components)]
    variances, axes = principal_axes(points, n_components)
    scores = pd.DataFrame((axes @ points).T, as_frame(X).index, names)
    scores.attrs["simulated"] = is_simulated(X)
    variables = pd.Index(coordinates.used_names, tupleize_cols=False)
    return Components(
        scores,
        pd.DataFrame(axes.T * np.sqrt(variances), variables, names),
        pd.Series(variances / points.var(axis=1).sum(), names, name="explained"),
    )
