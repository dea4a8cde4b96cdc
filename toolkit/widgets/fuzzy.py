"""Explorers of membership functions and of WOWA weights."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
from ipywidgets import Accordion, GridBox, Layout, SliderStyle, VBox
from ipywidgets.widgets.widget_description import DescriptionStyle
from sklearn.base import clone

from toolkit import charts, fuzzy
from toolkit.aggregation import CURVES, WOWAClassifier, orness, orness_weights
from toolkit.charts.fuzzy import tuned_model
from toolkit.charts.theme import in_words
from toolkit.datasets import Dataset
from toolkit.evaluation import Evaluation, evaluate_fitted
from toolkit.studies import exploring
from toolkit.studies.roles import as_dataset
from toolkit.studies.validation import Holdout
from toolkit.tables.checks import check_choice, warn
from toolkit.tables.flags import ANSWERS
from toolkit.tables.wording import counted
from toolkit.widgets.controls import choice, grid, help_line, percent_slider, slider
from toolkit.widgets.explorer import Explorer, close_whole
from toolkit.widgets.summary import Metric, Summary, metrics_of

_MOST_UNFOLDED = 30  # with more variables, the weights start folded
_CURVES = {
    "E: all alike": "E",
    "L: low values": "L",
    "H: high values": "H",
    "O: both ends": "O",
    "M: the middle": "M",
    "as learned": "learned",
}


class MembershipEditor(Explorer):
    """Move the borders between labels, soften them, and read off a mark.

    Each transition has exactly the width that its slider shows. Where two overlap, the label
    between them does not reach 1.

    Parameters
    ----------
    labels : list of str, default="never" to "always"
        The labels, from the lowest to the highest.
    low, high : float, default=1 and 5
        The ends of the scale.
    **state : dict
        Starting values of the controls `mark`, `shape`, `hedge`, and `border_1`, `width_1` and so
        on.

    Examples
    --------
    >>> editor = MembershipEditor(["normal", "fever"], 34, 42, border_1=38, width_1=2)
    >>> editor.variable.memberships(38.5).tolist()
    [0.25, 0.75]
    """

    def __init__(
        self, labels: Sequence[str] = ANSWERS, low: float = 1, high: float = 5, **state: object
    ) -> None:
        if len(labels) < 2 or not -np.inf < low < high < np.inf:
            raise ValueError("Give two labels or more, and a low end under the high one.")
        self._labels = list(labels)
        self._ends = (low, high)
        spacing = (high - low) / (len(labels) - 1)
        step = 10.0 ** round(np.log10((high - low) / 60)) / 2
        mark = round(low + 0.425 * (high - low), 10)
        controls = {"mark": slider("Mark", mark, low, high, step, "One answer on the scale.")}
        for n, (before, label) in enumerate(pairwise(labels), 1):
            border = low + (n - 0.5) * spacing
            controls[f"border_{n}"] = slider(
                f"Border of “{label}”", border, low, high, step, f"Where it crosses “{before}”."
            )
            controls[f"width_{n}"] = slider(
                f"Width into “{label}”", spacing, 0, 2 * spacing, step, "0 is a sharp step."
            )
        controls["shape"] = choice("Sides", ["straight", "smooth"], "Lines, or Zadeh's S-curve.")
        controls["hedge"] = choice(
            "Hedge", ["none", *fuzzy.HEDGES], "A word that sharpens or softens every label."
        )
        super().__init__(controls, ["shape", "hedge"], **state)

    @property
    def variable(self) -> fuzzy.LinguisticVariable:
        """The linguistic variable on show."""
        numbers = range(1, len(self._labels))
        borders = [self._values[f"border_{n}"] for n in numbers]
        widths = [self._values[f"width_{n}"] for n in numbers]
        smooth = self.shape == "smooth"
        sets = fuzzy.partition(
            self._labels, borders, widths, *self._ends, smooth, overlap=True
        ).sets
        if self.hedge != "none":
            sets = {label: fuzzy.hedge(self.hedge, each) for label, each in sets.items()}
        return fuzzy.LinguisticVariable(sets, *self._ends)

    def chart(self) -> alt.LayerChart:
        """Draw the membership functions and the mark.

        Returns
        -------
        LayerChart
            As from `charts.memberships`.
        """
        return charts.memberships(self.variable, self.mark)

    def summary(self) -> Summary:
        """Give the mark's membership of each label.

        Returns
        -------
        Summary
            What stands above the chart.
        """
        memberships = self.variable.memberships(self.mark)
        return Summary([Metric(str(k), m, note="membership") for k, m in memberships.items()])


class WeightTuner(Explorer):
    """A WOWA model's weights and threshold, above its metrics and its ROC curve.

    It shows 70% of the patients. Metrics on them are optimistic for whatever is tuned to them, so
    the rest are kept for `held_out()`.

    Parameters
    ----------
    table : DataFrame or Dataset
        A row for each patient.
    outcomes : column name or list of them, default=()
        For a DataFrame, every column that is known only afterwards, the main outcome first.
    model : WOWAClassifier, optional
        The settings to start from. What it may have learned is not used, since it could have seen
        the held-out patients. Of three classes or more, its `positive` is set against the rest.
        With no `importance`, text that cannot be put in order is left out.
    **state : dict
        Starting values of the controls `threshold` and `orness`.

    Attributes
    ----------
    model : WOWAClassifier
        The fitted model on show.
    evaluation : Evaluation
        Its metrics on the patients that it was tuned on.
    has_learned : bool
        Whether `learn` has been called.

    Examples
    --------
    >>> from toolkit.datasets import make_apnea
    >>> tuner = WeightTuner(make_apnea(), model=WOWAClassifier(positive="apnea"))
    >>> tuner.importance = {"naps": 0}
    >>> "naps" in tuner.model.importance_, tuner.held_out().n_patients
    (False, 46)
    """

    has_learned = False
    _label_width = "210px"

    def __init__(
        self,
        table: pd.DataFrame | Dataset,
        outcomes: Hashable | Sequence[Hashable] = (),
        model: WOWAClassifier | None = None,
        **state: object,
    ) -> None:
        data = as_dataset(table, outcomes)
        if data.label is None:
            raise ValueError('Name the outcome column, as in WeightTuner(table, "diagnosis").')
        self._base = WOWAClassifier() if model is None else clone(model)
        frame = data.frame.copy()
        if data.y.nunique() > 2 and self._base.positive is not None:
            frame[data.label] = exploring.one_against_rest(data.y, self._base.positive)
            self._base.positive = str(self._base.positive)
        self._holdout = Holdout(frame, data.label, data.X.columns.tolist(), data.by)
        self._left_out = exploring.unrankable(data.X) if self._base.importance is None else {}
        if self._left_out:
            self._base.importance = {name: 1 for name in data.X if name not in self._left_out}

        start = self._fit(clone(self._base).set_params(learner=None, calibrate=False))
        self._base.set_params(positive=start.positive_, sensitivity=None)
        self._positive = start.positive_
        self._dictionary = data.dictionary
        self._variables = start.importance_.index.tolist()
        self._learned_curves = start.curves_
        state = self._state_of(start) | {"threshold": start.threshold_} | state
        super().__init__(self._make_controls(), (), **state)
        # The weights go between the metrics and the chart, so that each slider is near a result.
        main, weights, *results, chart = self.children
        self.children = (main, *results, weights, chart)

    def _make_controls(self) -> dict[str, Any]:
        controls = {
            "threshold": percent_slider(
                "Threshold", 0.5, help=f"The risk that counts as “{self._positive}”."
            ),
            "orness": slider("Orness", 0.5, 0, 1, 0.01, "How much the worst answers count."),
        }
        # A layout and a style are widgets too, which the page must be sent, so the rows share them.
        of_sliders = {"layout": Layout(), "style": SliderStyle()}
        of_curves = {"layout": Layout(), "style": DescriptionStyle()}
        for n, name in enumerate(self._variables):
            label = in_words(name, self._dictionary)
            controls[f"importance_{n}"] = slider(label, 0, 0, 1, 0.01, **of_sliders)
            controls[f"curve_{n}"] = choice(f"Curve of {label}", _CURVES, **of_curves)
        return controls

    def _arrange(self, controls: dict[str, Any], folded: Collection[str]) -> list[Any]:
        """Give each variable one row, with its importance beside its curve."""
        threshold, orness_slider, *rows = controls.values()
        for curve in rows[1::2]:
            curve.layout.width = "auto"
            curve.add_class("toolkit-beside")
        button = self._button("Learn from the data", self.learn)
        button.tooltip = "Lets the optimiser set the weights."
        headings = [
            help_line("Importance: how much an answer counts.").add_class("toolkit-first"),
            help_line("Curve: which values to trust."),
        ]
        weights = GridBox([*headings, *rows])
        weights.add_class("toolkit-controls").add_class("toolkit-compact")
        title = f"Weights of {counted(len(self._variables), 'variable')}"
        self._weights = weights
        if len(self._variables) <= _MOST_UNFOLDED:
            fold = Accordion([weights], titles=[title], selected_index=0)
        else:  # the page takes long to make so many sliders, so it waits until they are wanted
            holder = VBox()
            fold = Accordion([holder], titles=[title])
            fold.observe(lambda _: setattr(holder, "children", [weights]), "selected_index")
        return [grid([threshold, orness_slider, button]), fold]

    def close(self) -> None:
        """Free the explorer and its controls. Its results stay readable."""
        if self.comm:  # it has none if its table was refused
            super().close()
            close_whole(self._weights)

    def _fit(self, model: WOWAClassifier) -> WOWAClassifier:
        X, y, _ = self._holdout.parts[0]
        return model.fit(X, y)

    def _state_of(self, model: WOWAClassifier) -> dict[str, Any]:
        """Give the controls' values for a model, and keep what they cannot hold."""
        self._rank_weights = model.weights_
        importance = model.importance_ / model.importance_.max()
        state: dict[str, Any] = {"orness": min(orness(model.weights_), 1)}
        for n, name in enumerate(self._variables):
            state[f"importance_{n}"] = float(importance.get(name, 0))
            if name in importance:
                curve = model.curves_.loc[name]
                self._learned_curves.loc[name] = curve
                letters = [letter for letter, steps in CURVES.items() if np.allclose(steps, curve)]
                state[f"curve_{n}"] = letters[0] if letters else "learned"
        return state

    def _by_variable(self, kind: str) -> dict[Hashable, Any]:
        return {name: self._values[f"{kind}_{n}"] for n, name in enumerate(self._variables)}

    def _set_by_variable(self, kind: str, values: Mapping[Hashable, object]) -> None:
        state = {}
        for name, value in dict(values).items():
            check_choice("variable", name, self._variables)
            state[f"{kind}_{self._variables.index(name)}"] = value
        self.update(**state)

    @property
    def importance(self) -> dict[Hashable, float]:
        """Each variable's importance, from 0 to 1. Set it to change some of them."""
        return self._by_variable("importance")

    @importance.setter
    def importance(self, values: Mapping[Hashable, float]) -> None:
        self._set_by_variable("importance", values)

    @property
    def curves(self) -> dict[Hashable, str]:
        """Each variable's curve, as a letter or "learned". Set it to change some of them."""
        return self._by_variable("curve")

    @curves.setter
    def curves(self, values: Mapping[Hashable, str]) -> None:
        self._set_by_variable("curve", values)

    def _model_on_show(self) -> WOWAClassifier:
        importance = self.importance
        curves = {
            name: self._learned_curves.loc[name].tolist() if curve == "learned" else curve
            for name, curve in self.curves.items()
        }
        n_used = max(sum(weight > 0 for weight in importance.values()), 1)
        weights = self._rank_weights
        if n_used != len(weights) or not np.isclose(orness(weights), self.orness):
            weights = orness_weights(self.orness, n_used)
        model = clone(self._base).set_params(
            importance=importance,
            curves=curves,
            weights=weights,
            threshold=self.threshold,
            learner=None,
            calibrate=False,
        )
        return self._fit(model)

    def learn(self) -> None:
        """Move the controls to what the optimiser finds from the starting weights."""
        model = clone(self._base).set_params(learner="optimiser", calibrate=False)
        self.has_learned = True
        self.update(**self._state_of(self._fit(model)))

    def held_out(self) -> Evaluation:
        """Score the model on the patients that were never shown. Look once, at the end.

        Returns
        -------
        Evaluation
            The metrics on 30% of the patients.
        """
        return evaluate_fitted(self.model, *self._holdout.parts[1])

    def chart(self) -> alt.HConcatChart:
        """Draw the ROC curve with its threshold, beside the largest importances.

        Returns
        -------
        HConcatChart
            The two panels.
        """
        for name, reason in self._left_out.items():
            warn(f"{name!r} is left out. {reason}")
        self.model = self._model_on_show()
        tuned = evaluate_fitted(self.model, *self._holdout.parts[0])
        caution = "It was tuned on these rows, so the metrics are optimistic."
        self.evaluation = replace(tuned, basis=f"{tuned.basis} {caution}")
        return tuned_model(self.model, tuned, self._dictionary)

    def summary(self) -> Summary:
        """Give the metrics and the confusion matrix on the patients that it is tuned on.

        Returns
        -------
        Summary
            What stands above the chart.
        """
        result = self.evaluation
        caption = (
            f"On the {counted(result.n_rows, 'row')} that it is tuned on, with 95% intervals. "
            "These metrics are optimistic, since the weights were tuned on these patients."
        )
        metrics = metrics_of(result.metrics, "auc", "sensitivity", "specificity")
        return Summary(metrics, caption, result.confusion, result.positive)

    def _settings(self) -> dict[str, str]:
        settings = {"Threshold": f"{self.threshold:.0%}", "Orness": f"{self.orness:.2f}"}
        curves = self.curves
        for name, importance in self.importance.items():
            settings[str(name)] = f"{importance:.2f} {curves[name]}"
        return settings

    def __repr__(self) -> str:
        settings = f"orness={self.orness:.2f}, threshold={self.threshold:.2f}"
        return f"WeightTuner({settings})\n{self.message}".strip()
