"""Explorers of Kohonen maps, fuzzy clusters and joined variables."""

import math
from collections.abc import Hashable, Iterable, Sequence

import altair as alt
import numpy as np
import pandas as pd

from toolkit import charts
from toolkit.charts.clustering import by_spread, clusters_and_centres, map_panels
from toolkit.charts.gateway import Plot
from toolkit.charts.theme import Names
from toolkit.clustering import SOM, FuzzyCMeans, Joining, principal_components
from toolkit.clustering.cmeans import NORMS
from toolkit.datasets import Dataset
from toolkit.studies import exploring
from toolkit.studies.roles import as_dataset
from toolkit.tables.checks import check_number
from toolkit.tables.encoding import Encoded
from toolkit.tables.wording import counted, simulated_note
from toolkit.widgets.cohort import Selector
from toolkit.widgets.controls import choice, columns, ordered_choice, slider
from toolkit.widgets.explorer import Explorer
from toolkit.widgets.summary import Metric, Summary

_FUZZIFIERS = ["auto", 1.05, 1.1, 1.15, 1.2, 1.3, 1.4, 1.5, 1.75, 2, 2.5, 3]


class MapExplorer(Selector):
    """A Kohonen map's U-matrix, patients, a component plane and the outcome, with cells to select.

    A selection is a set of patients, so its outline follows them from epoch to epoch. `selected`,
    `patients`, `profile()` and `tree_explorer()` give it.

    Parameters
    ----------
    table : DataFrame or Dataset
        A row for each patient.
    outcomes : column name or list of them, default=()
        For a DataFrame, every column that is known only afterwards, the main outcome first.
    som : SOM, optional
        A map, fitted or not. By default a hexagonal one is fitted on the variables.
    positive : class label, optional
        The class of the main outcome to look for. By default it is 1, True or yes, or else the
        rarest.
    **state : dict
        Starting values of the controls `epoch`, `variable`, `n_clusters` and `pick` ("cell", or a
        whole "cluster").

    Attributes
    ----------
    tree : TreeExplorer or None
        The tree that the button opened. A new selection closes it.

    Examples
    --------
    >>> from toolkit.datasets import make_icu
    >>> explorer = MapExplorer(make_icu(), variable="gcs")
    >>> explorer.cells = [0]
    >>> len(explorer.patients) == int(explorer.som.hits()[0, 0])
    True
    """

    hint = "Click a cell, or drag over a region. Shift adds to the selection."

    def __init__(
        self,
        table: pd.DataFrame | Dataset,
        outcomes: Hashable | Sequence[Hashable] = (),
        som: SOM | None = None,
        *,
        positive: Hashable = None,
        **state: object,
    ) -> None:
        self._hold(table, outcomes, positive)
        if som is None:
            som = SOM(grid="hexagonal")
        if not hasattr(som, "history_"):
            som = SOM(**som.get_params()).fit(self._data.X)
        self._trained = som
        self._epochs: dict[int, tuple[SOM, str]] = {}
        n_epochs = len(som.history_) - 1
        most_clusters = min(len(som.history_[0]), 10)
        planes = columns(som.coordinates_.used_names, self._data.dictionary)
        picks = {"its cell": "cell", "its whole cluster": "cluster"}
        controls = {
            "epoch": slider("Epoch", n_epochs, 0, n_epochs, help="Go back to see the map unfold."),
            "variable": choice("Component plane", planes, "The variable in the third panel."),
            "n_clusters": slider(
                "Number of clusters", 1, 1, most_clusters, help="Groups similar cells."
            ),
            "pick": choice("A click selects", picks, "First ask for two clusters or more."),
        }
        super().__init__(
            controls, ["n_clusters", "pick"], **{"variable": by_spread(som)[0]} | state
        )

    def _at_epoch(self) -> tuple[SOM, str]:
        if self.epoch not in self._epochs:
            X = self._data.X
            som = self._trained.at_epoch(self.epoch, X)
            note = (
                f"Quantisation error {som.quantization_error(X):.2f}, "
                f"topographic error {som.topographic_error(X):.1%}."
            )
            self._epochs[self.epoch] = som, note
        return self._epochs[self.epoch]

    @property
    def som(self) -> SOM:
        """The map at the epoch on show, with the table laid on it."""
        return self._at_epoch()[0]

    @property
    def cells(self) -> list[int]:
        """The cells that hold selected patients. Set it to select all their patients."""
        return list(exploring.selected_by_cell(self.som.cells_, self._is_selected))

    @cells.setter
    def cells(self, cells: Iterable[int]) -> None:
        cells = list(cells)
        for cell in cells:
            check_number("A cell", cell, 0, self.som.hits().size - 1, whole=True)
        self.selected = np.isin(self.som.cells_, cells)

    def chart(self) -> alt.ConcatChart:
        """Draw the maps above the variables that set the selection apart.

        Returns
        -------
        ConcatChart
            The panels of `charts.som_map`, and those of `charts.contrast`.
        """
        som, errors = self._at_epoch()
        title = f"Kohonen map after {counted(self.epoch, 'epoch')}"
        plot = Plot(title, simulated_note(self._data.frame) + errors)
        outlined = exploring.selected_by_cell(som.cells_, self._is_selected)
        if min(outlined.values(), default=1) < 1:
            plot.notes.append("A dotted outline means that only some of its patients are selected.")
        n_clusters = self.n_clusters if self.n_clusters > 1 else None
        panels = map_panels(
            plot,
            som,
            self._y,
            self.variable,
            self._positive,
            outlined,
            n_clusters,
            270,
            self._data.dictionary,
        )
        maps = alt.concat(*panels, columns=2, spacing=14).resolve_scale(fill="independent")
        differences = self._differences(plot, 10, 240)
        return plot.finish(alt.concat(maps, differences, columns=1, align="none"))

    def _clicked(self, action: str, numbers: list[int], add: bool = False) -> None:
        if self.pick == "cluster":
            clusters = self.som.clusters(self.n_clusters)
            numbers = np.flatnonzero(np.isin(clusters, clusters[numbers])).tolist()
        in_cells = np.isin(self.som.cells_, numbers)
        self.selected = in_cells | self._is_selected if add else in_cells


class FuzzyExplorer(Explorer):
    """Fuzzy c-means, with the memberships drawn on two principal components.

    To answer at once, it stops at a tolerance of 0.001.

    Parameters
    ----------
    table : DataFrame or Dataset
        A row for each patient.
    outcomes : column name or list of them, default=()
        For a DataFrame, every column that is known only afterwards. They are not clustered.
    **state : dict
        Starting values of the controls `n_clusters`, `m` and `norm`, as in `FuzzyCMeans`.

    Attributes
    ----------
    model : FuzzyCMeans
        The clusters on show.

    Examples
    --------
    >>> from toolkit.datasets import make_icu
    >>> FuzzyExplorer(make_icu(), n_clusters=4).memberships.shape
    (1000, 4)
    """

    def __init__(
        self,
        table: pd.DataFrame | Dataset,
        outcomes: Hashable | Sequence[Hashable] = (),
        **state: object,
    ) -> None:
        data = as_dataset(table, outcomes)
        self._X = Encoded.of(data.X)  # once, and not at every move
        self._names = data.dictionary
        self._components = principal_components(self._X)
        controls = {
            "n_clusters": slider("Number of clusters", 3, 2, 8, help="Each has its own centre."),
            "m": ordered_choice(
                "Fuzzifier m", _FUZZIFIERS, "auto", "Higher values make memberships more even."
            ),
            "norm": choice("Norm", NORMS, "How distance is measured."),
        }
        super().__init__(controls, (), **state)

    def chart(self) -> alt.HConcatChart:
        """Fit the clusters and draw them.

        Returns
        -------
        HConcatChart
            As from `charts.fuzzy_clusters`.
        """
        self.model = FuzzyCMeans(**self.state, tol=1e-3).fit(self._X)
        memberships = np.asarray(self.model.memberships_)
        return clusters_and_centres(self.model, memberships, self._components, self._names)

    def summary(self) -> Summary:
        """Give the partition coefficient and the fuzzifier.

        Returns
        -------
        Summary
            What stands above the chart.
        """
        coefficient = self.model.partition_coefficient_
        return Summary(
            [
                Metric("Partition coefficient", coefficient, note="1 for crisp clusters"),
                Metric("Fuzzifier m", self.model.m_, layout=".3g", note="as used"),
            ]
        )

    @property
    def memberships(self) -> pd.DataFrame:
        """Each patient's membership of each cluster."""
        return self.model.memberships(self._X)


class JoiningExplorer(Explorer):
    """A dendrogram of variables, with a cut that can be moved.

    Parameters
    ----------
    joining : Joining
        As returned by `clustering.join_variables`.
    names : dict, optional
        What to call the columns, such as a Dataset's `dictionary`.
    **state : dict
        The starting value of the control `cut`.

    Examples
    --------
    >>> from toolkit.clustering import join_variables
    >>> joining = join_variables([[1, 0.8, 0.1], [0.8, 1, 0.3], [0.1, 0.3, 1]])
    >>> JoiningExplorer(joining, cut=0.5).factors.tolist()
    [1, 1, 2]
    """

    def __init__(self, joining: Joining, names: Names = None, **state: object) -> None:
        self.joining = joining
        self._names = names
        levels = joining.steps["similarity"]
        top = joining.similarity.to_numpy().max()
        step = 10.0 ** (math.ceil(math.log10(top)) - 2)

        def round_down(level: float) -> float:
            return round(math.floor(level / step) * step, 10)

        cut = slider(
            "Cut at similarity",
            round_down(levels.median()),
            round_down(min(levels.min(), 0)),
            top,
            step,
            "A higher cut leaves more factors.",
        )
        super().__init__({"cut": cut}, (), **state)

    @property
    def factors(self) -> pd.Series:
        """Each variable's factor at the cut."""
        return self.joining.factors(cut=self.cut)

    def chart(self) -> alt.LayerChart:
        """Draw the dendrogram with its cut.

        Returns
        -------
        LayerChart
            As from `charts.dendrogram`.
        """
        return charts.dendrogram(self.joining, cut=self.cut, names=self._names)
