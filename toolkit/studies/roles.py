"""What each column of a table is taken to be, for the user, the explorers and `prepare`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from toolkit.datasets import Dataset
from toolkit.flattening.patients import with_column
from toolkit.studies.prepared import without_codes
from toolkit.tables.blood_pressure import find_blood_pressures, pressure_names
from toolkit.tables.checks import as_frame, check_columns, warn
from toolkit.tables.encoding import Column, kind_of
from toolkit.tables.identifiers import holds_numbers
from toolkit.tables.leaks import LeakWarning
from toolkit.tables.levels import one_spelling
from toolkit.tables.roles import (
    AFTER_OUTCOME,
    AS_GIVEN,
    OTHER_ID,
    PATIENT_ID,
    PREDICTOR,
    Roles,
    find_roles,
    find_unknown_codes,
    given_roles,
    outcome_values,
    unknown_codes,
)
from toolkit.tables.wording import counted, is_simulated, listed


def column_roles(
    table: pd.DataFrame,
    label: Hashable = None,
    by: Hashable = None,
    *,
    roles: Mapping[Hashable, str] | None = None,
) -> pd.DataFrame:
    """Say what each column of a table is taken to be, and why.

    `prepare`, `evaluate`, the studies and the explorers all act on this answer.

    Parameters
    ----------
    table : DataFrame
        The table as it was read.
    label : column name, optional
        The outcome. Without it, no column can be found to give the outcome away.
    by : column name or False, optional
        The patient id. By default it is found from the content. False states that every row is
        another patient.
    roles : dict, optional
        Roles that you decide, by column: "patient id", "other id", "known only after the outcome"
        or "predictor". Those in `table.attrs["roles"]` count too, here and in every study.

    Returns
    -------
    DataFrame
        A row for each column, with its "kind", its "role" and the "reason". Besides the four roles
        above there are "outcome", "predictor with a code for unknown", and "unclear" for a column
        that may be the patient id.

    Examples
    --------
    >>> from toolkit.datasets import make_microcalcifications
    >>> table = make_microcalcifications().frame.rename(columns={"patient": "Nº"})
    >>> column_roles(table, "diagnosis").loc[["Nº", "area", "diagnosis"], "role"].to_dict()
    {'Nº': 'patient id', 'area': 'predictor', 'diagnosis': 'outcome'}
    """
    frame = as_frame(table)
    check_columns(frame, *frame.columns, *([] if label is None else [label]))
    given = given_roles(frame, roles)
    pressures = find_blood_pressures(frame, [label, *given])
    found = examine(frame, label, by, given | dict.fromkeys(pressures, PREDICTOR))
    ids = found.named(PATIENT_ID, OTHER_ID)
    cleaned, codes = without_unknown_codes(frame, [*ids, *given])
    if codes:  # a code may have hidden that a column is filled in for one outcome only
        settled = False if found.patients is None else found.patients
        found.left_out |= examine(cleaned.drop(columns=ids), label, settled, given).left_out

    rows = []
    for name in frame:
        role = PREDICTOR
        reason = AS_GIVEN if name in given else "Nothing speaks against it."
        if name == label:
            role, reason = "outcome", AS_GIVEN
        elif name in found.unclear:
            role, reason = "unclear", "Rows with the same value are alike, as a patient's are."
        elif name in found.left_out:
            role, reason = found.left_out[name]
        elif name in codes:
            role = "predictor with a code for unknown"
            reason = f"{listed(codes[name])} is taken to mean that the value is missing."
        elif name in pressures:
            reason = f"It is read as two numbers, {listed(pressure_names(name))}."
        kind = "blood pressure" if name in pressures else _kind(cleaned[name])
        rows.append((kind, role, reason))
    return pd.DataFrame(rows, frame.columns, ["kind", "role", "reason"])


def _kind(values: pd.Series) -> str:
    kind = kind_of(values)
    if kind in ("number", "nominal") and set(values.dropna().unique()) == {0, 1}:
        return "yes/no"
    return "number as text" if is_number_as_text(values) else kind


def is_number_as_text(values: pd.Series) -> bool:
    is_text = kind_of(values) == "nominal" and not isinstance(values.dtype, pd.CategoricalDtype)
    return is_text and holds_numbers(Column.learn(values)[0])


def as_dataset(table: pd.DataFrame | Dataset, outcomes: Any = (), groups: Any = None) -> Dataset:
    """Give an explorer its Dataset, with the ids found and set aside.

    `outcomes` are the columns that are known only afterwards, the main one first.
    """
    if not isinstance(table, Dataset):
        frame = as_frame(table)
        check_columns(frame, *frame.columns)
        table = Dataset(frame, None, "", is_simulated(frame))
    if pd.api.types.is_list_like(groups):
        raise ValueError("groups is the name of the column of patient ids. Add them as a column.")
    names = list(outcomes) if pd.api.types.is_list_like(outcomes) else [outcomes]
    names = [name for name in names if name is not None]
    if names:
        check_columns(table.frame, *names)
        later = [name for name in (table.label, *table.outcomes) if name not in (None, *names)]
        table = replace(table, label=names[0], outcomes=(*names[1:], *later))
    if groups is not None:
        table = _with_patient_id(table, groups)

    if table.label is not None:
        table = _with_clean_outcome(table)

    outcome = None if table.label is None else outcome_values(table.y)
    known_patients = False if groups is False else table.groups
    found = find_roles(as_frame(table.X), outcome, known_patients)
    found.check_clear()
    if found.patient_id is not None:
        table = _with_patient_id(table, found.patient_id)
    ids = [name for name in found.withheld if name != table.by]
    if len(ids) == table.X.shape[1]:
        ids = []
    later = [name for name in found.named(AFTER_OUTCOME) if name in found.leaks]
    later = [name for name in later if found.leaks[name].by_missingness]
    for sentence in why_left_out(found, later):
        warn(sentence, LeakWarning)
    return replace(table, ids=(*table.ids, *ids), aside=(*table.aside, *later))


def _with_clean_outcome(data: Dataset) -> Dataset:
    """Keep a code for "unknown", or a second spelling, from becoming the rarest class."""
    spelled_alike = one_spelling(data.y)
    frame = data.frame.copy(deep=False)
    if spelled_alike is not None:
        frame[data.label] = spelled_alike
        warn(f"Spellings of {data.label!r} that differ by case or spaces were merged.")
    codes = unknown_codes(frame[data.label])
    if codes and frame[data.label].nunique() - len(codes) == 2:
        frame = frame[~frame[data.label].isin(codes)]
        n_rows = counted(len(data.frame) - len(frame), "row")
        warn(f"Left out as {data.label!r} is {listed(codes)}, which means unknown: {n_rows}.")
    elif spelled_alike is None:
        return data
    return replace(data, frame=frame)


def _with_patient_id(data: Dataset, by: Hashable) -> Dataset:
    """Set the patient id, or with False take it away. An earlier one stays out of X."""
    ids = data.ids if data.by is None or data.by == by else (*data.ids, data.by)
    if by is False:
        return replace(data, by=None, ids=ids)
    return replace(data, frame=with_column(data.frame, by), by=by, ids=ids)


def examine(
    frame: pd.DataFrame, label: Hashable, groups: Any, given: Mapping[Hashable, str]
) -> Roles:
    """Find the roles of the columns other than the outcome."""
    variables = frame.drop(columns=[] if label is None else label)
    if variables.shape[1] == 0:
        return Roles()
    outcome = None if label is None else outcome_values(frame[label])
    given = {name: role for name, role in given.items() if name in variables}
    return find_roles(variables, outcome, groups, given)


def without_unknown_codes(
    frame: pd.DataFrame,
    exempt: Sequence[Hashable],
    given: Mapping[Hashable, Sequence[object]] | None = None,
) -> tuple[pd.DataFrame, dict[Hashable, list[Any]]]:
    """Make the codes for "unknown" missing, and give those that were found, by column."""
    codes = find_unknown_codes(frame.drop(columns=[name for name in exempt if name in frame]))
    codes |= {name: list(own_codes) for name, own_codes in (given or {}).items()}
    frame = frame.copy(deep=False)
    for name, own_codes in codes.items():
        frame[name] = without_codes(frame[name], own_codes)
    return frame, codes


def why_left_out(found: Roles, names: list[Hashable]) -> list[str]:
    sentences = []
    for name in names:
        role, reason = found.left_out[name]
        what = "as known only after the outcome" if role == AFTER_OUTCOME else "as an id or a name"
        sentences.append(f"{name!r} was left out {what}. {reason}")
    return sentences
