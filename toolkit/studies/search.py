"""Choosing a flattening and a few of its columns by complexity, with no classifier trained."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from toolkit.complexity import Geometry
from toolkit.complexity.measures import LABEL_BLIND, MEASURES, values_or_nan
from toolkit.flattening import FlattenedClassifier, Flattening
from toolkit.flattening.patients import Patients
from toolkit.runtime.parallel import run
from toolkit.runtime.progress import Progress
from toolkit.studies.flattenings import one_row_each
from toolkit.tables.checks import check_choice, check_number
from toolkit.tables.leaks import already_checked


class ComplexitySearch(FlattenedClassifier):
    """A `FlattenedClassifier` that picks the flattening and columns of least complexity.

    Each flattening is measured whole. For the `n_best`, columns are then added one at a time while
    the `measure` falls, up to `max_columns`. The search is part of `fit`, so `evaluate` repeats it
    inside each fold, and its score is that of nested folds. `extremes` is as for
    `compare_flattenings`. With `sample`, complexity is measured on only so many patients.

    Attributes
    ----------
    search_ : every "flattening" and set of "columns" on those paths, the least complex first. These
        values flatter: the least of many is low even when there is nothing to find.

    Examples
    --------
    >>> from toolkit import datasets, trees
    >>> data = datasets.make_microcalcifications()
    >>> search = ComplexitySearch(trees.C45Classifier(), max_columns=2)
    >>> len(search.fit(data.frame.drop(columns="diagnosis"), data.y).flat_columns_)
    2
    """

    def __init__(
        self,
        estimator: Any,
        by: Hashable = "patient",
        measure: str = "boundary",
        *,
        n_best: int = 3,
        max_columns: int = 6,
        extremes: Mapping[Hashable, str] | None = None,
        time: Hashable = None,
        mixed_labels: Any = None,
        sample: int | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.by = by
        self.measure = measure
        self.n_best = n_best
        self.max_columns = max_columns
        self.extremes = extremes
        self.time = time
        self.mixed_labels = mixed_labels
        self.sample = sample
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _choose(
        self, features: pd.DataFrame, patients: Patients, labels: pd.Series
    ) -> tuple[Flattening, Any]:
        check_choice("measure", self.measure, [m for m in MEASURES if m not in LABEL_BLIND])
        check_number("n_best", self.n_best, 1, whole=True)
        check_number("max_columns", self.max_columns, 0, whole=True)

        def measured(way: Flattening) -> tuple[float, Flattening, list[Any]]:
            flat = way.apply(features, patients)
            return self._value(self._geometry(flat, labels)), way, list(flat.columns)

        def narrowed(way: Flattening) -> list[tuple[float, Flattening, list[Any]]]:
            flat = way.apply(features, patients)
            path = self._path(self._geometry(flat, labels))
            return [(value, way, list(flat.columns[kept])) for value, kept in path]

        ways = one_row_each(features, self.extremes, self.random_state)
        found = run("Flattenings", measured, [(way,) for way in ways], self.n_jobs)
        leaders = [(way,) for _, way, _ in sorted(found, key=lambda row: row[0])[: self.n_best]]
        for path in run("Searching", narrowed, leaders, self.n_jobs):
            found += path
        found.sort(key=lambda row: (row[0], len(row[2])))
        rows = [(way.name, columns, value) for value, way, columns in found]
        self.search_ = pd.DataFrame(rows, columns=["flattening", "columns", self.measure])
        return found[0][1:]

    def _geometry(self, flat: pd.DataFrame, labels: pd.Series) -> Geometry:
        with already_checked():  # the classifier has its say
            return Geometry(flat, labels, None, self.random_state, self.sample)

    def _value(self, geometry: Geometry) -> float:
        return float(np.nan_to_num(values_or_nan(geometry, [self.measure])[0], nan=np.inf))

    def _path(self, geometry: Geometry) -> list[tuple[float, list[int]]]:
        path, least, kept = [], np.inf, list[int]()
        columns = geometry.space.columns.tolist()
        with Progress("Searching", None) as progress:
            for _ in range(min(self.max_columns, len(columns))):
                tried = []
                for step in ([*kept, new] for new in columns if new not in kept):
                    tried.append((self._value(geometry.part(columns=step)), step))
                    progress.advance()
                value, kept = min(tried)
                if value >= least:
                    break
                path.append((least := value, kept))
        return path
