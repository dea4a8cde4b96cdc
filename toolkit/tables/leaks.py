"""Columns that would make a model look better than it is: ids, and the outcome in another form."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np
from scipy import special

from toolkit.tables.checks import DataWarning, warn
from toolkit.tables.encoding import Column, Encoder
from toolkit.tables.identifiers import find_identifiers, find_patient_id, may_identify, name_hint

_FEWEST_ROWS = 30  # on fewer rows, honest columns look like leaks by chance
_MOST_ROWS = 20_000  # of a longer table, evenly spaced rows are examined
_MOST_LEVELS = 30  # a number with more distinct values is cut into ranges


class LeakWarning(DataWarning):
    """A column looks like an id, or gives the outcome away."""


_checked = ContextVar("checked", default=False)


@contextmanager
def already_checked(when: bool = True) -> Iterator[None]:
    """Examine no columns in this thread meanwhile, as in the folds of a table that was checked."""
    before = _checked.set(when or _checked.get())
    try:
        yield
    finally:
        _checked.reset(before)


def is_checked() -> bool:
    """Tell whether this thread is inside `already_checked`."""
    return _checked.get()


class Leak(NamedTuple):
    """How a column gives the outcome away."""

    by_missingness: bool
    reason: str


def find_leaks(encoder: Encoder, values: np.ndarray, outcome: np.ndarray) -> dict[int, Leak]:
    """Find the columns that give the outcome for nearly every row, by their positions.

    `outcome` holds class codes, or floats for a numeric outcome.
    """
    if len(outcome) < _FEWEST_ROWS:
        return {}
    if outcome.dtype.kind == "f":
        step = len(outcome) // _MOST_ROWS + 1
        reason = "It correlates almost perfectly with the outcome."
        positions = np.flatnonzero(_correlates_perfectly(values[:, ::step], outcome[::step]))
        return {int(position): Leak(False, reason) for position in positions}

    leaks: dict[int, Leak] = {}
    # A few rows of each class clear most columns at little cost.
    probe = _rows_of_each_class(outcome, 40)
    suspects = _may_separate(values[:, probe], outcome[probe])
    if not suspects.any():
        return leaks
    rows = _rows_of_each_class(outcome, _MOST_ROWS)
    classes = outcome[rows]
    for position in np.flatnonzero(suspects).tolist():
        column_values = values[position].take(rows)
        if _missingness_gives_class(np.isnan(column_values), classes):
            leaks[position] = Leak(True, "Whether it is filled in gives the outcome away.")
        elif _value_gives_class(encoder.columns[position], column_values, classes):
            leaks[position] = Leak(False, "Its value gives the outcome for nearly every patient.")
    return leaks


def _rows_of_each_class(classes: np.ndarray, most: int) -> np.ndarray:
    present = np.flatnonzero(np.bincount(classes))[:50]
    members = (np.flatnonzero(classes == code) for code in present)
    return np.concatenate([rows[:: len(rows) // most + 1] for rows in members])


def _may_separate(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Mark the columns in which rows with similar values, or none, mostly share their class."""
    is_missing = np.isnan(values)
    members = classes[:, None] == np.unique(classes)
    missing_rates = is_missing @ (members / members.sum(axis=0))

    is_lopsided = (missing_rates.max(axis=1) > 0.97) & (missing_rates.min(axis=1) < 0.97)

    shuffle = np.random.default_rng(0).permutation(len(classes))  # so that ties mix the classes
    order = shuffle[np.argsort(values[:, shuffle], axis=1)]  # missing values go last
    n_known = len(classes) - is_missing.sum(axis=1)
    changes = np.diff(classes[order], axis=1) != 0
    n_changes = (changes & (np.arange(1, len(classes)) < n_known[:, None])).sum(axis=1)
    is_orderly = n_changes <= members.shape[1] + 0.25 * n_known
    return (
        (np.ptp(missing_rates, axis=1) >= 0.25)
        | is_lopsided
        | (is_orderly & (n_known >= len(classes) / 4))
    )


def _missingness_gives_class(is_missing: np.ndarray, classes: np.ndarray) -> bool:
    """Tell whether a column is filled in for one class and almost no other, or the reverse."""
    if not is_missing.any():
        return False
    sizes = np.bincount(classes)
    filled = np.bincount(classes, ~is_missing)
    for size, n_filled in zip(sizes, filled, strict=True):
        n_others = len(classes) - size
        if min(size, n_others) < 5:
            continue
        own_rate = n_filled / size
        other_rate = (filled.sum() - n_filled) / n_others
        # A cause of death may be unknown for some who died, but is never known for a survivor.
        low, high = sorted([own_rate, other_rate])
        n_low = size if own_rate < other_rate else n_others
        is_beyond_chance = (1 - np.mean(~is_missing)) ** n_low < 1e-5
        if high - low >= 0.9 or (high >= 0.5 and low <= 0.02 and is_beyond_chance):
            return True
        # Of a rare class, less will do: no test is done only for those who will go on to die.
        is_only_theirs = n_filled >= max(0.95 * filled.sum(), 0.15 * size)
        if is_only_theirs and size < n_others and (size / len(classes)) ** n_filled < 1e-8:
            return True
    return False


def _value_gives_class(column: Column, values: np.ndarray, classes: np.ndarray) -> bool:
    """Tell whether the commonest class of each level, or range, is nearly always right."""
    known = ~np.isnan(values)
    if np.count_nonzero(known) < max(_FEWEST_ROWS, 0.5 * len(values)):
        return False
    values = values[known]
    classes = classes[known]
    most_errors = max(1, 0.02 * len(values))
    if column.kind != "nominal" and _fewest_errors(values, classes) > most_errors:
        return False
    classes = np.unique(classes, return_inverse=True)[1]
    sizes = np.bincount(classes)
    # Among a hundred columns, an honest one may single out a handful of a few dozen patients.
    if np.count_nonzero(sizes >= 5) < 2 or special.comb(len(classes), sizes.max()) < 1e7:
        return False

    _, levels, counts = np.unique(values, return_inverse=True, return_counts=True)
    if column.kind == "nominal" or len(counts) <= min(_MOST_LEVELS, len(values) / 8):
        levels = np.where(counts[levels] == 1, len(counts), levels)  # one row is always "right"
    else:
        medians = [np.median(values[classes == code]) for code in range(len(sizes))]
        cuts = np.sort(values)[np.cumsum(sizes[np.argsort(medians)])[:-1] - 1]
        levels = np.searchsorted(cuts, values, "left") + np.searchsorted(cuts, values, "right")

    table = np.zeros((levels.max() + 1, len(sizes)))
    np.add.at(table, (levels, classes), 1)
    is_wrong = table.argmax(axis=1)[levels] != classes
    errors = np.bincount(classes, is_wrong)
    # A few typing errors must not hide a leak, but a strong honest predictor errs more often.
    few_in_all = errors.sum() <= most_errors
    return bool(few_in_all and (errors <= 0.1 * sizes)[sizes >= 5].all())


def _fewest_errors(values: np.ndarray, classes: np.ndarray) -> float:
    """A quick lower bound on the errors that `_value_gives_class` would count for a number.

    Along the sorted values, the class changes only between two levels or beside an error.
    """
    order = values.argsort()
    values = values[order]
    classes = classes[order]
    n_distinct = np.count_nonzero(values[1:] != values[:-1]) + 1
    n_levels = n_distinct if n_distinct <= _MOST_LEVELS else 2 * classes.max() + 1
    n_changes = np.count_nonzero(classes[1:] != classes[:-1])
    return float(n_changes - n_levels) / 2


def _correlates_perfectly(values: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Mark the columns that are the outcome in other units, or nearly."""
    known = ~np.isnan(values)
    n_known = known.sum(axis=1, keepdims=True)

    def centred(numbers: np.ndarray) -> np.ndarray:
        numbers = np.where(known, numbers, 0)
        return known * (numbers - numbers.sum(axis=1, keepdims=True) / n_known)

    with np.errstate(all="ignore"):
        x = centred(values)
        y = centred(outcome)
        correlation = (x * y).sum(axis=1) / np.sqrt((x * x).sum(axis=1) * (y * y).sum(axis=1))
    return (np.abs(correlation) > 0.99) & (n_known[:, 0] >= 10)


def leak_text(name: Hashable, leak: Leak) -> str:
    """Word the warning about a column that gives the outcome away."""
    return (
        f"Column {name!r} gives the outcome away. {leak.reason} Drop it, unless it is a "
        "measurement that is known before the outcome."
    )


def warn_of_leaks(encoder: Encoder, values: np.ndarray, outcome: np.ndarray | None = None) -> None:
    """Warn of each id and leak, for an estimator, which uses whatever columns it is given."""
    if values.shape[1] < _FEWEST_ROWS or is_checked():
        return
    identifiers = _identifiers(encoder, values, outcome, may_identify(encoder.columns, values))
    for position in identifiers:
        warn(
            f"Column {encoder.columns[position].name!r} looks like an id, which says nothing about "
            "a new patient. Drop it, unless it is a measurement.",
            LeakWarning,
        )
    if outcome is not None:
        for position, leak in find_leaks(encoder, values, outcome).items():
            if position not in identifiers:
                warn(leak_text(encoder.columns[position].name, leak), LeakWarning)


def id_columns(
    encoder: Encoder, values: np.ndarray, outcome: np.ndarray | None = None
) -> list[Hashable]:
    """Name the text columns whose levels identify patients, and so must stay out of a file."""
    text = [position for position, column in enumerate(encoder.columns) if len(column.levels) > 2]
    positions = _identifiers(encoder, values, outcome, np.array(text, dtype=int))
    return [encoder.columns[position].name for position in positions]


def _identifiers(
    encoder: Encoder, values: np.ndarray, outcome: np.ndarray | None, among: np.ndarray
) -> list[int]:
    columns = encoder.columns
    # Comparing rows would cost as much as a fit if every column of whole numbers were a candidate.
    likely = [
        position
        for position in among.tolist()
        if len(columns[position].levels) >= 10
        or name_hint(columns[position].name) in ("patient id", "id", "person")
    ]
    found = set()
    for position in likely:
        candidates = find_patient_id(columns, values, outcome, [position])
        found |= {candidate.position for candidate in candidates if candidate.is_clear}
    return sorted(found | set(find_identifiers(columns, values, among)))
