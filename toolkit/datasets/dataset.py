"""What every loader returns, and `studies.prepare` too."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from html import escape
from typing import NamedTuple

import numpy as np
import pandas as pd

from toolkit.tables.checks import check_choice
from toolkit.tables.outcomes import one_a_row
from toolkit.tables.types import ColumnLike
from toolkit.tables.wording import counted


class Step(NamedTuple):
    """One step in the flow of a cohort: what remained after it, and what it left out."""

    step: str
    rows: int
    patients: int
    rows_left_out: int = 0
    patients_left_out: int = 0

    def leaving(self, reason: str, rows: int, patients: int) -> "Step":
        """Give the next step, after which so many rows and patients remain."""
        return Step(reason, rows, patients, self.rows - rows, self.patients - patients)


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """A table, with where it comes from and what its columns are for.

    Parameters
    ----------
    frame : DataFrame
        The variables, the outcome, and the patient id if a patient has several rows.
    label : column name
        The outcome.
    description : str
        Its source, its credit, and what was done to it.
    simulated : bool
        True if no real patient is in it.
    by : column name, optional
        The patient id.
    dictionary : dict, optional
        What the columns mean, with their units.
    outcomes : tuple of column names, optional
        Other columns that are known only afterwards, and so are not in `X`.
    variable_sets : dict, optional
        Lists of variables, by name.
    aside : tuple of column names, optional
        Further columns that are not in `X`.
    ids : tuple of column names, optional
        Other ids, names and free text, which are neither in `X` nor drawn.
    steps : tuple, optional
        The rows of `flow`, as `prepare` and `among` record them.
    warnings : tuple of str, optional
        The warnings that `prepare` gave, which a report repeats.

    Examples
    --------
    >>> table = pd.DataFrame({"patient": [1, 1, 2], "area": [0.2, 0.3, 0.9], "ill": [0, 0, 1]})
    >>> Dataset(table, "ill", "Three made-up findings.", simulated=True, by="patient")
    Simulated data: 3 rows from 2 patients, 1 feature, 0.0% of values missing. Outcome: ill.
    Three made-up findings.
    """

    frame: pd.DataFrame
    label: Hashable
    description: str
    simulated: bool
    by: Hashable = None
    dictionary: dict[str, str] = field(default_factory=dict)
    outcomes: tuple[Hashable, ...] = ()
    variable_sets: dict[str, list[str]] = field(default_factory=dict)
    aside: tuple[Hashable, ...] = ()
    ids: tuple[Hashable, ...] = ()
    steps: tuple[Step, ...] = ()
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.simulated:
            self.frame.attrs["simulated"] = True  # so that results and charts say so too

    @property
    def X(self) -> pd.DataFrame:
        """The variables alone: no id, and nothing that gives the outcome away."""
        others = [self.label, *self.outcomes, *self.aside, *self.ids, self.by]
        return self.frame.drop(columns=[name for name in others if name is not None])

    @property
    def y(self) -> pd.Series:
        """The outcome."""
        return self.frame[self.label]

    @property
    def groups(self) -> pd.Series | None:
        """Each row's patient, or None if every row is another patient."""
        return None if self.by is None else self.frame[self.by]

    @property
    def flow(self) -> pd.DataFrame:
        """For each step, the "rows" and "patients" that remained, and those that it left out."""
        return pd.DataFrame(self._all_steps()).set_index("step")

    def _all_steps(self) -> tuple[Step, ...]:
        return self.steps or (Step("In the table", len(self.frame), self._n_patients(self.frame)),)

    def _n_patients(self, frame: pd.DataFrame) -> int:
        return len(frame) if self.by is None else frame[self.by].nunique()

    def version(self, suffix: str) -> pd.DataFrame:
        """Give another version of the variables, such as the answers of the patients' partners.

        Parameters
        ----------
        suffix : str
            The ending of that version's columns, as "partner" is of "snoring_partner".

        Returns
        -------
        DataFrame
            Those columns, under the variables' own names.
        """
        variables = self.X.columns
        parts = [str(name).rpartition("_") for name in self.aside]
        check_choice("version", suffix, {ending for stem, _, ending in parts if stem in variables})
        names = {f"{name}_{suffix}": name for name in variables if f"{name}_{suffix}" in self.aside}
        return self.frame[list(names)].rename(columns=names)

    def among(self, rows: ColumnLike, rule: str = "") -> "Dataset":
        """Keep a subgroup of the rows, and record that in the `flow`.

        Parameters
        ----------
        rows : array-like
            The index labels of the rows to keep, or True or False for each row. A row for which
            that is missing is left out.
        rule : str, optional
            Who is kept, in words, such as "aged 75 or over". A report states it.

        Returns
        -------
        Dataset
            The subgroup.
        """
        if pd.api.types.infer_dtype(rows) == "boolean":
            is_kept = one_a_row("rows", rows, self.frame).astype("boolean").fillna(False)
        else:
            is_kept = self.frame.index.isin(rows)
        frame = self.frame[np.asarray(is_kept, dtype=bool)]
        rule = rule or "no rule was recorded"
        steps = self._all_steps()
        step = steps[-1].leaving(
            f"Not in the subgroup ({rule})", len(frame), self._n_patients(frame)
        )
        sentence = f"Of {len(self.frame):,} rows, {len(frame):,} were selected: {rule}."
        description = f"{self.description} {sentence}".strip()
        return replace(self, frame=frame, description=description, steps=(*steps, step))

    def _headline(self) -> str:
        X = self.X
        rows = counted(len(X), "row")
        if self.by is not None:
            rows += f" from {counted(self._n_patients(self.frame), str(self.by))}"
        return (
            f"{'Simulated' if self.simulated else 'Real'} data: {rows}, "
            f"{counted(X.shape[1], 'feature')}, {X.isna().to_numpy().mean():.1%} of values "
            f"missing. Outcome: {self.label}."
        )

    def __repr__(self) -> str:
        return f"{self._headline()}\n{self.description}"

    def _repr_html_(self) -> str:
        return f"<p><b>{escape(self._headline())}</b></p><p>{escape(self.description)}</p>"
