"""Picking a subgroup on a histogram."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from toolkit.charts.cohort import selection_bars
from toolkit.charts.gateway import Plot, simulated
from toolkit.charts.keys import in_words
from toolkit.datasets import Dataset
from toolkit.studies.profile import bins
from toolkit.tables.encoding import Column
from toolkit.widgets.explorer import choice, columns
from toolkit.widgets.patients import Selector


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
            simulated(self._data.frame) + "Click a bar, or drag over several.",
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
