"""What every estimator on mixed tables shares."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from toolkit.runtime import parallel
from toolkit.tables.checks import as_frame
from toolkit.tables.encoding import Encoder
from toolkit.tables.leaks import id_columns, warn_of_leaks
from toolkit.tables.outcomes import Classes, most_probable, one_a_row
from toolkit.tables.wording import is_simulated, percent


class TableEstimator(BaseEstimator):
    """Takes text, categories and gaps as they are, and finds its columns again by name."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_left_out", ()):  # set by io.load_model
            raise AttributeError(
                f"A model from a file has no {name}, as nothing is saved about each training row. "
                "Fit it again, or apply it to a table, as with predict."
            )
        return object.__getattribute__(self, name)  # the usual error

    def _learn_columns(self, X: Any) -> np.ndarray:
        self.encoder_, values = Encoder.learn(X)
        self.n_features_in_, self.simulated_ = len(values), is_simulated(X)
        self.id_columns_ = id_columns(self.encoder_, values)  # which must not reach a file
        names = [column.name for column in self.encoder_.columns]
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        return values

    def _encode(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.encoder_.encode(X, type(self).__name__)

    def _by_parts(
        self, X: Any, work: Callable[[np.ndarray], np.ndarray], cost: float = 200
    ) -> np.ndarray:
        """`work` on the encoded rows, which cost so many steps each.

        A long table goes in parts that stay in the processor's cache, so memory does not grow.
        """
        check_is_fitted(self)
        size, n = max(80_000 // self.n_features_in_, 2048), len(as_frame(X))
        if n <= 8 * size:
            return work(self._encode(X))
        read = self.encoder_.reader(X, type(self).__name__)

        def run(start: int, stop: int) -> list[np.ndarray]:
            with parallel.limit_threads(1):
                return [work(read(at, min(at + size, stop))) for at in range(start, stop, size)]

        chunks = parallel.in_chunks("Predicting", run, n, cost=cost, multiple=size)
        return np.concatenate([part for chunk in chunks for part in chunk])


class TableClassifier(ClassifierMixin, TableEstimator):
    """A subclass gives `fit` and `predict_proba`."""

    def _learn_table(self, X: Any, y: Any) -> tuple[np.ndarray, Classes]:
        classes = Classes.learn(y, as_frame(X))
        values = self._learn_columns(X)
        self.classes_, self.precedence_ = classes.labels, classes.precedence
        warn_of_leaks(self.encoder_, values, classes.codes)
        return values, classes

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The place in `classes_` of each row's likeliest class."""
        return most_probable(probabilities, self.precedence_)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class. A tie goes to the class that is declared, or sorts, first."""
        probabilities = self.predict_proba(X)
        return self.classes_[self.decide(probabilities)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are classified right."""
        right = self.predict(X) == one_a_row("y", y, as_frame(X)).to_numpy()
        return float(np.average(right, weights=sample_weight))

    def _verdict(self, probabilities: np.ndarray) -> str:
        """A prediction in words, with the likelier classes' probabilities."""
        likeliest = np.argsort(-probabilities, kind="stable")[:4]
        shares = ", ".join(f"{self.classes_[c]} {percent(probabilities[c])}" for c in likeliest)
        return f"{self.classes_[self.decide(probabilities[None])[0]]} ({shares})"
