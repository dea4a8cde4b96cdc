"""Explorers of Kohonen maps, fuzzy clusters and joined variables."""

import math
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
from ipywidgets import FloatSlider, IntSlider, SelectionSlider

from toolkit import charts
from toolkit.charts.clustering import by_spread, map_panels
from toolkit.charts.gateway import Plot
from toolkit.charts.theme import Names
from toolkit.clustering import SOM, FuzzyCMeans, Joining, principal_components
from toolkit.clustering.cmeans import NORMS
from toolkit.datasets import Dataset
from toolkit.studies.preparing import as_dataset
from toolkit.tables.checks import check_number
from toolkit.tables.wording import simulated_note
from toolkit.widgets.cohort import Selector
from toolkit.widgets.controls import choice, columns
from toolkit.widgets.explorer import Explorer


class MapExplorer(Selector):
    """The U-matrix, hits, a component plane and the outcome. Click or drag to select cells.

    The controls are `epoch`, `variable`, `n_clusters` and `pick` ("cell", or a whole "cluster").
    A selection is a set of patients, so its outline follows them from epoch to epoch. `selected`,
    `patients`, `profile()` and `tree_explorer()` give it.

    Parameters
    ----------
    table, outcomes, positive : as for `CohortExplorer`
    som : a `SOM`, fitted or not. By default, a hexagonal one is fitted on the variables.

    Attributes
    ----------
    som : the map at the epoch on show, with the table laid on it
    cells : the cells that hold selected patients. Set it to select theirs.

    Examples
    --------
    >>> from toolkit.datasets import make_icu
    >>> explorer = MapExplorer(make_icu(), variable="gcs")
    >>> explorer.cells = [0]
    >>> len(explorer.patients) == int(explorer.som.hits()[0, 0])
    True
    """

    def __init__(
        self,
        table: pd.DataFrame | Dataset,
        outcomes: Any = (),
        som: SOM | None = None,
        *,
        positive: Any = None,
        **state: Any,
    ) -> None:
        self._hold(table, outcomes, positive)
        som = SOM(grid="hexagonal") if som is None else som
        self._trained = (
            som if hasattr(som, "history_") else SOM(**som.get_params()).fit(self._data.X)
        )
        self._epochs: dict[int, tuple[SOM, str]] = {}
        last, size = len(self._trained.history_) - 1, len(self._trained.history_[0])
        planes = columns(self._trained.coordinates_.used_names, self._data.dictionary)
        controls = {
            "epoch": IntSlider(last, min=0, max=last, description="Epoch"),
            "variable": choice("Plane", planes),
            "n_clusters": IntSlider(1, min=1, max=min(size, 10), description="Clusters"),
            "pick": choice("A click selects", {"a cell": "cell", "its whole cluster": "cluster"}),
        }
        super().__init__(controls, **{"variable": by_spread(self._trained)[0]} | state)

    @property
    def som(self) -> SOM:
        if self.epoch not in self._epochs:
            X = self._data.X
            som = self._trained.at_epoch(self.epoch, X)
            errors = som.quantization_error(X), som.topographic_error(X)
            note = "Quantisation error {:.2f}, topographic error {:.1%}.".format(*errors)
            self._epochs[self.epoch] = som, note
        return self._epochs[self.epoch][0]

    @property
    def cells(self) -> list[int]:
        return [cell for cell in np.unique(self.som.cells_[self._inside]).tolist() if cell >= 0]

    @cells.setter
    def cells(self, cells: Any) -> None:
        for cell in cells:
            check_number("A cell", cell, 0, self.som.hits().size - 1, whole=True)
        self.selected = np.isin(self.som.cells_, list(cells))

    def chart(self) -> Any:
        som, data = self.som, self._data
        plot = Plot(
            f"Kohonen map after {self.epoch} epochs. Click or drag to select, with Shift to add.",
            simulated_note(data.frame) + self._epochs[self.epoch][1],
        )
        clusters = self.n_clusters * (self.n_clusters > 1)
        panels = map_panels(
            plot,
            som,
            self._y,
            self.variable,
            self._positive,
            self.cells,
            clusters,
            205,
            data.dictionary,
        )
        maps = alt.concat(*panels, columns=2).resolve_scale(fill="independent")
        return plot.finish(alt.hconcat(maps, self._differences(plot, 14)))

    def _clicked(self, action: str, numbers: list[int], add: bool = False) -> None:
        if self.pick == "cluster":
            clusters = self.som.clusters(self.n_clusters)
            numbers = np.flatnonzero(np.isin(clusters, clusters[numbers])).tolist()
        self.selected = np.isin(self.som.cells_, numbers) | (self._inside & add)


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
