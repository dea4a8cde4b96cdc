"""Controls for a random forest."""

from typing import Any

import altair as alt
import pandas as pd
from ipywidgets import FloatSlider, IntSlider, SelectionSlider

from toolkit.charts.forest import importance_panel, votes_panel
from toolkit.charts.gateway import Plot, simulated
from toolkit.datasets import Dataset
from toolkit.evaluation import metrics
from toolkit.studies.preparing import as_dataset
from toolkit.tables.outcomes import split_groups
from toolkit.trees import ForestClassifier
from toolkit.widgets.explorer import Explorer, roles_note

_TREES = [5, 10, 20, 50, 100, 150, 200, 300, 500]


class ForestExplorer(Explorer):
    """A forest's out-of-bag votes, the figures that follow from them, and its leading variables.

    The controls are `n_estimators`, `max_features` and `threshold`. Moving the threshold grows no
    new forest. `table`, `outcomes`, `groups` and `positive` are as for `TreeExplorer`.

    Attributes
    ----------
    model : the `ForestClassifier` on show, fitted on all rows
    figures : its out-of-bag accuracy, sensitivity and specificity, with 95% intervals

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> ForestExplorer(load_wdbc(), threshold=0.3).model
    ForestClassifier(importance=True, max_features=5, n_estimators=100, threshold=0.3)
    """

    def __init__(
        self,
        table: pd.DataFrame | Dataset,
        outcomes: Any = (),
        groups: Any = None,
        *,
        positive: Any = None,
        **state: Any,
    ) -> None:
        data = as_dataset(table, outcomes, groups)
        if data.label is None:
            raise ValueError('Name the outcome, as in ForestExplorer(table, "diagnosis").')
        self._X, self._patients = split_groups(data.X, False if data.by is None else data.groups)
        self._y = data.y
        self._roles = roles_note(data)
        self._positive, self._grown, size = positive, (0, 0), self._X.shape[1]
        controls = {
            "n_estimators": SelectionSlider(
                value=100, options=[(str(n), n) for n in _TREES], description="Trees"
            ),
            "max_features": IntSlider(int(size**0.5), 1, size, description="Variables a split"),
            "threshold": FloatSlider(
                0.5, min=0.02, max=0.98, step=0.02, description="Votes needed", readout_format=".0%"
            ),
        }
        super().__init__(controls, **state)

    def chart(self) -> Any:
        if self._grown != (wanted := (self.n_estimators, self.max_features)):
            model = ForestClassifier(*wanted, importance=True, positive=self._positive)
            groups = False if self._patients is None else self._patients
            self.model, self._grown = model.fit(self._X, self._y, groups), wanted
        model, votes = self.model, self.model.oob_votes_
        model.threshold, judged = self.threshold, votes.any(axis=1).to_numpy()
        shares = votes[judged].div(votes[judged].sum(axis=1), axis=0).to_numpy()
        called, truth = model.classes_[model.decide(shares)], self._y.to_numpy()[judged]
        ids = judged.nonzero()[0] if self._patients is None else self._patients[judged]
        found, cases, ids = (
            (called == model.positive_)[None],
            truth == model.positive_,
            pd.factorize(ids)[0],
        )
        figures = {
            "accuracy": metrics.share((called == truth)[None], ids),
            "sensitivity": metrics.share(found, ids, cases),
            "specificity": metrics.share(~found, ids, ~cases),
        }
        self.figures = pd.DataFrame(figures.values(), list(figures))
        model.oob_error_ = 1 - figures["accuracy"].value
        words = ("{} {:.1%} ({:.0%} to {:.0%})".format(name, *f) for name, f in figures.items())
        plot = Plot(
            f"The votes of the trees that never saw a case, for {judged.sum():,} cases",
            simulated(self._X) + ", ".join(words).capitalize() + ".",
            self._roles,
            "Settings that are picked by these figures flatter them.",
        )
        panels = votes_panel(plot, model, votes, self._y, 300), importance_panel(plot, model)
        return plot.finish(alt.hconcat(*panels, spacing=30))
