"""Reading fuzzy clusters: how many there are, and which symptoms tell them apart."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from toolkit.clustering.cmeans import FuzzyCMeans
from toolkit.runtime.jobs import run
from toolkit.tables.checks import as_frame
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
