"""Selecting patients, and seeing what sets them apart."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
from ipywidgets import GridBox

from toolkit.charts.cohort import difference_bars, selection_bars
from toolkit.charts.gateway import Plot
from toolkit.charts.theme import in_words
from toolkit.datasets import Dataset
from toolkit.studies import exploring
from toolkit.studies.description import Contrasts, bins
from toolkit.studies.roles import as_dataset
from toolkit.tables.checks import FEWEST_SHOWN
from toolkit.tables.encoding import Column
from toolkit.tables.outcomes import one_a_row
from toolkit.tables.types import ColumnLike
from toolkit.tables.wording import listed, simulated_note
from toolkit.widgets.controls import choice, columns, help_line
from toolkit.widgets.explorer import Explorer
from toolkit.widgets.summary import Metric, Summary
from toolkit.widgets.trees import TreeExplorer


class Selector(Explorer):
    """The base of the explorers that select patients. A subclass first calls `_hold`."""

    _selects_regions = True

    def _hold(self, table: pd.DataFrame | Dataset, outcomes: Any, positive: Hashable) -> None:
        data = as_dataset(table, outcomes)
        if data.by is not None:
            raise ValueError(
                f"Each {data.by} has several rows here. Flatten the table first, as "
                "studies.prepare does."
            )
        self._data = data
        self._contrasts = Contrasts(data.X)
        self._is_selected = np.zeros(len(data.frame), dtype=bool)
        self.tree: TreeExplorer | None = None
        self._y = None
        if data.label is not None:
            self._y, self._positive, self._events = exploring.outcome_events(data.y, positive)

    def __init__(
        self, controls: dict[str, Any], folded: Collection[str] = (), **state: Any
    ) -> None:
        super().__init__(controls, folded, **state)
        if self._data.label is not None:
            self._tree_button = self._button(
                "Grow a tree on the selected patients", self._open_tree
            )
            self._tree_help = help_line("")
            row = GridBox([self._tree_button, self._tree_help]).add_class("toolkit-controls")
            self.children = (*self.children, row)
            self._offer_tree()

    def _offer_tree(self) -> None:
        reason = exploring.why_no_tree(self._data, self._is_selected, self._positive)
        self._tree_button.disabled = bool(reason)
        self._tree_help.value = reason or "It predicts the outcome among them alone."

    def _open_tree(self) -> None:
        self._close_tree()
        self.tree = self.tree_explorer()
        self.children = (*self.children, self.tree)
        self._redraw()

    def _close_tree(self) -> None:
        if self.tree is not None:
            self.children = self.children[:-1]
            self.tree.close()
            self.tree = None

    def tree_explorer(self, **state: object) -> TreeExplorer:
        """Grow a tree on the selected patients alone.

        Parameters
        ----------
        **state : dict
            Arguments of `TreeExplorer`, and starting values of its controls.

        Returns
        -------
        TreeExplorer
            It has the same outcomes and positive classes, whichever is rarer among the selected.
        """
        n_selected = self._is_selected.sum()
        fewest = exploring.FEWEST_FOR_A_TREE
        if n_selected < fewest:
            raise ValueError(f"A tree needs {fewest} patients, and {n_selected} are selected.")
        options: dict[str, Any] = {
            "positive": exploring.positive_classes(self._data, self._positive),
            "groups": False,
            "root": "Selected patients",
        }
        options |= state
        return TreeExplorer(replace(self._data, frame=self.patients), **options)

    @property
    def patients(self) -> pd.DataFrame:
        """The selected rows of the table."""
        return self._data.frame[self._is_selected]

    @property
    def selected(self) -> pd.Index:
        """The index labels of the selected rows. It takes labels, or True or False for each row."""
        return self._data.frame.index[self._is_selected]

    @selected.setter
    def selected(self, rows: ColumnLike) -> None:
        frame = self._data.frame
        if pd.api.types.infer_dtype(rows) == "boolean":
            is_selected = one_a_row("selected", rows, frame).to_numpy(bool, na_value=False)
        else:
            unknown = [row for row in rows if row not in frame.index]
            if unknown:
                raise ValueError(f"The table's index has no {listed(unknown)}.")
            is_selected = frame.index.isin(list(rows))
        self._background.stop()
        if (is_selected != self._is_selected).any():
            self._close_tree()  # it was grown on other patients
        self._is_selected = is_selected
        if self._data.label is not None:
            self._offer_tree()
        self._redraw()

    def profile(self) -> pd.DataFrame:
        """Rank the variables by how much they set the selected patients apart from the rest.

        Returns
        -------
        DataFrame
            As from `studies.contrast`.
        """
        if self._is_selected.all() or not self._is_selected.any():
            raise ValueError("Select some patients, but not all.")
        return self._contrasts.of(self._is_selected)

    def summary(self) -> Summary:
        """Give the size of the selection, and the outcome in it and in the rest.

        Returns
        -------
        Summary
            What stands above the chart.
        """
        selected = self._is_selected
        size = Metric("Selected patients", selected.sum(), layout=",", note=f"of {len(selected):,}")
        if self._y is None:
            return Summary([size])
        metrics = [size]
        for label, group in (("Rate in the selected", selected), ("Rate in the rest", ~selected)):
            metrics.append(Metric(label, *exploring.event_rate(self._events, group), ".0%"))
        outcome = in_words(self._data.label, self._data.dictionary)
        return Summary(metrics, f"Rates of “{self._positive}” ({outcome}), with 95% intervals.")

    def _differences(self, plot: Plot, most: int, text_width: int) -> alt.LayerChart:
        """Draw what sets the selection apart."""
        selected = self._is_selected
        plot.notes.append(f"Selected: {selected.sum():,} of {len(selected):,}.")
        differences = None
        # A chart gets saved and shared, and the medians of one patient are that patient's row.
        if exploring.can_be_described(selected):
            differences = self._contrasts.of(selected, most, FEWEST_SHOWN)
        elif selected.any() and not selected.all():
            plot.notes.append(
                f"A group of fewer than {FEWEST_SHOWN} patients is not described here. "
                "Select more patients."
            )
        return difference_bars(plot, differences, self._data.dictionary, text_width)


class CohortExplorer(Selector):
    """Select patients on a variable's histogram, and see what sets them apart.

    It opens with the patients of the positive class selected. `selected`, `patients`, `profile()`
    and `tree_explorer()` give the selection.

    Parameters
    ----------
    table : DataFrame or Dataset
        A row for each patient.
    outcomes : column name or list of them, default=()
        For a DataFrame, every column that is known only afterwards, the main outcome first.
    positive : class label, optional
        The class of the main outcome to look for. By default it is 1, True or yes, or else the
        rarest.
    **state : dict
        Starting values of the controls `variable` and `combine`, which says whether new bars
        "replace" the selection, "narrow" it or "widen" it.

    Attributes
    ----------
    tree : TreeExplorer or None
        The tree that the button opened. A new selection closes it.

    Examples
    --------
    >>> from toolkit.datasets import make_icu
    >>> icu = make_icu()
    >>> explorer = CohortExplorer(icu)
    >>> explorer.selected = icu.X["age"] >= 75
    >>> explorer.profile().index[0]
    'age'
    """

    hint = "Click a bar, or drag over several. Shift adds to the selection."

    def __init__(
        self,
        table: pd.DataFrame | Dataset,
        outcomes: Hashable | Sequence[Hashable] = (),
        *,
        positive: Hashable = None,
        **state: object,
    ) -> None:
        self._hold(table, outcomes, positive)
        if self._data.label is not None:
            self._is_selected = self._events
        names = [name for name in self._data.frame if name not in self._data.ids]
        ways = {f"{way} the selection": way for way in ("replace", "narrow", "widen")}
        controls = {
            "variable": choice(
                "Variable", columns(names, self._data.dictionary), "The histogram to select on."
            ),
            "combine": choice("New bars", ways, "Narrow to combine two variables."),
        }
        super().__init__(controls, (), **state)

    def _bins(self) -> tuple[np.ndarray, list[str]]:
        return bins(*Column.learn(self._data.frame[self.variable]))

    def chart(self) -> alt.HConcatChart:
        """Draw the histogram beside the variables that set the selection apart.

        Returns
        -------
        HConcatChart
            The two panels.
        """
        plot = Plot("What sets the selected patients apart?", simulated_note(self._data.frame))
        codes, labels = self._bins()
        name = in_words(self.variable, self._data.dictionary)
        bars = selection_bars(plot, name, labels, codes, self._is_selected)
        return plot.finish(alt.hconcat(bars, self._differences(plot, 12, 160), spacing=12))

    def _clicked(self, action: str, numbers: list[int], add: bool = False) -> None:
        codes, _ = self._bins()
        in_bars = np.isin(codes, numbers)
        if add or (self.combine == "widen" and action != "clear"):
            self.selected = self._is_selected | in_bars
        elif self.combine == "narrow":
            self.selected = self._is_selected & in_bars
        else:
            self.selected = in_bars
