"""Explorers of membership functions and of WOWA weights."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from ipywidgets import FloatSlider
from sklearn.base import clone

from toolkit import charts, fuzzy
from toolkit.aggregation import CURVES, WOWAClassifier, orness, orness_weights
from toolkit.aggregation.learning import Reading
from toolkit.charts.theme import in_words
from toolkit.datasets import Dataset
from toolkit.evaluation import Evaluation, evaluate_fitted
from toolkit.studies.preparing import as_dataset
from toolkit.studies.validation import Holdout
from toolkit.tables.checks import DataWarning, check_choice
from toolkit.tables.encoding import Column
from toolkit.tables.flags import ANSWERS
from toolkit.tables.wording import simulated_note
from toolkit.widgets.controls import choice
from toolkit.widgets.explorer import Explorer


class MembershipEditor(Explorer):
    """Move the borders between labels, soften them, and read off a mark.

    The controls are `mark`, `shape`, `hedge`, and `border_1`, `width_1` and so on. `variable` is
    the `LinguisticVariable` on show. A width is narrowed if the next border leaves it no room.

    Examples
    --------
    >>> editor = MembershipEditor(["normal", "fever"], 34, 42, border_1=38, width_1=2)
    >>> editor.variable.memberships(38.5).tolist()
    [0.25, 0.75]
    """

    _label_width = "125px"

    def __init__(
        self, labels: Sequence[str] = ANSWERS, low: float = 1, high: float = 5, **state: Any
    ) -> None:
        if len(labels) < 2 or not -np.inf < low < high < np.inf:
            raise ValueError("Give two labels or more, and a low end under the high one.")
        self._line, apart = (list(labels), low, high), (high - low) / (len(labels) - 1)
        step = 10.0 ** round(np.log10((high - low) / 60))
        span = {"min": low, "max": high, "step": step}
        controls = {
            "mark": FloatSlider(low + 0.425 * (high - low), description="Mark", **span),
            "shape": choice("Sides", ["straight", "smooth"]),
        }
        for n, label in enumerate(labels[1:], 1):
            controls[f"border_{n}"] = FloatSlider(
                low + (n - 0.5) * apart, description=f"“{label}” from", **span
            )
            controls[f"width_{n}"] = FloatSlider(
                apart, max=2 * apart, step=step, description="over a width of"
            )
        controls["hedge"] = choice("Hedge on each label", ["none", *fuzzy.HEDGES])
        super().__init__(controls, **state)

    @property
    def variable(self) -> fuzzy.LinguisticVariable:
        (labels, low, high), state = self._line, self.state
        borders, widths = (
            np.array([state[f"{part}_{n}"] for n in range(1, len(labels))])
            for part in ("border", "width")
        )
        room = (2 * np.diff(borders) / (widths[:-1] + widths[1:]).clip(1e-300)).clip(0, 1)
        widths = widths * np.minimum(np.r_[1, room], np.r_[room, 1])
        sets = fuzzy.partition(
            labels, borders.tolist(), widths, low, high, self.shape == "smooth"
        ).sets
        if self.hedge != "none":
            sets = {label: fuzzy.hedge(self.hedge, each) for label, each in sets.items()}
        return fuzzy.LinguisticVariable(sets, low, high)

    def chart(self) -> Any:
        return charts.memberships(self.variable, self.mark)


_TRUSTS = {
    "E": "all alike",
    "L": "low values",
    "H": "high values",
    "O": "both ends",
    "M": "the middle",
}


def _unreadable(X: pd.DataFrame) -> dict[Any, str]:
    """The columns that WOWA would refuse, such as "never" to "always" with a stray, and why."""
    reasons = {}
    for name, cells in X.items():
        try:
            Reading.learn(Column.learn(cells)[0]).numbers(cells)
        except ValueError as error:
            reasons[name] = str(error)
    return reasons


class WeightTuner(Explorer):
    """Importances, curves, `orness` and `threshold`, above the ROC curve and the decisions.

    It shows 70% of the patients. Figures on them flatter whatever is tuned to them, so the rest are
    kept for `held_out()`. The button, or `learn()`, runs the optimiser from the starting weights.

    Parameters
    ----------
    table, outcomes : as for `CohortExplorer`
    model : a `WOWAClassifier` whose settings to start from. What it may have learned is not used,
        since it could have seen the held-out patients. Of three classes or more, its `positive`
        is set against the rest. With no `importance`, text that it cannot rank is left out.

    Attributes
    ----------
    model, evaluation : the fitted model on show, and its figures on the patients it was tuned on
    importance, curves : by variable. Set either to change some. A curve is a letter or "learned".

    Examples
    --------
    >>> from toolkit.datasets import make_apnea
    >>> tuner = WeightTuner(make_apnea(), model=WOWAClassifier(positive="apnea"))
    >>> tuner.importance = {"naps": 0}
    >>> "naps" in tuner.model.importance_, tuner.held_out().n_patients
    (False, 46)
    """

    has_learned, _label_width = False, "220px"

    def __init__(
        self,
        table: pd.DataFrame | Dataset,
        outcomes: Any = (),
        model: WOWAClassifier | None = None,
        **state: Any,
    ) -> None:
        data = as_dataset(table, outcomes)
        if data.label is None:
            raise ValueError('Name the outcome column, as in WeightTuner(table, "diagnosis").')
        self._base = WOWAClassifier() if model is None else clone(model)
        frame, y, positive = data.frame.copy(), data.y, self._base.positive
        if y.nunique() > 2 and positive is not None:
            check_choice("class", positive, y.dropna().unique().tolist())
            frame[data.label] = (y == positive).map({True: str(positive), False: "any other"})
            frame[data.label] = frame[data.label].where(y.notna())
            self._base.positive = str(positive)
        self._holdout = Holdout(frame, data.label, data.X.columns.tolist(), data.by)
        self._left_out = _unreadable(data.X) if self._base.importance is None else {}
        if self._left_out:
            self._base.importance = {name: 1 for name in data.X if name not in self._left_out}
        start = self._fit(clone(self._base).set_params(learner=None, calibrate=False))
        self._base.set_params(positive=start.positive_, sensitivity=None)
        self._names, self._learned = start.importance_.index.tolist(), start.curves_
        share = {"min": 0, "max": 1, "step": 0.01}
        controls = {
            "threshold": FloatSlider(
                description="Threshold (chance)", readout_format=".0%", **share
            ),
            "orness": FloatSlider(description="Orness", **share),
        }
        options = {f"{letter}: {words}": letter for letter, words in _TRUSTS.items()}
        for n, name in enumerate(self._names):
            controls[f"importance_{n}"] = FloatSlider(
                description=in_words(name, data.dictionary), **share
            )
            controls[f"curve_{n}"] = choice("which trusts", options | {"as learned": "learned"})
        super().__init__(
            controls, **self._state_of(start) | {"threshold": start.threshold_} | state
        )
        for control in list(controls.values())[1::2]:  # the right-hand column's labels are short
            control.style.description_width = "85px"
        button = self._button("Learn from the data", self.learn)
        bar, *rest = self.children
        bar.layout.max_height, bar.layout.overflow = "300px", "hidden auto"
        bar.layout.grid_template_columns = "3fr 2fr"
        self.children = (bar, button, *rest)

    def _fit(self, model: WOWAClassifier) -> WOWAClassifier:
        return model.fit(*self._holdout.parts[0][:2])

    def _state_of(self, model: WOWAClassifier) -> dict[str, Any]:
        self._ranks, importance = model.weights_, model.importance_ / model.importance_.max()
        state: dict[str, Any] = {"orness": min(orness(model.weights_), 1)}
        for n, name in enumerate(self._names):
            state[f"importance_{n}"] = float(importance.get(name, 0))
            if name in importance:
                self._learned.loc[name] = curve = model.curves_.loc[name]
                letters = [letter for letter, own in CURVES.items() if np.allclose(own, curve)]
                state[f"curve_{n}"] = [*letters, "learned"][0]
        return state

    def _by_name(self, kind: str) -> dict[Any, Any]:
        return {name: self._values[f"{kind}_{n}"] for n, name in enumerate(self._names)}

    def _set_each(self, kind: str, values: Any) -> None:
        for name in dict(values):
            check_choice("variable", name, self._names)
        self.update(**{f"{kind}_{self._names.index(n)}": v for n, v in dict(values).items()})

    importance = property(
        lambda self: self._by_name("importance"), lambda self, v: self._set_each("importance", v)
    )
    curves = property(
        lambda self: self._by_name("curve"), lambda self, v: self._set_each("curve", v)
    )

    def _on_show(self) -> WOWAClassifier:
        importance, curves = self.importance, self.curves
        size = max(sum(p > 0 for p in importance.values()), 1)
        untouched = size == len(self._ranks) and np.isclose(orness(self._ranks), self.orness)
        model = clone(self._base).set_params(
            importance=importance,
            curves={
                n: self._learned.loc[n].tolist() if c == "learned" else c for n, c in curves.items()
            },
            weights=self._ranks if untouched else orness_weights(self.orness, size),
            threshold=self.threshold,
            learner=None,
            calibrate=False,
        )
        return self._fit(model)

    def learn(self) -> None:
        """Move the controls to what the optimiser finds."""
        model = clone(self._base).set_params(learner="optimiser", calibrate=False)
        self.has_learned = True
        self.update(**self._state_of(self._fit(model)))

    def held_out(self) -> Evaluation:
        """The model's figures on the patients that were never shown. Look once, at the end."""
        return evaluate_fitted(self.model, *self._holdout.parts[1])

    def chart(self) -> Any:
        for name, reason in self._left_out.items():
            warnings.warn(f"{name!r} is left out. {reason}", DataWarning, stacklevel=1)
        self.model = self._on_show()
        tuned = evaluate_fitted(self.model, *self._holdout.parts[0])
        warning = "It was tuned on these rows, so the figures flatter it."
        self.evaluation = replace(tuned, basis=f"{tuned.basis} {warning}")
        title = f"On the {tuned.n_rows:,} rows that it is tuned on"
        note = f"{simulated_note(tuned.predictions)}These figures flatter it: see .held_out()."
        return charts.decisions(tuned, title, note)

    def __repr__(self) -> str:
        settings = f"orness={self.orness:.2f}, threshold={self.threshold:.2f}"
        return f"WeightTuner({settings})\n{self.message}".strip()
