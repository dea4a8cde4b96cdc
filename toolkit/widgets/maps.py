"""Linked views of a Kohonen map."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd
from ipywidgets import IntSlider

from toolkit.charts.gateway import Plot, simulated
from toolkit.charts.maps import by_spread, map_panels
from toolkit.clustering import SOM
from toolkit.datasets import Dataset
from toolkit.tables.checks import check_number
from toolkit.widgets.explorer import choice, columns
from toolkit.widgets.patients import Selector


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
            simulated(data.frame) + self._epochs[self.epoch][1],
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
