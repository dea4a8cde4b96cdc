"""Which rows belong to which patient, and each patient's one label."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from toolkit.tables.checks import as_frame, check_choice, check_columns
from toolkit.tables.encoding import factorize, kind_of
from toolkit.tables.flags import YES_NO, plain
from toolkit.tables.outcomes import check_complete, complete_codes
from toolkit.tables.wording import listed

_EVENTS = {"died", "dead", "death", "deceased", "expired", "expire", "mortality", "malignant"}


def with_column(table: Any, by: Hashable) -> pd.DataFrame:
    """The table with its patient id as a column, where it may have been in the index."""
    frame = as_frame(table)
    if (
        isinstance(by, Hashable)
        and by is not None
        and by not in frame.columns
        and by in frame.index.names
    ):
        frame = frame.reset_index(by)
    check_columns(frame, by)
    return frame


def _present(ids: pd.Index, codes: np.ndarray) -> tuple[pd.Index, np.ndarray]:
    """Without the ids that have no row."""
    present = np.bincount(codes, minlength=len(ids)) > 0
    return ids[present], (np.cumsum(present) - 1)[codes]


@dataclass(frozen=True)
class Patients:
    ids: pd.Index  # sorted
    codes: np.ndarray  # each row's place in `ids`
    times: np.ndarray  # orders the rows of a patient

    @classmethod
    def find(cls, frame: pd.DataFrame, by: Hashable, time: Hashable = None) -> Self:
        codes, ids = complete_codes(frame[by], "patient id")
        if isinstance(frame[by].dtype, pd.CategoricalDtype):
            ids, codes = _present(ids, codes)
        if time is None:
            return cls(ids.rename(by), codes, np.arange(len(codes)))
        check_columns(frame, time)
        if kind_of(frame[time]) == "nominal":
            raise ValueError(
                f"{time!r} holds text, which does not sort as times do. Convert it with "
                "pd.to_datetime or pd.to_numeric, or make it an ordered category."
            )
        return cls(ids.rename(by), codes, complete_codes(frame[time], "time")[0])

    def among(self, rows: np.ndarray, times: np.ndarray) -> Self:
        """The patients of the marked rows alone, ordered by these times."""
        return type(self)(
            *_present(self.ids, self.codes[rows]), pd.factorize(times[rows], sort=True)[0]
        )

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Each patient's mean of an array of rows × columns."""
        sums = [np.bincount(self.codes, column) for column in values.T]
        return np.transpose(sums) / self.sizes[:, None]

    def any(self, rows: np.ndarray) -> np.ndarray:
        """Tell for each patient whether any of their rows is marked True."""
        return np.bincount(self.codes[rows], minlength=len(self.ids)) > 0

    def least(self, keys: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
        """The rows that hold their patient's least key, give or take rounding. Gaps come last."""
        rows = np.arange(len(keys)) if among is None else among
        keys, codes = np.fmin(keys[rows], np.inf), self.codes[rows]
        least = np.full(len(self.ids), np.inf)
        np.minimum.at(least, codes, keys)
        return rows[keys <= (least + 1e-12 * np.abs(least))[codes]]

    def one_each(self, rows: np.ndarray) -> np.ndarray:
        """One of these rows for each patient, or -1 for a patient with none."""
        chosen = np.full(len(self.ids), -1)
        chosen[self.codes[rows]] = rows
        return chosen

    def constant(self, cells: pd.Series, late: np.ndarray | None = None) -> pd.Series:
        """Each patient's one value, which may be blank on some of their rows.

        If it is, and only `late` rows have it, it is a gap.
        """
        chosen, differs = self.agreed_rows(codes := factorize(cells)[0], np.flatnonzero(codes >= 0))
        if len(differs):
            raise ValueError(
                f"{cells.name!r} differs between the rows of patient {listed(differs, 3)}. If they "
                "have several stays, let by= be the stay's id."
            )
        if late is not None:
            blank, timely = (
                np.bincount(self.codes, rows) for rows in (codes < 0, (codes >= 0) & ~late)
            )
            chosen[(blank > 0) & (timely == 0)] = -1
        return pd.Series(cells.array.take(chosen, allow_fill=True), self.ids, name=cells.name)

    def is_single_valued(self, column: pd.Series) -> bool:
        """Tell whether no patient has two different values in a column."""
        codes = factorize(column)[0]
        return self.agreed_rows(codes, np.flatnonzero(codes >= 0))[1].empty

    def agreed_rows(self, codes: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, pd.Index]:
        """One of these rows for each patient, and the patients whose codes differ among them."""
        every = len(rows) == len(codes)
        owners, own = (self.codes, codes) if every else (self.codes[rows], codes[rows])
        (chosen := np.full(len(self.ids), -1))[owners] = rows
        return chosen, self.ids[np.unique(owners[own != codes[chosen][owners]])]

    def labels(self, cells: pd.Series, mixed_labels: Any) -> pd.Series:
        """Each patient's label. It may be left blank on some of their rows."""
        codes, levels = factorize(cells)
        if mixed_labels is not None:
            rules = ["first", "last", "lowest", "highest"]
            check_choice("rule or class for mixed_labels", mixed_labels, [*rules, *levels])
        known = np.flatnonzero(codes >= 0)
        chosen, mixed = self.agreed_rows(codes, known)
        if chosen.min() < 0:
            check_complete(cells, chosen[self.codes] < 0, "outcome")
        if len(mixed) and mixed_labels is not None:
            if mixed_labels in levels.tolist():
                known = self.least(codes != levels.tolist().index(mixed_labels), known)
            else:
                keys = self.times if mixed_labels in ("first", "last") else codes
                known = self.least(keys if mixed_labels in ("first", "lowest") else -keys, known)
            chosen, mixed = self.agreed_rows(codes, known)
        if len(mixed):
            name = "The outcome" if cells.name is None else repr(cells.name)
            unsettled = "" if mixed_labels is None else f", even with mixed_labels={mixed_labels!r}"
            raise ValueError(
                f"{name} differs between the rows of {len(mixed)} of {len(self.ids)} patients "
                f"({listed(mixed, 3)}), so they have no single label{unsettled}. "
                + _advice_on_mixed_labels(cells.name, levels)
            )
        return cells.iloc[chosen].set_axis(self.ids)


def _advice_on_mixed_labels(name: Hashable, levels: pd.Index) -> str:
    """Suggest a class only if its words show it to be the event.

    The rarest or the last class will not do: where that is survival, it would erase the deaths.
    """
    events = [level for level in levels if _is_event(level)]
    if not events and _is_event(name):
        events = [level for level in levels if YES_NO.get(plain(level)) == 1]
    if len(events) == 1:
        return f"Pass mixed_labels={listed(events)} to count the event if any row has it."
    return (
        f"Pass the class that is the event, one of {listed(levels)}, as mixed_labels= to count it "
        "if any row has it."
    )


def _is_event(text: object) -> bool:
    words = set(plain(text).split("_"))
    return bool(words & _EVENTS) and not words & {"no", "not", "non", "free", "without"}
