"""Your own patients."""

from itertools import count

import pandas as pd

from toolkit.course.key import Key
from toolkit.datasets import Dataset
from toolkit.evaluation import patients_needed


def exercise_1(visits: pd.DataFrame) -> Key:
    known = visits.dropna(subset="dialysis")
    return Key(
        known["patient"].nunique(),
        {
            "That is every visit. A patient's rows become one.": len(visits),
            "That is the visits with an outcome. A patient's rows become one.": len(known),
            "That is every patient. Can one with no outcome teach a model?": (
                visits["patient"].nunique()
            ),
        },
        hint="A missing value in a predictor excludes no patient.",
    )


def exercise_2(offered: set[str], icu: Dataset) -> Key:
    later = offered & set(icu.outcomes)
    stays = {name for name in later if name.endswith("_days")}
    return Key(
        later,
        {
            "No one knows on the first day how long a patient will stay.": later - stays,
            "Whoever dies in the ICU has died in hospital too.": stays,
            "Those are the ones to keep.": offered - later,
        },
        hint="Ask of each whether it could be filled in by the end of the first day.",
    )


def exercise_3(patients: int, prevalence: float) -> Key:
    def most(criterion: str) -> int:
        return next(n for n in count() if patients_needed(n + 1, prevalence)[criterion] > patients)

    return Key(
        most("needed"),
        {
            "That is the first number that needs too many patients.": most("needed") + 1,
            "That meets one criterion. `needed` is the largest of the three.": most("optimism"),
            "That is the old rule of ten deaths a parameter. Riley's criteria ask for more.": (
                patients * prevalence // 10
            ),
        },
        hint="Raise the parameters from 1 until `needed` passes the size of the cohort.",
    )
