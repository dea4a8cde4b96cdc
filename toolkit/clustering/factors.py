"""Summarising many variables by a few factors: Hartigan's joining, and principal components."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from toolkit.tables.checks import as_frame, check_columns, check_number
from toolkit.tables.coordinates import Coordinates, filled, principal_axes
from toolkit.tables.results import Result
from toolkit.tables.types import TableLike
from toolkit.tables.wording import counted, is_simulated, listed, mark_simulated


def join_variables(
    similarity: TableLike, *, absolute: bool | None = None, scale: bool = True
) -> "Joining":
    """Join the two most similar variables or factors, again and again, until one is left.

    This is hierarchical clustering of the variables, by average linkage. Constant variables are
    left out, and a pair with no rows in common counts as unrelated.

    Parameters
    ----------
    similarity : DataFrame or array
        A square matrix of correlations, covariances or associations. A matrix with only zeros on
        its diagonal, such as method 1 of `fuzzy_covariance`, is taken as a dissimilarity d. Its
        similarity is then 1 − d / max(d).
    absolute : bool, default=None
        Whether to ignore signs, so that opposite variables join. By default, signs are ignored only
        for the result of `association.matrix`.
    scale : bool, default=True
        Whether to turn covariances into correlations first, so that units do not matter.

    Returns
    -------
    Joining
        The joins in order, from which factors, loadings and scores can be computed.

    References
    ----------
    Hartigan, Clustering Algorithms, Wiley, 1975.

    Examples
    --------
    The similarity of c to the factor a+b is the mean of 0.1 and 0.3.

    >>> names = ["a", "b", "c"]
    >>> r = pd.DataFrame([[1, 0.8, 0.1], [0.8, 1, 0.3], [0.1, 0.3, 1]], names, names)
    >>> join_variables(r).steps.round(2)
         left right  size  similarity
    join
    1       a     b     2         0.8
    2       c   a+b     3         0.2
    """
    table = _symmetric_table(similarity)
    matrix = table.to_numpy(float)
    diagonal = np.diag(matrix)
    is_dissimilarity = not np.nan_to_num(diagonal).any()
    largest = np.nanmax(matrix) or 1
    notes = []

    # 1. Leave out the variables that do not vary.
    kept = ~np.isnan(diagonal) if is_dissimilarity else diagonal > 0
    if kept.sum() < 2:
        raise ValueError(f"Joining needs two variables that vary, and this has {kept.sum()}.")
    if not kept.all():
        notes.append(f"Left out as constant or empty: {listed(table.index[~kept])}.")
    matrix = matrix[kept][:, kept]
    names = table.index[kept]

    # 2. Put the matrix on the scale of correlations.
    if is_dissimilarity:
        matrix = 1 - matrix / largest
    elif scale:
        variances = diagonal[kept]
        # With missing values each pair uses different rows, so a ratio can exceed 1.
        matrix = (matrix / np.sqrt(np.outer(variances, variances))).clip(-1, 1)
    if absolute is None:
        absolute = bool(table.attrs.get("strengths"))
    if absolute:
        matrix = np.abs(matrix)
        notes.append("Signs are ignored.")
    matrix = filled(matrix)

    # 3. Join. SciPy takes distances, so the similarities are subtracted from their maximum.
    linkage = hierarchy.linkage(matrix.max() - squareform(matrix, checks=False), "average")
    steps = _describe_joins(linkage, names).assign(similarity=matrix.max() - linkage[:, 2])
    if is_dissimilarity:
        steps["dissimilarity"] = (1 - steps["similarity"]) * largest

    joined = mark_simulated(pd.DataFrame(matrix, names, names), table)
    variables = counted(len(names), "variable", simulated=is_simulated(table))
    summary = " ".join([f"{variables}, by average linkage.", *notes])
    return Joining(steps, joined, linkage, summary)


def _describe_joins(linkage: np.ndarray, names: pd.Index) -> pd.DataFrame:
    """Name the two parts of each join: a small factor by its variables, a large one by number."""
    labels = [str(name) for name in names]
    children = linkage[:, :2].astype(int)
    sizes = linkage[:, 3].astype(int)
    for number, ((left, right), size) in enumerate(zip(children, sizes, strict=True), 1):
        labels.append(f"{labels[left]}+{labels[right]}" if size <= 4 else f"join {number}")
    index = pd.RangeIndex(1, len(names), name="join")
    parts = pd.DataFrame(np.array(labels, dtype=object)[children], index, ["left", "right"])
    return parts.assign(size=sizes)


def _symmetric_table(similarity: Any) -> pd.DataFrame:
    """Check a similarity matrix, and put its rows in the order of its columns."""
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
    tolerance = 1e-9 * np.abs(filled(matrix)).max()
    if np.isinf(matrix).any() or not np.allclose(matrix, matrix.T, atol=tolerance, equal_nan=True):
        raise ValueError(
            "A similarity matrix is finite and symmetric, and this is not. If it holds one "
            "triangle, copy that into the other."
        )
    return table.set_axis(table.columns)


@dataclass(frozen=True, repr=False, eq=False)
class Joining(Result):
    """A hierarchy of variables, as returned by `join_variables`.

    Parameters
    ----------
    steps : DataFrame
        A row for each join, with its "left" and "right" parts, its "size" in variables, and the
        mean "similarity" between the parts.
    similarity : DataFrame
        The matrix that was joined, after any rescaling.
    linkage : ndarray
        The same joins, as a SciPy linkage matrix.
    summary : str
        What was joined, in words.

    Attributes
    ----------
    table : DataFrame
        The same as `steps`.
    order : Index
        The variables in the order of the dendrogram.
    loadings : DataFrame
        Hartigan's matrix B, which leads from the factors back to the variables.

    Examples
    --------
    With two factors, the two variables that correlate at 0.8 share the first.

    >>> joining = join_variables([[1, 0.8, 0.1], [0.8, 1, 0.3], [0.1, 0.3, 1]])
    >>> joining.factors(2).tolist()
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
        """List the variables under each node: first the variables themselves, then the joins."""
        members = [[index] for index in range(len(self.similarity))]
        for left, right in self.linkage[:, :2].astype(int):
            members.append(members[left] + members[right])
        return members

    @property
    def table(self) -> pd.DataFrame:
        """The main table, which is `steps`."""
        return self.steps

    @property
    def order(self) -> pd.Index:
        """The variables in the order of the dendrogram."""
        return self.similarity.index[self._members()[-1]]

    @property
    def loadings(self) -> pd.DataFrame:
        """Hartigan's matrix B, which leads from the factors back to the variables.

        It has a column for each variable and each join. B Bᵀ gives each pair of variables the
        similarity at which they were joined, or 0 if that is negative.
        """
        names = self.similarity.index
        node_similarity = np.r_[np.diag(self.similarity), self.steps["similarity"]].clip(0)
        parent_similarity = np.zeros(len(node_similarity))
        children = self.linkage[:, :2].astype(int)
        parent_similarity[children] = node_similarity[len(names) :, None]
        loadings = np.zeros((len(names), len(node_similarity)))
        for node, members in enumerate(self._members()):
            own_variance = max(node_similarity[node] - parent_similarity[node], 0)
            loadings[members, node] = np.sqrt(own_variance)
        joins = [f"join {number}" for number in self.steps.index]
        return pd.DataFrame(loadings, names, [*names, *joins])

    def factors(self, n_factors: int | None = None, *, cut: float | None = None) -> pd.Series:
        """Cut the hierarchy into factors. Give either `n_factors` or `cut`.

        Parameters
        ----------
        n_factors : int, default=None
            Stop joining when this many factors are left.
        cut : float, default=None
            Make only the joins with at least this similarity.

        Returns
        -------
        Series
            The factor of each variable. Factors are numbered from 1, largest first.
        """
        n_variables = len(self.similarity)
        if n_factors is None and cut is not None:
            n_factors = n_variables - int((self.steps["similarity"] >= cut - 1e-12).sum())
        elif n_factors is None or cut is not None:
            raise ValueError(
                "Give either n_factors or cut, as in .factors(3) or .factors(cut=0.5)."
            )
        check_number("n_factors", n_factors, 1, n_variables, whole=True)

        members = self._members()
        top_nodes = np.arange(n_variables)
        n_joins = n_variables - n_factors
        for node in range(n_variables, n_variables + n_joins):
            top_nodes[members[node]] = node
        codes, _ = pd.factorize(top_nodes)
        size_ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
        return pd.Series(size_ranks[codes] + 1, self.similarity.index, name="factor")

    def scores(
        self, X: TableLike, n_factors: int | None = None, *, cut: float | None = None
    ) -> pd.DataFrame:
        """Score each patient on each factor, by the mean of its standardised variables.

        Missing values are ignored. A variable that runs against the first principal component of
        its factor is reversed. A nominal variable is scored by its levels' loadings on that
        component.

        Parameters
        ----------
        X : DataFrame or array
            The patients. The variables are standardised on this table.
        n_factors : int, default=None
            The number of factors, as in `factors`.
        cut : float, default=None
            The lowest similarity to join at, as in `factors`.

        Returns
        -------
        DataFrame
            The scores, as rows × factors.
        """
        factors = self.factors(n_factors, cut=cut).to_numpy()
        points, variables = self._points(X)
        scores = {}
        for factor in range(1, factors.max() + 1):
            in_factor = factors[variables] == factor
            scores[f"factor {factor}"] = _factor_score(points[in_factor], variables[in_factor])
        return pd.DataFrame(scores, as_frame(X).index)

    def _points(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Give the standardised coordinates of the joined variables, and each one's variable."""
        frame = as_frame(X)
        names = self.similarity.index
        coordinates, points = Coordinates.of(frame)
        # A joined variable is either a whole column or a single level, such as "ward = surgical".
        by_column = names.get_indexer(frame.columns[coordinates.sources[coordinates.used]])
        by_level = names.get_indexer(coordinates.used_names)
        variables = np.where(by_column >= 0, by_column, by_level)
        joined = variables >= 0
        # The others must be constant columns, or the one that fuzzy covariance method 2 adds.
        others = names.delete(np.unique(variables[joined]))
        check_columns(frame, *others.drop("membership", errors="ignore"))
        return points[joined], variables[joined]

    def against_pca(self, X: TableLike, most: int = 6) -> pd.DataFrame:
        """Compare the variance that the factors explain with that of principal components.

        No scores can explain more than the components, but each component mixes all the variables.

        Parameters
        ----------
        X : DataFrame or array
            The patients.
        most : int, default=6
            The largest number of factors to compare.

        Returns
        -------
        DataFrame
            For each number of factors, the proportion of the variance that "joining" and "pca"
            explain.
        """
        points, _ = self._points(X)
        points = filled(points)
        counts = range(1, min(most, len(self.similarity)) + 1)
        by_joining = []
        for count in counts:
            scores = self.scores(X, count).fillna(0).to_numpy()
            fitted = scores @ np.linalg.lstsq(scores, points.T)[0]
            by_joining.append((fitted**2).sum() / (points**2).sum())
        variances, _ = principal_axes(points, len(counts))
        by_pca = variances.cumsum() / points.var(axis=1).sum()
        index = pd.Index(counts, name="factors")
        return pd.DataFrame({"joining": by_joining, "pca": by_pca}, index)


def _factor_score(points: np.ndarray, variables: np.ndarray) -> np.ndarray:
    """Average one factor's variables, after orienting them along their first component."""
    if len(points) == 0:
        return np.full(points.shape[1], np.nan)
    _, (loadings,) = principal_axes(filled(points), 1)
    weights = np.where(loadings == 0, 1, loadings)
    by_variable = pd.DataFrame(weights[:, None] * points).groupby(variables).sum(min_count=1).T
    return (by_variable / by_variable.std(ddof=0)).mean(axis=1).to_numpy()


class Components(NamedTuple):
    """Principal components, as returned by `principal_components`.

    Parameters
    ----------
    scores : DataFrame
        The position of each row on each component.
    loadings : DataFrame
        The loading of each variable on each component.
    explained : Series
        The proportion of the variance that each component explains.

    Attributes
    ----------
    table : DataFrame
        The same as `scores`.

    Examples
    --------
    >>> X = pd.DataFrame({"age": [30, 50, 70], "clearance": [120, 90, 60]})
    >>> principal_components(X, 1).loadings.round(2)
               PC1
    age        1.0
    clearance -1.0
    """

    scores: pd.DataFrame
    loadings: pd.DataFrame
    explained: pd.Series

    @property
    def table(self) -> pd.DataFrame:
        """The main table, which is `scores`."""
        return self.scores


def principal_components(X: TableLike, n_components: int = 2) -> Components:
    """Find the principal components of a standardised table.

    Parameters
    ----------
    X : DataFrame or array
        The patients, with columns of any type. A missing value is replaced by its column's mean.
    n_components : int, default=2
        The number of components.

    Returns
    -------
    Components
        The scores, the loadings, and the proportions of the variance explained.

    Examples
    --------
    These points lie on a line, so one component explains all their variance.

    >>> principal_components([[0, 0], [1, 10], [2, 20]]).explained.round(2).to_dict()
    {'PC1': 1.0, 'PC2': 0.0}
    """
    check_number("n_components", n_components, 1, whole=True)
    coordinates, points = Coordinates.of(X)
    points = filled(points)
    variances, axes = principal_axes(points, n_components)
    names = [f"PC{number}" for number in range(1, n_components + 1)]
    variables = pd.Index(coordinates.used_names, tupleize_cols=False)
    return Components(
        scores=mark_simulated(pd.DataFrame((axes @ points).T, as_frame(X).index, names), X),
        loadings=pd.DataFrame(axes.T * np.sqrt(variances), variables, names),
        explained=pd.Series(variances / points.var(axis=1).sum(), names, name="explained"),
    )
