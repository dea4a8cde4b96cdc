"""What every loader returns."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from html import escape

import pandas as pd

from toolkit.tables.checks import check_choice
from toolkit.tables.wording import counted


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """A table with its outcome, the roles of its other columns, and its description.

    Parameters
    ----------
    frame : DataFrame
        The features, the outcome, and the patient id if a patient has several rows.
    label : column name
        The outcome.
    description : str
        Where the table comes from, who is to be credited, and what to beware of.
    simulated : bool
        True if no real patient is in it.
    by : column name, optional
        The patient id.
    dictionary : dict, optional
        What each column means, with its unit.
    outcomes : tuple of str, default=()
        Other columns that are known only afterwards, and so are not in `X`.
    variable_sets : dict, optional
        Named lists of features.
    aside : tuple of str, default=()
        Further columns that are not in `X`.
    ids : tuple of column names, default=()
        Other ids, names and free text, which are neither in `X` nor drawn.

    Attributes
    ----------
    X : DataFrame
        The features alone.
    y : Series
        The outcome.
    groups : Series or None
        Each row's patient, or None if every row is a different patient.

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
    outcomes: tuple[str, ...] = ()
    variable_sets: dict[str, list[str]] = field(default_factory=dict)
    aside: tuple[str, ...] = ()
    ids: tuple[Hashable, ...] = ()

    def __post_init__(self) -> None:
        if self.simulated:
            self.frame.attrs["simulated"] = True  # so that results and charts say so too

    @property
    def X(self) -> pd.DataFrame:
        """The features alone: no id, and nothing that gives the outcome away."""
        others = [self.label, *self.outcomes, *self.aside, *self.ids, self.by]
        return self.frame.drop(columns=[name for name in others if name is not None])

    def version(self, suffix: str) -> pd.DataFrame:
        """Give another version of the features, such as the answers of the patients' partners.

        Parameters
        ----------
        suffix : str
            The ending of that version's columns, as "partner" is of "snoring_partner".

        Returns
        -------
        DataFrame
            Those columns, under the names of the features.
        """
        features = self.X.columns
        parts = [name.rpartition("_") for name in self.aside]
        check_choice("version", suffix, {ending for stem, _, ending in parts if stem in features})
        names = {f"{name}_{suffix}": name for name in features if f"{name}_{suffix}" in self.aside}
        return self.frame[list(names)].rename(columns=names)

    @property
    def y(self) -> pd.Series:
        """The outcome."""
        return self.frame[self.label]

    @property
    def groups(self) -> pd.Series | None:
        """Each row's patient, or None if every row is a different patient."""
        return None if self.by is None else self.frame[self.by]

    def among(self, rows: Iterable[Hashable]) -> "Dataset":
        """Keep only some of the rows.

        Parameters
        ----------
        rows : list or Index
            The index labels of the rows to keep.

        Returns
        -------
        Dataset
            Those rows, with a description that says how many were selected.
        """
        frame = self.frame[self.frame.index.isin(rows)]
        story = f"{self.description} Of {len(self.frame):,} rows, {len(frame):,} were selected."
        return replace(self, frame=frame, description=story.strip())

    def __repr__(self) -> str:
        X = self.X
        kind = "Simulated" if self.simulated else "Real"
        rows = counted(len(X), "row")
        if self.by is not None:
            rows += f" from {counted(self.frame[self.by].nunique(), str(self.by))}"
        return (
            f"{kind} data: {rows}, {counted(X.shape[1], 'feature')}, "
            f"{X.isna().to_numpy().mean():.1%} of values missing. "
            f"Outcome: {self.label}.\n{self.description}"
        )

    def _repr_html_(self) -> str:
        summary, description = escape(repr(self)).split("\n", 1)
        return f"<p><b>{summary}</b></p><p>{description}</p>"
