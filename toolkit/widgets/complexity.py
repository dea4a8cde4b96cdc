"""Explorers of the complexity of one classification problem, and of many."""

import altair as alt
from ipywidgets import HTML

from toolkit import charts, complexity
from toolkit.charts.complexity import opened_problem
from toolkit.datasets import Dataset, make_two_classes
from toolkit.studies import Competence
from toolkit.studies.complexity import expecting_no_leaks
from toolkit.tables.leaks import already_checked
from toolkit.widgets.controls import choice, percent_slider, slider
from toolkit.widgets.display import as_html
from toolkit.widgets.explorer import Explorer
from toolkit.widgets.summary import Metric, Summary

_HEADINGS = {
    "class": "Class",
    "enemies": "Enemies among its nearest five",
    "ratio": "Nearness to them",
    "nearest_enemy": "Nearest enemy",
}


class ComplexityExplorer(Explorer):
    """A simulated problem, its spanning tree, its friend and enemy links, and both measures.

    Parameters
    ----------
    **state : dict
        Starting values of the controls `margin`, `squares`, `noise` and `n_rows`, as in
        `datasets.make_two_classes`.

    Examples
    --------
    >>> explorer = ComplexityExplorer()
    >>> explorer.squares = 4
    >>> explorer.state
    {'margin': 0.2, 'squares': 4, 'noise': 0.0, 'n_rows': 120}
    """

    def __init__(self, **state: object) -> None:
        controls = {
            "margin": percent_slider("Margin", 0.2, 0, 0.8, "The empty strip between the classes."),
            "squares": slider("Checkerboard", 1, 1, 8, help="The number of squares along a side."),
            "noise": percent_slider("Label noise", 0, 0, 0.5, "Rows that get the wrong class."),
            "n_rows": slider("Number of rows", 120, 20, 400, 10, "The points that are drawn."),
        }
        super().__init__(controls, (), **state)

    @property
    def problem(self) -> Dataset:
        """The points on show."""
        return make_two_classes(**self.state)

    def chart(self) -> alt.HConcatChart:
        """Draw the problem and its links.

        Returns
        -------
        HConcatChart
            As from `charts.class_geometry`.
        """
        problem = self.problem
        with already_checked():  # here, x may well tell the classes apart
            return charts.class_geometry(problem.X, problem.y)

    def summary(self) -> Summary:
        """Give both complexity measures.

        Returns
        -------
        Summary
            What stands above the chart.
        """
        problem = self.problem
        with already_checked():
            values = complexity.measure(problem.X, problem.y, groups=False)
        note = "higher is harder"
        return Summary([Metric(str(n), v, layout=".3f", note=note) for n, v in values.items()])


class ComplexityMap(Explorer):
    """The problems of a study of competence, with one opened to show its measures and hard rows.

    The hard rows are shown while the kernel runs, and are not in the saved picture.

    Parameters
    ----------
    study : Competence
        As returned by `studies.competence`.
    **state : dict
        Starting values of the controls `problem`, a (family, name), and `colour`, as for
        `charts.competence_map`.

    Attributes
    ----------
    hard_rows : DataFrame
        The `complexity.hard_rows` of the open problem.

    Examples
    --------
    >>> from toolkit import datasets, studies
    >>> study = studies.competence(datasets.make_problems(2))
    >>> ComplexityMap(study, problem=("shell", "shell 2")).hard_rows.columns[1]
    'enemies'
    """

    hint = "Click a point to open that problem."

    def __init__(self, study: Competence, **state: object) -> None:
        self.study = study
        self._rows_view = HTML()
        problems = {f"{family}: {name}": (family, name) for family, name in study.problems}
        colours = {"Winner": "winner", "Family": "family"}
        colours |= {f"Error of {name}": name for name in study.errors}
        controls = {
            "problem": choice("Problem", problems, "It is circled on the map."),
            "colour": choice("Colour by", colours, "What the colours of the points show."),
        }
        super().__init__(controls, (), **state)
        self.children = (*self.children, self._rows_view)

    @property
    def dataset(self) -> Dataset:
        """The open problem."""
        return self.study.problems[self.problem]

    @property
    def _number(self) -> int:
        return list(self.study.problems).index(self.problem)

    def _clicked(self, action: str, numbers: list[int], add: bool = False) -> None:
        if numbers:
            self.problem = list(self.study.problems)[numbers[-1]]

    def chart(self) -> alt.HConcatChart:
        """Draw the map of problems beside the open problem's measures.

        Returns
        -------
        HConcatChart
            The two panels.
        """
        data = self.dataset
        with expecting_no_leaks(data):
            self.hard_rows = complexity.hard_rows(data.X, data.y, data.groups)
        hardest = self.hard_rows[:5].rename(columns=_HEADINGS).rename_axis(index=None)
        formats = {_HEADINGS["enemies"]: "{:.0%}".format, _HEADINGS["ratio"]: "{:.2f}".format}
        table = hardest.to_html(border=0, formatters=formats)
        self._rows_view.value = as_html(f"<b>Its five hardest rows</b>{table}")
        return opened_problem(self.study, self.colour, self._number)

    def summary(self) -> Summary:
        """Give each classifier's error on the open problem.

        Returns
        -------
        Summary
            What stands above the chart.
        """
        errors = self.study.errors.iloc[self._number]
        metrics = [Metric(f"Error of {name}", e, layout=".0%") for name, e in errors.items()]
        return Summary(metrics, f"Errors on {self.problem[1]}, by cross-validation.")
