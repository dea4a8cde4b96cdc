"""A table made ready for scoring: who the patients are, and what is true of them."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import has_fit_parameter

from toolkit.evaluation.folds import deal, numbered, patients_per_class, with_patient_folds
from toolkit.flattening import FlattenedClassifier
from toolkit.flattening.flatten import split_table
from toolkit.flattening.patients import with_column
from toolkit.tables.binning import quantile_cuts
from toolkit.tables.checks import as_frame, warn
from toolkit.tables.encoding import Encoded, Encoder
from toolkit.tables.estimators import TableClassifier, TableEstimator, positive_class_of
from toolkit.tables.leaks import already_checked, leak_text
from toolkit.tables.outcomes import (
    Classes,
    class_probabilities,
    has_usual_positive,
    name_codes,
    numeric_outcome,
    one_a_row,
    split_groups,
)
from toolkit.tables.roles import AS_GIVEN, PREDICTOR, Roles, check_outcome, roles_for_study
from toolkit.tables.wording import listed

GivenRoles = Mapping[Hashable, str] | Roles | None  # the user's, or those already found
_PICKERS = (ColumnTransformer, FunctionTransformer)
_SAFE_IN_THREADS = (TableEstimator, Pipeline, LogisticRegression, Ridge)


class Cohort:
    """A table, its outcome and a model. The arguments are those of `evaluate`.

    Attributes
    ----------
    model : the one that it was made ready for
    truth : each row's class code or number
    classes : None for a numeric outcome
    patients : each row's patient code
    sites, site_names : each row's site code and the sites' names, or None
    roles : what each column was found to be
    warnings : what a reader of the results must be told
    scored : the rows that count: all, or one for each patient if the model flattens
    """

    def __init__(
        self,
        model: Any,
        X: Any,
        y: Any,
        groups: Any,
        *,
        fitted: bool = False,
        sites: Any = None,
        roles: GivenRoles = None,
    ) -> None:
        if not isinstance(X, pd.DataFrame | np.ndarray):
            X = as_frame(X).infer_objects().to_numpy()
        self.model = model
        self.X = X
        self.y = one_a_row("y", y, as_frame(X))
        self._given_outcome = self.y
        self._settle_sites(sites, fitted)
        self.scored = np.arange(len(self.y))
        self.unit = "row"
        self.warnings: list[str] = []
        self._is_fitted = fitted

        flattener = next((p for p in _parts(model) if isinstance(p, FlattenedClassifier)), None)
        if flattener is None:
            self._learn_outcome()
            patients = self._settle_columns(groups, roles)
        else:
            patients = self._settle_flattened(flattener, groups, roles)
        if not fitted and isinstance(self.X, pd.DataFrame) and _encodes(model):
            self.X = Encoded.of(self.X)

        self.grouped = patients is not None
        if patients is not None:
            self.patients = patients
        elif fitted:  # there are no folds to deal
            self.patients = np.arange(len(self.y))
        else:
            self.patients = numbered(Encoder.learn(self.X)[1], self.truth)
        if self.classes:
            is_ours = any(isinstance(part, TableClassifier) for part in _parts(model))
            self._agree_on_labels(model, self.classes, is_ours, fitted)

    def _settle_sites(self, sites: Any, is_fitted: bool) -> None:
        """Read each row's site, and keep its column from a model that will meet new sites."""
        self.sites: np.ndarray | None = None
        self.site_names: pd.Index | None = None
        if sites is None:
            return
        table = as_frame(self.X)
        if not pd.api.types.is_list_like(sites):
            sites = with_column(table, sites)[sites].set_axis(table.index)
        sites = one_a_row("sites", sites, table)
        self.sites, self.site_names = name_codes(sites, "site")
        if sites.name in table and isinstance(self.X, pd.DataFrame):
            trained_on = getattr(self.model, "feature_names_in_", []) if is_fitted else []
            if sites.name in list(trained_on):  # its values repeat, and it is no patient id
                self.X = self.X.copy(deep=False)
                self.X.attrs["roles"] = self.X.attrs.get("roles", {}) | {sites.name: PREDICTOR}
            else:
                self.X = as_frame(self.X.drop(columns=sites.name))

    def _learn_outcome(self) -> None:
        frame = as_frame(self.X)
        self.classes = None if is_regressor(self.model) else Classes.learn(self.y, frame)
        self.truth = self.classes.codes if self.classes else numeric_outcome(self.y, frame)

    def _settle_columns(self, groups: Any, given: GivenRoles) -> np.ndarray | None:
        """Keep from the model the columns that may not predict, and give each row's patient."""
        if not self._is_fitted and isinstance(self.X, pd.DataFrame) and _encodes(self.model):
            self.X = Encoded.of(self.X)
        self._find_roles(self.X, groups, given)
        self._withhold(self.roles.withheld)
        return self.roles.patients

    def _settle_flattened(
        self, flattener: FlattenedClassifier, groups: Any, given: GivenRoles
    ) -> np.ndarray:
        """Do the same for a model that flattens, which needs its ids and is scored by patient."""
        names_its_ids = isinstance(groups, str) and groups == flattener.by
        self.X, patients = split_groups(self.X, None if names_its_ids else groups)
        features, owners, _ = split_table(self.X, flattener.by, None, flattener.time, None)
        labels = owners.labels(self.y, flattener.mixed_labels)
        self.y = labels.iloc[owners.codes].set_axis(self.y.index)
        self.scored = owners.one_each(self.scored)
        self.unit = "patient"
        patients = owners.codes if patients is None else patients
        if (patients[self.scored][owners.codes] != patients).any():
            raise ValueError(f"groups would split the rows of a {flattener.by!r}. Leave it out.")

        self._learn_outcome()
        self._find_roles(features, owners.codes, given)
        needed = _names_in(flattener.get_params(deep=False).values())
        self._withhold([name for name in self.roles.withheld if name not in needed])
        return patients

    def _find_roles(self, X: Any, groups: Any, given: GivenRoles) -> None:
        if isinstance(given, Roles):
            self.roles = given
        else:
            self.roles = roles_for_study(X, self.truth, groups, given)
        for name, leak in self.roles.leaks.items():
            if leak.by_missingness and name in self.roles.left_out and not self._is_fitted:
                raise ValueError(
                    f"Column {name!r} is known only after the outcome. {leak.reason} A model that "
                    "saw it would look far better than it is. Drop it. If it really is known at "
                    f"the time of prediction, pass roles={{{name!r}: 'predictor'}} to evaluate, "
                    "validate or prepare."
                )
            self.warnings.append(leak_text(name, leak))

    def _withhold(self, names: list[Hashable]) -> None:
        """Keep these columns from the model."""
        found = [name for name in names if self.roles.left_out[name][1] != AS_GIVEN]
        kept = []
        if self._is_fitted:  # it must get what it was trained on
            kept = list(getattr(self.model, "feature_names_in_", found))
            for name in set(kept) & set(found):
                del self.roles.left_out[name]
        elif any(isinstance(part, _PICKERS) for part in _parts(self.model)):
            # The model may ask for them by name or position, so they stay, with one value in them.
            kept = found
            self.X = self.X.copy(deep=False)
            for name in kept:
                self.X[name] = self.X[name].dropna().iloc[0]
        if dropped := [name for name in names if name not in kept]:
            self.X = as_frame(as_frame(self.X).drop(columns=dropped))

    def positive_index(self, named: Any = None) -> int:
        """Give the index of the positive class: the one named, the model's own, or the usual."""
        assert self.classes
        if named is None and not self._is_fitted:
            check_outcome(self._given_outcome)
        if named is None:
            named = _own_positive(self.model, self._is_fitted)
        index = replace(self.classes, codes=self.truth[self.scored]).positive(named)
        labels = self.classes.labels.tolist()
        if named is None and self._is_fitted and not has_usual_positive(labels):
            warn(
                "This model does not record which class was the rarest in its training table, so "
                f"the positive class is this cohort's rarest, {labels[index]!r}. Pass positive= to "
                "have the same class in every cohort."
            )
        return index

    def _agree_on_labels(self, model: Any, classes: Classes, ours: bool, fitted: bool) -> None:
        """Give the model labels that it accepts, and remember how to read its answers."""
        if fitted:
            labels = classes.labels.tolist()
            unknown = [label for label in labels if label not in list(model.classes_)]
            if unknown:
                raise ValueError(
                    f"The model knows the classes {listed(model.classes_)}, and this cohort has "
                    f"{listed(unknown)}. Spell them alike, or leave those rows out."
                )
            absent = [label for label in model.classes_ if label not in labels]
            if absent:
                classes = self.classes = replace(classes, labels=np.append(classes.labels, absent))
        self._models_labels = classes.labels
        if ours and not isinstance(self.y.dtype, pd.CategoricalDtype):
            # Declared, so that a fold which lacks a class still knows of it.
            self.y = pd.Series(pd.Categorical.from_codes(self.truth, classes.labels), self.y.index)
        if not (ours or fitted):  # scikit-learn refuses labels such as intervals
            if type_of_target(classes.labels) not in ("binary", "multiclass"):
                self._models_labels = np.arange(len(classes.labels))
            self.y = pd.Series(self._models_labels[self.truth], self.y.index)

    def folds(self, n_splits: int, n_repeats: int, random_state: int | None) -> np.ndarray:
        """Give each row's fold in each repeat, stratified by class or by fifths of a number."""
        if self.classes:
            warn_of_small_classes(self.classes, self.patients, n_splits)
        return deal(self.strata, self.patients, n_splits, n_repeats, random_state)

    @property
    def strata(self) -> np.ndarray:
        if self.classes:
            return self.truth
        return np.searchsorted(quantile_cuts(self.truth, 5), self.truth)

    def _part(self, model: Any, rows: np.ndarray) -> Any:
        return (
            self.X.part(rows) if isinstance(self.X, Encoded) and _encodes(model) else self.X[rows]
        )

    def fit(self, model: Any, rows: np.ndarray) -> Any:
        """Fit a clone on these rows. Any folds inside the model keep patients whole too."""
        options = {}
        if self.grouped:
            patients = pd.Series(self.patients[rows], self.y.index[rows])
            model = with_patient_folds(model, patients, stratify=self.classes is not None)
            if has_fit_parameter(model, "groups"):
                options["groups"] = patients.to_numpy()
        return fit_fold(model, self._part(model, rows), self.y[rows], **options)

    def predict(self, fitted: Any, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Give the class codes and a score for each class, or else the numbers, twice."""
        X = self.X if rows is None else self._part(fitted, rows)
        if not self.classes:
            numbers = np.ravel(fitted.predict(X))
            return numbers, numbers[:, None]
        labels = self._models_labels
        if type(fitted) is Pipeline and len(fitted) > 1:  # so that the rows are transformed once
            X, fitted = fitted[:-1].transform(X), fitted[-1]

        def codes(given: Any) -> np.ndarray:
            return (np.asarray(given)[:, None] == labels).argmax(axis=1)

        if hasattr(fitted, "predict_proba") or not hasattr(fitted, "decision_function"):
            scores = class_probabilities(fitted, X, labels)
            if hasattr(fitted, "decide") and np.array_equal(fitted.classes_, labels):
                return fitted.decide(scores), scores
            return codes(fitted.predict(X)), scores
        margins = fitted.decision_function(X)
        margins = np.c_[-margins, margins] if margins.ndim == 1 else margins
        scores = np.full((len(margins), len(labels)), margins.min())
        scores[:, codes(fitted.classes_)] = margins
        return codes(fitted.predict(X)), scores

    def held_out(
        self, model: Any, test: np.ndarray, train: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit on the training rows, by default all others, and predict the test rows."""
        with already_checked():
            return self.predict(self.fit(model, ~test if train is None else train), test)


def cohorts(
    trials: Iterable[tuple[Any, Any, Any, Any]],
    roles: Mapping[Hashable, str] | None = None,
    sites: Any = None,
) -> list[Cohort]:
    """Make one for each model, X, y and groups. A table that recurs is examined only once."""
    made = []
    encoded: dict[int, Encoded] = {}
    examined: dict[tuple[Any, ...], Roles] = {}
    for model, X, y, groups in list(trials):  # held, so that no id is used twice
        flattens = any(isinstance(part, FlattenedClassifier) for part in _parts(model))
        key = id(X), id(y), id(groups), flattens
        table = encoded.get(id(X), X)
        cohort = Cohort(model, table, y, groups, sites=sites, roles=examined.get(key, roles))
        examined[key] = cohort.roles
        if isinstance(cohort.X, Encoded) and cohort.X.shape == X.shape:
            encoded[id(X)] = cohort.X
        made.append(cohort)
    return made


def _own_positive(model: Any, is_fitted: bool) -> Any:
    """Give the positive class that a model learned or was told, or None."""
    if is_fitted and positive_class_of(model) is not None:
        return positive_class_of(model)
    told = (getattr(part, "positive", None) for part in _parts(model) if is_classifier(part))
    return next((label for label in told if label is not None), None)


def _parts(model: Any) -> list[Any]:
    """List a model and the models inside it."""
    inner = [part for part in model.get_params().values() if hasattr(part, "get_params")]
    best = getattr(model, "best_estimator_", None)
    return [model, *inner] if best is None else [*_parts(best), model]


def _names_in(settings: Iterable[Any]) -> list[Hashable]:
    """List the settings, and the items of those that are lists, that could name a column."""
    lists = (setting if isinstance(setting, list | tuple) else [setting] for setting in settings)
    return [item for items in lists for item in items if isinstance(item, str | int)]


def _encodes(model: Any) -> bool:
    """Tell whether the table goes straight to our encoder. Other code might change it."""
    return isinstance(model.steps[0][1] if isinstance(model, Pipeline) else model, TableEstimator)


def is_all_ours(model: Any) -> bool:
    """Tell whether a model is made of our estimators and regressions, which are safe in threads."""
    return all(isinstance(part, _SAFE_IN_THREADS) for part in _parts(model))


def fit_fold(model: Any, X: Any, y: pd.Series, **options: Any) -> Any:
    """Fit a clone. A fold that is left with one class can only predict that class."""
    if y.nunique() < 2 and not is_regressor(model):
        return DummyClassifier().fit(X, y)
    model = clone(model)
    positive = model.get_params(deep=False).get("positive") if is_classifier(model) else None
    has_threshold = getattr(model, "threshold", None) is not None
    if positive is not None and not has_threshold and not (y == positive).any():
        model.set_params(positive=None)  # this fold has no patient of a very rare class
    with already_checked():
        return model.fit(X, y, **options)


def warn_of_small_classes(classes: Classes, patients: np.ndarray, n_splits: int) -> None:
    """Warn of a class that some folds cannot test."""
    small = patients_per_class(classes.codes, patients) < n_splits
    if small.any():
        warn(
            f"Class {listed(classes.labels[small])} has fewer patients than the {n_splits} folds, "
            "so its metrics say little. Merge it with another, or add patients."
        )
