"""Choosing variables. As a pipeline step, the choice is made inside each fold."""

from collections.abc import Callable, Hashable
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from toolkit.evaluation import logistic_regression, neural_net
from toolkit.evaluation.cohort import Cohort
from toolkit.evaluation.folds import plan_folds
from toolkit.evaluation.predicting import predict_held_out
from toolkit.relevance.relief import relieff
from toolkit.runtime.parallel import serial_algebra
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import as_frame, check_columns, check_number
from toolkit.tables.encoding import Encoded
from toolkit.tables.estimators import TableEstimator
from toolkit.tables.leaks import warn_of_leaks
from toolkit.tables.outcomes import Classes, numeric_outcome, one_a_row
from toolkit.tables.types import ColumnLike, Groups, TableLike


def net_sensitivity(
    X: TableLike, y: ColumnLike, numeric: bool = False, random_state: int | None = 0
) -> pd.Series:
    """Rank variables by how far a neural net's output moves when each is shuffled among patients.

    Parameters
    ----------
    X : DataFrame or array of shape (n_rows, n_columns)
        The variables.
    y : array-like of shape (n_rows,)
        The outcome.
    numeric : bool, default=False
        Whether the outcome is a number and not a class.
    random_state : int or None, default=0
        The seed.

    Returns
    -------
    Series
        Each variable's proportion of the total sensitivity, the largest first.

    Examples
    --------
    >>> X = pd.DataFrame(np.random.default_rng(0).random((300, 3)), columns=["a", "b", "c"])
    >>> net_sensitivity(X, X["b"] > 0.5).index[0]
    'b'
    """
    y = one_a_row("y", y, as_frame(X))
    if not numeric and type_of_target(y) == "continuous":
        raise ValueError("The outcome is a number, not a class. Pass numeric=True.")
    design, net = neural_net(numeric, random_state)
    inputs = design.fit_transform(X)
    shuffle = np.random.default_rng(random_state).permutation(len(inputs))
    movements = np.zeros(design.n_features_in_)
    with serial_algebra(), Progress("Sensitivity", len(movements)) as progress:
        net.fit(inputs, y)
        if numeric:
            net = net.regressor_
        # A shuffle changes one term of each hidden unit's sum, so the net is asked from there on.
        weights = net.coefs_[0]
        sums = inputs @ weights
        net.n_features_in_ = sums.shape[1]
        net.coefs_[0] = np.eye(sums.shape[1])
        output = net.predict if numeric else net.predict_proba
        usual_output = output(sums)
        for variable in range(len(movements)):
            own_inputs = slice(*np.searchsorted(design.sources_, [variable, variable + 1]))
            term = inputs[:, own_inputs] @ weights[own_inputs]
            shuffled_output = output(sums + (term[shuffle] - term))
            movements[variable] = np.abs(shuffled_output - usual_output).mean()
            progress.advance()
    sensitivity = pd.Series(movements, as_frame(X).columns, name="sensitivity")
    return (sensitivity / sensitivity.sum()).sort_values(ascending=False, kind="stable")


def wrapper_selection(
    X: TableLike,
    y: ColumnLike,
    groups: Groups = None,
    *,
    model: BaseEstimator | None = None,
    n_variables: int = 10,
    n_splits: int = 5,
    random_state: int | None = 0,
    n_jobs: int | None = None,
) -> pd.Series:
    """Select variables forward: add the one that helps a model most, until none helps.

    The variables are chosen by the errors that are returned, so those are optimistic. To score the
    choice, put it in a pipeline with `TopVariables`.

    Parameters
    ----------
    X : DataFrame or array of shape (n_rows, n_columns)
        The variables.
    y : array-like of shape (n_rows,)
        The outcome.
    groups : array-like, column name or False, optional
        The patient ids, as for `evaluate`.
    model : estimator, optional
        By default, a logistic regression.
    n_variables : int, default=10
        The most variables to choose.
    n_splits : int, default=5
        The number of folds.
    random_state : int or None, default=0
        The seed.
    n_jobs : int, optional
        The number of jobs to run at once, through joblib.

    Returns
    -------
    Series
        The held-out error after each variable was added: the Brier score, or for a number the mean
        squared error.

    Examples
    --------
    >>> X = pd.DataFrame(np.random.default_rng(0).random((100, 3)), columns=["a", "b", "c"])
    >>> sorted(wrapper_selection(X, X["a"] + X["c"] > 1, n_variables=2).index)
    ['a', 'c']
    """
    check_number("n_variables", n_variables, 1, whole=True)
    model = logistic_regression(C=1) if model is None else model
    cohort = Cohort(model, as_frame(X), y, groups)
    frame = cohort.X
    check_columns(frame, *frame.columns)
    plan = plan_folds(cohort, None, n_splits, 1, random_state)
    targets = cohort.truth[:, None]
    if cohort.classes:
        targets = np.eye(len(cohort.classes.labels))[cohort.truth]

    def with_variables(names: list[Hashable]) -> Cohort:
        narrowed = copy(cohort)
        narrowed.X = Encoded.of(frame[names])
        return narrowed

    chosen: dict[Hashable, float] = {}
    while len(chosen) < min(n_variables, frame.shape[1]):
        candidates = [name for name in frame.columns if name not in chosen]
        trials = [with_variables([*chosen, name]) for name in candidates]
        task = f"Variable {len(chosen) + 1}"
        held_out = predict_held_out(task, trials, [plan] * len(trials), n_jobs=n_jobs)
        errors = [np.mean((each.scores[0] - targets[each.rows]) ** 2) for each in held_out]
        if min(errors) >= min(chosen.values(), default=np.inf) - 1e-12:
            break
        chosen[candidates[np.argmin(errors)]] = min(errors)
    return pd.Series(chosen, name="error")


class TopVariables(TransformerMixin, TableEstimator):
    """A pipeline step that keeps the first variables of a ranking, made anew in each fold.

    Parameters
    ----------
    n_variables : int, default=9
        The number of variables to keep.
    ranking : callable, default=relieff
        A function of X and y whose result lists the variables, the best first, such as `relieff`,
        `consensus` or `wrapper_selection`.

    Attributes
    ----------
    ranking_ : Series or DataFrame
        What that function returned.

    Examples
    --------
    >>> X = pd.DataFrame(np.random.default_rng(0).random((300, 3)), columns=["a", "b", "c"])
    >>> TopVariables(1).fit_transform(X, X["b"] + X["a"] / 3 > 0.7).columns.tolist()
    ['b']
    """

    def __init__(
        self, n_variables: int = 9, ranking: Callable[..., pd.Series | pd.DataFrame] = relieff
    ) -> None:
        self.n_variables = n_variables
        self.ranking = ranking

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _rank(self, X: Any, y: Any) -> Any:
        return self.ranking(X, y)

    def fit(self, X: TableLike, y: ColumnLike) -> Self:
        """Rank the variables.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            The variables.
        y : array-like of shape (n_rows,)
            The outcome.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_number("n_variables", self.n_variables, 1, whole=True)
        self._learn_columns(X)
        self.ranking_ = self._rank(X, y)
        return self

    def _used_positions(self) -> list[int]:
        names = self.encoder_.names
        return [names.index(name) for name in self.ranking_.index[: self.n_variables]]

    def transform(self, X: TableLike) -> pd.DataFrame | np.ndarray:
        """Keep the chosen variables.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            New rows.

        Returns
        -------
        DataFrame or ndarray
            Those columns of X, the best first.
        """
        check_is_fitted(self)
        kept = self.ranking_.index[: self.n_variables]
        if not isinstance(X, pd.DataFrame):
            names = [column.name for column in self.encoder_.columns]
            frame = self.encoder_.align(X, type(self).__name__).set_axis(names, axis=1)
            return frame[kept].infer_objects().to_numpy()
        check_columns(X, *kept)
        return X[kept]


class SensitivitySelector(TopVariables):
    """A pipeline step that keeps the variables that a neural net is most sensitive to.

    Parameters
    ----------
    n_variables : int, default=27
        The number of variables to keep.
    numeric : bool, default=False
        Whether the outcome is a number and not a class.
    random_state : int or None, default=0
        The seed.

    Attributes
    ----------
    sensitivity_ : Series
        What `net_sensitivity` returned.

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
