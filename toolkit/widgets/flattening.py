"""Controls for the mammography study."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from toolkit import charts
from toolkit.datasets import Dataset
from toolkit.flattening import METHODS, Flattening
from toolkit.flattening.flatten import split_table
from toolkit.studies import FlatteningStudy
from toolkit.studies.flattenings import CLASSIFIERS, MEASURES
from toolkit.tables.encoding import kind_of
from toolkit.widgets.controls import choice, columns
from toolkit.widgets.explorer import Explorer


class FlatteningExplorer(Explorer):
    """One patient's rows, and the row that stands for them.

    The controls are `patient`, `method`, `column` (for "lowest" and "highest"), and the axes `x`
    and `y`. The table is a DataFrame, or a Dataset, which knows its own `by` and `label`.

    Examples
    --------
    >>> from toolkit.datasets import make_microcalcifications
    >>> explorer = FlatteningExplorer(make_microcalcifications(), patient="P007")
    >>> explorer.update(method="lowest", column="area")
    >>> explorer.flat.shape
    (216, 21)
    """

    def __init__(
        self,
        table: pd.DataFrame | Dataset,
        by: Hashable = "patient",
        label: Hashable = "diagnosis",
        *,
        time: Hashable = None,
        mixed_labels: Any = None,
        **state: Any,
    ) -> None:
        self._names = {}
        if isinstance(table, Dataset):
            table, by, label, self._names = table.frame, table.by, table.label, table.dictionary
        self._features, self._patients, self._labels = split_table(
            table, by, label, time, mixed_labels
        )
        numbers = [name for name, cells in self._features.items() if kind_of(cells) == "number"]
        if not numbers:
            raise ValueError("The table has no numeric column to draw a patient's rows on.")
        self._flattened: tuple[Flattening, pd.DataFrame] | None = None
        options = columns(numbers, self._names)
        controls = {
            "patient": choice(str(by).capitalize(), self._patients.ids.tolist()),
            "method": choice("Method", METHODS),
            "column": choice("Extreme of", options),
            "x": choice("Across", options),
            "y": choice("Up", options),
        }
        super().__init__(controls, **{"method": "mean", "y": numbers[:2][-1], **state})

    @property
    def flat(self) -> pd.DataFrame:
        """Every patient's features, flattened as the controls say."""
        way = Flattening(self.method, self.column)
        if self._flattened is None or self._flattened[0] != way:
            self._flattened = way, way.apply(self._features, self._patients)
        return self._flattened[1].copy(deep=False)

    def chart(self) -> Any:
        self._controls["column"].disabled = self.method not in ("lowest", "highest")
        place = self._patients.ids.get_loc(self.patient)
        rows = self._features[self._patients.codes == place]
        outcome = "" if self._labels is None else f", {self._labels.iloc[place]}"
        return charts.patient_rows(
            rows,
            self.flat.loc[[self.patient]],
            self.x,
            self.y,
            title=f"{self.patient}{outcome}: {Flattening(self.method, self.column).name}",
            note=f"{len(rows)} rows, on two of their {rows.shape[1]} attributes.",
            names=self._names,
        )


class StudyExplorer(Explorer):
    """A complexity measure against the error, for each flattening of a study.

    The controls are `measure`, `classifier` and `attributes`. `published` figures are drawn
    beside the study's.

    Examples
    --------
    >>> from toolkit import datasets, studies
    >>> study = studies.compare_flattenings(datasets.make_microcalcifications(30).frame)
    >>> StudyExplorer(study, classifier="C4.5")
    StudyExplorer(measure='boundary', classifier='C4.5', attributes='all')
    """

    def __init__(
        self,
        study: FlatteningStudy,
        published: pd.DataFrame | None = None,
        **state: Any,
    ) -> None:
        self._table, self._published = study.table, published
        controls = {
            "measure": choice("Measure", MEASURES),
            "classifier": choice("Classifier", [*CLASSIFIERS, "all three"]),
            "attributes": choice("Attributes", study.table["attributes"].unique()),
        }
        super().__init__(controls, **state)

    def chart(self) -> Any:
        classifier = self.classifier if self.classifier in CLASSIFIERS else None
        return charts.measure_against_error(
            self._table, self.measure, classifier, self.attributes, published=self._published
        )
