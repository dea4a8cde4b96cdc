"""The flattenings by name."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from toolkit.flattening.choosing import draw, summed_distances
from toolkit.flattening.laboratory import summarise_tests
from toolkit.flattening.patients import Patients, with_column
from toolkit.flattening.summarising import summarise
from toolkit.flattening.units import check_column_units, unit_columns
from toolkit.flattening.window import Limit, Window
from toolkit.tables.checks import check_choice, check_columns
from toolkit.tables.distance import Space
from toolkit.tables.encoding import Encoder

SUMMARIES = ("mean", "median", "summary")
METHODS = ("all", *SUMMARIES, "medoid", "lowest", "highest", "random", "first", "last")
REDUCED_ATTRIBUTES = (
    "area",
    "compactness",
    "holes",
    "feret_elongation",
    "roughness",
    "principal_axis",
)


@dataclass(frozen=True)
class Flattening:
    """One way to flatten. The settings are `flatten`'s.

    Examples
    --------
    >>> Flattening("highest", "area").name
    'highest area'
    """

    method: str = "mean"
    column: Hashable = None
    columns: Sequence[Hashable] | str | None = None
    random_state: int | None = 0

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        if self.method in ("lowest", "highest") and self.column is None:
            raise ValueError(f"method={self.method!r} needs column=, the column to go by.")

    @property
    def name(self) -> str:
        extreme = self.method in ("lowest", "highest")
        return f"{self.method} {self.column}" if extreme else self.method

    def kept(self, features: pd.DataFrame) -> pd.DataFrame:
        """The columns that the flattened table is made from."""
        if self.columns is None:
            names = list(features.columns)
        elif isinstance(self.columns, str):
            reduced = self.columns == "reduced"
            names = list(REDUCED_ATTRIBUTES) if reduced else [self.columns]
        else:
            names = list(self.columns)
        check_columns(features, *names)
        if not names:
            raise ValueError("The table has no column to flatten besides its id and its label.")
        return features if self.columns is None else features.loc[:, names]

    def learn_scale(self, features: pd.DataFrame) -> tuple[Encoder, Space] | None:
        """The columns' ranges, if the method needs them. Nothing else is shared by patients."""
        if self.method != "medoid":
            return None
        encoder, values = Encoder.learn(self.kept(features))
        return encoder, Space.learn(values, encoder.has_levels)

    def chosen_rows(
        self, features: pd.DataFrame, patients: Patients, scale: tuple[Encoder, Space] | None = None
    ) -> np.ndarray:
        """For a method that keeps a real row: the position of each patient's."""
        encoder, values = Encoder.learn(features)
        if self.method == "medoid":
            own = (encoder, values) if self.columns is None else Encoder.learn(self.kept(features))
            if scale is None:
                kept, space = own[1], Space.learn(own[1], own[0].has_levels)
            else:
                kept, space = scale[0].encode(self.kept(features)), scale[1]
                unseen = scale[0].has_levels[:, None] & (kept < 0)
                kept[unseen] -= own[1][unseen]  # two new levels must still differ from each other
            keys = summed_distances(patients, kept, space)
        elif self.method in ("lowest", "highest"):
            check_columns(features, self.column)
            place = features.columns.get_loc(self.column)
            if encoder.columns[place].kind == "nominal" and features[self.column].dtype.kind != "b":
                raise ValueError(
                    f"{self.column!r} is nominal, so it has no {self.method} value. Choose a "
                    "numeric column, or make this one an ordered category."
                )
            keys = values[place]
        else:
            keys = np.zeros(len(features)) if self.method == "random" else patients.times
        tied = patients.least(-keys if self.method in ("highest", "last") else keys)
        return draw(patients, tied, values, self.random_state)

    def apply(
        self, features: pd.DataFrame, patients: Patients, scale: tuple[Encoder, Space] | None = None
    ) -> pd.DataFrame:
        kept = self.kept(features)
        if self.method in SUMMARIES:
            return summarise(kept, patients, self.method)
        if self.method == "all":
            Encoder.learn(kept)  # refuses what the other methods refuse
            return kept.set_axis(patients.ids[patients.codes])
        return kept.iloc[self.chosen_rows(features, patients, scale)].set_axis(patients.ids)


def split_table(
    table: Any, by: Hashable, label: Hashable, time: Hashable, mixed_labels: Any
) -> tuple[pd.DataFrame, Patients, pd.Series | None]:
    """The features, the patients, and each patient's label."""
    frame = with_column(table, by)
    patients, labels = Patients.find(frame, by, time), None
    if label is not None:
        check_columns(frame, label)
        labels = patients.labels(frame[label], mixed_labels)
    others = [name for name in (by, label, time) if name is not None]
    return frame.drop(columns=others), patients, labels


def flatten(
    table: pd.DataFrame,
    by: Hashable = "patient",
    label: Hashable = "diagnosis",
    method: str = "mean",
    *,
    column: Hashable = None,
    columns: Sequence[Hashable] | str | None = None,
    time: Hashable = None,
    variable: Hashable = None,
    value: Hashable = "value",
    unit: Hashable = None,
    window: tuple[Limit, Limit] | None = None,
    since: Hashable = None,
    constant: Sequence[Hashable] = (),
    leave_out: Sequence[Hashable] = (),
    mixed_labels: Any = None,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """One row for each patient, indexed by patient, with the label last.

    Gaps stay gaps: a summary is of the values that are there, and is a gap if there is none.

    Parameters
    ----------
    by, label : the columns of the patient id and of the outcome (None if there is none)
    method : str
        "mean", "median": of each column. A nominal column gives its commonest level, the first
        declared or sorted of equals.
        "summary": `n_rows`, and each column's `_min`, `_mean`, `_max` and `_std`, or `_mode`.
        "medoid": the real row with the least summed distance to the patient's others.
        "lowest", "highest": the real row that holds the extreme of `column`.
        "first", "last": by `time`, or else by the order of the table.
        "random": one real row, the baseline that the others must beat.
        "all": every row, with its patient's label.
    columns : names, or "reduced" for the paper's six attributes
        The features to keep. By default, all but the id, the label and the time.
    variable, value : for a laboratory's long table, the columns of each test's name and result
        Each test gives `_first`, `_last`, `_lowest`, `_highest`, `_count` and `_slope`, which is
        by least squares, per hour or per unit of a numeric `time`. `columns` names what else to
        keep, such as age; a value that was filled in only after the window is a gap.
    window, since : the first and last `time` to use, or None for no limit
        They count from the column `since`, such as the admission: (0, 24), or ("0h", "24h") for
        dates. A date with no hour, or at midnight, counts only if its day is over by the end.
        `.attrs["left_out"]` counts the rows left out, and the patients left with none, who keep a
        row of gaps unless the method is "all".
    mixed_labels : a class, "first", "last", "lowest" or "highest"
        Settles a patient whose rows have different labels, who is otherwise refused. A class
        wins if any row has it. "lowest" and "highest" go by the declared or sorted order.
    random_state : int, default 0
        Seeds "random" and the choice among tied rows, whatever their order in the table.

    Examples
    --------
    >>> table = pd.DataFrame({"patient": ["a", "a", "b"], "area": [1.0, 3.0, None],
    ...                       "diagnosis": ["benign", "benign", "malignant"]})
    >>> flatten(table)
             area  diagnosis
    patient
    a         2.0     benign
    b         NaN  malignant
    """
    flattening = Flattening(method, column, columns, random_state)
    timed = variable is not None or window is not None or since is not None
    if timed and (time is None or mixed_labels in ("first", "last")):
        raise ValueError(
            'A window or a long table needs time=, and takes neither "first" nor "last" for '
            "mixed_labels."
        )
    frame, patients, labels = split_table(table, by, label, None if timed else time, mixed_labels)
    check_columns(frame, *leave_out, *constant)
    is_long = variable is not None
    structure = [time, since, variable, value] if is_long else [time, since]
    units = unit_columns(frame, unit, structure)
    features = frame.drop(
        columns=[name for name in (*leave_out, *structure) if name is not None and name in frame]
    )
    notes: dict[str, object] = {"by": by} if method == "all" else {}

    if is_long:
        if method != "mean":
            raise ValueError("A long table takes no method: each test gives its six summaries.")
        check_columns(frame, variable, value)
        span = Window.find(frame, patients, time, since, window, [variable, value])
        tests = summarise_tests(
            frame[span.used], patients, span.used, span.times, variable, value, units
        )
        if isinstance(columns, str) and columns == "constant" and columns not in frame:
            others = features.drop(columns=[*units, *constant], errors="ignore")
            beside = [patients.constant(frame[name]) for name in constant]
            beside += _single_valued(others, patients, span)
        else:
            named = [] if columns is None else flattening.kept(frame).columns
            beside = [
                patients.constant(frame[name], span.late)
                for name in dict.fromkeys([*named, *constant])
            ]
        flat = pd.concat([*beside, tests], axis=1)
        notes["left_out"] = span.left_out
    elif timed:
        span = Window.find(frame, patients, time, since, window)
        if units:
            check_column_units(frame[span.used], units, flattening.kept(features).columns)
        flat = _flatten_window(flattening, features, patients, span, constant)
        notes["left_out"] = span.left_out
    else:
        if units:
            check_column_units(frame, units, flattening.kept(features).columns)
        flat = flattening.apply(features, patients)

    if labels is not None:
        each = labels.loc[flat.index] if method == "all" else labels
        flat = pd.concat([flat, pd.Series(each.array, flat.index, name=label)], axis=1)
    flat.attrs = frame.attrs | notes
    return flat


def _single_valued(features: pd.DataFrame, patients: Patients, span: Window) -> list[pd.Series]:
    """Give the columns that have one value for each patient, as far as it was known in time."""
    columns = []
    for _, column in features.items():
        if patients.is_single_valued(column):
            columns.append(span.value_in_time(column, patients))
    return [column for column in columns if column.notna().any()]


def _flatten_window(
    flattening: Flattening,
    features: pd.DataFrame,
    patients: Patients,
    span: Window,
    constant: Sequence[Hashable],
) -> pd.DataFrame:
    """Flatten the rows in the window. A patient who has none keeps only the constant columns."""
    flat = flattening.apply(features[span.used], patients.among(span.used, span.times))
    absent = patients.ids[~patients.any(span.used)]
    if len(absent):
        flat = flat.astype(dict.fromkeys(flat.select_dtypes(bool), "boolean"))
        if flattening.method == "all":
            flat = pd.concat([flat, flat.iloc[:0].reindex(absent)])
        else:
            flat = flat.reindex(patients.ids)
    if flattening.method == "summary":
        flat["n_rows"] = flat["n_rows"].fillna(0).astype(int)

    values = {
        name: patients.constant(column, span.late)
        for name, column in flattening.kept(features).items()
        if name in constant
        or ((len(absent) or column.hasnans) and span.is_constant(column, patients))
    }
    if values:
        constants = pd.DataFrame(values)
        if flattening.method in SUMMARIES:
            rows = np.arange(len(constants))
            constants = summarise(constants, Patients(patients.ids, rows, rows), flattening.method)
        for name, column in constants.items():
            if flattening.method != "summary" or not name.endswith(("n_rows", "_std")):
                flat[name] = column.loc[flat.index].array
    return flat
