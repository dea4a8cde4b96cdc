"""Comparing flattenings."""

from functools import cache

import numpy as np
import pandas as pd

from toolkit import datasets, studies
from toolkit.course.key import Key


@cache
def _study_table() -> pd.DataFrame:
    specks = datasets.make_microcalcifications().frame
    return studies.compare_flattenings(specks, n_repeats=1).table


def exercise_1() -> Key:
    variance = 0.287 * (1 - 0.287) / 216
    half_width = 1.96 * np.sqrt(variance)
    return Key(
        half_width,
        {
            "That is the standard error. Multiply it by 1.96.": np.sqrt(variance),
            "That is the whole width. Give the reach on one side.": 2 * half_width,
            "That is the interval's upper end. Give its distance from 0.287.": 0.287 + half_width,
            "The square root is missing.": 1.96 * variance,
        },
        hint="Take the square root of the whole fraction, including n.",
        within=0.002,
    )


def exercise_2() -> Key:
    table = _study_table()
    return Key(
        (table["gain_low"] > 0).sum(),
        {
            "That is how many pass after Holm's correction, which this reader ignores.": (
                table["beats_random"].sum()
            ),
            "That counts every gain above 0, even where the interval contains 0.": (
                (table["gain"] > 0).sum()
            ),
            "That counts the intervals that reach above 0. The whole interval must lie there.": (
                (table["gain_high"] > 0).sum()
            ),
        },
        hint="Count the rows in which `gain_low` is above 0.",
    )


def exercise_3() -> Key:
    table = _study_table()
    on_all = table[table["attributes"] == "all"].set_index("flattening")
    return Key(
        on_all["intra_inter"].idxmin(),
        {
            "That one has the highest `intra_inter`. Lower is easier.": (
                on_all["intra_inter"].idxmax()
            ),
            "That one has the lowest `boundary`. Use the other measure.": (
                on_all["boundary"].idxmin()
            ),
        },
        hint='Look at the first row of `on_all.sort_values("intra_inter")`.',
    )


def exercise_4() -> Key:
    return Key(
        3 * 0.02,
        {
            "Only the smallest p value is multiplied by 4. Where does 0.02 come?": 4 * 0.02,
            "That is unchanged. Sort the p values before you multiply them.": 0.02,
        },
        hint="Sort the four p values from the smallest, and multiply them by 4, 3, 2 and 1.",
        within=0.001,
    )
