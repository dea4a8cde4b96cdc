"""Fuzzy answers."""

from toolkit import datasets, fuzzy
from toolkit.course.key import Key


def exercise_1() -> Key:
    thick = fuzzy.zadeh_s(36, 46)(44)
    very = thick**2
    return Key(
        min(thick, 1 - very),
        {
            'That is "very thick". Now take "not" of it.': very,
            'That is "thick" alone, the larger membership. "And" takes the smaller.': thick,
            '"And" takes the smaller membership, and not the product.': thick * (1 - very),
            'That is "not thick". Square the membership first.': 1 - thick,
        },
        hint='"Very" squares, "not" subtracts from 1, and "and" keeps the smaller membership.',
    )


def exercise_2() -> Key:
    labels = list(fuzzy.FREQUENCY.sets)
    smooth = fuzzy.partition(labels, [1.5, 2.5, 3.5, 4.5], widths=1, low=1, high=5, smooth=True)
    return Key(
        smooth.value(2.7),
        {
            "That is the value with straight sides.": fuzzy.FREQUENCY.value(2.7),
            'That is the membership of "sometimes". Now use it to weight the labels\' numbers.': (
                smooth.memberships(2.7).max()
            ),
        },
        hint=(
            'The S-curve at t = 0.7 gives the membership of "sometimes", and "rarely" has the '
            "rest. Multiply each label's number by its membership, and add them up."
        ),
    )


def exercise_3() -> Key:
    memberships = fuzzy.AHI.memberships(datasets.make_apnea().frame["ahi"])
    moderate = memberships["moderate"]
    return Key(
        moderate.sum(),
        {
            "That counts in full everyone who is at all moderate.": (moderate > 0).sum(),
            "That gives each patient to their strongest label. Add up the memberships.": (
                (memberships.idxmax(axis=1) == "moderate").sum()
            ),
        },
        hint='`fuzzy.AHI.memberships(ahi)` has a column for each label. Add up "moderate".',
        within=0.05,
    )


def exercise_4() -> Key:
    clinic = datasets.make_apnea()
    is_missing = clinic.X["pauses"].isna()
    partner_answered = clinic.version("partner")["pauses"].notna()
    return Key(
        (is_missing & partner_answered).sum(),
        {
            "Those are all the missing answers. Some patients have no partner to ask.": (
                is_missing.sum()
            ),
            "Those are the answers that are still missing. How many were filled in?": (
                (is_missing & ~partner_answered).sum()
            ),
        },
        hint='Count the missing values of "pauses" in each table, with `.isna().sum()`.',
    )
