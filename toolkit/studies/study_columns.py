"""A study's columns as a table to read and change: kinds, roles, missing values and histograms."""

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from toolkit.io.numbers import bare_numbers
from toolkit.studies.description import bins
from toolkit.studies.prepared import without_codes
from toolkit.studies.study import Study
from toolkit.tables.checks import SettingError
from toolkit.tables.encoding import Column, kind_of
from toolkit.tables.new_patients import evenly_spaced
from toolkit.tables.roles import AFTER_OUTCOME, AS_GIVEN, unknown_codes
from toolkit.tables.wording import listed

ROLES = ("predictor", "left out", "outcome", "patient id", "site", "period", "existing score")
_SETTING_OF = {"patient id": "by", "existing score": "rival"}
HISTOGRAM_ROWS = 20_000
_STRUCTURE = {
    "test": "It names each row's test.",
    "value": "It holds each test's result.",
    "time": "It says when each row was recorded.",
    "since": "The time is counted from it.",
}


def roles_in(study: Study) -> dict[Hashable, tuple[str, str]]:
    """Give each column's role and the reason, after the study's own choices."""
    left_out = set(study.left_out)
    used = set(study.preparation.sources.values()) if study.has("preparation") else None
    if used is not None:
        used.update(study.preparation.blood_pressures_in(study.table))
    settled = {study.site: ("site", AS_GIVEN), study.period: ("period", AS_GIVEN)}
    settled[study.rival] = "existing score", "The models are compared with it."
    if study.test is not None or study.has_several_rows:
        for setting, reason in _STRUCTURE.items():
            settled.setdefault(getattr(study, setting), (setting, reason))
    settled[study.outcome] = "outcome", ""

    roles = {}
    for name, kind, found, reason in study.roles.itertuples():
        if name == study.patient_id:
            roles[name] = "patient id", reason
        elif name in settled:
            roles[name] = settled[name]
        elif name in study.keep:
            roles[name] = "predictor", f"You chose to use it as it is. {reason}"
        elif name in study.leave_out:
            roles[name] = "left out", "You left it out."
        elif name in left_out:
            roles[name] = "left out", "It is a date." if kind == "date" else reason
        elif found == AFTER_OUTCOME and (used is None or name not in used):
            roles[name] = "left out", f"It is known only after the outcome. {reason}"
        elif used is not None and name not in used:
            roles[name] = "left out", "See “What was done to the table”, below."
        else:
            roles[name] = (
                "predictor",
                reason if found == "unclear" or kind == "blood pressure" else "",
            )
    return roles


def with_role(study: Study, names: Iterable[Hashable], role: str) -> Study:
    """Give columns a role. No other column's role changes, unless it had this single one."""
    names = list(names)
    if study.patient_id in names and role != "patient id" and study.has_several_rows:
        raise SettingError(
            f"{study.patient_id!r} keeps each patient's rows together. Without it, one patient "
            "would be both trained and tested on.",
            ["by"],
        )
    settings: dict[str, Any] = {
        "leave_out": [name for name in study.leave_out if name not in names],
        "keep": [name for name in study.keep if name not in names],
    }
    for setting in ("outcome", "site", "period", "rival", *_STRUCTURE):
        if getattr(study, setting) in names:
            settings[setting] = None
    if study.patient_id in names:
        settings["by"] = False

    if role == "left out":
        settings["leave_out"] += names
    elif role == "predictor":
        roles = roles_in(study)
        for name in names:
            kind, found, _ = study.roles.loc[name]
            was_refused = roles[name][0] == "left out" and name not in study.leave_out
            if was_refused or kind == "date" or not found.startswith(("predictor", "outcome")):
                settings["keep"].append(name)
    else:
        settings[_SETTING_OF.get(role, role)] = names[0]
    if role == "site" and study.validation == "folds":
        settings["validation"] = "sites"
    elif role != "site" and study.site in names and study.validation == "sites":
        settings["validation"] = "folds"
    return study.change(**settings)


def kinds_of(study: Study, name: Hashable) -> tuple[str, list[str]]:
    """Give the kind that a column is read as, and the kinds that it could be read as."""
    found = study.roles.at[name, "kind"]
    if found in ("date", "duration", "empty", "blood pressure"):
        return found, [found]
    if name == study.outcome:
        is_number = study.has("is_numeric") and study.is_numeric
    else:
        is_found = found == "number as text" and name not in study.keep
        is_number = is_found or name in study.numbers or kind_of(study.table[name]) == "number"
        is_number = is_number and name not in study.categories
    if found == "yes/no" and name != study.outcome:
        return found, [found]
    return "number" if is_number else "category", ["number", "category"]


def with_kind(study: Study, name: Hashable, kind: str) -> Study:
    """Read a column as a "number" or as a "category"."""
    categories = [other for other in study.categories if other != name]
    numbers = [other for other in study.numbers if other != name]
    if kind == "category":
        categories.append(name)
    elif name == study.outcome or kind_of(study.table[name]) != "number":
        numbers.append(name)
    changed = study.change(categories=categories, numbers=numbers)
    return changed.change(positive=None) if name == study.outcome else changed


def with_codes(study: Study, name: Hashable, text: str) -> Study:
    """Take a column's codes for unknown from a list that was typed, such as "999, -1"."""
    codes: list[Any] = [code.strip() for code in re.split("[,;]", text) if code.strip()]
    is_text = kind_of(study.table[name]) != "number" and kinds_of(study, name)[0] != "number"
    if not is_text:
        try:
            codes = [float(code.replace("−", "-")) for code in codes]
        except ValueError:
            raise ValueError(
                f"{name!r} holds numbers, so its codes for unknown are numbers too, as in "
                f"“999, -1”. You typed {listed(codes)}."
            ) from None
    return study.change(unknown={**study.unknown, name: codes})


class ColumnSummary(NamedTuple):
    """One column's values, once its text and its codes are settled."""

    codes: Sequence[Any]
    n_missing: int
    note: str  # what happened to text that was read as numbers
    counts: list[int]  # of each bar of the histogram
    labels: list[str]


def summarise_column(study: Study, name: Hashable) -> ColumnSummary:
    """Count a column's missing values, and make its histogram from up to `HISTOGRAM_ROWS` rows."""
    values = study.table[name]
    note = ""
    if kinds_of(study, name)[0] == "number" and kind_of(values) != "number":
        try:
            values, note = bare_numbers(values, study.decimal)
        except SettingError:
            note = "Its decimal mark is in doubt."

    if name in study.unknown:
        codes = study.unknown[name]
    elif study.has("preparation") and name in study.preparation.kinds:
        codes = study.preparation.codes.get(name, [])
    else:
        codes = [] if name in (study.patient_id, *study.keep) else unknown_codes(values)
    values = without_codes(values, codes)

    known = values.iloc[evenly_spaced(len(values), HISTOGRAM_ROWS)]
    known = known[known.notna() & ~known.isin([np.inf, -np.inf])]
    counts: list[int] = []
    labels: list[str] = []
    is_like_an_id = kind_of(known) == "nominal" and known.nunique() > max(20, len(known) / 10)
    if len(known) and name != study.patient_id and not is_like_an_id:
        bars, labels = bins(*Column.learn(known))
        counts = np.bincount(bars, minlength=len(labels)).tolist()
    return ColumnSummary(codes, int(values.isna().sum()), note, counts, labels)


def missing_values(X: pd.DataFrame) -> pd.Series:
    """Count each variable's missing values, the most first."""
    return X.isna().sum().sort_values(ascending=False, kind="stable")
