"""The views of step 3, and the one selection of patients that they share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd
from ipywidgets import VBox
from sklearn.base import clone

from toolkit import complexity, studies, widgets
from toolkit.aggregation import WOWAClassifier
from toolkit.studies import Study
from toolkit.studies.source_code import call, literal
from toolkit.studies.study_columns import missing_values
from toolkit.widgets.cohort import Selector
from toolkit.widgets.explorer import Explorer
from toolkit.widgets.trees import TreeExplorer
from toolkit.widgets.workbench.messages import STUDY_ADVICE, in_plain_words
from toolkit.widgets.workbench.selection_rules import MOST_LEVELS, rule_of

_MEASURES = ["f1", "n1", "n2", "n3"]
_REPORTED = ("trees", "map")
COMPLEXITY_SAMPLE = 2_000  # patients, since its intervals and tests measure the table 70 times


class View(NamedTuple):
    """A view, and the Python that makes it. In that, `data` is the study's sample."""

    title: str
    make: Callable[[Study], Any]
    code: str
    needs_classes: bool = False


VIEWS = {
    "table_one": View(
        "Table 1",
        lambda study: studies.table_one(
            study.sample.X, None if study.is_numeric else study.sample.y
        ),
        "studies.table_one(data.X, {classes})",
    ),
    "missing": View(
        "Missing values",
        lambda study: missing_values(study.data.X),
        'study.data.X.isna().sum().sort_values(ascending=False, kind="stable")',
    ),
    "profile": View(
        "Profile",
        lambda study: widgets.CohortExplorer(study.sample, positive=study.positive_label),
        "widgets.CohortExplorer(data, positive={positive})",
    ),
    "complexity": View(
        "Complexity",
        lambda study: complexity.profile(
            study.sample.X, study.sample.y, _MEASURES, sample=COMPLEXITY_SAMPLE
        ),
        f"complexity.profile(data.X, data.y, {_MEASURES}, sample={COMPLEXITY_SAMPLE})",
        needs_classes=True,
    ),
    "trees": View(
        "Trees and rules",
        lambda study: TreeExplorer(study.sample, positive=study.positive_label),
        "widgets.TreeExplorer(data, positive={positive})",
    ),
    "map": View(
        "Map",
        lambda study: widgets.MapExplorer(study.sample, positive=study.positive_label),
        "widgets.MapExplorer(data, positive={positive})",
    ),
    "clusters": View(
        "Fuzzy clusters",
        lambda study: widgets.FuzzyExplorer(study.sample),
        "widgets.FuzzyExplorer(data)",
    ),
    "wowa": View(
        "WOWA",
        lambda study: widgets.WeightTuner(
            study.sample, model=WOWAClassifier(positive=study.positive_label)
        ),
        "widgets.WeightTuner(data, model=WOWAClassifier(positive={positive}))",
        needs_classes=True,
    ),
}


class Views(VBox):
    """Keeps the views that were opened on one cohort, and shows one of them.

    What the view on show has selected is the shared selection, and the next view opens with it.
    """

    children: tuple[Any, ...]

    def __init__(self, on_change: Callable[[], None]) -> None:
        super().__init__()
        self.made: dict[str, Any] = {}
        self.selected_in = ""  # the title of the view in which the selection was made
        self.rule = ""  # who is selected, in words, if a rule describes them
        self._among = ""  # who is on view, if not everyone
        self._on_change = on_change
        self._first_states: dict[str, dict[str, Any]] = {}
        self._viewed: tuple[Any, ...] = ()  # the table, the patient id and the sample on view
        self._tuned_for: tuple[object, ...] = ()
        self._active: str | None = None
        self._selected: pd.Index | None = None  # None until a selection is made
        self._is_default = False  # whether it is only what the profile opens with
        self._last_seen = pd.Index([])  # what the active view had selected when last asked

    def follow(self, study: Study | None) -> Study | None:
        """Close the views if they are of other patients, and give the study to go on with.

        The selection stays while its ids mean the same people. A tuned model stays while the
        predictors and the positive class are those that it was tuned for.
        """
        if study is None or not study.has("sample"):
            self._close_views()
            if study is None or not study.has("table"):
                self._selected = None
                self._viewed = ()
            return study

        table, by, sample = self._viewed or (None, None, None)
        if sample is not study.sample:
            self._close_views()
            is_same_people = table is study.table and by == study.preparation.by
            if self._selected is not None and is_same_people and not self._is_default:
                self._selected = self._selected[self._selected.isin(study.data.frame.index)]
            else:
                self._selected = None
            self._viewed = study.table, study.preparation.by, study.sample
            drawn = "" if study.sample is study.data else "in a random sample"
            self._among = ", ".join(filter(None, [study.subgroup, drawn]))
        if study.tuned and _basis(study) != self._tuned_for:
            kept = [key for key in study.compared if key not in study.tuned]
            return study.change(tuned={}, models=kept)
        return study

    def _close_views(self) -> None:
        self._take_selection()
        self._active = None
        explorers = self.children
        self.children = ()
        self.made = {}
        for explorer in explorers:
            explorer.close()

    def get(self, name: str, study: Study) -> Any:
        """Make a view if it is new, give it the shared selection, and return it."""
        self._take_selection()
        if name not in self.made:
            if VIEWS[name].needs_classes and study.is_numeric:
                raise ValueError(f"“{VIEWS[name].title}” needs an outcome of classes.")
            view = VIEWS[name].make(study)
            self.made[name] = view
            if isinstance(view, Explorer):
                self._adopt(name, view)
        if name != self._active:
            self._active = None
            self._give_selection(name)
            self._active = name
        return self.made[name]

    def show(self, name: str) -> None:
        for explorer in self.children:
            explorer.layout.display = None if explorer is self.made.get(name) else "none"

    def _adopt(self, name: str, view: Explorer) -> None:
        self._first_states[name] = view.state
        view.layout.display = "none"
        if isinstance(view, Selector):
            # Its button would open a second tree, with a selection of its own.
            view.children[-1].layout.display = "none"
        if isinstance(view, TreeExplorer):
            view._view.hint = "Click a row or a box to select it. A triangle folds a branch."
        say = view._say
        view._say = lambda said: say(in_plain_words(said, STUDY_ADVICE))  # type: ignore[method-assign, assignment]
        if view.message:
            view._redraw()
        view._after_redraw = self._on_change
        self.children = (*self.children, view)

    # The selection

    @property
    def selected(self) -> pd.Index:
        self._take_selection()
        return pd.Index([]) if self._selected is None else self._selected

    def select(self, patients: pd.Index) -> None:
        active, self._active = self._active, None
        self._selected = patients
        self._is_default = False
        self.selected_in = ""
        self.rule = ""
        if active is not None:
            self._give_selection(active)
        self._active = active

    def _take_selection(self) -> None:
        if self._active is None:
            return
        shown = _selected_in(self.made[self._active])
        if not shown.equals(self._last_seen):
            rule = rule_of(self.made[self._active], self._selected, self.rule)
            self.rule = self._among_those_on_view(rule)
            self._last_seen = shown
            self._selected = shown
            self._is_default = False
            self.selected_in = VIEWS[self._active].title

    def _among_those_on_view(self, rule: str) -> str:
        return f"{self._among}, and of those {rule}" if rule and self._among else rule

    def _give_selection(self, name: str) -> None:
        view = self.made[name]
        shown = _selected_in(view)
        if self._selected is None:
            if len(shown):
                self._selected = shown
                self._is_default = True
                self.rule = self._among_those_on_view(f"{view._data.label} is {view.positive}")
                self.selected_in = VIEWS[name].title
        elif not shown.equals(self._selected):
            if isinstance(view, Selector):
                view.selected = self._selected.intersection(view._data.frame.index)
            elif len(shown):  # a tree can only mark a node, so it must not mark another selection
                view.selected = None
        self._last_seen = _selected_in(view)

    # What a view gives to the rest of the study

    def code(self, name: str, study: Study) -> list[str]:
        """Write the lines that make a view again, in the state that it is in."""
        view = self.made[name]
        lines = ["from toolkit.aggregation import WOWAClassifier"] if name == "wowa" else []
        classes = "None" if study.is_numeric else "data.y"
        making = VIEWS[name].code.format(positive=literal(study.positive_label), classes=classes)
        lines.append(f"view = {making}")
        if not isinstance(view, Explorer):
            return lines

        has_learned = getattr(view, "has_learned", False)
        if has_learned:
            lines.append("view.learn()")
        first = self._first_states[name]
        moved = {key: now for key, now in view.state.items() if has_learned or now != first[key]}
        if moved:
            lines.append(call("view.update", [], moved))
        if isinstance(view, Selector | TreeExplorer) and view.selected is not None:
            lines.append(f"view.selected = {literal(view.selected)}")
        return lines

    def with_tuned(self, name: str, study: Study) -> Study:
        """Add the model of the tree's or WOWA's view to those that a study compares."""
        model = self.made[name].model
        if name == "wowa" and study.data.y.nunique() > 2:
            raise ValueError("WOWA can be compared only for an outcome of two classes.")
        title = "Tuned rules" if hasattr(model, "rules_") else "Tuned tree"
        columns = list(model.encoder_.names)
        is_all = columns == study.data.X.columns.tolist()
        tuned = {
            "Tuned WOWA" if name == "wowa" else title: (clone(model), None if is_all else columns)
        }
        self._tuned_for = _basis(study)
        models = list(dict.fromkeys([*study.compared, *tuned]))
        return study.change(tuned={**study.tuned, **tuned}, models=models)

    def pictures(self, study: Study) -> dict[str, Any]:
        """Draw the tree and the map for a report, unless they could give a patient away."""
        levels = study.sample.X.select_dtypes(exclude="number").nunique()
        if (levels > MOST_LEVELS).any():
            return {}
        return {
            VIEWS[name].title: view.chart()
            for name, view in self.made.items()
            if name in _REPORTED and view.state.get("patient") is None
        }

    def picture_states(self) -> list[str]:
        """Give what changes whenever `pictures` would."""
        return [self.made[name]._view.spec for name in _REPORTED if name in self.made]


def _basis(study: Study) -> tuple[object, ...]:
    return study.sample.X.columns.tolist(), study.positive_label


def _selected_in(view: object) -> pd.Index:
    if isinstance(view, Selector):
        return view.selected
    return view.patients.index if isinstance(view, TreeExplorer) else pd.Index([])
