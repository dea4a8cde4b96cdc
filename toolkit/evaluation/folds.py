"""Stratified folds that keep each patient whole."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import (
    BaseCrossValidator,
    GroupKFold,
    KFold,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedKFold,
    StratifiedShuffleSplit,
)
from sklearn.preprocessing import TargetEncoder

from toolkit.flattening import FlattenedClassifier
from toolkit.flattening.patients import with_column
from toolkit.tables.checks import as_frame, check_number
from toolkit.tables.ordering import content_codes
from toolkit.tables.outcomes import Classes, split_groups

_MIX_PATIENTS = (
    KFold,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedKFold,
    StratifiedShuffleSplit,
)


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


def with_patient_folds(model: Any, patients: pd.Series, stratify: bool) -> Any:
    """Give a clone in which every search, calibration or stack keeps patients whole.

    `patients` has the patient of each row that the model will be fitted on.
    """
    settings = model.get_params()
    flatteners = [name for name, part in settings.items() if isinstance(part, FlattenedClassifier)]
    replacements = {}
    for name, cv in settings.items():
        owner_name, _, setting = name.rpartition("__")
        if setting != "cv" or not (cv is None or isinstance(cv, int) or hasattr(cv, "split")):
            continue
        if isinstance(model, FlattenedClassifier) or name.startswith(tuple(flatteners)):
            continue  # it is given a row for each patient
        if not isinstance(settings.get(owner_name), TargetEncoder):  # which takes a number only
            replacements[name] = _InnerFolds(cv, patients, stratify)
    return clone(model).set_params(**replacements) if replacements else model


class _InnerFolds(BaseCrossValidator):
    """The folds inside a model, which is not told who the patients are."""

    def __init__(self, cv: Any, patients: pd.Series, stratify: bool) -> None:
        self.cv = cv
        self.patients = patients
        self.stratify = stratify

    def _splitter(self) -> Any:
        """Keep a splitter that heeds patients or time, and replace one that would mix them."""
        if self.cv is None or isinstance(self.cv, int):
            n_splits = self.cv or 5
        elif isinstance(self.cv, _MIX_PATIENTS):
            n_splits = max(getattr(self.cv, "cvargs", vars(self.cv))["n_splits"], 2)
        else:
            return self.cv
        return PatientFolds(n_splits=n_splits) if self.stratify else GroupKFold(n_splits)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self._splitter().get_n_splits(X, y, self._patients_of(X, y))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Any]:
        rows = np.zeros((X.shape[0], 1))
        return self._splitter().split(rows, np.asarray(y), self._patients_of(X, y))

    def _patients_of(self, X: Any, y: Any) -> np.ndarray:
        if X is None or X.shape[0] == len(self.patients):
            return self.patients.to_numpy()
        # These are folds within folds, so the rows are found again by their index.
        by_label = self.patients.groupby(self.patients.index.to_flat_index())
        indexed = next(
            (part for part in (y, X) if isinstance(part, pd.Series | pd.DataFrame)), None
        )
        if indexed is None or (by_label.nunique() > 1).any():
            raise ValueError(
                "This model has folds within folds, and its rows cannot be traced to their "
                "patients. Give the table an index without repeats, with reset_index(drop=True)."
            )
        return by_label.first().loc[indexed.index.to_flat_index()].to_numpy()
