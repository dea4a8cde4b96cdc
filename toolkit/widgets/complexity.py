"""Explorers of the complexity of one classification problem, and of many."""

from typing import Any

import altair as alt
import ipywidgets
import pandas as pd
from ipywidgets import FloatSlider, IntSlider

from toolkit import charts, complexity
from toolkit.charts.complexity import map_panel, profile_panel
from toolkit.charts.gateway import Plot
from toolkit.datasets import Dataset, make_two_classes
from toolkit.studies import Competence
from toolkit.studies.complexity import expecting_no_leaks
from toolkit.tables.leaks import already_checked
from toolkit.widgets.controls import choice
from toolkit.widgets.display import as_html
from toolkit.widgets.explorer import Explorer


class ComplexityExplorer(Explorer):
    """A simulated problem, its spanning tree, its friend and enemy links, and both measures.

    The controls are `margin`, `squares`, `noise` and `n_rows`, as in `make_two_classes`.

    Examples
    --------
    >>> explorer = ComplexityExplorer()
    >>> explorer.squares = 4
    >>> explorer.state
    {'margin': 0.2, 'squares': 4, 'noise': 0.0, 'n_rows': 120}
    """

    def __init__(self, **state: Any) -> None:
        share = {"min": 0, "readout_format": ".0%"}
        controls = {
            "margin": FloatSlider(0.2, max=0.8, step=0.05, description="Margin", **share),
            "squares": IntSlider(1, min=1, max=8, description="Checkerboard"),
            "noise": FloatSlider(0, max=0.5, step=0.02, description="Label noise", **share),
            "n_rows": IntSlider(120, min=20, max=400, step=20, description="Rows"),
        }
        super().__init__(controls, **state)

    @property
    def problem(self) -> Dataset:
        """The points on show."""
        return make_two_classes(**self.state)

    def chart(self) -> Any:
        problem = self.problem
        with already_checked():  # here, x may well tell the classes apart
            return charts.class_geometry(problem.X, problem.y)


class ComplexityMap(Explorer):
    """The problems of a `competence` study. A click opens one's measures and its hardest rows.

    The controls are `problem`, a (family, name), and `colour`, as for `charts.competence_map`. The
    rows are shown while the kernel runs, and are not in the saved picture.

    Attributes
    ----------
    dataset, hard_rows : the open problem, and its `complexity.hard_rows`

    Examples
    --------
    >>> from toolkit import datasets, studies
    >>> study = studies.competence(datasets.make_problems(2))
    >>> ComplexityMap(study, problem=("shell", "shell 2")).hard_rows.columns[1]
    'enemies'
    """

    def __init__(self, study: Competence, **state: Any) -> None:
        self.study, self._rows = study, ipywidgets.HTML()
        names = {f"{family}: {name}": (family, name) for family, name in study.problems}
        colours = {"Winner": "winner", "Family": "family"}
        colours |= {f"Error of {name}": name for name in study.errors}
        controls = {"problem": choice("Problem", names), "colour": choice("Colour", colours)}
        super().__init__(controls, **state)
        self.children += (self._rows,)  # type: ignore[has-type]

    @property
    def dataset(self) -> Dataset:
        return self.study.problems[self.problem]

    def _clicked(self, action: str, numbers: list[int], add: bool = False) -> None:
        self.problem = list(self.study.problems)[numbers[-1]]

    def chart(self) -> Any:
        study, data = self.study, self.dataset
        number = list(study.problems).index(self.problem)
        with expecting_no_leaks(data):
            self.hard_rows = complexity.hard_rows(data.X, data.y, data.groups)
        shown = self.hard_rows[:5].rename(columns=_HEADINGS).rename_axis(index=None)
        formats = {_HEADINGS["enemies"]: "{:.0%}".format, _HEADINGS["ratio"]: "{:.2f}".format}
        rows = shown.to_html(border=0, formatters=formats)
        self._rows.value = as_html(f"<b>Its five hardest rows</b>{rows}")
        low, middle, high = study.measures.quantile([0.1, 0.5, 0.9]).to_numpy()
        table = pd.DataFrame(
            {"value": study.measures.iloc[number], "low": low, "middle": middle, "high": high}
        )
        errors = ", ".join(
            f"{name} {error:.0%}" for name, error in study.errors.iloc[number].items()
        )
        plot = Plot("Which classifier wins where? Click a problem")
        places = map_panel(plot, study, self.colour, 380, number)
        plot.notes += [
            f"Errors on {self.problem[1]}: {errors}.",
            "Right: a band holds the middle 80% of the problems, and a tick is their median.",
        ]
        measures = profile_panel(plot, table, "middle", 210, str(self.problem[1]))
        return plot.finish(alt.hconcat(places, measures, spacing=24))


_HEADINGS = {
    "class": "Class",
    "enemies": "Enemies among its nearest five",
    "ratio": "Nearness to them",
    "nearest_enemy": "Nearest enemy",
}
