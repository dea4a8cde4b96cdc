"""Linguistic variables: labels, each with a fuzzy set on one line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from toolkit.fuzzy.sets import FuzzySet, bell, trapezoid
from toolkit.tables.checks import as_column, check_choice
from toolkit.tables.flags import ANSWERS, coded
from toolkit.tables.wording import listed


@dataclass(frozen=True, repr=False)
class LinguisticVariable:
    """An answer is a ticked label, in any letter case, or a mark from `low` to `high`.

    Each method takes one answer, a list or a Series, and `value` also a table. A blank stays NaN.

    Examples
    --------
    >>> FREQUENCY.memberships(2.7).round(1).tolist()
    [0.0, 0.3, 0.7, 0.0, 0.0]
    >>> FREQUENCY.value(["Often", 2.7, None]).tolist()
    [4.0, 2.7, nan]
    """

    sets: Mapping[str, FuzzySet]
    low: float
    high: float

    def __repr__(self) -> str:
        return f"LinguisticVariable({', '.join(self.sets)}; from {self.low:g} to {self.high:g})"

    def _degrees(self, answers: Any) -> pd.DataFrame:
        cells = as_column(answers if pd.api.types.is_list_like(answers) else [answers]).iloc[:, 0]
        cells = cells.rename("answer" if cells.name == 0 else cells.name)
        places, distinct = pd.factorize(cells, use_na_sentinel=False)
        marks = pd.to_numeric(distinct.astype(object), "coerce").to_numpy(float)[places]
        if (off := (marks < self.low) | (marks > self.high) | np.isinf(marks)).any():
            raise ValueError(
                f"Column {cells.name!r} has a mark of {marks[off][0]:g} at row "
                f"{listed(cells.index[off][:1])}, off the line from {self.low:g} to {self.high:g}."
            )
        degrees, ticked = np.array([each(marks) for each in self.sets.values()]).T, np.isnan(marks)
        ticks = coded(cells[ticked], {label: n for n, label in enumerate(self.sets)})[:, None]
        degrees[ticked] = np.where(np.isnan(ticks), np.nan, ticks == np.arange(len(self.sets)))
        return pd.DataFrame(degrees, cells.index, list(self.sets))

    def memberships(self, answers: Any) -> Any:
        """Answers × labels, or a Series for one answer."""
        table = self._degrees(answers)
        return table if pd.api.types.is_list_like(answers) else table.iloc[0].rename(answers)

    def value(self, answers: Any) -> Any:
        """The mean of the labels' numbers, 1, 2, 3 and so on, weighted by membership."""
        if isinstance(answers, pd.DataFrame):
            return answers.apply(self.value).astype(float)
        table = self._degrees(answers)
        values = table @ np.arange(1, len(self.sets) + 1) / table.sum(axis=1)
        return (
            values.round(12)
            if pd.api.types.is_list_like(answers)
            else round(float(values.iloc[0]), 12)
        )

    def label(self, answers: Any) -> Any:
        """The label of the highest membership, or of two equal ones, the later."""
        table = self._degrees(answers)
        codes = np.where(
            table.sum(axis=1) > 0, table.shape[1] - 1 - table.to_numpy()[:, ::-1].argmax(axis=1), -1
        )
        labels = pd.Series(pd.Categorical.from_codes(codes, table.columns, True), table.index)
        return labels if pd.api.types.is_list_like(answers) else labels.iloc[0]


def partition(
    labels: Sequence[str],
    borders: Sequence[float],
    widths: Any,
    low: float,
    high: float,
    smooth: bool = False,
) -> LinguisticVariable:
    """Labels whose memberships sum to 1 everywhere.

    One gives way to the next around each border, over that border's width, by straight lines or
    `smooth` ones. A width of 0 is a hard cut, and unequal ones give non-symmetric curves.

    Examples
    --------
    >>> partition(["normal", "fever"], [38], 2, 34, 42).memberships(38.5).tolist()
    [0.25, 0.75]
    """
    if (
        len(set(labels)) != len(labels)
        or len(borders) != len(labels) - 1
        or np.size(widths) not in (1, len(borders))
    ):
        raise ValueError("Give distinct labels, one border fewer, and one width or one a border.")
    middles, halves = np.asarray(borders, dtype=float), np.asarray(widths) / 2
    ends = np.c_[middles - halves, middles + halves]
    if not (np.diff(ends.ravel()) >= -1e-9).all() or not low < high:
        raise ValueError(
            f"The borders ({listed(middles.round(3))}) must rise, and lie far enough apart for "
            "their widths. Move a border, or narrow the widths."
        )
    ends = np.maximum.accumulate(ends.ravel()).reshape(-1, 2)
    shape, top = bell if smooth else trapezoid, (np.inf, np.inf)
    beyond = [shape(-np.inf, -np.inf, *top), *(shape(start, end, *top) for start, end in ends)]
    sets = [each & ~later for each, later in pairwise(beyond)] + beyond[-1:]
    return LinguisticVariable(dict(zip(labels, sets, strict=True)), low, high)


def parmenidean(
    first: str, last: str, low: float, high: float, n_labels: int = 5, smooth: bool = False
) -> LinguisticVariable:
    """3, 5 or 7 even trapezoids from a pair of opposites, after Aguilar-Martín and Gibert (1991).

    Each label is wholly true over half of its stretch of the line.

    Examples
    --------
    >>> parmenidean("short", "long", 0, 30)
    LinguisticVariable(very short, short, medium, long, very long; from 0 to 30)
    """
    check_choice("n_labels", n_labels, [3, 5, 7])
    words, step = ["", "very ", "extremely "][: n_labels // 2], (high - low) / n_labels
    labels = [*(word + first for word in words[::-1]), "medium", *(word + last for word in words)]
    return partition(
        labels, (low + step * np.arange(1, n_labels)).tolist(), step / 2, low, high, smooth
    )


FREQUENCY = partition(ANSWERS, [1.5, 2.5, 3.5, 4.5], 1, 1, 5)
# As the book describes its figure: "none" ends sharply at about 5, and "high" sets in slowly
# around 45. The border between them is ours.
AHI = partition(["none", "slight", "moderate", "high"], [5, 20, 45], [4, 20, 20], 0, np.inf, True)
