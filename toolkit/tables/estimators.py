"""The base classes of estimators that take mixed tables."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from toolkit.runtime import parallel
from toolkit.tables.checks import as_frame
from toolkit.tables.encoding import Encoded, Encoder, UnseenLevels
from toolkit.tables.leaks import id_columns, is_checked, warn_of_leaks
from toolkit.tables.new_patients import NewRowCheck, TrainingSummary, evenly_spaced
from toolkit.tables.outcomes import Classes, most_probable, one_a_row
from toolkit.tables.types import ColumnLike, TableLike
from toolkit.tables.wording import is_simulated, percent


class ColumnsMixin:
    """Remembers the training columns, finds them again in new rows, and checks those rows.

    A model that ignores some columns overrides `_used_positions`.
    """

    def _remember_columns(self, X: TableLike, outcome: np.ndarray | None = None) -> np.ndarray:
        """Learn the training columns, and give their encoded values, columns × rows."""
        self.encoder_, values = Encoder.learn(X)
        self._cache: dict[str, Any] = {}  # what is worked out from the fitted model on first use
        self.id_columns_ = _identifying_columns(self.encoder_, values, outcome)
        if isinstance(X, Encoded) and X.is_fold:  # it will only predict rows of the same table
            self.training_summary_ = None
        else:
            self.training_summary_ = TrainingSummary.learn(self.encoder_, values)
        return values

    def _used_positions(self) -> Iterable[int]:
        """The positions of the columns that can affect a prediction. They may repeat."""
        columns = self.encoder_.columns
        return [position for position, column in enumerate(columns) if column.kind != "empty"]

    @property
    def _used(self) -> np.ndarray:
        """For each training column, whether the model uses it."""
        if "used" not in self._cache:
            used = np.zeros(len(self.encoder_.columns), dtype=bool)
            used[np.asarray(self._used_positions(), dtype=np.intp)] = True
            self._cache["used"] = used
        return self._cache["used"]

    @property
    def used_columns_(self) -> list[Hashable]:
        """The names of the columns that the fitted model uses. New rows need no others."""
        check_is_fitted(self)
        return [self.encoder_.columns[position].name for position in np.flatnonzero(self._used)]

    @property
    def _used_summary(self) -> TrainingSummary | None:
        summary = self.training_summary_
        return None if summary is None else summary.select(self._used[summary.position])

    def _encode(self, X: TableLike) -> np.ndarray:
        """Check new rows and encode them. Columns that the model does not use become NaN."""
        check_is_fitted(self)
        unseen: list[UnseenLevels] = []
        values = self.encoder_.encode(X, type(self).__name__, self._used, unseen)
        self._check_new_rows(X, values[:, evenly_spaced(values.shape[1])], unseen)
        return values

    def _reader(self, X: TableLike) -> Callable[[slice | np.ndarray], np.ndarray]:
        """Check a long table, and make a function that encodes some of its rows."""
        unseen: list[UnseenLevels] = []
        read = self.encoder_.reader(X, type(self).__name__, self._used, unseen)
        self._check_new_rows(X, read(evenly_spaced(len(as_frame(X)))), unseen)
        return read

    def _check_table(self, X: TableLike) -> None:
        """Check new rows that are passed on to another model."""
        check_is_fitted(self)
        if len(as_frame(X)) > 20_000:
            self._reader(X)
        else:
            self._encode(X)

    def _check_new_rows(self, X: TableLike, sample: np.ndarray, unseen: list[UnseenLevels]) -> None:
        if is_checked() or (isinstance(X, Encoded) and X.is_fold):
            return
        if "check" not in self._cache:
            ids = vars(self).get("id_columns_", ())  # a model from a file has none
            self._cache["check"] = NewRowCheck(self.encoder_, self._used_summary, ids)
        self._cache["check"].run(sample, unseen)


class TableEstimator(ColumnsMixin, BaseEstimator):
    """An estimator that takes text, categories and missing values as they are."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_left_out", ()):  # set by io.load_model
            raise AttributeError(
                f"A model from a file has no {name}, as nothing is saved about each training row. "
                "Fit it again, or apply it to a table, as with predict."
            )
        return object.__getattribute__(self, name)  # raises the usual error

    def _learn_columns(self, X: TableLike, outcome: np.ndarray | None = None) -> np.ndarray:
        """Start a fit: learn the columns, and give their encoded values, columns × rows."""
        values = self._remember_columns(X, outcome)
        self.n_features_in_ = len(values)
        self.simulated_ = is_simulated(X)
        self.__dict__.pop("feature_names_in_", None)  # from an earlier fit
        if all(isinstance(name, str) for name in self.encoder_.names):
            self.feature_names_in_ = np.array(self.encoder_.names, dtype=object)
        return values

    def _by_parts(
        self,
        X: TableLike,
        work: Callable[[np.ndarray], np.ndarray],
        cost: float = 200,
        min_block: int = 2048,
    ) -> np.ndarray:
        """Apply `work` to the encoded rows, each of which costs about `cost` nanoseconds.

        A long table goes in blocks that fit in the processor's cache, so memory does not grow.
        """
        check_is_fitted(self)
        block_size = max(80_000 // self.n_features_in_, min_block)
        n_rows = len(as_frame(X))
        if n_rows <= 8 * block_size:
            return work(self._encode(X))
        read = self._reader(X)

        def run(start: int, stop: int) -> list[np.ndarray]:
            firsts = range(start, stop, block_size)
            with parallel.limit_threads(1):
                return [work(read(slice(i, min(i + block_size, stop)))) for i in firsts]

        chunks = parallel.in_chunks("Predicting", run, n_rows, cost=cost, multiple=block_size)
        return np.concatenate([block for chunk in chunks for block in chunk])


class TableClassifier(ClassifierMixin, TableEstimator):
    """A classifier of mixed tables. A subclass defines `fit` and `predict_proba`."""

    def _learn_table(self, X: TableLike, y: ColumnLike) -> tuple[np.ndarray, Classes]:
        """Start a fit: learn the columns and the classes, and warn of leaks."""
        classes = Classes.learn(y, as_frame(X))
        values = self._learn_columns(X, classes.codes)
        self.classes_ = classes.labels
        self.precedence_ = classes.precedence
        self.positive_class_ = positive_label(classes, getattr(self, "positive", None))
        warn_of_leaks(self.encoder_, values, classes.codes)
        return values, classes

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Choose each row's most probable class.

        Parameters
        ----------
        probabilities : ndarray of shape (n_rows, n_classes)
            As returned by `predict_proba`.

        Returns
        -------
        ndarray of shape (n_rows,)
            The index in `classes_` of each row's class.
        """
        return most_probable(probabilities, self.precedence_)

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict each row's class. A tie goes to the class that is declared, or sorts, first.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            New rows. A DataFrame needs only the columns in `used_columns_`.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predicted classes.
        """
        probabilities = self.predict_proba(X)
        return self.classes_[self.decide(probabilities)]

    def score(self, X: TableLike, y: ColumnLike, sample_weight: ColumnLike | None = None) -> float:
        """Compute the accuracy of the predictions.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The rows to predict.
        y : array-like of shape (n_rows,)
            Their true classes.
        sample_weight : array-like of shape (n_rows,), default=None
            How much each row counts. By default, all rows count equally.

        Returns
        -------
        float
            The proportion of rows that are classified correctly.
        """
        correct = self.predict(X) == one_a_row("y", y, as_frame(X)).to_numpy()
        weights = None if sample_weight is None else np.asarray(sample_weight)
        return float(np.average(correct, weights=weights))

    def _verdict(self, probabilities: np.ndarray) -> str:
        """Write one row's prediction, with the probabilities of its most probable classes."""
        predicted = self.classes_[self.decide(probabilities[None])[0]]
        most_likely = np.argsort(-probabilities, kind="stable")[:4]
        parts = [f"{self.classes_[index]} {percent(probabilities[index])}" for index in most_likely]
        return f"{predicted} ({', '.join(parts)})"


def positive_label(classes: Classes, named: Hashable = None) -> Hashable:
    """Give the label of the positive class: the one that is named, or else the default."""
    return classes.labels.tolist()[classes.positive(named)]


def positive_class_of(model: object) -> Hashable:
    """Find a fitted model's positive class, also inside a Pipeline or a search, or give None."""
    if isinstance(model, Pipeline):
        found = (positive_class_of(step) for _, step in model.steps[::-1])
        return next((label for label in found if label is not None), None)
    if hasattr(model, "best_estimator_"):
        return positive_class_of(model.best_estimator_)
    return getattr(model, "positive_class_", None)


def columns_used_by(model: object, given: Iterable[Hashable]) -> list[Hashable]:
    """Name the columns that a fitted model uses. Another library's model uses all it was given."""
    if isinstance(model, Pipeline):
        return columns_used_by(model.steps[0][1], given)
    return list(getattr(model, "used_columns_", given))


def forget_id_columns(model: object) -> None:
    """Leave it to the whole table to say which columns are ids, for a model of a small subgroup."""
    steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    for step in steps:
        if isinstance(step, ColumnsMixin):
            step.id_columns_ = []


def _identifying_columns(
    encoder: Encoder, values: np.ndarray, outcome: np.ndarray | None
) -> list[Hashable]:
    """Name the columns whose levels could identify patients, and so must not reach a file."""
    names = id_columns(encoder, values, outcome)
    for column, codes in zip(encoder.columns, values, strict=True):
        if len(column.levels) < 10 or column.name in names:
            continue
        # A categorical column keeps the levels of rows that were filtered out. Count each once.
        counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(column.levels))
        absent = np.flatnonzero(counts == 0)
        if len(absent) > len(counts) / 2:
            names += id_columns(Encoder((column,), named=True), np.append(codes, absent)[None])
    return names
