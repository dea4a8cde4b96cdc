"""Columns that say who a patient is: the patient id, other ids, names and free text.

The content of a column decides, and its name is only a hint, since ids are named in every language.
The functions here take encoded tables: columns × rows, with NaN for a missing value.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd

from toolkit.tables.blood_pressure import are_blood_pressures
from toolkit.tables.encoding import Column
from toolkit.tables.flags import plain

NameHint = Literal["patient id", "person", "site", "id", "measurement", ""]

_PATIENT = r"pa[tcz]i?ent[eo]?s?|pat|pt|p|u?subj(ect)?|person|participant|sujeto"
_NUMBER = r"id|no|nr|nbr|num|number|nummer|numero|code|key|identifier"
_NAME_HINTS: dict[NameHint, str] = {
    "patient id": (
        rf"^(unique_?)?({_PATIENT})_?({_NUMBER})$|^({_NUMBER})_?({_PATIENT})$"
        rf"|(^|_)(patient|subject)_?id$|^(patient|subject|participant)$|(^|_)(mrn|nhc)$"
        rf"|^(nhs|hospital|medical_record)_?(no|number)$"
    ),
    "person": (
        rf"^(({_PATIENT}|first|last|full|given|family|sur|vor|nach)_?)?name$"
        r"|^(nombre|apellidos?|nom|prenom|initials|address|e_?mail|(tele)?phone|ssn)$"
    ),
    "site": (
        r"hosp|cent(re|er|ro)|zentrum|[ck]lini[ck]|physician|doctor|surgeon|provider|practice"
        r"|(^|_)(site|ward|unit|icu|inst|region|zip|postcode)_?(id|no|code|name)?($|_)"
    ),
    "id": rf"(^|_)(id|nr|nbr)$|^id_|^(record|case|study|visit|encounter|sample|row)_?({_NUMBER})$",
    "measurement": (
        r"(^|_)(age|days?|hours?|months?|years?|time|weight|height|dose|count|score|cost|charges"
        r"|income|area|volume|size|rate|platelets?)($|_)"
    ),
}
_CENTRE = r"hosp|cent(re|er|ro)|zentrum|site"
_VISIT_CODE = r"(.*\d.*)[-_/. ][^-_/. ]{1,12}"
_NUMBER_AS_TEXT = re.compile(r"\s*([<>≤≥]=?)?\s*-?\d+([.,]\d+)*\s*%?\s*")

AS_PRESSURES = "It holds blood pressures as text, which studies.prepare turns into numbers."

_FEWEST_VALUES = 10  # a column with fewer distinct values is a category, unless it is named an id
_MOST_COMPARISONS = 256  # enough to know a proportion to within a few percentage points


@lru_cache(maxsize=4096)
def name_hint(name: Hashable) -> NameHint:
    """Tell what a column's name suggests that it holds.

    >>> [name_hint(name) for name in ["Pat-Nr", "encounterId", "centre_id", "patient_age"]]
    ['patient id', 'id', 'site', 'measurement']
    """
    if not isinstance(name, str):
        return ""
    words = plain(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip(".:#_")
    for hint, pattern in _NAME_HINTS.items():
        if re.search(pattern, words):
            return hint
    return ""


def is_id_name(name: Hashable) -> bool:
    """Tell whether a name is that of an id, whether of a patient or of something else."""
    return name_hint(name) in ("patient id", "id")


def may_identify(columns: Sequence[Column], values: np.ndarray) -> np.ndarray:
    """Give the positions of the columns that hold text or whole numbers, or are named as ids."""
    probe = values[:, :: max(values.shape[1] // 32, 1)]
    has_fractions = (np.abs(probe - np.round(probe)) > 0).any(axis=1)
    return np.array(
        [
            position
            for position, column in enumerate(columns)
            if (column.kind == "number" or len(column.levels) > 2)
            and (is_id_name(column.name) or not has_fractions[position])
        ],
        dtype=int,
    )


# Other ids, names and free text


def find_identifiers(
    columns: Sequence[Column], values: np.ndarray, among: np.ndarray
) -> dict[int, str]:
    """Find ids, names and free text among some columns, and give the reason for each."""
    # Repeats among a few spaced rows clear most columns of numbers at little cost.
    probe = np.sort(values[among, :: max(values.shape[1] // 128, 1)], axis=1)
    repeats_often = (np.diff(probe, axis=1) == 0).sum(axis=1) > 0.05 * probe.shape[1]
    reasons = {}
    for position, is_cleared in zip(among.tolist(), repeats_often, strict=True):
        column = columns[position]
        is_named = name_hint(column.name) in ("patient id", "id", "person")
        if is_named or len(column.levels) >= 2 * _FEWEST_VALUES or not is_cleared:
            reasons[position] = _why_identifier(column, values[position])
    return {position: reason for position, reason in reasons.items() if reason}


def _why_identifier(column: Column, values: np.ndarray) -> str:
    """Say why a column is an id, a name or free text, or give "" if it is none of them."""
    known = values[~np.isnan(values)]
    if len(known) < _FEWEST_VALUES:
        return ""
    distinct, counts = np.unique(known, return_counts=True)
    hint = name_hint(column.name)
    if hint in ("patient id", "id", "person") and len(distinct) >= 0.8 * len(known):
        return "It is named like an id or a name, and its values are mostly distinct."
    if hint == "id" and len(distinct) >= max(_FEWEST_VALUES, 0.2 * len(known)):
        return "It is named like an id, and few rows share a value."
    if hint in ("patient id", "person") and len(distinct) >= 2 * _FEWEST_VALUES:
        return "It is named like a patient's id or name, and has many distinct values."
    if len(distinct) < 2 * _FEWEST_VALUES:
        return ""
    if column.kind == "nominal" and are_blood_pressures(column.name, column.levels):
        return AS_PRESSURES
    # In a small table a diagnosis has many rare values too, but it also has some common ones.
    is_rare = counts <= (4 if len(distinct) >= 60 else 2)
    is_uneven = len(distinct) < min(60, 0.8 * len(known)) and np.mean(counts == 1) > 0.3
    if column.kind == "nominal" and counts[is_rare].sum() >= 0.85 * len(known) and not is_uneven:
        return "It is text whose values are mostly distinct, as names, ids and notes are."
    if column.kind == "number" and hint != "measurement" and _are_serial(distinct, counts):
        return "It holds whole numbers that do not repeat, as serial numbers do."
    return ""


def _are_serial(distinct: np.ndarray, counts: np.ndarray) -> bool:
    """Serial numbers are handed out once each, where measurements this close would coincide."""
    n_repeats = counts.sum() - len(distinct)
    if n_repeats > 0.05 * len(distinct) or (distinct != np.round(distinct)).any():
        return False
    if len(distinct) < 30:
        return False
    # Serial numbers are consecutive or evenly spread, where a measurement thins out at its ends.
    steps = np.diff(distinct)
    evenly_spread = np.linspace(distinct[0], distinct[-1], len(distinct))
    unevenness = np.abs(distinct - evenly_spread).max() / np.ptp(distinct)
    if distinct[0] >= 100_000 and unevenness < min(0.15, 2 / np.sqrt(len(distinct))):
        return True  # long record numbers, which are too far apart to coincide
    # The birthday problem: n values out of a span of s give about n² / 2s coincidences.
    expected_repeats = len(distinct) * np.log(2) / (2 * np.median(steps))
    is_regular = np.mean(steps == 1) >= 0.85 or unevenness < 0.1 or len(distinct) >= 300
    return bool(expected_repeats >= 8 + 5 * n_repeats and is_regular)


def holds_numbers(column: Column) -> bool:
    """Tell whether a text column is a measurement with entries such as "<0.5" or "haemolysed"."""
    if column.kind != "nominal" or len(column.levels) < _FEWEST_VALUES:
        return False
    n_words = 0
    n_bounds = 0
    for level in map(str, column.levels):
        if number := _NUMBER_AS_TEXT.fullmatch(level):
            n_bounds += number[1] is not None
        elif re.search(r"\d", level) or n_words > 0.2 * len(column.levels):
            return False  # codes, such as "V57", or ordinary text
        else:
            n_words += 1
    return n_words + n_bounds > 0 and n_words <= 0.2 * len(column.levels)


# The patient id


@dataclass(frozen=True)
class Candidate:
    """A column that may be the patient id."""

    position: int
    is_clear: bool
    reason: str
    needs_mending: bool = False  # then the reason says how


def find_patient_id(
    columns: Sequence[Column], values: np.ndarray, outcome: np.ndarray | None, among: Sequence[int]
) -> list[Candidate]:
    """Look among some columns for one whose repeated values mark the rows of one patient.

    One clear candidate is the patient id. No candidate means that every row is another patient.
    Anything else is for the user to settle.
    """
    named = [position for position in among if name_hint(columns[position].name) == "patient id"]
    if any(_never_repeats(values[position]) for position in named):
        among = named  # a patient id that never repeats says that every row is another patient
    candidates = _candidates(columns, values, outcome, among)
    while len(candidates) > 1:
        # Age and weight also repeat with a patient's rows, but no longer stand out once each
        # patient has one row. A patient id still does once each of the patient's stays has one.
        best = max(candidates, key=lambda candidate: _rank(candidate, columns, values))
        rows = one_row_each(values[best.position])
        others = [candidate.position for candidate in candidates if candidate is not best]
        reduced_outcome = None if outcome is None else outcome[rows]
        remaining = _candidates(columns, values[:, rows], reduced_outcome, others)
        if best.position in named:
            remaining = [candidate for candidate in remaining if candidate.position in named]
        if best.is_clear:
            remaining = [candidate for candidate in remaining if candidate.is_clear]
        if not remaining:
            return [best]
        if not all(_is_within(values[best.position], values[c.position]) for c in remaining):
            return [best, *remaining]
        candidates = remaining
    return candidates


def one_row_each(ids: np.ndarray) -> np.ndarray:
    """Give the position of one row for each distinct id."""
    return np.unique(ids, return_index=True)[1]


def _never_repeats(values: np.ndarray) -> bool:
    return len(np.unique(values)) == len(values)


def _is_within(inner: np.ndarray, outer: np.ndarray) -> bool:
    """Tell whether rows that share an `inner` value always share an `outer` one."""
    known = ~np.isnan(inner) & ~np.isnan(outer)
    pairs = np.unique([inner[known], outer[known]], axis=1)
    return pairs.shape[1] == len(np.unique(inner[known]))


def _rank(candidate: Candidate, columns: Sequence[Column], values: np.ndarray) -> tuple:
    """Order candidates: by name, then by how finely they divide the rows, then by their look."""
    column = columns[candidate.position]
    hint = name_hint(column.name)
    distinct = np.unique(values[candidate.position])
    density = len(distinct) / (np.nanmax(distinct) - np.nanmin(distinct) + 1)
    return (
        candidate.is_clear,
        hint == "patient id",
        hint == "id",
        len(distinct),
        hint != "person",
        density,
    )


def _candidates(
    columns: Sequence[Column], values: np.ndarray, outcome: np.ndarray | None, among: Sequence[int]
) -> list[Candidate]:
    if not len(among):
        return []
    # A sample of this size still holds hundreds of pairs of rows if patients have two rows each.
    n_rows = values.shape[1]
    n_sampled = min(n_rows, max(10_000, int(30 * np.sqrt(n_rows))))
    rows = np.random.default_rng(0).choice(n_rows, n_sampled, replace=False)
    judged = (_judge(position, columns, values, outcome, rows) for position in among)
    return [candidate for candidate in judged if candidate is not None]


def _judge(
    position: int,
    columns: Sequence[Column],
    values: np.ndarray,
    outcome: np.ndarray | None,
    rows: np.ndarray,
) -> Candidate | None:
    """Weigh the evidence that one column is the patient id. `rows` are in random order."""
    column = columns[position]
    hint = name_hint(column.name)
    ids = values[position]
    if hint == "patient id":
        known = ids[~np.isnan(ids)]
        if not 3 <= len(np.unique(known)) < len(known):
            return None
        return _numbered_by_site(position, columns, values) or Candidate(
            position, True, "It is named like a patient id, and it repeats."
        )
    if hint in ("site", "measurement") or column.kind == "ordered":
        return None

    rows = rows[~np.isnan(ids[rows])]
    rows = rows[np.argsort(ids[rows])]
    starts = np.flatnonzero(np.diff(ids[rows], prepend=-np.inf))
    sizes = np.diff(starts, append=len(rows))
    is_mostly_filled = len(rows) >= 0.8 * min(len(ids), 10_000)
    if not (_FEWEST_VALUES <= len(sizes) < len(rows) and is_mostly_filled):
        return None
    if sizes.max() > 0.25 * len(rows) or holds_numbers(column):
        return None

    evidence = _compare_rows(position, columns, values, outcome, rows, sizes)
    is_named = hint in ("id", "person")
    has_small_groups = sizes.mean() <= 10 and sizes.max() <= 0.1 * len(rows)
    is_consecutive = len(sizes) >= 0.9 * (ids[rows[-1]] - ids[rows[0]] + 1)
    looks_like_id = is_named or is_consecutive or ids[rows[0]] >= 100_000

    # A few large groups that share the outcome are a leak, such as the place of discharge.
    has_many_groups = len(sizes) >= 25 and sizes.max() <= 0.1 * len(rows)
    could_be_patients = has_small_groups or has_many_groups or is_named
    if evidence.share_outcome and (could_be_patients or evidence.resemblance >= 0.2):
        reason = "Its values repeat, and rows with the same value have the same outcome."
        return Candidate(position, True, reason)
    reason = "Its values repeat, and rows with the same value resemble each other."
    needed = 0.2 if is_named else 0.5 if looks_like_id else 0.8
    if evidence.resemblance >= needed:
        return Candidate(position, True, reason)
    if str(column.name).casefold() == "id":
        return Candidate(position, True, "It is named like a patient id, and it repeats.")
    if not has_small_groups or _has_row_id(columns, values):
        return None
    if looks_like_id and evidence.n_shared_numbers >= (1 if is_named else 2):
        return Candidate(position, True, reason)
    if evidence.resemblance >= 0.3 and len(rows) - len(sizes) >= 30:
        return Candidate(position, False, reason)
    return None


def _numbered_by_site(
    position: int, columns: Sequence[Column], values: np.ndarray
) -> Candidate | None:
    """Notice patient numbers that start afresh at each centre, so that most occur at several."""
    for site, column in enumerate(columns):
        is_centre = name_hint(column.name) == "site" and re.search(_CENTRE, plain(column.name))
        if is_centre and not re.search("day|stay|los|admi|outcome|death", plain(column.name)):
            n_sites = pd.Series(values[site]).groupby(values[position]).nunique()
            if (n_sites > 1).mean() > 0.6 and len(np.unique(values[site])) < len(n_sites):
                advice = (
                    f"Most values of {columns[position].name!r} occur at more than one "
                    f"{column.name!r}, as if each numbered its own patients. Join the two into one "
                    "column, or name the patient id if it is right as it is."
                )
                return Candidate(position, False, advice, needs_mending=True)
    return None


def find_hidden_patient_id(
    columns: Sequence[Column], values: np.ndarray, outcome: np.ndarray | None, among: Sequence[int]
) -> Candidate | None:
    """Look for patients with several rows in a table that has no proper patient id.

    `among` are the positions of its other ids and its dates.
    """
    first_rows = slice(20_000)  # a patient's rows are likely to be near each other here
    outcome = None if outcome is None else outcome[first_rows]
    values = values[:, first_rows]
    for position in among:
        for ids, advice in _readings(columns[position], values[position]):
            trial_values = values.copy()
            trial_values[position] = ids
            trial_columns = list(columns)
            trial_columns[position] = Column(position, "number")  # so that only the content speaks
            found = _candidates(trial_columns, trial_values, outcome, [position])
            if found and found[0].is_clear:
                return Candidate(position, False, advice, needs_mending=True)
    return None


def _readings(column: Column, values: np.ndarray) -> Iterator[tuple[np.ndarray, str]]:
    """Give each way in which a column could hold patient ids, with the advice if it does."""
    name = column.name
    if column.kind == "date":
        advice = f"Rows with the same {name!r} are alike, as one patient's are. Name it as the id."
        yield values, advice
        return
    if np.isnan(values).mean() >= 0.25:
        advice = (
            f"{name!r} seems to be written on each patient's first row only. Fill it in downward, "
            f"as with table[{name!r}].ffill()."
        )
        yield pd.Series(values).ffill().to_numpy(), advice
    if column.levels and re.fullmatch(_VISIT_CODE, str(column.levels[0])):
        stems = pd.Series(column.levels, dtype="str").str.replace(_VISIT_CODE, r"\1", regex=True)
        codes = np.append(pd.factorize(stems)[0], np.nan)
        advice = (
            f"{name!r} seems to hold a patient's id and then a visit's, as {stems[0]!r} in "
            f"{column.levels[0]!r}. Put the patient's part in a column of its own."
        )
        yield codes[np.nan_to_num(values, nan=-1).astype(int)], advice


def _has_row_id(columns: Sequence[Column], values: np.ndarray) -> bool:
    """Tell whether a column named "id" never repeats, which weak evidence does not outweigh."""
    return any(
        str(column.name).casefold() == "id" and _never_repeats(values[position])
        for position, column in enumerate(columns)
    )


@dataclass(frozen=True)
class _Evidence:
    """How alike the rows with the same value of a candidate are."""

    share_outcome: bool
    resemblance: float  # from 0, no more than other rows, to 1, in every column
    n_shared_numbers: int  # measurements, such as age, that such rows nearly always have in common


def _compare_rows(
    position: int,
    columns: Sequence[Column],
    values: np.ndarray,
    outcome: np.ndarray | None,
    rows: np.ndarray,
    sizes: np.ndarray,
) -> _Evidence:
    """Ask whether a row is closer to one with the same id than to one with the next id.

    This is a sign test in each column. The next id is the fair comparison: patients of the same
    age are alike too, but hardly more so than patients who are a year apart. `rows` are sorted by
    id, and `sizes` counts the rows of each id.
    """
    random = np.random.default_rng(0)
    group = np.repeat(np.arange(len(sizes)), sizes)
    starts = np.cumsum(sizes) - sizes
    rows = rows[np.lexsort((random.random(len(rows)), group))]
    order_in_group = np.arange(len(rows)) - starts[group]
    second_of_pair = random.permutation(np.flatnonzero(order_in_group % 2))[:_MOST_COMPARISONS]
    own_group = group[second_of_pair]
    next_group = np.where(own_group + 1 < len(sizes), own_group + 1, own_group - 1)

    row = rows[second_of_pair]
    same_id = rows[second_of_pair - 1]
    next_id = rows[starts[next_group] + random.integers(sizes[next_group])]
    any_id = random.choice(rows, len(row))
    is_nominal = np.array([column.kind == "nominal" for column in columns])

    closer, farther = _sign_test(values, is_nominal, row, same_id, next_id)
    n_compared = closer + farther
    scores = (closer - farther) / np.maximum(n_compared, 1)
    # A column that rises and falls with the candidate, as the year of birth does with age, is the
    # same measurement in another form.
    trend_closer, trend_farther = _sign_test(values, is_nominal, row, next_id, any_id)
    follows = trend_closer > 2.5 * trend_farther + 3
    is_telling = (n_compared >= max(0.15 * len(row), 1)) & ~follows
    is_telling[position] = False

    is_measurement = is_telling & ~is_nominal & (n_compared >= 0.8 * len(row))
    is_shared = is_measurement & (scores >= 0.95) & (n_compared >= 15)
    surplus = (closer - farther)[is_telling].sum()
    is_beyond_chance = surplus >= 5 * np.sqrt(max(n_compared[is_telling].sum(), 1))
    # Most columns must agree, and most measurements too: a hospital's rows share its region and
    # its type, and a diagnosis's rows share its chapter, but not the patients' own values.
    resemblance = 0.0
    if is_beyond_chance and is_telling.sum() >= 2:
        kinds = [scores[chosen] for chosen in (is_telling, is_measurement) if chosen.any()]
        resemblance = float(min(np.quantile(own_scores, 0.4) for own_scores in kinds))

    share_outcome = False
    if outcome is not None:
        is_class = np.array([outcome.dtype.kind != "f"])
        # Ids are often handed out class by class, so the next id is no fair comparison for them.
        column = columns[position]
        is_no_measurement = column.kind == "nominal" or is_id_name(column.name) or resemblance > 0.1
        other_id = any_id if is_no_measurement else next_id
        same, differs = _sign_test(outcome[None], is_class, row, same_id, other_id)
        is_equal = np.mean(outcome[row] == outcome[same_id]) >= 0.95
        share_outcome = bool(is_equal and same[0] >= 12 + 12 * differs[0])
    return _Evidence(share_outcome, resemblance, int(is_shared.sum()))


def _sign_test(
    values: np.ndarray, is_nominal: np.ndarray, row: np.ndarray, one: np.ndarray, other: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Count in each column how often `row` is closer to `one` than to `other`, and the reverse."""
    own = values[:, row]
    largest = np.where(is_nominal, 1, np.inf)[:, None]  # two levels are equal or they are not
    to_one = np.minimum(np.abs(own - values[:, one]), largest)
    to_other = np.minimum(np.abs(own - values[:, other]), largest)
    return (to_one < to_other).sum(axis=1), (to_one > to_other).sum(axis=1)
