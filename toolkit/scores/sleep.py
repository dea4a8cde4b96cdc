"""Screening scores for sleep apnea. They take coded answers, and hold none of the wording."""

from typing import Any

import numpy as np
import pandas as pd

from toolkit.scores.sheet import Names, Sheet, band
from toolkit.tables.checks import check_choice

_SEXES = {**dict.fromkeys(["male", "m", "man"], 1), **dict.fromkeys(["female", "f", "woman"], 0)}
_STOP = ["loud_snoring", "daytime_tiredness", "witnessed_apnea", "hypertension"]
_NECKS = ["over 40", "from 40", "by sex"]


def _over(values: np.ndarray, limit: float) -> np.ndarray:
    return np.where(np.isnan(values), np.nan, values > limit)


def _bounded(
    sheet: Sheet, points: dict[str, np.ndarray], most: list[int], cut: int
) -> pd.DataFrame:
    result = sheet.add_up(points, list(points))
    items = result[list(points)]
    low, high = (
        items.sum(axis=1).to_numpy(),
        items.fillna(dict(zip(points, most, strict=True))).sum(axis=1).to_numpy(),
    )
    positive = pd.arrays.BooleanArray(low >= cut, (low < cut) & (high >= cut))
    return result.assign(lowest=low, highest=high, positive=positive)


def stop_bang(
    table: Any, columns: Names = None, units: Names = None, *, neck: str = "over 40"
) -> pd.DataFrame:
    """STOP-Bang: a point an item, the "total" (0 to 8), "positive" from 3, and a band of "risk".

    The items are loud_snoring, daytime_tiredness, witnessed_apnea and hypertension, as yes or no;
    and bmi over 35, age over 50, a large neck and male sex. Risk is low to 2, intermediate to 4,
    and then high. "high_risk_2016" is also true for two of the first four with male sex, bmi or
    neck.

    With a gap there is no total. "lowest" and "highest" give those still possible, and "positive"
    is given if they agree. `columns` and `units` are as in `apache2`.

    Parameters
    ----------
    neck : the edition, which `.attrs["neck"]` records: "over 40" cm (2008), "from 40", or "by sex",
        which is from 43 in men and 41 in women

    References
    ----------
    Chung and others, Anesthesiology 108:812, 2008, and Chest 149:631, 2016.

    Examples
    --------
    >>> from toolkit.datasets import make_apnea
    >>> int(stop_bang(make_apnea().frame)["highest"].max())
    8
    """
    check_choice("neck", neck, _NECKS)
    sheet = Sheet(table, [*_STOP, "bmi", "age", "neck", "sex"], columns, units)
    points, male, girth = (
        {i: sheet.flag(i) for i in _STOP},
        sheet.label("sex", _SEXES),
        sheet.one("neck"),
    )
    men, women = band(girth, [43], [0, 1]), band(girth, [41], [0, 1])
    by_sex = np.where((male == 1) | (men == women), men, np.where(male == 0, women, np.nan))
    large = [_over(girth, 40), band(girth, [40], [0, 1]), by_sex][_NECKS.index(neck)]
    points |= {"bmi": _over(sheet.one("bmi"), 35), "age": _over(sheet.one("age"), 50)}
    result = _bounded(sheet, points | {"neck": large, "sex": male}, [1] * 8, 3)
    result["risk"] = pd.cut(result["total"], [-1, 2, 4, 8], labels=["low", "intermediate", "high"])
    with_build = (result[_STOP].sum(axis=1) >= 2) & (result[["sex", "bmi", "neck"]].sum(axis=1) > 0)
    high = (with_build | (result["lowest"] >= 5)).to_numpy()
    result["high_risk_2016"] = pd.arrays.BooleanArray(
        high, ~high & result["total"].isna().to_numpy()
    )
    result.attrs["neck"] = neck
    return result


def nosas(table: Any, columns: Names = None, units: Names = None) -> pd.DataFrame:
    """NoSAS: each item's points, the "total" (0 to 17), and "positive" from 8.

    The items are neck (4 if over 40 cm), bmi (3 from 25, 5 from 30), snores (2), age (4 if over 55)
    and sex (2 if male). Gaps are treated as in `stop_bang`.

    References
    ----------
    Marti-Soler and others, Lancet Respiratory Medicine 4:742, 2016.

    Examples
    --------
    >>> nosas({"neck": 40, "bmi": 30, "snores": "yes", "age": 55, "sex": "M"})["total"].tolist()
    [9.0]
    """
    sheet = Sheet(table, ["neck", "bmi", "snores", "age", "sex"], columns, units)
    points = {
        "neck": 4 * _over(sheet.one("neck"), 40),
        "bmi": band(sheet.one("bmi"), [25, 30], [0, 3, 5]),
        "snores": 2 * sheet.flag("snores"),
        "age": 4 * _over(sheet.one("age"), 55),
        "sex": 2 * sheet.label("sex", _SEXES),
    }
    return _bounded(sheet, points, [4, 5, 2, 4, 2], 8)


def epworth(table: Any, columns: Any = None, *, first: int = 0) -> pd.DataFrame:
    """The Epworth "total" (0 to 24), "positive" from 11, and the band of "sleepiness".

    A gap voids the total, which is never prorated. "lowest" and "highest" are as in `stop_bang`.

    Parameters
    ----------
    columns : the eight items' columns, by default epworth_1 to epworth_8
    first : 0 if the items are coded 0 to 3, or 1 if they are coded 1 to 4

    References
    ----------
    Johns, Sleep 14:540, 1991.

    Examples
    --------
    >>> epworth(pd.DataFrame([[2, 2, 2, 1, 1, 1, 1, 1]]), range(8))["sleepiness"].tolist()
    ['mild']
    """
    check_choice("first", first, [0, 1])
    items = [f"epworth_{n}" for n in range(1, 9)]
    if columns is not None and not isinstance(columns, dict):
        if len(set(columns)) != 8:
            raise ValueError(f"Epworth has 8 items, and columns names {len(set(columns))}.")
        columns = dict(zip(items, columns, strict=True))
    sheet = Sheet(table, items, columns, None)
    try:
        points = {item: sheet.label(item, {first + n: n for n in range(4)}) for item in items}
    except ValueError as error:
        raise ValueError(
            f"{error} If all are coded {1 - first} to {4 - first}, pass first={1 - first}."
        ) from None
    result = _bounded(sheet, points, [3] * 8, 11)
    bands = ["normal", "mild", "moderate", "severe"]
    return result.assign(sleepiness=pd.cut(result["total"], [-1, 10, 12, 15, 24], labels=bands))
