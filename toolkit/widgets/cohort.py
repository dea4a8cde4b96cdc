"""Selecting patients, and seeing what sets them apart."""

from dataclasses import replace
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from toolkit.charts.cohort import difference_bars, selection_bars
from toolkit.charts.gateway import Plot
from toolkit.charts.theme import in_words
from toolkit.datasets import Dataset
from toolkit.evaluation.metrics import wilson
from toolkit.studies.description import Contrasts, bins, overlay
from toolkit.studies.preparing import as_dataset
from toolkit.tables.checks import FEWEST_SHOWN
from toolkit.tables.encoding import Column
from toolkit.tables.outcomes import one_a_row
from toolkit.tables.wording import listed, simulated_note
from toolkit.widgets.controls import choice, columns
from toolkit.widgets.explorer import Explorer
from toolkit.widgets.trees import TreeExplorer


class Selector(Explorer):
    """A subclass calls `_hold` before it builds its controls.

    Attributes
    ----------
    selected : the index labels of the selected rows. It takes labels, or true or false for each.
    patients : those rows of the table
    tree : the `TreeExplorer` that the button opened, or None
    """

    children: tuple[Any, ...]

    def _hold(self, table: pd.DataFrame | Dataset, outcomes: Any, positive: Any) -> None:
        self._data = data = as_dataset(table, outcomes)
        if data.by is not None:
            raise ValueError(
                f"Each {data.by} has several rows here. Flatten the table first, as "
                "studies.prepare does."
            )
        self._contrasts, self._inside = Contrasts(data.X), np.zeros(len(data.frame), dtype=bool)
        self.tree: TreeExplorer | None = None
        self._y = self._positive = None
        self._named_positive = positive
        if data.label is not None:
            # Numbers are cut at their quartiles, unless one of them is named as a class.
            self._y = data.y if positive is None else data.y.astype("category")
            codes, names, self._positive = overlay(self._y, positive)
            self._events = codes == names.index(self._positive)

    def __init__(self, controls: dict[str, Any], **state: Any) -> None:
        super().__init__(controls, **state)
        if self._data.label is not None:
            button = self._button("Grow a tree on the selected", self._open_tree)
            self.children = self._own = (*self.children, button)

    def _open_tree(self) -> None:
        earlier, self.tree = self.tree, self.tree_explorer()
        self.children = (*self._own, self.tree)
        if earlier is not None:
            earlier.close()
        self._redraw()

    def tree_explorer(self, **state: Any) -> TreeExplorer:
        """A `TreeExplorer` of the selected patients, with the same outcomes."""
        if self._inside.sum() < 10:
            raise ValueError(f"A tree needs 10 patients, and {self._inside.sum()} are selected.")
        data = replace(self._data, frame=self.patients)
        # The positive class is that of all patients, whichever is the rarer among the selected.
        is_class = (data.y == self._positive).any() if data.label is not None else False
        positive = self._positive if is_class else self._named_positive
        return TreeExplorer(data, **{"positive": positive, "groups": False} | state)

    @property
    def patients(self) -> pd.DataFrame:
        return self._data.frame[self._inside]

    @property
    def selected(self) -> pd.Index:
        return self._data.frame.index[self._inside]

    @selected.setter
    def selected(self, rows: Any) -> None:
        frame = self._data.frame
        if pd.api.types.infer_dtype(rows) == "boolean":
            self._inside = one_a_row("selected", rows, frame).to_numpy(bool, na_value=False)
        elif unknown := [row for row in rows if row not in frame.index]:
            raise ValueError(f"The table's index has no {listed(unknown)}.")
        else:
            self._inside = frame.index.isin(list(rows))
        self._redraw()

    def profile(self) -> pd.DataFrame:
        """`studies.contrast` of the selected against the rest."""
        if self._inside.all() or not self._inside.any():
            raise ValueError("Select some patients, but not all.")
        return self._contrasts.of(self._inside)

    def _differences(self, plot: Plot, most: int) -> Any:
        """The panel of what sets the selection apart. Its size and outcome go in the notes."""
        inside, n = self._inside, int(self._inside.sum())
        note = f"Selected: {n:,} of {len(inside):,}."
        names = self._data.dictionary
        # A chart gets saved and shared, and the medians of one patient are that patient's row.
        some = min(n, len(inside) - n) >= FEWEST_SHOWN
        if 0 < n < len(inside) and not some:
            note += (
                f" A group of fewer than {FEWEST_SHOWN} patients is not described here. "
                "The rows are in .patients."
            )
        outcome = f"{in_words(self._data.label, names)} is {self._positive!r}"
        if some and self._y is not None and (inside != self._events).any():
            share, low, high = wilson(self._events[inside].mean(), 0, n)
            note += (
                f" {outcome} in {share:.0%} (95% interval {low:.0%} to {high:.0%}), and in "
                f"{self._events[~inside].mean():.0%} of the rest."
            )
        elif some and self._y is not None:
            note += f" For them, and for no others, {outcome}."
        plot.notes.append(note)
        differences = self._contrasts.of(inside, most, FEWEST_SHOWN) if some else None
        return difference_bars(plot, differences, names)


class CohortExplorer(Selector):
    """Click or drag over a variable's bars, and see what sets those patients apart.

    The controls are `variable` and `combine`, which says whether new bars "replace" the selection,
    "narrow" it or "widen" it. It opens on the patients of the positive class. `selected`,
    `patients`, `profile()` and `tree_explorer()` give the selection.

    Parameters
    ----------
    table : a Dataset, or a DataFrame with a row for each patient
    outcomes : for a DataFrame, the columns that are known only afterwards, the main one first
    positive : the class of the main outcome to look for, by default 1, True or yes, or else the
        rarest

    Examples
    --------
    >>> from toolkit.datasets import make_icu
    >>> icu = make_icu()
    >>> explorer = CohortExplorer(icu)
    >>> explorer.selected = icu.X["age"] >= 75
    >>> explorer.profile().index[0]
    'age'
    """

    def __init__(
        self,
        table: pd.DataFrame | Dataset,
        outcomes: Any = (),
        *,
        positive: Any = None,
        **state: Any,
    ) -> None:
        self._hold(table, outcomes, positive)
        if self._data.label is not None:
            self._inside = self._events
        names = [name for name in self._data.frame if name not in self._data.ids]
        controls = {
            "variable": choice("Variable", columns(names, self._data.dictionary)),
            "combine": choice(
                "New bars", {f"{w} the selection": w for w in ("replace", "narrow", "widen")}
            ),
        }
        super().__init__(controls, **state)

    def _bins(self) -> tuple[np.ndarray, list[str]]:
        return bins(*Column.learn(self._data.frame[self.variable]))

    def chart(self) -> Any:
        plot = Plot(
            "What sets them apart?",
            simulated_note(self._data.frame) + "Click a bar, or drag over several.",
        )
        codes, labels = self._bins()
        name = in_words(self.variable, self._data.dictionary)
        bars = selection_bars(plot, name, labels, codes, self._inside)
        return plot.finish(alt.hconcat(bars, self._differences(plot, 12)))

    def _clicked(self, action: str, numbers: list[int], add: bool = False) -> None:
        codes, _ = self._bins()
        swept = (codes >= min(numbers)) & (codes <= max(numbers))
        ways = {"replace": swept, "narrow": self._inside & swept, "widen": self._inside | swept}
        self.selected = ways["widen" if add else self.combine]
