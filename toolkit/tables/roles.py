"""The one step that decides what each column of a table is."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from toolkit.tables.checks import SettingError, as_frame, check_choice, check_columns, warn
from toolkit.tables.encoding import Column, Encoder, factorize, kind_of
from toolkit.tables.flags import plain
from toolkit.tables.identifiers import (
    AS_PRESSURES,
    Candidate,
    find_hidden_patient_id,
    find_identifiers,
    find_patient_id,
    holds_numbers,
    may_identify,
    name_hint,
    one_row_each,
)
from toolkit.tables.leaks import Leak, LeakWarning, find_leaks, is_checked, leak_text
from toolkit.tables.levels import one_spelling
from toolkit.tables.outcomes import patient_index_name, split_groups
from toolkit.tables.wording import listed

PATIENT_ID = "patient id"
OTHER_ID = "other id"
AFTER_OUTCOME = "known only after the outcome"
PREDICTOR = "predictor"
CHOICES = (PATIENT_ID, OTHER_ID, AFTER_OUTCOME, PREDICTOR)
AS_GIVEN = "You gave it this role."

_LOW_CODES = (-1, -9, -99, -999, -9999)
# Each code for "unknown", with those that questionnaires use beside it for "refused" and the like.
_HIGH_CODES = {
    9: (7, 8),
    99: (77, 88, 97, 98),
    99.9: (),
    999: (777, 888, 997, 998),
    999.9: (),
    9999: (7777, 8888, 9997, 9998),
    99999: (77777, 88888),
    999999: (),
}
_UNKNOWN_WORDS = {
    *["unknown", "unk", "not_known", "not_recorded", "not_available", "missing", "?"],
    *["don't_know", "dont_know", "unknown/invalid", "desconocido", "unbekannt", "inconnu"],
}


@dataclass
class Roles:
    """What `find_roles` decided. A column that it does not list is a predictor.

    Attributes
    ----------
    patient_id : the column, or level of the index, that keeps a patient's rows together, or None
    patients : each row's patient as a code, or None if every row is another patient
    left_out : the role and the reason of each column that is not a predictor
    leaks : how each column that was found to give the outcome away does so
    unclear : the columns that may be the patient id, when that could not be settled
    advice : what to do about them, if it is more than naming one
    """

    patient_id: Hashable = None
    patients: np.ndarray | None = None
    left_out: dict[Hashable, tuple[str, str]] = field(default_factory=dict)
    leaks: dict[Hashable, Leak] = field(default_factory=dict)
    unclear: list[Hashable] = field(default_factory=list)
    advice: str = ""

    def named(self, *roles: str) -> list[Hashable]:
        """Give the columns that have one of these roles."""
        return [name for name, (role, _) in self.left_out.items() if role in roles]

    @property
    def withheld(self) -> list[Hashable]:
        """The columns that a study keeps from its models.

        One that was found to give the outcome away is not among them, because only the user knows
        when it is recorded.
        """
        return [name for name in self.left_out if name not in self.leaks]

    def check_clear(self, keyword: str = "groups") -> None:
        """Refuse to go on if the patient id is in doubt."""
        if self.advice:
            raise SettingError(
                f"It is unclear who the patients are. {self.advice} Or pass {keyword}=False if "
                "every row is another patient.",
                [keyword],
            )
        if self.unclear:
            raise SettingError(
                f"It is unclear who the patients are: rows that share a value of "
                f"{listed(self.unclear)} are more alike than chance would make them. If one "
                "patient's rows were both trained and tested on, the results would be too good. "
                f"Name the patient id, as in {keyword}={self.unclear[0]!r}, or pass "
                f"{keyword}=False if every row is another patient.",
                [keyword],
            )

    def warn_of_ids(self) -> None:
        """Name the ids that were found, for a result that has no summary to do so in."""
        for name in self.withheld:
            _, reason = self.left_out[name]
            if reason != AS_GIVEN:
                effect = "it was left out"
                if name == self.patient_id:
                    effect = f"it keeps each patient's rows together, as with groups={name!r}"
                warn(f"Column {name!r} looks like an id, so {effect}. {reason}", LeakWarning)

    def summary(self) -> str:
        """Say which column was taken for the patient id, and which ids were left out."""
        sentences = []
        if self.patient_id is not None:
            sentences.append(f"The patient id is {self.patient_id!r}.")
        others = [name for name in self.named(PATIENT_ID, OTHER_ID) if name != self.patient_id]
        if others:
            sentences.append(f"Left out as ids, names or free text: {listed(others)}.")
        if pressures := [name for name in others if self.left_out[name][1] == AS_PRESSURES]:
            sentences.append(f"studies.prepare reads {listed(pressures)} as two numbers.")
        return " ".join(sentences)


def find_roles(
    table: pd.DataFrame,
    outcome: np.ndarray | None = None,
    groups: Any = None,
    given: Mapping[Hashable, str] | None = None,
) -> Roles:
    """Look at a table once, and decide which columns are ids and which give the outcome away.

    `outcome` holds class codes, with -1 where it is missing, or floats for a number. `groups` is
    the patient ids, the name of their column, None to find them, or False if every row is
    another patient. `given` holds roles that the user has decided, as does
    `table.attrs["roles"]`.
    """
    given = given_roles(table, given)
    roles = Roles()
    roles.left_out = {name: (role, AS_GIVEN) for name, role in given.items() if role != PREDICTOR}
    if groups is None:
        groups = next(iter(roles.named(PATIENT_ID)), None)
    _, roles.patients = split_groups(table, groups)
    if groups is None:
        roles.patient_id = patient_index_name(table)
    elif groups is not False and not pd.api.types.is_list_like(groups):
        roles.patient_id = groups
        if groups in table.columns:
            roles.left_out[groups] = PATIENT_ID, AS_GIVEN
    if is_checked():
        return roles

    encoder, values = _encode(table)
    columns = encoder.columns
    is_undecided = [name not in given and name not in roles.left_out for name in table.columns]
    possible_ids = may_identify(columns, values)
    possible_ids = possible_ids[np.array(is_undecided)[possible_ids]]
    is_flattened = table.index.name is not None and table.index.name == table.attrs.get("by")
    if groups is None and roles.patients is None and not is_flattened:
        _settle_patient_id(roles, table, columns, values, outcome, possible_ids.tolist())

    # A visit's number is distinct among rows, and a name among patients.
    reasons = find_identifiers(columns, values, possible_ids)
    if roles.patients is not None and len(possible_ids):
        rows = one_row_each(roles.patients)
        reasons |= find_identifiers(columns, values[:, rows], possible_ids)
    for position, reason in sorted(reasons.items()):
        if not holds_numbers(columns[position]):
            roles.left_out.setdefault(columns[position].name, (OTHER_ID, reason))
    if groups is None and roles.patients is None and not (is_flattened or roles.advice):
        dates = [i for i, column in enumerate(columns) if column.kind == "date" and is_undecided[i]]
        hidden = find_hidden_patient_id(columns, values, outcome, [*reasons, *dates])
        if hidden is not None:
            roles.unclear = [columns[hidden.position].name]
            roles.advice = hidden.reason
    if groups is None and roles.patients is None:
        for name in [name for name in roles.named(OTHER_ID) if name_hint(name) == "patient id"][:1]:
            if name not in given:
                roles.left_out[name] = PATIENT_ID, "It is named like one, and never repeats."

    if outcome is not None:
        leaks = find_leaks(encoder, *_by_patient(values, outcome, roles.patients))
        for position, leak in leaks.items():
            name = columns[position].name
            if name not in roles.left_out:
                roles.leaks[name] = leak
                if name not in given:
                    roles.left_out[name] = AFTER_OUTCOME, leak.reason
    return roles


def _by_patient(
    values: np.ndarray, outcome: np.ndarray, patients: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Keep the rows with an outcome, and each patient's first known value of each column."""
    is_numeric = outcome.dtype.kind == "f"
    known = ~np.isnan(outcome) if is_numeric else outcome >= 0
    if not known.all():
        values = values[:, known]
        outcome = outcome[known]
    if patients is None or is_numeric or not known.any():
        return values, outcome
    n_classes = outcome.max() + 1
    firsts = pd.DataFrame(values.T).groupby(patients[known] * n_classes + outcome).first()
    return firsts.to_numpy().T, firsts.index.to_numpy() % n_classes


def given_roles(table: pd.DataFrame, given: Mapping[Hashable, str] | None) -> dict[Hashable, str]:
    """Join the roles that travel with a table and those given now, after checking them."""
    if given:
        check_columns(table, *given)
    joined = {name: role for name, role in table.attrs.get("roles", {}).items() if name in table}
    joined |= given or {}
    for role in joined.values():
        check_choice("role", role, CHOICES)
    if list(joined.values()).count(PATIENT_ID) > 1:
        raise ValueError(f"Only one column can be the patient id. Make the others {OTHER_ID!r}.")
    return joined


def _encode(table: pd.DataFrame) -> tuple[Encoder, np.ndarray]:
    """Encode a table. Infinite values are for the method to refuse, if it uses their column."""
    try:
        return Encoder.learn(table)
    except ValueError:
        return Encoder.learn(table.replace([np.inf, -np.inf], np.nan))


def _settle_patient_id(
    roles: Roles,
    table: pd.DataFrame,
    columns: tuple[Column, ...],
    values: np.ndarray,
    outcome: np.ndarray | None,
    among: list[int],
) -> None:
    """Look for the patient id among some columns and the levels of an index that repeats."""
    index = table.index
    for level, name in enumerate(index.names):
        if name is not None and name not in table and not index.get_level_values(level).is_unique:
            column, codes = Column.learn(index.get_level_values(level).to_series())
            if column.kind in ("number", "nominal"):
                among = [*among, len(columns)]
                columns = (*columns, column)
                values = np.vstack([values, codes])

    candidates: list[Candidate] = find_patient_id(columns, values, outcome, among)
    names = [columns[candidate.position].name for candidate in candidates]
    if len(candidates) == 1 and candidates[0].is_clear:
        roles.patient_id = names[0]
        _, roles.patients = split_groups(table, names[0])
        if names[0] in table:
            roles.left_out[names[0]] = PATIENT_ID, candidates[0].reason
    else:
        roles.unclear = names
        roles.advice = " ".join(each.reason for each in candidates if each.needs_mending)


def roles_for_study(
    X: Any,
    outcome: np.ndarray | None,
    groups: Any = None,
    given: Mapping[Hashable, str] | None = None,
    *,
    needs_patients: bool = True,
) -> Roles:
    """Find the roles, refuse an unclear patient id, and warn of columns that give the outcome away.

    The columns of a plain array are known by their positions, so they all stay.
    """
    table = as_frame(X)
    is_array = not isinstance(X, pd.DataFrame)
    roles = find_roles(table, outcome, False if is_array and groups is None else groups, given)
    if needs_patients:
        roles.check_clear()
    if is_array or len(roles.withheld) == table.shape[1]:
        found = [name for name in roles.withheld if roles.left_out[name][1] != AS_GIVEN]
        for name in found:
            warn(f"Column {name!r} looks like an id, but is used as a predictor.", LeakWarning)
            del roles.left_out[name]
    for name, leak in roles.leaks.items():
        warn(leak_text(name, leak), LeakWarning)
    return roles


def predictors_and_patients(
    X: Any, outcome: np.ndarray | None, groups: Any = None, *, needs_patients: bool = True
) -> tuple[Any, Roles]:
    """Give a table without its ids, and the roles that `roles_for_study` found."""
    roles = roles_for_study(X, outcome, groups, needs_patients=needs_patients)
    if not roles.withheld:
        return X, roles
    return as_frame(as_frame(X).drop(columns=roles.withheld)), roles


def check_outcome(y: pd.Series) -> None:
    """Refuse classes that are only a code for "unknown", or another spelling of a class."""
    codes = unknown_codes(y)
    if codes and y.nunique() - len(codes) == 2:
        raise ValueError(
            f"The outcome holds {listed(codes)}, which looks like a code for unknown and would be "
            "scored as a class. Leave those rows out, as studies.prepare does, or name the class "
            "that you want as positive=."
        )
    spelled_alike = one_spelling(y)
    if spelled_alike is not None:
        raise ValueError(
            f"The outcome spells one class in several ways: {listed(y.dropna().unique())}. Spell "
            "them alike, as studies.prepare does, or name the class that you want as positive=."
        )


def outcome_values(y: pd.Series) -> np.ndarray:
    """Give an outcome as `find_roles` takes it: class codes, or floats if it is a measurement."""
    if kind_of(y) in ("number", "date", "duration") and y.nunique() > 20:
        return Column.learn(y)[1].astype(float)
    return factorize(y)[0].astype(np.int64)


def unknown_codes(column: pd.Series, used_elsewhere: frozenset[Any] = frozenset()) -> list[Any]:
    """Find the values of a column that stand for "unknown".

    A number counts if it is a usual code and lies apart from the column's other values. On a short
    scale such as -1, 0, 1, the value -1 counts only if it is `used_elsewhere` in the table.

    >>> unknown_codes(pd.Series([36.5, 37.2, -1, 39.0, 999, 999]))
    [-1, 999]
    >>> unknown_codes(pd.Series([-1, 0, 1, 1])), unknown_codes(pd.Series(["yes", "Unknown"]))
    ([], ['Unknown'])
    """
    if column.dtype.kind not in "iuf":
        levels = factorize(column)[1] if kind_of(column) in ("nominal", "ordered") else []
        if len(levels) > 1000:
            return []
        return [level for level in levels if plain(level) in _UNKNOWN_WORDS]

    values = column.to_numpy(float, na_value=np.nan)
    if not np.isin(values, [*_LOW_CODES, *_HIGH_CODES]).any():
        return []
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    count_of = dict(zip(distinct.tolist(), counts.tolist(), strict=True))
    high = _high_codes(count_of)
    others = distinct[~np.isin(distinct, [*_LOW_CODES, *high])]
    if len(others) < 2:
        return high
    is_short_scale = others[0] == 0 and len(others) <= 20 and (others == np.round(others)).all()
    low = [
        code
        for code in _LOW_CODES
        if code in count_of
        and (others[0] >= 0 or code < min(-9, 2 * others[0]))
        and not (code == -1 and is_short_scale and code not in used_elsewhere)
    ]
    return low + high


def _high_codes(count_of: dict[float, int]) -> list[Any]:
    """Find the usual codes at the top of a column that are over twice all its other values."""
    codes: list[Any] = []
    remaining = sorted(value for value in count_of if value not in _LOW_CODES)
    while remaining and remaining[-1] in _HIGH_CODES:
        code = next(code for code in _HIGH_CODES if code == remaining[-1])
        family = [each for each in (*_HIGH_CODES[code], code) if each in count_of]
        others = [value for value in remaining if value not in family]
        if len(others) < 2 or min(family) <= 2 * max(abs(others[0]), abs(others[-1])):
            break
        # One value may be a true extreme, such as one stay of 99 days, or one mother of nine.
        is_spike = count_of[code] >= 2 or code > 4 * others[-1]
        is_scale = others == list(np.arange(others[0], others[-1] + 1)) if code == 9 else True
        if not (is_spike and is_scale):
            break
        codes = family + codes
        remaining = others
    return codes


def find_unknown_codes(table: pd.DataFrame) -> dict[Hashable, list[Any]]:
    """Find the codes for "unknown" in each column that has some."""
    clear = {name: unknown_codes(column) for name, column in table.items()}
    used = frozenset(code for codes in clear.values() for code in codes)
    if -1 in used:
        clear = {name: unknown_codes(column, used) for name, column in table.items()}
    return {name: codes for name, codes in clear.items() if codes}
