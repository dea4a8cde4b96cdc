"""Your own patients."""

from itertools import count

from toolkit.course.key import Key
from toolkit.evaluation import patients_needed


def exercise_1() -> Key:
    return Key(
        4,
        {
            "That is every visit. A patient's rows become one.": 9,
            "That is the visits with an outcome. A patient's rows become one.": 7,
            "That is every patient. Can one with no outcome teach a model?": 5,
            "That was the number before the new visits. Is P3's outcome still unknown?": 3,
        },
        hint="Count the patients who have an outcome on at least one visit.",
    )


def exercise_2() -> Key:
    stays = {"icu_days", "hospital_days"}
    return Key(
        {*stays, "hospital_outcome"},
        {
            "No one knows on the first day how long a patient will stay.": {"hospital_outcome"},
            "Whoever dies in the ICU has died in hospital too.": stays,
            "Those are the ones to keep.": {"age", "gcs", "shock"},
        },
        hint="Ask of each whether it could be filled in by the end of the first day.",
    )


def exercise_3() -> Key:
    n_patients = 600
    prevalence = 0.2

    def most(criterion: str) -> int:
        return next(
            n for n in count() if patients_needed(n + 1, prevalence)[criterion] > n_patients
        )

    return Key(
        most("needed"),
        {
            "That is the first number that needs too many patients.": most("needed") + 1,
            "That meets one criterion. `needed` is the largest of the three.": most("optimism"),
            "That is the old rule of ten deaths per parameter. Riley's criteria ask for more.": (
                n_patients * prevalence // 10
            ),
        },
        hint="Raise the parameters from 1 until `needed` passes the size of the cohort.",
    )


def exercise_4() -> Key:
    return Key(
        (1.2 + 2.0) / 2,
        {
            "That takes −1 for a measurement. It is the code for unknown.": (1.2 - 1 + 2.0) / 3,
            "That counts the unknown value as 0. A missing value is skipped.": (1.2 + 2.0) / 3,
            "That uses hour 30, which is after the moment of prediction.": (1.2 + 2.0 + 5.2) / 3,
        },
        hint="Drop the code and the late result, and take the mean of the rest.",
        within=0.01,
    )
