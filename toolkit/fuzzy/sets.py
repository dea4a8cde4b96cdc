"""Fuzzy sets: membership functions, hedges and operations (Zadeh, 1965 and 1973).

Sets are built from module-level functions with `partial`, and not from closures, so that they can
be pickled.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import overload

import numpy as np
import pandas as pd

from toolkit.tables.checks import as_column, check_choice
from toolkit.tables.flags import yes_or_no
from toolkit.tables.outcomes import check_complete, one_a_row
from toolkit.tables.types import ColumnLike

# The power to which each word raises a membership.
HEDGES = {"very": 2, "extremely": 3, "more or less": 0.5, "slightly": 1 / 3}


@dataclass(frozen=True)
class FuzzySet:
    """A set to which each number belongs to a degree from 0 to 1, called its membership.

    Call the set on a number, an array or a Series to get memberships of the same shape. A missing
    value stays missing. `a & b` is the minimum of two memberships, `a | b` is the maximum, and `~a`
    is 1 minus the membership.

    Parameters
    ----------
    function : callable
        The membership function, which takes an array of numbers and returns an array of degrees.

    Examples
    --------
    Unlike an ordinary set, a fuzzy set overlaps its own complement.

    >>> warm = triangle(36, 38, 40)
    >>> warm(37)
    0.5
    >>> (warm & ~warm)([37, 38]).tolist()
    [0.5, 0.0]
    """

    function: Callable[[np.ndarray], np.ndarray]

    @overload
    def __call__(self, x: np.ndarray | list[float]) -> np.ndarray: ...
    @overload
    def __call__(self, x: float) -> float: ...
    def __call__(self, x: float | ColumnLike) -> float | np.ndarray | pd.Series:
        if isinstance(x, pd.Series):
            return pd.Series(self(x.to_numpy(float, na_value=np.nan)), x.index, name=x.name)
        values = np.asarray(x, dtype=float)
        memberships = np.where(np.isnan(values), np.nan, self.function(values))
        return memberships if memberships.ndim else float(memberships)

    def __and__(self, other: "FuzzySet") -> "FuzzySet":
        return intersection(self, other)

    def __or__(self, other: "FuzzySet") -> "FuzzySet":
        return union(self, other)

    def __invert__(self) -> "FuzzySet":
        return FuzzySet(partial(_complement, self))


def _complement(fuzzy: FuzzySet, x: np.ndarray) -> np.ndarray:
    return 1 - fuzzy(x)


def trapezoid(a: float, b: float, c: float, d: float) -> FuzzySet:
    """Make a fuzzy set with straight sides and a flat top.

    Parameters
    ----------
    a, b : float
        The membership rises from 0 at a to 1 at b. If a is -inf, it is 1 for all values up to c.
    c, d : float
        The membership falls from 1 at c to 0 at d. If d is inf, it is 1 for all values from b.

    Returns
    -------
    FuzzySet
        The set.

    Examples
    --------
    >>> trapezoid(34, 36, 47, 49)([35, 40, 50]).tolist()
    [0.5, 1.0, 0.0]
    """
    return FuzzySet(partial(_rise_and_fall, _straight_rise, _checked_corners(a, b, c, d)))


def triangle(a: float, b: float, c: float) -> FuzzySet:
    """Make a fuzzy set with straight sides and one peak.

    Parameters
    ----------
    a, b, c : float
        The membership rises from 0 at a to 1 at b, and falls back to 0 at c.

    Returns
    -------
    FuzzySet
        The set.

    Examples
    --------
    >>> triangle(0, 4, 6)([1, 4, 5]).tolist()
    [0.25, 1.0, 0.5]
    """
    return trapezoid(a, b, b, c)


def bell(a: float, b: float, c: float, d: float) -> FuzzySet:
    """Make a fuzzy set like `trapezoid`, but with Zadeh's S-curve for its sides.

    Parameters
    ----------
    a, b : float
        The membership rises smoothly from 0 at a to 1 at b.
    c, d : float
        The membership falls smoothly from 1 at c to 0 at d.

    Returns
    -------
    FuzzySet
        The set.

    Examples
    --------
    >>> bell(0, 4, 4, 6)([1, 4, 5]).tolist()
    [0.125, 1.0, 0.5]
    """
    return FuzzySet(partial(_rise_and_fall, _smooth_rise, _checked_corners(a, b, c, d)))


def zadeh_s(low: float, high: float, crossover: float | None = None) -> FuzzySet:
    """Make a fuzzy set whose membership rises along Zadeh's S-curve.

    Parameters
    ----------
    low, high : float
        The membership is 0 up to `low`, and 1 from `high`.
    crossover : float, default=None
        Where the membership is 0.5. By default, this is halfway between `low` and `high`.

    Returns
    -------
    FuzzySet
        The set.

    Examples
    --------
    >>> zadeh_s(0, 4)([1, 2, 3]).tolist()
    [0.125, 0.5, 0.875]
    """
    if crossover is None:
        crossover = (low + high) / 2
    if not -np.inf < low < crossover < high < np.inf:
        raise ValueError(f"low, crossover and high must rise, but are {low}, {crossover}, {high}.")
    return FuzzySet(partial(_s_curve, low, crossover, high))


def _checked_corners(a: float, b: float, c: float, d: float) -> tuple[float, ...]:
    if not all(left <= right for left, right in pairwise((a, b, c, d))):
        raise ValueError(f"The corners must be in rising order, not {(a, b, c, d)}.")
    # A side that starts at infinity has no slope, so the top reaches all the way to it.
    if a == -np.inf:
        b = a
    if d == np.inf:
        c = d
    return a, b, c, d


def _rise_and_fall(
    rise: Callable[[float, float, np.ndarray], np.ndarray],
    corners: tuple[float, ...],
    x: np.ndarray,
) -> np.ndarray:
    a, b, c, d = corners
    # The falling side is the mirror image of a rising side.
    return np.minimum(rise(a, b, x), rise(-d, -c, -x))


def _straight_rise(low: float, high: float, x: np.ndarray) -> np.ndarray:
    if low == high:
        return np.where(x >= low, 1.0, 0.0)
    return ((x - low) / (high - low)).clip(0, 1)


def _smooth_rise(low: float, high: float, x: np.ndarray) -> np.ndarray:
    if low == high:
        return _straight_rise(low, high, x)
    return _s_curve(low, (low + high) / 2, high, x)


def _s_curve(low: float, crossover: float, high: float, x: np.ndarray) -> np.ndarray:
    """Evaluate two parabolas that meet at a height of 0.5 at the crossover."""
    from_low = ((x - low) / (crossover - low)).clip(0)
    to_high = ((high - x) / (high - crossover)).clip(0)
    return np.where(x <= crossover, from_low**2 / 2, 1 - to_high**2 / 2)


def hedge(word: str, fuzzy: FuzzySet) -> FuzzySet:
    """Modify a fuzzy set by a word such as "very", which raises each membership to a power.

    Parameters
    ----------
    word : {"very", "extremely", "more or less", "slightly"}
        A key of `HEDGES`. The powers are 2, 3, 1/2 and 1/3.
    fuzzy : FuzzySet
        The set to modify.

    Returns
    -------
    FuzzySet
        The modified set.

    Examples
    --------
    >>> warm = triangle(36, 38, 40)
    >>> warm(37), hedge("very", warm)(37)
    (0.5, 0.25)
    """
    check_choice("hedge", word, HEDGES)
    return FuzzySet(partial(_power, fuzzy, HEDGES[word]))


def _power(fuzzy: FuzzySet, exponent: float, x: np.ndarray) -> np.ndarray:
    return np.power(fuzzy(x), np.full_like(x, exponent))


def _lukasiewicz(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.maximum(a + b - 1, 0)


# A t-norm is a rule for the membership in "a and b".
_T_NORMS: dict[str, Callable[..., np.ndarray]] = {
    "minimum": np.minimum,
    "product": np.multiply,
    "lukasiewicz": _lukasiewicz,
}


def intersection(*sets: FuzzySet, rule: str = "minimum") -> FuzzySet:
    """Make the fuzzy set of values that belong to all of the sets.

    Parameters
    ----------
    *sets : FuzzySet
        The sets to combine.
    rule : {"minimum", "product", "lukasiewicz"}, default="minimum"
        How two memberships a and b combine: min(a, b), a × b, or max(a + b − 1, 0).

    Returns
    -------
    FuzzySet
        The intersection.

    Examples
    --------
    The memberships of 1 in these two sets are 0.5 and 0.25.

    >>> narrow, wide = triangle(0, 2, 4), triangle(0, 4, 8)
    >>> intersection(narrow, wide)(1), intersection(narrow, wide, rule="product")(1)
    (0.25, 0.125)
    """
    check_choice("rule", rule, _T_NORMS)
    return FuzzySet(partial(_combine, _T_NORMS[rule], sets))


def _combine(
    t_norm: Callable[..., np.ndarray], sets: tuple[FuzzySet, ...], x: np.ndarray
) -> np.ndarray:
    return reduce(t_norm, (fuzzy(x) for fuzzy in sets))


def union(*sets: FuzzySet, rule: str = "minimum") -> FuzzySet:
    """Make the fuzzy set of values that belong to any of the sets.

    By De Morgan's law, this is the complement of the intersection of their complements.

    Parameters
    ----------
    *sets : FuzzySet
        The sets to combine.
    rule : {"minimum", "product", "lukasiewicz"}, default="minimum"
        The rule of that intersection. Two memberships a and b then combine as max(a, b),
        a + b − a × b, or min(a + b, 1).

    Returns
    -------
    FuzzySet
        The union.

    Examples
    --------
    The memberships of 1 in these two sets are 0.5 and 0.25.

    >>> narrow, wide = triangle(0, 2, 4), triangle(0, 4, 8)
    >>> union(narrow, wide)(1), union(narrow, wide, rule="product")(1)
    (0.5, 0.625)
    """
    complements = [~fuzzy for fuzzy in sets]
    return ~intersection(*complements, rule=rule)


# How well each word describes a proportion from 0 to 1.
QUANTIFIERS = {
    "any": ~trapezoid(0, 0, 0, 0),
    "at least half": trapezoid(0, 0.5, 1, 1),
    "on average": trapezoid(0, 1, 1, 1),
    "most": trapezoid(0.3, 0.8, 1, 1),
    "as many as possible": trapezoid(0.5, 1, 1, 1),
    "all": trapezoid(1, 1, 1, 1),
}


def sensitivity_specificity(results: ColumnLike, ill: ColumnLike, abnormal: FuzzySet) -> pd.Series:
    """Compute the sensitivity and specificity of a test whose threshold is a fuzzy set.

    Sensitivity is the mean membership in "abnormal" among the ill, and specificity is the mean
    membership in "not abnormal" among the well (Amaya and Beliakov, 1994). With a sharp threshold,
    these are the usual metrics.

    Parameters
    ----------
    results : Series or array
        Each patient's test result. Patients with a missing result are left out.
    ill : Series or array
        Whether each patient has the disease: yes or no, or a degree from 0 to 1.
    abnormal : FuzzySet
        The results that count as abnormal.

    Returns
    -------
    Series
        The "sensitivity", the "specificity", and the number of "patients" with a result.

    Examples
    --------
    One of the two well patients has a result of 40, which is half abnormal.

    >>> sensitivity_specificity([36, 40, 42, 44], [0, 0, 1, 1], zadeh_s(38, 42)).to_dict()
    {'sensitivity': 1.0, 'specificity': 0.75, 'patients': 4.0}
    """
    frame = as_column(results)
    diagnoses = one_a_row("ill", ill, frame)
    memberships = abnormal(frame.iloc[:, 0].to_numpy(float, na_value=np.nan))
    if diagnoses.dtype.kind == "f":
        illness = diagnoses.to_numpy(float, na_value=np.nan)
    else:
        illness = yes_or_no(diagnoses)
    check_complete(diagnoses, np.isnan(illness), "diagnosis")

    tested = ~np.isnan(memberships)
    illness = illness[tested]
    memberships = memberships[tested]
    out_of_range = (np.abs(illness - 0.5) > 0.5).any()
    if out_of_range or not 0 < illness.sum() < len(illness):
        raise ValueError("ill must run from 0 to 1, with some ill and some well patients tested.")
    return pd.Series(
        {
            "sensitivity": np.average(memberships, weights=illness),
            "specificity": np.average(1 - memberships, weights=1 - illness),
            "patients": len(illness),
        }
    )
