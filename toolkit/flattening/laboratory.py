"""From a laboratory's long table, a row for each result, to a row for each patient."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from toolkit.flattening.patients import Patients
from toolkit.flattening.units import check_test_units
from toolkit.runtime.budget import check_memory
from toolkit.tables.checks import check_finite
from toolkit.tables.encoding import kind_of
from toolkit.tables.ordering import content_codes
from toolkit.tables.wording import listed

_FIGURES = ("first", "last", "lowest", "highest", "count", "slope")


def summarise_tests(
    rows: pd.DataFrame,
    patients: Patients,
    used: np.ndarray,
    times: np.ndarray,
    variable: Hashable,
    value: Hashable,
    units: list,
) -> pd.DataFrame:
    """Each test's figures, from the `rows` that are `used`."""
    codes, names = _tests(rows[variable])
    check_test_units(rows, units, value, codes, names)
    size = len(patients.ids) * len(names)
    check_memory(
        f"A table of {len(patients.ids):,} patients by {len(names):,} tests",
        8 * size * (len(_FIGURES) + 1),
        f"Check that {variable!r} holds the tests' names, or keep the tests that matter.",
    )
    x, keys = _numbers(rows[value], codes, names), patients.codes[used] * len(names) + codes
    order = np.argsort(content_codes([keys, times[used], x]))  # the file's order moves no digit
    keys, t, x = keys[order], times[used][order], x[order]
    tests = np.flatnonzero(np.diff(keys, prepend=-1))  # where each of a patient's tests starts
    moments = np.flatnonzero(np.diff(keys, prepend=-1) | (np.diff(t, prepend=0) != 0))
    first, counts = np.searchsorted(moments, tests), np.diff(tests, append=len(keys))
    last = np.append(first[1:], len(moments)) - 1
    means = np.add.reduceat(x, moments) / np.diff(moments, append=len(x))  # two at once are one
    dt, dx = (z - np.repeat(np.add.reduceat(z, tests) / counts, counts) for z in (t, x))
    spread = np.where(last > first, np.add.reduceat(dt * dt, tests), np.nan)
    grid = np.full((size, len(_FIGURES)), np.nan)
    grid[:, _FIGURES.index("count")] = 0
    grid[keys[tests]] = np.c_[
        means[first],
        means[last],
        np.minimum.reduceat(x, tests),
        np.maximum.reduceat(x, tests),
        counts,
        np.add.reduceat(dt * dx, tests) / spread,
    ]
    columns = [f"{name}_{figure}" for name in names for figure in _FIGURES]
    return pd.DataFrame(grid.reshape(len(patients.ids), -1), patients.ids, columns, copy=False)


def _tests(cells: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Names that differ only by case or outer spaces are one test, under its commonest spelling."""
    codes, distinct = pd.factorize(cells.astype("str"), sort=True)
    names = distinct.str.strip()
    same, _ = pd.factorize(names.str.casefold(), sort=True)
    return same[codes], names[pd.Series(np.bincount(codes)).groupby(same).idxmax()]


def _numbers(cells: pd.Series, codes: np.ndarray, names: pd.Index) -> np.ndarray:
    numbers = (
        pd.to_numeric(cells.astype(object), errors="coerce")
        if kind_of(cells) != "number"
        else cells
    )
    numbers = numbers.to_numpy(float, na_value=np.nan)
    if (text := np.isnan(numbers)).any():
        raise ValueError(
            f"{cells.name!r} holds {listed(cells[text].unique(), 4)} for test "
            f"{listed(names[codes[text]].unique(), 4)}. Make them numbers, or leave those rows out."
        )
    check_finite(cells.to_frame(), numbers[None])
    return numbers
