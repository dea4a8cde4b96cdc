"""Explorers of a decision tree and of a random forest."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
from ipywidgets import SelectMultiple

from toolkit import charts
from toolkit.charts.forest import votes_and_importances
from toolkit.charts.tree_nodes import ancestors, unfolded_at_first
from toolkit.datasets import Dataset
from toolkit.studies import exploring
from toolkit.studies.roles import as_dataset
from toolkit.studies.validation import Holdout
from toolkit.tables.checks import check_choice
from toolkit.tables.outcomes import split_groups
from toolkit.tables.roles import OTHER_ID, Roles
from toolkit.tables.types import Groups
from toolkit.tables.wording import counted, interval_text
from toolkit.trees import C45Classifier, C45RulesClassifier, ForestClassifier, RegressionTree
from toolkit.widgets.controls import choice, columns, ordered_choice, percent_slider, slider
from toolkit.widgets.explorer import Explorer
from toolkit.widgets.summary import Summary, metrics_of

_CONFIDENCE = {"none": 0.5, "light": 0.5, "usual": 0.25, "firm": 0.1, "hard": 0.01}  # by pruning
_VIEWS = {"Tree, as an outline": "tree", "Tree, as a diagram": "diagram", "Rules": "rules"}
_MOST_LISTED = 10_000  # patients in the dropdown
_FOREST_SIZES = [5, 10, 20, 50, 100, 150, 200, 300, 500]
_OPTIMISTIC = "Choosing settings by these metrics makes them optimistic."
_NO_SPLIT = (
    "Every patient gets the same risk, because C4.5 keeps a split only if it should prevent "
    "errors. With a rare outcome, few do. Raise the cost of a false negative, or use a risk tree."
)


def roles_note(data: Dataset) -> str:
    """Say which column keeps a patient's rows together, and which ids are not used."""
    ids = dict.fromkeys(data.ids, (OTHER_ID, ""))
    return Roles(patient_id=data.by, left_out=ids).summary()


class TreeExplorer(Explorer):
    """A tree or its rules, grown on 70% of the patients and scored on the other 30%.

    A numeric outcome gets a `RegressionTree`.

    Parameters
    ----------
    table : DataFrame or Dataset
        The patients. A Dataset knows its own outcomes and sets of variables.
    outcomes : column name or list of them, default=()
        For a DataFrame, every column that is known only afterwards, the main outcome first. None
        of them is used as a predictor.
    groups : column name or False, optional
        The patient id, which by default is found. False states that every row is another patient.
    positive : class label or dict, optional
        The class to find in the main outcome, or that of each outcome by name. By default it is
        1, True or yes, or else the rarest.
    root : str, default="All patients"
        What to call the tree's first node.
    **state : dict
        Starting values of the controls: `min_cases`, `pruning`, `cost` (of missing the positive
        class), `show` ("tree", "diagram" or "rules"), `outcome`, `patient` (whose path is
        highlighted), and `variables` ("all", a named set, or "chosen" for those in `chosen`).

    Attributes
    ----------
    model : estimator
        The tree or the rules on show.
    evaluation : Evaluation
        Its metrics on the held-out patients.

    Examples
    --------
    >>> from toolkit.datasets import make_icu
    >>> explorer = TreeExplorer(make_icu(), variables="expert", cost=3)
    >>> explorer.selected = 0
    >>> explorer.summary().selection
    'Selected: 1,000 patients (700 training, 300 held out).'
    """

    hint = "Click a row or a box to select its patients. A triangle folds a branch."

    def __init__(
        self,
        table: pd.DataFrame | Dataset,
        outcomes: Hashable | Sequence[Hashable] = (),
        groups: Hashable = None,
        *,
        positive: Hashable | Mapping[Hashable, Hashable] = None,
        root: str = "All patients",
        **state: object,
    ) -> None:
        data = as_dataset(table, outcomes, groups)
        if data.label is None:
            raise ValueError('Name the outcome column, as in TreeExplorer(table, "died").')
        self._data = data
        self._root = root
        self._variable_sets: dict[str, Any] = {"all": data.X.columns.tolist(), **data.variable_sets}
        self._positives = positive if isinstance(positive, Mapping) else {data.label: positive}
        self._holdouts: dict[Hashable, Holdout] = {}
        self._fitted_with: dict[str, Any] = {}
        self._selected: int | None = None
        self._unfolded: set[int] = set()
        self._given_patient = state.get("patient")
        folded = ["outcome", "variables", "chosen", "patient"]
        super().__init__(self._make_controls(), folded, **state)

    def _make_controls(self) -> dict[str, Any]:
        data = self._data
        variables = self._variable_sets["all"]
        patients = {"(none)": None} | {str(p): p for p in data.frame.index[:_MOST_LISTED]}
        outcomes = columns([data.label, *data.outcomes], data.dictionary)
        return {
            "min_cases": slider(
                "Minimum patients per leaf", 10, 1, 100, help="Higher values give a smaller tree."
            ),
            "pruning": ordered_choice(
                "Pruning", list(_CONFIDENCE), "usual", "Removes branches that may be due to chance."
            ),
            "cost": slider("Cost of a false negative", 1, 1, 20, help="A false positive costs 1."),
            "show": choice("Show", _VIEWS, "The diagram suits a small tree."),
            "outcome": choice("Outcome", outcomes, "What the tree predicts."),
            "variables": choice(
                "Variables", [*self._variable_sets, "chosen"], "Those that the tree may use."
            ),
            "chosen": SelectMultiple(
                options=list(columns(variables, data.dictionary).items()),
                value=variables[:3],
                rows=6,
                description="Chosen variables",
                tooltip="Hold Ctrl or ⌘ to choose several.",
            ),
            "patient": choice("Highlight patient", patients, "Shows one patient's path."),
        }

    @property
    def _holdout(self) -> Holdout:
        if self.outcome not in self._holdouts:
            self._holdouts[self.outcome] = Holdout(
                self._data.frame,
                self.outcome,
                self._variable_sets["all"],
                self._data.by,
                self._positives.get(self.outcome),
            )
        return self._holdouts[self.outcome]

    def _new_model(self) -> Any:
        holdout = self._holdout
        if holdout.numeric:
            return RegressionTree(min_share=min(self.min_cases / holdout.train.sum(), 0.5))
        options = {
            "confidence": _CONFIDENCE[self.pruning],
            "min_cases": self.min_cases,
            "group_levels": True,
            "costs": {holdout.positive: self.cost},
        }
        if self.show == "rules":
            return C45RulesClassifier(**options)
        return C45Classifier(prune=self.pruning != "none", **options)

    def _fit(self) -> None:
        """Grow the model again, unless only the view of it has changed."""
        holdout = self._holdout
        self._positive = None if holdout.numeric else holdout.positive
        for name in ("pruning", "cost"):
            self._controls[name].disabled = holdout.numeric
        self._controls["chosen"].layout.display = None if self.variables == "chosen" else "none"

        settings = self.state | {"patient": None, "show": self.show == "rules"}
        if settings == self._fitted_with:
            return
        self._selected = None
        self._fitted_with = {}
        variables = self._variable_sets.get(self.variables, self.chosen)
        self.model, self.evaluation = holdout.try_out(self._new_model(), variables)
        self._totals = exploring.RowTotals(self.model, self._data.frame)
        self._unfolded = set() if self._shows_rules else unfolded_at_first(self.model.nodes())
        self._opened_for = None  # the patient whose path was last opened
        self._fitted_with = settings

    @property
    def _shows_rules(self) -> bool:
        return isinstance(self.model, C45RulesClassifier)

    def chart(self) -> alt.LayerChart:
        """Draw the tree or the rules, with the selection and the highlighted patient.

        Returns
        -------
        LayerChart
            As from `charts.tree`, `charts.tree_diagram` or `charts.rules`.
        """
        self._fit()
        patient = None if self.patient is None else self._data.frame.loc[[self.patient]][:1]
        notes = [
            "“In all” adds the held-out patients to the training ones. It counts in full a patient "
            "whom a missing value divides among branches.",
            roles_note(self._data),
        ]
        if not self._holdout.numeric and self.model.note_:
            notes.insert(0, _NO_SPLIT)
        if self._holdout.numeric and self.show == "rules":
            notes.append("A numeric outcome has no rules, so its tree is shown.")
        look: dict[str, Any] = {
            "selected": self._selected,
            "notes": notes,
            "names": self._data.dictionary,
            "positive": self._positive,
            "totals": self._totals,
        }
        if self._shows_rules:
            return charts.rules(self.model, patient, **look)
        if self.show == "diagram":
            return charts.tree_diagram(self.model, patient, root=self._root, **look)
        if patient is not None and self._opened_for != self.patient:
            self._unfolded |= set(self.model.explain(patient).nodes)
        self._opened_for = self.patient
        return charts.tree(self.model, patient, unfolded=self._unfolded, root=self._root, **look)

    def summary(self) -> Summary:
        """Give the held-out metrics, the confusion matrix and the size of the selection.

        Returns
        -------
        Summary
            What stands above the chart.
        """
        holdout = self._holdout
        result = self.evaluation
        names = ["auc", "sensitivity", "specificity"]
        if holdout.numeric:
            names = ["mae", "baseline_mae", "r"]
        caption = f"On {counted(result.n_rows, self._unit)} held out, with 95% intervals."
        if not holdout.numeric:
            baseline = result.metrics.at["baseline_accuracy", "value"]
            value, low, high = result.metrics.loc["accuracy"]
            accuracy = interval_text(value, low, high, ".0%")
            caption += f" Accuracy {accuracy}, against {baseline:.0%} for the commonest class."
        caption += f" {_OPTIMISTIC}"
        if holdout.n_left_out:
            caption += f" Left out for a missing outcome: {counted(holdout.n_left_out, 'row')}."
        metrics = metrics_of(result.metrics, *names)
        return Summary(metrics, caption, result.confusion, self._positive, self._selection_text())

    def _shows_unasked_patient(self) -> bool:
        return self.patient not in (None, self._given_patient)

    def _settings(self) -> dict[str, str]:
        settings = super()._settings()
        if self._shows_unasked_patient():
            settings[self._controls["patient"].description] = "(the id is not saved)"
        return settings

    @property
    def _unit(self) -> str:
        return "patient" if self._data.by is None else "row"

    def _selection_text(self) -> str:
        if self._selected is None:
            return "No rule is selected." if self._shows_rules else "No branch is selected."
        is_selected = self._reach() > 0
        has_outcome = self._data.frame[self.outcome].notna().to_numpy()
        is_training = self._holdout.train[is_selected[has_outcome]]
        parts = f"{is_training.sum():,} training, {(~is_training).sum():,} held out"
        if is_selected.sum() > len(is_training):
            parts += f", {is_selected.sum() - len(is_training):,} with no outcome"
        return f"Selected: {counted(is_selected.sum(), self._unit)} ({parts})."

    def _clicked(self, action: str, numbers: list[int], add: bool = False) -> None:
        if action == "fold":
            self.unfolded = self._unfolded ^ {numbers[-1]}
        elif action == "clear" or numbers[-1] == self._selected:
            self.selected = None
        else:
            self.selected = numbers[-1]

    def _above_selected(self) -> set[int]:
        return set() if self._shows_rules else ancestors(self.model.nodes(), self._selected)

    @property
    def unfolded(self) -> set[int]:
        """The nodes that are open in the outline. Folding the selected node away deselects it."""
        return set(self._unfolded)

    @unfolded.setter
    def unfolded(self, nodes: Iterable[int]) -> None:
        self._unfolded = set(nodes)
        if not self._above_selected() <= self._unfolded:
            self._selected = None
        self._redraw()

    @property
    def selected(self) -> int | None:
        """The number of the selected node or rule, or None."""
        return self._selected

    @selected.setter
    def selected(self, number: int | None) -> None:
        if number is not None and self._shows_rules:
            check_choice("rule", number, self.model.rules_.index)
        elif number is not None:
            check_choice("node", number, range(self.model.n_nodes_))
        self._selected = number
        self._unfolded |= self._above_selected()
        self._redraw()

    def _reach(self) -> np.ndarray:
        if self._selected is None:
            return np.zeros(len(self._data.frame))
        return exploring.reach(self.model, self._data.frame, self._selected)

    @property
    def shares(self) -> pd.Series:
        """The fraction of each selected row that reaches the node: 1, unless a value is missing."""
        reach = self._reach()
        return pd.Series(reach, self._data.frame.index, name="share")[reach > 0]

    @property
    def patients(self) -> pd.DataFrame:
        """The selected rows. The held-out ones among them are in `evaluation.predictions`."""
        return self._data.frame[self._reach() > 0]


class ForestExplorer(Explorer):
    """A forest's out-of-bag votes, the metrics that follow from them, and its main variables.

    Parameters
    ----------
    table : DataFrame or Dataset
        The patients.
    outcomes : column name or list of them, default=()
        For a DataFrame, every column that is known only afterwards, the main outcome first.
    groups : column name, array-like or False, optional
        The patient id, which by default is found. False states that every row is another patient.
    positive : class label, optional
        The class to find. By default it is 1, True or yes, or else the rarest.
    **state : dict
        Starting values of the controls `threshold`, `n_estimators` and `max_features`. Moving the
        threshold grows no new forest.

    Attributes
    ----------
    model : ForestClassifier
        The forest on show, fitted on all rows.
    figures : DataFrame
        Its out-of-bag accuracy, sensitivity and specificity, with 95% intervals.

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> ForestExplorer(load_wdbc(), threshold=0.3).model
    ForestClassifier(calibrate=False, importance=True, max_features=5,
                     n_estimators=100, threshold=0.3)
    """

    def __init__(
        self,
        table: pd.DataFrame | Dataset,
        outcomes: Hashable | Sequence[Hashable] = (),
        groups: Groups = None,
        *,
        positive: Hashable = None,
        **state: object,
    ) -> None:
        data = as_dataset(table, outcomes, groups)
        if data.label is None:
            raise ValueError('Name the outcome, as in ForestExplorer(table, "diagnosis").')
        self._data = data
        self._X, self._patients = split_groups(data.X, False if data.by is None else data.groups)
        self._named_positive = positive
        self._grown_with = (0, 0)
        n_variables = self._X.shape[1]
        controls = {
            "threshold": percent_slider(
                "Threshold", 0.5, 0.01, 0.99, "The votes needed to predict the positive class."
            ),
            "n_estimators": ordered_choice(
                "Number of trees", _FOREST_SIZES, 100, "More trees give steadier votes."
            ),
            "max_features": slider(
                "Variables per split",
                int(n_variables**0.5),
                1,
                n_variables,
                help="Drawn at random. Fewer make the trees less alike.",
            ),
        }
        super().__init__(controls, (), **state)

    def _fit(self) -> None:
        settings = (self.n_estimators, self.max_features)
        if settings != self._grown_with:
            forest = ForestClassifier(
                *settings, calibrate=False, importance=True, positive=self._named_positive
            )
            groups = False if self._patients is None else self._patients
            self._forest = forest.fit(self._X, self._data.y, groups)
            self._grown_with = settings
        self._result = exploring.out_of_bag(
            self._forest, self.threshold, self._data.y, self._patients
        )
        self.model = self._result.model
        self.figures = self._result.metrics
        self._positive = self.model.positive_

    def chart(self) -> alt.HConcatChart:
        """Draw the out-of-bag votes beside the most important variables.

        Returns
        -------
        HConcatChart
            The two panels.
        """
        self._fit()
        data = self._data
        return votes_and_importances(self.model, data.y, data.dictionary, roles_note(data))

    def summary(self) -> Summary:
        """Give the out-of-bag metrics and confusion matrix.

        Returns
        -------
        Summary
            What stands above the chart.
        """
        result = self._result
        caption = (
            f"Out of bag: each of {counted(result.n_rows, 'case')} is judged by the trees that did "
            f"not see it, with 95% intervals. {_OPTIMISTIC}"
        )
        metrics = metrics_of(result.metrics, "sensitivity", "specificity", "accuracy")
        return Summary(metrics, caption, result.confusion, self._positive)
