"""The state of step 5: a saved model that was opened, and the file of new patients."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import altair as alt
import pandas as pd
from ipywidgets import VBox

from toolkit import charts, evaluation, io, regression, trees
from toolkit.studies import PreparedModel, Study
from toolkit.studies.source_code import call, imports_for, literal
from toolkit.widgets.display import Message, attempt
from toolkit.widgets.questionnaire import Questionnaire
from toolkit.widgets.workbench.files import stamp_of
from toolkit.widgets.workbench.messages import NEW_FILE_ADVICE, in_plain_words


@dataclass
class NewPatients:
    """A file to score. It has its own reading options, since it may be written differently."""

    path: str = ""
    reading: dict[str, Any] = field(default_factory=dict)
    accepts_values: bool = False
    predictions: pd.DataFrame | None = None
    messages: list[Message] = field(default_factory=list)
    stamp: tuple[int, int] | None = None
    _scored_with: tuple[object, ...] = ()

    def forget(self) -> None:
        self.predictions = None
        self.messages = []
        self._scored_with = ()

    def score(self, model: PreparedModel) -> None:
        """Predict, unless that has been done with this model, this file and these options."""
        stamp = stamp_of(self.path)
        if self.stamp not in (None, stamp):  # what was said of the old content may no longer hold
            self.reading = {}
            self.accepts_values = False
        self.stamp = stamp
        key = model, stamp, dict(self.reading), self.accepts_values
        if not self.path or key == self._scored_with:
            return

        def predict() -> None:
            with evaluation.allow_changed_columns() if self.accepts_values else nullcontext():
                self.predictions = model.predict(self.path, **self.reading)

        self.forget()
        errors, warnings = attempt(predict)
        self.messages = in_plain_words(errors + warnings, NEW_FILE_ADVICE)
        if not errors:
            self._scored_with = key

    def code(self) -> list[str]:
        if self.predictions is None:
            return []
        line = "predictions = " + call("model.predict", [repr(self.path)], self.reading)
        if not self.accepts_values:
            return [line]
        allowing = "with evaluation.allow_changed_columns():"
        return ["from toolkit import evaluation", allowing, f"    {line}"]


class Using(VBox):
    """Which model is in use, and on whom. On the page it holds the form for one patient."""

    children: tuple[Any, ...]

    def __init__(self, on_change: Callable[[], None]) -> None:
        super().__init__()
        self._on_change = on_change
        self.chosen: str | None = None  # the short name of one of the study's models
        self.saved: PreparedModel | None = None
        self.saved_path = ""
        self.model: PreparedModel | None = None  # the one on show, once it is fitted
        self.new_patients = NewPatients()
        self.by_hand = False
        self.form: Questionnaire | None = None

    def name_in(self, study: Study | None) -> str | None:
        """Give the short name of the study's model in use, or None if there is none."""
        if self.saved is not None or study is None or not study.has("data"):
            return None
        return self.chosen if self.chosen in study.choices else [*study.compared, "additive"][0]

    def choose(self, name: str | None) -> None:
        self.chosen = name
        self.saved = None
        self.saved_path = ""

    def start_afresh(self) -> None:
        self.choose(None)
        self.new_patients = NewPatients()
        self.by_hand = False

    def load(self, path: str) -> None:
        """Turn to a saved model. If it is refused, the earlier one does not stay in use."""
        self.choose(self.chosen)
        if not path:
            return
        model = io.load_model(path)
        if not isinstance(model, PreparedModel):
            raise ValueError(
                f"{path!r} holds a model without its preparation, so it cannot read a clinic's "
                "file. Open one that the workbench has saved."
            )
        self.saved = model
        self.saved_path = path

    def code(self) -> list[str]:
        """Write the lines that use `model` on the new patients and on the form's answers."""
        lines = self.new_patients.code()
        if self.form is not None and not self.form._failed:
            lines += imports_for(self.form.answers)
            lines.append(f"form = widgets.Questionnaire(model, {literal(self.form.answers)})")
        return lines

    def hide(self) -> None:
        self.model = None
        self.layout.display = "none"

    def show(self, model: PreparedModel) -> None:
        """Score the new patients with this model, and open or close its form."""
        self.model = model
        self.new_patients.score(model)
        if self.form is not None and (not self.by_hand or self.form.model is not model.estimator_):
            self.children = ()
            self.form.close()
            self.form = None
        if self.by_hand and self.form is None:
            self.form = Questionnaire(model)
            self.form._after_redraw = self._on_change
            self.children = (self.form,)
        self.layout.display = None


def chart_of(model: PreparedModel) -> Callable[[], alt.TopLevelMixin] | None:
    """Give the function that draws a model, if it is one that can be read."""
    drawers = {
        regression.PointsClassifier: charts.points_card,
        regression.AdditiveClassifier: charts.effect_curves,
        regression.AdditiveRegressor: charts.effect_curves,
        trees.C45RulesClassifier: charts.rules,
        trees.C45Classifier: charts.tree,
        trees.RiskTreeClassifier: charts.tree,
        trees.RegressionTree: charts.tree,
    }
    draw: Any = drawers.get(type(model.estimator_))
    return None if draw is None else partial(draw, model.estimator_)
