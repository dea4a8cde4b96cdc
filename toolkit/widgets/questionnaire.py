"""A form for one patient."""

from collections.abc import Hashable, Mapping
from typing import Any

import altair as alt
import pandas as pd
from ipywidgets import Text
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from toolkit import charts
from toolkit.tables.checks import check_choice
from toolkit.tables.explanation import Explanation, answer_text
from toolkit.tables.flags import plain
from toolkit.tables.types import RowLike
from toolkit.widgets.controls import choice
from toolkit.widgets.explorer import Explorer


class Questionnaire(Explorer):
    """The score, the decision and each answer's share, as the form is filled in.

    Any question can be left blank. It is for teaching and research, and is not a medical device.
    A saved notebook's picture shows the answers that the form last had.

    Parameters
    ----------
    model : WOWAClassifier or WOWARegressor
        A fitted model.
    answers : Series or dict, default=()
        The answers to start with, such as a row of the table.
    questions : dict, optional
        The wording to show for each variable.

    Examples
    --------
    >>> from toolkit import aggregation, datasets
    >>> data = datasets.make_apnea()
    >>> model = aggregation.WOWAClassifier(positive="apnea").fit(data.X, data.y)
    >>> Questionnaire(model, {"neck": 46, "snoring": "Often"}).answers
    {'neck': 46.0, 'snoring': 'often'}
    """

    _label_width = "245px"

    def __init__(
        self,
        model: BaseEstimator,
        answers: RowLike = (),
        questions: Mapping[Hashable, str] | None = None,
    ) -> None:
        check_is_fitted(model)
        self.model, self._questions, controls = model, dict(questions or {}), {}
        self._readings = {f"question_{n}": reading for n, reading in enumerate(model.readings_)}
        for key, reading in self._readings.items():
            wording = str(self._questions.get(reading.column.name, reading.column.name))
            options = {"(blank)": None} | {answer_text(level): level for level in reading.levels}
            controls[key] = (
                choice(wording, options)
                if reading.levels
                else Text(description=wording, placeholder="(blank)")
            )
        super().__init__(controls)
        self.answers = answers

    @property
    def answers(self) -> dict[Any, Any]:
        answers = {}
        for key, value in self.state.items():
            column = self._readings[key].column
            if not column.levels and (value := value.strip() or None):
                convert = {"date": pd.Timestamp, "duration": pd.Timedelta}.get(column.kind, float)
                try:
                    value = convert(value.replace(",", "."))
                except ValueError:
                    wording = self._controls[key].description
                    raise ValueError(f"{wording}: {value!r} is not a {column.kind}.") from None
            answers[column.name] = value
        return {name: value for name, value in answers.items() if value is not None}

    @answers.setter
    def answers(self, answers: Any) -> None:
        state, answers = {}, dict(answers)
        for name in answers:
            check_choice("variable", name, [column.name for column in self.model.encoder_.columns])
        for key, reading in self._readings.items():
            given = answers.get(reading.column.name)
            if pd.isna(given) or not reading.levels:
                state[key] = (
                    None if reading.levels else "" if pd.isna(given) else answer_text(given)
                )
            else:
                levels = {plain(answer_text(level)): level for level in reading.levels}
                state[key] = levels.get(plain(answer_text(given)), given)
                check_choice(
                    f"answer to {reading.column.name!r} such as", state[key], reading.levels
                )
        self.update(**state)

    @property
    def explanation(self) -> Explanation:
        return self.model.explain(self.answers)

    def chart(self) -> alt.VConcatChart:
        """Draw the score and each answer's part of it.

        Returns
        -------
        VConcatChart
            As from `charts.answer_shares`.
        """
        return charts.answer_shares(self.model, self.answers, self._questions)

    def __repr__(self) -> str:
        return f"Questionnaire({len(self._readings)} questions)\n{self.message}".strip()
