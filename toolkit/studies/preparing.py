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
from toolkit.flattening.patients import with_column
from toolkit.io.numbers import bare_numbers
from toolkit.studies.one_row import flattening_steps, needed_columns, one_row_each
from toolkit.studies.prepared import Preparation
from toolkit.studies.roles import examine, is_number_as_text, why_left_out, without_unknown_codes
from toolkit.tables.blood_pressure import (
    find_blood_pressures,
    pressure_names,
    split_blood_pressures,
)
from toolkit.tables.checks import DataWarning, SettingError, as_frame, check_columns, warn
from toolkit.tables.encoding import kind_of
from toolkit.tables.identifiers import name_hint
from toolkit.tables.levels import one_spelling
from toolkit.tables.roles import (
    AFTER_OUTCOME,
    OTHER_ID,
    PATIENT_ID,
    PREDICTOR,
    given_roles,
    unknown_codes,
)
from toolkit.tables.wording import counted, is_simulated, listed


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
    structure = [name for name in needed_columns(label, flattening) if name in frame]
    named = [*structure, *given, *leave_out, *categories, *numbers, *(unknown or {})]
    frame, steps = _read_blood_pressures(frame, [by, *named, flattening.get("column")])
    found = examine(frame, label, by, given | dict.fromkeys(structure, PREDICTOR))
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
    steps += why_left_out(found, [name for name in ids if name not in chosen])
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
        frame, preparation, story = one_row_each(frame, preparation, method, dropped, flattening)
        steps += story
        flow += flattening_steps(flow[-1], frame, "window" in flattening)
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
        patient_id = examine(stays, label, None, given).patient_id
        if patient_id is not None:
            raise _repeats(patient_id)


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
        if name in numbers or (name not in exempt and is_number_as_text(values)):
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
    cleaned, codes = without_unknown_codes(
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
    found = examine(frame, label, False, {})
    leaks = found.named(AFTER_OUTCOME)
    steps = why_left_out(found, leaks)
    frame = frame.drop(columns=leaks)
    if frame.shape[1] == 1:
        raise SettingError(
            f"No column is left to predict {label!r} from. {' '.join(steps)} To use a column all "
            "the same, pass roles={column: 'predictor'}.",
            settings=["roles"],
        )
    again = examine(frame, label, None, {})
    for name in [again.patient_id, *again.unclear, *again.left_out]:
        if name in frame:
            frame.attrs["roles"][name] = PREDICTOR
    return frame, steps
