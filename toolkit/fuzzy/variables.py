"""Linguistic variables, which read answers given as labels or as marks on a scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from toolkit.fuzzy.sets import FuzzySet, bell, trapezoid
from toolkit.tables.checks import as_column, as_frame, check_choice, check_columns
from toolkit.tables.flags import ANSWERS, coded
from toolkit.tables.types import ColumnLike, TableLike
from toolkit.tables.wording import listed

# One answer, which is a label, a mark or missing; or a column of answers.
Answers: TypeAlias = str | float | ColumnLike | None


@dataclass(frozen=True, repr=False)
class LinguisticVariable:
    """A variable whose values are words, each defined by a fuzzy set on a numeric scale.

    An answer is either one of the labels, in any letter case, or a mark on the scale. A missing
    answer stays missing. `partition` and `parmenidean` build the usual kinds of variable.

    Parameters
    ----------
    sets : dict of str to FuzzySet
        The labels, from the lowest to the highest, each with its set.
    low, high : float
        The ends of the scale.

    Examples
    --------
    On a scale from 1 (never) to 5 (always), a mark of 2.7 is mostly "sometimes".

    >>> FREQUENCY.memberships(2.7).round(1).to_dict()
    {'never': 0.0, 'rarely': 0.3, 'sometimes': 0.7, 'often': 0.0, 'always': 0.0}
    >>> FREQUENCY.value(["Often", 2.7, None]).tolist()
    [4.0, 2.7, nan]
    """

    sets: Mapping[str, FuzzySet]
    low: float
    high: float

    def __repr__(self) -> str:
        return f"LinguisticVariable({', '.join(self.sets)}; from {self.low:g} to {self.high:g})"

    def memberships(self, answers: Answers) -> pd.DataFrame | pd.Series:
        """Give the membership of each answer in each label.

        Parameters
        ----------
        answers : str, float, list or Series
            One answer or several.

        Returns
        -------
        DataFrame or Series
            A table of answers × labels, or a Series by label for one answer.
        """
        table = self._membership_table(answers)
        return table if is_list_like(answers) else table.iloc[0].rename(answers)

    def value(self, answers: Answers | pd.DataFrame) -> float | pd.Series | pd.DataFrame:
        """Turn each answer into one number.

        The labels are numbered 1, 2, 3 and so on, and the value is their mean, weighted by the
        answer's memberships.

        Parameters
        ----------
        answers : str, float, list, Series or DataFrame
            One answer, several, or a table of them.

        Returns
        -------
        float, Series or DataFrame
            The values, in the shape of the answers.
        """
        if isinstance(answers, pd.DataFrame):
            return answers.apply(self.value).astype(float)
        table = self._membership_table(answers)
        values = table @ np.arange(1, len(self.sets) + 1) / table.sum(axis=1)
        if is_list_like(answers):
            return values.round(12)
        return round(float(values.iloc[0]), 12)

    def label(self, answers: Answers) -> str | pd.Series:
        """Give the label in which each answer has its highest membership.

        Parameters
        ----------
        answers : str, float, list or Series
            One answer or several.

        Returns
        -------
        str or Series
            One label, or an ordered categorical Series. A tie goes to the higher label.
        """
        table = self._membership_table(answers)
        # argmax takes the first of equal values, so it searches from the highest label down.
        from_highest = table.to_numpy()[:, ::-1].argmax(axis=1)
        codes = np.where(table.sum(axis=1) > 0, len(self.sets) - 1 - from_highest, -1)
        categories = pd.Categorical.from_codes(codes, table.columns, ordered=True)
        labels = pd.Series(categories, table.index)
        return labels if is_list_like(answers) else labels.iloc[0]

    def _membership_table(self, answers: Answers) -> pd.DataFrame:
        column = as_column(answers if is_list_like(answers) else [answers]).iloc[:, 0]
        if column.name == 0:
            column = column.rename("answer")
        marks = self._marks(column)
        memberships = np.array([fuzzy(marks) for fuzzy in self.sets.values()]).T

        # Any other answer is missing, or is a label and belongs to that label alone.
        unmarked = np.isnan(marks)
        label_codes = {label: code for code, label in enumerate(self.sets)}
        codes = coded(column[unmarked], label_codes)[:, None]
        is_label = codes == np.arange(len(self.sets))
        memberships[unmarked] = np.where(np.isnan(codes), np.nan, is_label)
        return pd.DataFrame(memberships, column.index, list(self.sets))

    def _marks(self, column: pd.Series) -> np.ndarray:
        """Read the answers that are numbers, and give NaN for the others."""
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        marks = pd.to_numeric(distinct.astype(object), "coerce").to_numpy(float)[codes]
        outside = (marks < self.low) | (marks > self.high) | np.isinf(marks)
        if outside.any():
            raise ValueError(
                f"Column {column.name!r} has a mark of {marks[outside][0]:g} at row "
                f"{listed(column.index[outside][:1])}, outside the scale from {self.low:g} to "
                f"{self.high:g}."
            )
        return marks


def partition(
    labels: Sequence[str],
    borders: Sequence[float],
    widths: float | Sequence[float],
    low: float,
    high: float,
    smooth: bool = False,
    *,
    overlap: bool = False,
) -> LinguisticVariable:
    """Divide a scale among labels whose memberships sum to 1 everywhere.

    Parameters
    ----------
    labels : list of str
        The labels, from the lowest to the highest.
    borders : list of float
        The points at which two neighbouring labels each have a membership of 0.5.
    widths : float or list of float
        The width of the transition around all the borders, or around each. A width of 0 is a sharp
        threshold, and unequal widths give asymmetric sets.
    low, high : float
        The ends of the scale.
    smooth : bool, default=False
        Whether the transitions are S-curves instead of straight lines.
    overlap : bool, default=False
        Whether a transition may begin before the previous one has ended. The label between them
        then never reaches 1. Each must still begin, and end, no earlier than the previous one.

    Returns
    -------
    LinguisticVariable
        The variable.

    Examples
    --------
    Here "normal" gives way to "fever" between 37 and 39 degrees.

    >>> temperature = partition(["normal", "fever"], borders=[38], widths=2, low=34, high=42)
    >>> temperature.memberships(38.5).to_dict()
    {'normal': 0.25, 'fever': 0.75}
    """
    if (
        len(set(labels)) != len(labels)
        or len(borders) != len(labels) - 1
        or np.size(widths) not in (1, len(borders))
    ):
        raise ValueError(
            "Give distinct labels, one border fewer than labels, and either one width or a width "
            "for each border."
        )
    middles = np.asarray(borders, dtype=float)
    half_widths = np.asarray(widths) / 2
    transitions = np.column_stack([middles - half_widths, middles + half_widths])
    if overlap:
        steps = np.r_[np.diff(transitions, axis=0).ravel(), half_widths.ravel()]
    else:
        steps = np.diff(transitions.ravel())
    if not (steps >= -1e-9).all() or not low < high:
        raise ValueError(
            f"The borders ({listed(middles.round(3))}) must rise, and lie far enough apart for "
            "their widths. Move a border, or narrow the widths."
        )
    if not overlap:  # rounding can start a transition just before the previous one ends
        transitions = np.maximum.accumulate(transitions.ravel()).reshape(-1, 2)

    # A label's set is "at least this label, and not at least the next".
    shape = bell if smooth else trapezoid
    at_least = [shape(-np.inf, -np.inf, np.inf, np.inf)]
    at_least += [shape(start, end, np.inf, np.inf) for start, end in transitions]
    sets = [
        FuzzySet(partial(_bounded_difference, this, following)) if overlap else this & ~following
        for this, following in pairwise(at_least)
    ]
    sets.append(at_least[-1])
    return LinguisticVariable(dict(zip(labels, sets, strict=True)), low, high)


def _bounded_difference(first: FuzzySet, second: FuzzySet, x: np.ndarray) -> np.ndarray:
    return np.maximum(first(x) - second(x), 0)


def parmenidean(
    first: str, last: str, low: float, high: float, n_labels: int = 5, smooth: bool = False
) -> LinguisticVariable:
    """Build evenly spaced labels from a pair of opposites (Aguilar-Martín and Gibert, 1991).

    Each label has an equal part of the scale, and a membership of 1 over the middle half of it.

    Parameters
    ----------
    first, last : str
        The words for low and for high values.
    low, high : float
        The ends of the scale.
    n_labels : {3, 5, 7}, default=5
        The number of labels, including "medium".
    smooth : bool, default=False
        Whether the transitions are S-curves instead of straight lines.

    Returns
    -------
    LinguisticVariable
        The variable.

    Examples
    --------
    >>> parmenidean("short", "long", 0, 30)
    LinguisticVariable(very short, short, medium, long, very long; from 0 to 30)
    """
    check_choice("n_labels", n_labels, [3, 5, 7])
    hedges = ["", "very ", "extremely "][: n_labels // 2]
    lower_labels = [word + first for word in reversed(hedges)]
    upper_labels = [word + last for word in hedges]
    step = (high - low) / n_labels
    borders = (low + step * np.arange(1, n_labels)).tolist()
    return partition([*lower_labels, "medium", *upper_labels], borders, step / 2, low, high, smooth)


FREQUENCY = partition(ANSWERS, borders=[1.5, 2.5, 3.5, 4.5], widths=1, low=1, high=5)

# As Nettleton's book describes its figure, "none" ends sharply at about 5, and "high" sets in
# slowly around 45. The border between "slight" and "moderate" is our own choice.
AHI = partition(
    ["none", "slight", "moderate", "high"],
    borders=[5, 20, 45],
    widths=[4, 20, 20],
    low=0,
    high=np.inf,
    smooth=True,
)


class PartnerCheck(NamedTuple):
    """The agreement between patients and their partners, as returned by `partner_check`.

    Parameters
    ----------
    patients : DataFrame
        For each patient, the number of answers "compared", the number of "contradictions", and the
        "reliability" from 0 to 1.
    questions : DataFrame
        The same for each question, and the "bias": how much higher the partners answer on average.
    merged : DataFrame
        The mean of the two values of each answer, or the only value if the other is missing.

    Attributes
    ----------
    table : DataFrame
        The same as `patients`.

    Examples
    --------
    >>> own = pd.DataFrame({"snoring": ["never", "often"]})
    >>> partner = pd.DataFrame({"snoring": ["sometimes", None]})
    >>> partner_check(own, partner).merged
       snoring
    0      2.0
    1      4.0
    """

    patients: pd.DataFrame
    questions: pd.DataFrame
    merged: pd.DataFrame

    @property
    def table(self) -> pd.DataFrame:
        """The main table, which is `patients`."""
        return self.patients


def partner_check(
    own: TableLike, partner: TableLike, variable: LinguisticVariable = FREQUENCY, apart: float = 2
) -> PartnerCheck:
    """Compare the answers of patients with the answers that their partners give about them.

    Reliability is 1 minus the mean absolute difference between the two answers, as a proportion of
    the scale. It is NaN if there is nothing to compare.

    Parameters
    ----------
    own : DataFrame
        The patients' answers, with a column for each question.
    partner : DataFrame
        The partners' answers, matched to `own` by index and by column name.
    variable : LinguisticVariable, default=FREQUENCY
        The scale of the answers.
    apart : float, default=2
        Two answers contradict each other if they differ by this many labels or more.

    Returns
    -------
    PartnerCheck
        The agreement by patient and by question, and the merged answers.

    Examples
    --------
    >>> own = pd.DataFrame({"snoring": ["never", "often"]})
    >>> partner = pd.DataFrame({"snoring": ["always", "sometimes"]})
    >>> partner_check(own, partner).table
       compared  contradictions  reliability
    0         1               1         0.00
    1         1               0         0.75
    """
    own_answers = as_frame(own)
    partner_answers = as_frame(partner)
    check_columns(own_answers, *partner_answers.columns)
    if not partner_answers.index.equals(own_answers.index):
        unmatched = partner_answers.index.difference(own_answers.index)
        if len(unmatched) or not partner_answers.index.is_unique:
            raise ValueError(
                f"Each partner's row must be one patient's. Check {listed(unmatched) or 'the ids'}."
            )
        partner_answers = partner_answers.reindex(own_answers.index)
    own_values: pd.DataFrame = variable.value(own_answers[partner_answers.columns])
    partner_values: pd.DataFrame = variable.value(partner_answers)
    differences = partner_values - own_values

    def agreement(axis: int) -> pd.DataFrame:
        distances = differences.abs()
        return pd.DataFrame(
            {
                "compared": distances.count(axis),
                "contradictions": (distances >= apart - 1e-9).sum(axis=axis),
                "reliability": 1 - distances.mean(axis=axis) / (len(variable.sets) - 1),
            }
        )

    return PartnerCheck(
        patients=agreement(axis=1),
        questions=agreement(axis=0).assign(bias=differences.mean()),
        merged=(own_values + differences / 2).fillna(own_values).fillna(partner_values),
    )
