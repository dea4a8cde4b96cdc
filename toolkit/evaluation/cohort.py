"""A table made ready for scoring: who the patients are, and what is true of them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import has_fit_parameter

from toolkit.evaluation.folds import PatientFolds, deal, holders, numbered
from toolkit.flattening import FlattenedClassifier
from toolkit.flattening.flatten import split_table
from toolkit.tables.checks import as_frame, is_patient_id_name, warn
from toolkit.tables.encoding import Encoded, Encoder
from toolkit.tables.estimators import TableClassifier, TableEstimator
from toolkit.tables.leaks import already_checked, warn_of_leak, warn_of_leaks
from toolkit.tables.outcomes import (
    Classes,
    class_probabilities,
    numeric_outcome,
    one_a_row,
    split_groups,
)
from toolkit.tables.wording import listed


class Cohort:
    """The arguments are `evaluate`'s.

    Attributes
    ----------
    model : the one that it was made ready for
    truth : each row's class code or number
    classes : None for a numeric outcome
    patients : each row's patient code
    scored : the rows that count: all, or one for each patient if the model flattens
    """

    def __init__(self, model: Any, X: Any, y: Any, groups: Any, *, fitted: bool = False) -> None:
        parts = [model, *model.get_params().values()]
        flattener = next((part for part in parts if isinstance(part, FlattenedClassifier)), None)
        if not isinstance(X, pd.DataFrame | np.ndarray):
            X = as_frame(X).infer_objects().to_numpy()
        y = one_a_row("y", y, as_frame(X))
        needs_ids = flattener is not None and isinstance(groups, str) and groups == flattener.by
        X, patients = split_groups(X, None if needs_ids else groups)
        if patients is None and not flattener:
            patients = _repeated_patients(as_frame(X))
        features, self.scored, self.unit = X, np.arange(len(y)), "row"
        if flattener:
            features, owners, _ = split_table(X, flattener.by, None, flattener.time, None)
            y = owners.labels(y, flattener.mixed_labels).iloc[owners.codes].set_axis(y.index)
            self.scored, self.unit = owners.one_each(self.scored), "patient"
            patients = owners.codes if patients is None else patients
            if (patients[self.scored][owners.codes] != patients).any():
                raise ValueError(
                    f"groups would split the rows of a {flattener.by!r}. Leave it out."
                )

        self.classes = None if is_regressor(model) else Classes.learn(y, as_frame(X))
        self.truth = self.classes.codes if self.classes else numeric_outcome(y, as_frame(X))
        if not fitted and isinstance(X, pd.DataFrame) and _encodes(model):
            X = features = Encoded.of(X)
        self.model, self.X, self.y, self.grouped = model, X, y, patients is not None
        if fitted:  # no folds to deal, and its own fit has looked for leaks
            self.patients = np.arange(len(y)) if patients is None else patients
        else:
            encoder, values = Encoder.learn(features)
            warn_of_leaks(encoder, values, self.truth)
            self.patients = numbered(values, self.truth) if patients is None else patients
        if self.classes:
            self._agree_on_labels(
                model, self.classes, any(isinstance(p, TableClassifier) for p in parts), fitted
            )

    def _agree_on_labels(self, model: Any, classes: Classes, ours: bool, fitted: bool) -> None:
        if fitted:  # it may know classes that this cohort lacks
            more = [label for label in model.classes_ if label not in classes.labels.tolist()]
            new = [label for label in classes.labels.tolist() if label not in list(model.classes_)]
            if new:
                raise ValueError(
                    f"The model knows the classes {listed(model.classes_)}, and this cohort has "
                    f"{listed(new)}. Spell them alike, or leave those rows out."
                )
            classes = self.classes = replace(
                classes, labels=np.append(classes.labels, more) if more else classes.labels
            )
        self._models_labels = classes.labels
        if ours and not isinstance(self.y.dtype, pd.CategoricalDtype):
            # Declared, so that a fold which lacks a class still knows of it.
            self.y = pd.Series(pd.Categorical.from_codes(self.truth, classes.labels), self.y.index)
        if not (ours or fitted):  # scikit-learn refuses labels such as intervals
            if type_of_target(classes.labels) not in ("binary", "multiclass"):
                self._models_labels = np.arange(len(classes.labels))
            self.y = pd.Series(self._models_labels[self.truth], self.y.index)

    def folds(self, n_splits: int, n_repeats: int, random_state: int | None) -> np.ndarray:
        """Stratified by class, or by fifths of a number."""
        if self.classes:
            warn_of_small_classes(self.classes, self.patients, n_splits)
        return deal(self.strata, self.patients, n_splits, n_repeats, random_state)

    @property
    def strata(self) -> np.ndarray:
        if self.classes:
            return self.truth
        return np.searchsorted(np.quantile(self.truth, [0.2, 0.4, 0.6, 0.8]), self.truth)

    def _part(self, model: Any, rows: np.ndarray) -> Any:
        return (
            self.X.part(rows) if isinstance(self.X, Encoded) and _encodes(model) else self.X[rows]
        )

    def fit(self, model: Any, rows: np.ndarray) -> Any:
        """A clone, fitted on these rows. A search's own folds keep patients whole too."""
        options = {}
        if self.grouped and isinstance(model, GridSearchCV | RandomizedSearchCV):
            options["groups"] = self.patients[rows]
            if model.cv is None or isinstance(model.cv, int):
                folds = PatientFolds if self.classes else GroupKFold
                model = clone(model).set_params(cv=folds(n_splits=model.cv or 5))
        elif self.grouped and has_fit_parameter(model, "groups"):
            options["groups"] = self.patients[rows]
        return fit_fold(model, self._part(model, rows), self.y[rows], **options)

    def predict(self, fitted: Any, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The class codes and a score for each class; or else the numbers, twice."""
        X = self.X if rows is None else self._part(fitted, rows)
        if not self.classes:
            numbers = np.ravel(fitted.predict(X))
            return numbers, numbers[:, None]
        labels = self._models_labels

        def codes(given: Any) -> np.ndarray:
            return (np.asarray(given)[:, None] == labels).argmax(axis=1)

        if hasattr(fitted, "predict_proba") or not hasattr(fitted, "decision_function"):
            scores = class_probabilities(fitted, X, labels)
            if hasattr(fitted, "decide") and np.array_equal(fitted.classes_, labels):
                return fitted.decide(scores), scores
            return codes(fitted.predict(X)), scores
        margins = fitted.decision_function(X)
        margins = np.c_[-margins, margins] if margins.ndim == 1 else margins
        scores = np.full((len(X), len(labels)), margins.min())
        scores[:, codes(fitted.classes_)] = margins
        return codes(fitted.predict(X)), scores

    def held_out(self, model: Any, test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.predict(self.fit(model, ~test), test)


def cohorts(trials: Iterable[tuple[Any, Any, Any, Any]]) -> list[Cohort]:
    """One for each model, X, y and groups. A table that recurs is encoded and warned of once."""
    made: list[Cohort] = []
    tables, checked = dict[int, Encoded](), set()
    for model, X, y, groups in list(trials):  # held, so that no id is used twice
        with already_checked((id(X), id(y)) in checked):
            made.append(Cohort(model, tables.get(id(X), X), y, groups))
        checked.add((id(X), id(y)))
        if isinstance(made[-1].X, Encoded) and made[-1].X.shape == X.shape:
            tables[id(X)] = made[-1].X
    return made


def _encodes(model: Any) -> bool:
    """Whether the table goes straight to our encoder. Other code might change it on the way."""
    return isinstance(model.steps[0][1] if isinstance(model, Pipeline) else model, TableEstimator)


def _repeated_patients(frame: pd.DataFrame) -> np.ndarray | None:
    """The codes of a column that is named like a patient's id, if its values repeat."""
    for place, name in enumerate(frame.columns.tolist()):
        if is_patient_id_name(name) and 10 <= (c := frame.iloc[:, place]).nunique() < c.count():
            warn_of_leak(
                f"Column {name!r} repeats, so its rows are kept together as one patient's. Pass "
                f"groups={name!r} to say so, which also keeps it from the model."
            )
            return split_groups(frame, name)[1]
    return None


def fit_fold(model: Any, X: Any, y: pd.Series, **options: Any) -> Any:
    """A fitted clone. A fold that is left with one class can only predict that class."""
    if y.nunique() < 2 and not is_regressor(model):
        return DummyClassifier().fit(X, y)
    with already_checked():
        return clone(model).fit(X, y, **options)


def warn_of_small_classes(classes: Classes, patients: np.ndarray, n_splits: int) -> None:
    if (small := holders(classes.codes, patients) < n_splits).any():
        warn(
            f"Class {listed(classes.labels[small])} has fewer patients than the {n_splits} folds, "
            "so its figures say little. Merge it with another, or add patients."
        )
