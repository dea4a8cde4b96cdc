"""Explorers of a decision tree and of a random forest."""

from collections.abc import Hashable
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
from ipywidgets import FloatSlider, IntSlider, SelectionSlider, SelectMultiple

from toolkit import charts
from toolkit.charts.forest import importance_panel, votes_panel
from toolkit.charts.gateway import Plot
from toolkit.charts.trees import unfolded_at_first
from toolkit.datasets import Dataset
from toolkit.evaluation import metrics
from toolkit.studies.preparing import as_dataset
from toolkit.studies.validation import Holdout
from toolkit.tables.checks import check_choice
from toolkit.tables.outcomes import split_groups
from toolkit.tables.roles import OTHER_ID, Roles
from toolkit.tables.wording import simulated_note
from toolkit.trees import C45Classifier, C45RulesClassifier, ForestClassifier, RegressionTree
from toolkit.widgets.controls import choice, columns
from toolkit.widgets.explorer import Explorer

_PRUNING = {"none": None, "light": 0.5, "usual": 0.25, "firm": 0.1, "hard": 0.01}
_LISTED = 10_000  # patients in the dropdown


def roles_note(data: Dataset) -> str:
    """Say which column keeps a patient's rows together, and which ids are not used."""
    ids = dict.fromkeys(data.ids, (OTHER_ID, ""))
    return Roles(patient_id=data.by, left_out=ids).summary()


class TreeExplorer(Explorer):
    """A tree and its rules, grown on 70% of the patients and scored on the other 30%.

    The controls are `outcome`, `variables` ("all", a named set, or "chosen" for those in
    `chosen`), `pruning`, `min_cases`, `cost` (of missing the positive class), `show` ("tree" or
    "rules") and `patient`, whose path is lit. A numeric outcome gets a `RegressionTree`.

    Parameters
    ----------
    table : a Dataset, which knows its outcomes and variable sets, or a DataFrame
    outcomes : for a DataFrame, every column that is known only afterwards. None is a variable.
    groups : the column of patient ids, which by default is found, or False if every row is another
        patient
    positive : the class of the main outcome to find, by default 1, True or yes, or else the rarest

    Attributes
    ----------
    model, evaluation : what is on show, and its held-out figures
    selected : the node or rule that was clicked, or None
    patients, shares : its rows of the table, and how much of each reaches it. The held-out rows
        are those of `evaluation.predictions`.
    unfolded : the nodes that are open

    Examples
    --------
    >>> from toolkit.datasets import make_icu
    >>> explorer = TreeExplorer(make_icu(), variables="expert", cost=3)
    >>> explorer.selected = 0
    >>> len(explorer.patients)
    1000
    """

    def __init__(
        self,
        table: pd.DataFrame | Dataset,
        outcomes: Any = (),
        groups: Hashable = None,
        *,
        positive: Any = None,
        **state: Any,
    ) -> None:
        data = as_dataset(table, outcomes, groups)
        if data.label is None:
            raise ValueError('Name the outcome column, as in TreeExplorer(table, "died").')
        self._frame, self._groups, names = data.frame, data.by, data.X.columns.tolist()
        self._sets: dict[str, Any] = {"all": names, **data.variable_sets}
        self._names, variables = data.dictionary, columns(names, data.dictionary)
        self._roles = roles_note(data)
        self._positives = {data.label: positive}
        self._holdouts: dict[Hashable, Holdout] = {}
        self._settings: Any = None
        self._selected: int | None = None
        controls = {
            "outcome": choice("Outcome", columns([data.label, *data.outcomes], self._names)),
            "show": choice("Show", ["tree", "rules"]),
            "pruning": SelectionSlider(
                options=[(name, name) for name in _PRUNING], value="usual", description="Pruning"
            ),
            "min_cases": IntSlider(10, min=1, max=100, description="Least cases"),
            "cost": IntSlider(1, min=1, max=20, description="Cost of a miss"),
            "patient": choice(
                "Light up", {"no one": None} | {str(p): p for p in self._frame.index[:_LISTED]}
            ),
            "variables": choice("Variables", [*self._sets, "chosen"]),
            "chosen": SelectMultiple(
                options=list(variables.items()), value=names[:3], description="Chosen", rows=6
            ),
        }
        super().__init__(controls, **state)

    def _fit(self) -> None:
        """Grow again, unless only the view has changed."""
        if self.outcome not in self._holdouts:
            self._holdouts[self.outcome] = Holdout(
                self._frame,
                self.outcome,
                self._sets["all"],
                self._groups,
                self._positives.get(self.outcome),
            )
        holdout, controls = self._holdouts[self.outcome], self._controls
        for name in ("show", "pruning", "cost"):
            controls[name].disabled = holdout.numeric
        controls["chosen"].layout.display = None if self.variables == "chosen" else "none"
        controls["cost"].description = (
            "Cost" if holdout.numeric else f"Cost of missing “{holdout.positive}”"
        )
        settings = {name: value for name, value in self.state.items() if name != "patient"}
        if settings == self._settings:
            return
        options = {
            "confidence": _PRUNING[self.pruning] or 0.5,
            "min_cases": self.min_cases,
            "group_levels": True,
        }
        options["costs"] = {holdout.positive: self.cost}
        if holdout.numeric:
            model = RegressionTree(min_share=min(self.min_cases / holdout.train.sum(), 0.5))
        elif self.show == "rules":
            model = C45RulesClassifier(**options)
        else:
            model = C45Classifier(prune=self.pruning != "none", **options)
        self.model, self.evaluation = holdout.try_out(
            model, self._sets.get(self.variables, self.chosen)
        )
        self._settings, self._selected, self._lit = settings, None, None
        self._unfolded = set() if self._shows_rules else unfolded_at_first(self.model.nodes())

    @property
    def _shows_rules(self) -> bool:
        return isinstance(self.model, C45RulesClassifier)

    def chart(self) -> Any:
        self._fit()
        patient = None if self.patient is None else self._frame.loc[[self.patient]][:1]
        holdout = self._holdouts[self.outcome]
        notes = [holdout.describe(self.evaluation), self._roles]
        if self._selected is not None:
            partly = (self.shares < 1).sum()
            notes.append(
                f"Selected: {len(self.shares):,} rows, held-out ones too, now in .patients"
                + f" ({partly} of them in part, through a gap)" * bool(partly)
                + "."
            )
        look: dict[str, Any] = {"selected": self._selected, "notes": notes, "names": self._names}
        look["positive"] = None if holdout.numeric else holdout.positive
        if self._shows_rules:
            return charts.rules(self.model, patient, **look)
        if patient is not None and self._lit != self.patient:
            self._unfolded |= set(self.model.explain(patient).nodes)
        self._lit = self.patient
        return charts.tree(self.model, patient, unfolded=self._unfolded, **look)

    def _clicked(self, action: str, numbers: list[int], add: bool = False) -> None:
        number = numbers[-1]
        if action == "fold":
            self.unfolded = self._unfolded ^ {number}
        else:
            self.selected = None if number == self._selected else number

    @property
    def unfolded(self) -> set[int]:
        return set(self._unfolded)

    @unfolded.setter
    def unfolded(self, nodes: Any) -> None:
        self._unfolded = set(nodes)
        self._redraw()

    @property
    def selected(self) -> int | None:
        return self._selected

    @selected.setter
    def selected(self, number: int | None) -> None:
        if number is not None:
            numbers = self.model.rules_.index if self._shows_rules else range(self.model.n_nodes_)
            check_choice("rule" if self._shows_rules else "node", number, numbers)
        self._selected = number
        self._redraw()

    def _reach(self) -> np.ndarray:
        if self._selected is None:
            return np.zeros(len(self._frame))
        if self._shows_rules:
            return (self.model.apply(self._frame) == self._selected).to_numpy(float)
        return self.model.reach(self._frame, self._selected).to_numpy()

    @property
    def shares(self) -> pd.Series:
        reach = self._reach()
        return pd.Series(reach, self._frame.index, name="share")[reach > 0]

    @property
    def patients(self) -> pd.DataFrame:
        return self._frame[self._reach() > 0]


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
            "accuracy": metrics.proportion((called == truth)[None], ids),
            "sensitivity": metrics.proportion(found, ids, cases),
            "specificity": metrics.proportion(~found, ids, ~cases),
        }
        self.figures = pd.DataFrame(figures.values(), list(figures))
        model.oob_error_ = 1 - figures["accuracy"].value
        words = ("{} {:.1%} ({:.0%} to {:.0%})".format(name, *f) for name, f in figures.items())
        plot = Plot(
            f"The votes of the trees that never saw a case, for {judged.sum():,} cases",
            simulated_note(self._X) + ", ".join(words).capitalize() + ".",
            self._roles,
            "Settings that are picked by these figures flatter them.",
        )
        panels = votes_panel(plot, model, votes, self._y, 300), importance_panel(plot, model)
        return plot.finish(alt.hconcat(*panels, spacing=30))
