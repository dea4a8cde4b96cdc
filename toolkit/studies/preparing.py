"""From a clinic's table to one that has a row for each patient."""

from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from toolkit.datasets import Dataset
from toolkit.flattening import flatten
from toolkit.flattening.patients import with_column
from toolkit.io.cells import bare_numbers
from toolkit.tables.checks import as_frame, check_columns, is_patient_id_name, warn
from toolkit.tables.encoding import kind_of
from toolkit.tables.wording import is_simulated


def prepare(
    table: pd.DataFrame,
    label: Hashable,
    by: Hashable = None,
    *,
    leave_out: Sequence[Hashable] = (),
    categories: Sequence[Hashable] = (),
    numbers: Sequence[Hashable] = (),
    decimal: str | None = None,
    method: str | None = None,
    **flattening: Any,
) -> Dataset:
    """A table that is ready for every study. Its `description` says what was done.

    Patients with no outcome are left out, and counted there.

    Parameters
    ----------
    label : the outcome's column
    by : the patient id, which becomes the index
    leave_out : columns that are no variables: names, other ids, and all that is known only later
    categories : columns whose numbers are codes
    numbers, decimal : columns of text to read as numbers, and their decimal mark if it is in doubt.
        "<0.5" becomes 0.5, and other text a gap.
    method, flattening : `flatten`'s, if a patient has several rows. By default, "summary".

    Examples
    --------
    >>> from toolkit.datasets import make_microcalcifications
    >>> prepare(make_microcalcifications().frame, "diagnosis", "patient").X.shape
    (216, 85)
    """
    frame = as_frame(table) if by is None else with_column(table, by)
    check_columns(frame, label, *leave_out, *categories, *numbers)
    if label == by:
        raise ValueError(f"{label!r} cannot be both the outcome and the patient id.")
    flattening = {key: setting for key, setting in flattening.items() if setting is not None}
    needed = _structure(by, label, flattening)
    dropped, steps = [name for name in leave_out if name not in needed], []
    _check_patients(frame, by, dropped, flattening)
    frame = frame.copy(deep=False)
    for name in (name for name in numbers if name not in dropped):
        frame[name], story = bare_numbers(frame[name], decimal)
        steps.append(story)
    frame = frame.astype({name: "category" for name in categories if name not in dropped})
    known = frame[label].notna()
    if by is not None:
        known = known.groupby(frame[by], dropna=False).transform("any")
    if dropped:
        steps.append(f"Columns left out: {', '.join(map(str, dropped))}.")
    if not known.all():
        steps.append(f"{(~known).sum():,} rows of patients with no outcome were left out.")
    frame = frame[known]
    if by is not None and (rule := flattening.get("mixed_labels")) is not None:
        mixed = (frame.groupby(by)[label].nunique() > 1).sum()
        steps.append(f"{mixed:,} patients' rows differ in the outcome, and {rule!r} decided.")
    if by is None:
        frame = frame.drop(columns=dropped)
        steps.append("No patient id was given, so each row is taken to be another patient.")
    else:
        frame, flattening_steps = _one_each(frame, by, label, method, dropped, flattening)
        steps += flattening_steps
    return Dataset(frame, label, " ".join(steps), is_simulated(table))


def _one_each(
    frame: pd.DataFrame,
    by: Hashable,
    label: Hashable,
    method: str | None,
    dropped: list[Hashable],
    flattening: dict[str, Any],
) -> tuple[pd.DataFrame, list[str]]:
    """Flatten a table if it needs it, and say what was done.

    The `dropped` columns are still in `frame`, since one of them may hold the units.
    """
    steps = []
    is_flat = frame[by].is_unique and frame[by].notna().all()
    if "variable" in flattening:
        options: dict[str, Any] = {"columns": "constant"} | flattening
        flat = flatten(frame, by, label, leave_out=dropped, **options)
        accounted_for = [*_structure(by, label, flattening), *dropped, *flat.columns]
        others = [name for name in frame if name not in accounted_for]
        if others and "columns" not in flattening:
            differs = (frame.groupby(by)[others].nunique(dropna=False) > 1).any()
            reasons = {
                "they differ between a patient's rows": differs.index[differs],
                "they hold units, or no value by the end of the window": differs.index[~differs],
            }
            for reason, names in reasons.items():
                if len(names):
                    steps.append(f"Left out as {reason}: {', '.join(map(str, names))}.")
        steps.append("Each test was summarised.")
    elif is_flat and "window" not in flattening and "since" not in flattening:
        flat = frame.drop(columns=dropped).set_index(by)
    elif is_flat:
        flat = flatten(frame, by, label, "first", leave_out=dropped, **flattening)
    else:
        method = method or "summary"
        if method == "all":
            raise ValueError('method="all" keeps several rows for a patient. Choose another.')
        flat = flatten(frame, by, label, method, leave_out=dropped, **flattening)
        steps.append(f"{len(frame):,} rows were flattened to one for each patient, by {method}.")
    if "window" in flattening:
        counts = "; ".join(f"{what}: {n:,}" for what, n in flat.attrs["left_out"].items())
        steps.append(f"Only the rows in the window {flattening['window']} were used ({counts}).")
    return flat, steps


def _structure(by: Hashable, label: Hashable, flattening: dict[str, Any]) -> list[Hashable]:
    """Name the columns that flattening needs, which are used and so never left out."""
    names = [by, label, flattening.get("time"), flattening.get("since")]
    if "variable" in flattening:
        names += [flattening["variable"], flattening.get("value", "value")]
    return names


def _check_patients(
    frame: pd.DataFrame, by: Hashable, dropped: list[Hashable], flattening: dict[str, Any]
) -> None:
    """Leaving a column out must not hide that patients repeat, or that time passes."""
    if by is None and flattening:
        raise ValueError("To flatten, name the column of the patient id as by=.")
    units = pd.Series(range(len(frame)), frame.index) if by is None else frame[by]
    for name in filter(is_patient_id_name, dropped):
        if (units.groupby(frame[name].array).nunique() > 1).any():
            raise ValueError(
                f"{name!r} repeats, so one patient would be both trained and tested on. Make it "
                "the patient id, or keep one stay for each patient."
            )
    dates = [name for name, cells in frame.items() if kind_of(cells) == "date"]
    if dates and "window" not in flattening:
        varies = (frame[dates].groupby(units.array).nunique() > 1).any()
        if varies.any():
            warn(
                f"{varies.idxmax()!r} differs between a patient's rows, and all of them are used. "
                "Rows from after the moment of prediction give the outcome away: remove them, or "
                "give the time of each row and a window."
            )
