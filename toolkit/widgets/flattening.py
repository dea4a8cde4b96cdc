"""Controls for the mammography study."""

from collections.abc import Hashable
from html import escape

import altair as alt
import pandas as pd
from ipywidgets import HTML

from toolkit import charts
from toolkit.charts.theme import in_words
from toolkit.datasets import Dataset
from toolkit.flattening import METHODS, Flattening
from toolkit.flattening.flatten import split_table
from toolkit.studies import FlatteningStudy
from toolkit.studies.flattenings import CLASSIFIERS, MEASURES
from toolkit.tables.encoding import kind_of
from toolkit.tables.explanation import answer_text
from toolkit.tables.wording import counted
from toolkit.widgets.controls import choice, columns
from toolkit.widgets.display import as_html
from toolkit.widgets.explorer import Explorer


class FlatteningExplorer(Explorer):
    """One patient's rows, and the flattened row that stands for them.

    The flattened row is written out below the chart. It is not in the saved picture, which shows
    the rows only of a `patient` who is named here.

    Parameters
    ----------
    table : DataFrame or Dataset
        Several rows for each patient. A Dataset knows its own `by` and `label`.
    by : column name, default="patient"
        The patient id.
    label : column name or None, default="diagnosis"
        The outcome.
    time : column name, optional
        What orders a patient's rows, as for `flatten`.
    mixed_labels : class label or str, optional
        What to do if a patient's rows have different outcomes, as for `flatten`.
    **state : dict
        Starting values of the controls `patient`, `method`, `column` (for "lowest" and "highest"),
        and the axes `x` and `y`.

    Examples
    --------
    >>> from toolkit.datasets import make_microcalcifications
    >>> explorer = FlatteningExplorer(make_microcalcifications(), patient="P007")
    >>> explorer.update(method="lowest", column="area")
    >>> explorer.flat.shape
    (216, 21)
    """

    _draws_one_patient = True

    def __init__(
        self,
        table: pd.DataFrame | Dataset,
        by: Hashable = "patient",
        label: Hashable = "diagnosis",
        *,
        time: Hashable = None,
        mixed_labels: Hashable = None,
        **state: object,
    ) -> None:
        self._names = {}
        if isinstance(table, Dataset):
            self._names = table.dictionary
            by = table.by
            label = table.label
            table = table.frame
        self._features, self._patients, self._labels = split_table(
            table, by, label, time, mixed_labels
        )
        numbers = [name for name, values in self._features.items() if kind_of(values) == "number"]
        if not numbers:
            raise ValueError("The table has no numeric column to draw a patient's rows on.")
        self._flattened: tuple[Flattening, pd.DataFrame] | None = None
        self._given_patient = state.get("patient")
        self._row_view = HTML()
        options = columns(numbers, self._names)
        controls = {
            "patient": choice(
                str(by).capitalize(), self._patients.ids.tolist(), "Whose rows are drawn."
            ),
            "method": choice("Flattening method", METHODS, "How several rows become one."),
            "column": choice("Lowest or highest in", options, "Only for those two methods."),
            "x": choice("Horizontal axis", options, "Any numeric column."),
            "y": choice("Vertical axis", options, "Any numeric column."),
        }
        super().__init__(controls, ["x", "y"], **{"method": "mean", "y": numbers[:2][-1], **state})
        self.children = (*self.children, self._row_view)

    @property
    def flat(self) -> pd.DataFrame:
        """Every patient's features, flattened as the controls say."""
        flattening = Flattening(self.method, self.column)
        if self._flattened is None or self._flattened[0] != flattening:
            self._flattened = flattening, flattening.apply(self._features, self._patients)
        return self._flattened[1].copy(deep=False)

    def chart(self) -> alt.LayerChart:
        """Draw the patient's rows and the flattened row.

        Returns
        -------
        LayerChart
            As from `charts.patient_rows`.
        """
        self._controls["column"].disabled = self.method not in ("lowest", "highest")
        self._row_view.value = ""
        index = self._patients.ids.get_loc(self.patient)
        rows = self._features[self._patients.codes == index]
        flat = self.flat.loc[[self.patient]]
        self._row_view.value = self._row_html(flat)
        outcome = "" if self._labels is None else f", {self._labels.iloc[index]}"
        return charts.patient_rows(
            rows,
            flat,
            self.x,
            self.y,
            title=f"{self.patient}{outcome}: {Flattening(self.method, self.column).name}",
            note=f"{counted(len(rows), 'row')}, on two of {counted(rows.shape[1], 'attribute')}.",
            names=self._names,
        )

    def _shows_unasked_patient(self) -> bool:
        return bool(self.patient != self._given_patient)

    def _row_html(self, flat: pd.DataFrame) -> str:
        if self.method == "all":
            return as_html("<p>Nothing is flattened: every row stands for itself.</p>")
        entries = []
        for name, values in flat.items():
            value = values.iloc[0]
            text = f"{value:.4g}" if isinstance(value, float) else answer_text(value)
            text = "missing" if pd.isna(value) else text
            label = in_words(name, self._names)
            entries.append(f"<div><span>{escape(label)}</span><b>{escape(text)}</b></div>")
        return as_html(
            f'<b>The flattened row</b><div class="toolkit-values">{"".join(entries)}</div>'
        )


class StudyExplorer(Explorer):
    """A complexity measure against the error, for each flattening of a study.

    Parameters
    ----------
    study : FlatteningStudy
        As returned by `studies.compare_flattenings`.
    published : DataFrame, optional
        `datasets.published_flattenings()`, to draw beside the study.
    **state : dict
        Starting values of the controls `measure`, `classifier` and `attributes`.

    Examples
    --------
    >>> from toolkit import datasets, studies
    >>> study = studies.compare_flattenings(datasets.make_microcalcifications(30).frame)
    >>> StudyExplorer(study, classifier="C4.5")
    StudyExplorer(measure='boundary', classifier='C4.5', attributes='all')
    """

    def __init__(
        self, study: FlatteningStudy, published: pd.DataFrame | None = None, **state: object
    ) -> None:
        self._table = study.table
        self._published = published
        controls = {
            "measure": choice("Complexity measure", MEASURES, "On the horizontal axis."),
            "classifier": choice(
                "Classifier", [*CLASSIFIERS, "all three"], "Its error is on the vertical axis."
            ),
            "attributes": choice(
                "Attributes", study.table["attributes"].unique(), "All columns, or the reduced set."
            ),
        }
        super().__init__(controls, (), **state)

    def chart(self) -> alt.FacetChart:
        """Draw the measure against the error.

        Returns
        -------
        FacetChart
            As from `charts.measure_against_error`.
        """
        classifier = self.classifier if self.classifier in CLASSIFIERS else None
        return charts.measure_against_error(
            self._table, self.measure, classifier, self.attributes, published=self._published
        )
