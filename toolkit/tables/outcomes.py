"""Class labels and patient ids: one value for each row of a table."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from toolkit.tables.checks import (
    as_frame,
    check_choice,
    check_columns,
    check_finite,
)
from toolkit.tables.encoding import factorize, kind_of
from toolkit.tables.flags import YES_NO, plain
from toolkit.tables.identifiers import name_hint
from toolkit.tables.levels import one_spelling
from toolkit.tables.wording import listed

_ANSWERS = {
    **YES_NO,
    **dict.fromkeys(
        ["positive", "pos", "present", "checked", "ja", "oui", "sim", "tak", "да", "是", "t"], 1
    ),
    **dict.fromkeys(
        [
            "negative",
            "neg",
            "absent",
            "unchecked",
            "nein",
            "non",
            "nao",
            "nie",
            "нет",
            "否",
            "f",
            "-1",
        ],
        0,
    ),
}


def one_a_row(what: str, given: Any, frame: pd.DataFrame) -> pd.Series:
    """Give one value for each row of a table, as a Series with the table's index.

    A Series that has the table's index in another order is matched by its index. Anything else is
    matched by position.
    """
    if given is None:
        raise ValueError(f"This requires {what} to be passed, but the target {what} is None.")
    if isinstance(given, pd.api.extensions.ExtensionArray | pd.Index):
        given = pd.Series(given)
    elif isinstance(given, pd.Series):
        if len(given) == len(frame) and not given.index.equals(frame.index):
            given = _aligned(what, given, frame.index)
    else:
        values = np.array(given, dtype=object) if isinstance(given, list) else np.asarray(given)
        given = pd.Series(column_or_1d(values, warn=True) if values.ndim != 1 else values)
    if len(given) != len(frame):
        raise ValueError(f"X has {len(frame)} rows and {what} has {len(given)}. They must match.")
    given = given.infer_objects() if given.dtype == object else given
    return given.set_axis(frame.index)


def _aligned(what: str, given: pd.Series, index: pd.Index) -> pd.Series:
    """Put a Series in the order of a table whose index differs, or refuse if that is in doubt."""
    if index.nlevels != given.index.nlevels:
        return given
    is_shared = index.isin(given.index)
    row_numbers = pd.RangeIndex(len(index))
    table_is_renumbered = index.equals(row_numbers)
    given_is_numbered = given.index.equals(row_numbers)
    if not is_shared.all() and (table_is_renumbered or given_is_numbered or not is_shared.any()):
        return given  # the two indexes have nothing to do with each other

    # Row numbers may have been handed out afresh after sorting, and would then match by chance.
    may_be_fresh = table_is_renumbered or (given_is_numbered and given.name is None)
    if is_shared.all() and index.is_unique and not may_be_fresh:
        return given.loc[index]
    raise ValueError(
        f"X and {what} have the same index in another order, or in part, so it is unclear which "
        f"rows belong together. Pass {what}.loc[X.index] to match them by index, or "
        f"{what}.to_numpy() to match them by position."
    )


def complete_codes(column: pd.Series, what: str) -> tuple[np.ndarray, pd.Index]:
    """Give the codes and levels of a column that must have no missing value."""
    codes, levels = factorize(column)
    check_complete(column, codes < 0, what)
    return codes.astype(np.int64), levels


def name_codes(column: pd.Series, what: str) -> tuple[np.ndarray, pd.Index]:
    """Give the codes and levels of patients or sites, whatever the case that they were typed in."""
    spelled_alike = one_spelling(column)
    return complete_codes(column if spelled_alike is None else spelled_alike, what)


def check_complete(column: pd.Series, is_missing: np.ndarray, what: str) -> None:
    """Refuse a column with missing values, and say where the first is."""
    if is_missing.any():
        name = "" if column.name is None else f" {column.name!r}"
        raise ValueError(
            f"The {what}{name} is missing (NaN) in {is_missing.sum()} of {len(column)} rows, "
            f"first at row {listed([column.index[is_missing.argmax()]])}. "
            "Fill it in, or drop those rows."
        )


def split_groups(X: Any, groups: Any) -> tuple[Any, np.ndarray | None]:
    """Give the table without its column of patient ids, and a code for each row's patient.

    `groups` is the ids, the name of their column or index, or False if every row is another
    patient. With None, an index serves if it repeats and is named as a patient id, or is the one
    that `flatten` left. `roles.find_roles` also looks among the columns.
    """
    frame = as_frame(X)
    if groups is False:
        return X, None
    if groups is None:
        name = patient_index_name(frame)
        if name is None:
            return X, None
        groups = frame.index.get_level_values(name)
    elif not pd.api.types.is_list_like(groups):
        if groups in frame.index.names and groups not in frame.columns:
            groups = frame.index.get_level_values(groups)
        else:
            check_columns(frame, groups)
            X = frame.drop(columns=groups)
            groups = frame[groups]
    codes, _ = name_codes(one_a_row("groups", groups, frame), "patient id")
    return X, pd.factorize(codes, sort=True)[0]


def sample_patients(
    patients: np.ndarray, n_patients: int, random_state: int | np.random.Generator | None
) -> np.ndarray:
    """Choose `n_patients` at random, and tell for each row whether its patient was chosen.

    `patients` holds each row's patient as a code from 0 upward.
    """
    random = np.random.default_rng(random_state)
    position_in_draw = random.permutation(patients.max() + 1)
    return position_in_draw[patients] < n_patients


def patient_index_name(frame: pd.DataFrame) -> Hashable:
    """Name the level of the index that repeats and is known to hold patient ids, if one is."""
    for name in frame.index.names:
        is_id = name_hint(name) == "patient id" or name in ("id", frame.attrs.get("by", "id"))
        if is_id and not frame.index.get_level_values(name).is_unique:
            return name
    return None


def has_usual_positive(labels: Sequence[Any]) -> bool:
    """Tell whether an outcome is 0 and 1, False and True, or no and yes."""
    return [_answer(label) for label in labels[:3]] in ([0, 1], [1, 0])


def _answer(label: Any) -> int | None:
    """Read a label as 1 for yes or 0 for no. In "2 - No", the word counts."""
    return _ANSWERS.get(re.sub(r"^\d[\W_]+(?=[^\W\d])", "", plain(label)))


def positive_index(labels: Sequence[Any], counts: np.ndarray, named: Any = None) -> int:
    """Give the index of the positive class among `labels`, whose sizes are `counts`.

    It is the class that the user named; else 1, True or yes, for an outcome of that kind; else the
    rarest, and the last of equally rare ones.

    >>> positive_index([0, 1], np.array([10, 90])), positive_index(["a", "b"], np.array([10, 90]))
    (1, 0)
    """
    if named is not None:
        check_choice("class", named, labels)
        return list(labels).index(named)
    if has_usual_positive(labels):
        return 1 if _answer(labels[1]) else 0
    return len(labels) - 1 - int(np.asarray(counts)[::-1].argmin())


@dataclass(frozen=True)
class Classes:
    """A class label for each row."""

    labels: np.ndarray  # those present, sorted, as scikit-learn wants them
    codes: np.ndarray  # each row's index in `labels`
    precedence: np.ndarray  # indices in `labels`, in the declared order: the first wins a tie
    declared: list[Any]  # with those that no row has

    @classmethod
    def learn(cls, y: Any, frame: pd.DataFrame) -> Self:
        """Read the outcome of a table, and refuse one that is not two or more classes."""
        column = one_a_row("y", y, frame)
        codes, levels = complete_codes(column, "outcome")
        if column.dtype.kind == "f" and not all(level.is_integer() for level in levels):
            raise ValueError(
                f"Unknown label type: the outcome is continuous ({listed(levels, 3)}) and this "
                "needs classes. Cut it into classes first, for instance with pd.cut."
            )
        present = np.flatnonzero(np.bincount(codes))
        if len(present) < 2:
            raise ValueError(
                f"The outcome has only one class, {listed(levels[present])}, so there is nothing "
                "to tell apart. Include rows of another class."
            )
        found = np.asarray(levels)[present]
        if found.dtype.kind in "iufb" or levels.inferred_type == "string":  # far quicker
            labels, precedence = np.unique(found, return_inverse=True)
        else:
            precedence, labels = factorize(pd.Series(np.asarray(levels[present])))
        index_of_level = np.zeros(len(levels), dtype=np.int64)
        index_of_level[present] = precedence
        return cls(np.asarray(labels), index_of_level[codes], precedence, levels.tolist())

    def positive(self, named: Any = None) -> int:
        """Give the index in `labels` of the positive class, by the rule of `positive_index`."""
        counts = np.bincount(self.codes, minlength=len(self.labels))
        return positive_index(self.labels.tolist(), np.where(counts > 0, counts, np.inf), named)


def most_probable(probabilities: np.ndarray, precedence: np.ndarray) -> np.ndarray:
    """Give each row's most probable class. Ties, within rounding, go by `precedence`."""
    by_class = probabilities.T[precedence]  # NumPy is slow along short rows
    tied = by_class >= by_class.max(axis=0) - 1e-9
    rank_from_end = np.arange(len(precedence), 0, -1, dtype=np.int32)[:, None]
    return precedence[-(tied * rank_from_end).max(axis=0)]


def class_probabilities(model: Any, X: Any, labels: np.ndarray) -> np.ndarray:
    """Give any fitted classifier's probability of each of `labels`, trained on or not."""
    if not hasattr(model, "predict_proba"):
        return (np.asarray(model.predict(X))[:, None] == labels).astype(float)
    return model.predict_proba(X) @ (np.asarray(model.classes_)[:, None] == labels)


def numeric_outcome(y: Any, frame: pd.DataFrame) -> np.ndarray:
    """Give a finite number for each row."""
    column = one_a_row("y", y, frame)
    check_complete(column, column.isna().to_numpy(), "outcome")
    if kind_of(column) == "duration":
        raise ValueError(
            "The outcome holds durations. Turn it into days: y / pd.Timedelta(days=1)."
        )
    if kind_of(column) != "number" and column.dtype.kind != "b":
        raise ValueError(
            f"The outcome must be numbers, and holds {listed(column.unique(), 3)}. For classes, "
            "use a classifier such as C45Classifier."
        )
    numbers = np.array(column, dtype=float)
    check_finite(column.to_frame("outcome" if column.name is None else column.name), numbers[None])
    return numbers
