"""From a clinic's table to one that has a row for each patient, and only honest predictors."""

import threading
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from toolkit.datasets import Dataset
from toolkit.datasets.dataset import Step
from toolkit.flattening import Flattening, flatten
from toolkit.flattening.patients import Patients, with_column
from toolkit.io.columns import bare_numbers
from toolkit.studies.prepared import (
    Preparation,
    structure_of,
    window_of,
    without_codes,
    without_summaries,
)
from toolkit.tables.blood_pressure import (
    find_blood_pressures,
    pressure_names,
    split_blood_pressures,
)
from toolkit.tables.checks import DataWarning, SettingError, as_frame, check_columns, warn
from toolkit.tables.encoding import Column, kind_of
from toolkit.tables.identifiers import holds_numbers, name_hint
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
    found = _examine(frame, label, by, given | dict.fromkeys(pressures, PREDICTOR))
    ids = found.named(PATIENT_ID, OTHER_ID)
    cleaned, codes = _without_unknown_codes(frame, [*ids, *given])
    if codes:  # a code may have hidden that a column is filled in for one outcome only
        settled = False if found.patients is None else found.patients
        found.left_out |= _examine(cleaned.drop(columns=ids), label, settled, given).left_out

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
    return "number as text" if _is_number_as_text(values) else kind


def _is_number_as_text(values: pd.Series) -> bool:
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
    for sentence in _why_left_out(found, later):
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


def _examine(
    frame: pd.DataFrame, label: Hashable, groups: Any, given: Mapping[Hashable, str]
) -> Roles:
    """Find the roles of the columns other than the outcome."""
    variables = frame.drop(columns=[] if label is None else label)
    if variables.shape[1] == 0:
        return Roles()
    outcome = None if label is None else outcome_values(frame[label])
    given = {name: role for name, role in given.items() if name in variables}
    return find_roles(variables, outcome, groups, given)


def _without_unknown_codes(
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


def prepare(
    table: pd.DataFrame,
    label: Hashable,
    by: Hashable = None,
    *,
    leave_out: Sequence[Hashable] = (),
    roles: Mapping[Hashable, str] | None = None,
    categories: Sequence[Hashable] = (),
    numbers: Sequence[Hashable] = (),
    unknown: Mapping[Hashable, Sequence[object]] | None = None,
    decimal: str | None = None,
    method: str | None = None,
    **flattening: object,
) -> Dataset:
    """Make a table ready for every study, and record what was done to it.

    As `column_roles` decides, it leaves out ids, names and columns that are known only after the
    outcome, makes codes for "unknown" missing, and reads a measurement with entries such as "<0.5"
    as numbers. A blood pressure such as "120/80" becomes a systolic and a diastolic column.
    Patients with no outcome are left out, and counted.

    Parameters
    ----------
    table : DataFrame
        The table as it was read.
    label : column name
        The outcome.
    by : column name or False, optional
        The patient id, which becomes the index. By default it is found from the content. False
        states that every row is another patient.
    leave_out : list of column names, optional
        Further columns that are not predictors, above all those that are recorded only later.
    roles : dict, optional
        Roles that overrule those of `column_roles`. A "predictor" is used exactly as it is.
    categories : list of column names, optional
        Columns whose numbers are codes.
    numbers : list of column names, optional
        Further columns of text to read as numbers. "<0.5" becomes 0.5, and other text missing.
    unknown : dict, optional
        The codes for "unknown" of some columns, in place of those that are found. An empty list
        states that a column has none.
    decimal : {".", ","}, optional
        The decimal mark of such text, if it is in doubt.
    method : str, default="summary"
        How `flatten` makes one row of a patient's several. A column that never changes within a
        patient is not summarised, and keeps its name.
    **flattening : dict
        Further arguments of `flatten`, such as `time` and `window`.

    Returns
    -------
    Dataset
        One row for each patient, with `X` and `y`. Its `description` says what was done, and its
        `flow` how many rows and patients each step left out.

    Examples
    --------
    >>> from toolkit.datasets import make_microcalcifications
    >>> prepare(make_microcalcifications().frame, "diagnosis").X.shape
    (216, 85)
    """
    data, _ = learn_preparation(
        table,
        label,
        by,
        leave_out=leave_out,
        roles=roles,
        categories=categories,
        numbers=numbers,
        unknown=unknown,
        decimal=decimal,
        method=method,
        **flattening,
    )
    return data


@contextmanager
def recording_warnings() -> Iterator[list[str]]:
    """Keep this thread's warnings about the data for a report, and give each once at the end."""
    kinds = DataWarning, ConvergenceWarning
    thread = threading.get_ident()
    show = warnings.showwarning
    recorded: dict[str, Warning] = {}
    texts: list[str] = []

    def record(message: Any, *origin: Any, **more: Any) -> None:
        if isinstance(message, kinds) and threading.get_ident() == thread:
            recorded.setdefault(str(message), message)
        else:
            show(message, *origin, **more)

    try:
        with warnings.catch_warnings():
            for kind in kinds:
                warnings.simplefilter("always", kind)
            warnings.showwarning = record
            yield texts
    finally:
        texts += recorded
        for text, warning in recorded.items():
            warn(text, type(warning), **vars(warning))


def learn_preparation(*arguments: Any, **settings: Any) -> tuple[Dataset, Preparation]:
    """Do the work of `prepare`, and also give its decisions, which new patients will need."""
    with recording_warnings() as texts:
        data, preparation = _prepare(*arguments, **settings)
    return replace(data, warnings=tuple(texts)), preparation


def _prepare(
    table: pd.DataFrame,
    label: Hashable,
    by: Hashable = None,
    *,
    leave_out: Sequence[Hashable] = (),
    roles: Mapping[Hashable, str] | None = None,
    categories: Sequence[Hashable] = (),
    numbers: Sequence[Hashable] = (),
    unknown: Mapping[Hashable, Sequence[object]] | None = None,
    decimal: str | None = None,
    method: str | None = None,
    **flattening: Any,
) -> tuple[Dataset, Preparation]:
    # 1. Find who the patients are, and which columns are not predictors.
    frame = as_frame(table) if by is None or by is False else with_column(table, by)
    check_columns(frame, label, *leave_out, *categories, *numbers, *(unknown or {}))
    if by is not False and label == by:
        raise ValueError(f"{label!r} cannot be both the outcome and the patient id.")
    flattening = {key: setting for key, setting in flattening.items() if setting is not None}
    given = given_roles(frame, roles)
    structure = [name for name in _structure(label, flattening) if name in frame]
    named = [*structure, *given, *leave_out, *categories, *numbers, *(unknown or {})]
    frame, steps = _read_blood_pressures(frame, [by, *named, flattening.get("column")])
    found = _examine(frame, label, by, given | dict.fromkeys(structure, PREDICTOR))
    found.check_clear("by")
    if by is None and found.patient_id is not None:
        if found.patient_id in leave_out:
            raise _repeats(found.patient_id)
        by = found.patient_id
        frame = with_column(frame, by)
        steps.append(f"The patient id is {by!r}.")
    elif by is None or by is False:
        if flattening:
            raise SettingError(
                "To flatten, name the column of the patient id as by=.", settings=["by"]
            )
        by = None
    else:
        _check_whole_patients(frame, by, label, given | dict.fromkeys(structure, PREDICTOR))

    for name in (by, label):
        if name is not None and name not in given:
            spelled_alike = one_spelling(frame[name])
            if spelled_alike is not None:
                frame = frame.copy(deep=False)
                frame[name] = spelled_alike
                steps.append(f"Spellings of {name!r} that differ by case or spaces were merged.")

    needed = [by, *structure]
    chosen = [name for name in leave_out if name not in needed]
    if chosen:
        steps.append(f"Columns left out: {', '.join(map(str, chosen))}.")
    ids = [name for name in found.withheld if name not in needed and name not in numbers]
    steps += _why_left_out(found, [name for name in ids if name not in chosen])
    dropped = list(dict.fromkeys([*chosen, *ids]))
    _warn_of_passing_time(frame, by, flattening)

    # 2. Read the values.
    as_they_are = [by, *dropped, *given, flattening.get("time"), flattening.get("since")]
    frame, from_text, story = _read_numbers(
        frame, [label, *as_they_are, *categories], numbers, decimal
    )
    steps += story
    frame, codes, tests, story = _read_codes(frame, as_they_are, unknown, flattening)
    steps += story
    read = [name for name in frame if name not in (label, by, *dropped)]
    preparation = Preparation(
        label=label,
        by=by,
        ids=[name for name in found.named(PATIENT_ID, OTHER_ID) if name in dropped],
        kinds={
            name: "number as text" if name in from_text else _stored_kind(frame[name])
            for name in read
        },
        decimal=decimal,
        codes={name: codes[name] for name in read if codes.get(name)},
        categories=list(categories),
        tests=tests,
    )
    frame = frame.astype(dict.fromkeys(categories, "category"))

    # 3. Leave out the patients with no outcome.
    flow = [Step("In the table", len(frame), _n_patients(frame, by))]
    has_outcome = frame[label].notna()
    if by is not None:
        has_outcome = has_outcome.groupby(frame[by], dropna=False).transform("any")
    if not has_outcome.all():
        steps.append(f"{(~has_outcome).sum():,} rows of patients with no outcome were left out.")
        frame = frame[has_outcome]
        flow.append(flow[-1].leaving("No outcome", len(frame), _n_patients(frame, by)))

    # 4. Make one row for each patient, and leave out what gives the outcome away.
    if by is None:
        frame = frame.drop(columns=dropped)
        steps.append("There is no patient id that repeats, so each row is another patient.")
    else:
        frame, preparation, story = _one_row_each(frame, preparation, method, dropped, flattening)
        steps += story
        flow += _flattening_steps(flow[-1], frame, "window" in flattening)
    frame, story = _without_leaks(frame, label, given)

    sources = {name: _source_of(name, preparation) for name in frame if name != label}
    labels = _labels(frame, sources)
    if labels:
        frame.attrs["labels"] = labels
    description = " ".join([*steps, *story])
    simulated = is_simulated(table)
    data = Dataset(frame, label, description, simulated, dictionary=labels, steps=tuple(flow))
    return data, replace(preparation, sources=sources)


def _n_patients(frame: pd.DataFrame, by: Hashable) -> int:
    return len(frame) if by is None else frame[by].nunique()


def _flattening_steps(last: Step, flat: pd.DataFrame, has_window: bool) -> list[Step]:
    """Count the rows that the window left out, and those that were combined."""
    steps = [last]
    if has_window:
        *unused_rows, _ = flat.attrs["left_out"].items()  # patients with no result are kept
        for reason, n_rows in unused_rows:
            if n_rows:
                remaining = steps[-1].rows - n_rows
                reason = reason[0].upper() + reason[1:]
                steps.append(steps[-1].leaving(reason, remaining, last.patients))
    if steps[-1].rows != len(flat):
        steps.append(Step("Combined into one row for each patient", len(flat), len(flat)))
    return steps[1:]


def _labels(frame: pd.DataFrame, sources: Mapping[Hashable, Hashable]) -> dict[Any, str]:
    """Carry the variable labels over, also to a summary such as "creatinine_max"."""
    given = frame.attrs.get("labels", {})
    labels = {}
    for name in frame:
        if name in given:
            labels[name] = given[name]
        elif sources.get(name) in given:
            labels[name] = f"{given[sources[name]]}, {str(name).rpartition('_')[2]}"
    return labels


def _stored_kind(values: pd.Series) -> str:
    """Give a column's kind, with text told apart from other nominal values."""
    is_categorical = isinstance(values.dtype, pd.CategoricalDtype)
    levels = values.cat.categories if is_categorical else values
    return "text" if pd.api.types.infer_dtype(levels) == "string" else kind_of(values)


def _source_of(predictor: Hashable, preparation: Preparation) -> Hashable:
    """Find the column that a predictor was made from, as "urea" for "urea_max"."""
    if predictor in preparation.kinds:
        return predictor
    if preparation.tests:
        return None
    stem = str(predictor).rpartition("_")[0]
    return next((name for name in preparation.kinds if str(name) == stem), None)


def _structure(label: Hashable, flattening: dict[str, Any]) -> list[Hashable]:
    """Name the columns that flattening needs, which are used and so never left out."""
    names = [label, flattening.get("time"), flattening.get("since")]
    if "variable" in flattening:
        names += [flattening["variable"], flattening.get("value", "value")]
    return names


def _repeats(name: Hashable) -> ValueError:
    return ValueError(
        f"{name!r} repeats, so one patient would be both trained and tested on. Make it the "
        "patient id, or keep one stay for each patient."
    )


def _check_whole_patients(
    frame: pd.DataFrame, by: Hashable, label: Hashable, given: Mapping[Hashable, str]
) -> None:
    """Refuse a `by` that is the id of a stay, where the table shows that patients return."""
    if name_hint(by) != "patient id":
        stays = frame.drop_duplicates(by).drop(columns=by)
        patient_id = _examine(stays, label, None, given).patient_id
        if patient_id is not None:
            raise _repeats(patient_id)


def _why_left_out(found: Roles, names: list[Hashable]) -> list[str]:
    sentences = []
    for name in names:
        role, reason = found.left_out[name]
        what = "as known only after the outcome" if role == AFTER_OUTCOME else "as an id or a name"
        sentences.append(f"{name!r} was left out {what}. {reason}")
    return sentences


def _warn_of_passing_time(frame: pd.DataFrame, by: Hashable, flattening: dict[str, Any]) -> None:
    dates = [name for name, values in frame.items() if kind_of(values) == "date"]
    if by is not None and dates and "window" not in flattening:
        varies = (frame[dates].groupby(pd.factorize(frame[by])[0]).nunique() > 1).any()
        if varies.any():
            warn(
                f"{varies.idxmax()!r} differs between a patient's rows, and all of them are used. "
                "Rows from after the moment of prediction give the outcome away: remove them, or "
                "give the time of each row and a window."
            )


def _read_blood_pressures(
    frame: pd.DataFrame, exempt: list[Hashable]
) -> tuple[pd.DataFrame, list[str]]:
    """Turn each column of "120/80" into two. Gives the table, and what was done."""
    names = find_blood_pressures(frame, exempt)
    split = split_blood_pressures(frame, names)
    steps = []
    for name in names:
        systolic, diastolic = pressure_names(name)
        steps.append(f"{name!r} was read as blood pressures: {systolic!r} and {diastolic!r}.")
        if n_lost := frame[name].count() - split[systolic].count():
            steps.append(f"Other text in it became missing ({counted(n_lost, 'value')}).")
    return split, steps


def _read_numbers(
    frame: pd.DataFrame, exempt: list[Hashable], numbers: Sequence[Hashable], decimal: str | None
) -> tuple[pd.DataFrame, list[Hashable], list[str]]:
    """Turn text into numbers. Gives the table, the columns that were turned, and what was done."""
    frame = frame.copy(deep=False)
    names, steps = [], []
    for name, values in list(frame.items()):
        if name in numbers or (name not in exempt and _is_number_as_text(values)):
            frame[name], story = bare_numbers(values, decimal)
            names.append(name)
            steps.append(story)
    return frame, names, steps


def _read_codes(
    frame: pd.DataFrame,
    as_they_are: list[Hashable],
    unknown: Mapping[Hashable, Sequence[object]] | None,
    flattening: dict[str, Any],
) -> tuple[pd.DataFrame, dict[Hashable, list[Any]], dict[str, list[Any]], list[str]]:
    """Make the codes for "unknown" missing.

    Gives the table, the codes of each column and of each test, and what was done.
    """
    steps = []
    test_codes: dict[str, list[Any]] = {}
    # A long table's values are those of many tests, so each test has its own codes.
    test, value = flattening.get("variable"), flattening.get("value", "value")
    is_long = test in frame and value in frame and value not in as_they_are
    cleaned, codes = _without_unknown_codes(
        frame, [*as_they_are, *([test, value] if is_long else [])], unknown
    )
    made_missing = {
        name: (own_codes, frame[name].count() - cleaned[name].count())
        for name, own_codes in codes.items()
    }
    if is_long and value not in codes:
        is_code = np.zeros(len(frame), dtype=bool)
        for name, rows in frame.groupby(test, observed=True).indices.items():
            results = frame[value].iloc[rows]
            if own_codes := unknown_codes(results):
                is_code[rows] = results.isin(own_codes)
                made_missing[name] = own_codes, is_code[rows].sum()
                test_codes[str(name).strip().casefold()] = own_codes
        if is_code.any():
            cleaned[value] = frame[value].mask(is_code)
    details = [
        f"{listed(own_codes)} in {name!r} ({counted(n, 'value')})"
        for name, (own_codes, n) in made_missing.items()
        if n
    ]
    if details:
        steps.append(f"Codes for unknown were made missing: {'; '.join(details)}.")
    return cleaned, codes, test_codes, steps


def _without_leaks(
    frame: pd.DataFrame, label: Hashable, given: Mapping[Hashable, str]
) -> tuple[pd.DataFrame, list[str]]:
    """Leave out what gives the outcome away, now that each patient has one row.

    The decisions stay with the table, so that no later study undoes them.
    """
    wanted = [name for name, role in given.items() if role == PREDICTOR]
    prefixes = tuple(f"{name}_" for name in wanted)  # of what flattening made of them
    kept = [name for name in frame if name in wanted or str(name).startswith(prefixes)]
    frame.attrs["roles"] = dict.fromkeys(kept, PREDICTOR)
    found = _examine(frame, label, False, {})
    leaks = found.named(AFTER_OUTCOME)
    steps = _why_left_out(found, leaks)
    frame = frame.drop(columns=leaks)
    if frame.shape[1] == 1:
        raise SettingError(
            f"No column is left to predict {label!r} from. {' '.join(steps)} To use a column all "
            "the same, pass roles={column: 'predictor'}.",
            settings=["roles"],
        )
    again = _examine(frame, label, None, {})
    for name in [again.patient_id, *again.unclear, *again.left_out]:
        if name in frame:
            frame.attrs["roles"][name] = PREDICTOR
    return frame, steps


def _one_row_each(
    frame: pd.DataFrame,
    preparation: Preparation,
    method: str | None,
    dropped: list[Hashable],
    flattening: dict[str, Any],
) -> tuple[pd.DataFrame, Preparation, list[str]]:
    """Flatten a table if it needs it, record how, and say what was done.

    The `dropped` columns are still in `frame`, since one of them may hold the units.
    """
    by, label = preparation.by, preparation.label
    steps = []
    if (rule := flattening.get("mixed_labels")) is not None:
        mixed = (frame.groupby(by)[label].nunique() > 1).sum()
        steps.append(
            f"The outcome differs between the rows of {counted(mixed, 'patient')}, and {rule!r} "
            "decided."
        )
    is_flat = frame[by].is_unique and frame[by].notna().all()
    if "variable" in flattening:
        options: dict[str, Any] = {"columns": "constant"} | flattening
        flat = flatten(frame, by, label, leave_out=dropped, **options)
        accounted_for = [by, *_structure(label, flattening), *dropped, *flat.columns]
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
        preparation = _with_long_table(preparation, frame, flat, flattening)
    elif is_flat and "window" not in flattening and "since" not in flattening:
        flat = frame.drop(columns=dropped).set_index(by)
    elif is_flat:
        flat = flatten(frame, by, label, "first", leave_out=dropped, **flattening)
        preparation = _with_flattening(preparation, frame, flattening | {"method": "first"})
    else:
        method = method or "summary"
        if method == "all":
            raise ValueError('method="all" keeps several rows for a patient. Choose another.')
        flat = flatten(frame, by, label, method, leave_out=dropped, **flattening)
        preparation = _with_flattening(preparation, frame, flattening | {"method": method})
        if method == "summary":
            preparation = replace(preparation, unchanging=_unchanging(frame, flat, preparation))
            flat = without_summaries(flat, preparation.unchanging)
        steps.append(f"{len(frame):,} rows were flattened to one for each patient, by {method}.")
    if "window" in flattening:
        counts = "; ".join(f"{what}: {n:,}" for what, n in flat.attrs["left_out"].items())
        ends = zip(("from", "until"), flattening["window"], strict=True)
        limits = "".join(f" {word} {end}" for word, end in ends if end is not None)
        steps.append(f"Only the rows in the window{limits} were used ({counts}).")
    return flat, preparation, steps


def _with_flattening(
    preparation: Preparation, frame: pd.DataFrame, flattening: dict[str, Any]
) -> Preparation:
    """Record the arguments of `flatten`, with all that it would learn afresh from another table."""
    options = {key: setting for key, setting in flattening.items() if key != "mixed_labels"}
    features = frame[[name for name in preparation.kinds if name not in structure_of(options)]]
    span = window_of(frame, preparation.by, options)
    if span is not None:
        patients = Patients.find(frame, preparation.by)
        options["constant"] = [
            name
            for name, values in features.items()
            if name in flattening.get("constant", ()) or span.is_constant(values, patients)
        ]
        features = features[span.used]
    if options.get("method") == "medoid":
        options["scale"] = Flattening("medoid", columns=options.get("columns")).learn_scale(
            features
        )
    return replace(preparation, flattening=options)


def _with_long_table(
    preparation: Preparation, frame: pd.DataFrame, flat: pd.DataFrame, flattening: dict[str, Any]
) -> Preparation:
    """Record the tests of a long table, and the columns that were kept beside them."""
    options = {"value": "value"} | flattening
    beside = [name for name in preparation.kinds if name in flat]
    counts = [name for name in flat if name not in beside and str(name).endswith("_count")]
    tests = [name.removesuffix("_count") for name in counts]
    preparation = replace(
        preparation,
        kinds={name: preparation.kinds[name] for name in (*structure_of(options), *beside)},
        tests={test: preparation.tests.get(test.casefold(), []) for test in tests},
    )
    return _with_flattening(preparation, frame, options | {"columns": beside or None})


def _unchanging(
    frame: pd.DataFrame, flat: pd.DataFrame, preparation: Preparation
) -> list[Hashable]:
    """Name the summarised columns that never change within a patient, such as the age."""
    patients = Patients.find(frame, preparation.by)
    names = []
    for name in preparation.kinds:
        if f"{name}_min" in flat:
            if flat[f"{name}_min"].equals(flat[f"{name}_max"]):
                names.append(name)
        elif f"{name}_mode" in flat and patients.is_single_valued(frame[name]):
            names.append(name)
    return [name for name in names if name not in flat]
