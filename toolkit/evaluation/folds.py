"""Stratified folds that keep each patient whole."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from toolkit.flattening.patients import with_column
from toolkit.tables.checks import as_frame, check_number
from toolkit.tables.ordering import content_codes
from toolkit.tables.outcomes import Classes, split_groups


def holders(classes: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """The number of patients who have a row of each class."""
    n = patients.max() + 1
    return np.bincount(pd.unique(classes * n + patients) // n)


def deal(
    classes: np.ndarray,
    patients: np.ndarray,
    n_splits: int,
    n_repeats: int,
    random_state: int | None,
) -> np.ndarray:
    """Each row's fold in each repeat. A patient counts under the rarest class of their rows."""
    check_number("n_splits", n_splits, 2, whole=True)
    check_number("n_repeats", n_repeats, 1, whole=True)
    n = patients.max() + 1
    if n < n_splits:
        raise ValueError(f"{n} patients cannot fill {n_splits} folds. Pass a lower n_splits.")
    rarity = np.argsort(np.argsort(-holders(classes, patients), kind="stable"))
    strata = np.zeros(n, dtype=int)
    np.maximum.at(strata, patients, rarity[classes])
    random, folds = np.random.default_rng(random_state), np.empty((n_repeats, n), dtype=int)
    for repeat in folds:
        repeat[np.lexsort((random.random(n), strata))] = np.arange(n) % n_splits
    return folds[:, patients]


def training_part(
    classes: np.ndarray, patients: np.ndarray, share: float, random_state: Any, offset: float = 0.5
) -> np.ndarray:
    """The rows of this share of the patients, stratified. `offset` rounds each class's part."""
    n = patients.max() + 1
    place = deal(classes, patients, n, 1, random_state)[0]  # in a line, class by class
    return np.floor((place + 1) * share + offset) > np.floor(place * share + offset)


def numbered(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """A patient number for each row of a table with no ids, whatever the order of its rows."""
    return np.argsort(np.argsort(content_codes([*values, classes])))


class PatientFolds(BaseCrossValidator):
    """`evaluate`'s folds, as the `cv` of a grid search.

    Patients are told apart by `groups`, if `split` is given them, and else by the column `by`.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"patient": list("aabbccdd"), "area": range(8)})
    >>> [test.tolist() for _, test in PatientFolds(n_splits=2).split(X, [0] * 4 + [1] * 4)]
    [[2, 3, 6, 7], [0, 1, 4, 5]]
    """

    def __init__(
        self,
        by: Hashable = "patient",
        n_splits: int = 5,
        n_repeats: int = 1,
        random_state: int | None = 0,
    ) -> None:
        self.by = by
        self.n_splits = n_splits
        self.n_repeats = n_repeats
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits * self.n_repeats

    def _iter_test_masks(self, X: Any, y: Any, groups: Any = None) -> Iterator[np.ndarray]:
        _, patients = split_groups(
            X, with_column(X, self.by)[self.by] if groups is None else groups
        )
        assert patients is not None
        classes = Classes.learn(y, as_frame(X)).codes
        for folds in deal(classes, patients, self.n_splits, self.n_repeats, self.random_state):
            yield from (folds == fold for fold in range(self.n_splits))
