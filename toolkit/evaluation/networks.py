"""The two small networks that the forest study holds its forest against."""

from typing import Any, Self

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from toolkit.runtime.budget import check_memory
from toolkit.runtime.compiling import kernel
from toolkit.runtime.progress import Progress
from toolkit.tables.checks import check_number
from toolkit.tables.design import DesignMatrix
from toolkit.tables.estimators import TableClassifier
from toolkit.tables.ordering import content_codes


class _Network(TableClassifier):
    def _learn(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """The rows as plain numbers and their classes, in an order that is not the file's."""
        values, classes = self._learn_table(X, y)
        self.design_, order = DesignMatrix(), np.argsort(content_codes([*values, classes.codes]))
        return self.design_.fit_transform(X)[order], classes.codes[order]

    def _used_positions(self) -> np.ndarray:
        return self.design_.sources_

    def _scores(self, points: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def decision_function(self, X: Any) -> np.ndarray:
        """A score for each class or, for two, the second's less the first's."""
        scores = self._by_parts(X, lambda values: self._scores(self.design_.expand(values)))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_[self.decide(np.c_[-scores, scores] if scores.ndim == 1 else scores)]


class LVQClassifier(_Network):
    """Kohonen's LVQ1: a row takes the class of the nearest prototype.

    Each class starts with `n_prototypes` of its own rows. Row by row, the nearest prototype is
    pulled closer if its class is right and pushed away if not, at a `rate` that falls to 0. A push
    is divided by the number of other classes, or many classes would drive the prototypes apart.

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

    def fit(self, X: Any, y: Any) -> Self:
        check_number("n_prototypes", self.n_prototypes, 1, whole=True)
        check_number("n_epochs", self.n_epochs, 0, whole=True)
        check_number("rate", self.rate, 0, 1)
        (points, codes), random = self._learn(X, y), np.random.default_rng(self.random_state)
        members = [random.permutation(np.flatnonzero(codes == c)) for c in np.unique(codes)]
        starts = np.concatenate([rows[: self.n_prototypes] for rows in members])
        self.prototypes_, self.owners_ = points[starts], codes[starts]
        rates = np.linspace(self.rate, 0, self.n_epochs * len(codes), endpoint=False)
        size = 1 + 200_000_000 // max(self.prototypes_.size, 1)  # rows between two interrupts
        with Progress("LVQ", len(rates)) as progress:
            for epoch in rates.reshape(-1, len(codes)):
                order = random.permutation(len(codes))
                for start in range(0, len(codes), size):
                    rows, steps = order[start : start + size], epoch[start : start + size]
                    _nudge(self.prototypes_, self.owners_, points[rows], codes[rows], steps)
                    progress.advance(len(rows))
        return self

    def _scores(self, points: np.ndarray) -> np.ndarray:
        scores = np.full((len(points), len(self.classes_)), -1e300)
        apart = cdist(self.prototypes_, points, "sqeuclidean")
        for owner in np.unique(self.owners_):
            scores[:, owner] = -apart[self.owners_ == owner].min(axis=0)
        return scores


@kernel
def _nudge(
    prototypes: np.ndarray,
    owners: np.ndarray,
    points: np.ndarray,
    codes: np.ndarray,
    rates: np.ndarray,
) -> None:
    n_others = max(owners.max(), 1)
    for row in range(len(points)):
        best, least = 0, np.inf
        for place in range(len(prototypes)):
            squared = 0.0
            for j in range(points.shape[1]):
                squared += (points[row, j] - prototypes[place, j]) ** 2
            if squared < least:
                best, least = place, squared
        step = rates[row] if owners[best] == codes[row] else -rates[row] / n_others
        for j in range(points.shape[1]):
            prototypes[best, j] += step * (points[row, j] - prototypes[best, j])


class ELMClassifier(_Network):
    """An extreme learning machine: `n_hidden` random tanh units, then ridge regression on them.

    Examples
    --------
    >>> ELMClassifier().fit([[0], [1], [8], [9]], [*"aabb"]).predict([[7]]).tolist()
    ['b']
    """

    def __init__(self, n_hidden: int = 100, ridge: float = 1, random_state: int | None = 0) -> None:
        self.n_hidden = n_hidden
        self.ridge = ridge
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        check_number("n_hidden", self.n_hidden, 1, 10_000, whole=True)
        check_number("ridge", self.ridge, 1e-9)
        (points, codes), random = self._learn(X, y), np.random.default_rng(self.random_state)
        size, task = points.shape[1], f"{self.n_hidden:,} hidden units on {len(points):,} rows"
        needed = 16 * self.n_hidden * (len(points) + self.n_hidden)
        check_memory(f"Fitting {task}", needed, "Lower n_hidden, or use fewer rows.")
        self.inward_ = random.normal(0, max(size, 1) ** -0.5, (size, self.n_hidden))
        self.biases_ = random.normal(size=self.n_hidden)
        hidden, targets = self._hidden(points), np.eye(len(self.classes_))[codes]
        system = hidden.T @ hidden + np.diag([self.ridge] * self.n_hidden + [0])
        self.outward_ = linalg.cho_solve(linalg.cho_factor(system), hidden.T @ targets)
        return self

    def _hidden(self, points: np.ndarray) -> np.ndarray:
        return np.c_[np.tanh(points @ self.inward_ + self.biases_), np.ones(len(points))]

    def _scores(self, points: np.ndarray) -> np.ndarray:
        return self._hidden(points) @ self.outward_
