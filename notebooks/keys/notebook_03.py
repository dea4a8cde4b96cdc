"""Comparing flattenings."""

import pandas as pd

from toolkit.course.key import Key
from toolkit.datasets import Dataset


def exercise_1(error: float, data: Dataset) -> Key:
    by_patient, by_row = (
        (error * (1 - error) / n) ** 0.5 for n in (data.frame[data.by].nunique(), len(data.frame))
    )
    return Key(
        1.96 * by_patient,
        {
            "That takes each speck for a case. The evidence is the patients.": 1.96 * by_row,
            "That is the standard error. Multiply it by 1.96.": by_patient,
            "That is the whole width. Give the reach on one side.": 2 * 1.96 * by_patient,
        },
        hint="The root is of the whole fraction, n included.",
        within=0.002,
    )


def exercise_2(table: pd.DataFrame) -> Key:
    return Key(
        (table["gain_low"] > 0).sum(),
        {
            "That verdict allows for the many tries. This reader does not.": (
                table["beats_random"].sum()
            ),
            "That counts every gain above 0, even where the interval holds 0.": (
                (table["gain"] > 0).sum()
            ),
            "That counts the intervals that reach above 0. The whole of one must lie there.": (
                (table["gain_high"] > 0).sum()
            ),
        },
        hint="Look at the lower end of each interval, on both sets of attributes.",
    )


def exercise_3(table: pd.DataFrame) -> Key:
    on_all = table[table["attributes"] == "all"].set_index("flattening")
    return Key(
        on_all["intra_inter"].idxmin(),
        {
            "That one measures hardest. Lower is easier.": on_all["intra_inter"].idxmax(),
            "That one has the least `boundary`. Go by the other measure.": (
                on_all["boundary"].idxmin()
            ),
        },
        hint='Keep the rows whose `attributes` is "all", and do not round the measure.',
    )
