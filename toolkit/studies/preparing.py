"""From a clinic's table to one that has a row for each patient."""

from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd

from toolkit.datasets import Dataset
from toolkit.flattening import flatten
from toolkit.flattening.patients import with_column
from toolkit.tables.checks import as_frame, check_columns, is_simulated


def prepare(
    table: pd.DataFrame,
    outcome: Hashable,
    by: Hashable = None,
    *,
    leave_out: Sequence[Hashable] = (),
    categories: Sequence[Hashable] = (),
    method: str | None = None,
    **flattening: Any,
) -> Dataset:
    """A table that is ready for every study. Its `description` says what was done.

    Patients with no outcome are left out, and counted there.

    Parameters
    ----------
    by : the patient id, which becomes the index
    leave_out : columns that are no variables: names, other ids, and all that is known only later
    categories : columns whose numbers are codes
    method, flattening : `flatten`'s, if a patient has several rows. By default, "summary".

    Examples
    --------
    >>> from toolkit.datasets import make_microcalcifications
    >>> prepare(make_microcalcifications().frame, "diagnosis", "patient").X.shape
    (216, 85)
    """
    frame = as_frame(table) if by is None else with_column(table, by)
    check_columns(frame, outcome, *leave_out, *categories)
    if outcome == by:
        raise ValueError(f"{outcome!r} cannot be both the outcome and the patient id.")
    needed = [outcome, by, *(flattening.get(k) for k in ("time", "test", "value", "since"))]
    dropped, steps = [name for name in leave_out if name not in needed], []
    frame = frame.drop(columns=dropped)
    frame = frame.astype({name: "category" for name in categories if name in frame})
    known = frame[outcome].notna()
    if by is not None:
        known = known.groupby(frame[by], dropna=False).transform("any")
    if dropped:
        steps.append(f"Columns left out: {', '.join(map(str, dropped))}.")
    if not known.all():
        steps.append(f"{(~known).sum():,} rows of patients with no outcome were left out.")
    frame = frame[known]
    if by is None:
        steps.append("No patient id was given, so each row is taken to be another patient.")
    elif "test" in flattening:
        own = frame.groupby(by)[[name for name in frame if name not in needed]].nunique()
        steady = own.columns[(own <= 1).all()].tolist() or None
        frame = flatten(frame, by, outcome, columns=flattening.pop("columns", steady), **flattening)
        counts = "; ".join(f"{what}: {n:,}" for what, n in frame.attrs["left_out"].items())
        steps.append(f"Each test was summarised in the window {flattening['window']} ({counts}).")
    elif frame[by].is_unique and frame[by].notna().all():
        frame = frame.set_index(by)
    else:
        if (method := method or "summary") == "all":
            raise ValueError('method="all" keeps several rows for a patient. Choose another.')
        steps.append(f"{len(frame):,} rows were flattened to one for each patient, by {method}.")
        frame = flatten(frame, by, outcome, method, **flattening)
    return Dataset(frame, outcome, " ".join(steps), is_simulated(table))
