"""Choosing variables. As a pipeline step, the choice is made inside each fold."""

from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from toolkit.evaluation import logistic_regression
from toolkit.evaluation.cohort import Cohort
from toolkit.relevance.relief import relieff
from toolkit.relevance.sensitivity import net_sensitivity
from toolkit.runtime.parallel import run
from toolkit.tables.checks import as_frame, check_columns, check_number
from toolkit.tables.encoding import Encoded
from toolkit.tables.estimators import TableEstimator
from toolkit.tables.leaks import warn_of_leaks
from toolkit.tables.outcomes import Classes, numeric_outcome


def wrapper_selection(
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    model: Any = None,
    n_variables: int = 10,
    n_splits: int = 5,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> pd.Series:
    """Add the variable that helps a model most, until none helps or there are `n_variables`.

    Gives the held-out error after each: the Brier score, or for a number the mean squared error.
    The variables were chosen by these figures, so they flatter. To score the choice, put it in a
    pipeline with `TopVariables`. The model is by default a logistic regression.

    Examples
    --------
    >>> X = pd.DataFrame(np.random.default_rng(0).random((100, 3)), columns=["a", "b", "c"])
    >>> sorted(wrapper_selection(X, X["a"] + X["c"] > 1, n_variables=2).index)
    ['a', 'c']
    """
    check_number("n_variables", n_variables, 1, whole=True)
    model = logistic_regression(C=1) if model is None else model
    cohort = Cohort(model, as_frame(X), y, groups)
    frame, folds = cohort.X, cohort.folds(n_splits, 1, random_state)[0]
    check_columns(frame, *frame.columns)
    truth = (
        np.eye(len(cohort.classes.labels))[cohort.truth]
        if cohort.classes
        else cohort.truth[:, None]
    )

    def error(names: list[Any]) -> float:
        part, total = copy(cohort), 0.0
        part.X = Encoded.of(frame[names])
        for fold in range(n_splits):
            total += ((part.held_out(model, folds == fold)[1] - truth[folds == fold]) ** 2).sum()
        return total / truth.size

    chosen: dict[Any, float] = {}
    while len(chosen) < min(n_variables, frame.shape[1]):
        left = [name for name in frame.columns if name not in chosen]
        errors = run(f"Variable {len(chosen) + 1}", error, [([*chosen, n],) for n in left], n_jobs)
        if min(errors) >= min(chosen.values(), default=np.inf) - 1e-12:
            break
        chosen[left[np.argmin(errors)]] = min(errors)
    return pd.Series(chosen, name="error")


class TopVariables(TransformerMixin, TableEstimator):
    """A pipeline step that keeps the first variables of a ranking.

    `ranking` is a function of X and y whose result lists the variables, the best first, such as
    `relieff`, `consensus` or `wrapper_selection`. The result is kept as `ranking_`.

    Examples
    --------
    >>> X = pd.DataFrame(np.random.default_rng(0).random((300, 3)), columns=["a", "b", "c"])
    >>> TopVariables(1).fit_transform(X, X["b"] + X["a"] / 3 > 0.7).columns.tolist()
    ['b']
    """

    def __init__(self, n_variables: int = 9, ranking: Callable[..., Any] = relieff) -> None:
        self.n_variables = n_variables
        self.ranking = ranking

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _rank(self, X: Any, y: Any) -> Any:
        return self.ranking(X, y)

    def fit(self, X: Any, y: Any) -> Self:
        check_number("n_variables", self.n_variables, 1, whole=True)
        self._learn_columns(X)
        self.ranking_ = self._rank(X, y)
        return self

    def _used_positions(self) -> list[int]:
        names = self.encoder_.names
        return [names.index(name) for name in self.ranking_.index[: self.n_variables]]

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        kept = self.ranking_.index[: self.n_variables]
        if not isinstance(X, pd.DataFrame):
            names = [column.name for column in self.encoder_.columns]
            frame = self.encoder_.align(X, type(self).__name__).set_axis(names, axis=1)
            return frame[kept].infer_objects().to_numpy()
        check_columns(X, *kept)
        return X[kept]


class SensitivitySelector(TopVariables):
    """`TopVariables` by `net_sensitivity`, which it keeps as `sensitivity_`.

    Examples
    --------
    >>> X = pd.DataFrame(np.random.default_rng(0).random((300, 3)), columns=["a", "b", "c"])
    >>> SensitivitySelector(1).fit_transform(X, X["b"] + X["a"] / 3 > 0.7).columns.tolist()
    ['b']
    """

    def __init__(
        self, n_variables: int = 27, numeric: bool = False, random_state: int | None = 0
    ) -> None:
        self.n_variables = n_variables
        self.numeric = numeric
        self.random_state = random_state

    def _rank(self, X: Any, y: Any) -> pd.Series:
        frame = as_frame(X)
        outcome = numeric_outcome(y, frame) if self.numeric else Classes.learn(y, frame).codes
        self.sensitivity_ = net_sensitivity(X, y, self.numeric, self.random_state)
        warn_of_leaks(self.encoder_, self.encoder_.encode(X), outcome)
        return self.sensitivity_
