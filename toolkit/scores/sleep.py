"""Screening scores for sleep apnea. They take coded answers, and hold none of the wording."""

from collections.abc import Collection, Hashable, Mapping

import numpy as np
import pandas as pd

from toolkit.scores._items import Bands, Columns, Items, PatientTable, Units
from toolkit.scores._quantities import QUANTITIES
from toolkit.tables.checks import check_choice

_IS_MALE = {"male": 1, "m": 1, "man": 1, "female": 0, "f": 0, "woman": 0}
_STOP = ["loud_snoring", "daytime_tiredness", "witnessed_apnea", "hypertension"]
# A large neck in men and in women. The form prints both units, which do not convert exactly.
_NECK_BY_SEX = {"cm": (43, 41), "inches": (17, 16)}


def stop_bang(
    table: PatientTable, columns: Columns = None, units: Units = None, *, neck: str = "over 40"
) -> pd.DataFrame:
    """Compute STOP-Bang (0 to 8 points), which is positive from 3.

    There is one point for each of loud_snoring, daytime_tiredness, witnessed_apnea and
    hypertension, which are yes or no; and for a bmi over 35, an age over 50, a large neck and male
    sex.

    Parameters
    ----------
    table : DataFrame, Dataset, Series or dict
        A row for each patient, or one patient's values by name.
    columns : dict, optional
        For an item whose column is not found by its name: that column, or None if the item was not
        recorded.
    units : dict, optional
        The unit of an item or of a column, as in {"neck": "inches"}.
    neck : {"over 40", "from 40", "by sex"}, default="over 40"
        The edition's rule for a large neck, in cm, which `.attrs["neck"]` records. The default is
        that of 2008. "by sex" is from 43 cm or 17 inches in men, and 41 cm or 16 inches in women.

    Returns
    -------
    DataFrame
        For each patient: each item's points, the "total", "positive" and the band of "risk" (low to
        2, intermediate to 4, then high). "high_risk_2016" is also true for two of the first four
        items together with male sex, bmi or neck. With a missing item there is no total: "lowest"
        and "highest" give those still possible, and "positive" is given if they agree on it.

    References
    ----------
    Chung and others, Anesthesiology 108:812, 2008, and Chest 149:631, 2016.

    Examples
    --------
    The neck was not measured, but this patient is positive whatever its size.

    >>> answers = {"loud_snoring": "yes", "daytime_tiredness": "no", "witnessed_apnea": "no"}
    >>> patient = answers | {"hypertension": "yes", "bmi": 31, "age": 58, "sex": "F", "neck": None}
    >>> stop_bang(patient)[["total", "lowest", "highest", "positive"]]
       total  lowest  highest  positive
    0    NaN     3.0      4.0      True
    """
    check_choice("neck", neck, ["over 40", "from 40", "by sex"])
    items = Items(table, [*_STOP, "bmi", "age", "neck", "sex"], columns, units)
    male = items.category("sex", _IS_MALE)
    points = {item: items.yes_or_no(item) for item in _STOP}
    points["bmi"] = _is_over(items.reading("bmi"), 35)
    points["age"] = _is_over(items.reading("age"), 50)
    points["neck"] = _is_large_neck(items, neck, male)
    points["sex"] = male

    result = _with_bounds(items, points, dict.fromkeys(points, 1), positive_from=3)
    result["risk"] = pd.cut(result["total"], [-1, 2, 4, 8], labels=["low", "intermediate", "high"])
    has_symptoms = result[_STOP].sum(axis=1) >= 2
    has_build = result[["sex", "bmi", "neck"]].sum(axis=1) > 0
    is_high = ((has_symptoms & has_build) | (result["lowest"] >= 5)).to_numpy()
    is_unknown = ~is_high & result["total"].isna().to_numpy()
    result["high_risk_2016"] = pd.arrays.BooleanArray(is_high, is_unknown)
    result.attrs["neck"] = neck
    return result


def _is_large_neck(items: Items, edition: str, male: np.ndarray) -> np.ndarray:
    """Give 1 or 0 by an edition's rule, or NaN where that cannot be told."""
    neck = items.reading("neck")
    if edition == "over 40":
        return _is_over(neck, 40)
    if edition == "from 40":
        return Bands([40], [0, 1]).score(neck)
    names = items.sources.get("neck") or [None]
    unit = items.unit("neck", names[0]) or "cm"
    edges = QUANTITIES["neck"].convert(np.array(_NECK_BY_SEX[unit]), unit)
    if_male, if_female = (Bands([edge], [0, 1]).score(neck) for edge in edges)
    return np.select(
        [(male == 1) | (if_male == if_female), male == 0], [if_male, if_female], np.nan
    )


def nosas(table: PatientTable, columns: Columns = None, units: Units = None) -> pd.DataFrame:
    """Compute NoSAS (0 to 17 points), which is positive from 8.

    The items are neck (4 points if over 40 cm), bmi (3 from 25, 5 from 30), snores (2), age (4 if
    over 55) and sex (2 if male).

    Parameters
    ----------
    table : DataFrame, Dataset, Series or dict
        A row for each patient, or one patient's values by name.
    columns : dict, optional
        For an item whose column is not found by its name: that column, or None if the item was not
        recorded.
    units : dict, optional
        The unit of an item or of a column, as in {"neck": "inches"}.

    Returns
    -------
    DataFrame
        For each patient: each item's points, the "total" and "positive". With a missing item there
        is no total, and "lowest" and "highest" give those still possible.

    References
    ----------
    Marti-Soler and others, Lancet Respiratory Medicine 4:742, 2016.

    Examples
    --------
    A neck of exactly 40 cm and an age of exactly 55 give no points.

    >>> patient = {"neck": 40, "bmi": 30, "snores": "yes", "age": 55, "sex": "M"}
    >>> nosas(patient)[["neck", "bmi", "snores", "age", "sex", "total"]]
       neck  bmi  snores  age  sex  total
    0   0.0  5.0     2.0  0.0  2.0    9.0
    """
    most_points = {"neck": 4, "bmi": 5, "snores": 2, "age": 4, "sex": 2}
    items = Items(table, list(most_points), columns, units)
    points = {
        "neck": 4 * _is_over(items.reading("neck"), 40),
        "bmi": Bands([25, 30], [0, 3, 5]).score(items.reading("bmi")),
        "snores": 2 * items.yes_or_no("snores"),
        "age": 4 * _is_over(items.reading("age"), 55),
        "sex": 2 * items.category("sex", _IS_MALE),
    }
    return _with_bounds(items, points, most_points, positive_from=8)


def epworth(
    table: PatientTable, columns: Collection[Hashable] | Columns = None, *, first: int = 0
) -> pd.DataFrame:
    """Compute the Epworth Sleepiness Scale (0 to 24 points), which is positive from 11.

    Parameters
    ----------
    table : DataFrame, Dataset, Series or dict
        A row for each patient, or one patient's values by name.
    columns : list or dict, optional
        The columns of the eight items. By default they are epworth_1 to epworth_8.
    first : {0, 1}, default=0
        0 if the answers are coded 0 to 3, or 1 if they are coded 1 to 4.

    Returns
    -------
    DataFrame
        For each patient: each item's points, the "total", "positive" and the band of "sleepiness".
        With a missing item there is no total, which is never prorated, and "lowest" and "highest"
        give those still possible.

    References
    ----------
    Johns, Sleep 14:540, 1991.

    Examples
    --------
    >>> answers = pd.DataFrame([[2, 2, 2, 1, 1, 1, 1, 1]])
    >>> epworth(answers, range(8))[["total", "positive", "sleepiness"]]
       total  positive sleepiness
    0   11.0      True       mild
    """
    check_choice("first", first, [0, 1])
    names = [f"epworth_{number}" for number in range(1, 9)]
    if columns is None or isinstance(columns, Mapping):
        items = Items(table, names, columns, None)
    elif len(set(columns)) == 8:
        items = Items(table, names, dict(zip(names, columns, strict=True)), None)
    else:
        raise ValueError(f"Epworth has 8 items, and columns names {len(set(columns))}.")
    codes = {first + points: points for points in range(4)}
    try:
        points = {item: items.category(item, codes) for item in names}
    except ValueError as error:
        raise ValueError(
            f"{error} If all are coded {1 - first} to {4 - first}, pass first={1 - first}."
        ) from None
    result = _with_bounds(items, points, dict.fromkeys(names, 3), positive_from=11)
    bands = ["normal", "mild", "moderate", "severe"]
    return result.assign(sleepiness=pd.cut(result["total"], [-1, 10, 12, 15, 24], labels=bands))


def _is_over(values: np.ndarray, limit: float) -> np.ndarray:
    return np.where(np.isnan(values), np.nan, values > limit)


def _with_bounds(
    items: Items, points: dict[str, np.ndarray], most_points: dict[str, int], positive_from: int
) -> pd.DataFrame:
    """Add up a score that needs every item, with the lowest and highest totals still possible."""
    result = items.add_up(points, required=list(points))
    lowest = result[list(points)].sum(axis=1).to_numpy()
    highest = result[list(points)].fillna(most_points).sum(axis=1).to_numpy()
    is_undecided = (lowest < positive_from) & (highest >= positive_from)
    positive = pd.arrays.BooleanArray(lowest >= positive_from, is_undecided)
    return result.assign(lowest=lowest, highest=highest, positive=positive)
