"""Membership functions, hedges and the operations on them (Zadeh, 1965 and 1973)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from toolkit.tables.checks import check_choice

HEDGES = {"very": 2, "extremely": 3, "more or less": 0.5, "slightly": 1 / 3}  # powers


@dataclass(frozen=True)
class FuzzySet:
    """Call it on a number, an array or a Series for their memberships. A gap stays a gap.

    `a & b`, `a | b` and `~a` are the minimum, the maximum and 1 less.

    Examples
    --------
    >>> warm = triangle(36, 38, 40)
    >>> warm(37), (warm & ~warm)([37, 38]).tolist()
    (0.5, [0.5, 0.0])
    """

    function: Callable[[np.ndarray], np.ndarray]

    def __call__(self, x: Any) -> Any:
        if isinstance(x, pd.Series):
            return pd.Series(self(x.to_numpy(float, na_value=np.nan)), x.index, name=x.name)
        x = np.asarray(x, dtype=float)
        degrees = np.where(np.isnan(x), np.nan, self.function(x))
        return degrees if degrees.ndim else float(degrees)

    def __and__(self, other: "FuzzySet") -> "FuzzySet":
        return intersection(self, other)

    def __or__(self, other: "FuzzySet") -> "FuzzySet":
        return union(self, other)

    def __invert__(self) -> "FuzzySet":
        return FuzzySet(partial(_combined, np.subtract, (np.ones_like, self)))


def _combined(operation: Callable[..., Any], sets: Any, x: np.ndarray) -> np.ndarray:
    return reduce(operation, (each(x) for each in sets))


def _rise(low: float, high: float, crossover: float | None, x: np.ndarray) -> np.ndarray:
    """A straight line, or with a crossover, two parabolas that meet at a half."""
    if low == high:
        return 1.0 * (x >= low)
    if crossover is None:
        return ((x - low) / (high - low)).clip(0, 1)
    below, above = (x - low) / (crossover - low), (high - x) / (high - crossover)
    return np.where(x <= crossover, below.clip(0) ** 2 / 2, 1 - above.clip(0) ** 2 / 2)


def _hill(corners: tuple[float, ...], smooth: bool, x: np.ndarray) -> np.ndarray:
    a, b, c, d = corners
    up = _rise(a, b, (a + b) / 2 if smooth else None, x)
    return np.minimum(up, _rise(-d, -c, -(c + d) / 2 if smooth else None, -x))


def _check_corners(*corners: float) -> tuple[float, ...]:
    if not all(a <= b for a, b in pairwise(corners)):
        raise ValueError(f"The corners must be in rising order, not {corners}.")
    a, b, c, d = corners  # a side that starts at infinity is a shoulder
    return (a, a if a == -np.inf else b, d if d == np.inf else c, d)


def trapezoid(a: float, b: float, c: float, d: float) -> FuzzySet:
    """0 up to a, 1 from b to c, and 0 from d. An infinite a or d makes that side a shoulder.

    Examples
    --------
    >>> trapezoid(34, 36, 47, 49)([35, 40, 50]).tolist()
    [0.5, 1.0, 0.0]
    """
    return FuzzySet(partial(_hill, _check_corners(a, b, c, d), False))


def triangle(a: float, b: float, c: float) -> FuzzySet:
    """0 up to a, 1 at b, and 0 from c.

    Examples
    --------
    >>> triangle(0, 4, 6)([1, 5]).tolist()
    [0.25, 0.5]
    """
    return trapezoid(a, b, b, c)


def bell(a: float, b: float, c: float, d: float) -> FuzzySet:
    """A trapezoid whose sides are Zadeh's S.

    Examples
    --------
    >>> bell(0, 4, 4, 6)([1, 5]).tolist()
    [0.125, 0.5]
    """
    return FuzzySet(partial(_hill, _check_corners(a, b, c, d), True))


def zadeh_s(low: float, high: float, crossover: float | None = None) -> FuzzySet:
    """Rises smoothly from 0 to 1, through a half at the crossover, which by default is midway.

    Examples
    --------
    >>> zadeh_s(0, 4)([1, 2, 3]).tolist()
    [0.125, 0.5, 0.875]
    """
    crossover = (low + high) / 2 if crossover is None else crossover
    if not -np.inf < low < crossover < high < np.inf:
        raise ValueError(f"low, crossover and high must rise, and are {low}, {crossover}, {high}.")
    return FuzzySet(partial(_rise, low, high, crossover))


def hedge(word: str, fuzzy: FuzzySet) -> FuzzySet:
    """The set under a word of `HEDGES`, which raises each membership to a power.

    Examples
    --------
    >>> hedge("very", triangle(0, 2, 4))(1)
    0.25
    """
    check_choice("hedge", word, HEDGES)
    return FuzzySet(
        partial(_combined, np.power, (fuzzy, partial(np.full_like, fill_value=HEDGES[word])))
    )


def _bounded(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.maximum(a + b - 1, 0)


def intersection(*sets: FuzzySet, rule: str = "minimum") -> FuzzySet:
    """All of them, by the "minimum", the "product" or the "lukasiewicz" rule, max(a + b − 1, 0).

    Examples
    --------
    >>> intersection(triangle(0, 2, 4), triangle(0, 4, 8), rule="product")(1)
    0.125
    """
    rules: dict[str, Any] = {"minimum": np.minimum, "product": np.multiply, "lukasiewicz": _bounded}
    check_choice("rule", rule, rules)
    return FuzzySet(partial(_combined, rules[rule], sets))


def union(*sets: FuzzySet, rule: str = "minimum") -> FuzzySet:
    """Any of them: not all of their complements, by that rule of `intersection`.

    Examples
    --------
    >>> union(triangle(0, 2, 4), triangle(0, 4, 8))(1)
    0.5
    """
    return ~intersection(*(~each for each in sets), rule=rule)


# How true it is that "so many" hold, for each share that do.
QUANTIFIERS = {
    "any": ~trapezoid(0, 0, 0, 0),
    "at least half": trapezoid(0, 0.5, 1, 1),
    "on average": trapezoid(0, 1, 1, 1),
    "most": trapezoid(0.3, 0.8, 1, 1),
    "as many as possible": trapezoid(0.5, 1, 1, 1),
    "all": trapezoid(1, 1, 1, 1),
}
