"""Fuzzy answers."""

import pandas as pd

from toolkit import fuzzy
from toolkit.course.key import Key


def exercise_1(thick: float) -> Key:
    very = thick**2
    return Key(
        min(thick, 1 - very),
        {
            'That is "very thick". Now take "not" of it.': very,
            '"And" takes the smaller membership, and you took the larger.': max(thick, 1 - very),
            '"And" takes the smaller membership, and you multiplied them.': thick * (1 - very),
            'That is "not thick". Square the membership first.': 1 - thick,
        },
        hint='"Very" squares, "not" takes from 1, and "and" keeps the smaller.',
    )


def exercise_2(smooth: fuzzy.LinguisticVariable) -> Key:
    return Key(
        smooth.value(2.7),
        {
            "That is with straight sides.": fuzzy.FREQUENCY.value(2.7),
            "That is its membership of one label. The value weighs the labels' numbers.": (
                smooth.memberships(2.7).max()
            ),
        },
        hint="Multiply each label's number by its membership, and add them up.",
    )


def exercise_3(ahi: pd.Series) -> Key:
    degrees = fuzzy.AHI.memberships(ahi)
    moderate = degrees["moderate"]
    return Key(
        moderate.sum(),
        {
            "That counts in full everyone who is at all moderate.": (moderate > 0).sum(),
            "That gives each patient to their strongest label. Add up the memberships.": (
                (degrees.idxmax(axis=1) == "moderate").sum()
            ),
        },
        hint="`fuzzy.AHI.memberships(ahi)` has a column for each label.",
        within=0.05,
    )


def exercise_4(ticks: pd.DataFrame, merged: pd.DataFrame) -> Key:
    before, after = ticks["pauses"].isna().sum(), merged["pauses"].isna().sum()
    return Key(
        before - after,
        {
            "Those are all the patients' blanks. Some have no partner to ask.": before,
            "Those are the blanks that are left. How many are gone?": after,
        },
        hint="Compare the blanks of `ticks` with those of `check.merged`.",
    )
