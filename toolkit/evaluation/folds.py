"""Folds that keep each patient whole: stratified, by site, or from the user's splitter."""

import warnings
from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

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
    check_cv,
)
from sklearn.preprocessing import TargetEncoder

from toolkit.flattening import FlattenedClassifier
from toolkit.flattening.patients import with_column
from toolkit.tables.checks import as_frame, check_number
from toolkit.tables.ordering import content_codes
from toolkit.tables.outcomes import Classes, one_a_row, split_groups
from toolkit.tables.wording import counted

if TYPE_CHECKING:
    from toolkit.evaluation.cohort import Cohort

Splitter: TypeAlias = BaseCrossValidator | Iterable[tuple[np.ndarray, np.ndarray]] | int

_MOST_SITE_FOLDS = 20
_MIX_PATIENTS = (
    KFold,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedKFold,
    StratifiedShuffleSplit,
)


class Split(NamedTuple):
    """Whether each row is in one fold's training part, and whether it is in its test part."""

    train: np.ndarray
    test: np.ndarray


class Plan(NamedTuple):
    """The folds of one cohort."""

    splits: list[Split]
    n_repeats: int  # how often every tested row is tested, at the least
    description: str


def plan_folds(
    cohort: "Cohort", cv: Splitter | None, n_splits: int, n_repeats: int, random_state: int | None
) -> Plan:
    """Lay out the folds: by the user's splitter, or by site, or else stratified and repeated."""
    if isinstance(cv, int):
        n_splits, cv = cv, None
    if cv is not None:
        splits = _splits_of(cv, cohort)
        description = f"in {counted(len(splits), 'given fold')}"
    elif cohort.sites is not None:
        folds = _site_folds(cohort.sites)
        splits = [Split(folds != fold, folds == fold) for fold in range(folds.max() + 1)]
        description = "with each site held out in turn"
        if len(splits) < len(np.unique(cohort.sites)):
            description = f"with each of {len(splits)} groups of sites held out in turn"
    else:
        dealt = cohort.folds(n_splits, n_repeats, random_state)
        splits = [Split(folds != k, folds == k) for folds in dealt for k in range(n_splits)]
        return Plan(splits, n_repeats, f"in {n_repeats} × {n_splits} folds")

    whole = [_with_whole_patients(split, cohort) for split in splits]
    if any((new.train != old.train).any() for new, old in zip(whole, splits, strict=True)):
        description += " (a tested patient's other rows were not trained on)"
    n_tests = np.sum([split.test for split in whole], axis=0)
    return Plan(whole, int(n_tests[n_tests > 0].min()), description)


def _site_folds(sites: np.ndarray) -> np.ndarray:
    """Give each site a fold of its own or, if there are many, fill ten folds about equally."""
    _, sites, sizes = np.unique(sites, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise ValueError("All rows are from one site, so none can be held out. Leave sites= out.")
    if len(sizes) <= _MOST_SITE_FOLDS:
        return sites
    fold_sizes = np.zeros(10, dtype=int)
    fold_of_site = np.empty(len(sizes), dtype=int)
    for site in np.argsort(-sizes, kind="stable"):
        fold_of_site[site] = fold_sizes.argmin()
        fold_sizes[fold_of_site[site]] += sizes[site]
    return fold_of_site[sites]


def _splits_of(cv: Any, cohort: "Cohort") -> list[Split]:
    """Ask the user's splitter. One that deals rows at random is given the patients instead."""
    n_rows = len(cohort.y)
    unit_of_row = np.arange(n_rows)
    if cohort.grouped and isinstance(cv, _MIX_PATIENTS):
        _, first_rows, unit_of_row = np.unique(
            cohort.patients, return_index=True, return_inverse=True
        )
        pairs = list(cv.split(first_rows, cohort.truth[first_rows]))
    else:
        groups = cohort.patients if cohort.sites is None else cohort.sites
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            pairs = list(check_cv(cv).split(cohort.X, cohort.truth, groups))
    if not pairs:
        raise ValueError("cv gives no folds. Check the splitter, or the list of pairs.")

    splits = []
    for train, test in pairs:
        masks = np.zeros((2, unit_of_row.max() + 1), dtype=bool)
        for mask, rows in zip(masks, (train, test), strict=True):
            if isinstance(rows, pd.Series) and rows.dtype.kind == "b":
                rows = one_a_row("cv", rows, as_frame(cohort.X)).to_numpy(bool, na_value=False)
            mask[rows] = True
        splits.append(Split(*masks[:, unit_of_row]))
    return splits


def _with_whole_patients(split: Split, cohort: "Cohort") -> Split:
    """Take the rows of the tested patients out of the training part."""
    is_tested = np.bincount(cohort.patients, split.test)[cohort.patients] > 0
    train = split.train & ~is_tested
    if not train.any() or not split.test.any():
        raise ValueError(
            "A fold has no rows to test, or no patients to train on besides those that it tests. "
            f"Check cv= or sites=. {cohort.roles.summary()} If patients are numbered afresh at "
            "each site, join the site and the number into one id, or pass groups=False."
        )
    return Split(train, is_tested if cohort.unit == "patient" else split.test)


def patients_per_class(classes: np.ndarray, patients: np.ndarray) -> np.ndarray:
    """Count the patients who have a row of each class."""
    n_patients = patients.max() + 1
    return np.bincount(pd.unique(classes * n_patients + patients) // n_patients)


def deal(
    classes: np.ndarray,
    patients: np.ndarray,
    n_splits: int,
    n_repeats: int,
    random_state: int | np.random.Generator | None,
) -> np.ndarray:
    """Give each row's fold in each repeat. A patient counts under their rarest class."""
    check_number("n_splits", n_splits, 2, whole=True)
    check_number("n_repeats", n_repeats, 1, whole=True)
    n_patients = patients.max() + 1
    if n_patients < n_splits:
        raise ValueError(
            f"{n_patients} patients cannot fill {n_splits} folds. Pass a lower n_splits."
        )
    rarity = np.argsort(np.argsort(-patients_per_class(classes, patients), kind="stable"))
    strata = np.zeros(n_patients, dtype=int)
    np.maximum.at(strata, patients, rarity[classes])

    random = np.random.default_rng(random_state)
    folds = np.empty((n_repeats, n_patients), dtype=int)
    for repeat in folds:
        # The patients line up class by class, at random within each, and are dealt like cards.
        line = np.lexsort((random.random(n_patients), strata))
        repeat[line] = np.arange(n_patients) % n_splits
    return folds[:, patients]


def training_part(
    classes: np.ndarray,
    patients: np.ndarray,
    proportion: float,
    random_state: int | np.random.Generator | None,
    offset: float = 0.5,
) -> np.ndarray:
    """Mark the rows of a stratified proportion of the patients. `offset` sets the rounding."""
    position_in_line = deal(classes, patients, patients.max() + 1, 1, random_state)[0]
    n_chosen_before = np.floor(position_in_line * proportion + offset)
    return np.floor((position_in_line + 1) * proportion + offset) > n_chosen_before


def numbered(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Give a patient number to each row of a table with no ids, whatever the order of its rows."""
    return np.argsort(np.argsort(content_codes([*values, classes])))


class PatientFolds(BaseCrossValidator):
    """The folds of `evaluate`, as the `cv` of a grid search.

    Parameters
    ----------
    by : column name, default="patient"
        The patient id, which serves if `split` is given no `groups`.
    n_splits : int, default=5
        The number of stratified folds.
    n_repeats : int, default=1
        How often the patients are dealt into folds.
    random_state : int or None, default=0
        The seed of the folds.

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

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        """Count the folds of all repeats.

        Parameters
        ----------
        X : object
            Not used.
        y : object
            Not used.
        groups : object
            Not used.

        Returns
        -------
        int
            The number of folds.
        """
        return self.n_splits * self.n_repeats

    def _iter_test_masks(self, X: Any, y: Any, groups: Any = None) -> Iterator[np.ndarray]:
        if groups is None:
            groups = with_column(X, self.by)[self.by]
        _, patients = split_groups(X, groups)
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
