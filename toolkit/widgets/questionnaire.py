"""A form for one patient, for any fitted model."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import altair as alt
import ipywidgets
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from toolkit import charts
from toolkit.aggregation import WOWAClassifier, WOWARegressor
from toolkit.charts.risk import prediction_bars
from toolkit.charts.theme import Names, in_words
from toolkit.flattening import FlattenedClassifier
from toolkit.regression import AdditiveClassifier, AdditiveRegressor, PointsClassifier
from toolkit.studies import PreparedModel
from toolkit.tables.checks import check_choice, warn
from toolkit.tables.encoding import Column, Encoder
from toolkit.tables.estimators import positive_class_of
from toolkit.tables.explanation import Explanation, answer_text
from toolkit.tables.flags import YES_NO, plain
from toolkit.tables.new_patients import TrainingSummary
from toolkit.tables.wording import counted, is_simulated
from toolkit.widgets.controls import choice
from toolkit.widgets.explorer import Explorer
from toolkit.widgets.summary import Metric, Summary

_BLANK = "(blank)"
_MOST_UNFOLDED = 20
_IMPLAUSIBLE = 10  # times the most extreme training value, which no patient is taken to have
_WOWA = WOWAClassifier | WOWARegressor


@dataclass(frozen=True)
class _Question:
    """One column of the model, as it is asked and checked."""

    column: Column
    wording: str
    options: dict[str, Any]  # by the words on show, and empty if the answer is typed
    usual: tuple[float, float] | None  # the 5th and 95th percentiles in training
    limits: tuple[float, float] | None  # the training range, rounded outward
    codes: tuple[float, ...] = ()  # the numbers that stand for unknown, as they would in a file

    def control(self) -> ipywidgets.Widget:
        if self.options:
            return choice(self.wording, {_BLANK: None} | self.options)
        hints = {"date": "Such as 2024-01-31", "duration": "Such as 3 days"}
        hint = hints.get(self.column.kind, "")
        if self.usual is not None:
            hint = "Usually {:g} to {:g}".format(*self.usual)
        # The answer is read on Enter or on leaving the box, so the 4 of a 46 is never scored.
        return ipywidgets.Text(
            description=self.wording, placeholder=_BLANK, tooltip=hint, continuous_update=False
        )

    def to_control(self, answer: Any) -> Any:
        """Turn an answer from Python into the value of its control."""
        if not self.options:
            return "" if pd.isna(answer) else answer_text(answer)
        if pd.isna(answer):
            return None
        if answer_text(answer) in self.options:  # AA and Aa can be different levels
            return self.options[answer_text(answer)]
        spellings = {plain(words): value for words, value in self.options.items()}
        if spellings.keys() == {"no", "yes"}:
            spellings = {word: spellings["yes" if code else "no"] for word, code in YES_NO.items()}
        value = spellings.get(plain(answer_text(answer)), answer)
        check_choice(f"answer to {self.column.name!r} such as", value, self.options.values())
        return value

    def read(self, entry: Any) -> Any:
        """Turn the value of the control into an answer, or None if it is blank."""
        if self.options:
            return entry
        text = entry.strip()
        if not text:
            return None
        if self.column.kind == "number":  # as in a file, a detection limit counts as its value
            text = text.lstrip("<>≤≥= ") or text
        if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
            raise ValueError(
                f"{self.wording}: the comma in {text!r} could mark thousands or decimals. Write "
                f"{text.replace(',', '')} or {text.replace(',', '.')}."
            )
        try:
            if self.column.kind == "date":
                return pd.to_datetime(text, format="ISO8601")
            if self.column.kind == "duration" and re.search("[a-z:]", text):  # it needs a unit
                return pd.Timedelta(text)
            if self.column.kind == "number" and np.isfinite(float(text.replace(",", "."))):
                return float(text.replace(",", "."))
        except ValueError:
            pass
        raise ValueError(f"{self.wording}: {text!r} is not a {self.column.kind}.")

    def check(self, answer: Any) -> None:
        """Refuse a number that cannot be right, and warn of one that training never had."""
        if not self.options and answer in self.codes:
            warn(f"{self.wording}: {answer:g} is a code for unknown, so it counts as missing.")
            return
        if self.options or self.limits is None or self.limits[0] <= answer <= self.limits[1]:
            return
        lowest, highest = self.limits
        found = (
            f"{self.wording}: {answer:g} is outside the range of the training patients "
            f"(about {lowest:g} to {highest:g})"
        )
        if answer < 0 <= lowest or abs(answer) > _IMPLAUSIBLE * max(abs(lowest), abs(highest)):
            raise ValueError(f"{found}, so it is not scored. Check its unit, or leave it blank.")
        warn(f"{found}. Check the value and its unit, since the prediction may be far off.")


class Questionnaire(Explorer):
    """A form that shows a fitted model's prediction, and its reasons, as it is filled in.

    It asks for the columns that the model uses, and any can be left blank. A number outside the
    training range draws a warning. One that is negative where none was, or ten times the largest,
    is not scored. The form is for teaching and research, and is not a medical device. A saved
    notebook's picture shows the `answers` that are given here, and none that are entered later.

    Parameters
    ----------
    model : estimator
        Any fitted or loaded model that can predict, or a Pipeline or a search that ends in one.
        A study's `PreparedModel` is asked for its prepared columns, and a code for unknown
        counts as missing, as it does in a file.
    answers : Series or dict, default=()
        The answers to start with, such as a row of the table.
    questions : dict, default=None
        The wording to show for each column, such as a Dataset's dictionary.
    table : DataFrame, default=None
        The training table, for another library's model, which does not know its columns' levels
        and ranges. Without it, such a model is asked only for numbers.

    Attributes
    ----------
    answers : dict
        What is filled in. Set it to fill in the whole form.
    explanation : Explanation
        The model's `explain` of the answers. For a model that has none, only its prediction.

    Examples
    --------
    >>> from toolkit import datasets, regression
    >>> data = datasets.make_apnea()  # simulated
    >>> model = regression.AdditiveClassifier(positive="apnea").fit(data.X, data.y)
    >>> form = Questionnaire(model, {"neck": 46, "snoring": "Often"})
    >>> form.answers
    {'neck': 46.0, 'snoring': 'often'}
    >>> form.answers = {"neck": 4600}
    >>> form.message
    'neck: 4600 is outside the range of the training patients ..., so it is not scored. ...'
    """

    _label_width = "245px"
    _draws_one_patient = True

    def __init__(
        self,
        model: BaseEstimator | PreparedModel,
        answers: pd.Series | Mapping[Hashable, object] | tuple[()] = (),
        questions: Names = None,
        *,
        table: pd.DataFrame | None = None,
    ) -> None:
        if not hasattr(model, "predict"):
            raise TypeError(f"A form needs a model that predicts, not a {type(model).__name__}.")
        positive = positive_class_of(model)
        self._prepared = model if isinstance(model, PreparedModel) else None
        if isinstance(model, PreparedModel):  # the form asks for values that need no flattening
            positive = model.positive
            model = model.estimator_
        check_is_fitted(model)
        self.model = model
        self._names = dict(questions or {})
        self._reader = _reader_of(model)
        self._encoder, summary = _columns_of(self._reader, table)
        asked = _questions(self._reader, self._encoder, summary, self._names)
        if self._prepared is not None:
            asked = [_as_in_a_file(question, self._prepared) for question in asked]
        self._questions = {f"question_{number}": each for number, each in enumerate(asked)}
        self._positive = positive
        if self._positive is None and len(getattr(model, "classes_", ())):
            self._positive = model.classes_.tolist()[-1]
        controls = {key: question.control() for key, question in self._questions.items()}
        super().__init__(controls, list(controls)[_MOST_UNFOLDED:])
        self._harmless_states = [self.state]  # the blank form, and the one that the code asks for
        self.answers = answers
        self._harmless_states.append(self.state)

    def _shows_unasked_patient(self) -> bool:
        return self.state not in self._harmless_states

    def _arrange(self, controls: dict[str, Any], folded: Any) -> list[Any]:
        panels = super()._arrange(controls, folded)
        panels[0].add_class("toolkit-compact")
        if folded:
            panels[1].titles = [counted(len(folded), "more question")]
        return panels

    def _redraw(self) -> None:
        super()._redraw()
        # The last prediction must not stay under an error, where it would be read as this one's.
        for part in (self._summary_view, self._view):
            part.layout.display = "none" if self._failed else None

    @property
    def answers(self) -> dict[Hashable, Any]:
        """What is filled in, by column."""
        state = self.state
        read = {each.column.name: each.read(state[key]) for key, each in self._questions.items()}
        return {name: answer for name, answer in read.items() if answer is not None}

    @answers.setter
    def answers(self, answers: Any) -> None:
        answers = dict(answers)
        for name in answers:
            check_choice("variable", name, self._encoder.names)
        state = {
            key: question.to_control(answers.get(question.column.name))
            for key, question in self._questions.items()
        }
        self.update(**state)

    def _known_answers(self) -> dict[Hashable, Any]:
        """Give the answers that are not a code for unknown."""
        codes = {each.column.name: each.codes for each in self._questions.values()}
        return {name: value for name, value in self.answers.items() if value not in codes[name]}

    def _patient(self) -> pd.DataFrame | np.ndarray:
        """Check the answers, and make them a table of one row, in which a blank is missing."""
        answers = self.answers
        for question in self._questions.values():
            if question.column.name in answers:
                question.check(answers[question.column.name])
        known = self._known_answers()
        row = {name: known.get(name, np.nan) for name in self._encoder.names}
        if isinstance(self._reader, FlattenedClassifier):  # the form is a patient's only visit
            row[self._reader.by] = "this patient"
            if self._reader.time is not None:
                row[self._reader.time] = 0
        if not self._encoder.named:
            return np.array([list(row.values())], dtype=object)
        return pd.DataFrame([list(row.values())], columns=pd.Index(row, tupleize_cols=False))

    @property
    def explanation(self) -> Explanation:
        """The model's account of its prediction for the answers."""
        patient = self._patient()
        if hasattr(self.model, "explain"):
            return self.model.explain(patient)
        prediction = np.asarray(self.model.predict(patient)).tolist()[0]
        text = f"{prediction:.4g}" if isinstance(prediction, float) else str(prediction)
        table = pd.DataFrame({"answer": pd.Series(self.answers, dtype=object)})
        return Explanation.of([f"Prediction: {text}"], prediction, table)

    def chart(self) -> alt.TopLevelMixin:
        """Draw the prediction for the present answers, with each answer's part where it is known.

        Returns
        -------
        Altair chart
            The chart on show.
        """
        patient = self._patient()
        if isinstance(self.model, _WOWA):
            return charts.answer_shares(self.model, patient, self._names)
        if not self._known_answers():
            return prediction_bars(["No answers, so no prediction."], pd.Series(dtype=float), None)
        if isinstance(self.model, AdditiveClassifier | AdditiveRegressor | PointsClassifier):
            return charts.contributions(self.model, patient, self._names)
        lines = self.explanation.splitlines()
        return prediction_bars(lines, self._probabilities(patient), self.positive)

    def _probabilities(self, patient: Any) -> pd.Series:
        if not (hasattr(self.model, "predict_proba") and hasattr(self.model, "classes_")):
            return pd.Series(dtype=float)
        return pd.Series(self.model.predict_proba(patient)[0], self.model.classes_)

    def summary(self) -> Summary:
        """Give the risk or the predicted number, and how much of the form it rests on.

        Returns
        -------
        Summary
            The same metrics in every state. With no answers, the prediction is a dash.
        """
        n_answered = len(self._known_answers())
        n_questions = len(self._questions)
        metrics = [
            *self._prediction_metrics(is_answered=n_answered > 0),
            Metric("Answered", n_answered, layout="d", note=f"of {n_questions}"),
        ]
        sentences = ["A blank counts as a missing value, so a part-filled form is less certain."]
        if self._prepared is not None and self._prepared.caution:
            sentences.insert(0, self._prepared.caution)
        if any(q.column.kind == "number" and q.limits is None for q in self._questions.values()):
            sentences.append("Numbers with no usual range beside them are not checked.")
        if not isinstance(self.model, _WOWA):  # its chart says so
            if is_simulated(self._reader):
                sentences.append("The model learned from simulated patients.")
            sentences.append("For teaching and research. This is not a medical device.")
        return Summary(metrics, " ".join(sentences))

    def _prediction_metrics(self, is_answered: bool) -> list[Metric]:
        model = self.model
        patient = self._patient()
        if is_regressor(model):
            number = np.ravel(model.predict(patient))[0] if is_answered else np.nan
            return [Metric("Prediction", number, layout=".4g")]
        if self.positive is None or not hasattr(model, "predict_proba"):
            return []
        risk = self._probabilities(patient).to_dict()[self.positive] if is_answered else np.nan
        metrics = [Metric(f"Risk of {self.positive}", risk, layout=".0%")]
        if isinstance(model, PointsClassifier) and len(model.classes_) == 2:
            total = model.points(patient).item() if is_answered else np.nan
            metrics.append(Metric("Points", total, layout=".0f"))
        return metrics

    def __repr__(self) -> str:
        return f"Questionnaire({counted(len(self._questions), 'question')})\n{self.message}".strip()


def _as_in_a_file(question: _Question, model: PreparedModel) -> _Question:
    """Give a question its column's codes for unknown, and keep its hint within the true range."""
    preparation = model.preparation
    name = question.column.name
    source = preparation.sources[name]
    is_on_its_scale = name == source or not str(name).endswith(("_std", "_count", "_slope"))
    if question.options or question.column.kind != "number" or not is_on_its_scale:
        return question
    usual = question.usual
    if usual is not None and source in preparation.ranges and name == source:
        low, high = preparation.ranges[source]
        usual = max(usual[0], low), min(usual[1], high)
    codes = (*preparation.codes.get(source, ()), *preparation.new_codes(source))
    return replace(question, usual=usual, codes=codes)


def _reader_of(model: Any) -> Any:
    """Find the estimator that reads the patients' table: the model, or one that it wraps."""
    if isinstance(model, Pipeline):
        return _reader_of(model.steps[0][1])
    wrapped = getattr(model, "best_estimator_", getattr(model, "estimator_", None))
    if wrapped is None or hasattr(model, "encoder_"):
        return model
    reader = _reader_of(wrapped)
    return reader if hasattr(reader, "n_features_in_") else model  # an ensemble's is not fitted


def _columns_of(reader: Any, table: pd.DataFrame | None) -> tuple[Encoder, TrainingSummary | None]:
    """Find the training columns, and what was usual in them."""
    if hasattr(reader, "encoder_"):
        return reader.encoder_, getattr(reader, "training_summary_", None)
    is_named = hasattr(reader, "feature_names_in_")
    if table is not None:
        encoder, values = Encoder.learn(table[reader.feature_names_in_] if is_named else table)
        return Encoder(encoder.columns, is_named), TrainingSummary.learn(encoder, values)
    if not hasattr(reader, "n_features_in_"):
        raise ValueError("This model does not know its columns. Pass the training table as table=.")
    names = reader.feature_names_in_ if is_named else range(reader.n_features_in_)
    return Encoder(tuple(Column(name, "number") for name in names), is_named), None


def _questions(
    reader: Any, encoder: Encoder, summary: TrainingSummary | None, names: Names
) -> list[_Question]:
    """Make a question for each column that the model uses."""
    used = getattr(reader, "used_columns_", encoder.names)
    # WOWA accepts a whole scale of answers, even if training had only some of them.
    scales = {each.column.name: each.levels for each in getattr(reader, "readings_", ())}
    summarised = [] if summary is None else summary.position.tolist()
    questions = []
    for position, column in enumerate(encoder.columns):
        if column.name not in used or column.kind == "empty":
            continue
        options = {answer_text(level): level for level in scales.get(column.name, column.levels)}
        usual = None
        limits = None
        if summary is not None and position in summarised:
            index = summarised.index(position)
            usual = summary.low[index], summary.high[index]
            limits = summary.minimum[index], summary.largest[index]
            if summary.whole[index] and limits == (0, 1):
                options = {"no": 0.0, "yes": 1.0}
        questions.append(_Question(column, in_words(column.name, names), options, usual, limits))
    return questions
