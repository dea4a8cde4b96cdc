"""Controls for fuzzy clusters and for joined variables."""

import math
from typing import Any

import pandas as pd
from ipywidgets import FloatSlider, IntSlider, SelectionSlider

from toolkit import charts
from toolkit.charts.keys import Names
from toolkit.clustering import FuzzyCMeans, Joining, principal_components
from toolkit.clustering.cmeans import NORMS
from toolkit.datasets import Dataset
from toolkit.studies.preparing import as_dataset
from toolkit.widgets.explorer import Explorer, choice

_FUZZIFIERS = ["auto", 1.05, 1.1, 1.15, 1.2, 1.3, 1.4, 1.5, 1.75, 2, 2.5, 3]


class FuzzyExplorer(Explorer):
    """Fuzzy c-means, with the memberships drawn on two principal components.

    The controls are `n_clusters`, `m` and `norm`. To answer at once, it stops at a tolerance of
    0.001. `table` and `outcomes`, which are left out of the clusters, are as for `CohortExplorer`.

    Attributes
    ----------
    model, memberships : the `FuzzyCMeans` on show, and each patient's memberships

    Examples
    --------
    >>> from toolkit.datasets import make_icu
    >>> FuzzyExplorer(make_icu(), n_clusters=4).memberships.shape
    (1000, 4)
    """

    def __init__(self, table: pd.DataFrame | Dataset, outcomes: Any = (), **state: Any) -> None:
        data = as_dataset(table, outcomes)
        self._X, self._names = data.X, data.dictionary
        self._components = principal_components(self._X)
        controls = {
            "n_clusters": IntSlider(3, min=2, max=8, description="Clusters"),
            "m": SelectionSlider(
                options=[(str(m), m) for m in _FUZZIFIERS], description="Fuzzifier m"
            ),
            "norm": choice("Norm", NORMS),
        }
        super().__init__(controls, **state)

    def chart(self) -> Any:
        self.model = FuzzyCMeans(**self.state, tol=1e-3).fit(self._X)
        return charts.fuzzy_clusters(self.model, self._X, self._components, names=self._names)

    @property
    def memberships(self) -> pd.DataFrame:
        return self.model.memberships(self._X)


class JoiningExplorer(Explorer):
    """A dendrogram whose `cut` can be moved. `factors` gives each variable's factor there.

    `names` gives the variables in words, like a Dataset's dictionary.

    Examples
    --------
    >>> from toolkit.clustering import join_variables
    >>> joining = join_variables([[1, 0.8, 0.1], [0.8, 1, 0.3], [0.1, 0.3, 1]])
    >>> JoiningExplorer(joining, cut=0.5).factors.tolist()
    [1, 1, 2]
    """

    def __init__(self, joining: Joining, names: Names = None, **state: Any) -> None:
        self._names = names
        self.joining, levels = joining, joining.steps["similarity"]
        top = joining.similarity.to_numpy().max()
        step = 10.0 ** (math.ceil(math.log10(top)) - 2)
        low, start = (
            math.floor(level / step) * step for level in (min(levels.min(), 0), levels.median())
        )
        slider = FloatSlider(start, min=low, max=top, step=step, description="Cut at similarity")
        super().__init__({"cut": slider}, **state)

    @property
    def factors(self) -> pd.Series:
        return self.joining.factors(cut=self.cut)

    def chart(self) -> Any:
        return charts.dendrogram(self.joining, cut=self.cut, names=self._names)
