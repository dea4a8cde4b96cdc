"""Values that read well but may not mean what they say. They are pointed out, never changed."""

from collections import Counter

import numpy as np
import pandas as pd

from toolkit.tables.checks import warn
from toolkit.tables.identifiers import is_id_name
from toolkit.tables.wording import listed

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
            warn(message)


def _codes(column: pd.Series) -> list[int]:
    """Usual codes that are a column's only negative values, or over twice all its others."""
    if column.dtype.kind not in "iuf":
        return []
    values = column.to_numpy(float, na_value=np.nan)
    usual = np.isin(values, _LOW_CODES + _HIGH_CODES)
    others = values[~usual & ~np.isnan(values)]
    if not usual.any() or not len(others) or (least := others.min()) == others.max():
        return []
    low = [code for code in _LOW_CODES if least >= 0 or code < min(-9, 2 * least)]
    high = [code for code in _HIGH_CODES if code > 2 * abs(others).max()]
    return [code for code in low + high if code in values[usual]]


def _twins(column: pd.Series) -> list[str]:
    if not isinstance(column.dtype, pd.StringDtype | pd.CategoricalDtype):
        return []
    levels = list(map(str, column.dropna().unique().tolist()))
    keys = ["".join(level.casefold().split()) for level in levels]
    spellings: dict[str, list[str]] = {key: [] for key, n in Counter(keys).items() if n > 1}
    for key, level in zip(keys, levels, strict=True) if spellings else ():
        spellings.get(key, []).append(level)
    return [level for group in spellings.values() for level in group]
