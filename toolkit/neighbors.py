"""Classification by the nearest training rows."""

from typing import Any, Self

import numpy as np

from toolkit.runtime.budget import quadratic
from toolkit.tables import kdtree
from toolkit.tables.checks import check_number
from toolkit.tables.distance import Space
from toolkit.tables.estimators import TableClassifier
from toolkit.tables.nearest import Rows, Search, search_cost

__all__ = ["IBkClassifier"]


class IBkClassifier(TableClassifier):
    """The vote of the k nearest training rows (Aha, Kibler and Albert, 1991).

    The distance is Euclidean on columns scaled to their training range. A nominal column adds 0
    or 1, and an unseen level differs from every level. With gaps, the columns that both rows have
    stand for all. Every row that ties with the k-th nearest votes too, so the order of the
    training rows never matters, and a row of nothing but gaps gets the classes' overall shares.

    The fitted model holds the training rows.

    Parameters
    ----------
    n_neighbors : int, default 1
        1 is Weka's IB1, 3 its IB3. With fewer training rows than this, all of them vote.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"area": [1, 2, 8, 9], "shape": ["rod", "rod", "round", None]})
    >>> model = IBkClassifier().fit(X, ["malignant", "malignant", "benign", "benign"])
    >>> model.predict(pd.DataFrame({"area": [3], "shape": ["rod"]})).tolist()
    ['malignant']
    """

    def __init__(self, n_neighbors: int = 1) -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: Any, y: Any) -> Self:
        check_number("n_neighbors", self.n_neighbors, 1, whole=True)
        values, classes = self._learn_table(X, y)
        self.space_ = Space.learn(values, self.encoder_.has_levels)
        self._index(self.space_.place(values), classes.codes)
        return self

    def _used_positions(self) -> np.ndarray:
        return self.space_.columns

    def _index(self, points: np.ndarray, codes: np.ndarray) -> None:
        self.tree_ = kdtree.build(points)
        self.metric_ = self.space_.metric(points)
        self.codes_ = codes[self.tree_.order]

    def _to_save(self) -> dict[str, Any]:
        """A file holds the rows and not their index, whose layout is free to change."""
        return {"points_": np.hstack(list(self.tree_.blocks))[:, : len(self.codes_)]}

    def _after_loading(self) -> None:
        self._index(np.ascontiguousarray(self.__dict__.pop("points_")), self.codes_)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's share of the votes."""
        values = self._encode(X)
        points = self.space_.place(values)
        # A new row can lie outside the training range, so "farthest" must outdo any real distance.
        metric = self.metric_._replace(
            n_plain=min(self.metric_.n_plain, self.space_.metric(points).n_plain), farthest=1e300
        )
        places = np.arange(len(self.codes_))
        search = Search(self.tree_, metric, Rows(places, places, self.codes_))
        strangers = Rows(*[np.full(points.shape[1], -1)] * 3)
        steps = points.shape[1] * search_cost(len(places), metric)
        with quadratic(
            steps, "Fewer training rows, as from X.sample(20_000, random_state=0), are quicker."
        ):
            return search.votes(points, kdtree.build(points).order, strangers, self.n_neighbors)
