"""Blood pressures that are written as text, such as "120/80"."""

import re
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

_READING = re.compile(r"^\s*([1-9]\d\d?)\s*/\s*([1-9]\d\d?)\s*(?i:mm ?hg)?\s*$")
_NAME = re.compile(r"(?i)pressure|press?i[oó]n|druck|tension|(?<![a-z])(ni|a)?(bp|rr|ta)(?![a-z])")
_MOST_EXAMINED = 200  # distinct values
_FEWEST_UNNAMED = 10  # distinct readings, since a few may be doses such as "160/25"


def are_blood_pressures(name: Hashable, levels: Sequence[object]) -> bool:
    """Tell from a column's distinct values whether it holds blood pressures.

    >>> are_blood_pressures("BP", ["120/80", "135 / 85 mmHg", "refused"])
    True
    >>> are_blood_pressures("BP", ["12/03", "25/11"]), are_blood_pressures("dose", ["160/45"])
    (False, False)
    """
    texts = [str(level) for level in levels[:_MOST_EXAMINED]]
    readings = np.array([match.groups() for match in map(_READING.fullmatch, texts) if match], int)
    if len(readings) < 0.6 * len(texts) or not len(readings):
        return False
    systolic, diastolic = readings.T
    is_varied = len(readings) >= _FEWEST_UNNAMED and len(set(diastolic)) >= 4
    is_in_range = 55 <= np.median(systolic) <= 200 and 30 <= np.median(diastolic) <= 120
    is_ordered = np.mean(systolic > diastolic) >= 0.9
    return bool(is_in_range and is_ordered and (is_varied or _NAME.search(str(name))))


def pressure_names(name: Hashable) -> tuple[str, str]:
    """Name the two columns of numbers that take a blood pressure's place."""
    return f"{name}_systolic", f"{name}_diastolic"


def find_blood_pressures(table: pd.DataFrame, exempt: Iterable[Hashable] = ()) -> list[Hashable]:
    """Name the columns of blood pressures that the table does not already hold as numbers."""
    texts = table.select_dtypes(["object", "string", "category"])
    exempt = set(exempt)
    return [
        name
        for name, values in texts.items()
        if name not in exempt
        and not any(part in table for part in pressure_names(name))
        and are_blood_pressures(name, values.dropna().head(10 * _MOST_EXAMINED).unique())
    ]


def split_blood_pressures(table: pd.DataFrame, names: Iterable[Hashable]) -> pd.DataFrame:
    """Put two columns of numbers in the place of each named one. Other text becomes missing."""
    table = table.copy(deep=False)
    for name in names:
        position = table.columns.get_loc(name)
        numbers = table.pop(name).astype("str").str.extract(_READING)
        for offset, part in enumerate(pressure_names(name)):
            table.insert(position + offset, part, numbers[offset].to_numpy(float, na_value=np.nan))
    return table
