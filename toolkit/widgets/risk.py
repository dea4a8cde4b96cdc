"""An explorer of the readable risk models."""

from collections.abc import Hashable, Sequence
from typing import Any

import altair as alt
import ipywidgets
import pandas as pd

from toolkit import charts
from toolkit.charts.risk import calibration_panels
from toolkit.datasets import Dataset
from toolkit.evaluation import Evaluation
from toolkit.evaluation.calibration import calibration_by_tenths
from toolkit.regression import AdditiveClassifier, PointsClassifier
from toolkit.regression._curves import SharedFits
from toolkit.studies.roles import as_dataset
from toolkit.studies.validation import Holdout
from toolkit.tables.wording import counted, is_simulated
from toolkit.widgets.controls import choice, columns, slider
from toolkit.widgets.explorer import Explorer
from toolkit.widgets.summary import Metric, Summary
from toolkit.widgets.trees import roles_note

_VIEWS = {
    "Points card": "card",
    "Curves": "curves",
    "Calibration": "calibration",
    "All three": "all",
}


class RiskExplorer(Explorer):
    """An additive model and a points score, fitted to 70% of the patients and tested on the rest.

    Parameters
    ----------
    table : Dataset or DataFrame
        The patients.
    outcomes : str or list of str, default=()
        For a DataFrame, every column that is known only afterwards, with the outcome to predict
        first. A Dataset knows its own.
    groups : column name or False, default=None
        The column of patient ids, which by default is found. False states that every row is a
        different patient.
    positive : label, default=None
        The class whose risk is modelled. By default it is 1, True or yes, or else the rarest.
    **state : dict
        Starting values of the controls: `variables` (those on offer to the models), `n_variables`
        (how many of the best to keep, 12 at first), `n_items` (on the card) and `show` ("card",
        "curves", "calibration" or "all").

    Attributes
    ----------
    additive : AdditiveClassifier
        The model whose curves are on show.
    points : PointsClassifier
        The score whose card is on show. It chooses among the additive model's variables.
    evaluations : dict
        The `Evaluation` of each on the held-out patients, under "additive" and "points".

    Examples
    --------
    >>> from toolkit import datasets
    >>> explorer = RiskExplorer(datasets.make_icu(), variables=["age", "gcs", "shock"])  # simulated
    >>> explorer.n_items = 2
    >>> explorer.points.card_["item"].tolist()
    ['gcs < 10', 'shock is yes']
    """

    def __init__(
        self,
        table: pd.DataFrame | Dataset,
        outcomes: Hashable | Sequence[Hashable] = (),
        groups: Hashable = None,
        *,
        positive: Hashable = None,
        **state: object,
    ) -> None:
        data = as_dataset(table, outcomes, groups)
        if data.label is None:
            raise ValueError('Name the outcome column, as in RiskExplorer(table, "died").')
        names = data.X.columns.tolist()
        self._holdout = Holdout(data.frame, data.label, names, data.by, positive)
        if self._holdout.numeric:
            raise ValueError(
                f"The outcome {data.label!r} is a measurement, and a risk needs classes. Cut it "
                "into classes, or use regression.AdditiveRegressor with charts.effect_curves."
            )
        self._positive = self._holdout.positive
        self._names = data.dictionary
        self._roles = roles_note(data)
        self._fits = SharedFits()
        self._additive_settings: object = None
        self._points_settings: object = None
        self.evaluations: dict[str, Evaluation] = {}
        self._calibrations: dict[str, tuple[pd.DataFrame, pd.DataFrame]] = {}
        controls = {
            "n_items": slider(
                "Items on the card",
                10,
                1,
                20,
                help="Each is a yes/no question worth 1 to 5 points.",
            ),
            "n_variables": slider(
                "Most variables",
                min(len(names), 12),
                1,
                len(names),
                help="Keeps the best few of the variables chosen below.",
            ),
            "variables": ipywidgets.SelectMultiple(
                options=list(columns(names, self._names).items()),
                value=names,
                rows=min(len(names), 6),
                description="Variables",
                tooltip="Hold Ctrl, or ⌘ on a Mac, and click to add or remove one.",
            ),
            "show": choice("Show", _VIEWS, "The metrics always cover both models."),
        }
        super().__init__(controls, (), **state)

    def _fit(self) -> None:
        """Fit again whichever model the controls have changed."""
        settings = self.variables, min(self.n_variables, len(self.variables))
        if settings != self._additive_settings:
            additive = AdditiveClassifier(n_variables=self.n_variables, positive=self.positive)
            self._test("additive", additive, self.variables)
            self.additive = additive
            self._additive_settings = settings
        variables = self.additive.used_columns_ or self.variables
        if (variables, self.n_items) != self._points_settings:
            points = PointsClassifier(self.n_items, positive=self.positive)
            self._test("points", points, variables)
            self.points = points
            self._points_settings = variables, self.n_items

    def _test(
        self, name: str, model: AdditiveClassifier | PointsClassifier, variables: Sequence[Hashable]
    ) -> None:
        _, self.evaluations[name] = self._holdout.try_out(model, variables)
        self._calibrations[name] = calibration_by_tenths(self.evaluations[name])

    def chart(self) -> alt.TopLevelMixin:
        """Draw the card, the curves or the calibration for the present controls.

        Returns
        -------
        Altair chart
            The chart on show.
        """
        with self._fits.in_use():  # a slider then only chooses again among variables or items
            self._fit()
        parts: list[Any] = []
        if self.show in ("card", "all"):
            parts.append(charts.points_card(self.points, self._names))
        if self.show in ("curves", "all"):
            parts.append(charts.effect_curves(self.additive, self._names))
        if self.show in ("calibration", "all"):
            _, additive = self._calibrations["additive"]
            _, points = self._calibrations["points"]
            parts.append(calibration_panels({"Additive model": additive, "Points score": points}))
        if len(parts) == 1:
            return parts[0]
        return alt.vconcat(*parts, spacing=30, title="Two readable risk models")

    def summary(self) -> Summary:
        """Give both models' AUC and calibration slope on the held-out patients.

        Returns
        -------
        Summary
            Four metrics, with their 95% intervals.
        """
        metrics = []
        for name, label in [("additive", "Curves"), ("points", "Card")]:
            calibration, _ = self._calibrations[name]
            metrics.append(Metric(f"{label}: AUC", *self.evaluations[name].metrics.loc["auc"]))
            metrics.append(Metric(f"{label}: calibration slope", *calibration.loc["slope"]))
        simulated = is_simulated(self.additive)
        n_tested = self.evaluations["additive"].n_patients
        caption = (
            f"Fitted to {counted(self._holdout.train.sum(), 'row')}, and tested on "
            f"{counted(n_tested, 'held-out patient', simulated=simulated)}. "
            "The slope should be 1. "
            "If you choose settings by these metrics, they will be optimistic. "
        )
        if self._holdout.n_left_out:
            caption += (
                f"Left out for having no outcome: {counted(self._holdout.n_left_out, 'row')}. "
            )
        return Summary(metrics, (caption + self._roles).strip())
