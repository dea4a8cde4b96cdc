"""`flatten` and its methods."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from toolkit.flattening._methods import draw_one_each, summarise, summed_distances
from toolkit.flattening.laboratory import check_column_units, summarise_tests, unit_columns
from toolkit.flattening.patients import Limit, Patients, Window, with_column
from toolkit.tables.checks import check_choice, check_columns
from toolkit.tables.distance import Space
from toolkit.tables.encoding import Encoder
from toolkit.tables.types import TableLike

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

Scale: TypeAlias = tuple[Encoder, Space]  # the levels and ranges by which the medoid measures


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
    mixed_labels: Hashable = None,
    random_state: int | None = 0,
    scale: Scale | None = None,
) -> pd.DataFrame:
    """Turn a table with several rows per patient into one with a row for each patient.

    A summary uses the values that are there, and is missing if there is none.

    Parameters
    ----------
    table : DataFrame
        The visits, findings or laboratory results.
    by : column name, default="patient"
        The patient id, which may also be in the index.
    label : column name or None, default="diagnosis"
        The outcome, or None if there is none.
    method : str, default="mean"
        How a patient's row is made.

        - "mean", "median": that of each column. A nominal column gives its most frequent level,
          and a tie goes to the first in the declared or sorted order.
        - "summary": `n_rows`, and each column's `_min`, `_mean`, `_max` and `_std`, or `_mode`.
        - "medoid": the real row with the smallest summed distance to the patient's other rows.
        - "lowest", "highest": the real row that holds the extreme of `column`.
        - "first", "last": by `time`, or else by the order of the table.
        - "random": one real row, the baseline that the others must beat.
        - "all": every row, with its patient's label.
    column : column name, optional
        The column that "lowest" and "highest" go by.
    columns : list of column names, "reduced" or "constant", optional
        The columns to keep. The default is all but the id, the label and the time, or none in a
        long table. "reduced" is `REDUCED_ATTRIBUTES`. In a long table, "constant" is every column
        that has one value for each patient by the end of the window.
    time : column name, optional
        When each row was recorded, as numbers, dates or durations.
    variable : column name, optional
        The name of each row's test, which makes this a laboratory's long table. Each test gives
        `_first`, `_last`, `_lowest`, `_highest`, `_count` and `_slope`. The slope is by least
        squares, per hour or per unit of a numeric `time`.
    value : column name, default="value"
        The result of each row's test in a long table.
    unit : column name or False, optional
        The unit of each row. By default such a column is found by its content, and False states
        that there is none. A test or column whose values are in different units is refused.
    window : pair, optional
        The first and the last `time` to use, as in (0, 24), or ("0h", "24h") for dates. None is no
        limit. If no date in `time` has an hour, a row counts only if its day is over by the end.
    since : column name, optional
        What the window counts from for each patient, such as the admission.
    constant : list of column names, default=()
        Columns that describe the patient, and are kept even if no row lies in the window. Age, sex
        and any column that the table shows never to change are found without being named.
    leave_out : list of column names, default=()
        Columns to drop. Unlike columns that are dropped beforehand, they are searched for units.
    mixed_labels : class, "first", "last", "lowest" or "highest", optional
        The label of a patient whose rows have different ones, who is otherwise refused. A class
        wins if any row has it. "lowest" and "highest" go by the declared or sorted order.
    random_state : int or None, default=0
        The seed for "random" and for the choice among tied rows, whatever their order.
    scale : tuple, optional
        For the medoid of new patients, what `Flattening.learn_scale` gave for the training table.

    Returns
    -------
    DataFrame
        Indexed by patient, with the label last. With a window, `.attrs["left_out"]` counts the rows
        that were left out and the patients who have none in the window. Those patients keep a row,
        in which everything but the constant columns is missing.

    Examples
    --------
    Patient b's only result came after the first day, so it is not used. Their age is kept.

    >>> table = pd.DataFrame({"patient": ["a", "a", "b"], "hour": [2, 12, 30], "age": [50, 50, 70],
    ...                       "urea": [4.0, 6.0, 20.0], "died": [0, 0, 1]})
    >>> flatten(table, label="died", time="hour", window=(0, 24))
              age  urea  died
    patient
    a        50.0   5.0     0
    b        70.0   NaN     1
    """
    flattening = Flattening(method, column, columns, random_state)
    is_long = variable is not None
    has_window = is_long or window is not None or since is not None
    if has_window and (time is None or mixed_labels in ("first", "last")):
        raise ValueError(
            'A window or a long table needs time=, and takes neither "first" nor "last" for '
            "mixed_labels."
        )
    if is_long and method != "mean":
        raise ValueError("A long table takes no method: each test gives its six statistics.")

    # 1. Find the patients and their labels, and sort the other columns by what they are for.
    order_by = None if has_window else time
    frame, patients, labels = split_table(table, by, label, order_by, mixed_labels)
    test_columns = [variable, value] if is_long else []
    check_columns(frame, *leave_out, *constant, *test_columns)
    structure = [name for name in (time, since, *test_columns) if name is not None]
    units = unit_columns(frame, unit, structure)
    others = [name for name in (*leave_out, *structure) if name in frame]
    features = frame.drop(columns=others) if others else frame

    # 2. Keep the rows in the window, and check that their units agree.
    span = Window.find(frame, patients, time, since, window, test_columns) if has_window else None
    if units and not is_long:
        rows = frame if span is None else frame[span.used]
        check_column_units(rows, units, flattening.kept(features).columns)

    # 3. Make each patient's row.
    if span is None:
        flat = flattening.apply(features, patients, scale)
    elif is_long:
        tests = summarise_tests(frame, patients, span, variable, value, units)
        if isinstance(columns, str) and columns == "constant" and columns not in frame:
            candidates = features.drop(columns=[*units, *constant], errors="ignore")
            beside = _single_valued(candidates, patients, span)
            named = list(constant)
        else:
            beside = []
            named = [*([] if columns is None else flattening.kept(frame)), *constant]
        beside += [patients.constant(frame[name], span.late) for name in dict.fromkeys(named)]
        flat = pd.concat([*beside, tests], axis=1)
    else:
        flat = _flatten_window(flattening, features, patients, span, constant, scale)

    # 4. Add the label.
    if labels is not None:
        each = labels.loc[flat.index] if method == "all" else labels
        flat = pd.concat([flat, pd.Series(each.array, flat.index, name=label)], axis=1)
    flat.attrs = frame.attrs
    if method == "all":
        flat.attrs["by"] = by
    if span is not None:
        flat.attrs["left_out"] = span.left_out
    return flat


@dataclass(frozen=True)
class Flattening:
    """One way to flatten a table, as the studies of flattenings take it.

    Parameters
    ----------
    method : str, default="mean"
        One of `METHODS`, which `flatten` describes.
    column : column name, optional
        The column that "lowest" and "highest" go by.
    columns : list of column names or "reduced", optional
        The columns to keep. The default is all.
    random_state : int or None, default=0
        The seed for "random" and for the choice among tied rows.

    Attributes
    ----------
    name : str
        The method, with its column if it has one.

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
        """The method, with its column if it has one."""
        if self.method in ("lowest", "highest"):
            return f"{self.method} {self.column}"
        return self.method

    def apply(
        self, features: pd.DataFrame, patients: Patients, scale: Scale | None = None
    ) -> pd.DataFrame:
        """Flatten a table.

        Parameters
        ----------
        features : DataFrame
            The table without its patient id, label and time.
        patients : Patients
            Whose each row is.
        scale : tuple, optional
            What `learn_scale` gave for the training patients. By default it is learned here.

        Returns
        -------
        DataFrame
            A row for each patient, or every row for the method "all", indexed by patient.
        """
        kept = self.kept(features)
        if self.method in SUMMARIES:
            return summarise(kept, patients, self.method)
        if self.method == "all":
            Encoder.learn(kept)  # refuses what the other methods refuse
            return kept.set_axis(patients.ids[patients.codes])
        return kept.iloc[self.chosen_rows(features, patients, scale)].set_axis(patients.ids)

    def chosen_rows(
        self, features: pd.DataFrame, patients: Patients, scale: Scale | None = None
    ) -> np.ndarray:
        """Choose each patient's row, for a method that keeps a real one.

        Parameters
        ----------
        features : DataFrame
            The table without its patient id, label and time.
        patients : Patients
            Whose each row is.
        scale : tuple, optional
            What `learn_scale` gave for the training patients. By default it is learned here.

        Returns
        -------
        ndarray of int
            The position in `features` of each patient's row.
        """
        encoder, values = Encoder.learn(features)
        if self.method == "medoid":
            keys = self._summed_distances(features, patients, encoder, values, scale)
        elif self.method in ("lowest", "highest"):
            keys = values[self._index_of_column(features, encoder)]
        elif self.method == "random":
            keys = np.zeros(len(features))  # all rows tie
        else:
            keys = patients.times
        tied = patients.lowest_rows(-keys if self.method in ("highest", "last") else keys)
        return draw_one_each(patients, tied, values, self.random_state)

    def learn_scale(self, features: pd.DataFrame) -> Scale | None:
        """Learn the columns' ranges, which are all that one patient's row takes from the others.

        Parameters
        ----------
        features : DataFrame
            The training table without its patient id, label and time.

        Returns
        -------
        tuple or None
            The scale for the medoid's distances, or None for any other method.
        """
        if self.method != "medoid":
            return None
        encoder, values = Encoder.learn(self.kept(features))
        space = Space.learn(values, encoder.has_levels)
        # Distances do not depend on the origin, and a minimum would be one patient's value.
        origin = np.where(space.caps == 1, space.low, np.nanmean(values[space.columns], axis=1))
        return encoder, replace(space, low=origin)

    def kept(self, features: pd.DataFrame) -> pd.DataFrame:
        """Select the columns that the flattened table is made from.

        Parameters
        ----------
        features : DataFrame
            The table without its patient id, label and time.

        Returns
        -------
        DataFrame
            The `columns` of `features`.
        """
        if self.columns is None:
            names = list(features.columns)
        elif isinstance(self.columns, str):
            names = list(REDUCED_ATTRIBUTES) if self.columns == "reduced" else [self.columns]
        else:
            names = list(self.columns)
        check_columns(features, *names)
        if not names:
            raise ValueError("The table has no column to flatten besides its id and its label.")
        return features if self.columns is None else features.loc[:, names]

    def _summed_distances(
        self,
        features: pd.DataFrame,
        patients: Patients,
        encoder: Encoder,
        values: np.ndarray,
        scale: Scale | None,
    ) -> np.ndarray:
        """Give each row's total distance to its patient's other rows, over the kept columns."""
        if self.columns is not None:
            encoder, values = Encoder.learn(self.kept(features))
        if scale is None:
            return summed_distances(patients, values, Space.learn(values, encoder.has_levels))
        trained_encoder, space = scale
        encoded = trained_encoder.encode(self.kept(features))
        unseen = trained_encoder.has_levels[:, None] & (encoded < 0)
        encoded[unseen] -= values[unseen]  # two new levels must still differ from each other
        return summed_distances(patients, encoded, space)

    def _index_of_column(self, features: pd.DataFrame, encoder: Encoder) -> int:
        """Find the column that "lowest" and "highest" go by, which must have an order."""
        check_columns(features, self.column)
        index = features.columns.get_loc(self.column)
        if encoder.columns[index].kind == "nominal" and features[self.column].dtype.kind != "b":
            raise ValueError(
                f"{self.column!r} is nominal, so it has no {self.method} value. Choose a "
                "numeric column, or make this one an ordered category."
            )
        return index


def split_table(
    table: TableLike, by: Hashable, label: Hashable, time: Hashable, mixed_labels: Hashable
) -> tuple[pd.DataFrame, Patients, pd.Series | None]:
    """Split a table into its features, its patients, and each patient's label."""
    frame = with_column(table, by)
    patients = Patients.find(frame, by, time)
    labels = None
    if label is not None:
        check_columns(frame, label)
        labels = patients.labels(frame[label], mixed_labels)
    others = [name for name in (by, label, time) if name is not None]
    return frame.drop(columns=others), patients, labels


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
    scale: Scale | None,
) -> pd.DataFrame:
    """Flatten the rows in the window. A patient who has none keeps only the constant columns."""
    flat = flattening.apply(features[span.used], patients.among(span.used, span.times), scale)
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
