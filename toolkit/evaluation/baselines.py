"""The models that ours are compared with: scikit-learn's, and two small networks."""

from typing import Any, Self

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from toolkit.runtime.budget import check_memory
from toolkit.runtime.compiling import kernel
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import check_number
from toolkit.tables.design import DesignMatrix
from toolkit.tables.estimators import TableClassifier
from toolkit.tables.ordering import content_codes
from toolkit.tables.types import ColumnLike, TableLike


def logistic_regression(C: float = 0.05) -> Pipeline:
    """Make a ridge logistic regression that takes text and missing values, through `DesignMatrix`.

    Parameters
    ----------
    C : float, default=0.05
        The inverse of the penalty on standardised columns. A lower C shrinks the coefficients more.

    Returns
    -------
    Pipeline
        The model, not yet fitted.

    Examples
    --------
    >>> logistic_regression().fit([["a"], ["a"], ["b"], ["b"]], [0, 0, 1, 1]).predict([["b"]])
    array([1])
    """
    return make_pipeline(DesignMatrix(), LogisticRegression(C=C, max_iter=1000))


def neural_net(numeric: bool = False, random_state: int | None = 0) -> Pipeline:
    """Make a neural net with 8 hidden units and strong weight decay, through `DesignMatrix`.

    Parameters
    ----------
    numeric : bool, default=False
        Whether the outcome is a number and not a class.
    random_state : int or None, default=0
        The seed.

    Returns
    -------
    Pipeline
        The model, not yet fitted.

    Examples
    --------
    >>> from toolkit.datasets import load_wdbc
    >>> data = load_wdbc()
    >>> neural_net().fit(data.X[::2], data.y[::2]).score(data.X[1::2], data.y[1::2]) > 0.94
    True
    """
    perceptron = MLPRegressor if numeric else MLPClassifier
    net = perceptron(
        hidden_layer_sizes=(8,),
        alpha=10 if numeric else 3,
        learning_rate_init=0.01,
        tol=1e-3,
        n_iter_no_change=4,
        max_iter=1000,
        random_state=random_state,
    )
    if numeric:
        net = TransformedTargetRegressor(net, transformer=StandardScaler())
    return make_pipeline(DesignMatrix(), net)


class _Network(TableClassifier):
    def _learn(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Give the rows as plain numbers, and their classes, in an order that is not the file's."""
        values, classes = self._learn_table(X, y)
        self.design_ = DesignMatrix()
        order = np.argsort(content_codes([*values, classes.codes]))
        return self.design_.fit_transform(X)[order], classes.codes[order]

    def _used_positions(self) -> np.ndarray:
        return self.design_.sources_

    def _scores(self, points: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def decision_function(self, X: TableLike) -> np.ndarray:
        """Score each class.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            New rows.

        Returns
        -------
        ndarray
            A score for each row and class or, for two classes, the second's minus the first's.
        """
        scores = self._by_parts(X, lambda values: self._scores(self.design_.expand(values)))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: TableLike) -> np.ndarray:
        """Predict the class with the highest score.

        Parameters
        ----------
        X : DataFrame or array of shape (n_rows, n_columns)
            New rows.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predicted classes.
        """
        scores = self.decision_function(X)
        return self.classes_[self.decide(np.c_[-scores, scores] if scores.ndim == 1 else scores)]


class LVQClassifier(_Network):
    """Kohonen's LVQ1: a row takes the class of the nearest prototype.

    Each class starts with `n_prototypes` of its own rows. Row by row, the nearest prototype is
    pulled closer if its class is right and pushed away if not, at a `rate` that falls to 0. A push
    is divided by the number of other classes, or many classes would drive the prototypes apart.

    Parameters
    ----------
    n_prototypes : int, default=10
        The number of prototypes of each class.
    n_epochs : int, default=20
        The number of passes over the rows.
    rate : float, default=0.1
        The learning rate at the start.
    random_state : int or None, default=0
        The seed.

    Attributes
    ----------
    prototypes_ : ndarray of shape (n_prototypes, n_inputs)
        The prototypes, in the units of `DesignMatrix`.
    owners_ : ndarray of shape (n_prototypes,)
        The index in `classes_` of each prototype's class.

    Examples
    --------
    >>> LVQClassifier().fit([[0], [1], [8], [9]], [*"aabb"]).predict([[7]]).tolist()
    ['b']
    """

    def __init__(
        self,
        n_prototypes: int = 10,
        n_epochs: int = 20,
        rate: float = 0.1,
        random_state: int | None = 0,
    ) -> None:
        self.n_prototypes = n_prototypes
        self.n_epochs = n_epochs
        self.rate = rate
        self.random_state = random_state

    def fit(self, X: TableLike, y: ColumnLike) -> Self:
        """Train the prototypes.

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
        check_number("n_prototypes", self.n_prototypes, 1, whole=True)
        check_number("n_epochs", self.n_epochs, 0, whole=True)
        check_number("rate", self.rate, 0, 1)
        points, codes = self._learn(X, y)
        random = np.random.default_rng(self.random_state)
        members = [random.permutation(np.flatnonzero(codes == c)) for c in np.unique(codes)]
        starts = np.concatenate([rows[: self.n_prototypes] for rows in members])
        self.prototypes_ = points[starts]
        self.owners_ = codes[starts]
        rates = np.linspace(self.rate, 0, self.n_epochs * len(codes), endpoint=False)
        size = 1 + 200_000_000 // max(self.prototypes_.size, 1)  # rows between two interrupts
        with Progress("LVQ", len(rates)) as progress:
            for epoch in rates.reshape(-1, len(codes)):
                order = random.permutation(len(codes))
                for start in range(0, len(codes), size):
                    rows = order[start : start + size]
                    steps = epoch[start : start + size]
                    _move_nearest_prototypes(
                        self.prototypes_, self.owners_, points[rows], codes[rows], steps
                    )
                    progress.advance(len(rows))
        return self

    def _scores(self, points: np.ndarray) -> np.ndarray:
        scores = np.full((len(points), len(self.classes_)), -1e300)
        distances = cdist(self.prototypes_, points, "sqeuclidean")
        for owner in np.unique(self.owners_):
            scores[:, owner] = -distances[self.owners_ == owner].min(axis=0)
        return scores


@kernel
def _move_nearest_prototypes(
    prototypes: np.ndarray,
    owners: np.ndarray,
    points: np.ndarray,
    codes: np.ndarray,
    rates: np.ndarray,
) -> None:
    n_others = max(owners.max(), 1)
    for row in range(len(points)):
        best = 0
        least = np.inf
        for prototype in range(len(prototypes)):
            squared = 0.0
            for j in range(points.shape[1]):
                squared += (points[row, j] - prototypes[prototype, j]) ** 2
            if squared < least:
                best = prototype
                least = squared
        step = rates[row] if owners[best] == codes[row] else -rates[row] / n_others
        for j in range(points.shape[1]):
            prototypes[best, j] += step * (points[row, j] - prototypes[best, j])


class ELMClassifier(_Network):
    """An extreme learning machine: `n_hidden` random tanh units, then ridge regression on them.

    Parameters
    ----------
    n_hidden : int, default=100
        The number of hidden units, whose weights are drawn at random and never trained.
    ridge : float, default=1
        The penalty on the output weights.
    random_state : int or None, default=0
        The seed.

    Attributes
    ----------
    inward_ : ndarray of shape (n_inputs, n_hidden)
        The random weights of the hidden units.
    outward_ : ndarray of shape (n_hidden + 1, n_classes)
        The fitted output weights.

    Examples
    --------
    >>> ELMClassifier().fit([[0], [1], [8], [9]], [*"aabb"]).predict([[7]]).tolist()
    ['b']
    """

    def __init__(self, n_hidden: int = 100, ridge: float = 1, random_state: int | None = 0) -> None:
        self.n_hidden = n_hidden
        self.ridge = ridge
        self.random_state = random_state

    def fit(self, X: TableLike, y: ColumnLike) -> Self:
        """Draw the hidden units, and fit the output weights.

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
        check_number("n_hidden", self.n_hidden, 1, 10_000, whole=True)
        check_number("ridge", self.ridge, 1e-9)
        points, codes = self._learn(X, y)
        random = np.random.default_rng(self.random_state)
        size = points.shape[1]
        task = f"{self.n_hidden:,} hidden units on {len(points):,} rows"
        needed = 16 * self.n_hidden * (len(points) + self.n_hidden)
        check_memory(f"Fitting {task}", needed, "Lower n_hidden, or use fewer rows.")
        self.inward_ = random.normal(0, max(size, 1) ** -0.5, (size, self.n_hidden))
        self.biases_ = random.normal(size=self.n_hidden)
        hidden = self._hidden(points)
        targets = np.eye(len(self.classes_))[codes]
        system = hidden.T @ hidden + np.diag([self.ridge] * self.n_hidden + [0])
        self.outward_ = linalg.cho_solve(linalg.cho_factor(system), hidden.T @ targets)
        return self

    def _hidden(self, points: np.ndarray) -> np.ndarray:
        return np.c_[np.tanh(points @ self.inward_ + self.biases_), np.ones(len(points))]

    def _scores(self, points: np.ndarray) -> np.ndarray:
        return self._hidden(points) @ self.outward_
