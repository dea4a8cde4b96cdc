"""Warnings for columns that would flatter a model: ids, and the outcome under another name."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from toolkit.tables.checks import DataWarning, is_id_name, warn
from toolkit.tables.encoding import Column, Encoder

_FEWEST = 30  # on fewer rows, honest columns look like this by chance


class LeakWarning(DataWarning):
    """A column looks like an id or gives the outcome away."""


_checked = ContextVar("checked", default=False)


@contextmanager
def already_checked(when: bool = True) -> Iterator[None]:
    """This thread looks for no leaks meanwhile, as in the folds of a table that was checked."""
    before = _checked.set(when or _checked.get())
    try:
        yield
    finally:
        _checked.reset(before)


def is_checked() -> bool:
    """Tell whether this thread is inside `already_checked`."""
    return _checked.get()


def warn_of_leak(text: str) -> None:
    if not _checked.get():
        warn(text, LeakWarning)


def warn_of_leaks(encoder: Encoder, values: np.ndarray, outcome: np.ndarray | None = None) -> None:
    """Name each suspect column. `outcome` is class codes, or floats for a number.

    A few spread rows clear most columns at little cost.
    """
    n = values.shape[1]
    if n < _FEWEST or _checked.get():
        return
    probe = np.linspace(0, n - 1, min(n, 64)).astype(int)
    sample, levels = values[:, probe], encoder.has_levels
    whole = (sample == np.round(sample)).all(axis=1)
    counters = whole & ~levels & (np.ptp(sample, axis=1) >= n / 2)
    numbers = outcome is not None and outcome.dtype.kind == "f"
    suspects = np.zeros(len(values), dtype=bool)
    if outcome is not None:
        test = _tracks if numbers else _classes_apart
        suspects = test(sample, outcome[probe]) | (levels & (not numbers))
    for position, column in enumerate(encoder.columns):
        cells = values[position]
        if _is_id(column, cells, counters[position]):
            cause = "looks like an id, which says nothing about a new patient"
        elif outcome is None or not suspects[position]:
            continue
        elif numbers and _tracks(cells[None], outcome)[0]:
            cause = "gives the outcome away: the two correlate almost perfectly"
        elif not numbers and _gives_away(column, cells, outcome):
            cause = "gives the outcome away: it alone sorts every row into its class"
        else:
            continue
        warn_of_leak(
            f"Column {column.name!r} {cause}. Drop it, unless it is a measurement that is known "
            "before the outcome."
        )


def id_columns(encoder: Encoder, values: np.ndarray) -> list[Hashable]:
    """The names of the columns whose levels look like ids."""
    columns = zip(encoder.columns, values, strict=True) if values.shape[1] >= _FEWEST else ()
    return [c.name for c, cells in columns if c.levels and _is_id(c, cells, counter=False)]


def _is_id(column: Column, cells: np.ndarray, counter: bool) -> bool:
    if is_id_name(column.name):
        return len(np.unique(cells)) >= 10
    if column.kind == "nominal" and len(column.levels) >= 0.9 * len(cells):
        return len(np.unique(cells)) >= 0.9 * len(cells)
    return counter and np.ptp(cells) < 1.2 * len(cells) and len(np.unique(cells)) == len(cells)


def _tracks(values: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """For each column, whether it is the outcome in other units, or nearly."""
    known = ~np.isnan(values)
    with np.errstate(all="ignore"):
        x, y = (np.where(known, each, 0) for each in (values, outcome))
        x, y = (
            known * (z - z.sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True))
            for z in (x, y)
        )
        r = (x * y).sum(axis=1) / np.sqrt((x * x).sum(axis=1) * (y * y).sum(axis=1))
    return (np.abs(r) > 0.99) & (known.sum(axis=1) >= 10)


def _classes_apart(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each column, whether no two classes' ranges meet."""
    parts = [values[:, classes == code] for code in np.unique(classes)]
    low = np.sort([np.fmin.reduce(part, axis=1) for part in parts], axis=0)
    high = np.sort([np.fmax.reduce(part, axis=1) for part in parts], axis=0)
    return (low[1:] <= high[:-1]).sum(axis=0) == 0


def _gives_away(column: Column, cells: np.ndarray, classes: np.ndarray) -> bool:
    known = ~np.isnan(cells)
    cells, classes = cells[known], classes[known]
    if len(cells) < _FEWEST or np.count_nonzero(np.bincount(classes) >= 5) < 2:
        return False
    if not column.levels:
        return bool(_classes_apart(cells[None], classes)[0])
    levels, class_of = cells.astype(np.intp), np.zeros(len(column.levels), dtype=classes.dtype)
    class_of[levels] = classes
    return bool((class_of[levels] == classes).all())
