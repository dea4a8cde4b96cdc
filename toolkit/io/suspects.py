"""Values that read well but may not mean what they say. They are pointed out, never changed."""

import warnings

import pandas as pd

from toolkit.tables.checks import DataWarning, is_id_name, listed

_LOW_CODES = (-1, -9, -99, -999, -9999)
_HIGH_CODES = (99, 999, 9999, 99999)


def warn_of_suspects(table: pd.DataFrame) -> None:
    found = {name: column for name, column in table.items() if not is_id_name(name)}
    codes = [f"{c:g} in {name!r}" for name, column in found.items() for c in _codes(column)]
    twins = [f"{listed(t, 4)} in {name!r}" for name, c in table.items() if (t := _twins(c))]
    for cases, what, advice in [
        (codes, "Some numbers look like codes for unknown", "If so, replace them with gaps"),
        (twins, "Some levels differ only by case or spaces", "If they are one, spell them alike"),
    ]:
        if cases:
            more = f" and {len(cases) - 8} more" if len(cases) > 8 else ""
            message = f"{what}: {'; '.join(cases[:8])}{more}. {advice}."
            warnings.warn(message, DataWarning, stacklevel=3)


def _codes(column: pd.Series) -> list[int]:
    """Usual codes that are a column's only negative values, or over twice all its others."""
    if column.dtype.kind not in "iuf":
        return []
    values = column.dropna().drop_duplicates()
    present = set(values[values.isin(_LOW_CODES + _HIGH_CODES)])
    others = values[~values.isin(present)]
    if len(others) < 2:
        return []
    low = [c for c in _LOW_CODES if others.min() >= 0 or c < min(-9, 2 * float(others.min()))]
    high = [c for c in _HIGH_CODES if c > 2 * float(others.abs().max())]
    return [code for code in low + high if code in present]


def _twins(column: pd.Series) -> list[str]:
    if not isinstance(column.dtype, pd.StringDtype | pd.CategoricalDtype):
        return []
    spellings: dict[str, list[str]] = {}
    for level in map(str, column.dropna().unique()):
        spellings.setdefault("".join(level.casefold().split()), []).append(level)
    return [level for group in spellings.values() if group[1:] for level in group]
