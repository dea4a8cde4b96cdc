"""Interpreting fuzzy clusters: their number, their symptoms and their covariances."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from toolkit.clustering.cmeans import FuzzyCMeans
from toolkit.runtime.budget import check_memory
from toolkit.runtime.parallel import run
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import as_frame, check_choice
from toolkit.tables.coordinates import filled
from toolkit.tables.flags import plain
from toolkit.tables.types import TableLike
from toolkit.tables.wording import listed, mark_simulated


def cluster_validity(
    X: TableLike,
    n_clusters: Iterable[int] = range(2, 7),
    n_jobs: int | None = None,
    **settings: float | str | None,
) -> pd.DataFrame:
    """Compare numbers of fuzzy clusters by their validity indices.

    The indices are comparable only at one fuzzifier, so all the models use the lowest m that any of
    them needs.

    Parameters
    ----------
    X : DataFrame or array
        The patients.
    n_clusters : iterable of int, default=range(2, 7)
        The numbers of clusters to try, each at least 2.
    n_jobs : int, default=None
        The number of models to fit in parallel.
    **settings : float or str
        Other parameters of `FuzzyCMeans`.

    Returns
    -------
    DataFrame
        A row for each number of clusters. Look for a high "partition_coefficient", and a low
        "partition_entropy" and "xie_beni". The first two favour few clusters, so
        "normalised_coefficient" rescales the first to run from 0 to 1 for any number. The column
        "m" is the fuzzifier.

    Examples
    --------
    These points form three pairs, and the Xie-Beni index is lowest for three clusters.

    >>> X = [[0], [1], [10], [11], [20], [21]]
    >>> int(cluster_validity(X, [2, 3, 4])["xie_beni"].idxmin())
    3
    """
    counts = list(n_clusters)
    if min(counts, default=0) < 2:
        raise ValueError(f"Give n_clusters of 2 or more, such as range(2, 7), not {counts}.")

    def fit(count: int, m: Any) -> FuzzyCMeans:
        parameters: dict[str, Any] = settings | {"m": m}
        return FuzzyCMeans(count, **parameters).fit(X)

    models = run("Clusters", fit, [(count, settings.get("m", "auto")) for count in counts], n_jobs)
    lowest_m = min(model.m_ for model in models)
    to_refit = [index for index, model in enumerate(models) if model.m_ != lowest_m]
    refitted = run("Clusters", fit, [(counts[index], lowest_m) for index in to_refit], n_jobs)
    for index, model in zip(to_refit, refitted, strict=True):
        models[index] = model

    c = np.array(counts)
    coefficients = np.array([model.partition_coefficient_ for model in models])
    indices = {
        "partition_coefficient": coefficients,
        "normalised_coefficient": (c * coefficients - 1) / (c - 1),
        "partition_entropy": [model.partition_entropy_ for model in models],
        "xie_beni": [model.xie_beni_ for model in models],
        "m": lowest_m,
    }
    return mark_simulated(pd.DataFrame(indices, pd.Index(counts, name="clusters")), X)


def rank_symptoms(centres: pd.DataFrame) -> pd.DataFrame:
    """Rank yes/no variables by how much the cluster centres differ on them (Bezdek, 1981).

    Parameters
    ----------
    centres : DataFrame
        Clusters × symptoms, where each value is a proportion from 0 to 1.

    Returns
    -------
    DataFrame
        A row for each symptom, with its proportion in each cluster and the "gap" between the
        highest and the lowest of these. The largest gap comes first.

    Examples
    --------
    >>> rank_symptoms(pd.DataFrame({"fever": [0.5, 0.6], "cough": [0.1, 0.9]})).round(1)
             0    1  gap
    cough  0.1  0.9  0.8
    fever  0.5  0.6  0.1
    """
    table = as_frame(centres).T.astype(float)
    out_of_range = (np.abs(table - 0.5) > 0.5 + 1e-9).any(axis=1)
    if out_of_range.any():
        raise ValueError(
            f"The centres of {listed(table.index[out_of_range])} are not proportions from 0 to 1. "
            "Give only yes/no columns, or call select_symptoms on the table."
        )
    table["gap"] = table.max(axis=1) - table.min(axis=1)
    return table.sort_values("gap", ascending=False, kind="stable")


def select_symptoms(
    X: TableLike, n_clusters: int = 2, **settings: float | str | None
) -> pd.DataFrame:
    """Cluster patients on their two-valued columns, and rank those by how well they separate them.

    Parameters
    ----------
    X : DataFrame or array
        The patients. Only the columns with exactly two values are used.
    n_clusters : int, default=2
        The number of fuzzy clusters.
    **settings : float or str
        Other parameters of `FuzzyCMeans`. The default norm here is "euclidean".

    Returns
    -------
    DataFrame
        The result of `rank_symptoms` for the centres.

    Examples
    --------
    Fever and cough occur together, and a rash is unrelated to them.

    >>> X = pd.DataFrame({"rash": [0, 1] * 4, "fever": [0] * 4 + [1] * 4})
    >>> X["cough"] = X["fever"]
    >>> select_symptoms(X.astype(bool))["gap"].round(1).to_dict()
    {'fever': 1.0, 'cough': 1.0, 'rash': 0.0}
    """
    frame = as_frame(X).apply(_with_uniform_spelling)
    symptoms = frame.loc[:, (frame.nunique() == 2).to_numpy()]
    if symptoms.empty:
        raise ValueError("No column has exactly two values, as a yes/no symptom would.")
    symptoms = symptoms.apply(lambda column: column.astype("category").cat.as_unordered())
    model = FuzzyCMeans(n_clusters, norm="euclidean").set_params(**settings)
    return rank_symptoms(model.fit(symptoms).centres())


def _with_uniform_spelling(column: pd.Series) -> pd.Series:
    is_text = column.dtype in ("str", object)
    return column.map(plain, na_action="ignore") if is_text else column


def fuzzy_covariance(
    X: TableLike, model: FuzzyCMeans | None = None, method: int | str = "gustafson-kessel"
) -> pd.DataFrame:
    """Measure how the variables vary together within each fuzzy cluster.

    Each pair of variables uses the rows that have both. A column with several levels gives a
    variable for each level. With u a row's membership, m the fuzzifier and d the row's deviations
    from the centre, the methods are:

    - "gustafson-kessel": the mean of d dᵀ, weighted by uᵐ, in the table's units.
    - 1: the sum of uᵐ |dⱼ² − dₖ²|, with d scaled as in the model, and scaled up to all rows if
      values are missing. It is a dissimilarity, which is 0 for identical variables.
    - 2: the ordinary covariance of the table, with u added as its first column, "membership".
    - 3: the ordinary covariance of the variables' contributions to the squared distance.
    - 4: the same, after multiplying each contribution by uᵐ.

    Parameters
    ----------
    X : DataFrame or array
        The patients.
    model : FuzzyCMeans, default=None
        The clusters, by default `FuzzyCMeans()`. If it is not fitted, a copy is fitted on X.
    method : {"gustafson-kessel", 1, 2, 3, 4}, default="gustafson-kessel"
        One of the definitions above.

    Returns
    -------
    DataFrame
        A matrix of variables × variables for each cluster. `.loc[0]` selects the first cluster's.

    References
    ----------
    Gustafson and Kessel, IEEE Conference on Decision and Control, 1979. Methods 1 to 4 are from
    section 8.1 of Nettleton's book.

    Examples
    --------
    The two variables rise together in the first cluster, and move oppositely in the second.

    >>> X = pd.DataFrame({"a": [0, 2, 100, 102], "b": [0, 4, 104, 100]})
    >>> fuzzy_covariance(X, FuzzyCMeans(2)).round()
                        a    b
    cluster variable
    0       a         1.0  2.0
            b         2.0  4.0
    1       a         1.0 -2.0
            b        -2.0  4.0
    """
    check_choice("method", method, ["gustafson-kessel", 1, 2, 3, 4])
    if model is None:
        model = FuzzyCMeans()
    if not hasattr(model, "cluster_centers_"):
        model = FuzzyCMeans(**model.get_params()).fit(X)
    memberships = model.predict_proba(X)
    coordinates = model.coordinates_
    points = coordinates.place(model.encoder_.encode(X))
    scales = coordinates.spread[coordinates.used]
    centres = (model.cluster_centers_ - coordinates.centre)[:, coordinates.used] / scales

    variables = ["membership", *coordinates.used_names] if method == 2 else coordinates.used_names
    names = pd.Index(variables, tupleize_cols=False)
    task = f"A matrix of {len(names):,} variables for each of {len(centres)} clusters"
    check_memory(task, 8 * len(names) ** 2 * (2 * len(centres) + 4), "Use fewer columns.")

    matrices = {}
    for cluster, centre in enumerate(centres):
        deviations = points - centre[:, None]
        u = memberships[:, cluster]
        weights = u**model.m_
        if method == "gustafson-kessel":
            matrix = _weighted_mean_products(deviations * scales[:, None], weights)
        elif method == 1:
            matrix = _weighted_absolute_differences(deviations**2, weights)
        elif method == 2:
            matrix = _covariance(np.vstack([u, points * scales[:, None]]))
        else:
            contributions = _distance_contributions(model, cluster, points, deviations)
            matrix = _covariance(contributions * weights if method == 4 else contributions)
        matrices[cluster] = pd.DataFrame(matrix, names, names)
    return mark_simulated(pd.concat(matrices, names=["cluster", "variable"]), X)


# In these functions, values are variables × rows, and each pair uses the rows that have both.


def _distance_contributions(
    model: FuzzyCMeans, cluster: int, points: np.ndarray, deviations: np.ndarray
) -> np.ndarray:
    """Split each squared distance dᵀ A d, for the norm's matrix A, into the terms dⱼ (A d)ⱼ."""
    whitening = model.whitening_
    if whitening is None:
        return deviations**2
    whitened_deviations = (whitening.transform(points).T - model.points_[cluster]).T
    return deviations * (whitening.axes / whitening.spreads @ whitened_deviations)


def _weighted_mean_products(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    values = filled(values)
    return _divide((values * weights) @ values.T, (known * weights) @ known.T)


def _covariance(values: np.ndarray) -> np.ndarray:
    known = (~np.isnan(values)).astype(float)
    values = filled(values)
    counts = known @ known.T
    sums = values @ known.T
    return _divide(values @ values.T - _divide(sums * sums.T, counts), counts - 1)


def _weighted_absolute_differences(squares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    known = (~np.isnan(squares)).astype(float)
    weighted = filled(squares) * weights
    sums = np.empty((len(weighted), len(weighted)))
    with Progress("Fuzzy covariance", len(weighted)) as progress:
        for index, variable in enumerate(weighted):
            sums[index] = cdist(variable[None], weighted, "cityblock")[0]
            progress.advance()
    # A missing value counted as 0 above, so a row with only one of a pair added that one in full.
    unpaired = weighted @ (1 - known).T
    paired_sums = (sums - unpaired - unpaired.T).clip(0)
    return _divide(paired_sums * weights.sum(), (known * weights) @ known.T)


def _divide(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, and give NaN where the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)
