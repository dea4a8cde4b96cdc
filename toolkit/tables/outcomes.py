"""Class labels and patient ids: one value for each row of a table."""

from collections.abc import Hashable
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
    is_id_name,
    is_patient_id_name,
    warn,
)
from toolkit.tables.encoding import factorize, kind_of
from toolkit.tables.wording import listed


def one_a_row(what: str, given: Any, frame: pd.DataFrame) -> pd.Series:
    """`given` as a Series with the frame's index, matched by position."""
    if given is None:
        raise ValueError(f"This requires {what} to be passed, but the target {what} is None.")
    if isinstance(given, pd.Series):
        if not given.index.equals(frame.index) and _same_rows(given.index, frame.index):
            warn(
                f"X and {what} have the same index in another order, and are matched by "
                f"position. To match them by index, pass {what}.loc[X.index]."
            )
    elif isinstance(given, pd.api.extensions.ExtensionArray | pd.Index):
        given = pd.Series(given)
    else:
        cells = np.array(given, dtype=object) if isinstance(given, list) else np.asarray(given)
        given = pd.Series(column_or_1d(cells, warn=True) if cells.ndim != 1 else cells)
    if len(given) != len(frame):
        raise ValueError(f"X has {len(frame)} rows and {what} has {len(given)}. They must match.")
    given = given.infer_objects() if given.dtype == object else given
    return given.set_axis(frame.index)


def _same_rows(one: pd.Index, other: pd.Index) -> bool:
    return len(one) == len(other) and bool(one.isin(other).all())


def complete_codes(cells: pd.Series, what: str) -> tuple[np.ndarray, pd.Index]:
    """Codes and levels of a column that may have no gap."""
    codes, levels = factorize(cells)
    check_complete(cells, codes < 0, what)
    return codes.astype(np.int64), levels


def check_complete(cells: pd.Series, gaps: np.ndarray, what: str) -> None:
    if gaps.any():
        name = "" if cells.name is None else f" {cells.name!r}"
        raise ValueError(
            f"The {what}{name} is missing (NaN) in {gaps.sum()} of {len(cells)} rows, first at "
            f"row {listed([cells.index[gaps.argmax()]])}. Fill it in, or drop those rows."
        )


def split_groups(X: Any, groups: Any) -> tuple[Any, np.ndarray | None]:
    """The features, and a code for each row's patient.

    `groups` is ids, or the name of their column or index. Without it, an index or index
    level of ids that repeat serves, such as `flatten` leaves with method="all".
    """
    frame = as_frame(X)
    if groups is None:
        names = [n for n in frame.index.names if is_id_name(n) or n == frame.attrs.get("by", "")]
        names.sort(key=lambda name: not is_patient_id_name(name))
        if not names or (groups := frame.index.get_level_values(names[0])).is_unique:
            return X, None
    elif isinstance(groups, Hashable) and not pd.api.types.is_list_like(groups):
        if groups in frame.index.names and groups not in frame.columns:
            groups = frame.index.get_level_values(groups)
        else:
            check_columns(frame, groups)
            X, groups = frame.drop(columns=groups), frame[groups]
    codes, _ = complete_codes(one_a_row("groups", groups, frame), "patient id")
    return X, pd.factorize(codes, sort=True)[0]


@dataclass(frozen=True)
class Classes:
    """A class label for each row."""

    labels: np.ndarray  # those present, sorted, as scikit-learn wants them
    codes: np.ndarray  # each row's place in `labels`
    precedence: np.ndarray  # places in `labels`, in the declared order: the first wins a tie
    declared: list[Any]  # with those that no row has

    @classmethod
    def learn(cls, y: Any, frame: pd.DataFrame) -> Self:
        cells = one_a_row("y", y, frame)
        codes, levels = complete_codes(cells, "outcome")
        if cells.dtype.kind == "f" and not all(level.is_integer() for level in levels):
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
        place = np.zeros(len(levels), dtype=np.int64)
        place[present] = precedence
        return cls(np.asarray(labels), place[codes], precedence, levels.tolist())

    def positive(self, named: Any = None) -> int:
        """The place of the named class, or else of the rarest (the last of equally rare ones)."""
        if named is None:
            return len(self.labels) - 1 - int(np.bincount(self.codes)[::-1].argmin())
        check_choice("class", named, self.labels.tolist())
        return self.labels.tolist().index(named)


def most_probable(probabilities: np.ndarray, precedence: np.ndarray) -> np.ndarray:
    """Each row's likeliest class. Ties, give or take rounding, go to the first in `precedence`."""
    by_class, k = probabilities.T[precedence], len(precedence)  # NumPy is slow along short rows
    tied = by_class >= by_class.max(axis=0) - 1e-9
    return precedence[-(tied * np.arange(k, 0, -1, dtype=np.int32)[:, None]).max(axis=0)]


def class_probabilities(model: Any, X: Any, labels: np.ndarray) -> np.ndarray:
    """Any fitted classifier's probabilities, a column for each of `labels`, trained on or not."""
    if not hasattr(model, "predict_proba"):
        return (np.asarray(model.predict(X))[:, None] == labels).astype(float)
    return model.predict_proba(X) @ (np.asarray(model.classes_)[:, None] == labels)


def numeric_outcome(y: Any, frame: pd.DataFrame) -> np.ndarray:
    """A finite number for each row."""
    cells = one_a_row("y", y, frame)
    check_complete(cells, cells.isna().to_numpy(), "outcome")
    if kind_of(cells) == "duration":
        raise ValueError(
            "The outcome holds durations. Turn it into days: y / pd.Timedelta(days=1)."
        )
    if kind_of(cells) != "number" and cells.dtype.kind != "b":
        raise ValueError(
            f"The outcome must be numbers, and holds {listed(cells.unique(), 3)}. For classes, use "
            "a classifier such as C45Classifier."
        )
    numbers = np.array(cells, dtype=float)
    check_finite(cells.to_frame("outcome" if cells.name is None else cells.name), numbers[None])
    return numbers
