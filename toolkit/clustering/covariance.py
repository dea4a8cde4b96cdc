"""How variables go together within each fuzzy cluster."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from toolkit.clustering.cmeans import FuzzyCMeans
from toolkit.runtime.budget import check_memory
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import check_choice
from toolkit.tables.coordinates import filled
from toolkit.tables.wording import is_simulated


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
