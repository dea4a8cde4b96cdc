"""Reading fuzzy clusters: their number, their symptoms and their covariances."""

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
from toolkit.tables.wording import is_simulated, listed


def cluster_validity(
    X: Any, n_clusters: Iterable[int] = range(2, 7), n_jobs: int | None = None, **settings: Any
) -> pd.DataFrame:
    """Validity indices for each number of clusters. The `settings` are `FuzzyCMeans`'s.

    Look for a high "partition_coefficient" and a low "partition_entropy" and "xie_beni". The first
    two favour few clusters, so "normalised_coefficient" puts the first on 0 to 1 whatever the
    count. Indices compare only at one fuzzifier, so all counts get the lowest "m" that any needs.

    Examples
    --------
    >>> X = [[0], [1], [10], [11], [20], [21]]
    >>> int(cluster_validity(X, [2, 3, 4])["xie_beni"].idxmin())
    3
    """
    counts = list(n_clusters)
    if min(counts, default=0) < 2:
        raise ValueError(f"Give n_clusters of 2 or more, such as range(2, 7), not {counts}.")

    def fit(count: int, m: Any) -> FuzzyCMeans:
        return FuzzyCMeans(count, **settings | {"m": m}).fit(X)

    models = run("Clusters", fit, [(count, settings.get("m", "auto")) for count in counts], n_jobs)
    m = min(model.m_ for model in models)
    again = iter(
        run("Clusters", fit, [(own.n_clusters, m) for own in models if own.m_ != m], n_jobs)
    )
    models = [model if model.m_ == m else next(again) for model in models]
    names = ["partition_coefficient", "partition_entropy", "xie_beni", "m"]
    table = pd.DataFrame(
        [[getattr(model, f"{name}_") for name in names] for model in models],
        pd.Index(counts, name="clusters"),
        names,
    )
    sizes = np.array(counts)
    table.insert(1, "normalised_coefficient", (sizes * table[names[0]] - 1) / (sizes - 1))
    table.attrs["simulated"] = is_simulated(X)
    return table


def rank_symptoms(centres: pd.DataFrame) -> pd.DataFrame:
    """Yes/no variables by the "gap" between their highest and lowest centre, after Bezdek.

    `centres` is clusters × symptoms, each a share from 0 to 1.

    Examples
    --------
    >>> rank_symptoms(pd.DataFrame({"fever": [0.5, 0.6], "cough": [0.1, 0.9]}))["gap"].round(1)
    cough    0.8
    fever    0.1
    Name: gap, dtype: float64
    """
    table = as_frame(centres).T.astype(float)
    if (outside := (np.abs(table - 0.5) > 0.5 + 1e-9).any(axis=1)).any():
        raise ValueError(
            f"The centres of {listed(table.index[outside])} are not shares from 0 to 1. Give "
            "yes/no columns alone, or call select_symptoms on the table."
        )
    table["gap"] = table.max(axis=1) - table.min(axis=1)
    return table.sort_values("gap", ascending=False, kind="stable")


def select_symptoms(X: Any, n_clusters: int = 2, **settings: Any) -> pd.DataFrame:
    """Cluster the patients on their columns of two values alone, and `rank_symptoms`.

    Examples
    --------
    >>> from toolkit.datasets import make_icu
    >>> select_symptoms(make_icu().X).columns.tolist()
    [0, 1, 'gap']
    """
    frame = as_frame(X).apply(lambda c: c.map(plain, "ignore") if c.dtype in ("str", object) else c)
    symptoms = frame.loc[:, (frame.nunique() == 2).to_numpy()]
    if symptoms.empty:
        raise ValueError("No column has exactly two values, as a yes/no symptom would.")
    symptoms = symptoms.apply(lambda cells: cells.astype("category").cat.as_unordered())
    model = FuzzyCMeans(n_clusters, norm="euclidean").set_params(**settings)
    return rank_symptoms(model.fit(symptoms).centres())


def fuzzy_covariance(
    X: Any, model: FuzzyCMeans | None = None, method: int | str = "gustafson-kessel"
) -> pd.DataFrame:
    """A variables × variables matrix for each cluster: `.loc[0]` is the first cluster's.

    Each pair uses the rows that have both. A column of several levels gives a variable for each.
    With u a row's membership, m the fuzzifier and d its deviations from the centre:

    - "gustafson-kessel": the mean of d dᵀ, weighted by uᵐ, in the table's units.
    - 1: the sum of uᵐ |dⱼ² − dₖ²|, with d scaled as in the model, and with gaps scaled up to all
      rows. It is a dissimilarity, 0 for identical variables.
    - 2: the ordinary covariance of the table with u as its first column, "membership".
    - 3: the ordinary covariance of each variable's share of the squared distance to the centre.
    - 4: that of those shares times uᵐ.

    Parameters
    ----------
    model : a `FuzzyCMeans`, by default with its usual settings. An unfitted one is fitted on X.

    References
    ----------
    Gustafson and Kessel, IEEE Conference on Decision and Control, 1979. Methods 1 to 4 are from
    section 8.1 of Nettleton's book.

    Examples
    --------
    >>> X = pd.DataFrame({"a": [0, 2, 100, 102], "b": [0, 4, 104, 100]})
    >>> fuzzy_covariance(X, FuzzyCMeans(2))["b"].round().tolist()
    [2.0, 4.0, -2.0, 4.0]
    """
    check_choice("method", method, ["gustafson-kessel", 1, 2, 3, 4])
    model = FuzzyCMeans() if model is None else model
    if not hasattr(model, "cluster_centers_"):
        model = FuzzyCMeans(**model.get_params()).fit(X)
    coordinates, shares = model.coordinates_, model.predict_proba(X)
    points, used = coordinates.place(model.encoder_.encode(X)), coordinates.used
    centres = (model.cluster_centers_ - coordinates.centre)[:, used] / coordinates.spread[used]
    names = pd.Index(["membership"] * (method == 2) + coordinates.used_names, tupleize_cols=False)
    task = f"A matrix of {len(names):,} variables for each of {len(centres)} clusters"
    check_memory(task, 8 * len(names) ** 2 * (2 * len(centres) + 4), "Use fewer columns.")
    spread, matrices = coordinates.spread[used, None], []
    for cluster, centre in enumerate(centres):
        apart, weights = points - centre[:, None], shares[:, cluster] ** model.m_
        if method == "gustafson-kessel":
            known, apart = ~np.isnan(apart), filled(apart) * spread
            matrix = _over(apart * weights @ apart.T, known * weights @ known.T)
        elif method == 1:
            matrix = _differences(apart**2, weights)
        elif method == 2:
            matrix = _covariance(np.vstack([shares[:, cluster], points * spread]))
        else:
            pulled = apart
            if white := model.whitening_:
                pulled = (
                    white.axes / white.spreads @ (white.forth(points).T - model.points_[cluster]).T
                )
            matrix = _covariance(apart * pulled * (weights if method == 4 else 1))
        matrices.append(pd.DataFrame(matrix, names, names))
    table = pd.concat(dict(enumerate(matrices)), names=["cluster", "variable"])
    table.attrs["simulated"] = is_simulated(X)
    return table


def _over(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)


def _covariance(values: np.ndarray) -> np.ndarray:
    known, values = 1.0 * ~np.isnan(values), filled(values)
    counts, sums = known @ known.T, values @ known.T
    return _over(values @ values.T - _over(sums * sums.T, counts), counts - 1)


def _differences(squares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """With gaps as 0, a row that has one of a pair adds that one in full, which is taken off."""
    known, weighted, sums = 1.0 * ~np.isnan(squares), filled(squares) * weights, []
    with Progress("Fuzzy covariance", len(weighted)) as progress:
        for variable in weighted:
            sums.append(cdist(variable[None], weighted, "cityblock")[0])
            progress.advance()
    alone = weighted @ (1 - known).T
    return _over((sums - alone - alone.T).clip(0) * weights.sum(), known * weights @ known.T)
