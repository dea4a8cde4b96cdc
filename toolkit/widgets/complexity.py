"""Sliders that reshape a two-class problem."""

from typing import Any

from ipywidgets import FloatSlider, IntSlider

from toolkit import charts
from toolkit.datasets import Dataset, make_two_classes
from toolkit.tables.leaks import already_checked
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
