"""What every loader returns."""

from dataclasses import dataclass, field, replace
from html import escape
from typing import Any

import pandas as pd

from toolkit.tables.checks import check_choice


@dataclass(frozen=True, repr=False, eq=False)
class Dataset:
    """A table with its story.

    Attributes
    ----------
    frame : the features, the outcome, and the patient id where a patient has several rows
    label, by : the names of the outcome and of that id
    description : where it comes from, its credit and its traps
    simulated : True if no real patient is in it
    outcomes : other columns that are known only afterwards, and so are not in X
    variable_sets : named lists of features
    aside : further columns that are not in X
    ids : other ids, names and free text, which are neither in X nor drawn
    dictionary : what columns mean, with their units

    Examples
    --------
    >>> table = pd.DataFrame({"patient": [1, 1, 2], "area": [0.2, 0.3, 0.9], "ill": [0, 0, 1]})
    >>> Dataset(table, "ill", "Three made-up findings.", simulated=True, by="patient")
    Simulated data: 3 rows from 2 patients, 1 features, 0.0% of cells missing. Outcome: ill.
    Three made-up findings.
    """

    frame: pd.DataFrame
    label: Any
    description: str
    simulated: bool
    by: Any = None
    dictionary: dict[str, str] = field(default_factory=dict)
    outcomes: tuple[str, ...] = ()
    variable_sets: dict[str, list[str]] = field(default_factory=dict)
    aside: tuple[str, ...] = ()
    ids: tuple[Any, ...] = ()

    def __post_init__(self) -> None:
        if self.simulated:
            self.frame.attrs["simulated"] = True  # so that results and charts say so too

    @property
    def X(self) -> pd.DataFrame:
        """The features alone: no id, and nothing that gives the outcome away."""
        others = [self.label, *self.outcomes, *self.aside, *self.ids, self.by]
        return self.frame.drop(columns=[name for name in others if name is not None])

    def version(self, suffix: str) -> pd.DataFrame:
        """The columns that are named like a feature and this suffix, under the features' names."""
        check_choice(
            "version",
            suffix,
            {name.rsplit("_", 1)[1] for name in self.aside if name.rsplit("_", 1)[0] in self.X},
        )
        names = {f"{name}_{suffix}": name for name in self.X if f"{name}_{suffix}" in self.aside}
        return self.frame[list(names)].rename(columns=names)

    @property
    def y(self) -> pd.Series:
        return self.frame[self.label]

    @property
    def groups(self) -> pd.Series | None:
        """Each row's patient, or None if every row is another patient."""
        return None if self.by is None else self.frame[self.by]

    def among(self, rows: Any) -> "Dataset":
        """The rows with these index labels alone."""
        frame = self.frame[self.frame.index.isin(rows)]
        story = f"{self.description} Of {len(self.frame):,} rows, {len(frame):,} were selected."
        return replace(self, frame=frame, description=story.strip())

    def __repr__(self) -> str:
        X = self.X
        owners = f" from {self.frame[self.by].nunique():,} {self.by}s" if self.by else ""
        return (
            f"{'Simulated' if self.simulated else 'Real'} data: {len(X):,} rows{owners}, "
            f"{X.shape[1]} features, {X.isna().to_numpy().mean():.1%} of cells missing. "
            f"Outcome: {self.label}.\n{self.description}"
        )

    def _repr_html_(self) -> str:
        summary, description = escape(repr(self)).split("\n", 1)
        return f"<p><b>{summary}</b></p><p>{description}</p>"
